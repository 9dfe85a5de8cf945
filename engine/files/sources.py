"""Loading what a caller gives as an input: an object, or a SOURCE that names its data."""

import os
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..base.errors import InputError, lines_of
from ..base.file_state import FileState, checked_afterwards
from ..base.mapped import close_descriptors, require_intact
from ..base.paths import user_path
from ..types import curve, dtypes
from ..types.dtypes import Bytes, DType
from ..types.tensor import ConvertedTensor, Tensor
from . import files, frameworks, interpret, json_files, spool, zkllm
from .containers import Container
from .interpret import Wanted
from .labels import labelled
from .numbers import INTEGER_TEXT, require_reduced
from .opened import open_data_file, open_file

__all__ = ["GENERATORS", "Keyed", "Loaded", "Wanted", "from_file", "labelled", "load", "read"]

# Sources that are computed, by prefix: each makes a tensor from the text after the colon. Ops are out of the engine's
# reach, so the package adds these.
GENERATORS: dict[str, Callable[[str, Wanted], Tensor]] = {}
# Data that was typed without its mark. It may be secret, so it must not be repeated as a file's name.
_NEAR_MISSES = {
    re.compile(r"[0-9a-fA-F]{8,}"): "write hex: before the digits of bytes, or 0x before those of a number",
    re.compile(r"[-\d\s.\[\]]*,[-\d\s.,\[\]]*"): "write a list of numbers in brackets, such as '[1, 2]'",
}


class Keyed(NamedTuple):
    """A source: one tensor of a container that is open already."""

    container: Container
    name: str


class Loaded(NamedTuple):
    """Data that is not yet typed. `label` starts every error about it."""

    label: str
    data: Any
    interpret: Callable[[Any, Wanted], Tensor]
    # Of the files that it was read from.
    files: tuple[FileState, ...] = ()

    @property
    def is_bare(self) -> bool:
        return self.interpret is interpret.bare_bytes

    @property
    def is_shapeless(self) -> bool:
        return self.is_bare or self.interpret in (interpret.point_list, *GENERATORS.values())

    def tensor(self, wanted: Wanted) -> Tensor:
        with of_one_state(self.label, self.files), labelled(self.label):
            tensor = self.interpret(self.data, wanted)
            if isinstance(self.data, np.ndarray):  # the caller's own may be a view of a tensor that maps a file
                require_intact(self.data)
            if not isinstance(tensor, ConvertedTensor):
                return require_reduced(tensor)
        return tensor if tensor is self.data else _checked_on_use(self.label, tensor)


def _checked_on_use(label: str, tensor: ConvertedTensor) -> Tensor:
    """A small file may stand for a large tensor, so its values are checked only once a plan has allowed them."""

    def convert() -> Bytes:
        with labelled(label):
            return require_reduced(tensor).data

    return tensor.converted_by(convert)


def of_one_state(label: str, states: Sequence[FileState]) -> AbstractContextManager[None]:
    """Round the reading of these files. `label` may end in the name of one, with which the error starts anyway."""

    def check() -> None:
        for state in states:
            try:
                state.require_unchanged()
            except InputError as error:
                raise InputError(*lines_of(error, f"{label.removesuffix(f': {state.name}')}: ")) from None

    return checked_afterwards(check)


def load(label: str, source: Any, *, raw: bool = False) -> Loaded:
    """With `raw`, a file gives its bytes whatever its suffix."""
    if isinstance(source, Loaded):
        return source
    if isinstance(source, Keyed):
        return _from_container(f"{label}: {source.container.path}", source.container, source.name, raw)
    if isinstance(source, str):
        return _from_text(label, source, raw)
    if isinstance(source, os.PathLike):
        return _from_file(label, os.fspath(source), raw)
    with labelled(label):
        if isinstance(source, Tensor):
            return Loaded(label, source, interpret.tensor)
        if isinstance(source, bytes | bytearray | memoryview):
            return Loaded(label, np.frombuffer(source, np.uint8), interpret.bare_bytes)
        if isinstance(source, np.ndarray | np.generic):
            return Loaded(label, np.asanyarray(source), interpret.array)
        if hasattr(source, "__dlpack__"):
            return Loaded(label, frameworks.to_numpy(source), interpret.array)
        if isinstance(source, list | tuple | range | int | float | complex):
            return Loaded(label, source, interpret.nested_lists)
        raise InputError(
            f"expected a Tensor, an array, numbers, bytes, a Path or a SOURCE; found {type(source).__name__}"
        )


