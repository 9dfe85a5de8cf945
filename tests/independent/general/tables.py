"""A statement's tables, and how weights on a linear one become weights on its operands."""

from itertools import count, zip_longest
from math import prod
from typing import NamedTuple

from ..statement import log2

_made = count()


class Run(NamedTuple):
    """Entry i, from `first` to before `stop`, is `eq(point)[i + offset]`, or 1 where the point is None.

    `draw` tells apart points that may be equal, but make different kinds.
    """

    point: tuple
    stop: int
    first: int = 0
    offset: int = 0
    draw: object = None

    def vector(self, field):
        if self.point is None:
            return [0] * self.first + [1] * (self.stop - self.first)
        return [0] * self.first + field.eq(self.point)[self.first + self.offset : self.stop + self.offset]

    def window(self, start, stop):
        first, stop = max(self.first, start), min(self.stop, stop)
        offset = 0 if self.point is None else self.offset + start
        return Run(self.point, stop - start, first - start, offset, self.draw) if first < stop else None

    def is_whole(self, extent):
        if self.point is None:
            return (self.first, self.stop, 1 << log2(extent)) == (0, extent, extent)
        return (self.first, self.offset, self.stop, 1 << len(self.point)) == (0, 0, extent, extent)


class Listed:
    """Any other weights along one axis. Two are of one kind if they are the same stretch of one `source`."""

    def __init__(self, entries, source=None, start=0):
        self.entries, self.source, self.start = entries, source or object(), start

    def __eq__(self, other):
        return isinstance(other, Listed) and vars(self) == vars(other)

    def __hash__(self):
        return hash((self.source, self.start))

    def vector(self, field):
        return self.entries

    def window(self, start, stop):
        if not (kept := self.entries[max(start, 0) : max(stop, 0)]):
            return None
        return Listed([0] * -start + kept) if start < 0 else Listed(kept, self.source, self.start + start)

    def is_whole(self, extent):
        return False


def ones(extent):
    return Run(None, extent)


SINGLE = ones(1)


def by_axis(point, shape):
    ends = [sum(map(log2, shape[axis:])) for axis in range(len(shape) + 1)]
    return [tuple(point[ends[axis + 1] : ends[axis]]) for axis in range(len(shape))]


def at_point(point, shape, draw=None):
    return tuple(Run(own, extent, draw=draw) for own, extent in zip(by_axis(point, shape), shape, strict=True))


def spelt_out(field, factors, shape):
    entries = [1]
    for factor, extent in zip(factors, shape, strict=True):
        vector = factor.vector(field)
        entries = [x for entry in entries for x in field.scale(entry, vector) + [0] * (extent - len(vector))]
    return entries


def times_sum(field, c, factor):
    vector = factor.vector(field)
    return field.multiply(c, field.dot(vector, [1] * len(vector)))


class Table:
    """A committed table, unless it has one of these.

    A linear one has `pull(field, c, factors)`, which gives the operands' weights, each as (table, c, factors). A public
    one has its `entries`, and a product its two `operands`.
    """

    def __init__(self, shape, pull=None, entries=None, operands=None):
        self.shape, self.made = tuple(shape), next(_made)
        self.pull, self.entries, self.operands = pull, entries, operands


