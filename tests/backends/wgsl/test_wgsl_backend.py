"""What is particular to `wgsl`: splitting work, Mesa's cap on loops, the default limits, buffer reuse and failures."""

import hashlib
import os
import random
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import wgpu
from gpu_cases import by_reference, only_quick, unfilled
from kernel_cases import CASES, expected
from kernel_cases.elements import holding, noise, shifted, with_coefficients
from kernel_cases.loops import loop
from kernel_cases.running import run_node
from support import usable_backend

from proofloom.backends.wgsl import WgslBackend
from proofloom.backends.wgsl import device as wgsl_device
from proofloom.backends.wgsl.dispatch import Limits
from proofloom.backends.wgsl.launch import BoundLaunch
from proofloom.backends.wgsl.memory import lay_out
from proofloom.engine.base.errors import ResourceError
from proofloom.engine.graph import primitives as p
from proofloom.engine.graph.expr import Instruction as I
from proofloom.engine.graph.node import Node
from proofloom.engine.planning.passes.memory import plan_memory
from proofloom.engine.types.dtypes import BIT, GHASH, T5, T7, UINT8, UINT32, UINT64, kernel_types

MIB = 1 << 20
PRODUCT = [I("mul", GHASH, (0, 1))]
SMALL_DISPATCHES = Limits(workgroups=1, loop_iterations=40, indices=50)
SMALL_STAGES = Limits(stage_code=200, spill_bytes=1024)


@pytest.fixture
def backend():
    return usable_backend("wgsl")


@pytest.fixture
def rng():
    return random.Random(0)


def limited(limits):
    backend = WgslBackend(1)
    backend.limits = limits
    return backend


def constant(data, dtype, *shape):
    return Node(p.Constant(data), (), dtype, shape).view


def plan_of(*nodes):
    return plan_memory("wgpu", nodes, dict.fromkeys(nodes, 0))


def as_words(data):
    return np.frombuffer(data, np.uint32)


def in_new_process(code, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "XDG_RUNTIME_DIR"}
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=inherited | environment, capture_output=True, text=True, check=True)


# Small limits cut a long expression into other stages, and each of those is a shader to compile.
RECOMPILED = ("map_reduce-long", "map_reduce-round-b", "map_reduce-round-secp")
SECOND_OF_A_CLASS = ("bn254", "babybear")
SPLIT_CASES = [name for name in CASES if not any(part in name for part in (*RECOMPILED, *SECOND_OF_A_CLASS))]
STAGED_CASES = [name for name in CASES if name.startswith(("map-bitwise", "map-boxes", "map-shift"))]
QUICK_STAGED_CASES = [
    "map-bitwise-binary_field_t0",
    "map-bitwise-bls12_381_fr",
    "map-bitwise-koalabear_ext4",
    "map-boxes-uint8",
    "map-shift-uint64",
]


@pytest.mark.parametrize("name", only_quick(CASES, [*SPLIT_CASES, "map_reduce-round-binary_field_ghash-601"]))
def test_small_dispatches_give_the_same_bytes(backend, name):
    assert run_node(limited(SMALL_DISPATCHES), CASES[name]) == expected(name)


@pytest.mark.parametrize("name", only_quick(STAGED_CASES, QUICK_STAGED_CASES))
def test_small_stages_give_the_same_bytes(backend, name):
    staged = limited(SMALL_STAGES)
    assert staged.scratch_bytes(CASES[name])
    assert run_node(staged, CASES[name]) == expected(name)


