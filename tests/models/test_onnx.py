"""Importing ONNX files. The answers are onnxruntime's, on inputs that did not calibrate the model."""

import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_cases import CASES, F32, model_of, model_of_case, normal

import proofloom
from proofloom import cli
from proofloom.models import import_model, onnx_graph

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT.parent / "shared/samples/onnx"
needs_samples = pytest.mark.skipif(not SAMPLES.exists(), reason=f"{SAMPLES} is missing")


def saved(model, folder):
    folder.mkdir(exist_ok=True)
    (folder / "m.onnx").write_bytes(model.SerializeToString())
    return folder / "m.onnx"


def assert_close(found, answer, share=0.003):
    assert (found.dtype, found.shape) == (answer.dtype, answer.shape)
    assert np.abs(found - answer).max() <= (share * np.abs(answer).max() if answer.dtype.kind == "f" else 0)


def run(folder, inputs, **options):
    return proofloom.load(folder).run([folder / "weights.safetensors", inputs], backend="cpu", **options)


def case_of(name):
    """The model, and onnxruntime's outputs for the last samples."""
    model, samples = model_of_case(name), CASES[name][0]
    names = [output.name for output in model.graph.output]
    answers = onnxruntime.InferenceSession(model.SerializeToString()).run(names, {"x": samples[-3:]})
    for output, answer in zip(model.graph.output, answers, strict=True):
        output.type.tensor_type.elem_type = onnx.helper.np_dtype_to_tensor_dtype(answer.dtype)
    return model, dict(zip(names, answers, strict=True))


@pytest.mark.parametrize("prove", [False, pytest.param(True, marks=pytest.mark.full)], ids=["computed", "proven"])
@pytest.mark.parametrize("name", CASES)
def test_each_op_gives_onnxruntimes_answer(tmp_path, name, prove):
    (model, answers), samples = case_of(name), CASES[name][0]
    report = import_model(saved(model, tmp_path), samples[:-3], tmp_path)
    assert all(found.get("error", 0) < 0.003 and found.get("agreement", 1) == 1 for found in report.outputs.values())
    result = run(tmp_path, {"x": samples[-3:]}, prove=prove)
    outputs = proofloom.load(tmp_path).verify(result.proof, {"x": samples[-3:]}) if prove else result.outputs
    for output, answer in answers.items():
        assert_close(outputs[output].numpy(), answer)


@needs_samples
@pytest.mark.parametrize(
    ("model", "inputs", "answers"),
    [
        ("mnist-8", "mnist", ["mnist-8.outputs"]),
        ("digits-mlp.zipmap", "digits", ["digits-mlp.label", "digits-mlp.probabilities"]),
        pytest.param("digits-mlp", "digits", ["digits-mlp.label", "digits-mlp.probabilities"], marks=pytest.mark.full),
    ],
)
def test_the_samples(tmp_path, model, inputs, answers):
    samples = np.load(SAMPLES / f"{inputs}.inputs.npy")
    import_model(SAMPLES / f"{model}.onnx", samples[::2], tmp_path)
    _, *outputs = run(tmp_path, {next(iter(proofloom.load(tmp_path).inputs)): samples}, prove=False).outputs.values()
    for found, answer in zip(outputs, answers, strict=True):
        assert_close(found.numpy(), np.load(SAMPLES / f"{answer}.npy"))


def small(x="x", y="y"):
    model = model_of("(float[1, 3] x) => (float[1, 2] y)", "h = MatMul(x, w)  y = Relu(h)", w=normal(3, 2))
    model.graph.input[0].name = model.graph.node[0].input[0] = x
    model.graph.output[0].name = model.graph.node[1].output[0] = y
    model.graph.node[0].name = "/first/MatMul"
    return model


