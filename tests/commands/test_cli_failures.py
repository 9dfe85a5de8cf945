"""When a command fails: its exit code, its message, and what it leaves on disk."""

import contextlib
import errno
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from command_line import COMMAND, PROVE, contents

from proofloom.engine.report import terminal
from proofloom.engine.running.executor import Executor


@pytest.mark.parametrize(
    ("words", "code", "cause"),
    [
        (["run", "file-openin"], 2, "did you mean 'file-opening'"),
        (["run", "file-opening"], 2, "missing input 'data'"),
        (["run", "file-opening", "-i", "data"], 2, "NAME=VALUE"),
        (["run", "file-opening", "-i", "dta=hex:00"], 2, "did you mean 'data'"),
        (["run", "file-opening", "-i", "data=absent"], 2, "No such file"),
        (["run", "file-opening", "-i", "data=."], 2, "Is a directory"),
        (["run", "file-opening", "-i", "data=hex:"], 2, "nothing to commit to"),
        ([*PROVE, "-p", "security=high"], 2, "takes an integer"),
        ([*PROVE, "-p", "security=10"], 2, "too low"),
        ([*PROVE, "--backend", "gpu"], 2, "unknown backend"),
        ([*PROVE, "--threads", "0"], 2, "threads"),
        ([*PROVE, "--format", "xml"], 2, "unknown format"),
        ([*PROVE, "--frobnicate"], 2, "No such option"),
        ([*PROVE, "--memory-limit", "1KiB"], 3, "Alive at the peak"),
        ([*PROVE[:-1], "my file.txt"], 2, "not a folder"),
        (["plan", "file-opening"], 2, "n=1024"),
        (["check", "file-opening", "-d", "n=0"], 2, "nothing to commit to"),
        (["check", "my file.txt"], 2, "my file.txt:1:1"),
        (["verify", "file-opening", "absent"], 2, "No such file"),
        (["verify", "file-opening", "my file.txt"], 1, "not a proofloom proof"),
        (["verify", "file-opening", "out/proof.bin", "--expect", "value=0x1"], 1, "not the expected value"),
        (["graph", "file-opening", "-o", "graph.png"], 2, "unknown drawing format"),
        (["inspect", "absent.npz"], 2, "absent.npz: No such file"),
        (["inspect", "my file.txt"], 2, "line 1, column 1 is not a number"),
        (["inspect", "out/value.npy:key"], 2, "unknown key"),
        (["run", "ring-mul", "-i", "a=1,2", "-i", "b=[[1, 2]]"], 2, "input 'a': write a list of numbers in brackets"),
        (["verify", "file-opening", "out/proof.bin", "--expect", "commitment=" + "ab" * 32], 2, "write hex: before"),
        (["verify", "file-opening", "out/proof.bin", "--expect", "commitment=0x" + "ab" * 32], 2, "write hex:"),
        (["verify", "out/proof.bin", "file-opening"], 2, "is a proof, not a pipeline"),
        (["run", "file-opening", "my file.txt"], 2, "See `proofloom run --help`"),
        (["ops", "comit"], 2, "did you mean 'commit'"),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_a_failure_gives_its_code_and_cause_and_leaves_the_earlier_result(proofloom, words, code, cause):
    proofloom(*PROVE)
    before = contents("out")
    assert cause in proofloom(*words, code=code)
    assert cause in proofloom(*words, "--json", code=code)["message"]
    assert contents("out") == before


@pytest.mark.parametrize(("call", "fails_at"), [("fsync", 2), *(("replace", number) for number in range(8))])
def test_a_full_disk_leaves_the_earlier_result_whole(proofloom, monkeypatch, call, fails_at):
    proofloom(*PROVE)
    before, real, calls = contents("out"), getattr(os, call), iter(range(99))

    def failing(*args):
        if next(calls) == fails_at:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(*args)

    monkeypatch.setattr(os, call, failing)
    assert "No space left" in proofloom(*PROVE, "-p", "nonce=new", code=3)
    assert contents("out") == before


def test_an_interrupted_run_of_many_items_says_how_to_go_on(proofloom, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    words = ["run", "file-opening", "--each", "data=*.txt", "-o", "out"]
    monkeypatch.setattr(terminal, "progress_bar", lambda: contextlib.nullcontext(interrupt))
    assert "the same command goes on" in proofloom(*words, code=130)


def test_a_pattern_that_picks_no_tensor_shows_a_name(proofloom):
    np.savez("x.npz", **{"model.h.0.w": np.zeros(2)})
    assert "such as 'model.h.0.w'" in proofloom("run", "weights-opening", "--each", "weights=x.npz:h.0.*", code=2)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_standard_output_is_not_a_rejection(proofloom):
    proofloom(*PROVE)
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [*COMMAND, "verify", "file-opening", "out/proof.bin"], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert (done.returncode, done.stderr) == (3, "error: cannot write to standard output: No space left on device\n")


@pytest.mark.parametrize(
    ("redirection", "nonce", "code"),
    [("2>&-", "", 0), (">&- 2>&- <&-", "", 0), ("2>&-", "x", 1), ("2>/dev/full", "x", 1)],
)
def test_the_verdict_does_not_depend_on_standard_error(proofloom, redirection, nonce, code):
    proofloom(*PROVE)
    words = [*COMMAND, "verify", "file-opening", "out/proof.bin", "-p", f"nonce={nonce}"]
    assert subprocess.run(["sh", "-c", f'exec "$@" {redirection}', "sh", *words]).returncode == code


@pytest.mark.parametrize("module", ["numpy._core._multiarray_umath", "typer", "proofloom.backends.cpu"])
def test_ctrl_c_during_an_import_prints_no_traceback(proofloom, module):
    script = f"""if True:
        import os, signal, sys
        class Interrupting:
            def find_spec(self, name, *_):
                if name == {module!r}:
                    os.kill(os.getpid(), signal.SIGINT)
        sys.meta_path.insert(0, Interrupting())
        {COMMAND[-1]}
    """
    done = subprocess.run([*COMMAND[:-1], script, *PROVE], capture_output=True)
    assert (done.returncode, done.stderr) == (130, b"") and not Path("out").exists()


def test_a_missing_library_is_no_rejection():
    script = f"import sys; sys.modules['typer'] = None; {COMMAND[-1]}"
    done = subprocess.run([*COMMAND[:-1], script], capture_output=True, text=True)
    assert done.returncode == 70 and re.fullmatch("error: the installation is broken: .*typer.*\n", done.stderr)


def test_an_unforeseen_fault_is_no_rejection_and_shows_no_value():
    script = "from proofloom import cli; cli.planning.load = lambda name: int('s3cret'); cli.main()"
    done = subprocess.run([*COMMAND[:-1], script, "check", "file-opening"], capture_output=True, text=True)
    assert done.returncode == 70 and done.stderr.startswith("error: an unexpected ValueError")
    assert "Traceback" not in done.stderr and "s3cret" not in done.stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([*PROVE[:-1], "my file.txt/out"], "my file.txt is not a folder"),
        ([*PROVE[:-1], "new/" + "x" * 300], "too long"),
        ([*PROVE[:-1], "taken"], "taken/value.npy: it is a folder"),
        ([*PROVE, "--trace", "taken"], "it is a folder"),
        ([*PROVE, "--trace", "my file.txt/trace.json"], "not a folder"),
        ([*PROVE, "--trace", "out/proof.bin"], "-o writes there"),
        (["run", "file-opening", "--each", "data=*.txt", "-o", "my file.txt"], "not a folder"),
        (["run", "p.yaml", *PROVE[2:], "--format", "bin"], "would overwrite proof.bin"),
        (["commit", *PROVE[1:-1], "my file.txt"], "not a folder"),
        (["verify", "file-opening", "absent", "-o", "my file.txt"], "not a folder"),
    ],
)
def test_a_path_that_cannot_be_written_is_found_before_the_work(proofloom, monkeypatch, words, cause):
    os.makedirs("taken/value.npy")
    Path("p.yaml").write_text(proofloom("pipelines", "file-opening").replace("value", "proof"))
    monkeypatch.setattr(Executor, "run", None)
    assert cause in proofloom(*words, code=2)
    assert sorted(os.listdir()) == ["my file.txt", "p.yaml", "taken"]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_trace_that_fails_late_costs_no_proof(proofloom):
    report = proofloom(*PROVE, "--trace", "/dev/full", "--json", code=3)
    assert "No space left" in report["message"] and "out/proof.bin" in report["files"]
    assert "No space left" in proofloom(*PROVE, "--trace", "/dev/full", code=3)
    proofloom("verify", "file-opening", "out/proof.bin")


@pytest.mark.parametrize("command", ["run", "commit"])
@pytest.mark.parametrize("size", [100, 100_000])
def test_an_input_that_changes_during_the_work_gives_no_result(proofloom, monkeypatch, command, size):
    def overwrite(*_):
        Path("my file.txt").write_bytes(b"1" * (size + 1))

    Path("my file.txt").write_bytes(bytes(size))
    monkeypatch.setattr(terminal, "progress_bar", lambda: contextlib.nullcontext(overwrite))
    assert "while it was in use" in proofloom(command, *PROVE[1:], code=2)
    assert not Path("out").exists()


@pytest.mark.parametrize("words", [["run", "-o", "out"], ["run", "--trace", "trace.json"], ["commit", "-o", "kept"]])
def test_no_result_goes_into_the_folder_that_is_audited(proofloom, words):
    proofloom(words[0], "file-audit", "-i", "data=.", "-p", "nonce=n", *words[1:], code=2)
    assert os.listdir() == ["my file.txt"]
