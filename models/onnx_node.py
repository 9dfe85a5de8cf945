"""What the conversion of one ONNX node works with, and the table of conversions.

Axis 0 of every computed value holds the batch, with each sample's rows together. No op may mix those rows, so the
pipeline takes any size of batch, whatever the file says.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from . import fixed
from .fixed import Fixed, Reals, Unsupported
from .network import Network

# A computed value, or one that the file fixes.
Value = Fixed | Reals


@dataclass
class OnnxNode:
    net: Network
    # For the nodes that it becomes.
    name: str
    op: str
    opset: int
    attributes: Mapping[str, Any]
    operands: Sequence[Value | None]
    operand_names: Sequence[str]
    outputs: int
    # The size of batch for which the file's own shapes are written; None where it leaves that free.
    fixed_batch: int | None

    def given(self, position: int) -> Value | None:
        return self.operands[position] if position < len(self.operands) else None

    def computed(self, position: int = 0) -> Fixed:
        if not isinstance(value := self.given(position), Fixed):
            raise Unsupported(f"its operand {position} must depend on the model's input")
        return value

    def real(self, position: int = 0) -> Fixed:
        if self.computed(position).is_integer:
            raise Unsupported("it computes on integers, where a rounding would change the result")
        return self.computed(position)

    def optional(self, position: int, attribute: str = "") -> Any:
        """A fixed operand, or the attribute that held it in older opsets; None without either."""
        value = self.given(position)
        if isinstance(value, Fixed):
            raise Unsupported(f"its operand {self.operand_names[position]!r} depends on the model's input")
        if value is None and attribute in self.attributes:
            return np.asarray(self.attributes[attribute])
        return value

    def constant(self, position: int, attribute: str = "") -> Reals:
        if (value := self.optional(position, attribute)) is None:
            raise Unsupported(f"it lacks its operand {position}")
        return np.asarray(value)

    def require(self, attribute: str, *allowed: object) -> Any:
        """The first allowed value is the default."""
        if (value := self.attributes.get(attribute, allowed[0])) not in allowed:
            raise Unsupported(f"it has {attribute}={value!r}")
        return value

    def flag(self, attribute: str, *, default: bool = False) -> bool:
        """Runtimes differ on what another number than 0 or 1 means."""
        return bool(self.require(attribute, int(default), int(not default)))

    def axis(self, x: Fixed, axis: int) -> int:
        """Counted from 0. It may not be the batch's."""
        if not -x.reals.ndim <= axis < x.reals.ndim:
            raise Unsupported(f"its operand has no axis {axis}")
        if axis % x.reals.ndim == 0:
            raise Unsupported("it works along axis 0, which must be the batch")
        return int(axis % x.reals.ndim)

    def shape(self, x: Fixed) -> list[int]:
        return file_shape(x, self.net.samples, self.fixed_batch)

    def named(self, suffix: str, x: Fixed) -> Fixed:
        return self.net.named(f"{self.name}_{suffix}", x)


def file_shape(x: Fixed, samples: int, fixed_batch: int | None) -> list[int]:
    """As the file has it. A free batch counts as one sample."""
    return [len(x.reals) // samples * (fixed_batch or 1), *x.reals.shape[1:]]


def beside_batch(x: Fixed, constant: Reals) -> Reals:
    """The constant, which must be the same for each sample of x."""
    if constant.ndim > x.reals.ndim or (constant.ndim == x.reals.ndim and len(constant) != 1):
        raise Unsupported(f"a constant of shape {list(constant.shape)} differs along axis 0, which must be the batch")
    return constant


def reshaped(x: Fixed, rest: Sequence[int]) -> Fixed:
    """To this shape after axis 0."""
    if x.reals.shape[1:] == tuple(rest):
        return x
    return x.through("reshape", x.reals.reshape(-1, *rest), shape=[-1, *map(int, rest)])


def transposed(x: Fixed, axes: Sequence[int]) -> Fixed:
    return x if list(axes) == sorted(axes) else x.through("transpose", x.reals.transpose(axes), axes=list(axes))


def times(x: Fixed, factor: float) -> Fixed:
    return fixed.multiply(x, fixed.literal(factor))


Conversion = TypeVar("Conversion", bound=Callable[[OnnxNode], Value | Sequence[Value]])
CONVERSIONS: dict[str, Callable[[OnnxNode], Value | Sequence[Value]]] = {}


def converts(*ops: str) -> Callable[[Conversion], Conversion]:
    def register(conversion: Conversion) -> Conversion:
        CONVERSIONS.update(dict.fromkeys(ops, conversion))
        return conversion

    return register
