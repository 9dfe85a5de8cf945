"""Tiling: at tiny buffer limits, every graph gives the bytes and the errors that it gives whole."""

import random
from collections import Counter
from dataclasses import replace
from functools import reduce
from math import prod
from operator import xor

import numpy as np
import pytest
from kernel_cases import CASES, expected
from kernel_cases.elements import holding
from kernel_cases.loops import loop
from kernel_cases.running import run_node
from support import usable_backend

import proofloom
from proofloom.backends import CATALOG
from proofloom.backends.cpu import CpuBackend
from proofloom.backends.reference import ReferenceBackend
from proofloom.engine.devices.catalog import Entry, Selection
from proofloom.engine.graph import algebra, layout
from proofloom.engine.graph import primitives as p
from proofloom.engine.graph.expr import Instruction as I
from proofloom.engine.graph.formula import Reusable
from proofloom.engine.graph.graph import Graph
from proofloom.engine.graph.loops import constant, mapped, stored_and_summed
from proofloom.engine.graph.node import Node, View
from proofloom.engine.planning.compiler import compile_graph
from proofloom.engine.planning.passes.tiling import largest_buffer, tile
from proofloom.engine.running.executor import Executor
from proofloom.engine.types.dtypes import AFFINE, BIT, GHASH, T5, UINT8, UINT32, UINT64, kernel_types

MIB = 1 << 20
FIELD = "binary_field_ghash"


class Limited(CpuBackend):
    def __init__(self, max_buffer_bytes):
        super().__init__(1)
        self.max_buffer_bytes = max_buffer_bytes

    def compile(self, nodes, memory):
        for node in nodes:
            assert largest_buffer(node) <= self.max_buffer_bytes
            for view in node.inputs:
                last = view.offset + sum((n - 1) * step for n, step in zip(view.shape, view.strides, strict=True))
                assert not view.size or 0 <= view.offset <= last < 8 * view.source.nbytes // view.dtype.bit_width
                assert view.is_dense or isinstance(node.primitive, p.Loop)
        return super().compile(nodes, memory)


class LimitedDevice(Limited):
    """With memory of its own, so that pieces are uploaded and downloaded."""

    device = "small"


def computed(node, backend):
    compiled = compile_graph(Graph({"out": node.view}), ["out"], Selection(CATALOG, backend, 1))
    executor = Executor(compiled.schedule, compiled.estimates)
    executor.poison()
    return executor.run({})["out"].tobytes()


def bulk(rng, dtype, *shape):
    return constant(dtype, shape, rng.randbytes(dtype.buffer_size(prod(shape))))


def splits_at(node, limit):
    """A hash row and a pair of points are never split. A transform in hundreds of pieces only takes long."""
    match node.primitive:
        case p.Hash():
            return node.inputs[0].shape[1] <= limit
        case p.Msm():
            return AFFINE.buffer_size(2) <= limit
        case p.Ntt():
            return node.inputs[1].nbytes <= 8 * limit
    return True


@pytest.mark.parametrize("limit", [128, 200, 1024])
def test_kernel_cases(limit):
    for name, node in CASES.items():
        if splits_at(node, limit):
            assert computed(node, Limited(limit)) == expected(name), name


def random_view(rng, source, dtype, shape):
    """Dense, permuted, stepped, broadcast or overlapping, anywhere in the buffer."""
    capacity = 8 * source.nbytes // dtype.bit_width
    while True:
        strides, step = [0] * len(shape), rng.choice([1, 1, 2, 5])
        for axis in rng.sample(range(len(shape)), len(shape)) if rng.random() < 0.5 else reversed(range(len(shape))):
            if rng.random() < 0.85:
                strides[axis] = step
                step = max(1, step * shape[axis] + rng.choice([0, 0, 0, 3, -1]))
        reach = sum(max(extent - 1, 0) * stride for extent, stride in zip(shape, strides, strict=True))
        if reach < capacity:
            return View(source, dtype, shape, tuple(strides), rng.choice([0, rng.randrange(capacity - reach)]))


def random_loop(rng, sources):
    dtype = rng.choice(
        [kind for kind in kernel_types() if kind.characteristic <= 2]
    )  # random bits are not all elements
    rank = rng.randint(1, 3)
    longest = round((8000 / dtype.bit_width) ** (1 / rank) * 1.5)
    space = tuple(rng.choice([1, rng.randint(2, longest), rng.randint(2, longest)]) for _ in range(rank))
    operands, starts = [], []
    for _ in range(rng.choice([1, 2, 3, 9])):
        shape = space if rng.random() < 0.7 else tuple(rng.randint(0, extent) for extent in space)
        operands.append(random_view(rng, rng.choice(sources), dtype, shape))
        starts.append(tuple(rng.randint(0, whole - part) for whole, part in zip(space, shape, strict=True)))
    count = len(operands)
    body = [I("const", dtype, (), rng.getrandbits(dtype.bit_width))]
    body += [I("xor", dtype, (i, count + i)) for i in range(count)]
    kind = rng.choice([p.Map, p.Map, p.Reduce])
    more = {"kept": rng.randint(0, rank)} if kind is p.Reduce else {}
    return loop(kind, operands, body, space, tuple(starts), **more)


