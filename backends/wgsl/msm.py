"""The dispatches of `msm`: a bucket method with signed digits.

A *group* is one window of one row, and has a bucket for each magnitude of a digit. Groups go through scratch in
batches. A counting sort enters the base of each nonzero digit in its bucket, in *chunks* of a bounded size. Chunks are
summed, and then the chunks of each bucket in a tree, so no invocation's work depends on how full a bucket is.
"""

from collections.abc import Iterator
from enum import IntEnum, auto
from functools import cache
from itertools import accumulate
from typing import NamedTuple

from ...engine.graph import primitives
from ...engine.graph.node import Node
from ..common.parameters import signed_bits
from .dispatch import Call, Dispatch, Limits, Scratch, ceil_div, clamp, fill, fill_words
from .montgomery import BASE_FIELD, SCALAR_FIELD
from .source import shader, shader_file

_WINDOW_BITS = range(2, 17)
_POINT_WORDS = 36
_MAX_CHUNK_SIZE = 32
# The word of scratch that counts them. The buckets' counts follow it, so that one fill clears all.
_CHUNKS_IN_USE = 0

# An addition has 12 products, in loops of 3 and 6 turns, and is itself a turn of a loop.
_ADD_ITERATIONS = 12 * BASE_FIELD.product_iterations + 4 + 7 + 1
_ADD_OPERATIONS = 14 * BASE_FIELD.product_operations
_SORT_OPERATIONS = 300


class _Job(IntEnum):
    """What a shader that has several jobs is to do."""

    COUNT = 0
    ENTER = auto()
    MERGE = auto()
    COLLECT = auto()
    FOLD = auto()
    WEIGH_BIT = auto()
    WEIGH_WINDOWS = auto()


class _Layout(NamedTuple):
    """Where the arrays of scratch start: the first four in words, and the others in points."""

    counts: int
    first_chunks: int
    owners: int
    entries: int
    row_sums: int
    bucket_sums: int
    chunk_sums: int
    end_of_points: int


class _Batch(NamedTuple):
    """Its groups are in the order of rows, and within a row from the top window down."""

    first_row: int
    rows: int
    top_window: int
    windows: int


class _Operands(NamedTuple):
    first_scalar: int
    scalar_bits: int
    is_signed: int
    terms: int
    first_base: int
    base_pitch: int
    window_bits: int
    group_size: int
    chunk_size: int
    fan_in: int


class _Task(NamedTuple):
    job: int = 0
    first_step: int = 0
    end_step: int = 0
    stride: int = 0
    doublings: int = 0
    resumes: int = 0


@cache
def _source(name: str, *libraries: str) -> str:
    fields = ("first", "end", *_Operands._fields, *_Layout._fields, *_Batch._fields, *_Task._fields)
    return shader(
        f"struct Params {{ {', '.join(f'{field}: u32' for field in fields)} }}",
        f"const CHUNKS_IN_USE = {_CHUNKS_IN_USE}u;",
        *(f"const {job.name} = {job.value}u;" for job in _Job),
        shader_file("carry"),
        *libraries,
        shader_file(name),
    )


def _point_source(name: str) -> str:
    return _source(name, BASE_FIELD.source, shader_file("curve"))


