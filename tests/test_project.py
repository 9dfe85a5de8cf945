"""The docs' examples run, and the generated page is current."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import safetensors.numpy
import tiny_models
from bristol_files import sample
from r1cs_files import PRODUCT, r1cs_bytes, wtns_bytes
from support import one_op, usable_backend

import proofloom
from proofloom import cli
from proofloom.engine.report.reference import reference_page
from proofloom.engine.types import dtypes
from proofloom.ops import OPS, registry

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert found
    return found


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copy(ROOT / "README.md", tmp_path)
    monkeypatch.chdir(tmp_path)


def test_the_op_reference_is_current():
    assert (ROOT / "docs/ops.md").read_text() == reference_page(OPS), "run `make docs`"


def save_weights():
    weights = np.random.default_rng(0).normal(0, 0.1, (4, 6)).astype(np.float32)
    safetensors.numpy.save_file({"transformer.h.0.mlp.c_fc.weight": weights}, "model.safetensors")
    np.rint(weights * 2**16).astype("<i4").tofile("layer-int.bin")


def save_layer():
    w, x = np.int32([[1, 2], [3, 4]]), np.int32([[5, 6]])
    safetensors.numpy.save_file({"fc.weight": w}, "model.safetensors")
    np.save("w.npy", w)
    np.save("x.npy", x)
    np.savez("layer.npz", w=w, x=x)
    Path("x.csv").write_text("5, 6\n")


def save_circom():
    Path("circuit.r1cs").write_bytes(r1cs_bytes(PRODUCT, 4))
    Path("witness.wtns").write_bytes(wtns_bytes([1, 15, 3, 5]))


def save_models():
    tiny_models.write("gpt2", Path("distilgpt2"))
    Path("text.txt").write_text(" ".join(tiny_models.WORDS[token] for token in tiny_models.CALIBRATION))
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> small (float[1, 2] Input3) => (float[1, 2] y)'
        "<float[2, 2] w = {1, 2, 3, -4}> {y = MatMul(Input3, w)}"
    )
    onnx.save(model, "mnist.onnx")
    np.save("samples.npy", np.float32([[1, -2], [0.5, 3]]))
    np.save("picture.npy", np.float32([[1, 1]]))


# The files that a page takes its reader to have, and what stands in for its large or missing things.
FILES = {
    "README.md": lambda: shutil.copytree(ROOT / "examples", "examples"),
    "audits.md": save_weights,
    "backends.md": lambda: usable_backend("wgsl"),
    "bristol.md": lambda: shutil.copy(sample("aes_128.txt.gz"), "aes_128.txt"),
    "circom.md": save_circom,
    "committing.md": save_layer,
    "files.md": save_layer,
    "models.md": save_models,
    "scale.md": save_weights,
    "weights.md": save_weights,
}
STAND_INS = {
    "backends.md": {"data.size": "64", '"data": data': '"data": bytes(64)', 'backend="cupy"': 'backend="cpu"'},
    "models.md": {"The capital of France is": "the cat sat", "--tokens 16": "--tokens 2", '", 16,': '", 2,'},
    "weights.md": {"=768": "=4", "=3072": "=6"},
}
# These take long: they compile shaders, or plan a transformer several times.
SLOW = ["backends.md", "models.md"]
EXAMPLE = re.compile(r"```(yaml|sh|console|python)\n(.*?)```", re.DOTALL)


def commands(script):
    lines = (shlex.split(line, comments=True) for line in script.replace("\\\n", "").splitlines())
    return [words[1:] for words in lines if words[:1] == ["proofloom"]]


def run_script(script, capsys):
    """hex:… stands for the digest that the command before has printed."""
    digest = ""
    for words in commands(script):
        code, printed = cli.execute([word.replace("hex:…", digest) for word in words]), "".join(capsys.readouterr())
        assert code == 0, printed
        digest = "".join(re.findall(r"hex:\w+", printed))


def run_console(text, capsys):
    """Output follows its command, and ... is any text."""
    for command, *shown in (part.splitlines() for part in text.split("$ ")[1:]):
        code, printed = cli.execute(*commands(command)), "".join(capsys.readouterr())
        assert bool(code) == shown[0].startswith(("error", "rejected"))
        pattern = ".*".join(map(re.escape, "\n".join(shown).split("...")))
        assert re.fullmatch(pattern, printed.rstrip("\n"), re.DOTALL), printed


def run_examples(page, capsys):
    """In order. A YAML block that starts with `# NAME.yaml` is that file from there on, and any other must load."""
    FILES.get(page.name, lambda: None)()
    for kind, text in EXAMPLE.findall(page.read_text()):
        for old, new in STAND_INS.get(page.name, {}).items():
            text = text.replace(old, new)
        if kind == "yaml" and (name := re.match(r"# (\w+\.yaml)\n", text)):
            Path(name[1]).write_text(text)
        elif kind == "yaml":
            proofloom.loads(text)
        elif kind == "python":
            exec(text, {"proofloom": proofloom, "__package__": "proofloom.ops"})
        else:
            (run_console if kind == "console" else run_script)(text, capsys)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.full] if page.name in SLOW else [])
        for page in PAGES
        if any(kind != "sh" or commands(text) for kind, text in EXAMPLE.findall(page.read_text()))
    ],
)
def test_a_pages_examples_run(folder, page, capsys, monkeypatch):
    monkeypatch.setattr(proofloom.Pipeline._ops, "_registered", {})
    monkeypatch.setattr(registry, "OPS", {})
    run_examples(page, capsys)
    if page.name == "weights.md":
        assert np.array_equal(np.load("layer/digest.npy"), np.load("ints/digest.npy"))


def test_the_readme_shows_what_the_demo_proves():
    assert (ROOT / "examples/auction.yaml").read_text().endswith(blocks("README.md", "yaml")[0])
    recipe = (ROOT / "Makefile").read_text().partition("\ndemo:")[2].partition("\n\n")[0]
    assert commands(recipe.replace("$(BIN)/", "")) == commands(blocks("README.md", "sh")[0])
    auction = proofloom.load(ROOT / "examples/auction.yaml")
    proven = auction.verify(auction.run({"bids": [120, 340, 95], "reserve": 339}).proof, {"reserve": 339})
    assert proven.zero_knowledge and proven["winner"].tolist() == 1
    with pytest.raises(proofloom.Rejected):
        auction.run({"bids": [120, 340, 95], "reserve": 340})


@pytest.mark.full
def test_the_example_on_every_backend_runs():
    subprocess.run([sys.executable, ROOT / "examples/every_backend.py"], check=True)


def test_the_errors_that_the_manual_shows_are_those_printed(folder, capsys):
    Path("mine.yaml").write_text(
        """inputs:
  a: {dtype: binary_field_ghash, shape: [n]}
  b: {dtype: binary_field_t7, shape: [m]}
