"""What an op is: a signature, a rule for its types, a description and an expansion into primitives."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from ..base.errors import Error, Fault, InputError
from ..graph.graph import ErrorMessage, Requirement
from ..graph.node import Node, Origin, View, current_origin
from ..proof.channel import Channel
from ..proof.roles import Cost, Openings
from ..types import symbolic
from ..types.circuits import Circuit
from ..types.descriptor import Descriptor
from ..types.symbolic import Dim, Solver
from .proof_rule import ProofRule
from .settings import ProofSettings

Rule = Callable[..., Descriptor | Sequence[Descriptor]]
MeaningT = TypeVar("MeaningT", bound=Callable[..., Any])
ExpansionT = TypeVar("ExpansionT", bound=Callable[..., View | Sequence[View]])
LoweringT = TypeVar("LoweringT", bound=Callable[..., Any])


@dataclass(frozen=True)
class Attribute:
    """A `with` entry. Its default, if any, stands in the rule's signature."""

    kind: Literal["integer", "integers", "values", "text", "polynomial", "dtype", "choice", "any"]
    doc: str
    choices: tuple[str, ...] = ()
    # The entry of a version 2 pipeline's `proof` that takes the default's place.
    setting: str | None = None


class Undecided(Exception):
    """A rule needs a number that only the data can give, so the node's type is unknown until then."""


def known(value: Dim) -> int:
    if isinstance(value, int):
        return value
    raise Undecided


def nvars(table: Descriptor) -> Dim:
    if 0 in table.extents:
        raise Fault("an empty tensor is no table", "at least one element", table)
    return symbolic.total(map(symbolic.log2, table.extents))


class Typing(Solver):
    """What a rule works with: the equations between dimensions so far, and a list for warnings."""

    def __init__(self) -> None:
        super().__init__()
        self.warnings: list[Fault] = []
        # Of the pipeline file that is run, which also holds for those that it uses.
        self.version = 1
        self.proof = ProofSettings()


@dataclass
class Expanding:
    """What an expansion works with."""

    channel: Channel
    requirements: list[Requirement] = field(default_factory=list)
    # For each operand of the node at hand, whether it needs a secret.
    secret_operands: Sequence[bool] = ()
    operand_types: Sequence[Descriptor] = ()
    # What the node raises for data that it cannot take. Inside a statement, such data makes that false.
    data_error: type[Error] = InputError
    # What a node leaves for a later one that takes its output, such as a commitment's codeword.
    kept: dict[View, Any] = field(default_factory=dict)
    version: int = 1
    proof: ProofSettings = field(default_factory=ProofSettings)
    # Run in order after the last node, each inside the node that left it. An entry may add further ones.
    at_end: list[tuple[Origin, Callable[[], None]]] = field(default_factory=list)
    # For each node that commits, the buffers that are dear to compute and that an opening needs. They depend on the
    # node's operands and attributes alone, so a later proof can take them from kept state.
    state: dict[str, list[Node]] = field(default_factory=dict)

    costs: list[Cost] = field(default_factory=list)
    budgets: dict[str, Openings] = field(default_factory=dict)

    def defer(self, action: Callable[[], None]) -> None:
        self.at_end.append((current_origin(), action))

    def require(
        self,
        failure: View,
        shape: Sequence[int],
        error: type[Error],
        problem: str,
        label: str = "",
        circuit: Circuit | None = None,
    ) -> None:
        """Raise `error` if `failure` finds an index. Only the index is shown, since the values may be secret.

        With a `circuit`, it is the number of a constraint, which the error describes.
        """
        origin = current_origin()
        text = f"{origin.place}: node '{origin.path}': {problem}"
        message = ErrorMessage(error, text, tuple(shape), circuit.digest if circuit else b"")
        self.requirements.append(Requirement(failure, message, origin, label))


