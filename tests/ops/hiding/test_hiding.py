"""Zero knowledge as a user meets it: round trips, masks and seeds, what is refused, and what is reported."""

import hashlib
import json
import logging
import os
import random
import zlib

import numpy as np
import pytest
from hiding_cases import CASES, GHASH, Case, bits, inner_product, load, opening
from support import BACKENDS, usable_backend

import proofloom
from proofloom import cli
from proofloom.engine.graph.graph import Graph
from proofloom.engine.graph.loops import constant
from proofloom.engine.planning.compiler import fused
from proofloom.engine.proof.masks import Masks
from proofloom.engine.running import seeds
from proofloom.engine.types.dtypes import UINT8
from proofloom.ops.merkle import CommittedRows

SEED, OTHER_SEED = bytes(range(100, 132)), bytes(range(1, 33))


@pytest.mark.parametrize(("name", "profile"), [*((name, "fast") for name in CASES), ("ranges", "small")])
def test_a_proof_verifies(name, profile, rng):
    pipeline = CASES[name].load(profile=profile)
    result = pipeline.run(CASES[name].witness(rng), backend="cpu")
    proven = pipeline.verify(result.proof, backend="cpu")
    assert dict(proven) == result.outputs and proven.zero_knowledge and proven.security_bits >= 100


@pytest.mark.parametrize("profile", ["fast", "small"])
@pytest.mark.parametrize("case", [bits(70_000), opening("goldilocks", 70_000, openings=300)], ids=["bits", "prime"])
def test_a_large_budget_takes_further_levels(case, profile):
    case = case._replace(nodes={name: text.replace("openings=2", "openings=300") for name, text in case.nodes.items()})
    pipeline = case.load(profile=profile)
    result = pipeline.run({"x": "random:1"}, backend="cpu")
    assert any("level2" in step.path for step in result.plan.steps)
    assert dict(pipeline.verify(result.proof, backend="cpu")) == result.outputs


def test_two_fields_and_both_schemes_share_a_proof(rng):
    parts = [inner_product(GHASH), opening("bls12_381_fr", scheme="hyrax")]
    case = Case(parts[0].inputs | parts[1].inputs, parts[0].nodes | parts[1].nodes, ("total", "v"))
    result = case.load().run(case.witness(rng), backend="cpu")
    assert dict(case.load().verify(result.proof, backend="cpu")) == result.outputs


def test_hidden_values_may_be_weighed_by_public_integers(rng):
    plain = inner_product("goldilocks")
    nodes = {name: text for name, text in plain.nodes.items() if not name.endswith("holds")} | {
        "weights": "constant(dtype=goldilocks, value=[[2, 3], [5, 7]])",
        "sent": "concat(reshape(r.a, shape=[1, 1]), reshape(r.b, shape=[1, 1]), axis=1)",
        "opened": "concat(reshape(va, shape=[1, 1]), reshape(vb, shape=[1, 1]), axis=1)",
        "holds": "check(sent @ weights, opened @ weights)",
    }
    pipeline = load(plain.inputs, nodes, ["total"], assume="the weights are invertible")
    result = pipeline.run(plain.witness(rng), backend="cpu")
    assert dict(pipeline.verify(result.proof, backend="cpu")) == result.outputs


def _windows(data, start, width=12):
    return {data[at : at + width] for at in range(start, len(data) - width + 1)}


@pytest.mark.parametrize("name", ["opening-bits", "sumcheck-goldilocks", "statement-hyrax", "ranges", "words"])
def test_two_proofs_of_zeros_share_nothing_and_do_not_compress(name, rng):
    """But for the header, the statement and the disclosed zeros. A proof repeats some of its own rows and hashes."""
    program = CASES[name].load().compile(backend="cpu")
    first, second = (program.run(CASES[name].witness(rng, zero=True)).proof for _ in range(2))
    start = len(program._instance.header) + 32
    assert all(window.count(0) >= 10 for window in _windows(first, start) & _windows(second, start))
    coder = zlib.compressobj(9, strategy=zlib.Z_HUFFMAN_ONLY)
    assert len(coder.compress(first) + coder.flush()) > 0.99 * len(first)
    assert len(zlib.compress(first, 9)) > 0.9 * len(first)


def test_a_plain_proof_of_zeros_does_compress(rng):
    case = CASES["opening-bits"]
    proof = case.load(zero_knowledge=False).run(case.witness(rng, zero=True), backend="cpu").proof
    assert len(zlib.compress(proof, 9)) < 0.2 * len(proof)


