"""What fixed-point models need beyond exact arithmetic: positions, roots, and real functions by table."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ..engine.base.errors import Rejected
from ..engine.graph import layout
from ..engine.graph.formula import Term
from ..engine.graph.loops import constant, first_failure, iota
from ..engine.graph.node import View
from ..engine.language.op import Attribute, Expanding, Typing, known
from ..engine.types.bounds import Bounded, Bounds, bounds_of, is_number
from ..engine.types.descriptor import Descriptor
from ..engine.types.dtypes import BIT, DTYPES, UINT32
from ..engine.types.symbolic import Dim
from . import exact
from .exact import INT64
from .integers import GROUP, term_count
from .real_functions import FUNCTIONS
from .registry import op
from .rules import expect
from .statements import encodings, gadgets, tables
from .statements.gathering import look_up
from .statements.lookups import Entries
from .statements.proving import Proving
from .statements.tables import Public, Table

_INT32 = DTYPES["int32"]
_TABLE_BITS, _MAX_SCALE = 18, 63


@op(GROUP, length=Attribute("integer", "From 0 up."))
def arange(_: Typing, *, length: Dim) -> Descriptor:
    """The numbers from 0 to below `length`, as `int64`."""
    expect(not isinstance(length, int) or length >= 0, "length", "0 or more", length)
    return Bounded(INT64, [length], Bounds(0, max(term_count([length]) - 1, 0)))


arange.expansion(lambda _, length: iota(length).retyped(INT64))


def _root_bits(x: Bounds) -> int:
    return (max(x.high, 0).bit_length() + 1) // 2


@op(GROUP)
def isqrt(_: Typing, x: Descriptor) -> Descriptor:
    """The square root, rounded down, as `int64`. An x below 0 is a false statement."""
    expect(is_number(x.dtype) and bounds_of(x).fits(INT64), "x", "integers that fit int64", x)
    return Bounded(INT64, x.extents, Bounds(0, (1 << _root_bits(bounds_of(x))) - 1))


@isqrt.expansion
def _isqrt(expanding: Expanding, x: View) -> View:
    bounds = bounds_of(expanding.operand_types[0])
    if bounds.low < 0:
        failure = first_failure("eq", exact.on_words(exact.is_negative, BIT, x), 0)
        expanding.require(failure, x.shape, Rejected, "the statement is false: a value is below 0")

    def bit_by_bit(rest: Term) -> Term:
        root = rest.constant(0)
        for place in reversed(range(_root_bits(bounds))):
            growth = root << place + 1 | 1 << 2 * place
            is_short = rest < growth
            rest, root = rest.where(is_short, rest - growth), root.where(is_short, root | 1 << place)
        return root

    return exact.on_words(bit_by_bit, INT64, x)


@isqrt.proof_rule(computes=True, reach=lambda x: 8 * (x.magnitude + 1))
def _isqrt_rule(proving: Proving, x: Table) -> Table:
    return gadgets.square_root(proving.system, x, proving.result, bounds_of(proving.result_type))


@lru_cache(maxsize=128)
def _entries(function: str, scale_bits: int, result_bits: int, domain: Bounds) -> NDArray[np.int32]:
    reals = FUNCTIONS[function](np.ldexp(np.arange(domain.low, domain.high + 1, dtype=np.float64), -scale_bits))
    return np.clip(np.rint(np.ldexp(reals, result_bits)), *_INT32.bounds).astype("<i4")


@op(
    GROUP,
    function=Attribute("choice", "`exp_minus` is e^-x, and `log` takes values above 0.", tuple(FUNCTIONS)),
    scale_bits=Attribute("integer", "The bits of x after the binary point."),
    result_bits=Attribute("integer", "Those of the result."),
)
def tabulate(_: Typing, x: Descriptor, *, function: str, scale_bits: Dim, result_bits: Dim) -> Descriptor:
    """`function(x / 2^scale_bits) * 2^result_bits`, rounded to `int32`.

    It is read from a table with a row for each value within x's bounds, of which there may be 2^18. The table is
    [the same on every machine](rules.md#the-functions-of-tabulate).
    """
    expect(x.dtype.is_integer, "x", "integers", x)
    domain, hint = bounds_of(x), "`rescale` and `narrow` it first"
    is_small = domain.span >> _TABLE_BITS == 0 and domain.fits(_INT32)
    expect(is_small, "x", f"at most 2^{_TABLE_BITS} values, within int32", f"values from {domain}", hint)
    expect(function != "log" or domain.low > 0, "x", "values above 0", f"values from {domain}", "take maximum(x, 1)")
    for at, bits in (("scale_bits", scale_bits), ("result_bits", result_bits)):
        expect(abs(known(bits)) <= _MAX_SCALE, at, f"{-_MAX_SCALE} to {_MAX_SCALE}", bits)
    entries = _entries(function, known(scale_bits), known(result_bits), domain)
    return Bounded(_INT32, x.extents, Bounds(int(entries.min()), int(entries.max())))


def _table(function: str, scale_bits: int, result_bits: int, domain: Bounds) -> View:
    return constant(_INT32, [domain.span + 1], _entries(function, scale_bits, result_bits, domain).tobytes())


@tabulate.expansion
def _tabulate(expanding: Expanding, x: View, *, function: str, scale_bits: int, result_bits: int) -> View:
    domain = bounds_of(expanding.operand_types[0])
    rows = exact.on_words(lambda value: value - exact.word(domain.low), UINT32, x)
    return layout.gather(_table(function, scale_bits, result_bits, domain), rows)


@tabulate.proof_rule(computes=True)
def _tabulate_rule(proving: Proving, x: Table, *, function: str, scale_bits: int, result_bits: int) -> Table:
    """Nodes with the same table share its counts."""
    system, domain = proving.system, bounds_of(proving.types[0])
    recipe = (function, scale_bits, result_bits, domain)
    if recipe not in system.gathered:
        numbers = exact.on_words(lambda row: row + exact.word(domain.low), INT64, iota(domain.span + 1))
        keys = Public(system.field, encodings.encoded(numbers, domain, system.field), domain)
        system.gathered[recipe] = Entries(
            keys, encodings.public(_table(*recipe).unsqueeze(1), proving.result_type, system.field)
        )
    found = encodings.advice(system, proving.result, bounds_of(proving.result_type))
    look_up(system, Entries(x, tables.unsqueezed(found, -1)), system.gathered[recipe], domain)
    return found
