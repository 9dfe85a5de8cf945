"""What real folders and checkpoints hold: empty items, links and hidden files. And files that change during a run."""

import glob
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from folders import edit_manifest, hashed, model, save, statuses

import proofloom
from proofloom import cli
from proofloom.engine.each import checking, empty, running
from proofloom.engine.files import containers, walking
from proofloom.engine.files.hurray.quantization import Quantization
from proofloom.engine.types.hurray.schemes import Scheme

WEIGHTS, FILES = proofloom.load("weights-opening"), proofloom.load("file-opening")
NONCE = {"nonce": "fresh"}
WITH_EMPTY = {"weights": {"w": np.float32([1, 2]), "none": np.zeros((0, 3), np.float32)}}


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_an_empty_item_is_in_the_digest_as_specified(capsys):
    result = WEIGHTS.run_each(WITH_EMPTY, out="out")
    (listed,) = result.items["w"]["commitments"]
    full = [[bytes.fromhex(listed["digest"]), bytes.fromhex(listed["recipe"])]]
    empty = hashed("empty", [["weights", "float32", [0, 3], []]])
    assert result.digest == hashed("proofloom-manifest", 2, [["none", empty], ["w", full]])
    assert json.loads(Path("out/manifest.json").read_text())["version"] == 2 and not Path("out/none").exists()
    proven = WEIGHTS.verify("out", expect={"digest": result.digest})
    assert proven.each["none"].specs == {"weights": ("float32", [0, 3])} and proven.security_bits >= 100
    assert proven.established
    assert any("they are empty: 'none'" in warning for warning in WEIGHTS.verify("out").warnings)
    assert cli.execute(["verify", "weights-opening", "out"]) == cli.execute(["inspect", "out"]) == 0
    assert "1 item without data" in capsys.readouterr().out


def test_the_digest_covers_an_empty_items_name_type_and_shape():
    variants = [{}, {"b": np.zeros(0, "f4")}]
    variants += [{"a": np.zeros(shape, kind)} for shape, kind in [(0, "f4"), (0, "f2"), (0, "i8"), ((0, 1), "f4")]]
    digests = [WEIGHTS.run_each({"weights": {"w": np.float32([1])} | more}).digest for more in variants]
    assert None not in digests and len(set(digests)) == len(variants)


def test_a_checkpoint_with_integer_buffers_and_an_empty_tensor_gets_its_digest():
    more = {"batches": np.array(7), "ids": np.arange(4)[None], "mask": np.tri(2, dtype=bool), "no": np.zeros(0, "f2")}
    safetensors.numpy.save_file(model(**more), "model.safetensors")
    result = WEIGHTS.run_each({"weights": "model.safetensors"}, out="out")
    assert not result.failed and WEIGHTS.verify("out", expect={"digest": result.digest}).each.keys() >= more.keys()


def test_a_file_that_becomes_empty_and_full_again(capsys):
    def run(data):
        save({"data/a": data, "data/b": b"b"})
        assert cli.execute(["run", "file-opening", "--each", "data=data/*", "-o", "out", "--json"]) == 0
        report = json.loads(capsys.readouterr().out)
        FILES.verify("out", expect={"digest": report["digest"]})
        return report

    full, empty, again = run(b"a"), run(b""), run(b"a")
    assert statuses(empty) == {"a": "empty", "b": "skipped"} and Path("out/.removed/a/proof.bin").exists()
    assert full["digest"] == again["digest"] != empty["digest"]
    assert json.loads(Path("out/manifest.json").read_text())["version"] == 1


def test_a_folder_of_only_empty_items_verifies():
    digest = FILES.run_each({"data": {"a": b""}}, out="out").digest
    proven = FILES.verify("out", expect={"digest": digest})
    assert proven.security_bits is None and "no proof to check" in proven.notes[0]
    assert cli.execute(["verify", "file-opening", "out"]) == 0


