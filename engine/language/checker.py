"""Checking the nodes in turn, for one choice of the inputs' types."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ..base import work_budget
from ..base.errors import Diagnostic, Fault, InputError, PipelineError, Place
from ..base.limits import MAX_REPEATS
from ..types import symbolic
from ..types.circuits import CircuitType
from ..types.descriptor import Descriptor
from ..types.symbolic import Dim
from .attributes import AttributeReader
from .definition import Definition, Entrance, Flat, NodeDefinition, Reference
from .inlining import Aliases, Inlined, inline
from .late_choices import late_choices
from .op import Typing, Undecided
from .order import check_step_order, needed, sorted_nodes
from .reading import Faults, Misplaced, at
from .size import Tally, tally_of
from .statements import Statements, find_statements, proven_commitment
from .structure import REPEAT, Repeated, TypedCall, has_statements
from .unrolling import SAMPLE_STEPS, Unrolled, all_rows, one_row
from .used_inputs import entered

NODE_EFFORT = 20


@dataclass
class Typed:
    """A reference is missing from `types` if its node has a fault, or only the data can tell its type."""

    definition: Definition
    types: dict[Reference, Descriptor] = field(default_factory=dict)
    attributes: dict[str, dict[str, Any]] = field(default_factory=dict)
    # For each name whose value needs a secret, the operand that it has it from; for a secret input, None.
    secret_via: dict[str, str | None] = field(default_factory=dict)
    solved: dict[str, Dim] = field(default_factory=dict)
    # Equations between dimensions that the data must meet.
    equations: list[tuple[Dim, Dim]] = field(default_factory=list)
    faults: Faults = field(default_factory=Faults)
    warnings: list[Diagnostic] = field(default_factory=list)
    # Whether some size is a proof's word alone, which limits the work that it may ask for.
    is_sized_by_proof: bool = False
    # Each dimension that only a proof gave: its size, and the values that have it as an extent.
    dims_from_proof: Mapping[str, tuple[int, set[Reference]]] = field(default_factory=dict)
    # The dimensions that were given.
    dims: Mapping[str, int] = field(default_factory=dict)
    # One step of each `scan` or `repeat` that stays one node.
    bodies: dict[str, Typed] = field(default_factory=dict)
    # The repetitions with protocol steps whose count only the data can tell. `definition` has two steps of each.
    sampled: dict[str, Place] = field(default_factory=dict)
    statements: Statements = field(default_factory=Statements)

    @property
    def conditions(self) -> list[str]:
        return list(dict.fromkeys(f"{a} = {b}" for a, b in self.equations))

    @cached_property
    def proven(self) -> list[str]:
        """The outputs that the verifier gives."""
        outputs = self.definition.outputs.items() if self.definition.steps else ()
        return [name for name, reference in outputs if reference.name not in self.secret_via]


@dataclass
class _Shared:
    """Among a pipeline and the bodies of its repetitions."""

    outermost: Definition
    typing: Typing = field(default_factory=Typing)
    faults: Faults = field(default_factory=Faults)
    # Each with the name of its node, and whether that is a protocol step.
    warnings: list[tuple[str, bool, Diagnostic]] = field(default_factory=list)
    # Equations that were open at their node, which later nodes may decide.
    undecided: list[tuple[str, Place, Dim, Dim, Fault]] = field(default_factory=list)

    @cached_property
    def tally(self) -> Tally:
        return tally_of(self.outermost.nodes.values())

    @cached_property
    def proven_nodes(self) -> set[str]:
        """Those that a statement may reach, as they were loaded."""
        if not has_statements(self.outermost):
            return set()
        nodes = self.outermost.nodes.values()
        roots = [node.name for node in nodes if node.op.step or (isinstance(node.op, Repeated) and node.op.has_steps)]
        return {node.name.partition("/")[0] for node in needed(self.outermost, roots)}

    def make_room(self, body: Definition, copies: int, extra_nodes: int, place: Place) -> None:
        """Before the nodes are made, since they may be far too many. `extra_nodes` come with each copy."""
        one = tally_of(body.nodes.values())
        nodes, values = one.nodes + extra_nodes, one.values + 2 * extra_nodes + len(body.inputs) + len(body.outputs)
        self.tally.grow(place, nodes=copies * nodes, values=copies * values, characters=copies * one.characters)
        work_budget.grow_to(self.outermost.size + self.tally.values)


def check_nodes(
    definition: Definition, order: Sequence[NodeDefinition], inputs: Mapping[str, Descriptor], dims: Mapping[str, int]
) -> Typed:
    """The result's definition has the repetitions with protocol steps, and the typed registered ops, written out."""
    shared = _Shared(definition)
    shared.typing.version, shared.typing.proof = definition.version, definition.proof
    names = {dim: dims.get(dim, symbolic.symbol(dim)) for dim in definition.dims} | dict(definition.params)
    checker = _Checker(shared, definition, inputs, names, definition.secrets)
    typed = checker.typed
    typed.dims = dict(dims)
    try:
        checker.check(order)
        check_step_order(typed.definition, checker.visited, typed.faults)
        for name, place, a, b, fault in shared.undecided:
            with typed.faults.noting(name), at(place), suppress(symbolic.Intricate):
                shared.typing.require_equal(a, b, fault)
        if not typed.faults:
            typed.statements = find_statements(typed.definition, typed.types, typed.attributes, typed.secret_via)
            typed.faults += typed.statements.faults
            typed.faults += late_choices(typed.definition, typed.statements, typed.secret_via)
    except PipelineError as stopped:  # which ends only this choice of types
        typed.faults[:] = stopped.diagnostics
        return typed
    if typed.definition is not definition:
        typed.definition = replace(typed.definition, size=definition.size + shared.tally.values)
    typed.solved = shared.typing.solved
    typed.equations = [(symbolic.symbol(dim), value) for dim, value in typed.solved.items()]
    typed.equations += [(a, b) for a, b, _ in shared.typing.open]
    if shared.warnings:
        # A challenge's warnings are about the checks that it carries.
        checks = [step.name for step in typed.definition.steps if step.protocol.verifies]
        behind = {node.name for node in needed(typed.definition, checks)}
        typed.warnings = [warning for name, is_step, warning in shared.warnings if not is_step or name in behind]
    return typed


