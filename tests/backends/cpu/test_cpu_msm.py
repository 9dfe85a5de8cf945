"""The cpu backend's Msm against arkworks. Bases are known multiples of the generator, so a row's answer is one too."""

import ctypes
import platform
import random
from functools import cache
from operator import mul

import pytest
from kernel_cases import CASES, expected
from kernel_cases.elements import INTEGERS, holding
from kernel_cases.running import bound_launch, interrupt, run_node
from py_arkworks_bls12381 import G1Point, Scalar
from support import cpu_paths_fixture

from proofloom.backends.cpu import CpuBackend
from proofloom.engine.graph import primitives as p
from proofloom.engine.graph.node import Node
from proofloom.engine.types.dtypes import AFFINE, FR, UINT8, UINT32, UINT64

PATHS = {
    "portable": (),
    "FMA": ("avx2",),
    "ADX": ("avx2", "adx"),
    "IFMA": ("avx2", "adx", "avx512", "ifma"),
    "NEON": ("neon",),
}
R = FR.modulus
Z = -0xD201000000010000
P = (Z - 1) ** 2 * R // 3 + Z
FROM_MONTGOMERY = pow(2, -384, P)
_LOGARITHMS = random.Random("bases")
UNRELATED = [_LOGARITHMS.randrange(R) for _ in range(300)]
BASES = {
    "unrelated": lambda rng: rng.choice(UNRELATED),
    "equal": lambda rng: 7,
    "opposite": lambda rng: rng.choice((7, -7)),
    "identity": lambda rng: 0,
    "colliding": lambda rng: rng.randint(-4, 4),
}


backends = cpu_paths_fixture(PATHS)


@cache
def point_bytes(logarithm):
    return bytes((G1Point() * Scalar(logarithm % R)).to_xy_bytes_le()) if logarithm % R else bytes(96)


def msm(dtype, scalars, logarithms, signed=False, window=0):
    """The node and its bytes. `logarithms` is one list for all rows, or a list for each."""
    shape, is_shared = (len(scalars), len(scalars[0])), isinstance(logarithms[0], int)
    order = dtype.modulus or 1 << dtype.bit_width
    values = holding(dtype, shape, [scalar % order for row in scalars for scalar in row])
    lists = [logarithms] if is_shared else logarithms
    data = b"".join(point_bytes(k) for row in lists for k in row)
    bases = Node(p.Constant(data), (), AFFINE, shape[is_shared:]).view
    sums = (sum(map(mul, row, lists[index % len(lists)])) % R for index, row in enumerate(scalars))
    return Node(p.Msm(signed, window), (values, bases), AFFINE, shape[:1]), b"".join(map(point_bytes, sums))


def check(backends, *arguments, **options):
    node, answer = msm(*arguments, **options)
    for backend in backends:
        assert run_node(backend, node) == answer


def table(rows, columns, draw):
    return [[draw() for _ in range(columns)] for _ in range(rows)]


def bases(rng, count, kind="unrelated"):
    return [BASES[kind](rng) for _ in range(count)]


