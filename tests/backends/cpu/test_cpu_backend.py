"""The cpu backend: every instruction path against the reference, and large cases against the portable path."""

import ctypes
import hashlib
import mmap
import os
import platform
import random
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from math import prod
from pathlib import Path

import numpy as np
import pytest
from kernel_cases import CASES, TRANSCRIPT_CASES, expected
from kernel_cases.elements import FIELDS, INTEGERS, ODD_FIELDS, with_coefficients
from kernel_cases.loops import loop
from kernel_cases.running import bound_launch, interrupt, run_node
from support import cpu_paths_fixture

from proofloom.backends.cpu import CpuBackend, available_features
from proofloom.backends.reference import ReferenceBackend
from proofloom.engine.base.errors import InputError
from proofloom.engine.devices.backend import Buffer, MemoryPlan
from proofloom.engine.graph import primitives as p
from proofloom.engine.graph.expr import Instruction as I
from proofloom.engine.graph.node import Node, View
from proofloom.engine.types.dtypes import BIT, GHASH, T5, T6, T7, UINT8, UINT16, UINT32, UINT64, kernel_types

ALL_PATHS = {
    "portable": (),
    "SHA-NI": ("sha",),
    "AVX2, PCLMUL": ("avx2", "pclmul"),
    "AVX2, VPCLMULQDQ": ("avx2", "pclmul", "vpclmulqdq"),
    "ADX": ("avx2", "pclmul", "adx"),
    "AVX-512": ("avx2", "pclmul", "vpclmulqdq", "avx512", "gfni", "adx"),
    "GFNI, SHA-NI": ("avx2", "pclmul", "vpclmulqdq", "avx512", "gfni", "sha"),  # on Intel, the two share the hashing
    "NEON": ("neon",),
    "PMULL": ("pmull",),
    "SHA-2": ("sha2",),
}
# The paths that this processor has.
PATHS = {name: features for name, features in ALL_PATHS.items() if set(features) <= set(available_features())}
PRODUCT = [I("mul", GHASH, (0, 1))]
backends = cpu_paths_fixture(PATHS)


def constant(dtype, shape, data):
    return Node(p.Constant(data), (), dtype, shape).view


def bulk(rng, dtype, *shape):
    return constant(dtype, shape, rng.randbytes(dtype.buffer_size(prod(shape))))


def butterfly(rng, rows, lanes, layers, n, first_row=0):
    count = (first_row + n) // 2 + 1
    twiddles = constant(GHASH, (count,), bytes(16) + rng.randbytes(16 * count - 16))
    return Node(p.Butterfly(layers, first_row), (bulk(rng, GHASH, rows, lanes), twiddles), GHASH, (n, lanes))


def select_bits(rng, dtype, n, k):
    return Node(p.SelectBits(), (bulk(rng, UINT8, n, k), bulk(rng, dtype, 8 * k)), dtype, (n,))


def select_elements(rng, dtype, n, k, columns):
    return Node(p.SelectElements(), (bulk(rng, UINT8, n, k), bulk(rng, dtype, n, columns)), dtype, (columns, 8 * k))


def weighted_rows(rng, rows, columns):
    return bulk(rng, GHASH, rows, columns), bulk(rng, GHASH, columns).broadcast((rows, columns))


def weighted_columns(rng, columns, rows):
    return bulk(rng, GHASH, rows, columns).transpose(), bulk(rng, GHASH, rows).broadcast((columns, rows))


