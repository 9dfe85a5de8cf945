"""`file-audit`, and the archive that it commits to. The expected bytes follow docs/audits.md."""

import json
import os
import shlex
import shutil
import tracemalloc
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from folders import enc, model, save

import proofloom
from proofloom import cli
from proofloom.engine.files import archive, sources, spool
from proofloom.engine.files.hurray.quantization import Quantization
from proofloom.engine.types.hurray.schemes import Scheme

AUDIT, NONCE = proofloom.load("file-audit"), {"nonce": "fresh"}
TREE = {"a.txt": b"one", "empty": b"", ".hidden": b"h", "sub/.git/é": b"two", "sub.npz": b"not read", "~": b"t"}


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save({f"data/{name}": data for name, data in TREE.items()})


def archived(source):
    return archive.load("data", source).data.tobytes()


def specified(items):
    """`items` has a type, a shape and bytes for each name."""
    names = sorted(items, key=str.encode)
    rows = [[name, *items[name][:2], len(items[name][2]), "coefficients", b""] for name in names]
    listing = enc(["proofloom-archive", 1, rows])
    return b"".join(items[name][2] for name in names) + listing + len(listing).to_bytes(8, "little")


def of_files(files):
    return specified({name: ("uint8", [len(data)], data) for name, data in files.items()})


def test_an_audit_is_file_openings_commitment_to_the_archive_with_one_proof():
    result = AUDIT.run({"data": "data"}, params=NONCE)
    expected = proofloom.load("file-opening").run({"data": of_files(TREE)}).outputs["commitment"]
    proven = AUDIT.verify(result.proof, params=NONCE, expect={"digest": expected})
    assert list(proven) == ["digest"] and not proven.warnings
    with pytest.raises(proofloom.Rejected, match="statement"):
        AUDIT.verify(result.proof, params={"nonce": "next"})


def test_an_empty_nonce_is_refused():
    proof = AUDIT.run({"data": b"x"}, params=NONCE).proof
    for call in (lambda: AUDIT.run({"data": b"x"}), lambda: AUDIT.verify(proof, params={"nonce": ""})):
        with pytest.raises(proofloom.InputError, match="nonce"):
            call()


def test_the_archive_depends_neither_on_the_folders_path_nor_on_its_listing(tmp_path, monkeypatch):
    save({f"else [1]/{name}": data for name, data in reversed(TREE.items())})
    os.mkdir("else [1]/no files")
    os.symlink("..", "else [1]/sub/up")
    for source in ("data", "data/", "raw:data", "data/**", tmp_path / "data", "else [1]", "else [1]/**/*", TREE):
        assert archived(source) == of_files(TREE)
    monkeypatch.chdir("data")
    assert archived(".") == of_files(TREE)


def test_single_items():
    assert archived("data/a.txt") == archived("data/*.txt") == of_files({"a.txt": b"one"})
    assert archived("raw:data/sub.npz") == of_files({"sub.npz": b"not read"})
    assert archived(b"\x01") == archived("hex:01") == archived(np.uint8([1])) == of_files({"": b"\x01"})
    save({"config.json": b'{"a": 1}'})
    assert archived("config.json") == archived({"config.json": Path("config.json")})


def test_every_container_gives_one_archive():
    tensors = model(count=np.array(3), none=np.zeros((0, 2), "f2"))
    expected = {name: (x.dtype.name, list(x.shape), x.tobytes()) for name, x in tensors.items()}
    tensors["mask"], expected["mask"] = np.array([True, False, True]), ("bool", [3], b"\x05")
    for suffix in ("safetensors", "hrry"):
        proofloom.write(f"model.{suffix}", tensors)
    np.savez("model.npz", **tensors | {"h.0.w": np.asfortranarray(tensors["h.0.w"].astype(">f4"))})
    shards = {name: f"part{number % 2}.safetensors" for number, name in enumerate(tensors)}
    for file in set(shards.values()):
        safetensors.numpy.save_file({name: tensors[name] for name in tensors if shards[name] == file}, file)
    save({"model.safetensors.index.json": json.dumps({"weight_map": shards}).encode()})
    for source in ("model.safetensors", "model.hrry", "model.npz", "model.safetensors.index.json", tensors):
        assert archived(source) == specified(expected)
    assert archived("model.npz:!h.*") == specified({name: expected[name] for name in ("count", "none", "mask")})


def test_types_that_are_not_ours_are_covered_as_stored():
    header = json.dumps({"x": {"dtype": "F8_E4M3FNUZ", "shape": [1, 2], "data_offsets": [0, 2]}}).encode()
    save({"odd.safetensors": len(header).to_bytes(8, "little") + header + b"ab"})
    assert archived("odd.safetensors") == specified({"x": ("stored F8_E4M3FNUZ", [1, 2], b"ab")})
    np.savez("odd.npz", x=np.array(["a"]))
    assert archived("odd.npz") == specified({"x": ("stored <U1", [1], b"a\0\0\0")})


