"""ONNX's arithmetic, activations and reductions."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from . import fixed, layers
from .fixed import Fixed, Unsupported, literal
from .layers import NARROW, WIDE
from .onnx_node import OnnxNode, Value, beside_batch, converts, reshaped, times

_TABULATED = {"Sigmoid": "sigmoid", "Tanh": "tanh", "Erf": "erf", "Exp": "exp", "Softplus": "softplus"}


def _paired(a: Fixed, b: Fixed) -> tuple[Fixed, Fixed]:
    if a.reals.ndim != b.reals.ndim or len(a.reals) != len(b.reals):
        raise Unsupported("its operands do not both have the batch on axis 0")
    return a, b


def _sides(node: OnnxNode) -> tuple[Fixed, Value, str]:
    """A computed operand, and the other with its name."""
    first = 0 if isinstance(node.given(0), Fixed) else 1
    x, name = node.real(first), node.operand_names[1 - first]
    if isinstance(node.given(1 - first), Fixed):
        return *_paired(x, node.real(1 - first)), name
    return x, beside_batch(x, node.constant(1 - first)), name


def _plus(node: OnnxNode, x: Fixed, other: Value, name: str, sign: int = 1) -> Fixed:
    if isinstance(other, Fixed):
        return fixed.add(x, other, sign)
    if other.ndim:
        return layers.plus_weight(node.net, name, x, other, sign)
    return fixed.add(x, literal(float(other)), sign)


def _times(node: OnnxNode, x: Fixed, other: Value, name: str = "") -> Fixed:
    if isinstance(other, Fixed):
        other = layers.operand(node.net, other, 32)
        return fixed.multiply(layers.operand(node.net, x, other.bits), other)
    if other.ndim:
        return layers.times_weight(node.net, name, x, other)
    return scaled(node, x, float(other))


def scaled(node: OnnxNode, x: Fixed, factor: float) -> Fixed:
    """By a number. That needs no rounding while there are bits to spare."""
    bits = literal(factor).bits
    return times(x if x.bits + bits < fixed.WIDEST else node.net.rounded(x, 32 if x.is_uneven else WIDE), factor)


@converts("Add")
def _add(node: OnnxNode) -> Fixed:
    return _plus(node, *_sides(node))


@converts("Sub")
def _sub(node: OnnxNode) -> Fixed:
    x, other, name = _sides(node)
    return _plus(node, x, other, name, -1) if x is node.given(0) else _plus(node, fixed.negated(x), other, name)


@converts("Sum")
def _sum(node: OnnxNode) -> Fixed:
    return reduce(lambda a, b: fixed.add(*_paired(a, b)), map(node.real, range(len(node.operands))))


@converts("Mul")
def _mul(node: OnnxNode) -> Fixed:
    return _times(node, *_sides(node))


@converts("Div")
def _div(node: OnnxNode) -> Fixed:
    x, other, name = _sides(node)
    if isinstance(other, Fixed):
        return layers.divided(node.net, x, other)
    if x is node.given(0):
        return _times(node, x, np.asarray(1 / other), name)
    return layers.divided(node.net, node.net.weight(name, other) if other.ndim else literal(float(other)), x)


@converts("Reciprocal")
def _reciprocal(node: OnnxNode) -> Fixed:
    return layers.divided(node.net, literal(1), node.real())


@converts("Neg")
def _neg(node: OnnxNode) -> Fixed:
    return fixed.negated(node.real())


@converts("Sqrt")
def _sqrt(node: OnnxNode) -> Fixed:
    return layers.square_root(node.real())


@converts("Pow")
def _pow(node: OnnxNode) -> Fixed:
    exponent = beside_batch(node.real(), node.constant(1)).ravel().tolist()
    if exponent == [0.5]:
        return _sqrt(node)
    if exponent not in ([1], [2], [3]):
        raise Unsupported(f"its exponent is {exponent}, and not 0.5, 1, 2 or 3")
    return reduce(fixed.multiply, [_rounded(node)] * int(exponent[0]))


def _rounded(node: OnnxNode) -> Fixed:
    """The operand in 16 bits, to be read more than once."""
    return node.named("in", node.net.rounded(node.real(), NARROW))


@converts("MatMul")
def _matmul(node: OnnxNode) -> Fixed:
    x, other = node.real(), node.given(1)
    node.axis(x, -1)
    if isinstance(other, Fixed):
        node.axis(other, -2)
        return fixed.matmul(*(node.net.rounded(y, NARROW) for y in _paired(x, node.real(1))))
    w = node.constant(1)
    if w.ndim > 2:
        beside_batch(x, w)
    return layers.linear(node.net, node.operand_names[1], x, w)


@converts("Gemm")
def _gemm(node: OnnxNode) -> Fixed:
    node.require("transA", 0)
    x, w, bias = node.real(), node.constant(1), node.optional(2)
    w = (w.T if node.flag("transB") else w) * node.attributes.get("alpha", 1)
    y = layers.linear(node.net, node.operand_names[1], x, w)
    if bias is None:
        return y
    bias = beside_batch(y, bias) * node.attributes.get("beta", 1)
    return layers.plus_weight(node.net, node.operand_names[2], y, bias)


def _clipped(x: Fixed, low: float | None, high: float | None) -> Fixed:
    """An end beyond all that x can hold changes nothing, as with ONNX's defaults."""
    reach = math.ldexp(1, x.bits - 1 - x.scale)
    if low is not None and low > -reach:
        x = fixed.maximum(x, literal(low))
    return fixed.minimum(x, literal(high)) if high is not None and high < reach else x


