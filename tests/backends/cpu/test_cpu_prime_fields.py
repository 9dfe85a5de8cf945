"""The cpu backend's prime fields, transforms and scalar shortcuts, on every path, against Python integers."""

import random
from functools import cache

import numpy as np
import pytest
from kernel_cases.dense import butterfly_node, ntt_node
from kernel_cases.elements import (
    COMPOSITE,
    FULL_WIDTH,
    INTEGERS,
    ODD_FIELDS,
    SMALL,
    holding,
    noise,
    prime_edges,
    shifted,
)
from kernel_cases.loops import formula_node, loop
from kernel_cases.running import run_node
from test_cpu_backend import PATHS, constant

from proofloom.backends.cpu import CpuBackend
from proofloom.backends.reference import ReferenceBackend
from proofloom.engine.graph import primitives as p
from proofloom.engine.graph.expr import Instruction as I
from proofloom.engine.graph.node import Node
from proofloom.engine.types.dtypes import (
    BIT,
    DTYPES,
    FR,
    GOLDILOCKS,
    T6,
    UINT8,
    UINT32,
    UINT64,
    prime_field,
    root_of_unity,
)

P = GOLDILOCKS.modulus
KOALABEAR = DTYPES["koalabear"]
# The two ends of the small class, and the low end of the wide one.
THREE, LARGEST_SMALL = prime_field("three", 3, generator=2), prime_field("mersenne31", 2**31 - 1, generator=7)
LEAST_WIDE = prime_field("least_wide", 2**31 + 11, generator=2)
PRIMES = (GOLDILOCKS, FR, KOALABEAR, THREE, LARGEST_SMALL, LEAST_WIDE, FULL_WIDTH)


@cache
def backend(path, threads):
    return CpuBackend(threads, PATHS[path])


def assert_everywhere(node, wanted=None, threads=(1, 3)):
    wanted = run_node(ReferenceBackend(1), node) if wanted is None else wanted
    assert [(path, n) for path in PATHS for n in threads if run_node(backend(path, n), node) != wanted] == []


def elements(view):
    """A whole constant, as an array of Python integers."""
    data, size = view.source.primitive.data, view.dtype.bit_width // 8
    values = [int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size)]
    return np.array(values, object).reshape(view.shape)


def packed(dtype, values):
    return holding(dtype, values.shape, list(values.reshape(-1) % dtype.modulus)).source.primitive.data


@pytest.mark.parametrize("dtype", PRIMES, ids=str)
@pytest.mark.parametrize("op", ["add", "sub", "mul"])
def test_operands_and_results_at_the_edges(rng, dtype, op):
    modulus, edges = dtype.modulus, prime_edges(dtype)
    firsts = [*edges[1:], *(1 << bit for bit in range(0, modulus.bit_length() - 1, 8)), rng.randrange(1, modulus)]
    solve = {"add": lambda a, c: c - a, "sub": lambda a, c: a - c, "mul": lambda a, c: c * pow(a, -1, modulus)}[op]
    pairs = [(a, b) for a in firsts for b in [*firsts, *(solve(a, result) % modulus for result in edges)]]
    operands = [holding(dtype, [len(pairs)], column) for column in zip(*pairs, strict=True)]
    assert_everywhere(loop(p.Map, operands, [I(op, dtype, (0, 1))]))
    assert_everywhere(loop(p.Reduce, operands, [I(op, dtype, (0, 1))], kept=1))


@pytest.mark.parametrize("dtype", PRIMES, ids=str)
def test_every_tail(rng, dtype):
    body = [I("inv", dtype, (0,)), I("sub", dtype, (2, 1)), I("add", dtype, (3, 0)), I("mul", dtype, (4, 1))]
    for n in range(1, 18):
        operands = [shifted(rng, dtype, n), noise(rng, dtype, n)]
        assert_everywhere(loop(p.Map, operands, body), threads=[1])
        assert_everywhere(loop(p.Reduce, operands, body, kept=0), threads=[1])


