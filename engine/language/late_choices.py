"""Data that the prover could pick after seeing a challenge makes that challenge worthless to a statement.

The derivation of a pipeline's own checks does not see into statements, so this is decided from the graph alone.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from ..base.errors import Diagnostic
from .definition import Definition, NodeDefinition, Reference
from .order import running_order
from .statements import Statements


def late_choices(definition: Definition, statements: Statements, secret: Collection[str]) -> Iterator[Diagnostic]:
    """A fault for each step that reads such data."""
    if not statements.lowering or not any(step.protocol.draws for step in definition.steps):
        return
    order = _Order(definition, statements, secret)
    for name, values, drawn in order.stated():
        for late, hint in order.chosen_after(drawn, values) if drawn < order.never else ():
            challenge = definition.steps[drawn].name
            message = f"the prover can choose '{late}' after seeing '{challenge}', and the statement needs both"
            yield Diagnostic(definition.nodes[name].place, message, name, hint=hint)


class _Order:
    """A step goes by its position, and `never` stands for none."""

    def __init__(self, definition: Definition, statements: Statements, secret: Collection[str]) -> None:
        self.definition, self.statements, self.secret = definition, statements, secret
        self.nodes, self.never = running_order(definition), len(definition.steps)
        self.positions = {step.name: position for position, step in enumerate(definition.steps)}
        # For each value that a tied commitment holds, the first such.
        self.held: dict[Reference, int] = {}
        for name, position in sorted(statements.tied, key=lambda slot: self.positions[slot.commit]):
            self.held.setdefault(definition.nodes[name].operands[position], self.positions[name])
        # For each node, the first challenge that its value may carry.
        draws = {step.name: self.positions[step.name] for step in definition.steps if step.protocol.draws}
        self.carried = defaultdict(lambda: self.never, draws)
        while self.carry_on():
            pass

    def first_in(self, values: Sequence[Reference]) -> int:
        return min((self.carried[value.name] for value in values), default=self.never)

    def carry_on(self) -> bool:
        """A challenge passes to whatever reads it, and to a later step's result that a check compares with it.

        Gives whether a result has gained one in the second way, and so has more to pass on.
        """
        for node in self.nodes:
            self.carried[node.name] = min(self.carried[node.name], self.first_in(node.operands))
        met, has_gained = defaultdict[str, int](lambda: self.never), False
        for node in reversed(self.nodes):
            drawn = met[node.name]
            if node.op.step:
                is_fresh = node.protocol.draws and not node.protocol.verifies
                if not is_fresh and drawn < min(self.positions[node.name], self.carried[node.name]):
                    self.carried[node.name], has_gained = drawn, True
                drawn = min(drawn, self.first_in(node.operands)) if node.protocol.verifies else self.never
            for operand in node.operands:
                met[operand.name] = min(met[operand.name], drawn)
        return has_gained

    def stated(self) -> Iterator[tuple[str, Sequence[Reference], int]]:
        """The steps that a statement has a part in, each with the values that it reads and their first challenge."""
        results: set[str] = set()  # of statements with a challenge, and what the verifier makes of them
        for node in self.nodes:
            public = [operand for operand in node.operands if operand.name not in self.secret]
            if node.op.step and node.protocol.proves:
                yield node.name, node.operands, self.carried[node.name]
                if self.carried[node.name] < self.never:
                    results.add(node.name)
            elif any(operand.name in results for operand in public) and (not node.op.step or node.protocol.verifies):
                results.add(node.name)
                if node.op.step:
                    yield node.name, public, self.first_in(public)
        for name, position in sorted(self.statements.tied):
            value = self.definition.nodes[name].operands[position]
            yield name, [value], self.carried[value.name]

    def chosen_after(self, drawn: int, values: Sequence[Reference]) -> Iterator[tuple[str, str]]:
        """What the prover chooses behind these values, and the remedy.

        A step above the challenge has fixed its result. One below is only as fixed as what it is proven to follow from.
        """
        challenge, seen, pending = self.definition.steps[drawn].name, set[Reference](), list(values)
        while pending:
            value = pending.pop()
            if value in seen or self.held.get(value, self.never) < drawn:
                continue
            seen.add(value)
            node = self.definition.nodes.get(value.name)
            if value.name in self.statements.sources:
                home = self.statements.homes.get(self.statements.sources[value.name])
                if not home or self.positions[home.slot.commit] > drawn:
                    yield value.name, f"`commit` to '{value.name}' above '{challenge}'"
            elif node is None or (node.op.step and self.positions[node.name] < drawn):
                continue
            elif node.op.step and self.is_provers_word(node, value.port):
                if not self.definition.proof.assume:  # since the pipeline's own checks may leave no choice of it
                    hint = f"read what `prove` or `open` gives of a commitment above '{challenge}'"
                    yield self.definition.spelt(value), hint
            elif node.op.step and node.protocol.draws:
                pending += _table_of(node, value.port)
            else:
                pending += node.operands

    def is_provers_word(self, step: NodeDefinition, port: int) -> bool:
        if step.protocol.commits:
            return not all(self.statements.is_stated(step, position) for position in range(len(step.operands)))
        return step.protocol.sends or any(table.name in self.secret for table in _table_of(step, port))


def _table_of(step: NodeDefinition, port: int) -> list[Reference]:
    """The table whose value that port of a sumcheck is. Any other port has none."""
    number = port - len(step.op.ports)
    return [step.operands[len(step.op.operands) + number]] if step.op.named_operands and number >= 0 else []
