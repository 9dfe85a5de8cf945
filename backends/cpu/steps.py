"""Describes nodes to the native module, in plain numbers."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from ...engine.devices.backend import Buffer, MemoryPlan
from ...engine.graph import primitives
from ...engine.graph.expr import Expr
from ...engine.graph.extensions import lowered
from ...engine.graph.node import Node
from ...engine.types.dtypes import T5, T6, T7, DType
from ._native import Type

if TYPE_CHECKING:
    from ._native import Program, _Instruction, _Location, _Loop, _MsmShape


def add_step(program: Program, node: Node, plan: MemoryPlan) -> None:
    buffers = plan.buffers
    out = (buffers[node].slot, 0)
    primitive = lowered(node.primitive) if isinstance(node.primitive, primitives.Loop) else node.primitive
    match primitive:
        case primitives.Map() as loop:
            program.add_map(out, _loop(loop, node, buffers))
        case primitives.Reduce() as loop:
            program.add_reduce(out, _loop(loop, node, buffers), loop.kept)
        case primitives.MapReduce() as loop:
            program.add_map_reduce(out, _loop(loop, node, buffers), loop.stored, loop.summed)
        case primitives.Require() as loop:
            program.add_require(out, _loop(loop, node, buffers))
        case primitives.Msm() as msm:
            scalars, bases = _locations(node, buffers)
            program.add_msm(out, scalars, bases, (plan.scratch[node].slot, 0), msm_shape(msm, node))
        case primitives.WordProgram(code, registers, outputs):
            state, x = _locations(node, buffers)
            carried, (steps, inputs, lanes) = node.inputs[0].shape[0], node.inputs[1].shape
            shape = (node.dtype.bit_width // 8, registers, steps, carried, inputs, outputs, lanes)
            program.add_word_program(out, state, x, code, shape)
        case primitives.Grind(bits):
            program.add_grind(out, _locations(node, buffers)[0], bits)
        case primitives.SparseProduct():
            starts, terms, coefficients, x = _locations(node, buffers)
            extents = (node.shape[0], node.inputs[1].shape[0], node.inputs[2].size, *node.inputs[3].shape)
            program.add_sparse_product(out, starts, terms, coefficients, x, _type(node.dtype), extents)
        case primitives.Observe():
            state, data = _locations(node, buffers)
            program.add_observe(out, state, data, node.inputs[1].size)
        case primitives.Draw():
            program.add_draw(out, _locations(node, buffers)[0], node.nbytes - node.inputs[0].size)
        case _:
            _add_dense_step(program, node, buffers)


def msm_shape(msm: primitives.Msm, node: Node) -> _MsmShape:
    scalars, bases = node.inputs
    rows, columns = scalars.shape
    return rows, columns, scalars.dtype.bit_width // 8, msm.signed, len(bases.shape) == 1, msm.window


def _words(value: int) -> tuple[int, ...]:
    return struct.unpack("<4Q", value.to_bytes(32, "little"))


@cache
def _type(dtype: DType) -> Type:
    return Type(dtype.bit_width, dtype in (T5, T6, T7), _words(dtype.coefficient_type.modulus), dtype.degree)


def _locations(node: Node, buffers: Mapping[Node, Buffer]) -> list[_Location]:
    return [(buffers[view.source].slot, view.byte_offset) for view in node.inputs]


@lru_cache(maxsize=1024)
def _instructions(expr: Expr) -> Sequence[_Instruction]:
    return tuple((op, _type(dtype), args, _words(value)) for op, dtype, args, value in expr)


def _loop(loop: primitives.Loop, node: Node, buffers: Mapping[Node, Buffer]) -> _Loop:
    operands = [
        (buffers[view.source].slot, view.offset, view.shape, view.strides, start)
        for view, start in zip(node.inputs, loop.starts, strict=True)
    ]
    return _instructions(loop.expr), loop.space, operands


def _add_dense_step(program: Program, node: Node, buffers: Mapping[Node, Buffer]) -> None:
    out = (buffers[node].slot, 0)
    at = _locations(node, buffers)
    rows, width = node.inputs[0].shape
    element_bytes = node.inputs[-1].dtype.bit_width // 8
    match node.primitive:
        case primitives.SelectBits():
            program.add_select_bits(out, at[0], at[1], rows, width, element_bytes)
        case primitives.SelectElements():
            program.add_select_elements(out, at[0], at[1], rows, width, node.shape[0], element_bytes)
        case primitives.Gather():
            program.add_gather(out, at[0], at[1], rows, width, node.shape[0], element_bytes)
        case primitives.Hash(suffix):
            program.add_hash(out, at[0], rows, width, suffix[0] if suffix else -1)
        case primitives.ProductGrid():
            program.add_product_grid(out, at[0], at[1], at[2], rows.bit_length() - 1, width)
        case primitives.Ntt():
            program.add_ntt(out, at[0], at[1], _type(node.dtype), rows, width.bit_length() - 1)
        case primitives.Butterfly(layers, first_row):
            program.add_butterfly(out, at[0], at[1], _type(node.dtype), rows, node.shape[0], width, layers, first_row)
        case _:
            raise NotImplementedError(node.primitive.name)
