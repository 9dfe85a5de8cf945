"""Building `map`, `reduce` and `require` nodes over broadcast views."""

from collections.abc import Sequence
from functools import lru_cache

from ..types.dtypes import AFFINE, BIT, CARRIERS, UINT64, DType
from .expr import Expr, Opcode
from .formula import Formula, Reusable, Term, flattened, loads, trace
from .node import Node, View
from .primitives import Constant, Map, MapReduce, Primitive, Reduce, Require, Shape

# Up to this many numbers are a constant.
_LISTED = 256

Operand = View | int
Positions = tuple[int, ...]
StoredAndSummed = tuple[Sequence[Term], Sequence[Term]]


def carrier(dtype: DType) -> DType:
    """The type under which a backend handles `dtype`."""
    return dtype if dtype.is_field or dtype is AFFINE else CARRIERS[dtype.bit_width]


def constant(dtype: DType, shape: Sequence[int], data: bytes) -> View:
    return Node(Constant(data), (), dtype, tuple(shape)).view


def listed(dtype: DType, values: Sequence[int]) -> View:
    """A constant vector of a type that takes whole bytes."""
    return constant(dtype, [len(values)], b"".join(value.to_bytes(dtype.bit_width // 8, "little") for value in values))


def kernel(primitive: Primitive, inputs: Sequence[View], dtype: DType, shape: Sequence[int]) -> View:
    """The output of a new node. An empty one needs no work."""
    if 0 in shape:
        return constant(dtype, shape, b"")
    return Node(primitive, tuple(inputs), carrier(dtype), tuple(shape)).view.retyped(dtype)


def broadcast_shape(*shapes: Shape) -> Shape:
    if len(set(shapes)) == 1:
        return shapes[0]
    rank = max(map(len, shapes))
    extents = zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True)
    return tuple(next((extent for extent in axis if extent != 1), 1) for axis in extents)


def _traced(
    formula: Formula, operands: Sequence[View], result_type: DType | None = None
) -> tuple[Expr, list[View], tuple[Shape, ...]]:
    """The expression, its operands at their common shape, and their starts."""
    space = broadcast_shape(*(view.shape for view in operands))
    views = [view.retyped(carrier(view.dtype)).broadcast(space) for view in operands]
    return trace(formula, [view.dtype for view in views], result_type), views, ((0,) * len(space),) * len(views)


def mapped(formula: Formula, dtype: DType, *operands: View) -> View:
    """`formula` at each index, read as `dtype`. It gets each operand as its carrier."""
    expr, views, starts = _traced(formula, operands, carrier(dtype))
    return kernel(Map(expr, views[0].shape, starts), views, dtype, views[0].shape)


def summed(formula: Formula, operands: Sequence[View], axes: Sequence[int] | None) -> View:
    """The sum of `formula` over `axes`, or over all, with the terms never stored."""
    expr, views, starts = _traced(formula, operands)
    rank = views[0].rank
    dropped = list(range(rank)) if axes is None else [axis % rank for axis in axes]
    kept = [axis for axis in range(rank) if axis not in dropped]
    views = [view.transpose(kept + dropped) for view in views]
    space = views[0].shape
    return kernel(Reduce(expr, space, starts, len(kept)), views, expr[-1].dtype, space[: len(kept)])


@lru_cache(maxsize=256)
def _traced_pass(formula: Reusable[StoredAndSummed], types: tuple[DType, ...]) -> tuple[Expr, Positions, Positions]:
    stored, sums = formula(*loads(types))
    expr, positions = flattened([*stored, *sums])
    return expr, positions[: len(stored)], positions[len(stored) :]


def stored_and_summed(formula: Reusable[StoredAndSummed], operands: Sequence[View]) -> tuple[list[View], View]:
    """From one pass over vectors: a vector for each of the formula's stored terms, and one of its sums."""
    (n,) = space = broadcast_shape(*(view.shape for view in operands))
    views = [view.retyped(carrier(view.dtype)).broadcast(space) for view in operands]
    expr, stored, sums = _traced_pass(formula, tuple(view.dtype for view in views))
    primitive = MapReduce(expr, space, ((0,),) * len(views), stored, sums)
    out = kernel(primitive, views, expr[sums[0]].dtype, [len(stored) * n + len(sums)])
    return [out.slice(at * n, (at + 1) * n) for at in range(len(stored))], out.slice(len(stored) * n, out.size)


def failure_of(formula: Formula, *operands: View) -> View:
    """The lowest row-major index at which `formula` is false."""
    expr, views, starts = _traced(formula, operands)
    return kernel(Require(expr, views[0].shape, starts), views, UINT64, ())


def _one_operation(op: Opcode, dtype: DType, operands: Sequence[Operand]) -> tuple[Formula, list[View]]:
    numbers = tuple(None if isinstance(operand, View) else operand for operand in operands)
    return Reusable(_applied, (op, dtype, numbers)), [operand for operand in operands if isinstance(operand, View)]


def _applied(op: Opcode, dtype: DType, numbers: Sequence[int | None], *terms: Term) -> Term:
    """The terms stand where no number does. A number has the last term's type, or for `select`, the result's."""
    loads, kind = iter(terms), carrier(dtype) if op == "select" else terms[-1].dtype
    args = (next(loads) if number is None else Term("const", kind, (), number) for number in numbers)
    return Term(op, carrier(dtype), tuple(args))


def elementwise(op: Opcode, dtype: DType, *operands: Operand) -> View:
    formula, views = _one_operation(op, dtype, operands)
    return mapped(formula, dtype, *views)


def first_failure(op: Opcode, a: View, b: Operand) -> View:
    formula, views = _one_operation(op, BIT, (a, b))
    return failure_of(formula, *views)


def iota(count: int) -> View:
    """The `uint64` numbers below `count`."""
    if count <= _LISTED:
        return listed(UINT64, range(count))
    blocks = iota(-(-count // _LISTED)).unsqueeze(1)
    table = mapped(lambda high, low: (high << (_LISTED.bit_length() - 1)) | low, UINT64, blocks, iota(_LISTED))
    return table.reshaped([table.size]).slice(0, count)
