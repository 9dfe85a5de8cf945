"""Cases of `map`, `reduce`, `map_reduce` and `require`."""

from proofloom.engine.graph import primitives as p
from proofloom.engine.graph.expr import Instruction as I
from proofloom.engine.graph.formula import flattened, loads, trace
from proofloom.engine.graph.node import Node
from proofloom.engine.types.dtypes import BIT, FR, GHASH, T5, T6, T7, UINT16, UINT32, UINT64

from .elements import FIELDS, INTEGERS, PLAIN_TYPES, PRIMES, holding, noise, prime_edges, shifted


def loop(kind, operands, body, space=None, starts=None, **more):
    """A node whose expression loads each operand and goes on with `body`."""
    space = operands[0].shape if space is None else space
    expr = (*(I("load", view.dtype, (), i) for i, view in enumerate(operands)), *body)
    primitive = kind(expr, space, starts or tuple((0,) * len(space) for _ in operands), **more)
    if kind is p.Require:
        return Node(primitive, tuple(operands), UINT64, ())
    return Node(primitive, tuple(operands), expr[-1].dtype, space[: more.get("kept")])


def formula_node(kind, operands, formula, **more):
    space = operands[0].shape
    expr = trace(formula, [view.dtype for view in operands])
    primitive = kind(expr, space, ((0,) * len(space),) * len(operands), **more)
    return Node(primitive, tuple(operands), expr[-1].dtype, space[: more.get("kept")])


def map_cases(rng):
    for t in PLAIN_TYPES:
        a, b, c = noise(rng, t, 3, 23), noise(rng, t, 23, 3).transpose(), noise(rng, BIT, 23).broadcast((3, 23))
        pattern = rng.getrandbits(t.bit_width)
        body = [I("xor", t, (0, 1)), I("const", t, (), pattern), I("and", t, (3, 4)), I("or", t, (5, 0))]
        yield f"map-bitwise-{t}", loop(p.Map, [a, b, c], [*body, I("select", t, (2, 6, 1))])
        yield f"map-eq-{t}", loop(p.Map, [a, b], [I("eq", BIT, (0, 1))])
        strided = noise(rng, t, 5, 4, 14).slice(1, 14, 2, 2).slice(1, 4).transpose([1, 0, 2])
        yield f"map-strided-{t}", loop(p.Map, [strided], [])
        parts = [shifted(rng, t, 2, 5), noise(rng, t, 3, 9), noise(rng, t, 0, 2)]
        body = [I("or", t, (0, 1)), I("or", t, (3, 2))]
        yield f"map-boxes-{t}", loop(p.Map, parts, body, (4, 17), ((1, 0), (0, 6), (4, 15)))
        # Through each other type and back, so that the case sees both cutting and extending.
        body = []
        for i, other in enumerate(PLAIN_TYPES):
            at = len(PLAIN_TYPES) + len(body)
            body += [I("convert", t, (i,)), I("convert", other, (at,)), I("convert", GHASH, (at + 1,))]
            body += [I("xor", GHASH, (at + 2, at - 1))] if i else []
        wide = noise(rng, GHASH, 9 * 128)
        sources = [wide._replace(dtype=other, shape=(37,), offset=3 * i) for i, other in enumerate(PLAIN_TYPES)]
        yield f"map-convert-{t}", loop(p.Map, sources, body)
    for t in INTEGERS:
        a, b = noise(rng, t, 70), noise(rng, t, 70)
        amounts = holding(t, [70], [*range(68), 200, (1 << t.bit_width) - 1])
        yield f"map-add-{t}", loop(p.Map, [a, b], [I("add", t, (0, 1))])
        yield f"map-sub-{t}", loop(p.Map, [a, b], [I("sub", t, (0, 1))])
        yield f"map-lt-{t}", loop(p.Map, [a, b], [I("lt", BIT, (0, 1))])
        body = [I("shl", t, (0, 2)), I("shr", t, (1, 2)), I("xor", t, (3, 4))]
        yield f"map-shift-{t}", loop(p.Map, [a, b, amounts], body)
    for t in PRIMES:
        edges = holding(t, [len(prime_edges(t))], prime_edges(t))
        pairs = [view.broadcast(edges.shape * 2) for view in (edges.unsqueeze(1), edges)]
        for op in ("add", "sub", "mul"):
            yield f"map-{op}-edges-{t}", loop(p.Map, pairs, [I(op, t, (0, 1))])
    for t in FIELDS + PRIMES:
        yield f"map-mul-{t}", loop(p.Map, [noise(rng, t, 67), shifted(rng, t, 67)], [I("mul", t, (0, 1))])
        yield (
            f"map-inv-{t}",
            loop(p.Map, [holding(t, [5], [0, 1, 2, *(rng.randint(*t.bounds) for _ in "ab")])], [I("inv", t, (0,))]),
        )
    yield "map-scalar", loop(p.Map, [noise(rng, GHASH), noise(rng, GHASH)], [I("mul", GHASH, (0, 1))])
    yield "map-no-operands", loop(p.Map, [], [I("const", UINT16, (), 0xBEEF)], (3, 3))
    yield "map-many-tiles", loop(p.Map, [noise(rng, BIT, 131, 67).transpose()], [])