def test_the_salts_alone_change_every_hash(monkeypatch, rng):
    """Or else whoever guesses a row could test it against the tree."""
    draw = Masks.draw
    monkeypatch.setattr(
        Masks,
        "draw",
        lambda masks, purpose, *spec: draw(masks, purpose, *spec) if purpose == "salts" else _zeros(*spec),
    )
    case = CASES["opening-goldilocks"]
    program, witness = case.load().compile(backend="cpu"), case.witness(rng)
    first, second = (program.run(witness).outputs["digest"] for _ in range(2))
    assert first != second


def _zeros(dtype, shape):

    return constant(dtype, shape, bytes(dtype.buffer_size(int(np.prod(shape)))))


def test_no_two_masks_of_a_run_are_equal():

    masks = Masks()
    graph = fused(Graph({name: masks.draw("pads", UINT8, [32]) for name in "ab"}))
    assert graph.results["a"] != graph.results["b"]


@pytest.mark.full
@pytest.mark.parametrize("name", ["opening-bits", "sumcheck-goldilocks", "opening-hyrax"])
@pytest.mark.parametrize("backend", ["reference", *BACKENDS[1:]])
def test_with_a_seed_every_backend_gives_the_same_bytes(backend, name, rng):
    pipeline, witness = CASES[name].load(), CASES[name].witness(rng)
    chosen = usable_backend(backend)
    proof = pipeline.run(witness, backend=chosen, seed=SEED).proof
    assert proof == pipeline.run(witness, backend="cpu", seed=SEED).proof
    pipeline.verify(proof, backend=chosen)


def test_a_memory_limit_changes_no_byte():
    pipeline, witness = bits(1 << 21).load(), {"x": np.arange(1 << 21).astype(np.uint8)}
    tiled = pipeline.run(witness, backend="cpu", seed=SEED, memory_limit="8MiB")
    assert tiled.plan.fitting and tiled.proof == pipeline.run(witness, backend="cpu", seed=SEED).proof


FROZEN = {
    "opening-bits": "d63a595e3a4656b00be59bf2ba5b69bceb9c8769c6bdd6c90078b5717e4db938",
    "sumcheck-goldilocks": "e6cd823c13b2ad9f345b9d9e1c9765b3e2b435b78480fb93b561e387a557ba46",
    "opening-hyrax": "0fbcf1db73d8c4a42c4973024f12f95e79eec40a4dce5536dd61640c73b547c0",
}


@pytest.mark.parametrize("name", FROZEN)
def test_a_seed_keeps_its_proof_from_release_to_release(name):
    """Or else one seed would give two proofs that use its masks in different places."""
    proof = CASES[name].load().run(CASES[name].witness(random.Random(0)), seed=SEED, backend="cpu").proof
    assert hashlib.sha256(proof).hexdigest() == FROZEN[name]


def test_one_seed_gives_new_masks_for_any_other_proof(monkeypatch, tmp_path):
    keys, mask_key = [], seeds.mask_key
    monkeypatch.setattr("proofloom.engine.running.program.mask_key", lambda *a: keys.append(mask_key(*a)) or keys[-1])
    case = opening("goldilocks", 2)
    pipeline, witness = case.load(), {"x": [1, 2]}
    program = pipeline.compile(backend="cpu")
    assert program.run(witness, seed=SEED).proof == pipeline.run(witness, seed=bytearray(SEED), backend="cpu").proof
    program.run(witness, seed=OTHER_SEED)
    program.run({"x": [1, 3]}, seed=SEED)
    program.run(witness, seed=SEED, params={"nonce": "1"})
    # The verifier's side of this one is the same.
    Case(case.inputs, case.nodes | {"c": "commit(-x, openings=2)"}, case.outputs).load().run(witness, seed=SEED)
    for seed in (SEED, OTHER_SEED):
        pipeline.run(committed=pipeline.commit(witness, tmp_path / seed.hex(), seed=seed), seed=SEED)
    assert len(set(keys)) == len(keys) - 1 == 9


