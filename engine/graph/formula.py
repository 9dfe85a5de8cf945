"""Building one loop from a Python function over scalars, for work whose steps fusion would have to store."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Generic, TypeVar

from ..types.dtypes import BIT, DType
from .expr import Expr, Instruction, Opcode

_LONG = 512


@dataclass(eq=False, slots=True)
class Term:
    """One scalar of a formula, never changed once built. An integer beside it is a constant of its type."""

    op: Opcode
    dtype: DType
    args: tuple[Term, ...] = ()
    value: int = 0
    serial: int = field(default_factory=itertools.count().__next__, init=False)

    def constant(self, value: Term | int) -> Term:
        return value if isinstance(value, Term) else Term("const", self.dtype, (), value)

    def _with(self, op: Opcode, other: Term | int) -> Term:
        return Term(op, BIT if op in ("eq", "lt") else self.dtype, (self, self.constant(other)))

    def __xor__(self, other: Term | int) -> Term:
        return self._with("xor", other)

    def __and__(self, other: Term | int) -> Term:
        return self._with("and", other)

    def __or__(self, other: Term | int) -> Term:
        return self._with("or", other)

    def __add__(self, other: Term | int) -> Term:
        return self._with("xor" if self.dtype.is_binary_field else "add", other)

    def __sub__(self, other: Term | int) -> Term:
        return self._with("xor" if self.dtype.is_binary_field else "sub", other)

    def __neg__(self) -> Term:
        return self.constant(0) - self

    def __mul__(self, other: Term | int) -> Term:
        return self._with("and" if self.dtype is BIT else "mul", other)

    def __lshift__(self, other: Term | int) -> Term:
        return self._with("shl", other)

    def __rshift__(self, other: Term | int) -> Term:
        return self._with("shr", other)

    def __lt__(self, other: Term | int) -> Term:
        return self._with("lt", other)

    def equals(self, other: Term | int) -> Term:
        return self._with("eq", other)

    def where(self, condition: Term, otherwise: Term | int) -> Term:
        return Term("select", self.dtype, (condition, self, self.constant(otherwise)))

    def to(self, dtype: DType) -> Term:
        """The bit pattern, cut or extended with zeros."""
        return self if dtype is self.dtype else Term("convert", dtype, (self,))


Formula = Callable[..., Term]
ResultT = TypeVar("ResultT")


@dataclass(frozen=True)
class Reusable(Generic[ResultT]):
    """The formula `function(*settings, *terms)`, for a function that reads nothing else. It is traced once."""

    function: Callable[..., ResultT]
    settings: tuple[Hashable, ...] = ()

    def __call__(self, *terms: Term) -> ResultT:
        return self.function(*self.settings, *terms)


def trace(formula: Formula, operand_types: Sequence[DType], result_type: DType | None = None) -> Expr:
    """The expression of `formula(*operands)`, with each distinct value once."""
    tracer = _traced_once if isinstance(formula, Reusable) else _traced
    return tracer(formula, tuple(operand_types), result_type)


def _traced(formula: Formula, operand_types: Sequence[DType], result_type: DType | None) -> Expr:
    result = formula(*loads(operand_types))
    return flattened([result.to(result_type or result.dtype)])[0]


_traced_once = lru_cache(maxsize=4096)(_traced)


def loads(operand_types: Sequence[DType]) -> list[Term]:
    return [Term("load", dtype, (), number) for number, dtype in enumerate(operand_types)]


def flattened(results: Sequence[Term]) -> tuple[Expr, tuple[int, ...]]:
    """One expression, and the position of each result in it.

    Going result by result computes each value just before its first use, which suits a GPU's registers. But it holds
    what the results share until the last one, so a long expression keeps the order in which its terms were made.
    """
    needed, pending = set(results), list(results)
    while pending:
        fresh = set(pending.pop().args) - needed
        needed |= fresh
        pending += fresh
    pending = list(results if len(needed) <= _LONG else sorted(needed, key=lambda term: term.serial))[::-1]
    positions: dict[Instruction, int] = {}
    emitted: dict[Term, int] = {}
    while pending:
        term = pending[-1]
        if missing := [arg for arg in term.args if arg not in emitted]:
            pending += reversed(missing)
            continue
        instruction = Instruction(term.op, term.dtype, tuple(emitted[arg] for arg in term.args), term.value)
        emitted[pending.pop()] = positions.setdefault(instruction, len(positions))
    return tuple(positions), tuple(emitted[result] for result in results)
