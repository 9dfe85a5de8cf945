"""ONNX's softmax and norms."""

import math
from collections.abc import Callable

import numpy as np

from . import layers
from .fixed import Fixed, Reals, Unsupported
from .onnx_node import OnnxNode, beside_batch, converts, reshaped, transposed


def _by_rows(x: Fixed, first: int, layer: Callable[[Fixed], Fixed]) -> Fixed:
    """The layer gets a matrix, with the axes from `first` on in each row."""
    return reshaped(layer(reshaped(x, [math.prod(x.reals.shape[first:])])), x.reals.shape[1:])


@converts("Softmax", "LogSoftmax")
def _softmax(node: OnnxNode) -> Fixed:
    def layer(rows: Fixed) -> Fixed:
        return layers.softmax(node.net, f"{node.name}_rows", rows, logarithm=node.op == "LogSoftmax")

    x = node.real()
    if node.opset < 13:
        return _by_rows(x, node.axis(x, node.attributes.get("axis", 1)), layer)
    axis, last = node.axis(x, node.attributes.get("axis", -1)), x.reals.ndim - 1
    swap = [{axis: last, last: axis}.get(number, number) for number in range(last + 1)]
    return transposed(_by_rows(transposed(x, swap), last, layer), swap)


def _affine(node: OnnxNode, x: Fixed, gain: Reals, bias: Reals | None, trailing: int = 0) -> Fixed:
    """With `trailing` axes after those that the gain and the bias have."""
    shape = (*gain.shape, *[1] * trailing)
    y = layers.times_weight(node.net, node.operand_names[1], x, beside_batch(x, gain.reshape(shape)))
    if bias is None:
        return y
    return layers.plus_weight(node.net, node.operand_names[2], y, np.broadcast_to(bias, gain.shape).reshape(shape))


@converts("BatchNormalization")
def _batch_norm(node: OnnxNode) -> Fixed:
    node.require("training_mode", 0)
    node.require("spatial", 1)
    if node.outputs > 1:  # which is how opsets before 14 say it
        raise Unsupported("it is in training mode")
    x, (scale, bias, mean, variance) = node.real(), map(node.constant, range(1, 5))
    gain = scale / np.sqrt(variance + node.attributes.get("epsilon", 1e-5))
    return _affine(node, x, gain, bias - mean * gain, x.reals.ndim - 2)


def _normed(node: OnnxNode, x: Fixed, first: int) -> Fixed:
    epsilon, centred = node.attributes.get("epsilon", 1e-5), node.op != "RMSNormalization"
    if not 0 <= epsilon < math.inf:
        raise Unsupported(f"it has epsilon={epsilon}")

    def layer(rows: Fixed) -> Fixed:
        return layers.norm(node.net, f"{node.name}_rows", layers.for_norm(rows, epsilon), epsilon, centred=centred)

    return _by_rows(x, first, layer)


@converts("LayerNormalization", "RMSNormalization")
def _layer_norm(node: OnnxNode) -> Fixed:
    x = node.real()
    first, gain, bias = node.axis(x, node.attributes.get("axis", -1)), node.constant(1), node.optional(2)
    np.broadcast_to(gain, x.reals.shape)  # which fails for a gain that would make the result larger
    return _affine(node, _normed(node, x, first), gain, bias)


@converts("InstanceNormalization", "GroupNormalization")
def _group_norm(node: OnnxNode) -> Fixed:
    x = node.real()
    channels = x.reals.shape[1]
    groups = node.attributes.get("num_groups", channels)
    if groups < 1 or channels % groups:
        raise Unsupported(f"{groups} groups do not divide {channels} channels")
    grouped = reshaped(x, [groups, x.reals[0].size // groups])
    # Before opset 21, a group has one gain and one bias.
    gain, bias = (np.repeat(values, channels // len(values)) for values in map(node.constant, (1, 2)))
    return _affine(node, reshaped(_normed(node, grouped, 2), x.reals.shape[1:]), gain, bias, x.reals.ndim - 2)
