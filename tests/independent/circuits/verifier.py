"""The zerocheck, the lincheck and the backward pass. Unlike the openings' verifier, it stops at the first failure."""

from functools import reduce
from math import prod

from ..field import dot, eq, fold, inverse, mul, scale, total
from ..general import hiding, verifier
from ..general.code import Stack
from ..general.fields import GHASH
from ..general.party import Claim
from ..general.statement import BIT, Commitment
from ..statement import log2
from ..verifier import Failure, Invalid
from .system import System, padded
from .tables import at_point, by_axis, spelt_out

# The lowest lane coordinates: z / (1 + z) = x^(2^j).
FIXED = [mul(1 << 2**j, inverse(1 << 2**j ^ 1)) for j in range(7)]


def verify(statement, proof, **options):
    """The bytes of the proven output."""
    if statement.zero_knowledge:
        return hiding.twice(lambda: HidingVerifier(statement, proof, System(**options))).output
    checking = Verifier(statement, proof, System(**options))
    checking.run()
    return checking.output


def product(*factors):
    return reduce(mul, factors, 1)


def value_at(vector, point):
    return reduce(fold, point, vector + [0] * (2 ** len(point) - len(vector)))[0]


def within(point, start, variables):
    """On that block, eq(point) is this factor times eq of these coordinates."""
    rest = (z if start >> place & 1 else z ^ 1 for place, z in enumerate(point) if place >= variables)
    return product(*rest), point[:variables]


def on_block(point, stack, number):
    return within(point, stack.starts[number], stack.sizes[number])


