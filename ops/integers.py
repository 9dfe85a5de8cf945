"""Exact ops on integers. The bounds of each result follow from its operands', and none may leave `int64`."""

from collections.abc import Sequence
from math import prod

from ..engine.base.errors import Fault, Rejected
from ..engine.graph import algebra, layout
from ..engine.graph.formula import Term
from ..engine.graph.loops import broadcast_shape, elementwise, first_failure, iota
from ..engine.graph.node import View
from ..engine.language.op import Attribute, Expanding, Typing, known
from ..engine.language.proof_rule import comparing
from ..engine.types.bounds import Bounded, Bounds, bounds_of, is_number
from ..engine.types.descriptor import Descriptor
from ..engine.types.dtypes import AFFINE, BIT, DTYPES, GHASH, DType
from ..engine.types.symbolic import Dim
from . import exact
from .circuits.words import Wires
from .exact import INT64, widened
from .forms import combined
from .registry import op
from .rules import axis_of, broadcast, common_field, expect, replaced
from .statements import encodings, gadgets, tables
from .statements.proving import Proving
from .statements.reshaping import reshaped
from .statements.tables import Table

GROUP = "Integers"
_BOOL = DTYPES["bool"]
_MAX_SHIFT = 62
_AXIS = Attribute("integer", "The axis that goes away; all of them, as one, where absent.")


def exact_result(extents: Sequence[Dim], bounds: Bounds, dtype: DType = INT64) -> Bounded:
    if not bounds.fits(INT64):
        hint = "`narrow` an operand to the type that its values really fit, or `rescale` it"
        raise Fault("the result might leave int64", f"values from {Bounds.of(INT64)}", f"values from {bounds}", hint)
    return Bounded(dtype, extents, bounds)


def term_count(extents: Sequence[Dim]) -> int:
    """An extent that only the data can tell counts as 1 until then, so that only a certain overflow is refused."""
    return prod(extent if isinstance(extent, int) else 1 for extent in extents)


def _integers(x: Descriptor, at: str) -> Bounds:
    expect(is_number(x.dtype), at, "integers", x)
    expect(bounds_of(x).fits(INT64), at, "values that fit int64", x, "`narrow` it first")
    return bounds_of(x)


def _promoted(a: Descriptor, b: Descriptor) -> DType:
    return a.dtype if a.dtype is b.dtype else exact.narrowest(Bounds.of(a.dtype) | Bounds.of(b.dtype)) or INT64


def _rounded(value: int, bits: int) -> int:
    return value + (1 << bits - 1) >> bits


@op(GROUP, bits=Attribute("integer", f"From 1 to {_MAX_SHIFT}."))
def rescale(_: Typing, x: Descriptor, *, bits: Dim) -> Descriptor:
    """`(x + 2^(bits-1)) >> bits`, as `int64`: x over 2^bits, with a half rounded up."""
    bounds, shift = _integers(x, "x"), known(bits)
    expect(1 <= shift <= _MAX_SHIFT, "bits", f"1 to {_MAX_SHIFT}", shift)
    return exact_result(x.extents, Bounds(_rounded(bounds.low, shift), _rounded(bounds.high, shift)))


@rescale.expansion
def _rescale(_: Expanding, x: View, *, bits: int) -> View:
    return exact.on_words(lambda value: exact.shifted_right(value, bits) + (value >> bits - 1 & 1), INT64, x)


@rescale.proof_rule(computes=True, reach=lambda x, bits: comparing(x, Bounds(0, 1 << bits)))
def _rescale_rule(proving: Proving, x: Table, *, bits: int) -> Table:
    return gadgets.shifted(proving.system, x + (1 << bits - 1), bits, proving.result, bounds_of(proving.result_type))


def _room(dtype: DType, bits: int | None) -> Bounds:
    spare = 0 if bits is None else dtype.bit_width - bits
    return Bounds(dtype.bounds[0] >> spare, dtype.bounds[1] >> spare)


@op(
    GROUP,
    dtype=Attribute("dtype", "An integer type."),
    bits=Attribute("integer", "How many of the type's bits the values may use, a sign included; all where absent."),
)
def narrow(_: Typing, x: Descriptor, *, dtype: DType, bits: Dim | None = None) -> Descriptor:
    """The same values in a smaller integer type. One that does not fit is a false statement."""
    expect(is_number(x.dtype), "x", "integers", x)
    expect(dtype.is_integer, "dtype", "an integer type", dtype)
    width = dtype.bit_width if bits is None else known(bits)
    expect(1 <= width <= dtype.bit_width, "bits", f"1 to {dtype.bit_width}", width)
    return Bounded(dtype, x.extents, bounds_of(x).cut_to(_room(dtype, width)))


@narrow.expansion
def _narrow(expanding: Expanding, x: View, *, dtype: DType, bits: int | None) -> View:
    own, target = bounds_of(expanding.operand_types[0]), _room(dtype, bits)
    if not own.within(target):
        # Measured from x's own lowest value, the words are in order whether x has a sign or not.
        least, most = max(target.low - own.low, 0), min(target.high - own.low, own.span)

        def fits(value: Term) -> Term:
            offset = value - exact.word(own.low)
            if least > most:
                return offset < 0
            return (offset.constant(most - least) < offset - least) ^ 1

        problem = f"the statement is false: a value does not fit {dtype if bits is None else f'{bits} bits of {dtype}'}"
        expanding.require(first_failure("eq", exact.on_words(fits, BIT, x), 1), x.shape, Rejected, problem)
    return widened(x, dtype)


