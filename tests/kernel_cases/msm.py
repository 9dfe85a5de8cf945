"""Cases of `msm`."""

from functools import cache

import numpy as np

from proofloom.backends.reference import curve
from proofloom.engine.graph import primitives as p
from proofloom.engine.graph.node import Node
from proofloom.engine.types.dtypes import AFFINE, FR, UINT8, UINT32

from .elements import INTEGERS, holding

GENERATOR = 0x17F1D3A73197D7942695638C4FA9AC0FC3688C4F9774B905A14E3A3F171BAC586C55E83FF97A1AEFFB3AF00ADB22C6BB + (
    0x08B3F481E3AAA0F1A09E30ED741D8AE4FCF5E095D5D00AF600DB18CB2C04B3EDD03CC744A2888AE40CAA232946C5E7E1 << 384
)


@cache
def multiple(k):
    return curve.multiply(k, GENERATOR)


def msm_node(dtype, scalars, multiples, signed=False, window=0):
    """The bases are these multiples of the generator: one list for all rows, or a list for each."""
    order, flat = dtype.modulus or 1 << dtype.bit_width, np.array(multiples, object)
    rows = holding(dtype, (len(scalars), len(scalars[0])), [scalar % order for row in scalars for scalar in row])
    bases = holding(AFFINE, flat.shape, [multiple(k) for k in flat.reshape(-1)])
    return Node(p.Msm(signed, window), (rows, bases), AFFINE, (len(scalars),))


def msm_edges(dtype, window):
    """Bases G, G, -G, O, 2G and 5G, with scalars that meet in one bucket, cancel, vanish, and carry out of each
    digit.
    """
    half, top = 1 << max(window, 2) - 1, dtype.modulus // 2 or (1 << dtype.bit_width - 1) - 1
    rows = [[1, 0, 0, 1, 0, 0], [1, 1, 0, 0, 0, 0], [1, 0, 1, 0, 0, 0], [0] * 6, [0, 0, 0, 7, 0, 0], [1, 1, 1, 1, 1, 1]]
    rows += [[3, 3, 0, 0, 3, 0], [2, 0, 0, 0, -1, 0], [half, half - 1, half + 1, -half, 2 * half - 1, 2 * half]]
    rows += [[top, top + 1, -1, -1, -top, top - 1], [2 * half, 0, 0, 0, half, 0]]
    return msm_node(dtype, rows, [1, 1, -1, 0, 2, 5], signed=not dtype.modulus, window=window)


def msm_cases(rng):
    for t in (*INTEGERS, FR):
        for signed in (False, True)[: 1 + (t is not FR)]:
            edges = [0, 1, t.bounds[1], 1 << t.bit_width - 2, t.bounds[1] // 2 + 1]
            rows = [
                [rng.choice([*edges, *(rng.randint(*t.bounds) for _ in edges)]) for _ in range(7)] for _ in range(3)
            ]
            yield f"msm-{t}-{'signed' if signed else 'unsigned'}", msm_node(t, rows, range(-2, 5), signed)
    for window in (0, 2, 3, 5, 8):
        yield f"msm-edges-window{window}", msm_edges(UINT32, window)
    yield "msm-edges-wide", msm_edges(FR, 0)
    yield "msm-identities", msm_node(UINT8, [[1, 2, 3]], [0, 0, 0])
    yield "msm-no-terms", msm_node(FR, [[], []], [])
    yield "msm-narrow-in-wide", msm_node(FR, [[rng.randint(-999, 999) for _ in range(5)]], range(5))
    yield (
        "msm-pairs",
        msm_node(UINT8, [[1, 1]] * 5 + [[1, -1]], [[1, 2], [3, 3], [3, -3], [0, 4], [0, 0], [4, 4]], True),
    )
    yield "msm-one-each", msm_node(FR, [[0], [1], [-1], [rng.randint(*FR.bounds)], [9]], [[1], [2], [3], [4], [0]])
    weights = [[round(rng.gauss(0, 40)) for _ in range(70)] for _ in range(9)]
    yield "msm-weights", msm_node(UINT32, weights, [rng.randrange(1, 30) for _ in range(70)], True)
