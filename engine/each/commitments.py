"""What an item adds to its folder's digest: each commitment's digest, and the recipe of the data behind it."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from ..language.definition import Definition, NodeDefinition, Reference
from ..language.order import needed
from ..language.typecheck import Typed
from ..running.digests import pipeline_digest
from ..running.instances import Content, Instance
from ..types.fingerprints import fingerprint
from ..types.tensor import Tensor


class Commitment(NamedTuple):
    digest: bytes
    recipe: bytes


def covered(definition: Definition) -> list[NodeDefinition]:
    """The commitments that need no step but `commit` and `send`. One that a challenge shapes cannot be published."""

    def is_settled(step: NodeDefinition) -> bool:
        behind = needed(definition, [operand.name for operand in step.operands])
        return all(node.op.step is None or node.protocol.commits or node.protocol.sends for node in behind)

    return [step for step in definition.steps if step.protocol.commits and is_settled(step)]


def inputs_behind(definition: Definition, steps: Collection[NodeDefinition]) -> list[str]:
    nodes = needed(definition, [step.name for step in steps])
    return sorted({reference.name for node in nodes for reference in node.operands} & definition.inputs.keys())


def uncovered_secrets(definition: Definition) -> list[str]:
    """A warning for each secret input of which the digest says nothing."""
    behind = inputs_behind(definition, covered(definition))
    return [
        f"The digest does not cover the input '{name}', which reaches no commitment that it covers."
        for name in definition.secrets
        if covered(definition) and name not in behind
    ]


def _with_outputs(typed: Typed, outputs: Mapping[str, Reference]) -> Typed:
    return replace(typed, definition=replace(typed.definition, outputs=outputs))


class ItemInstance(Instance):
    """Has the pipeline's own statement and proof, and gives the digests of its commitments as further outputs."""

    def __init__(self, typed: Typed) -> None:
        super().__init__(typed)
        self.plain = typed
        self._steps = {f"{step.name}.digest": step for step in covered(typed.definition)}
        digests = {key: Reference(step.name, step.protocol.digest_port) for key, step in self._steps.items()}
        self.typed = _with_outputs(typed, {**typed.definition.outputs, **digests})
        self.output_specs |= {key: self._spec(reference) for key, reference in digests.items()}

    def own(self, outputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return {name: tensor for name, tensor in outputs.items() if name not in self._steps}

    def commitments(self, outputs: Mapping[str, Tensor], contents: Mapping[str, Content]) -> list[Commitment]:
        """`contents` must hold the public inputs."""
        definition = self.plain.definition
        operands = {
            f"{key}/{position}": operand
            for key, step in self._steps.items()
            for position, operand in enumerate(step.operands)
        }
        _, references = pipeline_digest(_with_outputs(self.plain, {**definition.outputs, **operands}))

        def recipe(key: str) -> bytes:
            inputs = [
                (name, *self.specs[name], () if name in definition.secrets else contents[name])
                for name in inputs_behind(definition, [self._steps[key]])
            ]
            tensors = [references[f"{key}/{position}"] for position in range(len(self._steps[key].operands))]
            return fingerprint("recipe", *tensors, inputs)

        return [Commitment(outputs[key].tobytes(), recipe(key)) for key in self._steps]
