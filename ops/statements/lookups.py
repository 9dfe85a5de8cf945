"""Showing that entries occur in tables, by logUp (Haböck, ePrint 2022/1530), with all lookups of a proof pooled.

The sum of 1 / (g - entry) must equal that of count / (g - row) over the tables' rows. The counts are committed before
g is drawn. This needs a characteristic above the number of entries, so no binary field has it.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import chain, pairwise
from typing import NamedTuple

from ...engine.base.errors import Fault
from ...engine.graph import algebra, layout
from ...engine.graph.node import Node, Origin, View, scope
from ...engine.graph.primitives import Host
from ...engine.types.dtypes import UINT8, UINT32, DType
from ..multilinear import flat_table, log2, ones, variable_count
from ..rules import embeds
from ..stacking import on_block, placed, stack_blocks
from . import fractions, tables
from .equation import Equation
from .tables import Public, Table
from .weights import Weights

_MOST_TERMS = 1 << 27
# A tree is in memory all at once, and is padded to a power of two. So a large pool has up to 7 trees of entries.
# Each tree adds 32 to the degree of the check `lookup`, and with the tables' that is the most that can be hidden.
_TREES, _LEAST_ROOM = 7, 1 << 23
# A lookup with this much padding is cut into pieces. For less, planning the pieces takes longer than they save.
_MOST_PADDING = 1 << 17


class Entries(NamedTuple):
    """An integer key for each entry and, unless only keys are looked up, a row along one more axis."""

    keys: Table
    rows: Table | None = None


class Lookup(NamedTuple):
    """`positions` are the prover's: where each entry is in the table, as `uint32`."""

    entries: Entries
    table: Entries
    positions: View
    origin: Origin


class Pool(NamedTuple):
    """Lookups that share their challenges, and for each of their tables how often each row is hit."""

    lookups: Sequence[Lookup]
    counts: dict[Entries, Table]
    security: int


def _leaves(entries: Entries) -> int:
    return 1 << variable_count(entries.keys.values)


def _pieces(lookup: Lookup) -> Iterator[Lookup]:
    """Cuts the axis that padding lengthens most, after the greatest power of two that it holds."""
    keys, rows = lookup.entries
    if _leaves(lookup.entries) - keys.size < _MOST_PADDING:
        yield lookup
        return
    axis = min(range(keys.rank), key=lambda axis: keys.shape[axis] / (1 << log2(keys.shape[axis])))
    extent = keys.shape[axis]
    for start, stop in pairwise([0, 1 << log2(extent) - 1, extent]):
        entries = Entries(tables.sliced(keys, axis, start, stop), rows and tables.sliced(rows, axis, start, stop))
        yield from _pieces(lookup._replace(entries=entries, positions=lookup.positions.slice(start, stop, axis)))


