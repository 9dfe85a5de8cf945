"""The backward pass. All claims are one equation: the sum, over tables, of each one's weighted entries is known.

Tables leave it from the last made to the first. If it is false before a table leaves, it is false after, but for the
errors of that table's challenges. Each claim enters under a scale that is drawn after its value was sent.
"""

import heapq
import math
import operator
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from ...engine.graph import algebra, layout
from ...engine.graph.loops import constant, listed
from ...engine.graph.node import View, originating, scope
from ...engine.proof.channel import Channel
from ...engine.types.dtypes import DType
from ..multilinear import log2, ones, variable_count
from ..schemes import Scheme
from ..sumcheck import Univariate, sumcheck
from .tables import Committed, Linear, Product, Table
from .weights import Factor, Run, Weights, contracted, weighted_total

# A linear table with more kinds of weights than this is first reduced to one point, or their number could double at
# each step back.
_MOST_TERMS = 8
Terms = Sequence[Weights]


class _WeightedSum(NamedTuple):
    """A table's entries under the sum of some weights."""

    values: View
    terms: Terms

    def along_last_axis(self, field: DType) -> Iterator[tuple[View, View]]:
        """Pairs of padded vectors, whose inner products add up to it."""
        axis = self.values.rank - 1
        length = 1 << log2(self.values.shape[axis])
        for outer, group in _grouped(self.terms, range(axis), [axis]).items():
            vector = layout.flatten(contracted(self.values, dict(enumerate(outer))))
            weights = reduce(algebra.add, (term.table([length]) for term in group))
            yield algebra.embed(layout.pad(vector, [length]), field), weights

    def with_last_axis_at(self, point: View) -> "_WeightedSum":
        axis = self.values.rank - 1
        values = contracted(self.values, {axis: Run(point.dtype, point, self.values.shape[axis])}).at(0, axis)
        terms = [Weights(algebra.mul(scale, factors[axis].at(point)), factors[:axis]) for scale, factors in self.terms]
        return _WeightedSum(values, terms)