class Verifier(verifier.Verifier):
    def __init__(self, statement, proof, system):
        super().__init__(statement, proof, ())
        self.system = system
        for _, _, data in statement.public_inputs:
            self.observe(data)
        # The equation: `known`, and each table's entries under its weights, add up to zero.
        self.known, self.weights = 0, {}

    def check(self, holds, name, where=""):
        if not holds:
            raise Invalid(Failure(name, where))

    def elements(self, count):
        return self.hidden(GHASH, count)

    def run_steps(self):
        self.output = self.statement.write(self.system, self.receive)
        pools = self.system.pools()
        self.advice = Commitment(*((BIT, table.shape) for table in self.system.committed), openings=1)
        self.statement.commitments = [self.advice]
        self.committed = [self.commit(0, self.advice)]
        for pool in pools:
            for batch in range(len(pool.batches.sizes)):
                self.lincheck(pool, batch, *self.zerocheck(pool, batch))
        point = self.draw_elements(max(sum(map(log2, table.shape)) for table in self.system.zeros))
        for c, table in zip(self.draw_elements(len(self.system.zeros)), self.system.zeros, strict=True):
            self.add(table, c, at_point(point, table.shape))
        self.backward_pass()
        self.open_ligerito([0])

    def add(self, table, c, factors):
        if prod(table.shape):
            kinds = self.weights.setdefault(table, {})
            kinds[factors] = kinds.get(factors, 0) ^ c

    def claim(self, terms, value):
        (alpha,) = self.draw_elements(1)
        for table, c, factors in terms:
            self.add(table, mul(alpha, c), factors)
        self.known ^= mul(alpha, value)

    def rounds(self, claim, count, where):
        """A plain sumcheck of degree 2."""
        point = []
        for _ in range(count):
            c0, c1, c2 = self.elements(3)
            self.require(GHASH, c1 ^ c2, claim, "sumcheck", where)
            (r,) = self.draw_elements(1)
            claim = c0 ^ mul(r, c1 ^ mul(r, c2))
            point.append(r)
        return point, claim

    # Circuits.

    def on_gates(self, pool, batch, c, gate, lane):
        for number, table in enumerate(pool.results_of_gates[batch]):
            share, own = on_block(gate, pool.gates, number)
            yield table, mul(c, share), at_point(lane + own, table.shape)

    def zerocheck(self, pool, batch):
        """The gate and the lane of its last point, and the two operands' values there."""
        lane = FIXED + self.draw_elements(pool.batches.sizes[batch] - 7)
        gate = self.draw_elements(pool.gates.variables)
        (claim,) = (result,) = self.elements(1)
        point = []
        for z in gate[:7] + lane + gate[7:]:
            h1, h2 = self.elements(2)
            (r,) = self.draw_elements(1)
            claim ^= mul(z, h1 ^ h2) ^ mul(r, h1 ^ mul(r, h2))
            point.append(r)
        a, b = self.elements(2)
        self.require(GHASH, mul(a, b), claim, "zerocheck", degree=2)
        self.claim(self.on_gates(pool, batch, 1, gate, lane), result)
        return point[:7] + point[7 + len(lane) :], point[7 : 7 + len(lane)], a, b

    def lincheck(self, pool, batch, gate, lane, a, b):
        circuit = pool.circuit
        for_right, for_outputs = self.draw_elements(2)
        on_outputs = scale(for_outputs, eq(self.draw_elements(pool.output_variables)))[: len(circuit.outputs)]
        on_left = eq(gate)
        on_ports, on_gates = circuit.backwards(on_left, scale(for_right, on_left), on_outputs)
        on_inputs = [0] * 2**pool.ports.variables
        for number, (shape, weights) in enumerate(zip(circuit.ports, on_ports, strict=True)):
            columns = [0]
            for extent, wide in zip(shape, padded(shape), strict=True):
                columns = [column * wide + i for column in columns for i in range(extent)]
            for column, weight in zip(columns, weights, strict=True):
                on_inputs[pool.ports.starts[number] + column] = weight

        stack = Stack([len(gate), pool.ports.variables, pool.output_variables])
        point, claim = self.rounds(a ^ mul(for_right, b), stack.variables, "lincheck")
        shares, (gate, column, output) = zip(*(on_block(point, stack, number) for number in range(3)), strict=True)
        weight = dot(shares, map(value_at, [on_gates, on_inputs, on_outputs], [gate, column, output]))
        of_gates, of_inputs, of_outputs = scale(weight, shares)
        in_pool = lane + [pool.batches.starts[batch] >> bit & 1 for bit in range(len(lane), pool.lane_variables)]
        terms = [
            *self.on_gates(pool, batch, of_gates, gate, lane),
            *self.on_inputs(pool, of_inputs, in_pool, column),
            (pool.outputs, of_outputs, at_point(output + in_pool, pool.outputs.shape)),
        ]
        self.claim(terms, claim)

    def on_inputs(self, pool, c, lane, column):
        for number in sorted(pool.lanes.starts, key=pool.lanes.starts.get):
            application, (of_lanes, own_lane) = pool.applications[number], on_block(lane, pool.lanes, number)
            for port, (table, shape) in enumerate(zip(application.inputs, pool.circuit.ports, strict=True)):
                of_port, own = within(column, pool.ports.starts[port], sum(map(log2, shape)))
                yield table, product(c, of_lanes, of_port), at_point(own + own_lane, table.shape)

    # The backward pass.

    def backward_pass(self):
        waiting = {}
        while self.weights:
            table = max(self.weights, key=lambda table: table.made)
            kinds = self.weights.pop(table)
            if table.bits is not None:
                for factors, c in kinds.items():
                    entries = zip(spelt_out(factors, table.shape), table.bits, strict=True)
                    self.known ^= mul(c, total(weight for weight, bit in entries if bit))
            elif table.pull:
                self.linear(table, kinds)
            else:
                self.opened(table, kinds, waiting)
        for tables in waiting.values():
            self.at_one_point(tables, self.claimed)
        self.require(GHASH, self.known, 0, "constraints")

    def linear(self, table, kinds):
        if len(kinds) > 8:
            point, (value,) = self.at_one_point({table: kinds}, lambda *_: self.elements(1)[0])
            (alpha,) = self.draw_elements(1)
            self.known ^= mul(alpha, value)
            kinds = {at_point(point, table.shape): alpha}
        for factors, c in kinds.items():
            for moved in table.pull(c, factors):
                self.add(*moved)

    def claimed(self, table, point):
        whole, _ = self.advice.place(self.system.committed.index(table), point)
        self.claims.append(Claim(0, whole, self.elements(1)[0]))
        return self.claims[-1].value

    def opened(self, table, kinds, waiting):
        others = {}
        for factors, c in kinds.items():
            if all(factor.is_whole(extent) for factor, extent in zip(factors, table.shape, strict=True)):
                self.known ^= mul(c, self.claimed(table, [z for factor in reversed(factors) for z in factor.point]))
            else:
                others[factors] = c
        if others:
            waiting.setdefault(tuple(padded(table.shape)), {})[table] = others

    def at_one_point(self, tables, value_of):
        shape = next(iter(tables)).shape
        (share,) = self.elements(1)
        self.known ^= share
        point, claim = self.rounds(share, sum(map(log2, shape)), "weighted sum")
        values, coordinates = [value_of(table, point) for table in tables], by_axis(point, shape)
        weights = [
            total(
                product(c, *(value_at(factor.vector(), own) for factor, own in zip(factors, coordinates, strict=True)))
                for factors, c in kinds.items()
            )
            for kinds in tables.values()
        ]
        self.require(GHASH, dot(weights, values), claim, "weighted sum")
        return point, values


class HidingVerifier(hiding.Hiding, Verifier):
    pass
