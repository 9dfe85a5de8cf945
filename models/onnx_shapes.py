"""ONNX's ops that move elements, or change their type."""

import math
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np
from onnx import helper

from ..ops.windows import Window
from . import fixed
from .fixed import Fixed, Reals, Unsupported
from .onnx_node import OnnxNode, converts, reshaped, transposed
from .onnx_windows import windows_of


@converts("Identity", "ZipMap")
def _identity(node: OnnxNode) -> Fixed:
    """A `ZipMap`'s probabilities stay a matrix."""
    return node.computed()


@converts("Dropout")
def _dropout(node: OnnxNode) -> Fixed:
    if node.optional(2):
        raise Unsupported("it is in training mode")
    return node.computed()


@converts("Cast")
def _cast(node: OnnxNode) -> Fixed:
    x, target = node.computed(), helper.tensor_dtype_to_np_dtype(node.attributes["to"])
    if target.name in fixed.FLOATS:
        return fixed.as_real(x)
    if target.kind not in "iu" or not x.is_integer:
        raise Unsupported(f"it casts {'integers' if x.is_integer else 'floats'} to {target}")
    if target == np.int64:
        return x
    bits = min(x.bits, 8 * target.itemsize + 1)
    return replace(x.through("narrow", x.reals, dtype=target.name), dtype=target.name, bits=bits)


@converts("Shape")
def _shape(node: OnnxNode) -> Reals:
    return np.array(node.shape(node.computed())[node.attributes.get("start", 0) : node.attributes.get("end")], np.int64)


def _to_shape(node: OnnxNode, shape: list[int]) -> Fixed:
    """`shape` is the file's."""
    x = node.computed()
    if math.prod(shape) != math.prod(node.shape(x)):
        raise Unsupported(f"the shape {shape} does not hold {node.shape(x)}")
    if not shape or shape[0] % (node.fixed_batch or 1):
        raise Unsupported(f"the shape {shape} does not keep the batch on axis 0")
    return reshaped(x, shape[1:])