outputs: [q, r]
nodes:
  q: {op: mul, inputs: [a, b]}
  r: {op: neg, inputs: [aa]}
"""
    )
    assert cli.execute(["check", "mine.yaml"]) == 2
    assert capsys.readouterr().err == blocks("docs/pipelines.md", "text")[0]


def test_the_manuals_new_op_works(monkeypatch):
    monkeypatch.setattr(registry, "OPS", added := {})
    exec(blocks("docs/extending.md", "python")[0], {"__package__": "proofloom.ops"})
    monkeypatch.setattr(proofloom.Pipeline._ops, "_built_in", OPS | added)
    assert one_op("square", ("goldilocks", [2, 3]), times=3).tolist() == [2**8, 3**8]
    with pytest.raises(proofloom.PipelineError, match="0 to 64"):
        one_op("square", ("goldilocks", [2, 3]), times=65)


def test_a_prime_field_that_is_declared_as_the_manual_says_runs_on_the_reference(monkeypatch):
    order = 2**255 - 19
    field = dtypes.prime_field("curve25519", order, generator=2)
    monkeypatch.setitem(dtypes.DTYPES, field.name, field)

    assert one_op("inv", (field.name, [3, -1]), backend="reference").tolist() == [pow(3, -1, order), order - 1]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_names_only_pages_files_and_targets_that_exist(page):
    text = page.read_text()
    for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", re.sub(r"`[^`]*`", "", text)):
        target = page.parent / name if name else page
        assert target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
    for name in re.findall(r"`((?:engine|ops|backends|tests)/[a-z0-9_./]*)`", text):
        assert (ROOT / name).exists()
    for target in re.findall(r"`make ([\w-]+)", text):
        assert f"\n{target}:" in (ROOT / "Makefile").read_text()
    assert page.name == "README.md" or f"(docs/{page.name})" in (ROOT / "README.md").read_text()


def test_the_pipeline_examples_do_what_the_manual_says():
    root, spellings, audit, horner, joint = map(proofloom.loads, blocks("docs/pipelines.md", "yaml"))
    assert root.verify(root.run({"root": [2], "square": [3]}).proof, {"square": [3]})["sent"].tolist() == [2]
    assert [x.tolist() for x in spellings.run({"x": [[1], [2], [3]]}).outputs.values()] == [[15], [15]]
    assert [x.tolist() for x in horner.run({"coefficients": [1, 2, 3], "x": 10}).outputs.values()] == [
        123,
        [1, 12, 123],
    ]
    assert joint.verify(joint.run({"a": [[1, 2]], "b": [3, 4, 5]}).proof).security_bits >= 110
    assert audit.run({"data": b"x"}).plan.security_bits == 90
