"""Writing dense tensors as a file, in one forward pass."""

import struct
from collections.abc import Mapping
from typing import BinaryIO

import numpy as np

from ...base.checksums import crc32c
from ...base.errors import InputError
from ...base.mapped import write_to
from ...types.descriptor import Descriptor, recorded
from ...types.dtypes import Bytes
from ...types.hurray.cursor import require, round_up
from ...types.hurray.record import MAGIC
from ...types.tensor import Tensor
from .container import FILE_MAGIC, HAS_CRC, HAS_KEY_VALUES, HEADER_BYTES, PAGE, STRING, about
from .densify import require_valid_codes
from .naming import key_values

_MAX_NAME_BYTES = 0xFFFF


def write(file: BinaryIO, tensors: Mapping[str, Tensor]) -> None:
    encoded = {}
    for name, tensor in tensors.items():
        with about(name):
            encoded[name] = _encoded(tensor)
    _write_file(file, encoded, key_values(tensors))


def _encoded(tensor: Tensor) -> tuple[bytes, list[Bytes]]:
    require_valid_codes(tensor)
    quantization, buffers = tensor.quantization, [tensor.data]
    scheme = quantization.scheme if quantization else None
    if quantization and quantization.scheme.has_axis:
        buffers += [part.data for part in (quantization.scales, quantization.zero_points) if part]
    return recorded(Descriptor(tensor.dtype, tensor.shape, alignment=PAGE, quantization=scheme)).encode(), buffers


def _name(text: str) -> bytes:
    try:
        data = text.encode()
    except UnicodeEncodeError:
        raise InputError(f"the name {text!a} is not Unicode text") from None
    require(0 < len(data) <= _MAX_NAME_BYTES, f"a name takes 1 to {_MAX_NAME_BYTES} bytes, not {len(data)}")
    return struct.pack("<H", len(data)) + data


def _write_file(file: BinaryIO, encoded: Mapping[str, tuple[bytes, list[Bytes]]], texts: Mapping[str, str]) -> None:
    end = 0

    def put(data: bytes | Bytes, alignment: int) -> int:
        nonlocal end
        start = round_up(end, alignment)
        file.write(bytes(start - end))
        write_to(file, np.frombuffer(data, np.uint8) if isinstance(data, bytes) else data)
        end = start + len(data)
        return start

    flags = HAS_CRC | HAS_KEY_VALUES if texts else HAS_CRC
    put(struct.pack("<8sBB2xIIQQ28x", FILE_MAGIC, 1, 0, flags, PAGE, HEADER_BYTES, len(encoded)), 1)
    entries = [struct.pack("<Q", len(encoded))]
    for name, (descriptor, buffers) in encoded.items():
        start = put(descriptor, 8)
        data_start, *_ = [put(buffer, PAGE) for buffer in buffers]
        entries.append(_name(name) + struct.pack("<QIQQ4x", start, len(descriptor), data_start, end - data_start))
    pairs = [_name(key) + struct.pack("<BI", STRING, len(text.encode())) + text.encode() for key, text in texts.items()]
    values = struct.pack("<I", len(pairs)) + b"".join(pairs) if pairs else b""
    values_start = put(values, 8) if values else 0
    index = b"".join(entries)
    index_start, crc = put(index, 8), crc32c(index)
    put(struct.pack("<QQQII4x4s", index_start, len(index), values_start, len(values), crc, MAGIC), 1)
