"""Files that hold tensors by name. Each is parsed once, and then hands out any of its tensors."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import numpy as np

from ..base.errors import InputError, unknown_name
from ..base.file_state import FileState, checked_afterwards
from ..base.mapped import require_intact
from ..types.dtypes import Bytes
from ..types.tensor import ConvertedTensor, Tensor
from . import interpret, json_files, numbers, numpy_files, pieces, safetensors_files
from .interpret import Wanted
from .labels import labelled
from .opened import OpenedFile, open_data_file


class Entry(NamedTuple):
    """What a file says of one tensor; None for what it does not say."""

    name: str | None
    dtype: str | None
    shape: tuple[int | None, ...] | None
    bytes: int | None = None
    layout: str | None = None
    quantization: str | None = None


class Untyped(NamedTuple):
    """Data as a file has it, and the function that makes of it the tensor that an input declares."""

    data: Any
    interpret: Callable[[Any, Wanted], Tensor]


def array_entry(name: str | None, header: numpy_files.Header) -> Entry:
    dtype = interpret.own_type(header.dtype)
    layout = "column_major" if header.is_column_major else "row_major"
    return Entry(name, dtype.name if dtype else header.unknown_type, header.shape, header.nbytes, layout)


def list_entry(name: str | None, nested: Any) -> Entry:
    try:
        return Entry(name, None, tuple(numbers.flatten(nested)[0]))
    except InputError:
        if name is None:
            raise
        return Entry(name, None, None)  # reading it gives the reason, and the other values stay readable


class Container(ABC):
    """It gives the state of the file that was opened, and holds no descriptor."""

    # The file's members that are no tensors of it.
    passed_over: Sequence[str] = ()

    def __init__(self, opened: OpenedFile, names: Collection[str]) -> None:
        self.path, self.states, self.names = opened.path, opened.states, names

    @cached_property
    def entries(self) -> Mapping[str, Entry]:
        with checked_afterwards(self.require_unchanged):
            return self._entries()

    def require_unchanged(self) -> None:
        for state in self.states:
            state.require_unchanged()

    def states_of(self, name: str) -> tuple[FileState, ...]:
        """Of the files on which this tensor depends."""
        return self.states

    def chosen(self, key: str | None) -> str:
        """The key may go where the file holds one tensor."""
        if not self.names:
            raise InputError("the file holds no tensors")
        if key is None and len(self.names) > 1:
            some = list(self.names)[:5]
            raise InputError(f"the file holds {len(self.names)} keys, such as {some}; choose one with :KEY")
        if key is not None and key not in self.names:
            raise unknown_name("key", key, self.names)
        return next(iter(self.names)) if key is None else key

    def load_raw(self, name: str) -> Untyped:
        """For an input that takes a file's bytes, and so takes a tensor's."""
        data = self.load(name).data
        if isinstance(data, ConvertedTensor):
            raise InputError("the input takes bytes, and the tensor is not stored dense and row-major")
        stored = data.data if isinstance(data, Tensor) else pieces.row_major_bytes(np.asarray(data))
        return Untyped(stored, interpret.bare_bytes)

    @abstractmethod
    def load(self, name: str) -> Untyped: ...

    @abstractmethod
    def _entries(self) -> Mapping[str, Entry]: ...


class _Npz(Container):
    def __init__(self, opened: OpenedFile) -> None:
        self._archive = numpy_files.Archive(opened.data)
        super().__init__(opened, self._archive.names)
        self.passed_over = self._archive.others

    def load(self, name: str) -> Untyped:
        return Untyped(self._archive.array(name), interpret.array)

    def _entries(self) -> Mapping[str, Entry]:
        return {name: array_entry(name, self._archive.header(name)) for name in self.names}


class _Safetensors(Container):
    def __init__(self, opened: OpenedFile) -> None:
        self._tensors = safetensors_files.read(opened.data)
        super().__init__(opened, self._tensors)

    def load(self, name: str) -> Untyped:
        return Untyped(self._tensors[name].tensor(), interpret.stored)

    def load_raw(self, name: str) -> Untyped:
        stored = self._tensors[name]
        if stored.code in safetensors_files.TYPES:
            return super().load_raw(name)
        return Untyped(stored.data, interpret.bare_bytes)

    def _entries(self) -> Mapping[str, Entry]:
        entries = {}
        for name, (code, shape, data) in self._tensors.items():
            dtype = safetensors_files.TYPES.get(code)
            nbytes = -(-data.nbytes // 8) if code == "BOOL" else data.nbytes
            entries[name] = Entry(name, str(dtype or code), shape, nbytes, "row_major")
        return entries


class _Hurray(Container):
    def __init__(self, opened: OpenedFile) -> None:
        from . import hurray

        self._data, self._reader = opened.data, hurray.Reader(opened.data)
        super().__init__(opened, dict.fromkeys(self._reader.names))

    def chosen(self, key: str | None) -> str:
        """A key may also name a tensor's scales or zero points, and the reader knows which there are."""
        return super().chosen(key) if key is None else key

    def load(self, name: str) -> Untyped:
        tensor = self._reader.read(name)
        if not isinstance(tensor, ConvertedTensor):
            return Untyped(tensor, interpret.stored)

        def convert() -> Bytes:
            require_intact(self._data)
            with checked_afterwards(lambda: require_intact(self._data)):
                return tensor.data

        return Untyped(tensor.converted_by(convert), interpret.stored)

    def _entries(self) -> Mapping[str, Entry]:
        entries = {}
        for name, found in self._reader.contents().items():
            quantization = str(found.quantization) if found.quantization else None
            entries[name] = Entry(name, str(found.dtype), found.shape, found.nbytes, str(found.layout), quantization)
        return entries


