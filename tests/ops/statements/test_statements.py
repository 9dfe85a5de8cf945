"""`prove` and `constrain` as users meet them."""

import json

import numpy as np
import pytest
from statement_cases import Case, statement
from support import BACKENDS, usable_backend

import proofloom
from proofloom import cli
from proofloom.engine.running import instances
from proofloom.ops.statements import lookups

GHASH = "binary_field_ghash"
X = ("int8", [-7, 3, 100])


def proven(*arguments, **options):
    pipeline, inputs, public = statement(*arguments, **options)
    result = pipeline.run(inputs, backend="cpu")
    accepted = pipeline.verify(result.proof, public, backend="cpu")
    assert dict(accepted) == result.outputs
    assert accepted.established
    return accepted


def network(k=7, h=5, m=3, b=6):
    generator = np.random.default_rng(0)
    shapes = {"w1": (k, h), "w2": (h, m), "x": (b, k)}
    return {name: generator.integers(-128, 128, shape, np.int8) for name, shape in shapes.items()}


def test_the_classifier_gives_numpys_labels_and_is_the_same_with_kept_state():
    pipeline, inputs = proofloom.load("classifier"), network()
    hidden = np.maximum(inputs["x"].astype(int) @ inputs["w1"] + 64 >> 7, 0)
    result, public = pipeline.run(inputs), {"x": inputs.pop("x")}
    accepted = pipeline.verify(result.proof, public, expect={"digest": result.outputs["digest"]})
    assert accepted["label"].tolist() == (hidden @ inputs["w2"]).argmax(1).tolist()
    assert (accepted.security_bits, accepted.warnings) == (100, [])

    again = pipeline.run(public, committed=pipeline.commit(inputs))
    assert again.proof == result.proof
    work = [{step.primitive for step in run.plan.steps if "/ranges/" in step.path} for run in (result, again)]
    assert "map_reduce" in work[0] - work[1]
    with pytest.raises(proofloom.Rejected):
        pipeline.verify(result.proof, {"x": public["x"] ^ 1})


def test_private_sum(rng):
    values = np.array([-(2**31), 2**31 - 1, 10, 19, 20, 9, *(rng.randrange(40) for _ in range(1500))], np.int32)
    pipeline, public, inside = (
        proofloom.load("private-sum"),
        {"low": 10, "high": 20},
        values[(values >= 10) & (values < 20)],
    )
    accepted = pipeline.verify(pipeline.run(public | {"values": values}).proof, public)
    assert (accepted["total"].tolist(), accepted["count"].tolist()) == (inside.sum(), inside.size)


@pytest.mark.parametrize("count", [1, 6, 2048])
def test_select_prove_open_commits_to_what_select_commit_open_does(count):
    public = {"weights": proofloom.read("random:1", GHASH, [128])}
    inputs, pipeline = (
        public | {"witness": proofloom.read("random:2", GHASH, [count])},
        proofloom.load("select-prove-open"),
    )
    plain = proofloom.load("select-commit-open").run(inputs).outputs["commitment"]
    assert pipeline.verify(pipeline.run(inputs).proof, public)["commitment"] == plain


@pytest.mark.parametrize(
    "formula",
    [
        "sum(x[5:2050] * x[:2045])",
        "sum(concat(x[1030:], x) * 2)",
        "argmax(x)",
        "sum(reshape(x[:2048], shape=[64, 32]), axis=0)[3]",
        "sum(reshape(x, shape=[3, 700]), axis=0)[699]",
    ],
)
def test_long_axes(formula):
    x = np.random.default_rng(1).integers(-8, 8, 2100)
    numpy = {
        "sum": np.sum,
        "argmax": np.argmax,
        "concat": lambda *parts: np.concatenate(parts),
        "reshape": lambda y, shape: y.reshape(shape),
        "x": x,
    }
    assert proven({"y": f"prove({formula})"}, {"x": ("int4", x)})["y"].tolist() == eval(formula, numpy)


def test_weights_do_not_double_with_each_node():
    nodes, values = {"v0": "x"}, list(range(40))
    for step in range(30):
        nodes[f"v{step + 1}"] = f"v{step}[1:] + v{step}[:-1]"
        values = [a + b for a, b in zip(values[1:], values, strict=False)]
    assert proven(nodes | {"y": "prove(v30)"}, {"x": ("goldilocks", list(range(40)))})["y"].tolist() == values


