"""A statement's steps, a commitment's range proof, and the protocol that follows the last step."""

from dataclasses import replace
from math import prod

from ..general import hiding
from ..general.equation import Equation
from ..general.fields import EXTENSIONS
from ..general.statement import Commitment, Spec
from ..general.tables import Run, Table, difference, sliced
from ..statement import log2
from .lookups import Pool, pooled
from .more_rules import System
from .rules import Value, within
from .statement import to_bytes, type_bounds, width

INTEGER_TYPES = [f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("u", "")]


def verify(statement, proof):
    """The proven outputs in the order of their steps: a digest, or a list of integers."""
    return _accepting(Steps, HidingSteps, statement, proof).outputs


def _accepting(plain, hidden, statement, *arguments):
    if statement.zero_knowledge:
        return hiding.twice(lambda: hidden(statement, *arguments))
    verifier = plain(statement, *arguments)
    verifier.run()
    return verifier


class Protocol(Equation):
    def __init__(self, statement, proof):
        super().__init__(statement, proof, EXTENSIONS.get(statement.field, statement.field))
        self.system, self.committed, self.circuits = System(statement.field), [], []
        statement.commitments = []

    def enlist(self, commitment, part, tables):
        self.places |= {table: (len(self.committed), number) for number, table in enumerate(tables)}
        self.statement.commitments.append(commitment)
        self.committed.append(part)

    def protocol(self):
        system, base = self.system, self.statement.field
        system.finish()
        limit = min(2**27, self.field.order >> self.statement.security + 1)
        pools = [Pool(system, lookups) for lookups in pooled(system.lookups, system.tables, limit)]
        for kept in (system.advice, system.tails):
            if tables := [table for table in kept if prod(table.shape)]:
                advice = Commitment(*((base.name, table.shape) for table in tables), openings=1)
                self.enlist(advice, self.commit(len(self.committed), advice), tables)
        for pool in pools:
            pool.verify(self)
        for sides in self.circuits:
            self.spartan(sides)
        self.claim_zeros(system.zeros)
        self.backward_pass()
        if self.claims:
            self.open_ligerito(list(dict.fromkeys(claim.commitment for claim in self.claims)))

    def spartan(self, sides):
        t = self.challenges(max(log2(sides[0].shape[0]), 1))
        point, claim = self.rounds_under_eq(0, t)
        a, b, c = values = self.elements(3)
        self.require(self.field, self.field.subtract(self.product(a, b), c), claim, "r1cs", degree=2)
        for scale, value, table in zip(self.challenges(3), values, sides, strict=True):
            self.enter(scale, [(table, 1, (Run(tuple(point), table.shape[0]),))], value)


class Ranges(Protocol):
    """It goes on in the file where its statement's verifier stands, and leaves off at `end`."""

    def __init__(self, statement, proof, start, commitment, part, commitment_digest):
        super().__init__(statement, proof)
        self.file.seek(start)
        self.observe(commitment_digest)
        self.commitment, self.part = commitment, replace(part)

    def run(self):
        self.run_steps()
        self.check(self.hint(32) == self.state, "seal")
        self.end = self.file.tell()

    def run_steps(self):
        tables = [Table(tensor.shape) for tensor in self.commitment.tensors]
        self.enlist(self.commitment, self.part, tables)
        for position in self.statement.positions:
            dtype = self.commitment.tensors[position].dtype
            self.system.limit(tables[position], type_bounds(dtype)[0], width(dtype))
        self.protocol()


class Steps(Protocol):
    def __init__(self, statement, proof):
        super().__init__(statement, proof)
        self.outputs, self.values = [], {}
        for node in statement.public_inputs:
            self.observe(to_bytes(node.spec.dtype, node.values))

    def run_steps(self):
        statement, system = self.statement, self.system
        held = {x for step in statement.steps if step.op == "commit" for x in step.operands}
        for node in statement.secrets:
            shape, bounds = node.spec.shape, type_bounds(node.spec.dtype)
            if node in held or "float" in node.spec.dtype:
                self.values[node] = Value(Table(shape), bounds)
            else:
                self.values[node] = system.number(shape, bounds) if bounds else Value(system.committed(shape))
        for step in statement.steps:
            if step.op == "commit":
                self.commit_step(step)
            else:
                getattr(self, step.op)(*step.operands)
        self.protocol()

    def value(self, node):
        if node not in self.values:
            if node.op == "input":
                table = self.system.public(node.spec.shape, node.values)
                self.values[node] = Value(table, type_bounds(node.spec.dtype))
            else:
                self.values[node] = getattr(self.system, node.op)(*map(self.value, node.operands), **node.attributes)
        return self.values[node]

    def commit_step(self, step):
        specs, tables, positions = [], [], []
        indices = {node.operands[1] for node in self.statement.stated if node.op == "gather"}
        for position, node in enumerate(step.operands):
            x = self.value(node)
            specs.append(Spec(node.dtype if x.bounds else self.statement.field.name, x.table.shape))
            tables.append(x.table if node.op == "input" else Table(x.table.shape))
            if node.op != "input":
                self.system.zeros.append(difference(tables[-1], x.table))
            elif x.bounds and node in self.statement.stated and node not in indices:
                positions.append(position)
        commitment = Commitment(*specs, **step.attributes)
        positions = [position for position in positions if not commitment.has_limbs(specs[position])]
        part = self.commit(len(self.committed), commitment)
        self.enlist(commitment, part, tables)
        self.outputs.append(self.digests[-1])
        if positions:
            statement = self.statement.ranges(positions)
            arguments = self.file.getvalue(), self.file.tell(), commitment, part, self.digests[-1]
            self.file.seek(_accepting(Ranges, HidingRanges, statement, *arguments).end)

    def prove(self, node):
        x = self.value(node)
        shape, count = x.table.shape, prod(x.table.shape)
        if x.bounds:
            fitting = (dtype for dtype in INTEGER_TYPES if within(x.bounds, type_bounds(dtype)))
            dtype = node.dtype if x.bounds == type_bounds(node.dtype) else next(fitting)
            data, w, low = self.receive(-(-count * width(dtype) // 8)), width(dtype), type_bounds(dtype)[0]
            packed = int.from_bytes(data, "little")
            sent = [((packed >> w * i) - low) % 2**w + low for i in range(count)]
            self.check(to_bytes(dtype, sent) == data, "encoding")
            self.check(all(within((value, value), x.bounds) for value in sent), "bounds")
        else:
            sent = self.receive_elements(self.statement.field, count)
        self.system.zeros.append(difference(x.table, self.system.public(shape, sent)))
        self.outputs.append(sent)

    def r1cs(self, circuit, witness):
        z, signals = self.value(witness).table, self.receive_elements(self.statement.field, circuit.signals)
        known = self.system.public([1 + len(signals)], [1, *signals])
        self.system.zeros.append(difference(sliced(z, 0, 0, 1 + len(signals)), known))
        if circuit.constraints:
            self.circuits.append([circuit.applied(side, z) for side in range(3)])
        self.outputs.append(signals)

    def constrain(self, a, b):
        self.system.zeros.append(difference(self.value(a).table, self.value(b).table))


class HidingSteps(hiding.Hiding, Steps):
    pass


class HidingRanges(hiding.Hiding, Ranges):
    pass
