"""The prime fields, the NTT and the MSM on `wgsl`: each way that their work is split, and Mesa's cap on loops."""

import random
from dataclasses import replace

import numpy as np
import pytest
from gpu_cases import KOALABEAR, KOALABEAR_EXT4, PRIME_OF_EACH_CLASS, by_reference, full, unfilled
from kernel_cases import CASES, expected
from kernel_cases.dense import butterfly_node, ntt_node
from kernel_cases.elements import FULL_WIDTH, holding, noise, shifted
from kernel_cases.loops import loop
from kernel_cases.msm import msm_node, multiple
from kernel_cases.running import run_node
from py_arkworks_bls12381 import G1Point, Scalar
from support import usable_backend

from proofloom.backends.wgsl import WgslBackend
from proofloom.backends.wgsl.dispatch import Limits
from proofloom.engine.graph import primitives as p
from proofloom.engine.graph.expr import Instruction as I
from proofloom.engine.graph.node import Node
from proofloom.engine.types.dtypes import AFFINE, BIT, FR, GOLDILOCKS, UINT8, UINT16, UINT32, UINT64, root_of_unity

# Chunks of three entries, and chains of three additions.
SHORT_CHAINS = Limits(loop_iterations=700)
each_prime = pytest.mark.parametrize("field", PRIME_OF_EACH_CLASS, ids=str)


@pytest.fixture
def backend():
    return usable_backend("wgsl")


def run_within(limits, node):
    backend = WgslBackend(1)
    backend.limits = limits
    return run_node(backend, node)


def constant(array, dtype, *shape):
    return Node(p.Constant(array.tobytes()), (), dtype, shape).view


def unfilled_msm(dtype, rows, terms, window=0, *, shared=True):
    bases = unfilled(AFFINE, terms) if shared else unfilled(AFFINE, rows, terms)
    return Node(p.Msm(dtype is not FR, window), (unfilled(dtype, rows, terms), bases), AFFINE, (rows,))


def carrying(field):
    """Elements whose words, and whose 13-bit limbs, are all ones or all zeros on either side of some bit."""
    bits = {*range(0, field.bit_width, 32), *range(0, field.bit_width, 39), field.modulus.bit_length() - 1}
    return sorted({sign * ((1 << bit) - less) % field.modulus for bit in bits for less in (0, 1) for sign in (1, -1)})


@pytest.mark.parametrize("field", [GOLDILOCKS, FR, FULL_WIDTH], ids=str)
@pytest.mark.parametrize("op", ["add", "sub", "mul"])
def test_carries_cross_every_word(backend, rng, field, op):
    values = [*carrying(field), *(rng.randrange(field.modulus) for _ in range(60))]
    x = holding(field, [len(values)], values)
    node = loop(p.Map, [view.broadcast(x.shape * 2) for view in (x.unsqueeze(1), x)], [I(op, field, (0, 1))])
    assert run_node(backend, node) == by_reference(node)


@pytest.mark.parametrize("field", [full(KOALABEAR), full(GOLDILOCKS), FR], ids=str)
def test_a_chain_of_inversions_past_the_loop_cap(backend, field):
    x = holding(field, [len(carrying(field))], carrying(field))
    count = {KOALABEAR: 2200, GOLDILOCKS: 1100, FR: 20}[field]
    assert run_node(backend, loop(p.Map, [x], [I("inv", field, (i,)) for i in range(count)])) == x.source.primitive.data


@each_prime
def test_a_sum_of_inverses_past_the_loop_cap(backend, rng, field):
    node = loop(p.Reduce, [noise(rng, field, 2, 100 if field is FR else 2200)], [I("inv", field, (0,))], kept=1)
    assert run_node(backend, node) == by_reference(node)


@each_prime
def test_a_sum_of_products_past_the_loop_cap(backend, rng, field):
    a, b = noise(rng, field, 1, 6), noise(rng, field, 1, 6)
    once = int.from_bytes(by_reference(loop(p.Reduce, [a, b], [I("mul", field, (0, 1))], kept=0)), "little")
    node = loop(p.Reduce, [a.broadcast((70_001, 6)), b.broadcast((70_001, 6))], [I("mul", field, (0, 1))], kept=0)
    assert int.from_bytes(run_node(backend, node), "little") == 70_001 * once % field.modulus


