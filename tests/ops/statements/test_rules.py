"""A cheating prover for each proof rule, and for each check of the backward pass."""

import itertools
import math

import numpy as np
import pytest
from statement_cases import statement
from tampering import Tampering

import proofloom
from proofloom.engine.graph import algebra, layout
from proofloom.engine.graph.loops import elementwise, listed
from proofloom.engine.graph.node import current_origin
from proofloom.engine.proof.channel import Channel
from proofloom.engine.types.dtypes import GOLDILOCKS
from proofloom.ops import stacking, sumcheck
from proofloom.ops.statements import equation, fractions, lookups, lowering
from proofloom.ops.statements.weights import Weights, weighted_total

P, BIT, GHASH = GOLDILOCKS.modulus, "binary_field_t0", "binary_field_ghash"
X, Y = ("int8", [-7, 3, 3]), ("uint4", [2, 5, 15])
ELEMENTS = ("goldilocks", [0, 5])

# For each rule: what to prove, the committed inputs, the public ones, and the answer.
RULES = {
    "rescale": ("rescale(x, bits=2)", {"x": X}, {}, [-2, 1, 1]),
    "divide": ("x // d", {"x": X, "d": Y}, {}, [-4, 0, 0]),
    "less": ("x < 3", {"x": X}, {}, [True, False, False]),
    "maximum": ("maximum(x, d)", {"x": X}, {"d": Y}, [2, 5, 15]),
    "max": ("max(x)", {"x": X}, {}, 3),
    "argmax": ("argmax(x)", {"x": X}, {}, 1),
    "gather": ("t[x]", {"x": X}, {"t": ("int16", [5, 6, 7, 8, 9, 10, 11, 12])}, [6, 8, 8]),
    "isqrt": ("isqrt(x)", {"x": ("uint8", [15, 16, 0])}, {}, [3, 4, 0]),
    "tabulate": ("tabulate(x, function=tanh, scale_bits=2, result_bits=6)", {"x": X}, {}, [-60, 41, 41]),
    "narrowed rescale": ("narrow(rescale(x, bits=1), dtype=int8, bits=3)", {"x": X}, {}, [-3, 2, 2]),
    "bitcast": ("bitcast(x, dtype=uint4)", {"x": ("int8", [-7])}, {}, [9, 15]),
    "wide digits": ("rescale(x, bits=20)", {"x": ("int32", [-(2**31), 1 << 19])}, {}, [-2048, 1]),
    "inv": ("inv(x)", {"x": ELEMENTS}, {}, [0, pow(5, -1, P)]),
    "gadget_decompose": ("gadget_decompose(x, base_bits=32)", {"x": ("goldilocks", [5])}, {}, [[5], [0]]),
    "unpack": ("unpack(x)[:, :3]", {"x": (GHASH, [6])}, {}, [[0, 1, 1]]),
    "binary gather": ("x[i]", {"x": (GHASH, [7, 8, 9])}, {"i": ("int8", [-1])}, [9]),
}


def cheating(monkeypatch, formula, secret, public=None, scheme="ligerito"):
    pipeline, inputs, shown = statement({"r": formula, "y": "prove(r)"}, secret, public, scheme=scheme)
    return Tampering(monkeypatch, pipeline, inputs, shown)


def assert_rejected(verdict, check=""):
    assert isinstance(verdict, proofloom.Rejected), "DID NOT RAISE"
    assert f"check '{check}" in str(verdict)


@pytest.mark.parametrize("rule", RULES)
def test_no_piece_of_advice_can_change(monkeypatch, rule):
    *written, answer = RULES[rule]
    cheat = cheating(monkeypatch, *written)
    assert cheat.verdict()["y"].tolist() == answer
    assert cheat.of_node("r")
    for key, (_, shape, _) in cheat.targets.items():
        for index, amount in itertools.product(range(min(math.prod(shape), 3)), (1, -1)):
            assert_rejected(cheat.verdict((key, index, amount)))


