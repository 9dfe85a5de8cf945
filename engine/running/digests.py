"""The digest of a concretely typed pipeline, and the fingerprints of its nodes."""

from collections.abc import Mapping

from ..language.definition import NodeDefinition, Reference
from ..language.op import known
from ..language.order import running_order
from ..language.structure import Repeated
from ..language.typecheck import Typed
from ..types.fingerprints import Encodable, fingerprint


def pipeline_digest(typed: Typed) -> tuple[bytes, dict[str, tuple[bytes, int]]]:
    """Covers what the pipeline means, and not how it is spelt or run (docs/proof-format.md).

    With it come the fingerprints of what it leaves out and the prover's graph depends on: each output's, by its name,
    and in version 2 each step's with all the nodes above it.
    """
    definition = typed.definition
    steps, prints = _steps_and_prints(typed)
    outputs = {output: (prints[name], port) for output, (name, port) in definition.outputs.items()}
    if definition.version >= 2:
        return _verifier_digest(typed, steps, prints), outputs | {f"step {name}": (prints[name], 0) for name in steps}
    return fingerprint("pipeline", [prints[name] for name in steps], sorted(outputs.values())), outputs


def node_prints(typed: Typed) -> dict[str, bytes]:
    """Of each input and each node that runs. Two nodes have the same one if they are the same computation."""
    return _steps_and_prints(typed)[1]


def verifier_prints(typed: Typed) -> dict[str, bytes]:
    """Of the nodes that the verifier has, as version 2 binds them."""
    return _verifier_prints(typed, *_steps_and_prints(typed))


def _steps_and_prints(typed: Typed) -> tuple[dict[str, list[int]], dict[str, bytes]]:
    definition = typed.definition
    steps = {step.name: [position, step.protocol.version] for position, step in enumerate(definition.steps)}
    return steps, _prints(typed, {name: fingerprint("input", name) for name in definition.inputs}, steps)


def _prints(typed: Typed, inputs: Mapping[str, bytes], steps: Mapping[str, list[int]]) -> dict[str, bytes]:
    prints = dict(inputs)
    for node in running_order(typed.definition):
        attributes = _attributes(typed, node)
        operands = [(prints[name], port) for name, port in node.operands]
        # `lattice-commit` was released without its remark, and proofs that use it must still verify.
        if node.op.is_remark and node.operands[0].port == 0:
            prints[node.name] = operands[0][0]
        else:
            prints[node.name] = fingerprint("node", node.op.name, steps.get(node.name, []), attributes, operands)
    return prints


def _attributes(typed: Typed, node: NodeDefinition) -> list[tuple[str, Encodable]]:
    attributes = typed.attributes[node.name]
    if isinstance(node.op, Repeated):
        attributes = attributes | {"body": _body_print(typed.bodies[node.name], node.op)}
    return sorted((key, value) for key, value in attributes.items() if value is not None)


def _body_print(body: Typed, op: Repeated) -> bytes:
    """It names the inputs by position. With each result goes the position into which it is carried, or -1."""
    positions = {name: position for position, name in enumerate(op.used.inputs)}
    inputs = {name: fingerprint("operand", position, name in op.scanned) for name, position in positions.items()}
    prints, outputs = _prints(body, inputs, {}), body.definition.outputs
    return fingerprint("body", [(prints[r.name], r.port, positions.get(name, -1)) for name, r in outputs.items()])


def _verifier_digest(typed: Typed, steps: Mapping[str, list[int]], prints: Mapping[str, bytes]) -> bytes:
    """Version 2 binds the settings, what the verifier computes, and its statements. Of the prover's other values, it
    binds the type and the shape.
    """
    definition, public = typed.definition, _verifier_prints(typed, steps, prints)
    proven = sorted((public[name], port) for name, port in map(definition.outputs.__getitem__, typed.proven))
    settings: list[int | str] = [definition.proof.security, definition.proof.zero_knowledge, definition.proof.profile]
    return fingerprint("pipeline 2", settings, [public[name] for name in steps], proven)


def _verifier_prints(typed: Typed, steps: Mapping[str, list[int]], prints: Mapping[str, bytes]) -> dict[str, bytes]:
    definition = typed.definition
    public = {name: fingerprint("public input", name) for name in definition.inputs}

    def operand(node: NodeDefinition, position: int, reference: Reference) -> Encodable:
        if typed.statements.is_stated(node, position):
            return prints[reference.name], reference.port
        is_message = node.op.step is not None and node.op.step.role in ("commits", "sends")
        if is_message or reference.name in typed.secret_via:
            descriptor = typed.types[reference]
            return fingerprint("prover's value", descriptor.dtype, [*map(known, descriptor.extents)]), 0
        return public[reference.name], reference.port

    for node in running_order(definition):
        if node.name not in typed.secret_via:
            step, read = steps.get(node.name, []), [operand(node, *numbered) for numbered in enumerate(node.operands)]
            public[node.name] = fingerprint("verifier's node", node.op.name, step, _attributes(typed, node), read)
    return public