@pytest.mark.parametrize("field", [full(GOLDILOCKS), FR, KOALABEAR_EXT4], ids=str)
@pytest.mark.parametrize("kept", [0, 1, 2, 3])
def test_stages_and_totals_share_scratch(backend, rng, field, kept):
    operands = [shifted(rng, field, 3, 5, 21), noise(rng, field, 21, 5, 3).transpose(), noise(rng, UINT16, 3, 5, 21)]
    body = [I("mul", field, (0, 1)), I("sub", UINT16, (2, 2)), I("eq", BIT, (0, 1)), I("convert", field, (2,))]
    body += [I("sub", field, (3, 6)), I("select", field, (5, 3, 7)), I("convert", field, (4,)), I("add", field, (8, 9))]
    node = loop(p.Reduce, operands, body, kept=kept)
    for spill_bytes in (1024, 8192, 1 << 20):
        assert run_within(Limits(stage_code=300, spill_bytes=spill_bytes), node) == by_reference(node)


def test_threefry_is_one_stage(backend):
    body, x, y = [], 0, 1
    for turn in range(24):
        at = 2 + len(body)
        body += [I("add", UINT32, (x, y)), I("const", UINT32, (), turn + 1), I("const", UINT32, (), 31 - turn)]
        body += [I("shl", UINT32, (y, at + 1)), I("shr", UINT32, (y, at + 2)), I("or", UINT32, (at + 3, at + 4))]
        body.append(I("xor", UINT32, (at, at + 5)))
        x, y = at, at + 6
    assert len(list(backend.dispatches(loop(p.Map, [unfilled(UINT32, 1000)] * 2, body)))) == 1


@pytest.mark.parametrize("layers", [*range(1, 13), pytest.param(15, marks=pytest.mark.full)])
def test_ntt_of_each_length_in_many_dispatches(backend, rng, layers):
    node = ntt_node(shifted(rng, GOLDILOCKS, 3, 1 << layers), root_of_unity(GOLDILOCKS, 1 << layers))
    assert run_within(Limits(workgroups=2), node) == by_reference(node)


@pytest.mark.parametrize(("field", "layers"), [(KOALABEAR, 10), (KOALABEAR, 11), (FR, 9), (FR, 10)], ids=str)
def test_ntt_of_one_tile_and_of_two_in_the_other_classes(backend, rng, field, layers):
    node = ntt_node(shifted(rng, field, 1, 1 << layers), root_of_unity(field, 1 << layers))
    assert run_within(Limits(workgroups=1), node) == by_reference(node)


@each_prime
def test_butterfly_in_three_passes(backend, rng, field):
    node = butterfly_node(rng, field, rows=1500, lanes=1, layers=11, n=2048, first_row=2048)
    assert run_within(Limits(workgroups=3), node) == by_reference(node)


