"""Public weights on a table's entries, in a form whose extension the verifier evaluates cheaply.

Weights are a scale times one factor for each axis. They are zero on padding, so padding never counts.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import accumulate, pairwise
from typing import NamedTuple

from ...engine.graph import algebra, layout
from ...engine.graph.memo import remembered
from ...engine.graph.node import View
from ...engine.types.dtypes import BIT, UINT8, DType
from ..multilinear import eq_at, eq_entries, eq_table, fold_last_axis, log2, ones
from ..stacking import zeros

# A run of up to 2^this entries is written out. The verifier's work on a longer one grows as its square root.
_SHORT_VARIABLES = 10


@dataclass(frozen=True)
class Run:
    """Entry i, from `first` to before `stop`, is entry `i + offset` of the point's eq table, or 1 without a point."""

    field: DType
    point: View | None
    stop: int
    first: int = 0
    offset: int = 0

    @property
    def is_whole(self) -> bool:
        """Whether it is all of an eq table."""
        return self.point is not None and (self.first, self.offset, self.stop) == (0, 0, 1 << self.point.size)

    @remembered
    def vector(self) -> View:
        if self.point is None:
            entries = ones(self.field, (self.stop - self.first,))
        else:
            entries = eq_entries(self.point, self.first + self.offset, self.stop + self.offset)
        return layout.concat([zeros(self.field, self.first), entries]) if self.first else entries

    def window(self, start: int, stop: int) -> Run | None:
        """Its entries from `start`, which may be negative, to before `stop`. None if all are zero."""
        first, stop = max(self.first, start), min(self.stop, stop)
        offset = self.offset + start if self.point is not None else 0
        return replace(self, first=first - start, stop=stop - start, offset=offset) if first < stop else None

    @remembered
    def total(self) -> View:
        if self.point is None:
            return algebra.mul(ones(self.field), (self.stop - self.first) % self.field.characteristic)
        return ones(self.field) if self.is_whole else self._times(Run(self.field, None, self.stop))

    @remembered
    def at(self, point: View) -> View:
        if self.point is not None and self.is_whole and self.point.size == point.size:
            return eq_at(self.point, point)
        whole = Run(self.field, point, 1 << point.size)
        return replace(whole, first=self.first, stop=self.stop).total() if self.point is None else self._times(whole)

    def _times(self, other: Run) -> View:
        """The sum of its products with a run that starts at 0, has no offset, and is at least as long."""
        if self.stop + max(self.offset, 0) <= 1 << _SHORT_VARIABLES:
            return algebra.dot(self.vector(), replace(other, stop=self.stop).vector())
        bits = (log2(self.stop + abs(self.offset)) + 1) // 2
        (own_high, own_low), (high, low) = self._halves(bits), other._halves(bits)
        sums = []
        for rows, columns in self.rectangles(1 << bits):
            row, column = divmod((rows.start << bits) + columns.start + self.offset, 1 << bits)
            across = algebra.dot(own_high.slice(row, row + len(rows)), high.slice(rows.start, rows.stop))
            within = algebra.dot(own_low.slice(column, column + len(columns)), low.slice(columns.start, columns.stop))
            sums.append(algebra.mul(across, within))
        return reduce(algebra.add, sums)

    def _halves(self, bits: int) -> tuple[View, View]:
        """Entry `(h << bits) + l` of the eq table, or of the ones, is the first's entry h times the second's l."""
        if self.point is None:
            return ones(self.field, ((self.stop >> bits) + 1,)), ones(self.field, (1 << bits,))
        bits = min(bits, self.point.size)
        return eq_table(self.point.slice(bits, self.point.size)), eq_table(self.point.slice(0, bits))

    def rectangles(self, width: int) -> Iterator[tuple[range, range]]:
        """Rows and columns that tile it, in rows of that width. Each stays a rectangle when the offset is added."""
        cut = -self.offset % width
        for left, right in [(0, cut), (cut, width)] if cut else [(0, width)]:
            top, bottom = -((left - self.first) // width), (self.stop - right) // width + 1
            if top < bottom:
                yield range(top, bottom), range(left, right)
            for row in sorted({top - 1, bottom}):
                if columns := range(max(left, self.first - row * width), min(right, self.stop - row * width)):
                    yield range(row, row + 1), columns


@dataclass(frozen=True)
class Listed:
    """These entries, and zeros after them."""

    entries: View

    @property
    def stop(self) -> int:
        return self.entries.size

    def vector(self) -> View:
        return self.entries

    def window(self, start: int, stop: int) -> Listed | None:
        first, stop = max(start, 0), min(self.stop, stop)
        if first >= stop:
            return None
        kept = self.entries.slice(first, stop)
        return Listed(layout.concat([zeros(kept.dtype, -start), kept]) if start < 0 else kept)

    def total(self) -> View:
        return algebra.total(self.entries)

    def at(self, point: View) -> View:
        return fold_last_axis(self.entries, point)


Factor = Run | Listed


def by_axis(point: View, shape: Sequence[int]) -> list[View]:
    """A table's point as each axis's coordinates. The last axis has the first ones, and spare ones are left out."""
    ends = list(accumulate((log2(extent) for extent in reversed(shape)), initial=0))
    return [point.slice(start, stop) for start, stop in pairwise(ends)][::-1]


class Weights(NamedTuple):
    scale: View
    factors: tuple[Factor, ...]

    @staticmethod
    def at_point(scale: View, point: View, shape: Sequence[int]) -> Weights:
        """The eq table on a table's true entries."""
        pairs = zip(by_axis(point, shape), shape, strict=True)
        return Weights(scale, tuple(Run(scale.dtype, coordinates, extent) for coordinates, extent in pairs))

    def scaled(self, factor: View | int) -> Weights:
        return Weights(algebra.mul(self.scale, factor), self.factors)

    def with_factor(self, axis: int, *factors: Factor) -> Weights:
        return Weights(self.scale, (*self.factors[:axis], *factors, *self.factors[axis + 1 :]))

    def table(self, shape: Sequence[int]) -> View:
        """Every entry, with zeros up to that shape."""
        vectors = (layout.pad(factor.vector(), [extent]) for factor, extent in zip(self.factors, shape, strict=True))
        return reduce(lambda table, vector: algebra.mul(table.unsqueeze(-1), vector), vectors, self.scale)

    def at(self, point: View, shape: Sequence[int]) -> View:
        values = (factor.at(part) for factor, part in zip(self.factors, by_axis(point, shape), strict=True))
        return reduce(algebra.mul, values, self.scale)


def contracted(values: View, factors: Mapping[int, Factor]) -> View:
    """The weighted sums over those axes, which keep the extent 1."""
    order = sorted(factors, reverse=True)
    if values.dtype is BIT:  # the longest first, while the entries are still single bits
        order.sort(key=lambda axis: -values.shape[axis])
    for axis in order:
        vector = factors[axis].vector()
        values = _weighted_sum(values.slice(0, vector.size, axis), vector, axis).unsqueeze(axis)
    return values


def _weighted_sum(values: View, vector: View, axis: int) -> View:
    if values.dtype is BIT and values.shape[-1] % 8 == 0:
        octets = layout.regroup(values, UINT8)
        if axis == values.rank - 1:
            return algebra.select_bits(octets, vector)
        if axis == 0:
            rows = layout.reshape(octets, [vector.size, octets.size // vector.size])
            return algebra.select_elements(rows, vector.unsqueeze(1)).reshaped(values.shape[1:])
    for _ in range(axis + 1, values.rank):
        vector = vector.unsqueeze(-1)
    return algebra.dot(values, vector, [axis])


def weighted_total(values: View, weights: Weights) -> View:
    return algebra.mul(layout.reshape(contracted(values, dict(enumerate(weights.factors))), ()), weights.scale)
