"""The shipped pipelines over circuits: their statements, and the tables that their rules write."""

from functools import cached_property, reduce
from itertools import chain

from ..general.statement import BIT, Spec, Statement
from ..general.tables import Table, broadcast, concatenated, difference, public, reshaped, sliced, transposed
from ..hashing import digest
from . import hashes
from .gates import ONE, Circuit


def given(name):
    return [digest("input", name), 0]


def node(op, *operands, **attributes):
    """Version 1's reference, which a statement's operands have."""
    return [digest("node", op, [], sorted(attributes.items()), operands), 0]


def step(op, position, *operands):
    return digest("verifier's node", op, [position, 1], [], operands)


class Shipped:
    """A subclass has the secret `inputs`, and `steps`, whose last is the `prove` of its one output.

    Its `write(system, receive)` gives that output's bytes.
    """

    version, final_variables, public_inputs = 2, 11, ()
    header, is_final = Statement.header, Statement.is_final

    def __init__(self, **params):
        self.params = {"zero_knowledge": False, "profile": "fast", "nonce": "", "security": 100, **params}
        self.security, self.profile = self.params["security"], self.params["profile"]
        self.zero_knowledge = self.params["zero_knowledge"]

    @property
    def state(self):
        settings = [self.security, self.zero_knowledge, self.profile]
        pipeline = digest("pipeline 2", settings, self.steps, [[self.steps[-1], 0]])
        inputs = [[name, *spec, True] for name, spec in self.inputs.items()]
        inputs += [[name, *spec, False] for name, spec, _ in self.public_inputs]
        return digest("proofloom", 2, pipeline, sorted(self.params.items()), sorted(inputs))


def _proven(system, table, receive):
    n, width, _ = table.shape
    data = receive(n * width)
    system.zeros.append(difference(table, public(data, n)))
    return data


class HashPreimages(Shipped):
    def __init__(self, n, k, hash="sha256", **params):
        super().__init__(hash=hash, **params)
        self.inputs = {"messages": Spec("uint8", (n, k))}
        self.steps = [step("prove", 0, node(hash, given("messages")))]

    def write(self, system, receive):
        messages = system.advice(*self.inputs["messages"].shape, 8)
        return _proven(system, hashes.HASHES[self.params["hash"]](system, messages), receive)


class MerkleMember(Shipped):
    def __init__(self, n, depth, **params):
        super().__init__(depth=depth, **params)
        self.n, self.depth = n, depth
        self.inputs = {
            "leaves": Spec("uint8", (n, 32)),
            "siblings": Spec("uint8", (n, depth, 32)),
            "indices": Spec("uint32", (n,)),
        }

    @cached_property
    def steps(self):
        n, depth = self.n, self.depth
        bits = node("pad", node("unpack", given("indices")), shape=[n, 32 + depth])
        in_range = step("constrain", 0, node("slice", bits, axis=1, start=depth), node("constant", dtype=BIT, value=0))
        sides = node("reshape", node("slice", bits, axis=1, start=0, stop=depth), shape=[n, depth, 1])
        sides, levels = (node("transpose", x, axes=[1, 0, 2]) for x in (sides, given("siblings")))
        own = given("leaves")
        for j in range(depth):
            is_right, sibling = (
                node("reshape", node("slice", x, axis=0, start=j, stop=j + 1), shape=[n, width])
                for x, width in [(sides, 1), (levels, 32)]
            )
            left = node("where", is_right, sibling, own)
            right = node("bitwise_xor", node("bitwise_xor", left, own), sibling)
            own = node("sha256", node("concat", left, right, axis=1))
        return [in_range, step("prove", 1, own)]

    def write(self, system, receive):
        n, depth, zero = self.n, self.depth, Table([], entries=[0])
        indices, own, siblings = system.advice(n, 32), system.advice(n, 32, 8), system.advice(n, depth, 32, 8)
        bits = concatenated([indices, broadcast(zero, (n, depth))], 1)
        system.zeros.append(sliced(bits, 1, depth, 32 + depth))
        sides = transposed(reshaped(sliced(bits, 1, 0, depth), [n, depth, 1]), [1, 0, 2])
        levels = transposed(siblings, [1, 0, 2, 3])

        # All levels' word ops are over one batch, so they are one circuit.
        circuit = Circuit()
        words = system.applied(circuit, [n])
        for j in range(depth):
            is_right = reshaped(reshaped(sliced(sides, 0, j, j + 1), [n, 1]), [n, 1, 1])
            ports = [is_right, reshaped(sliced(levels, 0, j, j + 1), [n, 32, 8]), own]
            words.inputs += ports
            condition, sibling, child = (circuit.port(port.shape[1:]) for port in ports)
            left = circuit.xors(child, circuit.ands(condition * 256, circuit.xors(sibling, child)))
            circuit.outputs += left + circuit.xors(left, child, sibling)
            own = hashes.sha256(system, words.result(64, 8))
        return _proven(system, own, receive)


