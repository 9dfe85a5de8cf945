"""The dispatches of `map`, `reduce` and `require`: for each piece of the space, each stage of the expression."""

from collections.abc import Iterator, Sequence
from math import prod

from ...engine.graph import primitives
from ...engine.graph.extensions import lowered
from ...engine.graph.node import Node
from ..common.parameters import is_modular
from .cost import Cost
from .dispatch import WORD_MASK, Call, Dispatch, Limits, Scratch, ceil_div, clamp, fill
from .expression import cells_per_slot, evaluator
from .source import CELL_BYTES, cells_per_value, element_declarations, shader, shader_file
from .space import Piece, merged_axes, pieces
from .stages import OPERATIONS_PER_INDEX, Stage, cut_into_stages
from .sums import BUSY_INVOCATIONS, MAX_TERMS_EACH, Sharing, field_declarations, sum_totals


class LoopKernel:
    """Scratch holds the slots of the stages, and then the totals of the lanes of sums modulo a prime."""

    def __init__(self, node: Node, loop: primitives.Loop, limits: Limits) -> None:
        loop = lowered(loop)
        self._node, self._loop, self._limits = node, loop, limits
        self._stages, slots = cut_into_stages(loop.expr, node.inputs, limits, {len(loop.expr) - 1: Cost()})
        kept = loop.kept if isinstance(loop, primitives.Reduce) else len(loop.space)
        self._terms = prod(loop.space[kept:])
        self._axes = merged_axes(loop, node.inputs, kept)
        # How often one invocation may evaluate the last stage.
        self._evaluations = max(1, limits.loop_iterations // (self._stages[-1].cost.iterations + 1))
        self._sums_in_field = self._terms > 1 and is_modular(node.dtype)

        spill_cells, total_cells = slots * cells_per_slot(loop.expr), cells_per_value(loop.expr[-1].dtype)
        piece_size = limits.indices
        if slots:
            piece_size = clamp(limits.spill_bytes // (CELL_BYTES * spill_cells), 1, piece_size)
        if self._sums_in_field:
            # Rounding the lanes up can double the totals.
            totals = limits.spill_bytes // (2 * CELL_BYTES * total_cells)
            piece_size = clamp(totals * min(MAX_TERMS_EACH, self._evaluations), 1, piece_size)
        self._pieces = list(pieces(self._axes, piece_size))
        self._first_total_cell = cells = spill_cells * min(piece_size, prod(loop.space))
        if self._sums_in_field:
            shared = [sharing.invocations for sharing in map(self._share, self._pieces) if sharing.lanes > 1]
            cells += total_cells * max(shared, default=1)
        self.scratch_bytes = CELL_BYTES * cells

    def dispatches(self) -> Iterator[Dispatch]:
        per_word = 32 // self._node.dtype.bit_width
        if isinstance(self._loop, primitives.Require):
            yield from fill(self._node, WORD_MASK, self._limits)
            finish = self._test
        elif self._terms == 1 and (per_word <= 1 or (len(self._pieces) == 1 and per_word <= self._evaluations)):
            finish = self._store
        else:
            # A map too, as sums of one term, if one invocation cannot own each word of it.
            yield from fill(self._node, 0, self._limits)
            finish = self._sum_in_field if self._sums_in_field else self._xor
        for piece in self._pieces:
            for stage in self._stages[:-1]:
                if stage.saved:
                    yield from self._call(["spill"], [], piece, stage).over(range(piece.size), self._limits)
            yield from finish(piece)

    def _store(self, piece: Piece) -> Iterator[Dispatch]:
        per_word = 32 // self._node.dtype.bit_width
        if per_word <= 1:
            return self._call(["map"], [piece.first], piece, self._stages[-1]).over(range(piece.size), self._limits)
        call = self._call(["map_packed"], [piece.size], piece, self._stages[-1], per_word)
        return call.over(range(ceil_div(piece.size, per_word)), self._limits)

    def _share(self, piece: Piece) -> Sharing:
        # A piece holds either whole sums or a part of one.
        terms = min(self._terms, piece.size)
        terms_each = clamp(piece.size // BUSY_INVOCATIONS, 8, min(MAX_TERMS_EACH, terms, self._evaluations))
        adjacent = not self._axes or all(span.stride <= 2 for span in self._axes[-1].spans)
        return Sharing(piece.first // self._terms, piece.size // terms, terms, ceil_div(terms, terms_each), adjacent)

    def _xor(self, piece: Piece) -> Iterator[Dispatch]:
        sharing = self._share(piece)
        call = self._call(["xor_output", "reduce"], sharing.params, piece, self._stages[-1], sharing.terms_each)
        return call.over(range(sharing.invocations), self._limits)

    def _sum_in_field(self, piece: Piece) -> Iterator[Dispatch]:
        first = self._share(piece)
        params = [*first.params, first.terms, first.lanes, self._first_total_cell]
        call = self._call(["field_reduce"], params, piece, self._stages[-1], first.terms_each)
        yield from call.over(range(first.invocations), self._limits)
        yield from sum_totals(self._node, first, self._first_total_cell, self._limits)

    def _test(self, piece: Piece) -> Iterator[Dispatch]:
        high, low = divmod(piece.first, 2**32)
        carry = min(2**32 - low, piece.size)
        for indices, high_word in ((range(carry), high), (range(carry, piece.size), high + 1)):
            if indices:
                yield from self._call(["require"], [low, high_word], piece, self._stages[-1]).over(
                    indices, self._limits
                )

    def _call(self, files: Sequence[str], params: list[int], piece: Piece, stage: Stage, evaluations: int = 1) -> Call:
        node, expr = self._node, self._loop.expr
        output = [node] if stage is self._stages[-1] else []
        in_field = self._sums_in_field and bool(output)
        scratch = [Scratch(node)] if stage.restored or stage.saved or in_field else []
        totals_type = node.dtype if in_field else None
        code = evaluator(expr, node.inputs, self._axes, stage, piece, 1 + len(output), totals_type=totals_type)
        declarations = [element_declarations(each.dtype) for each in output]
        if in_field:
            declarations.append(field_declarations(expr[-1].dtype))
        source = shader(*declarations, code.source, *map(shader_file, files))
        # `operands` starts at a multiple of four words, counted from `first` and `end`.
        alignment = [0] * (-(2 + len(params)) % 4)
        operations = evaluations * (stage.cost.operations + OPERATIONS_PER_INDEX)
        return Call(source, (*output, *scratch), code.reads, [*params, *alignment, *code.words], operations)
