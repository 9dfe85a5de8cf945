"""`map_reduce` on `wgsl`: one pass for a round, stages for more, and sizes at which lanes take many indices."""

import random
from dataclasses import replace
from functools import reduce
from operator import add

import pytest
from gpu_cases import KOALABEAR_EXT4, by_reference, full, unfilled
from kernel_cases import CASES, expected
from kernel_cases.elements import noise
from kernel_cases.loops import fold_and_round, map_reduce_node
from kernel_cases.running import run_node
from support import usable_backend

from proofloom.backends.wgsl import WgslBackend
from proofloom.backends.wgsl.dispatch import Limits
from proofloom.engine.graph import primitives as p
from proofloom.engine.graph.node import Node
from proofloom.engine.types.dtypes import FR, GHASH, GOLDILOCKS_EXT2, T7


@pytest.fixture
def backend():
    usable_backend("wgsl")
    return WgslBackend(1)


@pytest.fixture
def rng():
    return random.Random(0)


def round_over(r, tables, formula=fold_and_round):
    entries = [table.at(k, 1) for table in tables for k in range(4)]
    return map_reduce_node([r.broadcast(entries[0].shape), *entries], formula)


def round_of_product(r, *entries):
    """Folds any number of tables, and sums the coefficients of the product of them all."""
    folded = [low + r * (high - low) for low, high in zip(entries[::2], entries[1::2], strict=True)]
    coefficients = [folded[0], folded[1] - folded[0]]
    for low, high in zip(folded[2::2], folded[3::2], strict=True):
        lows, highs = [c * low for c in coefficients], [c * (high - low) for c in coefficients]
        coefficients = [lows[0], *(a + b for a, b in zip(lows[1:], highs[:-1], strict=True)), highs[-1]]
    return folded, coefficients


@pytest.mark.parametrize("dtype", [T7, GHASH, FR, KOALABEAR_EXT4, GOLDILOCKS_EXT2], ids=str)
def test_a_round_reads_its_tables_in_one_dispatch(backend, dtype):
    node = round_over(unfilled(dtype), [unfilled(dtype, 2**14, 4) for _ in range(2)])
    assert sum(bool(dispatch.reads) for dispatch in backend.dispatches(node)) == 1


@pytest.mark.parametrize(("tables", "formula"), [(2, fold_and_round), (8, round_of_product)])
def test_every_round_has_the_same_shaders(backend, tables, formula):
    def sources(n):
        node = round_over(unfilled(FR), [unfilled(FR, n, 4) for _ in range(tables)], formula)
        return {dispatch.source for dispatch in backend.dispatches(node)}

    assert sources(1) == sources(2) == sources(2**15)


@pytest.mark.parametrize(
    ("dtype", "tables"), [(KOALABEAR_EXT4, 3), full(GHASH, 8), full(FR, 8), full(KOALABEAR_EXT4, 8)], ids=str
)
def test_many_tables_in_stages_and_pieces(backend, rng, dtype, tables):
    node = round_over(noise(rng, dtype), [noise(rng, dtype, 11, 4) for _ in range(tables)], round_of_product)
    wanted = by_reference(node)
    for limits in (Limits(), Limits(spill_bytes=2048)):
        backend.limits = limits
        assert run_node(backend, node) == wanted


def test_more_tables_than_bindings(backend, rng):
    tables = [noise(rng, GHASH, 11) for _ in range(8)]
    node = map_reduce_node(tables, lambda *entries: (entries[::3], [reduce(add, entries)]))
    assert run_node(backend, node) == by_reference(node)


@pytest.mark.parametrize("name", [name for name in CASES if name.startswith("map_reduce-odd")])
def test_loads_constants_and_repeats_in_small_stages(backend, name):
    backend.limits = Limits(stage_code=100, spill_bytes=1024)
    assert run_node(backend, CASES[name]) == expected(name)


@pytest.mark.parametrize("dtype", [T7, FR], ids=str)
def test_a_round_past_the_loop_cap_in_two_lanes(backend, rng, dtype):
    n, r, rows = 2001, noise(rng, dtype), [noise(rng, dtype, 1, 4) for _ in range(2)]
    one = by_reference(round_over(r, rows))
    size = dtype.bit_width // 8
    elements = [one[at : at + size] for at in range(0, len(one), size)]
    sums = elements[4:]  # an odd number of copies, in characteristic 2
    if dtype.modulus:
        sums = [(n * int.from_bytes(term, "little") % dtype.modulus).to_bytes(size, "little") for term in sums]
    backend.limits = replace(backend.limits, spill_bytes=1)
    node = round_over(r, [row.broadcast((n, 4)) for row in rows])
    assert run_node(backend, node) == b"".join([*(stored * n for stored in elements[:4]), *sums])


def test_more_indices_than_lanes(backend, rng):
    data = rng.randbytes(16 * 70_001)
    x = Node(p.Constant(data), (), GHASH, (70_001,)).view
    node = map_reduce_node([x.slice(0, 70_000), x.slice(1, 70_001)], lambda a, b: ([a + b], [a, b]))
    assert run_node(backend, node) == by_reference(node)
