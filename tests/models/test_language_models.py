"""Importing the GPT-2 and Llama families, `generate`, and `verify --prompt`."""

import json
import math
import os
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import tiny_models
from tampering import Tampering
from tiny_models import ANSWERS, CALIBRATION, CONFIGS, CONTEXT, TOKENS, VOCABULARY, WORDS

import proofloom
from proofloom import cli
from proofloom.engine.report import terminal
from proofloom.models import generate, import_model, language, verify_continuation
from proofloom.models.text import Tokenizer

MANUAL = Path(__file__).parents[2] / "docs/models.md"


def imported(name, folder):
    import_model(tiny_models.write(name, folder / "source"), CALIBRATION, folder / "model")
    return folder / "model"


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    return imported("llama", tmp_path_factory.mktemp("llama"))


def logits_of(folder, tokens):
    """By the edit that the manual suggests. Nothing is committed or proven, so the weights become public."""
    text = (folder / "pipeline.yaml").read_text()
    scale = re.search(r"logits: .* # times 2\^(\d+)", text)[1]
    text = re.sub(r"  model:\n(    .*\n)+", "", text).replace("prove(", "(").replace("model.digest", "logits")
    outputs = proofloom.loads(text).run([folder / "weights.safetensors", {"tokens": tokens}], backend="cpu").outputs
    assert np.array_equal(outputs["next_tokens"].numpy(), outputs["logits"].numpy().argmax(1))
    return outputs["logits"].numpy() / 2 ** int(scale)


@pytest.mark.parametrize("name", [n if " " in n else pytest.param(n, marks=pytest.mark.full) for n in CONFIGS])
def test_the_logits_are_those_of_transformers(tmp_path, name):
    answer = np.load(ANSWERS)[name]
    assert np.abs(logits_of(imported(name, tmp_path), TOKENS) - answer).max() < 0.003 * np.abs(answer).max()


def test_a_position_depends_on_nothing_after_it(llama):
    whole = logits_of(llama, TOKENS)
    for count in (1, 5):
        assert np.array_equal(logits_of(llama, TOKENS[:count]), whole[:count])


@pytest.mark.full
def test_a_large_table_is_stored_in_pieces(tmp_path, monkeypatch, llama):
    monkeypatch.setattr(language, "_LARGE_TABLE", 1)
    folder = imported("llama", tmp_path)
    assert "embedding_part3" in proofloom.load(folder).inputs
    assert np.array_equal(logits_of(folder, TOKENS), logits_of(llama, TOKENS))


@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "changes"),
    [("llama 3", {"hidden_size": 8192}), ("gpt2 varied", {"n_embd": 1600, "n_head": 25, "n_layer": 1})],
)
def test_the_widest_models_do_not_wrap_around(tmp_path, monkeypatch, name, changes):
    monkeypatch.setitem(CONFIGS, name, CONFIGS[name] | changes)
    weights = {key: w / np.float32(30) if w.ndim == 2 else w for key, w in tiny_models.tensors(name).items()}
    report = import_model(tiny_models.write(name, tmp_path / "m", weights), CALIBRATION, tmp_path)
    found = report.outputs["next_tokens"]
    assert found["agreement"] == 1 and found["perplexity"] == pytest.approx(found["float_perplexity"], rel=0.01)


@pytest.mark.full
def test_the_manuals_python_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    tiny_models.write("llama", tmp_path / "distilgpt2")
    Path("text.txt").write_text(" ".join(WORDS[token] for token in CALIBRATION))
    exec(re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1].replace(", 16,", ", 3,"), {})
    assert len(capsys.readouterr().out.split()) == 3


@pytest.mark.parametrize("token", [-1, VOCABULARY])
def test_a_token_outside_the_vocabulary(llama, token):
    with pytest.raises(proofloom.Error, match=r"node 'embedded"):
        logits_of(llama, [0, token])


