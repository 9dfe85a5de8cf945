"""Element types: Hurray's, and the fields."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from functools import cached_property

from ..base.arrays import Bytes as Bytes
from ..base.errors import InputError, unknown_name

MAX_RANK = 64
MAX_SIZE = 2**64 - 1
ALIGNMENT = 64


class Kind(Enum):
    BOOL = "bool"
    UNSIGNED = "unsigned"
    SIGNED = "signed"
    FLOAT = "float"
    COMPLEX = "complex"
    BINARY_FIELD = "binary field"
    PRIME_FIELD = "prime field"
    EXTENSION_FIELD = "extension field"
    POINT = "point"


@dataclass(frozen=True, repr=False)
class DType:
    """An element type. Get one from `proofloom.dtype(name)`."""

    name: str
    bit_width: int
    kind: Kind
    # The order of a prime field; 0 for any other type.
    modulus: int = 0
    # Generates the multiplicative group of a prime field.
    generator: int = 0
    # An extension is its base field with a root of x^degree = nonresidue. An element is its coefficients, lowest first.
    base: DType | None = None
    nonresidue: int = 0

    def __repr__(self) -> str:
        return self.name

    def __hash__(self) -> int:
        return hash(self.name)

    def buffer_size(self, count: int) -> int:
        """The bytes that `count` packed elements take."""
        size = 3 * -(-count // 4) if self.bit_width == 6 else -(-count * self.bit_width // 8)
        if not 0 <= count <= MAX_SIZE or size > MAX_SIZE:
            raise InputError(f"the size of {count} elements of {self} does not fit in 64 bits")
        return size

    @property
    def is_integer(self) -> bool:
        return self.kind in (Kind.UNSIGNED, Kind.SIGNED)

    @cached_property
    def is_binary_field(self) -> bool:
        return self.kind is Kind.BINARY_FIELD

    @cached_property
    def is_field(self) -> bool:
        return self.kind in (Kind.BINARY_FIELD, Kind.PRIME_FIELD, Kind.EXTENSION_FIELD)

    @property
    def degree(self) -> int:
        """The coefficients in an element of an extension; 1 for any other type."""
        return self.bit_width // self.base.bit_width if self.base else 1

    @property
    def coefficient_type(self) -> DType:
        """An extension's base field; any other type itself."""
        return self.base or self

    @property
    def characteristic(self) -> int:
        """Of a field; 0 for any other type."""
        return 2 if self.is_binary_field else self.coefficient_type.modulus

    @property
    def order(self) -> int:
        """The number of elements."""
        prime = self.coefficient_type.modulus
        return int(prime**self.degree) if prime else 1 << self.bit_width

    @property
    def is_inexact(self) -> bool:
        return self.kind in (Kind.FLOAT, Kind.COMPLEX)

    @property
    def bounds(self) -> tuple[int, int]:
        """The least and the greatest integer that stands for an element of an integer type or a field."""
        if self.modulus:
            return 0, self.modulus - 1
        low = -(1 << self.bit_width - 1) if self.kind is Kind.SIGNED else 0
        return low, low + (1 << self.bit_width) - 1


_WIDTHS = {
    Kind.BOOL: {"bool": 1},
    Kind.UNSIGNED: {f"uint{width}": width for width in (2, 4, 8, 16, 32, 64)},
    Kind.SIGNED: {f"int{width}": width for width in (2, 4, 8, 16, 32, 64)},
    Kind.FLOAT: {
        "float4_e2m1": 4,
        "float6_e2m3": 6,
        "float6_e3m2": 6,
        "float8_e4m3": 8,
        "float8_e5m2": 8,
        "float8_e8m0": 8,
        "float16": 16,
        "bfloat16": 16,
        "float32": 32,
        "float64": 64,
        "float128": 128,
    },
    Kind.COMPLEX: {"complex64": 64, "complex128": 128},
    Kind.BINARY_FIELD: {**{f"binary_field_t{level}": 1 << level for level in (0, 5, 6, 7)}, "binary_field_ghash": 128},
    Kind.POINT: {"bls12_381_g1": 384},
}
DTYPES = {name: DType(name, width, kind) for kind, widths in _WIDTHS.items() for name, width in widths.items()}

GOLDILOCKS_MODULUS = 2**64 - 2**32 + 1


def prime_field(name: str, modulus: int, generator: int) -> DType:
    """The width of an element tells the field's class, and a backend has one family of kernels for each.

    The classes are the primes below 2^31, Goldilocks, and any other odd modulus of up to 256 bits.
    """
    if modulus % 2 == 0 or not 3 <= modulus < 2**256:
        raise ValueError(f"the modulus of {name} must be odd and below 2^256")
    width = 32 if modulus < 2**31 else 64 if modulus == GOLDILOCKS_MODULUS else 256
    return DType(name, width, Kind.PRIME_FIELD, modulus, generator)


