"""A pipeline, described node by node, and what both sides know of it before any message."""

from functools import partial
from types import SimpleNamespace

from ..general.fields import FIELDS
from ..general.statement import Spec, Statement
from ..hashing import digest


class Node:
    """Its attributes are written out, defaults too. Nodes with one fingerprint are equal."""

    def __init__(self, op, *operands, **attributes):
        self.op, self.operands, self.attributes = op, operands, attributes
        self.fingerprint = digest("node", op, [], sorted(attributes.items()), [[x.fingerprint, 0] for x in operands])
        self.name = f"{op}_{self.fingerprint.hex()[:8]}"

    def __eq__(self, other):
        return self.fingerprint == other.fingerprint

    def __hash__(self):
        return hash(self.fingerprint)

    @property
    def dtype(self):
        """An integer node's type, as far as it matters: whether it is narrower than a byte."""
        if self.op == "input":
            return self.spec.dtype
        if self.op in ("reshape", "transpose", "slice", "gather", "max"):
            return self.operands[0].dtype
        if self.op in ("concat", "where", "maximum", "minimum"):
            a, b = self.operands[-2:]
            return a.dtype if a.dtype == b.dtype else "int64"
        return "bool" if self.op == "less" else self.attributes.get("dtype", "int64")

    def above(self, seen):
        """Adds the nodes that it needs to that map, depth first."""
        if self not in seen:
            for operand in self.operands:
                operand.above(seen)
            seen[self] = None
        return seen


class Input(Node):
    """It is public if it has `values`, which are in row-major order."""

    def __init__(self, name, dtype, shape, values=None):
        self.op, self.operands, self.name, self.fingerprint = "input", (), name, digest("input", name)
        self.spec, self.values = Spec(dtype, tuple(shape)), values


class _Ops:
    def __getattr__(self, name):
        return partial(Node, name)


# `op.sum(x, axis=0)` is that node.
op = _Ops()


def width(dtype):
    return 1 if dtype == "bool" else int(dtype.removeprefix("u").removeprefix("int"))


def type_bounds(dtype, bits=None):
    """None for a field or a float."""
    if dtype in FIELDS or "float" in dtype:
        return None
    size = 1 << (bits or width(dtype))
    return (-size // 2, size // 2 - 1) if dtype.startswith("int") else (0, size - 1)


def to_bytes(dtype, values):
    if dtype in FIELDS:
        return FIELDS[dtype].to_bytes(values)
    w = width(dtype)
    return sum(x % 2**w << w * i for i, x in enumerate(values)).to_bytes(-(-w * len(values) // 8), "little")


class Pipeline:
    """`steps` are nodes too. Each `prove`, `r1cs` and `commit` is an output, the last by its digest."""

    version, final_variables = 2, 11
    header, is_final = Statement.header, Statement.is_final

    def __init__(self, *steps, field="goldilocks", params=(), security=80, zero_knowledge=False, profile="fast"):
        self.steps, self.field, self.params = steps, FIELDS[field], dict(params)
        self.security, self.zero_knowledge, self.profile = security, zero_knowledge, profile
        self.nodes = {}
        for step in steps:
            step.above(self.nodes)
        given = sorted((node for node in self.nodes if node.op == "input"), key=lambda node: node.name)
        self.secrets = [node for node in given if node.values is None]
        self.public_inputs = [node for node in given if node.values is not None]
        self.inputs = {node.name: node.spec for node in self.secrets}
        self.stated = {}
        for step in steps:
            if step.op != "commit":
                step.above(self.stated)

    def is_tied(self, operand):
        return any(node in self.stated for node in operand.above({}) if node in self.secrets)

    def reference(self, step, operand):
        if step.op == "commit" and not self.is_tied(operand):
            return [digest("prover's value", *operand.spec), 0]
        return [operand.fingerprint, 0]

    @property
    def state(self):
        steps, outputs = [], []
        for position, step in enumerate(self.steps):
            attributes = step.attributes
            if step.op == "commit":
                attributes = {"scheme": "ligerito", "security": self.security, **attributes}
            operands = [self.reference(step, x) for x in step.operands]
            steps.append(digest("verifier's node", step.op, [position, 1], sorted(attributes.items()), operands))
            if step.op != "constrain":
                outputs.append([steps[-1], int(step.op == "commit")])
        pipeline = digest("pipeline 2", [self.security, self.zero_knowledge, self.profile], steps, sorted(outputs))
        inputs = [[node.name, *node.spec, node.values is None] for node in self.secrets + self.public_inputs]
        return digest("proofloom", 2, pipeline, sorted(self.params.items()), sorted(inputs))

    def ranges(self, positions):
        """What the proof of a commitment's ranges has for a statement."""
        state = digest("ranges", 1, self.security, positions, *["small"][: self.profile == "small"])
        return SimpleNamespace(**vars(self), state=state, positions=positions, version=2, is_final=self.is_final)

    @property
    def document(self):
        """The pipeline's file."""
        inputs = {
            node.name: {"dtype": node.spec.dtype, "shape": list(node.spec.shape), "secret": node.values is None}
            for node in self.secrets + self.public_inputs
        }
        nodes = {
            node.name: {"op": node.op, "inputs": [x.name for x in node.operands], "with": node.attributes}
            for node in self.nodes
            if node.op != "input"
        }
        ports = {"commit": ".digest", "prove": "", "r1cs": ""}
        outputs = {step.name: step.name + ports[step.op] for step in self.steps if step.op in ports}
        proof = {"security": self.security, "zero_knowledge": self.zero_knowledge, "profile": self.profile}
        return {"version": 2, "proof": proof, "inputs": inputs, "nodes": nodes, "outputs": outputs}
