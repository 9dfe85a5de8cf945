"""The verifier of proofs with zero knowledge, after docs/hiding-format.md.

The hidden checks are evaluated at one point, which comes at the proof's end. So it reads a proof twice: first to find
that point, and then with the point in place of the pads.
"""

from collections import defaultdict
from fractions import Fraction
from functools import cache
from itertools import count
from typing import NamedTuple

from .. import curve
from ..field import apply_linear
from ..hashing import leaf, sha256
from ..statement import log2
from .code import Stack, rows_at
from .fields import BLS, GHASH, Field
from .party import Committed
from .verifier import Opened, Verifier

COMMITMENT_RATE, FRESH_RATE = Fraction(9, 16), Fraction(1, 3)


@cache
def queries(rate, bits):
    return next(q for q in count() if ((1 + rate) / 2) ** q * 2**bits <= 1)


class Masked(NamedTuple):
    """A masked code, with what a level has. `width` counts a random lane too."""

    index: int
    field: Field
    k: int
    width: int
    dimension: int
    most_rate: Fraction
    security: int
    work: int

    round_work = 0

    @property
    def a(self):
        return log2(self.dimension)

    @property
    def depth(self):
        return next(d for d in count() if Fraction(self.dimension, 2**d) <= self.most_rate)

    @property
    def q(self):
        return queries(Fraction(self.dimension, 2**self.depth), self.security - self.work)

    @property
    def path_length(self):
        return self.depth - min(self.depth, log2(self.q))

    def point_numbers(self, positions):
        return [2**self.depth + p for p in positions] if self.field is GHASH else positions