STEP = {
    "inputs": {"h": {"dtype": "int16", "shape": [2]}, "w": {"dtype": "int8", "shape": [2, 2]}},
    "nodes": {"z": "narrow(rescale(h @ w, bits=7), dtype=int16)", "top": "max(z)"},
    "outputs": {"h": "z", "top": "top"},
}


def test_a_statement_reaches_through_a_scan_of_any_length():
    inputs = {"w": {"dtype": "int8", "shape": ["n", 2, 2], "secret": True}, "x": {"dtype": "int16", "shape": [2]}}
    nodes = {"model": "commit(w)", "layers": {"uses": STEP, "inputs": {"h": "x", "w": "w"}, "scan": ["w"]}}
    nodes |= {"last": "prove(layers.h)", "tops": "prove(layers.top)"}
    pipeline = proofloom.Pipeline.from_dict(
        {"version": 2, "inputs": inputs, "nodes": nodes, "outputs": ["last", "tops"]}
    )
    w, h, tops = np.random.default_rng(2).integers(-128, 128, (3, 2, 2), np.int8), np.array([900, -700]), []
    public = {"x": h}
    for layer in w:
        h = h @ layer + 64 >> 7
        tops.append(h.max())
    accepted = pipeline.verify(pipeline.run(public, committed=pipeline.commit({"w": w})).proof, public)
    assert (accepted["last"].tolist(), accepted["tops"].tolist()) == (h.tolist(), tops)


def test_a_statement_reaches_through_a_registered_op(monkeypatch):
    monkeypatch.setattr(proofloom.Pipeline._ops, "_registered", {})

    @proofloom.register_op
    def cube(builder, x):
        return builder.mul(builder.mul(x, x), x)

    assert proven({"y": "prove(cube(x))"}, {"x": X})["y"].tolist() == [-343, 27, 10**6]


def test_a_quantized_secret_is_one_secret_input():
    nodes = {
        "c": "commit(quantize(w, scale_bits=4))",
        "y": "prove(sum(quantize(w, scale_bits=4)))",
        "f": "dequantize(y, scale_bits=4)",
    }
    assert proven(nodes, {"w": ("float32", [0.5, -2.25])}, outputs=["f"])["f"].tolist() == -1.75


def test_a_rearranged_input_needs_no_second_commitment():
    def length(held):
        pipeline, inputs, _ = statement(
            {"c": f"commit({held})", "y": "prove(sum(x))"}, {"x": ("goldilocks", [[1, 2], [3, 4]])}
        )
        proof = pipeline.run(inputs).proof
        assert pipeline.verify(proof)["y"].tolist() == 10
        return len(proof)

    assert length("reshape(transpose(x), shape=[4])") < 1.1 * length("x") < length("x + x")


def test_a_wide_input_can_be_narrowed():
    for scheme in (None, "ligerito"):
        assert proven({"y": "prove(narrow(x, dtype=int8) * 2)"}, {"x": ("int64", [-128, 5])}, scheme=scheme)[
            "y"
        ].tolist() == [-256, 10]


def test_statements_in_two_fields_and_a_hand_written_opening():
    nodes = {"c": "commit(x)", "r": "challenge(dtype=goldilocks_ext2, shape=[2])", "v": "open(c, r)"}
    nodes |= {"y": "prove(mle_eval(x, r))", "z": "prove(g * g)"}
    accepted = proven(nodes, {"x": X, "g": (GHASH, [3])}, outputs=["v", "y", "z"])
    assert (accepted["v"], accepted["z"].tolist()) == (accepted["y"], [5])


def test_lookups_that_do_not_fit_one_pool_take_several(monkeypatch):
    def length():
        pipeline, inputs, _ = statement({"y": "prove(maximum(rescale(x, bits=2), 0))"}, {"x": X})
        proof = pipeline.run(inputs).proof
        assert pipeline.verify(proof)["y"].tolist() == [0, 1, 25]
        return len(proof)

    one = length()
    monkeypatch.setattr(lookups, "_MOST_TERMS", 64)
    assert length() > one


@pytest.mark.parametrize(("count", "trees"), [(13, 7), (15, 4)])
def test_a_hiding_proof_has_room_for_the_most_trees(monkeypatch, count, trees):
    monkeypatch.setattr(lookups, "_LEAST_ROOM", 1)
    grouped, found = lookups._trees, []
    monkeypatch.setattr(lookups, "_trees", lambda pool: found.append(grouped(pool)) or found[-1])
    inputs = {f"x{n}": {"dtype": "uint4", "shape": [32], "secret": True} for n in range(count)}
    nodes, proof = {"y": f"prove(sum({' + '.join(inputs)}))"}, {"zero_knowledge": True, "security": 80}
    document = {"version": 2, "proof": proof, "inputs": inputs, "nodes": nodes, "outputs": ["y"]}
    pipeline = proofloom.Pipeline.from_dict(document)
    result = pipeline.run({name: [15] * 32 for name in inputs})
    assert pipeline.verify(result.proof)["y"].tolist() == 15 * 32 * count
    assert len(found[-1]) == trees