def test_the_manuals_commands_prove_a_continuation(tmp_path, monkeypatch, capsys):
    """And a verifier without the weights accepts nothing else."""
    monkeypatch.chdir(tmp_path)
    tiny_models.write("gpt2", tmp_path / "distilgpt2")
    Path("text.txt").write_text(" ".join(WORDS[token] for token in CALIBRATION), encoding="utf-8-sig")
    script = re.findall(r"```sh\n(.*?)```", MANUAL.read_text(), re.DOTALL)[0].replace("\\\n", "")
    script = re.sub(r'"[^"]*"', '"the cat sat"', script).replace("--tokens 16", "--tokens 4")
    *proving, verifying = [
        shlex.split(line, comments=True)[1:] for line in script.splitlines() if line[:9] == "proofloom"
    ]
    assert [cli.execute(words) for words in proving] == [0] * 3
    assert cli.execute([*proving[-1][:-1], "kept"]) == 0
    assert "Do not hand over all of kept" in capsys.readouterr().out

    tokens = np.load("out/tokens.npy")
    assert tokens[:3].tolist() == [2, 3, 6] and len(tokens) == 7
    assert np.array_equal(logits_of(Path("gpt"), tokens).argmax(1)[2:-1], tokens[3:])
    Path("gpt/weights.safetensors").unlink()
    shutil.rmtree("kept/private")
    pipeline = proofloom.load("gpt")  # one for all commands, so that its verifier is planned once
    monkeypatch.setattr("proofloom.models.generation.load", lambda _: pipeline)
    capsys.readouterr()
    assert cli.execute(verifying) == 0
    assert f"for 4 tokens:\n  |  {' '.join(WORDS[token] for token in tokens[3:])}\n" in capsys.readouterr().out

    def refusal(prompt, tokens, digest="kept/digest.npy"):
        with pytest.raises(proofloom.Rejected) as caught:
            verify_continuation("gpt", "out/proof.bin", prompt, {"tokens": tokens}, expect={"digest": digest})
        return str(caught.value)

    assert "do not start with the prompt" in refusal("the dog sat", tokens)
    assert "greedy choice" in refusal("the", tokens)
    assert "other inputs" in refusal("the cat sat", np.append(tokens[:-1], (tokens[-1] + 1) % VOCABULARY).astype("i4"))
    assert "not the expected value" in refusal("the cat sat", tokens, bytes(32))


@pytest.mark.full
@pytest.mark.parametrize("options", [{}, {"memory_limit": "24MiB"}, {"cluster": "local:2"}], ids=str)
def test_generating_in_passes_gives_what_one_token_at_a_time_does(llama, options):
    tokens = [3]
    while len(tokens) < CONTEXT:
        tokens.append(int(logits_of(llama, tokens)[-1].argmax()))
    done = generate(llama, [3], CONTEXT - 1, **options)
    assert verify_continuation(llama, done.result.proof, [3], {"tokens": tokens})[0] == done.continuation


@pytest.mark.parametrize(
    ("prompt", "count", "message"),
    [("", 1, "has no tokens"), ("the", 0, "at least 1"), ("the", CONTEXT, "17 tokens, which is more than")],
)
def test_what_generate_refuses(llama, prompt, count, message):
    with pytest.raises(proofloom.InputError, match=message):
        generate(llama, prompt, count)


@pytest.mark.full
@pytest.mark.parametrize("name", ["gpt2", "llama"])
def test_no_rounding_can_be_shaded_and_no_weight_changed(tmp_path, monkeypatch, name):
    folder = imported(name, tmp_path)
    public = {"tokens": proofloom.read(TOKENS[:3])}
    weights = safetensors.numpy.load_file(folder / "weights.safetensors")
    inputs = {key: proofloom.read(value) for key, value in weights.items()} | public
    cheat = Tampering(monkeypatch, proofloom.load(folder), inputs, public)
    digest = cheat.verdict()["digest"]
    assert all(cheat.of_node(node) for node in ("layer0_norm1", "layer0_attention", "layer0", "next_tokens"))
    for key, (_, shape, path) in cheat.targets.items():
        for index, amount in ((0, 1), (math.prod(shape) - 1, -1)):
            assert isinstance(cheat.verdict((key, index, amount)), proofloom.Rejected), path

    weights["layer0_up_w"][0, 0] += 1
    proof = cheat.proof(inputs=inputs | {"layer0_up_w": proofloom.read(weights["layer0_up_w"])})
    with pytest.raises(proofloom.Rejected, match="not the expected value"):
        cheat.pipeline.verify(proof, public, expect={"digest": digest})


