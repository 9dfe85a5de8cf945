"""The shader library of any prime field, written from its modulus. The width of an element tells the class of field."""

from functools import cache
from string import Template
from typing import NamedTuple

from ...engine.types.dtypes import DType
from ..common.parameters import word_divisor
from . import montgomery
from .cost import Cost
from .source import coefficient_of, shader_file


class Library(NamedTuple):
    """`sources` declare `<prefix>_add`, `_sub`, `_mul` and `_inv`, on canonical elements as they are stored.

    Libraries may have a source in common, which a shader must hold only once.
    """

    prefix: str
    sources: tuple[str, ...]
    sum_cost: Cost
    product_cost: Cost
    inverse_cost: Cost


@cache
def library(field: DType) -> Library:
    """An extension's is that of its base."""
    prime = field.coefficient_type
    prefix = f"mod_{prime.modulus:x}"
    if prime.bit_width == 32:
        return _word_library(prefix, prime.modulus)
    if prime.bit_width == 64:
        return Library(
            "goldilocks",
            (shader_file("goldilocks"),),
            sum_cost=Cost(code=20, operations=20),
            product_cost=Cost(code=150, operations=150),
            inverse_cost=Cost(code=300, operations=63 * 300, iterations=64),
        )
    return _wide_library(montgomery.Field(prefix, prime.modulus))


def _word_library(prefix: str, modulus: int) -> Library:
    source = Template(shader_file("word_prime")).substitute(
        word_divisor(modulus)._asdict(), field=prefix, modulus=modulus
    )
    return Library(
        prefix,
        (shader_file("high_product"), source),
        sum_cost=Cost(code=4, operations=4),
        product_cost=Cost(code=45, operations=45),
        inverse_cost=Cost(code=100, operations=31 * 100, iterations=32),
    )


def _wide_library(field: montgomery.Field) -> Library:
    def products(count: int, call_sites: int) -> Cost:
        """Each is a turn of a loop, and each call site has a loop to end."""
        iterations = count * (field.product_iterations + 1) + call_sites
        return Cost(code=700 * call_sites, operations=count * field.product_operations, iterations=iterations)

    return Library(
        field.name,
        (shader_file("carry"), field.source),
        sum_cost=Cost(code=120, operations=120),
        product_cost=products(2, call_sites=1),
        inverse_cost=products(field.inverse_steps + 2, call_sites=2),
    )


def sum_of(field: DType, a: str, b: str) -> str:
    """For two stored elements of a prime field or an extension."""
    add = f"{library(field).prefix}_add"
    if not field.base:
        return f"{add}({a}, {b})"
    sums = (f"{add}({coefficient_of(field, a, i)}, {coefficient_of(field, b, i)})" for i in range(field.degree))
    return f"vec4u({', '.join(sums)})"
