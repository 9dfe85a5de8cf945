"""The flow check: mistakes of a protocol that show in its graph. A wrong equation is not one of them.

Dependence is through operands as written, and not through the transcript. The type checker has the one rule that is
left: the verifier needs no secret.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..base.errors import Diagnostic, abridged
from ..language.definition import Definition, NodeDefinition, Reference
from ..language.order import checking_order
from ..language.typecheck import Typed, check_symbolically
from .dependence import checked_values, handed_back
from .relation import derive

Reads = Callable[[NodeDefinition], Sequence[Reference]]


def check_flow(typed: Typed, *, as_part: bool = False) -> None:
    """A part is written to be used by another pipeline, which gives it commitments and checks what it hands back."""
    if as_part:
        _retype_as_part(typed)
    steps = typed.definition.steps
    talking = [step for step in steps if step.protocol.sends or step.protocol.draws]
    if talking and not any(step.protocol.verifies for step in steps):
        message = f"the pipeline sends or challenges ({', '.join(step.name for step in talking)}), but verifies nothing"
        hint = "add a `check`, an `open` or a `sumcheck`; a plain computation needs no protocol steps"
        typed.faults.append(Diagnostic(talking[0].place, message, talking[0].name, hint=hint))
    for fault in _unchecked_claims(typed, handed_back(typed) if as_part else set()):
        typed.faults.append(fault)
    is_well_formed = not typed.faults
    late = [found for found in _late_values(typed) if not (is_well_formed and _is_excused(typed, found))]
    # Where the argument breaks at another step, mending that may excuse these.
    if late and is_well_formed and (gap := derive(typed).gap) and all(gap.node != found.step.name for found in late):
        typed.faults.append(gap)
    for found in late:
        typed.faults.append(_explained(typed.definition, found))
    if typed.definition.version >= 2 and not typed.faults and (refusal := derive(typed).refusal):
        typed.faults.append(refusal)


def _retype_as_part(typed: Typed) -> None:
    definition = typed.definition
    standing_in = {
        step.name: replace(step, op=step.op.in_a_part)
        for step in definition.steps
        if step.op.in_a_part and step.operands[0].name in definition.inputs
    }
    if standing_in:
        part = replace(definition, nodes={**definition.nodes, **standing_in})
        vars(typed).clear()
        vars(typed).update(vars(check_symbolically(part, {}, {})))


def _claims(typed: Typed, step: NodeDefinition) -> Iterator[tuple[Reference, Reference]]:
    """The outputs of a step that are only the prover's word, each with the operand that it should come from."""
    if step.protocol.sends:
        yield Reference(step.name), step.operands[0]
    if step.op.named_operands:
        for port, table in enumerate(step.operands[len(step.op.operands) :], len(step.op.ports)):
            if table.name in typed.secret_via:
                yield Reference(step.name, port), table


def _public_operands(typed: Typed, step: NodeDefinition) -> list[Reference]:
    return [operand for operand in step.operands if operand.name not in typed.secret_via]


def _unchecked_claims(typed: Typed, left_to_user: set[Reference]) -> Iterator[Diagnostic]:
    definition = typed.definition
    checked = checked_values(typed)
    for step in definition.steps:
        for claim, source in _claims(typed, step):
            if claim not in checked and claim not in left_to_user:
                name = definition.spelt(claim)
                path = f"{definition.spelt(source)} -> {name}"
                message = f"the prover can put any value for '{name}': {path} reaches no check"
                fix = "`open` a commitment to the table at the point" if claim.port else "compute what it must equal"
                yield Diagnostic(step.place, message, step.name, hint=f"{fix}, and `check` '{name}' against that")