@pytest.mark.parametrize(
    ("formula", "secret", "public"),
    [
        ("x @ w", {"x": X}, {"w": ("int8", [[1], [2], [3]])}),
        ("sum(x * x) - 5", {"x": X}, {}),
        ("windows(x, axis=0, size=2, pads=[1, 0])", {"x": X}, {}),
        ("conv(x, w, pads=[1, 1])", {"x": ("int8", [[[1, 2, 3]]]), "w": ("int8", [[[4, 5]]])}, {}),
        ("ring_mul(x, x)", {"x": ELEMENTS}, {}),
        ("mle_eval(x, z)", {"x": ELEMENTS, "z": ("goldilocks", [9])}, {}),
        ("bit_select_xor_reduce(x, v, reduce=bits)", {"x": (BIT, [[1, 0, 1]])}, {"v": (GHASH, [4, 5, 6])}),
    ],
)
def test_a_false_output_of_a_rule_without_advice(monkeypatch, formula, secret, public):
    cheat = cheating(monkeypatch, formula, secret, public)
    assert_rejected(cheat.verdict((cheat.of_node("y")[0], 0, 1)), "constraints")


def test_argmax_cannot_mix_entries(monkeypatch):
    """With these picks, -1, 2 and 0, the mix is above every entry. All its gaps are in range."""
    cheat = cheating(monkeypatch, "max(x)", {"x": X})
    assert_rejected(cheat.verdict((cheat.of_node("r")[0], 0, 1)), "lookup")


def test_an_element_has_an_inverse(monkeypatch):
    cheat = cheating(monkeypatch, *RULES["inv"][:3])
    assert_rejected(cheat.verdict((cheat.of_node("r")[0], 1, -pow(5, -1, P))), "constraints")


def test_the_digits_of_another_element(monkeypatch):
    cheat = cheating(monkeypatch, *RULES["gadget_decompose"][:3])
    assert_rejected(cheat.verdict((cheat.of_node("r")[0], 3, 1)))


def test_a_binary_gather_picks_exactly_one_row(monkeypatch):
    cheat = cheating(monkeypatch, *RULES["binary gather"][:3])
    (picks,) = cheat.of_node("r")
    assert_rejected(cheat.verdict((picks, 2, 1)), "constraints")
    assert_rejected(cheat.verdict((picks, 2, 1), (picks, 0, 1)), "constraints")


def test_a_selector_is_a_bit(monkeypatch):
    pipeline, inputs, public = statement(
        {"y": "prove(bit_select_xor_reduce(s, v, reduce=bits))"}, {"s": ("uint8", [[1, 2]])}, {"v": (GHASH, [4, 5])}
    )
    assert_rejected(Tampering(monkeypatch, pipeline, inputs, public).verdict(), "constraints")


def test_digits_that_wrap_around_to_the_right_sum(monkeypatch):
    """A quotient that is one too large leaves a negative remainder. Some digits give that, but not small ones."""
    cheat = cheating(monkeypatch, *RULES["wide digits"][:3])
    quotient, digit, *_ = cheat.of_node("r")
    for high in (pow(128, -1, P), -(1 << 13), P >> 7):
        assert_rejected(cheat.verdict((quotient, 1, 1), (digit, 1, high)), "lookup")
    # This quotient leaves a remainder that is in range, and is itself far out of its own.
    assert_rejected(cheat.verdict((quotient, 0, pow(1 << 20, -1, P))))


def test_a_quotient_is_a_small_integer(monkeypatch):
    """Any element that is not would serve to change the remainder, which the statement here shows."""
    cheat = cheating(monkeypatch, "x - rescale(x, bits=2) * 4", {"x": X})
    assert cheat.verdict()["y"].tolist() == [1, -1, -1]
    assert_rejected(cheat.verdict((cheat.of_node("r")[0], 0, pow(4, -1, P))), "lookup")


def test_the_digits_of_an_element_plus_the_modulus(monkeypatch):
    cheat = cheating(monkeypatch, *RULES["gadget_decompose"][:3])
    bits = cheat.of_node("r")[0]
    changes = [(bits, place, (P + 5 >> place & 1) - (5 >> place & 1)) for place in range(64)]
    assert_rejected(cheat.verdict(*changes), "lookup")


