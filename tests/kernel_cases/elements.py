"""The types that the cases cover, and constants that hold their elements."""

import itertools
from functools import cache
from math import prod

import numpy as np

from proofloom.engine.graph import primitives as p
from proofloom.engine.graph.node import Node
from proofloom.engine.types.dtypes import (
    BIT,
    FR,
    GHASH,
    GOLDILOCKS,
    T5,
    T6,
    T7,
    UINT8,
    UINT16,
    UINT32,
    UINT64,
    kernel_types,
    prime_field,
)

FIELDS = (T5, T6, T7, GHASH)
INTEGERS = (UINT8, UINT16, UINT32, UINT64)
PRIMES = (GOLDILOCKS, FR)
# A backend knows no field by name, so it must be right on these too, which only the tests declare.
FULL_WIDTH = prime_field("secp256k1_order", 2**256 - 0x14551231950B75FC4402DA1732FC9BEBF, generator=7)
SMALL = prime_field("small_prime", 257, generator=3)
# An odd modulus that is no prime has sums, differences and products, but no inverses and no roots.
COMPOSITE = prime_field("composite", 3**101, generator=0)
ODD_FIELDS = (*(t for t in kernel_types() if t.characteristic > 2), FULL_WIDTH, SMALL, COMPOSITE)
# These types get every way of moving data. The other fields have the widths of these, and get `field_cases`.
PLAIN_TYPES = tuple(t for t in kernel_types() if t not in ODD_FIELDS or t in PRIMES)


def holding(dtype, shape, values):
    """A view of a constant with these elements."""
    if dtype is BIT:
        data = np.packbits(np.array(values, np.uint8), bitorder="little").tobytes()
    else:
        data = b"".join(value.to_bytes(dtype.bit_width // 8, "little") for value in values)
    return Node(p.Constant(data), (), dtype, tuple(shape)).view


def prime_edges(dtype):
    """Next to 0, to each boundary between limbs, and to the modulus."""
    p, centres = dtype.modulus, (0, 1 << 32, 1 << dtype.bit_width // 2, 1 << dtype.bit_width, dtype.modulus // 2)
    return sorted({sign * (centre + step) % p for centre in centres for step in (-1, 0, 1) for sign in (1, -1)})


def with_coefficients(dtype, coefficients):
    return sum(coefficient << dtype.base.bit_width * place for place, coefficient in enumerate(coefficients))


def random_element(rng, dtype):
    if dtype.base:
        return with_coefficients(dtype, [random_element(rng, dtype.base) for _ in range(dtype.degree)])
    if rng.random() < 0.2:
        return rng.choice(edges_of(dtype))
    return rng.getrandbits(dtype.bit_width) % dtype.order


@cache
def edges_of(dtype):
    if dtype.base:
        parts = (0, 1, dtype.characteristic - 1)
        return [with_coefficients(dtype, each) for each in itertools.product(parts, repeat=dtype.degree)][::-1][::4]
    return prime_edges(dtype) if dtype.modulus else [0, 1, 1 << dtype.bit_width - 1, dtype.order - 1]


def noise(rng, dtype, *shape):
    """Random elements, with a fair share of 0, 1, the top bit and all ones."""
    return holding(dtype, shape, [random_element(rng, dtype) for _ in range(prod(shape))])


def shifted(rng, dtype, *shape):
    """Dense noise that starts one element into its buffer."""
    return noise(rng, dtype, prod(shape) + 1).slice(1, prod(shape) + 1).reshaped(shape)