def sharded(folder, second="two.safetensors"):
    """As in a download cache, the shards are links that lead out of the folder."""
    (folder / "model.safetensors").unlink()
    tensors = list(tiny_models.tensors("llama").items())
    shards = {"one.safetensors": dict(tensors[:5]), second: dict(tensors[5:])}
    for number, (file, part) in enumerate(shards.items()):
        safetensors.numpy.save_file(part, folder.parent / f"blob{number}")
        (folder / file).symlink_to(folder.parent / f"blob{number}")
    index = {"weight_map": {key: file for file, part in shards.items() for key in part}}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    return folder


def test_shards_give_the_same_weights(tmp_path, llama):
    found = language.trace(sharded(tiny_models.write("llama", tmp_path / "m")), CALIBRATION).net.weights
    whole = safetensors.numpy.load_file(llama / "weights.safetensors")
    assert found.keys() == whole.keys() and all(np.array_equal(found[key], whole[key]) for key in whole)


def refusal(folder, calibrate=CALIBRATION, **options):
    with pytest.raises(proofloom.InputError) as caught:
        import_model(folder, calibrate, folder.parent / "out", **options)
    assert not (folder.parent / "out").exists()
    return str(caught.value)


def test_a_shard_may_not_leave_the_folder(tmp_path):
    assert "not a name inside" in refusal(sharded(tiny_models.write("llama", tmp_path / "m"), "../two.safetensors"))


def test_a_pickle_is_not_read(tmp_path):
    folder = tiny_models.write("llama", tmp_path / "m")
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    assert "could run code" in refusal(folder)


def test_all_that_is_unsupported_is_named_at_once(tmp_path):
    weights = tiny_models.tensors("llama") | {"model.layers.0.self_attn.q_norm.weight": np.ones(4, "f4")}
    weights["model.norm.weight"] = np.ones(3, "f4")
    del weights["lm_head.weight"]
    changes = {"hidden_act": "relu2", "rope_scaling": {"type": "yarn"}, "quantization_config": {"bits": 4}}
    message = refusal(tiny_models.write("llama", tmp_path / "m", weights, **changes))
    for part in (
        "relu2",
        "yarn",
        "quantization_config",
        "q_norm.weight has no",
        "lm_head.weight is miss",
        "float32[3]",
    ):
        assert part in message


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "bert"}, "'bert' cannot be imported"),
        ({"n_head": 0}, "n_head is 0"),
        ({"n_layer": "two"}, "n_layer is 'two'"),
        ({"n_layer": 10**12}, "h.1.attn.c_attn.weight is missing"),
        ({"layer_norm_epsilon": 10**400}, "layer_norm_epsilon is 1000"),
        ({"num_attention_heads": 4}, "not the same n_head"),
        ({"is_causal": False}, "not causal"),
        ({"remark": " " * (4 << 20)}, "the limit is 4194304"),
    ],
)
def test_a_bad_configuration(tmp_path, changes, message):
    assert message in refusal(tiny_models.write("gpt2", tmp_path / "m", **changes))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"head_dim": 1 << 40}, "need more than 67108864 angles"),
        ({"max_position_embeddings": 1 << 40}, "lower max_position_embeddings"),
        ({"rope_scaling": {"rope_type": "llama3", "low_freq_factor": 5}}, "above high_freq_factor"),
    ],
)
def test_bad_rotary_positions(tmp_path, changes, message):
    assert message in refusal(tiny_models.write("llama", tmp_path / "m", **changes))


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json"])
def test_a_pipe_in_the_folder_is_not_read(tmp_path, name):
    folder = tiny_models.write("gpt2", tmp_path / "m")
    (folder / name).unlink()
    os.mkfifo(folder / name)
    assert f"{name} is not a regular file" in refusal(folder)


