"""The inputs behind the golden files. They come from SHAKE-128, so that no library's version can change them."""

import hashlib
from pathlib import Path

import numpy as np
import yaml
from r1cs_files import PRIMES, r1cs_bytes

import proofloom

GHASH = "binary_field_ghash"


def noise(label, dtype, *shape):
    size = np.dtype(dtype).itemsize * int(np.prod(shape))
    return np.frombuffer(hashlib.shake_128(label.encode()).digest(size), dtype).reshape(shape)


def _elements(label, count):
    return proofloom.read(noise(label, "<u8", count, 2), GHASH)


def _selection(count):
    return {"witness": _elements("witness", count), "weights": _elements("weights", 128)}


def _gates():
    a, b = noise("a", "<u8", 5), noise("b", "<u8", 5)
    return {"a": a, "b": b, "c": a & b}


def _circuit():
    """Wire 1 is x^3 + x + 5, for x in wire 2."""
    prime = PRIMES["goldilocks"]
    constraints = [({2: 1}, {2: 1}, {3: 1}), ({3: 1}, {2: 1}, {1: 1, 2: -1, 0: -5})]
    return {"circuit": r1cs_bytes(constraints, 4, prime=prime), "witness": [1, 35, 3, 9]}


def _weights(label, *shape):
    return (noise(label, "<i2", *shape) / 1000).astype("f4")


_CIRCUIT = b"""6 17
2 8 2
1 3

4 2 0 1 8 9 10 11 MAND
2 1 10 7 12 XOR
1 1 1 13 EQ
2 1 11 12 14 OR
1 1 14 15 INV
2 1 13 2 16 XOR
"""

# For each shipped pipeline: its inputs, and params.
RUNS = {
    "file-opening": ({"data": noise("data", "u1", 100)}, {"nonce": "golden"}),
    "select-commit-open": (_selection(6), {"security": 80}),
    "select-pedersen-open": (_selection(6), {}),
    "weights-opening": ({"weights": _weights("weights", 3, 5)}, {"scale_bits": 12}),
    "linear-layer": ({"w": noise("w", "<i2", 3, 5).astype("i4"), "x": noise("x", "<i2", 2, 3).astype("i4")}, {}),
    "and-gates": (_gates(), {}),
    "ring-mul": ({name: noise(name, "<u4", 2, 8).astype("u8") for name in "ab"}, {}),
    "lattice-commit": ({"message": noise("message", "<u4", 2, 8).astype("u8")}, {}),
}
# The same for the pipelines of version 2, whose files are under `v2`.
RUNS_2 = {
    "classifier": (
        {"w1": noise("w1", "i1", 3, 2), "w2": noise("w2", "i1", 2, 3), "x": noise("x", "i1", 2, 3)},
        {"security": 80},
    ),
    "private-sum": (
        {"values": noise("values", "<i4", 5), "low": -(1 << 30), "high": 1 << 30},
        {"security": 80, "zero_knowledge": False},
    ),
    "select-prove-open": (_selection(6), {}),
    "circom": (_circuit(), {"nonce": "golden", "zero_knowledge": False}),
    "hash-preimages": ({"messages": noise("messages", "u1", 3, 70)}, {"hash": "blake3", "zero_knowledge": False}),
    "merkle-member": (
        {"leaves": noise("leaves", "u1", 2, 32), "siblings": noise("siblings", "u1", 2, 2, 32), "indices": [2, 1]},
        {"depth": 2, "zero_knowledge": False},
    ),
    "bristol": (
        {"circuit": _CIRCUIT, "secret": noise("secret", "u1", 3, 1), "public": noise("public", "u1", 3, 1) & 3},
        {"zero_knowledge": False},
    ),
    **{name: ({"x": noise("x", "<i2", 2, 5)}, {}) for name in ("rms-norm", "layer-norm", "softmax", "gelu")},
    "swiglu": ({name: noise(name, "<i2", 2, 3) for name in ("gate", "up")}, {}),
    "rotary": (
        {"x": noise("x", "i1", 2, 3, 4), "cos": noise("cos", "<i2", 2, 2), "sin": noise("sin", "<i2", 2, 2)},
        {},
    ),
    "attention": ({name: noise(name, "i1", 3, 4 if name == "q" else 2, 2) for name in "qkv"}, {"score_bits": 12}),
    "file-hash": ({"data": noise("data", "u1", 100)}, {}),
    "file-audit": ({"data": Path(__file__).parent / "v1/ring-mul"}, {"nonce": "golden"}),
}
# For `weights-opening` with `--each`.
ITEMS = {name: _weights(name, 2, 3) for name in ("h.0.weight", "../Ünïcode")}
# Files whose proofs have two and three levels. Those are too large to keep, so their SHA-256 stands for them.
LARGE_FILES = {size: lambda size=size: noise("large", "u1", size) for size in (1_000_000, 40_000_000)}


def using(name):
    """A user's pipeline around a shipped one of the first release, with a step of its own."""
    own = yaml.safe_load((Path(__file__).parent / "v1" / name / "pipeline.yaml").read_text())
    inputs = {
        key: {"dtype": x["dtype"], "shape": x["shape"], "secret": x.get("secret", False)}
        for key, x in own["inputs"].items()
    }
    zero = {"op": "constant", "with": {"dtype": "uint8", "value": 0}}
    nodes = {
        "used": {"uses": name, "inputs": list(inputs)},
        "zero": zero,
        "holds": {"op": "check", "inputs": ["zero", "zero"]},
    }
    return proofloom.Pipeline.from_dict({"inputs": inputs, "nodes": nodes, "outputs": ["used", "zero"]})
