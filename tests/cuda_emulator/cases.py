"""Cases that reach the branches of the CUDA kernels, and of their launches, that the shared list is too small for."""

import random
from math import prod

from kernel_cases.elements import FIELDS, holding
from kernel_cases.loops import loop
from kernel_cases.packed import product_grid_node, random_word_node, random_word_program

from proofloom.backends.cupy.steps import BUSY_THREADS
from proofloom.engine.graph import primitives as p
from proofloom.engine.graph.expr import Instruction as I
from proofloom.engine.graph.node import Node
from proofloom.engine.types.dtypes import BIT, GHASH, T5, UINT8, UINT16, UINT32, UINT64, kernel_types

PRODUCT = [I("mul", GHASH, (0, 1))]


def dense(rng, dtype, *shape, offset=0):
    count = prod(shape) + offset
    node = Node(p.Constant(rng.randbytes(dtype.buffer_size(count))), (), dtype, (count,))
    return node.view.slice(offset, count).reshaped(shape)


def select_bits(rng, field, rows, row_bytes, offset=0):
    operands = (dense(rng, UINT8, rows, row_bytes, offset=offset), dense(rng, field, 8 * row_bytes))
    return Node(p.SelectBits(), operands, field, (rows,))


def select_elements(rng, field, rows, row_bytes, columns):
    operands = (dense(rng, UINT8, rows, row_bytes), dense(rng, field, rows, columns))
    return Node(p.SelectElements(), operands, field, (columns, 8 * row_bytes))


def hashes(rng, rows, row_bytes, suffix, offset=0):
    return Node(p.Hash(suffix), (dense(rng, UINT8, rows, row_bytes, offset=offset),), UINT8, (rows, 32))


def butterfly(rng, rows, lanes, layers, rows_out, first_row=0):
    operands = (dense(rng, GHASH, rows, lanes), dense(rng, GHASH, (first_row + rows_out) // 2))
    return Node(p.Butterfly(layers, first_row), operands, GHASH, (rows_out, lanes))


def random_loop(rng):
    """A map or a reduce over permuted, sliced, broadcast and boxed views, some of whose axes can merge."""
    space = tuple(rng.choice([1, 2, 3, 5]) for _ in range(rng.randrange(7)))
    dtype, operands, starts = rng.choice([BIT, UINT16]), [], []
    for _ in range(2):
        shape = tuple(rng.randint(0, extent) if rng.random() < 0.15 else extent for extent in space)
        order = rng.sample(range(len(space)), len(space)) if rng.random() < 0.3 else range(len(space))
        stored = [rng.choice([shape[axis]] * 4 + [1, shape[axis] + 2]) for axis in order]
        view = dense(rng, dtype, *stored, offset=rng.randrange(9)).transpose([*map(order.index, range(len(space)))])
        for axis, extent in enumerate(shape):
            view = view.slice(0, min(extent, view.shape[axis]), axis)
        operands.append(view.broadcast(shape))
        starts.append(tuple(rng.randint(0, whole - part) for whole, part in zip(space, shape, strict=True)))
    more = {"kept": rng.randint(0, len(space))} if rng.random() < 0.5 else {}
    return loop(p.Reduce if more else p.Map, operands, [I("xor", dtype, (0, 1))], space, tuple(starts), **more)


def _branches(rng):
    for t in (t for t in kernel_types() if t.characteristic <= 2):
        yield f"reduce-split-rows-{t}", loop(p.Reduce, [dense(rng, t, 5, 2100)], [], kept=1)
        yield f"reduce-split-columns-{t}", loop(p.Reduce, [dense(rng, t, 300, 37).transpose()], [], kept=1)
    yield "reduce-many-short", loop(p.Reduce, [dense(rng, GHASH, 700, 3), dense(rng, GHASH, 700, 3)], PRODUCT, kept=1)
    yield "reduce-high-rank", loop(p.Reduce, [dense(rng, T5, *[2] * 11).transpose()], [], kept=5)
    yield "map-high-rank", loop(p.Map, [dense(rng, UINT8, *[2] * 9).transpose()], [])
    for field in FIELDS:
        yield f"select_bits-slices-{field}", select_bits(rng, field, 270, 48)
        yield f"select_elements-split-{field}", select_elements(rng, field, 130, 16, 3)
    yield "select_bits-unaligned", select_bits(rng, GHASH, 40, 16, offset=8)
    yield "select_elements-no-team", select_elements(rng, GHASH, 3, 16, 20)
    for offset in (0, 4):
        operands = (dense(rng, UINT8, 50, 200, offset=offset), holding(UINT32, [60], range(60)))
        yield f"gather-chunks+{offset}", Node(p.Gather(), operands, UINT8, (60, 200))
    yield "hash-many-blocks", hashes(rng, 150, 64, b"\1")
    yield "hash-unaligned", hashes(rng, 3, 128, b"\0", offset=4)
    yield "word_program-many-registers", random_word_node(rng, UINT64, 2, 3, 40, 50, 33, registers=300, length=900)
    yield "word_program-bundles", random_word_node(rng, UINT32, 3, 5, 7, 9, 11, registers=200, length=600)
    for variables, columns in [(1, 700), (4, 14), (6, 5), (7, 5)]:
        yield f"product_grid-{variables}x{columns}", product_grid_node(rng, variables, columns)
    yield "butterfly-full-tile", butterfly(rng, 256, 9, 8, 256)
    yield "butterfly-two-launches", butterfly(rng, 300, 3, 9, 1024, first_row=512)
    yield "butterfly-wide", butterfly(rng, 3, 300, 2, 8)


def _large(rng):
    count = BUSY_THREADS + 1000
    for failing in (None, count - 7):
        bits = holding(BIT, [count], [int(i != failing) for i in range(count)])
        yield f"require-second-sweep-{failing}", loop(p.Require, [bits], [])
    yield "reduce-busy", loop(p.Reduce, [dense(rng, UINT64, count, 9)], [], kept=1)
    yield "select_bits-second-sweep", select_bits(rng, GHASH, count, 16)
    yield "select_elements-one-column", select_elements(rng, GHASH, 40000, 16, 1)
    yield "select_elements-64-columns", select_elements(rng, GHASH, 1024, 16, 64)
    yield "hash-leaves", hashes(rng, 300, 1024, b"\0")
    operands = (dense(rng, UINT32, 1, count), dense(rng, UINT32, 2, 1, count))
    program = random_word_program(rng, UINT32, inputs=2, outputs=2, registers=3, length=12)
    yield "word_program-second-sweep", Node(program, operands, UINT32, (2, 2, count))
    yield "butterfly-64-lanes", butterfly(rng, 512, 64, 9, 1024)
    yield "butterfly-three-launches", butterfly(rng, 100000, 1, 17, 1 << 17)


BRANCHES = dict(_branches(random.Random(1)))
LARGE = dict(_large(random.Random(2)))