@pytest.mark.parametrize(("dtype", "n"), [(GOLDILOCKS, 9001), (FR, 701), (KOALABEAR, 9001), (FULL_WIDTH, 301)], ids=str)
def test_inverses_among_zeros(rng, dtype, n):
    values = [0] * 600 + [value * (rng.random() < 0.8) for value in elements(noise(rng, dtype, n))]
    wanted = np.array([pow(value, -1, dtype.modulus) if value else 0 for value in values], object)
    node = loop(p.Map, [holding(dtype, wanted.shape, values)], [I("inv", dtype, (0,))])
    assert_everywhere(node, packed(dtype, wanted))


@pytest.mark.parametrize("dtype", [GOLDILOCKS, FR, LARGEST_SMALL], ids=str)
@pytest.mark.parametrize("shape", [(3, 20_011), (67, 601), (3001, 13)], ids=str)
def test_sums_along_rows_and_columns(rng, dtype, shape):
    matrix = noise(rng, dtype, *shape)
    values = elements(matrix)
    for view, array in [(matrix, values), (matrix.transpose(), values.T)]:
        weights = noise(rng, dtype, view.shape[1])
        assert_everywhere(loop(p.Reduce, [view], [], kept=1), packed(dtype, array.sum(1)))
        node = loop(p.Reduce, [view, weights.broadcast(view.shape)], [I("mul", dtype, (0, 1))], kept=1)
        assert_everywhere(node, packed(dtype, array @ elements(weights)))


@pytest.mark.parametrize("dtype", PRIMES, ids=str)
def test_sums_of_the_largest_terms(dtype):
    terms, largest = 200_003, holding(dtype, [3], [dtype.modulus - 1] * 3)
    view = largest.unsqueeze(1).broadcast((3, terms))
    assert_everywhere(loop(p.Reduce, [view], [], kept=1), packed(dtype, np.full(3, -terms, object)))
    node = loop(p.Reduce, [view, view], [I("mul", dtype, (0, 1))], kept=1)
    assert_everywhere(node, packed(dtype, np.full(3, terms, object)))


@pytest.mark.parametrize(
    ("dtype", "offset"),
    [(UINT8, None), (UINT8, 128), (UINT32, 1 << 31), (UINT32, 2**32 - 1), (UINT32, 1 << 32), (UINT64, 1 << 31)],
    ids=str,
)
def test_integers_weighted_in_fr(rng, dtype, offset):
    matrix = noise(rng, dtype, 131, 150)
    values = elements(matrix) - (offset or 0)
    body = [I("convert", FR, (0,)), *([I("const", FR, (), offset), I("sub", FR, (2, 3))] if offset else [])]
    for view, array, order in [(matrix, values, 1), (matrix.transpose(), values.T, -1)]:
        weights = noise(rng, FR, view.shape[1])
        product = I("mul", FR, (len(body) + 1, 1)[::order])
        node = loop(p.Reduce, [view, weights.broadcast(view.shape)], [*body, product], kept=1)
        assert_everywhere(node, packed(FR, array @ elements(weights)))


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_shifts_and_rotations_by_constants(rng, dtype):
    bits, pairs = dtype.bit_width, noise(rng, dtype, 99, 2)
    for up, down in [(1, bits - 1), (bits - 3, 3), (0, bits), (bits, 0), (2, bits - 3), (200, 1)]:
        for other, order in [(0, 1), (0, -1), (1, 1)]:
            body = [I("const", dtype, (), up), I("const", dtype, (), down), I("shl", dtype, (0, 2))]
            body += [I("shr", dtype, (other, 3)), I("or", dtype, (4, 5)[::order])]
            assert_everywhere(loop(p.Map, [pairs.at(0, 1), pairs.at(1, 1)], body), threads=[1])


@pytest.mark.parametrize("dtype", [*INTEGERS, *PRIMES, T6], ids=str)
def test_values_that_are_the_same_everywhere(rng, dtype):
    """Each is read as a scalar, as a tile, and as the result."""
    n = 4096 // (dtype.bit_width // 8) + 5
    operands = [noise(rng, dtype, n), *(noise(rng, dtype).broadcast((n,)) for _ in range(2))]
    for op in ["xor", "and", "or", "add", "sub", "shl", "shr"] if dtype in INTEGERS else ["mul"]:
        body = [I(op, dtype, (1, 2)), I(op, dtype, (0, 3)), I(op, dtype, (3, 4)), I("eq", BIT, (4, 1))]
        body += [I("select", dtype, (6, 2, 5))]
        for length in (1, 2, 5):
            assert_everywhere(loop(p.Map, operands, body[:length]), threads=[1])


