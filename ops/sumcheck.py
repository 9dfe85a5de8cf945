"""The sumcheck protocol, for any polynomial summand, over any number of the tables' lowest variables."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import zip_longest
from math import log2
from typing import NamedTuple

from ..engine.graph import algebra, layout
from ..engine.graph.formula import Reusable, Term
from ..engine.graph.loops import StoredAndSummed, constant, mapped, stored_and_summed
from ..engine.graph.node import View, scope
from ..engine.language.expressions import Polynomial
from ..engine.proof.channel import Channel
from ..engine.types.dtypes import BIT, DType
from .multilinear import eq_table, outer_product


def _plus(a: Term, b: Term) -> Term:
    return a + b.to(a.dtype) if b.dtype is BIT else a.to(b.dtype) + b


def _times(a: Term, b: Term) -> Term:
    """A bit stays a bit for as long as it can, and multiplies by selecting."""
    if a.dtype is b.dtype:
        return a * b
    return b.where(a, 0) if a.dtype is BIT else a.where(b, 0)


@dataclass(frozen=True)
class Univariate:
    """A polynomial in the round's variable. Summands are written over these."""

    coefficients: Sequence[Term]

    def __add__(self, other: Univariate) -> Univariate:
        pairs = zip_longest(self.coefficients, other.coefficients)
        return Univariate([_plus(a, b) if a and b else a or b for a, b in pairs])

    def __mul__(self, other: Univariate) -> Univariate:
        terms: list[list[Term]] = [[] for _ in range(len(self.coefficients) + len(other.coefficients) - 1)]
        for i, a in enumerate(self.coefficients):
            for j, b in enumerate(other.coefficients):
                terms[i + j].append(_times(a, b))
        return Univariate([reduce(_plus, products) for products in terms])

    def at(self, x: Term) -> Term:
        return reduce(lambda value, c: _plus(_times(value, x), c), reversed(self.coefficients))


Summand = Callable[..., Univariate]
# A round's terms, from the tables' lines and the other operands' elements. It reads nothing else that may change.
Sums = Callable[[list[Univariate], list[Term]], Sequence[Term]]


def summand_of(polynomial: Polynomial, names: Sequence[str], field: DType) -> Summand:
    """By Horner's rule on the commonest variable, which finds e * (a * b + c) again in its terms."""

    def number(value: int) -> Univariate:
        return Univariate([Term("const", BIT if field.is_binary_field else field, (), value % field.characteristic)])

    def evaluate(terms: Polynomial, values: dict[str, Univariate]) -> Univariate:
        counts = Counter(name for variables, _ in terms for name in dict.fromkeys(variables))
        if not counts:
            return number(sum(factor for _, factor in terms))
        name = counts.most_common(1)[0][0]
        inside = [([*v[: v.index(name)], *v[v.index(name) + 1 :]], factor) for v, factor in terms if name in v]
        outside = [(variables, factor) for variables, factor in terms if name not in variables]
        product = values[name] if inside == [([], 1)] else values[name] * evaluate(inside, values)
        return product + evaluate(outside, values) if outside else product

    return lambda *values: evaluate(polynomial, dict(zip(names, values, strict=True)))


class Reduced(NamedTuple):
    """The sum of the summand over the folded `tables` must be `claim`. Only the prover can compute secret tables."""

    point: View
    claim: View
    tables: Sequence[View]


def _line(low: Term, high: Term) -> Univariate:
    return Univariate([low, high - low])


def _pairs(values: Sequence[Term]) -> list[Univariate]:
    return [_line(low, high) for low, high in zip(values[::2], values[1::2], strict=True)]


def halves_of(views: Sequence[View]) -> list[View]:
    """The even and the odd entries of each."""
    return [layout.blocks(view, 2).at(side, 1) for view in views for side in (0, 1)]


def fold_and_sum(
    halves: Sequence[View], challenge: View | None, others: Sequence[View], sums: Sums, field: DType
) -> tuple[Sequence[View], View]:
    """In one pass, fold the tables by the last round's challenge and sum this round's terms.

    The tables come and go as their even and odd entries. `sums` gets the line through each pair of those, and the
    elements of `others`, which are not folded.
    """
    views = list(halves)
    if challenge:
        quarters = halves_of(halves)  # of each table, the entries 0, 2, 1 and 3 of each four
        views = [challenge, *(quarters[at + k] for at in range(0, len(quarters), 4) for k in (0, 2, 1, 3))]
    views = [*others, *views]
    formula = Reusable(_round, (sums, tuple(view.dtype for view in views), len(others), bool(challenge), field))
    stored, summed = stored_and_summed(formula, [algebra.loadable(view) for view in views])
    return stored or halves, summed


def _round(sums: Sums, types: Sequence[DType], others: int, folds: bool, field: DType, *loads: Term) -> StoredAndSummed:
    """Bits stay as they are, and integers go into the field."""
    terms = [x if dtype is BIT else algebra.embedded(x, dtype, field) for x, dtype in zip(loads, types, strict=True)]
    fixed, entries = terms[:others], terms[others:]
    folded: list[Term] = []
    if folds:
        entries = folded = [line.at(entries[0]) for line in _pairs(entries[1:])]
    return folded, [term.to(field) for term in sums(_pairs(entries), fixed)]


