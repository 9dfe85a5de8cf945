"""The cupy backend without a GPU: emulated on the host, and driven through a stand-in for CuPy."""

import gc
import hashlib
import random
import subprocess
import sys
import types

import numpy as np
import pytest
from cuda_emulator import emulated_backend, multiplies_in_ghash, sources_of
from cuda_emulator.cases import BRANCHES, LARGE, PRODUCT, butterfly, dense, hashes, random_loop
from cuda_emulator.driver import EmulatedDriver, LaunchError
from cuda_emulator.sanitize import ADDRESS, THREAD, run_sanitized
from cuda_emulator.stand_in import CompileException, CUDADriverError, CUDARuntimeError, install, stand_in_cupy
from gpu_cases import only_quick
from kernel_cases import CASES, expected
from kernel_cases.loops import loop
from kernel_cases.running import run_node

import proofloom
from proofloom.backends.cpu import CpuBackend
from proofloom.backends.cupy import CupyBackend, steps_of
from proofloom.backends.cupy.driver import Call, CompileError
from proofloom.backends.cupy.loops import reciprocal
from proofloom.backends.reference import ReferenceBackend
from proofloom.engine.base.errors import ResourceError
from proofloom.engine.graph import primitives as p
from proofloom.engine.graph.expr import Instruction as I
from proofloom.engine.graph.node import Node, View
from proofloom.engine.planning.passes.memory import plan_memory
from proofloom.engine.types.dtypes import BIT, GHASH, UINT8, UINT64


def allocated(backend, *nodes):
    plan = plan_memory(backend.device, nodes, dict.fromkeys(nodes, 0), alignment=backend.alignment, read_at_end=nodes)
    return backend.allocate(plan)


def unset(nbytes):
    return Node(p.Copy(), (), UINT8, (nbytes,))


def test_sizes_are_not_in_a_kernels_source():
    rng = random.Random(0)
    nodes = []
    for shape in [(1, 1), (4, 3), (700, 2), (2, 5000)]:
        operands = [dense(rng, GHASH, *shape, offset=shape[0]), dense(rng, GHASH, shape[1]).broadcast(shape)]
        nodes += [loop(p.Map, operands, PRODUCT), loop(p.Reduce, operands, PRODUCT, kept=1)]
    nodes += [
        butterfly(rng, 2, 3, 1, 2),
        butterfly(rng, 9, 1, 10, 1024),
        hashes(rng, 1, 5, b""),
        hashes(rng, 9, 64, b"a"),
    ]
    assert sorted(source.name for source in sources_of(*nodes)) == ["butterfly", "fill", "hash", "map", "reduce"]


# Emulated. The shared list of cases runs without clmad elsewhere.


GHASH_CASES = [name for name in CASES if any(map(multiplies_in_ghash, sources_of(CASES[name])))]
QUICK_GHASH_CASES = ["reduce-dot", "butterfly-27-8-5-64-0", "map_reduce-round-binary_field_ghash-601"]


@pytest.mark.parametrize("name", only_quick(GHASH_CASES, QUICK_GHASH_CASES))
def test_case_with_clmad(name):
    assert run_node(emulated_backend(clmad=True), CASES[name]) == expected(name)


@pytest.mark.parametrize("name", BRANCHES)
def test_branch(name):
    assert run_node(emulated_backend(), BRANCHES[name]) == run_node(ReferenceBackend(1), BRANCHES[name])


@pytest.mark.parametrize("name", LARGE)
def test_large_case(name):
    assert run_node(emulated_backend(), LARGE[name]) == run_node(CpuBackend(1), LARGE[name])


def test_random_views_and_boxes():
    for seed in range(400):
        node = random_loop(random.Random(seed))
        assert run_node(emulated_backend(), node) == run_node(ReferenceBackend(1), node), seed


@pytest.mark.parametrize("suffix", [b"", b"\xff"])
def test_hash_of_every_short_length(suffix):
    for length in range(140):
        node = hashes(random.Random(length), 1, length, suffix)
        row = node.inputs[0].source.primitive.data
        assert run_node(emulated_backend(), node) == hashlib.sha256(row + suffix).digest(), length