def medium_cases(rng):
    """Branches that the shared cases miss, at sizes that the reference can still do."""
    bitwise = [I("const", BIT, (), 1), I("xor", BIT, (0, 3)), I("and", BIT, (4, 1)), I("or", BIT, (5, 2))]
    parts = [bulk(rng, BIT, 3, 40), bulk(rng, BIT, 48).broadcast((5, 48)), bulk(rng, BIT, 0, 8)]
    yield "bits-in-bytes", loop(p.Map, parts, bitwise, (5, 64), ((1, 16), (0, 8), (0, 0)))
    yield "bits-off-bytes", loop(p.Map, parts, bitwise, (5, 64), ((1, 15), (0, 8), (0, 0)))
    values = [I("const", GHASH, (), rng.getrandbits(128)) for _ in range(300)]
    values += [I("xor", GHASH, (i + 1, 300 + i if i else 0)) for i in range(300)]
    yield "many-registers", loop(p.Map, [bulk(rng, GHASH, 21)], values)
    sparse = constant(GHASH, (11,), b"".join(rng.randbytes(16) if i % 3 else bytes(16) for i in range(11)))
    yield "inverses-among-zeros", loop(p.Map, [sparse], [I("inv", GHASH, (0,))])
    yield "repeating-weights", loop(p.Reduce, weighted_rows(rng, 43, 20), PRODUCT, kept=1)
    yield "wide-columns", loop(p.Reduce, weighted_columns(rng, 261, 3), PRODUCT, kept=1)
    yield "narrow-columns", loop(p.Reduce, weighted_columns(rng, 3, 201), PRODUCT, kept=1)
    yield "select-column-slabs", select_elements(rng, GHASH, 11, 17, 67)
    yield "select-narrow-strips", select_elements(rng, T5, 45, 2, 35)
    yield "select-row-blocks", select_elements(rng, GHASH, 139, 16, 9)
    yield "select-dense-blocks", select_elements(rng, GHASH, 261, 16, 1)
    yield "select-stretches", select_bits(rng, T5, 3, 1024 + 21)
    yield "butterfly-zero-twiddles", butterfly(rng, 32, 5, 5, 64)


def large_cases(rng):
    """Sizes that are split among threads, with ragged ends."""
    pairs, r = bulk(rng, GHASH, 20011, 2), bulk(rng, GHASH).broadcast((20011,))
    even, odd = pairs.at(0, 1), pairs.at(1, 1)
    fold = [I("xor", GHASH, (0, 1)), I("mul", GHASH, (3, 2)), I("xor", GHASH, (4, 0))]
    yield "fold", loop(p.Map, [even, odd, r], fold)
    yield "outer", loop(p.Map, [bulk(rng, GHASH, 301, 1).broadcast((301, 77)), weighted_rows(rng, 301, 77)[1]], PRODUCT)
    yield "tower", loop(p.Map, [bulk(rng, T7, 5003), bulk(rng, T7, 5003)], [I("mul", T7, (0, 1))])
    yield "inverse", loop(p.Map, [bulk(rng, T6, 3001)], [I("inv", T6, (0,))])
    yield "dot", loop(p.Reduce, [even, odd], PRODUCT, kept=0)
    yield "rows", loop(p.Reduce, weighted_rows(rng, 701, 64), PRODUCT, kept=1)
    yield "long-rows", loop(p.Reduce, weighted_rows(rng, 11, 5003), PRODUCT, kept=1)
    yield "columns", loop(p.Reduce, weighted_columns(rng, 701, 130), PRODUCT, kept=1)
    a, b = bulk(rng, GHASH, 13, 1, 241).broadcast((13, 17, 241)), bulk(rng, GHASH, 17, 241).broadcast((13, 17, 241))
    yield "matmul", loop(p.Reduce, [a, b], PRODUCT, kept=2)
    for t, n, k in [(GHASH, 20011, 16), (T5, 9001, 21)]:
        yield f"select_bits-{t}", select_bits(rng, t, n, k)
    for t, n, k, columns in [(GHASH, 20011, 16, 1), (GHASH, 2500, 16, 27), (T6, 4500, 35, 17)]:
        yield f"select_elements-{t}-{columns}", select_elements(rng, t, n, k, columns)
    indices = constant(UINT32, (9001,), np.arange(9001, dtype="<u4")[::-1].tobytes())
    yield "gather", Node(p.Gather(), (bulk(rng, UINT8, 8000, 9), indices), UINT8, (9001, 9))
    yield "butterfly", butterfly(rng, 1024, 37, 10, 2048)


MEDIUM = dict(medium_cases(random.Random("medium")))
LARGE = dict(large_cases(random.Random("large")))


@cache
def by_reference(name):
    return run_node(ReferenceBackend(1), MEDIUM[name])


@cache
def by_portable_path(name):
    return run_node(CpuBackend(1, ()), LARGE[name])


def differing(backends, cases, oracle):
    return [name for name, node in cases.items() if any(run_node(each, node) != oracle(name) for each in backends)]


