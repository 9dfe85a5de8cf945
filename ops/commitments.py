"""The ops that commit to tensors and open them."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..engine.base.errors import Fault
from ..engine.graph.node import View, current_origin, scope
from ..engine.graph.primitives import Constant, Input
from ..engine.language.op import Attribute, Expanding, Step, Typing, known, nvars
from ..engine.proof.channel import Channel
from ..engine.proof.roles import Cost
from ..engine.types.descriptor import Descriptor
from ..engine.types.dtypes import DType
from ..engine.types.symbolic import Dim
from .bits import words_as_bits
from .hyrax import Hyrax
from .ligerito import Ligerito
from .registry import op
from .rules import expect, expect_shape
from .schemes import DIGEST, SCHEMES, Options, Scheme
from .steps import GROUP

_NEEDS_VERSION_2 = "that needs `version: 2`"
_MAX_OPENINGS = 1 << 20


class Committed(Descriptor):
    """The type of a commitment, which remembers what it binds and the field of its points."""

    tables: tuple[Descriptor, ...]
    field: DType

    def __init__(self, own: Descriptor, tables: Sequence[Descriptor], field: DType) -> None:
        super().__init__(own.dtype, own.extents)
        self.__dict__.update(tables=tuple(tables), field=field)


@op(
    GROUP,
    ports=("commitment", "digest"),
    step=Step(
        "commits",
        discloses="a commitment to {operands}, which does not hide it",
        discloses_despite_hiding="a commitment to {operands}, which hides it",
    ),
    scheme=Attribute("choice", "The commitment scheme.", (Ligerito.name, Hyrax.name)),
    security=Attribute(
        "integer",
        "The bits of soundness that each opening must reach; at least 80. In version 2, `proof.security` where absent.",
        setting="security",
    ),
    row_bits=Attribute("integer", "For `hyrax`, log2 of a row's length; half of `nvars(x)`, rounded up, where absent."),
    openings=Attribute(
        "integer",
        "For `ligerito` with `zero_knowledge`, how many proofs may open it. Where absent, 16, or as many as lengthen a "
        "lane by an eighth if that is more.",
    ),
)
def commit(
    typing: Typing,
    x: Descriptor,
    *further: Descriptor,
    scheme: str = Ligerito.name,
    security: Dim = 100,
    row_bits: Dim | None = None,
    openings: Dim | None = None,
) -> Sequence[Descriptor]:
    """Bind the prover to x, padded with zeros to a table. It proves neither the padding nor a range.

    It hides x only with [`zero_knowledge`](zero-knowledge.md).

    In version 2 it takes any number of tensors, of any shapes. `digest` is the value to publish: `uint8 [32]`, a hash
    of the scheme, its layout, the types, the shapes and the root or the points.

    `ligerito` takes bits, `binary_field_ghash`, a prime field or an extension, and in version 2 integers, which it
    commits in `goldilocks`; but unsigned ones that a statement over words reaches stand for their `unpack`. It opens
    bits at points in `binary_field_ghash`, and a prime field in its extension if it has one. Its `commitment` is the
    digest. `hyrax` takes `bls12_381_fr` or integers, opens at points in `bls12_381_fr`, and its `commitment` is a
    `bls12_381_g1` point for each row. Those points alone bind neither the type nor the shape.
    """
    tensors = {commit.operand_name(position): tensor for position, tensor in enumerate((x, *further))}
    if further and typing.version < 2:
        raise Fault("there is more than one tensor", "one", len(tensors), _NEEDS_VERSION_2, at=list(tensors)[1])
    for name, tensor in tensors.items():
        if 0 in tensor.extents:
            raise Fault("there is nothing to commit to", "at least one element", tensor, at=name)
    if openings is not None:
        expect(typing.version >= 2, "openings", "none", openings, _NEEDS_VERSION_2)
        expect(scheme == Ligerito.name, "openings", f"none, since {scheme} has no limit on them", openings)
        expect(1 <= known(openings) <= _MAX_OPENINGS, "openings", f"1 to {_MAX_OPENINGS}", openings)
        openings = known(openings)
    proof = typing.proof
    options = Options(known(security), row_bits, typing.version, proof.profile, proof.zero_knowledge, openings)
    if typing.version >= 2 and options.security < proof.security:
        message = f"its openings reach {options.security} bits, and `proof.security` asks for {proof.security}"
        typing.warnings.append(Fault(message, hint="raise its `security`, or that param of the pipeline that is used"))
    own, field = SCHEMES[scheme].types(tensors, options)
    return Committed(own, list(tensors.values()), field), DIGEST


@commit.expansion
def _commit(
    expanding: Expanding, *tensors: View, scheme: str, security: int, row_bits: int | None, openings: int | None
) -> Sequence[View]:
    proof = expanding.proof
    options = Options(security, row_bits, expanding.version, proof.profile, proof.zero_knowledge, openings)
    committed = SCHEMES[scheme](expanding.channel, tensors, options)
    expanding.kept[committed.commitment] = committed
    expanding.costs.append(Cost(current_origin(), committed=sum(tensor.size for tensor in tensors)))
    if committed.openings:
        expanding.budgets[current_origin().path] = committed.openings
    buffers = dict.fromkeys(view.source for view in committed.state)
    expanding.state[current_origin().path] = [
        node for node in buffers if not isinstance(node.primitive, Input | Constant)
    ]
    return committed.commitment, committed.digest


commit.as_bits = words_as_bits


@op(
    GROUP,
    step=Step(
        "checks",
        ("point",),
        "it is the value of the table behind {0} at {1}",
        "a value of the table behind {0}, and other combinations of its entries",
        discloses_despite_hiding="the value of the table behind {0} at {1}",
    ),
    tensor=Attribute("integer", "Which of the commitment's tensors, from 0. It may be absent where there is one."),
)
def open_(typing: Typing, commitment: Descriptor, point: Descriptor, *, tensor: Dim | None = None) -> Descriptor:
    """Prove, and give, the committed table's value at `point`.

    Sound for any public point, and may be done many times. In version 2, one opening at the proof's end proves all
    these values.
    """
    if not isinstance(commitment, Committed):
        raise Fault("only a commitment can be opened", "a `commit` node", commitment, at="commitment")
    count = len(commitment.tables)
    if tensor is None and count > 1:
        raise Fault(f"the commitment has {count} tensors", f"`tensor`, from 0 to {count - 1}", "none", at="commitment")
    expect(tensor is None or typing.version >= 2, "tensor", "none", tensor, _NEEDS_VERSION_2)
    position = 0 if tensor is None else known(tensor)
    expect(0 <= position < count, "tensor", f"0 to {count - 1}", position)
    expect(point.dtype is commitment.field, "point", commitment.field, point)
    expect_shape(typing, point, "point", [nvars(commitment.tables[position])], "a point has nvars(table) coordinates")
    return Descriptor(commitment.field, [])


@open_.expansion
def _open(expanding: Expanding, commitment: View, point: View, *, tensor: int | None) -> View:
    committed: Scheme = expanding.kept[commitment]
    expanding.channel.observe(point)
    if expanding.version < 2:
        return committed.open(expanding.channel, point)
    settle_at_end(expanding, committed)
    with expanding.channel.disclosing():
        return committed.claim(expanding.channel, tensor or 0, point)


@dataclass
class _Opening:
    """What waits for the proof's end: commitments of one scheme and field, in the order of their first claims."""

    channel: Channel
    commitments: list[Scheme]

    def takes(self, other: Scheme) -> bool:
        return (other.name, other.field) == (self.commitments[0].name, self.commitments[0].field)

    def __call__(self) -> None:
        with scope("opening"):
            self.commitments[0].settle(self.channel, self.commitments)


def _openings(expanding: Expanding) -> list[_Opening]:
    return [action for _, action in expanding.at_end if isinstance(action, _Opening)]


def is_opened(expanding: Expanding, committed: Scheme) -> bool:
    return any(committed in opening.commitments for opening in _openings(expanding))


def settle_at_end(expanding: Expanding, committed: Scheme) -> None:
    opening = next((opening for opening in _openings(expanding) if opening.takes(committed)), None)
    if opening is None:
        expanding.defer(_Opening(expanding.channel, [committed]))
    elif committed not in opening.commitments:
        opening.commitments.append(committed)
