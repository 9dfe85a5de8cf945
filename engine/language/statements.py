"""Which values a pipeline's statements reach, in which field each is proven, and which commitments are tied to them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..base.errors import Diagnostic
from ..types.bounds import Bounds, bounds_of, is_number
from ..types.descriptor import Descriptor
from ..types.dtypes import BIT, GHASH, GOLDILOCKS, DType, Kind
from .definition import Definition, NodeDefinition, Reference, Structural
from .order import running_order


class Slot(NamedTuple):
    """One tensor of a commitment."""

    commit: str
    position: int


class Home(NamedTuple):
    """The slot that holds a secret, after these ops have rearranged it."""

    slot: Slot
    through: tuple[NodeDefinition, ...]


@dataclass
class Statements:
    # For each secret value that a statement reaches, each statement and each tied commitment.
    fields: dict[str, DType] = field(default_factory=dict)
    # The secret inputs that they reach, and the nodes that count as such, each with the first that has its value.
    sources: dict[str, str] = field(default_factory=dict)
    homes: dict[str, Home] = field(default_factory=dict)
    # The slots that hold what the nodes above them compute. A home does so by definition, and any other by proof.
    tied: set[Slot] = field(default_factory=set)
    # The homes of integers whose range nothing else shows.
    ranged: set[Slot] = field(default_factory=set)
    # That of the statements' steps.
    lowering: Callable[..., Any] | None = None
    faults: list[Diagnostic] = field(default_factory=list)

    def is_stated(self, node: NodeDefinition, position: int) -> bool:
        """Whether that operand of the node is a statement's or a tied slot, so that the nodes above it are proven."""
        return bool(node.op.step and node.protocol.proves) or Slot(node.name, position) in self.tied


def find_statements(
    definition: Definition,
    types: Mapping[Reference, Descriptor],
    attributes: Mapping[str, Mapping[str, Any]],
    secret: Iterable[str],
) -> Statements:
    """A node whose type only the data can tell is judged when that is known."""
    if not any(step.protocol.proves for step in definition.steps):
        return Statements()
    return _Finder(definition, types, attributes, set(secret)).find()


def proven_commitment(nodes: Mapping[str, NodeDefinition], step: NodeDefinition) -> NodeDefinition | None:
    """For `prove(commitment)`."""
    operand = nodes.get(step.operands[0].name) if len(step.operands) == 1 else None
    return operand if operand and operand.op.step and operand.protocol.commits else None


