"""What a pipeline, and a proof that it accepts, leave open."""

from collections.abc import Collection, Iterator, Mapping

from ..base.errors import Diagnostic
from ..files.sources import Loaded
from ..language.definition import NodeDefinition, Reference
from ..language.typecheck import Typed
from ..relations import disclosure
from ..relations.relation import derive

_NONCE = "nonce"


class Checked:
    """From `Pipeline.check`: what is known of a pipeline without its data."""

    def __init__(self, typed: Typed) -> None:
        self._typed, derived = typed, derive(typed)
        self.established = derived.established
        # What an accepted proof shows, a line for each statement. Empty unless it is established.
        self.relation: list[str] = list(derived.statements)
        self.notes: list[str] = list(derived.notes)
        # The author's reason to accept checks that are not established.
        self.assumed = derived.assumed
        self.conditions: list[str] = list(typed.conditions)
        self.warnings: list[Diagnostic] = [*typed.warnings, *derived.warnings, *disclosure.given_away(typed)]
        # With zero knowledge, a proof reveals nothing but `disclosed`.
        self.zero_knowledge = typed.definition.proof.zero_knowledge
        self.disclosed: list[str] = list(disclosure.disclosed(typed))


def warning_text(warning: Diagnostic) -> str:
    """On one line."""
    node = f"node '{warning.node}': " if warning.node else ""
    hint = f" Hint: {warning.hint}." if warning.hint else ""
    return f"{warning.place}: {node}{warning.message}.{hint}"


def proof_warnings(typed: Typed, pinned: Mapping[str, Loaded], bound: Collection[str] = ()) -> list[str]:
    """For an accepted proof. `pinned` has outputs' pins, and `bound` names commitments that something else binds."""
    definition = typed.definition
    pins = {definition.outputs[name]: name for name in pinned}
    warnings = [
        _unpinned(typed, step, pins.get(Reference(step.name)))
        for step in definition.steps
        if step.protocol.commits and step.name not in bound and not any(port in pins for port in _digests(typed, step))
    ]
    if definition.params.get(_NONCE) == "":
        warnings.append(
            f"The param '{_NONCE}' is empty, so this proof may be an old one, replayed. "
            f"Give the prover an unpredictable one, and verify with -p {_NONCE}=TEXT."
        )
    warnings += [
        f"No check and no proven output reads the public input '{name}', so the proof does not show that it was used."
        for name in _unread_inputs(typed)
    ]
    if typed.statements.fields:
        shaped = [pin for pin, name in pins.items() if not pinned[name].is_bare or _length_gives_shape(typed, pin)]
        warnings += _loose_dimensions(typed, shaped, bound)
    return warnings


def _length_gives_shape(typed: Typed, output: Reference) -> bool:
    open_extents = sum(output in holders for _, holders in typed.dims_from_proof.values())
    return open_extents <= 1 and typed.types[output].dtype.bit_width >= 8


def _loose_dimensions(typed: Typed, pins: Collection[Reference], bound: Collection[str]) -> Iterator[str]:
    """A pinned output binds its own shape, and a pinned digest the shapes of its tensors."""
    fixed = set(pins)
    for step in typed.definition.steps:
        if step.protocol.commits and (step.name in bound or any(port in pins for port in _digests(typed, step))):
            fixed.update(step.operands)
    for dim, (size, holders) in typed.dims_from_proof.items():
        remedy = f"If you expect that, say so with {f'-d {dim}={size}' if dim in typed.dims else '--spec'}."
        if size == 0:
            yield f"The proof alone gives {dim} = 0, and any statement holds of no elements. {remedy}"
        elif fixed.isdisjoint(holders):
            yield f"The proof alone gives {dim} = {size}, and no pin binds it. {remedy}"


def _digests(typed: Typed, step: NodeDefinition) -> Iterator[Reference]:
    """The ports that bind the data with its type and shape. A commitment that has the digest's type is the digest."""
    digest = Reference(step.name, step.protocol.digest_port)
    yield digest
    if typed.types[Reference(step.name)].dtype is typed.types[digest].dtype:
        yield Reference(step.name)


def _unpinned(typed: Typed, step: NodeDefinition, pinned_points: str | None) -> str:
    digests = list(_digests(typed, step))
    names = [name for name, reference in typed.definition.outputs.items() if reference in digests]
    if names:
        remedy = f"Pin its published digest with --expect {names[0]}=SOURCE."
    else:
        remedy = f"No output is its digest: add {typed.definition.spelt(digests[0])} to the outputs, and pin that."
    if pinned_points:
        problem = f"'{pinned_points}' pins the points of '{step.name}', which bind neither the type nor the shape"
        return f"{problem} of the data. {remedy}"
    return f"The commitment '{step.name}' is not pinned, so it may be to any data. {remedy}"


def _unread_inputs(typed: Typed) -> list[str]:
    definition = typed.definition
    read = _read_by_verifier(typed)
    return [name for name, declared in definition.inputs.items() if not declared.secret and name not in read]


def _read_by_verifier(typed: Typed) -> set[str]:
    """It takes a step's outputs from the proof, and never computes a value that needs a secret."""
    definition = typed.definition
    nodes = definition.nodes.values()
    stated = typed.statements.fields.keys() - typed.statements.sources.keys()
    readers = [node for node in nodes if node.name in stated or (node.op.step and node.protocol.verifies)]
    pending = [operand.name for node in readers for operand in node.operands]
    pending += [definition.outputs[name].name for name in typed.proven]
    read = set()
    while pending:
        name = pending.pop()
        if name not in read and name not in typed.secret_via:
            read.add(name)
            node = definition.nodes.get(name)
            if node and node.op.step is None:
                pending += [operand.name for operand in node.operands]
    return read
