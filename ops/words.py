"""Operations on the bits of unsigned integers."""

import operator
from collections.abc import Callable

from ..engine.graph import algebra, layout
from ..engine.graph.formula import Term
from ..engine.graph.loops import mapped
from ..engine.graph.node import View
from ..engine.language.op import Attribute, Expanding, Op, Typing, known
from ..engine.types.descriptor import Descriptor
from ..engine.types.dtypes import BIT, Kind
from ..engine.types.symbolic import Dim
from .circuits.words import Wires
from .registry import op
from .rules import broadcast, expect
from .statements import encodings
from .statements.proving import Proving
from .statements.tables import Table

GROUP = "Words and circuits"
_BITS = Attribute("integer", "To the left; to the right where negative.")


def _words(x: Descriptor, at: str) -> Descriptor:
    hint = "bitcast gives the same bits as an unsigned type" if x.dtype.is_integer or x.dtype.is_binary_field else None
    if x.dtype is BIT:
        hint = "on single bits, `+` is XOR and `*` is AND"
    elif x.dtype.kind is Kind.BOOL:
        hint = "on bool, minimum(a, b) is AND, maximum(a, b) is OR, a != b is XOR and a == 0 is NOT"
    expect(x.dtype.kind is Kind.UNSIGNED, at, "unsigned integers", x, hint)
    return Descriptor(x.dtype, x.extents)


def _binary(typing: Typing, a: Descriptor, b: Descriptor) -> Descriptor:
    expect(_words(b, "b").dtype is _words(a, "a").dtype, "b", f"{a.dtype}, the type of 'a'", b, "cast widens a type")
    return Descriptor(a.dtype, broadcast(typing, a.extents, b.extents))


@op(GROUP)
def bitwise_and(typing: Typing, a: Descriptor, b: Descriptor) -> Descriptor:
    """`a & b`. Here and below, the operands are unsigned integers of one type, with broadcasting."""
    return _binary(typing, a, b)


@op(GROUP)
def bitwise_or(typing: Typing, a: Descriptor, b: Descriptor) -> Descriptor:
    """`a | b`."""
    return _binary(typing, a, b)


@op(GROUP)
def bitwise_xor(typing: Typing, a: Descriptor, b: Descriptor) -> Descriptor:
    """`a ^ b`."""
    return _binary(typing, a, b)


@op(GROUP)
def bitwise_not(_: Typing, x: Descriptor) -> Descriptor:
    """`~x`."""
    return _words(x, "x")


@op(GROUP)
def wrapping_add(typing: Typing, a: Descriptor, b: Descriptor) -> Descriptor:
    """`a + b` modulo 2^W, in the operands' type."""
    return _binary(typing, a, b)


@op(GROUP, bits=_BITS)
def rotate(_: Typing, x: Descriptor, *, bits: Dim) -> Descriptor:
    """Each word's bits moved round by that many places."""
    known(bits)
    return _words(x, "x")


@op(GROUP, bits=_BITS)
def shift(_: Typing, x: Descriptor, *, bits: Dim) -> Descriptor:
    """Each word's bits moved by that many places, with zeros coming in. From W places up, the result is 0."""
    known(bits)
    return _words(x, "x")


def _shifted(x: Term, width: int, bits: int) -> Term:
    places = min(abs(bits), width)
    return x << places if bits > 0 else x >> places


def _rotated(x: Term, width: int, bits: int) -> Term:
    return x << bits % width | x >> width - bits % width


def _of_no_words(proving: Proving, *_: Table, **__: int) -> Table:
    """Only an empty result is not made a part of a circuit."""
    return encodings.public(proving.result, proving.result_type, proving.system.field)


def _define(word_op: Op, on_terms: Callable[..., Term], on_words: Callable[..., Wires]) -> None:
    """`on_terms` gets the operands, in a type of at least a byte, and then their width."""

    @word_op.expansion
    def expand(_: Expanding, *operands: View, **attributes: int) -> View:
        dtype, patterns = operands[0].dtype, [*map(algebra.unsigned_pattern, operands)]
        result = mapped(lambda *terms: on_terms(*terms, dtype.bit_width, **attributes), patterns[0].dtype, *patterns)
        return layout.join(layout.split(result, BIT).slice(0, dtype.bit_width, -1), dtype)

    word_op.proof_rule(is_boolean=True, on_words=on_words)(_of_no_words)


_define(bitwise_and, lambda a, b, _: a & b, operator.and_)
_define(bitwise_or, lambda a, b, _: a | b, operator.or_)
_define(bitwise_xor, lambda a, b, _: a ^ b, operator.xor)
_define(bitwise_not, lambda x, width: x ^ (1 << width) - 1, operator.invert)
_define(wrapping_add, lambda a, b, _: a + b, operator.add)
_define(rotate, _rotated, Wires.rotated)
_define(shift, _shifted, lambda x, bits: x << bits if bits > 0 else x >> -bits)