def last_fold(halves: Sequence[View], challenge: View) -> list[View]:
    field = challenge.dtype
    sides = [algebra.embed(half, field) for half in halves]
    pairs = zip(sides[::2], sides[1::2], strict=True)
    return [mapped(Reusable(_line_at), field, challenge, low, high) for low, high in pairs]


def _line_at(r: Term, low: Term, high: Term) -> Term:
    return _line(low, high).at(r)


def _polynomial_at(r: Term, *coefficients: Term) -> Term:
    return Univariate(coefficients).at(r)


@dataclass(frozen=True)
class _RoundPolynomial:
    """Equal for equal summands, so that their rounds are traced once."""

    summand: Summand

    def __call__(self, lines: list[Univariate], constants: list[Term]) -> Sequence[Term]:
        return self.summand(*lines, *(Univariate([constant]) for constant in constants)).coefficients


def sumcheck_round(channel: Channel, claim: View, coefficients: View, grinding: int = 0) -> tuple[View, View]:
    """Sends a round's polynomial. Gives the challenge and the next claim."""
    field, sent = claim.dtype, channel.send(coefficients)
    channel.check(
        algebra.add(algebra.total(sent), sent.at(0)),
        claim,
        "sumcheck",
        "the round's polynomial does not sum to the claim",
    )
    channel.note_security(log2(field.order / max(sent.size - 1, 1)))
    channel.grind(grinding)
    challenge = channel.challenge(field)
    return challenge, mapped(Reusable(_polynomial_at), field, challenge, *map(sent.at, range(sent.size)))


def sumcheck(
    channel: Channel,
    claim: View,
    tables: Sequence[View],
    summand: Summand,
    rounds: int,
    scalars: Sequence[View] = (),
    *,
    grinding: int = 0,
    first_round: int = 0,
) -> Reduced:
    """Reduce "the summand sums to `claim` over these vectors" by fixing their lowest variables.

    The summand takes the tables and then the `scalars`, which add nothing to its degree. Each round sends
    coefficients, since 0, 1 and 2 are not distinct in characteristic 2, and then `grinding` bits of work.
    """
    field = claim.dtype
    if not rounds:
        return Reduced(constant(field, [0], b""), claim, [algebra.embed(table, field) for table in tables])

    coefficients_of = _RoundPolynomial(summand)
    halves: Sequence[View] = halves_of(tables)
    challenges: list[View] = []
    for number in range(first_round, first_round + rounds):
        with scope(f"round{number}"):
            halves, coefficients = fold_and_sum(
                halves, challenges[-1] if challenges else None, scalars, coefficients_of, field
            )
            challenge, claim = sumcheck_round(channel, claim, coefficients, grinding)
            challenges.append(challenge)
    return Reduced(layout.stack(challenges), claim, last_fold(halves, challenges[-1]))


def eq_round(channel: Channel, claim: View, z: View, inverse: View, h0: View, h2: View) -> tuple[View, View]:
    """A round of degree 2 whose eq factor, at the coordinate z, stays outside. Gives the challenge and the next claim.

    The polynomial h must have h0 + z (h1 + h2) = claim. So h1 and h2 are sent, and the verifier solves for h0. Only
    the prover needs z's `inverse`.
    """
    field = z.dtype
    h1 = mapped(Reusable(_solved_for_h1), field, claim, h0, h2, inverse)
    sent = channel.send(layout.stack([h1, h2]))
    channel.note_security(log2(field.order / 2))
    r = channel.challenge(field)
    return r, mapped(Reusable(_next_claim), field, claim, z, r, sent.at(0), sent.at(1))


def _solved_for_h1(claim: Term, h0: Term, h2: Term, inverse: Term) -> Term:
    return (claim - h0) * inverse - h2


def _next_claim(claim: Term, z: Term, r: Term, h1: Term, h2: Term) -> Term:
    return claim - z * (h1 + h2) + r * (h1 + r * h2)


def sumcheck_under_eq(
    channel: Channel,
    claim: View,
    point: View,
    tables: Sequence[View],
    sums: Sums,
    rounds: int,
    outer: View | None = None,
) -> Reduced:
    """`sumcheck` for a quadratic summand times `eq_table(point)`, after Gruen (ePrint 2024/108).

    The eq factor stays outside each round's polynomial, and so outside the last claim for the coordinates that were
    fixed. `sums` gives the summand's constant and quadratic coefficient, each times its one further term. Where the
    tables are longer than the eq table, `outer` weighs the rest of the index.
    """
    if not rounds:
        return Reduced(point.slice(0, 0), claim, tables)
    halves: Sequence[View] = halves_of(tables)
    weights, inverses = eq_table(point.slice(1, point.size)), algebra.inv(point)
    if outer:
        weights = outer_product(outer, weights)
    challenges: list[View] = []
    for j in range(rounds):
        if j:
            weights = algebra.add(*halves_of([weights]))
        halves, summed = fold_and_sum(halves, challenges[-1] if j else None, [weights], sums, point.dtype)
        challenge, claim = eq_round(channel, claim, point.at(j), inverses.at(j), summed.at(0), summed.at(1))
        challenges.append(challenge)
    return Reduced(layout.stack(challenges), claim, last_fold(halves, challenges[-1]))
