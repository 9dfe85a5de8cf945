"""A kept hiding commitment is opened by no more proofs than it hides from, whatever happens to the prover."""

import copy
import errno
import fcntl
import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from hiding_cases import CASES, Case, opening

import proofloom
from proofloom.engine.running.budget import Budget

WITNESS, SEED = {"x": [1, 2]}, bytes(range(32))
SPENT = "has spent its budget: 'c' hides from 3 proofs"


@pytest.fixture(scope="module")
def pipeline():
    return opening("goldilocks", 2, openings=3).load()


@pytest.fixture(params=["folder", "memory"])
def kept(request, pipeline, tmp_path):
    return pipeline.commit(WITNESS, tmp_path if request.param == "folder" else None, backend="cpu")


def ledger_in(folder):
    (path,) = folder.glob("private/*.openings")
    return path


def proves(program):
    try:
        return bool(program.run().proof)
    except proofloom.InputError as error:
        assert SPENT in str(error)
        return False


def test_the_proof_that_would_leak_is_refused(pipeline, kept):
    assert kept.openings_left == 3
    pipeline.run(committed=kept, prove=False, backend="cpu")
    for left in (2, 1, 0):
        result = pipeline.run(committed=kept, backend="cpu")
        pipeline.verify(result.proof, expect={"digest": kept.outputs["digest"]}, backend="cpu")
        assert result.openings_left == kept.openings_left == left
    with pytest.raises(proofloom.InputError, match=SPENT):
        pipeline.run(committed=kept, backend="cpu")


def test_runs_that_start_together_share_the_budget(pipeline, kept, monkeypatch):
    """As if each had looked before any had ended."""
    monkeypatch.setattr(Budget, "require_some", lambda _: None)
    programs = [pipeline.compile(committed=kept, backend="cpu", threads=1) for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(proves, programs)) == 3


def test_forked_children_share_the_budget(pipeline, kept):
    program, children = pipeline.compile(committed=kept, backend="cpu", threads=1), []
    for _ in range(5):
        if not (child := os.fork()):
            try:
                os._exit(10 + proves(program))
            finally:
                os._exit(1)
        children.append(child)
    assert sorted(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) for child in children) == [10, 10, 11, 11, 11]
    assert not proves(program)


def test_a_crash_never_gives_an_opening_back(pipeline, tmp_path):
    pipeline.commit(WITNESS, tmp_path, backend="cpu")
    program, ledger = pipeline.compile(committed=tmp_path, backend="cpu", threads=1), ledger_in(tmp_path)
    if not (child := os.fork()):
        try:
            os.fsync = lambda _: os._exit(9)
            program.run()
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 9
    with ledger.open("ab") as file:  # and one in the middle of a mark
        file.write(b"cut")
    assert pipeline.run(committed=tmp_path, backend="cpu").openings_left == 0
    assert not proves(program) and stat.S_IMODE(ledger.stat().st_mode) == 0o600


def test_no_proof_is_made_without_the_states_own_ledger(pipeline, tmp_path):
    for name in "ab":
        pipeline.commit(WITNESS, tmp_path / name, backend="cpu")
    ledger_in(tmp_path / "b").replace(ledger_in(tmp_path / "a"))
    for name, message in (("a", "a damaged count"), ("b", "cannot count its openings")):
        with pytest.raises(proofloom.InputError, match=message):
            pipeline.run(committed=tmp_path / name, backend="cpu")


def failing(code):
    def fail(*_, **__):
        raise OSError(code, os.strerror(code))

    return fail