def test_the_manuals_commands_prove_an_answer(tmp_path, monkeypatch, capsys):
    """The file fixes its batch at 1, and the verifier has no weights."""
    monkeypatch.chdir(tmp_path)
    saved(small("Input3"), tmp_path).rename("mnist.onnx")
    np.save("samples.npy", normal(9, 3).astype(np.float64))
    np.save("picture.npy", normal(2, 3))
    script = next(
        s for s in re.findall(r"```sh\n(.*?)```", (ROOT / "docs/models.md").read_text(), re.DOTALL) if ".onnx" in s
    )
    *proving, verifying = [shlex.split(line, comments=True)[1:] for line in script.splitlines()]
    assert [cli.execute(words) for words in proving] == [0] * 3
    assert " loses most: " in capsys.readouterr().out
    shutil.rmtree("kept/private")
    Path("mnist/weights.safetensors").unlink()
    assert cli.execute(verifying) == 0
    assert_close(np.load("proven/y.npy"), np.maximum(normal(2, 3) @ normal(3, 2), 0))
    np.save("picture.npy", normal(2, 3) * F32(1.01))
    assert cli.execute(verifying) == 1


def test_a_secret_input_stays_with_the_prover(tmp_path):
    import_model(saved(small("x:0"), tmp_path), normal(9, 3), tmp_path, secret=["x:0"])
    pipeline = proofloom.load(tmp_path)
    assert pipeline.params == {"zero_knowledge": True, "profile": "fast", "nonce": ""}
    proven = pipeline.verify(run(tmp_path, {"x_0": normal(2, 3)}).proof)
    assert proven.zero_knowledge
    assert_close(proven["y"].numpy(), np.maximum(normal(2, 3) @ normal(3, 2), 0))


def test_an_input_far_out_of_range_names_the_layer(tmp_path):
    samples = normal(9, 3) @ np.linalg.svd(normal(3, 2))[0] * F32([1e-3, 1e-3, 1]) @ np.linalg.svd(normal(3, 2))[0].T
    import_model(saved(small(), tmp_path), samples, tmp_path)
    for x, layer in ((samples * 100, "x_fixed"), (normal(9, 3), "first_MatMul_16")):
        with pytest.raises(proofloom.Rejected, match=f"node '{layer}'.*does not fit"):
            run(tmp_path, {"x": x}, prove=False)


@pytest.mark.parametrize(
    ("x", "y", "new"), [("input.1", "7:0", ["input_1", "_7_0"]), ("model", "true", []), ("é", "nonce", [])]
)
def test_names_become_ours(tmp_path, capsys, x, y, new):
    np.savez(tmp_path / "samples.npz", **{x: normal(9, 3), "other": normal(2)})
    path = saved(small(x, y), tmp_path).rename(tmp_path / '$a "b": #.onnx')
    assert (
        cli.execute(["import", str(path), "--calibrate", f"{tmp_path}/samples.npz", "-o", str(tmp_path), "--json"]) == 0
    )
    assert json.loads(capsys.readouterr().out)["renamed"] == dict(zip([x, y], new, strict=False))
    pipeline = proofloom.load(tmp_path)
    assert [next(iter(pipeline.inputs)), *pipeline.outputs] == [(new or [x])[0], "digest", (new or [y])[-1]]


def refusal(model, folder, calibrate=None, **options):
    path = model if isinstance(model, Path) else saved(model, folder)
    with pytest.raises(proofloom.InputError) as caught:
        import_model(path, normal(9, 3) if calibrate is None else calibrate, folder / "out", **options)
    assert not (folder / "out").exists()
    return str(caught.value)