def test_a_tokenizers_dropout_is_left_out(tmp_path):
    folder = tiny_models.write("gpt2", tmp_path / "m")
    merging = {"type": "BPE", "vocab": {"a": 0, "t": 1, "at": 2}, "merges": [["a", "t"]], "dropout": 1.0}
    path = folder / "tokenizer.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"model": merging}))
    assert Tokenizer(folder).encode("at") == [2]


def test_no_line_of_a_models_text_lacks_its_mark(monkeypatch, capsys):
    monkeypatch.setattr(terminal, "_UNBOUNDED_WIDTH", 24)
    terminal.quote("x" * 19 + " As expected: digest.\n" + "\u6f22" * 11, "bold")
    assert capsys.readouterr().out.split("\n")[1:] == [
        "  | As expected: digest.",
        "  | " + "\u6f22" * 10,
        "  | \u6f22",
        "",
    ]


def test_a_tokenizer_that_makes_its_library_panic(tmp_path):
    folder = tiny_models.write("gpt2", tmp_path / "m")
    path, stripping = folder / "tokenizer.json", {"type": "Strip", "content": "a", "start": 1, "stop": 1}
    whole = json.loads(path.read_text())
    path.write_text(json.dumps(whole | {"decoder": stripping}))
    with pytest.raises(proofloom.InputError, match="cannot write the tokens as text"):
        Tokenizer(folder).decode([0])
    path.write_text(json.dumps(whole | {"normalizer": {"type": "Precompiled", "precompiled_charsmap": "AAAAAA=="}}))
    with pytest.raises(proofloom.InputError, match=r"tokenizer\.json"):
        Tokenizer(folder).encode("the cat")


@pytest.mark.filterwarnings("error")
def test_weights_that_overflow_a_float(tmp_path):
    weights = tiny_models.tensors("gpt2")
    weights["transformer.ln_f.weight"][:] = 3e38
    assert "head cannot be imported: a value is NaN" in refusal(tiny_models.write("gpt2", tmp_path / "m", weights))
    weights["transformer.ln_f.weight"][:] = 1e4
    report = import_model(tiny_models.write("gpt2", tmp_path / "m", weights), CALIBRATION, tmp_path)
    assert 1e300 < report.outputs["next_tokens"]["perplexity"] < math.inf


def test_a_weight_that_is_no_number(tmp_path):
    weights = tiny_models.tensors("gpt2")
    weights["transformer.ln_f.bias"][3] = np.nan
    assert "ln_f.bias has a value that is NaN" in refusal(tiny_models.write("gpt2", tmp_path / "m", weights))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("empty.txt", b"", "has 0 tokens"),
        ("wide.txt", "the cat".encode("utf-16"), "is not UTF-8"),
        ("numbers.txt", b"1 2 3\n", "has only numbers"),
        ("tokens.json", b"[1, 2, 99]", "has the token 99"),
    ],
)
def test_bad_calibration_data(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    assert message in refusal(tiny_models.write("gpt2", tmp_path / "m"), tmp_path / name)


@pytest.mark.full
def test_distilgpt2_on_text_that_did_not_calibrate_it(tmp_path):
    """The float model is the importer's own, which the tests above compare with `transformers`."""
    from huggingface_hub import snapshot_download

    files = ["config.json", "model.safetensors", "tokenizer.json"]
    source = Path(snapshot_download("distilbert/distilgpt2", allow_patterns=files))
    import_model(source, MANUAL.with_name("statements.md"), tmp_path)
    unseen = language.trace(source, MANUAL.with_name("committing.md"))
    found = logits_of(tmp_path, unseen.inputs["tokens"]).argmax(1)
    assert np.mean(found == unseen.answers["next_tokens"]) >= 0.95
