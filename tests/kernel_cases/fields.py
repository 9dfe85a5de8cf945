"""Cases of each prime field and extension."""

from proofloom.engine.graph import primitives as p
from proofloom.engine.graph.expr import Instruction as I
from proofloom.engine.graph.formula import Term
from proofloom.engine.types.dtypes import BIT, FR, GOLDILOCKS, UINT8, UINT16, root_of_unity, two_adicity

from .dense import butterfly_node, ntt_node
from .elements import (
    COMPOSITE,
    ODD_FIELDS,
    PRIMES,
    SMALL,
    edges_of,
    holding,
    noise,
    random_element,
    shifted,
    with_coefficients,
)
from .loops import fold_and_round, formula_node, loop, map_reduce_node


def every_bit_operation(a, b, bit, word):
    mixed = ((a ^ b) & a.constant(0x5A5A5A5A) | b).where(bit ^ a.equals(b), a)
    return mixed ^ word.to(a.dtype) ^ a.to(UINT16).to(a.dtype)


def rearranged(a, scale):
    """An extension's coefficients in the opposite order, the last of them scaled."""
    parts = [Term("coefficient", a.dtype.base, (a,), place) for place in reversed(range(a.dtype.degree))]
    return Term("combine", a.dtype, (*parts[:-1], parts[-1] * scale))


def arithmetic_cases(rng, t):
    """Of a field that `map_cases` and `reduce_cases` leave out. XOR lets one node show several results."""
    operands = [
        noise(rng, t, 3, 23),
        noise(rng, t, 23, 3).transpose(),
        noise(rng, BIT, 3, 23),
        noise(rng, UINT8, 3, 23),
    ]
    yield f"map-bitwise-{t}", formula_node(p.Map, operands, every_bit_operation)
    values = [*edges_of(t), *(random_element(rng, t) for _ in range(5))]
    edges = holding(t, [len(values)], values)
    pairs = [view.broadcast(edges.shape * 2) for view in (edges.unsqueeze(1), edges)]
    yield f"map-arithmetic-{t}", formula_node(p.Map, pairs, lambda a, b: (a + b) ^ (a - b) ^ (a * b) ^ (a * 3))
    if t is not COMPOSITE:
        yield f"map-inv-{t}", loop(p.Map, [holding(t, [7], [0, 1, *values[-5:]])], [I("inv", t, (0,))])
    yield f"reduce-long-{t}", loop(p.Reduce, [noise(rng, t, 2, 3, 101)], [], kept=1)
    least = t.characteristic - 1
    largest = holding(t, (), [with_coefficients(t, [least] * t.degree) if t.base else least]).broadcast((2, 700))
    yield f"reduce-carries-{t}", loop(p.Reduce, [largest, largest], [I("mul", t, (0, 1))], kept=1)
    a, b = noise(rng, t, 5, 1, 9).broadcast((5, 3, 9)), noise(rng, t, 9, 3).transpose().broadcast((5, 3, 9))
    yield f"reduce-matmul-{t}", loop(p.Reduce, [a, b], [I("mul", t, (0, 1))], kept=2)
    if t.bit_width >= 128 and t is not COMPOSITE:
        entries = [table.at(k, 1) for table in (noise(rng, t, 37, 4), shifted(rng, t, 37, 4)) for k in range(4)]
        yield f"map_reduce-round-{t}", map_reduce_node([noise(rng, t).broadcast((37,)), *entries], fold_and_round)


def field_cases(rng):
    for t in ODD_FIELDS:
        if t not in PRIMES:
            yield from arithmetic_cases(rng, t)
        if t.base:
            operands = [noise(rng, t, 37), noise(rng, t.base, 37)]
            yield f"map-coefficients-{t}", formula_node(p.Map, operands, rearranged)
            yield f"reduce-mixed-{t}", formula_node(p.Reduce, operands, lambda a, b: a * b.to(a.dtype), kept=0)
        elif t is not COMPOSITE:
            yield f"butterfly-{t}", butterfly_node(rng, t, 13, 19, 4, 32, 16)
            if t is not GOLDILOCKS:
                n = 1 << min(two_adicity(t), 6)
                yield f"ntt-{t}", ntt_node(shifted(rng, t, 3, n), root_of_unity(t, n))
    for t, lanes in [(GOLDILOCKS, 2), (SMALL, 4), (FR, 1)]:
        yield f"butterfly-narrow-{t}", butterfly_node(rng, t, 128, lanes, 7, 256, 0)
