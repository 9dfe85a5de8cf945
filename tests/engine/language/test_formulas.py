"""Formulas, in YAML and through the Builder's operators."""

import copy
import pickle

import numpy as np
import pytest
import yaml

import proofloom
from proofloom.engine.base import limits
from proofloom.engine.running.digests import pipeline_digest
from proofloom.pipelines import SHIPPED

P = 2**64 - 2**32 + 1
HEAD = """\
params: {k: 2, word: goldilocks}
inputs:
  x: {dtype: goldilocks, shape: [n, m]}
  i: {dtype: int32, shape: [3]}
nodes:
"""
X = np.arange(1, 13).reshape(3, 4) ** 2
I = np.array([2, -1, 0])  # noqa: E741


def value_of(formula):
    pipeline = proofloom.loads(f"{HEAD}  y: >-\n    {formula}\noutputs: [y]")
    return pipeline.run({"x": X, "i": I}).outputs["y"].tolist()


@pytest.mark.parametrize(
    "formula",
    [
        *("x + x * x - x", "-x * -3", "(x + 1) * (2 - x)", "x * (2 ** 10 + n * k) - 0x10", "x[0] @ x[1] + 1", "x"),
        *("x[1:3]", "x[:, 0]", "x[-1]", "x[-2, 1:]", "x[1, 2]", "x[..., -1]", "x[:]", "x[:-1, k:]", "x[5:]"),
        *("x[n - 1]", "x[n - 4, :]", "x[k][1]", "x[i]", "x[i[1:]][:, min(m, 3)]", "x[0, ...]"),
    ],
)
def test_a_formula_computes_what_numpy_does(formula):
    expected = eval(formula, {"x": X, "i": I, "n": 3, "m": 4, "k": 2})
    assert value_of(formula) == np.array(np.array(expected).astype(object) % P, dtype=object).tolist()


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("sum(x, axis=-1)", X.sum(-1)),
        ("sub(b=1, a=x)", X - 1),
        ("concat(x, x * $k, c=x, axis=k - 1)", np.hstack([X, 2 * X, X])),
        ("reshape(x, shape=[2 ** (nvars(x) - 3), -1])", X.reshape(2, -1)),
        ("reshape(x, shape=(m, n))", X.reshape(4, 3)),
        ("x[0, :2] + constant(dtype=word, value=[k, n])", X[0, :2] + [2, 3]),
        ("x[0, 0] + cast(i[0], dtype='goldilocks')  # a comment", np.array(3)),
    ],
)
def test_a_call_takes_operands_and_attributes(formula, expected):
    assert value_of(formula) == expected.tolist()


def test_a_name_may_be_reserved_in_python_or_not_ascii_and_text_stays_text():
    nodes = {"lambda": "expand(dtype=goldilocks, shape=[2], label='é # $x')", "ﬁ": "lambda * lambda", "None": "ﬁ"}
    nodes["plain"] = {"op": "expand", "with": {"dtype": "goldilocks", "shape": [2], "label": "$text"}}
    data = {"params": {"text": "é # $x"}, "nodes": nodes, "outputs": ["None", "plain"]}
    outputs = proofloom.Pipeline.from_dict(data).run().outputs
    assert outputs["None"].tolist() == [value**2 % P for value in outputs["plain"].tolist()]


def as_formula(node):
    def spelt(value):
        if isinstance(value, list):
            return f"[{', '.join(map(spelt, value))}]"
        return repr(value) if str(value).isupper() else str(value)

    operands = node.get("inputs", [])
    parts = [f"{key}={value}" for key, value in operands.items()] if isinstance(operands, dict) else list(operands)
    parts += [f"{key}={spelt(value)}" for key, value in node.get("with", {}).items()]
    return f"{node['op']}({', '.join(parts)})"


SMALL = {
    "file-opening": {"data": b"abc"},
    "weights-opening": {"weights": np.ones((2, 3), np.float32)},
    "linear-layer": {"w": [[1, 2], [3, 4], [5, 6]], "x": [[1, 0, -1]]},
    "and-gates": {"a": [12, 5], "b": [10, 4], "c": [8, 4]},
    "select-commit-open": {"witness": [1, 2, 3], "weights": list(range(128))},
    "select-pedersen-open": {"witness": [1, 2, 3], "weights": list(range(128))},
    "ring-mul": {"a": [[1, 2]], "b": [[3, 4]]},
    "lattice-commit": {"message": [[1, 2]]},
}


