"""Sums that run over many tiles. Each slot keeps a total of its own, and a row's are joined once, at the end."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ...engine.types.dtypes import DType
from ..common.parameters import is_modular
from . import primes
from .access import constant
from .blocks import Words, block, block_in_place, words


class RowSums:
    """A sum for each row of a tile, whose `columns` are a power of two."""

    def __init__(self, dtype: DType, rows: int, columns: int) -> None:
        self._dtype, self._columns = dtype, columns
        self._is_modular = is_modular(dtype)
        self._totals = constant(0, dtype.bit_width, rows * columns)

    def add(self, terms: Array, filled: int) -> None:
        """Only the first `filled` columns count."""
        layout = words(self._columns, filled)
        if self._is_modular:
            self._totals = primes.add(self._totals, _without_junk(terms, layout), field=self._dtype)
        else:
            self._totals = _accumulate(self._totals, terms, layout)

    def joined(self) -> Array:
        """A tile with the sums in its first slots."""
        totals = self._totals
        if not self._is_modular:
            return totals if self._columns == 1 else _sum_rows(totals, columns=self._columns)
        for _ in range(self._columns.bit_length() - 1):
            totals = primes.add(*_neighbours(totals), field=self._dtype)
        return totals


@block_in_place
def _accumulate(totals: Array, terms: Array, layout: Words) -> Array:
    return totals ^ _masked(terms, layout)


@block
def _without_junk(terms: Array, layout: Words) -> Array:
    return _masked(terms, layout)


def _masked(terms: Array, layout: Words) -> Array:
    columns, filled = layout
    is_term = (lax.iota(np.uint32, len(terms)) & (columns - 1)) < filled
    return jnp.where(is_term[:, None], terms, 0)


@block
def _neighbours(terms: Array) -> tuple[Array, Array]:
    """The even and the odd slots, each padded to a whole tile. Their sum has rows of half as many columns."""
    even, odd = (jnp.pad(terms[start::2], ((0, len(terms) // 2), (0, 0))) for start in (0, 1))
    return even, odd


@block
def _sum_rows(terms: Array, *, columns: int) -> Array:
    """The sums come padded to a whole tile, which `store` already has an executable for."""
    sums = jnp.bitwise_xor.reduce(terms.reshape(-1, columns, terms.shape[1]), axis=1)
    return jnp.pad(sums, ((0, len(terms) - len(sums)), (0, 0)))
