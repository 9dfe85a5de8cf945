"""Arithmetic on values of one limb, modulo any number below 2^31. The spare bit holds a sum's carry."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..common.parameters import word_divisor


def add(a: Array, b: Array, modulus: int) -> Array:
    # Of the two candidates, the wrong one is too large or has wrapped around.
    return jnp.minimum(a + b, a + b - np.uint32(modulus))


def subtract(a: Array, b: Array, modulus: int) -> Array:
    return jnp.minimum(a - b, a - b + np.uint32(modulus))


def multiply(a: Array, b: Array, modulus: int) -> Array:
    """Barrett's reduction, as algorithm 4 of Möller and Granlund, "Improved division by invariant integers" (2011).

    It divides by the modulus shifted up to the top of the word. Three products, and no Montgomery form to leave.
    """
    shift, *constants = word_divisor(modulus)
    divisor, reciprocal = map(np.uint32, constants)
    low, high = (a << shift) * b, lax.mulhi(a << shift, b)
    fraction = high * reciprocal + low
    quotient = lax.mulhi(high, jnp.full_like(high, reciprocal)) + high + (fraction < low) + 1
    remainder = low - quotient * divisor
    remainder = jnp.where(remainder > fraction, remainder + divisor, remainder)
    return jnp.minimum(remainder, remainder - divisor) >> shift
