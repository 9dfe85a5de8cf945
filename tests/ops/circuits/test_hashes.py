"""The hashes against other people's, outside a statement and inside one."""

import hashlib

import blake3
import numpy as np
import pytest
from Crypto.Hash import keccak

import proofloom
from proofloom.engine.proof import file
from proofloom.ops.circuits.sliced import Sliced

HASHES = {
    "sha256": lambda data: hashlib.sha256(data).digest(),
    "sha3_256": lambda data: hashlib.sha3_256(data).digest(),
    "blake3": lambda data: blake3.blake3(data).digest(),
    "keccak256": lambda data: keccak.new(digest_bits=256, data=data).digest(),
}
PLAIN = {"zero_knowledge": False}


def around(*ends):
    return sorted({0, 1, *(end + step for end in ends for step in (-2, -1, 0, 1, 2))})


LENGTHS = {
    "sha256": around(55, 64, 119, 128),
    "sha3_256": around(136, 272),
    "keccak256": around(136, 272),
    "blake3": around(64, 128, 1024, 1088, 2048, 3072, 4096, 5120, 7168),
}


def messages(*shape):
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8)


def digests(name, rows):
    return b"".join(HASHES[name](rows[index].tobytes()) for index in np.ndindex(rows.shape[:-1]))


def proving(formula, **inputs):
    declared = {name: {"dtype": "uint8", "shape": list(x.shape), "secret": True} for name, x in inputs.items()}
    document = {"version": 2, "inputs": declared, "nodes": {"y": f"prove({formula})"}, "outputs": ["y"]}
    return proofloom.Pipeline.from_dict(document)


@pytest.mark.parametrize("name", HASHES)
def test_every_length_around_the_end_of_a_block_and_of_a_chunk(name):
    """With `prove`, the digests come from the tables of the statement, and not from the op's own kernel."""
    pipeline = proofloom.load("hash-preimages")
    for length in LENGTHS[name]:
        rows = messages(2, length)
        result = pipeline.run({"messages": rows}, params=PLAIN | {"hash": name}, prove=False, backend="cpu")
        assert result.outputs["digests"].tobytes() == digests(name, rows), length


@pytest.mark.parametrize(
    ("name", "length", "digest"),
    [
        # BLAKE3's own vectors, whose input counts from 0 to 250 again and again.
        ("blake3", 16384, "f875d6646de28985646f34ee13be9a576fd515f76b5b0a26bb324735041ddde4"),
        ("blake3", 31744, "62b6960e1a44bcc1eb1a611a8d6235b6b4b78f32e7abc4fb4c6cdcce94895c47"),
        ("keccak256", 0, "c5d2460186f7233c927e7db2dcc703c0e500b653ca82273b7bfad8045d85a470"),
    ],
)
def test_published_vectors(name, length, digest):
    data = (np.arange(length) % 251).astype(np.uint8)
    assert proving(f"{name}(x)", x=data).run({"x": data}, prove=False).outputs["y"].tobytes().hex() == digest


@pytest.mark.parametrize(("name", "length"), [("blake3", 1100), ("sha3_256", 140)])
def test_on_every_backend(everywhere, name, length):
    rows = messages(3, length)
    assert bytes(np.array(everywhere(name, ("uint8", rows)), np.uint8)) == digests(name, rows)


PROVEN = [
    ("sha256", (1, 0)),
    ("sha256", (3, 56)),
    ("sha256", (2, 3, 130)),
    ("sha256", (0, 5)),
    ("blake3", (65,)),
    ("blake3", (3, 2049)),
    ("keccak256", (130, 135)),
    ("sha3_256", (2, 136)),
]
SWEPT = [pytest.param(name, (2, n), marks=pytest.mark.full) for name, lengths in LENGTHS.items() for n in lengths]


@pytest.mark.parametrize(("name", "shape"), PROVEN + SWEPT)
def test_a_proven_hash(name, shape):
    rows = messages(*shape)
    pipeline = proving(f"{name}(x)", x=rows)
    assert pipeline.verify(pipeline.run({"x": rows}).proof)["y"].tobytes() == digests(name, rows)


