"""`generate` and its check, on a stand-in for a language model whose next token is read from a table."""

import shutil

import numpy as np
import pytest

import proofloom
from proofloom.models import generate, generation, verify_continuation

FOLLOWERS = np.int32([1, 2, 0, 0, 5, 6])
# Token 6 is out of its range.
PIPELINE = """
version: 2
inputs:
  tokens: {dtype: int32, shape: [n]}
  table:  {dtype: int32, shape: [6], secret: true}
nodes:
  model:       commit(table)
  in_range:    narrow(tokens + 2, dtype=int32, bits=4) - 2
  next_tokens: prove(table[in_range])
outputs: [model.digest, next_tokens]
"""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    (folder / "pipeline.yaml").write_text(PIPELINE)
    proofloom.write(folder / "weights.safetensors", {"table": FOLLOWERS})
    return folder


def test_a_continuation_longer_than_the_first_plan(model, tmp_path):
    done = generate(model, [4, 3], 21, tmp_path)
    assert done.continuation.tokens == [4, 3, *[0, 1, 2] * 7]
    assert (
        verify_continuation(model, tmp_path / "proof.bin", [4, 3], {"tokens": tmp_path / "tokens.npy"})[0]
        == done.continuation
    )


def test_a_continuation_that_leaves_the_range_has_no_proof(model):
    with pytest.raises(proofloom.Rejected, match="node 'in_range"):
        generate(model, [4], 3)


def test_the_tokens_are_found_with_the_params_and_the_kept_weights(tmp_path):
    edited = PIPELINE.replace("prove(table[in_range])", "narrow(prove(table[in_range]) * $factor, dtype=int32)")
    (tmp_path / "pipeline.yaml").write_text(f"params: {{factor: 0}}{edited}")
    proofloom.load(tmp_path).commit({"table": FOLLOWERS}, tmp_path / "kept")
    options = {"committed": tmp_path / "kept", "params": {"factor": 1}}
    assert generate(tmp_path, [3], 3, **options).continuation.tokens == [3, 0, 1, 2]

    state = tmp_path / "kept/private/state.bin"
    state.write_bytes(state.read_bytes().replace(FOLLOWERS.tobytes(), np.int32([9] * 6).tobytes()))
    with pytest.raises(proofloom.InputError, match="damaged"):
        generate(tmp_path, [3], 3, **options)


def test_one_seed_never_opens_one_commitment_for_two_prompts(tmp_path):
    """Nothing would count those openings."""
    (tmp_path / "pipeline.yaml").write_text(f"proof: {{zero_knowledge: true}}{PIPELINE}")
    proofloom.write(tmp_path / "weights.safetensors", {"table": FOLLOWERS})
    first, again, other = (generate(tmp_path, [token], 1, seed=bytes(32)).result for token in (0, 0, 1))
    assert first.proof == again.proof and first.outputs["digest"] != other.outputs["digest"]


def test_weights_that_change_before_the_proof_give_no_files(model, tmp_path, monkeypatch):
    folder = shutil.copytree(model, tmp_path / "model")

    def search_and_change(*arguments, search=generation._greedy):
        tokens = search(*arguments)
        proofloom.write(folder / "weights.safetensors", {"table": FOLLOWERS[::-1].copy()})
        return tokens

    monkeypatch.setattr(generation, "_greedy", search_and_change)
    with pytest.raises(proofloom.InputError, match="the weights may have changed"):
        generate(folder, [0], 2, tmp_path / "out")
    assert not (tmp_path / "out/proof.bin").exists()


def test_tokens_that_follow_from_the_digest_cannot_be_found(tmp_path):
    (tmp_path / "pipeline.yaml").write_text(PIPELINE.replace("prove(table[in_range])", "model.digest[tokens]"))
    with pytest.raises(proofloom.InputError, match="follows from a step of the proof"):
        generate(tmp_path, [3], 1)


def checked(model, prompt, tokens):
    """The proof itself is true, as it is for any tokens."""
    proof = proofloom.load(model).run({"tokens": tokens, "table": FOLLOWERS}).proof
    return verify_continuation(model, proof, prompt, {"tokens": tokens})


@pytest.mark.parametrize("prompt", [[2], [3, 0, 1, 2]], ids=["another", "longer"])
def test_the_tokens_start_with_the_prompt(model, prompt):
    with pytest.raises(proofloom.Rejected, match="do not start with the prompt"):
        checked(model, prompt, [3, 0, 1])


@pytest.mark.parametrize(("tokens", "position"), [([3, 1, 2], 1), ([3, 0, 2], 2)], ids=["first", "last"])
def test_each_later_token_is_the_models(model, tokens, position):
    with pytest.raises(proofloom.Rejected, match=f"token {position} is"):
        checked(model, [3], tokens)


def test_a_prompt_needs_a_language_model():
    with pytest.raises(proofloom.InputError, match="classifier is no language model"):
        generate("classifier", "a", 1)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("prove(table[in_range])", "prove(table[in_range][-1:])"),
        ("prove(table[in_range])", "table[in_range]"),
        ("shape: [n]}", "shape: [n], secret: true}"),
    ],
    ids=["the last alone", "unproven", "secret tokens"],
)
def test_an_edited_pipeline_must_still_prove_an_answer_to_each_token(tmp_path, old, new):
    (tmp_path / "pipeline.yaml").write_text(PIPELINE.replace(old, new))
    with pytest.raises(proofloom.InputError, match=r"for each of the 3 tokens|secret"):
        checked(tmp_path, [3], [3, 2, 1])
