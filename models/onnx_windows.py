"""ONNX's convolution and pooling."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..ops.windows import Window
from . import fixed, layers
from .fixed import Fixed, Reals, Unsupported
from .layers import NARROW
from .onnx_arithmetic import reduced, scaled
from .onnx_node import OnnxNode, converts


def _windows(node: OnnxNode, lengths: Sequence[int], sizes: Sequence[int]) -> list[Window]:
    """With the padding that the file gives or implies."""
    rank, mode = len(lengths), node.require("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    strides, dilations = (node.attributes.get(key, [1] * rank) for key in ("strides", "dilations"))
    pads = node.attributes.get("pads", [0] * 2 * rank)
    if min(*sizes, *strides, *dilations) < 1 or min(pads) < 0:
        raise Unsupported("its sizes, strides, dilations or pads are out of range")
    if mode != "NOTSET" and any(pads):
        raise Unsupported(f"it has both pads and auto_pad={mode!r}")
    found = []
    for length, *row in zip(lengths, sizes, strides, dilations, pads[:rank], pads[rank:], strict=True):
        window = Window(*row)
        if mode.startswith("SAME"):
            lacking = (-(-length // window.stride) - 1) * window.stride + window.reach - length
            if lacking < -1:  # onnxruntime then skips elements at the start, and other runtimes do not
                raise Unsupported(f"with auto_pad={mode!r}, its stride leaves open where the windows lie; give pads")
            if window.dilation > 1 and node.op != "Conv":  # onnxruntime pads as if there were none
                raise Unsupported(f"it has both dilations and auto_pad={mode!r}; give pads")
            added = max(lacking, 0)
            before = added // 2 if mode == "SAME_UPPER" else added - added // 2
            window = window._replace(before=before, after=added - before)
        found.append(window)
    return found


def _with_last(node: OnnxNode, window: Window, length: int) -> Window:
    """`ceil_mode` keeps a last window that hangs over the end, if it starts before the padding there."""
    count = window.count(length)
    is_cut = (window.before + length + window.after - window.reach) % window.stride
    if node.flag("ceil_mode") and is_cut and count * window.stride < window.before + length:
        return window._replace(after=count * window.stride + window.reach - window.before - length)
    return window


def slid(x: Reals, axis: int, window: Window, fill: float = 0) -> Reals:
    length = x.shape[axis]
    longest = max(window.before + length + window.after, window.count(length) * window.size)
    fixed.require_size([*x.shape[:axis], longest, *x.shape[axis + 1 :]])
    pads = [(window.before, window.after) if number == axis else (0, 0) for number in range(x.ndim)]
    whole = sliding_window_view(np.pad(x, pads, constant_values=fill) if any(pads[axis]) else x, window.reach, axis)
    return whole[(*[slice(None)] * axis, slice(None, None, window.stride))][..., :: window.dilation]


def windows_of(x: Fixed, axis: int, window: Window, fill: float = 0) -> Fixed:
    """`fill` is the float model's padding. The pipeline's is 0."""
    written = {"stride": window.stride, "dilation": window.dilation, "pads": [window.before, window.after]}
    attributes = {key: value for key, value in written.items() if value not in (1, [0, 0])}
    return x.through("windows", slid(x.reals, axis, window, fill), axis=axis, size=window.size, **attributes)


def _convolved(x: Reals, w: Reals, along: Sequence[Window], groups: int) -> Reals:
    """A few samples at a time, since their windows are written out."""
    spatial, terms = len(along), w[0].size
    kernels = w.reshape(groups, -1, terms)
    results = []
    for part in np.array_split(x, min(len(x), 1 + x.size * w[0, 0].size // (1 << 24))):
        for axis, window in enumerate(along, 2):
            part = slid(part, axis, window)
        counts = part.shape[2 : 2 + spatial]
        by_term = np.moveaxis(part, range(2, 2 + spatial), range(-spatial, 0))
        columns = by_term.reshape(len(part), groups, terms, math.prod(counts))
        results.append((kernels @ columns).reshape(len(part), -1, *counts))
    return np.concatenate(results)


@converts("Conv")
def _conv(node: OnnxNode) -> Fixed:
    weight = node.net.weight(node.operand_names[1], node.constant(1))
    bias, groups = node.optional(2), node.attributes.get("group", 1)
    node.require("kernel_shape", list(weight.reals.shape[2:]))
    spent = weight.bits + fixed.log2(weight.reals[0].size)
    x = layers.operand(node.net, node.real(), spent)
    along = _windows(node, x.reals.shape[2:], weight.reals.shape[2:])
    _, strides, dilations, before, after = map(list, zip(*along, strict=True))
    written = {"strides": strides, "dilations": dilations}
    attributes = [f"{key}={value}" for key, value in written.items() if set(value) != {1}]
    if any(before + after):
        attributes.append(f"pads={before + after}")
    if groups != 1:
        attributes.append(f"groups={groups}")
    formula = f"conv({', '.join([x.formula, weight.formula, *attributes])})"
    y = Fixed(formula, x.scale + weight.scale, x.bits + spent, _convolved(x.reals, weight.reals, along, groups))
    if bias is None:
        return y
    return layers.plus_weight(node.net, node.operand_names[2], y, bias.reshape(len(weight.reals), *[1] * len(along)))


@converts("MaxPool")
def _max_pool(node: OnnxNode) -> Fixed:
    """One axis after another, which takes fewer comparisons than whole windows would."""
    x = node.net.rounded(node.real(), NARROW)
    lengths = x.reals.shape[2:]
    given = _windows(node, lengths, node.attributes["kernel_shape"])
    along = [_with_last(node, window, length) for window, length in zip(given, lengths, strict=True)]
    # Padding is 0, so it loses only to values that are lifted above that.
    lift = 1 << x.bits - 1 if any(window.before or window.after for window in along) else 0
    if lift:
        x = replace(fixed.in_int64(x), formula=f"{fixed.in_int64(x).formula} + {lift}", binding=fixed.SUM)
    for axis, window in enumerate(along, 2):
        x = windows_of(x, axis, window, -np.inf)
        x = x.through("max", x.reals.max(-1), axis=-1)
    return replace(x, formula=f"{x.formula} - {lift}", binding=fixed.SUM) if lift else x


@converts("AveragePool")
def _average_pool(node: OnnxNode) -> Fixed:
    x = node.net.rounded(node.real(), layers.WIDE)
    lengths, counts = x.reals.shape[2:], np.ones(())
    along, counts_padding = _windows(node, lengths, node.attributes["kernel_shape"]), node.flag("count_include_pad")
    for axis, (given, length) in enumerate(zip(along, lengths, strict=True), 2):
        window = _with_last(node, given, length)
        x = fixed.total(windows_of(x, axis, window), -1)
        # What `ceil_mode` adds to the padding never counts.
        counted = np.pad(np.ones(length), (given.before, given.after), constant_values=counts_padding)
        overhanging = window._replace(before=0, after=window.after - given.after)
        counts = np.multiply.outer(counts, slid(counted, 0, overhanging).sum(-1))
    if counts.min() == counts.max():
        return scaled(node, x, 1 / counts.max())
    return layers.times_weight(node.net, f"{node.name}_shares", x, 1 / counts)


@converts("GlobalAveragePool", "GlobalMaxPool")
def _global_pool(node: OnnxNode) -> Fixed:
    return reduced(node, "Max" if node.op == "GlobalMaxPool" else "Mean", range(2, node.real().reals.ndim), keep=True)
