"""NumPy's .npy and .npz files. Each header is held against the file's length before anything is allocated."""

import io
import re
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from math import prod
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from ..base.errors import InputError, ResourceError
from ..base.mapped import write_to
from ..base.memory_sizes import available_memory, format_size
from ..types.dtypes import DTYPES, Bytes, limb_count
from ..types.tensor import Tensor, numpy_type
from . import pieces
from .opened import as_stream
from .spool import drained

# Well above the longest header that NumPy agrees to parse.
_HEADER_BYTES = 1 << 14
# The most bytes that one stored byte can stand for, under the two methods that NumPy uses.
_GREATEST_RATIO = {zipfile.ZIP_STORED: 1, zipfile.ZIP_DEFLATED: 1032}
# A number's type as a header gives it: byte order, kind and size.
_TYPE_CODE = re.compile(rb"'descr': '[<>|=]([a-zA-Z])([0-9]{1,3})'")
# The code under which ml_dtypes saves this one type, and which NumPy does not read.
_E5M2_CODE = "f1"


class Header(NamedTuple):
    shape: tuple[int, ...]
    is_column_major: bool
    dtype: np.dtype[Any]
    offset: int
    # The header's code for a type that NumPy does not know. `dtype` then has only the size right.
    unknown_type: str | None

    @property
    def nbytes(self) -> int:
        return prod(self.shape) * self.dtype.itemsize


def _with_known_type(start: bytes) -> tuple[bytes, str | None]:
    """Other libraries' types are saved under codes that NumPy refuses. Such a one becomes opaque bytes of its size."""
    if not (match := _TYPE_CODE.search(start, 0, 64)):
        return start, None
    code = (match[1] + match[2]).decode()
    try:
        np.dtype(code)
    except TypeError:
        return start[: match.start(1)] + b"V" + start[match.end(1) :], code
    return start, None


def _header(start: bytes, length: int) -> Header:
    """From the start of a .npy file of that length. NumPy's own messages would quote the file."""
    start, unknown_type = _with_known_type(start)
    stream = io.BytesIO(start)
    try:
        parse = {1: npy.read_array_header_1_0, 2: npy.read_array_header_2_0, 3: npy.read_array_header_2_0}
        header = Header(*parse[npy.read_magic(stream)[0]](stream), stream.tell(), unknown_type)
    except (ValueError, KeyError, SyntaxError, TypeError, RecursionError, tokenize.TokenError):
        raise InputError("not a .npy array: its header is missing, cut or damaged") from None
    if header.dtype.hasobject:
        raise InputError("the array is pickled, and loading it could run code; save it as numbers, limbs or JSON")
    if not header.dtype.itemsize or min(header.shape, default=0) < 0:
        raise InputError("the array's header declares an impossible type or shape")
    if header.nbytes > length - header.offset:
        raise InputError(
            f"the array is cut short: its header declares {header.nbytes} bytes, and {length - header.offset} follow"
        )
    if unknown_type == _E5M2_CODE:
        return header._replace(dtype=numpy_type(DTYPES["float8_e5m2"]), unknown_type=None)
    return header


def npy_header(data: Bytes) -> Header:
    return _header(data[:_HEADER_BYTES].tobytes(), data.nbytes)


def npy_array(data: Bytes) -> NDArray[Any]:
    """A view into the file's bytes."""
    header = npy_header(data)
    if header.unknown_type:
        raise InputError(
            f"the array's type is one that NumPy cannot name ({header.unknown_type}); save it as plain numbers"
        )
    return np.ndarray(header.shape, header.dtype, data, header.offset, order="F" if header.is_column_major else "C")


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeDecodeError) as error:
        # zipfile's other messages can quote the file's bytes, which may be secret.
        cause = error if str(error).startswith("Bad CRC") else "it is cut short, damaged or encrypted"
        raise InputError(f"not a whole .npz file: {cause}") from None


class Archive:
    """An .npz file."""

    def __init__(self, data: Bytes) -> None:
        self._size = data.nbytes
        with _explained():
            self._zip = zipfile.ZipFile(as_stream(data))
        arrays = [member for member in self._zip.infolist() if member.filename.endswith(".npy")]
        self._members = {member.filename.removesuffix(".npy"): member for member in arrays}
        # NumPy loads such a member too, and in the place of an array of its name.
        self.others = [name for name in self._zip.namelist() if not name.endswith((".npy", "/"))]
        if len(self._members) < len(arrays) or not self._members.keys().isdisjoint(self.others):
            raise InputError("two of the file's arrays have the same name")
        self.names = self._members.keys()

    def header(self, name: str) -> Header:
        member = self._members[name]
        if member.compress_type not in _GREATEST_RATIO:
            raise InputError(f"{member.filename!r} is compressed in a way that NumPy does not write")
        if member.file_size > _GREATEST_RATIO[member.compress_type] * min(member.compress_size, self._size):
            raise InputError(f"{member.filename!r} declares {member.file_size} bytes, more than the file can hold")
        with _explained(), self._zip.open(member) as stream:
            return _header(stream.read(_HEADER_BYTES), member.file_size)

    def array(self, name: str) -> NDArray[Any]:
        """Memory grows with the bytes that really come, and never by a declared size."""
        member = self._members[name]
        self.header(name)
        if member.file_size > _HEADER_BYTES and member.file_size > (room := available_memory()):
            needed = format_size(member.file_size)
            raise ResourceError(f"{name!r} unpacks to {needed}, and {format_size(room)} of memory is available")
        with _explained(), self._zip.open(member) as stream:
            return npy_array(drained(stream, member.file_size))


def array_shape(tensor: Tensor) -> tuple[int, ...]:
    """The shape of `tensor.numpy()`."""
    return (*tensor.shape, limbs) if (limbs := limb_count(tensor.dtype)) else tensor.shape


def write_array_bytes(file: IO[bytes], tensor: Tensor) -> None:
    """The bytes of `tensor.numpy()`, where an element under a byte takes a whole one."""
    if tensor.dtype.bit_width >= 8:
        write_to(file, tensor.data)
    else:
        file.writelines(piece.numpy().view(np.uint8).data for piece in pieces.of_tensor(tensor))


def write_npy(file: IO[bytes], tensor: Tensor) -> None:
    stored = numpy_type(tensor.dtype)
    # A .npy file has no name for bfloat16 and the small floats, and holds them as opaque bytes.
    name = npy.dtype_to_descr(stored) if stored.isbuiltin != 2 else f"|V{stored.itemsize}"
    npy.write_array_header_1_0(file, {"descr": name, "fortran_order": False, "shape": array_shape(tensor)})
    write_array_bytes(file, tensor)


def write_npz(file: IO[bytes], tensors: Mapping[str, Tensor]) -> None:
    """`numpy.savez` would take a tensor named `file` for its own argument."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, tensor in tensors.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                write_npy(member, tensor)
