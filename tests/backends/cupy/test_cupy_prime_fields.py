"""The cupy backend's prime field sums, NTT and MSM, emulated on the host."""

import random
from functools import cache
from itertools import accumulate
from operator import mul

import numpy as np
import pytest
from cuda_emulator import emulated_backend
from cuda_emulator.prime_cases import PRIME_BRANCHES, TILED, ntt, random_msm, small_tiles
from kernel_cases.elements import INTEGERS, holding
from kernel_cases.msm import GENERATOR, multiple
from kernel_cases.running import run_node

from proofloom.backends.cupy import msm, steps, steps_of
from proofloom.backends.reference import ReferenceBackend, curve
from proofloom.engine.graph import primitives as p
from proofloom.engine.graph.node import Node
from proofloom.engine.types.dtypes import AFFINE, FR, GOLDILOCKS, UINT8, UINT32, root_of_unity


def assert_equals_reference(node):
    assert run_node(emulated_backend(), node) == run_node(ReferenceBackend(1), node)


def launches(node):
    return [step.source.name for step in steps_of(node, lambda node: 0, 0)]


def unset(dtype, *shape):
    return Node(p.Copy(), (), dtype, shape).view


@pytest.mark.parametrize("name", PRIME_BRANCHES)
def test_branch(name):
    assert_equals_reference(PRIME_BRANCHES[name])


@pytest.mark.parametrize("name", TILED)
def test_small_tiles(name):
    with small_tiles():
        assert_equals_reference(TILED[name])


def test_the_cases_reach_their_branches():
    assert launches(PRIME_BRANCHES[f"reduce-split-dot-{FR}"]) == ["reduce", "reduce"]
    assert launches(PRIME_BRANCHES[f"reduce-split-columns-{GOLDILOCKS}"]) == ["reduce", "reduce"]
    assert launches(PRIME_BRANCHES[f"map_reduce-split-{FR}"]) == ["map_reduce", "reduce"]
    assert launches(PRIME_BRANCHES["msm-one-bucket"]).count("msm_merge") == 3
    with small_tiles():
        assert len(launches(TILED["ntt-tiled-1x512"])) == 5
        by_rows, by_terms = launches(TILED["msm-tiled-rows-True"]), launches(TILED["msm-tiled-terms-True"])
    assert 1 < by_rows.count("msm_chunks") == by_rows.count("msm_finish") < 7
    assert by_terms.count("msm_chunks") > by_terms.count("msm_finish") == 2


# The NTT


@pytest.mark.parametrize("bits", range(1, 14))
def test_ntt_of_each_length(rng, bits):
    assert_equals_reference(ntt(rng, 2, 1 << bits))


