"""Each op's rule: the tables that it writes, and what it requires of them."""

from math import isqrt, prod
from typing import NamedTuple

from ..general import tables
from ..general.tables import Table, combination, common_shape, difference, product_of, reshaped, sliced, summed
from ..statement import log2
from .functions import tabulated
from .statement import type_bounds


class Value(NamedTuple):
    """`bounds` are those of an integer, both included."""

    table: Table
    bounds: tuple = None


class Rows(NamedTuple):
    """A lookup, or the table that it looks in: keys, and perhaps a row for each along one more axis."""

    keys: Table
    rows: Table = None


def within(inner, outer):
    return outer[0] <= inner[0] and inner[1] <= outer[1]


def spanning(operation, *bounds):
    """The bounds of an op that takes its extremes at the corners."""
    if None in bounds:
        return None
    corners = [operation(x, y) for x in bounds[0] for y in bounds[1]]
    return min(corners), max(corners)


def times(count, bounds):
    return bounds and (count * bounds[0], count * bounds[1])


class System:
    """A method that has an op's name takes its operands' values and its attributes, and gives its value."""

    def __init__(self, field):
        self.field, self.advice, self.tails, self.zeros = field, [], [], []
        # Each lookup, with the name of its table; and the tables by name.
        self.lookups, self.tables = [], {}
        # The ranges that wait for the last node: for each table, its lowest value and its bits.
        self.pending = {}
        # For a table that only repeats another, the first with those entries.
        self.originals = {}

    def public(self, shape, integers):
        return Table(shape, entries=[x % self.field.characteristic for x in integers])

    def scalar(self, value):
        return self.public((), [value])

    def ones(self, shape):
        return tables.broadcast(self.scalar(1), shape)

    def plus(self, table, value):
        return combination((1, table), (1, self.scalar(value)))

    def repeated(self, table):
        copy = combination((1, table))
        self.originals[copy] = self.originals.get(table, table)
        return copy

    def committed(self, shape):
        head = 2 ** prod(shape).bit_length() // 2
        if self.field.size == 32 and len(shape) == 1 and head >= 2**16 and 0 < shape[0] - head <= head // 16:
            self.advice.append(Table([head]))
            self.tails.append(Table([shape[0] - head]))
            return tables.concatenated([self.advice[-1], self.tails[-1]], 0)
        self.advice.append(Table(shape))
        return self.advice[-1]

    # Ranges.

    def look_up(self, entries, name, make_table):
        if prod(entries.keys.shape):
            if name not in self.tables:
                self.tables[name] = make_table()
            self.lookups.append((entries, name))

    def digit(self, table, bits):
        self.look_up(Rows(table), bits, lambda: Rows(self.public([2**bits], range(2**bits))))

    def range(self, table, bits):
        count = max(-(-bits // min(max(log2(prod(table.shape)), 8), 16)), 1)
        width = -(-bits // count)
        for place in (width * i for i in range(1, count)):
            digit = self.committed(table.shape)
            self.digit(digit, min(width, bits - place))
            table = combination((1, table), (-(2**place), digit))
        self.digit(table, width)

    def limit(self, table, low, bits):
        """Puts off a range, unless one that does not hold it is waiting."""
        original = self.originals.get(table, table)
        waiting = self.pending.get(original)
        if waiting and not within((low, low + 2**bits), (waiting[0], waiting[0] + 2 ** waiting[1])):
            self.range(self.plus(table, -low), bits)
        else:
            self.pending[original] = low, bits

    def keys_show(self, table, bounds):
        table = self.originals.get(table, table)
        low, bits = self.pending.get(table, (0, 0))
        if within(bounds, (low, low + 2**bits - 1)):
            self.pending.pop(table, None)

    def number(self, shape, bounds):
        table = self.committed(shape)
        self.limit(table, bounds[0], (bounds[1] - bounds[0]).bit_length())
        return Value(table, bounds)

    def finish(self):
        for table, (low, bits) in self.pending.items():
            self.range(self.plus(table, -low), bits)

    # Arithmetic and views.

    def constant(self, dtype, value):
        return Value(self.scalar(value), type_bounds(dtype) and (value, value))

    def add(self, a, b):
        return Value(combination((1, a.table), (1, b.table)), spanning(int.__add__, a.bounds, b.bounds))

    def sub(self, a, b):
        return Value(difference(a.table, b.table), spanning(int.__sub__, a.bounds, b.bounds))

    def neg(self, x):
        return Value(combination((-1, x.table)), x.bounds and (-x.bounds[1], -x.bounds[0]))

    def mul(self, a, b):
        return Value(product_of(a.table, b.table), spanning(int.__mul__, a.bounds, b.bounds))

    def sum(self, x, axis=None):
        shape = x.table.shape
        axes = range(len(shape)) if axis is None else [axis]
        return Value(summed(x.table, axes), times(prod(shape[axis] for axis in axes), x.bounds))

    def matmul(self, a, b):
        left = Value(tables.unsqueezed(a.table, 2), a.bounds)
        return self.sum(self.mul(left, b), axis=1)

    def where(self, condition, a, b):
        table = self.add(b, self.mul(condition, self.sub(a, b))).table
        return Value(table, a.bounds and (min(a.bounds[0], b.bounds[0]), max(a.bounds[1], b.bounds[1])))

    def inv(self, x):
        y = self.committed(x.table.shape)
        error = self.plus(product_of(x.table, y), -1)
        self.zeros += [product_of(x.table, error), product_of(y, error)]
        return Value(y)

    def cast(self, x, dtype):
        return Value(x.table, type_bounds(dtype) and x.bounds)

    def reshape(self, x, shape):
        return Value(reshaped(x.table, shape), x.bounds)

    def transpose(self, x, axes=None):
        axes = axes or list(reversed(range(len(x.table.shape))))
        return Value(tables.transposed(x.table, axes), x.bounds)

    def pad(self, x, shape):
        table = x.table
        for axis, (old, new) in enumerate(zip(x.table.shape, shape, strict=True)):
            if new > old:
                zeros = tables.broadcast(self.scalar(0), [*table.shape[:axis], new - old, *table.shape[axis + 1 :]])
                table = tables.concatenated([table, zeros], axis)
        return Value(table, x.bounds and (min(x.bounds[0], 0), max(x.bounds[1], 0)))

    def slice(self, x, axis, start, stop=None):
        stop = x.table.shape[axis] if stop is None else stop
        if x.table.entries is not None and len(x.table.shape) == 1:
            return Value(self.public([stop - start], x.table.entries[start:stop]), x.bounds)
        return Value(sliced(x.table, axis, start, stop), x.bounds)

    def concat(self, a, b, axis):
        bounds = a.bounds and (min(a.bounds[0], b.bounds[0]), max(a.bounds[1], b.bounds[1]))
        return Value(tables.concatenated([a.table, b.table], axis), bounds)

    # Integers.

    def quantize(self, x, scale_bits):
        return self.number(x.table.shape, type_bounds("int32"))

    def narrow(self, x, dtype, bits=None):
        low, high = type_bounds(dtype, bits)
        if within(x.bounds, (low, high)):
            return x
        self.limit(x.table, low, log2(high - low + 1))
        return Value(self.repeated(x.table), (max(low, x.bounds[0]), min(high, x.bounds[1])))

    def rescale(self, x, bits):
        half = 2 ** (bits - 1)
        q = self.number(x.table.shape, tuple(bound + half >> bits for bound in x.bounds))
        self.range(combination((1, x.table), (1, self.scalar(half)), (-(2**bits), q.table)), bits)
        return q

    def less(self, a, b):
        low, high = spanning(int.__sub__, a.bounds, b.bounds)
        c, k = self.number(common_shape(a.table, b.table), (0, 1)), max(-low, high).bit_length()
        self.range(combination((1, a.table), (-1, b.table), (2**k, c.table)), k)
        return c

    def maximum(self, a, b):
        return Value(self.where(self.less(a, b), b, a).table, spanning(max, a.bounds, b.bounds))

    def minimum(self, a, b):
        return Value(self.where(self.less(a, b), a, b).table, spanning(min, a.bounds, b.bounds))

    def divide(self, a, b):
        divisors = tuple(max(bound, 1) for bound in b.bounds)
        q = self.number(common_shape(a.table, b.table), spanning(int.__floordiv__, a.bounds, divisors))
        r, k = difference(a.table, product_of(q.table, b.table)), log2(divisors[1])
        self.range(r, k)
        self.range(combination((1, b.table), (-1, self.scalar(1)), (-1, r)), k)
        return q

    def isqrt(self, x):
        k = isqrt(max(x.bounds[1], 0)).bit_length()
        r = self.number(x.table.shape, (0, 2**k - 1))
        d = difference(x.table, product_of(r.table, r.table))
        self.range(d, k + 1)
        self.range(combination((2, r.table), (-1, d)), k + 1)
        return r

    def _greatest(self, value, axis):
        """The tables m and u."""
        x = value.table
        if axis is None:
            x = reshaped(x, [prod(x.shape)])
        else:
            x = tables.transposed(x, [*(other for other in range(len(x.shape)) if other != axis), axis])
        *others, n = x.shape
        u = self.committed([*others, n - 1])
        one, zero = (tables.broadcast(self.scalar(end), [*others, 1]) for end in (1, 0))
        before, after = tables.concatenated([one, u], -1), tables.concatenated([u, zero], -1)
        s = difference(before, after)
        self.range(s, 1)
        m = summed(product_of(s, x), [len(others)])
        lead = combination((1, tables.unsqueezed(m, -1)), (-1, x), (-1, after))
        self.range(lead, (value.bounds[1] - value.bounds[0]).bit_length())
        return m, u

    def max(self, x, axis=None):
        return Value(self._greatest(x, axis)[0], x.bounds)

    def argmax(self, x, axis=None):
        _, u = self._greatest(x, axis)
        return Value(summed(u, [len(u.shape) - 1]), (0, u.shape[-1]))

    def tabulate(self, x, **attributes):
        keys, shape = range(x.bounds[0], x.bounds[1] + 1), x.table.shape
        values, y = [tabulated(key, **attributes) for key in keys], self.committed(shape)
        table = Rows(self.public([len(keys)], keys), self.public([len(keys), 1], values))
        self.look_up(Rows(x.table, reshaped(y, [*shape, 1])), (keys, *sorted(attributes.items())), lambda: table)
        self.keys_show(x.table, x.bounds)
        return Value(y, (min(values), max(values)))

    def gather(self, x, i):
        (n, *row), shape = x.table.shape, i.table.shape
        keys = range(max(i.bounds[0], -n), min(i.bounds[1] + 1, n))
        if (x.table, keys) not in self.tables:
            ends = (n + keys.start, n + min(keys.stop, 0)), (max(keys.start, 0), keys.stop)
            rows = tables.concatenated([sliced(x.table, 0, start, stop) for start, stop in ends if start < stop], 0)
            self.tables[x.table, keys] = Rows(self.public([len(keys)], keys), reshaped(rows, [len(keys), prod(row)]))
        y = self.committed([*shape, *row])
        self.lookups.append((Rows(i.table, reshaped(y, [*shape, prod(row)])), (x.table, keys)))
        self.keys_show(i.table, (keys[0], keys[-1]))
        return Value(y, x.bounds)
