"""Cases of the selections, `gather`, the hashes, the transforms and `sparse_product`."""

import itertools

from proofloom.engine.graph import primitives as p
from proofloom.engine.graph.node import Node
from proofloom.engine.types.dtypes import FR, GHASH, GOLDILOCKS, UINT8, UINT32, UINT64

from .elements import COMPOSITE, FIELDS, ODD_FIELDS, holding, noise, random_element, shifted


def select_cases(rng):
    for t in FIELDS:
        for n, k in [(1, 1), (70, t.bit_width // 8), (300, 3), (9, 37), (2, 0)]:
            operands = (shifted(rng, UINT8, n, k), shifted(rng, t, 8 * k))
            yield f"select_bits-{t}-{n}x{k}", Node(p.SelectBits(), operands, t, (n,))
        for n, k, columns in [(1, 1, 1), (300, t.bit_width // 8, 1), (21, 3, 5), (9, 37, 2), (0, 2, 1)]:
            operands = (shifted(rng, UINT8, n, k), shifted(rng, t, n, columns))
            yield f"select_elements-{t}-{n}x{k}x{columns}", Node(p.SelectElements(), operands, t, (columns, 8 * k))
    operands = (noise(rng, UINT8, 75, 16), noise(rng, GHASH, 75, 16))
    yield "select_elements-lanes", Node(p.SelectElements(), operands, GHASH, (16, 128))


def gather_cases(rng):
    for t in (UINT32, UINT64):
        for rows, k in [(7, 3), (9, 32), (0, 4)]:
            picks = [*(rng.randrange(rows + 1) for _ in range(12)), 1 << t.bit_width - 1, (1 << t.bit_width) - 1]
            table = (noise if k == 32 else shifted)(rng, UINT8, rows, k)
            yield f"gather-{t}-{rows}x{k}", Node(p.Gather(), (table, holding(t, [14], picks)), UINT8, (14, k))


def hash_cases(rng):
    # The lengths at which the suffix, the end marker and the length move into another block.
    for n, k, suffix in [
        (1, 0, b""),
        (3, 54, b"\1"),
        (3, 55, b""),
        (3, 55, b"e"),
        (2, 63, b"\0"),
        (5, 64, b""),
        (19, 131, b""),
    ]:
        yield f"hash-{n}x{k}+{len(suffix)}", Node(p.Hash(suffix), (shifted(rng, UINT8, n, k),), UINT8, (n, 32))
    for n, k, suffix in [(37, 64, b"\1"), (33, 16, b"\0"), (18, 1024, b"\0")]:
        yield f"hash-tree-{n}x{k}", Node(p.Hash(suffix), (noise(rng, UINT8, n, k),), UINT8, (n, 32))


def butterfly_node(rng, dtype, rows, lanes, layers, n, first_row):
    operands = (shifted(rng, dtype, rows, lanes), noise(rng, dtype, (first_row + n) // 2))
    return Node(p.Butterfly(layers, first_row), operands, dtype, (n, lanes))


def butterfly_cases(rng):
    # rows, lanes, layers, rows out, first row
    for case in [
        (1, 1, 0, 2, 0),
        (2, 3, 1, 2, 0),
        (5, 1, 3, 16, 0),
        (27, 8, 5, 64, 0),
        (8, 2, 3, 24, 16),
        (128, 2, 7, 256, 0),
        (0, 2, 2, 4, 0),
    ]:
        yield "butterfly-" + "-".join(map(str, case)), butterfly_node(rng, GHASH, *case)


def ntt_node(x, root):
    n, modulus = x.shape[1], x.dtype.modulus
    layers = [pow(root, i * n >> level + 1, modulus) for level in range(n.bit_length() - 1) for i in range(1 << level)]
    return Node(p.Ntt(root), (x, holding(x.dtype, [n], [1, *layers])), x.dtype, x.shape)


def ntt_cases(rng):
    for rows, n, direction in [(1, 2, 1), (19, 4, -1), (3, 8, 1), (9, 64, -1), (2, 1024, 1), (1, 8192, -1)]:
        root = pow(7, direction * (GOLDILOCKS.modulus - 1) // n, GOLDILOCKS.modulus)
        yield f"ntt-{rows}x{n}", ntt_node(shifted(rng, GOLDILOCKS, rows, n), root)


def sparse_node(rng, t, lengths, places, columns, lanes):
    """Some terms are in no row, some rows reach past the terms, and some positions past their operands."""
    starts = list(itertools.accumulate(lengths, initial=2))
    count = max(starts[-1] - 1, 0) if any(lengths) else 0
    positions = [rng.choice([*range(n + 1), 2**32 - 1]) for _ in range(count) for n in (columns, places)]
    rows = holding(UINT32, [len(starts) + 1], [0, *starts]).slice(1, len(starts) + 1)
    terms = holding(UINT32, [2 * count + 1], [0, *positions]).slice(1, 2 * count + 1).reshaped([count, 2])
    coefficients = holding(t, [places], [0, 1, t.modulus - 1, *(random_element(rng, t) for _ in range(places - 3))])
    operands = rows, terms, coefficients, shifted(rng, t, columns, lanes)
    return Node(p.SparseProduct(), operands, t, (len(lengths), lanes))


def sparse_cases(rng):
    for t in ODD_FIELDS:
        if t.modulus and t is not COMPOSITE:
            yield f"sparse-{t}", sparse_node(rng, t, [rng.choice([0, 1, 2, 5]) for _ in range(17)], 9, 11, 2)
    yield "sparse-longest", sparse_node(rng, FR, [3, p.LONGEST_SPARSE_ROW, 0, 4], 4, 4, 1)
    yield "sparse-tiles", sparse_node(rng, GOLDILOCKS, [7] * 40, 40, 3, 1)
    yield "sparse-lanes", sparse_node(rng, FR, [2, 3], 3, 2, 5)
    yield "sparse-empty", sparse_node(rng, GOLDILOCKS, [0, 0], 3, 0, 1)


def transcript_cases(rng):
    # The lengths at which the data, the end marker and the length move into another block.
    for n in (0, 14, 15, 23, 24, 87, 1000):
        operands = (shifted(rng, UINT8, 32), shifted(rng, UINT8, n))
        yield f"observe-{n}", Node(p.Observe(), operands, UINT8, (32,))
    for n in (0, 1, 32, 33, 2500):
        yield f"draw-{n}", Node(p.Draw(), (shifted(rng, UINT8, 32),), UINT8, (32 + n,))
    for bits in (1, 7, 9, 15):
        yield f"grind-{bits}", Node(p.Grind(bits), (shifted(rng, UINT8, 32),), UINT8, (8,))