def weights(rng, rows, columns):
    """Like a model's: small but for a few, and padded with zeros."""
    values = table(rows, columns, lambda: round(rng.gauss(0, 8000 if rng.random() < 0.99 else 100_000)))
    for row in values[1::2]:
        row[columns // 2 :] = [0] * (columns - columns // 2)
    return values


def test_shared_cases(backends):
    for name in CASES:
        if name.startswith("msm"):
            assert all(run_node(backend, CASES[name]) == expected(name) for backend in backends), name


@pytest.mark.parametrize("window", range(2, 17))
def test_each_window(backends, rng, window):
    half = 1 << window - 1
    edges = [sign * (half << shift) + step for sign in (1, -1) for shift in (0, 1, window) for step in (-1, 0, 1)]
    wide = [R // 2, R // 2 + 1, *(rng.randrange(R) for _ in edges[2:])]
    check(backends, FR, [edges, wide], UNRELATED[: len(edges)], window=window)
    check(backends, UINT32, weights(rng, 40, 30), bases(rng, 30), signed=True, window=window)


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integers_at_their_bounds(backends, rng, dtype, signed):
    low = -signed << dtype.bit_width - 1
    high = low + (1 << dtype.bit_width) - 1
    scalars = table(35, 20, lambda: rng.choice((low, low + 1, high, 0, 1, rng.randint(low, high))))
    check(backends, dtype, scalars, bases(rng, 20), signed)
    check(backends, dtype, scalars[:2], bases(rng, 20), signed)


@pytest.mark.parametrize("kind", BASES)
@pytest.mark.parametrize(("rows", "columns"), [(1, 5000), (70, 40)])
def test_degenerate_batches(backends, rng, kind, rows, columns):
    logarithms = bases(rng, columns, kind)
    for draw in (lambda: 1, lambda: -0x1234, lambda: rng.randint(-3, 3), lambda: rng.randint(-40_000, 40_000)):
        check(backends, UINT32, table(rows, columns, draw), logarithms, signed=True)


@pytest.mark.parametrize("rows", [1, 31, 32, 33, 1025])
@pytest.mark.parametrize("kind", ["unrelated", "colliding"])
def test_sums_and_differences_of_pairs(backends, rng, rows, kind):
    logarithms = [bases(rng, 2, kind) for _ in range(rows)]
    check(backends, UINT8, table(rows, 2, lambda: rng.choice((1, -1))), logarithms, signed=True)


@pytest.mark.parametrize("rows", [3, 130])
def test_scalar_multiplications(backends, rng, rows):
    scalars = table(rows, 1, lambda: rng.choice((0, 1, R - 1, rng.randrange(R), rng.randrange(R))))
    check(backends, FR, scalars, [bases(rng, 1) for _ in range(rows)])
    check(backends, FR, scalars, [1])


@pytest.mark.parametrize(("rows", "columns", "bits"), [(2, 513, 255), (40, 64, 128)])
def test_wide_scalars(backends, rng, rows, columns, bits):
    check(backends, FR, table(rows, columns, lambda: rng.getrandbits(bits)), bases(rng, columns))


def test_scalars_at_the_bounds_of_their_halves(backends, rng):
    quotients = (0, 1, 2, 1 << 64, Z**2 // 2 - 1, rng.randrange(Z**2 // 2))
    middles = [q * Z**2 + s for q in quotients for s in (0, Z**2 // 2)] + [1 << 64, 1 << 127, 1 << 128, R // 2]
    scalars = [[sign * middle + step] for middle in middles for sign in (1, -1) for step in (-1, 0, 1)]
    check(backends, FR, scalars, UNRELATED[:1])
    check(backends, FR, scalars, [bases(rng, 1) for _ in scalars])


@pytest.mark.parametrize("columns", [15_001, 15_002, 15_003])
def test_halves_of_a_scalar_in_separate_tasks(backends, rng, columns):
    check(
        backends, FR, table(1, columns, lambda: rng.choice((1, -1)) + rng.choice((1, -1)) * Z**2), bases(rng, columns)
    )


def test_a_row_too_long_to_halve(backends, rng):
    scalars = [0, R // 2, R // 2 + 1, R - 1] + [rng.randrange(R) * (index % 500 == 0) for index in range(1 << 16)]
    check(backends, FR, [scalars], bases(rng, len(scalars)))


def extreme_coordinate(rng):
    """Its Montgomery form is next to 0 or p, or has pieces at their bounds, in the width of some path's pieces."""
    width = rng.choice((48, 48, 52, 64))
    pieces = [0, 1, (1 << width - 1) - 1, 1 << width - 1, (1 << width - 1) + 1, (1 << width) - 1]
    pieces = rng.sample(pieces, rng.choice((1, 1, 6)))
    patterned = sum(rng.choice(pieces) << shift for shift in range(0, 384, width)) % (1 << 380)
    form = rng.choice((patterned, patterned, P // 2, 0, 1 << rng.randrange(380))) + rng.choice((0, 0, 1, -1))
    return rng.choice((1, 1, -1)) * form * FROM_MONTGOMERY % P


def extreme_sum(rng):
    """Two points and their sum. No formula holds the curve's constant, so they may lie on any curve like it."""
    while True:
        x, y, u, v, slope = (extreme_coordinate(rng) for _ in range(5))
        kind = rng.choice(("terms", "tangent", "slope", "sum"))
        if kind == "sum":
            y, u = (slope * (x - u) - v) % P, (slope**2 - x - u) % P
        if kind == "tangent":
            u, v = x, y
        elif kind != "terms":
            v = (y + slope * (u - x)) % P
        if y and v and (u != x or kind == "tangent"):
            slope = 3 * x**2 * pow(2 * y, -1, P) if u == x else (v - y) * pow(u - x, -1, P)
            sum_x = (slope**2 - x - u) % P
            if sum_y := (slope * (x - sum_x) - y) % P:
                return (x, y, u, v), (sum_x, sum_y)


def extreme_sums(rng, rows):
    terms, sums = zip(*(extreme_sum(rng) for _ in range(rows)), strict=True)
    signs = [rng.choice((1, -1)) for _ in terms]
    terms = [(x, y, u, sign * v % P) for (x, y, u, v), sign in zip(terms, signs, strict=True)]
    data, answer = (b"".join(n.to_bytes(48, "little") for row in side for n in row) for side in (terms, sums))
    scalars = holding(UINT8, (rows, 2), [n % 256 for sign in signs for n in (1, sign)])
    return Node(p.Msm(True), (scalars, Node(p.Constant(data), (), AFFINE, (rows, 2)).view), AFFINE, (rows,)), answer


@pytest.mark.parametrize("rows", [2000, pytest.param(200_000, marks=pytest.mark.full)])
def test_coordinates_at_the_bounds_of_their_pieces(backends, rng, rows):
    node, answer = extreme_sums(rng, rows)
    assert run_node(backends[0], node) == answer


@pytest.mark.parametrize(("rows", "columns"), [(1, 3000), (50, 200)])
def test_an_outlier_among_small_field_elements(backends, rng, rows, columns):
    scalars = weights(rng, rows, columns)
    scalars[-1][-1] = R // 3
    check(backends, FR, scalars, bases(rng, columns))


@pytest.mark.parametrize("rows", [4, 80])
def test_junk_stays_in_its_own_rows(backends, rng, rows):
    """A verifier computes before it reads its checks, and rows share inversions, which one zero would spoil."""
    node, answer = msm(FR, table(rows, 6, lambda: rng.randrange(R)), [bases(rng, 6) for _ in range(rows)])

    def spoiled(view, size, junk):
        data, count = bytearray(view.source.primitive.data), view.nbytes // rows // size
        for row in range(1, rows, 2):
            elements = (rng.choice(junk).to_bytes(size, "little") for _ in range(count))
            data[row * count * size : (row + 1) * count * size] = b"".join(elements)
        return Node(p.Constant(bytes(data)), (), view.dtype, view.shape).view

    scalars = spoiled(node.inputs[0], 32, (1, R, R + 1, 1 << 255, 2**256 - 1))
    points = spoiled(node.inputs[1], 48, (0, 1, 2, P - 1, P, P + 1, 2 * P, 2**384 - 1))
    for backend in backends:
        result = run_node(backend, Node(node.primitive, (scalars, points), AFFINE, (rows,)))
        assert all(result[at : at + 96] == answer[at : at + 96] for at in range(0, len(answer), 2 * 96))


def test_rows_of_zeros(backends, rng):
    check(backends, UINT64, [[0] * 9] * 40, bases(rng, 9))
    check(backends, UINT64, [[0] * 9] * 39 + [[5] * 9], bases(rng, 9))


@pytest.mark.parametrize(("rows", "columns"), [(17_000, 1), (3, 50_000)])
def test_rows_in_several_slabs(backends, rng, rows, columns):
    scalars = table(rows, columns, lambda: rng.randint(-2, 2))
    check(backends, UINT8, scalars, [bases(rng, columns, "colliding") for _ in range(rows)], signed=True)
    check(backends, UINT8, scalars, bases(rng, columns, "colliding"), signed=True)


@pytest.mark.parametrize("direction", [1, 2, 3])
def test_the_hosts_rounding_mode_is_neither_used_nor_changed(backends, rng, direction):
    node, answer = extreme_sums(rng, 500)
    c, mode = ctypes.CDLL(None), direction << (10 if platform.machine() == "x86_64" else 22)
    try:
        assert c.fesetround(mode) == 0
        assert run_node(backends[0], node) == answer
        assert c.fegetround() == mode
    finally:
        c.fesetround(0)


def random_case(rng):
    dtype = rng.choice((*INTEGERS, FR))
    rows, columns = rng.choice(((1, 900), (3, 200), (40, 20), (200, 3)))
    rows, columns, bits = rng.randint(1, rows), rng.randint(1, columns), rng.randint(1, dtype.bit_width - 1)
    scalars = table(rows, columns, lambda: rng.choice((1, -1)) * rng.getrandbits(rng.choice((bits, bits, 1))))
    kind = rng.choice(("unrelated", "colliding"))
    logarithms = rng.choice((bases(rng, columns, kind), [bases(rng, columns, kind) for _ in range(rows)]))
    return dtype, scalars, logarithms, dtype is not FR, rng.choice((0, rng.randint(2, 16)))


@pytest.mark.parametrize("count", [10, pytest.param(300, marks=pytest.mark.full)])
def test_random_shapes(backends, rng, count):
    for _ in range(count):
        check(backends, *random_case(rng))


@pytest.mark.full
def test_full_sizes(backends, rng):
    check(backends, UINT32, weights(rng, 256, 2048), bases(rng, 2048), signed=True)
    check(backends, FR, table(1, 1 << 16, lambda: rng.randrange(R)), bases(rng, 1 << 16))


def test_scratch_is_moderate():
    scalars, points = Node(p.Input("w"), (), UINT32, (1536, 2048)), Node(p.Input("g"), (), AFFINE, (2048,))
    assert CpuBackend(16).scratch_bytes(Node(p.Msm(True), (scalars.view, points.view), AFFINE, (1536,))) < 64 << 20


@pytest.mark.parametrize("window", [1, 17])
def test_a_window_out_of_range_is_refused(window):
    with pytest.raises(ValueError, match="from 2 to 16"):
        run_node(CpuBackend(1), msm(UINT8, [[1]], [1], window=window)[0])


@pytest.mark.parametrize("threads", [1, 3])
def test_interrupt_abandons_a_launch(rng, threads):
    backend, shape = CpuBackend(threads, ()), (256, 2048)
    small, answer = msm(FR, table(1, shape[1], lambda: rng.randrange(R)), bases(rng, shape[1]), window=2)
    scalars = Node(p.Constant(small.inputs[0].source.primitive.data * shape[0]), (), FR, shape)
    long = Node(small.primitive, (scalars.view, small.inputs[1]), AFFINE, shape[:1])
    memory, launch = bound_launch(backend, long)
    memory.array(long)[:] = 0
    interrupt(launch)
    assert not memory.array(long)[-len(answer) :].any(), "the last row was finished"
    assert run_node(backend, small) == answer
