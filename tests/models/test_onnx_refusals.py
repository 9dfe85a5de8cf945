"""ONNX files that are malformed, past a limit, or read differently by different runtimes."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper
from onnx_cases import F32, model_of, normal

import proofloom
from proofloom.engine.base import limits
from proofloom.models import network, onnx_graph

SAMPLES, HUGE = normal(4, 2, 6), 1 << 40
WEIGHTS = {
    "w": normal(6),
    "kernel": normal(1, 2, 2),
    "constant": normal(1, 2, 6),
    "gain": normal(2) ** 2,
    "cube": np.full((1, 1, 1, 1), 2, F32),
    "far": F32([1, 1, 1, 1, 1, 1e5]),
    "huge": [HUGE],
    "pads": [0, 0, 0, 0, 0, HUGE],
    "zero": np.int64(0),
    "one": np.int64(1),
    "end": np.int64(HUGE),
    "two": [2],
}


def model(body, opset=20, batch="n"):
    return model_of(f"(float[{batch}, 2, 6] x) => (float[] y)", f"h = Mul(x, w)  {body}", opset, **WEIGHTS)


def traced(model, folder, samples=SAMPLES):
    (folder / "m.onnx").write_bytes(model.SerializeToString())
    return onnx_graph.trace(folder / "m.onnx", samples, ())


def refusal(model, folder, samples=SAMPLES):
    with pytest.raises(proofloom.InputError) as caught:
        traced(model, folder, samples)
    return str(caught.value)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = Relu<alpha=0.5>(h)", "Unrecognized attribute: alpha"),
        ("y = LeakyRelu<alpha=2>(h)", "Mismatched attribute type"),
        ("y = Relu(h, w)", "input size 2"),
        ("y = ai.onnx.ml.Relu(h)", "none of the file's opsets"),
        ("y = Add(h, two)", "does not fit its operands"),
        ("y = ReduceSum<keepdims=2>(h, two)", "it has keepdims=2"),
        ("y = AveragePool<kernel_shape=[2], pads=[1, 1], count_include_pad=19>(h)", "count_include_pad=19"),
        ('y = MaxPool<kernel_shape=[2], pads=[1, 1], auto_pad="VALID">(h)', "pads"),
        ('y = MaxPool<kernel_shape=[2], dilations=[2], auto_pad="SAME_UPPER">(h)', "both dilations and auto_pad"),
        ('y = Conv<strides=[6], auto_pad="SAME_LOWER">(h, kernel)', "where the windows lie"),
        ("y = Conv<kernel_shape=[3]>(h, kernel)", "kernel_shape"),
        ("narrow = Cast<to=19>(h)  y = Cast<to=1>(narrow)", "casts floats to float8"),
        ("y = Flatten<axis=0>(h)", "joins the samples"),
        ("y = Pow(h, cube)", "differs along axis 0"),
        ("y = Sqrt(h)", "Sqrt node 'y' cannot be imported: a value is NaN"),
        ("y = LayerNormalization<epsilon=-1.0>(h, w)", "epsilon=-1"),
        ("y = Slice(h, two, two, two)", "its result is empty"),
        ("c = Constant()  y = Add(h, c)", "Constant node 'c'"),
        ("c = Conv(constant, kernel)  y = Add(h, c)", "must depend on the model's input"),
        ("c = ConstantOfShape(huge)  y = Add(h, c)", "the limit is 268435456 elements"),
        ("c = Range(zero, end, one)  f = Cast<to=1>(c)  y = Add(h, f)", "the limit is"),
        ("c = Tile(w, huge)  y = Add(h, c)", "the limit is"),
        ("y = Pad(h, pads)", "the limit is"),
        (f"y = MaxPool<kernel_shape=[2], pads=[0, {HUGE}], strides=[{HUGE}]>(h)", "the limit is"),
        ("f = Flatten(h)  y = ai.onnx.ml.Scaler<offset=[1.0, 2.0], scale=[1.0]>(f)", "2 offsets and 1 scales for 12"),
        (
            f"f = Flatten(h)  y = ai.onnx.ml.LinearRegressor<coefficients={[0.5] * 24}>(f)",
            "2 rows of coefficients and 2 intercepts for 1",
        ),
    ],
)
def test_a_node(tmp_path, body, message):
    assert message in refusal(model(body), tmp_path)


def test_an_old_batch_norm_in_training(tmp_path):
    body = "y, a, b, c, d = BatchNormalization(h, gain, gain, gain, gain)"
    assert "training mode" in refusal(model(body, opset=11), tmp_path)


def test_the_file(tmp_path):
    assert "has opset 30" in refusal(model("y = Relu(h)", opset=30), tmp_path)
    two_inputs = model_of("(float[1, 6] x, float[5, 6] z) => (float[] y)", "y = Add(x, z)")
    assert "have 1 and 5 on axis 0" in refusal(two_inputs, tmp_path)
    doubles = model_of("(double[n, 6] x) => (double[] y)", "y = Mul(x, w)", w=np.ones(6))
    assert "the input 'x' cannot be imported" in refusal(doubles, tmp_path, np.full((2, 6), 1e300))
    negative = model("y = Relu(h)")
    negative.graph.initializer[0].dims[0] = -1
    assert "'w' is damaged: its shape is [-1]" in refusal(negative, tmp_path)


def test_too_many_nodes(tmp_path, monkeypatch):
    chain = model("a = Neg(h)  b = Neg(a)  y = Neg(b)")
    monkeypatch.setattr(network, "MAX_NODES", 3)
    assert "node 'b' cannot be imported: with it, the pipeline would have more than 3" in refusal(chain, tmp_path)
    monkeypatch.setattr(limits, "MAX_ONNX_NODES", 3)
    assert "has more than 3 nodes" in refusal(chain, tmp_path)


def with_functions(depth, first):
    """Each but the first calls the one before it twice."""
    calling = model(f"y = custom.F{depth}(h)")
    for number in range(depth + 1):
        before = f"F{number - 1}"
        body = [helper.make_node(before, [a], [b], domain="custom") for a, b in ("xt", "ty")] if number else [first]
        calling.functions.append(helper.make_function("custom", f"F{number}", ["x"], ["y"], body, calling.opset_import))
    return calling


def test_functions_are_measured_before_they_are_written_out(tmp_path):
    negation = helper.make_node("Neg", ["x"], ["y"])
    result = traced(with_functions(2, negation), tmp_path)
    assert np.array_equal(result.answers["y"], result.inputs["x"] * WEIGHTS["w"])
    assert "has more than 100000 nodes" in refusal(with_functions(40, negation), tmp_path)
    long = helper.make_node("Neg", ["x"], ["y"], doc_string="." * (1 << 20))
    assert "would grow by more than" in refusal(with_functions(12, long), tmp_path)
    itself = helper.make_node("F0", ["x"], ["y"], domain="custom")
    assert "call themselves" in refusal(with_functions(0, itself), tmp_path)
    branch = helper.make_node("If", ["x"], ["y"], then_branch=onnx.GraphProto(name="g", node=[itself]))
    assert "the op If, which holds a graph" in refusal(with_functions(0, branch), tmp_path)


@pytest.mark.parametrize(
    ("body", "batch"),
    [
        ("s = Squeeze(h)  y = Softmax<axis=1>(s)", 1),
        ("y = Flatten(h)", -1),
        ("steep = Mul(h, far)  y = Tanh(steep)", 1),
    ],
    ids=["a batch of 1 is squeezed too", "a free batch as -1", "one far value beside near ones"],
)
def test_the_float_model_is_onnxruntimes(tmp_path, body, batch):
    result = traced(model(body, batch=batch), tmp_path)
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    answer = np.concatenate([session.run(None, {"x": sample[None]})[0] for sample in result.inputs["x"]])
    np.testing.assert_allclose(result.answers["y"], answer, atol=1e-5, strict=True)