@converts("Relu")
def _relu(node: OnnxNode) -> Fixed:
    return _clipped(node.net.rounded(node.real(), NARROW), 0, None)


@converts("Clip")
def _clip(node: OnnxNode) -> Fixed:
    low, high = (None if end is None else end.item() for end in (node.optional(1, "min"), node.optional(2, "max")))
    return _clipped(node.net.rounded(node.real(), NARROW), low, high)


@converts("Abs")
def _abs(node: OnnxNode) -> Fixed:
    x = _rounded(node)
    return fixed.maximum(x, fixed.negated(x))


@converts("Max", "Min")
def _extreme(node: OnnxNode) -> Fixed:
    if len(node.operands) != 2:
        raise Unsupported("it has not two operands")
    x, other, name = _sides(node)
    if not isinstance(other, Fixed):
        other = node.net.weight(name, other) if other.ndim else literal(float(other))
    choose = fixed.maximum if node.op == "Max" else fixed.minimum
    return choose(node.net.rounded(x, NARROW), other if other.literal is not None else node.net.rounded(other, NARROW))


@converts("LeakyRelu", "PRelu")
def _leaky_relu(node: OnnxNode) -> Fixed:
    x = _rounded(node)
    above = node.named("above", fixed.maximum(x, literal(0)))
    slope = node.constant(1) if node.op == "PRelu" else np.asarray(node.attributes.get("alpha", 0.01))
    return fixed.add(above, _times(node, fixed.add(x, above, -1), beside_batch(x, slope), node.operand_names[-1]))


@converts("Elu", "Selu")
def _elu(node: OnnxNode) -> Fixed:
    x, is_selu = _rounded(node), node.op == "Selu"
    below = node.named("below", fixed.minimum(x, literal(0)))
    reals = np.exp(below.reals)
    looked_up = below.through("tabulate", reals, function="exp", scale_bits=below.scale, result_bits=NARROW - 2)
    curve = fixed.add(Fixed(looked_up.formula, NARROW - 2, NARROW, reals, "int32"), literal(1), -1)
    alpha = node.attributes.get("alpha", 1.67326319217681884765625 if is_selu else 1)
    y = fixed.add(fixed.add(x, below, -1), times(curve, alpha))
    return scaled(node, y, node.attributes.get("gamma", 1.05070102214813232421875)) if is_selu else y


def _ramp(x: Fixed, slope: float, offset: float) -> Fixed:
    return _clipped(fixed.rounded(fixed.add(times(x, slope), literal(offset)), WIDE), 0, 1)


@converts("HardSigmoid")
def _hard_sigmoid(node: OnnxNode) -> Fixed:
    return _ramp(_rounded(node), node.attributes.get("alpha", 0.2), node.attributes.get("beta", 0.5))


@converts("HardSwish")
def _hard_swish(node: OnnxNode) -> Fixed:
    x = _rounded(node)
    return fixed.multiply(x, _ramp(x, 1 / 6, 0.5))


@converts(*_TABULATED)
def _tabulated(node: OnnxNode) -> Fixed:
    return layers.tabulated(node.net, _TABULATED[node.op], node.real())


@converts("Gelu")
def _gelu(node: OnnxNode) -> Fixed:
    is_exact = node.require("approximate", "none", "tanh") == "none"
    return layers.tabulated(node.net, "gelu" if is_exact else "gelu_tanh", node.real())


def reduced(node: OnnxNode, kind: str, axes: Sequence[int], *, keep: bool) -> Fixed:
    """`kind` is Sum, Mean or Max."""
    x, shape = node.real(), node.real().reals.shape
    axes = sorted({node.axis(x, axis) for axis in axes}, reverse=True)
    count = math.prod(shape[axis] for axis in axes)
    if kind == "Max" or x.bits + sum(fixed.log2(shape[axis]) for axis in axes) > fixed.WIDEST:
        x = node.net.rounded(x, NARROW if kind == "Max" else WIDE)
    for axis in axes:
        x = x.through("max", x.reals.max(axis), axis=axis) if kind == "Max" else fixed.total(x, axis)
    if keep:
        x = reshaped(x, [1 if axis in axes else extent for axis, extent in enumerate(shape)][1:])
    return scaled(node, x, 1 / count) if kind == "Mean" else x


@converts("ReduceSum", "ReduceMean", "ReduceMax")
def _reduce(node: OnnxNode) -> Fixed:
    axes = node.optional(1, "axes")
    if axes is None or not axes.size:
        axes = np.arange(0 if node.flag("noop_with_empty_axes") else node.real().reals.ndim)
    return reduced(node, node.op.removeprefix("Reduce"), axes.tolist(), keep=node.flag("keepdims", default=True))


def argmax(node: OnnxNode, x: Fixed, axis: int) -> Fixed:
    x = node.net.rounded(x, 32)
    indices = x.through("argmax", x.reals.argmax(axis), axis=axis)
    return Fixed(indices.formula, 0, fixed.log2(x.reals.shape[axis]) + 1, indices.reals, is_integer=True)


@converts("ArgMax")
def _argmax(node: OnnxNode) -> Fixed:
    node.require("select_last_index", 0)
    x = node.computed()
    axis = node.axis(x, node.attributes.get("axis", 0))
    kept = [1 if number == axis else extent for number, extent in enumerate(x.reals.shape)][1:]
    indices = argmax(node, x, axis)
    return reshaped(indices, kept) if node.flag("keepdims", default=True) else indices
