"""Bits of field elements, and the XOR reductions that they select."""

from collections.abc import Sequence

from ..engine.graph import algebra, layout
from ..engine.graph.loops import first_failure, listed
from ..engine.graph.node import View
from ..engine.language.op import Attribute, Expanding, Op, Typing
from ..engine.types.descriptor import Descriptor
from ..engine.types.dtypes import BIT, UINT8, DType, Kind
from .registry import op
from .rules import WIDE_FIELD, expect, expect_shape, is_wide_field
from .statements import encodings, tables
from .statements.proving import Proving
from .statements.reshaping import reshaped
from .statements.tables import Table
from .statements.wiring import regrouped_wires

GROUP = "Bits"
_PACKABLE = f"{WIDE_FIELD}, or an unsigned integer"


def _is_packable(dtype: DType) -> bool:
    return is_wide_field(dtype) or dtype.kind is Kind.UNSIGNED


def monomials(field: DType) -> View:
    """Element b has bit b alone."""
    return listed(field, [1 << bit for bit in range(field.bit_width)])


@op(GROUP)
def unpack(_: Typing, x: Descriptor) -> Descriptor:
    """`[...]` of a binary field or an unsigned integer to `binary_field_t0 [..., W]`, bit r at index r.

    Moves no data.
    """
    expect(_is_packable(x.dtype), "x", _PACKABLE, x)
    return Descriptor(BIT, [*x.extents, x.dtype.bit_width])


unpack.expansion(lambda _, x: layout.split(x, BIT))


@unpack.proof_rule(
    unpacks=True, inverse=lambda bits, operand: encodings.packed(bits, operand.dtype), on_wires=regrouped_wires
)
def _unpack_rule(proving: Proving, x: Table) -> Table:
    return encodings.unpacked(proving.system, x, proving.types[0].dtype)


def _bits_if_unsigned(typing: Typing, x: Descriptor) -> Descriptor | Sequence[Descriptor]:
    return unpack.rule(typing, x) if x.dtype.kind is Kind.UNSIGNED else x


# No pipeline names it: the engine puts it above a commitment that a statement over words reaches.
words_as_bits = Op(_bits_if_unsigned, {}, group=GROUP)
words_as_bits.name = "words_as_bits"
words_as_bits.expansion(lambda _, x: layout.split(x, BIT) if x.dtype.kind is Kind.UNSIGNED else x)


@words_as_bits.proof_rule(inverse=lambda x, was: encodings.packed(x, was.dtype) if x.rank > was.rank else x)
def _words_as_bits_rule(proving: Proving, x: Table) -> Table:
    return _unpack_rule(proving, x) if proving.result.rank > x.rank else x


@op(GROUP, dtype=Attribute("dtype", "The type of the result."))
def pack(typing: Typing, coeffs: Descriptor, *, dtype: DType) -> Descriptor:
    """The inverse of `unpack`."""
    expect(_is_packable(dtype), "dtype", _PACKABLE, dtype)
    expect(coeffs.dtype is BIT, "coeffs", BIT, coeffs)
    expect_shape(typing, coeffs, "coeffs", [*coeffs.extents[:-1], dtype.bit_width])
    return Descriptor(dtype, coeffs.extents[:-1])


pack.expansion(lambda _, coeffs, dtype: layout.join(coeffs, dtype))


pack.proof_rule(on_wires=regrouped_wires)(lambda _, coeffs, dtype: encodings.packed(coeffs, dtype))


@op(GROUP, reduce=Attribute("choice", "Which axis of the selectors' bits goes away.", ("bits", "elements")))
def bit_select_xor_reduce(typing: Typing, selectors: Descriptor, values: Descriptor, *, reduce: str) -> Descriptor:
    """XOR the values that the selectors' set bits pick.

    `selectors` is `[n, B]` of `binary_field_t0`, `bool` or integers 0 and 1; or `[n]` of the type of `values`, whose B
    bits are the selectors. With `reduce: bits`, `values` is `[B]`, and `out[i]` is the XOR of `values[b]` over the set
    bits b of selector i. With `reduce: elements`, `values` is `[n]`, and `out[b]` is the XOR of `values[i]` over the
    selectors i whose bit b is set; `values` of `[n, N]` gives `[N, B]`.
    """
    expect(is_wide_field(values.dtype), "values", WIDE_FIELD, values)
    packed = selectors.dtype is values.dtype and selectors.rank == 1
    plain = selectors.rank == 2 and (selectors.dtype.bit_width == 1 or selectors.dtype.is_integer)
    expect(packed or plain, "selectors", f"{values.dtype}[n], or [n, B] of bits, bool or integers", selectors)
    expect(0 not in selectors.extents, "selectors", "at least one selector", selectors)
    count, width = selectors.extents[0], values.dtype.bit_width if packed else selectors.extents[1]
    if reduce == "bits":
        expect_shape(typing, values, "values", [width], "`reduce: bits` takes one value for each bit of a selector")
        return Descriptor(values.dtype, [count])
    columns = values.extents[1:2]
    expect_shape(typing, values, "values", [count, *columns], "`reduce: elements` takes one row for each selector")
    return Descriptor(values.dtype, [*columns, width])


