"""A typed tensor in host memory, and its NumPy form."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from math import gcd, prod
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ..base.file_state import FileState
from ..base.mapped import require_intact
from .descriptor import FORMS, Descriptor
from .dtypes import ALIGNMENT, Bytes, DType, Kind, limb_count
from .hurray.schemes import Scheme

_ML_NAMES = {
    "bfloat16": "bfloat16",
    "float8_e4m3": "float8_e4m3fn",
    "float8_e5m2": "float8_e5m2",
    "float8_e8m0": "float8_e8m0fnu",
    "float6_e2m3": "float6_e2m3fn",
    "float6_e3m2": "float6_e3m2fn",
    "float4_e2m1": "float4_e2m1fn",
}


def numpy_type(dtype: DType) -> np.dtype[Any]:
    """Types under a byte take a whole one there."""
    if dtype.name in _ML_NAMES:
        import ml_dtypes

        scalar: type[np.generic] = getattr(ml_dtypes, _ML_NAMES[dtype.name])
        return np.dtype(scalar)
    if dtype.base:
        return numpy_type(dtype.base)
    if limb_count(dtype):
        return np.dtype("u1" if dtype.kind is Kind.POINT else "<u8")
    letter = {Kind.BOOL: "b", Kind.SIGNED: "i", Kind.FLOAT: "f", Kind.COMPLEX: "c"}.get(dtype.kind, "u")
    return np.dtype(f"<{letter}{max(dtype.bit_width // 8, 1)}")


class Quantization(Protocol):
    """The scales and zero points that a tensor of codes carries."""

    @property
    def scheme(self) -> Scheme: ...

    @property
    def scales(self) -> "Tensor": ...

    @property
    def zero_points(self) -> "Tensor | None": ...

    @property
    def digest(self) -> bytes: ...

    def values(self, codes: "Tensor") -> Bytes:
        """As `float32`."""


class Tensor:
    """Dense and row-major. `data` holds the canonical bytes: little-endian, packed, spare bits zero."""

    # The files that a run read it from. They must not change until that run has ended.
    _files: tuple[FileState, ...] = ()
    # Of a circuit's digest, the memory that the parsed circuit takes.
    _circuit_bytes = 0

    def __init__(
        self,
        dtype: DType,
        shape: Sequence[int],
        data: Bytes,
        form: str = FORMS[0],
        quantization: Quantization | None = None,
    ) -> None:
        self.dtype = dtype
        self.shape = tuple(shape)
        self.data = data
        self.form = form
        self.quantization = quantization

    def __repr__(self) -> str:
        return f"Tensor({self.descriptor})"

    def __bool__(self) -> bool:
        """So that `if proven["passed"]` does not accept a proof of the opposite."""
        if not self.shape:
            return bool(self.numpy().any())
        return self.dtype.kind is not Kind.BOOL or bool(self.numpy().all())

    def __eq__(self, other: object) -> bool:
        if isinstance(other, int | float | list | tuple):
            return bool(self.tolist() == other)
        if isinstance(other, bytes | bytearray):
            return self.tobytes() == other
        if not isinstance(other, Tensor):
            return NotImplemented
        if (self.dtype, self.shape) != (other.dtype, other.shape):
            return False
        is_equal = np.array_equal(self.data, other.data)
        require_intact(self.data)
        require_intact(other.data)
        return is_equal

    @property
    def nbytes(self) -> int:
        return self.data.nbytes

    @property
    def descriptor(self) -> Descriptor:
        alignment = gcd(self.data.ctypes.data, ALIGNMENT)
        scheme = self.quantization.scheme if self.quantization else None
        return Descriptor(self.dtype, self.shape, form=self.form, alignment=alignment, quantization=scheme)

    def tobytes(self) -> bytes:
        copy = self.data.tobytes()
        require_intact(self.data)
        return copy

    def numpy(self) -> NDArray[Any]:
        """Shares the tensor's memory, unless its elements are narrower than a byte."""
        data, width, count = self.data, self.dtype.bit_width, prod(self.shape)
        if width < 8:
            data = np.unpackbits(data, count=count * width, bitorder="little")
        if 1 < width < 8:
            data = np.packbits(data.reshape(count, width), axis=1, bitorder="little").reshape(count)
            if self.dtype.kind is Kind.SIGNED:
                data = ((data << 8 - width).view(np.int8) >> 8 - width).view(np.uint8)
        require_intact(self.data)
        limbs = limb_count(self.dtype)
        return data.view(numpy_type(self.dtype)).reshape((*self.shape, limbs) if limbs else self.shape)

    def tolist(self) -> Any:
        """Nested lists. A field element, or a `float128`'s bit pattern, is an integer; a point is 48 `bytes`.

        An extension's element is a tuple of its coefficients, lowest first.
        """
        if not limb_count(self.dtype):
            nested = self.numpy().tolist()
        else:
            nested = np.fromiter(self._wide_elements(), object, prod(self.shape)).reshape(self.shape).tolist()
        require_intact(self.data)
        return nested

    def _wide_elements(self) -> Iterable[object]:
        if self.dtype.base:
            return map(tuple, self.numpy().reshape(-1, self.dtype.degree).tolist())
        encodings: list[bytes] = self.data.view(f"V{self.dtype.buffer_size(1)}").tolist()
        if self.dtype.kind is Kind.POINT:
            return encodings
        return (int.from_bytes(encoding, "little") for encoding in encodings)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.numpy(), dtype=dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        array = self.numpy()
        # Before version 1, DLPack cannot mark memory as read-only. JAX asks for no later one.
        if not array.flags.writeable and (options.get("max_version") or (0,))[0] < 1 and options.get("copy") is None:
            array = array.copy()
            require_intact(self.data)
        return array.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        """The host's. Asking `data` would convert or copy it, perhaps past the memory limit."""
        return np.empty(0).__dlpack_device__()


