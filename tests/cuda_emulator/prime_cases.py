"""Cases for the branches of the prime field, NTT and MSM kernels, some of which only shrunken limits can reach."""

import random
from contextlib import contextmanager
from unittest import mock

from kernel_cases.dense import butterfly_node, ntt_node
from kernel_cases.elements import noise, shifted
from kernel_cases.loops import fold_and_round, loop, map_reduce_node
from kernel_cases.msm import msm_node

from proofloom.backends.cupy import dense, msm
from proofloom.engine.graph import primitives as p
from proofloom.engine.graph.expr import Instruction as I
from proofloom.engine.types.dtypes import (
    DTYPES,
    FR,
    GHASH,
    GOLDILOCKS,
    GOLDILOCKS_EXT2,
    UINT8,
    UINT16,
    UINT32,
    root_of_unity,
)

KOALABEAR, KOALABEAR_EXT4 = DTYPES["koalabear"], DTYPES["koalabear_ext4"]


@contextmanager
def small_tiles():
    """An NTT past 32 elements takes two layers a launch, and an MSM of a few dozen terms takes several tiles."""
    with mock.patch.object(dense, "NTT_TILE_BITS", 5), mock.patch.object(msm, "MAX_SCRATCH_BYTES", 12_000):
        yield


def ntt(rng, rows, n, field=GOLDILOCKS):
    return ntt_node(shifted(rng, field, rows, n), root_of_unity(field, n))


def random_msm(rng, dtype, rows, terms, shares_bases, window=0, signed=False):
    """With so few distinct bases, identities and equal and opposite points meet everywhere."""
    scalars = [[rng.randint(*dtype.bounds) for _ in range(terms)] for _ in range(rows)]
    multiples = [[rng.randint(-3, 3) for _ in range(terms)] for _ in range(rows)]
    return msm_node(dtype, scalars, multiples[0] if shares_bases else multiples, signed, window)


def _rotations(rng):
    """A long chain of additions, constant rotations and XORs, as Threefry is."""
    body, a, b = [], 0, 1
    for amount in [13, 15, 26, 6, 17, 29, 16, 24] * 2:
        at = 2 + len(body)
        body += [I("add", UINT32, (a, b)), I("const", UINT32, (), amount), I("const", UINT32, (), 32 - amount)]
        body += [I("shl", UINT32, (b, at + 1)), I("shr", UINT32, (b, at + 2)), I("or", UINT32, (at + 3, at + 4))]
        body += [I("xor", UINT32, (at, at + 5))]
        a, b = at, at + 6
    return loop(p.Map, [noise(rng, UINT32, 9), noise(rng, UINT32, 9)], body)


def _branches(rng):
    yield "map-rotations", _rotations(rng)
    for t in (KOALABEAR, GOLDILOCKS, FR, GOLDILOCKS_EXT2):
        operands = [noise(rng, t, 2100), noise(rng, t, 2100)]
        yield f"reduce-split-dot-{t}", loop(p.Reduce, operands, [I("mul", t, (0, 1))], kept=0)
        yield f"reduce-split-columns-{t}", loop(p.Reduce, [noise(rng, t, 300, 37).transpose()], [], kept=1)
    for t in (GHASH, FR, KOALABEAR_EXT4):
        operands = [noise(rng, t).broadcast((2100,)), *(noise(rng, t, 2100) for _ in range(8))]
        yield f"map_reduce-split-{t}", map_reduce_node(operands, fold_and_round)
    yield "ntt-full-tile", ntt(rng, 1, 4096)
    yield "ntt-full-tile-word", ntt(rng, 1, 4096, KOALABEAR)
    yield "ntt-full-tile-wide", ntt(rng, 1, 1024, FR)
    yield "ntt-two-launches-wide", ntt(rng, 1, 2048, FR)
    for t in (KOALABEAR, GOLDILOCKS, FR):
        yield f"butterfly-full-tile-{t}", butterfly_node(rng, t, 256, 1 + 1024 // t.bit_width, 8, 256, 0)
        yield f"butterfly-two-launches-{t}", butterfly_node(rng, t, 300, 3, 9, 512, 512)
    yield "ntt-ragged-last-tile", ntt(rng, 33, 128)
    # 600 terms leave 74 leftovers, which take three levels to merge.
    yield "msm-one-bucket", msm_node(UINT8, [[3] * 600], [rng.randint(-3, 9) for _ in range(600)], window=4)
    yield "msm-one-bucket-one-base", msm_node(UINT8, [[3] * 200], [1] * 200, window=4)
    yield "msm-one-bucket-cancels", msm_node(UINT8, [[3] * 64 + [-3] * 64], [1] * 128, signed=True, window=4)
    yield "msm-equal-buckets", msm_node(UINT8, [range(1, 129), range(-128, 0)], [1] * 128, signed=True, window=8)
    yield "msm-own-bases", random_msm(rng, UINT16, 5, 21, shares_bases=False)
    yield "msm-forced-window-one-term", random_msm(rng, FR, 2, 1, shares_bases=False, window=3)
    yield "msm-direct-blocks", random_msm(rng, UINT8, 70, 2, shares_bases=False, signed=True)
    yield "msm-direct-shared", random_msm(rng, FR, 3, 2, shares_bases=True)


def _tiled(rng):
    for rows, n in [(3, 32), (3, 64), (2, 128), (1, 512)]:
        yield f"ntt-tiled-{rows}x{n}", ntt(rng, rows, n)
    yield "ntt-tiled-word", ntt(rng, 2, 128, KOALABEAR)
    for shares_bases in (True, False):
        yield f"msm-tiled-rows-{shares_bases}", random_msm(rng, UINT8, 7, 5, shares_bases, signed=True)
        yield f"msm-tiled-terms-{shares_bases}", random_msm(rng, UINT8, 2, 101, shares_bases)
    yield "msm-tiled-one-term", random_msm(rng, UINT16, 2, 3, shares_bases=True, window=8)


PRIME_BRANCHES = dict(_branches(random.Random(3)))
# To be run within `small_tiles`.
TILED = dict(_tiled(random.Random(4)))
