"""`verify` says no more than it knows."""

import json
from pathlib import Path

import numpy as np
import pytest

import proofloom
from proofloom import cli
from proofloom.engine.running import instances
from proofloom.pipelines import SHIPPED

NONCE = {"nonce": "n"}
WORDS = np.array([1], np.uint64)
WEIGHTS = SHIPPED["weights-opening"].read_text()


def warnings(pipeline, inputs, pins, params=None):
    result = pipeline.run(inputs, params=params)
    public = {name: inputs[name] for name, declared in pipeline.inputs.items() if not declared.secret}
    expect = {name: result.outputs[name] for name in pins}
    return pipeline.verify(result.proof, public, params=params, expect=expect).warnings


def test_a_pin_that_binds_no_commitment_silences_nothing(tmp_path, capsys):
    cli.execute(["run", "file-opening", "-i", "data=hex:00", "-p", "nonce=n", "-o", str(tmp_path)])
    words = ["verify", "file-opening", f"{tmp_path}/proof.bin", "-p", "nonce=n", "--expect"]
    capsys.readouterr()
    cli.execute([*words, f"point={tmp_path}/point.npy", "--json"])
    (warning,) = json.loads(capsys.readouterr().out)["warnings"]
    assert "'commitment' is not pinned" in warning and "--expect commitment=" in warning
    cli.execute([*words, f"point={tmp_path}/point.npy"])
    assert f"warning: {warning}" in capsys.readouterr().out
    cli.execute([*words, f"commitment={tmp_path}/commitment.npy"])
    assert "warning" not in capsys.readouterr().out


def test_each_commitment_needs_its_own_pin():
    found = warnings(proofloom.load("and-gates"), dict.fromkeys("abc", WORDS), ["commit_b"])
    assert [warning.split("'")[1] for warning in found] == ["commit_a", "commit_c"]


@pytest.mark.parametrize(
    ("outputs", "pins", "advice"),
    [
        (
            "{points: commitment, mine: commitment.digest}",
            ["points"],
            "nor the shape of the data. Pin its published digest with --expect mine=",
        ),
        ("{points: commitment, mine: commitment.digest}", [], "any data. Pin its published digest with --expect mine="),
        ("[commitment, value]", ["commitment"], "No output is its digest: add commitment.digest to the outputs"),
    ],
)
def test_the_advice_names_an_output_that_exists(outputs, pins, advice):
    pipeline = proofloom.loads(WEIGHTS.partition("outputs:")[0] + f"outputs: {outputs}")
    (warning,) = warnings(pipeline, {"weights": np.ones(2)}, pins, NONCE)
    assert advice in warning


def test_an_empty_nonce():
    pipeline, inputs = proofloom.load("file-opening"), {"data": b"x"}
    (warning,) = warnings(pipeline, inputs, ["commitment"])
    assert "'nonce' is empty" in warning and not warnings(pipeline, inputs, ["commitment"], NONCE)


def test_a_public_input_that_only_the_prover_reads_or_nothing_does():
    inputs = {"witness": [1], "weights": list(range(128))}
    (warning,) = warnings(proofloom.load("select-commit-open"), inputs, ["commitment"])
    assert "reads the public input 'weights'" in warning
    text = SHIPPED["linear-layer"].read_text().replace("nodes:", "  spare: {dtype: int32, shape: []}\nnodes:")
    (warning,) = warnings(proofloom.loads(text), {"w": [[1]], "x": [[2]], "spare": 3}, ["digest"])
    assert "reads the public input 'spare'" in warning


def test_the_warnings_of_check_are_repeated():
    pipeline = proofloom.loads("""
        nodes:
          weak: {op: challenge, with: {dtype: binary_field_t5}}
          holds: {op: check, inputs: [weak, weak]}
        outputs: [weak]
    """)
    found, checked = "".join(warnings(pipeline, {}, [])), pipeline.check().warnings
    assert checked and all(warning.message in found for warning in checked)


