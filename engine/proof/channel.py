"""The channel to which a protocol speaks. One description serves the prover and the verifier."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from math import inf, prod
from typing import Self

from ..base.errors import Rejected
from ..graph import algebra, canonical, layout, transcript
from ..graph.graph import ErrorMessage, Requirement
from ..graph.loops import Operand, elementwise, first_failure, listed, mapped
from ..graph.node import Node, View, current_origin
from ..graph.primitives import STATE_BYTES as STATE_BYTES
from ..graph.primitives import Message
from ..types.dtypes import BIT, UINT8, UINT16, UINT32, DType, prime_field, two_adicity

# Drawn beyond a prime field's width, so that reducing leaves a bias under 2^-128.
_SPARE_BYTES = 16


def _residue(bits: View, field: DType) -> View:
    """Each row of bits, as a little-endian integer, modulo the field's order: its digits times their weights."""
    digit = next(kind for kind in (UINT32, UINT16, UINT8, BIT) if kind.order <= field.modulus)
    rows, width = bits.shape
    digits = layout.regroup(layout.pad(bits, [rows, width + -width % digit.bit_width]), digit)
    if digits.shape[1] == 1:
        return algebra.embed(digits.at(0, axis=1), field)
    weights = listed(field, [pow(digit.order, place, field.modulus) for place in range(digits.shape[1])])
    return algebra.dot(digits, weights, [1], field)


@cache
def _odd_part(field: DType) -> DType:
    """The integers modulo m, where the field's p - 1 is 2^s m and m is odd. Nothing inverts them."""
    return prime_field(f"{field}_odd_part", (field.modulus - 1) >> two_adicity(field), generator=0)


def _non_zero_residue(bits: View, field: DType) -> View:
    """For the integer x of each row, 1 + x mod (p - 1).

    Backends reduce only by odd numbers. With p - 1 = 2^s m, x mod (p - 1) is x mod 2^s + 2^s ((x >> s) mod m).
    """
    s = two_adicity(field)
    low = _residue(bits.slice(0, s, axis=1), field)
    if field.modulus - 1 == 1 << s:
        return algebra.add(low, 1)
    high = _residue(bits.slice(s, bits.shape[1], axis=1), _odd_part(field))
    return mapped(lambda low, high: high.to(field) * (1 << s) + low + 1, field, low, high)


def uniform(draw: Callable[[int], View], dtype: DType, shape: Sequence[int], *, non_zero: bool = False) -> View:
    """Elements from one `draw` of so many uniform bytes."""
    if dtype.base:
        return layout.join(uniform(draw, dtype.base, [*shape, dtype.degree]), dtype)
    count = prod(shape)
    if not dtype.modulus:
        return layout.from_bytes(draw(dtype.buffer_size(count)), dtype, shape)
    width = dtype.buffer_size(1) + _SPARE_BYTES
    bits = layout.from_bytes(draw(count * width), BIT, [count, 8 * width])
    elements = _non_zero_residue(bits, dtype) if non_zero else _residue(bits, dtype)
    return elements.reshaped(shape)


class Channel:
    """The transcript's state is a value of the graph, so a challenge cannot but depend on all that came before it."""

    def __init__(self, statement: View) -> None:
        self._state = statement
        self.messages: list[View] = []
        self.checks: list[Requirement] = []
        self.security_bits = inf

    def observe(self, x: View) -> None:
        """Bind the later challenges to a value that the verifier knows."""
        self._state = transcript.observe(self._state, canonical.encode(x))

    def hint(self, x: View) -> View:
        """x, by way of the proof alone. Only for what the transcript already binds, and the caller then checks."""
        data = canonical.encode(x)
        message = Node(Message(), (data,), UINT8, data.shape).view
        self.messages.append(message)
        value, failure = canonical.decode(message, canonical.outer_type(x.dtype), x.shape)
        if failure:
            where = current_origin().path
            self._require(failure, "encoding", f"check 'encoding' failed at {where}: {canonical.requirement(x.dtype)}")
        return value

    def send(self, x: View) -> View:
        """x, by way of the proof and the transcript."""
        sent = self.hint(x)
        self.observe(self.messages[-1])
        return sent

    def challenge(self, dtype: DType, shape: Sequence[int] = (), *, non_zero: bool = False) -> View:
        """Uniform elements. Only those of a prime field can be `non_zero`."""
        return uniform(self._draw, dtype, shape, non_zero=non_zero)

    def disclosing(self) -> AbstractContextManager[None]:
        """Inside, messages go in the clear even with zero knowledge. The caller answers for what they reveal."""
        return nullcontext()

    def disclose(self, x: View) -> View:
        with self.disclosing():
            return self.send(x)

    def separate(self, statement: View) -> Self:
        """A channel of the same kind, for a part of the proof that has a transcript of its own."""
        return type(self)(statement)

    def close(self, requirements: list[Requirement]) -> None:
        """After the last step. Those of the `requirements` that have a label are checks too."""

    def grind(self, bits: int) -> None:
        """A proof of work, which makes each try at the next challenge cost 2^bits hashes."""
        if bits:
            self.disclose(transcript.grind(self._state, bits))
            lowest = layout.from_bytes(self._state.slice(0, 4), UINT32, [1])
            meaning = "the proof of work does not hold, as when a byte before it was changed"
            self.check(elementwise("and", UINT32, lowest, (1 << bits) - 1), 0, "work", meaning)

    def _draw(self, nbytes: int) -> View:
        self._state, data = transcript.draw(self._state, nbytes)
        return data

    def check(self, a: View, b: Operand, label: str, meaning: str) -> None:
        """The verifier requires a = b. An honest prover need not look."""
        self._require(first_failure("eq", a, b), label, f"check '{label}' failed at {current_origin().path}: {meaning}")

    def _require(self, failure: View, label: str, message: str) -> None:
        self.checks.append(Requirement(failure, ErrorMessage(Rejected, message), current_origin(), label))

    def confirm_state(self, label: str, meaning: str) -> None:
        with self.disclosing():
            failure = first_failure("eq", self.hint(self._state), self._state)
        self._require(failure, label, f"check '{label}' failed: {meaning}")

    def note_security(self, bits: float) -> None:
        """Record that some challenge can save a false claim with probability 2^-bits."""
        self.security_bits = min(self.security_bits, bits)