def _narrowing(x: Bounds, dtype: DType, bits: int | None) -> int:
    return 0 if x.within(_room(dtype, bits)) else (x - _room(dtype, bits)).magnitude


@narrow.proof_rule(computes=True, narrows=True, reach=_narrowing)
def _narrow_rule(proving: Proving, x: Table, *, dtype: DType, bits: int | None) -> Table:
    if not x.interval.within(_room(dtype, bits)):
        proving.system.require_within(x, _room(dtype, bits))
    return x


@op(GROUP)
def divide(typing: Typing, a: Descriptor, b: Descriptor) -> Descriptor:
    """`a // b`, as `int64`, rounding down, with broadcasting. A b that is not above 0 is a false statement."""
    top, bottom = _integers(a, "a"), _integers(b, "b")
    quotients = [x // y for x in (top.low, top.high) for y in (max(bottom.low, 1), max(bottom.high, 1))]
    return exact_result(broadcast(typing, a.extents, b.extents), Bounds(min(quotients), max(quotients)))


@divide.expansion
def _divide(expanding: Expanding, a: View, b: View) -> View:
    top, bottom = map(bounds_of, expanding.operand_types)
    shape = broadcast_shape(a.shape, b.shape)
    if bottom.low <= 0 and 0 not in shape:
        is_positive = exact.on_words(lambda y: exact.is_less(y.constant(0), y), BIT, b)
        problem = "the statement is false: a divisor is not above 0"
        expanding.require(first_failure("eq", is_positive, 1), b.shape, Rejected, problem)
    bits = max(top.high, ~top.low, 0).bit_length()
    return exact.on_words(lambda x, y: exact.floor_quotient(x, y, bits), INT64, a, b)


@divide.proof_rule(computes=True, reach=lambda a, b: 8 * (a.magnitude // max(b.low, 1) + 1) * (b.magnitude + 1))
def _divide_rule(proving: Proving, a: Table, b: Table) -> Table:
    return gadgets.divided(proving.system, a, b, proving.result, bounds_of(proving.result_type))


@op(GROUP)
def less(typing: Typing, a: Descriptor, b: Descriptor) -> Descriptor:
    """`a < b`, as `bool`, with broadcasting."""
    for at, x in (("a", a), ("b", b)):
        # The message names no operand, since a formula's other comparisons swap them.
        if not is_number(x.dtype) or not bounds_of(x).fits(INT64):
            hint = "`narrow` it first" if x.dtype.is_integer else "constrain(a, b) states that two values are equal"
            raise Fault("this does not fit a comparison", "integers that fit int64", x, hint, at=at)
    return Descriptor(_BOOL, broadcast(typing, a.extents, b.extents))


less.expansion(lambda _, a, b: exact.on_words(exact.is_less, _BOOL, a, b))
less.proof_rule(computes=True, reach=comparing)(lambda proving, a, b: gadgets.less(proving.system, a, b))


@op(GROUP)
def where(typing: Typing, condition: Descriptor, a: Descriptor, b: Descriptor) -> Descriptor:
    """a where the condition is set, and else b, with broadcasting. They are integers, or of one type or field."""
    expect(condition.dtype.bit_width == 1, "condition", "bool or binary_field_t0", condition, "`less` gives a bool")
    extents = broadcast(typing, broadcast(typing, condition.extents, a.extents, "a"), b.extents)
    if is_number(a.dtype) and is_number(b.dtype):
        both, dtype = bounds_of(a) | bounds_of(b), _promoted(a, b)
        return Bounded(dtype, extents, both) if both.fits(dtype) else exact_result(extents, both)
    if a.dtype.is_field and b.dtype.is_field:
        return combined(common_field(a, b), extents, {"a": a, "b": b})
    expect(a.dtype is b.dtype, "b", f"{a.dtype}, the type of 'a'", b)
    return Descriptor(a.dtype, extents)


@where.expansion
def _where(expanding: Expanding, condition: View, a: View, b: View) -> View:
    dtype = _promoted(*expanding.operand_types[1:]) if is_number(a.dtype) else algebra.common_field(a, b)
    a, b = (widened(x, dtype) if is_number(dtype) else algebra.embed(x, dtype) for x in (a, b))
    if dtype.bit_width in (2, 4, 6) or dtype is AFFINE:  # no loop holds these, so they move in pieces
        piece = GHASH if dtype is AFFINE else BIT
        pieces = elementwise("select", piece, condition.unsqueeze(-1), layout.split(a, piece), layout.split(b, piece))
        return layout.join(pieces, dtype)
    return elementwise("select", dtype, condition, a, b)


def _chosen(condition: Wires, a: Wires, b: Wires) -> Wires:
    return b ^ (Wires(a.circuit, condition.bits * a.width) & (a ^ b))


@where.proof_rule(on_words=_chosen)
def _where_rule(proving: Proving, condition: Table, *sides: Table) -> Table:
    pairs = zip(sides, proving.types[1:], strict=True)
    return gadgets.select(
        condition, *(encodings.converted(proving.system, x, own.dtype, proving.result_type.dtype) for x, own in pairs)
    )


@op(GROUP)
def maximum(typing: Typing, a: Descriptor, b: Descriptor) -> Descriptor:
    """The greater of each pair, with broadcasting, in the smallest type that holds both types."""
    x, y = _integers(a, "a"), _integers(b, "b")
    bounds = Bounds(max(x.low, y.low), max(x.high, y.high))
    return Bounded(_promoted(a, b), broadcast(typing, a.extents, b.extents), bounds)


@op(GROUP)
def minimum(typing: Typing, a: Descriptor, b: Descriptor) -> Descriptor:
    """The lesser of each pair, as for `maximum`."""
    x, y = _integers(a, "a"), _integers(b, "b")
    bounds = Bounds(min(x.low, y.low), min(x.high, y.high))
    return Bounded(_promoted(a, b), broadcast(typing, a.extents, b.extents), bounds)


def _greater(a: Term, b: Term) -> Term:
    return b.where(exact.is_less(a, b), a)


@maximum.expansion
def _maximum(expanding: Expanding, a: View, b: View) -> View:
    return exact.on_words(_greater, _promoted(*expanding.operand_types), a, b)


@minimum.expansion
def _minimum(expanding: Expanding, a: View, b: View) -> View:
    return exact.on_words(lambda x, y: x.where(exact.is_less(x, y), y), _promoted(*expanding.operand_types), a, b)


@maximum.proof_rule(computes=True, reach=comparing)
def _maximum_rule(proving: Proving, a: Table, b: Table) -> Table:
    return gadgets.select(gadgets.less(proving.system, a, b), b, a)


@minimum.proof_rule(computes=True, reach=comparing)
def _minimum_rule(proving: Proving, a: Table, b: Table) -> Table:
    return gadgets.select(gadgets.less(proving.system, a, b), a, b)


def _searched(x: Descriptor, axis: Dim | None) -> tuple[list[Dim], Dim]:
    """The extents that stay, and the length of what is searched."""
    _integers(x, "x")
    length = x.count if axis is None else x.extents[axis_of(x, axis)]
    expect(length != 0, "x", "at least one element to choose from", x)
    return [] if axis is None else replaced(x.extents, axis_of(x, axis)), length


@op(GROUP, axis=_AXIS)
def max_(_: Typing, x: Descriptor, *, axis: Dim | None = None) -> Descriptor:
    """The greatest element along an axis."""
    return Bounded(x.dtype, _searched(x, axis)[0], bounds_of(x))


@op(GROUP, axis=_AXIS)
def argmax(_: Typing, x: Descriptor, *, axis: Dim | None = None) -> Descriptor:
    """The index of the greatest element along an axis, as `int64`: the first of equal ones."""
    extents, length = _searched(x, axis)
    return Bounded(INT64, extents, Bounds(0, term_count([length]) - 1))


def _axis_last(rank: int, axis: int) -> list[int]:
    return [*(other for other in range(rank) if other != axis % rank), axis % rank]


def _tournament(x: View, axis: int | None) -> tuple[View, View]:
    """The greatest elements and their indices. Neighbours meet, so the earlier of equal ones stays ahead."""
    values = widened(layout.flatten(x) if axis is None else x.transpose(_axis_last(x.rank, axis)), INT64)
    indices = iota(values.shape[-1]).retyped(INT64).broadcast(values.shape)
    while (count := values.shape[-1]) > 1:
        pairs = [[y.slice(side, count - count % 2, -1, 2) for side in (0, 1)] for y in (values, indices)]
        is_later = exact.on_words(exact.is_less, BIT, *pairs[0])
        winners = [elementwise("select", INT64, is_later, later, earlier) for earlier, later in pairs]
        if count % 2:
            winners = [
                layout.concat([w, y.slice(count - 1, count, -1)], -1)
                for w, y in zip(winners, (values, indices), strict=True)
            ]
        values, indices = winners
    return values.at(0, -1), indices.at(0, -1)


max_.expansion(lambda _, x, axis: widened(_tournament(x, axis)[0], x.dtype))
argmax.expansion(lambda _, x, axis: _tournament(x, axis)[1])


def _first_greatest(proving: Proving, x: Table, axis: int | None) -> tuple[Table, Table]:
    x = reshaped(x, [x.size]) if axis is None else tables.transposed(x, _axis_last(x.rank, axis))
    return gadgets.first_greatest(proving.system, x, _tournament(encodings.decoded(x, INT64), -1)[1])


def _searching(x: Bounds, axis: int | None) -> int:
    return comparing(x, x)


max_.proof_rule(computes=True, reach=_searching)(lambda proving, x, axis: _first_greatest(proving, x, axis)[0])
argmax.proof_rule(computes=True, reach=_searching)(lambda proving, x, axis: _first_greatest(proving, x, axis)[1])