def random_loop(rng):
    space = tuple(rng.choice([1, 2, 3, 5]) for _ in range(rng.randrange(6)))
    dtype = rng.choice(kernel_types())
    sources = [noise(rng, GHASH, 4000).source for _ in range(2)]
    operands, starts = [], []
    for _ in range(rng.randrange(1, 10)):
        boxed = rng.random() < 0.3
        start = tuple(rng.randrange(extent) if boxed and rng.random() < 0.5 else 0 for extent in space)
        shape = tuple(rng.randint(0, n - at) if at else n for n, at in zip(space, start, strict=True))
        view = rng.choice(sources).view._replace(dtype=dtype, offset=rng.randrange(9)).reshaped(shape)
        operands.append(view._replace(strides=tuple(rng.choice([s, s, s, s, 0, 7]) for s in view.strides)))
        starts.append(start)
    ops = ["xor", "xor", "or", "and", *(["mul"] if dtype in (T5, GHASH) else [])]
    body = []
    for _ in range(rng.randrange(12)):
        known = len(operands) + len(body)
        body.append(I(rng.choice(ops), dtype, (rng.randrange(known), rng.randrange(known))))
    last = len(operands) + len(body) - 1
    kind, more = rng.choice([(p.Map, {}), (p.Reduce, {"kept": rng.randint(0, len(space))}), (p.Require, {})])
    if kind is p.Require:
        body.append(I("eq", BIT, (last, rng.randint(0, last))))
    if kind is p.Reduce and dtype.characteristic > 2:  # a field's sum takes only canonical elements
        mask = (1 << dtype.characteristic.bit_length() - 1) - 1
        mask = with_coefficients(dtype, [mask] * dtype.degree) if dtype.base else mask
        body += [I("const", dtype, (), mask), I("and", dtype, (last, last + 1))]
    return loop(kind, operands, body, space, tuple(starts), **more)


@pytest.mark.parametrize("seed", only_quick(range(200), range(8)))
def test_random_loops_agree_with_the_reference_however_they_are_split(backend, seed):
    node = random_loop(random.Random(seed))
    wanted = by_reference(node)
    for limits in (Limits(), replace(SMALL_DISPATCHES, indices=7, stage_code=400)):
        assert run_node(limited(limits), node) == wanted


def test_six_sources_read_as_many_types_fit_the_bindings(backend, rng):
    sources = [noise(rng, GHASH, 5) for _ in range(6)]
    operands = [source._replace(dtype=dtype) for dtype in (UINT8, UINT64, GHASH) for source in sources]
    count = len(operands)
    body = [I("convert", GHASH, (i,)) for i in range(count)]
    body += [I("xor", GHASH, (count + i, 2 * count + i - 1)) for i in range(count - 1)]
    node = loop(p.Map, operands, body)
    assert run_node(backend, node) == by_reference(node)


def test_a_row_past_the_loop_cap_hashes_as_hashlib_does(backend, rng):
    rows = [rng.randbytes(300_001) for _ in range(2)]
    node = Node(p.Hash(b"\1"), (constant(b"".join(rows), UINT8, 2, 300_001),), UINT8, (2, 32))
    assert run_node(backend, node) == b"".join(hashlib.sha256(row + b"\1").digest() for row in rows)


def test_a_selector_row_past_the_loop_cap(backend, rng):
    width = 70_001
    selectors, values = rng.randbytes(width), rng.randbytes(32 * width)
    node = Node(p.SelectBits(), (constant(selectors, UINT8, 1, width), constant(values, T5, 8 * width)), T5, (1,))
    chosen = np.unpackbits(np.frombuffer(selectors, np.uint8), bitorder="little").astype(bool)
    assert run_node(backend, node) == np.bitwise_xor.reduce(as_words(values)[chosen]).tobytes()


def test_a_selector_column_past_the_loop_cap(backend, rng):
    rows = 70_001
    selectors, values = rng.randbytes(rows), rng.randbytes(4 * rows)
    node = Node(p.SelectElements(), (constant(selectors, UINT8, rows, 1), constant(values, T5, rows, 1)), T5, (1, 8))
    column = np.frombuffer(selectors, np.uint8)
    sums = [np.bitwise_xor.reduce(as_words(values)[column >> bit & 1 == 1]) for bit in range(8)]
    assert run_node(backend, node) == np.array(sums).tobytes()