def test_any_change_of_a_name_a_type_a_shape_or_a_boundary_changes_the_archive():
    def quantized(scale):
        codes = proofloom.read([0] * 24, "int8")
        codes.quantization = Quantization(Scheme("per_tensor"), proofloom.read([scale], "float32"), None)
        return codes

    kinds = [((2, 3), "f4"), ((3, 2), "f4"), ((2, 3), "i4"), (12, "f2"), (12, ml_dtypes.bfloat16), (24, "i1")]
    variants = [{"a": np.zeros(shape, kind)} for shape, kind in kinds]
    variants += [{"a": bytes(24)}, {"b": bytes(24)}, {"a": bytes(24), "b": b""}, {"a": b"", "b": bytes(24)}]
    variants += [{"a": quantized(0.5)}, {"a": quantized(2.0)}, {"a": archived({"a": bytes(24)})}]
    assert len(set(map(archived, variants))) == len(variants)


def npz_with(member):
    np.savez("m.npz", w=np.int8([1, 2]))
    with zipfile.ZipFile("m.npz", "a") as file:
        file.writestr(member, file.read("w.npy"))


@pytest.mark.parametrize(
    ("prepare", "source", "message"),
    [
        (lambda: os.mkdir("bare"), "bare", "holds no file"),
        (lambda: None, "absent", "no file matches"),
        (lambda: None, "", "the path is empty"),
        (lambda: os.mkfifo("data/pipe"), "data", "pipe is not a regular file"),
        (lambda: os.symlink("absent", "data/broken"), "data", "data/broken"),
        (lambda: None, "data/sub.npz", "npz"),
        (lambda: npz_with("extra"), "m.npz", "'extra' is no .npy array"),
        (lambda: npz_with("w"), "m.npz", "have the same name"),
        (lambda: None, [1, 2], "whose type is its own"),
        (lambda: None, "random:1", "whose type is its own"),
        (lambda: None, {}, "at least one item"),
    ],
)
def test_what_cannot_be_covered_is_refused(prepare, source, message):
    prepare()
    with pytest.raises(proofloom.InputError, match=message):
        AUDIT.run({"data": source}, params=NONCE)


def test_a_file_that_changes_before_the_last_is_read_is_refused(monkeypatch):
    from_file = sources.from_file

    def editing(label, name, *rest, **options):
        if name.endswith("sub.npz"):
            save({"data/a.txt": b"edited"})
        return from_file(label, name, *rest, **options)

    monkeypatch.setattr(sources, "from_file", editing)
    with pytest.raises(proofloom.InputError, match=r"a\.txt changed"):
        archived("data")


@pytest.mark.parametrize(
    ("source", "out", "code"),
    [("data", "data/out", 2), (".", "out", 2), ("data/**", "data", 2), ("data/*", "data/out", 0), ("data", ".", 0)],
)
def test_results_may_not_become_part_of_the_data(source, out, code):
    assert cli.execute(["run", "file-audit", "-i", f"data={source}", "-p", "nonce=n", "-o", out]) == code
    assert Path(out, "proof.bin").exists() == (code == 0)


def test_a_large_folder_is_read_and_proved_within_the_memory_limit(rng):
    save({f"large/{number}": rng.randbytes(size) for number, size in enumerate([5 << 20] + [50_000] * 60)})
    tracemalloc.start()
    with spool.within("6MiB"):
        archive.load("data", "large")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    result = AUDIT.run({"data": "large"}, params=NONCE, memory_limit="6MiB")
    assert peak < 3 << 20 and result.plan.peak_bytes <= 6 << 20
    assert result.proof == AUDIT.run({"data": "large"}, params=NONCE).proof


def test_a_thousand_small_files_have_a_proof_under_500_kb(rng):
    save({f"many/{number % 10}/{number}.txt": rng.randbytes(3200) for number in range(1000)})
    proof = AUDIT.run({"data": "many"}, params=NONCE).proof
    assert AUDIT.verify(proof, params=NONCE).security_bits >= 100 and len(proof) < 500_000


def test_each_item_may_be_an_archive():
    result = AUDIT.run_each({"data": {"tree": "data", "file": "data/a.txt"}}, params=NONCE, out="out")
    proven = AUDIT.verify("out", params=NONCE, expect={"digest": result.digest})
    assert proven.each["tree"]["digest"] == AUDIT.run({"data": "data"}, params=NONCE).outputs["digest"]


def test_the_manuals_audit_needs_only_the_kept_state():
    page = (Path(__file__).parents[3] / "docs/audits.md").read_text()
    lines = (shlex.split(line)[1:] for line in page.splitlines() if line.startswith("proofloom "))
    commit, run, verify = (words for words in lines if words[1] == "file-audit")
    safetensors.numpy.save_file(model(), "model.safetensors")
    direct = AUDIT.run({"data": "model.safetensors"}, params={"nonce": "7be1d0"})
    assert cli.execute(commit) == 0
    os.remove("model.safetensors")
    assert cli.execute(run) == 0
    shutil.rmtree("kept/private")
    assert cli.execute(verify) == 0 and Path("audit/proof.bin").read_bytes() == direct.proof