class _JsonObject(Container):
    def __init__(self, opened: OpenedFile, values: Mapping[str, Any]) -> None:
        self._values = values
        super().__init__(opened, values)

    def load(self, name: str) -> Untyped:
        return Untyped(self._values[name], interpret.nested_lists)

    def load_raw(self, name: str) -> Untyped:
        """Numbers have no bytes of their own."""
        return self.load(name)

    def _entries(self) -> Mapping[str, Entry]:
        return {name: list_entry(name, value) for name, value in self._values.items()}


class _ShardedIndex(Container):
    """A checkpoint's index, which names the safetensors file of each tensor.

    Only a shard's name is held to the index's folder: a model hub's cache keeps links there, which lead out of it.
    """

    def __init__(self, opened: OpenedFile, shard_names: Mapping[str, Any]) -> None:
        super().__init__(opened, shard_names)
        self._shard_names, self._index_states = shard_names, opened.states
        self._shards: dict[str, Container] = {}
        # A shard that cannot be opened fails its tensors one by one, with the reason.
        self._failures: dict[str, InputError] = {}
        for shard in shard_names.values():
            if not isinstance(shard, str) or PurePath(shard).is_absolute() or ".." in PurePath(shard).parts:
                raise InputError(f"the shard {shard!r} is not a name inside the index's folder")
            if not shard.lower().endswith(".safetensors"):
                raise InputError(f"the shard {shard!r} is not a .safetensors file")
        for shard in dict.fromkeys(shard_names.values()):
            try:
                with labelled(shard):
                    self._shards[shard] = open_container(opened.path.parent / shard)
            except InputError as error:
                self._failures[shard] = error
        for shard, container in self._shards.items():
            self.states += container.states
            if unlisted := [name for name in container.names if name not in shard_names]:
                raise InputError(
                    f"{shard} holds {unlisted[0]!r}, which the index does not list, so no digest would cover it"
                )

    def states_of(self, name: str) -> tuple[FileState, ...]:
        shard = self._shards.get(self._shard_names[name])
        return self._index_states + (shard.states if shard else ())

    def load(self, name: str) -> Untyped:
        return self._shard_of(name).load(name)

    def load_raw(self, name: str) -> Untyped:
        return self._shard_of(name).load_raw(name)

    def _shard_of(self, name: str) -> Container:
        shard = self._shard_names[name]
        if shard in self._failures:
            raise InputError(*self._failures[shard].args)
        with labelled(shard):
            self._shards[shard].chosen(name)
        return self._shards[shard]

    def _entries(self) -> Mapping[str, Entry]:
        held = {shard: container.entries for shard, container in self._shards.items()}
        return {
            name: held.get(shard, {}).get(name, Entry(name, None, None)) for name, shard in self._shard_names.items()
        }


def json_container(opened: OpenedFile, document: Any) -> Container:
    if not isinstance(document, dict):
        raise InputError("the file holds no JSON object, so it has no items")
    if isinstance(document.get("weight_map"), dict):
        return _ShardedIndex(opened, document["weight_map"])
    return _JsonObject(opened, document)


CONTAINERS: Mapping[str, Callable[[OpenedFile], Container]] = {
    ".safetensors": _Safetensors,
    ".npz": _Npz,
    ".hrry": _Hurray,
    ".json": lambda opened: json_container(opened, json_files.read(opened.data)),
}


def is_container(path: Path) -> bool:
    return path.suffix.lower() in CONTAINERS


def open_container(path: Path) -> Container:
    if not is_container(path):
        raise InputError(f"the file holds no tensors by name; those that do are {', '.join(CONTAINERS)}")
    opened = open_data_file(path)
    with checked_afterwards(opened.require_unchanged):
        return CONTAINERS[path.suffix.lower()](opened)
