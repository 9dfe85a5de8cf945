"""Any prime field or extension as a CUDA type, written from its modulus. The width of an element tells its class.

The type has the static functions `sum`, `difference`, `product` and `inverse`, on canonical elements. An extension's
has only `sum`.
"""

from ...engine.types.dtypes import DType
from ..common.parameters import word_divisor


def type_name(field: DType) -> str:
    return f"Extension<{type_name(field.base)}>" if field.base else f"Modulo{field.modulus:X}"


def definition(field: DType) -> str:
    """Defines `type_name(field)`. An extension needs its base's definition too."""
    name, modulus = type_name(field), field.modulus
    if field.base:
        return '#include "extension.cuh"'
    if field.bit_width == 32:
        shift, _, reciprocal = word_divisor(modulus)
        return f'#include "word_prime.cuh"\nusing {name} = WordPrime<{modulus}u, {shift}u, {reciprocal}u>;'
    if field.bit_width == 64:
        return f'#include "goldilocks.cuh"\nusing {name} = Goldilocks;'
    return f"""#include "wide_prime.cuh"
struct {name}Modulus {{
    static constexpr int bits = 256;
    PROOFLOOM_FUNCTION constexpr Natural<bits> value() {{ return from_hex<bits>("{modulus:064x}"); }}
}};
using {name} = WidePrime<{name}Modulus>;"""
