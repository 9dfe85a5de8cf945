"""How `check` and `verify` word a pipeline's statements."""

from pathlib import Path

import pytest

import proofloom
from proofloom.engine.report import data, text

MODELS = Path(__file__).parents[2] / "golden/v2/models"
HEAD = """
version: 2
params: {k: 3, unread: 4}
inputs:
  a: {dtype: int8, shape: [5], secret: true}
  f: {dtype: float32, shape: [5], secret: true}
  b: {dtype: int16, shape: [5]}
outputs: []
nodes:
  c: commit(a)
"""
A = "for the int8 a behind `c`"
INNER = "{version: 2, inputs: {x: {dtype: int8, shape: [n]}}, nodes: {p: prove(-x)}, outputs: [p]}"


def checked(*nodes):
    return proofloom.loads(HEAD + "".join(f"  {node}\n" for node in nodes)).check()


@pytest.mark.parametrize(
    ("nodes", "relation"),
    [
        (["y: prove(a == b)"], [f"y = a == b, {A}"]),
        (
            ["y: {op: prove, inputs: [s]}", "s: {op: sum, inputs: [a], with: {axis: 0}}"],
            [f"y = s, {A}", "where s = sum(a, axis=0)"],
        ),
        (
            ["same: a", "y: constrain(same >= b * k, 1)"],
            [f"(same >= b * k) = 1, {A}", "where same = a", "where $k = 3"],
        ),
        (
            ["s: a * a", "y: prove(sum(s))", "z: prove(max(s))"],
            [f"y = sum(s), {A}", f"z = max(s), {A}", "where s = a * a"],
        ),
        (
            ["q: quantize(f, scale_bits=4)", "y: prove(sum(a)) + prove(sum(q))"],
            [f"y = prove(sum(a)) + prove(sum(q)), {A} and some int32 q"],
        ),
        (["y: prove(-a) + a"], [f"(-a) is the value that the proof discloses, {A}"]),
        (["y: prove(commit(narrow(-a, dtype=int8)))"], [f"`y/3` holds narrow(-a, dtype=int8), {A}"]),
        ([f"u: {{uses: {INNER}, inputs: [a]}}"], [f"in `u`: p = -x, {A}", "where u = its inline pipeline (a)"]),
    ],
)
def test_a_statement_is_quoted_and_each_node_above_it_is_defined_once(nodes, relation):
    assert checked(*nodes).relation == relation


def test_what_a_sent_value_is_made_from_is_not_stated():
    nodes = ["t: cast(a, dtype=int16)", "s: send(t)", "holds: check(s, b)", "y: prove(a < s)"]
    assert checked(*nodes).relation == [f"y = a < s, {A}", "s = b"]


@pytest.mark.parametrize(("model", "claim"), [("onnx", "y = dequantize(prove(y_2), "), ("llama", "next_tokens = ")])
def test_an_imported_model_has_a_short_claim_and_a_line_for_each_node(model, claim):
    pipeline = proofloom.load(MODELS / model)
    first, *definitions = pipeline.check().relation
    assert first.startswith(claim) and first.endswith("behind `model`") and len(first) < 100
    _, *nodes, _ = pipeline._default.definition.outline
    assert [line.split()[1] for line in definitions] == nodes


def test_the_text_folds_many_definitions_and_never_a_claim(capsys):
    chain = ["n0: -a", *(f"n{i + 1}: -n{i}" for i in range(39))]
    report = data.check(checked(*chain, *(f"y{i}: prove(n{i})" for i in range(40))))
    text.check(report | {"part": False})
    printed = capsys.readouterr().out
    assert len(report["relation"]) == 80 and all(line in printed for line in report["relation"][:40])
    assert printed.count("    where n") == 24 and "16 more nodes" in printed
