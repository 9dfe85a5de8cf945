"""From an ONNX graph to a network: its inputs, then each node in turn, then its outputs."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper

from ..engine.base.errors import InputError, unknown_name
from . import (  # noqa: F401 - some are imported only to fill CONVERSIONS
    calibration,
    fixed,
    layers,
    onnx_arithmetic,
    onnx_classical,
    onnx_constants,
    onnx_file,
    onnx_norms,
    onnx_schemas,
    onnx_shapes,
    onnx_windows,
)
from .fixed import FLOATS, HEADROOM, Fixed, Reals, Unsupported
from .network import DIGEST, Network, Traced, identifier
from .onnx_constants import ONLY_ON_CONSTANTS
from .onnx_node import CONVERSIONS, OnnxNode, Value, file_shape

_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
# Calibration reads about so many elements of the inputs, and the error is measured on so many.
_CALIBRATED, _MEASURED = 1 << 21, 1 << 18
_NODES_NAMED = 3
_DOC = (
    "Prove what a model that was imported from ONNX gives for its inputs, in fixed point, with the weights behind the "
    "digest. An input far outside the calibrated range has no proof."
)


def _label(node: onnx.NodeProto) -> str:
    return repr(node.name or next(iter(node.output), ""))


def needed_nodes(all_nodes: Sequence[onnx.NodeProto], outputs: Collection[str]) -> list[onnx.NodeProto]:
    wanted, nodes = set(outputs), []
    for node in reversed(all_nodes):
        if wanted.intersection(node.output):
            wanted.update(filter(None, node.input))
            nodes.append(node)
    return nodes[::-1]


def _require_supported(path: Path, nodes: Sequence[onnx.NodeProto], inputs: Collection[str]) -> None:
    computed, unsupported = set(inputs), defaultdict(list)
    for node in nodes:
        is_computed = bool(computed.intersection(node.input))
        if is_computed and node.op_type != "Shape":
            computed.update(node.output)
        if node.domain not in _DOMAINS:
            unsupported[f"{node.domain}.{node.op_type}"].append(_label(node))
        elif node.op_type not in CONVERSIONS and (is_computed or node.op_type not in ONLY_ON_CONSTANTS):
            unsupported[node.op_type].append(_label(node))
    if unsupported:
        lines = [
            f"  {op}: {', '.join(names[:_NODES_NAMED])}{', ...' if names[_NODES_NAMED:] else ''}"
            for op, names in sorted(unsupported.items())
        ]
        raise InputError(f"{path} has ops that cannot be imported:", *lines)


def _element_type(value: onnx.ValueInfoProto) -> str:
    """A `ZipMap`'s list of maps becomes a matrix of floats."""
    if value.type.HasField("sequence_type") and value.type.sequence_type.elem_type.HasField("map_type"):
        return "float32"
    code = value.type.tensor_type.elem_type
    dtype = helper.tensor_dtype_to_np_dtype(code) if code in helper.get_all_tensor_dtypes() else np.dtype(object)
    if dtype.name not in FLOATS and dtype.kind not in "iu":
        raise InputError(f"{value.name!r} is no tensor of floats or integers; if it holds labels, number the classes")
    return dtype.name


def _our_names(values: Sequence[onnx.ValueInfoProto]) -> dict[str, str]:
    names = {value.name: identifier(value.name) for value in values}
    for name, count in Counter([*(identifier(value.name) for value in values), DIGEST]).items():
        if count > 1:
            raise InputError(
                f"two of the pipeline's inputs and outputs would be named {name!r}; rename one in the model"
            )
    return names