def random_kernel(rng):
    """On buffers that are given whole, and on buffers that are computed in pieces."""

    def operand(dtype, *shape):
        skipped = rng.choice([0, 0, 1, 7])
        data = bulk(rng, dtype, prod(shape) + skipped)
        return (layout.copy(data) if rng.random() < 0.5 else data).slice(skipped, data.size).reshaped(shape)

    n, k, field = rng.choice([1, 3, 40, 129]), rng.choice([1, 3, 16, 50]), rng.choice([T5, GHASH])
    match rng.randrange(9):
        case 0:
            return algebra.select_bits(operand(UINT8, n, k), operand(field, 8 * k)).source
        case 1:
            return algebra.select_elements(operand(UINT8, n, k), operand(field, n, rng.choice([1, 3]))).source
        case 2:
            return algebra.sha256(operand(UINT8, n, k), b"\1").source
        case 3:
            n, width, count = rng.choice([(n, k, 5), (min(n, 40), k, 70), (5, 300, 3), (1, 300, 1)])
            indices = holding(rng.choice([UINT32, UINT64]), [count], [rng.randrange(n + 2) for _ in range(count)])
            return Node(p.Gather(), (operand(UINT8, n, width), indices), UINT8, (count, width))
        case 4:
            layers, lanes = rng.randrange(6), rng.choice([1, 2, 3, 19])
            rows, first_row = rng.randint(1, 3) << layers, rng.choice([0, 1, 37]) << layers
            x = operand(GHASH, rng.randint(0, 1 << layers), lanes)
            twiddles = operand(GHASH, (first_row + rows) // 2)
            return Node(p.Butterfly(layers, first_row), (x, twiddles), GHASH, (rows, lanes))
    odd_bits = layout.copy(bulk(rng, BIT, 3, rng.randint(9000, 12000)))
    return random_loop(rng, [operand(UINT8, 5000).source, operand(GHASH, 3, 100).source, odd_bits.source])


@pytest.mark.parametrize("seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.full) for seed in range(4, 40))])
def test_random_kernels(seed):
    rng = random.Random(seed)
    for number in range(50):
        node, backend = random_kernel(rng), rng.choice([Limited, LimitedDevice])(rng.choice([128, 250, 512, 1000]))
        assert computed(node, backend) == run_node(CpuBackend(1), node), number


@pytest.mark.parametrize("shape", [(6000,), (2, 3000), (1, 60, 100), (3000, 2)])
@pytest.mark.parametrize("failing", [[], [0], [5999], [1023, 1024], [2999, 3000, 5000], [4097, 4500]])
def test_require_gives_the_lowest_failing_index(shape, failing):
    holds = np.ones(6000, np.uint8)
    holds[failing] = 0
    in_order = constant(UINT8, shape, holds.tobytes())
    transposed = constant(UINT8, shape[::-1], holds.reshape(shape).T.tobytes()).transpose()
    for view in (in_order, transposed):
        node = loop(p.Require, [view], [I("convert", BIT, (0,))])
        assert int.from_bytes(computed(node, Limited(1024)), "little") == min(failing, default=p.HOLDS)


def test_a_copy_of_some_bits_leaves_its_spare_bits_zero():
    ones = constant(BIT, [4000], b"\xff" * 500)
    assert computed(layout.copy(ones.slice(0, 3001)).source, Limited(128)) == b"\xff" * 375 + b"\1"


@pytest.mark.parametrize("field", [field for field in kernel_types() if field.modulus], ids=str)
@pytest.mark.parametrize(("rows", "layers", "blocks", "lanes"), [(19, 5, 2, 3), (64, 6, 1, 1), (2, 2, 3, 19)])
def test_a_butterfly_in_a_prime_field(rng, field, rows, layers, blocks, lanes):
    def elements(*shape):
        return holding(field, shape, [rng.randrange(field.modulus) for _ in range(prod(shape))])

    first_row, count = 3 << layers, blocks << layers
    operands = elements(rows, lanes), elements((first_row + count) // 2)
    node, limited = Node(p.Butterfly(layers, first_row), operands, field, (count, lanes)), ReferenceBackend(1)
    limited.max_buffer_bytes = 128
    assert computed(node, limited) == run_node(ReferenceBackend(1), node)


def test_a_graph_that_fits_is_left_alone():
    graph = Graph({"out": CASES["reduce-dot"].view})
    assert tile(graph, MIB) is graph


@pytest.mark.parametrize(
    ("length", "backend"),
    [(65536, Limited(8192)), (65536, LimitedDevice(2048)), (50001, LimitedDevice(5000)), (4097, Limited(1024))],
)
def test_file_opening(length, backend):
    pipeline, inputs = proofloom.load("file-opening"), {"data": random.Random(length).randbytes(length)}
    proof = pipeline.run(inputs, backend=backend).proof
    assert proof == pipeline.run(inputs, backend="cpu").proof
    pipeline.verify(proof, backend=backend)


@pytest.mark.parametrize("count", [4096, 3001])
def test_select_commit_open(count):
    rng, pipeline = random.Random(count), proofloom.load("select-commit-open")
    public = {"weights": tensor(rng, FIELD, 128)}
    inputs = {"witness": tensor(rng, FIELD, count), **public}
    proof = pipeline.run(inputs, backend=LimitedDevice(4096)).proof
    assert proof == pipeline.run(inputs, backend="cpu").proof
    pipeline.verify(proof, public)


def tensor(rng, name, *shape):
    dtype = proofloom.dtype(name)
    data = rng.getrandbits(prod(shape) * dtype.bit_width).to_bytes(dtype.buffer_size(prod(shape)), "little")
    return proofloom.Tensor(dtype, shape, np.frombuffer(data, np.uint8))


def pipeline_of(inputs, **nodes):
    declared = {name: {"dtype": x.dtype.name, "shape": list(x.shape)} for name, x in inputs.items()}
    tree = {"version": 1, "name": "tiled", "inputs": declared, "nodes": nodes, "outputs": ["out"]}
    return proofloom.Pipeline.from_dict(tree)


def indices(values):
    return proofloom.Tensor(UINT32, (len(values),), np.array(values, np.uint32).view(np.uint8))


def op_cases(rng):
    for dtype in ("bool", "uint4", "float6_e2m3", "uint16", FIELD):
        yield "transpose", {}, [tensor(rng, dtype, 67, 45)]
        yield "concat", {"axis": 1}, [tensor(rng, dtype, 31, width) for width in (50, 3, 77)]
        yield "gather", {}, [tensor(rng, dtype, 131, 3), indices([rng.randrange(131) for _ in range(40)])]
        yield "pad", {"shape": [70, 71]}, [tensor(rng, dtype, 67, 45)]
    yield "matmul", {}, [tensor(rng, FIELD, 13, 21), tensor(rng, FIELD, 21, 17)]
    yield "unpack", {}, [tensor(rng, "uint32", 1000)]
    yield "slice", {"start": 3, "stop": 9001}, [tensor(rng, "bool", 10000)]
    yield "sum", {"axis": 0}, [tensor(rng, FIELD, 40, 50)]
    yield "eq_table", {}, [tensor(rng, FIELD, 9)]
    yield "mle_eval", {}, [tensor(rng, FIELD, 700), tensor(rng, FIELD, 10)]
    yield "bit_transpose", {}, [tensor(rng, FIELD, 128)]


@pytest.mark.parametrize(("op", "attributes", "operands"), list(op_cases(random.Random(0))))
def test_ops(op, attributes, operands):
    inputs = dict(zip("abc", operands, strict=False))
    pipeline = pipeline_of(inputs, out={"op": op, "inputs": list(inputs), "with": attributes})
    whole, split = (pipeline.run(inputs, backend=backend).outputs["out"] for backend in ("cpu", LimitedDevice(300)))
    assert split.tobytes() == whole.tobytes()


def test_a_failed_requirement_has_the_same_message():
    inputs = {"x": tensor(random.Random(0), "uint8", 9), "at": indices([*[1] * 700, 9, *[2] * 200, 10])}
    pipeline = pipeline_of(inputs, out={"op": "gather", "inputs": ["x", "at"]})
    messages = set()
    for backend in ("cpu", Limited(256)):
        with pytest.raises(proofloom.InputError, match="700") as raised:
            pipeline.run(inputs, backend=backend)
        messages.add(str(raised.value))
    assert len(messages) == 1


def test_a_long_message_is_refused_with_a_remedy_that_works():
    inputs = {"x": tensor(random.Random(0), FIELD, 100)}
    nodes = {
        "square": {"op": "mul", "inputs": ["x", "x"]},
        "bytes": {"op": "bitcast", "inputs": ["square"], "with": {"dtype": "uint8"}},
        "flat": {"op": "reshape", "inputs": ["bytes"], "with": {"shape": [-1]}},
    }
    digest = {"op": "sha256", "inputs": ["flat"]}
    with pytest.raises(proofloom.ResourceError, match=r"node 'out' hashes 1600 bytes.*`backend: cpu`"):
        pipeline_of(inputs, **nodes, out=digest).run(inputs, backend=Limited(256))

    pinned = pipeline_of(inputs, **nodes, out={**digest, "backend": "reference"})
    result = pinned.run(inputs, backend=LimitedDevice(256))
    assert result.outputs["out"].tobytes() == pinned.run(inputs, backend="cpu").outputs["out"].tobytes()
    steps = Counter((step.node, step.primitive, step.backend) for step in result.plan.steps)
    assert steps["square", "map", "cpu"] == 7
    assert steps["out", "hash", "reference"] == 1


def test_only_kernels_of_the_limited_backend_are_split():
    inputs = {"x": tensor(random.Random(0), FIELD, 64)}
    pipeline = pipeline_of(
        inputs,
        square={"op": "mul", "inputs": ["x", "x"], "backend": "reference"},
        out={"op": "mul", "inputs": ["square", "x"], "backend": "cpu"},
    )
    result = pipeline.run(inputs, backend=["reference", LimitedDevice(256)])
    assert result.outputs["out"].tobytes() == pipeline.run(inputs).outputs["out"].tobytes()
    maps = Counter((step.node, step.backend) for step in result.plan.steps if step.primitive == "map")
    assert maps == {("square", "reference"): 1, ("out", "cpu"): 4}


def test_auto_never_gives_an_accelerator_too_large_a_buffer(monkeypatch):
    class Accelerator(LimitedDevice):
        name = "accelerator"
        is_accelerator = True

    rates = replace(CATALOG["cpu"].rates, start_up=0.0, products=1e13, bytes_hashed=1e12, copy_latency=1e-6)
    catalog = {"cpu": CATALOG["cpu"], "accelerator": Entry(lambda _: Accelerator(8192), rates, may_accelerate=True)}
    pipeline, inputs = proofloom.load("file-opening"), {"data": random.Random(0).randbytes(65536)}
    whole = pipeline.run(inputs, backend="cpu")
    monkeypatch.setattr(proofloom.Pipeline, "_backends", catalog)
    split = pipeline.run(inputs)
    assert split.proof == whole.proof
    assert {"cpu", "accelerator"} <= {step.backend for step in split.plan.steps}


@pytest.mark.parametrize(("name", "unit"), [("file-opening", 1), ("select-commit-open", 16)])
def test_steps_grow_about_linearly_and_inputs_are_uploaded_in_place(name, unit):
    def steps(nbytes, limit):
        backend = LimitedDevice(limit)
        return proofloom.load(name).compile({"n": nbytes // unit}, backend=backend, memory_limit=1 << 50).plan.steps

    for pieces in (8, 64):
        nbytes = pieces * 128 * MIB
        split = steps(nbytes, 128 * MIB)
        assert len(split) - len(steps(nbytes, None)) < 50 * pieces
        assert not {"cut", "join"} & {step.primitive for step in split}


@pytest.mark.full
@pytest.mark.parametrize("name", ["jax", "wgsl", "emulated cupy"])
def test_other_backends_run_split_graphs(name, monkeypatch):
    backend, pipeline = usable_backend(name), proofloom.load("file-opening")
    monkeypatch.setattr(backend, "max_buffer_bytes", 16384)
    inputs = {"data": random.Random(0).randbytes(50001)}
    assert pipeline.run(inputs, backend=backend).proof == pipeline.run(inputs, backend="cpu").proof


@pytest.mark.full
def test_a_codeword_larger_than_a_webgpu_binding():
    backend, pipeline = usable_backend("wgsl"), proofloom.load("file-opening")
    inputs = {"data": np.random.default_rng(0).bytes(65 * MIB + 1)}
    whole = pipeline.run(inputs, backend="cpu")
    assert max(step.bytes for step in whole.plan.steps) > backend.max_buffer_bytes
    assert pipeline.run(inputs, backend=backend).proof == whole.proof


@pytest.mark.parametrize("name", ["wgsl", "emulated cupy"])
def test_a_backend_takes_a_loop_over_any_number_of_buffers(rng, name):
    tables = [bulk(rng, GHASH, 5) for _ in range(9)]

    def formula(*terms):
        total = reduce(xor, terms)
        return [total], [total * terms[0]]

    _, sums = stored_and_summed(Reusable(formula), tables)
    for node in (sums.source, mapped(lambda *terms: reduce(xor, terms), GHASH, *tables).source):
        assert computed(node, usable_backend(name)) == run_node(ReferenceBackend(1), node)
