"""Tensor descriptors, after the Hurray format's."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from math import prod

from ..base.errors import InputError
from . import dtypes, symbolic
from .dtypes import ALIGNMENT, MAX_RANK, MAX_SIZE, DType
from .hurray.cursor import require
from .hurray.elements import TAGS, limb_form
from .hurray.layouts import Linear
from .hurray.record import DEVICES, DYNAMIC, Handle, Record
from .hurray.schemes import INT32, NO_BUFFER, Scheme
from .hurray.validation import parse, validated
from .symbolic import Dim

FORMS = ("coefficients", "ntt")


@dataclass(frozen=True, init=False, repr=False)
class Descriptor:
    """What is known of a tensor without its data. An extent is a number, a dimension's name, or None if unknown."""

    dtype: DType
    extents: tuple[Dim, ...]
    layout: str
    form: str
    # Whether a ring element carries the twist; None where it may or may not, as for data that is declared in ntt form.
    twisted: bool | None
    device: str
    alignment: int
    quantization: Scheme | None
    # Every field of the Hurray descriptor that this one was decoded from, if it was.
    record: Record | None = field(compare=False)

    def __init__(
        self,
        dtype: DType | str,
        shape: Iterable[Dim | str | None],
        *,
        form: str = "coefficients",
        twisted: bool | None = None,
        device: str = "cpu",
        alignment: int = ALIGNMENT,
        quantization: Scheme | None = None,
        record: Record | None = None,
    ) -> None:
        extents = tuple(symbolic.symbol(e or "?") if e is None or isinstance(e, str) else e for e in shape)
        layout = record.layout_name if record else "row_major"
        fields = {"dtype": dtypes.dtype(dtype), "extents": extents, "layout": layout, "form": form, "record": record}
        self.__dict__.update(fields, twisted=twisted, device=device, alignment=alignment, quantization=quantization)
        if len(extents) > MAX_RANK:
            raise InputError(f"a tensor has at most {MAX_RANK} axes, not {len(extents)}")
        if any(isinstance(extent, int) and not 0 <= extent <= MAX_SIZE for extent in extents):
            raise InputError(f"an extent of {self} is negative or does not fit in 64 bits")
        if isinstance(count := self.count, int):
            self.dtype.buffer_size(count)

    def __repr__(self) -> str:
        text = f"{self.dtype}{list(self.extents)}"
        if self.twisted:
            text += ", twisted"
        if self.form == "ntt":
            text += ", in ntt form"
        return text

    @property
    def shape(self) -> tuple[int | None, ...]:
        """None stands for an extent that the data will decide."""
        return tuple(extent if isinstance(extent, int) else None for extent in self.extents)

    @property
    def dims(self) -> tuple[str | None, ...]:
        """The name of each extent that the data will decide, or its expression."""
        return tuple(None if isinstance(extent, int) else str(extent) for extent in self.extents)

    @property
    def rank(self) -> int:
        return len(self.extents)

    @property
    def count(self) -> Dim:
        return symbolic.product(self.extents)

    @property
    def nbytes(self) -> int | None:
        return self.dtype.buffer_size(count) if isinstance(count := self.count, int) else None

    def to_bytes(self) -> bytes:
        """In Hurray's encoding, where a field type is its limbs."""
        return recorded(self).encode()

    @staticmethod
    def from_bytes(data: bytes | bytearray | memoryview) -> Descriptor:
        """From Hurray's encoding. One that breaks any rule of the format is an InputError."""
        return described(parse(bytes(data)))


def declared_descriptor(dtype: DType, shape: Iterable[Dim], form: str = FORMS[0]) -> Descriptor:
    """Of data that enters a pipeline. Coefficients start untwisted, and a transform goes with either twist."""
    return Descriptor(dtype, shape, form=form, twisted=None if form == "ntt" or not dtype.modulus else False)


def described(
    record: Record, dtype: DType | None = None, shape: tuple[int, ...] | None = None, form: str = FORMS[0]
) -> Descriptor:
    """`dtype`, `shape` and `form` are what a file's key-values make of the record."""
    handle = record.handles[0] if record.handles else Handle(0)
    return Descriptor(
        dtype or record.dtype,
        [None if extent == DYNAMIC else extent for extent in (record.shape if shape is None else shape)],
        form=form,
        device=DEVICES[handle.device] if handle.device < len(DEVICES) else f"private({handle.device:#x})",
        alignment=handle.alignment,
        quantization=record.scheme,
        record=record,
    )


def recorded(descriptor: Descriptor) -> Record:
    """The record that it was decoded from, or else that of dense row-major limbs."""
    if descriptor.record:
        return descriptor.record
    dtype, limbs = limb_form(descriptor.dtype)
    shape = (*(DYNAMIC if extent is None else extent for extent in descriptor.shape), *limbs)
    require(len(shape) <= MAX_RANK, f"{descriptor.dtype} takes one axis more as limbs, and {MAX_RANK} is the most")
    require(descriptor.device in DEVICES, f"Hurray has no device {descriptor.device!r}; it has {', '.join(DEVICES)}")
    is_sized = DYNAMIC not in shape
    sizes = [dtype.buffer_size(prod(shape)) if is_sized else 0]
    if (scheme := descriptor.quantization) and scheme.has_axis:
        has_zeros = scheme.zero_buffer != NO_BUFFER
        scheme = replace(scheme, scale_buffer=1, zero_buffer=2 if has_zeros else NO_BUFFER)
        count = scheme.parameter_count(shape) if is_sized else 0
        sizes.append(scheme.scale_type.buffer_size(count))
        if has_zeros:
            sizes.append(INT32.buffer_size(count))
    place = max(descriptor.alignment, ALIGNMENT), DEVICES.index(descriptor.device)
    handles = tuple(Handle(size, *place) for size in sizes)
    return validated(Record(TAGS[dtype], shape, Linear(), handles, scheme=scheme))