def _from_text(label: str, text: str, raw: bool) -> Loaded:
    with labelled(label):
        if text == "-":
            if sys.stdin is None:
                raise InputError("standard input is closed")
            return Loaded(label, spool.drained(sys.stdin.buffer), interpret.bare_bytes)
        if text.startswith("hex:"):
            digits = text.removeprefix("hex:").removeprefix("0x")
            if not re.fullmatch(r"(\s*[0-9a-fA-F]{2})*\s*", digits, re.ASCII):
                raise InputError("hex: takes pairs of the digits 0-9 and a-f")
            return Loaded(label, np.frombuffer(bytes.fromhex(digits), np.uint8), interpret.bare_bytes)
        prefix, colon, rest = text.partition(":")
        if colon and prefix in GENERATORS:
            return Loaded(label, rest, GENERATORS[prefix])
        if colon and prefix == "zkllm":
            opened = open_data_file(user_path(rest))
            with checked_afterwards(opened.require_unchanged):
                return Loaded(label, zkllm.points(opened.data.tobytes()), interpret.point_list, opened.states)
        if text.lstrip().startswith("[") and text.rstrip().endswith("]") and not os.path.exists(text):
            return Loaded(label, json_files.parse(text), interpret.nested_lists)
        if INTEGER_TEXT.fullmatch(text) and not raw:
            return Loaded(label, text, interpret.nested_lists)
        for pattern, advice in _NEAR_MISSES.items():
            if pattern.fullmatch(text) and not raw and not os.path.exists(text):
                raise InputError(advice)
    if text.startswith("raw:"):
        return _from_file(label, text.removeprefix("raw:"), raw=True)
    if not raw and not files.has_format(path := user_path(files.split_key(text)[0])) and not os.path.lexists(path):
        # It may be the secret itself, such as a password, so it is not repeated.
        raise InputError(f"{label}: no file, and not a known kind of source; give one of {files.SOURCES}")
    return _from_file(label, text, raw)


def _from_file(label: str, text: str, raw: bool) -> Loaded:
    name, key = (text, None) if raw else files.split_key(text)
    return from_file(label, os.path.expanduser(name), key, raw=raw)


def from_file(label: str, name: str, key: str | None, *, raw: bool = False) -> Loaded:
    """`name` is the file's path as it stands, even if it starts with `~`."""
    label, path = f"{label}: {name}", Path(name)
    with labelled(label):
        kind = files.RAW if raw else files.format_of(path)
        opened = open_file(path) if raw else open_data_file(path)
    with of_one_state(label, opened.states), labelled(label):
        contents = kind.parse(opened)
        if isinstance(contents, files.Single):
            if key is not None:
                raise InputError(f"the file holds no keys, so it has no {key!r}")
            return Loaded(label, *contents.load(), opened.states)
    return _from_container(label, contents, key, raw=False)


def _from_container(label: str, container: Container, key: str | None, raw: bool) -> Loaded:
    with labelled(label):
        name = container.chosen(key)
    states = container.states_of(name)
    with of_one_state(label, states), labelled(label):
        data, typed = container.load_raw(name) if raw else container.load(name)
    return Loaded(label, _checked_on_use(label, data) if isinstance(data, ConvertedTensor) else data, typed, states)


def _own_type(loaded: Loaded) -> DType:
    data = loaded.data
    if isinstance(data, Tensor):
        return data.dtype
    if loaded.interpret is interpret.array and (own := interpret.own_type(data.dtype)):
        return own
    raise InputError(f"{loaded.label}: the data does not say its type; give dtype=")


def read(source: Any, dtype: str | DType | None, shape: Sequence[int] | None, label: str = "source") -> Tensor:
    loaded = load(label, source)
    own = _own_type(loaded) if dtype is None else dtypes.dtype(dtype)
    tensor = loaded.tensor(Wanted([own], shape))
    if tensor.dtype != own or (shape is not None and tensor.shape != tuple(shape)):
        raise InputError(
            f"{loaded.label}: expected {own}{'' if shape is None else list(shape)}, found {tensor.descriptor}"
        )
    if isinstance(loaded.data, ConvertedTensor) and (own.characteristic > 2 or own != loaded.data.dtype):
        _ = tensor.data  # a value that does not fit is refused here, and not at its first use
    if tensor.dtype is dtypes.G1 and (index := curve.decompress(tensor.data, None)) is not None:
        raise InputError(f"{loaded.label}: {curve.REQUIREMENT}, at position {index}")
    if not isinstance(tensor, ConvertedTensor) and not isinstance(source, Tensor | np.ndarray):
        close_descriptors(tensor.data)
    return tensor
