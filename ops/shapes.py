"""Constants, and ops that move elements of any type without reading them."""

from collections.abc import Sequence
from functools import reduce
from math import prod
from operator import or_
from typing import Any

import numpy as np

from ..engine.base.errors import Fault
from ..engine.files import numbers
from ..engine.graph import layout, loops
from ..engine.graph.node import View
from ..engine.language.op import Attribute, Expanding, Typing, known
from ..engine.types import symbolic
from ..engine.types.bounds import Bounded, Bounds, bounds_of
from ..engine.types.descriptor import FORMS, Descriptor, declared_descriptor
from ..engine.types.dtypes import BIT, G1, UINT64, DType
from ..engine.types.symbolic import Dim
from .convert import GROUP
from .exact import widened
from .forms import combined, like
from .integers import term_count
from .registry import op
from .rules import FORM, axis_of, expect, expect_form, expect_shape, replaced
from .statements import tables
from .statements.gathering import gathered
from .statements.proving import Proving
from .statements.reshaping import reshaped
from .statements.tables import Table
from .statements.wiring import WireArray, padded_wires, regrouped_wires

_AXIS = Attribute("integer", "Counted from the end where negative.")


def _as_elements(value: Any, dtype: DType) -> Any:
    return value if isinstance(value, list) or not dtype.base else [value, *[0] * (dtype.degree - 1)]


@op(
    GROUP,
    dtype=Attribute("dtype", "An integer type, `bool` or a field."),
    value=Attribute("values", "An integer, or nested lists of them."),
    form=FORM,
)
def constant(_: Typing, *, dtype: DType, value: Any, form: str | None = None) -> Descriptor:
    """A tensor that is written out in the pipeline.

    An element of an extension is a list of its coefficients, but a lone integer stands for itself.
    """
    expect(not dtype.is_inexact and dtype is not G1, "dtype", "an integer type, bool or a field", dtype)
    expect_form(dtype, form or FORMS[0])
    shape, flat = numbers.flatten(_as_elements(value, dtype))
    tensor = numbers.from_flat([item if isinstance(item, int) else 0 for item in flat], shape, dtype)
    if dtype.is_integer and flat:
        values = [term_count([item]) for item in flat]
        return Bounded(dtype, shape, Bounds(min(values), max(values)))
    return declared_descriptor(dtype, tensor.shape, form or FORMS[0])


@constant.expansion
def _constant(_: Expanding, *, dtype: DType, value: Any, form: str | None) -> View:
    tensor = numbers.from_nested(_as_elements(value, dtype), dtype)
    return loops.constant(dtype, tensor.shape, tensor.tobytes())


@op(GROUP, shape=Attribute("integers", "One extent may be -1, for whatever is left."))
def reshape(typing: Typing, x: Descriptor, *, shape: Sequence[Dim]) -> Descriptor:
    """The same elements in row-major order, under another shape."""
    fault = Fault(
        "the shape holds another number of elements", f"{x.count} elements, as in {x}", list(shape), at="shape"
    )
    expect(shape.count(-1) < 2, "shape", "at most one -1", list(shape))
    if -1 in shape:
        rest = symbolic.product(extent for extent in shape if extent != -1)
        if rest == 0:
            raise fault
        shape = replaced(shape, shape.index(-1), symbolic.floor_divide(x.count, rest))
    typing.require_equal(symbolic.product(shape), x.count, fault)
    return like(x, shape, list(shape[-1:]) == list(x.extents[-1:]))


