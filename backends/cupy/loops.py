"""The launches of loops, whose index spaces reach the kernel as arguments."""

from collections.abc import Iterable, Sequence
from math import prod
from typing import NamedTuple

from ...engine.graph.expr import Instruction
from ...engine.graph.extensions import lowered
from ...engine.graph.node import Node, View
from ...engine.graph.primitives import Loop, Map, MapReduce, Reduce, Require
from ...engine.types.dtypes import BIT
from ..common.parameters import is_modular
from . import steps
from .expressions import Results, loop_definitions
from .source import BLOCK, Source
from .steps import AddressOf, Step, Teams, ceil_div, ceil_log2, fill, plan_teams

# Kernels have room for at least this many axes, so that one serves nearly every shape.
_USUAL_MAX_RANK = 4
# A map_reduce often takes a little over 128 registers, and then only one usual block would fit a multiprocessor.
_MAP_REDUCE_BLOCK = 128


class _Span(NamedTuple):
    """An operand along one axis. It fills `length` indices from `start`."""

    stride: int
    start: int
    length: int


class _Axis(NamedTuple):
    extent: int
    spans: tuple[_Span, ...]


def map_steps(node: Node, loop: Map, address_of: AddressOf) -> list[Step]:
    source, arguments = _bind(node, loop, address_of, _merged_axes(node, loop, range(len(loop.space))))
    count = prod(loop.space)
    threads = node.nbytes if node.dtype == BIT else count
    return [Step(source, ceil_div(threads, BLOCK), [address_of(node), count, *arguments])]


def require_steps(node: Node, loop: Require, address_of: AddressOf) -> list[Step]:
    out, count = address_of(node), prod(loop.space)
    holds = fill(out, node.nbytes, 0xFF)
    if not count:
        return [holds]
    source, arguments = _bind(node, loop, address_of, _merged_axes(node, loop, range(len(loop.space))))
    return [holds, Step(source, ceil_div(min(count, steps.BUSY_THREADS), BLOCK), [out, count, *arguments])]


def reduce_scratch_bytes(node: Node, loop: Reduce) -> int:
    """XOR lets the blocks that share a sum meet in atomics. Modulo a prime, each leaves its part in scratch."""
    if not is_modular(node.dtype):
        return 0
    split_bits = _teams(node, loop).split_bits
    return node.nbytes << split_bits if split_bits else 0


def reduce_steps(node: Node, loop: Reduce, address_of: AddressOf, scratch_address: int) -> list[Step]:
    out, teams = address_of(node), _teams(node, loop)
    zeros = fill(out, node.nbytes, 0)
    if not teams.terms:
        return [zeros]
    if is_modular(node.dtype) and teams.split_bits:
        return [
            _sums(node, loop, address_of, teams, scratch_address),
            _sums_of_parts(node, teams, scratch_address, out),
        ]
    sums = _sums(node, loop, address_of, teams, out)
    return [zeros, sums] if teams.split_bits or node.dtype == BIT else [sums]


def map_reduce_scratch_bytes(node: Node, loop: MapReduce) -> int:
    split_bits = _one_team(loop).split_bits
    return node.dtype.buffer_size(len(loop.summed) << split_bits) if is_modular(node.dtype) and split_bits else 0


def map_reduce_steps(node: Node, loop: MapReduce, address_of: AddressOf, scratch_address: int) -> list[Step]:
    out, teams, sums_bytes = address_of(node), _one_team(loop), node.dtype.buffer_size(len(loop.summed))
    sums = out + node.nbytes - sums_bytes
    source, arguments = _bind(node, loop, address_of, _merged_axes(node, loop, [0]))
    leaves_parts = map_reduce_scratch_bytes(node, loop) > 0
    source = source._replace(threads=_MAP_REDUCE_BLOCK)
    walk = Step(source, 1 << teams.split_bits, [out, scratch_address if leaves_parts else sums, *teams, *arguments])
    if leaves_parts:
        return [walk, _sums_of_parts(node, teams._replace(sums=len(loop.summed)), scratch_address, sums)]
    return [fill(sums, sums_bytes, 0), walk] if teams.split_bits else [walk]


def _one_team(loop: MapReduce) -> Teams:
    return plan_teams(1, loop.space[0], terms_adjacent=True, block=_MAP_REDUCE_BLOCK)


def _kept_and_summed(node: Node, loop: Reduce) -> tuple[list[_Axis], list[_Axis]]:
    return _merged_axes(node, loop, range(loop.kept)), _merged_axes(node, loop, range(loop.kept, len(loop.space)))


