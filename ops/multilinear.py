"""Tensors as multilinear tables. Coordinate j of a point goes with bit j of an index."""

from functools import reduce
from operator import mul
from typing import NamedTuple

from ..engine.graph import algebra, layout
from ..engine.graph.formula import Reusable, Term
from ..engine.graph.loops import constant, mapped
from ..engine.graph.memo import remembered
from ..engine.graph.node import View
from ..engine.language.op import Expanding
from ..engine.types.dtypes import BIT, UINT8, DType

# Up to this many variables, a product table is one loop; above, it is the outer product of two halves.
_DIRECT_VARIABLES = 3
# A longer axis folds in blocks of 2^this, so that no eq table grows with the data.
_BLOCK_VARIABLES = 10


def log2(extent: int) -> int:
    return (extent - 1).bit_length()


def variable_count(table: View) -> int:
    return sum(map(log2, table.shape))


@remembered
def ones(dtype: DType, shape: tuple[int, ...] = ()) -> View:
    return constant(dtype, (), (1).to_bytes(dtype.buffer_size(1), "little")).broadcast(shape)


def product_table(when_clear: View, when_set: View) -> View:
    """`[k, ...]` twice to `[2^k, ...]`: entry i is the product over j of one or the other, by bit j of i."""
    count, *batch = when_set.shape
    if count == 0:
        return ones(when_set.dtype, (1, *batch))
    if count > _DIRECT_VARIABLES:
        half = count // 2
        low = product_table(when_clear.slice(0, half), when_set.slice(0, half))
        high = product_table(when_clear.slice(half, count), when_set.slice(half, count))
        return algebra.mul(high.unsqueeze(1), low).reshaped([1 << count, *batch])
    bits = _index_bits(len(batch)).slice(0, 1 << count, axis=1)
    operands = (x.at(j) for j in range(count) for x in (bits, when_set, when_clear))
    return mapped(Reusable(_chosen_product), when_set.dtype, *operands)


@remembered
def _index_bits(further_axes: int) -> View:
    """Row j has bit j of each number below 8."""
    return constant(BIT, (_DIRECT_VARIABLES, 8, *[1] * further_axes), bytes([0xAA, 0xCC, 0xF0]))


def _chosen_product(*terms: Term) -> Term:
    triples = zip(terms[::3], terms[1::3], terms[2::3], strict=True)
    return reduce(mul, (when_set.where(bit, when_clear) for bit, when_set, when_clear in triples))


def outer_product(high: View, low: View) -> View:
    """As a table, whose lowest variables are `low`'s."""
    return layout.flatten(algebra.mul(high.unsqueeze(1), low))


@remembered
def eq_table(point: View) -> View:
    return product_table(mapped(Reusable(_complement), point.dtype, point), point)


def _complement(z: Term) -> Term:
    return z.constant(1) - z


def eq_entries(point: View, start: int, stop: int) -> View:
    """Part of the eq table. Of a long one, only the blocks that the part touches are computed."""
    if point.size <= _BLOCK_VARIABLES:
        return eq_table(point).slice(start, stop)
    half = point.size // 2
    first, end = start >> half, -(-stop >> half)
    high = eq_table(point.slice(half, point.size)).slice(first, end)
    blocks = outer_product(high, eq_table(point.slice(0, half)))
    return blocks.slice(start - (first << half), stop - (first << half))


def eq_factors(x: View, y: View) -> View:
    """`x y + (1 - x)(1 - y)`: for two points, the product of these is either's eq table at the other."""
    if x.dtype.is_binary_field:
        return algebra.add(algebra.add(x, y), 1)
    return mapped(Reusable(_eq_factor), x.dtype, x, y)


def _eq_factor(a: Term, b: Term) -> Term:
    return a * b + a * b - a - b + 1


def product_of(vector: View) -> View:
    if not vector.size:
        return ones(vector.dtype)
    return mapped(Reusable(_product), vector.dtype, *map(vector.at, range(vector.size)))


def _product(*terms: Term) -> Term:
    return reduce(mul, terms)


@remembered
def eq_at(x: View, y: View) -> View:
    """One point's eq table at the other."""
    return product_of(eq_factors(x, y))


def fold_last_axis(table: View, point: View) -> View:
    """Evaluate along the last axis, as if it were padded with zeros."""
    length, count = table.shape[-1], point.size
    if count <= _BLOCK_VARIABLES:
        return _weighted_sum(table, eq_table(point).slice(0, length))
    block = 1 << _BLOCK_VARIABLES
    whole = length - length % block
    weights = eq_table(point.slice(0, _BLOCK_VARIABLES))
    folded = [_weighted_sum(layout.blocks(table.slice(0, whole, -1), block), weights)]
    if whole < length:
        folded.append(_weighted_sum(table.slice(whole, length, -1), weights.slice(0, length - whole)).unsqueeze(-1))
    return fold_last_axis(layout.concat(folded, -1), point.slice(_BLOCK_VARIABLES, count))


def _weighted_sum(table: View, weights: View) -> View:
    if table.dtype is BIT and weights.dtype is not BIT and weights.size % 8 == 0:
        return algebra.select_bits(layout.regroup(table, UINT8), weights)
    return algebra.dot(table, weights, [-1])


def evaluate(table: View, point: View) -> View:
    # An axis whose extent is a power of two has no padding, so it can join the axis before it.
    while table.rank > 1 and table.is_dense and table.shape[-1] == 1 << log2(table.shape[-1]):
        table = table.reshaped([*table.shape[:-2], table.shape[-2] * table.shape[-1]])
    if table.rank == 0:
        return algebra.embed(table, algebra.common_field(table, point))
    count = log2(table.shape[-1])
    return evaluate(fold_last_axis(table, point.slice(0, count)), point.slice(count, point.size))


class EqTable(NamedTuple):
    """Marks a value as `eq_table(point)`."""

    point: View


def value_at(expanding: Expanding, table: View, point: View) -> View:
    """As `evaluate`, but an eq table takes time linear in its point."""
    known = expanding.kept.get(table)
    if not isinstance(known, EqTable) or table.dtype is not point.dtype:
        return evaluate(table, point)
    return eq_at(known.point, point)


def flat_table(x: View) -> View:
    """The table, less the zeros that pad the first axis and so only lengthen it."""
    return layout.flatten(layout.pad(x, [*x.shape[:1], *(1 << log2(extent) for extent in x.shape[1:])]))
