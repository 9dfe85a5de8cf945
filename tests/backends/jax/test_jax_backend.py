"""What is particular to the `jax` backend. The shared case list runs on it elsewhere."""

import hashlib
import mmap
import os
import random
import subprocess
import sys
import textwrap
from math import prod

import jax
import numpy as np
import pytest
from gpu_cases import full, only_quick
from kernel_cases import CASES, expected
from kernel_cases.elements import holding, noise, shifted
from kernel_cases.loops import loop
from kernel_cases.running import run_node

from proofloom.backends.jax import JaxBackend, access, blocks, tiles
from proofloom.backends.reference import ReferenceBackend
from proofloom.engine.base.errors import ResourceError
from proofloom.engine.devices.host_memory import fresh_bytes
from proofloom.engine.graph import primitives as p
from proofloom.engine.graph.expr import Instruction as I
from proofloom.engine.graph.graph import ancestors
from proofloom.engine.graph.node import Node, View
from proofloom.engine.planning.passes.memory import plan_memory
from proofloom.engine.types.dtypes import BIT, GHASH, T5, UINT8, UINT16, UINT32

PRODUCT = [I("mul", GHASH, (0, 1))]
MIB = 1 << 20


@pytest.fixture
def backend():
    return JaxBackend(1)


@pytest.fixture
def tiny(backend):
    """Tiles so small that every case needs many."""
    backend.tile_sizes = (4, 32)
    return backend


@pytest.fixture
def sharing(backend):
    if not backend.shares_host_memory:
        pytest.skip("JAX's default device is not the CPU")
    return backend


@pytest.fixture
def executables(monkeypatch):
    """Those that the test uses, whether or not they were compiled before."""
    used, find = set(), blocks.executable

    def recording(*key):
        used.add(executable := find(*key))
        return executable

    monkeypatch.setattr(blocks, "executable", recording)
    return used


def assert_as_reference(backend, node):
    assert run_node(backend, node) == run_node(ReferenceBackend(1), node), node.primitive


def memory_for(backend, order, **regions):
    return backend.allocate(plan_memory(backend.device, order, dict.fromkeys(order, 0), **regions))


def placeholder(nbytes):
    return Node(p.Constant(b""), (), UINT8, (nbytes,))


def large_noise(dtype, *shape):
    return Node(p.Constant(random.Random(0).randbytes(dtype.buffer_size(prod(shape)))), (), dtype, shape).view


def read(memory, node):
    out = np.empty(node.nbytes, np.uint8)
    memory.download(node, out)
    return out.tobytes()


def run_script(script, **environment):
    command = [sys.executable, "-c", textwrap.dedent(script)]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), **environment}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    return result.stdout


SPLIT_CASES = [
    "map-boxes-binary_field_t0",
    "map-boxes-uint8",
    "map-strided-binary_field_ghash",
    "reduce-short-binary_field_t0",
    "reduce-matmul-binary_field_ghash",
    "require-middle",
    "require-last",
    "select_bits-binary_field_ghash-9x37",
    "select_elements-binary_field_ghash-21x3x5",
    "select_elements-binary_field_ghash-9x37x2",
    "gather-uint64-7x3",
    "gather-uint32-9x32",
    "hash-19x131+0",
    "butterfly-27-8-5-64-0",
    "butterfly-8-2-3-24-16",
    "butterfly-koalabear",
    "reduce-mixed-koalabear_ext4",
]


@pytest.mark.parametrize("name", only_quick(CASES, SPLIT_CASES))
def test_a_case_split_into_many_tiles(tiny, name):
    assert run_node(tiny, CASES[name]) == expected(name)


@pytest.mark.parametrize("dtype", [BIT, full(UINT8), GHASH], ids=str)
def test_random_views_boxes_and_sums(tiny, dtype):
    rng = random.Random(dtype.name)
    source = noise(rng, dtype, 400).source
    for _ in range(40):
        space = tuple(rng.choice([1, 2, 3, 7]) for _ in range(rng.randrange(4)))
        starts = tuple(rng.randrange(extent) for extent in space)
        box = tuple(rng.randint(1, extent - start) for extent, start in zip(space, starts, strict=True))
        view = View(source, dtype, box, tuple(rng.randrange(20) for _ in space), rng.randrange(40))
        # The constant makes a slot outside the space count, if it is not masked.
        body = [I("const", dtype, (), 1), I("xor", dtype, (0, 1))]
        assert_as_reference(tiny, loop(p.Map, [view], body, space, (starts,)))
        assert_as_reference(tiny, loop(p.Reduce, [view], body, space, (starts,), kept=rng.randint(0, len(space))))


def test_more_axes_in_a_tile_than_one_route_holds(backend):
    assert_as_reference(backend, loop(p.Map, [noise(random.Random(0), UINT8, *[2] * 6, 3).transpose()], []))


