"""The backward pass of docs/rules.md, over any field. Unlike the openings' verifier, it stops at the first failure."""

from functools import reduce
from math import prod

from ..statement import log2
from ..verifier import Failure, Invalid
from .party import Claim
from .tables import SINGLE, at_point, by_axis, spelt_out
from .verifier import Verifier


def variables(shape):
    return sum(map(log2, shape))


class Equation(Verifier):
    """`known`, and each table's entries under its weights, add up to zero. `field` is that of the challenges."""

    def __init__(self, statement, proof, field):
        super().__init__(statement, proof, ())
        self.field, self.known, self.weights = field, 0, {}
        # For each committed table, the number of its commitment and its own number there.
        self.places = {}

    def check(self, holds, name, where=""):
        if not holds:
            raise Invalid(Failure(name, where))

    def elements(self, count):
        return self.hidden(self.field, count)

    def challenges(self, count):
        return self.field.draw(self, count)

    def product(self, *factors):
        return reduce(self.field.multiply, factors, 1)

    def evaluated(self, coefficients, x):
        return reduce(lambda value, c: self.field.dot([value, c], [x, 1]), reversed(coefficients))

    def value_at(self, vector, point):
        return reduce(self.field.fold, point, vector + [0] * (2 ** len(point) - len(vector)))[0]

    def within(self, point, start, count):
        """On the block of that many variables, eq(point) is this factor times eq of these coordinates."""
        rest = (z if start >> j & 1 else self.field.subtract(1, z) for j, z in enumerate(point) if j >= count)
        return self.product(*rest), point[:count]

    def on_block(self, point, stack, number):
        return self.within(point, stack.starts[number], stack.sizes[number])

    def add(self, table, c, factors):
        if prod(table.shape):
            kinds = self.weights.setdefault(table, {})
            kinds[factors] = self.field.add(kinds.get(factors, 0), c)

    def add_known(self, c, value):
        self.known = self.field.dot([1, c], [self.known, value])

    def enter(self, scale, terms, value):
        """The claim that these terms, each (table, c, factors), add up to the value."""
        for table, c, factors in terms:
            self.add(table, self.field.multiply(scale, c), factors)
        self.add_known(scale, self.field.subtract(0, value))

    def rounds(self, claim, count, where, degree=2):
        point = []
        for _ in range(count):
            g = self.elements(degree + 1)
            self.require(self.field, self.field.add(g[0], self.evaluated(g, 1)), claim, "sumcheck", where)
            point += self.challenges(1)
            claim = self.evaluated(g, point[-1])
        return point, claim

    def rounds_under_eq(self, claim, coordinates):
        """A sumcheck of eq times a polynomial of degree 2, whose rounds leave eq out."""
        point = []
        for z in coordinates:
            h1, h2 = self.elements(2)
            point += self.challenges(1)
            claim = self.evaluated([self.field.subtract(claim, self.field.dot([h1, h2], [z, z])), h1, h2], point[-1])
        return point, claim

    def claim_zeros(self, tables):
        point = self.challenges(max((variables(table.shape) for table in tables), default=0))
        for c, table in zip(self.challenges(len(tables)), tables, strict=True):
            self.add(table, c, at_point(point, table.shape, "zeros"))

    def backward_pass(self):
        waiting = {}
        while self.weights:
            table = max(self.weights, key=lambda table: table.made)
            kinds = self.weights.pop(table)
            if table.entries is not None:
                for factors, c in kinds.items():
                    self.add_known(c, self.field.dot(spelt_out(self.field, factors, table.shape), table.entries))
            elif table.pull:
                self.linear(table, kinds)
            elif table.operands:
                self.multiplied(table, kinds)
            else:
                self.opened(table, kinds, waiting)
        for tables in waiting.values():
            self.at_one_point(tables, self.claimed)
        self.require(self.field, self.known, 0, "constraints")

    def linear(self, table, kinds):
        if len(kinds) > 8:
            point, (value,) = self.at_one_point({table: kinds}, lambda *_: self.elements(1)[0])
            (scale,) = self.challenges(1)
            self.enter(scale, [], value)
            kinds = {at_point(point, table.shape, table): scale}
        for factors, c in kinds.items():
            for moved in table.pull(self.field, c, factors):
                self.add(*moved)

    def multiplied(self, table, kinds):
        left, right = table.operands
        shared = [axis for axis in range(len(table.shape)) if left.shape[axis] == right.shape[axis]]
        shape, groups = [table.shape[axis] for axis in shared], {}
        for factors, c in kinds.items():
            others = tuple(None if axis in shared else factor for axis, factor in enumerate(factors))
            groups.setdefault(others, {})[tuple(factors[axis] for axis in shared)] = c
        (share,) = self.elements(1)
        self.add_known(1, share)
        point, claim = self.rounds(share, variables(shape), "product", degree=3)
        values, count = self.elements(2 * len(groups)), len(groups)
        weights = [self.weight_at(own, point, shape) for own in groups.values()]
        total = self.field.dot(weights, list(map(self.field.multiply, values[:count], values[count:])))
        self.require(self.field, total, claim, "product", degree=2)

        runs = dict(zip(shared, at_point(point, shape, table), strict=True))
        claims = [(operand, others) for operand in (left, right) for others in groups]
        for scale, value, (operand, others) in zip(self.challenges(2 * count), values, claims, strict=True):
            own = (
                runs.get(axis, others[axis] if n == table.shape[axis] else SINGLE)
                for axis, n in enumerate(operand.shape)
            )
            self.enter(scale, [(operand, 1, tuple(own))], value)

    def claimed(self, table, point):
        c, number = self.places[table]
        (whole, factor), (value,) = self.statement.commitments[c].place(number, point), self.elements(1)
        self.claims.append(Claim(c, whole, self.field.multiply(value, pow(factor, -1, self.field.characteristic))))
        return value

    def opened(self, table, kinds, waiting):
        others = {}
        for factors, c in kinds.items():
            if all(factor.is_whole(extent) for factor, extent in zip(factors, table.shape, strict=True)):
                point = []
                for run in reversed(factors):
                    if run.point is None:
                        point += [(self.field.characteristic + 1) // 2] * log2(run.stop)
                        c = self.field.multiply(c, run.stop)
                    else:
                        point += run.point
                self.add_known(c, self.claimed(table, point))
            else:
                others[factors] = c
        if others:
            waiting.setdefault(tuple(map(log2, table.shape)), {})[table] = others

    def weight_at(self, kinds, point, shape):
        """The value of these weights' table there."""
        coordinates, values = by_axis(point, shape), []
        for factors in kinds:
            vectors = (factor.vector(self.field) for factor in factors)
            values.append(self.product(*map(self.value_at, vectors, coordinates)))
        return self.field.dot(list(kinds.values()), values)

    def at_one_point(self, tables, value_of):
        shape = next(iter(tables)).shape
        (share,) = self.elements(1)
        self.add_known(1, share)
        point, claim = self.rounds(share, variables(shape), "weighted sum")
        values = [value_of(table, point) for table in tables]
        weights = [self.weight_at(kinds, point, shape) for kinds in tables.values()]
        self.require(self.field, self.field.dot(weights, values), claim, "weighted sum")
        return point, values
