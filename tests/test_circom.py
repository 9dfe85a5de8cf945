"""The pipeline `circom`, on the files that circom and snarkjs write."""

import hashlib
import json
import os
import re
import shutil
from pathlib import Path

import pytest
from r1cs_files import BN254, PRIMES, PRODUCT, SAMPLES, needs_samples, r1cs_bytes, wtns_bytes

import proofloom
from proofloom import cli

CIRCOM = proofloom.load("circom")
PUBLIC = {"circuit2": 33, "multiplier2.bn254": 33, "multiplier2.bls12_381": 33}
PUBLIC |= {f"range.{prime}": 24 for prime in ("bn128", "bls12381", "goldilocks")}


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("c.r1cs").write_bytes(r1cs_bytes(PRODUCT, 4))
    Path("w.wtns").write_bytes(wtns_bytes([1, 15, 3, 5]))

    def run(line, code=0):
        assert cli.execute(line.split()) == code
        return "".join(capsys.readouterr())

    return run


@needs_samples
@pytest.mark.parametrize("name", PUBLIC)
def test_a_sample_proves_and_verifies(command, name):
    for suffix in ("r1cs", "wtns"):
        shutil.copyfile(SAMPLES / f"{name}.{suffix}", f"sample.{suffix}")
    command("run circom -i circuit=sample.r1cs -i witness=sample.wtns -o out --format json")
    assert json.loads(Path("out/public.json").read_text()) == [str(PUBLIC[name])]
    if (theirs := SAMPLES / f"{name}.public.json").exists():
        assert Path("out/public.json").read_bytes() == theirs.read_bytes()
    verify = "verify circom out/proof.bin -i circuit=sample.r1cs --expect public=out/public.json"
    assert "Accepted" in command(verify)
    for other in ('["25"]', '["24", "33"]', "[]"):
        Path("out/public.json").write_text(other)
        assert "not the expected value" in command(verify, 1)


@needs_samples
def test_a_wrong_witness_names_the_first_constraint_and_its_signals(command):
    """In range.circom, constraint i is that of bit i. `snarkjs wtns check` stops at 3 too."""
    values = proofloom.read(SAMPLES / "range.bn128.wtns").tolist()
    values[6] = values[9] = 12345
    Path("w.wtns").write_bytes(wtns_bytes(values))
    shutil.copyfile(SAMPLES / "range.bn128.r1cs", "range.v1.r1cs")
    line = "run circom -i circuit=range.v1.r1cs -i witness=w.wtns -o out"
    assert "constraint 3\nIts signals: wire 6. For their names, keep circom's range.v1.sym" in command(line, 1)
    text = (SAMPLES / "range.bn128.sym").read_text()
    Path("range.v1.sym").write_text("9,-1,0,main.gone\nno line\n" + text, "utf-8-sig", newline="\r\n")
    for more in ("", " --no-proof"):
        printed = command(line + more, 1)
        assert printed.endswith("constraint 3\nIts signals: main.bit[3].\n") and "12345" not in printed
    assert not Path("out/proof.bin").exists()


def test_a_signals_name_stays_text_and_an_endless_line_is_not_read(command):
    Path("c.sym").write_text(f"1,1,0,main.\x1b[2Jc\n2,2,0,{'a' * 2000}\n3,3,0,main.b\n")
    with pytest.raises(proofloom.Rejected) as caught:
        CIRCOM.run({"circuit": "c.r1cs", "witness": [1, 16, 3, 5]}, prove=False)
    assert str(caught.value).endswith("Its signals: main.\\x1b[2Jc, wire 2, wire 3.")


@pytest.mark.parametrize("field", PRIMES)
def test_a_witness_in_json_takes_the_circuits_field(command, field):
    prime = PRIMES[field]
    Path("c.r1cs").write_bytes(r1cs_bytes(PRODUCT, 4, prime=prime))
    Path("w.json").write_text(json.dumps(["1", str(prime - 5), str(prime - 1), "5"], indent=1))
    command("run circom -i circuit=c.r1cs -i witness=w.json -o out")
    command("verify circom out/proof.bin -i circuit=c.r1cs -o proven --format json")
    assert Path("proven/public.json").read_text() == f'[\n "{prime - 5}"\n]'


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        (
            "w.wtns",
            wtns_bytes([1, 15, 3, 5, 0]),
            "of another circuit: it is bn254_fr[5], and 'circuit' has bn254_fr[4]",
        ),
        ("w.wtns", wtns_bytes([1, 15, 3, 5], PRIMES["goldilocks"]), "of another prime: it is goldilocks[4]"),
        ("w.wtns", wtns_bytes([1, 15, BN254, 5]), "the value at index [2] is no element of bn254_fr"),
        ("w.json", b'["1", "15", "3"]', "of another circuit"),
        ("w.json", b'{"x": "3"}', "a witness has one for each wire"),
        ("w.json", f'["1", "15", "3", "{BN254}"]'.encode(), "the value at index [3] is no element of bn254_fr"),
    ],
    ids=range(6),
)
def test_a_bad_witness_is_refused_with_its_name_and_the_cause(command, name, data, cause):
    Path(name).write_bytes(data)
    printed = command(f"run circom -i circuit=c.r1cs -i witness={name}", 2)
    assert f"input 'witness': {name}: " in printed and cause in printed