def test_lookups_count_in_the_bits():
    pipeline, _, _ = statement({"y": "prove(sum(x))"}, {"x": ("int16", np.zeros(1 << 20, np.int16))}, security=110)
    with pytest.raises(proofloom.InputError, match="too large for 110 bits"):
        pipeline.compile()


@pytest.mark.parametrize(
    ("nodes", "secret", "reason"),
    [
        ({"y": "prove(threefry(x, x))"}, {"x": ("int32", [1])}, "node 'y/1'.*`threefry` of a secret cannot be proven"),
        ({"y": "prove(x)"}, {"x": ("float32", [1])}, "cannot hold float32(.|\n)*quantize"),
        ({"c": "commit(x)", "y": "prove(x)"}, {"x": ("int64", [1])}, "might wrap around goldilocks(.|\n)*narrow"),
        ({"y": "prove(x * x < 0)"}, {"x": ("int32", [1])}, "might wrap around goldilocks"),
        ({"y": "prove(x // x)"}, {"x": ("uint32", [1])}, "might wrap around goldilocks"),
        (
            {"y": "prove(cast(narrow(x * x, dtype=int8), dtype=koalabear))"},
            {"x": ("int16", [1])},
            "wrap around koalabear",
        ),
        ({"y": "prove(pack(unpack(x) * unpack(x), dtype=uint8) + 1)"}, {"x": ("uint8", [1])}, "spans two fields"),
        ({"a": "prove(cast(x, dtype=koalabear))", "y": "prove(cast(x, dtype=babybear))"}, {"x": X}, "spans two fields"),
        ({"c": "commit(unpack(x))", "y": "prove(x + 1)"}, {"x": ("uint8", [1])}, "spans two fields"),
        (
            {"c": "commit(threefry(x, x))", "y": "prove(x + 1)"},
            {"x": ("int32", [1])},
            "`threefry` of a secret cannot be proven",
        ),
        (
            {"c": "commit(quantize(x, scale_bits=1))", "y": "prove(quantize(x, scale_bits=2))"},
            {"x": ("float32", [1])},
            "nothing ties them to one 'x'",
        ),
        (
            {"r": "challenge(dtype=goldilocks_ext2)", "y": "prove(x * r)"},
            {"x": ("goldilocks", [1])},
            "can choose 'x' after seeing 'r'",
        ),
        ({"p": "prove(x)", "y": "p.digest"}, {"x": X}, "no 'p.digest'"),
        ({"y": "prove(quantize(dequantize(x * x, scale_bits=2), scale_bits=2))"}, {"x": X}, "would not be proven"),
        ({"a": "commit(x)", "y": "prove(commit(x))"}, {"x": ("uint64", [3])}, "its tie to 'x' might wrap"),
        (
            {"r": "challenge(dtype=goldilocks_ext2)", "y": "prove(x * prove(r))"},
            {"x": ("goldilocks", [1])},
            "can choose 'x' after seeing 'r'",
        ),
        (
            {"c": "commit(x)", "y": "prove(bitcast(cast(x, dtype=uint64), dtype=uint8))"},
            {"x": ("uint8", [1])},
            "might wrap",
        ),
    ],
    ids=[
        "a hash",
        "a float",
        "an output too wide",
        "a comparison",
        "a quotient",
        "a small field",
        "bits and integers",
        "two primes",
        "a commitment to bits",
        "a tied hash",
        "two scales",
        "a late secret",
        "a port",
        "a computed float",
        "a wide tie",
        "a challenge through a step",
        "wide bits",
    ],
)
def test_what_cannot_be_proven_is_refused(nodes, secret, reason):
    with pytest.raises(proofloom.PipelineError, match=reason):
        statement(nodes, secret)


def test_bits_are_gathered_in_a_prime_field():
    secret, public = {"b": ("binary_field_t0", [1, 0, 0, 1])}, {"i": ("uint8", [1, 3])}
    pipeline, inputs, public = statement({"y": "prove(b[i])"}, secret, public)
    assert pipeline.verify(pipeline.run(inputs).proof, public)["y"].tolist() == [0, 1]


