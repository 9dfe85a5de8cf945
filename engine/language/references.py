"""The references that a Builder gives. Their operators write the formulas that a YAML file would hold."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from typing import Any, Protocol

from ..base.errors import InputError
from ..types.dtypes import DType


class Owner(Protocol):
    def _formula(self, stem: str, text: str) -> Value: ...
    def _tested(self, comparison: str) -> None: ...


class Parameter(str):
    """`$name`. Beside a reference it is an operand, where a plain string would be joined to it."""

    __slots__ = ()

    # A string would compare the names, and never ask a reference on its right.
    def __lt__(self, other: str) -> Any:
        return other > self if isinstance(other, Value) else super().__lt__(other)

    def __gt__(self, other: str) -> Any:
        return other < self if isinstance(other, Value) else super().__gt__(other)

    def __le__(self, other: str) -> Any:
        return other >= self if isinstance(other, Value) else super().__le__(other)

    def __ge__(self, other: str) -> Any:
        return other <= self if isinstance(other, Value) else super().__ge__(other)


def is_integer(operand: object) -> bool:
    return isinstance(operand, numbers.Integral | Parameter)


def _bound(end: object) -> str:
    if end is not None and not isinstance(end, numbers.Integral | str):
        raise InputError(f"a slice's bounds are integers or integer expressions, not {end!r}")
    return "" if end is None else str(end)


def _index(item: object) -> str:
    if isinstance(item, slice):
        return f"{_bound(item.start)}:{_bound(item.stop)}" + ("" if item.step is None else f":{_bound(item.step)}")
    if item is not ... and not isinstance(item, numbers.Integral | str):
        raise InputError(f"an index is an integer, a slice or a reference, not {item!r}")
    return "..." if item is ... else str(item)


class Name(str):
    """A reference without a builder, and so without operators."""

    __slots__ = ()

    def __getitem__(self, key: Any) -> str:
        return Name(f"{self}.{key}") if isinstance(key, str) else super().__getitem__(key)


class Value(str):
    """A reference to an input or a node. `value["port"]` refers to another of the node's outputs.

    With a reference, an integer or a param, an operator adds a node. With a plain string it stays a string's.
    `==` and `!=` always do, since references are keys of dicts.
    """

    owner: Owner
    # So that a NumPy integer on the left leaves the operation to this class.
    __array_ufunc__ = None

    @classmethod
    def owned(cls, text: str, owner: Owner) -> Value:
        value = cls(text)
        value.owner = owner
        return value

    def __deepcopy__(self, _: object) -> Value:
        return self

    def __copy__(self) -> Value:
        return self

    def __reduce__(self) -> tuple[type[Name], tuple[str]]:
        """Its builder stays behind."""
        return Name, (str(self),)

    def _require_same_builder(self, other: object) -> None:
        if isinstance(other, Value) and other.owner is not self.owner:
            raise InputError(f"'{self}' and '{other}' belong to different builders")

    def _operation(self, stem: str, left: object, operator: str, right: object) -> Any:
        for operand in (left, right):
            if not isinstance(operand, Value) and not is_integer(operand):
                return NotImplemented
            self._require_same_builder(operand)
        texts = [str(int(side)) if isinstance(side, numbers.Integral) else str(side) for side in (left, right)]
        return self.owner._formula(stem, f" {operator} ".join(texts))

    def _compared(self, stem: str, left: Any, operator: str, right: Any, of_names: Callable[[str, str], bool]) -> Any:
        if not isinstance(left, Value | Parameter) or not isinstance(right, Value | Parameter):
            return self._operation(stem, left, operator, right)
        if all(side.owner is self.owner for side in (left, right) if isinstance(side, Value)):
            comparison = Comparison(self._operation(stem, left, operator, right))
        else:  # it can still sort, and as an operand it names no node
            comparison = Comparison(f"{left} {operator} {right}, of different builders")
        comparison.owner, comparison.of_names = self.owner, of_names(left, right)
        return comparison

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str) and not isinstance(key, Value | Parameter):
            return Value.owned(f"{self}.{key}", self.owner)
        self._require_same_builder(key)
        indices = ", ".join(map(_index, key if isinstance(key, tuple) else [key]))
        return self.owner._formula("index", f"{self}[{indices}]")

    def __add__(self, other: Any) -> Any:
        if isinstance(other, str) and not isinstance(other, Value | Parameter):
            return super().__add__(other)
        return self._operation("add", self, "+", other)

    def __radd__(self, other: Any) -> Any:
        return self._operation("add", other, "+", self)

    def __sub__(self, other: Any) -> Any:
        return self._operation("sub", self, "-", other)

    def __rsub__(self, other: Any) -> Any:
        return self._operation("sub", other, "-", self)

    def __mul__(self, other: Any) -> Any:
        return self._operation("mul", self, "*", other)

    def __rmul__(self, other: Any) -> Any:
        return self._operation("mul", other, "*", self)

    def __matmul__(self, other: Any) -> Any:
        return self._operation("matmul", self, "@", other)

    def __rmatmul__(self, other: Any) -> Any:
        return self._operation("matmul", other, "@", self)

    def __floordiv__(self, other: Any) -> Any:
        return self._operation("divide", self, "//", other)

    def __rfloordiv__(self, other: Any) -> Any:
        return self._operation("divide", other, "//", self)

    def __and__(self, other: Any) -> Any:
        return self._operation("bitwise_and", self, "&", other)

    def __rand__(self, other: Any) -> Any:
        return self._operation("bitwise_and", other, "&", self)

    def __or__(self, other: Any) -> Any:
        return self._operation("bitwise_or", self, "|", other)

    def __ror__(self, other: Any) -> Any:
        return self._operation("bitwise_or", other, "|", self)

    def __xor__(self, other: Any) -> Any:
        return self._operation("bitwise_xor", self, "^", other)

    def __rxor__(self, other: Any) -> Any:
        return self._operation("bitwise_xor", other, "^", self)

    def __lt__(self, other: Any) -> Any:
        return self._compared("less", self, "<", other, str.__lt__)

    def __gt__(self, other: Any) -> Any:
        return self._compared("less", other, "<", self, str.__lt__)

    def __le__(self, other: Any) -> Any:
        return self._compared("at_most", self, "<=", other, str.__le__)

    def __ge__(self, other: Any) -> Any:
        return self._compared("at_least", self, ">=", other, str.__ge__)

    def __neg__(self) -> Value:
        return self.owner._formula("neg", f"-{self}")

    def __invert__(self) -> Value:
        return self.owner._formula("bitwise_not", f"~{self}")


class Comparison(Value):
    """Its truth is that of the names' comparison, so that references sort as the strings that they are."""

    of_names: bool

    def __bool__(self) -> bool:
        self.owner._tested(str(self))
        return self.of_names


class Operand(Value):
    """What a typed registered op gets for each operand."""

    dtype: DType
    shape: tuple[int, ...]

    @classmethod
    def of(cls, value: Value, dtype: DType, shape: tuple[int, ...]) -> Operand:
        operand = cls(value)
        operand.owner, operand.dtype, operand.shape = value.owner, dtype, shape
        return operand
