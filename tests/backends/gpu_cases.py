"""What the tests of `jax`, `wgsl` and `cupy` share. Most of their time is compilation, so they pick their cases."""

import pytest
from kernel_cases.running import run_node

from proofloom.backends.reference import ReferenceBackend
from proofloom.engine.graph import primitives as p
from proofloom.engine.graph.node import Node
from proofloom.engine.types.dtypes import DTYPES, FR, GOLDILOCKS

KOALABEAR, KOALABEAR_EXT4 = DTYPES["koalabear"], DTYPES["koalabear_ext4"]
PRIME_OF_EACH_CLASS = (KOALABEAR, GOLDILOCKS, FR)


def full(*values):
    """A parameter that only `make test-full` runs."""
    return pytest.param(*values, marks=pytest.mark.full)


def only_quick(names, quick):
    """All the names as parameters, of which the ordinary run has only those in `quick`."""
    assert set(quick) <= set(names), set(quick) - set(names)
    return [name if name in quick else full(name) for name in names]


def by_reference(node):
    return run_node(ReferenceBackend(1), node)


def unfilled(dtype, *shape):
    """An operand for a node that is planned and never run."""
    return Node(p.Input("unfilled"), (), dtype, shape).view
