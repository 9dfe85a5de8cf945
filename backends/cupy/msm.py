"""The launches of an MSM: Pippenger's buckets, with signed digits.

A tile of the scalars goes through these kernels, each of which explains itself:

    msm_digits, msm_reserve, msm_digits   a counting sort of the nonzero digits by row, window and magnitude
    msm_bases, msm_chunks, msm_merge      each bucket's sum, in equal shares of the sorted digits
    msm_weigh                             each window's sum
    msm_finish                            each row's sum, once its last tile is in

Grids are sized for scalars that fill their type, so the host never waits to learn a count. Threads that narrower
scalars leave without work return at once.
"""

from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from ...engine.graph.node import Node
from ...engine.graph.primitives import Msm
from ...engine.types.dtypes import AFFINE
from ..common.parameters import signed_bits
from . import steps
from .source import BLOCK, Source
from .steps import AddressOf, Step, ceil_div, ceil_log2, fill, floor_log2, operand_addresses

# Each tile weighs all of its buckets again, so tiles are few: they may take several times the operands' bytes, or the
# usual amount if that is more. The most keeps every index within a tile below 2^31.
USUAL_SCRATCH_BYTES, MAX_SCRATCH_BYTES = 256 << 20, 8 << 30
_SCRATCH_AN_OPERAND_BYTE = 4

_MAX_DIRECT_TERMS = 2
_WINDOWS = range(2, 17)
# Weighing a bucket takes nearly three full additions, which is the work of four digits.
_DIGITS_A_BUCKET = 4
_MIN_CHUNK_BITS, _MAX_CHUNK_BITS = 3, 5
_FAN_BITS = 3
_BUCKETS_A_RESERVATION = 8
# Points take many registers and long work, and small blocks spread a few thousand threads over every multiprocessor.
_POINT_BLOCK = 64
_BASE_BYTES = AFFINE.bit_width // 8
_POINT_BYTES = 192
_ENTRY_BYTES = 8
_COUNT_BYTES = 4


class _Scratch(NamedTuple):
    """The size or the address of each part. Wider elements come first, which aligns them all."""

    bases: int
    buckets: int
    leftovers: int
    window_sums: int
    entries: int
    total: int
    counts: int
    cursors: int


class _Tile(NamedTuple):
    """Whole rows, or else a part of one row, so its scalars and its bases are contiguous."""

    rows: int
    terms: int
    shares_bases: bool
    window: int
    windows: int
    chunk_bits: int

    @property
    def bases(self) -> int:
        return self.terms if self.shares_bases else self.rows * self.terms

    @property
    def buckets(self) -> int:
        return (self.rows * self.windows) << (self.window - 1)

    @property
    def entries(self) -> int:
        return self.rows * self.terms * self.windows

    @property
    def chunks(self) -> int:
        return ceil_div(self.entries, 1 << self.chunk_bits)

    @property
    def sizes(self) -> _Scratch:
        return _Scratch(
            bases=self.bases * _BASE_BYTES,
            buckets=self.buckets * _POINT_BYTES,
            leftovers=self.chunks * _POINT_BYTES,
            window_sums=self.rows * self.windows * _POINT_BYTES,
            entries=self.entries * _ENTRY_BYTES,
            total=_COUNT_BYTES,
            counts=self.buckets * _COUNT_BYTES,
            cursors=self.buckets * _COUNT_BYTES,
        )


def scratch_bytes(node: Node, msm: Msm) -> int:
    return 0 if _is_direct(node, msm) else sum(_largest_tile(node, msm).sizes)


def msm_steps(node: Node, msm: Msm, address_of: AddressOf, scratch_address: int) -> list[Step]:
    (rows, terms), scalar_bytes = node.inputs[0].shape, node.inputs[0].dtype.bit_width // 8
    out, (scalars, bases) = address_of(node), operand_addresses(node, address_of)
    if _is_direct(node, msm):
        arguments = (out, scalars, scalar_bytes, msm.signed, bases, rows, terms, _shares_bases(node))
        return [_on_points("msm_direct", rows, *arguments)]
    largest = _largest_tile(node, msm)
    scratch = _Scratch(*accumulate(largest.sizes[:-1], initial=scratch_address))
    launches: list[Step] = []
    for row in range(0, rows, largest.rows):
        for term in range(0, terms, largest.terms):
            tile = largest._replace(rows=min(largest.rows, rows - row), terms=min(largest.terms, terms - term))
            first = row * terms + term
            launches += _sort(tile, scratch, (scalars + first * scalar_bytes, scalar_bytes, msm.signed))
            launches += _sum_buckets(tile, scratch, bases + (term if tile.shares_bases else first) * _BASE_BYTES)
            launches += _weigh_buckets(tile, scratch, continues_row=term > 0)
        arguments_of_rows = (out + row * _BASE_BYTES, scratch.window_sums, tile.rows, tile.window, tile.windows)
        launches.append(_on_points("msm_finish", tile.rows, *arguments_of_rows))
    return launches


