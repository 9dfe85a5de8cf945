"""Sparse products whose rows are longer than the kernel's, and tiled ones."""

import random

import pytest
from kernel_cases.elements import holding
from kernel_cases.running import run_node
from r1cs_files import PRIMES, r1cs_bytes

from proofloom.backends.cpu import CpuBackend
from proofloom.engine.files import circuits
from proofloom.engine.graph import sparse
from proofloom.engine.types.dtypes import DTYPES


@pytest.mark.parametrize("field", PRIMES)
@pytest.mark.parametrize("longest", [2, 1024])
def test_rows_of_any_length(field, longest, monkeypatch):
    monkeypatch.setattr(sparse, "LONGEST_SPARSE_ROW", longest)
    rng, prime, dtype = random.Random(longest), PRIMES[field], DTYPES[field]
    rows = [{wire: rng.randrange(prime) for wire in rng.sample(range(2100), n)} for n in (0, 2100, 1, 0, 1024, 1025, 0)]
    x = [rng.choice([0, 1, rng.randrange(prime)]) for _ in range(2100)]
    matrix = circuits.load("c", r1cs_bytes([(row, {}, {}) for row in rows], 2100, prime=prime), "r1cs").data.matrices[0]
    expected = [sum(c * x[wire] for wire, c in row.items()) % prime for row in rows]
    found = run_node(CpuBackend(2), sparse.times(matrix, holding(dtype, [2100], x)).source)
    assert found == holding(dtype, [len(rows)], expected).source.primitive.data