def test_an_empty_items_digest_covers_the_public_inputs_behind_its_commitment():
    pipeline, each = proofloom.load("select-commit-open"), {"witness": {"a": b""}}
    digest = pipeline.run_each(each, {"weights": [1] * 128}, out="out").digest
    pipeline.verify("out", {"weights": [1] * 128}, expect={"digest": digest})
    with pytest.raises(proofloom.Rejected, match="recipe"):
        pipeline.verify("out", {"weights": [2] * 128})


def test_an_empty_input_that_all_items_share_stays_an_error():
    result = proofloom.load("select-commit-open").run_each({"weights": {"a": [1] * 128}}, {"witness": b""})
    assert list(result.failed) == ["a"]


def as_empty(name, inputs):
    """A manifest that is consistent in itself, for one item that has no proof."""
    recipe = hashed("empty", [[key, *spec, []] for key, spec in sorted(inputs.items())])
    secrets = {key: {"dtype": dtype, "shape": shape} for key, (dtype, shape) in inputs.items()}
    item = {"name": name, "folder": name, "commitments": [], "outputs": {}}
    item["empty"] = {"secrets": secrets, "recipe": recipe.hex()}
    head = {"format": "proofloom-manifest", "version": 2, "pipeline": "p", "params": {}}
    digest = hashed("proofloom-manifest", 2, [[name, recipe]]).hex()
    save({"out/manifest.json": json.dumps(head | {"digest": digest, "items": [item]}).encode()})


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"data": ("uint8", [3])}, "needs a proof"),
        ({"data": ("uint16", [0])}, "do not fit"),
        ({"data": ("uint8", [-1])}, "do not fit"),
        ({"data": ("nothing", [0])}, "do not fit"),
        ({}, "other secret inputs"),
    ],
    ids=["elements", "type", "negative", "unknown", "inputs"],
)
def test_a_manifest_cannot_excuse_an_item_from_its_proof(inputs, message):
    as_empty("a", {"data": ("uint8", [0])})
    FILES.verify("out")
    as_empty("a", inputs)
    with pytest.raises(proofloom.Rejected, match=message):
        FILES.verify("out")


def test_an_item_that_the_pipeline_can_take_needs_its_proof_even_without_elements():
    pipeline = proofloom.loads("""
inputs: {x: {dtype: bls12_381_fr, shape: [n], secret: true}}
nodes:
  total: {op: sum, inputs: [x], with: {axis: 0}}
  c: {op: commit, inputs: [total], with: {scheme: hyrax}}
outputs: [c.digest]
""")
    assert pipeline.run_each({"x": {"a": b""}}).items["a"]["commitments"]
    as_empty("a", {"x": ("bls12_381_fr", [0])})
    with pytest.raises(proofloom.Rejected, match="needs a proof"):
        pipeline.verify("out")


def test_an_item_with_any_secret_element_is_not_empty():
    pipeline = proofloom.loads("""
inputs:
  x: {dtype: int8, shape: [n], secret: true}
  y: {dtype: int8, shape: [m], secret: true}
nodes:
  cx: {op: commit, inputs: [x], with: {scheme: hyrax}}
  cy: {op: commit, inputs: [y], with: {scheme: hyrax}}
outputs: [cx]
""")
    assert pipeline.run_each({"x": {"a": b""}, "y": {"a": b"1"}}).failed
    as_empty("a", {"x": ("int8", [0]), "y": ("int8", [1])})
    with pytest.raises(proofloom.Rejected, match="needs a proof"):
        pipeline.verify("out")


def _empty_item(change):
    return lambda: edit_manifest(lambda document: change(document["items"][0]))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (_empty_item(lambda item: item["empty"]["secrets"]["weights"].update(shape=[3, 0])), "recipe"),
        (_empty_item(lambda item: item["empty"].update(recipe="00")), "recipe"),
        (_empty_item(lambda item: item["empty"].update(secrets={"weights": 0})), "damaged"),
        (_empty_item(lambda item: item.update(commitments=[{}])), "other commitments"),
        (lambda: edit_manifest(lambda document: document.update(version=1)), "need version 2"),
        (lambda: edit_manifest(lambda document: document["items"].pop(0)), "need version 1"),
        (lambda: shutil.copytree("out/w", "out/none"), "does not list"),
    ],
)
def test_a_changed_empty_item_is_rejected(damage, message):
    WEIGHTS.run_each(WITH_EMPTY, out="out")
    damage()
    with pytest.raises(proofloom.Rejected, match=message):
        WEIGHTS.verify("out")