def _is_direct(node: Node, msm: Msm) -> bool:
    """Whether each row is computed by doubling and adding, with no buckets. A forced window asks for buckets."""
    terms = node.inputs[0].shape[1]
    return terms == 0 or (terms <= _MAX_DIRECT_TERMS and not msm.window)


def _shares_bases(node: Node) -> bool:
    return node.inputs[1].rank == 1


def _largest_tile(node: Node, msm: Msm) -> _Tile:
    """Halves the rows, and then the terms. One term is the least, even if a forced window leaves it too large."""
    rows, terms = node.inputs[0].shape
    tile = _tile(node, msm, rows, terms)
    in_proportion = _SCRATCH_AN_OPERAND_BYTE * sum(view.nbytes for view in node.inputs)
    room = min(max(in_proportion, USUAL_SCRATCH_BYTES), MAX_SCRATCH_BYTES)
    while sum(tile.sizes) > room and rows * terms > 1:
        if rows > 1:
            rows = ceil_div(rows, 2)
        else:
            terms = ceil_div(terms, 2)
        tile = _tile(node, msm, rows, terms)
    return tile


def _tile(node: Node, msm: Msm, rows: int, terms: int) -> _Tile:
    bits = signed_bits(node.inputs[0].dtype, msm)
    window = msm.window or min(_WINDOWS, key=lambda w: ceil_div(bits, w) * (terms + (_DIGITS_A_BUCKET << (w - 1))))
    windows = ceil_div(bits, window)
    chunk_bits = min(max(floor_log2(rows * terms * windows // steps.BUSY_THREADS), _MIN_CHUNK_BITS), _MAX_CHUNK_BITS)
    return _Tile(rows, terms, _shares_bases(node), window, windows, chunk_bits)


def _sort(tile: _Tile, scratch: _Scratch, scalars: tuple[int, int, int]) -> Iterator[Step]:
    count, reservations = tile.rows * tile.terms, ceil_div(tile.buckets, _BUCKETS_A_RESERVATION)
    digits = (*_sorted(scratch), *scalars, count, tile.terms, tile.shares_bases, tile.window, tile.windows)
    reserve = (*_sorted(scratch), tile.buckets, _BUCKETS_A_RESERVATION)
    yield fill(scratch.total, (1 + tile.buckets) * _COUNT_BYTES, 0)  # the counts follow the total
    yield Step(Source("msm_digits"), ceil_div(count, BLOCK), (*digits, False))
    yield Step(Source("msm_reserve"), ceil_div(reservations, BLOCK), reserve)
    yield Step(Source("msm_digits"), ceil_div(count, BLOCK), (*digits, True))


def _sum_buckets(tile: _Tile, scratch: _Scratch, bases: int) -> Iterator[Step]:
    buffers = (*_sorted(scratch), scratch.buckets, scratch.leftovers)
    yield _on_points("msm_bases", tile.bases, scratch.bases, bases, tile.bases)
    yield _on_points("msm_chunks", tile.chunks, *buffers, scratch.bases, tile.chunk_bits)
    most_leftovers = ceil_div(tile.terms - 1, 1 << tile.chunk_bits)
    for stride_bits in range(0, max(ceil_log2(most_leftovers), 1), _FAN_BITS):
        yield _on_points("msm_merge", tile.chunks, *buffers, tile.chunk_bits, stride_bits, _FAN_BITS)


def _weigh_buckets(tile: _Tile, scratch: _Scratch, continues_row: bool) -> Iterator[Step]:
    bucket_bits = tile.window - 1
    for stride_bits in range(0, bucket_bits, _FAN_BITS):
        fan_bits = min(_FAN_BITS, bucket_bits - stride_bits)
        nodes, is_root = tile.buckets >> (stride_bits + fan_bits), stride_bits + fan_bits == bucket_bits
        level = (nodes, stride_bits, fan_bits, is_root, is_root and continues_row)
        yield _on_points("msm_weigh", nodes, scratch.buckets, scratch.counts, scratch.window_sums, *level)


def _sorted(scratch: _Scratch) -> tuple[int, int, int, int]:
    """The words of `Sorted` in msm_sorted.cuh."""
    return scratch.entries, scratch.total, scratch.counts, scratch.cursors


def _on_points(kernel: str, threads: int, *arguments: int) -> Step:
    return Step(Source(kernel, threads=_POINT_BLOCK), ceil_div(threads, _POINT_BLOCK), arguments)
