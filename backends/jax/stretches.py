"""Consecutive kernels, first block by block and later as a few jitted stretches.

A stretch takes XLA about as long to compile as all of its blocks would one by one, with none shared. That is far more
than a few runs could win back. So stretches are compiled only for kernels that are run again and again, and on a thread
of their own: a run uses those that are ready, and never waits for one.
"""

import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import jax

from ...engine.devices.backend import MemoryPlan
from ...engine.graph.node import Node
from ...engine.graph.primitives import MapReduce, Msm
from . import tape
from .access import Operand, capacity
from .device import working_on
from .memory import JaxMemory
from .tape import BlockCall, Piece, Symbol

# A process that ends must wait for the executable that is being compiled, so they are kept short.
MAX_BLOCKS = 256

Kernel = Callable[[Node, Sequence[Operand]], jax.Array]

_compiler = ThreadPoolExecutor(1, "proofloom-jit")


class _Recorded(NamedTuple):
    node: Node
    calls: list[BlockCall]


class _Stretch(NamedTuple):
    """Whole kernels. It has several pieces only if it is one kernel of many blocks."""

    length: int
    inputs: dict[Node, Symbol]
    outputs: dict[Node, Symbol]
    pieces: list[Piece]


class Kernels:
    """Compiling starts once the runs after the first have taken `patience` seconds. `room` gives the bytes that the
    plan has on the device.
    """

    def __init__(
        self, nodes: Sequence[Node], kernel: Kernel, memory: JaxMemory, patience: float, room: Callable[[], int]
    ) -> None:
        self._nodes, self._kernel, self._memory = nodes, kernel, memory
        self._patience, self._room = patience, room
        self._has_run = False
        self._stretches: dict[Node, _Stretch] = {}  # by their first node
        self._compiling: Future[None] | None = None
        self._is_dropped = threading.Event()

    def __del__(self) -> None:
        self._is_dropped.set()

    def __call__(self) -> None:
        memory, at, began = self._memory, 0, time.perf_counter()
        with working_on(memory.device):
            if self._compiling and self._compiling.done():
                self._compiling.result()  # its error is the run's
            elif self._has_run and not self._compiling and self._patience <= 0:
                self._compiling = self._start_compiling(self._room())
            while at < len(self._nodes):
                node = self._nodes[at]
                stretch = self._stretches.get(node)
                # An input that is lent has no padding, and the same one may be copied in another run.
                if stretch and all(memory.arrays[source].shape == x.shape for source, x in stretch.inputs.items()):
                    self._play(stretch)
                    at += stretch.length
                else:
                    memory.finish_step(node, self._kernel(node, memory.operands(node)))
                    at += 1
        if self._has_run:
            self._patience -= time.perf_counter() - began
        self._has_run = True

    def _play(self, stretch: _Stretch) -> None:
        arrays = {symbol: self._memory.arrays[source] for source, symbol in stretch.inputs.items()}
        for piece in stretch.pieces:
            piece.play(arrays)
        for node, symbol in stretch.outputs.items():
            self._memory.finish_step(node, arrays[symbol])

    def _start_compiling(self, room: int) -> Future[None]:
        """The work refers neither to this object nor to its arrays, and stops when the program or the process ends."""
        sources = {view.source for node in self._nodes for view in node.inputs} - set(self._nodes)
        symbols = {source: Symbol(self._memory.arrays[source].shape) for source in sources}
        nodes, kernel, ready, is_dropped = self._nodes, self._kernel, self._stretches, self._is_dropped
        plan, device = self._memory.plan, self._memory.device

        def work() -> None:
            with working_on(device):
                for group in _groups(nodes, kernel, symbols):
                    stretch = _without_pieces(group, symbols, plan)
                    calls = [call for each in group for call in each.calls]
                    for piece in tape.pieces(calls, stretch.outputs.values(), MAX_BLOCKS, device):
                        if is_dropped.is_set() or not threading.main_thread().is_alive():
                            return
                        stretch.pieces.append(piece)
                    if _peak_bytes(stretch, group[0].node, plan) <= room:
                        ready[group[0].node] = stretch

        return _compiler.submit(work)


def wait_for_compiler() -> None:
    """For tests: returns when every stretch that has been asked for is ready."""
    _compiler.submit(lambda: None).result()


def _groups(nodes: Sequence[Node], kernel: Kernel, symbols: dict[Node, Any]) -> Iterator[list[_Recorded]]:
    """Adds each node to `symbols`. A group begins with each round of a sumcheck, so that rounds have equal tapes."""
    group: list[_Recorded] = []
    for node in nodes:
        if isinstance(node.primitive, Msm):  # it reads its scalars to choose its blocks
            calls, symbols[node] = None, Symbol((capacity(node.nbytes) // 4,))
        else:
            operands = [Operand(symbols[view.source], view) for view in node.inputs]
            calls, symbols[node] = tape.recorded(partial(kernel, node, operands))
        is_full = calls is None or len(calls) + sum(len(each.calls) for each in group) > MAX_BLOCKS
        if group and (is_full or isinstance(node.primitive, MapReduce)):
            yield group
            group = []
        if calls is not None:
            group.append(_Recorded(node, calls))
    if group:
        yield group


def _without_pieces(group: Sequence[_Recorded], symbols: Mapping[Node, Symbol], plan: MemoryPlan) -> _Stretch:
    nodes = [each.node for each in group]
    sources = (view.source for node in nodes for view in node.inputs)
    inputs = {source: symbols[source] for source in sources if source not in nodes}
    # A lasting buffer is alive from the first step to the end.
    end = max(plan.buffers[node].first for node in nodes)
    outputs = {node: symbols[node] for node in nodes if plan.buffers[node].last > end or node is nodes[-1]}
    return _Stretch(len(nodes), inputs, outputs, [])


def _peak_bytes(stretch: _Stretch, first: Node, plan: MemoryPlan) -> int:
    """XLA orders a piece's blocks as it likes, and may hold more at once than the plan does."""
    step = plan.buffers[first].first
    alive = sum(buffer.nbytes for buffer in plan.buffers.values() if buffer.first <= step <= buffer.last)
    reports = filter(None, (piece.executable.memory_analysis() for piece in stretch.pieces))
    taken = (each.temp_size_in_bytes + each.output_size_in_bytes - each.alias_size_in_bytes for each in reports)
    return int(alive + max(taken, default=0))
