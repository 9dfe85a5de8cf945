"""The formats in which tensors are written, by suffix."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import BinaryIO

from ..base.errors import InputError, unknown_name
from ..base.mapped import write_to
from ..types.tensor import Tensor
from . import json_files, numpy_files, safetensors_files, tables

Writer = Callable[[BinaryIO], object]

OUTPUT_FORMATS = ("npy", "json", "bin", "hrry")


def _write_hurray(file: BinaryIO, tensors: Mapping[str, Tensor]) -> None:
    from . import hurray

    hurray.write(file, tensors)


_NAMED: Mapping[str, Callable[[BinaryIO, Mapping[str, Tensor]], object]] = {
    "hrry": _write_hurray,
    "npz": numpy_files.write_npz,
    "safetensors": safetensors_files.write,
    "json": json_files.write_object,
}
_SINGLE: Mapping[str, Callable[[BinaryIO, Tensor], object]] = {
    "npy": numpy_files.write_npy,
    "json": json_files.write_value,
    "bin": lambda file, tensor: write_to(file, tensor.data),
    "csv": partial(tables.write, delimiter=","),
    "tsv": partial(tables.write, delimiter="\t"),
    "txt": partial(tables.write, delimiter=" "),
}


def output_writer(suffix: str, name: str, tensor: Tensor) -> Writer:
    """A run's output has a file to itself, so its name goes inside only where the format needs one."""
    if suffix in _SINGLE:
        return lambda file: _SINGLE[suffix](file, tensor)
    return writer_for(suffix, {name: tensor})


def writer_for(suffix: str, tensors: Mapping[str, Tensor]) -> Writer:
    if suffix in _NAMED:
        return lambda file: _NAMED[suffix](file, tensors)
    if suffix not in _SINGLE:
        raise unknown_name("suffix", suffix, {**_NAMED, **_SINGLE})
    if len(tensors) != 1:
        raise InputError(f"a .{suffix} file holds one tensor, not {len(tensors)}; use one of .{', .'.join(_NAMED)}")
    return lambda file: _SINGLE[suffix](file, *tensors.values())


def private(write: Writer) -> Writer:
    """For a file of secrets, which only its owner may read."""

    def write_privately(file: BinaryIO) -> None:
        os.fchmod(file.fileno(), 0o600)
        write(file)

    return write_privately
