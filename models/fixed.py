"""Fixed-point tensors of a pipeline that is being written, and the exact arithmetic on them.

Each carries the float model's values on the calibration data, from which the next rounding takes its scale.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..engine.base import limits

Reals = NDArray[Any]
FLOATS = ("float16", "float32", "float64")

# A value may be this many times the largest that calibration saw, and still fit.
HEADROOM = 4
# The widest value that can still be rounded or compared in Goldilocks.
WIDEST = 60
_LITERAL_BITS = 18
_MAX_SCALE = 48
# How tightly a formula's outermost operator binds.
SUM, PRODUCT, ATOM = range(3)


class Unsupported(Exception):
    """What a layer asks for and the importer cannot write. The caller adds the layer's name."""


@dataclass(frozen=True, eq=False)
class Fixed:
    """The formula's integers stand for `reals` times 2^`scale`. The engine's bounds on them fit `bits`, with a sign."""

    formula: str
    scale: int
    bits: int
    reals: Reals
    dtype: str = "int64"
    binding: int = ATOM
    # Of a scalar that is written out.
    literal: int | None = None
    # Whether its columns differ so much in size that 16 bits would lose the small ones.
    is_uneven: bool = False
    # Whether the model itself has integers here.
    is_integer: bool = False

    def text(self, binding: int) -> str:
        """As an operand of an operator that binds so tightly."""
        return self.formula if self.binding >= binding else f"({self.formula})"

    def through(self, op: str, reals: Reals, **attributes: object) -> Fixed:
        """After an op that only moves or picks elements."""
        written = "".join(f", {key}={value}" for key, value in attributes.items())
        return replace(self, formula=f"{op}({self.formula}{written})", reals=reals, binding=ATOM)


def require_size(shape: Sequence[int]) -> None:
    """Before a value of that shape is computed."""
    if math.prod(max(abs(extent), 1) for extent in shape) > limits.MAX_MODEL_VALUE:
        raise Unsupported(
            f"on the calibration data it needs a value of shape {list(shape)}, "
            f"and the limit is {limits.MAX_MODEL_VALUE} elements"
        )


def peak_of(reals: Reals) -> float:
    peak = max(float(reals.max(initial=0)), -float(reals.min(initial=0)))
    if not math.isfinite(peak):
        raise Unsupported("a value is NaN or infinite")
    return peak


def scale_for(peak: float, bits: int) -> int:
    """The finest at which that value fits so many bits, with its sign."""
    return min(math.floor(math.log2(((1 << bits - 1) - 1) / (peak or 1))), _MAX_SCALE)


def log2(count: int) -> int:
    return (count - 1).bit_length()


def _number(integer: int, scale: int, reals: Reals) -> Fixed:
    bits = abs(integer).bit_length() + 1
    return Fixed(str(integer), scale, bits, reals, binding=ATOM if integer >= 0 else PRODUCT, literal=integer)


def literal(value: float) -> Fixed:
    """With no more bits than it needs, so a power of two is a change of scale."""
    reals = np.asarray(value, np.float32)
    scale = scale_for(peak_of(reals), _LITERAL_BITS)
    integer = round(math.ldexp(value, scale))
    spare = (integer & -integer).bit_length() - 1 if integer else scale
    return _number(integer >> spare if integer else 0, scale - spare, reals)


def in_int64(x: Fixed) -> Fixed:
    """An integer in a formula takes the other operand's type, so that must hold it."""
    return x if x.dtype == "int64" else replace(x.through("cast", x.reals, dtype="int64"), dtype="int64")


def _typed(a: Fixed, b: Fixed) -> tuple[Fixed, Fixed]:
    return (a if b.literal in (None, 0) else in_int64(a)), (b if a.literal in (None, 0) else in_int64(b))


def at_scale(x: Fixed, scale: int) -> Fixed:
    shift = scale - x.scale
    if not shift:
        return x
    if x.literal is not None:
        return _number(round(math.ldexp(x.literal, shift)), scale, x.reals)
    if shift > 0:
        formula, binding = f"{in_int64(x).text(PRODUCT)} * 2**{shift}", PRODUCT
    else:
        formula, binding = f"rescale({x.formula}, bits={min(-shift, WIDEST)})", ATOM
    bits = x.bits + shift if shift > 0 else max(x.bits + shift, 1) + 1
    return replace(x, formula=formula, binding=binding, scale=scale, bits=bits, dtype="int64")


