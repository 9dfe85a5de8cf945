"""`jax`, `wgsl` and `cupy` on moduli at the ends of each class of field, against Python's integers."""

from itertools import product

import pytest
from gpu_cases import full
from kernel_cases.elements import holding, prime_edges
from kernel_cases.loops import formula_node, loop
from kernel_cases.running import run_node
from support import BACKENDS, usable_backend

from proofloom.engine.graph import primitives as p
from proofloom.engine.graph.expr import Instruction as I
from proofloom.engine.types.dtypes import prime_field

# Modulo this number, the product of these two needs the second of Barrett's corrections. No declared field is known to.
RARE_MODULUS, RARE_FACTORS = 1086087503, (1064517111, 978387444)


@pytest.fixture(params=[name for name in BACKENDS if name != "cpu"])
def backend(request):
    return usable_backend(request.param)


def field_of(modulus):
    """They all have one name, so a cache that went by the name would give a wrong answer."""
    return prime_field("namesake", modulus, generator=0)


def packed(field, values):
    return holding(field, [len(values)], values).source.primitive.data


@pytest.mark.parametrize(
    "modulus",
    [3, RARE_MODULUS, 2**31 - 1, 2**31 + 1, 2**256 - 1, *map(full, [2**64 - 59, 2**128 + 1, 2**255 - 19, 2**255 + 1])],
    ids=hex,
)
def test_sums_differences_and_products(backend, rng, modulus):
    field = field_of(modulus)
    values = [*prime_edges(field)[::2], modulus - 1, *(rng.randrange(modulus) for _ in range(3))]
    pairs = [*product(values, repeat=2), [factor % modulus for factor in RARE_FACTORS]][-256:]
    operands = [holding(field, [len(pairs)], column) for column in zip(*pairs, strict=True)]
    # XOR lets one kernel show three results, and would show one that is not canonical.
    node = formula_node(p.Map, operands, lambda a, b: (a + b) ^ (a - b) ^ (a * b))
    wanted = [(a + b) % modulus ^ (a - b) % modulus ^ a * b % modulus for a, b in pairs]
    assert run_node(backend, node) == packed(field, wanted)


@pytest.mark.parametrize("prime", [3, 2**31 - 1, *map(full, [2**31 + 11, 2**256 - 189])], ids=hex)
def test_inverses(backend, rng, prime):
    field, values = field_of(prime), [1, 2, prime - 1, rng.randrange(1, prime)]
    node = loop(p.Map, [holding(field, [5], [0, *values])], [I("inv", field, (0,))])
    assert run_node(backend, node) == packed(field, [0, *(pow(value, -1, prime) for value in values)])
