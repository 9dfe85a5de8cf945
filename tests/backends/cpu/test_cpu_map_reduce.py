"""MapReduce on the cpu backend, on every instruction path, at sizes that are split among threads with ragged ends."""

import random
from functools import cache

import pytest
from kernel_cases.elements import holding, noise
from kernel_cases.loops import eighth_power, fold_and_round, map_reduce_node
from kernel_cases.running import run_node
from test_cpu_backend import backends  # noqa: F401

from proofloom.backends.cpu import CpuBackend
from proofloom.backends.reference import ReferenceBackend
from proofloom.engine.graph.node import View
from proofloom.engine.types.dtypes import BIT, FR, GHASH, T7


def columns(rng, dtype, n, stride):
    table = noise(rng, dtype, n, stride)
    return [table.at(k, 1) for k in range(stride)]


def round_node(rng, dtype, n):
    entries = [*columns(rng, dtype, n, 4), *columns(rng, dtype, n, 4)]
    return map_reduce_node([noise(rng, dtype).broadcast((n,)), *entries], fold_and_round)


def bits_node(rng, dtype, n):
    """Strides of 2 and 4 from each bit of a byte."""
    tables = [(noise(rng, BIT, stride * n + 7), stride) for stride in (2, 4)]
    bits = [View(table.source, BIT, (n,), (stride,), k) for table, stride in tables for k in range(8)]
    return map_reduce_node(
        [noise(rng, dtype, n), *bits],
        lambda x, *bits: ([bit.to(dtype) for bit in bits], [x.where(bit, 0) for bit in bits]),
    )


def shared_terms_node(rng, dtype, n):
    """Products and partial sums with several readers, and values that are the same at every index."""

    def formula(r, x, y):
        product, partial = x * y, x * x + y * r
        return [r, product], [product + y * y, partial + r * x, partial, r * r, r, x + y, x * r - y, partial]

    return map_reduce_node([noise(rng, dtype).broadcast((n,)), *columns(rng, dtype, n, 2)], formula)


def wide_node(rng, dtype, n):
    def formula(x, y):
        _, values = eighth_power(x, y)
        products = [a * b for i, a in enumerate(values) for b in values[: i + 1]]
        return products[:20], [product + a * x for product, a in zip(products[12:], values * 4, strict=False)]

    return map_reduce_node(columns(rng, dtype, n, 2), formula)


THREADED_SIZES = {round_node: 2503, bits_node: 2503, shared_terms_node: 6007, wide_node: 523}


@cache
def case(make, dtype, threaded):
    """The reference is too slow for the threaded sizes, where one thread of the portable path stands in."""
    node = make(random.Random(1), dtype, THREADED_SIZES[make] if threaded else 11)
    return node, run_node(CpuBackend(1, ()) if threaded else ReferenceBackend(1), node)


@pytest.mark.parametrize("threaded", [False, True], ids=["short", "threaded"])
@pytest.mark.parametrize("dtype", [T7, GHASH, FR], ids=str)
@pytest.mark.parametrize("make", THREADED_SIZES)
def test_every_path_and_thread_count_agrees(backends, make, dtype, threaded):  # noqa: F811
    node, answer = case(make, dtype, threaded)
    for backend in backends:
        assert run_node(backend, node) == answer


@pytest.mark.parametrize("make", [round_node, bits_node])
def test_tasks_add_up_to_the_references_answer(make):
    node = make(random.Random(2), GHASH, THREADED_SIZES[make])
    assert run_node(CpuBackend(3), node) == run_node(ReferenceBackend(1), node)


@pytest.mark.parametrize("dtype", [T7, GHASH, FR], ids=str)
def test_a_long_computation_on_scalars(rng, dtype):
    def formula(scalar, x):
        for _ in range(600):
            scalar = scalar * scalar + scalar
        return [scalar], [scalar * x]

    node = map_reduce_node([holding(dtype, (), [rng.getrandbits(100)]).broadcast((5,)), noise(rng, dtype, 5)], formula)
    assert run_node(CpuBackend(1), node) == run_node(ReferenceBackend(1), node)
