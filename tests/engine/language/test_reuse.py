"""`uses`, the builder, and ops that users register."""

import json
import subprocess
import sys

import pytest
from support import BACKENDS, usable_backend

import proofloom
from proofloom import cli

FIELD = "binary_field_ghash"

POWER = """\
params: {extra: 0, field: binary_field_ghash}
inputs:
  x: {dtype: $field, shape: [rows, 2 * rows]}
nodes:
  square: {op: mul, inputs: [x, x]}
  wider: {op: pad, inputs: [square], with: {shape: [rows + extra, 2 * rows]}}
outputs: {wider: wider, same: x}
"""


@pytest.fixture
def files(tmp_path):
    def write(**texts):
        for name, text in texts.items():
            path = tmp_path / f"{name.replace('__', '/')}.yaml"
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)
        return tmp_path / "main.yaml"

    return write


def outer(node, outputs="[y]"):
    return f"inputs:\n  a: {{dtype: {FIELD}, shape: [n, m]}}\nnodes:\n  y: {{{node}}}\noutputs: {outputs}\n"


def test_used_pipelines_nest_with_their_own_dimensions_params_and_ports(files):
    main = files(
        lib__power=POWER,
        lib__twice=f"""
params: {{more: 0}}
inputs: {{x: {{dtype: {FIELD}, shape: any}}}}
nodes:
  second: {{uses: power.yaml, inputs: {{x: first}}, with: {{extra: $more}}}}
  first: {{uses: power.yaml, inputs: [x]}}
outputs: {{fourth: second, square: second.same}}
""",
        main=outer("uses: lib/twice.yaml, inputs: [a], with: {more: n + 1}, backend: reference", "[y, y.square]"),
    )
    result = proofloom.load(main).run({"a": [[2, 3]]})
    assert (result.outputs["y"].tolist(), result.outputs["square"].tolist()) == ([[16, 17], [0, 0], [0, 0]], [[4, 5]])
    kernels = {(step.node, step.path, step.backend) for step in result.plan.steps if step.backend != "host"}
    assert ("y", "y/second/wider", "reference") in kernels and {backend for _, _, backend in kernels} == {"reference"}
    for command in ("check", "graph", "plan"):
        assert cli.execute([command, str(main), "-d", "n=1"]) == 0


def test_a_used_pipeline_gives_the_proof_that_it_gives_alone():
    wrapper = proofloom.loads("""
        params: {nonce: "", security: 100}
        inputs: {data: {dtype: uint8, shape: [length], secret: true}}
        nodes: {audit: {uses: file-opening, inputs: [data], with: {security: $security}}}
        outputs: [audit.commitment, audit.point, audit.value]
    """)
    given = {"inputs": {"data": b"abc"}, "params": {"security": 90}}
    proof = wrapper.run(**given).proof
    assert proof == proofloom.load("file-opening").run(**given).proof
    assert set(wrapper.verify(proof, params=given["params"])) == {"commitment", "point", "value"}


