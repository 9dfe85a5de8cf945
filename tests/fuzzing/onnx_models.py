"""ONNX files, edited. Where onnxruntime runs one that is imported, both give the same outputs."""

import tempfile
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from onnx_cases import CASES, model_of_case, normal

import proofloom
from proofloom.engine.base import limits
from proofloom.models import import_model, onnx_graph
from proofloom.models.network import identifier

from . import onnx_edits
from .choices import Choices

_SAMPLES, _MOST_EDITS = 6, 6
# Under so low a limit, whatever is large has got past it.
_small_values = mock.patch.object(limits, "MAX_MODEL_VALUE", 1 << 16)


@cache
def _folder():
    folder = tempfile.TemporaryDirectory()
    Path(folder.name, onnx_edits.DATA_FILE).write_bytes(normal(256).tobytes())
    return folder


@cache
def _originals():
    """A model for each output of each case. A second output has a weight, without which nothing is imported."""
    found = []
    for whole in map(model_of_case, CASES):
        for output in whole.graph.output:
            model = onnx.ModelProto()
            model.CopyFrom(whole)
            graph = model.graph
            del graph.output[:], graph.node[:]
            graph.output.append(output)
            graph.node.extend(onnx_graph.needed_nodes(whole.graph.node, [output.name]))
            found.append(model)
    return found


def _session(data):
    """Unoptimized, since that is quicker to start, and is what the file says."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(data, options)


def _written(data):
    """The file, and samples of the input that it declares."""
    choose, model = Choices(data), onnx.ModelProto()
    model.CopyFrom(choose.of(_originals()))
    graph, damage = model.graph, choose.below(32) == 31 and (choose.below(256), choose.below(256))
    graph.initializer.append(numpy_helper.from_array(np.float32([1]), "unit"))
    graph.output[0].type.tensor_type.elem_type = TensorProto.FLOAT
    for _ in range(_MOST_EDITS):
        if choose:
            onnx_edits.edit(choose, model)
    if not model.functions and _gives_integers(graph):
        graph.output[0].type.tensor_type.elem_type = TensorProto.INT64
    graph.node.append(helper.make_node("Cast", [graph.input[0].name], ["as_float"], to=TensorProto.FLOAT))
    graph.node.append(helper.make_node("Mul", ["as_float", "unit"], ["weighed"]))
    graph.output.append(helper.make_tensor_value_info("weighed", TensorProto.FLOAT, None))

    content, path = bytearray(model.SerializeToString()), Path(_folder().name, "m.onnx")
    if damage:
        content[damage[0] % len(content)] = damage[1]
    path.write_bytes(content)
    declared = graph.input[0].type.tensor_type
    shape = [_SAMPLES, *(min(max(dim.dim_value, 1), 8) for dim in declared.shape.dim[1:6])]
    dtype = {TensorProto.INT64: "i8", TensorProto.UINT8: "u1", TensorProto.DOUBLE: "f8"}.get(declared.elem_type, "f4")
    return path, (normal(*shape) if dtype[0] == "f" else np.abs(normal(*shape)) * 2).astype(dtype)


def _gives_integers(graph):
    last = next((node for node in graph.node if graph.output[0].name in node.output[:1]), onnx.NodeProto())
    return last.op_type in ("ArgMax", "LinearClassifier") or "names" in last.input


def _answers(path, samples):
    """onnxruntime's outputs, in batches of the file's size. A free batch has one sample, or all. Empty if it fails."""
    ways = []
    try:
        session = _session(str(path))
        (declared,) = session.get_inputs()
        is_fixed = isinstance(declared.shape[0], int) and declared.shape[0] > 0
        for batch in [declared.shape[0]] if is_fixed else [1, len(samples)]:
            runs = [session.run(None, {declared.name: part}) for part in np.split(samples, len(samples) // batch)]
            names = [identifier(output.name) for output in session.get_outputs()]
            ways.append(
                {name: np.concatenate([*map(np.atleast_1d, each)]) for name, *each in zip(names, *runs, strict=True)}
            )
    except Exception:  # the library's errors have no common class
        return []
    return ways


def _agrees(found, answer, share):
    """Where onnxruntime has no number, as after a division by 0, any will do."""
    if found.shape != answer.shape and (found.ndim > 1 or found.size != answer.size):
        return False
    found, answer = found.ravel().astype(float), answer.ravel().astype(float)
    is_number = np.isfinite(answer)
    return np.all(np.abs(found - answer)[is_number] <= share * np.abs(answer[is_number]).max(initial=0) + 1e-5)


def _require_agreement(path, samples, found, shares):
    ways = _answers(path, samples)
    assert not ways or any(all(_agrees(found[name], way[name], shares[name]) for name in found) for way in ways)
    return bool(ways)


@_small_values
def traced(data):
    """Only the float model that the importer reads in the file, which is many times as quick as a whole import."""
    path, samples = _written(data)
    try:
        result = onnx_graph.trace(path, samples, ())
    except proofloom.InputError:
        return False
    (shuffled,) = result.inputs.values()
    return _require_agreement(path, shuffled, result.answers, dict.fromkeys(result.answers, 0.002))


@_small_values
def imported(data):
    """The pipeline is as close as the report says."""
    (path, samples), out = _written(data), Path(_folder().name, "out")
    try:
        report = import_model(path, samples, out, threads=1)
    except proofloom.InputError:
        return False
    pipeline = proofloom.load(out)
    inputs = [out / "weights.safetensors", {next(iter(pipeline.inputs)): samples}]
    outputs = pipeline.run(inputs, prove=False, backend="cpu", threads=1).outputs
    shares = {
        name: 0.002 + 1.01 * own.get("error", 0) for name, own in report.outputs.items() if own.get("agreement", 1) == 1
    }
    return _require_agreement(path, samples, {name: outputs[name].numpy() for name in shares}, shares)


def seeds():
    return [bytes([number]) for number in range(len(_originals()))]


def import_seeds():
    return seeds()[::16]
