"""Nodes whose operands are all constants. They are evaluated while importing."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from .fixed import Reals, Unsupported
from .onnx_file import domain_of

# Exporters compute shapes and constants with these, beside the ops that have a conversion.
ONLY_ON_CONSTANTS = {
    *("Constant", "ConstantOfShape", "Range", "Expand", "Tile", "Size", "CastLike", "ReduceProd", "Trilu"),
    *("Equal", "Less", "Greater", "Not", "And", "Or", "Where", "Mod", "Floor", "Ceil", "Log", "Sin", "Cos"),
}
# The evaluator's loops over windows take a time that no size bounds. With the others it departs from onnxruntime.
_NOT_ON_CONSTANTS = {"Conv", "MaxPool", "AveragePool", "BatchNormalization", "Dropout"}


def evaluated(
    node: onnx.NodeProto, opsets: Mapping[str, int], attributes: Mapping[str, Any], operands: Mapping[str, Reals]
) -> list[Reals]:
    """Tensors are passed as arrays, so that the evaluator opens no file."""
    is_old_softmax = node.op_type.endswith("Softmax") and opsets[""] < 13
    if node.op_type in _NOT_ON_CONSTANTS or is_old_softmax or domain_of(node.domain):
        raise Unsupported("its operand 0 must depend on the model's input")
    if node.op_type == "Constant" and "value" in attributes:
        return [attributes["value"]]
    bare = helper.make_node(node.op_type, node.input, node.output)
    for attribute in node.attribute:
        if attribute.type == attribute.SPARSE_TENSOR:
            raise Unsupported("it holds a sparse tensor")
        if attribute.type == attribute.TENSOR:
            attribute = helper.make_attribute(attribute.name, numpy_helper.from_array(attributes[attribute.name]))
        bare.attribute.append(attribute)
    inputs, outputs = ([*map(helper.make_empty_tensor_value_info, names)] for names in (operands, node.output))
    try:
        evaluator = ReferenceEvaluator(helper.make_graph([bare], "constant", inputs, outputs), opsets=dict(opsets))
        return [np.asarray(result) for result in evaluator.run(None, dict(operands))]
    except (AssertionError, AttributeError) as error:  # which is how it refuses some nodes
        raise ValueError(error) from None
