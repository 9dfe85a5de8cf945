"""Stating that a lattice commitment rests on the SIS problem, and estimating how hard that is."""

from math import e, inf, log2, pi, sqrt

from ..engine.base.errors import Fault
from ..engine.language.op import Attribute, Typing, known
from ..engine.types.descriptor import Descriptor
from ..engine.types.symbolic import Dim
from .forms import like
from .registry import op
from .ring import GROUP
from .rules import expect

# Sieving in dimension b takes 2^(0.292 b) steps (Becker, Ducas, Gama and Laarhoven, 2016).
_BITS_PER_DIMENSION = 0.292
# Below this, the formula for the root Hermite factor does not hold, and reduction is a matter of seconds.
_LEAST_BLOCK = 50
_MOST_SECURITY = 256


def root_hermite_factor(block: int) -> float:
    """What BKZ reaches with this block size (Chen, 2013)."""
    return float((block / (2 * pi * e) * (pi * block) ** (1 / block)) ** (1 / (2 * (block - 1))))


def collision_bits(equations: int, unknowns: float, modulus_bits: float, bound_bits: int) -> float:
    """log2 of the work to find a solution of A z = 0 with entries below 2^bound_bits, by the core-SVP model.

    On d of the unknowns, BKZ finds a solution of length delta^d q^(equations / d) (Micciancio and Regev, 2009). Any
    that is no longer than a corner of the allowed box counts, which favours the attacker.
    """
    block = _LEAST_BLOCK
    while _BITS_PER_DIMENSION * block <= _MOST_SECURITY:
        log_delta = log2(root_hermite_factor(block))
        dimension = min(unknowns, sqrt(equations * modulus_bits / log_delta))
        log_length = min(dimension * log_delta + equations * modulus_bits / dimension, modulus_bits)
        if log_length <= bound_bits + log2(dimension) / 2:
            return _BITS_PER_DIMENSION * block
        block += 1
    return inf


@op(
    GROUP,
    bound_bits=Attribute("integer", "Each coefficient that the matrix multiplies is below 2^`bound_bits`."),
    security=Attribute("integer", f"The bits below which to warn; at most {_MOST_SECURITY}."),
)
def assume_sis(typing: Typing, matrix: Descriptor, *, bound_bits: Dim, security: Dim = 100) -> Descriptor:
    """The matrix itself, `[rows, columns, n]`, with a warning if its Module-SIS problem is easy.

    Two small vectors with one product are then easy to find, so a commitment by this matrix does not bind. The estimate
    is the core-SVP cost of lattice reduction: 2^(0.292 b) for the least block size b with which BKZ finds a short
    enough solution. It knows no other attack, so silence is no proof of security.
    """
    is_ring_matrix = len(matrix.extents) == 3 and bool(matrix.dtype.modulus)
    expect(is_ring_matrix, "matrix", "a prime field's [rows, columns, n]", matrix)
    expect(known(bound_bits) >= 1, "bound_bits", "at least 1", bound_bits)
    expect(1 <= known(security) <= _MOST_SECURITY, "security", f"1 to {_MOST_SECURITY}", security)
    rows, columns, n = matrix.extents
    if isinstance(rows, int) and isinstance(n, int) and n and columns != 0:
        unknowns = columns * n if isinstance(columns, int) else inf
        if warning := _weakness(rows, unknowns, n, log2(matrix.dtype.modulus), known(bound_bits), known(security)):
            typing.warnings.append(warning)
    return like(matrix, matrix.extents)


assume_sis.expansion(lambda _, matrix, **__: matrix)
assume_sis.is_remark = True


def _weakness(rows: int, unknowns: float, n: int, modulus_bits: float, bound_bits: int, security: int) -> Fault | None:
    hint = "take a larger n, more rows or smaller coefficients"
    if rows == 0:
        return Fault("a matrix with no rows binds nothing", hint=hint)
    sizes = f"with n = {n}, {rows} rows and coefficients of {bound_bits} bits"
    at_worst = collision_bits(rows * n, inf, modulus_bits, bound_bits)
    if at_worst >= security:
        return None
    bits = collision_bits(rows * n, unknowns, modulus_bits, bound_bits)
    if rows * n < unknowns < inf and bits < security:
        return Fault(
            f"collisions are easy to find {sizes}: at most about 2^{bits:.0f} steps of lattice reduction", hint=hint
        )
    work = f"at most about 2^{at_worst:.0f} steps of lattice reduction"
    return Fault(
        f"collisions are easy to find {sizes}, once the matrix is wide enough to compress well: {work}", hint=hint
    )
