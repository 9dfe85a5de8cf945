"""The comparisons that formulas make of `less`, against Python's own."""

import itertools
import operator

import numpy as np
import pytest
from statement_cases import statement
from tampering import Tampering

import proofloom

OPERATORS = {
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
NAMES = [compare.__name__ for compare in OPERATORS.values()]


def extremes(dtype):
    low, high = proofloom.dtype(dtype).bounds
    return sorted({low, low + 1, 0, 1, high - 1, high})


def pairs(first, second):
    a, b = zip(*itertools.product(extremes(first), extremes(second)), strict=True)
    expected = {compare.__name__: [*map(compare, a, b)] for compare in OPERATORS.values()}
    return {"a": (first, list(a)), "b": (second, list(b))}, expected


def formulas(template):
    return {compare.__name__: template.format(f"a {sign} b") for sign, compare in OPERATORS.items()}


@pytest.mark.parametrize("types", [("int64", "int64"), ("uint32", "int8"), ("bool", "bool"), ("int4", "int64")])
def test_each_comparison_at_the_ends_of_its_types(types):
    given, expected = pairs(*types)
    pipeline, inputs, _ = statement(formulas("{}"), {}, given, NAMES)
    outputs = pipeline.run(inputs, backend="cpu").outputs
    assert {name: x.tolist() for name, x in outputs.items()} == expected
    assert {x.dtype.name for x in outputs.values()} == {"bool"}


def test_each_comparison_is_proven():
    given, expected = pairs("int32", "uint32")
    pipeline, inputs, _ = statement(formulas("prove({})"), given, outputs=NAMES)
    proven = pipeline.verify(pipeline.run(inputs, backend="cpu").proof, backend="cpu")
    assert {name: x.tolist() for name, x in proven.items()} == expected


def test_no_advice_makes_unequal_values_equal(monkeypatch):
    cheat = Tampering(monkeypatch, *statement({"y": "prove(a == b)"}, {"a": ("int4", [-8, 7]), "b": ("int4", [7, 6])}))
    assert cheat.verdict()["y"].tolist() == [False, False]
    below, above = (key for key, (_, _, path) in cheat.targets.items() if path in ("y/1", "y/3"))
    for change in ((below, 0, -1), (above, 1, -1)):
        assert "check 'lookup'" in str(cheat.verdict(change))


@pytest.mark.parametrize("compare", [operator.lt, operator.gt, operator.le, operator.ge])
def test_a_builders_references_compare_with_each_other_integers_and_params(compare):
    builder = proofloom.Builder()
    x, k = builder.input("x", "uint8", [3]), builder.param("k", 255)
    data = np.uint8([0, 254, 255])
    sides = [(x, x[1], data, 254), (x, 255, data, 255), (0, x, 0, data), (x, k, data, 255), (k, x, 255, data)]
    for number, (a, b, *_) in enumerate(sides):
        builder.output(f"y{number}", compare(a, b))
    outputs = builder.build().run({"x": data}, backend="cpu").outputs
    assert [y.tolist() for y in outputs.values()] == [compare(a, b).tolist() for *_, a, b in sides]