def test_features_are_detected():
    """Linux lists them too. An emulator shows its host's list, so there the caller names them."""
    if required := os.environ.get("PROOFLOOM_REQUIRED_FEATURES"):
        assert available_features() == required.split(",")
    elif sys.platform == "linux":
        listed = Path("/proc/cpuinfo").read_text().split()
        names = {
            "avx2": "avx2",
            "pclmul": "pclmulqdq",
            "sha": "sha_ni",
            "neon": "asimd",
            "pmull": "pmull",
            "sha2": "sha2",
        }
        assert {ours for ours in names if names[ours] in listed} == names.keys() & available_features()
    elif platform.machine() == "arm64":
        assert available_features() == ["neon", "pmull", "sha2"]
    else:
        pytest.skip("no second list of this processor's features")


def test_shared_cases(backends):
    assert differing(backends, CASES | TRANSCRIPT_CASES, expected) == []


def test_medium_cases(backends):
    assert differing(backends, MEDIUM, by_reference) == []


def test_large_cases(backends):
    assert differing(backends, LARGE, by_portable_path) == []


@pytest.mark.full
@pytest.mark.parametrize("name", [name for name in LARGE if name != "inverse"])
def test_portable_path_on_large_cases(name):
    assert by_portable_path(name) == run_node(ReferenceBackend(1), LARGE[name])


def test_hashes(backends):
    rng = random.Random("hashes")
    for n, k in [*((19, k) for k in range(130)), (1501, 64), (203, 1024), (5, 70001)]:
        rows, suffix = bulk(rng, UINT8, n, k), rng.randbytes(rng.randrange(2))
        data = rows.source.primitive.data
        digests = b"".join(hashlib.sha256(data[i * k : (i + 1) * k] + suffix).digest() for i in range(n))
        assert run_node(backends[1], Node(p.Hash(suffix), (rows,), UINT8, (n, 32))) == digests, (n, k, suffix)


@pytest.mark.parametrize(
    ("n", "k", "suffix"), [(17, (1 << 20) + 55, b"s"), (3, 2 << 20, b""), (1, (2 << 20) + 65, b"")]
)
def test_hashes_of_rows_that_go_in_stretches(backends, n, k, suffix):
    rows = bulk(random.Random("stretches"), UINT8, n, k)
    data = rows.source.primitive.data
    digests = b"".join(hashlib.sha256(data[i * k : (i + 1) * k] + suffix).digest() for i in range(n))
    assert run_node(backends[n < 16], Node(p.Hash(suffix), (rows,), UINT8, (n, 32))) == digests


def test_long_transcript_steps(backends, rng):
    state, data = bulk(rng, UINT8, 32), bulk(rng, UINT8, (2 << 20) + 77)
    message = state.source.primitive.data + b"\1" + data.size.to_bytes(8, "little") + data.source.primitive.data
    observe, draw = Node(p.Observe(), (state, data), UINT8, (32,)), Node(p.Draw(), (state,), UINT8, (50_001,))
    for node, wanted in [(observe, hashlib.sha256(message).digest()), (draw, run_node(ReferenceBackend(1), draw))]:
        assert all(run_node(backend, node) == wanted for backend in backends)


def test_gather_of_rows_that_go_in_stretches():
    k = (2 << 20) + 7
    table, indices = bulk(random.Random("stretches"), UINT8, 2, k), np.array([1, 2, 0], "<u4")
    node = Node(p.Gather(), (table, constant(UINT32, (3,), indices.tobytes())), UINT8, (3, k))
    data = table.source.primitive.data
    assert run_node(CpuBackend(3), node) == data[k:] + bytes(k) + data[:k]


@pytest.mark.parametrize("dtype", [BIT, UINT8, UINT64])
@pytest.mark.parametrize("shape", [(3, 400_003), (400_003, 3), (1100, 5003)])
def test_threaded_sums_and_padding(dtype, shape):
    view, backend = bulk(random.Random("sums"), dtype, *shape), CpuBackend(3)
    array = np.frombuffer(view.source.primitive.data, f"<u{dtype.buffer_size(1)}")
    array = (np.unpackbits(array, count=view.size, bitorder="little") if dtype is BIT else array).reshape(shape)

    def packed(values):
        return (np.packbits(values, bitorder="little") if dtype is BIT else values).tobytes()

    for axis, operand in enumerate([view.transpose(), view]):
        assert run_node(backend, loop(p.Reduce, [operand], [], kept=1)) == packed(np.bitwise_xor.reduce(array, axis))
    padded = loop(p.Map, [view], [], (shape[0] + 3, shape[1] + 1), ((1, 0),))
    assert run_node(backend, padded) == packed(np.pad(array, ((1, 2), (0, 1))))


