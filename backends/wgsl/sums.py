"""How invocations share sums, and the passes that add up their totals where no atomic operation does."""

from collections.abc import Iterator
from typing import NamedTuple

from ...engine.graph.node import Node
from ...engine.types.dtypes import DType
from ..common.parameters import is_modular
from . import primes
from .dispatch import Call, Dispatch, Limits, Scratch, ceil_div
from .source import cells_per_value, element_declarations, from_cells, shader, shader_file, to_cells, value_type

# Past this many invocations, each takes more terms of a sum, which makes for fewer atomic operations and totals.
BUSY_INVOCATIONS = 2**15
MAX_TERMS_EACH = 64

_MAX_TOTALS_EACH = 32
_OPERATIONS_PER_TOTAL = 200


class Sharing(NamedTuple):
    """`lanes` invocations share each of `sums` sums of `terms` terms."""

    first_sum: int
    sums: int
    terms: int
    lanes: int
    terms_are_adjacent: bool

    @property
    def invocations(self) -> int:
        return self.sums * self.lanes

    @property
    def terms_each(self) -> int:
        return ceil_div(self.terms, self.lanes)

    @property
    def params(self) -> list[int]:
        # Neighbouring invocations should read neighbouring elements.
        sum_period, lane_period = (self.lanes, 1) if self.terms_are_adjacent else (1, self.sums)
        return [self.first_sum, self.sums, sum_period, self.lanes, lane_period, self.terms]

    def later_passes(self, limits: Limits) -> Iterator["Sharing"]:
        """Each sums the totals of the lanes before it, in place, until one lane is left."""
        lanes, each = self.lanes, max(2, min(_MAX_TOTALS_EACH, limits.loop_iterations - 1))
        while lanes > 1:
            terms, lanes = lanes, ceil_div(lanes, each)
            yield Sharing(self.first_sum, self.sums, terms, lanes, terms_are_adjacent=True)


def sum_totals(node: Node, first: Sharing, first_total_cell: int, limits: Limits) -> Iterator[Dispatch]:
    """Adds to the output the totals that a pass shared out as `first` left in scratch, if it had several lanes."""
    parts = element_declarations(node.dtype), field_declarations(node.dtype), _totals_evaluator(node.dtype)
    source = shader(*parts, shader_file("field_reduce"))
    for later in first.later_passes(limits):
        params = [*later.params, first.lanes, first.lanes, first_total_cell]
        call = Call(source, (node, Scratch(node)), (), params, later.terms_each * _OPERATIONS_PER_TOTAL)
        yield from call.over(range(later.invocations), limits)


def field_declarations(dtype: DType) -> str:
    """What `field_reduce.wgsl` needs, besides an evaluator and the field's library."""
    stores = " ".join(f"scratch[cell + {i}u] = {part};" for i, part in enumerate(to_cells(dtype, "total")))
    added = primes.sum_of(dtype, "a", "b") if is_modular(dtype) else "a ^ b"
    return (
        f"const CELLS = {cells_per_value(dtype)}u;\n"
        f"fn field_add(a: Element, b: Element) -> Element {{ return {added}; }}\n"
        f"fn save_total(cell: u32, total: {value_type(dtype)}) {{ {stores} }}"
    )


def _totals_evaluator(dtype: DType) -> str:
    """The evaluator of a later pass, whose terms are the totals in scratch."""
    cells = [f"scratch[p.first_total_cell + index * CELLS + {i}u]" for i in range(cells_per_value(dtype))]
    library = "\n".join(primes.library(dtype).sources) if is_modular(dtype) else ""
    return (
        f"{library}\n"
        "alias Operands = u32;\n"
        "@group(0) @binding(2) var<storage, read_write> scratch: array<vec4u>;\n"
        f"fn evaluate(index: u32) -> {value_type(dtype)} {{ return {from_cells(cells)}; }}"
    )
