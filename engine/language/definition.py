"""A pipeline as written, with its params filled in and its types not yet checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from ..base.errors import InputError, Place
from ..proof.file import Param
from ..types.circuits import Circuit, CircuitType
from ..types.descriptor import Descriptor, declared_descriptor
from ..types.dtypes import DType
from ..types.symbolic import Dim
from .derived import Derivation
from .document import Located
from .op import Op, Rule, Step
from .settings import ProofSettings


class Reference(NamedTuple):
    """An input, or one output of a node."""

    name: str
    port: int = 0


@dataclass(frozen=True)
class InputDefinition:
    name: str
    place: Place
    dtypes: tuple[DType, ...]
    # None for `shape: any`.
    extents: tuple[Dim, ...] | None
    secret: bool
    format: str | None
    form: str
    type_text: str

    @property
    def raw(self) -> bool:
        return self.format == "raw"

    @property
    def archive(self) -> bool:
        """Whether the input is read as one string of bytes that holds many files or tensors."""
        return self.format == "archive"

    @property
    def circuit(self) -> str | None:
        """The format of an input that is a circuit file."""
        return None if self.raw or self.archive else self.format

    def descriptor(self, dtype: DType, extents: Sequence[Dim], circuit: Circuit | None = None) -> Descriptor:
        if self.circuit:
            return CircuitType(self.name, self.circuit, circuit)
        return declared_descriptor(dtype, extents, self.form)

    def __str__(self) -> str:
        if self.circuit:
            return self.type_text
        return self.type_text + (" of any shape" if self.extents is None else str(list(self.extents)))


class Wording(NamedTuple):
    """A protocol step as its own file has it, for quoting."""

    # The named node that it is, or in whose formula it stands, and all of that node as a formula.
    line: str
    formula: str
    operands: Sequence[str]


@dataclass(frozen=True)
class NodeDefinition:
    name: str
    place: Place
    op: Op
    operands: Sequence[Reference]
    operand_names: Sequence[str]
    attributes: Mapping[str, Located]
    # The values whose types the attributes need: what nvars measures, by its text, and a derivation's, as `#0`, `#1`.
    measured: Mapping[str, Reference]
    # Where each operand and attribute stands, by its name.
    places: Mapping[str, Place]
    pin: str | None
    # The used pipeline whose dimensions and params the attributes speak of; "" for the outermost.
    scope: str = ""
    # The attributes that a formula leaves to the types, such as the type of an integer.
    derived: Mapping[str, Derivation] = field(default_factory=dict)
    # The last operands, which the node's summand names although `inputs` does not list them.
    scalars: Sequence[str] = ()
    # Of a node inside a formula, its part of that formula.
    text: str = ""
    wording: Wording | None = None

    @property
    def protocol(self) -> Step:
        assert self.op.step is not None
        return self.op.step

    @property
    def further_names(self) -> Sequence[str]:
        """Of the operands that the pipeline named itself."""
        return self.operand_names[len(self.op.operands) :] if self.op.named_operands else ()

    def port_name(self, port: int) -> str:
        further = port - len(self.op.ports)
        return self.op.ports[port] if further < 0 else self.operand_names[len(self.op.operands) + further]


def _no_results(_: object) -> Sequence[Descriptor]:
    return ()


class Structural(Op):
    """An op that stands for a pipeline's structure. No table lists it: each belongs to one node."""

    def __init__(self, name: str, ports: Sequence[str], rule: Rule = _no_results) -> None:
        super().__init__(rule, {}, group="", ports=tuple(ports))
        self.name = name


class Entrance(Structural):
    """Stands where a pipeline is used. It computes nothing: it checks the operands, and binds the inner dimensions.

    The node's attributes are the params that were given as expressions, which only the type checker can evaluate.
    """

    def __init__(self, used: "Definition") -> None:
        super().__init__("uses", ())
        self.used = used
        self.hands_back = any(reference.name in used.inputs for reference in used.outputs.values())


class Outline(NamedTuple):
    """A node as its file has it, before formulas and used pipelines are written out."""

    op: str
    # The inputs and nodes that it names as operands.
    reads: Sequence[str]
    # Its first port, if it has one.
    value: Reference | None
    # As a formula, even where the file has a map.
    written: str


class Flat(NamedTuple):
    """The parts of a Definition that change when the type checker writes a node out."""

    nodes: Mapping[str, NodeDefinition]
    outputs: Mapping[str, Reference]
    outline: Mapping[str, Outline]


@dataclass(frozen=True)
class Definition:
    """An input or a node with a fault is left out, and references to it stay."""

    name: str
    doc: str
    params: Mapping[str, Param]
    dims: Sequence[str]
    inputs: Mapping[str, InputDefinition]
    nodes: Mapping[str, NodeDefinition]
    outputs: Mapping[str, Reference]
    # How many values the whole pipeline holds, which sets the budget for checking it.
    size: int
    version: int = 1
    proof: ProofSettings = field(default_factory=ProofSettings)
    # The text params that must not be empty when a proof is made or verified.
    required: Sequence[str] = ()
    outline: Mapping[str, Outline] = field(default_factory=dict)
    # Where the type checker wrote nodes out without the data, what it must start from again once it has the data.
    as_loaded: Flat | None = None

    def with_nodes(self, flat: Flat) -> "Definition":
        return replace(self, nodes=flat.nodes, outputs=flat.outputs, outline=flat.outline, as_loaded=None)

    def check_required(self, params: Mapping[str, Param] | None = None) -> None:
        """For `run` and `verify`. `params` take the place of those that the pipeline was loaded with."""
        values = {**self.params, **(params or {})}
        for name in self.required:
            if not values[name]:
                raise InputError(f"the param '{name}' must not be empty; give it with -p {name}=TEXT, or in params")

    @cached_property
    def steps(self) -> list[NodeDefinition]:
        """The protocol steps, in the order written."""
        return [node for node in self.nodes.values() if node.op.step]

    @property
    def roots(self) -> list[str]:
        return [*(step.name for step in self.steps), *(reference.name for reference in self.outputs.values())]

    def spelt(self, reference: Reference) -> str:
        """For people. A node inside a formula shows as its text, so two values may be spelt alike."""
        node = self.nodes.get(reference.name)
        return (node.text if node and node.text else reference.name) + self.port_suffix(reference)

    def port_suffix(self, reference: Reference) -> str:
        node = self.nodes.get(reference.name)
        return f".{node.port_name(reference.port)}" if node and (reference.port or node.further_names) else ""

    @cached_property
    def secrets(self) -> list[str]:
        return [name for name, declared in self.inputs.items() if declared.secret]