def root_of(n, power=1):
    return pow(7, power * (P - 1) // n, P)


def transformed(rows, root, modulus=P):
    """The even and odd halves of all rows are transformed together."""
    count, n = rows.shape
    if n == 1:
        return rows
    halves = transformed(np.concatenate([rows[:, ::2], rows[:, 1::2]]), root * root % modulus, modulus)
    even, odd = halves[:count], halves[count:] * np.array([pow(root, j, modulus) for j in range(n // 2)], object)
    return np.concatenate([even + odd, even - odd], 1) % modulus


@pytest.mark.parametrize(
    ("rows", "layers"),
    [*((11, layers) for layers in range(1, 11)), (9001, 2), (301, 6), (3, 11), (2, 12), (1, 13), (2, 14), (1, 15)],
)
def test_transforms(rng, rows, layers):
    x, root = noise(rng, GOLDILOCKS, rows, 1 << layers), root_of(1 << layers, rng.choice([1, -1, 3, 5]))
    assert_everywhere(ntt_node(x, root), packed(GOLDILOCKS, transformed(elements(x), root)))


@pytest.mark.parametrize("layers", [1, 3, 5, 6, 7, 8, 13])
def test_transforms_whose_results_are_at_the_edges(layers):
    n, rng = 1 << layers, random.Random(layers)
    wanted = np.array([rng.choices(prime_edges(GOLDILOCKS), k=n), [0] * n, [P - 1] * n], object)
    x = transformed(wanted, root_of(n, -1)) * pow(n, -1, P) % P
    assert_everywhere(ntt_node(holding(GOLDILOCKS, x.shape, x.reshape(-1)), root_of(n)), packed(GOLDILOCKS, wanted))


@pytest.mark.parametrize("layers", [7, 12])
def test_transforms_of_the_largest_digits(rng, layers):
    """Sums of up to 64 digits of 24 bits go unreduced. Square waves make those of one output as large as can be."""
    n, root = 1 << layers, root_of(1 << layers, rng.randrange(1, 64, 2))
    largest = [P - 1, P - 2, 2**48 - 1, 0xFFFF_0000_00FF_FFFF]
    x = np.array(
        [[word * (i // period % 2 == 0) for i in range(n)] for word in largest for period in (n, n // 64)], object
    )
    assert_everywhere(
        ntt_node(holding(GOLDILOCKS, x.shape, x.reshape(-1)), root), packed(GOLDILOCKS, transformed(x, root))
    )


def test_transforms_with_every_root_of_a_pass(rng):
    x = noise(rng, GOLDILOCKS, 1, 2048)
    for power in range(1, 64, 2):
        root = root_of(2048, power)
        assert_everywhere(ntt_node(x, root), packed(GOLDILOCKS, transformed(elements(x), root)), threads=[1])


def powers(base, layers):
    """The first 2^layers, as an outer product."""
    shape = (1 << layers // 2, 1 << layers - layers // 2)
    high = holding(GOLDILOCKS, (shape[0], 1), [pow(base, i * shape[1], P) for i in range(shape[0])])
    low = holding(GOLDILOCKS, shape[1:], [pow(base, i, P) for i in range(shape[1])])
    node = loop(p.Map, [high.broadcast(shape), low.broadcast(shape)], [I("mul", GOLDILOCKS, (0, 1))])
    return run_node(backend("portable", 3), node)


@pytest.mark.parametrize(
    ("rows", "layers"),
    [(3, 16), (1, 17), (1, 19), *(pytest.param(*case, marks=pytest.mark.full) for case in [(2, 20), (1, 22), (1, 24)])],
)
def test_long_transforms_of_geometric_rows(rng, rows, layers):
    """Element j of the transform of the powers of g is (g^n - 1) / (g root^j - 1)."""
    n, root, ratios = 1 << layers, root_of(1 << layers), [rng.randrange(P) for _ in range(rows)]
    x = constant(GOLDILOCKS, (rows, n), b"".join(powers(ratio, layers) for ratio in ratios))
    table = b"".join(powers(root_of(2 << level), level) for level in range(layers))
    twiddles = constant(GOLDILOCKS, (n,), table[:8] + table)

    columns = [holding(GOLDILOCKS, (rows, 1), each) for each in (ratios, [pow(g, n, P) - 1 for g in ratios])]
    operands = [view.broadcast(x.shape) for view in (*columns, constant(GOLDILOCKS, (n,), powers(root, layers)))]
    body = [I("mul", GOLDILOCKS, (0, 2)), I("const", GOLDILOCKS, (), 1), I("sub", GOLDILOCKS, (3, 4))]
    body += [I("inv", GOLDILOCKS, (5,)), I("mul", GOLDILOCKS, (6, 1))]
    wanted = run_node(backend("portable", 3), loop(p.Map, operands, body))
    assert_everywhere(Node(p.Ntt(root), (x, twiddles), GOLDILOCKS, x.shape), wanted, threads=(1, 9))


@pytest.mark.parametrize("field", [FULL_WIDTH, LEAST_WIDE, COMPOSITE], ids=str)
@pytest.mark.parametrize("integer", [0, 2**32 - 1])
def test_the_extreme_integers_weighted_in_any_wide_field(field, integer):
    k, offset = 5000, 2**30
    operands = [holding(t, (), [x]).broadcast((k,)) for t, x in [(UINT32, integer), (field, field.modulus - 1)]]
    node = formula_node(p.Reduce, operands, lambda x, y: (x.to(field) - offset) * y, kept=0)
    assert_everywhere(node, packed(field, np.array([k * (offset - integer)], object)))


@pytest.mark.parametrize("field", [t for t in ODD_FIELDS if t.base], ids=str)
def test_sums_in_an_extension(rng, field):
    a, b = noise(rng, field, 3, 301), noise(rng, field, 3, 301)
    for operands in ([a, b], [a.transpose(), b.transpose()]):
        for kept in (0, 1):
            assert_everywhere(formula_node(p.Reduce, operands, lambda x, y: x * y * 5 + x, kept=kept))
    assert_everywhere(loop(p.Map, [a], [], (4, 400), ((1, 7),)))


def by_layers(node):
    """A Butterfly from its definition, on arrays of Python integers."""
    (x, twiddles), (n, lanes), modulus = node.inputs, node.shape, node.dtype.modulus
    layers, first_row = node.primitive.layers, node.primitive.first_row
    out = np.zeros((n >> layers, lanes << layers), object)
    out[:, : x.size] = elements(x.source.view)[x.offset :]
    for t in reversed(range(layers)):
        pairs = out.reshape(n >> t + 1, 2, lanes << t)
        product = pairs[:, 1] * elements(twiddles)[first_row >> t + 1 :][: len(pairs), None]
        out = np.stack([pairs[:, 0] + product, pairs[:, 0] - product], 1) % modulus
    return packed(node.dtype, out)


@pytest.mark.parametrize(
    ("field", "case"),
    [
        *((LARGEST_SMALL, (8, lanes, 3, 16, 8)) for lanes in range(1, 18)),
        (KOALABEAR, (100, 1100, 7, 128, 0)),
        (GOLDILOCKS, (16, 8201, 4, 16, 32)),
        (GOLDILOCKS, (9, 8201, 4, 16, 32)),
        (FULL_WIDTH, (30, 601, 5, 32, 0)),
    ],
    ids=str,
)
def test_butterflies(rng, field, case):
    node = butterfly_node(rng, field, *case)
    assert_everywhere(node, by_layers(node))


@pytest.mark.parametrize(
    ("field", "rows", "n"),
    [
        *((KOALABEAR, rows, n) for rows, n in [(1, 2), (2100, 2), (67, 32), (35, 128), (3, 2048), (1, 1 << 16)]),
        (SMALL, 5, 256),
        (FULL_WIDTH, 11, 4),
        (FR, 1, 8192),
    ],
    ids=str,
)
def test_transforms_in_any_field(rng, field, rows, n):
    x, root = noise(rng, field, rows, n), pow(root_of_unity(field, n), -3, field.modulus)
    assert_everywhere(ntt_node(x, root), packed(field, transformed(elements(x), root, field.modulus)))