def _input(net: Network, name: str, samples: Reals, *, secret: bool) -> Fixed:
    dtype = samples.dtype.name
    net.inputs[name] = {"dtype": dtype, "shape": ["batch", *samples.shape[1:]]} | ({"secret": True} if secret else {})
    spreads = np.ptp(samples.astype(np.float64), axis=0)
    # Features in their own units may differ in size by any factor.
    is_uneven = samples.ndim == 2 and layers.is_uneven(np.append(spreads, fixed.peak_of(samples)))
    if dtype in FLOATS:
        bits = 32 if is_uneven else layers.NARROW
        scale = fixed.scale_for(HEADROOM * fixed.peak_of(samples), bits)
        x = fixed.narrowed(
            Fixed(f"quantize({name}, scale_bits={scale})", scale, 32, samples.astype(np.float32), "int32"), bits
        )
    else:
        x = fixed.narrowed(Fixed(name, 0, 8 * samples.itemsize + 1, samples, dtype, is_integer=True), 32)
    return net.named(f"{name}_fixed", replace(x, is_uneven=is_uneven))


def _output(net: Network, name: str, dtype: str, x: Value) -> Reals:
    """Gives the float model's answers."""
    if not isinstance(x, Fixed):
        raise InputError(f"the output {name!r} does not depend on the model's input")
    if dtype == "float16" or (dtype in FLOATS) == x.is_integer:
        raise InputError(f"the output {name!r} is {dtype}, which the pipeline cannot give; export the model in float32")
    if x.is_integer:
        formula = "{}" if x.dtype == dtype else f"narrow({{}}, dtype={dtype})"
    else:
        x = net.rounded(x, 32 if x.is_uneven else layers.WIDE)
        formula = f"dequantize({{}}, scale_bits={x.scale})"
        formula = formula if dtype == "float32" else f"cast({formula}, dtype={dtype})"
    net.outputs[name] = net.named(f"{name}_fixed", x).formula, formula
    return net.measured_rows(x.reals)


@contextmanager
def _naming(subject: str) -> Iterator[None]:
    """NumPy's own errors tell of operands that do not fit. Values that it would warn of are refused where they are."""
    try:
        with np.errstate(all="ignore"):
            yield
    except Unsupported as reason:
        raise InputError(f"{subject} cannot be imported: {reason}") from None
    except (ValueError, TypeError, LookupError, ArithmeticError, RuntimeError) as error:
        raise InputError(f"{subject} does not fit its operands or attributes: {error}") from None


class _Walk:
    """`values` has what later nodes still read, and `types` the file's type for each that is computed."""

    def __init__(self, path: Path, model: onnx.ModelProto, net: Network, fixed_batch: int | None) -> None:
        self.folder, self.opsets, self.net, self.fixed_batch = path.parent, onnx_file.opsets(model), net, fixed_batch
        self.stored = {tensor.name: tensor for tensor in model.graph.initializer}
        self.values: dict[str, Value] = {}
        self.types: dict[str, onnx.TypeProto] = {}

    def value(self, name: str) -> Value:
        if name not in self.values and name in self.stored:
            self.values[name] = onnx_file.array_of(self.stored[name], self.folder)
        if name not in self.values:
            raise InputError(f"the model reads {name!r}, which nothing before gives, or which cannot be imported")
        return self.values[name]

    def add_computed(self, name: str, x: Fixed, element_type: int) -> None:
        if not x.reals.size:
            raise Unsupported("its result is empty")
        fixed.peak_of(x.reals)  # which refuses what is not finite
        shape = file_shape(x, self.net.samples, self.fixed_batch)
        self.values[name], self.types[name] = x, helper.make_tensor_type_proto(element_type, shape)

    def attribute(self, attribute: onnx.AttributeProto) -> Any:
        value = helper.get_attribute_value(attribute)
        if isinstance(value, onnx.TensorProto):
            return onnx_file.array_of(value, self.folder)
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    def step(self, node: onnx.NodeProto) -> None:
        attributes = {attribute.name: self.attribute(attribute) for attribute in node.attribute}
        given = {name: self.value(name) for name in node.input if name}
        constants = {name: x for name, x in given.items() if not isinstance(x, Fixed)}
        computed = {name: self.types[name] for name in given if name not in constants}
        types = onnx_schemas.inferred_types(node, self.opsets, computed, constants)
        for shape in map(onnx_schemas.shape_of, types):
            if computed and shape:
                shape[0] = shape[0] * self.net.samples // (self.fixed_batch or 1)
            fixed.require_size(shape)
        if not computed:
            results = onnx_constants.evaluated(node, self.opsets, attributes, constants)
            self.values.update(zip(node.output, results, strict=True))
            return
        stem = node.name or node.output[0]
        result = CONVERSIONS[node.op_type](
            OnnxNode(
                net=self.net,
                name=stem,
                op=node.op_type,
                opset=self.opsets.get("", 0),
                attributes=attributes,
                operands=[given.get(name) for name in node.input],
                operand_names=node.input,
                outputs=len(node.output),
                fixed_batch=self.fixed_batch,
            )
        )
        converted = [result] if isinstance(result, Fixed | np.ndarray) else result
        for name, x, inferred in zip(node.output, converted, types, strict=False):
            if isinstance(x, Fixed):
                element_type = inferred.tensor_type.elem_type or onnx.TensorProto.FLOAT  # a `ZipMap` has none
                self.add_computed(name, self.net.named(stem, x), element_type)
            else:
                self.values[name] = x

    def run(self, nodes: Sequence[onnx.NodeProto], outputs: Collection[str]) -> None:
        last_readers = {name: node for node in nodes for name in node.input if name not in outputs}
        for node in nodes:
            with _naming(f"the {node.op_type} node {_label(node)}"):
                self.step(node)
            for name in node.input:
                if last_readers.get(name) is node:
                    self.values.pop(name, None)


