"""Statements in prime fields, against `independent.primes`."""

import random
from pathlib import Path

import numpy as np
import pytest
from golden.cases import RUNS_2
from independent.primes import frozen
from independent.primes.functions import FUNCTIONS, tabulated
from independent.primes.r1cs import Circuit
from independent.primes.statement import Input, Pipeline, op
from independent.primes.verifier import verify
from independent.verifier import Invalid
from r1cs_files import PRIMES, r1cs_bytes, random_circuit
from second_statements import agree, public, random_steps, secret, tensors_of
from tampering import Tampering

import proofloom

full = pytest.mark.full
V2 = Path(__file__).parents[1] / "golden" / "v2"
REQUEST = RUNS_2["classifier"][0]["x"].ravel().tolist()


def third_input(dtype, count):
    """The golden statements' public input."""
    return proofloom.read("random:2", dtype, [count]).tolist()


@pytest.mark.parametrize(
    ("name", "statement"),
    [
        ("circom/proof.bin", frozen.circom(False)),
        ("private-sum/proof.bin", frozen.private_sum([-(2**30)], [2**30])),
        ("classifier/proof.bin", frozen.classifier(REQUEST)),
        ("statements/circom-hiding.bin", frozen.circom(True)),
        ("statements/trees-hiding.bin", frozen.trees()),
        ("statements/digits.bin", frozen.digits()),
        ("statements/integers.bin", frozen.integers(third_input("int8", 6))),
        pytest.param(
            "statements/integers-hiding-small.bin", frozen.integers(third_input("int8", 6), True, "small"), marks=full
        ),
        ("statements/goldilocks.bin", frozen.primes(third_input("goldilocks", 4))),
        ("statements/babybear-small.bin", frozen.primes(third_input("babybear", 4), "babybear", profile="small")),
        ("statements/koalabear-hiding.bin", frozen.primes(third_input("koalabear", 4), "koalabear", True)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_it_accepts_the_golden_proofs(name, statement):
    path = V2 / name
    stored = path.with_name("outputs.hrry") if path.stem == "proof" else path.with_suffix(".hrry")
    last = {"circom": "public", "private": "count", "classifier": "label", "digits": "q"}
    output = next((key for word, key in last.items() if word in name), "y")
    expected = np.array(proofloom.read(f"{stored}:{output}").tolist(), object).ravel().tolist()
    assert verify(statement, path.read_bytes())[-1] == expected


F, G = secret("f", "goldilocks", [3, 5]), secret("g", "goldilocks", [4])
A, B, M = secret("a", "int8", [3]), secret("b", "uint8", [3], 1, 200), secret("m", "int8", [3, 5])
SMALL, WIDE = secret("small", "int16", [4], -8, 7), secret("wide", "int64", [4], -100, 100)
COLUMN, ROW = secret("column", "uint8", [64, 1], 0, 9), secret("row", "uint8", [32], 0, 9)
INDICES, ONE = secret("i", "int8", [4], -3, 2), op.constant(dtype="int8", value=1)
TALL, POINT = secret("tall", "goldilocks", [4, 1]), public("point", "goldilocks", [2])
SCALED, SMALL_SQUARES = op.mul(TALL, secret("square", "goldilocks", [4, 4])), secret("s", "int8", [2], 0, 127)


def ntt_of_slices(start):
    return op.ntt(op.add(*(op.slice(x, axis=1, start=start, stop=start + 2) for x in (SCALED, op.neg(SCALED)))))


def proven(*nodes):
    return [op.prove(node) for node in nodes]


def sum_of_bytes(x):
    return op.sum(op.narrow(x, dtype="uint8"))


CASES = {
    "a product with padding": proven(op.sum(op.mul(F, secret("h", "goldilocks", [5])), axis=0)),
    "a sum that is a claim": proven(op.sum(G)),
    "a product of several groups": proven(x := op.matmul(M, public("w", "int8", [5, 2])), op.sum(x)),
    "more than 8 kinds": proven(*(op.slice(op.neg(ROW), axis=0, start=i, stop=i + 2) for i in range(9))),
    "weights that are written out": proven(op.reshape(F, shape=[15])),
    "kinds on an axis of extent 1": proven(op.add(COLUMN, ROW), COLUMN),
    "kinds of joined coordinates": proven(*(op.reshape(x, shape=[2, 2]) for x in (G, op.neg(G))), G),
    "a run beside ones": proven(op.add(op.reshape(G, shape=[1, 4]), TALL)),
    "kinds of public points": proven(*(op.fold(x, POINT, axis=0) for x in (G, op.neg(G)))),
    "lists that are made twice": proven(op.ntt(SCALED), op.ntt(op.neg(SCALED))),
    "lists that are moved": proven(*(ntt_of_slices(start) for start in (0, 2))),
    "a pool's weights": proven(op.gather(SCALED, INDICES), op.gather(SCALED, secret("j", "uint8", [2], 0, 3))),
    "the bounds of isqrt": proven(op.tabulate(op.isqrt(SMALL_SQUARES), function="erf", scale_bits=2, result_bits=6)),
    "a range in place of another": proven(op.narrow(SMALL, dtype="int4")),
    "a range beside another": proven(op.narrow(ROW, dtype="int8", bits=5)),
    "a range of no bits": proven(op.rescale(B, bits=12)),
    "digits of 10 bits": proven(op.sum(secret("many", "int32", [600]))),
    "less": proven(op.less(A, B)),
    "divide": proven(op.divide(secret("c", "int16", [3]), B)),
    "isqrt": proven(op.isqrt(secret("c", "uint16", [3]))),
    "argmax": proven(op.argmax(M, axis=0), op.max(M)),
    "tabulate": proven(op.tabulate(op.narrow(SMALL, dtype="int4"), function="tanh", scale_bits=2, result_bits=6)),
    "gather": proven(op.gather(M, INDICES), op.gather(secret("blocks", "goldilocks", [3, 2, 3]), INDICES)),
    "gadget_decompose": proven(op.gadget_decompose(G, base_bits=32)),
    "ranges of some tensors": [op.commit(G, INDICES, B, M), op.commit(A), *proven(op.gather(M, INDICES), A, G)],
    "a commitment to nodes": [op.commit(op.add(A, ONE), op.mul(G, G), A), *proven(A, G)],
    "limbs": [op.commit(WIDE), *proven(op.narrow(WIDE, dtype="int8"))],
}


@pytest.mark.parametrize("name", CASES)
def test_it_accepts_each_rule(name):
    agree(Pipeline(*CASES[name]))


def test_it_accepts_several_pools():
    agree(Pipeline(*proven(sum_of_bytes(op.add(COLUMN, ROW)), sum_of_bytes(op.mul(COLUMN, ROW))), security=116))


@full
def test_it_accepts_the_pieces_of_a_product():
    column, row = secret("column", "uint8", [700, 1], 0, 9), secret("row", "uint8", [520], 0, 9)
    agree(Pipeline(*proven(sum_of_bytes(op.mul(column, row)))))


@pytest.mark.parametrize("field", ["koalabear", "bn254_fr"])
def test_it_accepts_integers_in_another_field(field):
    scaled = op.cast(op.narrow(op.rescale(A, bits=2), dtype="int8"), dtype=field)
    agree(Pipeline(*proven(op.mul(scaled, secret("f", field, [3]))), field=field))


def test_a_wide_field_has_a_range_in_place_of_limbs():
    factor = secret("f", "bn254_fr", [4])
    agree(Pipeline(op.commit(WIDE, factor), *proven(op.mul(op.cast(WIDE, dtype="bn254_fr"), factor)), field="bn254_fr"))


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize(("scale_bits", "result_bits"), [(4, 0), (10, 29)])
def test_it_has_the_same_tables(function, scale_bits, result_bits):
    """With few bits, `softplus` and `silu` come so near to halves that the exact value would round otherwise."""
    attributes = {"function": function, "scale_bits": scale_bits, "result_bits": result_bits}
    values = list(range(1 if function == "log" else -2048, 2048, 3))
    x = op.narrow(Input("x", "int16", [len(values)], values), dtype="int16", bits=12)
    if function == "log":
        x = op.maximum(x, ONE)
    step = op.prove(op.tabulate(x, **attributes))
    result = proofloom.Pipeline.from_dict(Pipeline(step).document).run({"x": values}, prove=False)
    assert result.outputs[step.name].tolist() == [tabulated(value, **attributes) for value in values]


@full
def test_it_accepts_a_tail():
    agree(Pipeline(*proven(op.sum(secret("long", "bn254_fr", [2**16 + 5]))), field="bn254_fr"))


@pytest.mark.parametrize(("field", "count"), [("bn254_fr", 5), ("bls12_381_fr", 1), ("goldilocks", 0)])
def test_it_accepts_an_r1cs(field, count):
    constraints, witness = random_circuit(random.Random(count), PRIMES[field], count)
    step = op.r1cs(Circuit("circuit", field, constraints, len(witness), 1, 1), Input("witness", field, [len(witness)]))
    params = {"zero_knowledge": False, "profile": "fast", "nonce": ""}
    inputs = {"circuit": r1cs_bytes(constraints, len(witness), 1, 1, PRIMES[field]), "witness": witness}
    proof = proofloom.load("circom").run(inputs, params=params).proof
    assert verify(Pipeline(step, field=field, params=params, security=100), proof) == [witness[1:3]]


@pytest.mark.parametrize("seeds", [range(20), pytest.param(range(20, 150), marks=full)], ids=["few", "many"])
def test_it_accepts_random_statements(seeds):
    for seed in seeds:
        agree(Pipeline(*random_steps(random.Random(seed), in_field=seed % 3 == 0)))


def test_both_verifiers_stop_a_changed_proof_at_the_same_check():
    statement, proof = frozen.classifier(REQUEST), (V2 / "classifier/proof.bin").read_bytes()
    pipeline, (inputs, params), seen = proofloom.load("classifier"), RUNS_2["classifier"], set()
    # The statement; the range proof's layer, rows and seal; a label; a layer, a product, a weighted sum and the seal.
    for place in [60, 2000, 10_000, 28_170, 28_185, 30_000, 34_700, 34_900, 35_740, 69_180]:
        changed = bytearray(proof)
        changed[place] ^= 4
        with pytest.raises(Invalid) as caught:
            verify(statement, bytes(changed))
        seen.add(check := caught.value.failures[0].check)
        with pytest.raises(proofloom.Rejected, match=f"check '{check}' failed"):
            pipeline.verify(bytes(changed), {"x": inputs["x"]}, params=params)
    assert seen >= {"statement", "fractions", "bounds", "sumcheck", "product", "weighted sum", "paths", "seal"}


def test_it_rejects_a_changed_r1cs_proof():
    proof = (V2 / "circom/proof.bin").read_bytes()
    for place in range(len(frozen.circom(False).header), 500, 8):
        changed = bytearray(proof)
        changed[place] ^= 1
        with pytest.raises(Invalid):
            verify(frozen.circom(False), bytes(changed))


@pytest.mark.parametrize("hides", [False, pytest.param(True, marks=full)])
def test_it_rejects_a_prover_that_changes_one_value_and_goes_on_honestly(monkeypatch, hides):
    hidden = op.divide(op.rescale(op.gather(M, INDICES), bits=2), op.isqrt(op.slice(B, axis=0, start=0, stop=1)))
    statement = Pipeline(op.prove(op.argmax(hidden, axis=1)), zero_knowledge=hides)
    cheat = Tampering(monkeypatch, proofloom.Pipeline.from_dict(statement.document), tensors_of(statement), {})
    verify(statement, cheat.proof())
    seen = set()
    # The first three are the secret inputs, which are the prover's to choose.
    for key in list(cheat.targets)[3:]:
        with pytest.raises(Invalid) as caught:
            verify(statement, cheat.proof((key, 0, 1)))
        seen.add(caught.value.failures[0].check)
    assert seen == ({"hidden checks"} if hides else {"lookup", "constraints"})
