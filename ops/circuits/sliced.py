"""A circuit's programs. They are bit-sliced: a word holds one wire of 64 instances."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from itertools import product

from ...engine.graph import algebra, layout
from ...engine.graph.loops import constant, kernel
from ...engine.graph.node import View, dense_strides
from ...engine.graph.packed import run_words
from ...engine.graph.primitives import Shape, WordProgram
from ...engine.proof.roles import Deferred
from ...engine.types.dtypes import BIT, GHASH, UINT64
from ..multilinear import log2
from ..stacking import stack_blocks
from .assembly import AND, CONSTANT, LOAD, XOR, Code
from .circuit import ZERO, Circuit

# A zerocheck takes this many gates at a time through its first rounds.
GROUP = 128
_MOST_GATE_PIECES = 4
# A port takes at least a byte, so that ports are joined a byte at a time.
_LEAST_PORT_VARIABLES = 3


def padded_shape(shape: Sequence[int]) -> Shape:
    return tuple(1 << log2(extent) for extent in shape)


def powers_of_two(count: int, least: int, most_terms: int) -> list[int]:
    """Distinct powers of two from `least` up, largest first, with the smallest sum that reaches `count`."""
    units = max(-(-count // least), 1)
    while units.bit_count() > most_terms:
        units += units & -units
    return [least << place for place in reversed(range(units.bit_length())) if units >> place & 1]


class Sliced:
    """For a finished circuit. Its inputs stand in columns: each port as a padded table, and those stacked."""

    def __init__(self, circuit: Circuit) -> None:
        self.circuit, self.ports, self._wires = circuit, circuit.ports, circuit.live_wires()
        sizes = [max(sum(map(log2, shape)), _LEAST_PORT_VARIABLES) for shape in circuit.ports]
        self.input_variables, self.port_blocks = stack_blocks(sizes)
        self.input_count = sum(1 << variables for variables in sizes)
        self._columns = [
            _positions(shape, block.start) for shape, block in zip(circuit.ports, self.port_blocks, strict=True)
        ]
        self.output_count = len(circuit.outputs)
        # Only AND gates count in a proof. They are filled up with gates that multiply 0 by 0.
        self._numbers = {wire: n for n, wire in enumerate(w for w in self._wires if circuit.gates[w][0] == AND)}
        self.gate_pieces = powers_of_two(len(self._numbers), GROUP, _MOST_GATE_PIECES)
        self.gate_count = sum(self.gate_pieces)

    def columns(self, ports: Sequence[View]) -> View:
        """The bits `[*batch, *shape]` of each port, `ONE` included, to `[*batch, input_count]`."""
        batch, parts = ports[0].shape, {}
        for bits, shape, block in zip(ports, self.ports, self.port_blocks, strict=True):
            table = layout.pad(algebra.embed(bits, BIT), [*batch, *padded_shape(shape)])
            flat = layout.reshape(table, [*batch, 1 << sum(map(log2, shape))])
            parts[block.start] = layout.pad(flat, [*batch, 1 << block.variables])
        return layout.concat([parts[start] for start in sorted(parts)], -1)

    def outputs(self, ports: Sequence[View]) -> View:
        """`[n, *shape]` for each port after `ONE`, to `[n, outputs]`."""
        n = ports[0].shape[0]
        inputs = self.columns([constant(BIT, (), b"\x01").broadcast((n,)), *ports])
        words = _by_wire(layout.pad(inputs, [n + -n % UINT64.bit_width, self.input_count]))
        rows = layout.regroup(run_words(self._evaluator, words), BIT)
        return layout.copy(rows.transpose()).slice(0, n)

    def witness(self, inputs: View) -> tuple[View, View, View]:
        """`[lanes, input_count]` to the AND gates' two operands and their results, each `[gate_count, lanes]`.

        Among the operands, the gates are ordered by their place in their group, and then by that group.
        """
        count = self.gate_count
        rows = layout.regroup(_run_deferred(lambda: self._witness, 3 * count, _by_wire(inputs)), BIT)
        return rows.slice(0, count), rows.slice(count, 2 * count), rows.slice(2 * count, 3 * count)

    def transposed(self, on_left: View, on_right: View, on_outputs: View) -> tuple[View, View]:
        """Operands and outputs are sums of inputs and of AND gates. From weights on the former, those on the latter."""
        seeds = layout.split(layout.concat([on_left, on_right, on_outputs]), UINT64)
        weights = layout.join(_run_deferred(lambda: self._transpose, self.input_count + self.gate_count, seeds), GHASH)
        return weights.slice(0, self.input_count), weights.slice(self.input_count, weights.size)

    def _forward(self, code: Code, at_gate: Callable[[int, int, int, int], None]) -> dict[int, int]:
        """Each wire's value. `at_gate` gets each AND gate's number, operands and result."""
        values = {ZERO: code.emit(CONSTANT, 0)}
        for wire in self._wires:
            op, a, b = self.circuit.gates[wire]
            values[wire] = code.emit(op, self._columns[a][b]) if op == LOAD else code.emit(op, values[a], values[b])
            if op == AND:
                at_gate(self._numbers[wire], values[a], values[b], values[wire])
        return values

    @cached_property
    def _evaluator(self) -> WordProgram:
        code = Code()
        values = self._forward(code, lambda *_: None)
        for row, wire in enumerate(self.circuit.outputs):
            code.store(row, values[wire])
        return code.program(self.output_count)

    @cached_property
    def _witness(self) -> WordProgram:
        code, count = Code(), self.gate_count

        def store(number: int, a: int, b: int, result: int) -> None:
            row = number % GROUP * (count // GROUP) + number // GROUP
            code.store(row, a)
            code.store(count + row, b)
            code.store(2 * count + number, result)

        self._forward(code, store)
        return code.program(3 * count)

    @cached_property
    def _transpose(self) -> WordProgram:
        """The circuit backwards: an XOR gate hands its weight to both its operands."""
        code, count = Code(), self.gate_count
        weights: dict[int, int] = {}

        def add(wire: int, weight: int) -> None:
            weights[wire] = code.emit(XOR, weights[wire], weight) if wire in weights else weight

        for number, wire in enumerate(self.circuit.outputs):
            add(wire, code.emit(LOAD, 2 * count + number))
        for wire in reversed(self._wires):
            (op, a, b), weight = self.circuit.gates[wire], weights.pop(wire)
            if op == XOR:
                add(a, weight)
                add(b, weight)
            elif op == AND:
                code.store(self.input_count + self._numbers[wire], weight)
                add(a, code.emit(LOAD, self._numbers[wire]))
                add(b, code.emit(LOAD, count + self._numbers[wire]))
            else:
                code.store(self._columns[a][b], weight)
        return code.program(self.input_count + count)


@lru_cache(maxsize=8)
def sliced(circuit: Circuit) -> Sliced:
    """Writing a hash's programs takes a good part of a second, so the last few are kept."""
    return Sliced(circuit)


def _positions(shape: Shape, start: int) -> list[int]:
    """Of each entry, in row-major order, within the padded table."""
    strides = dense_strides(padded_shape(shape))
    axes = (range(0, extent * stride, stride) for extent, stride in zip(shape, strides, strict=True))
    return [start + sum(steps) for steps in product(*axes)]


def _by_wire(inputs: View) -> View:
    """Bits `[lanes, inputs]` to words `[inputs, lanes / 64]`."""
    return layout.regroup(layout.copy(inputs.transpose()), UINT64)


def _run_deferred(write: Callable[[], WordProgram], outputs: int, x: View) -> View:
    """As `run_words`, with a program of so many outputs that is written only for a role that runs it."""
    lanes = x.shape[1]
    operands = [constant(x.dtype, [0, lanes], b""), layout.dense(x.unsqueeze(0))]
    return kernel(Deferred(write), operands, x.dtype, [1, outputs, lanes]).at(0)