def test_an_empty_item_meets_no_pin():
    value = WEIGHTS.run_each(WITH_EMPTY, out="out").items["w"]["outputs"]["digest"]["value"]
    WEIGHTS.verify("out", expect={"w/digest": value})
    for pin in ("none/digest", "*/digest"):
        with pytest.raises(proofloom.Rejected, match="'none': it is empty"):
            WEIGHTS.verify("out", expect={pin: value})
    with pytest.raises(proofloom.Rejected, match="'none'"):
        WEIGHTS.verify("out", specs={"weights": ("float32", [2])})


def test_a_raw_input_says_that_it_drops_types_and_shapes():
    safetensors.numpy.save_file(model(), "model.safetensors")
    assert "file-audit" in "".join(FILES.run_each({"data": "model.safetensors"}).notes)
    assert "file-audit" not in "".join(FILES.run_each({"data": "raw:model.safetensors"}).notes)


@pytest.mark.parametrize("pipeline", ["file-opening", "file-audit"])
def test_a_name_that_starts_with_a_tilde_is_no_home_folder(tmp_path, monkeypatch, pipeline):
    files = {"~/a.txt": b"in the folder", "~$report.txt": b"a word processor's lock"}
    save({"home/a.txt": b"at home"} | {f"work/{name}": data for name, data in files.items()})
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    loaded = proofloom.load(pipeline)
    from_outside = loaded.run_each({"data": "work/**"}, params=NONCE)
    monkeypatch.chdir("work")
    from_inside = loaded.run_each({"data": "**"}, params=NONCE, out="~$out")
    assert from_inside.items.keys() == files.keys() and not from_inside.failed
    assert from_inside.digest == from_outside.digest and Path("~$out/manifest.json").exists()
    typed, spelt_out = (loaded.run({"data": name}, params=NONCE) for name in ("~/a.txt", "../home/a.txt"))
    assert typed.proof == spelt_out.proof