@pytest.mark.parametrize("scheme", ["ligerito", "hyrax"])
def test_a_commitment_is_proven_through_its_digest(scheme):
    pipeline, inputs, _ = statement({"y": "prove(held.digest)"}, {"x": X}, outputs=["y", "held.digest"], scheme=scheme)
    proven = pipeline.verify(pipeline.run(inputs).proof)
    assert proven["y"] == proven["digest"]


def test_a_statement_needs_version_2():
    with pytest.raises(proofloom.PipelineError, match="version: 2"):
        proofloom.loads("{inputs: {x: {dtype: int8, shape: [], secret: true}}, nodes: {y: prove(x)}, outputs: [y]}")


@pytest.mark.parametrize("other", ["prove(x * x + 0)", "prove(x * x - x * 0)"])
def test_a_proof_is_bound_to_the_nodes_above_its_statement(other):
    pipeline, inputs, _ = statement({"y": "prove(x * x + x * 0)"}, {"x": X})
    with pytest.raises(proofloom.Rejected):
        statement({"y": other}, {"x": X})[0].verify(pipeline.run(inputs).proof)


FILE = """version: 2
inputs:
  x: {dtype: int16, shape: [n], secret: true}
  t: {dtype: int8, shape: [4]}
nodes:
  held: commit(x)
  small: narrow(x, dtype=int8)
  squares: constrain(small * small, small * small * (small < 100))
  y: prove(sum(t[small]))
outputs: [held.digest, y]
"""


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.yaml").write_text(FILE)
    return lambda *words: (cli.execute([words[0], "p.yaml", *words[1:]]), "".join(capsys.readouterr()))


@pytest.mark.parametrize(
    ("x", "line", "node"), [("[1, 300]", 7, "small"), ("[1, 100]", 8, "squares"), ("[1, 4]", 9, "y")]
)
def test_a_false_statement_names_its_node_line_and_index(command, tmp_path, x, line, node):
    code, printed = command("run", "-i", f"x={x}", "-i", "t=[1, 2, 3, 4]", "-o", "out")
    assert code == 1
    assert f"p.yaml:{line}:" in printed and f"node '{node}" in printed and "at index [1]" in printed
    assert not (tmp_path / "out/proof.bin").exists()


def test_the_commands_speak_in_the_pipelines_names(command, tmp_path):
    said = "y = sum(t[small]), for the int16 x behind `held` where small = narrow(x, dtype=int8)"
    inputs = ["-i", "x=[1, 3, -1]", "-i", "t=[1, 2, 3, 4]"]
    assert said in " ".join(command("check")[1].split())
    assert command("run", *inputs, "-o", "out")[0] == 0
    printed = " ".join(command("verify", "out/proof.bin", *inputs[2:])[1].split())
    assert said in printed
    assert "n = 3" in printed

    planned = json.loads(command("plan", *inputs, "--json")[1])
    costs = {line["node"]: line for line in planned["costs"]}
    assert (costs["held"]["line"], costs["small"]["line"]) == (6, 7)
    assert costs["squares"]["committed"] >= 3
    assert 0 < planned["proof_bytes"] - sum(line["proof_bytes"] for line in costs.values()) < 100

    assert command("run", *inputs, "--no-proof", "-o", "plain")[0] == 0
    assert np.load(tmp_path / "plain/y.npy") == 10
    assert not (tmp_path / "plain/proof.bin").exists()


def test_a_size_that_only_the_proof_gives_is_warned_of():
    inputs = {"x": {"dtype": "int8", "shape": ["n"], "secret": True}}
    pipeline = proofloom.Pipeline.from_dict(
        {"version": 2, "inputs": inputs, "nodes": {"c": "constrain(x * x, -1)", "y": "prove(sum(x))"}, "outputs": ["y"]}
    )
    proof = pipeline.run({"x": np.zeros(0, np.int8)}).proof
    assert any("n = 0" in warning for warning in pipeline.verify(proof).warnings)
    assert not any("n = 0" in warning for warning in pipeline.verify(proof, dims={"n": 0}).warnings)


@pytest.mark.parametrize(
    "kind", ["integers", pytest.param("koalabear", marks=pytest.mark.full), pytest.param(GHASH, marks=pytest.mark.full)]
)
@pytest.mark.parametrize(
    "backend", ["reference", *(pytest.param(name, marks=pytest.mark.full) for name in BACKENDS[1:])]
)
def test_every_backend_gives_the_same_proof(rng, backend, kind):
    case = Case(rng, kind, length=3, committed=False)
    pipeline, inputs = case.pipeline(), case.tensors()
    assert pipeline.run(inputs, backend=usable_backend(backend)).proof == pipeline.run(inputs, backend="cpu").proof