def assert_same_as_shipped(name, nodes):
    data = yaml.safe_load(SHIPPED[name].read_text()) | {"nodes": nodes}
    ours, theirs = (
        pipeline.run(SMALL[name]) for pipeline in (proofloom.Pipeline.from_dict(data), proofloom.load(name))
    )
    assert ours.proof == theirs.proof
    assert [x.tobytes() for x in ours.outputs.values()] == [x.tobytes() for x in theirs.outputs.values()]


@pytest.mark.parametrize("name", SMALL)
def test_a_shipped_pipeline_gives_the_same_bytes_in_formulas(name):
    nodes = yaml.safe_load(SHIPPED[name].read_text())["nodes"]
    assert_same_as_shipped(name, {key: as_formula(node) for key, node in nodes.items()})


def test_nested_formulas_give_the_same_bytes():
    linear_layer = """
        commitment: commit(w, scheme=hyrax)
        y: send(cast(x, dtype=bls12_381_fr) @ cast(w, dtype=bls12_381_fr))
        row: challenge(dtype=bls12_381_fr, shape=[log2(b)])
        column: challenge(dtype=bls12_381_fr, shape=[log2(m)])
        reduced: sumcheck(mle_eval(fold(y, row), column), x=fold(x, row), w=fold(w, column, axis=1), summand=x * w)
        holds: check(reduced.w, open(commitment, concat(column, reduced.point)))
    """
    assert_same_as_shipped("linear-layer", yaml.safe_load(linear_layer))
    and_gates = """
        bits: unpack(a)
        commit_a: commit(bits, scheme=ligerito, security=security)
        commit_b: commit(unpack(b), scheme=ligerito, security=$security)
        commit_c: commit(unpack(c), scheme=ligerito)
        gates: >
          sumcheck(0, e=eq_table(challenge(dtype=binary_field_ghash, shape=[nvars(bits)])),
                   a=bits, b=unpack(b), c=unpack(c), summand=e * (a * b + c))
        a_value: open(commit_a, gates.point)
        b_value: open(commit_b, gates.point)
        c_value: open(commit_c, gates.point)
        a_holds: check(gates.a, a_value)
        b_holds: check(gates.b, b_value)
        c_holds: check(gates.c, c_value)
    """
    assert_same_as_shipped("and-gates", yaml.safe_load(and_gates))


def digest(nodes):
    data = yaml.safe_load(HEAD) | {"nodes": yaml.safe_load(nodes), "outputs": ["y"]}
    instance, _ = proofloom.Pipeline.from_dict(data)._bound({"x": X, "i": I}, None, None, None)
    return pipeline_digest(instance.typed)[0]


@pytest.mark.parametrize(
    ("formula", "nodes"),
    [
        ("x * 3", "c: {op: constant, with: {dtype: goldilocks, value: 3}}\ny: {op: mul, inputs: [x, c]}"),
        ("x[1:4]", "y: {op: slice, inputs: [x], with: {start: 1, stop: 4}}"),
        (
            "x[:, 0]",
            "c: {op: slice, inputs: [x], with: {axis: 1, stop: 1}}\ny: {op: reshape, inputs: [c], with: {shape: [n]}}",
        ),
        ("x[i]", "y: {op: gather, inputs: [x, i]}"),
    ],
)
def test_an_operator_is_another_spelling_of_its_nodes(formula, nodes):
    assert digest(f"y: {formula}") == digest(nodes) != digest("y: -x")


