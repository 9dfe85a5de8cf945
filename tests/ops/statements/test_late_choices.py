"""What a statement may read once a challenge has been drawn."""

import pytest
from statement_cases import statement

import proofloom


def after_a_challenge(nodes, assume=""):
    """w is committed above the challenge r, and x is not."""
    vector = {"dtype": "bn254_fr", "shape": [2]}
    document = {
        "version": 2,
        "proof": {"assume": assume} if assume else {},
        "inputs": {"w": vector | {"secret": True}, "x": vector | {"secret": True}, "m": vector},
        "nodes": {"c": "commit(w)", "r": "challenge(dtype=bn254_fr, shape=[1])"} | nodes,
        "outputs": {"c": "c.digest"} | {name: name for name in "yad" if name in nodes},
    }
    return proofloom.Pipeline.from_dict(document)


SAME_AT_R = {"k": "constrain(mle_eval(y, r), mle_eval(w, r))"}
# Each would let a prover read r, and fit its data to that.
LATE = {
    "proven": ({"y": "prove(x)"} | SAME_AT_R, "'x'"),
    "proven and committed": ({"d": "commit(x)", "y": "prove(x)"} | SAME_AT_R, "'x'"),
    "sent": ({"y": "send(x)", "j": "check(y * y * m, m)"} | SAME_AT_R, "'y'"),
    "opened": ({"d": "commit(x)", "y": "open(d, m[:1])", "k": "constrain(y, mle_eval(w, r))"}, "'d'"),
    "checked against a statement": (
        {"y": "send(x)", "j": "check(y * y * m, m)", "a": "prove(mle_eval(w, r))", "k": "check(mle_eval(y, r), a)"},
        "'y'",
    ),
    "a sumcheck's table": (
        {
            "y": "send(x)",
            "j": "check(y * y * m, m)",
            "s": "sumcheck(sum(y), t=y, summand=t)",
            "k": "constrain(s.t, mle_eval(w * r, s.point))",
        },
        "'y'",
    ),
    "a copied challenge": (
        {
            "z": "send(m[:1])",
            "j": "check(z, r)",
            "j2": "check(z * z, r * r)",
            "y": "prove(x)",
            "k": "constrain(mle_eval(y, z), mle_eval(w, z))",
        },
        "'x'",
    ),
    "tied": (
        {
            "d": "commit(mle_eval(x, r) - mle_eval(w, r))",
            "k": "check(open(d, challenge(dtype=bn254_fr, shape=[0])), 0)",
            "y": "prove(x)",
        },
        "'x'",
    ),
}


@pytest.mark.parametrize("name", LATE)
def test_a_statement_reads_nothing_that_was_chosen_after_its_challenge(name):
    nodes, late = LATE[name]
    with pytest.raises(proofloom.PipelineError, match=f"choose {late} after seeing 'r', and the statement needs both"):
        after_a_challenge(nodes)


def test_a_statement_reads_a_sumchecks_point_but_not_its_values():
    nodes = {"s": "sumcheck(send(sum(w)), t=w, summand=t)", "j": "check(s.t, open(c, s.point))"}
    after_a_challenge(nodes | {"y": "prove(mle_eval(w, s.point))"})
    with pytest.raises(proofloom.PipelineError, match=r"choose 's\.t' after seeing"):
        after_a_challenge(nodes | {"y": "prove(w * s.t)"})
    after_a_challenge(nodes | {"y": "prove(w * s.t)"}, assume="the opening leaves no choice of it")


@pytest.mark.parametrize("y", ["prove(mle_eval(w, r))", "open(c, r)"])
def test_a_statement_reads_what_follows_from_an_earlier_commitment(y):
    pipeline = after_a_challenge({"y": y, "k": "constrain(y, mle_eval(w, r))"})
    result = pipeline.run({"w": [3, 5], "x": [0, 0], "m": [0, 0]})
    assert pipeline.verify(result.proof, {"m": [0, 0]})["y"] == result.outputs["y"]


def test_a_tied_commitment_fixes_a_computed_value_before_a_challenge():
    nodes = {"f": "cast(x, dtype=bn254_fr)", "c": "commit(f)", "r": "challenge(dtype=bn254_fr, shape=[1])"}
    pipeline, inputs, _ = statement(nodes | {"y": "prove(mle_eval(f, r))"}, {"x": ("uint8", [7, 7])})
    assert pipeline.verify(pipeline.run(inputs).proof)["y"].tolist() == 7