@pytest.mark.parametrize("scheme", [None, "ligerito", "hyrax"])
def test_a_secret_int4_really_is_one(monkeypatch, scheme):
    """The prover's input is widened by stealth, so its commitment and all its messages are those of the value 9."""
    encoded = lowering.encodings.encoded

    def with_nine(x, bounds, field):
        values = encoded(x, bounds, field)
        return algebra.add(algebra.embed(values, field), listed(field, [0, 8])) if x.dtype.name == "int4" else values

    monkeypatch.setattr(lowering.encodings, "encoded", with_nine)
    monkeypatch.setattr(lowering.Lowering, "_adopt", _adopt_without_decoding)
    flat_table = stacking.flat_table
    field = proofloom.dtype("bls12_381_fr" if scheme == "hyrax" else "goldilocks")
    monkeypatch.setattr(
        stacking, "flat_table", lambda x: flat_table(with_nine(x, None, field) if x.dtype.name == "int4" else x)
    )
    pipeline, inputs, _ = statement({"y": "prove(sum(x))"}, {"x": ("int4", [-8, 1])}, scheme=scheme)
    with pytest.raises(proofloom.Rejected, match="check 'lookup'"):
        pipeline.verify(pipeline.run(inputs).proof)


def _adopt_without_decoding(self, reference, table, adopt=lowering.Lowering._adopt):
    view = self.values[reference]
    adopt(self, reference, table)
    if reference.name == "x":
        self.values[reference] = view


def test_a_narrowed_value_that_does_not_fit(monkeypatch):
    assert_rejected(cheating(monkeypatch, "sum(narrow(x, dtype=int4))", {"x": ("int8", [8, -8])}).verdict(), "lookup")


@pytest.mark.parametrize("index", [3, -4])
def test_an_index_out_of_range(monkeypatch, index):
    assert_rejected(cheating(monkeypatch, "t[i]", {"i": ("int8", [index])}, {"t": X}).verdict(), "lookup")


def test_no_index_is_in_range_of_an_empty_table(monkeypatch):
    table = ("int8", np.zeros(0, np.int8))
    assert_rejected(cheating(monkeypatch, "t[i]", {"i": ("int8", [0])}, {"t": table}).verdict(), "constraints")


def test_a_row_of_one_table_does_not_serve_for_another(monkeypatch):
    cheat = cheating(monkeypatch, "concat(s[i], t[i])", {"i": ("uint8", [0])}, {"s": ("int8", [1]), "t": ("int8", [2])})
    first, second = cheat.of_node("r")
    assert_rejected(cheat.verdict((first, 0, 1), (second, 0, -1)), "lookup")


def test_a_false_constraint(monkeypatch):
    pipeline, inputs, public = statement({"c": "constrain(x * x, 9)", "y": "prove(x)"}, {"x": X})
    assert_rejected(Tampering(monkeypatch, pipeline, inputs, public).verdict(), "constraints")


def test_an_output_that_is_right_only_modulo_the_field(monkeypatch):
    pipeline, inputs, _ = statement(
        {"y": "prove(sum(x) * 1000 + sum(cast(k, dtype=int64)))"}, {"x": X, "k": ("int8", [0])}
    )
    public, send = lowering.encodings.public, Channel.send

    def shifted(channel, x):
        is_output = current_origin().op == "prove" and not current_origin().scopes
        return send(channel, elementwise("add", x.dtype, x, 1 << 30) if is_output else x)

    def as_if_wrapped(x, descriptor, field):
        """Stands for a field of order 2^30, in which the two outputs are one."""
        return public(
            elementwise("sub", x.dtype, x, 1 << 30) if current_origin().op == "prove" else x, descriptor, field
        )

    monkeypatch.setattr(Channel, "send", shifted)
    monkeypatch.setattr(lowering.encodings, "public", as_if_wrapped)
    with pytest.raises(proofloom.Rejected, match="check 'bounds'"):
        pipeline.verify(pipeline.run(inputs).proof)