@pytest.mark.full
def test_a_memory_limit_changes_no_byte():
    pipeline, inputs = proofloom.load("classifier"), network(k=256, h=256, b=256)
    whole = pipeline.run(inputs, backend="cpu")
    limited = pipeline.run(inputs, backend="cpu", memory_limit=whole.plan.peak_bytes // 2)
    assert limited.plan.fitting
    assert limited.proof == whole.proof


def test_an_input_of_any_shape_is_warned_of_too():
    inputs = {"x": {"dtype": "int8", "shape": "any", "secret": True}}
    nodes = {"c": "constrain(x * x, -1)", "y": "prove(sum(x))"}
    pipeline = proofloom.Pipeline.from_dict({"version": 2, "inputs": inputs, "nodes": nodes, "outputs": ["y"]})
    accepted = pipeline.verify(pipeline.run({"x": np.zeros((2, 0), np.int8)}).proof)
    assert accepted.dims == {"x.shape[0]": 2, "x.shape[1]": 0}
    assert any("x.shape[1] = 0" in warning for warning in accepted.warnings)


@pytest.mark.parametrize("dtype", ["uint8", ["int8", "uint8"]], ids=["one type", "a choice"])
def test_a_prover_cannot_broadcast_where_check_asks_for_equal_sizes(monkeypatch, dtype):
    """Four values of at least 10 sum to at least 40, and one does not."""
    inputs = {"x": {"dtype": dtype, "shape": ["n"], "secret": True}, "t": {"dtype": "uint8", "shape": [4]}}
    nodes = {"c": "constrain(x < t, 0)", "y": "prove(sum(x))"}
    pipeline = proofloom.Pipeline.from_dict({"version": 2, "inputs": inputs, "nodes": nodes, "outputs": ["y"]})
    public = {"t": [10] * 4}
    with monkeypatch.context() as patch:
        patch.setattr(instances, "require_conditions", lambda *_: None)
        proof = pipeline.run(public | {"x": np.array([10], np.uint8)}).proof
    with pytest.raises(proofloom.Rejected, match="must have n = 4"):
        pipeline.verify(proof, public)


def test_a_public_int64_can_stand_beside_a_smaller_secret():
    nodes = {"c": "constrain(sum(x), total)", "y": "prove(x[i])"}
    assert proven(nodes, {"x": X}, {"total": ("int64", 96), "i": ("int64", [-1])})["y"].tolist() == [100]
    with pytest.raises(proofloom.Rejected, match="two sides differ"):
        proven(nodes, {"x": X}, {"total": ("int64", 2**63 - 1), "i": ("int64", [-1])})


def test_wide_integers_that_are_only_moved_are_proven_as_bits():
    assert proven({"y": "prove(x[1:])"}, {"x": ("uint64", [1, 2**64 - 1])})["y"].tolist() == [2**64 - 1]


def test_a_secret_that_is_quantized_twice_can_be_kept():
    nodes = {"q": "quantize(f, scale_bits=2)", "y": "prove(sum(q))", "c": "commit(quantize(f, scale_bits=2))"}
    pipeline, inputs, _ = statement(nodes, {"f": ("float32", [1.5, 2])})
    assert pipeline.verify(pipeline.run(committed=pipeline.commit(inputs)).proof)["y"].tolist() == 14


def test_a_row_of_a_scan_costs_no_product_where_its_extents_are_no_powers_of_two():
    def proof_bytes(n):
        return proofloom.load("merkle-member").compile({"n": n}, params={"depth": 2}).plan.proof_bytes

    assert proof_bytes(3) < proof_bytes(4) + 1000


@pytest.mark.parametrize(
    ("dtype", "scheme"),
    [("int8", "hyrax"), ("int8", "ligerito"), ("koalabear_ext4", "ligerito"), ("binary_field_t0", "ligerito")],
)
def test_a_proven_commitment_may_have_padding_on_each_axis(dtype, scheme):
    x = np.arange(12).reshape(3, 1, 4) % 2 if "ext" in dtype else np.arange(15).reshape(3, 5) % 2
    pipeline, inputs, _ = statement({"y": "prove(held)"}, {"x": (dtype, x)}, scheme=scheme)
    result = pipeline.run(inputs)
    assert pipeline.verify(result.proof)["y"] == result.outputs["y"]