@bit_select_xor_reduce.expansion
def _bit_select(expanding: Expanding, selectors: View, values: View, *, reduce: str) -> View:
    if selectors.dtype.is_integer:
        pattern = algebra.unsigned_pattern(selectors)
        problem = "a selector is neither 0 nor 1"
        expanding.require(first_failure("lt", pattern, 2), selectors.shape, expanding.data_error, problem)
        selectors = algebra.embed(pattern, BIT)
    bits = layout.split(selectors, BIT) if selectors.rank == 1 else selectors.retyped(BIT)
    count, width = bits.shape
    padded = width + -width % 8
    octets = layout.regroup(layout.pad(bits, [count, padded]), UINT8)
    if reduce == "bits":
        return algebra.select_bits(octets, layout.pad(values, [padded]))
    sums = algebra.select_elements(octets, values if values.rank == 2 else values.unsqueeze(1)).slice(0, width, 1)
    return sums if values.rank == 2 else sums.at(0)


@bit_select_xor_reduce.proof_rule()
def _bit_select_rule(proving: Proving, selectors: Table, values: Table, *, reduce: str) -> Table:
    dtype, bits = proving.types[0].dtype, selectors
    if selectors.rank == 1:
        bits = encodings.unpacked(proving.system, selectors, dtype)
    elif dtype.is_integer:
        bits = tables.entry(encodings.unpacked(proving.system, selectors, dtype), -1, 0)
        proving.system.require_zero(selectors - bits)
    if reduce == "bits":
        return tables.summed(bits * values, 1, proving.values)
    if values.rank == 2:
        bits = tables.unsqueezed(bits, 1)
    return tables.summed(bits * tables.unsqueezed(values, -1), 0, proving.values)


@op(GROUP)
def byte_select_xor_reduce(typing: Typing, selectors: Descriptor, values: Descriptor) -> Descriptor:
    """`uint8 [n, B/8]` and `[B]` to `[n]`: as `reduce: bits`, with byte j holding bits 8j to 8j+7, lowest first."""
    expect(is_wide_field(values.dtype), "values", WIDE_FIELD, values)
    expect(selectors.dtype is UINT8 and selectors.rank == 2, "selectors", "uint8[n, B/8]", selectors)
    expect(0 not in selectors.extents, "selectors", "at least one selector", selectors)
    expect_shape(typing, values, "values", [8 * selectors.extents[1]])
    return Descriptor(values.dtype, selectors.extents[:1])


byte_select_xor_reduce.expansion(lambda _, selectors, values: algebra.select_bits(selectors, values))


@byte_select_xor_reduce.proof_rule()
def _byte_select_rule(proving: Proving, selectors: Table, values: Table) -> Table:
    bits = reshaped(encodings.unpacked(proving.system, selectors, UINT8), [selectors.shape[0], values.size])
    return tables.summed(bits * values, 1, proving.values)


@op(GROUP)
def bit_transpose(typing: Typing, x: Descriptor) -> Descriptor:
    """`[W]` to `[W]`, where W is the field's width: bit b of `out[h]` is bit h of `x[b]`."""
    expect(is_wide_field(x.dtype), "x", WIDE_FIELD, x)
    expect_shape(typing, x, "x", [x.dtype.bit_width])
    return Descriptor(x.dtype, [x.dtype.bit_width])


@bit_transpose.expansion
def _bit_transpose(_: Expanding, x: View) -> View:
    return algebra.select_elements(layout.split(x, UINT8), monomials(x.dtype).unsqueeze(1)).at(0)


@bit_transpose.proof_rule()
def _bit_transpose_rule(proving: Proving, x: Table) -> Table:
    dtype = proving.result.dtype
    return encodings.packed(tables.transposed(encodings.unpacked(proving.system, x, dtype), [1, 0]), dtype)
