"""Pieces, pools and trees, and the sums of their fractions."""

from math import prod

from ..general.code import Stack
from ..general.equation import variables
from ..general.tables import Listed, at_point, sliced
from ..statement import log2
from .rules import Rows


def size(rows):
    return 2 ** variables(rows.keys.shape)


def pieces(entries):
    shape = entries.keys.shape
    if size(entries) - prod(shape) < 2**17:
        return [entries]
    axis = min(range(len(shape)), key=lambda axis: shape[axis] / 2 ** log2(shape[axis]))
    half = 2 ** log2(shape[axis]) // 2
    parts = [Rows(*(x and sliced(x, axis, *ends) for x in entries)) for ends in [(0, half), (half, shape[axis])]]
    return [piece for part in parts for piece in pieces(part)]


def pooled(lookups, tables, limit):
    """Each pool's lookups, with the names of their tables."""
    pools = []
    for entries, name in lookups:
        for piece in pieces(entries):
            grown = [*pools[-1], (piece, name)] if pools else []
            terms = sum(size(own) for own, _ in grown) + sum(size(tables[own]) for own in {own for _, own in grown})
            if pools and terms <= limit:
                pools[-1] = grown
            else:
                pools.append([(piece, name)])
    return pools


def trees(lookups):
    full, found = max(2 ** (sum(size(entries) for entries, _ in lookups) // 7).bit_length(), 2**23), [[]]
    for lookup in sorted(lookups, key=lambda lookup: -size(lookup[0])):
        if sum(size(entries) for entries, _ in found[-1]) >= full:
            found.append([])
        found[-1].append(lookup)
    return found


class Pool:
    """It adds its counts to the system's advice."""

    def __init__(self, system, lookups):
        self.lookups, self.system = lookups, system
        self.tables = {name: system.tables[name] for _, name in lookups}
        self.counts = {name: system.committed(table.keys.shape) for name, table in self.tables.items()}

    def verify(self, verifier):
        field, columns = (
            verifier.field,
            max(table.rows.shape[-1] if table.rows else 0 for table in self.tables.values()),
        )
        self.g, *drawn = verifier.challenges(1 + len(self.tables) + columns)
        self.shifts, self.columns = dict(zip(self.tables, drawn, strict=False)), drawn[len(self.tables) :]
        entries = []
        for tree in trees(self.lookups):
            entries += self.tree(verifier, [(rows, name, None) for rows, name in tree])
        rows = self.tree(verifier, [(table, name, self.counts[name]) for name, table in self.tables.items()])
        (p, q), (table_p, table_q) = added(field, entries), added(field, rows)
        crosswise = field.multiply(p, table_q), field.multiply(table_p, q)
        verifier.require(field, *crosswise, "lookup", degree=len(entries) + len(rows))

    def tree(self, verifier, blocks):
        """The fractions of its first layer. A block is rows, the name of their table, and their counts or None."""
        field, stack = verifier.field, Stack([variables(rows.keys.shape) for rows, _, _ in blocks])
        count = 2 ** min(stack.variables, 5)
        first = verifier.elements(2 * count)
        point = verifier.challenges(log2(count))
        p, q = verifier.value_at(first[:count], point), verifier.value_at(first[count:], point)
        while len(point) < stack.variables:
            point, p, q = layer(verifier, point, p, q)

        numerators, values = [], []
        for number, (rows, name, counts) in enumerate(blocks):
            (share, own), shape = verifier.on_block(point, stack, number), rows.keys.shape
            factors, ones = at_point(own, shape, stack), self.system.ones(shape)
            numerators.append((counts or ones, share, factors))
            values += [(rows.keys, share, factors), (ones, field.multiply(share, self.shifts[name]), factors)]
            if rows.rows:
                values.append((rows.rows, share, (*factors, Listed(self.columns[: rows.rows.shape[-1]], source=self))))
        for_numerators, for_values = verifier.challenges(2)
        verifier.enter(for_numerators, numerators, p)
        verifier.enter(for_values, values, field.subtract(self.g, q))
        return list(zip(first[:count], first[count:], strict=True))


def added(field, fractions):
    p, q = 0, 1
    for numerator, denominator in fractions:
        p, q = field.dot([p, numerator], [denominator, q]), field.multiply(q, denominator)
    return p, q


def layer(verifier, z, p, q):
    """From p and q at z, to a point of the layer below and its values there."""
    field, (mix,) = verifier.field, verifier.challenges(1)
    point, claim = verifier.rounds_under_eq(field.dot([p, q], [1, mix]), z[:-4])
    sent = verifier.elements(64)
    m, p1, q0, q1 = (sent[start : start + 16] for start in range(0, 64, 16))
    terms = [field.dot([m[i], p1[i]], [q1[i], q0[i]]) for i in range(16)]
    verifier.require(field, verifier.value_at(terms, z[-4:]), claim, "fractions", degree=2)
    last = verifier.challenges(5)
    p0 = field.differences(m, field.scale(mix, q0))
    return point + last, verifier.value_at(p0 + p1, last), verifier.value_at(q0 + q1, last)
