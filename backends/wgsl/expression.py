"""Writes one stage of an expression as the WGSL function `evaluate(index)`, for the indices of one piece.

Extents, strides, offsets, slots and constants go into params, so the text depends only on the form of the expression.
It comes here `lowered`, with no arithmetic in an extension.
"""

from collections.abc import Sequence
from string import Template
from typing import NamedTuple

from ...engine.graph.expr import Expr, Instruction
from ...engine.graph.node import Node, View
from ...engine.types.dtypes import GHASH, DType
from ..common.parameters import is_modular
from . import primes
from .dispatch import WORD_MASK, ceil_div
from .source import (
    cells_per_value,
    coefficient_of,
    from_cells,
    narrowed,
    shader_file,
    storage_type,
    to_cells,
    value_type,
    widened,
    words_per_element,
)
from .space import Axis, Piece, Span
from .stages import MAX_SOURCES, Stage, binding_of

# Ranks are rounded up to a multiple of this, so that most loops over one expression share a shader.
_RANK_STEP = 3

_BITWISE = {"xor": "^", "and": "&", "or": "|"}
# Arithmetic on the integers and the binary fields.
_FORMULAS = {
    "add": "integer_add({0}, {1}) & {mask}",
    "sub": "integer_sub({0}, {1}) & {mask}",
    "shl": "integer_shl({0}, {1}) & {mask}",
    "shr": "integer_shr({0}, {1}) & {mask}",
    "mul": "{field}_mul({0}, {1})",
    "inv": "{field}_inv({0})",
    "lt": "integer_lt({0}, {1})",
}


class Evaluator(NamedTuple):
    """The text that declares `evaluate` and `Operands`, the buffers that it reads, and the words of `Operands`."""

    source: str
    reads: tuple[Node, ...]
    words: list[int]


def evaluator(
    expr: Expr,
    operands: Sequence[View],
    axes: Sequence[Axis],
    stage: Stage,
    piece: Piece,
    first_binding: int,
    *,
    totals_type: DType | None,
    returned: Sequence[int] = (),
) -> Evaluator:
    """`evaluate` gives an array of the values at the positions `returned`, or without any, the stage's last value.

    Scratch is bound at `first_binding` if the stage uses it or leaves totals of `totals_type` there. Sources follow.
    """
    padding = max(1, ceil_div(len(axes), _RANK_STEP)) * _RANK_STEP - len(axes)
    unit = Axis(1, (Span(0, 1, 0),) * len(operands))
    writer = _Writer([*[unit] * padding, *axes], [*[range(1)] * padding, *piece.box], first_binding)
    if totals_type and is_modular(totals_type):
        writer.include(*primes.library(totals_type).sources)
    if stage.restored or stage.saved or totals_type:
        writer.declare("read_write", "scratch", "vec4u")
    loads = sum(expr[position].op == "load" for position in stage.values)
    slot_cells = cells_per_slot(expr)

    def spilled(slot: int, dtype: DType) -> list[str]:
        planes = (slot * slot_cells + cell for cell in range(cells_per_value(dtype)))
        return [f"scratch[{writer.param(plane * piece.size)} + index]" for plane in planes]

    names = {position: f"v{number}" for number, position in enumerate(stage.values)}
    for position, name in names.items():
        instruction = expr[position]
        if position in stage.restored:
            value = from_cells(spilled(stage.restored[position], instruction.dtype))
        elif instruction.op == "load":
            value = writer.load(operands[instruction.value], instruction.value, shares_bindings=loads > MAX_SOURCES)
        elif instruction.op == "const":
            value = writer.constant(instruction.dtype, instruction.value)
        else:
            value = writer.apply(
                instruction, [names[arg] for arg in instruction.args], expr[instruction.args[-1]].dtype
            )
        writer.body.append(f"let {name} = {value};")
    for position, slot in stage.saved.items():
        dtype = expr[position].dtype
        cells = zip(spilled(slot, dtype), to_cells(dtype, names[position]), strict=True)
        writer.body += [f"{place} = {cell};" for place, cell in cells]
    if returned:
        array = f"array<{value_type(expr[returned[0]].dtype)}, {len(returned)}>"
        return writer.finish(f"{array}({', '.join(names[position] for position in returned)})", array)
    return writer.finish(names[stage.values[-1]], value_type(expr[stage.values[-1]].dtype))


def cells_per_slot(expr: Expr) -> int:
    return max(cells_per_value(instruction.dtype) for instruction in expr)


def _words(pattern: int, count: int = 4) -> list[int]:
    return [(pattern >> (32 * i)) & WORD_MASK for i in range(count)]


def _mask(dtype: DType) -> str:
    return f"vec4u({', '.join(f'{word:#x}u' for word in _words((1 << dtype.bit_width) - 1))})"