def test_a_verifier_writes_no_witness_program_and_none_at_all_for_a_proof_that_does_not_fit(monkeypatch):
    pipeline = proofloom.load("hash-preimages")
    proof = pipeline.run({"messages": messages(1, 3)}, params=PLAIN, backend="cpu").proof
    monkeypatch.delattr(Sliced, "_witness")
    monkeypatch.setattr("proofloom.ops.statements.applications.sliced", Sliced)
    assert pipeline.verify(proof, params=PLAIN)["digests"].tobytes() == digests("sha256", messages(1, 3))
    monkeypatch.delattr(Sliced, "_transpose")
    for count, cause in ((2**36, "are impossible"), (1000, "the proof has")):
        header = file.write_header({"messages": file.Spec(proofloom.dtype("uint8"), (count, 64))}, 2)
        with pytest.raises(proofloom.Rejected, match=cause):
            pipeline.verify(header + bytes(1000), params=PLAIN)


def test_a_hash_of_hashes_of_two_kinds():
    a, b = messages(2, 5), messages(2, 40)
    pipeline = proving("sha256(concat(blake3(a)[:, 3:], sha256(b), a, axis=1))", a=a, b=b)
    inner = [
        HASHES["blake3"](x.tobytes())[3:] + HASHES["sha256"](y.tobytes()) + x.tobytes()
        for x, y in zip(a, b, strict=True)
    ]
    proven = pipeline.verify(pipeline.run({"a": a, "b": b}).proof)
    assert proven["y"].tobytes() == b"".join(map(HASHES["sha256"], inner))


def test_a_proof_of_one_hash_is_none_of_another():
    pipeline = proofloom.load("hash-preimages")
    proof = pipeline.run({"messages": messages(1, 3)}, params=PLAIN | {"hash": "keccak256"}).proof
    with pytest.raises(proofloom.Rejected):
        pipeline.verify(proof, params=PLAIN | {"hash": "sha3_256"})


def path(depth, indices):
    return {"leaves": messages(len(indices), 32), "siblings": messages(len(indices), depth, 32), "indices": indices}


def roots(inputs):
    found = b""
    for leaf, siblings, index in zip(*inputs.values(), strict=True):
        node = leaf.tobytes()
        for level, sibling in enumerate(map(bytes, siblings)):
            node = hashlib.sha256(sibling + node if index >> level & 1 else node + sibling).digest()
        found += node
    return found


@pytest.mark.parametrize(("depth", "indices"), [(1, [1]), (3, [0, 6, 5])])
def test_merkle_paths(depth, indices):
    pipeline, inputs, params = proofloom.load("merkle-member"), path(depth, indices), {"depth": depth}
    proven = pipeline.verify(pipeline.run(inputs, params=params).proof, params=params)
    assert proven["roots"].tobytes() == roots(inputs)


def test_a_tree_that_is_deeper_than_an_index_is_wide():
    inputs = path(34, [2**32 - 2])
    result = proofloom.load("merkle-member").run(inputs, params=PLAIN | {"depth": 34}, prove=False)
    assert result.outputs["roots"].tobytes() == roots(inputs)


def test_an_index_beyond_the_tree_and_a_tree_without_levels():
    pipeline = proofloom.load("merkle-member")
    with pytest.raises(proofloom.Rejected, match="in_range"):
        pipeline.run(path(1, [0, 2]), params={"depth": 1})
    with pytest.raises(proofloom.Error, match="number of steps"):
        pipeline.run(path(0, [0]), params={"depth": 0})


def test_a_files_hash_is_tied_to_the_commitment_of_its_audit_and_fits_a_memory_limit(tmp_path):
    file = tmp_path / "data.bin"
    file.write_bytes(messages(60_001).tobytes())
    pipeline, audited = proofloom.load("file-hash"), proofloom.load("file-opening").run({"data": file})
    whole = pipeline.run({"data": file}, backend="cpu")
    pins = {"sha256": hashlib.sha256(file.read_bytes()).digest(), "commitment": audited.outputs["commitment"]}
    assert pipeline.verify(whole.proof, expect=pins).keys() == pins.keys()
    limit = whole.plan.peak_bytes * 2 // 3
    fitted = pipeline.run({"data": file}, backend="cpu", memory_limit=limit)
    assert fitted.plan.peak_bytes <= limit and fitted.proof == whole.proof