def test_a_signal_has_no_negative_alias(command):
    command("run circom -i circuit=c.r1cs -i witness=w.wtns -o out")
    for signal, code in ((15, 0), (15 - BN254, 2), (15 + BN254, 2)):
        Path("public.json").write_text(json.dumps([str(signal)]))
        command("verify circom out/proof.bin -i circuit=c.r1cs --expect public=public.json", code)


def test_a_folder_cannot_stand_in_for_one_proof(command):
    command("run circom -i circuit=c.r1cs --each witness=*.wtns -o proof.bin")
    assert "is a folder, and not one proof" in command("verify circom proof.bin -i circuit=c.r1cs", 2)


def test_inspect_describes_both_files(command):
    Path("c.r1cs").write_bytes(r1cs_bytes(PRODUCT * 2, 7, 1, 2))
    report = json.loads(command("inspect c.r1cs --json"))
    expected = {"field": "bn254_fr", "wires": 7, "constraints": 2, "terms": 6, "outputs": 1, "public_inputs": 2}
    assert expected.items() <= report.items()
    assert f"digest: hex:{report['digest']}" in command("inspect c.r1cs")
    (values,) = json.loads(command("inspect w.wtns --json"))["tensors"]
    assert (values["dtype"], values["shape"]) == ("bn254_fr", [4])


def test_check_needs_no_file_and_plan_no_witness(command):
    assert json.loads(command("check circom --json"))["established"]
    planned = json.loads(command("plan circom -i circuit=c.r1cs --json"))["proof_bytes"]
    command("run circom -i circuit=c.r1cs -i witness=w.wtns -o out")
    assert planned == Path("out/proof.bin").stat().st_size


def test_a_program_takes_one_witness_after_another(command):
    program = CIRCOM.compile(inputs={"circuit": "c.r1cs"})
    Path("c.r1cs").rename("other name")
    for x in range(3):
        params = {"nonce": str(x)}
        proof = program.run({"witness": [1, 7 * x, x, 7]}, params=params).proof
        assert CIRCOM.verify(proof, {"circuit": "other name"}, params=params)["public"].tolist() == [7 * x]
        with pytest.raises(proofloom.Rejected):
            CIRCOM.verify(proof, {"circuit": "other name"})
        with pytest.raises(proofloom.Rejected, match="constraint 0"):
            program.run({"witness": [1, 1, x, 7]})
    with pytest.raises(proofloom.InputError, match="of another circuit"):
        program.run({"witness": [1, 1, 1]})


def test_a_pipeline_may_use_it(command):
    Path("mine.yaml").write_text(
        """
version: 2
proof: {zero_knowledge: true}
inputs:
  c: {format: r1cs}
  w: {dtype: [goldilocks, bn254_fr], shape: [n], secret: true}
nodes:
  signals: {uses: circom, inputs: [c, w]}
outputs: [signals]
"""
    )
    command("run mine.yaml -i c=c.r1cs -i w=[1,6,2,3] -o out")
    command("verify mine.yaml out/proof.bin -i c=c.r1cs --expect signals=[6]")


def test_each_witness_of_a_folder(command):
    Path("v.wtns").write_bytes(wtns_bytes([1, 4, 2, 2]))
    command("run circom -i circuit=c.r1cs --each witness=*.wtns -o out --format json")
    assert [json.loads(path.read_text()) for path in sorted(Path("out").glob("*/public.json"))] == [["4"], ["15"]]
    command("verify circom out -i circuit=c.r1cs")


def test_each_circuit_of_one_size_has_its_own_plan(command):
    Path("d.r1cs").write_bytes(r1cs_bytes([({2: 5}, {0: 1}, {1: 1})], 4))
    command("run circom --each circuit=*.r1cs -i witness=w.wtns -o out")
    command("verify circom out --each circuit=*.r1cs")


CIRCOMLIB = {
    "sha256": [byte >> 7 - bit & 1 for byte in hashlib.sha256(bytes(range(32))).digest() for bit in range(8)],
    # The known answer for (1, 2) in circomlib's own tests.
    "poseidon": [7853200120776062878684798364095072458815029376092732009249414926327459813530],
    "eddsa": None,
}


@pytest.mark.parametrize("name", CIRCOMLIB)
def test_a_circuit_of_circomlib(name):
    """The folder is that of docs/measurements.md."""
    folder = Path(os.environ.get("PROOFLOOM_CIRCOM", "/nonexistent"))
    if not (folder / f"{name}.wtns").exists():
        pytest.skip(f"PROOFLOOM_CIRCOM names no folder with circomlib's {name}.r1cs and {name}.wtns")
    inputs = json.loads((folder / f"{name}.input.json").read_text())
    expected = CIRCOMLIB[name] or [int(inputs[signal]) for signal in ("enabled", "Ax", "Ay", "M")]
    public = {"circuit": folder / f"{name}.r1cs"}
    proof = CIRCOM.run(public | {"witness": folder / f"{name}.wtns"}).proof
    assert CIRCOM.verify(proof, public)["public"].tolist() == expected


def test_the_guide_holds(command):
    page = (Path(__file__).parents[1] / "docs/circom.md").read_text()
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL))
    Path("c.r1cs").rename("circuit.r1cs")
    Path("w.wtns").rename("witness.wtns")
    for line in blocks["sh"].splitlines():
        command(line.removeprefix("proofloom "))
    exec(blocks["python"], {})
    own, public = proofloom.loads(blocks["yaml"]), {"circuit": "circuit.r1cs"}
    assert own.verify(own.run(public | {"witness": "witness.wtns"}).proof, public)["public"].tolist() == [15]