def test_all_unsupported_ops_are_named_before_any_work(tmp_path):
    body = (
        "a = Sin(x)  b = custom.Relu(a)  c = Sin(b)  noise = RandomNormal<shape=[3]>()  y = Add(c, noise)  d = Cos(x)"
    )
    lines = refusal(model_of("(float[n, 3] x) => (float[n, 3] y)", body), tmp_path, "no such file").splitlines()
    assert lines[1:] == ["  RandomNormal: 'noise'", "  Sin: 'a', 'c'", "  custom.Relu: 'b'"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = Softmax<axis=0>(h)", "Softmax node 'y' cannot be imported: it works along axis 0"),
        ("y = Transpose(h)", "it moves axis 0"),
        ("y = ReduceSum(h)", "it works along axis 0"),
        ("y = Add(h, w)", "differs along axis 0"),
        ("y = Div(x, h)", "not above 0"),
        ("i = Cast<to=7>(h)  y = Cast<to=1>(i)", "casts floats to int64"),
        ("y = MatMul(h, short)", "does not fit its operands"),
        ("y = Relu(missing)", "nothing before gives"),
        ("y = Relu(x)", "has no weights"),
        ("y = Relu(w)", "does not depend on the model's input"),
        ("y = Mul(h, infinite)", "NaN or infinite"),
    ],
)
def test_what_cannot_be_imported(tmp_path, body, message):
    weights = {"w": normal(3, 3), "short": normal(2, 2), "infinite": F32([1, np.inf, 1])}
    model = model_of("(float[n, 3] x) => (float[n, 3] y)", f"h = MatMul(x, w)  {body}", **weights)
    assert message in refusal(model, tmp_path)


def test_bad_files_names_and_samples(tmp_path):
    whole = saved(small(), tmp_path).read_bytes()
    for content in (
        b"",
        whole[:40],
        whole.replace(b"Relu", b"\xffelu"),
        b"version https://git-lfs.github.com/spec/v1\n",
    ):
        (tmp_path / "bad.onnx").write_bytes(content)
        assert "not a whole ONNX file" in refusal(tmp_path / "bad.onnx", tmp_path)
    assert "No such file" in refusal(tmp_path / "none.onnx", tmp_path)
    assert "would be named 'a_b'" in refusal(small("a.b", "a:b"), tmp_path)
    assert "would be named 'digest'" in refusal(small("x", "digest"), tmp_path)
    assert "unknown input 'z'" in refusal(small(), tmp_path, secret=["z"])
    assert "expected the shape [samples, 3]" in refusal(small(), tmp_path, normal(3))
    assert "at least one sample" in refusal(small(), tmp_path, normal(0, 3))
    assert "sample 1 has a value that is NaN" in refusal(small(), tmp_path, F32([[1, 2, 3], [4, np.nan, 6]]))


def test_samples_without_a_type_get_the_inputs(tmp_path):
    path, samples = saved(small(), tmp_path), normal(9, 3)
    np.savetxt(tmp_path / "samples.csv", samples, delimiter=",")
    sources = samples, tmp_path / "samples.csv", samples.tolist()
    first, *others = (onnx_graph.trace(path, source, ()).inputs["x"] for source in sources)
    assert all(np.array_equal(first, other) for other in others)


def with_external_data(location, offset=4):
    model = small()
    (tensor,) = model.graph.initializer
    onnx.external_data_helper.set_external_data(tensor, location, offset, len(tensor.raw_data))
    tensor.ClearField("raw_data")
    return model


def test_external_data_stays_in_the_folder_whose_links_are_followed(tmp_path):
    folder = tmp_path / "snapshot"
    (tmp_path / "blob").write_bytes(b"head" + normal(3, 2).tobytes())
    for location in ("../blob", str(tmp_path / "blob")):
        assert "not inside the model's folder" in refusal(with_external_data(location), folder)
    assert "no file beside the model" in refusal(with_external_data("data"), folder)
    (folder / "data").symlink_to(tmp_path / "blob")
    assert "cut short" in refusal(with_external_data("data", 5), folder)
    import_model(saved(with_external_data("data"), folder), normal(9, 3), tmp_path / "out")
    assert_close(proofloom.read(f"{tmp_path}/out/weights.safetensors:w").numpy() * F32(2**-14), normal(3, 2))


def test_only_their_owner_can_read_the_weights(tmp_path):
    import_model(saved(small(), tmp_path), np.ones((4, 3), "f4"), tmp_path / "model")
    assert (tmp_path / "model/weights.safetensors").stat().st_mode & 0o777 == 0o600