class _Challenges:
    """Which challenges each node depends on, and which each value meets in a check.

    `reads` gives the operands through which a node depends, and `examines` those of a check. A pipeline may have
    thousands of challenges behind each of thousands of nodes, so a set of them is a bit mask over `names`.
    """

    def __init__(self, definition: Definition, order: Sequence[NodeDefinition], reads: Reads, examines: Reads) -> None:
        self._definition, self._reads = definition, reads
        self._checks = {step.name: examines(step) for step in definition.steps if step.protocol.verifies}
        self.names = [step.name for step in definition.steps if step.protocol.draws]
        self.mask = {name: 1 << number for number, name in enumerate(self.names)}

        self.behind = defaultdict(int, self.mask)
        for node in order:
            self.behind[node.name] |= self._behind_any(reads(node))

        self.met: defaultdict[Reference, int] = defaultdict(int)
        met_by_node: defaultdict[str, int] = defaultdict(int)

        def meet(operands: Iterable[Reference], challenges: int) -> None:
            for operand in operands:
                self.met[operand] |= challenges
                met_by_node[operand.name] |= challenges

        for node in reversed(order):
            meet(reads(node), met_by_node[node.name])
            examined = self._checks.get(node.name, ())
            meet(examined, self._behind_any(examined))

    def _behind_any(self, operands: Iterable[Reference]) -> int:
        challenges = 0
        for operand in operands:
            challenges |= self.behind[operand.name]
        return challenges

    def meeting(self, value: Reference, challenges: int) -> tuple[str, str]:
        """The first of these challenges, which all meet the value, and the first check where it does."""
        from .paths import Dependence

        challenge = next(name for name in self.names if self.mask[name] & challenges)
        readers = Dependence(self._definition, self._reads).readers(value)
        checks = (
            check
            for check, examined in self._checks.items()
            if self._behind_any(examined) & self.mask[challenge]
            and any(operand == value or operand.name in readers for operand in examined)
        )
        return challenge, next(checks)


class _Late(NamedTuple):
    step: NodeDefinition
    value: Reference
    # The earlier challenges that it meets, as a mask of `among`.
    challenges: int
    among: _Challenges


def _operands(node: NodeDefinition) -> Sequence[Reference]:
    return node.operands


def _late_values(typed: Typed) -> Iterator[_Late]:
    """Values that the prover gives after a challenge that they do not depend on, and that meet it in a check."""
    definition = typed.definition
    order = checking_order(definition, [])
    as_written = _Challenges(definition, order, reads=_operands, examines=_operands)
    as_verified = _Challenges(
        definition,
        order,
        reads=lambda node: () if node.op.step else node.operands,
        examines=lambda check: _public_operands(typed, check),
    )
    drawn = drawn_outside_sumchecks = 0
    for step in definition.steps:
        unrelated = ~as_written.behind[step.name]
        if step.protocol.sends or step.protocol.commits:
            for port in range(len(step.op.ports)):
                if met := as_written.met[Reference(step.name, port)] & drawn & unrelated:
                    yield _Late(step, Reference(step.name, port), met, as_written)
                    break
        else:
            # A sumcheck sends its secret tables' values, so a challenge that batches them must come after it too.
            for claim, _ in _claims(typed, step):
                if met := as_verified.met[claim] & drawn_outside_sumchecks & unrelated:
                    yield _Late(step, claim, met, as_verified)
                    break
        if step.protocol.draws:
            drawn |= as_written.mask[step.name]
            if not step.protocol.verifies:
                drawn_outside_sumchecks |= as_written.mask[step.name]


def _is_excused(typed: Typed, late: _Late) -> bool:
    """A late value is harmless where the checks leave the prover no choice of it, as with a second lookup's inverses.

    Version 1 never lets a sumcheck's values meet an earlier challenge.
    """
    if typed.definition.version < 2 and late.step.op.named_operands:
        return False
    relation = derive(typed)
    return relation.established or relation.assumed is not None


def _explained(definition: Definition, late: _Late) -> Diagnostic:
    from .paths import Dependence

    step = late.step
    value = definition.spelt(late.value) if step.op.named_operands else step.name
    challenge, check = late.among.meeting(late.value, late.challenges)
    dependence = Dependence(definition, _operands)
    sources = (challenge, step.name) if value == step.name else (challenge,)
    paths = " and ".join(dependence.path(source, check) for source in sources)
    message = f"the prover can choose '{value}' after seeing '{challenge}', and a check needs both: {paths}"
    return Diagnostic(step.place, message, step.name, hint=f"move '{step.name}' up, above '{challenge}'")


def checked(typed: Typed) -> Iterator[str]:
    """What the verifier checks, a line for each step."""
    for step in typed.definition.steps:
        if step.protocol.verifies:
            yield described(typed.definition, step, step.protocol.establishes)


def described(definition: Definition, step: NodeDefinition, template: str) -> str:
    operands = [definition.spelt(operand) for operand in step.operands]
    attributes = {key: item.value for key, item in step.attributes.items()}
    return f"{step.text or step.name}: " + template.format(*operands, operands=abridged(operands), **attributes)