class _Writer:
    def __init__(self, axes: Sequence[Axis], box: Sequence[range], first_binding: int) -> None:
        self._axes, self._box = axes, box
        self._next_binding = first_binding
        self._words: list[int] = []
        self._declarations: list[str] = []
        self._libraries = {shader_file("integers"): None}
        self._bindings: list[tuple[Node, int]] = []
        # The coordinates within the piece are c0, c1 and so on.
        self.body = [f"let rest{len(box) - 1} = index;"]
        for axis in range(len(box) - 1, 0, -1):
            extent = self.param(len(box[axis]))
            self.body.append(f"let rest{axis - 1} = rest{axis} / {extent};")
            self.body.append(f"let c{axis} = rest{axis} - rest{axis - 1} * {extent};")
        self.body.append("let c0 = rest0;")

    def param(self, word: int) -> str:
        """Addresses are right modulo 2^32, so a negative or a larger term may wrap."""
        row, column = divmod(len(self._words), 4)
        self._words.append(word & WORD_MASK)
        return f"p.operands.words[{row}].{'xyzw'[column]}"

    def declare(self, access: str, name: str, element: str) -> None:
        self._declarations.append(
            f"@group(0) @binding({self._next_binding}) var<storage, {access}> {name}: array<{element}>;"
        )
        self._next_binding += 1

    def include(self, *sources: str) -> None:
        self._libraries |= dict.fromkeys(sources)

    def constant(self, dtype: DType, pattern: int) -> str:
        words = [self.param(word) for word in _words(pattern, words_per_element(dtype))]
        words += ["0u"] * (-len(words) % 4)
        return from_cells([f"vec4u({', '.join(words[at : at + 4])})" for at in range(0, len(words), 4)])

    def load(self, view: View, operand: int, *, shares_bindings: bool) -> str:
        """Bindings are shared only where they must be, so that the text does not depend on which operands alias."""
        if not view.size:
            return f"{value_type(view.dtype)}()"
        if not (shares_bindings and binding_of(view) in self._bindings):
            self.declare("read", f"source{len(self._bindings)}", storage_type(view.dtype))
            self._bindings.append(binding_of(view))
        number = self._bindings.index(binding_of(view)) if shares_bindings else len(self._bindings) - 1

        spans = [axis.spans[operand] for axis in self._axes]
        origin = sum((part.start - span.start) * span.stride for part, span in zip(self._box, spans, strict=True))
        terms = (f"c{axis} * {self.param(span.stride)}" for axis, span in enumerate(spans))
        address = " + ".join([self.param(view.offset + origin), *terms])
        at, inside = f"at{len(self.body)}", f"inside{len(self.body)}"
        if all(span[:2] == (0, axis.extent) for span, axis in zip(spans, self._axes, strict=True)):
            self.body.append(f"let {at} = {address};")
            return _element(view.dtype, f"source{number}", at)
        self.body.append(f"let {inside} = {' & '.join(self._within(*each) for each in enumerate(spans))};")
        self.body.append(f"let {at} = select(0u, {address}, {inside});")
        cells = to_cells(view.dtype, _element(view.dtype, f"source{number}", at))
        return from_cells([f"select(vec4u(), {cell}, {inside})" for cell in cells])

    def _within(self, axis: int, span: Span) -> str:
        part = self._box[axis]
        start, stop = (min(max(bound - part.start, 0), len(part)) for bound in (span.start, span.stop))
        return f"(c{axis} - {self.param(start)} < {self.param(stop - start)})"

    def apply(self, instruction: Instruction, args: Sequence[str], last_arg_type: DType) -> str:
        op, dtype = instruction.op, instruction.dtype
        pairs = zip(*(to_cells(last_arg_type, arg) for arg in args[-2:]), strict=True)
        if op in _BITWISE:
            return from_cells([f"{a} {_BITWISE[op]} {b}" for a, b in pairs])
        if op == "eq":
            return f"bit({' & '.join(f'all({a} == {b})' for a, b in pairs)})"
        if op == "select":
            return from_cells([f"select({b}, {a}, {args[0]}.x != 0u)" for a, b in pairs])
        if op == "convert":
            cells = [*to_cells(last_arg_type, args[0]), "vec4u()"][: cells_per_value(dtype)]
            return from_cells([f"{cell} & {_mask(dtype)}" for cell in cells])
        if op == "coefficient":
            return widened(dtype, coefficient_of(last_arg_type, args[0], instruction.value))
        if op == "combine":
            return f"vec4u({', '.join(narrowed(last_arg_type, arg) for arg in args)})"
        return self._arithmetic(instruction, args)

    def _arithmetic(self, instruction: Instruction, args: Sequence[str]) -> str:
        dtype = instruction.dtype
        if dtype.modulus:
            prime = primes.library(dtype)
            self.include(*prime.sources)
            return widened(dtype, f"{prime.prefix}_{instruction.op}({', '.join(narrowed(dtype, a) for a in args)})")
        field = dtype.name.removeprefix("binary_field_")
        if instruction.op in ("mul", "inv"):
            self.include(shader_file("ghash" if dtype == GHASH else "tower"))
        if instruction.op == "inv":
            self.include(Template(shader_file("inverse")).substitute(field=field, width=dtype.bit_width))
        return _FORMULAS[instruction.op].format(*args, field=field, mask=_mask(dtype))

    def finish(self, result: str, result_type: str) -> Evaluator:
        rows = ceil_div(len(self._words), 4)
        lines = [
            *self._libraries,
            *self._declarations,
            f"struct Operands {{ words: array<vec4u, {rows}> }}",
            f"fn evaluate(index: u32) -> {result_type} {{",
            *(f"    {line}" for line in [*self.body, f"return {result};"]),
            "}",
        ]
        words = self._words + [0] * (4 * rows - len(self._words))
        return Evaluator("\n".join(lines), tuple(source for source, _ in self._bindings), words)


def _element(dtype: DType, buffer: str, at: str) -> str:
    width = dtype.bit_width
    if width >= 32:
        return widened(dtype, f"{buffer}[{at}]")
    return widened(dtype, f"({buffer}[{at} / {32 // width}u] >> ({at} * {width}u % 32u)) & {(1 << width) - 1}u")