def test_hidden_files_are_named_or_taken(capsys):
    save({"data/a": b"a", "data/.env": b"e", "data/.git/config": b"c", "data/sub/.keep": b""})
    words = ["run", "file-opening", "--each", "data=data/**", "-o", "data/out", "--json"]
    for _ in range(2):  # the second time, the results have hidden files of their own
        assert cli.execute(words) == 0
        report = json.loads(capsys.readouterr().out)
        assert list(statuses(report)) == ["a"] and "'.env', '.git', 'sub/.keep'." in "".join(report["notes"])
    assert cli.execute([*words, "--hidden"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert list(statuses(report)) == [".env", ".git/config", "a", "sub/.keep"]
    assert "hidden" not in "".join(report["notes"])
    with pytest.raises(proofloom.InputError, match=r"--hidden would also look at '\.keep'"):
        FILES.run_each({"data": "data/sub/*"})


def link(**targets):
    for path, target in targets.items():
        os.symlink(target, "data/" + path.replace("_", "/"))


@pytest.mark.parametrize(
    "links",
    [
        {"a_up": ".."},
        {"a_up": "..", "b_up": ".."},
        {"up": "..", "here": "."},
        {"a_b": "../b", "b_a": "../a"},
        {"a_root": "/"},
    ],
    ids=str,
)
def test_a_circle_of_links_gives_each_file_once(links):
    save({"data/a/x": b"x", "data/b/y": b"y", "beside": b"z"})
    digest = FILES.run_each({"data": "data/**"}).digest
    link(**links)
    result = FILES.run_each({"data": "data/**"})
    assert list(result.items) == ["a/x", "b/y"] and result.digest == digest and "circle" in "".join(result.notes)
    assert walking.matching(Path("data/**/*/x"), hidden=False).files == ["a/x"]


def test_a_link_out_of_the_folder_is_followed_beside_a_circle():
    save({"data/x": b"x", "outside/y": b"y"})
    link(out="../outside", up="..")
    os.symlink("../data", "outside/back")
    assert walking.matching(Path("data"), hidden=False).files == ["out/y", "x"]


def test_links_that_multiply_the_paths_are_refused():
    for level in range(12):
        os.makedirs(f"data/{level}")
        link(**{f"{level}_{side}": f"../{level + 1}" for side in "lr"})
    with pytest.raises(proofloom.InputError, match="more than 1000 paths"):
        FILES.run_each({"data": "data/0/**"})


@pytest.mark.parametrize("hidden", [False, True])
@pytest.mark.parametrize(
    "pattern", ["*", "**", "**/*.txt", "*/*", "**/a/*", "**/**", ".*", "**/.e", "*/a/**", "[ab]/?.txt", "*/../x.txt"]
)
def test_without_a_circle_the_matches_are_globs(pattern, hidden):
    names = ["x.txt", ".e", "a/y.txt", "a/.e", "a/a/z.bin", "a/.h/a/w.txt", "b/a/c/v.txt", ".d/u.txt", "a/**"]
    save({f"data/{name}": b"" for name in names})
    link(alias="a", file="x.txt", broken="absent", loop="loop")
    found = glob.glob(pattern, root_dir="data", recursive=True, include_hidden=hidden)
    expected = sorted({name for name in found if not os.path.isdir(f"data/{name}") and not name.endswith("/")})
    assert walking.matching(Path("data", pattern), hidden=hidden).files == expected != []


def test_a_folder_that_cannot_be_listed_is_named(monkeypatch):
    save({"data/a": b"a", "data/locked/b": b"b"})
    scandir = os.scandir

    def refusing(path):
        if str(path).endswith("locked"):
            raise PermissionError
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    assert "cannot be listed: 'locked'" in "".join(FILES.run_each({"data": "data/**"}).notes)
    with pytest.raises(proofloom.InputError, match="locked cannot be listed"):
        proofloom.load("file-audit").run({"data": "data"}, params=NONCE)


@pytest.mark.parametrize("suffix", ["safetensors", "npz", "hrry"])
def test_a_container_is_parsed_once_and_a_verifier_compiled_once_for_a_shape(monkeypatch, suffix):
    tensors = {f"t{number}": np.full((2, 3) if number % 2 else (3, 2), number, "f4") for number in range(6)}
    proofloom.write(f"model.{suffix}", tensors)
    calls = []

    def counted(owner, name):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given, **more: calls.append(name) or original(*given, **more))

    counted(containers.Container, "__init__")
    counted(checking, "Verifier")
    WEIGHTS.run_each({"weights": f"model.{suffix}"}, out="out")
    WEIGHTS.verify("out")
    assert calls == ["__init__", "Verifier", "Verifier"]


def once(action, condition):
    """A progress callback."""
    pending = [action]
    return lambda share, name: pending and condition(share, name) and pending.pop()()


def overwrite(path):
    with open(path, "r+b") as file:
        file.write(b"edited")


@pytest.mark.parametrize("change", [overwrite, lambda path: os.truncate(path, 10)], ids=["edited", "cut"])
def test_a_file_that_changes_while_its_item_runs_is_not_recorded(rng, change):
    save({"data/a": rng.randbytes(100_000)})
    progress = once(lambda: change("data/a"), lambda share, _: share > 0)
    result = FILES.run_each({"data": "data/*"}, out="out", progress=progress)
    assert result.digest is None and "while it was in use" in str(result.failed["a"])
    again = FILES.run_each({"data": "data/*"}, out="out")
    assert not again.skipped and again.digest == FILES.run_each({"data": {"a": Path("data/a").read_bytes()}}).digest


def test_an_array_that_changes_while_its_item_runs_is_not_skipped_later():
    data = bytearray(100_000)
    progress = once(lambda: data.__setitem__(0, 1), lambda share, _: share > 0)
    FILES.run_each({"data": {"a": data}}, out="out", progress=progress)
    assert not FILES.run_each({"data": {"a": data}}, out="out").skipped


def test_a_file_that_changes_after_its_turn_withdraws_the_digest():
    save({"data/a": b"the first", "data/b": b"b"})
    progress = once(lambda: overwrite("data/a"), lambda _, name: name == "b")
    result = FILES.run_each({"data": "data/*"}, out="out", progress=progress)
    assert list(result.failed) == ["a"] and result.digest is None
    assert FILES.run_each({"data": "data/*"}, out="out").skipped == ("b",)


@pytest.mark.parametrize("suffix", ["safetensors", "npz", "hrry"])
def test_a_checkpoint_that_is_replaced_gives_no_digest_of_a_mix(suffix):
    old, new = model(), {name: -weights for name, weights in model().items()}
    proofloom.write(f"model.{suffix}", old)
    proofloom.write(f"next.{suffix}", new)
    progress = once(lambda: os.replace(f"next.{suffix}", f"model.{suffix}"), lambda _, name: name == "h.1.w")
    result = WEIGHTS.run_each({"weights": f"model.{suffix}"}, out="out", progress=progress)
    assert result.digest is None and all("was replaced" in str(result.failed[name]) for name in old)
    again = WEIGHTS.run_each({"weights": f"model.{suffix}"}, out="out")
    assert again.digest == WEIGHTS.run_each({"weights": new}).digest


@pytest.mark.parametrize("pin", ["published", "published/manifest.json", "published/manifest.json:digest"])
def test_a_mismatch_names_the_items(pin):
    FILES.run_each({"data": {"same": b"1", "edited": b"2", "cleared": b"3", "gone": b"4"}}, out="published")
    FILES.verify("published", expect={"digest": pin})
    FILES.run_each({"data": {"same": b"1", "edited": b"5", "cleared": b"", "new": b"4"}}, out="out")
    with pytest.raises(proofloom.Rejected) as caught:
        FILES.verify("out", expect={"digest": pin})
    _, changed, missing, added = str(caught.value).splitlines()
    assert changed.endswith(": 'cleared', 'edited'") and (missing, added) == ("  missing: 'gone'", "  added: 'new'")


def test_a_rejection_names_the_items_folder():
    FILES.run_each({"data": {"logs/a.txt": b"1"}}, out="out")
    np.save("out/logs%2Fa.txt/commitment.npy", np.zeros(32, np.uint8))
    with pytest.raises(proofloom.Rejected, match=r"'logs/a\.txt', in out/logs%2Fa\.txt: commitment\.npy is not"):
        FILES.verify("out")


def test_an_output_named_digest_can_be_pinned():
    WEIGHTS.run_each({"weights": {"a/b": np.float32([1]), "c=d": np.float32([2])}}, out="out")
    first, second = "out/a%2Fb/digest.npy", "out/c%3Dd/digest.npy"
    words = ["verify", "weights-opening", "out", f"--expect=a/b/digest={first}", f"--expect=c%3Dd/digest={second}"]
    assert cli.execute(words) == 0
    wrong = [
        ({"a/b/digest": second}, "item 'a/b'"),
        ({"*/digest": first}, "item 'c=d'"),
        ({"*/digest": first, "c=d/digest": second}, "item 'c=d'"),
        ({"absent/digest": first}, "no such item"),
        ({"digest": first}, "write a/b/digest"),
    ]
    for pins, message in wrong:
        with pytest.raises(proofloom.Rejected, match=message):
            WEIGHTS.verify("out", expect=pins)


def test_a_folder_has_the_warnings_of_a_single_proof():
    digest = FILES.run_each({"data": {"a": b"1"}}, out="out").digest
    single = FILES.verify("out/a/proof.bin", expect={"point": "out/a/point.npy"}).warnings
    warnings = FILES.verify("out", expect={"point": "out/a/point.npy"}).warnings
    assert len(single) == 2 and set(single) < set(warnings) and "digest is not pinned" in warnings[0]
    (warning,) = FILES.verify("out", expect={"digest": digest}).warnings
    assert "'nonce' is empty" in warning


def test_a_version_2_folder_covers_every_tensor_of_a_commitment():
    pipeline = proofloom.loads("""
version: 2
params: {bits: 1}
inputs:
  a: {dtype: int32, shape: [n], secret: true}
  b: {dtype: float32, shape: [m], secret: true}
nodes:
  rounded: {op: quantize, inputs: [b], with: {scale_bits: $bits}}
  c: {op: commit, inputs: [a, rounded]}
outputs: [c.digest]
""")
    first = pipeline.run_each({"a": {"x": [1]}, "b": {"x": [2.0]}}, out="out")
    pipeline.verify("out", expect={"digest": first.digest})
    second = pipeline.run_each({"a": {"x": [1]}, "b": {"x": [1.0]}}, params={"bits": 2})
    assert first.items["x"]["outputs"] == second.items["x"]["outputs"] and first.digest != second.digest


def test_commitments_in_a_repetition_are_covered_at_each_items_length():
    pipeline = proofloom.loads("""
inputs: {x: {dtype: int8, shape: [n, 2], secret: true}}
nodes:
  rows:
    uses:
      inputs: {row: {dtype: int8, shape: [2]}}
      nodes: {c: {op: commit, inputs: [row], with: {scheme: hyrax}}}
      outputs: [c.digest]
    inputs: {row: x}
    scan: [row]
outputs: [rows]
""")
    result = pipeline.run_each({"x": {"a": [[1, 2]], "b": [[1, 2], [3, 4], [5, 6]]}}, out="out")
    assert [len(item["commitments"]) for item in result.items.values()] == [1, 3]
    assert not pipeline.verify("out", expect={"digest": result.digest}).warnings


ONLY_COMMITS = proofloom.loads(
    "{version: 2, inputs: {x: {dtype: uint8, shape: [n], secret: true}}, nodes: {c: commit(x)}, outputs: [c.digest]}"
)
CLAIMS = {
    "statement": ({}, "constrain(sum(x), 6)"),
    "claim": ({"claimed": {"dtype": "goldilocks_ext2", "shape": []}}, "check(open(c, z), claimed)"),
}


@pytest.mark.parametrize("name", CLAIMS)
def test_an_item_without_data_passes_for_no_proof_of_a_claim(name, monkeypatch):
    public, step = CLAIMS[name]
    inputs = {"x": {"dtype": "uint8", "shape": ["n"], "secret": True}} | public
    nodes = {"c": "commit(x)", "z": "challenge(dtype=goldilocks_ext2, shape=[nvars(x)])", "k": step}
    pipeline = proofloom.Pipeline.from_dict({"version": 2, "inputs": inputs, "nodes": nodes, "outputs": ["c.digest"]})
    items, given = {"x": {"a": np.zeros(0, np.uint8)}}, dict.fromkeys(public, (6, 0))
    with monkeypatch.context() as patch:  # a prover that calls it empty all the same
        patch.setattr(running, "empty_entry", lambda _, *rest: empty.empty_entry(ONLY_COMMITS._default, *rest))
        pipeline.run_each(items, given, out="out")
    with pytest.raises(proofloom.Rejected, match="an item of that shape needs a proof"):
        pipeline.verify("out", given)
    assert pipeline.run_each(items, given).failed.keys() == {"a"}


def test_a_stored_output_may_not_carry_scales():
    inputs = {"x": {"dtype": "int8", "shape": [2], "secret": True}}
    pipeline = proofloom.Pipeline.from_dict(
        {"version": 2, "inputs": inputs, "nodes": {"y": "prove(x)"}, "outputs": ["y"]}
    )
    pipeline.run_each({"x": {"a": [1, 2]}}, out="out", format="hrry")
    codes = pipeline.verify("out").each["a"]["y"]
    codes.quantization = Quantization(Scheme("per_tensor"), proofloom.read([1000], "float32"), None)
    proofloom.write("out/a/y.hrry", {"y": codes})
    with pytest.raises(proofloom.Rejected, match="is not the 'y' that the proof gives"):
        pipeline.verify("out")