@pytest.mark.parametrize("held", ["x", "x * x"])
def test_a_commitment_that_holds_something_else(monkeypatch, held):
    nodes = {"first": "commit(x)", "second": f"commit({held})", "y": "prove(sum(x))"}
    committed, flat_table = lowering._committed, stacking.flat_table

    def changed(x):
        return algebra.add(x, 1) if current_origin().node == "second" else x

    monkeypatch.setattr(lowering, "_committed", lambda view, *rest: committed(changed(view), *rest))
    monkeypatch.setattr(stacking, "flat_table", lambda x: flat_table(changed(x)))
    pipeline, inputs, _ = statement(nodes, {"x": ELEMENTS})
    with pytest.raises(proofloom.Rejected, match="check 'constraints'"):
        pipeline.verify(pipeline.run(inputs).proof)


def pad_with_seven(monkeypatch):
    """A commitment to 3 elements has 7 where it should have the padding's 0, and the prover opens it as it is."""

    def padded(x):
        return layout.concat([x, listed(x.dtype, [7])]) if x.shape == (3,) else x

    def open_padded(self, table, terms, original=equation.Equation._committed):
        table.values = padded(table.values)
        original(self, table, terms)

    flat_table = stacking.flat_table
    monkeypatch.setattr(stacking, "flat_table", lambda x: flat_table(padded(x)))
    monkeypatch.setattr(equation.Equation, "_committed", open_padded)


@pytest.mark.parametrize("field", ["goldilocks", GHASH])
@pytest.mark.parametrize("use", ["opened", "proven"])
def test_padding_that_an_opening_would_count_is_zero(monkeypatch, use, field):
    point = f"challenge(dtype={field.replace('goldilocks', 'goldilocks_ext2')}, shape=[2])"
    nodes = {"held": "commit(x * x)", "y": "prove(held)"}
    if use == "opened":
        nodes |= {"y": "prove(sum(x))", "value": f"open(held, {point})"}
    pipeline, inputs, _ = statement(nodes, {"x": (field, [1, 2, 3])})
    assert "y" in pipeline.verify(pipeline.run(inputs).proof)
    pad_with_seven(monkeypatch)
    with pytest.raises(proofloom.Rejected, match="check 'constraints'"):
        pipeline.verify(pipeline.run(inputs).proof)


@pytest.mark.parametrize(("added", "is_true"), [(0, True), (7, False)])
def test_padding_never_counts(monkeypatch, added, is_true):
    pad_with_seven(monkeypatch)
    cheat = cheating(monkeypatch, "sum(x)", {"x": ("goldilocks", [16, 32, 64])})
    verdict = cheat.verdict((cheat.of_node("y")[0], 0, added))
    if is_true:
        assert verdict["y"].tolist() == 112
    else:
        assert_rejected(verdict, "constraints")


class _Fitting:
    """A channel that bends each round of a sumcheck to fit the claim."""

    def __init__(self, channel, claim):
        self._channel, self._claim = channel, claim

    def __getattr__(self, name):
        return getattr(self._channel, name)

    def send(self, coefficients):
        miss = algebra.sub(self._claim, algebra.add(algebra.total(coefficients), coefficients.at(0)))
        linear = algebra.add(coefficients.slice(1, 2), miss)
        self._sent = self._channel.send(
            layout.concat([coefficients.slice(0, 1), linear, coefficients.slice(2, coefficients.size)])
        )
        return self._sent

    def challenge(self, field):
        r = self._channel.challenge(field)
        self._claim = self._sent.at(self._sent.size - 1)
        for power in reversed(range(self._sent.size - 1)):
            self._claim = algebra.add(algebra.mul(self._claim, r), self._sent.at(power))
        return r


@pytest.mark.parametrize(("formula", "check"), [("sum(x * x)", "product"), ("sum(x)", "weighted sum")])
def test_a_false_share_that_balances_the_equation(monkeypatch, formula, check):
    """The first table to leave the equation takes the whole error with it, and its sumcheck is bent to fit."""

    def balancing(self, share, original=equation.Equation._sent):
        if hasattr(self, "has_lied"):
            return original(self, share)
        self.has_lied = True
        left = [
            weighted_total(t.values, Weights(s, f)) for t, scales in self._scales.items() for f, s in scales.items()
        ]
        return original(self, algebra.neg(algebra.total(layout.stack([*self._known, *left]))))

    monkeypatch.setattr(equation.Equation, "_sent", balancing)
    monkeypatch.setattr(
        equation, "sumcheck", lambda channel, claim, *rest: sumcheck.sumcheck(_Fitting(channel, claim), claim, *rest)
    )
    cheat = cheating(monkeypatch, formula, {"x": ("goldilocks", [3, 4, 5])})
    assert_rejected(cheat.verdict((cheat.of_node("y")[0], 0, 1)), check)