class _Finder:
    def __init__(
        self,
        definition: Definition,
        types: Mapping[Reference, Descriptor],
        attributes: Mapping[str, Mapping[str, Any]],
        secret: set[str],
    ) -> None:
        self.definition, self.types, self.attributes, self.secret = definition, types, attributes, secret
        self.order = running_order(definition)
        self.found = Statements()
        # Values that are proven together share a group, which one of their names stands for.
        self.leaders: dict[str, str] = {}
        self.reached: set[str] = set()
        self.proven_commitments: set[str] = set()

    def find(self) -> Statements:
        statements = [step for step in self.definition.steps if step.protocol.proves]
        self.found.lowering = statements[0].protocol.lowering
        self.tie(statements)
        for step in statements:
            commitment = proven_commitment(self.definition.nodes, step)
            if commitment:
                self.join(step.name, commitment.name)
            else:
                self.reach(step.name, step.operands)
        for slot in sorted(self.found.tied):
            self.reach(slot.commit, [self.held(slot)])
        self.match_sources()
        self.choose_fields()
        for node in filter(self.has_rule, self.order) if self.found.fields else ():
            self.check_sizes(node)
        self.find_homes()
        for slot in sorted(self.found.tied) if self.found.fields else ():
            self.check_tie(slot)
        self.check_ports({step.name for step in statements})
        return self.found

    def refuse(self, name: str, message: str, hint: str) -> None:
        place = (self.definition.nodes.get(name) or self.definition.inputs[name]).place
        self.found.faults.append(Diagnostic(place, message, name if name in self.definition.nodes else None, hint=hint))

    def held(self, slot: Slot) -> Reference:
        return self.definition.nodes[slot.commit].operands[slot.position]

    def slots(self) -> Iterator[Slot]:
        for step in self.definition.steps:
            if step.protocol.commits:
                yield from (Slot(step.name, position) for position in range(len(step.operands)))

    def behind(self, references: Iterable[Reference]) -> set[str]:
        """These values and all above them, short of protocol steps."""
        seen, pending = set(), [reference.name for reference in references]
        while pending:
            name = pending.pop()
            node = self.definition.nodes.get(name)
            if name not in seen and node and not node.op.step:
                pending += [operand.name for operand in node.operands]
            seen.add(name)
        return seen

    def secret_inputs(self, references: Iterable[Reference]) -> set[str]:
        return self.behind(references).intersection(self.definition.secrets)

    def tie(self, statements: Sequence[NodeDefinition]) -> None:
        """A slot that shares a secret input with a statement is tied, and so brings its own secret inputs in."""
        self.proven_commitments = {
            commitment.name for step in statements if (commitment := proven_commitment(self.definition.nodes, step))
        }
        inputs = self.secret_inputs(operand for step in statements for operand in step.operands)
        loose = {slot: self.secret_inputs([self.held(slot)]) for slot in self.slots()}
        while joining := [
            slot for slot, own in loose.items() if slot.commit in self.proven_commitments or own & inputs
        ]:
            for slot in joining:
                inputs |= loose.pop(slot)
                self.found.tied.add(slot)

    def leader(self, name: str) -> str:
        while self.leaders.setdefault(name, name) != name:
            grandparent = self.leaders[self.leaders[name]]
            self.leaders[name] = grandparent
            name = grandparent
        return name

    def join(self, a: str, b: str) -> None:
        self.leaders[self.leader(a)] = self.leader(b)

    def reach(self, root: str, operands: Sequence[Reference]) -> None:
        self.leader(root)
        pending = [(root, operand.name) for operand in operands]
        while pending:
            reader, name = pending.pop()
            if name not in self.secret:
                continue
            self.join(name, reader)
            if name in self.reached:
                continue
            self.reached.add(name)
            node = self.definition.nodes.get(name)
            operand_types = [self.types.get(operand) for operand in node.operands] if node else []
            if node is None:
                self.found.sources[name] = name
            elif node.op.proof is None and not isinstance(node.op, Structural):  # that stands in for a scan's rows
                hint = "compute it from proven outputs, outside the statement; `proofloom ops` tells which ops can be"
                self.refuse(name, f"`{node.op.name}` of a secret cannot be proven", hint)
            elif node.op.proof and node.op.proof.is_source and node.op.proof.is_source(operand_types):
                self.found.sources[name] = name
                self.check_source(node)
            else:
                pending += [(name, operand.name) for operand in node.operands]

    def check_source(self, source: NodeDefinition) -> None:
        """Nothing above it is proven, so that must be no more than a secret input, rearranged or in other floats."""
        node = self.definition.nodes.get(source.operands[0].name)
        while node and len(node.operands) == 1 and not node.op.step:
            before, after = self.types.get(node.operands[0]), self.types.get(Reference(node.name))
            is_input_of_codes = node.op.dequantizes and not node.attributes
            if (
                before
                and after
                and not is_input_of_codes
                and not (before.dtype.is_inexact and before.count == after.count)
            ):
                break
            node = self.definition.nodes.get(node.operands[0].name)
        if node:
            message = f"its result counts as a secret input, so `{node.op.name}` above it would not be proven"
            self.refuse(source.name, message, f"apply `{source.op.name}` to the secret input, and compute on integers")

    def match_sources(self) -> None:
        """A proof has one value for each secret input, so all that count as one must be the same computation."""
        prints: dict[str, object] = {}
        numbers: dict[object, int] = {}
        for node in self.order:
            operands = tuple((prints.get(name, name), port) for name, port in node.operands)
            written = node.name if node.op.step else (node.op, repr(self.attributes.get(node.name)), operands)
            prints[node.name] = numbers.setdefault(written, len(numbers))
        first_reader: dict[str, str] = {}
        for name in [*self.definition.inputs, *(node.name for node in self.order)]:
            if name not in self.found.sources:
                continue
            for secret in sorted(self.secret_inputs([Reference(name)])):
                first = first_reader.setdefault(secret, name)
                if prints.get(first, first) != prints.get(name, name):
                    message = (
                        f"'{first}' and '{name}' both count as secret inputs, and nothing ties them to one '{secret}'"
                    )
                    self.refuse(name, message, f"compute '{name}' from '{first}'")
                    break
                self.found.sources[name] = first
                self.join(name, first)

    def needs(self, name: str) -> Iterator[tuple[DType | None, str]]:
        """The fields that a value or a step asks for, each with the reason. None stands for any prime field."""
        node = self.definition.nodes.get(name)
        if node and node.op.step and node.protocol.commits:
            if point_field := getattr(self.types.get(Reference(name)), "field", None):
                yield point_field.coefficient_type, f"'{name}' is committed in {point_field.coefficient_type}"
            return
        if node and node.op.step and proven_commitment(self.definition.nodes, node):
            return  # which is in its commitment's field, whatever the type of its digest or points
        operands = node.operands if node and name not in self.found.sources else ()
        computes = bool(operands and node and node.op.proof and node.op.proof.computes)
        if operands and node and node.op.proof and node.op.proof.is_boolean:
            yield GHASH, f"'{name}' works on bits"
        for reference in [*operands, Reference(name)]:
            if reference not in self.types:
                continue
            dtype = self.types[reference].dtype
            if dtype.is_inexact or dtype.kind is Kind.POINT:
                hint = "`quantize` it first" if dtype.is_inexact else "prove its scalars"
                self.refuse(name, f"a statement cannot hold {dtype}", hint)
                return
            if dtype.characteristic > 2:
                yield dtype.coefficient_type, f"'{name}' has {dtype}"
            elif dtype.is_binary_field and (computes or dtype is not BIT):
                yield GHASH, f"'{name}' has {dtype}"
            elif computes:
                yield None, f"'{name}' computes on integers, which needs a prime field"

    def choose_fields(self) -> None:
        chosen: dict[str, tuple[DType | None, str]] = {}
        names = [name for name in [*self.definition.inputs, *(n.name for n in self.order)] if name in self.leaders]
        for name in names:
            for wanted, reason in self.needs(name):
                had, why = chosen.setdefault(self.leader(name), (wanted, reason))
                if had is None and wanted is not GHASH:
                    chosen[self.leader(name)] = wanted, reason
                elif had is not wanted and (wanted is not None or had is GHASH):
                    hint = "a statement has one field; to prove bits, commit to `unpack` of them"
                    self.refuse(name, f"the statement spans two fields: {why}, and {reason}", hint)
                    return
        # What only moves integers may be in either field, and bits have room for any of them.
        for node in filter(self.has_rule, self.order):
            if self.largest_integer(node)[0] >= GOLDILOCKS.modulus:
                chosen.setdefault(self.leader(node.name), (GHASH, ""))
        self.found.fields = {name: chosen.get(self.leader(name), (None,))[0] or GOLDILOCKS for name in names}

    def operand_bounds(self, node: NodeDefinition) -> list[Bounds]:
        types = [self.types[operand] for operand in node.operands]
        public = [operand.name not in self.secret for operand in node.operands]
        return [bounds for bounds in node.op.proof.operand_bounds(types, public) if bounds] if node.op.proof else []

    def largest_integer(self, node: NodeDefinition) -> tuple[int, Bounds | None]:
        """In a node's proof, and the widest of its values."""
        rule, operands = node.op.proof, self.operand_bounds(node)
        result = self.types.get(Reference(node.name))
        results = [bounds_of(result)] if result and is_number(result.dtype) else []
        spans = [bounds.span for bounds in (results if rule and rule.narrows else [*operands, *results])]
        reach = rule.reach(*operands, **self.attributes[node.name]) if rule and rule.reach and operands else 0
        return max([reach, *spans]), max([*operands, *results], key=lambda bounds: bounds.span, default=None)

    def has_rule(self, node: NodeDefinition) -> bool:
        """Whether its rule is applied, and its types are known."""
        is_applied = node.name in self.leaders and node.name not in self.found.sources and bool(node.op.proof)
        return is_applied and node.name in self.attributes and not proven_commitment(self.definition.nodes, node)

    def check_sizes(self, node: NodeDefinition) -> None:
        """Equal residues must mean equal integers."""
        field, (largest, widest) = self.found.fields[node.name], self.largest_integer(node)
        if field.modulus and largest >= field.modulus:
            message = f"with values from {widest}, its proof might wrap around {field}"
            self.refuse(node.name, message, "`narrow` its operands first, or give the inputs smaller types")

    def check_tie(self, slot: Slot) -> None:
        """No other integer of the tensor's type may have the residue that the proof shows."""
        held, field = self.types.get(self.held(slot)), self.found.fields[slot.commit]
        is_home = any(home.slot == slot for home in self.found.homes.values())
        if not held or not held.dtype.is_integer or (is_home and slot.commit not in self.proven_commitments):
            return
        if field.modulus and (Bounds.of(held.dtype) - bounds_of(held)).magnitude >= field.modulus:
            message = f"its tie to '{self.definition.spelt(self.held(slot))}' might wrap around {field}"
            self.refuse(slot.commit, message, "`narrow` it to at most 32 bits, or commit to `unpack` of it")

    def find_homes(self) -> None:
        """A source's home is the first tied slot that holds it, as it is or rearranged."""
        shown = {
            self.found.sources.get(node.operands[node.op.proof.bounds_operand].name)
            for node in self.order
            if node.name in self.reached and node.op.proof and node.op.proof.bounds_operand is not None
        }
        for slot in self.slots():
            name, through = self.held(slot).name, list[NodeDefinition]()
            while name in self.reached and name not in self.found.sources:
                node = self.definition.nodes[name]
                if not node.op.proof or not node.op.proof.inverse:
                    break
                through.insert(0, node)
                name = node.operands[0].name
            source = self.found.sources.get(name)
            if slot not in self.found.tied or source is None or source in self.found.homes:
                continue
            self.found.homes[source] = Home(slot, tuple(through))
            held, prime = self.types.get(self.held(slot)), self.found.fields.get(source, GHASH).modulus
            if held and held.dtype.is_integer and Bounds.of(held.dtype).span < prime and source not in shown:
                self.found.ranged.add(slot)
                if self.definition.proof.zero_knowledge and self.attributes.get(slot.commit, {}).get("openings") == 1:
                    hint = "give it `openings=2` or more"
                    self.refuse(slot.commit, "the proof of its ranges spends its one opening", hint)

    def check_ports(self, statements: set[str]) -> None:
        """Where a statement is about a commitment, its further ports have been replaced by the commitment's."""
        read = [*self.definition.outputs.values(), *(operand for node in self.order for operand in node.operands)]
        for reference in dict.fromkeys(
            reference for reference in read if reference.port and reference.name in statements
        ):
            port = self.definition.spelt(reference)
            self.refuse(
                reference.name, f"there is no '{port}', since the operand is no commitment", "leave out the port"
            )
