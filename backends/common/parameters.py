"""What the GPU backends work out of a type before they write a kernel for it."""

from typing import NamedTuple

from ...engine.graph.primitives import Msm
from ...engine.types.dtypes import DType


def is_modular(dtype: DType) -> bool:
    """Whether it is a prime field or an extension. Any other type is summed by XOR."""
    return dtype.characteristic > 2


class WordDivisor(NamedTuple):
    """For algorithm 4 of Möller and Granlund, "Improved division by invariant integers" (2011).

    `divisor` is the modulus, moved up by `shift` to the top of a 32-bit word.
    """

    shift: int
    divisor: int
    reciprocal: int


def word_divisor(modulus: int) -> WordDivisor:
    shift = 32 - modulus.bit_length()
    divisor = modulus << shift
    return WordDivisor(shift, divisor, (2**64 - 1) // divisor - 2**32)


def signed_bits(scalar_type: DType, msm: Msm) -> int:
    """The bits of a scalar with its sign, so that no carry leaves the top digit.

    The upper half of a field counts as negative, which frees a bit for the sign.
    """
    if scalar_type.modulus:
        return scalar_type.modulus.bit_length()
    return scalar_type.bit_width if msm.signed else scalar_type.bit_width + 1