def test_a_sum_of_products_past_the_loop_cap(backend, rng):
    a, b = noise(rng, T7, 1, 6), noise(rng, T7, 1, 6)

    def dot(copies):
        return loop(p.Reduce, [a.broadcast((copies, 6)), b.broadcast((copies, 6))], [I("mul", T7, (0, 1))], kept=0)

    assert run_node(backend, dot(70_001)) == by_reference(dot(1))


def test_a_chain_of_inversions_past_the_loop_cap(backend, rng):
    x = shifted(rng, T7, 3)
    node = loop(p.Map, [x], [I("inv", T7, (i,)) for i in range(40)])
    assert run_node(backend, node) == by_reference(loop(p.Map, [x], []))


def test_a_word_of_bits_that_each_need_inversions(backend, rng):
    body = [I("inv", T7, (0,)), I("inv", T7, (1,)), I("eq", BIT, (0, 2))]
    assert run_node(backend, loop(p.Map, [noise(rng, T7, 64)], body)) == b"\xff" * 8


@pytest.mark.full
def test_a_chain_of_products_past_the_loop_cap(backend, rng):
    node = loop(p.Map, [noise(rng, T7, 2)], [I("mul", T7, (0, i)) for i in range(5000)])
    assert run_node(backend, node) == by_reference(node)


def test_more_workgroups_than_an_axis_holds(backend, rng):
    data = rng.randbytes(4 * 2100)
    row, column = constant(data, UINT32, 2100), constant(data, UINT32, 2100, 1)
    node = loop(p.Map, [row.broadcast((2100, 2100)), column.broadcast((2100, 2100))], [I("add", UINT32, (0, 1))])
    assert max(dispatch.workgroups for dispatch in backend.dispatches(node)) == 65_535
    assert run_node(backend, node) == (as_words(data) + as_words(data)[:, None]).tobytes()


def run_some_dispatches(backend, node, wanted):
    """A space past 2^32 is slow in software. This runs the first dispatch, a fill, and those that are `wanted`."""
    first, *others = backend.dispatches(node)
    backend.compile = lambda _, memory: BoundLaunch([first, *filter(wanted, others)], memory, backend.limits)
    return run_node(backend, node)


@pytest.mark.parametrize("failing", [[2**32 - 1, 2**32], [2**32 + 5, 2**32 + 6], [2**32 - 9], []])
def test_require_counts_past_32_bits(backend, failing):
    space = (70_000, 65_535)
    last_row, last_column = divmod(2**32 + 100, space[1])
    operands, starts = [], []
    for index in failing:
        operands.append(holding(BIT, (1, 1), [1]))
        starts.append(divmod(index, space[1]))
    while len(operands) < 2:
        operands.append(holding(BIT, (1, 1), [0]))
        starts.append((last_row, last_column))
    node = loop(p.Require, operands, [I("eq", BIT, (0, 1))], space, tuple(starts))

    def is_near_the_carry(dispatch):
        first, end, low, high = dispatch.params[:4]
        start = high << 32 | (low + first) % 2**32
        return start < 2**32 + 100 and start + end - first > 2**32 - 100

    found = run_some_dispatches(limited(Limits()), node, is_near_the_carry)
    assert int.from_bytes(found, "little") == min(failing, default=p.HOLDS)


def test_a_sum_of_more_than_32_bits_of_terms_reaches_its_last(backend, rng):
    space, corner = (2, 70_000, 70_000), noise(rng, T5, 1, 1, 1)
    node = loop(p.Reduce, [corner], [], space, (tuple(extent - 1 for extent in space),), kept=1)
    split = limited(Limits(indices=2**22))
    *_, last = split.dispatches(node)
    assert run_some_dispatches(split, node, last.__eq__) == bytes(4) + corner.source.primitive.data