def reduce_cases(rng):
    for t in PLAIN_TYPES:
        yield f"reduce-short-{t}", loop(p.Reduce, [noise(rng, t, 3, 37).transpose()], [], kept=1)
        yield f"reduce-long-{t}", loop(p.Reduce, [noise(rng, t, 2, 3, 701)], [], kept=1)
    for t in PRIMES:
        largest = holding(t, (), [t.modulus - 1]).broadcast((2, 3000))
        yield f"reduce-carries-{t}", loop(p.Reduce, [largest, largest], [I("mul", t, (0, 1))], kept=1)
        yield f"reduce-no-terms-{t}", loop(p.Reduce, [noise(rng, t, 3, 0)], [], kept=1)
    for t in FIELDS + PRIMES:
        a, b = noise(rng, t, 5, 1, 9).broadcast((5, 3, 9)), noise(rng, t, 9, 3).transpose().broadcast((5, 3, 9))
        yield f"reduce-matmul-{t}", loop(p.Reduce, [a, b], [I("mul", t, (0, 1))], kept=2)
    product = [I("mul", GHASH, (0, 1))]
    yield "reduce-dot", loop(p.Reduce, [noise(rng, GHASH, 1031), shifted(rng, GHASH, 1031)], product, kept=0)
    rows, weights = noise(rng, GHASH, 70, 18), noise(rng, GHASH, 18).broadcast((70, 18))
    yield "reduce-rows", loop(p.Reduce, [rows, weights], product, kept=1)
    yield "reduce-columns", loop(p.Reduce, [rows.transpose(), weights.transpose()], product, kept=1)
    yield "reduce-box", loop(p.Reduce, [noise(rng, T6, 2, 3)], [], (4, 5), ((1, 2),), kept=1)
    yield "reduce-no-terms", loop(p.Reduce, [noise(rng, GHASH, 3, 0)], [], kept=1)
    yield "reduce-no-axes", loop(p.Reduce, [noise(rng, T5, 3)], [], kept=1)


def map_reduce_node(operands, formula):
    """`formula` gives the terms to store and those to sum."""
    stored, summed = formula(*loads([view.dtype for view in operands]))
    (expr, positions), (n,) = flattened([*stored, *summed]), operands[0].shape
    primitive = p.MapReduce(expr, (n,), ((0,),) * len(operands), positions[: len(stored)], positions[len(stored) :])
    return Node(primitive, tuple(operands), summed[0].dtype, (len(stored) * n + len(summed),))


def fold_and_round(r, *entries):
    """Two tables, four entries of each: fold them by r, and sum the next round's coefficients of their product."""
    a0, a1, b0, b1 = (low + r * (high - low) for low, high in zip(entries[::2], entries[1::2], strict=True))
    return [a0, a1, b0, b1], [a0 * b0, a0 * (b1 - b0) + (a1 - a0) * b0, (a1 - a0) * (b1 - b0)]


def eighth_power(x, y):
    coefficients = [x, y]
    for _ in range(7):
        shifted = zip([*(c * x for c in coefficients), x - x], [x - x, *(c * y for c in coefficients)], strict=True)
        coefficients = [low + high for low, high in shifted]
    return [], coefficients


def map_reduce_cases(rng):
    for t in (T7, GHASH, FR):
        for n in (1, 601 if t is GHASH else 37):
            entries = [table.at(k, 1) for table in (noise(rng, t, n, 4), shifted(rng, t, n, 4)) for k in range(4)]
            yield (
                f"map_reduce-round-{t}-{n}",
                map_reduce_node([noise(rng, t).broadcast((n,)), *entries], fold_and_round),
            )
        narrow = [noise(rng, BIT, 70, 4).at(1, 1), noise(rng, UINT32, 70), noise(rng, t, 70)]
        # A load, a constant, a repeat, and a product that is both stored and summed.
        yield (
            f"map_reduce-odd-{t}",
            map_reduce_node(
                narrow,
                lambda bit, word, x: (
                    [x, x.constant(3), x * x, x * x],
                    [x.where(bit, 0), word.to(x.dtype), x * x, x, x],
                ),
            ),
        )
    for t in (GHASH, FR):
        yield f"map_reduce-long-{t}", map_reduce_node([noise(rng, t, 9), noise(rng, t, 9)], eighth_power)


def require_cases(rng):
    for name, failing in {"holds": [], "first": [0, 900], "middle": [777, 778, 2000], "last": [2099]}.items():
        bits = holding(BIT, (3, 700), [int(i not in failing) for i in range(2100)])
        yield f"require-{name}", loop(p.Require, [bits], [])
    for t in PLAIN_TYPES:
        a, b = holding(t, [5], [1, 0, 1, 0, 0]), holding(t, [5], [1, 0, 1, 1 << t.bit_width - 1, 1])
        yield f"require-equal-{t}", loop(p.Require, [a, b], [I("eq", BIT, (0, 1))])
    yield "require-empty", loop(p.Require, [noise(rng, BIT, 0)], [])
    yield "require-scalar", loop(p.Require, [holding(BIT, (), [0])], [])
