"""What a pipeline's verifier establishes: the relation that follows from its equations (docs/protocols.md)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf, log2

from ..base import work_budget
from ..base.errors import Diagnostic, InputError, PipelineError, lines_of
from ..language.definition import Reference
from ..language.typecheck import Typed
from .dependence import proven_values
from .derivation import Derivation
from .equations import Gap
from .printing import listed
from .reading import Reading
from .review import Review
from .samples import open_dimensions, samples
from .stated import Stated
from .statements import notes, statements

_ASSUME = "If the protocol is sound for a reason that is not followed here, give it in `proof: {assume: ...}`"


@dataclass(frozen=True)
class Relation:
    established: bool
    statements: Sequence[str] = ()
    notes: Sequence[str] = ()
    # Where the argument breaks, and what a sound pipeline seldom does.
    warnings: Sequence[Diagnostic] = ()
    # The author's reason to accept a version 2 pipeline that is not established.
    assumed: str | None = None
    # Of the pipeline's own challenges. None where none can save a false claim, or only the data can tell.
    security_bits: float | None = None
    # What rules the pipeline out in version 2.
    refusal: Diagnostic | None = None

    @property
    def gap(self) -> Diagnostic | None:
        """Where the argument breaks."""
        return None if self.established else self.warnings[0]


def derive(typed: Typed) -> Relation:
    """For a pipeline without faults, with or without data. The result is kept on `typed`."""
    kept = vars(typed)
    if "relation" not in kept:
        relation = _at_any_sizes(typed) if typed.definition.steps else Relation(established=True)
        definition = typed.definition
        kept["relation"] = replace(
            relation,
            warnings=[*relation.warnings, *_commitments_to_public_data(typed)],
            assumed=None if relation.established else definition.proof.assume or None,
            refusal=relation.refusal if definition.version >= 2 else None,
        )
    found: Relation = kept["relation"]
    return found


def security_of(typed: Typed) -> float:
    """The bits of the pipeline's own challenges at these sizes, which version 2 must be established at."""
    relation = derive(typed)
    if relation.refusal:
        raise InputError("the pipeline cannot take these sizes", *lines_of(PipelineError([relation.refusal])))
    return inf if relation.security_bits is None else relation.security_bits


def _at_any_sizes(typed: Typed) -> Relation:
    if not open_dimensions(typed):
        return _at_its_sizes(typed)
    failed: list[Relation] = []
    for concrete, sizes in samples(typed):
        relation = _at_its_sizes(concrete)
        if relation.established:
            at = listed([f"{name} = {size}" for name, size in sizes.items()])
            more = [f"Derived at {at}. `run` and `verify` derive it again at the data's sizes."]
            if failed:
                more.append(f"It is not established where tables need padding: {failed[0].warnings[0].message}.")
            return replace(relation, notes=[*relation.notes, *more], security_bits=None)
        failed.append(relation)
    if failed:
        return failed[-1]
    first = typed.definition.steps[0]
    message = "not established yet: no sizes were found that the pipeline takes"
    return Relation(False, warnings=[Diagnostic(first.place, message, first.name, hint="give them with --dim")])


def _at_its_sizes(typed: Typed) -> Relation:
    definition = typed.definition
    try:
        with work_budget.budget(definition.size):
            return _derived(typed, proven_values(typed))
    except (work_budget.Exhausted, RecursionError):  # the second, for inverses nested hundreds deep
        last = definition.steps[-1]
        gap = Gap(last.name, "its equations take too much work to follow", "use fewer or smaller products")
    except Gap as found:
        gap = found
    place = (definition.nodes.get(gap.node) or definition.inputs[gap.node]).place
    warning = Diagnostic(place, gap.message, gap.node, hint=gap.hint)
    refusal = replace(warning, message=f"not established: {gap.message}", hint=f"{gap.hint}. {_ASSUME}")
    return Relation(False, warnings=[warning], refusal=None if definition.proof.assume else refusal)


def _derived(typed: Typed, outputs: set[Reference]) -> Relation:
    definition = typed.definition
    reading = Reading(typed)
    reading.run()
    derivation = Derivation(reading, outputs)
    derivation.run()
    Review(reading, derivation, outputs).run()
    stated = Stated(typed)
    lines = [*stated.claims, *statements(reading, derivation, outputs), *stated.definitions]
    if not lines and (reading.equations or reading.sumchecks):
        node = definition.steps[-1].name
        raise Gap(node, "the checks hold whatever the prover's data is", "compare what is claimed with what is opened")

    if reading.provisos:
        return Relation(False, warnings=[_part_warning(typed, reading.provisos, lines)])
    relation = Relation(True, lines, list(notes(reading, derivation, outputs)))
    bits = {
        challenge: log2(challenge.field_order) - log2(degree)
        for challenge, degree in derivation.degrees.items()
        if degree
    }
    if not bits:
        return relation
    weakest = min(bits, key=bits.__getitem__)
    if bits[weakest] < 1:
        message = "the challenge has so few values that a cheating prover passes at least every second time"
        raise Gap(weakest.node, message, "draw it from a field of at least 100 bits")
    if bits[weakest] < definition.proof.security:
        message = f"this challenge gives {int(bits[weakest])} bits, and `security` asks for {definition.proof.security}"
        hint = "use a larger field, or split the claims among several challenges"
        refusal = Diagnostic(definition.nodes[weakest.node].place, message, weakest.node, hint=hint)
        relation = replace(relation, refusal=refusal)
    return replace(relation, security_bits=bits[weakest])


def _part_warning(typed: Typed, provisos: Mapping[str, str], lines: Sequence[str]) -> Diagnostic:
    node = typed.definition.nodes[next(iter(provisos))]
    message = (
        f"this is a part, which proves nothing alone. Where its user {listed(list(provisos.values()))}, it shows: "
    )
    return Diagnostic(node.place, message + "; ".join(lines), node.name, hint="`check` the pipeline that uses it too")


def _commitments_to_public_data(typed: Typed) -> Iterator[Diagnostic]:
    for step in typed.definition.steps:
        for position, operand in enumerate(step.operands if step.protocol.commits else ()):
            if operand.name not in typed.secret_via and (step.name, position) not in typed.statements.tied:
                table = typed.definition.spelt(operand)
                message = f"the verifier knows '{table}', but nothing shows that this is a commitment to it"
                yield Diagnostic(step.place, message, step.name, hint=f"`mle_eval` gives the true values of '{table}'")
