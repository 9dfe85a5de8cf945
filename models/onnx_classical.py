"""The ops of `ai.onnx.ml` in which scikit-learn's linear models and scalers are exported."""

import numpy as np

from . import fixed, layers
from .fixed import Fixed, Reals, Unsupported
from .onnx_arithmetic import argmax
from .onnx_node import OnnxNode, converts, reshaped
from .onnx_shapes import labels, sliced


def _features(node: OnnxNode) -> Fixed:
    """These ops take integers as floats."""
    x = node.computed()
    if x.reals.ndim != 2:
        raise Unsupported("its operand is no matrix of samples and features")
    return fixed.as_real(x)


def _floats(node: OnnxNode, attribute: str, default: float = 0) -> Reals:
    return np.array(node.attributes.get(attribute, [default]), np.float64)


def _scores(node: OnnxNode, count: int) -> Fixed:
    x = _features(node)
    w = _floats(node, "coefficients").reshape(-1, x.reals.shape[1]).T
    rows, intercepts = w.shape[1], len(node.attributes.get("intercepts", w[0]))
    if not rows == intercepts == count:
        raise Unsupported(f"it has {rows} rows of coefficients and {intercepts} intercepts for {count} scores")
    return node.named("scores", layers.linear(node.net, f"{node.name}_weights", x, w, _floats(node, "intercepts")))


@converts("LinearRegressor")
def _linear_regressor(node: OnnxNode) -> Fixed:
    node.require("post_transform", "NONE")
    return _scores(node, node.attributes.get("targets", 1))


@converts("LinearClassifier")
def _linear_classifier(node: OnnxNode) -> list[Fixed]:
    transform = node.require("post_transform", "NONE", "SOFTMAX", "LOGISTIC")
    classes = np.array(node.attributes.get("classlabels_strings") or node.attributes.get("classlabels_ints", []))
    scores = _scores(node, len(classes))
    label = labels(node, classes, argmax(node, scores, 1))
    if transform == "SOFTMAX":
        return [label, layers.softmax(node.net, f"{node.name}_softmax", scores)]
    return [label, layers.tabulated(node.net, "sigmoid", scores) if transform == "LOGISTIC" else scores]


@converts("Scaler")
def _scaler(node: OnnxNode) -> Fixed:
    x, offset, scale = _features(node), _floats(node, "offset"), _floats(node, "scale", 1)
    if not {len(offset), len(scale)} <= {1, x.reals.shape[1]}:
        raise Unsupported(f"it has {len(offset)} offsets and {len(scale)} scales for {x.reals.shape[1]} features")
    centred = layers.plus_weight(node.net, f"{node.name}_offset", x, offset, -1)
    return layers.times_weight(node.net, f"{node.name}_scale", centred, scale)


@converts("Normalizer")
def _normalizer(node: OnnxNode) -> Fixed:
    kind, x = node.require("norm", "MAX", "L1", "L2"), node.named("in", node.net.rounded(_features(node), layers.WIDE))
    if kind == "MAX":
        size = x.through("max", x.reals.max(1), axis=1)
    elif kind == "L1":
        size = fixed.total(fixed.maximum(x, fixed.negated(x)), 1)
    else:
        size = layers.square_root(fixed.total(fixed.multiply(x, x), 1))
    return layers.divided(node.net, x, reshaped(size, [1]))


@converts("ArrayFeatureExtractor")
def _array_feature_extractor(node: OnnxNode) -> Fixed:
    """Columns of a matrix, or labels. The file's labels are one row, which it then reshapes; here the batch stays."""
    if isinstance(x := node.given(0), Fixed):
        axis, columns = node.axis(x, -1), [range(x.reals.shape[-1])[index] for index in node.constant(1).ravel()]
        parts = [sliced(x, axis, column, column + 1) for column in columns]
        return fixed.concat(parts, axis) if len(parts) > 1 else parts[0]
    return reshaped(labels(node, node.constant(0), node.computed(1)), [])
