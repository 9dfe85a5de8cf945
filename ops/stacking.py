"""Several tables as one: the largest first, so that each starts at a multiple of its own length."""

from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from ..engine.graph import algebra, layout
from ..engine.graph.loops import constant, listed
from ..engine.graph.memo import remembered
from ..engine.graph.node import View
from ..engine.types.bounds import Bounds
from ..engine.types.dtypes import DType
from .exact import narrowest, widened
from .multilinear import eq_table, flat_table, log2, ones, variable_count

_SHARED_VARIABLES = 6


class Block(NamedTuple):
    """The entries of a table whose index, shifted right by `variables`, is `number`."""

    variables: int
    number: int = 0

    @property
    def start(self) -> int:
        return self.number << self.variables

    def within(self, outer: "Block") -> "Block":
        """The same entries, once the table is itself that block of a larger one."""
        return Block(self.variables, self.number + (outer.start >> self.variables))


def stack_blocks(variables: Sequence[int]) -> tuple[int, list[Block]]:
    """The variables of the whole, and the block of each table. Tables of equal size keep their order."""
    blocks, end = {}, 0
    for position in sorted(range(len(variables)), key=lambda position: -variables[position]):
        blocks[position] = Block(variables[position], end >> variables[position])
        end += 1 << variables[position]
    return log2(end), [blocks[position] for position in range(len(variables))]


@remembered
def zeros(dtype: DType, count: int) -> View:
    return constant(dtype, (), bytes(dtype.buffer_size(1))).broadcast((count,))


def placed(vectors: Sequence[View], blocks: Sequence[Block]) -> View:
    """Each vector at the start of its block, with zeros between. The result ends where the last vector does."""
    parts, end = [], 0
    for block, vector in sorted(zip(blocks, vectors, strict=True), key=lambda pair: pair[0].start):
        if block.start > end:
            parts.append(zeros(vector.dtype, block.start - end))
        parts.append(vector)
        end = block.start + vector.size
    return layout.concat(parts)


class Stack(NamedTuple):
    """`table` leaves out the zeros at its end."""

    table: View
    variables: int
    blocks: Sequence[Block]


def stack(tensors: Sequence[View], field: DType) -> Stack:
    """Integers stay integers where one type holds them all, since that is less to store and to multiply."""
    variables, blocks = stack_blocks([variable_count(tensor) for tensor in tensors])
    return Stack(placed([flat_table(x) for x in _in_one_type(tensors, field)], blocks), variables, blocks)


def _in_one_type(tensors: Sequence[View], field: DType) -> Sequence[View]:
    types = {tensor.dtype for tensor in tensors}
    if len(types) == 1:
        return tensors
    if all(dtype.is_integer for dtype in types):
        holder = narrowest(reduce(or_, map(Bounds.of, types)))
        if holder and 1 << holder.bit_width <= field.characteristic:
            return [widened(tensor, holder) for tensor in tensors]
    return [algebra.embed(tensor, field) for tensor in tensors]


@remembered
def _bits(number: int, field: DType, count: int) -> View:
    return listed(field, [number >> place & 1 for place in range(count)])


def _eq_entry(point: View, index: int) -> View:
    """From the eq tables of a few coordinates at a time, which all blocks share."""
    parts = (point.slice(at, min(at + _SHARED_VARIABLES, point.size)) for at in range(0, point.size, _SHARED_VARIABLES))
    entries = (eq_table(x).at((index >> n * _SHARED_VARIABLES) % (1 << x.size)) for n, x in enumerate(parts))
    return reduce(algebra.mul, entries)


def on_block(point: View, block: Block) -> tuple[View, View]:
    """A share and a shorter point: on the block, the point's eq table is the first times the eq table of the second."""
    if point.size == block.variables:
        return ones(point.dtype), point
    own, beyond = point.slice(0, block.variables), point.slice(block.variables, point.size)
    return _eq_entry(beyond, block.number), own


def widened_point(point: View, block: Block, variables: int) -> tuple[View, Block]:
    """A point of a block, as one of the block around it that has at least so many variables."""
    added = variables - block.variables
    if added <= 0:
        return point, block
    return layout.concat([point, _bits(block.number, point.dtype, added)]), Block(variables, block.number >> added)