def test_sizes_and_constants_stay_out_of_shaders(backend):
    def sources(n, mask):
        x, rows = unfilled(GHASH, n, 6), unfilled(UINT8, n, n)
        nodes = [
            loop(p.Map, [x.slice(1, n), x.slice(0, n - 1)], [I("const", GHASH, (), mask), I("and", GHASH, (0, 2))]),
            loop(p.Reduce, [x.transpose(), x.transpose()], PRODUCT, kept=1),
            Node(p.Hash(bytes(mask % 2)), (rows,), UINT8, (n, 32)),
            Node(p.SelectBits(), (rows, unfilled(T5, 8 * n)), T5, (n,)),
            Node(p.Butterfly(n.bit_length() - 1), (x, unfilled(GHASH, n)), GHASH, (2 * n, 6)),
        ]
        return {dispatch.source for node in nodes for dispatch in backend.dispatches(node)}

    assert sources(4, 1) == sources(4096, 2**100)


def test_the_device_has_the_default_limits_and_no_features(backend):
    gpu = wgsl_device.shared_device().gpu
    assert {name: gpu.limits[name] for name in wgsl_device.DEFAULT_LIMITS} == wgsl_device.DEFAULT_LIMITS
    assert not gpu.features
    assert backend.max_buffer_bytes == 128 * MIB
    assert backend.is_accelerator == (gpu.adapter.info["adapter_type"] != "CPU")
    assert gpu.adapter.info["device"] in backend.describe()


@pytest.mark.full
def test_buffers_of_the_full_binding_size(backend):
    data = np.random.default_rng(0).bytes(backend.max_buffer_bytes)
    bits = constant(data, BIT, 8 * len(data))
    assert run_node(backend, loop(p.Map, [bits.slice(bits.size - 64, bits.size)], [])) == data[-8:]
    words = constant(data, UINT32, len(data) // 4)
    assert run_node(backend, loop(p.Map, [words], [])) == data


def test_copies_of_several_transfers_and_an_odd_size(backend):
    data = np.frombuffer(np.random.default_rng(0).bytes(17 * MIB + 4), np.uint8)[1:]
    node = unfilled(UINT8, len(data)).source
    memory, out = backend.allocate(plan_of(node)), np.empty_like(data)
    memory.upload(node, data)
    memory.download(node, out)
    assert np.array_equal(out, data)


def test_buffers_are_reused_but_never_while_alive(backend, rng):
    nodes = [constant(bytes(4096), UINT8, 4096).source]
    for _ in range(200):
        size = rng.randrange(1, 4096)
        operands = [source.view.slice(0, 1).broadcast((size,)) for source in rng.choices(nodes[-5:], k=2)]
        nodes.append(loop(p.Map, operands, []))
    plan = plan_memory("wgpu", nodes, dict.fromkeys(nodes, 16), lasting=nodes[:1])
    layout = lay_out(plan)
    for a in plan.all_buffers:
        assert layout.sizes[layout.homes[a.slot]] >= a.nbytes
        tenants = [b for b in plan.all_buffers if b is not a and layout.homes[b.slot] == layout.homes[a.slot]]
        assert all(b.last < a.first or a.last < b.first for b in tenants)
    assert sum(layout.sizes) <= backend.footprint(plan) <= 2 * plan.arena_bytes


def test_temporaries_are_reused_among_many_buffers_that_live_long(backend):
    nodes, kept = [constant(bytes(64), UINT8, 64).source], []
    for _ in range(1000):
        temporary = loop(p.Map, [nodes[-1].view], [])
        kept.append(loop(p.Map, [temporary.view], []))
        nodes += [temporary, kept[-1]]
    layout = lay_out(plan_memory("wgpu", nodes, dict.fromkeys(nodes, 0), read_at_end=kept))
    assert len(kept) < len(layout.sizes) < len(kept) + 10


def test_programs_run_in_separate_threads(backend):
    names = [name for name in CASES if name.startswith(("hash", "butterfly", "gather", "reduce-matmul"))] * 3
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda name: run_node(backend, CASES[name]), names))
    assert results == list(map(expected, names))