def test_threaded_require_finds_the_first_failure():
    flags = np.ones(3_000_000, np.uint8)
    flags[[1_234_567, *range(1_300_000, 3_000_000, 1000)]] = 0
    node = loop(p.Require, [constant(UINT8, flags.shape, flags.tobytes())], [I("convert", BIT, (0,))])
    assert run_node(CpuBackend(3), node) == (1_234_567).to_bytes(8, "little")


def layer_by_layer(backend, node):
    """A Butterfly from its definition, by maps."""
    (x, twiddles), (n, lanes), layers = node.inputs, node.shape, node.primitive.layers
    padded = loop(p.Map, [x], [], (1 << layers, lanes)).view
    result = loop(p.Map, [padded.broadcast((n >> layers, *padded.shape))], [])
    data = run_node(backend, result)
    for t in reversed(range(layers)):
        groups, first = n >> t + 1, node.primitive.first_row >> t + 1
        space = (groups, 2, lanes << t)
        pairs = constant(GHASH, space, data)
        low, high = (pairs.slice(i, i + 1, 1) for i in range(2))
        factor = twiddles.slice(first, first + groups).reshaped((groups, 1, 1))
        operands = [*(view.broadcast(space) for view in (high, factor, low)), high]
        body = [*PRODUCT, I("xor", GHASH, (4, 2)), I("xor", GHASH, (5, 3))]
        data = run_node(backend, loop(p.Map, operands, body, space, ((0, 0, 0),) * 3 + ((0, 1, 0),)))
    return data


@pytest.mark.parametrize(
    "case",
    [
        (2048, 16, 11, 4096),
        (4096, 33, 12, 4096, 8192),
        (3000, 19, 12, 8192),
        (2300, 19, 12, 8192, 4096),
        (5000, 33, 13, 8192, 8192),
        (1000, 33, 12, 4096),
        (3, 40_001, 2, 8),
        (1, 40_001, 1, 4),
        (2, 40_001, 1, 4),
        (7, 33_001, 3, 16),
        (1, 40_001, 0, 2),
        pytest.param((1 << 15, 64, 15, 1 << 16), marks=pytest.mark.full),
        pytest.param((50_000, 41, 16, 1 << 16), marks=pytest.mark.full),
    ],
    ids=str,
)
def test_blocked_butterflies(case):
    node, backend = butterfly(random.Random("butterfly"), *case), CpuBackend(3)
    assert run_node(backend, node) == layer_by_layer(backend, node)


def random_operand(rng, space):
    dtype, is_boxed = rng.choice(kernel_types()), rng.random() < 0.3
    shape = tuple(rng.randint(0, extent) if is_boxed and rng.random() < 0.6 else extent for extent in space)
    strides, size = [0] * len(space), 1
    for axis in reversed(range(len(space))) if rng.random() < 0.7 else rng.sample(range(len(space)), len(space)):
        if rng.random() < 0.75:
            strides[axis] = size * rng.choice([1, 1, 1, 2, 3])
            size = strides[axis] * max(shape[axis], 1)
    offset = rng.choice([0, 1, 8])
    start = tuple(rng.randint(0, whole - extent) for whole, extent in zip(space, shape, strict=True))
    return View(bulk(rng, dtype, size + offset).source, dtype, shape, tuple(strides), offset), start


