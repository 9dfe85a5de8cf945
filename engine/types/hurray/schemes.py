"""The five quantization schemes, as a descriptor states them."""

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..dtypes import DTYPES, DType
from .cursor import Cursor, require
from .elements import TAGS, TYPES

NO_BUFFER = 0xFFFFFFFF
FLOAT32, INT32, E8M0 = DTYPES["float32"], DTYPES["int32"], DTYPES["float8_e8m0"]

_NARROW = ("int2", "uint2", "int4", "uint4", "int8", "uint8")
_AFFINE = (*_NARROW, "int16", "uint16", "int32", "uint32")
# In the order of their tags, from 1.
_STORED_TYPES = {
    "per_tensor": _AFFINE,
    "per_channel": _AFFINE,
    "per_block": _NARROW,
    "nf4": ("uint4",),
    "mxfp": ("float8_e4m3", "float8_e5m2", "float4_e2m1", "float6_e2m3", "float6_e3m2", "int4", "int8"),
}
_NAMES = tuple(_STORED_TYPES)
_LEAST_BLOCK = {"per_block": 2, "nf4": 8, "mxfp": 16}
_LARGEST_MXFP_BLOCK = 2048


@dataclass(frozen=True)
class Scheme:
    """Only `per_tensor` has its `scale` and `zero_point` here. The others name the buffers that hold theirs."""

    name: str
    axis: int = 0
    block: int = 0
    scale_type: DType = FLOAT32
    scale: float = 1.0
    zero_point: int = 0
    scale_buffer: int = NO_BUFFER
    zero_buffer: int = NO_BUFFER
    padding: bytes = field(default=b"", repr=False)

    def __str__(self) -> str:
        text = self.name
        if self.has_axis:
            text += f", axis {self.axis}"
        if self.block:
            text += f", blocks of {self.block}"
        return text

    @property
    def has_axis(self) -> bool:
        return self.name != "per_tensor"

    @property
    def is_affine(self) -> bool:
        return self.name not in ("nf4", "mxfp")

    @property
    def is_symmetric(self) -> bool:
        return self.is_affine and self.has_axis and self.zero_buffer == NO_BUFFER

    @classmethod
    def decode(cls, payload: bytes) -> "Scheme":
        cursor = Cursor(payload, "the quantization section")
        tag, version, flags = cursor.fields("BBH")
        require(1 <= tag <= len(_NAMES), f"unknown quantization scheme {tag:#04x}")
        require(version == 1, f"unknown quantization version {version}")
        name = _NAMES[tag - 1]
        if name == "per_tensor":
            scale, zero = cursor.fields("fi", reserved=4)
            scheme = cls(name, scale=scale, zero_point=zero, padding=cursor.take(cursor.left))
        else:
            axis, block = cursor.number("I"), 0 if name == "per_channel" else cursor.number("I")
            scales, zeros, scale_type = cursor.number("I"), NO_BUFFER, E8M0 if name == "mxfp" else FLOAT32
            if name in ("per_channel", "per_block"):
                zeros, type_tag = cursor.fields("IB", reserved=3)
                allowed = (1, 2, 3) if name == "per_block" else (3,)
                require(type_tag in allowed, f"{name} quantization takes no scales of the type {type_tag:#04x}")
                scale_type = TYPES[type_tag]
            padding = cursor.take(cursor.left)
            scheme = cls(name, axis, block, scale_type, scale_buffer=scales, zero_buffer=zeros, padding=padding)
        require(flags == scheme.is_symmetric, f"the flags {flags:#x} do not fit this {name} quantization")
        return scheme

    def encode(self) -> bytes:
        data = struct.pack("<BBH", _NAMES.index(self.name) + 1, 1, self.is_symmetric)
        if not self.has_axis:
            return data + struct.pack("<fi4x", self.scale, self.zero_point) + self.padding
        data += struct.pack("<I", self.axis)
        if self.name != "per_channel":
            data += struct.pack("<I", self.block)
        data += struct.pack("<I", self.scale_buffer)
        if self.is_affine:
            data += struct.pack("<IB3x", self.zero_buffer, TAGS[self.scale_type])
        return data + self.padding

    def validate(self, dtype: DType, shape: Sequence[int]) -> None:
        name, block = self.name, self.block
        require(dtype.name in _STORED_TYPES[name], f"{name} quantization cannot store its codes as {dtype}")
        if not self.has_axis:
            require(math.isfinite(self.scale) and self.scale, "the scale is zero or not finite")
            require(dtype.bounds[0] <= self.zero_point <= dtype.bounds[1], f"the zero point does not fit {dtype}")
            return
        require(self.axis < len(shape), f"the quantization axis {self.axis} is past the last axis")
        if name == "per_channel":
            return
        extent = shape[self.axis]
        require(block.bit_count() == 1 and block >= _LEAST_BLOCK[name], f"{name} takes no blocks of {block}")
        if name == "mxfp":
            fits = block <= _LARGEST_MXFP_BLOCK and extent > 0 and extent % block == 0
        else:
            fits = block <= extent or not extent
        require(fits, f"{name} blocks of {block} do not fit an axis of {extent}")

    def parameter_count(self, shape: Sequence[int]) -> int:
        if not self.block:
            return shape[self.axis] if self.has_axis else 1
        return math.prod(-(-extent // self.block) if axis == self.axis else extent for axis, extent in enumerate(shape))