def test_a_commit_that_could_not_start_its_ledger_can_be_repeated(pipeline, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(proofloom.ResourceError):
        patch.setattr(os, "fchmod", failing(errno.ENOSPC))
        pipeline.commit(WITNESS, tmp_path, seed=SEED, backend="cpu")
    assert pipeline.commit(WITNESS, tmp_path, seed=SEED, backend="cpu").openings_left == 3


def test_state_is_given_up_unasked_only_if_its_ledger_is_lost(pipeline, tmp_path, monkeypatch):
    pipeline.commit(WITNESS, tmp_path, backend="cpu")
    with monkeypatch.context() as patch, pytest.raises(proofloom.InputError, match="cannot count its openings"):
        patch.setattr(fcntl, "lockf", failing(errno.EACCES))
        pipeline.commit(WITNESS, tmp_path, backend="cpu")
    ledger_in(tmp_path).unlink()
    assert pipeline.commit(WITNESS, tmp_path, backend="cpu").openings_left == 3


def test_committing_again_starts_anew_only_with_new_masks(pipeline, tmp_path):
    first = pipeline.commit(WITNESS, tmp_path, seed=SEED, backend="cpu")
    pipeline.run(committed=first, backend="cpu")
    again = pipeline.commit(WITNESS, tmp_path, seed=SEED, params={"nonce": "other"}, backend="cpu", replace=True)
    assert (again.outputs, again.openings_left) == (first.outputs, 2)
    anew = pipeline.commit(WITNESS, tmp_path, backend="cpu", replace=True)
    assert anew.outputs != first.outputs and anew.openings_left == 3
    back = pipeline.commit(WITNESS, tmp_path, seed=SEED, backend="cpu", replace=True)
    assert (back.outputs, back.openings_left) == (first.outputs, 2)


def test_a_seed_that_could_bring_a_budget_back_is_warned_of(pipeline, tmp_path):
    assert not pipeline.commit(WITNESS, backend="cpu").notes
    (note,) = pipeline.commit(WITNESS, tmp_path, seed=SEED, backend="cpu").notes
    assert "its openings are counted anew" in note
    with pytest.warns(UserWarning, match="its openings are counted anew") as caught:
        pipeline.commit(WITNESS, seed=SEED, backend="cpu")
    assert caught[0].filename == __file__


def test_one_seed_gives_other_masks_where_other_ranges_are_proven(tmp_path):
    """Both need the range of the node `a`, which is the first commitment in one and the second in the other."""
    inputs = {"x": ("uint8", [2]), "y": ("uint8", [2])}
    digests = set()
    for first, second, index, term in ("abyx", "baxy"):
        nodes = {first: "commit(x)", second: "commit(y)", "s": f"prove(sum(arange(length=256)[{index}]) + sum({term}))"}
        pipeline = Case(inputs, nodes, [f"{first}.digest", "s"]).load()
        kept = pipeline.commit({"x": [1, 2], "y": [3, 4]}, tmp_path / first, seed=SEED, backend="cpu")
        digests.add(kept.outputs["digest"].tobytes())
    assert len(digests) == 2


def test_state_in_memory_cannot_be_copied(pipeline):
    with pytest.raises(TypeError, match="would count its openings apart"):
        copy.deepcopy(pipeline.commit(WITNESS, backend="cpu"))


def test_a_false_statement_spends_nothing():
    pipeline = Case(
        {"x": ("goldilocks", [2]), "y": ("goldilocks", [2])}, {"c": "commit(x)", "k": "constrain(x, y)"}
    ).load()
    kept = pipeline.commit(WITNESS, backend="cpu")
    with pytest.raises(proofloom.Rejected):
        pipeline.run({"y": [1, 3]}, committed=kept, backend="cpu")
    assert kept.openings_left == 16


@pytest.mark.parametrize(("name", "left"), [("ranges", 2), ("ranges-hyrax", None)])
def test_a_range_proof_is_carried_and_spends_one_opening(name, left, rng):
    pipeline, witness = CASES[name].load(), CASES[name].witness(rng)
    kept = pipeline.commit({"a": witness.pop("a")}, backend="cpu")
    assert kept.openings_left == left
    program = pipeline.compile(committed=kept, backend="cpu")
    of_ranges = {step.primitive for step in program.plan.steps if "/ranges/" in step.path}
    assert of_ranges - {"constant"} == {"input"}  # a constant that later steps share is listed under its first reader
    for _ in range(2):
        pipeline.verify(program.run(witness).proof, expect={"digest": kept.outputs["digest"]}, backend="cpu")


def test_a_range_proof_may_not_spend_the_only_opening():
    case = CASES["ranges"]
    with pytest.raises(proofloom.PipelineError, match="the proof of its ranges spends its one opening"):
        case._replace(nodes=case.nodes | {"c": "commit(a, openings=1)"}).load()


def test_plain_state_serves_no_hiding_proof():
    case = opening("goldilocks", 2)
    plain = case.load(zero_knowledge=False).commit(WITNESS, backend="cpu")
    assert plain.openings_left is None
    with pytest.raises(proofloom.InputError, match="`zero_knowledge` of `proof` was False"):
        case.load().run(committed=plain)
