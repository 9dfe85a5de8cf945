"""The cache of plans: a hit gives what planning gives, and whatever shapes a plan is in its key."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import proofloom
from proofloom.engine.api import loaded
from proofloom.engine.base import cache
from proofloom.engine.running import instances, plans, verifier_cache
from proofloom.engine.running.verifier import Verifier

TEXT = """version: 2
params: {nonce: "", hide: false, bound: 100}
proof: {zero_knowledge: $hide}
inputs:
  x: {dtype: int8, shape: [n], secret: true}
nodes:
  held: commit(x)
  small: constrain(constant(dtype=int8, value=$bound) < x, 0)
  y: prove(sum(x * x))
outputs: [held.digest, y]
"""
X = {"x": [1, 2, 3]}


@pytest.fixture
def planned(tmp_path, monkeypatch):
    """Turns the cache on, as the command does. The list gets an entry whenever a pipeline is expanded."""
    (tmp_path / "code").mkdir()
    (tmp_path / "code/op.py").write_text("")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(plans.PlanEntry, "sources", [tmp_path / "code"])
    expansions, expand = [], instances.expand
    monkeypatch.setattr(
        instances, "expand", lambda typed, **options: expansions.append(typed) or expand(typed, **options)
    )
    return expansions


def entries():
    return list((cache.cache_folder() / "plans").iterdir())


@pytest.mark.parametrize("hide", [False, True])
def test_a_second_run_and_a_second_verifier_plan_nothing(planned, hide):
    options = {"params": {"hide": hide}, "seed": bytes(32)}
    first = proofloom.loads(TEXT).run(X, **options)
    proofloom.loads(TEXT).verify(first.proof, params={"hide": hide})
    planned.clear()

    again = proofloom.loads(TEXT).run(X, **options)
    assert (again.proof, again.plan) == (first.proof, first.plan)
    params = {"hide": hide, "nonce": "new"}
    proof = proofloom.loads(TEXT).run({"x": [4, 5, 6]}, params=params).proof
    proven = proofloom.loads(TEXT).verify(proof, params=params)
    assert (proven["y"].tolist(), proven.security_bits) == (77, first.plan.security_bits)
    for damaged in (proof[:-1], proof[:-900] + bytes([proof[-900] ^ 1]) + proof[-899:]):
        with pytest.raises(proofloom.Rejected):
            proofloom.loads(TEXT).verify(damaged, params=params)
    with pytest.raises(proofloom.Rejected, match=r":8:.*'small'.*index \[1\]"):
        proofloom.loads(TEXT).run({"x": [0, 101, 0]}, params=params)
    assert not planned


@pytest.mark.parametrize(
    ("text", "inputs", "options"),
    [
        (TEXT, {"x": [1, 2]}, {}),
        (TEXT, X, {"params": {"bound": 99}}),
        (TEXT, X, {"params": {"hide": True}}),
        (TEXT, X, {"threads": 7}),
        (TEXT, X, {"backend": "reference", "prove": False}),
        (TEXT, X, {"prove": False}),
        (TEXT.replace("x * x", "x + x"), X, {}),
        (TEXT.replace("small:", "little:"), X, {}),
        ("\n" + TEXT, X, {}),
    ],
    ids=["size", "param", "setting", "threads", "backend", "no proof", "op", "name", "line"],
)
def test_what_shapes_a_plan_is_in_its_key(planned, text, inputs, options):
    proofloom.loads(TEXT).run(X)
    proofloom.loads(text).run(inputs, **options)
    assert len(planned) == len(entries()) == 2


def test_a_damaged_entry_and_one_of_other_code_are_made_again(planned, tmp_path):
    proof = proofloom.loads(TEXT).run(X).proof
    (entry,) = entries()
    whole = entry.read_bytes()
    for damaged in (b"", whole[:-1], whole.replace(b"constrain", b"restraint")):
        entry.write_bytes(damaged)
        assert proofloom.loads(TEXT).run(X).proof == proof
    (tmp_path / "code/op.py").write_text("changed")
    assert proofloom.loads(TEXT).run(X).proof == proof
    assert len(planned) == 5


def test_a_kept_commitment_is_still_checked(planned, tmp_path):
    proofloom.loads(TEXT).commit(X, tmp_path / "kept")
    proof = proofloom.loads(TEXT).run(committed=tmp_path / "kept").proof
    planned.clear()
    assert proofloom.loads(TEXT).run(committed=tmp_path / "kept").proof == proof and not planned
    state = max((tmp_path / "kept/private").iterdir(), key=lambda path: path.stat().st_size)
    data = bytearray(state.read_bytes())
    data[len(data) // 2] ^= 1
    state.write_bytes(data)
    with pytest.raises(proofloom.InputError, match="damaged"):
        proofloom.loads(TEXT).run(committed=tmp_path / "kept")


def test_a_commitment_is_planned_again_once_a_statement_needs_its_range(planned):
    """An index needs no proof of its range."""
    text = TEXT.replace("nodes:", "  z: {dtype: int8, shape: [n], secret: true}\nnodes:")
    proofloom.loads(text.replace("x * x", "z[x]")).commit(X)
    pipeline = proofloom.loads(text.replace("x * x", "x[z]"))
    assert pipeline.verify(pipeline.run({"z": [2] * 3}, committed=pipeline.commit(X)).proof)["y"].tolist() == 9


def test_a_verifier_of_a_weaker_statement_does_not_serve_for_a_stronger(planned):
    """The forger runs the weaker one's protocol under the stronger one's digest."""
    weak, strong = {"bound": 100}, {"bound": 2}
    proofloom.loads(TEXT).verify(proofloom.loads(TEXT).run(X, params=weak).proof, params=weak)
    forger, wanted = (proofloom.loads(TEXT).compile(dims={"n": 3}, params=params) for params in (weak, strong))
    forger._instance._statement = wanted._instance._statement
    with pytest.raises(proofloom.Rejected):
        proofloom.loads(TEXT).verify(forger.run(X).proof, params=strong)


def test_a_kept_plan_that_does_not_fit_is_fitted(planned):
    pipeline, data = proofloom.load("file-opening"), {"data": bytes(4 << 20)}
    whole = pipeline.run(data)
    fitted = pipeline.run(data, memory_limit=whole.plan.peak_bytes * 3 // 4)
    assert fitted.plan.fitting and fitted.proof == whole.proof
    assert pipeline.run(data).plan.fitting is None


def test_the_oldest_entries_go(planned, monkeypatch):
    proofloom.loads(TEXT).run(X)
    (old,) = entries()
    os.utime(old, (0, 0))
    monkeypatch.setattr(plans, "_FOLDER_BYTES", old.stat().st_size * 3 // 2)
    proofloom.loads(TEXT).run(X, threads=7)
    assert len(entries()) == 1 and not old.exists()


def test_a_warm_command_imports_only_what_it_needs(tmp_path):
    def imported(*words):
        line = [sys.executable, "-X", "importtime", Path(sys.executable).with_name("proofloom"), *words]
        done = subprocess.run(line, cwd=tmp_path, env=environment, check=True, capture_output=True, text=True)
        return done.stderr

    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    for words in (["run", "file-opening", "-i", "data=hex:00ff", "-o", "."], ["verify", "file-opening", "proof.bin"]):
        assert "planning.passes" in imported(*words)
        warm = imported(*words)
        assert not [name for name in ("planning.passes", "engine.each", " rich", " jax", " wgpu") if name in warm]


def test_a_system_that_is_not_supported_is_named():
    code = "import sys; sys.byteorder = 'big'; import proofloom"
    done = subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True)
    assert "ImportError: proofloom needs a 64-bit, little-endian" in done.stderr and "big-endian" in done.stderr


@pytest.mark.parametrize(("many_steps", "plans_made"), [(1, 1), (1 << 20, 2)])
def test_a_large_verifier_is_kept_only_if_it_is_slow_to_plan(monkeypatch, many_steps, plans_made):
    pipeline, made = proofloom.load("file-opening"), []
    proof = pipeline.run({"data": b"data"}).proof
    monkeypatch.setattr(verifier_cache, "_SMALL_BYTES", 0)
    monkeypatch.setattr(verifier_cache, "_MANY_STEPS", many_steps)
    monkeypatch.setattr(verifier_cache, "Verifier", lambda *given: made.append(given) or Verifier(*given))
    pipeline.verify(proof)
    pipeline.verify(proof)
    assert len(made) == plans_made


def test_a_nonce_and_the_same_params_again_load_nothing_and_still_bind_the_proof(monkeypatch):
    pipeline, loads, load_definition = proofloom.loads(TEXT), [], loaded.load_definition
    monkeypatch.setattr(loaded, "load_definition", lambda *given: loads.append(given[2]) or load_definition(*given))
    params = {"nonce": "a", "bound": 5, "hide": False}
    proof = pipeline.run({"x": [3]}, params=params).proof
    assert pipeline.verify(proof, params=params)["y"] == 9
    with pytest.raises(proofloom.Rejected, match="check 'statement'"):
        pipeline.verify(proof, params=params | {"nonce": "b"})
    assert loads == [{"bound": 5}]
    with pytest.raises(proofloom.Rejected, match="the statement is false"):
        pipeline.run({"x": [3]}, params=params | {"bound": 2})
    assert pipeline.params["nonce"] == "" and proofloom.loads(TEXT).verify(proof, params=params)["y"] == 9