def test_no_more_bits_than_the_hash_has():
    pipeline = proofloom.loads("""
        inputs: {x: {dtype: bls12_381_fr, shape: [n]}, total: {dtype: bls12_381_fr, shape: []}}
        nodes: {summed: {op: sumcheck, inputs: {claim: total, x: x}, with: {summand: x}}}
        outputs: [total]
    """)
    inputs = {"x": [1, 2, 3, 4], "total": 10}
    result = pipeline.run(inputs)
    assert result.plan.security_bits == pipeline.verify(result.proof, inputs).security_bits == 128


VERSION_2 = "version: 2\nproof: {security: SECURITY}" + SHIPPED["file-opening"].read_text().removeprefix("version: 1")


def test_a_proof_of_version_2_binds_its_version_and_settings():
    """The commitment's own `security` is the same in all of these."""
    pipeline = proofloom.loads(VERSION_2.replace("SECURITY", "100"))
    proof = pipeline.run({"data": b"x"}).proof
    assert proof[8:10] == b"\2\0" and pipeline.verify(proof)
    with pytest.raises(proofloom.Rejected, match="check 'statement'"):
        proofloom.loads(VERSION_2.replace("SECURITY", "99")).verify(proof)
    with pytest.raises(proofloom.Rejected, match="format version 2, and the pipeline has version 1"):
        proofloom.load("file-opening").verify(proof)


def reports(capsys, *words):
    assert cli.execute(list(words)) == 0
    text = capsys.readouterr().out
    cli.execute([*words, "--json"])
    return text, json.loads(capsys.readouterr().out)


@pytest.mark.parametrize(
    ("head", "column", "words"),
    [
        ("version: 1", "column", "It establishes:"),
        ("version: 1", "row", "Not established: the checks may accept"),
        ("version: 2\nproof: {assume: y is symmetric}", "row", "assumed sound by its author: y is symmetric"),
    ],
)
def test_the_commands_say_whether_the_relation_is_established(tmp_path, monkeypatch, capsys, head, column, words):
    """With one challenge for both its row and its column, y may differ from x w by any antisymmetric matrix."""
    monkeypatch.chdir(tmp_path)
    text = SHIPPED["linear-layer"].read_text().replace("version: 1", head).replace("[k, m]", "[k, 2]")
    text = text.replace("[b, k]", "[2, k]").replace("log2(b)", "1").replace("log2(m)", "1")
    Path("p.yaml").write_text(text.replace(", column]", f", {column}]").replace("[column,", f"[{column},"))
    x, is_sound = "x=[[1, 2], [3, 4]]", column == "column"
    reports(capsys, "run", "p.yaml", "-i", "w=[[5, 6], [7, 8]]", "-i", x, "-o", "out")
    for command in (["check", "p.yaml"], ["verify", "p.yaml", "out/proof.bin", "-i", x]):
        text, report = reports(capsys, *command)
        assert words in text and report["established"] is bool(report["relation"]) is is_sound
        assert all(line in text for line in report["relation"])
    assert ("openings and sumchecks alone" in text) is not is_sound


def test_the_bits_include_the_pipelines_own_challenges():
    pipeline = proofloom.loads("""
        inputs: {a: {dtype: goldilocks, shape: [4], secret: true}, b: {dtype: goldilocks, shape: [4]}}
        nodes:
          sent: send(a)
          point: challenge(dtype=goldilocks, shape=[2])
          holds: check(mle_eval(sent, point), mle_eval(b, point))
        outputs: [sent]
    """)
    result = pipeline.run({"a": [1, 2, 3, 4], "b": [1, 2, 3, 4]})
    proven = pipeline.verify(result.proof, {"b": [1, 2, 3, 4]})
    # A polynomial of degree 2 has a root at no more than 2 in 2^64 - 2^32 + 1 of the points.
    assert proven.established and result.plan.security_bits == proven.security_bits == 62


def stating(inputs, nodes):
    return proofloom.Pipeline.from_dict({"version": 2, "inputs": inputs, "nodes": nodes, "outputs": ["y"]})


