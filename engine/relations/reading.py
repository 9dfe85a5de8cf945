"""Running the verifier on symbols. Each op's meaning says what it computes, or what it adds to the transcript."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..language.definition import NodeDefinition, Reference
from ..language.expressions import Polynomial as Summand
from ..language.op import known
from ..language.order import needed
from ..language.typecheck import Typed
from ..types.descriptor import Descriptor
from ..types.dtypes import BIT, DType
from .batches import Batch
from .dependence import handed_back
from .equations import Equation, Gap, Sumcheck, chosen_late
from .polynomials import Polynomial
from .symbols import Origin, Table, challenges_of
from .tensors import Symbolic


class Opened(NamedTuple):
    node: str
    table: Table
    point: str


class Reading:
    """What a meaning works with, and afterwards all that the verifier receives and requires.

    A meaning gets None for an operand that needs a secret. It gives a tensor for each port, or None if it has no
    formula for these operands.
    """

    def __init__(self, typed: Typed) -> None:
        self.typed = typed
        self.node: NodeDefinition
        self.equations: list[Equation] = []
        self.sumchecks: list[Sumcheck] = []
        self.batches: list[Batch] = []
        self.opened: list[Opened] = []
        self.challenges: list[Table] = []
        # All that the prover chose, in order, each with what an honest prover makes it from.
        self.choices: dict[Table, Reference] = {}
        # The place in the transcript of each result that the prover gives.
        self.times: dict[Reference, int] = {}
        # For a part: what the pipeline that uses it must do, by the node that needs it.
        self.provisos: dict[str, str] = {}
        self._handed_back = handed_back(typed)
        # Those of the choices that a statement proves, or ties to what it speaks of.
        self.stated: set[Table] = set()
        self._names = Counter[str]()
        self._committed: dict[str, dict[int, Table]] = {}
        self._values: dict[Reference, Symbolic] = {}
        self._time = 0

    def run(self) -> None:
        definition = self.typed.definition
        for name in definition.inputs:
            if name not in self.typed.secret_via:
                table = Table(name, self._shape(Reference(name)))
            elif self._handed_back:
                table = self._given(Reference(name), name, self._shape(Reference(name)))
            else:
                continue
            self._keep(Reference(name), self._whole(table, Reference(name)))
        for node in needed(definition, [step.name for step in definition.steps]):
            if node.name not in self.typed.secret_via or self._handed_back:
                self._read(node)

    def _read(self, node: NodeDefinition) -> None:
        self.node = node
        hidden = self.typed.secret_via if node.op.step else {}
        operands = [None if reference.name in hidden else self._values[reference] for reference in node.operands]
        results = None
        if node.op.meaning:
            results = node.op.meaning(self, *operands, **self.typed.attributes[node.name])
        if results is None:
            if node.op.step:
                raise Gap(node.name, "this step has no declared meaning", "use the built-in protocol steps")
            results = self._opaque([operand for operand in operands if operand])
        results = [results] if isinstance(results, Symbolic) else results
        for port, result in enumerate(results):
            self._keep(Reference(node.name, port), result)
        if not any(result.weights for result in results):  # the operands' sums go no further
            for operand in operands:
                if operand and len(operand.weights) > 1:
                    self.batches.append(Batch(node.name, operand.name, operand.weights))

    def _keep(self, reference: Reference, value: Symbolic) -> None:
        value.name = value.name or self._spelt(reference)
        self._values[reference] = value

    def _spelt(self, reference: Reference) -> str:
        """A formula inside a used pipeline is in that pipeline's names, which may mean other values outside it."""
        definition = self.typed.definition
        node = definition.nodes.get(reference.name)
        return (node.scope if node and node.text else "") + definition.spelt(reference)

    def _unique(self, name: str) -> str:
        """Two choices of the prover that are written alike must not read as one."""
        self._names[name] += 1
        return name if self._names[name] == 1 else f"{name}#{self._names[name]}"

    def _opaque(self, operands: Sequence[Symbolic]) -> list[Symbolic]:
        """Each result is a table of its own, of which it is known only what it depends on."""
        sources = {table for operand in operands for table in operand.sources}
        results: list[Symbolic] = []
        while Reference(self.node.name, len(results)) in self.typed.types:
            results.append(self.computed(len(results), sources))
        if self.node.op.is_lossless and (whole := operands[0].table) and (form := results[0].table):
            for table in sources:
                if whole is table or whole in table.other_forms:
                    table.other_forms.append(form)
        return results

    def _shape(self, reference: Reference) -> list[int]:
        return [known(extent) for extent in self.typed.types[reference].extents]

    def _whole(self, table: Table, reference: Reference) -> Symbolic:
        dtype = self.typed.types[reference].dtype
        table.holds_bits = dtype is BIT
        return Symbolic.of(table, dtype.characteristic)

    def _new(self, port: int, origin: Origin) -> Table:
        reference = Reference(self.node.name, port)
        self._time += 1
        name = self._unique(self._spelt(reference))
        return Table(name, self._shape(reference), origin, node=self.node.name, time=self._time)

    def _given(self, source: Reference, name: str, shape: Sequence[int]) -> Table:
        """Data that the user of a part has bound the prover to, before the part begins."""
        table = Table(name, shape, Origin.COMMITTED, node=source.name, time=0)
        self.choices[table] = source
        return table

    def _require_of_user(self, duty: str) -> None:
        name = self.node.name
        self.provisos[name] = f"{self.provisos[name]} and {duty}" if name in self.provisos else duty

    def table_value(self, port: int, operand: int, point: Symbolic) -> Symbolic:
        """A secret table's value at a point: the prover's word, unless a part leaves it to its user to check."""
        value, source = Reference(self.node.name, port), self.node.operands[operand]
        if value not in self._handed_back:
            return self.receive(port, Origin.TABLE_VALUE, operand)
        spelt = self.typed.definition.spelt
        self._require_of_user(f"checks '{spelt(value)}' against '{spelt(source)}' at '{spelt(Reference(value.name))}'")
        return Symbolic([], self._values[source].evaluated(point).modulo(self.dtype.characteristic))

    def take_commitment(self, commitment: Reference, position: int, variables: int) -> None:
        """For a part that opens one of its inputs."""
        if commitment.name not in self._committed:
            self._require_of_user(f"gives it a commitment as '{commitment.name}'")
        tables = self._committed.setdefault(commitment.name, {})
        if position not in tables:
            tables[position] = self._given(commitment, f"{commitment.name}.table{position or ''}", [1 << variables])
        if tables[position].bit_count != variables:
            message = f"it opens '{commitment.name}' at points of two lengths"
            raise Gap(self.node.name, message, "a point has nvars(table) coordinates")

    def operand_type(self, position: int) -> Descriptor:
        return self.typed.types[self.node.operands[position]]

    @property
    def dtype(self) -> DType:
        """Of the node's first result."""
        return self.typed.types[Reference(self.node.name)].dtype

    @property
    def shape(self) -> list[int]:
        """Of the node's first result."""
        return self._shape(Reference(self.node.name))

    def computed(self, port: int, sources: set[Table], values: Mapping[int, int] | None = None) -> Symbolic:
        reference = Reference(self.node.name, port)
        table = Table(self._spelt(reference), self._shape(reference), node=self.node.name, sources=sources)
        table.values = values
        return self._whole(table, reference)

    def draw(self) -> Table:
        """The node's first result is a challenge."""
        challenge = self._new(0, Origin.CHALLENGE)
        challenge.field_order = self.dtype.order
        self.challenges.append(challenge)
        return challenge

    def receive(self, port: int, origin: Origin, operand: int) -> Symbolic:
        """The result is the prover's word."""
        table = self._new(port, origin)
        self.choices[table] = self.node.operands[operand]
        self.times[Reference(self.node.name, port)] = table.time
        return self._whole(table, Reference(self.node.name, port))

    def prove(self, operand: int = 0) -> Symbolic:
        """To the pipeline's own checks, a proven value is the prover's choice: its secret inputs may be."""
        value = self.receive(0, Origin.SENT, operand)
        self.stated.add(next(reversed(self.choices)))
        return value

    def commit(self) -> set[Table]:
        """The prover is bound to a table for each operand."""
        self._time += 1
        # A commitment to nothing but bits binds the prover to bits.
        are_bits = all(self.typed.types[operand].dtype is BIT for operand in self.node.operands)
        tables = []
        for operand in self.node.operands:
            name = self._spelt(operand)
            if operand.name not in self.typed.secret_via or any(other.name == name for other in self.choices):
                name = f"{self.node.name}.{name}"  # the plain name means something else
            tables.append(
                Table(self._unique(name), self._shape(operand), Origin.COMMITTED, node=self.node.name, time=self._time)
            )
            tables[-1].holds_bits = are_bits
            self.choices[tables[-1]] = operand
        self._committed[self.node.name] = dict(enumerate(tables))
        tied = self.typed.statements.tied
        self.stated.update(table for position, table in enumerate(tables) if (self.node.name, position) in tied)
        self.times |= {Reference(self.node.name, port): self._time for port in range(len(self.node.op.ports))}
        return set(tables)

    def open(self, commitment: Reference, position: int, point: Symbolic) -> Symbolic | None:
        """The true value of a committed table, padding and all."""
        if commitment.name not in self._committed:
            return None
        table = self._committed[commitment.name][position]
        for challenge in challenges_of(point.sources):
            if challenge.time < table.time:
                raise chosen_late(table, challenge)
        self.opened.append(Opened(self.node.name, table, point.name))
        whole = Symbolic([1 << table.bit_count], Symbolic.of(table, self.dtype.characteristic).formula)
        return Symbolic([], whole.evaluated(point))

    def require_zero(self, polynomial: Polynomial, dtype: DType) -> None:
        self.equations += Equation(polynomial, dtype, self.node.name).cases(polynomial)

    def require_sum(self, point: Table, claim: Polynomial, summand: Summand, tables: Mapping[str, Polynomial]) -> None:
        used = {name: tables[name] for variables, _ in summand for name in variables}
        operands = {
            name: (self.typed.definition.spelt(operand), self._shape(operand))
            for name, operand in zip(self.node.operand_names, self.node.operands, strict=True)
        }
        self.sumchecks.append(Sumcheck(self.node.name, self.dtype, point, claim, summand, used, operands))
