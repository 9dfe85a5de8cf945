"""`map_reduce` on `jax`: many tiles, tails, long expressions, and what it compiles and holds."""

import weakref

import pytest
from gpu_cases import KOALABEAR_EXT4, full
from kernel_cases.elements import noise, shifted
from kernel_cases.loops import fold_and_round, map_reduce_node
from kernel_cases.running import run_node

from proofloom.backends.jax import JaxBackend, access, blocks, expressions, loops
from proofloom.backends.reference import ReferenceBackend
from proofloom.engine.types.dtypes import BIT, FR, GHASH, T7, UINT16


@pytest.fixture
def tiny():
    backend = JaxBackend(1)
    backend.tile_sizes = (32,)
    return backend


def assert_as_reference(backend, node):
    assert run_node(backend, node) == run_node(ReferenceBackend(1), node)


def round_node(rng, dtype, n):
    entries = [table.at(k, 1) for table in (noise(rng, dtype, n, 4), shifted(rng, dtype, n, 4)) for k in range(4)]
    return map_reduce_node([noise(rng, dtype).broadcast((n,)), *entries], fold_and_round)


def chain(x, y):
    terms = [x]
    for step in range(132):
        terms.append(terms[-1] * y + x.constant(step + 1))
    return terms[:120:6], terms[4::4]


@pytest.mark.parametrize("n", [32, 33, 95])
@pytest.mark.parametrize("dtype", [full(T7), GHASH, full(FR), KOALABEAR_EXT4], ids=str)
def test_a_round_over_whole_tiles_and_tails(tiny, rng, dtype, n):
    assert_as_reference(tiny, round_node(rng, dtype, n))


@pytest.mark.parametrize("dtype", [GHASH, full(FR), KOALABEAR_EXT4], ids=str)
def test_narrow_operands_repeats_and_constants_in_a_tail(tiny, rng, dtype):
    def formula(bit, word, x):
        # A constant makes a slot past the end count, if it is not masked.
        chosen, three = x.where(bit, 0), x.constant(3)
        return [three, chosen, chosen], [chosen, three, word.to(dtype), three]

    operands = [shifted(rng, BIT, 71, 4).at(3, 1), noise(rng, UINT16, 71), noise(rng, dtype, 71)]
    assert_as_reference(tiny, map_reduce_node(operands, formula))


def test_sums_in_the_last_elements_of_a_buffer(tiny, rng):
    n = access.capacity(1) // GHASH.buffer_size(1) - 2
    assert_as_reference(tiny, map_reduce_node([noise(rng, GHASH, n)], lambda x: ([x], [x, x * x])))


@pytest.mark.parametrize("dtype", [GHASH, full(FR)], ids=str)
def test_a_long_expression_with_many_outputs(tiny, rng, dtype):
    assert_as_reference(tiny, map_reduce_node([noise(rng, dtype, 35), noise(rng, dtype, 35)], chain))


def test_outputs_are_not_held_to_the_end_of_a_tile(tiny, rng, monkeypatch):
    seen, alive = [], []

    def watched(*arguments):
        for values in expressions.each_value(*arguments):
            seen.append(weakref.ref(values))
            alive.append(sum(reference() is not None for reference in seen))
            yield values

    monkeypatch.setattr(loops, "each_value", watched)
    node = map_reduce_node([noise(rng, GHASH, 5), noise(rng, GHASH, 5)], chain)
    run_node(tiny, node)
    assert max(alive) <= expressions.most_values_held(node.primitive.expr) < 8


@pytest.mark.parametrize("dtype", [GHASH, full(FR)], ids=str)
def test_later_rounds_compile_nothing(tiny, rng, dtype):
    # The padded size of a buffer keys executables, and these two meet every size that the rounds between do.
    run_node(tiny, round_node(rng, dtype, 64))
    run_node(tiny, round_node(rng, dtype, 1))
    compiled = blocks.executable.cache_info().misses
    for n in (32, 16, 8, 4, 2):
        run_node(tiny, round_node(rng, dtype, n))
    assert blocks.executable.cache_info().misses == compiled
