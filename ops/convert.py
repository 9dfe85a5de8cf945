"""Changing a tensor's type."""

from typing import NamedTuple

from ..engine.base.errors import Fault
from ..engine.files import floats
from ..engine.graph import algebra, canonical, layout
from ..engine.graph.node import Node, View
from ..engine.graph.primitives import Host
from ..engine.language.op import Attribute, Expanding, Typing
from ..engine.types import symbolic
from ..engine.types.bounds import Bounded, bounds_of, is_number
from ..engine.types.descriptor import Descriptor, declared_descriptor
from ..engine.types.dtypes import BIT, GHASH, DType, Kind
from .exact import widened
from .forms import like
from .registry import op
from .rules import expect, fits_prime_field
from .statements import encodings
from .statements.proving import Proving
from .statements.reshaping import reshaped
from .statements.tables import Table
from .statements.wiring import padded_wires, regrouped_wires

GROUP = "Types and shapes"
_TARGET = Attribute("dtype", "The type of the result.")


class Cast(NamedTuple):
    """Marks a value as these integers in a prime field."""

    integers: View


def _has_bitcast(dtype: DType) -> bool:
    return dtype.is_integer or dtype.is_binary_field


def _is_lossless(source: DType, target: DType) -> bool:
    if target.characteristic > 2:
        return source is target.base or fits_prime_field(source, target)
    if source.is_binary_field and target.is_binary_field:
        return source is BIT or (GHASH not in (source, target) and source.bit_width < target.bit_width)
    if (source.is_integer or source.kind is Kind.BOOL) and target.is_integer:
        return target.bounds[0] <= source.bounds[0] and source.bounds[1] <= target.bounds[1]
    return source.kind is target.kind and source.is_inexact and floats.holds(target, source)


@op(GROUP, dtype=_TARGET)
def cast(_: Typing, x: Descriptor, *, dtype: DType) -> Descriptor:
    """The same values in a type that holds them all: a larger tower, a wider integer or a wider float.

    An integer, or a binary field element's bits read as one, also goes into a prime field that is wide enough. A
    negative x becomes the modulus less |x|. A prime field, and all that goes into it, also goes into its extension.
    """
    if x.dtype is not dtype and not _is_lossless(x.dtype, dtype):
        hint = (
            "bitcast keeps the bytes and changes their meaning"
            if _has_bitcast(x.dtype) and _has_bitcast(dtype)
            else None
        )
        raise Fault(
            f"{x.dtype} does not embed in {dtype}",
            f"a wider type of the same kind as {x.dtype}, or a prime field that holds it",
            dtype,
            hint,
            at="dtype",
        )
    if is_number(x.dtype) and dtype.is_integer:
        return Bounded(dtype, x.extents, bounds_of(x))
    return like(x, x.extents) if x.dtype is dtype else declared_descriptor(dtype, x.extents)


@cast.expansion
def _cast(expanding: Expanding, x: View, *, dtype: DType) -> View:
    if canonical.outer_type(x.dtype) is dtype:
        return x
    if dtype.is_field:
        result = algebra.embed(x, dtype)
        if x.dtype.is_integer:
            expanding.kept[result] = Cast(x)
        return result
    if dtype.is_integer:
        return widened(x, dtype)
    widen = Host("float cast", "widen_floats", (x.dtype, x.size, dtype))
    return Node(widen, (layout.to_bytes(x),), dtype, x.shape).view


def _only_adds_zeros(_: int, source: DType, __: View, *, dtype: DType) -> bool:
    return source.kind is not Kind.SIGNED and dtype.is_integer


@cast.proof_rule(on_wires=padded_wires, stays_wired=_only_adds_zeros)
def _cast_rule(proving: Proving, x: Table, *, dtype: DType) -> Table:
    return encodings.converted(proving.system, x, proving.types[0].dtype, dtype)


@op(GROUP, dtype=_TARGET)
def bitcast(typing: Typing, x: Descriptor, *, dtype: DType) -> Descriptor:
    """The same bytes as another integer or binary field type.

    The last axis is resized; a scalar counts as one element.
    """
    expect(_has_bitcast(x.dtype), "x", "an integer or a binary field", x)
    expect(_has_bitcast(dtype), "dtype", "an integer or a binary field", dtype)
    if x.dtype.bit_width == dtype.bit_width:
        return Descriptor(dtype, x.extents)
    bits = x.dtype.bit_width * (x.extents[-1] if x.rank else 1)
    fault = Fault("the last axis holds no whole number of elements", f"a multiple of {dtype.bit_width} bits", x, at="x")
    typing.require_equal(symbolic.modulo(bits, dtype.bit_width), 0, fault)
    return Descriptor(dtype, [*x.extents[:-1], symbolic.floor_divide(bits, dtype.bit_width)])


@bitcast.expansion
def _bitcast(_: Expanding, x: View, *, dtype: DType) -> View:
    if x.dtype.bit_width == dtype.bit_width:
        return x.retyped(dtype)
    return layout.regroup(x if x.rank else x.unsqueeze(0), dtype)


@bitcast.proof_rule(unpacks=True, on_wires=regrouped_wires)
def _bitcast_rule(proving: Proving, x: Table, *, dtype: DType) -> Table:
    bits = encodings.unpacked(proving.system, x, proving.types[0].dtype)
    return encodings.packed(reshaped(bits, [*proving.result.shape, dtype.bit_width]), dtype)