@converts("Reshape")
def _reshape(node: OnnxNode) -> Fixed:
    old, keeps_zeros = node.shape(node.computed()), node.flag("allowzero")
    shape = [extent if extent or keeps_zeros else old[axis] for axis, extent in enumerate(node.constant(1).tolist())]
    return _to_shape(node, [math.prod(old) // -math.prod(shape) if extent == -1 else extent for extent in shape])


@converts("Flatten")
def _flatten(node: OnnxNode) -> Fixed:
    old, axis = node.shape(node.computed()), node.attributes.get("axis", 1)
    if not old[:axis] and not node.fixed_batch:
        raise Unsupported("it joins the samples of a batch")
    return _to_shape(node, [math.prod(old[:axis]), math.prod(old[axis:])])


@converts("Squeeze")
def _squeeze(node: OnnxNode) -> Fixed:
    x, axes = node.computed(), node.optional(1, "axes")
    old = node.shape(x)
    if axes is None or not axes.size:
        # A batch that is fixed at 1 goes too, and the file's later axes count from what is left.
        dropped = [axis for axis, extent in enumerate(old) if extent == 1 and (axis or node.fixed_batch)]
    else:
        dropped = [node.axis(x, axis) for axis in axes]
    return _to_shape(node, [extent for axis, extent in enumerate(old) if axis not in dropped])


@converts("Unsqueeze")
def _unsqueeze(node: OnnxNode) -> Fixed:
    old = np.broadcast_to(0, node.shape(node.computed()))
    return _to_shape(node, list(np.expand_dims(old, node.constant(1, "axes").tolist()).shape))


@converts("Transpose")
def _transpose(node: OnnxNode) -> Fixed:
    x = node.computed()
    order = node.attributes.get("perm", range(x.reals.ndim)[::-1])
    if order[0] != 0:
        raise Unsupported("it moves axis 0, which must be the batch")
    return transposed(x, order)


@converts("Concat")
def _concat(node: OnnxNode) -> Fixed:
    parts = [node.computed(position) for position in range(len(node.operands))]
    return fixed.concat(parts, node.axis(parts[0], node.attributes["axis"]))


def sliced(x: Fixed, axis: int, start: int, stop: int) -> Fixed:
    return x.through("slice", x.reals[(*[slice(None)] * axis, slice(start, stop))], axis=axis, start=start, stop=stop)


def _spaced(x: Fixed, axis: int, window: Window) -> Fixed:
    """Windows of one element pad an axis, and step along it."""
    slid = windows_of(x, axis, window)
    return reshaped(slid, slid.reals.shape[1:-1])


@converts("Slice")
def _slice(node: OnnxNode) -> Fixed:
    x, starts, ends = node.computed(), node.constant(1, "starts"), node.constant(2, "ends")
    axes, steps = node.optional(3, "axes"), node.optional(4)
    axes, steps = np.arange(len(starts)) if axes is None else axes, np.ones_like(starts) if steps is None else steps
    for axis, start, end, step in np.stack([axes, starts, ends, steps], 1).tolist():
        length = node.shape(x)[axis]
        if step < 1:
            raise Unsupported(f"it has the step {step}")
        first, stop, _ = slice(start, end).indices(length)
        if (first, stop) != (0, length):
            x = sliced(x, node.axis(x, axis), first, stop)
        if step > 1:
            x = _spaced(x, node.axis(x, axis), Window(1, step, 1, 0, 0))
    return x


@converts("Split")
def _split(node: OnnxNode) -> list[Fixed]:
    x, sizes = node.computed(), node.optional(1, "split")
    axis = node.axis(x, node.attributes.get("axis", 0))
    sizes = [-(-x.reals.shape[axis] // node.outputs)] * node.outputs if sizes is None else sizes.tolist()
    return [sliced(x, axis, start, stop) for start, stop in pairwise(accumulate(sizes, initial=0))]


@converts("Pad")
def _pad(node: OnnxNode) -> Fixed:
    node.require("mode", "constant")
    x, pads, axes = node.computed(), node.constant(1, "pads"), node.optional(3)
    if node.optional(2, "value") or pads.min(initial=0) < 0:
        raise Unsupported("it does more than add zeros")
    for axis, before, after in zip(
        range(x.reals.ndim) if axes is None else axes, *pads.reshape(2, -1).tolist(), strict=True
    ):
        if before or after:
            x = _spaced(x, node.axis(x, axis), Window(1, 1, 1, before, after))
    return x


@converts("Gather")
def _gather(node: OnnxNode) -> Fixed:
    """An embedding's rows, or one place along an axis of a computed value."""
    if isinstance(x := node.given(0), Fixed):
        axis, index = node.axis(x, node.attributes.get("axis", 0)), node.constant(1)
        if index.ndim:
            raise Unsupported("it picks more than one place of a computed value")
        start = range(x.reals.shape[axis])[index.item()]
        return reshaped(sliced(x, axis, start, start + 1), np.delete(x.reals.shape, axis)[1:].tolist())
    node.require("axis", 0)
    if node.constant(0).dtype.kind in "iu":
        return labels(node, node.constant(0), node.computed(1))
    table, indices = node.net.weight(node.operand_names[0], node.constant(0)), node.computed(1)
    return replace(table, formula=f"{table.formula}[{indices.formula}]", reals=table.reals[indices.reals])


def labels(node: OnnxNode, classes: Reals, indices: Fixed) -> Fixed:
    """The classes are written into the pipeline, since a verifier must know what a label means."""
    if classes.dtype.kind not in "iu" or classes.ndim != 1:
        raise Unsupported("its labels are no list of integers; number the classes")
    listed = node.net.node(
        f"{node.name}_classes", {"op": "constant", "with": {"dtype": "int64", "value": classes.tolist()}}
    )
    formula = f"{listed}[{indices.formula}]"
    return Fixed(formula, 0, int(np.abs(classes).max()).bit_length() + 1, classes[indices.reals], is_integer=True)
