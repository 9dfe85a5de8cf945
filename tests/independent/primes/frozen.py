"""The pipelines of the golden proofs, as the nodes that their formulas stand for."""

from functools import partial, reduce

from .r1cs import Circuit
from .statement import Input, Pipeline, op


def _pipeline(*steps, **params):
    settings = {name: params[name] for name in ("field", "security", "zero_knowledge", "profile") if name in params}
    return Pipeline(*steps, params=params, **settings)


def circom(zero_knowledge):
    constraints = [({2: 1}, {2: 1}, {3: 1}), ({3: 1}, {2: 1}, {1: 1, 2: -1, 0: -5})]
    circuit = Circuit("circuit", "goldilocks", constraints, wires=4, outputs=1, public_inputs=0)
    params = {"zero_knowledge": zero_knowledge, "profile": "fast", "nonce": "golden"}
    step = op.r1cs(circuit, Input("witness", "goldilocks", [4]))
    return Pipeline(step, params=params, security=100, zero_knowledge=zero_knowledge)


def private_sum(low, high):
    values, low, high = Input("values", "int32", [5]), Input("low", "int32", [], low), Input("high", "int32", [], high)
    from_low = op.sub(op.constant(dtype="int8", value=1), op.cast(op.less(values, low), dtype="int8"))
    inside = op.mul(op.less(values, high), from_low)
    steps = op.commit(values), op.prove(op.sum(op.mul(inside, values))), op.prove(op.sum(inside))
    return _pipeline(*steps, zero_knowledge=False, profile="fast", security=80)


def classifier(x):
    w1, w2, x = Input("w1", "int8", [3, 2]), Input("w2", "int8", [2, 3]), Input("x", "int8", [2, 3], x)
    hidden = op.maximum(op.rescale(op.matmul(x, w1), bits=7), op.constant(dtype="int64", value=0))
    label = op.prove(op.argmax(op.matmul(hidden, w2), axis=1))
    return _pipeline(op.commit(w1, w2), label, zero_knowledge=False, profile="fast", security=80)


def digits():
    decomposed = op.gadget_decompose(Input("a", "goldilocks", [2]), base_bits=32)
    return _pipeline(op.prove(decomposed), op.prove(op.quantize(Input("f", "float32", [2]), scale_bits=4)))


def trees():
    a, b = Input("a", "uint8", [3072]), Input("b", "uint8", [3072])
    sums = op.narrow(op.add(op.reshape(a, shape=[3072, 1]), b), dtype="uint8")
    return _pipeline(op.prove(op.sum(sums)), zero_knowledge=True)


def integers(w, zero_knowledge=False, profile="fast"):
    a, b, w = Input("a", "int8", [2, 3]), Input("b", "uint8", [3]), Input("w", "int8", [3, 2], w)
    padded = op.pad(op.concat(a, op.slice(a, axis=1, start=1), axis=1), shape=[3, 5])
    linear = op.sub(op.neg(op.transpose(padded)), op.constant(dtype="int64", value=1))
    products = op.narrow(op.rescale(op.add(op.matmul(a, w), op.sum(op.mul(a, b))), bits=9), dtype="int16")
    after_b = op.add(b, op.constant(dtype="uint8", value=1))
    chosen = op.divide(op.where(op.less(a, b), op.maximum(a, b), op.minimum(a, b)), after_b)
    real = op.add(op.tabulate(a, function="tanh", scale_bits=6, result_bits=8), op.isqrt(b))
    kernel = op.reshape(op.slice(a, axis=1, start=0, stop=2), shape=[1, 2, 2])
    convolved = op.conv(op.reshape(a, shape=[1, 2, 3]), kernel, groups=1)
    windowed = op.max(op.windows(convolved, axis=2, size=2, stride=1, dilation=1), axis=3)
    picked = op.gather(op.cast(op.bitcast(b, dtype="int8"), dtype="int16"), op.argmax(a, axis=1))
    bounded = op.constrain(op.less(after_b, b), op.constant(dtype="bool", value=0))
    y = op.prove(reduce(op.add, map(op.sum, [linear, products, chosen, real, windowed, picked])))
    return _pipeline(op.commit(a), bounded, y, zero_knowledge=zero_knowledge, profile=profile)


def primes(p, field="goldilocks", zero_knowledge=False, profile="fast"):
    a, z, p = Input("a", field, [4]), Input("z", field, [2]), Input("p", field, [4], p)
    first = partial(op.slice, axis=0, start=0)
    scaled = op.ring_scalar_mul(p, op.reshape(first(z, stop=1), shape=[]))
    moved = op.ring_sub(op.ring_add(op.ring_neg(a), scaled), op.ring_automorphism(a, power=3))
    product = op.ring_untwist(op.intt(op.ring_pointwise_mul(op.ntt(op.ring_twist(a)), op.ntt(op.ring_twist(p)))))
    tables = op.add(op.mle_eval(a, z), op.fold(op.mul(op.eq_table(z), op.inv(a)), first(p, stop=2), axis=0))
    steps = op.commit(a), op.prove(op.mul(op.ring_mul(moved, product), tables))
    return _pipeline(*steps, field=field, scheme="ligerito", zero_knowledge=zero_knowledge, profile=profile)