def random_loop(rng):
    space = (5000,)
    while prod(space) > 3000:
        space = tuple(rng.choice([1, 2, 3, 8, 16, 37, 300]) for _ in range(rng.randint(0, 4)))
    operands, starts = zip(*(random_operand(rng, space) for _ in range(rng.randint(1, 4))), strict=True)
    types, body = [view.dtype for view in operands], []

    def emit(op, dtype, *args, value=0):
        body.append(I(op, dtype, args, value))
        types.append(dtype)
        return len(types) - 1

    def some(dtype):
        if rng.random() < 0.15:
            return emit("const", dtype, value=rng.getrandbits(dtype.bit_width) >> rng.randrange(dtype.bit_width))
        at = rng.randrange(len(types))
        return at if types[at] is dtype else emit("convert", dtype, at)

    def element(at):
        """Arithmetic in a prime field takes no pattern above the modulus."""
        t = types[at]
        if t not in ODD_FIELDS:
            return at
        mask = (1 << t.characteristic.bit_length() - 1) - 1
        return emit("and", t, at, emit("const", t, value=with_coefficients(t, [mask] * t.degree) if t.base else mask))

    for _ in range(rng.randint(0, 6)):
        t = rng.choice([*types, GHASH, UINT16])
        ops = ["xor", "and", "or", "eq", "select"] + ["add", "sub", "shl", "shr", "lt"] * (t in INTEGERS)
        op = rng.choice(ops + ["mul"] * 3 * (t in FIELDS) + ["add", "sub", "mul"] * 3 * (t in ODD_FIELDS))
        condition = [some(BIT)] if op == "select" else []
        args = [len(types) - 1 if types[-1] is t else some(t), some(t)]
        args = map(element, args) if op in ("add", "sub", "mul") else args
        emit(op, BIT if op in ("eq", "lt") else t, *condition, *args)
    if types[-1] is BIT and rng.random() < 0.3:
        return loop(p.Require, operands, body, space, starts)
    if rng.random() < 0.5:
        if not body or body[-1].op != "mul":
            element(len(types) - 1)
        return loop(p.Reduce, operands, body, space, starts, kept=rng.randint(0, len(space)))
    return loop(p.Map, operands, body, space, starts)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.full) for seed in range(1, 10))])
def test_random_loops(seed):
    rng, backends = random.Random(seed), [CpuBackend(3, features) for features in PATHS.values()]
    for _ in range(200):
        node = random_loop(rng)
        wanted = run_node(ReferenceBackend(1), node)
        assert all(run_node(backend, node) == wanted for backend in backends), (node.primitive, node.inputs)