def coefficients(tensor: Tensor) -> Tensor:
    """A tensor of an extension as one of its base field, with a last axis more. Any other is itself."""
    base = tensor.dtype.base
    return Tensor(base, (*tensor.shape, tensor.dtype.degree), tensor.data) if base else tensor


def from_numpy(array: NDArray[Any], dtype: DType) -> Tensor:
    """From an array in exactly the form that `Tensor.numpy` gives, without a copy where the layout fits."""
    shape = array.shape[:-1] if limb_count(dtype) else array.shape
    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    if dtype.bit_width == 1:
        data = np.packbits(data, bitorder="little")
    elif dtype.bit_width < 8:
        bits = np.unpackbits(data[:, None], axis=1, count=dtype.bit_width, bitorder="little")
        data = np.packbits(bits, bitorder="little")
        data = np.pad(data, (0, dtype.buffer_size(array.size) - data.size))
    return Tensor(dtype, shape, data)


class DecodedTensor(Tensor):
    """An input whose memory the engine took, as for a file that cannot be mapped. Streaming it saves nothing."""


class DeviceTensor(DecodedTensor):
    """An input that is another library's `array` on a device. It is fetched only if the host needs its data."""

    def __init__(self, dtype: DType, shape: Sequence[int], array: object, fetch: Callable[[], Bytes]) -> None:
        self.dtype, self.shape, self.form, self.quantization = dtype, tuple(shape), FORMS[0], None
        self.array = array
        self._fetch = fetch

    @cached_property
    def data(self) -> Bytes:  # type: ignore[override]
        return self._fetch()

    @property
    def nbytes(self) -> int:
        return self.dtype.buffer_size(prod(self.shape))


class ConvertedTensor(Tensor):
    """Stored in another layout, and made dense when its data is first used, so that a plan can refuse it before.

    `working_bytes` is what the conversion holds beside its result.
    """

    def __init__(
        self, dtype: DType, shape: Sequence[int], convert: Callable[[], Bytes], stored_layout: str, working_bytes: int
    ) -> None:
        self.dtype, self.shape, self.form, self.quantization = dtype, tuple(shape), FORMS[0], None
        self._convert = convert
        self.stored_layout = stored_layout
        self.working_bytes = working_bytes

    def converted_by(self, convert: Callable[[], Bytes]) -> "ConvertedTensor":
        """The same tensor, with a conversion that does more, such as checking this one's data."""
        other = ConvertedTensor(self.dtype, self.shape, convert, self.stored_layout, self.working_bytes)
        other.form, other.quantization = self.form, self.quantization
        return other

    @cached_property
    def data(self) -> Bytes:  # type: ignore[override]
        return self._convert()

    @property
    def nbytes(self) -> int:
        return self.dtype.buffer_size(prod(self.shape))