class _Checker:
    """Of the whole pipeline, or of a repeated body, whose nodes' names have `prefix` in messages."""

    def __init__(
        self,
        shared: _Shared,
        definition: Definition,
        inputs: Mapping[str, Descriptor],
        names: Mapping[str, Dim | str],
        secrets: Sequence[str],
        prefix: str = "",
    ) -> None:
        self.shared, self.typing, self.faults = shared, shared.typing, shared.faults
        self.prefix = prefix
        types = {Reference(name): descriptor for name, descriptor in inputs.items()}
        self.typed = Typed(definition, types, secret_via=dict.fromkeys(secrets), faults=shared.faults)
        self.scopes = {"": names}
        self.visited: list[NodeDefinition] = []
        self.written_out: dict[str, Inlined] = {}
        self.aliases = Aliases()
        self.commitments: dict[str, NodeDefinition] = {}

    def check(self, order: Sequence[NodeDefinition]) -> Typed:
        for node in order:
            self.visit(node)
        if self.written_out or self.aliases.targets:
            old = self.typed.definition
            flat = Flat({node.name: node for node in self.in_written_order(old.nodes)}, old.outputs, old.outline)
            self.typed.definition = old.with_nodes(self.aliases.applied_to_all(flat))
        return self.typed

    def in_written_order(self, nodes: Mapping[str, NodeDefinition]) -> Iterator[NodeDefinition]:
        for name, node in nodes.items():
            yield from self.in_written_order(self.written_out[name].nodes) if name in self.written_out else [node]

    def visit(self, node: NodeDefinition) -> None:
        node, name = self.aliases.applied(node), self.prefix + node.name
        with self.faults.noting(name), at(node.place):
            work_budget.spend(NODE_EFFORT + len(node.operands))
            try:
                self.infer(node)
            except (Undecided, symbolic.Intricate):
                pass
            except Fault as fault:
                raise Misplaced(node.places.get(fault.at, node.place), self.with_solutions(fault)) from None
            except InputError as error:
                raise Misplaced(node.place, Fault(str(error))) from None
        self.collect(node)
        if isinstance(node.op, Repeated) and self.is_unrolled(node, node.op) and node.name not in self.written_out:
            self.unroll(node, node.op, None)
        if node.name in self.written_out:
            self.visit_written_out(node, self.written_out[node.name])
        else:
            self.follow_secrets(node)
            self.visited.append(node)
            self.pass_commitment_on(node)

    def pass_commitment_on(self, node: NodeDefinition) -> None:
        """The ports of `prove(commitment)` are the commitment's."""
        if node.op.step and node.protocol.commits:
            self.commitments[node.name] = node
        elif node.op.step and node.protocol.proves and (commitment := proven_commitment(self.commitments, node)):
            self.aliases.targets[Reference(node.name)] = node.operands[0]
            for port, name in enumerate(commitment.op.ports):
                self.aliases.targets[Reference(node.name, node.op.ports.index(name))] = Reference(commitment.name, port)

    def is_unrolled(self, node: NodeDefinition, op: Repeated) -> bool:
        """A statement has a proof of each step that a secret enters."""
        is_secret = any(reference.name in self.typed.secret_via for reference in node.operands)
        return op.has_steps or (is_secret and (self.prefix + node.name).partition("/")[0] in self.shared.proven_nodes)

    def collect(self, node: NodeDefinition) -> None:
        """What the node's rule has left open, and its warnings."""
        name, typing = self.prefix + node.name, self.typing
        # The equations of a shape after indexing would only say, obscurely, that the index is in range.
        if node.derived:
            typing.open.clear()
        self.shared.undecided += [(name, node.places.get(f.at, node.place), a, b, f) for a, b, f in typing.open]
        for warning in typing.warnings:
            diagnostic = warning.diagnostic(node.places.get(warning.at, node.place), name)
            self.shared.warnings.append((name, node.op.step is not None, diagnostic))
        typing.open.clear()
        typing.warnings.clear()

    def visit_written_out(self, node: NodeDefinition, inlined: Inlined) -> None:
        for inner in sorted_nodes(inlined.nodes, self.faults):
            self.visit(inner)
        self.aliases.targets |= inlined.aliases(node.name)
        for name, references in inlined.carried.items() if isinstance(inlined, Unrolled) else ():
            with (
                self.faults.noting(self.prefix + node.name),
                at(node.places[name]),
                suppress(Undecided, symbolic.Intricate),
            ):
                self.require_unchanged(name, *(self.descriptor(self.aliases.resolved(r)) for r in references))
        self.collect(node)

    def follow_secrets(self, node: NodeDefinition) -> None:
        secret_via = self.typed.secret_via
        for operand, reference in zip(node.operand_names, node.operands, strict=True):
            if reference.name not in secret_via:
                continue
            if node.op.step is None:
                secret_via.setdefault(node.name, reference.name)
            elif operand in node.protocol.public or operand in node.scalars:
                path = [node.name, reference.name]
                while previous := secret_via[path[-1]]:
                    path.append(previous)
                spelt = " -> ".join(self.typed.definition.spelt(Reference(name)) for name in reversed(path[1:]))
                message = f"the verifier would need the secret input '{path[-1]}': {spelt} -> {node.text or node.name}"
                hint = "`send` the value and check the claim, or `commit` to it and `open` that"
                self.faults.append(Diagnostic(node.places[operand], message, node.name, hint=hint))

    def descriptor(self, reference: Reference) -> Descriptor:
        if reference not in self.typed.types:
            raise Undecided
        return self.typed.types[reference]

    def with_solutions(self, fault: Fault) -> Fault:
        """An earlier node may have pinned a dimension that the fault shows by its name."""
        words = set(re.findall(r"\w+", f"{fault.expected} {fault.found}"))
        if solved := [f"{name} = {value}" for name, value in self.typing.solved.items() if name in words]:
            fault.hint = f"the pipeline also needs {' and '.join(solved)}"
        return fault

    def attributes(self, node: NodeDefinition) -> dict[str, Any]:
        """Each one's fault is noted, and then the node's type is undecided."""
        if node.scope not in self.scopes:  # its entrance has a fault, or only the data can tell its dimensions
            raise Undecided
        outermost, attributes = self.shared.outermost, dict(node.op.defaults)
        for key, attribute in node.op.attributes.items():
            if attribute.setting and outermost.version >= 2:
                attributes[key] = getattr(outermost.proof, attribute.setting)
        if node.op.named_operands:
            attributes["names"] = node.further_names
        reader, written = AttributeReader(node, self.scopes[node.scope], self.descriptor), {}
        for key in node.attributes:
            with self.faults.noting(self.prefix + node.name), suppress(Undecided):
                written[key] = reader.value(key)
        if len(written) < len(node.attributes):
            raise Undecided
        attributes |= written
        for key, derive in node.derived.items():
            others = [reference for text, reference in node.measured.items() if text.startswith("#")]
            attributes[key] = derive(attributes, [*map(self.descriptor, (*node.operands, *others))])
        return attributes

    def infer(self, node: NodeDefinition) -> None:
        attributes = self.attributes(node)
        operands = [self.descriptor(reference) for reference in node.operands]
        if isinstance(node.op, Entrance):
            self.scopes[node.name] = entered(self.typing, node.op.used, operands, attributes)
        elif isinstance(node.op, Repeated):
            self.infer_repeated(node, node.op, dict(zip(node.operand_names, operands, strict=True)), attributes)
        elif isinstance(node.op, TypedCall):
            for value in attributes.values():
                if isinstance(value, symbolic.Symbolic):
                    raise Undecided
            body = node.op.write(operands, attributes)
            self.shared.make_room(body, copies=1, extra_nodes=0, place=node.place)
            self.written_out[node.name] = inline(node, body)
        else:
            for name, operand in zip(node.operand_names, operands, strict=True):
                if name in node.scalars and operand.rank:
                    hint = "give a table a key in `inputs`"
                    raise Fault(f"the summand names '{name}', which is no scalar", "no axes", operand, hint, at=name)
            self.record(node, attributes, node.op.rule(self.typing, *operands, **attributes))

    def record(
        self, node: NodeDefinition, attributes: dict[str, Any], results: Descriptor | Sequence[Descriptor]
    ) -> None:
        self.typed.attributes[node.name] = attributes
        for port, descriptor in enumerate([results] if isinstance(results, Descriptor) else results):
            if isinstance(descriptor, CircuitType):  # what an op makes of a circuit's digest is only bytes
                descriptor = Descriptor(descriptor.dtype, descriptor.extents)
            self.typed.types[Reference(node.name, port)] = descriptor

    def infer_repeated(
        self, node: NodeDefinition, op: Repeated, operands: dict[str, Descriptor], params: dict[str, Any]
    ) -> None:
        is_unrolled = self.is_unrolled(node, op)
        # Without a step, a protocol would lose its checks.
        count = self.count_of(op, operands, params.pop(REPEAT, None), least=1 if is_unrolled else 0)
        if is_unrolled:
            self.unroll(node, op, count)
            return
        inputs = operands | {name: one_row(operands[name]) for name in op.scanned}
        # The first step's bounds need not hold for the next.
        inputs |= {
            name: Descriptor(x.dtype, x.extents)
            for name, x in inputs.items()
            if name in op.carried and x.dtype.is_integer
        }
        names = entered(self.typing, op.used, [*inputs.values()], params)
        self.collect(node)
        is_secret = any(reference.name in self.typed.secret_via for reference in node.operands)
        prefix = f"{self.prefix}{node.name}/"
        checker = _Checker(self.shared, op.used, inputs, names, [*inputs] if is_secret else [], prefix)
        cycles = Faults()
        body = checker.check(sorted_nodes(op.used.nodes, cycles))
        for cycle in cycles:
            self.faults.append(replace(cycle, node=f"{prefix}{cycle.node}"))
        results = {name: checker.descriptor(reference) for name, reference in body.definition.outputs.items()}
        for name in op.carried:
            self.require_unchanged(name, operands[name], results[name])
        # A carried value is copied, so it is plain data afterwards, even if it was a commitment.
        last = {name: Descriptor(x.dtype, x.extents, form=x.form, twisted=x.twisted) for name, x in results.items()}
        self.typed.bodies[node.name] = body
        ports = [last[name] if name in op.carried else all_rows(results[name], count) for name in op.ports]
        self.record(node, {"count": count, "params": [params[name] for name in sorted(params)]}, ports)

    def count_of(self, op: Repeated, operands: Mapping[str, Descriptor], repeat: Dim | None, least: int) -> Dim:
        for name in op.scanned:
            if not operands[name].rank:
                raise Fault(f"'{name}' cannot be scanned", "at least one axis", operands[name], at=name)
        count = operands[op.scanned[0]].extents[0] if repeat is None else repeat
        for name in op.scanned[1:]:
            expected = f"{count} along axis 0, as '{op.scanned[0]}' has"
            fault = Fault("the scanned operands differ in length", expected, operands[name], at=name)
            self.typing.require_equal(operands[name].extents[0], count, fault)
        if isinstance(count, int) and not least <= count <= MAX_REPEATS:
            at_fault = op.scanned[0] if op.scanned else REPEAT
            raise Fault("the number of steps is out of range", f"{least} to {MAX_REPEATS}", count, at=at_fault)
        return count

    def unroll(self, node: NodeDefinition, op: Repeated, count: Dim | None) -> None:
        copies = count if isinstance(count, int) else SAMPLE_STEPS
        self.shared.make_room(op.used, copies, 1 + 2 * len(op.scanned) + len(op.stacked), node.place)
        self.written_out[node.name] = unrolled = Unrolled(node, op, count)
        if unrolled.is_sample:
            self.typed.sampled[node.name] = node.place

    def require_unchanged(self, name: str, before: Descriptor, after: Descriptor) -> None:
        fault = Fault(f"a step changes the type of the carried '{name}'", before, after, at=name)
        is_twist_changed = {before.twisted, after.twisted} == {True, False}
        if (before.dtype, before.rank, before.form) != (after.dtype, after.rank, after.form) or is_twist_changed:
            raise fault
        for old, new in zip(before.extents, after.extents, strict=True):
            self.typing.require_equal(old, new, fault)
