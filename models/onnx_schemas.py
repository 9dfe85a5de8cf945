"""Holding a node to its op's definition, before any work on it.

A conversion may then rely on its operands' number and types, and on its attributes' names and types.
"""

from collections.abc import Mapping

import numpy as np
import onnx
from onnx import TypeProto, defs, helper, numpy_helper, shape_inference

from .fixed import Reals, Unsupported
from .onnx_file import domain_of

# A constant up to this size may be a shape or a list of axes, on which the size of a result depends.
_LONGEST_SHAPE = 64


def type_of(constant: Reals) -> TypeProto:
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(constant.dtype), constant.shape)


def shape_of(inferred: TypeProto) -> list[int]:
    """An extent that could not be inferred is 0."""
    return [dim.dim_value for dim in inferred.tensor_type.shape.dim]


def _schema(node: onnx.NodeProto, opsets: Mapping[str, int]) -> defs.OpSchema:
    domain = domain_of(node.domain)
    if domain not in opsets or not defs.has(node.op_type, domain):
        raise Unsupported("it is in none of the file's opsets")
    # onnxruntime had some ops before the standard did, and its tools write them into older files.
    if defs.has(node.op_type, opsets[domain], domain):
        schema = defs.get_schema(node.op_type, opsets[domain], domain)
        if not schema.deprecated:
            return schema
    return defs.get_schema(node.op_type, domain)


def inferred_types(
    node: onnx.NodeProto, opsets: Mapping[str, int], computed: Mapping[str, TypeProto], constants: Mapping[str, Reals]
) -> list[TypeProto]:
    """Of each output, in the file's shapes. Where the library has no rule, that is the first operand's."""
    types = {**computed, **{name: type_of(x) for name, x in constants.items()}}
    data = {name: numpy_helper.from_array(np.asarray(x)) for name, x in constants.items() if x.size <= _LONGEST_SHAPE}
    imports = [helper.make_opsetid(*entry) for entry in opsets.items()]
    try:
        found = shape_inference.infer_node_outputs(_schema(node, opsets), node, types, data, opset_imports=imports)
    except (onnx.checker.ValidationError, shape_inference.InferenceError) as error:
        raise ValueError(str(error).strip().splitlines()[0]) from None
    first = types.get(next(iter(node.input), ""), TypeProto())
    return [found.get(name, first) for name in node.output]