@pytest.mark.parametrize("bits", [19, pytest.param(24, marks=pytest.mark.full)])
def test_a_long_ntt_of_few_terms(rng, bits):
    n, modulus = 1 << bits, GOLDILOCKS.modulus
    root, terms = root_of_unity(GOLDILOCKS, n), {rng.randrange(n): rng.randrange(modulus) for _ in range(40)}
    x = np.zeros(n, np.uint64)
    x[list(terms)] = np.array(list(terms.values()), np.uint64)
    powers = np.fromiter(accumulate(range(n // 2 - 1), lambda power, _: power * root % modulus, initial=1), np.uint64)
    twiddles = np.concatenate([powers[:1], *(powers[:: n >> level + 1] for level in range(bits))])
    operands = tuple(Node(p.Constant(a.tobytes()), (), GOLDILOCKS, a.shape).view for a in (x[None], twiddles))
    node = Node(p.Ntt(root), operands, GOLDILOCKS, (1, n))
    assert len(launches(node)) == 3
    out = np.frombuffer(run_node(emulated_backend(), node), np.uint64)
    for j in [0, n - 1, *rng.sample(range(n), 100)]:
        assert int(out[j]) == sum(value * pow(root, i * j, modulus) for i, value in terms.items()) % modulus


# The MSM


@cache
def first_multiples(count):
    return holding(AFFINE, [count], list(accumulate([GENERATOR] * count, curve.add)))


def assert_msm_of_first_multiples(dtype, rows, signed=False):
    """Base i is (i + 1) G, so each row's answer is one multiple of G."""
    terms, order = len(rows[0]), dtype.modulus or 1 << dtype.bit_width
    scalars = holding(dtype, (len(rows), terms), [scalar % order for row in rows for scalar in row])
    node = Node(p.Msm(signed), (scalars, first_multiples(terms)), AFFINE, (len(rows),))
    sums = [multiple(sum(map(mul, row, range(1, terms + 1))) % FR.modulus) for row in rows]
    assert run_node(emulated_backend(), node) == b"".join(point.to_bytes(96, "little") for point in sums)


@pytest.mark.parametrize("busy_threads", [steps.BUSY_THREADS, 1], ids=["short chunks", "long chunks"])
def test_msm_of_weights(rng, monkeypatch, busy_threads):
    monkeypatch.setattr(steps, "BUSY_THREADS", busy_threads)
    rows = [[round(rng.gauss(0, 1 << 15)) for _ in range(2048)] for _ in range(3)]
    assert_msm_of_first_multiples(UINT32, [*rows, [0] * 2048], signed=True)


@pytest.mark.parametrize(("rows", "terms"), [(2, 9), (1, 25), pytest.param(2, 2049, marks=pytest.mark.full)])
def test_msm_at_full_width(rng, rows, terms):
    assert_msm_of_first_multiples(FR, [[rng.randint(*FR.bounds) for _ in range(terms)] for _ in range(rows)])


@pytest.mark.parametrize("seeds", [range(30), pytest.param(range(30, 300), marks=pytest.mark.full)], ids=str)
def test_random_msms(seeds):
    for rng in map(random.Random, seeds):
        shape, window = (rng.randint(1, 3), rng.choice([1, 2, 3, 8, 9, 17])), rng.choice([0, *range(2, 10)])
        assert_equals_reference(
            random_msm(rng, rng.choice(INTEGERS), *shape, rng.random() < 0.5, window, signed=rng.random() < 0.5)
        )


@pytest.mark.parametrize(
    ("dtype", "rows", "terms", "window"),
    [(UINT32, 1536, 2048, 0), (FR, 1, 1 << 20, 0), (FR, 3, 1 << 33, 0), (FR, 1 << 20, 3, 16), (UINT8, 1, 1 << 30, 2)],
)
def test_msm_scratch_is_bounded(dtype, rows, terms, window):
    node = Node(p.Msm(window=window), (unset(dtype, rows, terms), unset(AFFINE, terms)), AFFINE, (rows,))
    in_proportion = max(msm.USUAL_SCRATCH_BYTES, 4 * sum(view.nbytes for view in node.inputs))
    assert 0 < emulated_backend().scratch_bytes(node) <= min(in_proportion, msm.MAX_SCRATCH_BYTES)


@pytest.mark.parametrize("terms", [1 << 8, 1 << 14, 1 << 20, 1 << 24])
def test_an_msm_is_one_tile_in_proportion_to_its_terms(terms):
    node = Node(p.Msm(), (unset(FR, 1, terms), unset(AFFINE, terms)), AFFINE, (1,))
    assert launches(node).count("msm_chunks") == 1
    assert emulated_backend().scratch_bytes(node) <= 3000 * terms


@pytest.mark.parametrize("terms", [1, 2])
def test_point_arithmetic_is_one_launch_without_scratch(terms):
    node = Node(p.Msm(), (unset(FR, 5000, terms), unset(AFFINE, 5000, terms)), AFFINE, (5000,))
    assert launches(node) == ["msm_direct"]
    assert emulated_backend().scratch_bytes(node) == 0