def test_a_program_and_its_forked_children_never_use_masks_twice():
    program, witness = opening("goldilocks", 2).load().compile(backend="cpu", threads=1), {"x": [1, 2]}

    def digest():
        return program.run(witness).outputs["digest"].tobytes()

    digests = [digest()]
    for _ in range(2):
        reading, writing = os.pipe()
        if not (child := os.fork()):
            try:
                os.write(writing, digest())
            finally:
                os._exit(0)
        os.close(writing)
        digests.append(os.read(reading, 32))
        os.close(reading)
        os.waitpid(child, 0)
    digests.append(digest())
    assert len(set(digests)) == 4 and {len(found) for found in digests} == {32}


def test_equal_items_under_one_seed_have_their_own_masks(tmp_path):
    pipeline, items = opening("goldilocks", 2).load(), {"x": {"a": [1, 2], "b": [1, 2]}}
    runs = [pipeline.run_each(items, out=tmp_path / name, seed=SEED, backend="cpu") for name in "12"]
    assert runs[0].digest == runs[1].digest == pipeline.verify(tmp_path / "1")["digest"].tobytes()
    assert runs[0].items["a"]["commitments"] != runs[0].items["b"]["commitments"]


@pytest.mark.parametrize(
    ("seed", "found"), [(b"", "has 0"), (SEED[1:], "has 31"), (SEED * 2, "has 64"), (7, "not int")]
)
def test_a_wrong_seed_is_refused(seed, found):
    pipeline, witness = opening("goldilocks", 2).load(), {"x": [1, 2]}
    for call in (pipeline.run, pipeline.commit, pipeline.compile(backend="cpu").run):
        with pytest.raises(proofloom.InputError, match=f"the seed must be 32 bytes, (and )?{found}"):
            call(witness, seed=seed)


def test_a_seed_without_zero_knowledge_draws_a_warning():
    result = opening("goldilocks", 2).load(zero_knowledge=False).run({"x": [1, 2]}, seed=SEED, backend="cpu")
    assert seeds.UNUSED_SEED in result.notes


@pytest.mark.parametrize("hides", [False, True])
def test_a_verifier_rejects_a_proof_that_was_made_otherwise(hides, rng):
    case = CASES["opening-goldilocks"]
    proof = case.load(zero_knowledge=not hides).run(case.witness(rng), backend="cpu").proof
    with pytest.raises(proofloom.Rejected, match="other params"):
        case.load(zero_knowledge=hides).verify(proof)


@pytest.mark.parametrize(
    ("nodes", "node"),
    [
        ({"i": "inv(r.a)", "k": "check(i * va, i * r.a)"}, "i"),
        ({"p": "concat(reshape(r.a, shape=[1]), r.point[1:])", "w": "open(ca, p)"}, "w"),
    ],
)
def test_what_cannot_be_hidden_is_refused_by_name(nodes, node, rng):
    plain = inner_product("goldilocks")
    pipeline = load(plain.inputs, plain.nodes | nodes, assume="a test")
    for attempt in (pipeline.check, lambda: pipeline.run(plain.witness(rng), backend="cpu")):
        with pytest.raises(proofloom.PipelineError, match=f"node '{node}': the verifier would need a hidden value"):
            attempt()


def test_a_field_without_a_code_is_refused():
    nodes = {
        "total": "send(sum(x))",
        "r": {"op": "sumcheck", "inputs": {"claim": "total", "x": "x"}, "with": {"summand": "x"}},
        "k": "check(r.x, r.x)",
    }
    pipeline = load({"x": ("binary_field_t7", ["n"])}, nodes, assume="a test")
    for attempt in (pipeline.check, lambda: pipeline.run({"x": [1, 2]})):
        with pytest.raises(proofloom.PipelineError, match="a message of type binary_field_t7 cannot be hidden"):
            attempt()


@pytest.mark.parametrize(
    ("commit", "message"),
    [("commit(x, openings=0)", "1 to 1048576"), ("commit(x, scheme=hyrax, openings=2)", "hyrax has no limit")],
)
def test_wrong_openings_are_refused(commit, message):
    with pytest.raises(proofloom.PipelineError, match=message):
        load({"x": ("int8", [2])}, {"c": commit}, ["c"])


def test_a_used_pipeline_keeps_its_zero_knowledge(tmp_path):
    inputs = "inputs: {x: {dtype: int8, shape: [2], secret: true}}\n"
    (tmp_path / "inner.yaml").write_text(
        f"version: 2\nproof: {{zero_knowledge: true}}\n{inputs}nodes: {{c: commit(x)}}\noutputs: [c]"
    )
    (tmp_path / "outer.yaml").write_text(f"version: 2\n{inputs}nodes: {{u: {{uses: inner.yaml, inputs: {{x: x}}}}}}")
    with pytest.raises(proofloom.PipelineError, match="asks for zero knowledge, and this proof has none"):
        proofloom.load(tmp_path / "outer.yaml")


