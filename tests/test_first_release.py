"""What a program of the first release may do, and later names and operators could get in the way of."""

import copy
import pickle
import subprocess
import sys

import pytest
from golden.cases import RUNS

import proofloom
from proofloom import cli
from proofloom.ops import OPS
from proofloom.pipelines.first_names import FIRST_OPS, FIRST_PIPELINES

VECTOR = "inputs: {x: {dtype: int8, shape: [2]}}"
TWICE = f"{VECTOR}\nnodes: {{y: {{op: concat, inputs: [x, x]}}}}\noutputs: [y]\n"


def y_of(pipeline):
    return pipeline.run({"x": [1, 2]}).outputs["y"].tolist()


def python(code, folder):
    return subprocess.check_output([sys.executable, "-c", f"import proofloom; {code}"], cwd=folder, text=True)


@pytest.fixture
def register(monkeypatch):
    monkeypatch.setattr(proofloom.Pipeline._ops, "_registered", {})
    return proofloom.register_op


def test_the_first_names_are_still_there():
    assert OPS.keys() >= FIRST_OPS and RUNS.keys() == FIRST_PIPELINES


def test_a_users_op_keeps_its_name_in_version_1(register, capsys):
    @register
    def less(builder, a, b):
        """Joins them."""
        return builder.concat(a, b)

    def pipeline(node, version=1):
        return proofloom.loads(f"version: {version}\n{VECTOR}\nnodes:\n  y: {node}\noutputs: [y]")

    assert y_of(pipeline("{op: less, inputs: [x, x]}")) == y_of(pipeline("less(x, x)")) == [1, 2, 1, 2]
    in_place = f"{{uses: {{{VECTOR}, nodes: {{z: 'less(x, x)'}}, outputs: [z]}}, inputs: [x]}}"
    for built_in in (pipeline("x < x"), pipeline("less(x, x)", 2), pipeline(in_place, 2)):
        assert y_of(built_in) == [False, False]
    assert cli.execute(["ops", "less"]) == 0 and "Joins them." in capsys.readouterr().out


def test_an_installed_op_keeps_its_name_in_version_1(tmp_path):
    (tmp_path / "plugin.py").write_text("def maximum(builder, a, b):\n    return builder.concat(a, b)\n")
    (metadata := tmp_path / "plugin-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: plugin\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[proofloom.ops]\nmaximum = plugin:maximum\n")
    (tmp_path / "p.yaml").write_text(TWICE.replace("concat", "maximum"))
    assert (
        python("print(proofloom.load('p.yaml').run({'x': [1, 2]}).outputs['y'].tolist())", tmp_path) == "[1, 2, 1, 2]\n"
    )


def test_a_builder_calls_a_users_op_named_proof(register):
    @register
    def proof(builder, x):
        return builder.neg(x)

    builder = proofloom.Builder()
    builder.output("y", builder.proof(builder.input("x", "goldilocks", [2])))
    assert y_of(builder.build()) == [proofloom.dtype("goldilocks").modulus - x for x in (1, 2)]


def test_a_registered_op_sets_the_param_repeat_of_a_file_beside_its_caller(register, tmp_path):
    @register
    def padded(builder, x):
        return builder.uses("inner.yaml", x, repeat=3)

    inner = f"params: {{repeat: 2}}\n{VECTOR}\nnodes: {{x2: {{op: pad, inputs: [x], with: {{shape: [$repeat]}}}}}}\n"
    (tmp_path / "inner.yaml").write_text(inner + "outputs: [x2]")
    (tmp_path / "p.yaml").write_text(f"{VECTOR}\nnodes: {{y: {{op: padded, inputs: [x]}}}}\noutputs: [y]")
    assert y_of(proofloom.load(tmp_path / "p.yaml")) == [1, 2, 0]


def test_a_users_file_is_never_silently_taken_for_a_later_shipped_pipeline(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "gelu").write_text(TWICE)
    user = f"{VECTOR}\nnodes: {{y: {{uses: gelu, inputs: [x]}}}}\noutputs: [y]"
    assert y_of(proofloom.loads(user)) == y_of(proofloom.load("./gelu")) == [1, 2, 1, 2]
    assert len(y_of(proofloom.loads(f"version: 2\n{user}"))) == 2
    (tmp_path / "old.yaml").write_text(user)
    assert y_of(proofloom.loads(f"version: 2\n{user.replace('gelu', 'old.yaml')}")) == [1, 2, 1, 2]
    assert cli.execute(["pipelines"]) == 0
    with pytest.raises(proofloom.InputError, match=r"write \./gelu for the file"):
        proofloom.load("gelu")
    (tmp_path / "circom").write_bytes(b"\x7fELF\xff")  # the compiler
    assert "circuit" in proofloom.load("circom").inputs


def test_references_sort_by_their_names_and_add_no_node():
    builder = proofloom.Builder()
    b, a = (builder.input(name, "goldilocks", [1]) for name in "ba")
    assert sorted([a, b]) == sorted([b, a]) == [min(b, a), max(a, b)] == ["a", "b"]
    assert sorted([b, proofloom.Builder().input("a", "int8", [])]) == ["a", "b"]
    builder.output("y", builder.concat(*sorted([b, a])))
    assert len(builder.to_dict()["nodes"]) == 1
    assert builder.build().run({"a": [1], "b": [2]}).outputs["y"].tolist() == [1, 2]


def test_a_comparison_that_was_tested_still_serves_as_a_node(register):
    @register
    def is_above(builder, a, b):
        result = a > b
        assert not result
        return result

    builder = proofloom.Builder()
    a, b = (builder.input(name, "int8", [1]) for name in "ab")
    is_less = b < a
    assert not is_less
    builder.output("y", builder.concat(is_less, builder.is_above(a, b)))
    assert builder.build().run({"a": [2], "b": [1]}).outputs["y"].tolist() == [True, True]


def test_a_pickled_reference_has_its_ports():
    builder = proofloom.Builder()
    held = pickle.loads(pickle.dumps(builder.commit(builder.input("x", "uint8", [1]), name="c")))
    assert (held, held["digest"], held[0]) == ("c", "c.digest", "c")


def test_what_verify_gives_can_be_copied():
    pipeline = proofloom.load("file-opening")
    proven = pipeline.verify(pipeline.run(RUNS["file-opening"][0]).proof)
    assert pickle.loads(pickle.dumps(proven)) == copy.deepcopy(proven) == proven


def test_the_shipped_pipelines_are_listed_before_any_other_name_is_used(tmp_path):
    assert "file-opening" in python("print(*proofloom.pipelines.SHIPPED)", tmp_path)
