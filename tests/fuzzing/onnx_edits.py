"""Edits of an ONNX model. Most follow the ops' schemas, so that many of the results are models that can run."""

import math

import numpy as np
import onnx
from onnx import AttributeProto, TensorProto, helper, numpy_helper

from proofloom.models.onnx_graph import CONVERSIONS, ONLY_ON_CONSTANTS

DATA_FILE = "data.bin"
_OPS = [*CONVERSIONS, *sorted(ONLY_ON_CONSTANTS)]
_SCHEMAS = [schema for schema in onnx.defs.get_all_schemas_with_history() if schema.name in _OPS]
_DOMAINS = {schema.name: schema.domain for schema in _SCHEMAS}
_ATTRIBUTES = {
    op: sorted({(n, int(a.type)) for s in _SCHEMAS if s.name == op for n, a in s.attributes.items()}) for op in _OPS
}
_INTEGERS = [1, 0, 2, 1, 3, -1, 4, -2, 5, 6, 7], [-9, 10, 11, 19, 42, 1 << 14, 1 << 30, 1 << 40, 2**63 - 1, -(2**63)]
_FLOATS = [1, 0.5, 0, -1, 2, 3, -0.3, 40, 1e-3], [1e-12, 1e-42, 1e9, 3e38, -3e38, math.inf, -math.inf, math.nan]
_WORDS = [
    *("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", "constant", "edge", "none", "tanh"),
    *("NONE", "SOFTMAX", "LOGISTIC", "PROBIT", "MAX", "L1", "L2", b"\xff"),
]
_NAMES = [
    "in",
    "None",
    "True",
    "no",
    "prove",
    "batch",
    "nonce",
    "model",
    "1",
    "_",
    "é",
    "ﬁ",
    "{}",
    "$a",
    "a\nb",
    "n" * 300,
]
_TYPES = [np.float32, np.int64], [np.float16, np.float64, np.int8, np.uint8, np.int32, np.uint64, np.bool_]


def _numbers(choose, pools, count):
    return [choose.rarely(*pools) for _ in range(count)]


def _tensor(choose, name):
    dtype = np.dtype(choose.rarely(*_TYPES))
    if dtype.kind != "f":
        shape = choose.rarely([[], [1], [1], [2], [3], [4], [8]], [[0], [1, 1], [2, 2]])
        return numpy_helper.from_array(
            np.reshape(_numbers(choose, _INTEGERS, math.prod(shape)), shape).astype(dtype), name
        )
    shape = [choose.rarely([1, 1, 2, 3, 4, 5, 6, 7], [0]) for _ in range(choose.of([0, 0, 1, 1, 1, 2, 2, 3, 4, 5]))]
    values = np.random.default_rng(0).normal(size=shape) if shape else 1
    return numpy_helper.from_array(np.asarray(values * choose.rarely(*_FLOATS)).astype(dtype), name)


def _operand(choose, graph):
    """A new constant, or any name that the graph has."""
    if choose.below(2):
        return choose.of([*(name for node in graph.node for name in (*node.input, *node.output)), ""])
    graph.initializer.append(_tensor(choose, f"c{len(graph.initializer)}"))
    return graph.initializer[-1].name


def _set_attribute(choose, node, name, kind):
    count = choose.of([2, 1, 4, 2, 3, 6, 0])
    match kind:
        case AttributeProto.INT | AttributeProto.INTS:
            value = _numbers(choose, _INTEGERS, count) if kind == AttributeProto.INTS else choose.rarely(*_INTEGERS)
        case AttributeProto.FLOAT | AttributeProto.FLOATS:
            value = [*map(float, _numbers(choose, _FLOATS, count or 1))]
            value = value if kind == AttributeProto.FLOATS else value[0]
        case AttributeProto.TENSOR:
            value = _tensor(choose, "")
        case AttributeProto.STRINGS:
            value = [choose.of(_WORDS)]
        case _:
            value, kind = choose.of(_WORDS), AttributeProto.STRING
    kept = [attribute for attribute in node.attribute if attribute.name != name]
    node.ClearField("attribute")
    node.attribute.extend([*kept, helper.make_attribute(name, value, attr_type=kind)])


def _new_attribute(choose, model, node):
    name, kind = choose.of(_ATTRIBUTES.get(node.op_type) or [("axis", AttributeProto.INT)])
    _set_attribute(choose, node, name, choose.rarely([kind], AttributeProto.AttributeType.values()))


def _changed_attribute(choose, model, node):
    if node.attribute:
        attribute = choose.of(node.attribute)
        if attribute.ints and choose.below(4):
            attribute.ints[choose.below(len(attribute.ints))] = choose.rarely(*_INTEGERS)
        else:
            node.attribute.remove(attribute)


def _other_op(choose, model, node):
    node.op_type = choose.of(_OPS)
    node.domain = choose.rarely([_DOMAINS[node.op_type]], ["", "ai.onnx", "ai.onnx.ml"])


def _other_operand(choose, model, node):
    at = choose.below(len(node.input) + 1)
    node.input[at : at + 1] = [_operand(choose, model.graph)] * choose.rarely([1], [0, 2])


