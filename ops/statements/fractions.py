"""A sum of fractions, by GKR over the tree of their additions (Papini and Haböck, ePrint 2023/1284).

A layer's first half is added to its second half. A claim about one layer becomes a claim about the layer below by one
sumcheck, whose eq factor stays outside the round's polynomial.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ...engine.graph import algebra, layout
from ...engine.graph.formula import Term
from ...engine.graph.node import View, scope
from ...engine.proof.channel import Channel
from ..multilinear import eq_table, log2
from ..sumcheck import Univariate, sumcheck_under_eq

# A half of up to 2^this entries is sent whole, which costs less than its rounds would.
_SENT_VARIABLES = 4


class Layer(NamedTuple):
    numerators: View
    denominators: View

    def halves(self) -> list[View]:
        """p0, p1, q0 and q1."""
        half = self.numerators.size // 2
        return [x.slice(start, start + half) for x in self for start in (0, half)]

    def plus(self, other: "Layer") -> "Layer":
        (p0, q0), (p1, q1) = self, other
        return Layer(algebra.add(algebra.mul(p0, q1), algebra.mul(p1, q0)), algebra.mul(q0, q1))

    def above(self) -> "Layer":
        p0, p1, q0, q1 = self.halves()
        return Layer(p0, q0).plus(Layer(p1, q1))


class Summed(NamedTuple):
    """`total` is the sum if the leaves' numerators and denominators have `values` at `point`."""

    total: Layer
    point: View
    values: View


def prove_sum(channel: Channel, leaves: Layer) -> Summed:
    """The numerators may be of any type that embeds in the denominators' field."""
    field = leaves.denominators.dtype
    layers = [leaves]
    while layers[-1].numerators.size > 2 << _SENT_VARIABLES:
        layers.append(layers[-1].above())
    top = channel.send(layout.stack([algebra.embed(x, field) for x in layers.pop()]))
    total = Layer(top.at(0), top.at(1))
    while total.numerators.size > 1:
        total = total.above()
    point, values = _evaluated(channel, top)
    while layers:
        with scope(f"layer{point.size}"):
            point, values = _descend(channel, layers.pop(), point, values)
    return Summed(total, point, values)


def _evaluated(channel: Channel, sent: View) -> tuple[View, View]:
    """A fresh point, and the value there of each row."""
    point = channel.challenge(sent.dtype, [log2(sent.shape[1])])
    channel.note_security(math.log2(sent.dtype.order / max(point.size, 1)))
    return point, algebra.dot(sent, eq_table(point), [1])


def _sums(lines: list[Univariate], weight: list[Term]) -> Sequence[Term]:
    """The constant and the quadratic coefficient of `mixed q1 + p1 q0`, times the eq factor."""
    mixed, p1, q0, q1 = (line.coefficients for line in lines)
    return [(mixed[power] * q1[power] + p1[power] * q0[power]) * weight[0] for power in (0, 1)]


def _descend(channel: Channel, layer: Layer, point: View, values: View) -> tuple[View, View]:
    field = point.dtype
    # With this scale, p + scale q of the layer above is (p0 + scale q0) q1 + p1 q0.
    scale = channel.challenge(field)
    claim = algebra.add(values.at(0), algebra.mul(scale, values.at(1)))
    p0, p1, q0, q1 = layer.halves()
    tables = [algebra.add(p0, algebra.mul(scale, q0)), p1, q0, q1]
    fixed, claim, folded = sumcheck_under_eq(channel, claim, point, tables, _sums, point.size - _SENT_VARIABLES)

    sent = channel.send(layout.stack(folded))
    mixed, p1, q0, q1 = map(sent.at, range(4))
    products = algebra.add(algebra.mul(mixed, q1), algebra.mul(p1, q0))
    total = algebra.dot(products, eq_table(point.slice(fixed.size, point.size)))
    channel.check(total, claim, "fractions", "a layer does not add up to the one above it")
    p0 = algebra.sub(mixed, algebra.mul(scale, q0))
    rest, values = _evaluated(channel, layout.concat([p0, p1, q0, q1]).reshaped([2, 2 * p0.size]))
    return layout.concat([fixed, rest]), values
