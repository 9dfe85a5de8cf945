"""The cpu kernels on words and packed bits, on every instruction path."""

import random
import struct
from functools import cache

import numpy as np
import pytest
from kernel_cases.loops import loop
from kernel_cases.running import bound_launch, interrupt, run_node
from support import cpu_paths_fixture
from test_cpu_backend import PATHS, bulk, constant, select_bits, select_elements

from proofloom.backends.cpu import CpuBackend
from proofloom.backends.reference import ReferenceBackend
from proofloom.engine.graph import layout
from proofloom.engine.graph.node import Node
from proofloom.engine.graph.primitives import Map, ProductGrid, WordOp, WordProgram
from proofloom.engine.types.dtypes import BIT, GHASH, UINT32, UINT64
from proofloom.ops.sumcheck import fold_and_sum, halves_of, last_fold

backends = cpu_paths_fixture(PATHS)
LOAD, STORE, CONSTANT, XOR, AND, ADD, ROTATE = WordOp


def assembled(instructions):
    return b"".join(struct.pack("<4I", *each) for each in instructions)


def random_program(rng, width, inputs, outputs, length=40, registers=6):
    code = [(LOAD, r, r % inputs, 0) for r in range(registers)]
    for output in rng.sample(range(outputs), outputs):
        for _ in range(length // outputs):
            op = rng.choice([LOAD, CONSTANT, XOR, XOR, AND, ADD, ADD, ROTATE, ROTATE])
            target, a, b = (rng.randrange(registers) for _ in range(3))
            if op == LOAD:
                a, b = rng.randrange(inputs), 0
            elif op == CONSTANT:
                b, a = divmod(rng.getrandbits(width), 1 << 32)
            elif op == ROTATE:
                b = rng.randrange(1, width)
            code.append((op, target, a, b))
        code.append((STORE, output, code[-1][1], 0))
    return WordProgram(assembled(code), registers, outputs)


def words(rng, dtype, program, steps, carried, inputs, lanes):
    operands = bulk(rng, dtype, carried, lanes), bulk(rng, dtype, steps, inputs, lanes)
    return Node(program, operands, dtype, (steps, program.outputs, lanes))


def grid(rng, variables, columns):
    a, b = (bulk(rng, GHASH, 1 << variables, columns) for _ in range(2))
    return Node(ProductGrid(), (a, b, bulk(rng, GHASH, columns)), GHASH, (3**variables,))


def cases(rng):
    for dtype in (UINT32, UINT64):
        # Each size of a block, whole and ragged.
        for lanes in (1, 2, 3, 4, 9, 16, 32, 41, 64, 197):
            steps, carried, inputs = rng.choice([(1, 0, 5), (3, 2, 3), (2, 5, 0)])
            program = random_program(rng, dtype.bit_width, 5, 8)
            yield f"words-{dtype}-{lanes}", words(rng, dtype, program, steps, carried, inputs, lanes)
    for variables, columns in [(1, 0), (1, 1), (1, 67), (2, 33), (3, 38), (4, 7), (7, 1)]:
        yield f"grid-{variables}-{columns}", grid(rng, variables, columns)


CASES = dict(cases(random.Random("packed")))


@cache
def by_reference(name):
    return run_node(ReferenceBackend(1), CASES[name])


def test_against_the_reference(backends):
    assert [name for name in CASES for each in backends if run_node(each, CASES[name]) != by_reference(name)] == []


def array_of(view):
    return np.frombuffer(view.source.primitive.data, f"<u{min(view.dtype.bit_width // 8, 8)}")


def test_a_grid_on_threads_is_the_sum_of_its_parts(backends, rng):
    node = grid(rng, 5, 523)
    total = np.zeros(2 * 3**5, np.uint64)
    for first in range(0, 523, 30):
        parts = []
        for view in node.inputs:
            columns = array_of(view).reshape(-1, 523, 2)[:, first : first + 30]
            shape = (*view.shape[:-1], columns.shape[1])
            parts.append(constant(GHASH, shape, columns.tobytes()))
        total ^= np.frombuffer(run_node(backends[0], node.on(tuple(parts))), np.uint64)
    assert run_node(backends[1], node) == total.tobytes()


def bits_of(view):
    data = np.frombuffer(view.source.primitive.data, np.uint8)
    return np.unpackbits(data, bitorder="little")


@pytest.mark.parametrize(("rows", "width"), [(1, 32), (67, 45), (130, 257), (2100, 277), (3, 5003)])
def test_select_bits_on_long_rows(backends, rng, rows, width):
    node = select_bits(rng, GHASH, rows, width)
    bits, values = bits_of(node.inputs[0]).reshape(rows, -1), array_of(node.inputs[1]).reshape(-1, 2)
    wanted = b"".join(np.bitwise_xor.reduce(values[row == 1]).tobytes() for row in bits)
    assert all(run_node(backend, node) == wanted for backend in backends)


@pytest.mark.parametrize(("rows", "width"), [(1, 17), (13, 300), (128, 64), (128, 1301), (2, 131_075)])
def test_select_elements_on_few_rows(backends, rng, rows, width):
    node = select_elements(rng, GHASH, rows, width, 1)
    wanted = np.zeros((2, 8 * width), np.uint64)
    for row, value in zip(
        bits_of(node.inputs[0]).reshape(rows, -1), array_of(node.inputs[1]).reshape(-1, 2, 1), strict=True
    ):
        wanted ^= row * value
    assert all(run_node(backend, node) == wanted.T.tobytes() for backend in backends)


@pytest.mark.parametrize(
    ("shape", "start", "axes"),
    [
        ((128, 256), 0, (1, 0)),
        ((8, 2104), 0, (1, 0)),
        ((1304, 2104), 16, (1, 0)),
        ((136, 67), 3, (1, 0)),
        ((131, 64), 0, (1, 0)),
        ((3, 1, 40, 48), 8, (0, 1, 3, 2)),
        ((40, 3, 2, 48), 0, (1, 3, 2, 0)),
    ],
)
def test_transposing_bits(backends, rng, shape, start, axes):
    whole = bulk(rng, BIT, *shape)
    node = loop(Map, [whole.slice(start, shape[-1], -1).transpose(axes)], [])
    wanted = np.packbits(bits_of(whole).reshape(shape)[..., start:].transpose(axes), bitorder="little").tobytes()
    assert all(run_node(backend, node) == wanted for backend in backends)


@pytest.mark.parametrize(
    ("space", "boxes"),
    [
        ((9, 5), [((4, 5), (5, 0)), ((0, 5), (2, 0)), ((2, 5), (1, 0))]),
        ((9, 5), [((1, 3), (2, 1)), ((1, 1), (2, 4))]),
        ((9, 5), [((4, 5), (0, 0)), ((4, 5), (3, 0))]),
        ((9, 5), [((9, 2), (0, 0)), ((9, 3), (0, 2))]),
        ((4099, 1025), [((2001, 1025), (1, 0)), ((2000, 1025), (2050, 0))]),
    ],
    ids=["gaps", "within a row", "overlapping", "columns", "uncached"],
)
def test_laying_operands_side_by_side(rng, space, boxes):
    parts, wanted = [], np.zeros(space, np.uint32)
    for (rows, columns), (top, left) in boxes:
        whole = bulk(rng, UINT32, rows + 1, columns)
        parts.append((whole.slice(1, rows + 1), (top, left)))
        wanted[top : top + rows, left : left + columns] |= array_of(whole).reshape(-1, columns)[1:]
    assert run_node(CpuBackend(3), layout.assemble(space, parts).source) == wanted.tobytes()


def test_a_round_too_large_for_the_caches(rng):
    table, r = bulk(rng, GHASH, (1 << 21) + 12), bulk(rng, GHASH)
    _, sums = fold_and_sum(halves_of([table]), r, [], lambda lines, _: lines[0].coefficients[:1], GHASH)
    (folded,) = last_fold(halves_of([table]), r)
    pairs = np.frombuffer(run_node(CpuBackend(3), folded.source), np.uint64).reshape(-1, 2, 2)
    wanted = pairs.transpose(1, 0, 2).tobytes() + np.bitwise_xor.reduce(pairs[:, 0]).tobytes()
    assert run_node(CpuBackend(3), sums.source) == wanted


RUNNING_SUM = [(LOAD, 0, 0, 0), (LOAD, 1, 1, 0), (ADD, 0, 0, 1), (STORE, 0, 0, 0)]


def test_the_state_is_carried_between_stretches_of_steps(rng):
    program = WordProgram(assembled([(CONSTANT, 0, 0, 0)] * 20_000 + RUNNING_SUM), 2, 1)
    node = words(rng, UINT32, program, 500, 1, 1, 3)
    state, x = map(array_of, node.inputs)
    assert run_node(CpuBackend(3), node) == (state + np.cumsum(x.reshape(500, 3), 0, np.uint32)).tobytes()


@pytest.mark.parametrize("lanes", [2056, 2057])
def test_an_output_too_large_for_the_caches(rng, lanes):
    code = [(LOAD, 0, 0, 0), (LOAD, 1, 1, 0)]
    for row in range(1024):
        code += [(STORE, row, 0, 0), (ADD, 0, 0, 1)]
    node = words(rng, UINT64, WordProgram(assembled(code), 2, 1024), 1, 0, 2, lanes)
    start, step = array_of(node.inputs[1]).reshape(2, lanes)
    wanted = (start + np.arange(1024, dtype=np.uint64)[:, None] * step).tobytes()
    assert run_node(CpuBackend(3), node) == wanted
    unaligned, launch = bound_launch(CpuBackend(3), node)
    launch()
    assert unaligned.array(node).tobytes() == wanted


def test_a_long_chain_can_be_interrupted(rng):
    program = WordProgram(assembled([(CONSTANT, 0, 0, 0)] * 100_000 + RUNNING_SUM), 2, 1)
    interrupt(bound_launch(CpuBackend(1), words(rng, UINT32, program, 1_000_000, 1, 1, 1))[1])


@pytest.mark.parametrize(
    ("instruction", "fault"),
    [
        ((LOAD, 0, 2, 0), "beyond its inputs"),
        ((LOAD, 3, 0, 0), "beyond its registers"),
        ((STORE, 1, 0, 0), "beyond its outputs"),
        ((STORE, 0, 2, 0), "has not written"),
        ((XOR, 0, 0, 2), "has not written"),
        ((AND, 0, 2**32 - 1, 0), "has not written"),
        ((ROTATE, 0, 3, 1), "has not written"),
        ((ROTATE, 0, 0, 0), "rotates"),
        ((ROTATE, 0, 0, 32), "rotates"),
        ((CONSTANT, 0, 0, 1), "wider than a word"),
        ((7, 0, 0, 0), "unknown operation"),
    ],
)
def test_code_that_strays_is_refused(rng, instruction, fault):
    program = WordProgram(assembled([*RUNNING_SUM, instruction]), 3, 1)
    with pytest.raises(ValueError, match=fault):
        run_node(CpuBackend(1), words(rng, UINT32, program, 1, 1, 1, 1))


@pytest.mark.parametrize(
    ("code", "outputs", "carried", "fault"),
    [
        (assembled(RUNNING_SUM), 2, 1, "leaves an output unwritten"),
        (assembled(RUNNING_SUM), 1, 2, "carries more rows"),
        (assembled(RUNNING_SUM)[:-1], 1, 1, "ends inside an instruction"),
    ],
)
def test_code_that_does_not_fit_is_refused(rng, code, outputs, carried, fault):
    with pytest.raises(ValueError, match=fault):
        run_node(CpuBackend(1), words(rng, UINT32, WordProgram(code, 2, outputs), 2, carried, 1, 1))
