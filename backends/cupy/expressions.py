"""An expression as the CUDA function `evaluate`, which the kernels of loops call.

It comes here `lowered`, with no arithmetic in an extension.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from ...engine.graph.expr import Expr, Instruction
from ...engine.types.dtypes import BIT, GHASH, T5, T6, T7, DType
from ..common.parameters import is_modular
from . import primes
from .source import c_type, value_definitions

_OPERATORS = {"xor": "^", "and": "&", "or": "|", "add": "+", "sub": "-", "eq": "==", "lt": "<"}
_SHIFTS = {"shl": "<<", "shr": ">>"}
_BINARY_FIELDS = {T5: "t5", T6: "t6", T7: "t7", GHASH: "ghash"}
_FIELD_FUNCTIONS = {"add": "sum", "sub": "difference", "mul": "product", "inv": "inverse"}
# Inlining more ghash products than this takes so many registers that few warps fit, and takes NVRTC long.
_MAX_INLINED_PRODUCTS = 2


class Results(NamedTuple):
    """Positions in an expression, as `MapReduce` has them."""

    stored: tuple[int, ...]
    summed: tuple[int, ...]


@lru_cache(maxsize=1024)
def loop_definitions(expr: Expr, operands: int, max_rank: int, boxed: bool, results: Results | None) -> str:
    """What loop.cuh and its kernels need to have defined. `evaluate` gives the last value, or else the `results`."""
    dtype = expr[results.summed[0] if results else -1].dtype
    computes_in_binary_field = any(each.op in ("mul", "inv") and not each.dtype.modulus for each in expr)
    # The sums of a map_reduce leave no registers for even one inlined product.
    inlines = not results and sum(each.op == "mul" for each in expr) <= _MAX_INLINED_PRODUCTS
    statements = [
        f"    const {c_type(each.dtype)} v{i} = {_formula(each, expr, inlines)};" for i, each in enumerate(expr)
    ]
    lines = [
        *_field_definitions(expr),
        value_definitions(dtype),
        f"#define MODULAR_SUM {primes.type_name(dtype)}::sum" if is_modular(dtype) else "",
        f"constexpr int OPERANDS = {operands}, MAX_RANK = {max_rank};",
        f"constexpr bool BOXED = {str(boxed).lower()};",
        '#include "loop.cuh"',
        '#include "arithmetic.cuh"' if computes_in_binary_field else "",
        *(_evaluate_several(statements, results) if results else _evaluate_last(statements)),
    ]
    return "\n".join(lines)


def _field_definitions(expr: Expr) -> list[str]:
    fields = [each.dtype for each in expr if is_modular(each.dtype)]
    return [primes.definition(field) for field in dict.fromkeys([*fields, *(f.coefficient_type for f in fields)])]


def _evaluate_last(statements: Sequence[str]) -> Iterator[str]:
    yield "DEVICE Value evaluate(const Operands& operands, const Position& at) {"
    yield from statements
    yield f"    return v{len(statements) - 1};\n}}"


def _evaluate_several(statements: Sequence[str], results: Results) -> Iterator[str]:
    """Each result is handed over as soon as it is known, which frees its registers."""
    yield f"constexpr int STORED = {len(results.stored)}, SUMMED = {len(results.summed)};"
    yield "template <class Keep>\nDEVICE void evaluate(const Operands& operands, const Position& at, Keep keep) {"
    for position, statement in enumerate(statements):
        yield statement
        yield from (f"    keep({i}, v{at});" for i, at in enumerate(results.stored + results.summed) if at == position)
    yield "}"


def _formula(instruction: Instruction, expr: Expr, inlines_products: bool) -> str:
    op, dtype, args, value = instruction
    names = [f"v{arg}" for arg in args]
    match op:
        case "load":
            reader = "read_bit" if dtype == BIT else f"read<{c_type(dtype)}>"
            return f"{reader}(operands, at, {value})"
        case "const":
            return _literal(value, dtype.bit_width)
        case "shl" | "shr":
            return f"{names[1]} < {dtype.bit_width} ? {names[0]} {_SHIFTS[op]} {names[1]} : 0"
        case "mul" if dtype == GHASH and not inlines_products:
            return "ghash_product_call({}, {})".format(*names)
        case "add" | "sub" | "mul" | "inv" if dtype.modulus:
            return f"{primes.type_name(dtype)}::{_FIELD_FUNCTIONS[op]}({', '.join(names)})"
        case "mul" | "inv":
            return f"{_BINARY_FIELDS[dtype]}_{_FIELD_FUNCTIONS[op]}({', '.join(names)})"
        case "coefficient":
            return f"coefficient<{c_type(dtype)}>({names[0]}, {value})"
        case "combine":
            return f"combine({', '.join(names)})"
        case "select":
            return "{} ? {} : {}".format(*names)
        case "convert":
            return _converted(names[0], expr[args[0]].dtype, dtype)
    return f"{names[0]} {_OPERATORS[op]} {names[1]}"


def _literal(value: int, width: int) -> str:
    if width <= 64:
        return f"{value:#x}ull"
    high, low = divmod(value, 1 << (width // 2))
    return f"U{width}{{{_literal(low, width // 2)}, {_literal(high, width // 2)}}}"


def _converted(name: str, source: DType, target: DType) -> str:
    """A type past 64 bits is a pair of halves. Below that, assigning to the target's C type does the cutting."""
    width, target_width = max(source.bit_width, 64), max(target.bit_width, 64)
    while width > target_width:
        name, width = f"{name}.lo", width // 2
    while width < target_width:
        name, width = f"U{2 * width}{{{name}, {{}}}}", 2 * width
    return f"{name} & 1" if target == BIT else name