@pytest.mark.parametrize("suffix", [b"", b"\1"])
def test_one_row_hashes_as_hashlib_does_wherever_its_ending_falls(backend, rng, suffix):
    for length in (0, 54, 55, 56, 64, 4086, 4087, 4088, 4095, 4096, 4097, 8191, 20_001):
        row = shifted(rng, UINT8, 1, length)
        wanted = hashlib.sha256(row.source.primitive.data[1:] + suffix).digest()
        assert run_node(backend, Node(p.Hash(suffix), (row,), UINT8, (1, 32))) == wanted, length


def test_gather_by_words(backend):
    rng = random.Random(0)
    operands = (noise(rng, UINT8, 6, 12).slice(1, 6), holding(UINT32, [4], [4, 5, 0, 1 << 30]))
    assert_as_reference(backend, Node(p.Gather(), operands, UINT8, (4, 12)))


@pytest.mark.parametrize("dtype", [BIT, UINT16, GHASH], ids=str)
def test_a_last_tile_that_reaches_the_end_of_its_buffer(backend, dtype):
    count = 8 * access.capacity(1) // dtype.bit_width
    backend.tile_sizes = (256,)
    assert_as_reference(backend, loop(p.Map, [shifted(random.Random(0), dtype, count // 3, 3)], []))


def test_a_failure_past_2_to_the_32(backend, monkeypatch):
    space, failing = (1 << 31, 3), (1 << 32) + 5
    # Only the tile that crosses 2^32 is visited.
    crossing = tiles.Tile(256, ((1 << 32) // 3 - 1, 0), (85, 3), (3, 1), (1 << 32) - 4)
    monkeypatch.setattr("proofloom.backends.jax.loops.tiles", lambda space, sizes: [crossing])
    node = loop(
        p.Require, [holding(BIT, (1, 1), [1])], [I("const", BIT), I("eq", BIT, (0, 1))], space, (divmod(failing, 3),)
    )
    assert run_node(backend, node) == failing.to_bytes(8, "little")


@pytest.mark.full
def test_bits_past_2_to_the_32(sharing):
    source = placeholder(513 * MIB)
    data = fresh_bytes(source.nbytes)
    data[0], data[512 * MIB] = 0b0110, 0b1010
    node = loop(p.Map, [View(source, BIT, (2, 4), (1 << 32, 1))], [])
    memory = memory_for(sharing, [source, node])
    memory.adopt(source, data)
    sharing.compile([node], memory)()
    assert read(memory, node) == bytes([0b1010_0110])


def test_halving_sizes_share_executables(backend, executables):
    for count in (256, 128, 64, 32, 16, 8, 4, 2):
        pairs = large_noise(GHASH, count // 2, 2)
        run_node(backend, loop(p.Map, [pairs.at(0, 1), pairs.at(1, 1)], PRODUCT))
    assert len(executables) == 4  # load, multiply, zeros and store


def large_nodes():
    selectors, space = large_noise(UINT8, MIB, 16), (256, 128, 241)
    yield Node(p.SelectBits(), (selectors, large_noise(GHASH, 128)), GHASH, (MIB,))
    yield Node(p.SelectElements(), (selectors, large_noise(GHASH, MIB, 1)), GHASH, (1, 128))
    factors = [large_noise(GHASH, 256, 1, 241).broadcast(space), large_noise(GHASH, 128, 241).broadcast(space)]
    yield loop(p.Reduce, factors, PRODUCT, kept=2)
    yield Node(p.Butterfly(1), (large_noise(GHASH, 2, MIB // 2), large_noise(GHASH, 1)), GHASH, (2, MIB // 2))


@pytest.mark.full
def test_large_kernels_keep_small_temporaries_and_agree_across_tile_sizes(sharing, executables):
    for node in large_nodes():
        sharing.tile_sizes = tiles.CPU_SIZES
        result = run_node(sharing, node)
        sharing.tile_sizes = tiles.CPU_SIZES[:2]
        assert run_node(sharing, node) == result
    assert max(executable.memory_analysis().temp_size_in_bytes for executable in executables) < 12 * MIB


@pytest.mark.full
def test_the_largest_tile_of_an_accelerator(backend):
    for node in large_nodes():
        backend.tile_sizes = tiles.CPU_SIZES
        result = run_node(backend, node)
        backend.tile_sizes = tiles.ACCELERATOR_SIZES
        assert run_node(backend, node) == result


def test_arrays_go_after_their_last_reader(backend):
    table, data = holding(T5, [2], [1, 2]), holding(T5, [2], [4, 8])
    first = loop(p.Map, [table, data], [I("xor", T5, (0, 1))])
    second = loop(p.Map, [first.view], [])
    memory = memory_for(backend, ancestors([second.view]), lasting=[table.source], read_at_end=[second])
    memory.upload(table.source, np.frombuffer(table.source.primitive.data, np.uint8))
    launch = backend.compile([first, second], memory)
    for _ in range(2):
        memory.poison()
        memory.upload(data.source, np.frombuffer(data.source.primitive.data, np.uint8))
        launch()
        assert set(memory.arrays) == {table.source, second}
        assert read(memory, second) == np.array([5, 10], "<u4").tobytes()


@pytest.mark.parametrize("nbytes", [0, 5, 1 << 16])
def test_upload_does_not_alias_the_host(backend, nbytes):
    node, data = placeholder(nbytes), fresh_bytes(nbytes)
    memory = memory_for(backend, [node])
    memory.upload(node, data)
    data[:] = 1
    assert read(memory, node) == bytes(nbytes)


@pytest.mark.parametrize(
    ("offset", "nbytes", "writeable", "is_lent"),
    [
        (0, MIB, True, True),
        (0, MIB, False, True),
        (4, MIB, True, False),
        (0, MIB + 1, True, False),
        (0, 64, True, False),
    ],
)
def test_adopt_and_share_copy_only_where_they_must(sharing, offset, nbytes, writeable, is_lent):
    node, data = placeholder(nbytes), np.frombuffer(mmap.mmap(-1, 2 * MIB), np.uint8, nbytes, offset)
    data[:] = np.arange(nbytes) % 251
    data.flags.writeable = writeable
    memory = memory_for(sharing, [node])
    memory.adopt(node, data)
    view = memory.share(node)
    assert view.ctypes.data == memory.arrays[node].unsafe_buffer_pointer()
    assert (view.ctypes.data == data.ctypes.data) == is_lent
    assert not view.flags.writeable
    memory.poison()
    assert np.array_equal(view, data)


def test_a_tensor_too_large_is_refused(backend):
    with pytest.raises(ResourceError, match=r"at most 4294967296 .* --backend cpu"):
        memory_for(backend, [placeholder(backend.max_buffer_bytes + 1)])


@pytest.mark.parametrize(
    ("error", "raised", "message"),
    [
        (jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: 8GiB\nmore"), ResourceError, "out of memory: .*8GiB; free"),
        (ValueError("RESOURCE_EXHAUSTED: 8GiB"), ResourceError, "out of memory"),
        (MemoryError(), ResourceError, "out of memory"),
        (
            jax.errors.JaxRuntimeError("INTERNAL: CUDA_ERROR_UNKNOWN"),
            ResourceError,
            "lost: .*CUDA_ERROR_UNKNOWN; check",
        ),
        (jax.errors.JaxRuntimeError("INVALID_ARGUMENT: a bug"), jax.errors.JaxRuntimeError, "a bug"),
    ],
)
def test_failures_name_their_cause_and_remedy(backend, monkeypatch, error, raised, message):
    def failing(*key):
        raise error

    monkeypatch.setattr(blocks, "executable", failing)
    with pytest.raises(raised, match=message):
        run_node(backend, CASES["map-scalar"])


def test_no_device():
    script = """
        from proofloom.backends.jax import JaxBackend
        from proofloom.engine.base.errors import ResourceError
        try:
            JaxBackend(1)
        except ResourceError as error:
            print(error)
    """
    assert "JAX_PLATFORMS=cpu" in run_script(script, JAX_PLATFORMS="absent")


def test_the_hosts_settings_neither_matter_nor_change():
    script = """
        import os, jax
        jax.config.update("jax_num_cpu_devices", 2)
        jax.config.update("jax_default_device", jax.devices("cpu")[1])
        before = dict(jax.config.values), dict(os.environ)
        from kernel_cases import CASES, expected
        from kernel_cases.running import run_node
        from proofloom.backends.jax import JaxBackend
        for name in ("map-shift-uint64", "map-scalar", "require-middle", "hash-3x55+1"):
            assert run_node(JaxBackend(1), CASES[name]) == expected(name), name
        assert before == (dict(jax.config.values), dict(os.environ))
    """
    strict = {"JAX_NUMPY_DTYPE_PROMOTION": "strict", "JAX_NUMPY_RANK_PROMOTION": "raise"}
    run_script(script, JAX_ENABLE_X64="1", JAX_TRANSFER_GUARD="disallow", JAX_DISABLE_JIT="1", **strict)


def test_the_disk_cache_is_private_and_serves_the_next_process(tmp_path):
    folder = tmp_path / "cache" / "jax"
    script = f"""
        import os
        from proofloom.backends import prepare_process
        del os.environ["JAX_COMPILATION_CACHE_DIR"]
        os.environ["XDG_CACHE_HOME"] = {str(folder)!r}
        prepare_process()
        import jax.monitoring
        from kernel_cases import CASES, expected
        from kernel_cases.running import run_node
        from proofloom.backends.jax import JaxBackend
        jax.monitoring.register_event_listener(lambda event, **details: print(event))
        assert run_node(JaxBackend(1), CASES["map-no-operands"]) == expected("map-no-operands")
    """
    assert "cache_misses" in run_script(script, JAX_COMPILATION_CACHE_DIR="")
    assert (folder / "proofloom").stat().st_mode & 0o077 == 0
    events = run_script(script, JAX_COMPILATION_CACHE_DIR="")
    assert "cache_hits" in events and "cache_misses" not in events