def commitment_code(plain, openings):
    work = plain.work or 12
    q = queries(COMMITMENT_RATE, plain.security - work)
    random = q * (openings or max(16, 2**plain.a // (8 * q)))
    dimension = 2**plain.a + random
    dimension += -dimension % 2 ** max(random.bit_length() - 3, 4)
    return Masked(0, plain.field, plain.k, 1 << plain.k, dimension, COMMITMENT_RATE, plain.security, work)


class Pieces:
    """Level 1's stack, to which `join` brings a vector for each commitment."""

    def __init__(self, dimensions, random_variables):
        self.cuts = [[j for j in reversed(range(d.bit_length())) if d >> j & 1] for d in dimensions]
        self.stack = Stack([*(j for cut in self.cuts for j in cut), random_variables])

    def join(self, vectors, filler):
        pieces = []
        for cut, vector in zip(self.cuts, vectors, strict=True):
            for j in cut:
                pieces.append(vector[: 2**j])
                vector = vector[2**j :]
        return self.stack.join([*pieces, [0] * 2 ** self.stack.sizes[-1]])[: self.stack.used]


class Hiding:
    """Mixed in before a verifier. `line` has the point for each field, once a first reading has found it."""

    line = None

    def run_steps(self):
        self.is_hiding, self.security = True, self.statement.security
        self.roots, self.taken, self.differences, self.found = {}, {}, defaultdict(list), {}
        super().run_steps()
        for field in self.roots:
            self.check_pads(field)

    def take(self, field, number):
        if field not in self.roots:
            self.roots[field], self.taken[field] = self.receive(32), 0
        self.taken[field] += number
        return self.line[field][self.taken[field] - number : self.taken[field]] if self.line else [0] * number

    def hidden(self, field, number):
        if not self.is_hiding:
            return super().hidden(field, number)
        pads = self.take(field, number)
        return field.differences(self.receive_elements(field, number), pads)

    def require(self, field, left, right, name, where="", degree=1):
        if self.is_hiding:
            self.differences[field, degree].append(field.subtract(left, right))
        else:
            super().require(field, left, right, name, where)

    def check_pads(self, field):
        degrees = sorted(degree for own, degree in self.differences if own is field)
        blinders = {d: self.take(field, d - 1) for d in degrees}
        sums, sent = {}, {}
        for d in degrees:
            differences = self.differences[field, d]
            sums[d] = field.dot(differences, field.draw(self, len(differences)))
            sent[d] = self.receive_elements(field, d)
        (e,) = field.draw(self, 1)
        t = queries(FRESH_RATE, self.security)
        level = Masked(0, field, 0, 2, t + self.taken[field], FRESH_RATE, self.security, 0)
        z = self.receive_elements(field, level.dimension)
        self.check_rows(Committed("pads", field, level=level, root=self.roots[field], lanes=[1, e]), z, "pad rows")
        self.found[field] = z[t:]
        for d in degrees if self.line else ():
            value = 0
            for coefficient in reversed([sums[d], *blinders[d]]):
                value = field.add(field.multiply(value, e), coefficient)
            self.check(value == interpolated(field, [0, *sent[d]], e), "hidden checks")

    def check_rows(self, part, message, name):
        self.query(part)
        level = part.level
        table = message + [0] * (2**level.a - len(message))
        expected = [symbol for (symbol,) in rows_at(part.field, table, level.a, level.point_numbers(part.positions))]
        self.check(part.symbols == expected, name, part.name)

    # Ligerito.

    def commit(self, c, commitment):
        if commitment.scheme == "hyrax":
            points = super().commit(c, commitment)
            self.digests[-1] = commitment.digest(b"".join(map(curve.compress, points)), hiding=["hiding"])
            return points
        part = super().commit(c, commitment)
        part.level = commitment_code(part.level, commitment.attributes.get("openings"))
        described = ["hiding", part.level.dimension, part.level.depth]
        self.digests[-1] = commitment.digest(part.root, self.statement.profile, described)
        return part

    def leaves(self, level, rows):
        if not isinstance(level, Masked):
            return super().leaves(level, rows)
        return [sha256(leaf(row) + self.hint(16) + b"\x02") for row in rows]

    def partial_values(self, part, claims, packing, r):
        g = self.take(GHASH, 128)
        (u,), (beta,) = self.hidden(GHASH, 1), GHASH.draw(self, 1)
        s = self.receive_elements(GHASH, 128)
        self.require(GHASH, GHASH.dot(s, GHASH.eq(r)), packing.claim ^ GHASH.multiply(beta, u), "opened values")
        phi = self.switch_ring(part, claims, packing.weights, s)
        part.claim ^= GHASH.dot(g, apply_linear(phi, GHASH.scale(beta, [1 << i for i in range(128)])))

    def later_levels(self, parts):
        field, security = parts[0].field, max(part.level.security for part in parts)
        self.security = max(self.security, security)
        pieces = Pieces([part.level.dimension for part in parts], 4 + log2(queries(FRESH_RATE, security)))
        c = pieces.stack.used // 16
        is_last = self.statement.is_final(c.bit_length() - 1)
        work = 16 if self.statement.profile == "small" else 0
        level = Masked(1, field, 4, 17, c if is_last else 1 << log2(c), FRESH_RATE, security, work)
        joint = Committed("level1", field, level=level, root=self.receive(32))
        for part in parts:
            self.query(part)
        self.batch(parts, pieces, joint)
        self.fold_lanes(joint)

        (u,), (gamma,) = self.hidden(field, 1), field.draw(self, 1)
        (masked,) = self.receive_elements(field, 1)
        self.require(field, masked, field.dot([1, gamma], [joint.claim, u]), "masked sum")
        joint.claim, joint.lanes = masked, [*joint.lanes, gamma]
        if is_last:
            message = self.receive_elements(field, c)
            self.check_rows(joint, message, "final rows")
            self.check(masked == field.dot(message, joint.weights), "final sum", joint.name)
        else:
            self.is_hiding = False
            super().later_levels([joint])
            self.is_hiding = True

    # Hyrax.

    def open_hyrax(self, group):
        asked = (self.statement.commitments[c].attributes.get("security", 0) for c in group)
        self.security = max(self.security, *asked)
        super().open_hyrax(group)

    def inner_product(self, p, b, value):
        (d,), (u,), (gamma,) = self.receive_points(1), self.hidden(BLS, 1), BLS.draw(self, 1)
        (masked,) = self.receive_elements(BLS, 1)
        self.require(BLS, masked, BLS.dot([1, gamma], [value, u]), "masked value")
        (blinder,) = self.receive_elements(BLS, 1)
        h = curve.hashed(0, b"PROOFLOOM-V2-HYRAX-H")
        super().inner_product(curve.msm([1, gamma, BLS.subtract(0, blinder)], [p, d, h]), b, masked)


def interpolated(field, values, x):
    """At x, the polynomial with these values at 0, 1, and so on."""
    result = 0
    for i, term in enumerate(values):
        divisor = 1
        for j in set(range(len(values))) - {i}:
            term, divisor = field.multiply(term, field.subtract(x, j)), field.multiply(divisor, field.subtract(i, j))
        result = field.add(result, field.divide(term, divisor))
    return result


class HidingVerifier(Hiding, Verifier):
    pass


def twice(make):
    """`make` gives a new verifier. This is the second, which has accepted."""
    first, second = make(), make()
    first.run()
    second.line = first.found
    second.run()
    return second


def verify(statement, proof, without=()):
    checked = twice(lambda: HidingVerifier(statement, proof, without))
    return Opened(checked.digests, checked.points, checked.values)
