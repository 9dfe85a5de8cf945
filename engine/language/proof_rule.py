"""What an op declares so that `prove` and `constrain` can reach through it (docs/rules.md)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ..types.bounds import Bounds, bounds_of, is_number
from ..types.descriptor import Descriptor


@dataclass(frozen=True)
class ProofRule:
    """`lower(proving, *operands, **attributes)` gets the operands' tables, and gives the result's."""

    lower: Callable[..., Any]
    # Whether it does arithmetic. That on integers needs a prime field, and that on bits the binary one.
    computes: bool = False
    # Whether it is proven as a Boolean circuit, which needs the binary field whatever its types.
    is_boolean: bool = False
    # Of an op that works word by word: `on_words(*words of wires, **attributes)`, which takes `lower`'s place. Unless
    # the op `is_boolean`, it does so only where the operands after the first are words of the result's type.
    on_words: Callable[..., Any] | None = None
    # Of a view that can stay inside a circuit: `on_wires(the shape of its wires, *operands' wires, **attributes)`.
    on_wires: Callable[..., Any] | None = None
    # Of such a view that cannot always: `stays_wired(the batch's rank, the operand's type, the result, **attributes)`.
    # The result starts with the batch's extents, and each instance must keep its wires to itself.
    stays_wired: Callable[..., bool] | None = None
    # `reach(*bounds of the integer operands, **attributes)` is at least the size of any integer in its identities.
    reach: Callable[..., int] | None = None
    # Whether it only shows that its operand is small, so that the operand's type may be too wide for the field.
    narrows: bool = False
    # Whether it takes its operand apart into bits, which range over the whole of its type.
    unpacks: bool = False
    # `limits(*the operands' types)` are bounds that its expansion requires. The verifier checks a public one.
    limits: Callable[..., Sequence[Bounds | None]] | None = None
    # The position of an operand whose bounds it shows by the way.
    bounds_operand: int | None = None
    # Of an op that only rearranges its one operand: `inverse(table, the operand's type, **attributes)`.
    inverse: Callable[..., Any] | None = None
    # Whether the result of these operands counts as a secret input, and what is above it is the prover's business.
    # None stands for a type that only the data can tell.
    is_source: Callable[[Sequence[Descriptor | None]], bool] | None = None

    def operand_bounds(self, types: Sequence[Descriptor], public: Sequence[bool]) -> list[Bounds | None]:
        """None for an operand that is no integer."""
        found: list[Bounds | None] = []
        limits = self.limits(*types) if self.limits else [None] * len(types)
        for x, is_public, limit in zip(types, public, limits, strict=True):
            if not is_number(x.dtype):
                found.append(None)
            elif is_public and limit:
                found.append(bounds_of(x).cut_to(limit))
            else:
                found.append(Bounds.of(x.dtype) if self.unpacks else bounds_of(x))
        return found


def comparing(*operands: Bounds, **_: object) -> int:
    """The reach of a rule that checks the range of a difference, once that range is rounded up to a power of two."""
    return 4 * sum(bounds.magnitude + 1 for bounds in operands)
