"""Every backend against `reference`, alone and mixed. An unusable backend skips; a missing kernel fails."""

import hashlib
from typing import get_args

import pytest
from independent.prover import Prover, file_job
from kernel_cases import CASES, GRID_CASES, TRANSCRIPT_CASES, expected
from kernel_cases.elements import COMPOSITE, FIELDS, INTEGERS, ODD_FIELDS
from kernel_cases.msm import msm_edges
from kernel_cases.running import run_node
from support import BACKENDS, integers, usable_backend

import proofloom
from proofloom.backends.reference import ReferenceBackend
from proofloom.engine.graph import primitives
from proofloom.engine.graph.expr import Opcode
from proofloom.engine.types.dtypes import AFFINE, BIT, FR, GHASH, T7, UINT8, UINT32, UINT64, kernel_types
from proofloom.pipelines import SHIPPED, self_test

FILE_OPENING = proofloom.load("file-opening")


@pytest.fixture(params=BACKENDS, scope="module")
def backend(request):
    return usable_backend(request.param)


def test_the_cases_cover_the_whole_support_table():
    kernels = {kind for base in (primitives.Kernel, primitives.Loop) for kind in base.__subclasses__()} - {
        primitives.Loop
    }
    every_type = {*kernel_types(), *ODD_FIELDS}
    fields = [t for t in ODD_FIELDS if t is not COMPOSITE]
    primes, extensions = [t for t in fields if t.modulus], [t for t in fields if t.base]
    table = {
        primitives.Map: every_type,
        primitives.Reduce: every_type,
        primitives.MapReduce: [T7, GHASH, *(t for t in fields if t.bit_width >= 128)],
        primitives.Require: [UINT64],
        primitives.SelectBits: FIELDS,
        primitives.SelectElements: FIELDS,
        primitives.Gather: [UINT8],
        primitives.Hash: [UINT8],
        primitives.WordProgram: [UINT32, UINT64],
        primitives.ProductGrid: [GHASH],
        primitives.Observe: [UINT8],
        primitives.Draw: [UINT8],
        primitives.Grind: [UINT8],
        primitives.Butterfly: [GHASH, *primes],
        primitives.Ntt: primes,
        primitives.SparseProduct: primes,
        primitives.Msm: [AFFINE],
    }
    assert set(table) == kernels
    nodes = [*CASES.values(), *TRANSCRIPT_CASES.values(), *GRID_CASES.values()]
    assert {(type(node.primitive), node.dtype) for node in nodes} == {(k, t) for k in table for t in table[k]}

    narrower = dict.fromkeys(["add", "sub"], INTEGERS + ODD_FIELDS)
    narrower |= {"mul": FIELDS + ODD_FIELDS, "inv": (*FIELDS, *fields)}
    narrower |= {"coefficient": [t.base for t in extensions], "combine": extensions}
    narrower |= dict.fromkeys(["shl", "shr"], INTEGERS) | dict.fromkeys(["eq", "lt"], (BIT,))
    loops = [node.primitive for node in CASES.values() if isinstance(node.primitive, primitives.Loop)]
    covered = {(instruction.op, instruction.dtype) for loop in loops for instruction in loop.expr}
    assert covered == {(op, dtype) for op in get_args(Opcode) for dtype in narrower.get(op, every_type)}


def is_sweep(name, case):
    """The other backends compile each case anew, so a second field of one class is left to the full run."""
    repeats_a_path = case.startswith("map_reduce-long") or any(field in case for field in ("bn254", "babybear"))
    return name != "cpu" and repeats_a_path


@pytest.mark.parametrize(
    ("backend", "case"),
    [
        pytest.param(name, case, marks=pytest.mark.full if is_sweep(name, case) else ())
        for name in BACKENDS
        for case in CASES
    ],
    indirect=["backend"],
)
def test_kernel(backend, case):
    assert run_node(backend, CASES[case]) == expected(case)


@pytest.mark.parametrize("case", TRANSCRIPT_CASES)
@pytest.mark.parametrize("name", [name for name in BACKENDS if name == "cpu" or "cupy" in name])
def test_transcript_kernel(name, case):
    assert run_node(usable_backend(name), TRANSCRIPT_CASES[case]) == expected(case)


@pytest.mark.parametrize("window", [pytest.param(w, marks=[pytest.mark.full] * (w > 10)) for w in range(2, 17)])
@pytest.mark.parametrize("dtype", [UINT32, pytest.param(FR, marks=pytest.mark.full)], ids=str)
def test_msm_with_each_window_forced(backend, dtype, window):
    node = msm_edges(dtype, window)
    assert run_node(backend, node) == run_node(ReferenceBackend(1), node)


def test_the_self_tests_answer_is_the_independent_provers():
    assert hashlib.sha256(Prover(file_job(self_test.PROOF_INPUT)).prove()).hexdigest() == self_test.PROOF_SHA256


@pytest.mark.parametrize("length", [1, 300_001, pytest.param(5_000_000, marks=pytest.mark.full)])
def test_file_opening_gives_the_same_bytes_and_verifies(backend, rng, length):
    data = {"data": rng.randbytes(length)}
    result = FILE_OPENING.run(data, backend=backend)
    assert result.proof == FILE_OPENING.run(data, backend="cpu", threads=1).proof
    assert {step.backend for step in result.plan.steps} == {"host", backend.name}
    assert FILE_OPENING.verify(result.proof, backend=backend)["value"] == result.outputs["value"]
    with pytest.raises(proofloom.Rejected, match=r"check '(cap|paths)'"):
        FILE_OPENING.verify(result.proof[:-33] + bytes([result.proof[-33] ^ 1]) + result.proof[-32:], backend=backend)


def select_inputs(rng, n):
    return {"witness": rng.randbytes(16 * n), "weights": integers(rng, GHASH, 128)}


def test_select_commit_open_gives_the_same_bytes_run_after_run(backend, rng):
    pipeline = proofloom.load("select-commit-open")
    program = pipeline.compile({"n": 1500}, backend=backend)
    for _ in range(2):
        inputs = select_inputs(rng, 1500)
        assert program.run(inputs).proof == pipeline.run(inputs, backend="cpu").proof
        program._executor.poison()


@pytest.mark.parametrize(
    "names",
    [("jax", "wgsl", "emulated cupy"), ("cpu", "jax", "wgsl"), ("wgsl", "cpu", "jax"), ("cupy", "jax", "wgsl")],
    ids=str,
)
@pytest.mark.parametrize("shipped", ["file-opening", "select-commit-open"])
def test_backends_mix_in_one_graph(rng, names, shipped):
    backends, text = [usable_backend(name) for name in names], SHIPPED[shipped].read_text()
    for op, pinned in (("commit", backends[1]), ("open", backends[2])):
        text = text.replace(f"op: {op},", f"op: {op}, backend: {pinned.name},")
    for _ in range(2):
        inputs = {"data": rng.randbytes(100_001)} if shipped == "file-opening" else select_inputs(rng, 6000)
        result = proofloom.loads(text).run(inputs, backend=backends)
        assert result.proof == proofloom.load(shipped).run(inputs, backend="cpu").proof
    kernels = {(step.node, step.backend) for step in result.plan.steps if step.op != "copy" and step.backend != "host"}
    folded = {("folded", backends[0].name)} if shipped == "select-commit-open" else set()
    assert (
        kernels == {("commitment", backends[1].name), ("value", backends[2].name), ("point", backends[0].name)} | folded
    )