def test_opening_leaves_stderr_logging_and_the_environment_alone(backend):
    code = """
import logging, os
from proofloom.backends.wgsl import WgslBackend
def state():
    loggers = logging.root, logging.getLogger("wgpu")
    return dict(os.environ), os.fstat(2).st_ino, [(x.level, *x.handlers, *x.filters) for x in loggers]
before = state()
WgslBackend(1)
assert state() == before
"""
    assert in_new_process(code).stderr == ""


@pytest.mark.skipif(sys.platform != "linux", reason="hides the drivers from Linux's Vulkan loader")
def test_without_a_driver_the_error_gives_the_command(tmp_path):
    code = """
from proofloom.backends.wgsl import WgslBackend
from proofloom.engine.base.errors import ResourceError
try:
    WgslBackend(1)
except ResourceError as error:
    print(error)
"""
    missing = str(tmp_path / "missing.json")
    result = in_new_process(code, VK_ICD_FILENAMES=missing, VK_DRIVER_FILES=missing)
    assert "no WebGPU adapter" in result.stdout
    assert "`sudo apt install mesa-vulkan-drivers`" in result.stdout
    assert result.stderr == ""


def test_a_buffer_over_the_binding_limit_is_refused(backend):
    with pytest.raises(ResourceError, match="over WebGPU's limit"):
        backend.allocate(plan_of(unfilled(UINT8, 128 * MIB + 1).source))


def test_lack_of_memory_is_a_resource_error(backend, monkeypatch):
    failure = wgpu.GPUOutOfMemoryError("In wgpuDeviceCreateBuffer\n  Not enough memory left.")
    monkeypatch.setattr(wgsl_device.shared_device().gpu, "create_buffer", Mock(side_effect=failure))
    with pytest.raises(ResourceError, match=r"ran out of memory while allocating \d+ bytes.*--backend cpu"):
        backend.allocate(plan_of(unfilled(UINT8, 64).source))


def test_a_fault_in_a_shader_is_not_blamed_on_resources(backend):
    device = wgsl_device.shared_device()
    with pytest.raises(wgpu.GPUValidationError), device.doing("compiling shaders"):
        device.pipeline("not WGSL", 0, 0)


def test_a_lost_device_is_a_resource_error_and_is_replaced(backend, monkeypatch):
    monkeypatch.setattr(wgsl_device, "_shared", None)
    node = CASES["map-scalar"]
    memory = backend.allocate(plan_of(*(view.source for view in node.inputs), node))
    launch = backend.compile([node], memory)
    memory.device.gpu.destroy()
    data = np.zeros(node.nbytes, np.uint8)
    for use in (launch, memory.wait, lambda: memory.upload(node, data), lambda: memory.download(node, data)):
        with pytest.raises(ResourceError, match=r"was lost while .*run again"):
            use()
    assert run_node(backend, node) == expected("map-scalar")


@pytest.mark.parametrize(
    ("fault", "code", "said"),
    [
        ("wgpu.GPUQueue.submit = lose", 3, "was lost while running kernels (wgpu aborted); run again"),
        ("WgslBackend.scratch_bytes = lambda *_: os.abort()", -signal.SIGABRT, ""),
    ],
    ids=["in wgpu", "elsewhere"],
)
def test_only_an_abort_over_a_lost_device_ends_the_command_with_code_3(backend, fault, code, said):
    program = f"""
import os, resource, wgpu.backends.wgpu_native as wgpu
from proofloom import cli
from proofloom.backends.wgsl import WgslBackend, shared_device
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
def lose(queue, commands, submit=wgpu.GPUQueue.submit):
    shared_device().gpu.destroy()
    submit(queue, commands)
{fault}
cli.main()
"""
    words = ["run", "ring-mul", "-i", "a=[[1, 2]]", "-i", "b=[[3, 4]]", "--backend", "wgsl", "--json"]
    result = subprocess.run([sys.executable, "-P", "-c", program, *words], capture_output=True, text=True)
    assert result.returncode == code, result.stderr
    assert said in result.stdout