def public(data, *leading):
    bits = [byte >> place & 1 for byte in data for place in range(8)]
    return Table([*leading, len(data) // prod(leading), 8], entries=bits)


def _replaced(items, axis, *new):
    return (*items[:axis], *new, *items[axis + 1 :])


def common_shape(*tables):
    columns = zip_longest(*(reversed(x.shape) for x in tables), fillvalue=1)
    return tuple(max(extents) if all(extents) else 0 for extents in columns)[::-1]


def combination(*terms):
    """Each term is an integer and a table. They broadcast."""
    shape = common_shape(*(x for _, x in terms))
    terms = [(k, x if x.shape == shape else broadcast(x, shape)) for k, x in terms]

    def pull(field, c, factors):
        return [(x, field.multiply(c, k % field.characteristic), factors) for k, x in terms]

    return Table(shape, pull)


def difference(x, y):
    return combination((1, x), (-1, y))


def product_of(x, y):
    shape = common_shape(x, y)
    return Table(shape, operands=[broadcast(t, (1,) * (len(shape) - len(t.shape)) + t.shape) for t in (x, y)])


def summed(x, axes):
    def pull(field, c, factors):
        kept = iter(factors)
        return [(x, c, tuple(ones(extent) if axis in axes else next(kept) for axis, extent in enumerate(x.shape)))]

    return Table([extent for axis, extent in enumerate(x.shape) if axis not in axes], pull)


def broadcast(x, shape):
    added = len(shape) - len(x.shape)

    def pull(field, c, factors):
        for axis, factor in enumerate(factors):
            if axis < added or x.shape[axis - added] != shape[axis]:
                c, factors = times_sum(field, c, factor), _replaced(factors, axis, SINGLE)
        return [(x, c, factors[added:])]

    return Table(shape, pull)


def transposed(x, order):
    def pull(field, c, factors):
        return [(x, c, tuple(factors[order.index(axis)] for axis in range(len(order))))]

    return Table([x.shape[axis] for axis in order], pull)


def sliced(x, axis, start, stop):
    axis %= len(x.shape)

    def pull(field, c, factors):
        return [(x, c, _replaced(factors, axis, factors[axis].window(-start, stop - start)))]

    return Table(_replaced(x.shape, axis, stop - start), pull)


def entry(x, axis, index):
    axis %= len(x.shape)
    part = sliced(x, axis, index, index + 1)
    return Table(_replaced(x.shape, axis), lambda _, c, own: [(part, c, (*own[:axis], Listed([1]), *own[axis:]))])


def unsqueezed(x, axis):
    axis %= len(x.shape) + 1

    def pull(field, c, factors):
        return [(x, times_sum(field, c, factors[axis]), _replaced(factors, axis))]

    return Table((*x.shape[:axis], 1, *x.shape[axis:]), pull)


def concatenated(parts, axis):
    axis %= len(parts[0].shape)

    def pull(field, c, factors):
        start = 0
        for part in parts:
            if factor := factors[axis].window(start, start := start + part.shape[axis]):
                yield part, c, _replaced(factors, axis, factor)

    return Table(_replaced(parts[0].shape, axis, sum(part.shape[axis] for part in parts)), pull)


def _groups(old, new):
    """The shortest runs of axes that hold the same entries, as their counts."""
    while old or new:
        i, j = min(len(old), 1), min(len(new), 1)
        while prod(old[:i]) != prod(new[:j]):
            i, j = (i + 1, j) if prod(old[:i]) < prod(new[:j]) else (i, j + 1)
        yield i, j
        old, new = old[i:], new[j:]


def _merged(field, factors, shape):
    if len(shape) == 1:
        return factors[0]
    if not shape:
        return SINGLE
    outer, row = factors[0], prod(shape[1:])
    if all(isinstance(x, Run) for x in factors):
        inner = list(zip(factors[1:], shape[1:], strict=True))
        if all(x.point is None for x in factors):
            if all(x == ones(extent) for x, extent in inner):
                return Run(None, outer.stop * row, outer.first * row)
        elif all(x.point is not None for x in factors) and all(x.is_whole(n) for x, n in inner):
            point = tuple(z for factor in reversed(factors) for z in factor.point)
            return Run(point, outer.stop * row, outer.first * row, outer.offset * row, draw=object())
    return Listed(spelt_out(field, factors, shape))


def _rectangles(run, width):
    """On each side of the column where the offset wraps: the rows that it fills, and then each other row."""
    cut = -run.offset % width
    for side in filter(None, [range(cut), range(cut, width)]):
        rows = {
            row: [c for c in side if run.first <= row * width + c < run.stop] for row in range(run.stop // width + 1)
        }
        if filled := [row for row, columns in rows.items() if len(columns) == len(side)]:
            yield filled, side
        yield from (([row], columns) for row, columns in rows.items() if 0 < len(columns) < len(side))


def _split(run, shape, is_leading=True):
    """The products of runs that it is over these axes, or none if it cannot split."""
    if len(shape) == 1:
        return [(run,)]
    if shape[0] == 1 and is_leading:
        return [(SINGLE, *rest) for rest in _split(run, shape[1:])]
    width, products = prod(shape[1:]), []
    if isinstance(run, Listed) or (run.point is not None and width != 1 << log2(width)):
        return []
    high, low = (None, None) if run.point is None else (run.point[log2(width) :], run.point[: log2(width)])
    for rows, columns in _rectangles(run, width):
        row, column = divmod(rows[0] * width + columns[0] + run.offset, width)
        outer = Run(high, rows[-1] + 1, rows[0], row - rows[0], run.draw)
        inner = Run(low, columns[-1] + 1, columns[0], column - columns[0], run.draw)
        products += [(outer, *rest) for rest in _split(inner, shape[1:], False)]
    return products


def reshaped(x, shape):
    def pull(field, c, factors):
        scale, moved, old, new, rest = c, [()], x.shape, tuple(shape), factors
        for i, j in _groups(old, new):
            merged = _merged(field, rest[:j], new[:j])
            if i:
                moved = [start + end for end in _split(merged, old[:i]) for start in moved]
            else:
                scale = times_sum(field, scale, merged)
            old, new, rest = old[i:], new[j:], rest[j:]
        if 0 < len(moved) <= 8:
            return [(x, scale, own) for own in moved]
        written_out = Table(x.shape, entries=field.scale(c, spelt_out(field, factors, shape)))
        return [(product_of(x, written_out), 1, tuple(map(ones, x.shape)))]

    return x if x.shape == tuple(shape) else Table(shape, pull)


def mapped(x, axis, matrix):
    """Along that axis, entry i is the sum of x's entries under row i of the matrix. Its operand's factor is a list."""
    axis %= len(x.shape)

    def pull(field, c, factors):
        weights = factors[axis].vector(field)
        columns = zip(*matrix[: len(weights)], strict=True)
        moved = [field.dot(weights, [k % field.characteristic for k in column]) for column in columns]
        return [(x, c, _replaced(factors, axis, Listed(moved)))]

    return Table(_replaced(x.shape, axis, len(matrix)), pull)


def contracted(x, axis, factor):
    """The sum along that axis, under these weights."""
    axis %= len(x.shape)
    return Table(_replaced(x.shape, axis), lambda _, c, own: [(x, c, (*own[:axis], factor, *own[axis:]))])


def windowed(x, axis, size):
    """With no stride, dilation or pads."""

    def pull(field, c, factors):
        weights, inner = [0] * x.shape[axis], factors[-1].vector(field)
        for start, weight in enumerate(factors[axis].vector(field)):
            place = slice(start, start + len(inner))
            weights[place] = field.multiply_add(weights[place], weight, inner)
        return [(x, c, _replaced(factors[:-1], axis, Listed(weights)))]

    return Table((*_replaced(x.shape, axis, x.shape[axis] - size + 1), size), pull)