# The error must point at the character after the ¦.
WRONG = {
    "x + ¦xx": "no input or node is named 'xx'",
    "x + ¦i": "does not fit",
    "x + ¦* x": "not a formula",
    "x +¦": "not a formula",
    "sum¦(x": "never closed",
    "x ¦if x else x": "not a formula",
    "x + ¦summ(x)": "unknown op 'summ'",
    "sum(x, ¦axs=1)": "unknown key 'axs'",
    "sum(x, axis=¦q + 1)": "unknown name 'q'",
    "sum(x, axis=1, ¦axis=0)": "given twice",
    "add(x, ¦a=x)": "given twice",
    "x + ¦sum(x, 1)": "wrong number of operands",
    "x + ¦cast(i)": "lacks 'dtype'",
    "cast(i, dtype=¦gold)": "unknown type",
    "cast(i, dtype=¦a + b)": "not a word",
    "cast(i, dtype=¦$words)": "unknown param",
    "(x) ¦/ x": "no op has this operator",
    "¦x == i": "does not fit",
    "i >= ¦x": "does not fit",
    "check(¦i == i)": "takes two sides",
    "i < i ¦and i": "not a formula",
    "¦x < x < x": "not a value",
    "x * ¦1.5": "not a number",
    "generators(n=1) * ¦2": "cannot take the type bls12_381_g1",
    "x * ¦[1]": "not a value",
    "sum(¦k + 1)": "has no type",
    "x + ¦x.real": "has no ports",
    "x + ¦check(x, x)": "has no output",
    "x[::¦2]": "no step",
    "x[0, ¦i]": "neither an integer nor a slice",
    "x¦[0, 0, 0]": "too many indices",
    "i[¦3]": "out of range",
    "x + ¦y": "a cycle",
    "sum(¦*x)": "no meaning",
    "sum(x, ¦**x)": "no meaning",
    "x ¦; x": "no meaning",
    "é + ¦{x}": "no meaning",
    'cast(i, dtype=¦"gold" "ilocks")': "no meaning",
    'cast(i, dtype=¦"a\\b")': "backslash",
    "sumcheck(x, ¦x, summand=1)": "needs a name",
}


@pytest.mark.parametrize("style", ["{}", "'{}'", "|\n\n     {}", ">- # x + sum(\n    x +\n      ({})"])
@pytest.mark.parametrize("formula", WRONG)
def test_an_error_points_at_its_column(formula, style):
    text = f"{HEAD}  y: {style.format(formula)}\noutputs: [y]"
    if style.startswith(">") and WRONG[formula] in ("not a formula", "never closed", "a cycle"):
        text = text.replace("    x +\n      (", "      ").replace(")\noutputs", "\noutputs")
    above = text[: text.index("¦")].split("\n")
    with pytest.raises(proofloom.PipelineError) as caught:
        proofloom.loads(text.replace("¦", "").replace("\n", "\r\n").encode("utf-16"))
    (fault,) = caught.value.diagnostics
    assert WRONG[formula] in fault.message and fault.node == "y"
    if WRONG[formula] != "a cycle":
        assert (fault.place.line, fault.place.column) == (len(above), len(above[-1]) + 1)


@pytest.mark.parametrize(
    "formula",
    [
        "__import__('pathlib').Path('{}').touch()",
        "open('{}', 'w')",
        "sum(x, axis=open('{}', 'w').fileno())",
        "x[len(open('{}', 'w').name):]",
        "cast(i, dtype=f\"{{open('{}', 'w')}}\")",
        "[open('{}', 'w') for _ in x]",
    ],
)
def test_a_formula_is_never_evaluated(tmp_path, formula):
    with pytest.raises(proofloom.PipelineError):
        value_of(formula.format(tmp_path / "made"))
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("x" + " " * limits.MAX_FORMULA_LENGTH + "+ x", "4000 characters"),
        ("-" * 3900 + "x", "100 deep"),
        ("x" + "+x" * 1900, "100 deep"),
        ("neg(" * 101 + "x" + ")" * 101, "100 deep"),
        ("(" * 1900 + "x" + ")" * 1900, "too many nested"),
        ("x * 0x" + "f" * 2000, "4096 bits"),
        ("x * 9 ** 9 ** 9", "too large"),
    ],
    ids=lambda text: text[:8],
)
def test_a_formula_has_limits(formula, message):
    with pytest.raises(proofloom.PipelineError, match=message):
        value_of(formula)


def test_the_deepest_formula_runs_and_formulas_count_as_their_nodes(monkeypatch):
    assert value_of("-" * 99 + "x") == (P - X.astype(object)).tolist()
    monkeypatch.setattr(limits, "MAX_NODES", 10)
    with pytest.raises(proofloom.PipelineError, match="may hold 10 nodes"):
        value_of("-" * 11 + "x")