def _declared_shape(value: onnx.ValueInfoProto) -> list[int | None]:
    """Some exporters write a free extent as -1."""
    return [dim.dim_value if dim.dim_value > 0 else None for dim in value.type.tensor_type.shape.dim]


def _fixed_batch(path: Path, declared: Sequence[calibration.Declared]) -> int | None:
    batches = {own.shape[0] for own in declared if own.shape and own.shape[0]}
    if len(batches) > 1:
        raise InputError(
            f"the inputs of {path} have {min(batches)} and {max(batches)} on axis 0, which must be the batch"
        )
    return next(iter(batches), None)


def trace(path: Path, calibrate: Any, secret: Collection[str]) -> Traced:
    model = onnx_file.read_model(path)
    graph, outputs = model.graph, {value.name for value in model.graph.output}
    nodes = needed_nodes(graph.node, outputs)
    stored = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in stored]
    _require_supported(path, nodes, [value.name for value in inputs])
    if not inputs:
        raise InputError(f"{path} has no input")
    names = _our_names([*inputs, *graph.output])
    types = {value.name: _element_type(value) for value in [*inputs, *graph.output]}
    known = [name for value in inputs for name in (value.name, names[value.name])]
    for name in set(secret).difference(known):
        raise unknown_name("input", name, dict.fromkeys(known))

    declared = [calibration.Declared(x.name, names[x.name], types[x.name], _declared_shape(x)) for x in inputs]
    fixed_batch = _fixed_batch(path, declared)
    samples, given = calibration.samples(calibrate, declared, _CALIBRATED)
    count = len(samples[0])
    measured = min(count, max(_MEASURED * count // sum(data.size for data in samples), 1))

    net = Network(count, measured, [*names.values(), "batch"])
    walk = _Walk(path, model, net, fixed_batch)
    for value, data in zip(inputs, samples, strict=True):
        is_secret = value.name in secret or names[value.name] in secret
        with _naming(f"the input {value.name!r}"):
            x = _input(net, names[value.name], data, secret=is_secret)
            walk.add_computed(value.name, x, helper.np_dtype_to_tensor_dtype(data.dtype))
    walk.run(nodes, outputs)
    answers = {}
    for value in graph.output:
        with _naming(f"the output {value.name!r}"):
            answers[names[value.name]] = _output(net, names[value.name], types[value.name], walk.value(value.name))
    if not net.weights:
        raise InputError(f"{path} has no weights to commit to")
    return Traced(
        net,
        _DOC,
        {names[value.name]: data[:measured] for value, data in zip(inputs, samples, strict=True)},
        answers,
        {"unit": "samples", "given": given, "calibrated": count, "measured": measured},
        {"batch": 1},
        renamed={old: new for old, new in names.items() if old != new},
    )
