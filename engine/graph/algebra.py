"""Field arithmetic, with broadcasting.

A bit embeds in any binary field, an integer in a prime field, and both those in the prime field's extension.
"""

from collections.abc import Sequence
from functools import reduce

from ..types.dtypes import BIT, CARRIERS, UINT8, UINT16, UINT32, DType, Kind
from .formula import Formula, Reusable, Term
from .layout import dense, join, pad, regroup, reshape, split
from .loops import Operand, elementwise, kernel, mapped, summed
from .node import View
from .primitives import Hash, SelectBits, SelectElements


def unsigned_pattern(x: View) -> View:
    """Each element's bit pattern, in an unsigned type of at least a byte."""
    if x.dtype.bit_width >= 8:
        return x.retyped(CARRIERS[x.dtype.bit_width])
    return join(pad(split(x, BIT), [*x.shape, 8]), UINT8)


def loadable(x: View) -> View:
    return unsigned_pattern(x) if x.dtype.bit_width in (2, 4) else x


def embedded(term: Term, source: DType, target: DType) -> Term:
    if source.kind is not Kind.SIGNED:
        return term.to(target)
    sign = 1 << source.bit_width - 1
    return (term ^ sign).to(target) - sign


def embed(x: View, dtype: DType) -> View:
    """The same values in a field or an unsigned type. A negative one wraps around, and one that is too wide is cut."""
    return x if x.dtype is dtype else mapped(Reusable(_embedding, (x.dtype, dtype)), dtype, loadable(x))


def _embedding(source: DType, target: DType, term: Term) -> Term:
    return embedded(term, source, target)


def common_field(a: View, b: View) -> DType:
    """The field of one operand, in which the other embeds."""
    is_smaller = not a.dtype.is_field or a.dtype is BIT or a.dtype is b.dtype.base
    return b.dtype if is_smaller else a.dtype


def _in_field(operation: Formula, a: View, b: Operand) -> View:
    if isinstance(b, int):
        return mapped(Reusable(_with_number, (operation, b)), a.dtype, a)
    field = common_field(a, b)
    return mapped(Reusable(_converted, (operation, field)), field, a, b)


def _with_number(operation: Formula, number: int, x: Term) -> Term:
    return operation(x, number)


def _converted(operation: Formula, field: DType, x: Term, y: Term) -> Term:
    return operation(x.to(field), y.to(field))


def add(a: View, b: Operand) -> View:
    return _in_field(Term.__add__, a, b)


def sub(a: View, b: Operand) -> View:
    return _in_field(Term.__sub__, a, b)


def neg(x: View) -> View:
    return x if x.dtype.is_binary_field else mapped(Term.__neg__, x.dtype, x)


def _product(a: View, b: View, field: DType) -> Formula:
    return Reusable(_multiplied, (a.dtype, b.dtype, field))


def _multiplied(left: DType, right: DType, field: DType, x: Term, y: Term) -> Term:
    if field is not BIT and BIT in (left, right):
        return y.where(x, 0) if left is BIT else x.where(y, 0)
    return embedded(x, left, field) * embedded(y, right, field)


def mul(a: View, b: Operand) -> View:
    if isinstance(b, int):
        return _in_field(Term.__mul__, a, b)
    return mapped(_product(a, b, common_field(a, b)), common_field(a, b), loadable(a), loadable(b))


def inv(x: View) -> View:
    return x if x.dtype is BIT else elementwise("inv", x.dtype, x)


def total(x: View, axes: Sequence[int] | None = None) -> View:
    return summed(lambda term: term, [x], axes)


def dot(a: View, b: View, axes: Sequence[int] | None = None, field: DType | None = None) -> View:
    """The sum of `a * b` over `axes`, or over all. An integer operand is never stored at the field's width."""
    field = field or common_field(a, b)
    if not field.base or a.dtype is b.dtype is field:
        return summed(_product(a, b, field), [loadable(a), loadable(b)], axes)
    if field not in (a.dtype, b.dtype):
        return embed(dot(a, b, axes, field.base), field)
    # Each coefficient is a sum of products in the base field, for which backends have tuned kernels.
    rank = max(a.rank, b.rank)
    summed_axes = range(rank) if axes is None else [axis % rank for axis in axes]
    a, b = (split(x, field.base) if x.dtype is field else x.unsqueeze(-1) for x in (a, b))
    return join(dot(a, b, summed_axes, field.base), field)


def residue(words: View, field: DType) -> View:
    """`uint32 [..., k]` to `[...]`: each row, as a little-endian integer, modulo the prime field's order."""
    piece = next(kind for kind in (UINT32, UINT16, UINT8, BIT) if 1 << kind.bit_width <= field.modulus)
    pieces = regroup(words, piece)

    def horner(*highest_first: Term) -> Term:
        return reduce(lambda high, low: high * (1 << piece.bit_width) + low, (t.to(field) for t in highest_first))

    return mapped(horner, field, *(pieces.at(number, -1) for number in reversed(range(pieces.shape[-1]))))


def select_bits(selectors: View, values: View) -> View:
    """`uint8 [..., k]` and `[8k]` to `[...]`: the sum of the values at each row's set bits."""
    *batch, width = selectors.shape
    rows = reshape(selectors, [selectors.size // width, width])
    return kernel(SelectBits(), [rows, dense(values)], values.dtype, [rows.shape[0]]).reshaped(batch)


def select_elements(selectors: View, values: View) -> View:
    """`uint8 [n, k]` and `[n, N]` to `[N, 8k]`: for each bit, the sum of the values whose selector has it set."""
    shape = [values.shape[1], 8 * selectors.shape[1]]
    return kernel(SelectElements(), [dense(selectors), dense(values)], values.dtype, shape)


def sha256(rows: View, suffix: bytes = b"") -> View:
    """`uint8 [n, k]` to `uint8 [n, 32]`."""
    return kernel(Hash(suffix), [dense(rows)], UINT8, [rows.shape[0], 32])
