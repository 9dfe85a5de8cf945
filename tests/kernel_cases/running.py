"""Running one node on a backend."""

import signal

import numpy as np
import pytest

from proofloom.engine.devices.backend import Buffer, MemoryPlan
from proofloom.engine.graph import primitives as p
from proofloom.engine.graph.graph import ancestors
from proofloom.engine.types.dtypes import UINT8

from .elements import holding

GUARD = 256


def run_node(backend, node):
    """The bytes of a node over constants, from a poisoned arena.

    Fails if the kernel writes next to its output or scratch.
    """
    nodes = ancestors([node.view])
    buffers, scratch, guards, offset = {}, {}, [], 0

    def place(nbytes):
        nonlocal offset
        buffer = Buffer(len(buffers) + len(scratch), nbytes, "arena", 0, len(nodes), offset)
        offset += -(-nbytes // backend.alignment) * backend.alignment
        return buffer

    def guard():
        guards.append(holding(UINT8, [GUARD], range(GUARD)).source)
        buffers[guards[-1]] = place(GUARD)

    for each in nodes:
        guard()
        buffers[each] = place(each.nbytes)
        if isinstance(each.primitive, p.Kernel) and (nbytes := backend.scratch_bytes(each)):
            guard()
            scratch[each] = place(nbytes)
    guard()

    memory = backend.allocate(MemoryPlan(backend.device, buffers, scratch, offset))
    memory.poison()
    constants = [each for each in buffers if isinstance(each.primitive, p.Constant)]
    for each in constants:
        memory.upload(each, np.frombuffer(each.primitive.data, np.uint8))
    backend.compile([each for each in nodes if isinstance(each.primitive, p.Kernel)], memory)()

    def read(each):
        out = np.empty(each.nbytes, np.uint8)
        memory.download(each, out)
        return out.tobytes()

    assert all(read(each) == each.primitive.data for each in constants), "the kernel wrote outside its buffers"
    return read(node)


def bound_launch(backend, node):
    """The memory and launch of a node whose buffers are all the caller's, and unaligned."""
    sources = dict.fromkeys(view.source for view in node.inputs)
    buffers = {each: Buffer(slot, each.nbytes, "input", 0, 1) for slot, each in enumerate(sources)}
    buffers[node] = Buffer(len(sources), node.nbytes, "output", 0, 1)
    nbytes = backend.scratch_bytes(node)
    scratch = {node: Buffer(len(buffers), nbytes, "arena", 0, 1, 0)} if nbytes else {}
    memory = backend.allocate(MemoryPlan(backend.device, buffers, scratch, nbytes))
    launch = backend.compile([node], memory)
    memory.bind(node, np.empty(node.nbytes + 1, np.uint8)[1:])
    for source in sources:
        memory.bind(source, np.frombuffer(b"\0" + source.primitive.data, np.uint8)[1:])
    return memory, launch


def interrupt(launch, handler=signal.default_int_handler):
    """As Ctrl-C would, soon after it has begun."""
    previous = signal.signal(signal.SIGALRM, handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        with pytest.raises(KeyboardInterrupt):
            launch()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
