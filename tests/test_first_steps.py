"""The mistakes that newcomers make get advice that works, and reports stay short."""

import hashlib
import re
from pathlib import Path

import pytest
from r1cs_files import PRODUCT, r1cs_bytes

import proofloom
from proofloom import cli

A, B = [-7, 3, 5, 9], [2, 3, 7, 4]
INPUTS = {name: {"dtype": "int16", "shape": ["n"], "secret": True} for name in "abx"}


def pipeline(formula, outputs=("y",)):
    return proofloom.Pipeline.from_dict(
        {"version": 2, "inputs": INPUTS, "nodes": {"y": formula}, "outputs": [*outputs]}
    )


def hint(formula):
    with pytest.raises(proofloom.PipelineError) as raised:
        pipeline(formula)
    return raised.value.diagnostics[0].hint


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line, code=0):
        status, printed = cli.execute(line.split()), "".join(capsys.readouterr())
        assert status == code, printed
        return printed

    return run


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("a % b", [a % b for a, b in zip(A, B, strict=True)]),
        ("abs(x)", [7, 3, 5, 9]),
        ("relu(x)", [0, 3, 5, 9]),
        ("min(x)", -7),
        ("argmin(x)", 0),
        ("mean(x)", 2),
        ("dot(a, b)", 66),
        ("all(x)", True),
        ("any(x)", True),
    ],
)
def test_the_formula_that_a_hint_gives_computes_what_was_meant_and_can_be_proven(formula, expected):
    advised = re.search(r"write (.*?)(;|, for the|$)", hint(formula))[1]
    assert pipeline(f"prove({advised})").run({"a": A, "b": B, "x": A}).outputs["y"].tolist() == expected


@pytest.mark.parametrize(("formula", "true", "false"), [("a >= b", 4, 2), ("a <= b", 2, 4), ("a == b", 3, 4)])
def test_a_constrained_comparison_holds_just_where_it_is_true(formula, true, false):
    document = {"version": 2, "inputs": INPUTS, "outputs": ["sum"]}
    stated = proofloom.Pipeline.from_dict(
        document | {"nodes": {"y": f"constrain({formula}, 1)", "sum": "prove(sum(x))"}}
    )
    assert "constrain(a < b, 1)" in hint(f"constrain({formula})")
    assert stated.run({"a": [3, true], "b": [3, 3], "x": [0, 0]}).proof
    with pytest.raises(proofloom.Rejected):
        stated.run({"a": [3, false], "b": [3, 3], "x": [0, 0]})


def test_a_method_and_a_missing_shape_get_hints():
    assert "sum(x)" in hint("x.sum()")
    with pytest.raises(proofloom.PipelineError, match=r"shape: \[\] for one number"):
        proofloom.loads("{inputs: {x: {dtype: int8}}, nodes: {y: -x}, outputs: [y]}")


def test_a_list_of_byte_strings_is_rows_of_bytes():
    hashes, messages = proofloom.load("hash-preimages"), [b"abc", bytearray(b"abd")]
    digests = hashes.run({"messages": messages}, prove=False).outputs["digests"]
    assert digests == proofloom.read([hashlib.sha256(message).digest() for message in messages], "uint8")
    assert digests.shape == (2, 32)
    with pytest.raises(proofloom.InputError, match="ragged"):
        hashes.run({"messages": [b"abc", b"ab"]})
    with pytest.raises(proofloom.InputError, match="not an integer"):
        proofloom.read([b"ab"], "uint16")


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("prove circom", "`run` makes the proof"),
        ("run mine.r1cs", "proofloom run circom -i circuit=mine.r1cs"),
        ("run mine.onnx", "proofloom import mine.onnx"),
        ("run circom -i circuit=mine.circom -i witness=[1]", "--r1cs"),
        ("run file-hash -p zero_knowledge=true", "set zero_knowledge under `proof`"),
        ("run circom", "-i NAME=SOURCE"),
        ("run mine", "did you mean 'mine.yaml'?"),
        ("run .", "proofloom import . --calibrate"),
        ("verify circom proof.bin -i public=[15]", "--expect public=SOURCE"),
        ("run hash-preimages -i messages=mine.txt", "write raw: before its name"),
        ("run hash-preimages -i messages=raw:mine.txt", "-d n=1"),
    ],
)
def test_a_mistake_gets_advice(command, line, advice):
    Path("config.json").write_text("{}")
    for suffix in ("r1cs", "onnx", "circom", "txt", "yaml"):
        Path(f"mine.{suffix}").write_text("pragma circom 2.0.0;\n")
    assert advice in command(line, 2)


def test_digests_show_in_hex(command):
    printed = command("run hash-preimages -i messages=hex:616263616264 -d n=2 --no-proof")
    assert re.findall(r"hex:(\w+)", printed) == [hashlib.sha256(message).hexdigest() for message in (b"abc", b"abd")]