def _teams(node: Node, loop: Reduce) -> Teams:
    sums, terms = prod(node.shape), prod(loop.space[loop.kept :])
    kept, summed = _kept_and_summed(node, loop)
    return plan_teams(sums, terms, not kept or _scatter(node, summed) < _scatter(node, kept))


def _sums(node: Node, loop: Reduce, address_of: AddressOf, teams: Teams, out: int) -> Step:
    source, arguments = _bind(node, loop, address_of, *_kept_and_summed(node, loop))
    return Step(source, teams.blocks, [out, *teams, *arguments])


def _sums_of_parts(node: Node, first_teams: Teams, parts_address: int, out: int) -> Step:
    """A plain reduce of the `[sums, parts]` that the first teams left, with no sum split between blocks."""
    space = (first_teams.sums, 1 << first_teams.split_bits)
    loop = Reduce((Instruction("load", node.dtype),), space, ((0, 0),), kept=1)
    second = Node(loop, (View(node, node.dtype, space, (space[1], 1)),), node.dtype, space[:1])
    teams = plan_teams(*space, terms_adjacent=True)._replace(split_bits=0)
    return _sums(second, loop, lambda _: parts_address, teams, out)


def reciprocal(divisor: int) -> tuple[int, int]:
    """(m, s) such that n // divisor == (n * m) >> (64 + s) for every n below 2^63, given a divisor from 2 up.

    Granlund and Montgomery, "Division by invariant integers using multiplication", theorem 4.2.
    """
    bits = ceil_log2(divisor)
    return ceil_div(1 << (63 + bits), divisor), bits - 1


def _merged_axes(node: Node, loop: Loop, numbers: Iterable[int]) -> list[_Axis]:
    """The fewest axes that walk these ones, innermost first. Each costs a thread one division."""
    axes: list[_Axis] = []
    for number in sorted(numbers, reverse=True):
        extent = loop.space[number]
        if extent == 1:
            continue
        spans = tuple(
            _Span(view.strides[number], start[number], view.shape[number])
            for view, start in zip(node.inputs, loop.starts, strict=True)
        )
        if axes and _continues(axes[-1], spans):
            inner = axes.pop()
            extent *= inner.extent
            spans = tuple(
                _Span(within.stride, span.start * inner.extent, span.length * inner.extent)
                for span, within in zip(spans, inner.spans, strict=True)
            )
        axes.append(_Axis(extent, spans))
    return axes


def _continues(inner: _Axis, outer: Sequence[_Span]) -> bool:
    return all(
        within.length == inner.extent and span.stride == within.stride * inner.extent
        for span, within in zip(outer, inner.spans, strict=True)
    )


def _scatter(node: Node, axes: Sequence[_Axis]) -> int:
    """How many bits apart neighbours along these axes read, counting at most a cache line for each operand."""
    spans = zip(node.inputs, axes[0].spans, strict=True) if axes else ()
    return sum(min(span.stride * view.dtype.bit_width, 1024) for view, span in spans)


def _bind(node: Node, loop: Loop, address_of: AddressOf, *spaces: Sequence[_Axis]) -> tuple[Source, list[int]]:
    """The kernel, and the words of its `Operands` and of an `Axes` for each space. See loop.cuh."""
    slots = max(len(node.inputs), 1)  # C++ has no empty arrays
    least_rank = 1 if isinstance(loop, MapReduce) else _USUAL_MAX_RANK
    max_rank = max(least_rank, *(1 << ceil_log2(len(axes)) for axes in spaces))
    boxed = any(view.shape != loop.space for view in node.inputs)
    words = _padded([word for view in node.inputs for word in _operand_words(view, address_of)], 3 * slots)
    axis_size = 3 + 3 * slots
    for axes in spaces:
        axis_words = [word for axis in axes for word in _padded(_axis_words(axis), axis_size)]
        words += [len(axes), *_padded(axis_words, max_rank * axis_size)]
    loop = lowered(loop)
    results = Results(loop.stored, loop.summed) if isinstance(loop, MapReduce) else None
    return Source(loop.name, loop_definitions(loop.expr, slots, max_rank, boxed, results)), words


def _operand_words(view: View, address_of: AddressOf) -> tuple[int, int, int]:
    return address_of(view.source), view.offset, view.size > 0


def _axis_words(axis: _Axis) -> list[int]:
    return [axis.extent, *reciprocal(axis.extent), *(word for span in axis.spans for word in span)]


def _padded(words: list[int], length: int) -> list[int]:
    return words + [0] * (length - len(words))