def narrowed(x: Fixed, bits: int) -> Fixed:
    if x.bits <= bits:
        return x
    dtype = "int16" if bits <= 16 else "int32"
    attributes = {"dtype": dtype} if bits in (16, 32) else {"dtype": dtype, "bits": bits}
    return replace(x.through("narrow", x.reals, **attributes), bits=bits, dtype=dtype)


def rounded(x: Fixed, bits: int) -> Fixed:
    """At the finest scale that leaves the headroom."""
    if x.bits <= bits:
        return x
    return narrowed(at_scale(x, min(scale_for(HEADROOM * peak_of(x.reals), bits), x.scale)), bits)


def aligned(values: Sequence[Fixed]) -> list[Fixed]:
    """At one scale: the finest of theirs, unless that would make one too wide to add."""
    scale = min(max(x.scale for x in values), *(x.scale + WIDEST - 1 - x.bits for x in values))
    return [at_scale(x, scale) for x in values]


def add(a: Fixed, b: Fixed, sign: int = 1) -> Fixed:
    a, b = _typed(*aligned([a, b]))
    formula = f"{a.formula} {'+' if sign > 0 else '-'} {b.text(PRODUCT)}"
    reals = a.reals + b.reals if sign > 0 else a.reals - b.reals
    return Fixed(formula, a.scale, max(a.bits, b.bits) + 1, reals, binding=SUM, is_uneven=a.is_uneven or b.is_uneven)


def negated(x: Fixed) -> Fixed:
    return replace(x.through("neg", -x.reals), bits=x.bits + 1, dtype="int64")


def as_real(x: Fixed) -> Fixed:
    return replace(x, is_integer=False, reals=x.reals.astype(np.float32, copy=False))


def multiply(a: Fixed, b: Fixed) -> Fixed:
    reals, scale = a.reals * b.reals, a.scale + b.scale
    if b.literal == 1:
        return replace(a, scale=scale, reals=reals)
    a, b = _typed(a, b)
    is_uneven = a.is_uneven and b.literal is not None
    return Fixed(
        f"{a.text(PRODUCT)} * {b.text(ATOM)}", scale, a.bits + b.bits, reals, binding=PRODUCT, is_uneven=is_uneven
    )


def matmul(a: Fixed, b: Fixed) -> Fixed:
    bits = a.bits + b.bits + log2(a.reals.shape[-1])
    return Fixed(f"{a.text(PRODUCT)} @ {b.text(ATOM)}", a.scale + b.scale, bits, a.reals @ b.reals, binding=PRODUCT)


def total(x: Fixed, axis: int) -> Fixed:
    summed = x.through("sum", x.reals.sum(axis), axis=axis)
    return replace(summed, bits=x.bits + log2(x.reals.shape[axis]), dtype="int64")


def _extreme(op: str, choose: Callable[[Reals, Reals], Reals]) -> Callable[[Fixed, Fixed], Fixed]:
    def extreme(a: Fixed, b: Fixed) -> Fixed:
        a, b = _typed(*([a, at_scale(b, a.scale)] if b.literal == 0 else aligned([a, b])))
        if b.literal is None and a.dtype != b.dtype:
            a, b = in_int64(a), in_int64(b)
        formula = f"{op}({a.formula}, {b.formula})"
        return Fixed(formula, a.scale, max(a.bits, b.bits), choose(a.reals, b.reals), a.dtype, is_uneven=a.is_uneven)

    return extreme


maximum, minimum = _extreme("maximum", np.maximum), _extreme("minimum", np.minimum)


def concat(parts: Sequence[Fixed], axis: int) -> Fixed:
    parts = aligned(parts)
    if len({part.dtype for part in parts}) > 1:
        parts = [in_int64(part) for part in parts]
    return Fixed(
        f"concat({', '.join(part.formula for part in parts)}, axis={axis})",
        parts[0].scale,
        max(part.bits for part in parts),
        np.concatenate([part.reals for part in parts], axis),
        parts[0].dtype,
        is_uneven=any(part.is_uneven for part in parts),
        is_integer=all(part.is_integer for part in parts),
    )
