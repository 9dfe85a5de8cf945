"""The kinds of tensor file, by suffix: opening one, and listing its tensors without their data."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ..base.errors import InputError
from ..base.file_state import checked_afterwards
from ..types.dtypes import Bytes
from . import circom, containers, interpret, json_files, numpy_files, tables
from .containers import Container, Untyped
from .containers import Entry as Entry
from .opened import OpenedFile, open_data_file, open_file

SOURCES = (
    "f.npy, f.npz:KEY, f.safetensors:KEY, f.hrry:KEY, f.json, f.json:KEY, f.csv, f.tsv, f.txt, f.wtns, inline [1, 2], "
    "f.bin, raw:PATH, hex:00ff, - for standard input, random:SEED or zkllm:PATH"
)


class Single(NamedTuple):
    """What a file of one tensor holds. It has no name."""

    load: Callable[[], Untyped]
    entry: Callable[[], Entry]


class Format(NamedTuple):
    parse: Callable[[OpenedFile], Container | Single]

    def entries(self, path: Path) -> list[Entry]:
        opened = open_data_file(path)
        with checked_afterwards(opened.require_unchanged):
            contents = self.parse(opened)
            return [contents.entry()] if isinstance(contents, Single) else list(contents.entries.values())


def file_bytes(path: Path) -> Bytes:
    return open_file(path).data


def _bare_bytes(opened: OpenedFile) -> Single:
    data = opened.data
    return Single(lambda: Untyped(data, interpret.bare_bytes), lambda: Entry(None, None, None, data.nbytes))


def _npy(opened: OpenedFile) -> Single:
    return Single(
        lambda: Untyped(numpy_files.npy_array(opened.data), interpret.array),
        lambda: containers.array_entry(None, numpy_files.npy_header(opened.data)),
    )


def _json(opened: OpenedFile) -> Container | Single:
    document = json_files.read(opened.data)
    if isinstance(document, dict):
        return containers.json_container(opened, document)
    return Single(lambda: Untyped(document, interpret.nested_lists), lambda: containers.list_entry(None, document))


def _table(opened: OpenedFile) -> Single:
    table = tables.read(opened.data, opened.path.suffix.lower())
    return Single(lambda: Untyped(table, tables.tensor), lambda: Entry(None, None, tuple(tables.own_shape(table))))


def _witness(opened: OpenedFile) -> Single:
    values = circom.read_witness(opened.data)
    entry = Entry(None, values.dtype.name, values.shape, values.nbytes)
    return Single(lambda: Untyped(values, interpret.tensor), lambda: entry)


RAW = Format(_bare_bytes)
_BY_SUFFIX = {
    **{suffix: Format(parse) for suffix, parse in containers.CONTAINERS.items()},
    ".json": Format(_json),
    ".npy": Format(_npy),
    ".csv": Format(_table),
    ".tsv": Format(_table),
    ".txt": Format(_table),
    ".wtns": Format(_witness),
    ".bin": RAW,
}
_BEFORE_KEY = re.compile(f"(?:{'|'.join(map(re.escape, _BY_SUFFIX))}):", re.IGNORECASE)


def has_format(path: Path) -> bool:
    return path.suffix.lower() in _BY_SUFFIX


def format_of(path: Path) -> Format:
    if not has_format(path):
        raise InputError(f"not a known kind of source; give one of {SOURCES}")
    return _BY_SUFFIX[path.suffix.lower()]


def split_key(text: str) -> tuple[str, str | None]:
    """A path and a key may both hold colons, so the file that exists decides."""
    splits = [(text[: match.end() - 1], text[match.end() :]) for match in _BEFORE_KEY.finditer(text)]
    readings: list[tuple[str, str | None]] = [(text, None), *splits]
    paths = ((os.path.expanduser(name), (name, key)) for name, key in readings)
    existing = (reading for path, reading in paths if os.path.exists(path) and not os.path.isdir(path))
    return next(existing, readings[-1])