def test_a_false_sum_of_fractions(monkeypatch):
    """The table's side claims the other side's total, and goes on from there."""
    totals, prove_sum = [], fractions.prove_sum

    class Claiming(_Fitting):
        def send(self, x):
            if self._claim:
                (numerator, denominator), self._claim = self._claim, None
                own = algebra.total(algebra.mul(x.at(0), algebra.inv(x.at(1))))
                miss = algebra.sub(algebra.mul(numerator, algebra.inv(denominator)), own)
                x = algebra.add(x, layout.pad(algebra.mul(miss, x.at(1).at(0)).unsqueeze(0), x.shape))
            return self._channel.send(x)

        def challenge(self, *arguments):
            return self._channel.challenge(*arguments)

    def matching(channel, leaves):
        summed = prove_sum(Claiming(channel, totals.pop() if totals else None), leaves)
        if "entries" in current_origin().scopes:
            totals.append(summed.total)
        return summed

    monkeypatch.setattr(fractions, "prove_sum", matching)
    cheat = cheating(monkeypatch, "sum(narrow(x, dtype=int8))", {"x": ("int16", [128, 0])}, scheme=None)
    assert_rejected(cheat.verdict(), "fractions")


def test_a_public_side_that_is_right_only_modulo_the_field(monkeypatch):
    nodes, secret = {"c": "constrain(x, t)", "y": "prove(x)"}, {"x": ("uint8", [5])}
    pipeline, inputs, public = statement(nodes, secret, {"t": ("uint64", [P + 5])}, scheme="ligerito")
    verdict = Tampering(monkeypatch, pipeline, inputs, public).verdict()
    assert isinstance(verdict, proofloom.Rejected), "DID NOT RAISE"


def test_every_piece_and_every_tree_counts(monkeypatch):
    """The 3 by 3 lookup is cut into pieces of 4, 2, 2 and 1 entries, which fill three trees."""
    monkeypatch.setattr(lookups, "_MOST_PADDING", 1)
    monkeypatch.setattr(lookups, "_LEAST_ROOM", 4)
    sizes, prove_sum = [], fractions.prove_sum
    monkeypatch.setattr(fractions, "prove_sum", lambda c, x: sizes.append(x.numerators.size) or prove_sum(c, x))
    x, squares = np.arange(9).reshape(3, 3), np.arange(18).reshape(9, 2) ** 2
    cheat = cheating(monkeypatch, "t[x]", {"x": ("uint4", x)}, {"t": ("int16", squares)})
    assert cheat.verdict()["y"].tolist() == squares[x].tolist()
    for entry in range(9):
        assert_rejected(cheat.verdict((cheat.of_node("r")[0], 2 * entry + 1, 1)), "lookup")
    assert sizes[:3] == [4, 4, 1]


def test_tables_of_one_padded_shape_share_a_sumcheck_and_each_is_opened(monkeypatch):
    """The commitment holds something else for one of the two, whose place in the equation the prover fills honestly."""
    groups, at_one_point = [], equation.Equation._at_one_point
    monkeypatch.setattr(equation.Equation, "_at_one_point", lambda e, x: groups.append(len(x)) or at_one_point(e, x))
    secret = {"a": ("goldilocks", [1, 2, 3, 4, 5]), "b": ("goldilocks", [1, 2, 3, 4, 5, 6])}
    pipeline, inputs, _ = statement({"y": "prove(sum(a) + sum(b))"}, secret, scheme="ligerito")
    assert pipeline.verify(pipeline.run(inputs).proof)["y"].tolist() == 36
    assert set(groups) == {2}
    flat_table = stacking.flat_table
    for size in (5, 6):
        monkeypatch.setattr(stacking, "flat_table", lambda x, n=size: flat_table(algebra.add(x, int(x.size == n))))
        with pytest.raises(proofloom.Rejected, match="check 'weighted sum'"):
            pipeline.verify(pipeline.run(inputs).proof)
