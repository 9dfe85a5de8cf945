"""The rules of the ops on multilinear tables, rings, bits and windows."""

from ..general import tables
from ..general.fields import EXTENSIONS
from ..general.tables import (
    Listed,
    Run,
    combination,
    concatenated,
    contracted,
    difference,
    mapped,
    product_of,
    sliced,
    summed,
)
from ..statement import log2
from . import rules
from .rules import Value
from .statement import type_bounds, width


class System(rules.System):
    def eq_table(self, point):
        table = self.public([1], [1])
        for j in range(point.table.shape[0]):
            high = product_of(table, sliced(point.table, 0, j, j + 1))
            table = concatenated([difference(table, high), high], 0)
        return Value(table)

    def fold(self, x, point, axis):
        shape, coordinates = x.table.shape, point.table.entries
        if coordinates is not None:
            draw = object() if self.field in EXTENSIONS else "public"
            return Value(contracted(x.table, axis, Run(tuple(coordinates), shape[axis], draw=draw)))
        weights = sliced(self.eq_table(point).table, 0, 0, shape[axis])
        for _ in shape[axis + 1 :]:
            weights = tables.unsqueezed(weights, -1)
        return Value(summed(product_of(x.table, weights), [axis]))

    def mle_eval(self, x, point):
        start = 0
        for axis, extent in reversed(list(enumerate(x.table.shape))):
            x = self.fold(x, self.slice(point, 0, start, start := start + log2(extent)), axis)
        return x

    # Rings.

    ring_add, ring_sub, ring_neg = rules.System.add, rules.System.sub, rules.System.neg
    ring_scalar_mul = ring_pointwise_mul = rules.System.mul

    def _linear(self, a, entry):
        """`entry(i, j, n, psi)` is the share of coefficient j in the result's entry i."""
        n, p = a.table.shape[-1], self.field.characteristic
        psi = pow(self.field.generator, (p - 1) // (2 * n), p)
        return Value(
            mapped(a.table, -1, [[entry(i, j, n, lambda k: pow(psi, k, p)) for j in range(n)] for i in range(n)])
        )

    def ring_twist(self, a):
        return self._linear(a, lambda i, j, n, psi: psi(i) if i == j else 0)

    def ring_untwist(self, a):
        return self._linear(a, lambda i, j, n, psi: psi(-i) if i == j else 0)

    def ntt(self, a):
        return self._linear(a, lambda i, j, n, psi: psi(2 * i * j))

    def intt(self, a):
        return self._linear(a, lambda i, j, n, psi: psi(-2 * i * j) * pow(n, -1, self.field.characteristic))

    def ring_automorphism(self, a, power):
        return self._linear(a, lambda i, j, n, psi: psi(j * power - i) if j * power % n == i else 0)

    def ring_mul(self, a, b):
        return self.ring_untwist(self.intt(self.mul(self.ntt(self.ring_twist(a)), self.ntt(self.ring_twist(b)))))

    # Bits.

    def _packed(self, bits, is_signed=False):
        weights = [2**place for place in range(bits.shape[-1])]
        if is_signed:
            weights[-1] *= -1
        return contracted(bits, -1, Listed([weight % self.field.characteristic for weight in weights]))

    def _bits(self, x, count, is_signed=False):
        bits = self.number([*x.shape, count], (0, 1)).table
        self.zeros.append(difference(x, self._packed(bits, is_signed)))
        return bits

    def bitcast(self, x, dtype):
        """Between types of one width."""
        bits = self._bits(x.table, width(dtype), x.bounds[0] < 0)
        return Value(self._packed(bits, dtype.startswith("int")), type_bounds(dtype))

    def gadget_decompose(self, a, base_bits):
        shape, highest = a.table.shape, self.field.characteristic - 1
        count = highest.bit_length()
        bits, size = self._bits(a.table, count), -(-count // 8)

        def digits(base_bits):
            rows = [
                [2 ** (j - low) if 0 <= j - low < base_bits else 0 for j in range(count)]
                for low in range(0, count, base_bits)
            ]
            return mapped(bits, -1, rows)

        carries, zero = self.number([*shape, size - 1], (0, 1)).table, tables.broadcast(self.scalar(0), [*shape, 1])
        borrowed, lent = concatenated([carries, zero], -1), concatenated([zero, carries], -1)
        limit = self.public([size], highest.to_bytes(size, "little"))
        self.range(combination((1, limit), (-1, digits(8)), (256, borrowed), (-1, lent)), 8)
        return Value(tables.transposed(digits(base_bits), [*range(len(shape) - 1), len(shape), len(shape) - 1]))

    # Windows.

    def windows(self, x, axis, size, stride, dilation):
        assert stride == dilation == 1
        return Value(tables.windowed(x.table, axis, size), x.bounds)

    def conv(self, x, w, groups):
        """Along one axis."""
        assert groups == 1
        windows = Value(tables.unsqueezed(tables.windowed(x.table, 2, w.table.shape[2]), 1), x.bounds)
        kernels = Value(tables.unsqueezed(w.table, 2), w.bounds)
        return self.sum(self.sum(self.mul(windows, kernels), 4), 2)