class MsmKernel:
    def __init__(self, node: Node, msm: primitives.Msm, limits: Limits) -> None:
        self._node, self._limits = node, limits
        scalars, bases = node.inputs
        self._rows, terms = scalars.shape
        dtype = scalars.dtype
        bits = signed_bits(dtype, msm)
        # A group takes an addition for each term, and two for each bucket.
        window_bits = msm.window or min(_WINDOW_BITS, key=lambda c: ceil_div(bits, c) * (terms + (1 << c)))
        self._windows = ceil_div(bits, window_bits)
        self._additions = max(1, limits.loop_iterations // _ADD_ITERATIONS)
        fan_in = max(2, min(_MAX_CHUNK_SIZE, self._additions))
        self._operands = _Operands(
            first_scalar=scalars.offset,
            scalar_bits=dtype.bit_width,
            is_signed=msm.signed,
            terms=terms,
            first_base=bases.offset,
            base_pitch=terms if bases.rank == 2 else 0,
            window_bits=window_bits,
            group_size=1 << (window_bits - 1),
            chunk_size=clamp(terms, 1, fan_in),
            fan_in=fan_in,
        )
        groups = max(1, limits.bucket_bytes // _bytes_of(self._lay_out(1, 1)))
        self._batch_windows = min(groups, self._windows)
        self._batch_rows = min(groups // self._batch_windows, self._rows)
        self._layout = self._lay_out(self._batch_rows, self._batch_windows)
        self.scratch_bytes = _bytes_of(self._layout) if terms else 0

    def _most_chunks(self, groups: int) -> int:
        """A bucket in use has at least one entry, and at most one chunk that is not full."""
        terms, chunk_size = self._operands.terms, self._operands.chunk_size
        in_use = min(terms, self._operands.group_size)
        return groups * (in_use + (terms - in_use) // chunk_size)

    def _lay_out(self, rows: int, windows: int) -> _Layout:
        buckets, chunks = rows * windows * self._operands.group_size, self._most_chunks(rows * windows)
        sizes = (buckets, buckets, chunks, chunks * self._operands.chunk_size)
        *words, end_of_words = accumulate(sizes, initial=_CHUNKS_IN_USE + 1)
        return _Layout(*words, *accumulate((rows, buckets, chunks), initial=ceil_div(end_of_words, _POINT_WORDS)))

    def dispatches(self) -> Iterator[Dispatch]:
        if not self._operands.terms:
            yield from fill(self._node, 0, self._limits)
            return
        for first_row in range(0, self._rows, self._batch_rows):
            rows = min(self._batch_rows, self._rows - first_row)
            for top in range(self._windows - 1, -1, -self._batch_windows):
                batch = _Batch(first_row, rows, top, min(self._batch_windows, top + 1))
                yield from self._sort(batch)
                yield from self._sum_buckets(batch)
                yield from self._weigh(batch)
            yield from self._make_affine(batch)

    def _sort(self, batch: _Batch) -> Iterator[Dispatch]:
        groups, scalars = batch.rows * batch.windows, (self._node.inputs[0].source,)
        digits, buckets = groups * self._operands.terms, groups * self._operands.group_size
        source = _source("msm_digits", SCALAR_FIELD.source)
        yield from fill_words(Scratch(self._node), self._layout.counts + buckets, 0, self._limits)
        yield from self._run(source, batch, _Task(_Job.COUNT), digits, _SORT_OPERATIONS, scalars)
        yield from self._run(_source("msm_reserve"), batch, _Task(), buckets, _SORT_OPERATIONS)
        yield from self._run(source, batch, _Task(_Job.ENTER), digits, _SORT_OPERATIONS, scalars)

    def _sum_buckets(self, batch: _Batch) -> Iterator[Dispatch]:
        groups, bases = batch.rows * batch.windows, (self._node.inputs[1].source,)
        chunks, chunk_size, fan_in = self._most_chunks(groups), self._operands.chunk_size, self._operands.fan_in
        yield from self._run(_point_source("msm_chunks"), batch, _Task(), chunks, chunk_size * _ADD_OPERATIONS, bases)
        stride, leaders = 1, ceil_div(self._operands.terms, chunk_size)
        while leaders > fan_in:
            yield from self._combine(batch, _Task(_Job.MERGE, end_step=fan_in - 1, stride=stride), chunks)
            stride, leaders = stride * fan_in, ceil_div(leaders, fan_in)
        task = _Task(_Job.COLLECT, end_step=leaders, stride=stride)
        yield from self._combine(batch, task, groups * self._operands.group_size)

    def _weigh(self, batch: _Batch) -> Iterator[Dispatch]:
        groups, window_bits = batch.rows * batch.windows, self._operands.window_bits
        strides = [1 << bit for bit in reversed(range(window_bits - 1))]
        for runs, stride in enumerate(strides, 1):
            yield from self._combine(batch, _Task(_Job.FOLD, end_step=1, stride=stride), groups * runs * stride)
        for stride in strides:
            yield from self._combine(batch, _Task(_Job.WEIGH_BIT, end_step=2, stride=stride, doublings=1), groups)
        for first, end in _slices(batch.windows * (window_bits + 1), self._additions):
            resumes = first > 0 or batch.top_window < self._windows - 1
            task = _Task(_Job.WEIGH_WINDOWS, first, end, doublings=window_bits, resumes=resumes)
            yield from self._combine(batch, task, batch.rows)

    def _make_affine(self, batch: _Batch) -> Iterator[Dispatch]:
        source, writes = _point_source("msm_affine"), (Scratch(self._node), self._node)
        # The last dispatch has four more products, in loops of their own.
        most = max(1, self._limits.loop_iterations // (BASE_FIELD.product_iterations + 1) - 5)
        for first, end in _slices(BASE_FIELD.inverse_steps, most):
            params = self._params(batch, _Task(first_step=first, end_step=end))
            call = Call(source, writes, (), params, (end - first) * BASE_FIELD.product_operations)
            yield from call.over(range(batch.rows), self._limits)

    def _combine(self, batch: _Batch, task: _Task, invocations: int) -> Iterator[Dispatch]:
        operations = (task.end_step - task.first_step) * _ADD_OPERATIONS
        return self._run(_point_source("msm_combine"), batch, task, invocations, operations)

    def _run(
        self, source: str, batch: _Batch, task: _Task, invocations: int, operations: int, reads: tuple[Node, ...] = ()
    ) -> Iterator[Dispatch]:
        call = Call(source, (Scratch(self._node),), reads, self._params(batch, task), operations)
        return call.over(range(invocations), self._limits)

    def _params(self, batch: _Batch, task: _Task) -> list[int]:
        return [*self._operands, *self._layout, *batch, *task]


def _bytes_of(layout: _Layout) -> int:
    return 4 * _POINT_WORDS * layout.end_of_points


def _slices(steps: int, most: int) -> Iterator[tuple[int, int]]:
    return ((first, min(first + most, steps)) for first in range(0, steps, most))
