"""The `jax` backend's prime fields, NTT and MSM, with each branch forced at a tiny size."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from gpu_cases import KOALABEAR, KOALABEAR_EXT4, full
from kernel_cases.dense import ntt_node
from kernel_cases.elements import FULL_WIDTH, holding, noise, shifted
from kernel_cases.loops import loop
from kernel_cases.msm import msm_edges, msm_node, multiple
from kernel_cases.running import run_node
from py_arkworks_bls12381 import G1Point, Scalar

from proofloom.backends.jax import JaxBackend, blocks, montgomery, msm, tiles
from proofloom.backends.reference import ReferenceBackend
from proofloom.engine.graph import primitives as p
from proofloom.engine.graph.expr import Instruction as I
from proofloom.engine.graph.node import Node
from proofloom.engine.types.dtypes import (
    AFFINE,
    CURVE_MODULUS,
    FR,
    GOLDILOCKS,
    UINT8,
    UINT16,
    UINT32,
    UINT64,
    root_of_unity,
)

MIB = 1 << 20


@pytest.fixture
def backend():
    backend = JaxBackend(1)
    backend.tile_sizes = tiles.CPU_SIZES
    return backend


@pytest.fixture
def tiny(backend):
    """Tiles so small that a pass of an NTT takes at most 5 layers."""
    backend.tile_sizes = (4, 32)
    return backend


@pytest.fixture
def calls(monkeypatch):
    """How often each block ran, by its executable."""
    counts, find = Counter(), blocks.executable

    def recording(*key):
        counts[executable := find(*key)] += 1
        return executable

    monkeypatch.setattr(blocks, "executable", recording)
    return counts


def assert_as_reference(backend, node):
    assert run_node(backend, node) == run_node(ReferenceBackend(1), node), node.primitive


def calls_for(backend, calls, node):
    calls.clear()
    run_node(backend, node)
    return calls.total()


@pytest.mark.parametrize("modulus", [FULL_WIDTH.modulus, CURVE_MODULUS], ids=["full width", "base"])
def test_a_product_of_the_most_extreme_digits_does_not_overflow(rng, modulus):
    count, radix = montgomery.digit_count(modulus), 1 << 25
    top = 256 * modulus // radix ** (count - 1) - 2
    factors = [[digit] * (count - 1) + [sign * top] for digit in (-128, radix - 1, radix + 127) for sign in (1, -1)]
    factors += [[rng.choice([-128, 0, radix - 1, radix + 127]) for _ in range(count - 1)] + [0] for _ in range(10)]
    pairs = list(product(factors, repeat=2))
    a, b = (np.array(side, np.int32).T.astype(np.uint32) for side in zip(*pairs, strict=True))
    results = np.asarray(blocks.block(montgomery.product)(a, b, modulus=modulus)).astype(np.int32).T.tolist()

    def number(digits):
        return sum(digit * radix**i for i, digit in enumerate(digits))

    for (x, y), result in zip(pairs, results, strict=True):
        assert (number(result) * radix**count - number(x) * number(y)) % modulus == 0
        assert -modulus < number(result) < 2 * modulus
        assert all(-128 <= digit < radix + 128 for digit in result[:-1])


@pytest.mark.parametrize("op", ["add", "sub", "mul"])
@pytest.mark.parametrize("dtype", [GOLDILOCKS, FR, FULL_WIDTH], ids=str)
def test_carries_that_run_through_limbs(backend, rng, dtype, op):
    backend.tile_sizes = tiles.CPU_SIZES[:1]

    def element():
        limbs = [rng.choice([0, 1, 2**32 - 2, 2**32 - 1]) for _ in range(dtype.bit_width // 32)]
        return sum(limb << 32 * i for i, limb in enumerate(limbs)) % (1 << dtype.modulus.bit_length()) % dtype.modulus

    operands = [holding(dtype, [1500], [element() for _ in range(1500)]) for _ in "ab"]
    assert_as_reference(backend, loop(p.Map, operands, [I(op, dtype, (0, 1))]))


@pytest.mark.parametrize("dtype", [GOLDILOCKS, full(FR), KOALABEAR_EXT4], ids=str)
def test_prime_sums_over_many_tiles_leave_out_unused_slots(tiny, rng, dtype):
    body = [I("const", dtype, (), dtype.characteristic - 1), I("add", dtype, (0, 1))]
    for shape in [(37, 1), (5, 15), (1, 70)]:
        assert_as_reference(tiny, loop(p.Reduce, [shifted(rng, dtype, *shape)], body, kept=1))


def test_a_long_expression_compiles_one_block_for_each_opcode(backend, rng, calls):
    body = []
    for at in range(2, 122, 4):
        body += [I("add", UINT32, (at - 2, at - 1)), I("const", UINT32, (), at % 31), I("shl", UINT32, (at, at + 1))]
        body += [I("xor", UINT32, (at + 2, 0))]
    assert_as_reference(backend, loop(p.Map, [noise(rng, UINT32, 50), noise(rng, UINT32, 50)], body))
    assert len(calls) == 7  # those four, load, zeros and store


@pytest.mark.parametrize(
    ("field", "rows", "n"),
    [
        *((GOLDILOCKS, *shape) for shape in [(1, 2), (37, 2), (5, 16), (2, 32), (3, 64), (1, 1024), (3, 2048)]),
        (KOALABEAR, 3, 64),
        full(FR, 1, 64),
    ],
    ids=str,
)
def test_an_ntt_in_one_two_and_three_passes(tiny, rng, field, rows, n):
    node = ntt_node(shifted(rng, field, rows, n), root_of_unity(field, n))
    x, twiddles = node.inputs
    padded = Node(p.Constant(bytes(field.buffer_size(3)) + twiddles.source.primitive.data), (), field, (n + 3,))
    assert_as_reference(tiny, Node(node.primitive, (x, padded.view.slice(3, n + 3)), field, x.shape))


@pytest.mark.full
def test_the_longest_ntt(backend, rng):
    n, modulus = 1 << 24, GOLDILOCKS.modulus
    root, x = root_of_unity(GOLDILOCKS, n), np.zeros(n, "<u8")
    terms = {rng.randrange(n): rng.randrange(modulus) for _ in range(20)}
    x[list(terms)] = np.array(list(terms.values()), "<u8")
    coarse = holding(GOLDILOCKS, (2048, 1), [pow(root, 4096 * i, modulus) for i in range(2048)])
    fine = holding(GOLDILOCKS, (1, 4096), [pow(root, i, modulus) for i in range(4096)])
    grid = [view.broadcast((2048, 4096)) for view in (coarse, fine)]
    powers = np.frombuffer(run_node(backend, loop(p.Map, grid, [I("mul", GOLDILOCKS, (0, 1))])), "<u8")
    twiddles = np.concatenate([powers[:1], *(powers[:: n >> level + 1] for level in range(24))])
    operands = [Node(p.Constant(data.tobytes()), (), GOLDILOCKS, data.shape).view for data in (x[None], twiddles)]
    out = np.frombuffer(run_node(backend, Node(p.Ntt(root), tuple(operands), GOLDILOCKS, (1, n))), "<u8")
    for j in [0, n - 1, *(rng.randrange(n) for _ in range(200))]:
        assert int(out[j]) == sum(value * pow(root, i * j, modulus) for i, value in terms.items()) % modulus


@pytest.mark.parametrize("per_row", [False, True], ids=["shared", "per-row"])
@pytest.mark.parametrize(("lanes", "window", "run"), [(16, 2, 1), (16, 5, 7), (256, 3, 17), full(256, 16, 40)])
def test_an_msm_on_a_forced_schedule_with_operands_inside_their_buffers(
    backend, rng, monkeypatch, per_row, lanes, window, run
):
    monkeypatch.setattr(msm, "_cheapest_schedule", lambda *_: msm._Schedule(lanes, window, run))
    shape = (3, 40) if per_row else (40,)
    count = int(np.prod(shape))
    points = holding(AFFINE, [count + 1], [multiple(rng.randint(-3, 3)) for _ in range(count + 1)])
    operands = (shifted(rng, UINT8, 3, 40), points.slice(1, count + 1).reshaped(shape))
    assert_as_reference(backend, Node(p.Msm(signed=True), operands, AFFINE, (3,)))


@pytest.mark.parametrize("rows", [17, full(300)])
def test_more_rows_than_lanes(backend, rng, rows):
    scalars = [[rng.randint(-9, 9) for _ in "ab"] for _ in range(rows)]
    assert_as_reference(backend, msm_node(UINT16, scalars, [[rng.randint(-2, 2) for _ in "ab"] for _ in scalars], True))


def test_points_that_fill_their_buffers(backend):
    """42 points end 64 bytes short of the smallest capacity."""
    assert_as_reference(backend, msm_node(UINT8, [[1]] * 42, [[row % 5 + 1] for row in range(42)]))


@pytest.mark.parametrize("dtype", [UINT8, UINT64, FR], ids=str)
def test_scalars_that_are_zero_or_one_bit(backend, dtype):
    assert run_node(backend, msm_node(dtype, [[0, 0]], [1, 2])) == bytes(96)
    for bit in {0, 3, 4, 31 % dtype.bit_width, 32 % dtype.bit_width, dtype.bounds[1].bit_length() - 1}:
        assert_as_reference(backend, msm_node(dtype, [[1 << bit, 0]], [1, 2], window=4))


def test_only_live_windows_are_walked(backend, monkeypatch):
    walked, window_sums = set(), msm.window_sums

    def recording(scalars, bases, runs, *rest):
        walked.update(runs[2][runs[1] > 0].tolist())
        return window_sums(scalars, bases, runs, *rest)

    monkeypatch.setattr(msm, "window_sums", recording)
    assert_as_reference(backend, msm_node(FR, [[-(1 << 100), 1 << 15, -(1 << 9)]], [1, 2, 3], window=8))
    assert walked == {8, 16, 96}


def test_a_short_run_does_not_pay_for_empty_buckets(backend, calls):
    narrow, wide = (calls_for(backend, calls, msm_edges(UINT32, window)) for window in (4, 16))
    assert wide < 2 * narrow


def assert_as_arkworks(backend, rng, dtype, scalars):
    multiples = [rng.randint(-20, 20) for _ in scalars[0]]
    out = run_node(backend, msm_node(dtype, scalars, multiples, signed=not dtype.modulus))
    for index, row in enumerate(scalars):
        point = G1Point() * Scalar(sum(s * k for s, k in zip(row, multiples, strict=True)) % FR.modulus)
        assert out[96 * index : 96 * index + 96] == bytes(point.to_xy_bytes_le())


@pytest.mark.parametrize(("rows", "n"), [(2, 9), (1, 25), full(2, 2049), full(1, 9000)])
def test_full_width_scalars(backend, rng, rows, n):
    assert_as_arkworks(backend, rng, FR, [[rng.randrange(FR.modulus) for _ in range(n)] for _ in range(rows)])


@pytest.mark.full
def test_weights_keep_small_temporaries(backend, rng, calls):
    assert_as_arkworks(backend, rng, UINT32, [[round(rng.gauss(0, 2e4)) for _ in range(2048)] for _ in range(128)])
    analyses = [executable.memory_analysis() for executable in calls]
    assert max(each.temp_size_in_bytes + each.output_size_in_bytes for each in analyses) < 24 * MIB


@pytest.mark.full
def test_the_tiles_of_an_accelerator(backend, rng):
    backend.tile_sizes = tiles.ACCELERATOR_SIZES
    assert_as_arkworks(backend, rng, UINT16, [[rng.randint(-99, 99) for _ in range(5)] for _ in range(300)])
    assert_as_reference(backend, ntt_node(noise(rng, GOLDILOCKS, 3, 4096), root_of_unity(GOLDILOCKS, 4096)))