def extension_field(name: str, base: DType, *, degree: int, nonresidue: int) -> DType:
    """`base` with x^degree = nonresidue. Backends move such elements as 128-bit words."""
    if degree * base.bit_width != 128:
        raise ValueError(f"an element of {name} must take 128 bits")
    # The degree is 2 or 4. With these two conditions the polynomial is irreducible.
    if (base.modulus - 1) % degree or pow(nonresidue, (base.modulus - 1) // 2, base.modulus) != base.modulus - 1:
        raise ValueError(f"{name} needs a modulus of 1 modulo {degree}, and a nonresidue that is no square")
    return DType(name, 128, Kind.EXTENSION_FIELD, base=base, nonresidue=nonresidue)


def declare(field: DType) -> DType:
    """Make it a type that pipelines can name."""
    DTYPES[field.name] = field
    return field


GOLDILOCKS = declare(prime_field("goldilocks", GOLDILOCKS_MODULUS, generator=7))
GOLDILOCKS_EXT2 = declare(extension_field("goldilocks_ext2", GOLDILOCKS, degree=2, nonresidue=7))
FR = declare(
    prime_field("bls12_381_fr", 0x73EDA753299D7D483339D80809A1D80553BDA402FFFE5BFEFFFFFFFF00000001, generator=7)
)
declare(prime_field("bn254_fr", 0x30644E72E131A029B85045B68181585D2833E84879B9709143E1F593F0000001, generator=5))
declare(prime_field("koalabear", 2**31 - 2**24 + 1, generator=3))
declare(extension_field("koalabear_ext4", DTYPES["koalabear"], degree=4, nonresidue=3))
declare(prime_field("babybear", 2**31 - 2**27 + 1, generator=31))
declare(extension_field("babybear_ext4", DTYPES["babybear"], degree=4, nonresidue=11))


def extension_of(field: DType) -> DType:
    """The extension that is declared over a field, or else the field itself."""
    return next((other for other in DTYPES.values() if other.base is field), field)


def two_adicity(field: DType) -> int:
    """A prime field has roots of unity of order 2^this, and of no higher power of two."""
    return ((field.modulus - 1) & (1 - field.modulus)).bit_length() - 1


def root_of_unity(field: DType, order: int) -> int:
    return pow(field.generator, (field.modulus - 1) // order, field.modulus)


def dtype(name: str | DType) -> DType:
    """The element type of that name."""
    if isinstance(name, DType):
        return name
    text = getattr(name, "__name__", str(name))  # NumPy's types have the same names
    if text not in DTYPES:
        raise unknown_name("type", text, DTYPES)
    return DTYPES[text]


def limb_count(dtype: DType) -> int:
    """The length of the trailing axis that stands for an element in NumPy, or 0 if it needs none.

    A point's limbs are its 48 compressed bytes, an extension's its coefficients, and any other's are `uint64`.
    """
    if dtype.base:
        return dtype.degree
    if dtype.bit_width <= 64 or dtype.kind is Kind.COMPLEX:
        return 0
    return dtype.bit_width // (8 if dtype.kind is Kind.POINT else 64)


BIT, T5, T6, T7 = (DTYPES[f"binary_field_t{level}"] for level in (0, 5, 6, 7))
GHASH = DTYPES["binary_field_ghash"]
UINT8, UINT16, UINT32, UINT64 = (DTYPES[f"uint{width}"] for width in (8, 16, 32, 64))

G1 = DTYPES["bls12_381_g1"]

# The order of the field over which BLS12-381's curve, y^2 = x^3 + 4, lies.
CURVE_MODULUS = 0x1A0111EA397FE69A4B1BA7B6434BACD764774B84F38512BF6730D2A0F6B0F6241EABFFFEB153FFFFB9FEFFFFFFFFAAAB
# A G1 point inside a graph: x and then y, 48 little-endian bytes each, below the modulus. The identity is all zeros.
AFFINE = DType("bls12_381_g1_affine", 768, Kind.POINT)

# A loop sees only fields and these. Every other type travels as the carrier of its width.
CARRIERS = {1: BIT, 8: UINT8, 16: UINT16, 32: UINT32, 64: UINT64, 128: GHASH}


def kernel_types() -> list[DType]:
    """Every type that a loop may see."""
    return [dtype for dtype in DTYPES.values() if dtype.is_field or dtype in CARRIERS.values()]
