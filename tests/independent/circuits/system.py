"""A statement's advice, its uses of circuits, and the tables that must be zero."""

from math import prod

from ..general import tables
from ..general.code import Stack
from ..general.tables import Table
from ..statement import log2


def padded(shape):
    return [1 << log2(extent) for extent in shape]


def pieces(count, least, most):
    """log2 of each, largest first: at most so many distinct powers of two from `least`, with the least sum."""
    units = next(n for n in range(max(-(-count // least), 1), 2 * count + 2) if n.bit_count() <= most)
    return [bit + log2(least) for bit in reversed(range(units.bit_length())) if units >> bit & 1]


class Application:
    """A circuit at each index of `batch`. `inputs` has a table for each port."""

    def __init__(self, batch):
        self.batch, self.shapes, self.parts = tuple(batch), [], []
        self.inputs = [tables.broadcast(Table([], entries=[1]), batch)]

    def result(self, *shape):
        number = len(self.shapes)
        self.shapes.append(shape)
        return Table(self.batch + shape, lambda _, c, factors: [(self.parts[number], c, factors)])


class Pool:
    """All uses of one circuit."""

    def __init__(self, circuit, applications, system):
        self.circuit, self.applications = circuit, applications
        self.ports = Stack([max(sum(map(log2, shape)), 3) for shape in circuit.ports])
        self.gates = Stack(pieces(len(circuit.and_gates), 128, 4))
        self.lanes = Stack([sum(map(log2, application.batch)) for application in applications])
        self.lane_variables, self.output_variables = max(self.lanes.variables, 7), max(log2(len(circuit.outputs)), 3)

        last = max(range(len(applications)), key=self.lanes.starts.get)
        last_lane = 0
        for extent in applications[last].batch:
            last_lane = (last_lane << log2(extent)) + extent - 1
        least = min(max(system.batch_gates >> self.gates.variables, 128), 1 << self.lane_variables)
        self.batches = Stack(pieces(self.lanes.starts[last] + last_lane + 1, least, 3))

        self.outputs = system.advice(1 << self.lane_variables, 1 << self.output_variables)
        self.outputs.made = -self.outputs.made
        for number, application in enumerate(applications):
            application.parts = list(self.results(number, application))
        self.results_of_gates = [
            [system.advice(1 << size, 1 << lanes) for size in self.gates.sizes] for lanes in self.batches.sizes
        ]

    def results(self, number, application):
        block = self.lanes.block(number)
        rows = tables.sliced(self.outputs, 0, block.start, block.stop)
        rows = tables.reshaped(rows, [*padded(application.batch), 1 << self.output_variables])
        for axis, extent in enumerate(application.batch):
            rows = tables.sliced(rows, axis, 0, extent)
        column = 0
        for shape in application.shapes:
            columns = tables.sliced(rows, -1, column, column := column + prod(shape))
            yield tables.reshaped(columns, application.batch + shape)


class System:
    """The format has 2^26 for `batch_gates`. With fewer, a pool that plain integers can afford has several batches."""

    def __init__(self, batch_gates=1 << 26):
        self.batch_gates, self.committed, self.zeros, self.uses = batch_gates, [], [], {}

    def advice(self, *shape):
        if not prod(shape):
            return Table(shape, entries=[])
        self.committed.append(Table(shape))
        return self.committed[-1]

    def applied(self, circuit, batch):
        self.uses.setdefault(circuit, []).append(Application(batch))
        return self.uses[circuit][-1]

    def pools(self):
        return [Pool(circuit, applications, self) for circuit, applications in self.uses.items()]