def _other_outputs(choose, model, node):
    node.output.insert(choose.below(len(node.output) + 1), choose.of(["spare", "", "x", "h"]))


def _new_node(choose, model, node):
    """It takes the place of one of that node's operands, or of its result."""
    op, nodes, name = choose.of(_OPS), list(model.graph.node), f"v{len(model.graph.node)}"
    at, schema = nodes.index(node), onnx.defs.get_schema(op, domain=_DOMAINS[op])
    if node.input and choose.below(3) == 2:
        position = choose.below(len(node.input))
        source, node.input[position] = node.input[position], name
    else:
        source, name, node.output[0], at = name, node.output[0], name, at + 1
    count = schema.min_input + choose.below(min(schema.max_input - schema.min_input + 1, 4))
    operands = [source, *(_operand(choose, model.graph) for _ in range(count - 1))][:count]
    added = helper.make_node(op, operands, [name], domain=schema.domain)
    for key, attribute in sorted(schema.attributes.items()):
        if attribute.required or choose.below(4) == 3:
            _set_attribute(choose, added, key, int(attribute.type))
    model.graph.node.insert(at, added)


def _stored(choose, model, node):
    used = [tensor for tensor in model.graph.initializer if tensor.name in node.input]
    return choose.of(used or model.graph.initializer)


def _other_element(choose, model, node):
    tensor = _stored(choose, model, node)
    dtype, pools = ("<i8", _INTEGERS) if tensor.data_type == TensorProto.INT64 else ("<f4", _FLOATS)
    element, data = np.array(choose.rarely(*pools), dtype).tobytes(), tensor.raw_data
    at = choose.below(len(data) // len(element) or 1) * len(element)
    tensor.raw_data = data[:at] + element + data[at + len(element) :]


def _other_header(choose, model, node):
    tensor = _stored(choose, model, node)
    if choose.below(2):
        tensor.data_type = choose.below(32)
    else:
        at = choose.below(len(tensor.dims) + 1)
        tensor.dims[at : at + choose.below(2)] = [choose.rarely(*_INTEGERS)]


def _external(choose, model, node):
    tensor = _stored(choose, model, node)
    odd = ["", ".", "-1", "x", "1e3", "9" * 5000, "\0", "a" * 5000, f"../{DATA_FILE}", "m.onnx", "4"]
    entries = {"location": DATA_FILE, "offset": "0", "length": str(len(tensor.raw_data))}
    for key, value in entries.items():
        if choose.below(8) < 7:
            tensor.external_data.add(key=key, value=choose.rarely([value], odd))
    tensor.data_location = TensorProto.EXTERNAL
    tensor.ClearField("raw_data")


def _other_opset(choose, model, node):
    entry = choose.rarely(model.opset_import[:1], model.opset_import)
    entry.version = choose.rarely(range(7, 26), _INTEGERS[1])
    entry.domain = choose.rarely([entry.domain], ["ai.onnx", "other"])


def _other_input(choose, model, node):
    tensor = model.graph.input[0].type.tensor_type
    match choose.below(8):
        case 5:
            tensor.shape.dim.add(dim_value=choose.rarely(*_INTEGERS))
        case 6:
            tensor.elem_type = choose.below(32)
        case 7:
            choose.of(model.graph.output).type.tensor_type.elem_type = choose.below(32)
        case axis:
            tensor.shape.dim[max(axis - 1, 0) % len(tensor.shape.dim)].dim_value = choose.rarely(*_INTEGERS)


def _other_name(choose, model, node):
    old, new, graph = choose.of([*node.input, *node.output]), choose.of(_NAMES), model.graph
    for value in (*graph.input, *graph.output, *graph.initializer):
        value.name = new if value.name == old else value.name
    for names in (names for each in graph.node for names in (each.input, each.output)):
        names[:] = [new if name == old else name for name in names]


def _in_functions(choose, model, node):
    """Each calls the one before it, once or twice. The first may call itself."""
    copies = choose.of([1, 2])
    for _ in range(choose.rarely([1, 2], [40])):
        name, body = f"F{len(model.functions)}", [onnx.NodeProto() for _ in range(copies)]
        for copy in body:
            copy.CopyFrom(node)
        if copies > 1:
            body[0].output[:] = [f"{output}_unused" for output in node.output]
        inputs = list(dict.fromkeys(filter(None, node.input)))
        model.functions.append(helper.make_function("custom", name, inputs, node.output, body, model.opset_import))
        node.CopyFrom(helper.make_node(name, inputs, node.output, domain="custom"))
    if choose.below(8) == 7:
        model.functions[0].node.append(node)


_EDITS = [
    *[_new_node] * 8,
    *[_new_attribute, _changed_attribute, _other_operand, _other_element, _other_input] * 3,
    *(_other_op, _other_outputs, _other_header, _external, _other_opset, _other_opset, _other_name, _in_functions),
]


def edit(choose, model):
    with np.errstate(all="ignore"):
        choose.of(_EDITS)(choose, model, choose.of(model.graph.node))
