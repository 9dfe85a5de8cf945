"""The command line at work: proving, verifying, its self-test and completion."""

import ast
import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from command_line import COMMAND, PROVE, contents
from independent.evaluate import evaluate_bits

from proofloom import cli, write


def test_one_process_proves_and_another_verifies(proofloom):
    subprocess.run([*COMMAND, *PROVE], check=True)
    words = ["verify", "file-opening", "out/proof.bin", "--expect", "commitment=out/commitment.npy", "--json"]
    outputs = json.loads(subprocess.run([*COMMAND, *words], check=True, capture_output=True).stdout)["outputs"]
    point = [int(coordinate, 16) for coordinate in outputs["point"]["value"]]
    assert int(outputs["value"]["value"], 16) == evaluate_bits(Path("my file.txt").read_bytes(), point)
    assert np.load("out/point.npy").shape == (len(point), 2)
    assert set(contents("out")) == {"commitment.npy", "point.npy", "value.npy", "proof.bin"}


@pytest.mark.parametrize("suffix", ["npy", "json", "bin", "hrry"])
def test_each_format_can_be_expected(proofloom, suffix):
    proofloom(*PROVE, "--format", suffix, "-p", "nonce=007")
    pins = [word for name in ("commitment", "point", "value") for word in ("--expect", f"{name}=out/{name}.{suffix}")]
    assert "As expected" in proofloom("verify", "file-opening", "out/proof.bin", "-p", "nonce=007", *pins)
    assert "check 'statement'" in proofloom("verify", "file-opening", "out/proof.bin", "-p", "nonce=7", code=1)


def test_the_self_test_passes_and_can_fail(proofloom, monkeypatch):
    words = ["backends", "--self-test", "--backend", "cpu", "--json"]
    assert all(proofloom(*words)["backends"][0]["self_test"].values())
    monkeypatch.setattr("proofloom.pipelines.self_test.PROOF_INPUT", b"other")
    assert not proofloom(*words, code=3)["backends"][0]["self_test"]["proof"]


def test_verify_writes_the_outputs_of_an_accepted_proof_alone(proofloom):
    proofloom(*PROVE, "--format", "json")
    words = ["verify", "file-opening", "out/proof.bin", "-o", "proven", "--format", "json"]
    proofloom(*words, "--expect", "value=1", code=1)
    assert not Path("proven").exists()
    assert "Wrote proven/commitment.json" in proofloom(*words)
    assert contents("proven") == {name: data for name, data in contents("out").items() if name != "proof.bin"}


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("co", ["commit"]),
        ("run --com", ["--committed"]),
        ("verify select-", ["select-commit-open", "select-pedersen-open", "select-prove-open"]),
        ("run ring-mul --backend re", ["reference"]),
        ("ops ring_tw", ["ring_twist"]),
        ("run ./mine", []),
    ],
)
def test_the_shell_completes(monkeypatch, capsys, typed, offered):
    monkeypatch.setenv("_PROOFLOOM_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", f"proofloom {typed}")
    monkeypatch.setenv("COMP_CWORD", str(len(typed.split())))
    with pytest.raises(SystemExit):
        cli.execute([])
    assert capsys.readouterr().out.split() == offered


def test_the_command_line_uses_the_public_names_and_the_reports_alone():
    main = Path(cli.__file__)
    files = [main, *(path for path in main.with_name("commands").glob("*.py") if path.stem != "own_process")]
    tree = ast.parse("\n".join(path.read_text() for path in files))
    modules = {node.module or "" for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    assert {module.split(".")[1] for module in modules if module.startswith("engine")} == {"report"}
    assert not [
        node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr)
    ]


def test_a_container_gives_each_input_its_tensor(proofloom):
    w, x = np.array([[3], [4]], np.int32), np.array([[1, 2]], np.int32)
    os.mkdir("lr=1")
    write("lr=1/all.safetensors", {"w": w, "x": x, "other": x})
    both = ["-i", "./lr=1/all.safetensors"]
    assert "[[11]]" in proofloom("run", "linear-layer", *both, "-o", "out")
    assert "[[11]]" in proofloom("verify", "linear-layer", "out/proof.bin", *both)
    assert "[[7]]" in proofloom("run", "linear-layer", *both, "-i", "x=[[1, 1]]")
    write("w.npz", {"w": w})
    proofloom("commit", "linear-layer", "-i", "w.npz", "-o", "kept")
    assert "[[11]]" in proofloom("run", "linear-layer", "--committed", "kept", *both)
    assert "Proof: " in proofloom("plan", "linear-layer", "--committed", "kept", "-d", "b=9")
    assert "missing input 'x'" in proofloom("run", "linear-layer", "-i", "w.npz", code=2)
