"""The tables that a statement is written in. Each is public, committed, a product of two, or linear in others.

A linear table costs no message: weights on it become weights on its operands.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from functools import reduce

from ...engine.graph import algebra, layout
from ...engine.graph.loops import broadcast_shape, listed
from ...engine.graph.node import View, current_origin
from ...engine.types.bounds import Bounds
from ...engine.types.dtypes import BIT, DType
from ..multilinear import ones
from ..schemes import Scheme
from .weights import Listed, Run, Weights, contracted

_serials = itertools.count()
Pull = Callable[[Weights], Iterable[tuple["Table", Weights]]]


class Table:
    """`values` are the prover's: elements of `field`, of its extension, or what embeds in those.

    A table of integers has `bounds`, which follow from checks that the proof makes.
    """

    def __init__(self, field: DType, values: View, bounds: Bounds | None) -> None:
        self.field, self.values, self.bounds = field, values, bounds
        self.shape, self.rank, self.size = values.shape, values.rank, values.size
        # A table is made after its operands, so the backward pass goes by falling serial.
        self.serial = next(_serials)
        self.origin = current_origin()
        # In a table of packed bits, the bits.
        self.bits: Table | None = None
        # In one that `bounded` made, the table that has its very entries.
        self.copy_of: Table | None = None

    @property
    def original(self) -> Table:
        return self.copy_of or self

    def __add__(self, other: Table | int) -> Table:
        return combination([(1, self), (1, self.like(other))])

    def __sub__(self, other: Table | int) -> Table:
        return combination([(1, self), (-1, self.like(other))])

    def __rsub__(self, other: int) -> Table:
        return self.like(other) - self

    def __neg__(self) -> Table:
        return combination([(-1, self)])

    def __mul__(self, other: Table | int) -> Table:
        return combination([(other, self)]) if isinstance(other, int) else Product(self, other)

    def like(self, value: Table | int) -> Table:
        """An integer as a constant. In a binary field, it is that many ones added up."""
        if isinstance(value, Table):
            return value
        if self.field.is_binary_field:
            return Public(self.field, algebra.mul(ones(BIT), value % 2), None)
        return Public(self.field, listed(self.field, [value % self.field.modulus]).at(0), Bounds(value, value))

    @property
    def elements(self) -> View:
        """The values, with integers in the field."""
        return algebra.embed(self.values, self.field) if self.values.dtype.is_integer else self.values

    @property
    def interval(self) -> Bounds:
        assert self.bounds is not None
        return self.bounds


class Public(Table):
    """The verifier has its values."""


class Committed(Table):
    """Its commitment is known by the time that the statements are proven."""

    commitment: Scheme
    tensor: int


class Linear(Table):
    def __init__(self, field: DType, values: View, bounds: Bounds | None, pull: Pull) -> None:
        super().__init__(field, values, bounds)
        self.pull = pull


class Product(Table):
    """With broadcasting. Its values are only computed if something reads them, which a matrix product does not."""

    def __init__(self, a: Table, b: Table) -> None:
        rank = max(a.rank, b.rank)
        self.a, self.b = _of_rank(a, rank), _of_rank(b, rank)
        bounds = a.bounds * b.bounds if a.bounds and b.bounds else None
        super().__init__(a.field, algebra.mul(a.elements, b.elements), bounds)


def rewritten(x: Table, values: View, bounds: Bounds | None, rule: Callable[[Weights], Weights | None]) -> Table:
    """A linear map of x, whose transpose is `rule`. That gives None for weights that are all zero."""

    def pull(weights: Weights) -> Iterable[tuple[Table, Weights]]:
        moved = rule(weights)
        return [(x, moved)] if moved else []

    return Linear(x.field, values, bounds, pull)


def bounded(x: Table, bounds: Bounds | None) -> Table:
    """The same table, of which the proof shows these bounds."""
    if bounds == x.bounds:
        return x
    table = rewritten(x, x.values, bounds, lambda weights: weights)
    table.copy_of = x.original
    return table


def combination(parts: Sequence[tuple[int | View, Table]]) -> Table:
    """The sum of the tables, broadcast, each times an integer or a public scalar."""
    field, shape = parts[0][1].field, broadcast_shape(*(table.shape for _, table in parts))
    prime = field.characteristic
    scales = [scale % prime if isinstance(scale, int) else scale for scale, _ in parts]
    tables = [broadcast(table, shape) for _, table in parts]
    terms = (
        t.elements if scale == 1 else algebra.mul(t.elements, scale) for scale, t in zip(scales, tables, strict=True)
    )
    known = [table.bounds.times(scale) for scale, table in parts if table.bounds and isinstance(scale, int)]
    bounds = reduce(Bounds.__add__, known) if len(known) == len(parts) else None

    def pull(weights: Weights) -> Iterable[tuple[Table, Weights]]:
        return [(t, weights if scale == 1 else weights.scaled(scale)) for scale, t in zip(scales, tables, strict=True)]

    return Linear(field, reduce(algebra.add, terms), bounds, pull)


def unsqueezed(x: Table, axis: int) -> Table:
    """With a new axis of extent 1, which is number `axis` of the result."""
    axis %= x.rank + 1
    return rewritten(
        x, x.values.unsqueeze(axis), x.bounds, lambda w: w.with_factor(axis).scaled(w.factors[axis].total())
    )


def _of_rank(x: Table, rank: int) -> Table:
    while x.rank < rank:
        x = unsqueezed(x, 0)
    return x


def broadcast(x: Table, shape: tuple[int, ...]) -> Table:
    if x.shape == shape:
        return x
    added = len(shape) - x.rank

    def rule(weights: Weights) -> Weights:
        for axis, factor in enumerate(weights.factors):
            if axis < added or x.shape[axis - added] != shape[axis]:
                weights = weights.with_factor(axis, Run(weights.scale.dtype, None, 1)).scaled(factor.total())
        return Weights(weights.scale, weights.factors[added:])

    return rewritten(x, x.values.broadcast(shape), x.bounds, rule)


def axis_order(rank: int, axes: Sequence[int] | None) -> list[int]:
    """The old axis for each new one, as `transpose` reads its attribute."""
    return list(reversed(range(rank))) if axes is None else [axis % rank for axis in axes]


def transposed(x: Table, axes: Sequence[int]) -> Table:
    order = axis_order(x.rank, axes)

    def rule(weights: Weights) -> Weights:
        return Weights(weights.scale, tuple(weights.factors[order.index(axis)] for axis in range(x.rank)))

    return rewritten(x, x.values.transpose(order), x.bounds, rule)


def summed(x: Table, axis: int, values: View | None = None) -> Table:
    """`values` are the sums, where the caller has a faster way to them."""
    axis %= x.rank
    extent = x.shape[axis]

    def rule(weights: Weights) -> Weights:
        factors = weights.factors
        return Weights(weights.scale, (*factors[:axis], Run(weights.scale.dtype, None, extent), *factors[axis:]))

    return rewritten(x, values or algebra.total(x.elements, [axis]), x.bounds and x.bounds.times(extent), rule)


def weighted(x: Table, vector: View, bounds: Bounds | None = None, values: View | None = None) -> Table:
    """The sums along the last axis, under public weights."""

    def rule(weights: Weights) -> Weights:
        return Weights(weights.scale, (*weights.factors, Listed(algebra.embed(vector, weights.scale.dtype))))

    return rewritten(x, values or contracted(x.values, {x.rank - 1: Listed(vector)}).at(0, -1), bounds, rule)


def sliced(x: Table, axis: int, start: int, stop: int) -> Table:
    axis %= x.rank

    def rule(weights: Weights) -> Weights | None:
        factor = weights.factors[axis].window(-start, stop - start)
        return weights.with_factor(axis, factor) if factor else None

    return rewritten(x, x.values.slice(start, stop, axis), x.bounds, rule)


def entry(x: Table, axis: int, index: int) -> Table:
    """One position of an axis, which goes away."""
    return summed(sliced(x, axis, index, index + 1), axis, x.values.at(index, axis))


def concatenated(parts: Sequence[Table], axis: int) -> Table:
    field, axis = parts[0].field, axis % parts[0].rank
    starts = list(itertools.accumulate((part.shape[axis] for part in parts), initial=0))

    def pull(weights: Weights) -> Iterable[tuple[Table, Weights]]:
        for part, (start, stop) in zip(parts, itertools.pairwise(starts), strict=True):
            if factor := weights.factors[axis].window(start, stop):
                yield part, weights.with_factor(axis, factor)

    views = [part.values for part in parts]
    if len({view.dtype for view in views}) > 1:
        widest = next((view.dtype for view in views if view.dtype.base), field)
        views = [algebra.embed(view, widest) for view in views]
    known = [part.bounds for part in parts if part.bounds]
    bounds = reduce(Bounds.__or__, known) if len(known) == len(parts) else None
    return Linear(field, layout.concat(views, axis), bounds, pull)


def filled(like: Table, value: int, axis: int, extent: int) -> Table:
    """A constant, of that table's shape but for one axis."""
    shape = list(like.shape)
    shape[axis] = extent
    return broadcast(like.like(value), tuple(shape))


def padded(x: Table, shape: Sequence[int]) -> Table:
    """With zeros, up to those extents of its first axes."""
    for axis, extent in enumerate(shape):
        if extent > x.shape[axis]:
            x = concatenated([x, filled(x, 0, axis, extent - x.shape[axis])], axis)
    return x


def along_last_axis(x: Table, values: View, transpose: Callable[[View], View]) -> Table:
    """A square linear map over a prime field. `transpose` applies its transpose to each row of a matrix."""

    def rule(weights: Weights) -> Weights:
        vector = layout.pad(weights.factors[-1].vector(), x.shape[-1:])
        coefficients = transpose(layout.split(vector, x.field).transpose())
        return weights.with_factor(x.rank - 1, Listed(layout.join(coefficients.transpose(), vector.dtype)))

    return rewritten(x, values, None, rule)


def total_of(x: Table) -> Table:
    """The sum of all entries."""
    while x.rank:
        x = summed(x, -1)
    return x