@pytest.mark.parametrize("given", [{}, {"zero_knowledge": True}])
def test_a_used_pipeline_that_hides_by_a_param_does_without_only_when_told(given):
    def using(params):
        return proofloom.Pipeline.from_dict(
            {
                "version": 2,
                "inputs": {"m": {"dtype": "uint8", "shape": [1, 4], "secret": True}},
                "nodes": {"digests": {"uses": "hash-preimages", "inputs": ["m"], "with": params}},
                "outputs": ["digests"],
            }
        )

    with pytest.raises(proofloom.PipelineError, match=r"(?s)asks for zero knowledge.*zero_knowledge: false"):
        using(given)
    assert not using({"zero_knowledge": False}).check().zero_knowledge


@pytest.mark.parametrize(
    ("nodes", "outputs", "warning"),
    [
        ({"y": "prove(reshape(x, shape=[1, 2]))"}, ["y"], "`prove` gives the secret input 'x' away whole"),
        ({"y": "send(concat(x, x))", "k": "check(y, y)"}, [], "`send` gives the secret input 'x' away whole"),
        ({"y": "prove(sum(x))", "z": "unpack(x)"}, ["y", "z"], "the output 'z' gives the secret input 'x' away whole"),
        ({"y": "prove(sum(x))", "c": "prove(commit(x))"}, ["y"], None),
    ],
)
def test_giving_a_secret_away_whole_draws_a_warning(nodes, outputs, warning):
    for hides in (False, True):
        checked = load({"x": ("uint8", [2])}, nodes, outputs, assume="a test", zero_knowledge=hides).check()
        found = [w.message for w in checked.warnings if "away whole" in w.message]
        assert [message[: len(warning)] for message in found] == ([warning] if warning and hides else [])


PIPELINE = """
version: 2
params: {zero_knowledge: true}
proof: {zero_knowledge: $zero_knowledge}
inputs: {x: {dtype: goldilocks, shape: [4], secret: true}}
nodes: {c: commit(x), y: prove(sum(x * x))}
outputs: [c.digest, y]
"""


def test_the_commands_say_what_is_disclosed_and_keep_the_seed_and_the_key_to_themselves(
    tmp_path, monkeypatch, capsys, caplog
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    caplog.set_level(logging.DEBUG)
    secrets, mask_key = [SEED], seeds.mask_key
    monkeypatch.setattr(
        "proofloom.engine.running.program.mask_key", lambda *a: secrets.append(mask_key(*a)) or secrets[-1]
    )
    (tmp_path / "p.yaml").write_text(PIPELINE)
    (tmp_path / "seed").write_bytes(SEED)
    np.savez("items.npz", a=np.arange(4), b=np.arange(4))
    printed = []

    def said(words, code=0):
        assert cli.execute(words.split()) == code
        printed.append(" ".join("".join(capsys.readouterr()).split()))
        return printed[-1]

    assert "still allow: 16." in said("commit p.yaml -i x=[1,2,3,4] -o kept --seed-file seed")
    assert "still allow: 15." in said("run p.yaml --committed kept -o out --seed-file seed --trace trace.json")
    said("run p.yaml --each x=items.npz -o each --seed-file seed --json")
    assert "'c' hides from 16 openings" in said("plan p.yaml")
    disclosed = ["x: its type and shape", "c: a commitment to x, which hides it", "y: its result"]
    for command in ("check p.yaml", "verify p.yaml out/proof.bin", "verify p.yaml each"):
        assert f"The proof discloses: {' '.join(disclosed)}" in said(command)
        assert "The proof is zero-knowledge" in printed[-1]
        report = json.loads(said(f"{command} --json"))
        assert (report["zero_knowledge"], report["disclosed"]) == (True, disclosed)
    said("run p.yaml -i x=[1,2,3,4] -p zero_knowledge=false -o plain")
    assert "not zero-knowledge" in said("verify p.yaml plain/proof.bin -p zero_knowledge=false")
    said("verify p.yaml plain/proof.bin", 1)

    (tmp_path / "hex").write_text(SEED.hex())
    assert "must be 32 raw bytes, and the file has more" in said("run p.yaml -i x=[1,2,3,4] --seed-file hex", 2)
    assert "--seed-file none: No such file" in said("run p.yaml -i x=[1,2,3,4] --seed-file none", 2)

    left = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file() and path.name not in ("seed", "hex")]
    everything = b"".join([*left, " ".join([*printed, caplog.text]).encode()])
    assert len(secrets) == 5
    assert not [
        s for s in secrets for spelling in (s, s.hex().encode(), repr(s)[2:-1].encode()) if spelling in everything
    ]