def test_the_prover_is_told_whether_its_proof_hides(command):
    Path("circuit.r1cs").write_bytes(r1cs_bytes(PRODUCT, 4))
    run = "run circom -i circuit=circuit.r1cs -i witness=[1,15,3,5]"
    assert "bytes, zero-knowledge." in command(run)
    assert "bytes, not zero-knowledge" in command(f"{run} -p zero_knowledge=false")
    assert '"zero_knowledge": false' in command(f"{run} --no-proof --json")


def test_a_shipped_pipeline_hides_once_it_is_saved_with_the_setting(command):
    Path("mine.yaml").write_text(command("pipelines file-hash").replace("proof: {", "proof: {zero_knowledge: true, "))
    assert "The proof is zero-knowledge" in command("check mine.yaml")


def test_an_unrolled_scan_takes_one_row_and_goes_by_its_name(command):
    printed = command("check merkle-member")
    assert len(printed.splitlines()) < 40
    assert re.search(r"\npath +\(\d+ nodes\) +uint8\[n, 32\] +secret", printed)
    assert "roots = path.node, for" in printed
    assert "path/step 19/left" in command("check merkle-member --json")


def test_a_lookup_gets_a_hint():
    assert hint("lookup(a, x)") == "write table[x]"


@pytest.mark.parametrize("source", ["[1, 977, 2]", "pass977word", "my.977/word", "correct 977 horse"])
def test_a_secret_that_is_typed_wrongly_is_not_repeated(command, source):
    assert "977" not in command(f"run hash-preimages -i messages={source}", 2)


def test_a_proven_value_is_true_and_equal_as_that_value_is():
    def proven(formula):
        stated = pipeline(f"prove({formula})")
        return stated.verify(stated.run({"a": A, "b": B, "x": A}).proof)["y"]

    assert proven("max(x) == 9") and not proven("max(x) > 9")
    assert not proofloom.read(0, "bn254_fr") and proofloom.read(2**64, "bn254_fr")
    total, less = proven("sum(x)"), proven("a < b")
    assert total == 10 and total != 11 and total != [10]
    assert less == [True, False, True, False] and less != [True] * 4
    assert not less and proven("a <= a")
    digest = proofloom.read(b"\0b", "uint8", [2])
    assert digest and digest == b"\0b" and digest != b"\0c"


def test_a_wrong_pin_of_a_batch_names_the_item():
    stated = pipeline("prove(a < b)")
    proof = stated.run({"a": A, "b": B, "x": A}).proof
    with pytest.raises(proofloom.Rejected, match=r"first differ at index \[2\]$"):
        stated.verify(proof, expect={"y": [1, 0, 0, 1]})
    with pytest.raises(proofloom.InputError, match="expect must be a mapping"):
        stated.verify(proof, expect=stated.verify(proof)["y"])


def test_python_finds_pipelines_and_proofs_in_the_home_folder(command, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("mine.yaml").write_text(command("pipelines file-opening"))
    mine = proofloom.load("~/mine.yaml")
    ran = mine.run_each({"data": {"a": b"abc"}}, out="~/proofs")
    assert "a" in mine.verify("~/proofs", expect={"digest": ran.digest}).each
    assert "commitment" in mine.verify(Path("~/proofs/a/proof.bin"))


@pytest.mark.parametrize("commitment", ["commit(x, openings=1)", "commit(x, scheme=hyrax)"])
def test_a_second_commit_does_not_lose_a_published_digest(command, commitment):
    field = "bls12_381_fr" if "hyrax" in commitment else "goldilocks"
    Path("p.yaml").write_text(
        f"""
        version: 2
        proof: {{zero_knowledge: true}}
        inputs: {{x: {{dtype: {field}, shape: [n], secret: true}}}}
        nodes:
          c: {commitment}
          y: prove(sum(x))
        outputs: [c.digest, y]
        """
    )
    commit, digest = "commit p.yaml -i x=[1,2] -o kept", Path("kept/digest.npy")
    command(commit)
    first = digest.read_bytes()
    command(f"{commit} --replace")
    published = digest.read_bytes()
    assert "--replace" in command(commit, 2)
    assert first != published == digest.read_bytes()
    assert "Do not hand over all of kept" in command("run p.yaml --committed kept -o kept")
    assert digest.read_bytes() == published
    command(commit, 2 if "hyrax" in commitment else 0)  # a budget that is spent leaves nothing to lose


def test_a_changed_byte_that_spoils_a_proof_of_work_is_named_as_the_cause():
    hashes = proofloom.load("hash-preimages")
    proof, reasons = hashes.run({"messages": [b"abc"]}, seed=bytes(32)).proof, set()
    for position in range(64, len(proof), len(proof) // 200):
        with pytest.raises(proofloom.Rejected) as raised:
            hashes.verify(proof[:position] + bytes([proof[position] ^ 1]) + proof[position + 1 :])
        reasons.add(str(raised.value).rpartition(": ")[2])
    assert "the proof of work does not hold, as when a byte before it was changed" in reasons
