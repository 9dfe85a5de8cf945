"""Public weights W of a claim "sum of f[i] W[i]".

Each kind folds in time polylogarithmic in the length of its table.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, Protocol

from ...engine.graph import algebra, layout
from ...engine.graph.node import View
from ...engine.types.dtypes import GHASH, UINT8
from ..bits import monomials
from ..multilinear import eq_at, eq_table, ones, product_table
from ..stacking import Block, on_block, placed


class Weights(Protocol):
    def folded(self, challenges: View) -> Weights:
        """With the lowest variables fixed."""

    def scaled(self, factor: View) -> Weights: ...

    def table(self) -> View: ...


def _product_of_rows(start: View, factors: View) -> View:
    return reduce(algebra.mul, (factors.at(row) for row in range(factors.shape[0])), start)


def _after(x: View, count: int) -> View:
    return x.slice(count, x.shape[0])


def apply_linear(images: View, elements: View) -> View:
    """The map that is linear over GF(2) and sends x^b to `images[b]`, at each element."""
    return algebra.select_bits(layout.split(elements, UINT8), images)


def times_monomials(elements: View) -> View:
    """`[n]` to `[n, 128]`: each element times each x^b."""
    return algebra.mul(elements.unsqueeze(1), monomials(GHASH))


@dataclass(frozen=True)
class EqWeights:
    """`scale * eq(point)`: an evaluation."""

    point: View
    scale: View

    def folded(self, challenges: View) -> EqWeights:
        match = eq_at(self.point.slice(0, challenges.size), challenges)
        return EqWeights(_after(self.point, challenges.size), algebra.mul(self.scale, match))

    def scaled(self, factor: View) -> EqWeights:
        return EqWeights(self.point, algebra.mul(self.scale, factor))

    def table(self) -> View:
        return algebra.mul(eq_table(self.point), self.scale)


@dataclass(frozen=True)
class SwitchedWeights:
    """`phi(eq(point))`, where phi is linear over GF(2) and sends x^b to `images[b]`: ring switching's weights."""

    point: View
    images: View

    def folded(self, challenges: View) -> SwitchedWeights:
        """(1 + r) phi((1 + z) u) + r phi(z u) is again linear in u, and equals (1 + r) phi(u) + phi(z u)."""
        shifted, images = times_monomials(self.point.slice(0, challenges.size)), self.images
        for j in range(challenges.size):
            kept = algebra.add(images, algebra.mul(images, challenges.at(j)))
            images = algebra.add(kept, apply_linear(images, shifted.at(j)))
        return SwitchedWeights(_after(self.point, challenges.size), images)

    def scaled(self, factor: View) -> SwitchedWeights:
        return SwitchedWeights(self.point, algebra.mul(self.images, factor))

    def table(self) -> View:
        return apply_linear(self.images, eq_table(self.point))


@dataclass(frozen=True)
class QueryWeights:
    """The sum over queries i of `scales[i]` times the product table of 1 and `factors[:, i]`: symbols of a codeword."""

    factors: View
    scales: View

    def folded(self, challenges: View) -> QueryWeights:
        r = challenges.unsqueeze(1)
        lines = algebra.add(algebra.mul(algebra.sub(self.factors.slice(0, challenges.size), 1), r), 1)
        return QueryWeights(_after(self.factors, challenges.size), _product_of_rows(self.scales, lines))

    def scaled(self, factor: View) -> QueryWeights:
        return QueryWeights(self.factors, algebra.mul(self.scales, factor))

    def on_block(self, block: Block) -> QueryWeights:
        """Cut down to one block of the message."""
        fixed = (self.factors.at(bit) for bit in range(self.factors.shape[0]) if block.start >> bit & 1)
        return QueryWeights(self.factors.slice(0, block.variables), reduce(algebra.mul, fixed, self.scales))

    def lowest(self, variables: int) -> View:
        """`[2^variables, q]`: each query's scale times the product table of its first factors."""
        return algebra.mul(_product_table(self.factors.slice(0, variables)), self.scales)

    def table(self) -> View:
        """A matrix product of two tables of square-root size."""
        half = self.factors.shape[0] // 2
        high = _product_table(_after(self.factors, half))
        return layout.flatten(algebra.dot(high.unsqueeze(1), self.lowest(half), [-1]))


def _product_table(factors: View) -> View:
    return product_table(ones(factors.dtype, factors.shape), factors)


class Term(NamedTuple):
    """Weights on one block of a table, and zero elsewhere."""

    weights: Weights
    block: Block

    def folded(self, challenges: View) -> Term:
        variables, number = self.block
        if challenges.size <= variables:
            return Term(self.weights.folded(challenges), Block(variables - challenges.size, number))
        # The block has shrunk to one entry, and the other challenges meet the bits of its index.
        share, own = on_block(challenges, self.block)
        return Term(self.weights.folded(own).scaled(share), Block(0, number >> challenges.size - variables))


def summed_table(terms: Sequence[Term], length: int) -> View:
    """Blocks of one size do not overlap, so each size costs one pass over the table, however many terms it has."""
    by_size: dict[int, dict[Block, View]] = {}
    for weights, block in terms:
        tables = by_size.setdefault(block.variables, {})
        tables[block] = algebra.add(tables[block], weights.table()) if block in tables else weights.table()
    vectors = (placed(list(tables.values()), list(tables)) for tables in by_size.values())
    return reduce(algebra.add, (layout.pad(vector, [length]) for vector in vectors))