def before_a_forbidden_page(data):
    end = -(-len(data) // mmap.PAGESIZE) * mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, end + mmap.PAGESIZE), np.uint8)
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(pages.ctypes.data + end), ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    pages[end - len(data) : end] = np.frombuffer(data, np.uint8)
    return pages[end - len(data) : end]


def test_inputs_may_move_be_unaligned_and_end_at_a_page(backends):
    for cases, oracle in [(CASES | TRANSCRIPT_CASES, expected), (MEDIUM, by_reference)]:
        for name, node in cases.items():
            memory, launch = bound_launch(backends[0], node)
            launch()
            assert memory.array(node).tobytes() == oracle(name), name
            for view in node.inputs:
                memory.bind(view.source, before_a_forbidden_page(view.source.primitive.data))
            memory.bind(node, before_a_forbidden_page(bytes(node.nbytes)))
            launch()
            assert memory.array(node).tobytes() == oracle(name), name


@pytest.mark.parametrize("extra", [0, 3, 4096 + 77])
def test_an_output_that_is_written_past_the_caches(backends, extra):
    view = bulk(random.Random("uncached"), UINT8, (16 << 20) + extra)
    node = loop(p.Map, [view], [I("add", UINT8, (0, 0))])
    wanted = np.frombuffer(view.source.primitive.data, np.uint8) * 2
    memory, launch = bound_launch(backends[1], node)
    memory.bind(node, before_a_forbidden_page(bytes(node.nbytes)))
    launch()
    assert np.array_equal(memory.array(node), wanted)


def test_launches_from_several_threads():
    backend, names = CpuBackend(3), ["fold", "dot", "columns", "gather"] * 10
    with ThreadPoolExecutor(4) as callers:
        results = list(callers.map(lambda name: run_node(backend, LARGE[name]), names))
    assert results == [by_portable_path(name) for name in names]


def assert_launches_in_a_child(backend, wanted):
    if (child := os.fork()) == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(20)
            agrees = run_node(backend, LARGE["fold"]) == wanted
            del backend
            os._exit(0 if agrees else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.filterwarnings("ignore:.*fork")
def test_launch_in_a_forked_child():
    backend = CpuBackend(3)
    wanted = run_node(backend, LARGE["fold"])
    assert_launches_in_a_child(backend, wanted)

    # Now while another thread has the workers. It holds Python's lock only between two launches.
    factor = bulk(random.Random("fork"), GHASH).broadcast((1 << 24,))
    _, launch = bound_launch(backend, loop(p.Reduce, [factor, factor], PRODUCT, kept=0))
    has_begun, is_done = threading.Event(), threading.Event()

    def keep_launching():
        while not is_done.is_set():
            launch()
            has_begun.set()

    with ThreadPoolExecutor(1) as other:
        launching = other.submit(keep_launching)
        try:
            assert has_begun.wait(60)
            for _ in range(3):
                assert_launches_in_a_child(backend, wanted)
        finally:
            is_done.set()
        launching.result()


@pytest.mark.parametrize("threads", [1, 3])
def test_interrupt_abandons_a_launch(threads):
    backend = CpuBackend(threads)
    factor = bulk(random.Random("interrupt"), GHASH).broadcast((1 << 44,))  # hours of work
    _, launch = bound_launch(backend, loop(p.Reduce, [factor, factor], PRODUCT, kept=0))
    interrupt(launch)
    assert run_node(backend, LARGE["dot"]) == by_portable_path("dot")


@pytest.mark.parametrize(("rows", "threads"), [(1, 1), (3, 3)])
def test_signals_are_handled_inside_a_long_hash_row(rows, threads):
    zeros = np.frombuffer(mmap.mmap(-1, rows << 32, flags=mmap.MAP_PRIVATE, prot=mmap.PROT_READ), np.uint8)
    source = Node(p.Input("zeros"), (), UINT8, (rows, 1 << 32))
    node, backend = Node(p.Hash(b""), (source.view,), UINT8, (rows, 32)), CpuBackend(threads, ())
    buffers = {source: Buffer(0, source.nbytes, "input", 0, 1), node: Buffer(1, node.nbytes, "arena", 0, 1, 0)}
    memory = backend.allocate(MemoryPlan(backend.device, buffers, {}, node.nbytes))
    memory.bind(source, zeros)
    launch, handled = backend.compile([node], memory), []

    # A launch that runs to its end handles only the first signal.
    def interrupt_the_third_time(*_):
        handled.append(None)
        if len(handled) == 3:
            raise KeyboardInterrupt
        signal.setitimer(signal.ITIMER_REAL, 0.05)

    interrupt(launch, interrupt_the_third_time)


def test_unknown_feature():
    with pytest.raises(InputError, match="did you mean 'avx512'"):
        CpuBackend(1, ["avx-512"])


def test_kernels_reach_past_4_gib(backends):
    """Only a few pages of the input are ever touched."""
    far, marker = (1 << 32) + 16, bytes(range(1, 17))
    huge, data = Node(p.Input("huge"), (), UINT8, (far + 16,)), np.frombuffer(mmap.mmap(-1, far + 16), np.uint8)
    data[far:] = list(marker)
    index = constant(UINT64, (1,), (far // 16).to_bytes(8, "little"))
    cases = [
        (loop(p.Map, [View(huge, UINT8, (2, 16), (far, 1))], []), bytes(16) + marker),
        (loop(p.Map, [View(huge, BIT, (128,), (1,), 8 * far)], []), marker),
        (loop(p.Reduce, [View(huge, UINT8, (16, 2), (1, far))], [], kept=1), marker),
        (Node(p.Gather(), (huge.view.reshaped((far // 16 + 1, 16)), index), UINT8, (1, 16)), marker),
        (Node(p.Hash(), (View(huge, UINT8, (1, 16), (16, 1), far),), UINT8, (1, 32)), hashlib.sha256(marker).digest()),
    ]
    for node, wanted in cases:
        buffers = {
            huge: Buffer(0, huge.nbytes, "input", 0, 1, 0),
            index.source: Buffer(1, 8, "arena", 0, 1, 0),
            node: Buffer(2, node.nbytes, "arena", 0, 1, 64),
        }
        memory = backends[0].allocate(MemoryPlan(backends[0].device, buffers, {}, 128))
        memory.bind(huge, data)
        memory.upload(index.source, np.frombuffer(index.source.primitive.data, np.uint8))
        backends[0].compile([node], memory)()
        assert memory.array(node).tobytes() == wanted, node.primitive