@reshape.expansion
def _reshape(_: Expanding, x: View, *, shape: Sequence[int]) -> View:
    return layout.reshape(x, [x.size // -prod(shape) if extent == -1 else extent for extent in shape])


@reshape.proof_rule(inverse=lambda table, operand, shape: reshaped(table, operand.shape), on_wires=regrouped_wires)
def _reshape_rule(proving: Proving, x: Table, *, shape: Sequence[int]) -> Table:
    return proving.viewed(lambda table: reshaped(table, proving.result.shape + table.shape[x.rank :]), x)


@op(GROUP, axes=Attribute("integers", "The old axis for each new one; reversed where absent."))
def transpose(_: Typing, x: Descriptor, *, axes: Sequence[Dim] | None = None) -> Descriptor:
    """The axes in another order."""
    order = range(x.rank)[::-1] if axes is None else [a + x.rank if a < 0 else a for a in map(known, axes)]
    expect(sorted(order) == list(range(x.rank)), "axes", f"each axis of {x} once", list(axes or ()))
    return like(x, [x.extents[axis] for axis in order], x.rank - 1 in order[-1:])


transpose.expansion(lambda _, x, axes: x.transpose(axes))


def _transposed_back(x: Table, _: Descriptor, *, axes: Sequence[int] | None) -> Table:
    return tables.transposed(x, [tables.axis_order(x.rank, axes).index(axis) for axis in range(x.rank)])


def _transposed_wires(_: Sequence[int], x: WireArray, *, axes: Sequence[int] | None) -> WireArray:
    return x.transpose([*tables.axis_order(x.ndim - 1, axes), x.ndim - 1])


def _leaves_the_batch_in_place(batch_rank: int, _: DType, result: View, *, axes: Sequence[int] | None) -> bool:
    return tables.axis_order(result.rank, axes)[:batch_rank] == list(range(batch_rank))


@transpose.proof_rule(inverse=_transposed_back, on_wires=_transposed_wires, stays_wired=_leaves_the_batch_in_place)
def _transpose_rule(proving: Proving, x: Table, *, axes: Sequence[int] | None) -> Table:
    return proving.viewed(
        lambda table: tables.transposed(table, [*tables.axis_order(x.rank, axes), *range(x.rank, table.rank)]), x
    )


def _clipped(index: Dim, length: Dim) -> Dim:
    if all(coefficient < 0 for _, coefficient in symbolic.terms(index)):
        return symbolic.maximum(length + index, 0)
    return index and symbolic.minimum(index, length)


@op(
    GROUP,
    axis=_AXIS,
    start=Attribute("integer", "The first index; from the end where negative."),
    stop=Attribute("integer", "The index after the last; the axis's length where absent."),
)
def slice_(_: Typing, x: Descriptor, *, axis: Dim = 0, start: Dim = 0, stop: Dim | None = None) -> Descriptor:
    """`x[start:stop]` along an axis. As in NumPy, bounds past the ends are clipped."""
    number = axis_of(x, axis)
    length = x.extents[number]
    first, end = _clipped(start, length), length if stop is None else _clipped(stop, length)
    kept = end - first if first == 0 or end == length else symbolic.maximum(end - first, 0)
    return like(x, replaced(x.extents, number, kept), number < x.rank - 1 or kept == length)


@slice_.expansion
def _slice(_: Expanding, x: View, *, axis: int, start: int, stop: int | None) -> View:
    return x.slice(*slice(start, stop).indices(x.shape[axis])[:2], axis)


def _sliced_wires(shape: Sequence[int], x: WireArray, *, axis: int, start: int, stop: int | None) -> WireArray:
    if x.shape == shape:  # as along the batch, where wires have the extent 1
        return x
    return x[(slice(None),) * (axis % (x.ndim - 1)) + (slice(start, stop),)]


@slice_.proof_rule(on_wires=_sliced_wires)
def _slice_rule(proving: Proving, x: Table, *, axis: int, start: int, stop: int | None) -> Table:
    first, end, _ = slice(start, stop).indices(x.shape[axis])
    return proving.viewed(lambda table: tables.sliced(table, axis % x.rank, first, end), x)


@op(GROUP, axis=_AXIS)
def concat(typing: Typing, a: Descriptor, *more: Descriptor, axis: Dim = 0) -> Descriptor:
    """The operands one after another along an axis. By name, they are `a`, `b`, `c` and so on."""
    number = axis_of(a, axis)
    length = a.extents[number]
    for position, part in enumerate(more, 1):
        at = concat.operand_name(position)
        expect(part.dtype is a.dtype and part.rank == a.rank, at, f"the type and rank of {a}", part)
        expect_shape(typing, part, at, replaced(a.extents, number, part.extents[number]))
        length = length + part.extents[number]
    parts = {concat.operand_name(position): part for position, part in enumerate((a, *more))}
    if a.dtype.is_integer:
        return Bounded(a.dtype, replaced(a.extents, number, length), reduce(or_, map(bounds_of, parts.values())))
    return like(
        combined(a.dtype, a.extents, parts), replaced(a.extents, number, length), number < a.rank - 1 or not more
    )


concat.expansion(lambda _, *parts, axis: layout.concat(parts, axis))


@concat.proof_rule(
    on_wires=lambda _, *parts, axis: np.concatenate(parts, axis % (parts[0].ndim - 1)),
    stays_wired=lambda batch_rank, _, result, axis: axis % result.rank >= batch_rank,
)
def _concat_rule(proving: Proving, *parts: Table, axis: int) -> Table:
    return proving.viewed(lambda *own: tables.concatenated(own, axis % parts[0].rank), *parts)


@op(GROUP, shape=Attribute("integers", "The shape of the result."))
def pad(_: Typing, x: Descriptor, *, shape: Sequence[Dim]) -> Descriptor:
    """x, with zeros appended along each axis."""
    growth = [new - old for new, old in zip(shape, x.extents, strict=False)]
    fits = len(shape) == x.rank and not any(isinstance(extra, int) and extra < 0 for extra in growth)
    expect(fits, "shape", f"a shape no smaller than {list(x.extents)}", list(shape))
    if x.dtype.is_integer:
        return Bounded(x.dtype, shape, bounds_of(x) | Bounds(0, 0))
    return like(x, shape, growth[-1:] == [0])


pad.expansion(lambda _, x, shape: layout.pad(x, shape))


@pad.proof_rule(on_wires=padded_wires)
def _pad_rule(proving: Proving, x: Table, *, shape: Sequence[int]) -> Table:
    return proving.viewed(lambda table: tables.padded(table, shape), x)


@op(GROUP)
def gather(_: Typing, x: Descriptor, indices: Descriptor) -> Descriptor:
    """`x[indices]`: rows of x. A negative index counts from the end, and one out of range is an error."""
    expect(x.rank > 0, "x", "at least one axis", x)
    expect(indices.dtype.is_integer, "indices", "integers", indices)
    return like(x, [*indices.extents, *x.extents[1:]], x.rank > 1)


@gather.expansion
def _gather(expanding: Expanding, x: View, indices: View) -> View:
    rows = x.shape[0]
    wide = widened(indices, UINT64)
    if indices.dtype.bounds[0] < 0:
        is_natural = loops.elementwise("lt", BIT, wide, 1 << 63)
        wide = loops.elementwise("select", UINT64, is_natural, wide, loops.elementwise("add", UINT64, wide, rows))
    problem = f"an index is out of range for {rows} rows"
    expanding.require(loops.first_failure("lt", wide, rows), indices.shape, expanding.data_error, problem)
    return layout.gather(x, wide)


def _index_limits(x: Descriptor, _: Descriptor) -> list[Bounds | None]:
    rows = max(term_count(x.extents[:1]), 1)
    return [None, Bounds(-rows, rows - 1)]


@gather.proof_rule(bounds_operand=1, limits=_index_limits)
def _gather_rule(proving: Proving, x: Table, indices: Table) -> Table:
    return gathered(proving.system, x, indices, proving.types[1], proving.result)
