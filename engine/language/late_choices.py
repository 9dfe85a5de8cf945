"""Data that the prover could pick after seeing a challenge makes that challenge worthless to a statement."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING

from .definition import Definition, NodeDefinition, Reference
from .order import needed

if TYPE_CHECKING:
    from .statements import Statements


def late_choices(
    definition: Definition, statements: Statements, secret: Collection[str]
) -> Iterator[tuple[str, str, str]]:
    """Each statement or tied commitment that reads such data, with a message and a hint."""
    if not any(step.protocol.draws for step in definition.steps):
        return
    order = _Order(definition, statements, secret)
    stated = [(step.name, step.operands) for step in definition.steps if step.protocol.proves]
    stated += [(name, [definition.nodes[name].operands[position]]) for name, position in sorted(statements.tied)]
    draws = [step.name for step in definition.steps if step.protocol.draws]
    for name, values in stated:
        # A step's result may carry a challenge on.
        earlier = {node.name for node in needed(definition, [value.name for value in values])}
        if challenge := next((draw for draw in draws if draw in earlier), None):
            for late, hint in order.chosen_after(challenge, values):
                message = f"the prover can choose '{late}' after seeing '{challenge}', and the statement needs both"
                yield name, message, hint


class _Order:
    def __init__(self, definition: Definition, statements: Statements, secret: Collection[str]) -> None:
        self.definition, self.statements, self.secret = definition, statements, secret
        self.positions = {step.name: position for position, step in enumerate(definition.steps)}

    def chosen_after(self, challenge: str, values: Sequence[Reference]) -> Iterator[tuple[str, str]]:
        """What the prover chooses behind these values, and the remedy.

        A step above the challenge has fixed its result. One below is only as fixed as what it is proven to follow from.
        """
        drawn, seen, pending = self.positions[challenge], set[Reference](), list(values)
        while pending:
            value = pending.pop()
            if value in seen:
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
                # The pipeline's own checks may leave no choice of it, but their derivation does not see statements.
                if not self.definition.proof.assume:
                    hint = f"read what `prove` or `open` gives of a commitment above '{challenge}'"
                    yield self.definition.spelt(value), hint
            elif not (node.op.step and node.protocol.draws):
                pending += node.operands

    def is_provers_word(self, step: NodeDefinition, port: int) -> bool:
        if step.protocol.commits:
            return not all(self.statements.is_stated(step, position) for position in range(len(step.operands)))
        if step.op.named_operands and port >= len(step.op.ports):  # a sumcheck's value of one of its tables
            return step.operands[len(step.op.operands) + port - len(step.op.ports)].name in self.secret
        return step.protocol.sends
