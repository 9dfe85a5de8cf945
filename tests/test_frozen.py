"""What users rely on from one release to the next: stored files, and the public interface.

No file under `golden/v1` may ever change, nor may `golden/public_api_v1.txt`.
A new format gets a folder of its own, and these tests stay.
"""

import hashlib
import json
import shutil
from pathlib import Path

import public_api
import pytest
from golden import statements
from golden.cases import ITEMS, LARGE_FILES, RUNS, RUNS_2, using

import proofloom
from proofloom.models import verify_continuation
from proofloom.ops import OPS
from proofloom.pipelines import SHIPPED

GOLDEN = Path(__file__).parent / "golden"
V1, V2 = GOLDEN / "v1", GOLDEN / "v2"
DIGESTS = json.loads((V1 / "digests.json").read_text())


def test_every_shipped_pipeline_has_a_golden_run():
    assert (RUNS | RUNS_2).keys() == SHIPPED.keys()


@pytest.mark.parametrize("copy", [False, True], ids=["shipped", "a user's copy"])
@pytest.mark.parametrize("name", RUNS | RUNS_2)
def test_a_golden_run_verifies_and_is_reproduced(name, copy):
    folder, (inputs, params) = (V1 if name in RUNS else V2) / name, (RUNS | RUNS_2)[name]
    pipeline = proofloom.load(folder / "pipeline.yaml" if copy else name)
    result = pipeline.run(inputs, params=params)
    for key, output in result.outputs.items():
        assert proofloom.read(f"{folder}/outputs.hrry:{key}") == output
        assert proofloom.read(folder / f"{key}.npy", output.dtype, output.shape) == output
    if not (folder / "proof.bin").exists():
        assert result.proof is None
        return
    public = {key: data for key, data in inputs.items() if key not in pipeline._default.definition.secrets}
    stored = {key: folder / f"{key}.npy" for key in result.outputs}
    assert pipeline.verify(folder / "proof.bin", public, params=params, expect=stored).keys() == stored.keys()
    assert result.proof == (folder / "proof.bin").read_bytes()


@pytest.mark.parametrize("name", RUNS)
def test_a_golden_proof_of_a_pipeline_that_uses_a_shipped_one_verifies(name):
    """It binds every node of the shipped file, also of one that makes no proof by itself."""
    pipeline, inputs = using(name), RUNS[name][0]
    public = {key: data for key, data in inputs.items() if not pipeline.inputs[key].secret}
    assert pipeline.verify(V1 / f"used/{name}.bin", public)


@pytest.mark.parametrize("size", LARGE_FILES)
def test_a_proof_of_several_levels_is_reproduced_and_verifies(size):
    pipeline, golden = proofloom.load("file-opening"), DIGESTS[str(size)]
    proof = pipeline.run({"data": LARGE_FILES[size]()}).proof
    assert hashlib.sha256(proof).hexdigest() == golden["proof"]
    assert pipeline.verify(proof)["commitment"].tobytes().hex() == golden["commitment"]


def test_a_golden_folder_verifies_and_is_reproduced(tmp_path):
    pipeline, digest = proofloom.load("weights-opening"), bytes.fromhex(DIGESTS["each"])
    assert pipeline.verify(V1 / "each", expect={"digest": digest}).each.keys() == ITEMS.keys()
    shutil.copytree(V1 / "each", tmp_path, dirs_exist_ok=True)
    assert pipeline.run_each({"weights": ITEMS}, out=tmp_path).digest == digest


@pytest.mark.parametrize("name", statements.PROOFS)
def test_a_golden_statement_verifies_and_is_reproduced(name):
    (file, inputs, params), stored = statements.PROOFS[name], statements.STATEMENTS / name
    pipeline, proof = proofloom.load(file), stored.with_suffix(".bin").read_bytes()
    public = {key: data for key, data in inputs.items() if not pipeline.inputs[key].secret}
    pins = {key: f"{stored}.hrry:{key}" for key in pipeline.outputs}
    assert pipeline.verify(proof, public, params=params, expect=pins).keys() == pins.keys()
    assert pipeline.run(inputs, params=params, seed=statements.SEED).proof == proof


