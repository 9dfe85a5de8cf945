"""One list of small cases, at least one for each primitive and type, that every backend must run as `reference`
does.
"""

import random
from functools import cache

from proofloom.backends.reference import ReferenceBackend

from .dense import butterfly_cases, gather_cases, hash_cases, ntt_cases, select_cases, sparse_cases, transcript_cases
from .fields import field_cases
from .loops import map_cases, map_reduce_cases, reduce_cases, require_cases
from .msm import msm_cases
from .packed import product_grid_cases, word_program_cases
from .running import run_node

_GROUPS = (
    map_cases,
    reduce_cases,
    require_cases,
    select_cases,
    gather_cases,
    hash_cases,
    butterfly_cases,
    ntt_cases,
    msm_cases,
    map_reduce_cases,
    field_cases,
    word_program_cases,
    sparse_cases,
)
CASES = {name: node for group in _GROUPS for name, node in group(random.Random(group.__name__))}
# For a backend that lacks these kernels, the engine writes them with `hash`.
TRANSCRIPT_CASES = dict(transcript_cases(random.Random("transcript")))
# Likewise, the engine writes these with `map` and `reduce`.
GRID_CASES = dict(product_grid_cases(random.Random("grid")))


@cache
def expected(name):
    return run_node(ReferenceBackend(1), (CASES | TRANSCRIPT_CASES | GRID_CASES)[name])
