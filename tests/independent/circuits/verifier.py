"""The zerocheck and the lincheck."""

from ..field import dot, eq, inverse, mul, scale
from ..general import hiding
from ..general.code import Stack
from ..general.equation import Equation
from ..general.fields import GHASH
from ..general.statement import BIT, Commitment
from ..general.tables import at_point
from ..statement import log2
from .system import System, padded

# The lowest lane coordinates: z / (1 + z) = x^(2^j).
FIXED = [mul(1 << 2**j, inverse(1 << 2**j ^ 1)) for j in range(7)]


def verify(statement, proof, **options):
    """The bytes of the proven output."""
    if statement.zero_knowledge:
        return hiding.twice(lambda: HidingVerifier(statement, proof, System(**options))).output
    checking = Verifier(statement, proof, System(**options))
    checking.run()
    return checking.output


class Verifier(Equation):
    def __init__(self, statement, proof, system):
        super().__init__(statement, proof, GHASH)
        self.system = system
        for _, _, data in statement.public_inputs:
            self.observe(data)

    def run_steps(self):
        self.output = self.statement.write(self.system, self.receive)
        pools = self.system.pools()
        advice = Commitment(*((BIT, table.shape) for table in self.system.committed), openings=1)
        self.statement.commitments = [advice]
        self.places = {table: (0, number) for number, table in enumerate(self.system.committed)}
        self.committed = [self.commit(0, advice)]
        for pool in pools:
            for batch in range(len(pool.batches.sizes)):
                self.lincheck(pool, batch, *self.zerocheck(pool, batch))
        self.claim_zeros(self.system.zeros)
        self.backward_pass()
        self.open_ligerito([0])

    def claim(self, terms, value):
        self.enter(*self.challenges(1), terms, value)

    def on_gates(self, pool, batch, c, gate, lane):
        for number, table in enumerate(pool.results_of_gates[batch]):
            share, own = self.on_block(gate, pool.gates, number)
            yield table, mul(c, share), at_point(lane + own, table.shape)

    def zerocheck(self, pool, batch):
        """The gate and the lane of its last point, and the two operands' values there."""
        lane = FIXED + self.draw_elements(pool.batches.sizes[batch] - 7)
        gate = self.draw_elements(pool.gates.variables)
        (result,) = self.elements(1)
        point, claim = self.rounds_under_eq(result, gate[:7] + lane + gate[7:])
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
        shares, (gate, column, output) = zip(*(self.on_block(point, stack, number) for number in range(3)), strict=True)
        weight = dot(shares, map(self.value_at, [on_gates, on_inputs, on_outputs], [gate, column, output]))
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
            application, (of_lanes, own_lane) = pool.applications[number], self.on_block(lane, pool.lanes, number)
            for port, (table, shape) in enumerate(zip(application.inputs, pool.circuit.ports, strict=True)):
                of_port, own = self.within(column, pool.ports.starts[port], sum(map(log2, shape)))
                yield table, self.product(c, of_lanes, of_port), at_point(own + own_lane, table.shape)


class HidingVerifier(hiding.Hiding, Verifier):
    pass
