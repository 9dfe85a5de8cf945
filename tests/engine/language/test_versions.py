"""Version 2: its settings, and what its digest binds."""

import pytest

import proofloom
from proofloom.engine.language.op import Attribute, Op
from proofloom.engine.running.digests import pipeline_digest
from proofloom.engine.types.descriptor import Descriptor
from proofloom.ops import OPS

GHASH = "binary_field_ghash"
INPUTS = {"w": [3, 5, 7, 9], "x": [1, 2, 3, 4]}


def opening(version=2, table=None, outputs=(), **top):
    """Commits to a table that the prover computes from w, and opens it."""
    nodes = {
        "table": table or {"op": "add", "inputs": ["w", "w"]},
        "c": {"op": "commit", "inputs": ["table"], "with": {"scheme": "ligerito"}},
        "r": {"op": "challenge", "with": {"dtype": GHASH, "shape": [2]}},
        "v": {"op": "open", "inputs": ["c", "r"]},
    }
    inputs = {"w": {"dtype": GHASH, "shape": [4], "secret": True}, "x": {"dtype": GHASH, "shape": [4]}}
    return {"version": version, "inputs": inputs, "nodes": nodes, "outputs": ["c.digest", "v", *outputs], **top}


def load(data):
    return proofloom.Pipeline.from_dict(data)


def instance(data):
    return load(data)._bound({}, None, None, None, partial=True)[0]


@pytest.mark.parametrize(
    ("top", "message"),
    [
        ({"version": 1, "proof": {}}, "`proof` needs version 2"),
        ({"proof": {"zero_knowledge": 1}}, "wrong kind"),
        ({"proof": {"profile": "tiny"}}, "unknown profile"),
        ({"proof": {"security": 79}}, "too low"),
        ({"proof": {"security": "$bits"}}, "unknown param"),
        ({"proof": {"assume": True}}, "wrong kind"),
        ({"proof": {"securty": 100}}, "did you mean 'security'"),
        ({"required": ["bits"], "params": {"bits": 1}}, "unknown text param 'bits'"),
    ],
)
def test_wrong_settings_are_refused(top, message):
    with pytest.raises(proofloom.PipelineError, match=message):
        load(opening(**top))


def test_a_param_switches_zero_knowledge_on():
    pipeline = load(opening(params={"zk": False}, proof={"zero_knowledge": "$zk"}))
    assert not pipeline.check().zero_knowledge and pipeline.check(params={"zk": True}).zero_knowledge


def test_version_1_cannot_use_version_2(tmp_path):
    (tmp_path / "new.yaml").write_text("{version: 2, nodes: {}, outputs: []}")
    outer = {"nodes": {"a": {"uses": str(tmp_path / "new.yaml")}}, "outputs": []}
    load(outer | {"version": 2})
    with pytest.raises(proofloom.PipelineError, match="needs version 2"):
        load(outer)


def test_an_absent_attribute_takes_its_setting(monkeypatch):
    seen = []

    def probe(typing, *, bits=1):
        seen.append((typing.version, bits))
        return Descriptor("uint8", [])

    monkeypatch.setitem(OPS, "probe", Op(probe, {"bits": Attribute("integer", "", setting="security")}, group=""))
    nodes = {"a": {"op": "probe"}}
    load({"nodes": nodes, "outputs": []})
    load({"version": 2, "proof": {"security": 110}, "nodes": nodes, "outputs": []})
    load({"version": 2, "nodes": {"a": {"op": "probe", "with": {"bits": 7}}}, "outputs": []})
    assert seen == [(1, 1), (2, 110), (2, 7)]


def test_a_required_param_may_not_be_empty():
    definition = load(opening(params={"nonce": ""}, required=["nonce"]))._default.definition
    definition.check_required({"nonce": "today"})
    with pytest.raises(proofloom.InputError, match="'nonce' must not be empty"):
        definition.check_required()


@pytest.mark.parametrize("version", [1, 2])
def test_a_change_to_the_provers_nodes_leaves_proofs_valid_in_version_2_alone(version):
    old, new = opening(version), opening(version, {"op": "mul", "inputs": ["w", "x"]}, ["table"])
    assert instance(old).graph_key != instance(new).graph_key
    proof = load(old).run(INPUTS).proof
    if version == 2:
        assert "v" in load(new).verify(proof, {"x": INPUTS["x"]})
    else:
        with pytest.raises(proofloom.Rejected, match="another pipeline"):
            load(new).verify(proof, {"x": INPUTS["x"]})


def changed(*, nodes=(), outputs=None, **top):
    data = opening(**top)
    return data | {"nodes": data["nodes"] | dict(nodes), "outputs": outputs or data["outputs"]}


def squared(op="mul", operand="x"):
    return changed(nodes={"y": {"op": op, "inputs": ["v", operand]}}, outputs=["y"])


def sent(**attributes):
    nodes = {
        "part": {"op": "constant", "with": {"dtype": GHASH, "value": [0, 0]} | attributes},
        "s": {"op": "send", "inputs": ["part"]},
        "same": {"op": "check", "inputs": ["s", "s"]},
    }
    return changed(nodes=nodes, proof={"assume": "a test"})


@pytest.mark.parametrize(
    ("one", "other"),
    [
        pytest.param(opening(1), opening(2), id="version"),
        pytest.param(
            changed(nodes={"c": opening()["nodes"]["c"] | {"with": {"scheme": "ligerito", "security": 100}}}),
            changed(
                nodes={"c": opening()["nodes"]["c"] | {"with": {"scheme": "ligerito", "security": 100}}},
                proof={"security": 101},
            ),
            id="setting",
        ),
        pytest.param(squared(), squared(op="add"), id="op"),
        pytest.param(squared(), squared(operand="v"), id="operand"),
        pytest.param(opening(), changed(outputs=["v"]), id="output"),
        pytest.param(opening(), changed(outputs=["c.commitment", "v"]), id="port"),
        pytest.param(opening(), changed(nodes={"r2": opening()["nodes"]["r"]}), id="step"),
        pytest.param(
            opening(),
            changed(nodes={"c": opening()["nodes"]["c"] | {"with": {"scheme": "ligerito", "security": 90}}}),
            id="attribute",
        ),
        pytest.param(sent(), sent(value=[0, 0, 0]), id="shape"),
        pytest.param(sent(), sent(dtype="binary_field_t7"), id="type"),
    ],
)
def test_version_2_binds(one, other):
    assert pipeline_digest(instance(one).typed)[0] != pipeline_digest(instance(other).typed)[0]


def test_a_builder_writes_version_2():
    builder = proofloom.Builder()
    builder.proof(security=builder.param("bits", 110))
    builder.param("nonce", "", required=True)
    definition = builder.build()._default.definition
    assert (definition.version, definition.proof.security, definition.required) == (2, 110, ["nonce"])


def test_check_refuses_dimensions_that_only_broadcasting_would_excuse():
    inputs = {name: {"dtype": "int8", "shape": [dim]} for name, dim in ("an", "bm")}
    pipeline = proofloom.Pipeline.from_dict({"version": 2, "inputs": inputs, "nodes": {"y": "a + b"}, "outputs": ["y"]})
    assert not pipeline.check(dims={"n": 4, "m": 4}).conditions
    with pytest.raises(proofloom.InputError, match="the data must have"):
        pipeline.check(dims={"n": 1, "m": 4})