def test_reciprocals_divide_exactly_up_to_63_bits():
    rng, top = random.Random(0), 2**63 - 1
    for divisor in [2, 3, 7, 241, 2**32 - 1, 2**32, 2**32 + 1, top, *(rng.getrandbits(n) + 2 for n in range(1, 63))]:
        factor, shift = reciprocal(divisor)
        assert factor < 2**64
        for n in (0, divisor - 1, divisor, top - top % divisor - 1, top - top % divisor, top):
            assert n * factor >> 64 + shift == n // divisor


def test_kernels_reach_past_4_gib():
    """Only a few pages of the arena are ever touched."""
    far, backend = (1 << 32) + 16, emulated_backend()
    huge, index = unset(far + 16), unset(8)
    nodes = [
        loop(p.Map, [View(huge, UINT8, (2, 16), (far, 1))], []),
        loop(p.Map, [View(huge, BIT, (128,), (1,), 8 * far)], []),
        loop(p.Reduce, [View(huge, UINT8, (16, 2), (1, far))], [], kept=1),
        Node(p.Gather(), (huge.view.reshaped((far // 16 + 1, 16)), View(index, UINT64, (1,), (1,))), UINT8, (1, 16)),
    ]
    memory, marker = allocated(backend, huge, index, *nodes), bytes(range(1, 17))
    backend._gpu.driver.copy_in(memory.address(huge) + far, np.frombuffer(marker, np.uint8))
    memory.upload(index, np.array([far // 16], np.uint64).view(np.uint8))
    backend.compile(nodes, memory)()
    for node in nodes:
        memory.download(node, out := np.empty(node.nbytes, np.uint8))
        assert out[-16:].tobytes() == marker


@pytest.mark.full
@pytest.mark.parametrize("name", ["file-opening", "select-commit-open"])
def test_proofs_equal_those_of_cpu(name):
    rng, pipeline = random.Random(name), proofloom.load(name)
    if name == "file-opening":
        inputs = {"data": rng.randbytes(1_000_003)}
    else:
        inputs = {"witness": rng.randbytes(16 * 3000), "weights": rng.randbytes(16 * 128)}
    proof = pipeline.run(inputs, backend="cpu").proof
    for clmad in (False, True):
        assert pipeline.run(inputs, backend=emulated_backend(clmad)).proof == proof


def test_a_launch_keeps_its_arena_alive():
    node, driver = loop(p.Map, [], [I("const", UINT8, (), 1)], (9,)), EmulatedDriver()
    backend = CupyBackend(1, driver)
    launch = backend.compile([node], allocated(backend, node))
    gc.collect()
    assert len(driver.allocations) == 1
    del launch
    gc.collect()
    assert not driver.allocations


def test_a_grid_past_cudas_limit_is_refused():
    node, backend = loop(p.Map, [], [I("const", UINT8, (), 1)], (1 << 40,)), emulated_backend()
    with pytest.raises(ResourceError, match="too large for CUDA"):
        backend._gpu.compile(steps_of(node, lambda node: 0, 0))


def test_copies_of_the_wrong_size_are_refused():
    memory = allocated(emulated_backend(), node := unset(8))
    for copy in (memory.upload, memory.download):
        with pytest.raises(ValueError, match="needs 8 contiguous bytes"):
            copy(node, np.zeros(9, np.uint8))


# The choice of multiply


def test_describe_shows_the_multiply():
    assert emulated_backend(clmad=True).describe().endswith("multiply by clmad")
    assert "in software (clmad did not compile" in emulated_backend().describe()


def test_a_clmad_that_gives_a_wrong_answer_is_not_used():
    backend = CupyBackend(1, EmulatedDriver(clmad=True, fault=("clmad.hi", "clmad.lo")))
    assert "in software (clmad gave a wrong product" in backend.describe()
    assert run_node(backend, CASES["reduce-dot"]) == expected("reduce-dot")


def test_a_device_that_cannot_multiply_is_refused():
    with pytest.raises(ResourceError, match="wrong product"):
        CupyBackend(1, EmulatedDriver(clmad=True, fault=("h0 << 7", "h0 << 6")))


# The emulator's own checks


def toy_kernel(driver, body):
    return driver.compile("toy", f"struct Arguments {{ Word64 a, b; }};\nvoid toy(Arguments args) {{ {body} }}")


@pytest.mark.parametrize(
    ("body", "blocks", "threads", "arguments", "complaint"),
    [
        ("", 1, 1, np.zeros(3, np.uint64), "takes 2 of uint64"),
        ("", 1, 1, np.zeros(2, np.int32), "takes 2 of uint64"),
        ("", 0, 1, np.zeros(2, np.uint64), "no device runs"),
        ("", 1, 1025, np.zeros(2, np.uint64), "no device runs"),
        ("if (threadIdx.x) __syncthreads();", 1, 2, np.zeros(2, np.uint64), "same barrier"),
    ],
)
def test_the_emulator_refuses_a_bad_launch(body, blocks, threads, arguments, complaint):
    driver = EmulatedDriver()
    with pytest.raises(LaunchError, match=complaint):
        driver.launch([Call(toy_kernel(driver, body), blocks, threads, arguments)])
        driver.synchronize()


def test_the_emulator_refuses_too_much_shared_memory():
    with pytest.raises(CompileError, match="shared memory"):
        toy_kernel(EmulatedDriver(), "__shared__ volatile char big[49153]; big[args.a] = big[args.b];")


# Sanitized


@pytest.mark.full
@pytest.mark.parametrize("sanitizers", [ADDRESS, THREAD])
def test_sanitizers_find_nothing(sanitizers):
    result = run_sanitized(sanitizers)
    assert result.returncode == 0, result.stdout[-200:] + result.stderr


@pytest.mark.full
@pytest.mark.parametrize(
    ("sanitizers", "case", "old", "new", "report"),
    [
        (THREAD, "butterfly-full-tile", "        __syncthreads();", "", "data race"),
        (THREAD, "reduce-dot", "__syncthreads();", "", "data race"),
        (THREAD, "select_bits-unaligned", "__syncthreads();", "", "data race"),
        (THREAD, "select_elements-binary_field_t7-9x37x2", "__syncthreads();  //", "//", "data race"),
        (
            THREAD,
            "reduce-split-rows-uint64",
            "atomicXor(&out[index].value, value)",
            "out[index].value ^= value",
            "race",
        ),
        (THREAD, "ntt-2x1024", "        __syncthreads();", "", "data race"),
        (
            THREAD,
            "msm-one-bucket",
            "atomicAdd(args.sorted.counts + bucket, 1u)",
            "++args.sorted.counts[bucket]",
            "race",
        ),
        (ADDRESS, "msm-own-bases", "bucket < end", "bucket < end + 8", "AddressSanitizer"),
        (ADDRESS, "hash-unaligned", " && u64(at) % 16 == 0", "", "misaligned address"),
        (ADDRESS, "require-holds", "thread_number() < args.count", "thread_number() <= args.count", "AddressSanitizer"),
    ],
)
def test_sanitizers_catch_a_planted_fault(sanitizers, case, old, new, report):
    result = run_sanitized(sanitizers, [case], old, new)
    assert result.returncode != 0
    assert report in result.stderr


# The CuPy driver


@pytest.fixture
def failures(monkeypatch):
    failures = {}
    install(monkeypatch, stand_in_cupy(failures))
    return failures


def test_importing_the_backend_does_not_import_cupy():
    program = "import sys; sys.modules['cupy'] = None; import proofloom.backends.cupy"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_missing_cupy_names_the_remedy(monkeypatch):
    install(monkeypatch, None)
    with pytest.raises(ResourceError, match=r'needs CuPy.*pip install "cupy-cuda12x.*pip install "cupy-cuda13x'):
        CupyBackend(1)


def test_a_folder_named_cupy_is_not_taken_for_cupy(monkeypatch):
    empty_package = types.ModuleType("cupy")
    empty_package.__path__ = []
    monkeypatch.setitem(sys.modules, "cupy", empty_package)
    monkeypatch.delitem(sys.modules, "cupy.cuda", raising=False)
    with pytest.raises(ResourceError, match="needs CuPy"):
        CupyBackend(1)


def test_the_cupy_driver_runs_a_case(failures):
    backend = CupyBackend(1)
    assert backend.describe().startswith("Stand-in (sm_86, 8 GiB), CuPy 14.0.0, NVRTC 12.9; ")
    assert run_node(backend, CASES["reduce-dot"]) == expected("reduce-dot")


@pytest.mark.parametrize(
    ("call", "error", "remedy"),
    [
        ("getDeviceCount", CUDARuntimeError(35, "cudaErrorInsufficientDriver"), "no usable CUDA device.*nvidia-smi"),
        ("getDeviceCount", CUDARuntimeError(100, "cudaErrorNoDevice"), "no usable CUDA device.*nvidia-smi"),
        ("Stream", CUDARuntimeError(2, "cudaErrorMemoryAllocation"), "out of memory while starting"),
        ("getVersion", RuntimeError("CuPy failed to load libnvrtc"), "cannot compile kernels.*pip install"),
        ("get_function", RuntimeError("Failed to find CUDA headers"), "cannot compile kernels.*pip install"),
        ("get_function", PermissionError("Permission denied"), "CUPY_CACHE_DIR"),
        ("get_function", CompileException("invalid value for -arch"), "NVRTC refused.*pip install"),
        ("get_function", CUDADriverError(209, "CUDA_ERROR_NO_BINARY_FOR_GPU"), "driver refused.*pip install"),
        ("get_function", CUDADriverError(300, "CUDA_ERROR_INVALID_SOURCE"), "driver refused.*pip install"),
    ],
)
def test_a_failure_to_start_gives_cause_and_remedy(failures, call, error, remedy):
    failures[call] = error
    with pytest.raises(ResourceError, match=remedy) as raised:
        CupyBackend(1)
    assert str(error) in str(raised.value)


@pytest.mark.parametrize(
    ("call", "error", "remedy"),
    [
        ("Memory", CUDARuntimeError(2, "cudaErrorMemoryAllocation"), r"out of memory while allocating \d+ bytes.*free"),
        ("PinnedMemory", CUDARuntimeError(2, "cudaErrorMemoryAllocation"), "out of memory while pinning"),
        ("get_function", CUDADriverError(2, "CUDA_ERROR_OUT_OF_MEMORY"), "out of memory while loading.*free"),
        ("launch", CUDADriverError(719, "CUDA_ERROR_LAUNCH_FAILED"), "lost while launching.*nvidia-smi"),
        ("memcpyAsync", CUDARuntimeError(999, "cudaErrorUnknown"), "lost while copying.*nvidia-smi"),
        ("synchronize", CUDARuntimeError(700, "cudaErrorIllegalAddress"), "lost while.*nvidia-smi"),
    ],
)
def test_a_failure_in_a_run_gives_cause_and_remedy(failures, call, error, remedy):
    backend = CupyBackend(1)
    failures[call] = error
    with pytest.raises(ResourceError, match=remedy) as raised:
        run_node(backend, CASES["reduce-dot"])
    assert str(error) in str(raised.value)


def test_a_clmad_that_only_the_driver_refuses_is_not_used(monkeypatch):
    """With CUPY_COMPILE_WITH_PTX=1 it is the driver that assembles a kernel."""
    install(monkeypatch, stand_in_cupy({}, lambda log: CUDADriverError(218, log)))
    assert "in software (clmad did not compile" in CupyBackend(1).describe()


def test_a_plan_fits_what_the_card_has_free(failures):
    backend = CupyBackend(1)
    plan = proofloom.load("file-opening").compile({"n": 2 << 30}, backend=backend, memory_limit="1TiB").plan
    assert plan.fitting and 3 << 30 < plan.devices[1].peak_bytes <= backend.free_bytes() < 6 << 30
