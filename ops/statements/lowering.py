"""Following a pipeline's expansion, and writing each node that a statement reaches as a table."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from ...engine.base.errors import Fault, InputError, PipelineError, lines_of
from ...engine.graph.loops import constant
from ...engine.graph.node import Origin, View, current_origin, scope
from ...engine.language.definition import NodeDefinition, Reference
from ...engine.language.op import Expanding
from ...engine.language.statements import Home, Slot, proven_commitment
from ...engine.language.typecheck import Typed
from ...engine.types.bounds import Bounds
from ...engine.types.descriptor import Descriptor
from ...engine.types.dtypes import GHASH, UINT8, DType
from ...engine.types.fingerprints import fingerprint
from ..commitments import is_opened, settle_at_end
from ..ligerito import Ligerito
from ..multilinear import log2, variable_count
from ..schemes import SCHEMES, Scheme
from . import encodings, tables
from .proving import Proving
from .system import System
from .tables import Committed, Table
from .wiring import Wiring

# Changes when the messages of a commitment's range proof do.
_RANGES_VERSION = 1


class Lowering:
    """`values` are the expansion's. A value that has a table is replaced by the table's, to agree with the advice."""

    def __init__(self, expanding: Expanding, typed: Typed, values: dict[Reference, View]) -> None:
        self.expanding, self.typed, self.values = expanding, typed, values
        self.statements, self.definition = typed.statements, typed.definition
        self.systems: dict[DType, System] = {}
        self.tables: dict[tuple[Reference, DType], Table] = {}
        self.homes: dict[Slot, Committed] = {}
        # The tied tensors that have padding, and the commitments of which `prove` says what they hold.
        self.with_padding: list[Committed] = []
        self.proven: set[Scheme] = set()
        self.is_deferred = False

    def system(self, field: DType) -> System:
        """Advice is committed under the scheme of the field's first tied commitment."""
        if field not in self.systems:
            tied = (step for step in self.definition.steps if self.statements.fields.get(step.name) is field)
            names = (self.typed.attributes[step.name]["scheme"] for step in tied if step.protocol.commits)
            self.systems[field] = System(field, SCHEMES[next(names, Ligerito.name)], self.definition.proof)
        return self.systems[field]

    @cached_property
    def wiring(self) -> Wiring:
        return Wiring(self.system(GHASH), self.typed, self.values, lambda reference: self.table(reference, GHASH))

    def table(self, reference: Reference, field: DType) -> Table:
        if (reference, field) not in self.tables and field is GHASH and reference in self.wiring.wired:
            self.tables[reference, field] = self.wiring.leave(reference)
        if (reference, field) not in self.tables:
            assert reference.name not in self.typed.secret_via, "a secret is lowered before its readers"
            self.tables[reference, field] = encodings.public(self.values[reference], self.typed.types[reference], field)
        return self.tables[reference, field]

    def follow(self, name: str) -> None:
        """Called inside each input and node, once its values are there."""
        field, node = self.statements.fields.get(name), self.definition.nodes.get(name)
        if field is None:
            return
        with _refusing(current_origin()):
            if name in self.statements.sources:
                self._source(name, self.system(field))
            elif node and not node.op.step:
                self._node(node, self.system(field))
            elif node and node.protocol.commits:
                self._commitment(node, self.system(field))
            elif node:
                self._statement(node, self.system(field))

    def _adopt(self, reference: Reference, table: Table) -> None:
        descriptor = self.typed.types[reference]
        bounds = encodings.integer_bounds(descriptor, table.field)
        self.tables[reference, table.field] = table = tables.bounded(table, bounds)
        if not bounds or bounds.span < table.field.modulus:
            self.values[reference] = encodings.decoded(table, descriptor.dtype)

    def _source(self, name: str, system: System) -> None:
        reference, first, field = Reference(name), self.statements.sources[name], system.field
        view, bounds = self.values[reference], encodings.integer_bounds(self.typed.types[reference], field)
        if first in self.statements.homes:
            self._adopt(reference, self._at_home(name, self.statements.homes[first], field))
        elif bounds and bounds.span < field.modulus:
            self._adopt(reference, encodings.number(system, view, bounds))
        else:  # an integer this wide is only ever narrowed, which shows its range
            self._adopt(reference, encodings.advice(system, view, bounds))

    def _at_home(self, name: str, home: Home, field: DType) -> Table:
        """The committed table, with the rearrangements undone."""
        slot, through = home
        view, types = self.values[Reference(name)], [self.typed.types[Reference(name)]]
        for node in through:
            expanded = node.op.expand(self.expanding, view, **self.typed.attributes[node.name])
            assert isinstance(expanded, View)
            view = expanded
            types.append(self.typed.types[Reference(node.name)])
        table: Table = self.homes.setdefault(slot, _committed(view, types.pop(), field))
        for node in reversed(through):
            assert node.op.proof and node.op.proof.inverse
            self.tables[Reference(node.name), field] = table
            table = node.op.proof.inverse(table, types.pop(), **self.typed.attributes[node.name])
        return table

    def _apply(self, node: NodeDefinition, system: System) -> Table:
        assert node.op.proof
        reference = Reference(node.name) if node.op.ports else node.operands[0]
        types = [self.typed.types[operand] for operand in node.operands]
        proving = Proving(system, self.values[reference], self.typed.types[reference], types)
        operands = [self.table(operand, system.field) for operand in node.operands]
        if node.op.proof.limits and system.field.modulus:
            public = [operand.name not in self.typed.secret_via for operand in node.operands]
            limited = zip(operands, node.op.proof.operand_bounds(types, public), strict=True)
            operands = [tables.bounded(x, bounds) if bounds else x for x, bounds in limited]
        table: Table = node.op.proof.lower(proving, *operands, **self.typed.attributes[node.name])
        return table

    def _node(self, node: NodeDefinition, system: System) -> None:
        reference = Reference(node.name)
        if system.field is not GHASH or not self.wiring.takes(node):
            self._adopt(reference, self.tables.get((reference, system.field)) or self._apply(node, system))

    def _statement(self, node: NodeDefinition, system: System) -> None:
        """Its rule gives the table that must be zero."""
        if proven_commitment(self.definition.nodes, node):
            self.proven.add(self.expanding.kept[self.values[Reference(node.operands[0].name)]])
        else:
            system.require_zero(self._apply(node, system))
        if not self.is_deferred:  # ahead of the openings, which its claims join
            self.expanding.at_end.insert(0, (current_origin(), self._prove))
            self.is_deferred = True

    def _commitment(self, node: NodeDefinition, system: System) -> None:
        commitment: Scheme = self.expanding.kept[self.values[Reference(node.name)]]
        ranged = {}
        for position, operand in enumerate(node.operands):
            slot, view, descriptor = Slot(node.name, position), self.values[operand], self.typed.types[operand]
            if slot not in self.statements.tied:
                continue
            table = self.homes.get(slot) or _committed(view, descriptor, system.field)
            table.commitment, table.tensor = commitment, position
            if slot not in self.homes:
                system.require_zero(tables.bounded(table - self.table(operand, system.field), None))
            if table.size < 1 << variable_count(table.values):
                self.with_padding.append(table)
            if slot in self.statements.ranged:
                ranged[position] = view
        if ranged:
            with scope("ranges"):
                self._prove_ranges(commitment, ranged, System(system.field, type(commitment), system.proof))

    def _prove_ranges(self, commitment: Scheme, tensors: dict[int, View], system: System) -> None:
        """This proof depends on the commitment alone, so it has a transcript of its own, and kept state holds it."""
        profile = [] if system.proof.profile == "fast" else [system.proof.profile]
        start = fingerprint("ranges", _RANGES_VERSION, system.security, list(tensors), *profile)
        path = current_origin()._replace(scopes=current_origin().scopes[:-1]).path
        if budget := self.expanding.budgets.get(path):
            if budget.proofs == 1:
                raise Fault("the proof of its ranges spends its one opening", hint="give it `openings=2` or more")
            self.expanding.budgets[path] = budget._replace(proofs=budget.proofs - 1)
        channel = self.expanding.channel.separate(constant(UINT8, [len(start)], start))
        commitment = commitment.without_claims()
        channel.observe(commitment.digest)
        for position, view in tensors.items():
            table = _committed(view, Descriptor(view.dtype, view.shape), system.field)
            table.commitment, table.tensor = commitment, position
            system.unchecked[table] = Bounds.of(view.dtype)
        opened = system.prove(channel)
        with scope("opening"):
            commitment.settle(channel, opened)
        channel.close([])
        channel.confirm_state("seal", "a message of a commitment's range proof was changed")

        self.expanding.costs += system.costs()
        whole = self.expanding.channel
        whole.messages += channel.messages
        whole.checks += channel.checks
        whole.note_security(channel.security_bits)
        self.expanding.state[path] += [message.source.inputs[0].source for message in channel.messages]

    def _prove(self) -> None:
        with _refusing(current_origin()), scope("statements"):
            for table in self.with_padding:  # an opening counts the padding, which nothing else in a statement reads
                if table.commitment in self.proven or is_opened(self.expanding, table.commitment):
                    self.systems[table.field].require_zero(_padding_of(table))
            for system in self.systems.values():
                for commitment in system.prove(self.expanding.channel):
                    settle_at_end(self.expanding, commitment)
                self.expanding.costs += system.costs()


def _committed(view: View, descriptor: Descriptor, field: DType) -> Committed:
    bounds = encodings.integer_bounds(descriptor, field)
    return Committed(field, encodings.encoded(view, bounds, field), bounds)


def _padding_of(table: Committed) -> Table:
    """The whole table that the commitment has in its place, less its own entries."""
    own = tables.bounded(tables.padded(table, [1 << log2(extent) for extent in table.shape]), None)
    whole = Committed(table.field, own.values, None)
    whole.commitment, whole.tensor = table.commitment, table.tensor
    return whole - own


@contextmanager
def _refusing(origin: Origin) -> Iterator[None]:
    try:
        yield
    except Fault as fault:
        error = PipelineError([fault.diagnostic(origin.place, origin.path)])
        raise InputError("the statement cannot be proven at these sizes", *lines_of(error)) from None