class Equation:
    def __init__(self, channel: Channel, field: DType) -> None:
        self.channel, self.field = channel, field
        # Those that it has made claims on, in the order of their first.
        self.commitments: dict[Scheme, None] = {}
        self._scales: dict[Table, dict[tuple[Factor, ...], View]] = {}
        self._queue: list[tuple[int, Table]] = []
        # The weighted entries of the tables that are left, and these, add up to zero.
        self._known: list[View] = []
        # Committed tables whose weights are no evaluation, by their axes' numbers of variables.
        self._waiting: dict[tuple[int, ...], dict[Committed, Terms]] = {}

    def add(self, table: Table, weights: Weights) -> None:
        if not table.size:
            return
        if table not in self._scales:
            heapq.heappush(self._queue, (-table.serial, table))
        scales = self._scales.setdefault(table, {})
        scale, factors = weights
        scales[factors] = algebra.add(scales[factors], scale) if factors in scales else scale

    def claim(self, claims: Sequence[Sequence[tuple[Table, Weights]]], values: View) -> None:
        """Each list of weighted tables sums to its value, which the transcript must bind already."""
        scales = self.channel.challenge(self.field, [len(claims)])
        for number, parts in enumerate(claims):
            for table, weights in parts:
                self.add(table, weights.scaled(scales.at(number)))
        self._known.append(algebra.neg(algebra.dot(scales, values)))

    def require_zero(self, tables: Sequence[Table]) -> None:
        """Every entry of each. One point serves them all, so that weights on a shared operand merge."""
        variables = max((variable_count(table.values) for table in tables), default=0)
        point = self.channel.challenge(self.field, [variables])
        scales = self.channel.challenge(self.field, [len(tables)])
        self.channel.note_security(math.log2(self.field.order / (variables + 1)))
        for number, table in enumerate(tables):
            self.add(table, Weights.at_point(scales.at(number), point, table.shape))

    def prove(self) -> None:
        while self._queue:
            _, table = heapq.heappop(self._queue)
            terms = [Weights(scale, factors) for factors, scale in self._scales.pop(table).items()]
            with originating(table.origin), scope("proof"):
                if isinstance(table, Linear):
                    self._linear(table, terms)
                elif isinstance(table, Product):
                    self._product(table, terms)
                elif isinstance(table, Committed):
                    self._committed(table, terms)
                else:
                    self._known += [weighted_total(table.values, weights) for weights in terms]
        while self._waiting:
            self._open_together(self._waiting.pop(next(iter(self._waiting))))
        if self._known:
            remainder = algebra.total(layout.stack(self._known))
            self.channel.check(remainder, 0, "constraints", "the outputs and the advice are not what the nodes compute")

    def _sent(self, share: View) -> View:
        """A table's share of the equation, on the prover's word."""
        self._known.append(self.channel.send(share))
        return self._known[-1]

    def _linear(self, table: Linear, terms: Terms) -> None:
        if len(terms) > _MOST_TERMS:
            point, (value,), confirm = self._at_one_point([(table, terms)])
            value = self.channel.send(value)
            confirm([value])
            scale = self.channel.challenge(self.field)
            self._known.append(algebra.neg(algebra.mul(scale, value)))
            terms = [Weights.at_point(scale, point, table.shape)]
        for weights in terms:
            for operand, moved in table.pull(weights):
                self.add(operand, moved)

    def _committed(self, table: Committed, terms: Terms) -> None:
        """An evaluation of a table without padding is opened as it is. All other terms wait for the end."""
        others = []
        for weights in terms:
            if evaluation := _as_evaluation(weights, table.shape):
                point, scale = evaluation
                self._known.append(algebra.mul(self._opened(table, point), scale))
            else:
                others.append(weights)
        if others:
            self._waiting.setdefault(tuple(map(log2, table.shape)), {})[table] = others

    def _open_together(self, tables: Mapping[Committed, Terms]) -> None:
        """A model repeats a few shapes in every layer, so its depth adds no rounds here."""
        with originating(next(iter(tables)).origin), scope("proof"):
            point, _, confirm = self._at_one_point(list(tables.items()))
            confirm([self._opened(table, point) for table in tables])

    def _opened(self, table: Committed, point: View) -> View:
        self.commitments[table.commitment] = None
        return table.commitment.claim(self.channel, table.tensor, point)

    def _at_one_point(
        self, tables: Sequence[tuple[Table, Terms]]
    ) -> tuple[View, list[View], Callable[[Sequence[View]], None]]:
        """One short sumcheck for each axis, the last first, for tables that have one shape once they are padded.

        Gives the point, the prover's values there, and the check to make on those once the verifier has them.
        """
        sums, coordinates, claim = [_WeightedSum(table.values, terms) for table, terms in tables], [], None
        for axis, extent in reversed(list(enumerate(tables[0][0].shape))):
            pairs = [pair for each in sums for pair in each.along_last_axis(self.field)]
            vectors = [layout.concat(side) for side in zip(*pairs, strict=True)]
            claim = claim or self._sent(algebra.dot(vectors[0], vectors[1]))
            with scope(f"axis{axis}"):
                point, claim, _ = sumcheck(self.channel, claim, vectors, operator.mul, log2(extent))
            sums = [each.with_last_axis_at(point) for each in sums]
            coordinates.append(point)

        def confirm(values: Sequence[View]) -> None:
            scales = [reduce(algebra.add, (term.scale for term in each.terms)) for each in sums]
            total = algebra.dot(layout.stack(values), layout.stack(scales))
            assert claim is not None
            self.channel.check(total, claim, "weighted sum", "the tables' values do not give it")

        return layout.concat(coordinates), [each.values for each in sums], confirm

    def _product(self, table: Product, terms: Terms) -> None:
        """One sumcheck, over the axes that both operands have. On another axis, the weights pass to its operand."""
        a, b = table.a, table.b
        shared = [axis for axis in range(table.rank) if a.shape[axis] == b.shape[axis]]
        own = [axis for axis in range(table.rank) if axis not in shared]
        shape = [table.shape[axis] for axis in shared]
        padded = [1 << log2(extent) for extent in shape]
        groups = _grouped(terms, own, shared)

        def passed(operand: Table, factors: Sequence[Factor]) -> dict[int, Factor]:
            return {axis: factor for axis, factor in zip(own, factors, strict=True) if operand.shape[axis] != 1}

        def vector(operand: Table, factors: Sequence[Factor]) -> View:
            sums = layout.reshape(contracted(operand.values, passed(operand, factors)), shape)
            return layout.flatten(layout.pad(sums, padded))

        weights = [reduce(algebra.add, (term.table(padded) for term in group)) for group in groups.values()]
        tables = [layout.concat([layout.flatten(part) for part in weights])]
        tables += [layout.concat([vector(operand, factors) for factors in groups]) for operand in (a, b)]
        share = self._sent(algebra.dot(algebra.mul(tables[0], tables[1]), tables[2]))
        point, claim, folded = sumcheck(self.channel, share, tables, _weighted_product, sum(map(log2, shape)))

        sent = self.channel.send(layout.stack(folded[1:]))
        scales = [reduce(algebra.add, (term.at(point, shape) for term in group)) for group in groups.values()]
        total = algebra.dot(algebra.mul(sent.at(0), sent.at(1)), layout.stack(scales))
        self.channel.check(total, claim, "product", "the operands' values do not give the last round's claim")

        one = ones(self.field)
        at_point = dict(zip(shared, Weights.at_point(one, point, shape).factors, strict=True))
        claims = []
        for operand in (a, b):
            for factors in groups:
                by_number = at_point | passed(operand, factors)
                every = tuple(by_number.get(axis, Run(self.field, None, 1)) for axis in range(table.rank))
                claims.append([(operand, Weights(one, every))])
        self.claim(claims, layout.flatten(sent))


def _weighted_product(weight: Univariate, a: Univariate, b: Univariate) -> Univariate:
    return weight * a * b


def _grouped(terms: Terms, outer: Sequence[int], inner: Sequence[int]) -> dict[tuple[Factor, ...], list[Weights]]:
    """By their factors on the outer axes, in the order of first appearance, and cut down to the inner axes."""
    groups = defaultdict(list)
    for scale, factors in terms:
        groups[tuple(factors[axis] for axis in outer)].append(Weights(scale, tuple(factors[axis] for axis in inner)))
    return groups


def _as_evaluation(weights: Weights, shape: Sequence[int]) -> tuple[View, View] | None:
    """The point and the scale, if the weights are a multiple of a whole eq table."""
    scale, field = weights.scale, weights.scale.dtype
    coordinates = [constant(field, [0], b"")]
    for factor, extent in zip(weights.factors, shape, strict=True):
        if not isinstance(factor, Run) or (factor.first, factor.stop) != (0, extent):
            return None
        if factor.point is not None and factor.is_whole:
            coordinates.insert(0, factor.point)
        elif factor.point is None and extent.bit_count() == 1 and not field.is_binary_field:
            # A plain sum is the number of entries times their mean, which is the value where each coordinate is 1/2.
            coordinates.insert(0, listed(field, [pow(2, -1, field.characteristic)] * log2(extent)))
            scale = algebra.mul(scale, extent % field.characteristic)
        elif factor.point is not None or extent != 1:
            return None
    return layout.concat(coordinates), scale