@dataclass(frozen=True)
class Step:
    """What makes an op a protocol step. Its outputs are public.

    The texts are for `check`, and are formatted with the operands' names and the attributes as written.
    """

    # "commits": it binds the prover to its operands, and its first port is the commitment.
    # "sends": its first port is the prover's word.
    # "draws": its first port is a challenge. Any port named after a secret operand is the prover's word.
    # "checks": it verifies something, and whatever it gives is verified.
    # "proves": its operands are what the nodes above them compute, and whatever it gives is verified.
    role: Literal["commits", "sends", "draws", "checks", "proves"]
    # The operands that the verifier must know, in order to verify something about them.
    public: tuple[str, ...] = ()
    establishes: str = ""
    discloses: str = ""
    # What is left of that with zero knowledge; None for all of it.
    discloses_despite_hiding: str | None = None
    # Changes only when its messages do.
    version: int = 1
    # Of a step that commits, the port that is published: it binds the type and the shape too.
    digest_port: int = 1
    # Of a step that proves: `lowering(expanding, typed, values).follow(name)` is told of each value as it is expanded.
    lowering: Callable[..., Any] | None = None
    # Whether its operands are a circuit and that circuit's witness.
    takes_circuit: bool = False

    @property
    def proves(self) -> bool:
        return self.role == "proves"

    @property
    def commits(self) -> bool:
        return self.role == "commits"

    @property
    def sends(self) -> bool:
        return self.role == "sends"

    @property
    def draws(self) -> bool:
        return self.role == "draws"

    @property
    def verifies(self) -> bool:
        """Whether it can reject a proof. A `sumcheck` both draws and verifies."""
        return bool(self.public) or self.proves


class Op:
    """The rule is `rule(typing, *operands, **attributes)`, and its signature and docstring are the op's.

    An op with `named_operands` takes any further ones by name, and has a further port for each. Its rule gets their
    names as the attribute `names`. An op that `dequantizes` reads its operand's scales beside the stored codes.
    """

    def __init__(
        self,
        rule: Rule,
        attributes: Mapping[str, Attribute],
        *,
        group: str,
        ports: tuple[str, ...] = ("out",),
        named_operands: bool = False,
        step: Step | None = None,
        dequantizes: bool = False,
    ) -> None:
        parameters = list(inspect.signature(rule).parameters.values())[1:]
        self.name = rule.__name__.rstrip("_")
        self.doc = inspect.cleandoc(rule.__doc__ or "")
        self.rule = rule
        self.attributes = attributes
        self.group = group
        self.ports = ports
        self.step = step
        self.dequantizes = dequantizes
        self.named_operands = named_operands
        self.operands = tuple(p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD)
        self.is_variadic = any(p.kind is p.VAR_POSITIONAL for p in parameters)
        self.defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
        self.expand: Callable[..., View | Sequence[View]]
        # What the results are, in the algebra of engine/relations. An op without a meaning is opaque there.
        self.meaning: Callable[..., Any] | None = None
        # Whether the result holds all of the one operand, and nothing else.
        self.is_lossless = False
        # Whether the result is the one operand itself, of which the op only says something.
        self.is_remark = False
        # Whether each operand can be read back from the result.
        self.keeps_operands = False
        # Takes its place where its first operand is an input of a pipeline that is checked apart from its user.
        self.in_a_part: Op | None = None
        # Of a step that commits: applied to each operand, where a statement over words reaches one of them.
        self.as_bits: Op | None = None
        self.proof: ProofRule | None = None

    def proof_rule(self, **declared: Any) -> Callable[[LoweringT], LoweringT]:
        """Decorates the `lower` of a ProofRule, whose other fields are the keywords."""

        def register(lower: LoweringT) -> LoweringT:
            self.proof = ProofRule(lower, **declared)
            return lower

        return register

    def expansion(self, function: ExpansionT) -> ExpansionT:
        """Decorates `function(expanding, *operands, **attributes)`, which gets views and concrete attributes."""
        self.expand = function
        return function

    def means(self, function: MeaningT) -> MeaningT:
        """Decorates `function(reading, *operands, **attributes)`, which gets and gives symbolic tensors."""
        self.meaning = function
        return function

    def operand_name(self, position: int) -> str:
        """A variadic op's further operands go on through the alphabet."""
        if position < len(self.operands):
            return self.operands[position]
        letter = chr(ord("a") + position)
        return letter if position < 26 and letter not in self.operands else f"operand{position + 1}"

    @property
    def signature(self) -> str:
        operands = ", ".join([*self.operands, "..."] if self.is_variadic else self.operands)
        return f"{self.name}({operands}{'; ' if self.attributes else ''}{', '.join(self.attributes)})"


Ops = Mapping[str, Op]