@pytest.mark.parametrize("layers", [16, pytest.param(24, marks=pytest.mark.full)])
def test_a_long_ntt_of_a_monomial_is_the_powers_of_the_root(backend, layers):
    n, modulus = 1 << layers, GOLDILOCKS.modulus
    root = root_of_unity(GOLDILOCKS, n)
    side = 1 << layers // 2
    low, high = (np.array([pow(root, i * step, modulus) for i in range(side)], object) for step in (1, side))
    powers = np.concatenate([(low * factor % modulus).astype(np.uint64) for factor in high])
    twiddles = np.concatenate([powers[:1], *(powers[: n // 2 : n >> layer + 1] for layer in range(layers))])
    x, degree = np.zeros(n, np.uint64), n // 3
    x[degree] = 1
    node = Node(p.Ntt(root), (constant(x, GOLDILOCKS, 1, n), constant(twiddles, GOLDILOCKS, n)), GOLDILOCKS, (1, n))
    assert np.array_equal(np.frombuffer(run_node(backend, node), np.uint64), powers[np.arange(n) * degree % n])


def assert_are_multiples(data, factors):
    """Each point is that multiple of the generator, by arkworks."""
    wanted = (G1Point() * Scalar(int(factor) % FR.modulus) for factor in factors)
    assert data == b"".join(bytes(point.to_xy_bytes_le()) for point in wanted)


def check_msm(limits, dtype, scalars, multiples, signed=False, window=0):
    data = run_within(limits, msm_node(dtype, scalars, multiples, signed, window))
    assert_are_multiples(data, (np.array(scalars, object) * np.array(multiples, object)).sum(axis=1))


@pytest.mark.parametrize("bucket_bytes", [1, 5000, 40_000])
@pytest.mark.parametrize("name", ["msm-edges-window3", "msm-pairs", "msm-uint64-unsigned"])
def test_msm_in_batches_of_rows_and_of_windows(backend, name, bucket_bytes):
    assert run_within(replace(SHORT_CHAINS, bucket_bytes=bucket_bytes), CASES[name]) == expected(name)


@pytest.mark.parametrize("terms", [2, 3, 4, 9, 10, 27, 28, 82])
def test_each_depth_of_the_tree_over_a_bucket(backend, rng, terms):
    scalars = [[3] * terms, [(-1) ** i for i in range(terms)], [rng.randint(-3, 3) for _ in range(terms)]]
    for multiples in ([1] * terms, [rng.randint(-2, 2) for _ in range(terms)]):
        check_msm(SHORT_CHAINS, UINT8, scalars, multiples, signed=True, window=3)


@pytest.mark.parametrize("signed", [False, True])
def test_every_byte_has_the_right_digits(backend, signed):
    scalars = [[value - 128 * signed] for value in range(256)]
    for window in (2, 3, 4, 7, 8, 9):
        check_msm(Limits(), UINT8, scalars, [1], signed, window)


@pytest.mark.parametrize("dtype", [UINT8, UINT16, UINT32, UINT64, FR], ids=str)
@pytest.mark.parametrize("shape", [(3,), (2, 3)], ids=["shared", "own"])
def test_msm_operands_start_inside_their_buffers(backend, rng, dtype, shape):
    count = int(np.prod(shape))
    bases = holding(AFFINE, [count + 1], map(multiple, range(count + 1))).slice(1, count + 1).reshaped(shape)
    node = Node(p.Msm(dtype is not FR), (shifted(rng, dtype, 2, 3), bases), AFFINE, (2,))
    assert run_node(backend, node) == by_reference(node)


def test_one_bucket_past_the_loop_cap(backend, rng):
    check_msm(Limits(), UINT8, [[5] * 70_001], [rng.randint(-1, 9) for _ in range(70_001)])


def test_a_scalar_multiplication_past_the_loop_cap(backend, rng):
    scalars = [[rng.randrange(FR.modulus // 4, FR.modulus // 2)]]
    check_msm(Limits(), FR, scalars, [1], window=2)


@pytest.mark.parametrize(("rows", "terms"), [(2, 9), (1, 25), pytest.param(2, 2049, marks=pytest.mark.full)])
def test_full_width_scalars(backend, rng, rows, terms):
    scalars = [[rng.randrange(FR.modulus) for _ in range(terms)] for _ in range(rows)]
    check_msm(Limits(), FR, scalars, [rng.randint(-99, 99) for _ in range(terms)])


@pytest.mark.full
def test_rows_of_weights(backend):
    weights = np.random.default_rng(0).normal(0, 2**14, (24, 2048)).astype(np.int32)
    multiples = random.Random(0).choices(range(1, 200), k=2048)
    check_msm(Limits(bucket_bytes=4 << 20), UINT32, weights.tolist(), multiples, signed=True)


def test_msm_scratch_fits_a_binding(backend):
    most_bases = backend.max_buffer_bytes // 96
    for window in (0, 2, 16):
        for node in (
            unfilled_msm(UINT32, 1536, 2048, window),
            unfilled_msm(FR, 3, most_bases, window),
            unfilled_msm(FR, most_bases, 1, window, shared=False),
        ):
            assert backend.scratch_bytes(node) <= Limits().bucket_bytes <= backend.max_buffer_bytes


def test_few_terms_and_narrow_scalars_take_few_buckets(backend):
    assert backend.scratch_bytes(unfilled_msm(UINT8, 1, 2, shared=False)) < 4096
    assert backend.scratch_bytes(unfilled_msm(FR, 1, 1)) < 65_536


def test_sizes_stay_out_of_shaders(backend):
    def sources(n, dtype):
        x = unfilled(GOLDILOCKS, 3, n)
        nodes = [
            unfilled_msm(dtype, 3, n),
            Node(p.Ntt(root_of_unity(GOLDILOCKS, n)), (x, unfilled(GOLDILOCKS, n)), GOLDILOCKS, x.shape),
            loop(p.Reduce, [unfilled(FR, 3, n)], [], kept=1),
        ]
        return {dispatch.source for node in nodes for dispatch in backend.dispatches(node)}

    assert sources(16, UINT8) == sources(2**16, FR)