def test_an_index_is_checked_against_the_data():
    pipeline = proofloom.loads(f"{HEAD}  y: x[5, 1:]\noutputs: [y]")
    assert pipeline.check().conditions == []
    with pytest.raises(proofloom.InputError, match="6:8: node 'y': the index is out of range"):
        pipeline.run({"x": X, "i": I})


def test_a_formulas_inner_nodes_have_no_names_outside_it():
    with pytest.raises(proofloom.PipelineError, match="no input or node is named 'y/1'"):
        proofloom.loads(f"{HEAD}  y: -(-x)\noutputs: [y/1]")
    with pytest.raises(proofloom.PipelineError, match="a cycle: a -> b -> a"):
        proofloom.loads(f"{HEAD}  a: b\n  b: a\n  y: -a\noutputs: [y, b]")


@pytest.mark.parametrize(
    "function",
    [
        lambda x, i, k: (x + x) * x - -x,
        lambda x, i, k: 3 - 2 * x + 1,
        lambda x, i, k: np.int64(5) * x * np.uint8(2),
        lambda x, i, k: (k + x + k) * k,
        lambda x, i, k: x[0] @ x[-1],
        lambda x, i, k: x[1:, ...][:, 0],
        lambda x, i, k: x[i][k][:k],
    ],
)
def test_a_builders_references_have_the_operators(function):
    builder = proofloom.Builder()
    x, i = builder.input("x", "goldilocks", ["n", "m"]), builder.input("i", "int32", [3])
    builder.output("y", function(x, i, builder.param("k", 2)))
    found = proofloom.loads(yaml.safe_dump(builder.to_dict())).run({"x": X, "i": I}).outputs["y"].tolist()
    assert np.array_equal(np.array(found, dtype=object), np.array(function(X, I, 2).tolist(), dtype=object) % P)


def test_a_reference_is_still_a_string_beside_a_plain_one():
    builder = proofloom.Builder()
    x = builder.input("x", "goldilocks", [2])
    assert (x + ".point", "nvars(" + x + ")", x["point"], x < "y", f"{x}") == (
        "x.point",
        "nvars(x)",
        "x.point",
        True,
        "x",
    )
    assert builder.to_dict()["nodes"] == {}
    assert copy.deepcopy([x])[0]["point"] == pickle.loads(pickle.dumps(x["point"])) == "x.point"
    builder.output("y", builder.sum(builder.concat(builder.sub(10, x), x[:"2 - 1"]), axis=0))
    assert builder.build().run({"x": [1, 2]}).outputs["y"].tolist() == 9 + 8 + 1
    with pytest.raises(TypeError):
        x * 1.5
    with pytest.raises(proofloom.InputError, match="different builders"):
        x + proofloom.Builder().input("x", "goldilocks", [2])


SCALARS = """
inputs:
  t: {dtype: bls12_381_fr, shape: [4]}
  u: {dtype: bls12_381_fr, shape: [4]}
  alpha: {dtype: bls12_381_fr, shape: []}
  hidden: {dtype: bls12_381_fr, shape: [], secret: true}
nodes:
  first: sumcheck(sum(t), a=t, summand=a)
  second: sumcheck(sum(t * (FACTOR)), a=t, summand=a * (FACTOR))
outputs: []
"""


@pytest.mark.parametrize(
    ("factor", "message"),
    [("u", "'u', which is no scalar"), ("hidden", "secret input 'hidden'"), ("first.b", "no port")],
)
def test_a_summand_names_only_public_scalars(factor, message):
    with pytest.raises(proofloom.PipelineError, match=message):
        proofloom.loads(SCALARS.replace("sum(t * (FACTOR))", "alpha").replace("FACTOR", factor))


@pytest.mark.parametrize("factor", ["alpha", "first.a", "alpha * first.a + 2"])
def test_a_summand_may_name_public_scalars(factor):
    pipeline = proofloom.loads(SCALARS.replace("FACTOR", factor))
    public = {"t": [1, 2, 3, 4], "u": [0] * 4, "alpha": 7}
    proof = pipeline.run(public | {"hidden": 0}).proof
    pipeline.verify(proof, public)
    with pytest.raises(proofloom.Rejected):
        wrong = SCALARS.replace("a * (FACTOR)", "a * (FACTOR + 1)")
        proofloom.loads(wrong.replace("FACTOR", factor)).run(public | {"hidden": 0})