@pytest.mark.parametrize(
    ("node", "inner", "place", "message"),
    [
        ("uses: inner.yaml, inputs: [a]", POWER.replace("op: mul", "op: mull"), ("inner.yaml", 5), "unknown op"),
        ("uses: inner.yaml, inputs: [a]", POWER.replace("op: mul", "op: msm"), ("inner.yaml", 5), "does not fit"),
        ("uses: inner.yaml, inputs: [a]", "nodes: {]", ("inner.yaml", 1), "invalid YAML"),
        ("uses: inner.yaml, inputs: [a], with: {field: uint8}", POWER, ("main.yaml", 4), "'x' does not fit inner"),
        ("uses: inner.yaml, inputs: [a], with: {extra: true}", POWER, ("main.yaml", 4), "wrong kind"),
        ("uses: inner.yaml, inputs: [a], with: {extras: 1}", POWER, ("main.yaml", 4), "unknown key 'extras'"),
        ("uses: inner.yaml, inputs: [a, a]", POWER, ("main.yaml", 4), "wrong number of operands"),
        ("uses: inner.yaml, op: neg, inputs: [a]", POWER, ("main.yaml", 4), "not both"),
        ("uses: inner.yaml, inputs: [y]", POWER, ("inner.yaml", None), "a cycle"),
        ("uses: inner.yaml, inputs: [y.same]", POWER, ("main.yaml", 4), "a cycle"),
        ("uses: absent.yaml", POWER, ("main.yaml", 4), "there is no pipeline"),
        ("uses: main.yaml, inputs: [a]", POWER, ("main.yaml", 4), "uses itself"),
        ("uses: inner.yaml, inputs: [a]", outer("uses: ./main.yaml, inputs: [a]"), ("inner.yaml", 4), "uses itself"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 60 else "",
)
def test_an_error_points_into_the_file_at_fault(files, node, inner, place, message):
    with pytest.raises(proofloom.PipelineError) as caught:
        proofloom.load(files(main=outer(node), inner=inner))
    (fault, *_) = (d for d in caught.value.diagnostics if message in d.message)
    assert place[1] is None or (fault.place.file.endswith(place[0]) and fault.place.line == place[1])


def test_data_must_fit_the_used_pipelines_shapes(files):
    with pytest.raises(proofloom.InputError, match="'x' does not fit inner"):
        proofloom.load(files(main=outer("uses: inner.yaml, inputs: [a]"), inner=POWER)).run({"a": [[1, 2, 3]]})


def test_the_builder_writes_the_same_pipeline_as_the_file():
    b = proofloom.Builder("audit")
    b.param("nonce", "")
    bits = b.unpack(b.input("data", proofloom.dtype("uint8"), ["n"], secret=True))
    commitment = b.commit(bits, scheme="ligerito", security=b.param("security", 100), name="c")
    point = b.challenge(dtype=FIELD, shape=[f"nvars({bits})"])
    for name, value in {"c": commitment["commitment"], "p": point, "v": b.open(commitment, point)}.items():
        b.output(name, value)
    assert b.build().run({"data": b"abc"}).proof == proofloom.load("file-opening").run({"data": b"abc"}).proof
    with pytest.raises(AttributeError, match="did you mean 'commit'"):
        b.comit  # noqa: B018


@pytest.fixture
def registering(monkeypatch):
    monkeypatch.setattr(proofloom.Pipeline._ops, "_registered", {})

    @proofloom.register_op
    def power(builder, x, *, squarings=1):
        """x to a power of two."""
        for _ in range(squarings):
            x = builder.mul(x, x)
        return x

    @proofloom.register_op(ports=("head", "rest"))
    def behead(builder, x, *, at):
        return builder.power(builder.slice(x, stop=at)), builder.slice(x, start=at)


@pytest.mark.parametrize("name", BACKENDS)
def test_a_registered_op_runs_on_every_backend(registering, name):
    pipeline = proofloom.loads(outer("op: behead, inputs: [a], with: {at: n - 1}", "[y, y.rest]"))
    outputs = pipeline.run({"a": [[2], [3], [4]]}, backend=usable_backend(name)).outputs
    assert (outputs["y"].tolist(), outputs["rest"].tolist()) == ([[4], [5]], [[4]])


def test_a_registered_op_is_listed_and_its_faults_have_the_callers_place(registering, capsys):
    assert cli.execute(["ops"]) == cli.execute(["ops", "power"]) == cli.execute(["schema"]) == 0
    printed = capsys.readouterr().out
    assert "power(x; squarings)" in printed and '"const": "behead"' in printed
    for node, message in (
        ("op: power, inputs: [a], with: {squarings: two}", "raised TypeError"),
        ("op: behead, inputs: [a], with: {at: k}", "unknown name 'k'"),
        ("op: behead, inputs: [a]", "lacks 'at'"),
    ):
        with pytest.raises(proofloom.PipelineError, match=f"<string>:4:3: .*{message}"):
            proofloom.loads(outer(node))


def test_a_registered_op_cannot_replace_a_built_in_one_or_use_itself(registering):
    def commit(builder, x):
        return x

    with pytest.raises(proofloom.InputError, match="already an op"):
        proofloom.register_op(commit)

    @proofloom.register_op
    def forever(builder, x):
        return builder.forever(x)

    with pytest.raises(proofloom.PipelineError, match="uses itself: forever -> forever"):
        proofloom.loads(outer("op: forever, inputs: [a]"))


def test_an_installed_package_adds_an_op_by_entry_point(tmp_path):
    (tmp_path / "plugin.py").write_text("def cube(builder, x):\n    return builder.mul(x, builder.mul(x, x))\n")
    (metadata := tmp_path / "plugin-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: plugin\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[proofloom.ops]\ncube = plugin:cube\n")
    (tmp_path / "p.yaml").write_text(outer("op: cube, inputs: [a]"))
    command = [
        sys.executable,
        "-c",
        "from proofloom.cli import main; main()",
        "run",
        "p.yaml",
        "-i",
        "a=[[2]]",
        "--json",
    ]
    report = json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout)
    assert int(report["outputs"]["y"]["value"][0][0], 16) == 8


def test_a_nonce_must_come_from_the_outermost_params():
    text = """
        params: {fresh: monday}
        inputs: {data: {dtype: uint8, shape: [n], secret: true}}
        nodes: {audit: {uses: file-opening, inputs: [data], with: {nonce: NONCE}}}
        outputs: [audit.point]
    """
    with pytest.raises(proofloom.PipelineError, match="would change nothing"):
        proofloom.loads(text.replace("NONCE", "tuesday"))
    pipeline = proofloom.loads(text.replace("NONCE", "$fresh"))
    with pytest.raises(proofloom.Rejected):
        pipeline.verify(pipeline.run({"data": b"x"}).proof, params={"fresh": "tuesday"})


def test_a_pipeline_that_hands_its_input_back_still_checks_it(files):
    inner = f"{{inputs: {{p: {{dtype: {FIELD}, shape: [1, 2]}}}}, nodes: {{}}, outputs: [p]}}"
    with pytest.raises(proofloom.InputError, match="'p' does not fit"):
        proofloom.load(files(main=outer("uses: inner.yaml, inputs: [a]"), inner=inner)).run({"a": [[1, 2, 3]]})


def test_a_registered_op_gets_its_callers_attributes_and_every_operand(registering):
    @proofloom.register_op
    def tagged(builder, b, *more, size, label):
        return builder.concat(b, *more, builder.expand(dtype=FIELD, shape=[size], label=label))

    pipeline = proofloom.loads(f"""
        params: {{text: $a$b}}
        inputs: {{b: {{dtype: {FIELD}, shape: [8]}}, s: {{dtype: {FIELD}, shape: [1]}}}}
        nodes:
          y: {{op: tagged, inputs: [s, s], with: {{size: nvars(b), label: $text}}}}
          direct: {{op: expand, with: {{dtype: {FIELD}, shape: [3], label: $text}}}}
        outputs: [y, direct]
    """)
    outputs = pipeline.run({"b": [0] * 8, "s": [7]}).outputs
    assert outputs["y"].tolist() == [7, 7, *outputs["direct"].tolist()]
