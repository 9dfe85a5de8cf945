"""Cuts an expression into stages that each fit one shader: its code, its loops and its bindings.

Most expressions are one stage. In a longer one, values pass between stages in numbered slots of scratch, while loads
and constants are repeated in each stage that uses them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ...engine.graph.expr import Expr, Instruction
from ...engine.graph.node import Node, View
from ...engine.types.dtypes import GHASH, T5, T6, T7, DType
from ..common.parameters import is_modular
from . import primes
from .cost import Cost, total
from .dispatch import Limits
from .source import words_per_element

# Of the 8 storage buffers of a shader, one is the output and one is scratch.
MAX_SOURCES = 6
# On top of a stage's cost: finding an index's coordinates, and storing its result.
OPERATIONS_PER_INDEX = 64

_BINARY_PRODUCTS = {
    T5: Cost(code=300, operations=300),
    T6: Cost(code=350, operations=1000, iterations=4),
    T7: Cost(code=400, operations=3000, iterations=16),
    GHASH: Cost(code=400, operations=1000, iterations=4),
}
# Its weight also keeps a stage's strides and boxes within the 64 KiB of a uniform buffer.
_ACCESS = Cost(code=80, operations=40)
_SIMPLE = Cost(code=8, operations=8)


def _cost(instruction: Instruction) -> Cost:
    dtype = instruction.dtype
    match instruction.op:
        case "add" | "sub" if is_modular(dtype):
            return total(*[primes.library(dtype).sum_cost] * dtype.degree)
        case "mul" if dtype.modulus:
            return primes.library(dtype).product_cost
        case "inv" if dtype.modulus:
            return primes.library(dtype).inverse_cost
        case "mul":
            return _BINARY_PRODUCTS[dtype]
        case "inv":
            product, count = _BINARY_PRODUCTS[dtype], dtype.bit_width + 16
            return Cost(2 * product.code, count * product.operations, count * (product.iterations + 2))
        case "load":
            return _ACCESS
        case "coefficient" | "combine":  # they only rename words
            return Cost()
    return _SIMPLE


def delivery_cost(dtype: DType, stores: int, sums: int) -> Cost:
    """Of storing one value in several places, and adding it to several totals that are then stored."""
    return total(*[_ACCESS] * (stores + sums), *[_cost(Instruction("add", dtype, ()))] * sums)


@dataclass
class Stage:
    """`values` are positions in the expression, in an order that can run. `restored` and `saved` map some to slots.

    `results` are those of the wanted positions that this stage is the one to deliver.
    """

    values: list[int] = field(default_factory=list)
    restored: dict[int, int] = field(default_factory=dict)
    saved: dict[int, int] = field(default_factory=dict)
    cost: Cost = field(default_factory=Cost)
    results: list[int] = field(default_factory=list)


def binding_of(view: View) -> tuple[Node, int]:
    """Views can share a binding if they read one buffer as one type."""
    return view.source, words_per_element(view.dtype)


def cut_into_stages(
    expr: Expr, operands: Sequence[View], limits: Limits, results: Mapping[int, Cost]
) -> tuple[list[Stage], int]:
    """The stages and the number of slots. `results` has the wanted positions, and the cost of delivering each."""
    builders = [_StageBuilder(expr, operands, limits, results)]
    for position, instruction in enumerate(expr):
        if (instruction.args or position in results) and not builders[-1].take(position):
            builders.append(_StageBuilder(expr, operands, limits, results))
            builders[-1].take(position)
    stages = [builder.stage for builder in builders]
    return stages, _assign_slots(stages)


class _StageBuilder:
    def __init__(self, expr: Expr, operands: Sequence[View], limits: Limits, results: Mapping[int, Cost]) -> None:
        self._expr, self._operands, self._limits, self._results = expr, operands, limits, results
        self._present: set[int] = set()
        self._bindings: set[tuple[Node, int]] = set()
        self.stage = Stage()

    def take(self, position: int) -> bool:
        """Adds an instruction and the arguments that the stage lacks, if they fit. An empty stage takes anything."""
        expr, stage = self._expr, self.stage
        missing = [arg for arg in dict.fromkeys(expr[position].args) if arg not in self._present]
        restored = [arg for arg in missing if expr[arg].args]
        computed = [expr[at] for at in (*missing, position) if at not in restored]
        delivery = self._results.get(position, Cost())
        cost = total(stage.cost, delivery, *map(_cost, computed), *[_ACCESS] * len(restored))
        bindings = self._bindings | {binding_of(self._operands[each.value]) for each in computed if each.op == "load"}
        fits = (
            len(bindings) <= MAX_SOURCES
            and cost.code <= self._limits.stage_code
            and cost.iterations <= self._limits.loop_iterations
        )
        if stage.values and not fits:
            return False

        self._present.update([*missing, position])
        self._bindings = bindings
        stage.values += [*missing, position]
        stage.restored |= dict.fromkeys(restored, 0)  # `_assign_slots` numbers them
        stage.cost = cost
        if position in self._results:
            stage.results.append(position)
        return True


def _assign_slots(stages: Sequence[Stage]) -> int:
    last_reader = {position: stage for stage in stages for position in stage.restored}
    slots: dict[int, int] = {}
    free: list[int] = []
    count = 0
    for stage in stages:
        stage.restored = {position: slots[position] for position in stage.restored}
        # A stage saves after its last read, so it can save into the slots that it has just emptied.
        free += [slot for position, slot in stage.restored.items() if last_reader[position] is stage]
        for position in stage.values:
            if position in last_reader and position not in stage.restored:
                if not free:
                    free.append(count)
                    count += 1
                slots[position] = stage.saved[position] = free.pop()
    return count
