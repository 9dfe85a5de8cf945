"""Cases of `word_program` and `product_grid`."""

import struct

from proofloom.engine.graph import primitives as p
from proofloom.engine.graph.node import Node
from proofloom.engine.types.dtypes import GHASH, UINT32, UINT64

from .elements import edges_of, holding, noise, random_element, shifted


def word_program(instructions, registers, outputs):
    return p.WordProgram(b"".join(struct.pack("<4I", *each) for each in instructions), registers, outputs)


def random_word_program(rng, dtype, inputs, outputs, registers, length):
    """Registers are often both read and written by one instruction. The outputs are stored along the way."""
    op, width = p.WordOp, dtype.bit_width

    def fresh(target):
        if inputs and rng.random() < 0.8:
            return op.LOAD, target, rng.randrange(inputs), 0
        return op.CONSTANT, target, *reversed(divmod(random_element(rng, dtype), 1 << 32))

    code = [fresh(target) for target in range(registers)]
    stores = dict(zip(rng.sample(range(length), outputs), range(outputs), strict=True))
    for at in range(length):
        target, a, b = (rng.randrange(registers) for _ in range(3))
        # Each of these keeps what its target held, so that no early mistake is lost.
        mixing = [(op.XOR, target, target, a), (op.ADD, target, b, target)] if target not in (a, b) else []
        mixing.append((op.ROTATE, target, target, rng.randrange(1, width)))
        code.append(rng.choice([fresh(target), (op.AND, target, a, b)] if rng.random() < 0.05 else mixing))
        code += [(op.STORE, stores[at], target, 0)] if at in stores else []
    return word_program(code, registers, outputs)


def word_program_node(rng, dtype, program, steps, carried, inputs, lanes):
    operands = (shifted(rng, dtype, carried, lanes), shifted(rng, dtype, steps, inputs, lanes))
    return Node(program, operands, dtype, (steps, program.outputs, lanes))


def random_word_node(rng, dtype, steps, carried, inputs, outputs, lanes, registers=5, length=60):
    program = random_word_program(rng, dtype, carried + inputs, outputs, registers, length)
    return word_program_node(rng, dtype, program, steps, carried, inputs, lanes)


def word_program_cases(rng):
    op = p.WordOp
    for t in (UINT32, UINT64):
        # steps, carried, inputs, outputs, lanes
        for sizes in [(1, 0, 3, 4, 70), (5, 2, 3, 4, 3), (3, 3, 0, 3, 9), (2, 0, 0, 2, 1), (9, 1, 16, 2, 17)]:
            yield f"word_program-{t}-" + "-".join(map(str, sizes)), random_word_node(rng, t, *sizes)
        computed = [(op.ROTATE, 2, 0, by) for by in (1, 31, 32, 33, 63) if by < t.bit_width]
        computed += [(op.XOR, 2, 0, 1), (op.AND, 2, 0, 1), (op.ADD, 2, 0, 1), (op.ADD, 2, 1, 1), (op.ADD, 2, 2, 2)]
        computed.append((op.CONSTANT, 2, 0xFFFFFFFE, 0x80000001 if t is UINT64 else 0))
        code = [(op.LOAD, 0, 0, 0), (op.LOAD, 1, 1, 0)]
        code += [each for row, first in enumerate(computed) for each in (first, (op.STORE, row, 2, 0))]
        values = [*edges_of(t), 0xFFFFFFFF, rng.getrandbits(t.bit_width)]
        pairs = holding(t, [1, 2, 36], [*(a for a in values for _ in values), *values * 6])
        operands = (holding(t, [0, 36], []), pairs)
        node = Node(word_program(code, 3, len(computed)), operands, t, (1, len(computed), 36))
        yield f"word_program-edges-{t}", node


def product_grid_node(rng, variables, n):
    operands = (shifted(rng, GHASH, 1 << variables, n), noise(rng, GHASH, 1 << variables, n), shifted(rng, GHASH, n))
    return Node(p.ProductGrid(), operands, GHASH, (3**variables,))


def product_grid_cases(rng):
    for variables, n in [(1, 1), (1, 37), (2, 0), (2, 19), (3, 8), (4, 5), (5, 19), (7, 2)]:
        yield f"product_grid-{variables}x{n}", product_grid_node(rng, variables, n)
