"""`format: archive`: a file, a folder, a glob or a container as one string of bytes (docs/audits.md).

Equal items give equal bytes wherever they are stored, and the bytes give back exactly those items.
"""

import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..base.errors import InputError
from ..base.file_state import FileState, checked_afterwards
from ..base.mapped import require_intact, stretches
from ..base.paths import user_path
from ..types.descriptor import FORMS
from ..types.dtypes import DTYPES, UINT8, Bytes
from ..types.fingerprints import Encodable, encode
from ..types.tensor import ConvertedTensor, Tensor
from . import files, interpret, pieces, sources, spool, walking
from .containers import Container, is_container, open_container
from .outputs import PROOF_FILE
from .sources import Keyed, Loaded, Wanted, labelled

FORMAT, VERSION = "proofloom-archive", 1
_INDEX_SUFFIX = ".safetensors.index.json"


class Item(NamedTuple):
    type: str
    shape: tuple[int, ...]
    data: Bytes
    files: tuple[FileState, ...]
    form: str = FORMS[0]
    quantization: bytes = b""


# By name. Each is read when it is asked for, so that only one is open at a time.
Readers = Mapping[str, Callable[[], Item]]


def load(label: str, source: object) -> Loaded:
    if isinstance(source, Loaded):
        return source
    readers, archive = _readers(label, source), spool.Spool()
    listed: list[Encodable] = []
    states: set[FileState] = set()

    def require_one_state() -> None:
        with labelled(label):
            for state in states:
                state.require_unchanged()

    with checked_afterwards(require_one_state):
        for name in sorted(readers, key=walking.name_bytes):
            item = readers[name]()
            states.update(item.files)
            with labelled(label):
                for stretch in stretches(item.data):
                    archive.write(stretch)
                require_intact(item.data)
            length = item.data.nbytes
            listed.append((walking.name_bytes(name), item.type, item.shape, length, item.form, item.quantization))
            del item  # before the next one is read
    listing = encode([FORMAT, VERSION, listed])
    archive.write(listing + len(listing).to_bytes(8, "little"))
    return Loaded(label, archive.finish(), interpret.bare_bytes)


def require_outside(source: object, out: str | os.PathLike[str]) -> None:
    """Results among the items would give the next run another digest."""
    if not isinstance(source, str | os.PathLike) or _is_unnamed(source):
        return
    pattern, folder = user_path(os.fspath(source).removeprefix("raw:")), user_path(out)
    if any(walking.would_match(pattern, folder / name) for name in (PROOF_FILE, "digest.npy")):
        raise InputError(f"results in {out} would be part of {source}, and change its digest; choose another folder")


def _is_unnamed(source: object) -> bool:
    """Whether it is data itself, and not a path."""
    if not isinstance(source, str):
        return not isinstance(source, os.PathLike)
    return source == "-" or source.startswith(("hex:", *(f"{prefix}:" for prefix in sources.GENERATORS)))


def _readers(label: str, source: object) -> Readers:
    if isinstance(source, Mapping):
        if not source or not all(isinstance(name, str) for name in source):
            raise InputError(f"{label}: the mapping needs at least one item, and strings for names")
        return {name: partial(_given, f"{label}: item {name!r}", data) for name, data in source.items()}
    if isinstance(source, Keyed):
        return {source.name: partial(_tensor, label, source.container, source.name)}
    if not isinstance(source, str | os.PathLike) or _is_unnamed(source):
        return {"": partial(_given, label, source)}
    text = os.fspath(source)
    if not text:
        raise InputError(f"{label}: the path is empty; write `.` for the current folder")
    with labelled(f"{label}: {text}"):
        name, key = files.split_key(text)
        if not text.startswith("raw:") and _holds_tensors(path := user_path(name)):
            container = open_container(path)
            if container.passed_over and key is None:
                problem = f"{container.passed_over[0]!r} is no .npy array, so the digest would not cover it"
                raise InputError(f"{problem}; give raw:PATH for the file's own bytes")
            return {own: partial(_tensor, label, container, own) for own in walking.picked(container.entries, key)}
        return _files(label, user_path(text.removeprefix("raw:")))


def _holds_tensors(path: Path) -> bool:
    """JSON's numbers have no type, so such a file counts as its bytes, unless it is a checkpoint's index."""
    if not path.is_file() or not is_container(path):
        return False
    return path.suffix.lower() != ".json" or path.name.lower().endswith(_INDEX_SUFFIX)


def _files(label: str, pattern: Path) -> Readers:
    found = walking.matching(pattern, hidden=True)
    if found.unreadable:
        raise InputError(f"the folder {found.base / min(found.unreadable)} cannot be listed")
    if not found.files:
        raise InputError("the folder holds no file" if pattern.is_dir() else "no file matches")
    for path in (found.base / file for file in found.files):
        # A pipe that the user names is read, and one that is only come across might never end.
        if path != pattern and path.exists() and not path.is_file():
            raise InputError(f"{path} is not a regular file")
    return {walking.item_name(file): partial(_file, label, found.base / file) for file in found.files}


def _file(label: str, path: Path) -> Item:
    return _item(sources.from_file(label, str(path), None, raw=True))


def _given(label: str, source: object) -> Item:
    return _item(sources.load(label, source, raw=True))


def _tensor(label: str, container: Container, name: str) -> Item:
    entry = container.entries[name]
    if entry.dtype is None or entry.dtype in DTYPES:
        return _item(sources.load(label, Keyed(container, name)))
    stored = sources.load(label, Keyed(container, name), raw=True)
    shape = tuple(extent or 0 for extent in entry.shape or ())
    return Item(f"stored {entry.dtype}", shape, stored.data, stored.files)


def _item(loaded: Loaded) -> Item:
    data = loaded.data
    if loaded.is_bare:
        return Item(UINT8.name, (data.nbytes,), data, loaded.files)
    if isinstance(data, Tensor):
        dtype = data.dtype
    elif not isinstance(data, np.ndarray) or data.dtype.hasobject:
        raise InputError(f"{loaded.label}: an item is a file, bytes, an array or a tensor, whose type is its own")
    elif own := interpret.own_type(data.dtype):
        dtype = own
    else:
        code = data.dtype.descr if data.dtype.names else data.dtype.str
        return Item(f"stored {code}", data.shape, pieces.row_major_bytes(data), loaded.files)
    tensor = loaded.tensor(Wanted([dtype], None))
    if isinstance(tensor, ConvertedTensor):
        what = f"{loaded.label}: a tensor that is stored as {tensor.stored_layout}"
        spool.require_working_memory(
            tensor.nbytes + tensor.working_bytes, what, "give raw:PATH for the file's own bytes"
        )
    quantization = tensor.quantization.digest if tensor.quantization else b""
    return Item(tensor.dtype.name, tensor.shape, tensor.data, loaded.files, tensor.form, quantization)