def test_every_proof_rule_has_a_golden_proof():
    runs = [*statements.PROOFS.values(), *((name, *run) for name, run in RUNS_2.items())]
    checked = [proofloom.load(file)._with(params) for file, _, params in runs]
    proven = {
        t.definition.nodes[name].op for t in checked for name in t.statements.fields if name in t.definition.nodes
    }
    assert [name for name, op in OPS.items() if op.proof and op not in proven] == []


@pytest.mark.parametrize("name", statements.KEPT)
def test_a_golden_kept_commitment_serves_a_new_proof(tmp_path, name):
    pipeline, params = proofloom.load("classifier"), statements.KEPT[name]
    kept = shutil.copytree(V2 / "kept" / name, tmp_path / "kept")  # a proof may spend an opening
    result = pipeline.run(statements.REQUEST, committed=kept, params=params)
    pins = {"digest": kept / "digest.npy", "label": V2 / "classifier/label.npy"}
    assert pipeline.verify(result.proof, statements.REQUEST, params=params, expect=pins).keys() == pins.keys()


def test_a_golden_onnx_model_verifies_and_is_reproduced():
    folder = V2 / "models/onnx"
    pipeline, proof = proofloom.load(folder), (folder / "proof.bin").read_bytes()
    pins = {key: f"{folder}/outputs.hrry:{key}" for key in pipeline.outputs}
    assert pipeline.verify(proof, statements.SAMPLE, expect=pins).keys() == pins.keys()
    assert pipeline.run([folder / "weights.safetensors", statements.SAMPLE]).proof == proof


def test_a_golden_language_models_continuation_verifies():
    out = V2 / "models/llama/answer"
    inputs, pins = {"tokens": out / "tokens.npy"}, {"digest": out / "digest.npy"}
    continuation, _ = verify_continuation(out.parent, out / "proof.bin", statements.PROMPT, inputs, expect=pins)
    assert continuation.tokens == proofloom.read(out / "tokens.npy").tolist()


@pytest.fixture(scope="module")
def interface():
    return set(public_api.lines())


def test_the_public_interface_honours_the_first_release(interface):
    released = (GOLDEN / "public_api_v1.txt").read_text().splitlines()
    changed = set(released) - interface
    assert [line for line in changed if not any(public_api.honours(now, line) for now in interface)] == []


def test_the_public_interface_is_as_listed(interface):
    listed = set((GOLDEN / "public_api.txt").read_text().splitlines())
    assert not listed - interface, "programs may use these; a call may only gain parameters that have defaults"
    assert not interface - listed, "make these private, or add them for good: python tests/public_api.py"


@pytest.mark.parametrize(
    ("released", "now", "is_honoured"),
    [
        ("python f(a, *, b=1)", "python f(a, c=None, *, d=2, b=1)", True),
        ("python f(a, *, b=1)", "python f(a, c, *, b=1)", False),
        ("python f(a, *, b=1)", "python f(a, *, b=1, d)", False),
        ("python f(a, *, b=1)", "python f(a, *, b=2)", False),
        ("python f(a, *, b=1)", "python f(a)", False),
        ("python f(a, b=1)", "python f(a, c=2, b=1)", False),
        ("python f(a, b=1)", "python f(a, *, b=1)", False),
        ("python f(a)", "python f(a, /)", False),
        ("python f(a)", "python g(a)", False),
        ("op commit(x) gives digest", "op commit(x, ...) gives digest", True),
        ("op commit(x) gives digest", "op commit(x, y) gives digest", False),
        ("op commit(x) gives digest", "op commit(x, ...) gives out", False),
        ("op commit with scheme", "op commit with scheme = 'ligerito'", True),
        ("op commit with security = 100", "op commit with security = 10", False),
        ("op commit with security = 100", "op commit with security", False),
        ("command run --trace", "command run --trace-file", False),
    ],
)
def test_what_counts_as_honouring_a_line(released, now, is_honoured):
    assert public_api.honours(now, released) == is_honoured