@pytest.mark.parametrize("hides", [False, True])
def test_a_manifest_lists_an_unproven_output_unless_the_proofs_hide(hides, tmp_path):
    text = PIPELINE.replace("c: commit(x),", "c: commit(x), twice: x + x,").replace("y]", "y, twice]")
    pipeline, params, out = proofloom.loads(text), {"zero_knowledge": hides}, tmp_path / "out"
    np.savez(tmp_path / "items.npz", a=[444444444, 1, 2, 3])
    pipeline.run_each({"x": tmp_path / "items.npz"}, out=out, params=params, backend="cpu")
    pipeline.verify(out, params=params, backend="cpu")
    assert proofloom.read(out / "a/twice.npy").tolist()[0] == 888888888
    for path in (out / "manifest.json", out / ".resume/a"):
        assert (f"{888888888:x}" in path.read_text()) is not hides


@pytest.mark.parametrize("hides", [False, True])
def test_a_small_input_is_read_out_of_one_proof_unless_it_hides(hides, rng):
    secret = rng.randbytes(40)
    proof = bits(40).load(zero_knowledge=hides).run({"x": np.frombuffer(secret, np.uint8)}, backend="cpu").proof
    assert (secret in proof) is not hides and (secret[:8] in proof) is not hides


@pytest.mark.parametrize("hides", [False, True])
def test_a_layer_is_decoded_from_the_rows_of_many_openings_unless_it_hides(hides, rng, monkeypatch):
    """Each row is the layer's polynomial at a known point. The prover here spares the attacker from replaying."""
    field, open_rows, places = proofloom.dtype("goldilocks"), CommittedRows.open, []

    def with_positions(tree, channel, positions, cap_height):
        channel.hint(positions)
        places.append(len(channel.messages))
        return open_rows(tree, channel, positions, cap_height)

    monkeypatch.setattr(CommittedRows, "open", with_positions)
    layer = [[rng.randrange(-128, 128) for _ in range(16)] for _ in range(16)]
    nodes = {"c": "commit(w)", "v": "open(c, challenge(dtype=goldilocks_ext2, shape=[8]))"}
    pipeline = load({"w": ("int8", [16, 16])}, nodes, ["c.digest"], zero_knowledge=hides)
    program = pipeline.compile(committed=pipeline.commit({"w": layer}), backend="cpu")
    sizes = [len(program._instance.header), *(message.nbytes for message in program._instance.protocol.messages)]
    start, middle, end = np.cumsum(sizes)[places[0] - 1 : places[0] + 2]
    symbols = {}
    for number in range(16):
        proof = program.run(params={"nonce": str(number)}).proof
        positions, rows = np.frombuffer(proof[start:middle], "<u4"), np.frombuffer(proof[middle:end], "<u8")
        symbols |= zip(positions.tolist(), rows.tolist(), strict=True)
    decoded = _interpolated([(_point(field, p), y) for p, y in list(symbols.items())[:256]], field.modulus)
    found = sum(c == w % field.modulus for c, w in zip(decoded, np.ravel(layer).tolist(), strict=True))
    assert found == (0 if hides else 256)


def _point(field, position):
    exponent = int(f"{position:032b}"[::-1], 2)
    return pow(field.generator, (field.modulus - 1 >> 32) * exponent, field.modulus)


def _interpolated(pairs, prime):
    """The coefficients, lowest first, by Newton's method."""
    coefficients, vanishing = [], [1]
    for x, y in pairs:
        at_x = [sum(c * pow(x, j, prime) for j, c in enumerate(p)) for p in (coefficients, vanishing)]
        factor = (y - at_x[0]) * pow(at_x[1], -1, prime)
        coefficients = [(c + factor * v) % prime for c, v in zip([*coefficients, 0], vanishing, strict=True)]
        vanishing = [(low - x * high) % prime for low, high in zip([0, *vanishing], [*vanishing, 0], strict=True)]
    return coefficients