class Bristol(Shipped):
    """For a file in Bristol Fashion, of XOR, AND, INV and EQW gates."""

    def __init__(self, text, n, s, public_bytes, **params):
        super().__init__(**params)
        (_, wires), (_, *inputs), (_, *outputs), *lines = (line.split() for line in text.splitlines() if line.strip())
        self.n, self.public_bytes, self.width = n, public_bytes, sum(map(int, inputs))
        numbers, self.gates = {str(wire): wire for wire in range(self.width)}, []
        for _, _, *operands, result, name in lines:
            a, b, *_ = [numbers[operand] for operand in operands] + [0]
            numbers[result] = self.width + len(self.gates)
            self.gates.append(({"XOR": 6, "AND": 8, "INV": 3, "EQW": 2}[name], a, b))
        self.outputs = [numbers[str(wire)] for wire in range(int(wires) - sum(map(int, outputs)), int(wires))]

        def words(values):
            return b"".join(value.to_bytes(4, "little") for value in values)

        file = digest("bristol", self.width, words(chain(*self.gates)), words(self.outputs))
        self.inputs, self.row_bits = {"secret": Spec("uint8", (n, s))}, self.width + -self.width % 8
        self.public_inputs = [
            ("circuit", Spec("uint8", (32,)), file),
            ("public", Spec("uint8", (n, self.row_bits // 8 - s)), public_bytes),
        ]

        bits = node("unpack", node("concat", given("secret"), given("public"), axis=1))
        bits, o = node("reshape", bits, shape=[n, self.row_bits]), -(-len(self.outputs) // 8)
        spare = node("slice", bits, axis=1, start=self.width), node("constant", dtype=BIT, value=0)
        results = node("circuit", given("circuit"), node("slice", bits, axis=1, start=0, stop=self.width))
        rows = node("reshape", node("pad", results, shape=[n, 8 * o]), shape=[n, o, 8])
        self.steps = [step("constrain", 0, *spare), step("prove", 1, node("pack", rows, dtype="uint8"))]

    def write(self, system, receive):
        circuit, n, spare = Circuit(), self.n, -len(self.outputs) % 8
        wires = circuit.port([self.width])
        for terms, a, b in self.gates:
            product = circuit.and_(wires[a], wires[b]) if terms & 8 else 0
            picked = (wire for bit, wire in enumerate([ONE, wires[a], wires[b]]) if terms >> bit & 1)
            wires.append(reduce(circuit.xor, picked, product))
        circuit.outputs = [wires[wire] for wire in self.outputs]

        parts = [system.advice(*self.inputs["secret"].shape, 8), public(self.public_bytes, n)]
        bits = reshaped(concatenated(parts, 1), [n, self.row_bits])
        has_spare_bits = self.width < self.row_bits
        system.zeros.append(sliced(bits, 1, self.width, self.row_bits) if has_spare_bits else Table([n, 0], entries=[]))
        application = system.applied(circuit, [n])
        application.inputs.append(sliced(bits, 1, 0, self.width))
        padded = concatenated([application.result(len(self.outputs)), broadcast(Table([], entries=[0]), (n, spare))], 1)
        return _proven(system, reshaped(padded, [n, padded.shape[1] // 8, 8]), receive)
