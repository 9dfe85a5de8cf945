"""Reduces that the cpu backend runs as products of matrices, on every path, against Python integers."""

import numpy as np
import pytest
from kernel_cases.elements import COMPOSITE, FULL_WIDTH, SMALL, holding, noise
from kernel_cases.loops import formula_node, loop
from test_cpu_prime_fields import LARGEST_SMALL, LEAST_WIDE, assert_everywhere, elements, packed

from proofloom.engine.graph import primitives as p
from proofloom.engine.graph.expr import Instruction as I
from proofloom.engine.types.dtypes import BIT, DTYPES, FR, GOLDILOCKS, UINT8, UINT16, UINT32

KOALABEAR = DTYPES["koalabear"]
# A type, and the offset that is taken from it in the field. A signed integer has half its range.
INT8, INT16, INT32 = (UINT8, 1 << 7), (UINT16, 1 << 15), (UINT32, 1 << 31)


def product_node(field, a, b, offsets=(0, 0)):
    """Of `a: [..., m, k]` and `b: [..., k, n]`."""
    space = (*a.shape[:-1], b.shape[-1], a.shape[-1])
    columns = b.transpose([*range(b.rank - 2), b.rank - 1, b.rank - 2])
    operands = [a.unsqueeze(a.rank - 1).broadcast(space), columns.unsqueeze(b.rank - 2).broadcast(space)]

    def factor(term, offset):
        return term.to(field) - offset if offset else term.to(field)

    def product(x, y):
        return factor(x, offsets[0]) * factor(y, offsets[1])

    return formula_node(p.Reduce, operands, product, kept=len(space) - 1)


def matrix(rng, dtype, rows, columns, *, transposed):
    stored = noise(rng, dtype, *((columns, rows) if transposed else (rows, columns)))
    return (stored.transpose(), elements(stored).T) if transposed else (stored, elements(stored))


@pytest.mark.parametrize("field", [KOALABEAR, LARGEST_SMALL, SMALL, GOLDILOCKS], ids=str)
@pytest.mark.parametrize("shape", [(250, 64, 4), (13, 203, 70), (4, 8200, 6)], ids=str)
@pytest.mark.parametrize("transposed", [False, True])
def test_field_elements(rng, field, shape, transposed):
    m, k, n = shape
    (a, left), (b, right) = matrix(rng, field, m, k, transposed=transposed), matrix(rng, field, k, n, transposed=False)
    assert_everywhere(product_node(field, a, b), packed(field, left @ right))


@pytest.mark.parametrize("a_kind", [(UINT8, 0), INT16, (UINT32, 0), INT32, (UINT32, 5), (GOLDILOCKS, 0)], ids=str)
@pytest.mark.parametrize("b_kind", [INT8, (UINT16, 0), (UINT16, 70_000), (UINT32, 0), INT32], ids=str)
def test_integers(rng, a_kind, b_kind):
    (a_type, a_offset), (b_type, b_offset) = a_kind, b_kind
    for m, n in [(41, 7), (7, 41)]:
        a, b = noise(rng, a_type, m, 50), noise(rng, b_type, 50, n)
        wanted = (elements(a) - a_offset) @ (elements(b) - b_offset)
        assert_everywhere(product_node(GOLDILOCKS, a, b, (a_offset, b_offset)), packed(GOLDILOCKS, wanted), threads=[1])


@pytest.mark.parametrize("field", [FR, FULL_WIDTH, LEAST_WIDE, COMPOSITE], ids=str)
@pytest.mark.parametrize("kind", [INT8, (UINT16, 0), (UINT32, 0), INT32], ids=str)
def test_integers_in_a_wide_field(rng, field, kind):
    dtype, offset = kind
    a, left = matrix(rng, dtype, 25, 200, transposed=field is FR)
    if dtype is UINT32 and field is LEAST_WIDE:
        a = holding(dtype, a.shape, (left := left >> 1).reshape(-1))  # the field holds no more
    for b_type, b_offset, n in [(field, 0, 1), (field, 0, 9), (*INT16, 9)]:
        b = noise(rng, b_type, 200, n)
        wanted = packed(field, (left - offset) @ (elements(b) - b_offset))
        assert_everywhere(product_node(field, a, b, (offset, b_offset)), wanted, threads=[1])


def test_signed_bytes_and_bits_in_a_small_field(rng):
    a, b = noise(rng, UINT8, 30, 90), noise(rng, KOALABEAR, 90, 8)
    assert_everywhere(product_node(KOALABEAR, a, b, (128, 0)), packed(KOALABEAR, (elements(a) - 128) @ elements(b)))
    assert_everywhere(product_node(KOALABEAR, noise(rng, BIT, 30, 40), noise(rng, UINT8, 40, 8), (0, 128)))


@pytest.mark.parametrize(
    ("field", "dtype", "offset", "a", "b"),
    [
        (GOLDILOCKS, GOLDILOCKS, 0, 2**64 - 2**32 - 1, 2**64 - 2**32 - 1),
        (LARGEST_SMALL, LARGEST_SMALL, 0, 2**31 - 2, 2**31 - 2),
        (GOLDILOCKS, UINT32, 0, 2**32 - 1, 2**32 - 1),
        (GOLDILOCKS, UINT32, 2**31, 0, 0),
        (FULL_WIDTH, UINT32, 0, 2**32 - 1, 2**32 - 1),
        (FULL_WIDTH, UINT32, 2**31, 0, 2**32 - 1),
        (GOLDILOCKS, UINT32, 2**31, 0, 2**32 - 1),
    ],
    ids=str,
)
def test_long_sums_of_the_largest_terms(field, dtype, offset, a, b):
    k = 70_001
    left = holding(dtype, (24, 1), [a] * 24).broadcast((24, k))
    right = holding(dtype, (1, 12), [b] * 12).broadcast((k, 12))
    wanted = np.full((24, 12), k * (a - offset) * (b - offset), object)
    assert_everywhere(product_node(field, left, right, (offset, offset)), packed(field, wanted))


@pytest.mark.parametrize("field", [KOALABEAR, GOLDILOCKS], ids=str)
def test_batches(rng, field):
    a, b = noise(rng, field, 3, 17, 40), noise(rng, field, 3, 40, 8)
    assert_everywhere(product_node(field, a, b), packed(field, elements(a) @ elements(b)))


def test_interleaved_axes_padding_and_computed_factors(rng):
    space, t = (4, 2, 6, 4, 5, 7), GOLDILOCKS
    a = noise(rng, t, 3, 1, 6, 1, 5, 6).broadcast((3, 2, 6, 4, 5, 6))
    b, c = noise(rng, t, 2, 1, 4, 5, 7).broadcast(space), noise(rng, t, 7).broadcast(space)
    starts = ((1, 0, 0, 0, 0, 1), (0,) * 6, (0,) * 6)
    assert_everywhere(loop(p.Reduce, [a, b, c], [I("sub", t, (1, 2)), I("mul", t, (3, 0))], space, starts, kept=4))