def test_no_extent_of_1_broadcasts_against_a_circuits_size(monkeypatch):
    inputs = {
        "circuit": {"format": "bristol"},
        "bits": {"dtype": "binary_field_t0", "shape": [1, 16]},
        "paid": {"dtype": "uint8", "shape": ["n"], "secret": True},
    }
    due = "pack(reshape(circuit(circuit, bits), shape=[circuit.outputs // 8, 8]), dtype=uint8)"
    pipeline = stating(inputs, {"enough": f"constrain(paid >= {due}, 1)", "y": "prove(sum(paid))"})
    inverter = "16 32\n1 16\n1 16\n\n" + "".join(f"1 1 {wire} {16 + wire} INV\n" for wire in range(16))
    public = {"circuit": inverter.encode(), "bits": [[0] * 16]}
    assert pipeline.verify(pipeline.run(public | {"paid": [255, 255]}).proof, public)["y"].tolist() == 510
    with monkeypatch.context() as patch:
        patch.setattr(instances, "require_conditions", lambda *_: None)
        proof = pipeline.run(public | {"paid": [255]}).proof
    with pytest.raises(proofloom.Rejected, match="the data must have n ="):
        pipeline.verify(proof, public)


@pytest.mark.parametrize(
    ("dtype", "shape", "data", "pin", "loose"),
    [
        ("uint8", ["n", 2], [[1, 2]], "hex:0102", []),
        ("uint8", ["a", "b"], [[1, 2]], "hex:0102", ["a = 1", "b = 2"]),
        ("binary_field_t0", ["n"], [1], "hex:01", ["n = 1"]),
        ("uint8", "any", 1, None, ["x.size = 1"]),
    ],
)
def test_a_size_that_the_proof_chose_is_warned_of_unless_a_pin_gives_it(dtype, shape, data, pin, loose):
    pipeline = stating({"x": {"dtype": dtype, "shape": shape, "secret": True}}, {"y": "prove(x)"})
    found = pipeline.verify(pipeline.run({"x": data}).proof, expect={"y": pin} if pin else {}).warnings
    assert [text.split("gives ")[1].split(",")[0] for text in found if "The proof alone" in text] == loose


def test_a_kept_verifier_does_not_keep_the_warnings_of_other_params():
    pipeline = proofloom.loads("""
        params: {bits: 1}
        inputs: {m: {dtype: goldilocks, shape: [4, 16, 256]}}
        nodes: {a: "assume_sis(m, bound_bits=$bits)", same: "check(a, a)"}
        outputs: [a]
    """)
    assert not warnings(pipeline, {"m": "random:1"}, [])
    assert "collisions are easy" in warnings(pipeline, {"m": "random:1"}, [], {"bits": 60})[0]


def test_a_kept_verifier_states_the_params_of_each_call():
    pipeline = proofloom.loads("""
        version: 2
        params: {a: 1, b: 2}
        inputs: {x: {dtype: int8, shape: [], secret: true}}
        nodes: {y: prove(x * (a + b))}
        outputs: [y]
    """)
    for params in ({"a": 1, "b": 2}, {"a": 3, "b": 0}):
        relation = pipeline.verify(pipeline.run({"x": 1}, params=params).proof, params=params).relation
        assert f"where $a = {params['a']}" in relation


def test_a_commitment_below_the_proofs_security_is_warned_of():
    text = """
        version: 2
        proof: {security: 110}
        inputs: {data: {dtype: uint8, shape: [n], secret: true}}
        nodes: {audit: {uses: file-opening, inputs: [data], with: {security: BITS}}}
        outputs: [audit.commitment]
    """
    (warning,) = proofloom.loads(text.replace("BITS", "100")).check().warnings
    assert "reach 100 bits, and `proof.security` asks for 110" in warning.message
    assert not proofloom.loads(text.replace("BITS", "110")).check().warnings


def test_the_relation_tells_values_apart_that_are_written_alike():
    row = {"dtype": "uint8", "shape": [2]}
    part = {"inputs": {"x": row, "a": row}, "nodes": {"s": "send(x)", "k": "check(s, a & 15)"}, "outputs": ["s"]}
    inputs = {"x": row | {"secret": True}, "a": row, "b": row}
    assert stating(inputs, {"y": {"uses": part, "inputs": ["x", "b"]}}).check().relation == ["y/s = y/(a & 15)"]
    row = {"dtype": "bn254_fr", "shape": [2]}
    pipeline = stating({"x": row | {"secret": True}, "p": row}, {"k": "check(send(x) * send(x), p)", "y": "p + p"})
    assert "send(x) * send(x)#2 = p" in pipeline.check().relation[0]
