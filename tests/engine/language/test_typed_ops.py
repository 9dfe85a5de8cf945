"""Registered ops that get their attributes evaluated, and see their operands' types."""

import pytest

import proofloom


@pytest.fixture
def register(monkeypatch):
    monkeypatch.setattr(proofloom.Pipeline._ops, "_registered", {})
    return proofloom.register_op(typed=True)


def load(formula, dtype="goldilocks", shape=("n",), **nodes):
    inputs = {"x": {"dtype": dtype, "shape": shape}}
    data = {"params": {"k": 3, "text": "12"}, "inputs": inputs, "nodes": {"y": formula, **nodes}, "outputs": ["y"]}
    return proofloom.Pipeline.from_dict(data)


def test_it_sees_numbers_and_types(register):
    seen = []

    @register
    def probe(builder, x, *, count: int, label: str, other=None):
        seen.append((x.dtype.name, x.shape, count, label, other))
        return x

    pipeline = load(
        "-probe(x[1:], count=n * k + nvars(x), label=text, other=[n - 1, word])", ["goldilocks", "koalabear"]
    )
    assert not seen
    pipeline.compile(specs={"x": ("koalabear", [4])})
    assert seen == [("koalabear", (3,), 14, "12", [3, "word"])]


def test_it_may_call_itself_on_smaller_operands_and_stand_in_a_repetition(register):
    @register
    def product(builder, x):
        half = x.shape[0] // 2
        return builder.product(x[:half]) * builder.product(x[half:]) if half else x[0]

    assert load("product(x) + 1").run({"x": [2, 3, 5, 7, 11]}).outputs["y"].tolist() == 2311
    body = {
        "inputs": {"row": {"dtype": "goldilocks", "shape": ["m"]}},
        "nodes": {"p": "product(row)"},
        "outputs": ["p"],
    }
    rows = load({"uses": body, "inputs": ["x"], "scan": ["row"]}, shape=["a", "b"])
    assert rows.run({"x": [[1, 2, 3], [4, 5, 6]]}).outputs["y"].tolist() == [6, 120]


def test_it_is_written_again_for_the_datas_choice_of_type(register):
    @register
    def width(builder, x):
        return builder.constant(dtype="uint8", value=x.dtype.bit_width)

    pipeline = load("width(x)", ["int8", "int32"], [1])
    assert pipeline.run({"x": [1]}, specs={"x": ("int32", [1])}).outputs["y"].tolist() == 32


def test_it_gives_the_proof_of_its_nodes(register):
    @register
    def power(builder, x, *, exponent=1):
        result = x
        for _ in range(exponent - 1):
            result = result * x
        return result

    typed, plain = (load(formula, c="check(y, y)") for formula in ("power(x, exponent=n + 1)", "x * x * x"))
    assert typed.run({"x": [2, 3]}).proof == plain.run({"x": [2, 3]}).proof


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda builder, x: x.shape[1], "raised IndexError"),
        (lambda builder, x: builder.wrong(x), "16 deep"),
        (lambda builder, x: builder.send(x), "wrote a protocol step"),
        (lambda builder, x: builder.neg("nothing"), "no input or node is named 'nothing'"),
        (lambda builder, x: builder.sha256(x), "does not fit"),
    ],
)
def test_its_faults_are_errors_with_or_without_the_data(register, body, message):
    @register
    def wrong(builder, x):
        return body(builder, x)

    with pytest.raises(proofloom.PipelineError, match=message):
        load("wrong(x)", shape=[2])
    with pytest.raises(proofloom.InputError, match=message):
        load("wrong(x)").run({"x": [1, 2]})
