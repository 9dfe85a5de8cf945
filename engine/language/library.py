"""What a pipeline can refer to: ops, users' own among them, backends, and other pipelines."""

import inspect
import os
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from ..base.errors import Diagnostic, Fault, InputError, PipelineError, did_you_mean
from ..base.limits import MAX_TEXT
from . import document
from .composite import Composite
from .op import Op, Ops

ENTRY_POINTS = "proofloom.ops"


class OpTable(Mapping[str, Op]):
    """Installed packages' ops are loaded only when the built-in ones do not suffice, since the search is slow."""

    def __init__(self, built_in: Ops, reserved: Collection[str]) -> None:
        """A user's op may have the name of any built-in one that is not `reserved`."""
        self._built_in = built_in
        self._reserved = {name: built_in[name] for name in reserved}
        self._registered: dict[str, Composite] = {}
        self._lock = threading.RLock()
        self._has_searched = False

    def register(self, function: Callable[..., Any], ports: tuple[str, ...] = ("out",), *, typed: bool = False) -> None:
        if not inspect.isfunction(function):
            raise InputError(f"an op must be a plain function, not {function!r}")
        op = Composite(function, ports, is_typed=typed)
        if not op.name.isidentifier() or not all(map(str.isidentifier, ports)) or len(set(ports)) < len(ports):
            raise InputError(f"an op and its ports need distinct names; {op.name!r} with {list(ports)} has none")
        # Running a notebook's cell again defines its op again.
        old = self._reserved.get(op.name) or self._registered.get(op.name)
        if old and not (isinstance(old, Composite) and old.rule.__module__ == function.__module__):
            raise InputError(f"there is already an op named {op.name!r}")
        self._registered[op.name] = op

    def called(self, name: str, version: int) -> Op:
        """In a pipeline of version 1, a user's op keeps its name against a built-in one that came later."""
        return self[name] if version > 1 or name in self._reserved else self._users().get(name) or self[name]

    def with_users_first(self) -> Ops:
        return {**self._built_in, **self._users()}

    def _users(self) -> Ops:
        with self._lock:
            if not self._has_searched:
                self._has_searched = True
                self._load_entry_points()
        return self._registered

    def _load_entry_points(self) -> None:
        from importlib.metadata import entry_points

        for entry in entry_points(group=ENTRY_POINTS):
            try:
                function = entry.load()
            except Exception as error:
                raise InputError(
                    f"the installed op '{entry.name}' ({entry.value}) failed to load: {error!r}"
                ) from error
            if callable(function) and not any(op.rule is function for op in self._registered.values()):
                self.register(function)

    def __getitem__(self, name: str) -> Op:
        return self._built_in[name] if name in self._built_in else self._users()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.with_users_first())

    def __len__(self) -> int:
        return len(self.with_users_first())


def _has_version_1(tree: document.Located) -> bool:
    stated = tree.value.get("version") if isinstance(tree.value, dict) else None
    return stated is None or stated.value == 1


class Library:
    """Reads each used file once, so that a loaded pipeline does not change when its files do."""

    def __init__(
        self,
        ops: OpTable,
        backends: Collection[str],
        shipped: Mapping[str, Path],
        reserved: Collection[str],
        root: document.Located,
    ) -> None:
        """In version 1, a user's file comes before any shipped pipeline that is not `reserved`."""
        self._reserved = reserved
        self._files_of_version_1 = {root.place.file} if _has_version_1(root) else set()
        self.ops = ops
        self.backends = backends
        self._shipped = shipped
        self._folder = os.getcwd()
        self._documents: dict[str, tuple[document.Located, list[Diagnostic]] | PipelineError] = {}
        self._identities = {name: name for name in shipped}
        self._bytes_read = 0

    def identity(self, file: str) -> str:
        """The same for every spelling of one file."""
        if file not in self._identities:
            self._identities[file] = os.path.realpath(os.path.join(self._folder, file))
        return self._identities[file]

    def folder_of(self, file: str) -> Path:
        return Path(self._folder, file).parent

    def used(self, name: str, by: str) -> tuple[document.Located, list[Diagnostic]]:
        """A shipped pipeline, or the one at a path relative to the file `by`."""
        file = os.path.join(os.path.dirname(by) or ".", name)
        if name in self._shipped and not self._keeps_its_name(name, file, by):
            file = name
        if file not in self._documents:
            try:
                self._documents[file] = document.parse(self._text(name, file), file)
            except PipelineError as error:
                self._documents[file] = error
        if isinstance(found := self._documents[file], PipelineError):
            raise PipelineError(found.diagnostics)
        if _has_version_1(found[0]):
            self._files_of_version_1.add(file)
        return found

    def _keeps_its_name(self, name: str, file: str, by: str) -> bool:
        may_be_users = by in self._files_of_version_1 and name not in self._reserved
        return may_be_users and (file in self._documents or os.path.isfile(Path(self._folder, file)))

    def _text(self, name: str, file: str) -> bytes:
        path = self._shipped.get(file) or Path(self._folder, file)
        if not os.path.isfile(path):
            hint = did_you_mean(name, self._shipped)
            raise Fault(f"there is no pipeline {name!r}", "a shipped name or a file", file, hint)
        try:
            if self._bytes_read + (size := path.stat().st_size) > MAX_TEXT:
                raise Fault(f"the files that a pipeline uses may have {MAX_TEXT} bytes together")
            self._bytes_read += size
            return document.read_text(path)
        except OSError as error:
            raise Fault(f"cannot read {file}: {error.strerror}") from None
