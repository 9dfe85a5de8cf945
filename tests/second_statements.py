"""Statements that are described to `independent.primes`, with the data that the engine proves them on."""

import random
from math import prod

import numpy as np
from independent.general.fields import FIELDS, GOLDILOCKS
from independent.general.tables import Table
from independent.primes.more_rules import System
from independent.primes.rules import Value
from independent.primes.statement import Input, Node, op, type_bounds
from independent.primes.verifier import verify

import proofloom


def secret(name, dtype, shape, *bounds):
    """An input with `data`, within the bounds or its type's."""
    rng, node = random.Random(name), Input(name, dtype, shape)
    low, high = bounds or type_bounds(dtype) or (0, FIELDS[dtype].order - 1)
    node.data = [rng.randint(low, high) for _ in range(prod(shape))]
    return node


def public(*arguments):
    node = secret(*arguments)
    node.values = node.data
    return node


def tensors_of(statement):
    return {
        node.name: proofloom.read(np.array(node.data, object).reshape(node.spec.shape).tolist(), *node.spec)
        for node in statement.secrets + statement.public_inputs
    }


def agree(statement):
    """The engine proves it, and the second verifier accepts the same outputs."""
    result = proofloom.Pipeline.from_dict(statement.document).run(tensors_of(statement))
    for step, found in zip(statement.steps, verify(statement, result.proof), strict=True):
        assert np.array(result.outputs[step.name].tolist(), object).ravel().tolist() == list(found)


def _value(node):
    if node.op == "input":
        return Value(Table(node.spec.shape), type_bounds(node.spec.dtype))
    return getattr(System(GOLDILOCKS), node.op)(*map(_value, node.operands), **node.attributes)


def random_steps(rng, in_field, length=4):
    """The data is so small that each `narrow` holds."""

    def extent():
        return rng.choice([1, 2, 2, 3, 4, 4, 5])

    def given(shape, make=secret, dtype=None, bounds=(0, 1)):
        dtype = dtype or ("goldilocks" if in_field else rng.choice(["int8", "uint8", "uint4", "int16"]))
        return make(f"x{rng.getrandbits(32)}", dtype, shape, *bounds)

    def either():
        return rng.choice([secret, secret, public])

    def partner(shape):
        if rng.random() < 0.4:
            return rng.choice([node for node in nodes if _value(node).table.shape == shape])
        return given([rng.choice([n, n, 1]) for n in shape][rng.randrange(2) :], either())

    def following(x, shape):
        pairs = ["add", "sub", "mul"] + ([] if in_field else ["less", "maximum", "minimum"])
        yield Node(rng.choice(pairs), *rng.sample([x, partner(shape)], 2))
        yield op.neg(x)
        if in_field:
            yield op.inv(x)
        else:
            yield op.narrow(x, dtype="int16", bits=rng.choice([8, 10]))
            yield op.rescale(x, bits=rng.choice([1, 3, 9]))
            yield op.divide(x, given(shape[-1:], either(), "int8", (1, 5)))
            yield op.isqrt(op.mul(x, x))
            yield op.where(given(shape, either(), "bool"), x, partner(shape))
            yield op.tabulate(op.narrow(x, dtype="int8"), function="tanh", scale_bits=3, result_bits=1)
        if shape:
            axis, size = rng.randrange(len(shape)), prod(shape)
            yield Node(rng.choice(["sum"] if in_field else ["sum", "max", "argmax"]), x, axis=axis)
            rows = rng.choice([n for n in range(1, size + 1) if size % n == 0])
            yield op.reshape(x, shape=rng.choice([[size], [rows, size // rows], [1, *shape]]))
            yield op.transpose(x, axes=rng.sample(range(len(shape)), len(shape)))
            start = rng.randrange(shape[axis])
            yield op.slice(x, axis=axis, start=start, stop=rng.randint(start + 1, shape[axis]))
            yield op.concat(x, x, axis=axis)
            yield op.gather(x, given([extent()], secret, rng.choice(["uint8", "int8"]), (0, shape[0] - 1)))
        if len(shape) == 2:
            yield op.matmul(x, given([shape[1], extent()], either()))

    nodes = [given([extent() for _ in range(rng.randint(1, 3))])]
    while len(nodes) <= length:
        x = rng.choice([nodes[-1], rng.choice(nodes)])
        node = rng.choice(list(following(x, _value(x).table.shape)))
        table, bounds = _value(node)
        if prod(table.shape) <= 64 and max(map(abs, bounds or [0])) < 2**24:
            nodes.append(op.cast(node, dtype="int8") if node.op == "less" else node)
    return [op.prove(node) for node in dict.fromkeys([nodes[-1], rng.choice(nodes)])]
