"""A pipeline's output as a plain computation, which plans many times as fast as one with a statement in it."""

import copy
from dataclasses import replace

from ..engine.api.loaded import Params
from ..engine.base.errors import InputError
from ..engine.language.definition import Flat, NodeDefinition, Reference
from ..engine.language.order import needed
from ..engine.language.settings import ProofSettings
from ..engine.language.typecheck import check_symbolically
from ..ops.statements.steps import prove
from ..pipelines.public import Pipeline


def unproven(pipeline: Pipeline, output: str, params: Params) -> Pipeline:
    """Each `prove` becomes its operand, and the other steps go, with whatever reads them.

    The result has the same inputs, and these params for good: given others, it would load its file again.
    """
    whole = pipeline._with(params).definition
    whole = whole.with_nodes(whole.as_loaded) if whole.as_loaded else whole
    nodes: dict[str, NodeDefinition] = {}
    proven: dict[Reference, Reference] = {}

    def is_kept(reference: Reference) -> bool:
        return reference.name in whole.inputs or reference.name in nodes

    for node in needed(whole, whole.nodes, with_measured=True):
        operands = [proven.get(operand, operand) for operand in node.operands]
        measured = {text: proven.get(reference, reference) for text, reference in node.measured.items()}
        if node.op is prove:
            proven[Reference(node.name)] = operands[0]
        elif not node.op.step and all(map(is_kept, [*operands, *measured.values()])):
            nodes[node.name] = replace(node, operands=operands, measured=measured)
    result = proven.get(whole.outputs[output], whole.outputs[output])
    if not is_kept(result):
        raise InputError(f"the output '{output}' follows from a step of the proof, and not from the inputs alone")
    plain = replace(whole.with_nodes(Flat(nodes, {output: result}, {})), proof=ProofSettings())
    part = copy.copy(pipeline)
    part._default = check_symbolically(plain, {}, {})
    return part