def _trees(lookups: Sequence[Lookup]) -> list[list[Lookup]]:
    """The largest first. Their sizes are powers of two, so only the last tree has room left."""
    room = max(_LEAST_ROOM, 1 << log2(sum(_leaves(lookup.entries) for lookup in lookups) // _TREES + 1))
    trees: list[list[Lookup]] = []
    used = room
    for lookup in sorted(lookups, key=lambda lookup: -_leaves(lookup.entries)):
        if used >= room:
            trees.append([])
            used = 0
        trees[-1].append(lookup)
        used += _leaves(lookup.entries)
    return trees


def pooled(lookups: Sequence[Lookup], field: DType, security: int, commit: Callable[[View], Table]) -> Iterator[Pool]:
    """In their order, as many to a pool as its error allows. Padding at most doubles either side."""
    room = min(_MOST_TERMS, field.characteristic - 1, field.order >> security + 1)
    groups: list[list[Lookup]] = []
    used, seen = 0, set[Entries]()
    for lookup in chain.from_iterable(map(_pieces, lookups)):
        needed = _leaves(lookup.entries) + (0 if lookup.table in seen else _leaves(lookup.table))
        if not groups or used + needed > room:
            groups.append([])
            used, seen, needed = 0, set(), _leaves(lookup.entries) + _leaves(lookup.table)
        groups[-1].append(lookup)
        used += needed
        seen.add(lookup.table)
    for group in groups:
        hits: dict[Entries, list[View]] = {}
        for lookup in group:
            hits.setdefault(lookup.table, []).append(layout.flatten(lookup.positions))
        yield Pool(group, {table: commit(_counts(hits[table], table.keys)) for table in hits}, security)


def _counts(positions: Sequence[View], keys: Table) -> View:
    counts = Node(Host("count", "count_positions"), tuple(positions), UINT32, keys.shape).view
    return counts if embeds(UINT32, keys.field) else algebra.embed(counts, keys.field)


def prove(equation: Equation, pool: Pool) -> None:
    channel, field = equation.channel, equation.field
    tags = dict(zip(pool.counts, range(len(pool.counts)), strict=True))
    width = max(table.rows.shape[-1] if table.rows else 0 for table in tags)
    # The point g, then a shift for each table and a weight for each column, which make different entries differ.
    drawn = channel.challenge(field, [1 + len(tags) + width])
    shifts, columns = drawn.slice(1, 1 + len(tags)), drawn.slice(1 + len(tags), drawn.size)

    def compressed(entries: Entries, table: Entries) -> Table:
        value = entries.keys + Public(entries.keys.field, shifts.at(tags[table]), None)
        return (
            value + tables.weighted(entries.rows, columns.slice(0, entries.rows.shape[-1])) if entries.rows else value
        )

    def once(keys: Table) -> Table:
        return tables.broadcast(Public(keys.field, ones(UINT8), None), keys.shape)

    sums, left_terms = [], 0
    for tree in _trees(pool.lookups):
        looked_up = [(once(lookup.entries.keys), compressed(lookup.entries, lookup.table)) for lookup in tree]
        with scope("entries"):
            total, terms = _sum(equation, looked_up, drawn.at(0))
        sums.append(total)
        left_terms += terms
    left = reduce(fractions.Layer.plus, sums)
    with scope("tables"):
        right, right_terms = _sum(equation, [(pool.counts[t], compressed(t, t)) for t in tags], drawn.at(0))
    crossed = algebra.mul(left.numerators, right.denominators), algebra.mul(right.numerators, left.denominators)
    channel.check(*crossed, "lookup", "a value is out of its range, or is not in its table")
    terms = left_terms + right_terms
    if left_terms >= field.characteristic or terms << pool.security > field.order:
        hint = "split the tensor over several nodes, or ask for less `security`"
        raise Fault(f"one lookup of {terms} terms is too large for {pool.security} bits in {field}", hint=hint)
    channel.note_security(math.log2(field.order / terms))


def _sum(equation: Equation, parts: Sequence[tuple[Table, Table]], point: View) -> tuple[fractions.Layer, int]:
    """The sum of numerator / (point - value) over those tables, and its number of terms. Padding adds 0 / point."""
    variables, blocks = stack_blocks([variable_count(numerators.values) for numerators, _ in parts])
    numerators, values = (
        layout.pad(placed([flat_table(part[side].values) for part in parts], blocks), [1 << variables])
        for side in (0, 1)
    )
    summed = fractions.prove_sum(equation.channel, fractions.Layer(numerators, algebra.sub(point, values)))

    claims: tuple[list[tuple[Table, Weights]], ...] = ([], [])
    for part, block in zip(parts, blocks, strict=True):
        weights = Weights.at_point(*on_block(summed.point, block), part[0].shape)
        for claim, table in zip(claims, part, strict=True):
            claim.append((table, weights))
    equation.claim(claims, layout.stack([summed.values.at(0), algebra.sub(point, summed.values.at(1))]))
    return summed.total, 1 << variables
