"""The items that `--each` names: the tensors of a container, the files of a glob, or the entries of a mapping."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ..base.errors import InputError, unknown_name
from ..base.paths import user_path
from ..files import files, sources, spool, walking
from ..files.containers import Container, is_container, open_container
from ..language.binding import load_input
from ..language.definition import Definition, InputDefinition
from ..planning.allowance import MemoryLimit
from .names import folder_names, some


class Member(NamedTuple):
    """One input of one item. Those of one type and shape have the same `size` and `kind`, known without loading."""

    load: Callable[[], object]
    size: int = 0
    kind: str = ""


class Items:
    """Every input of every item. The inputs that all items share are loaded once, and the others when asked for."""

    def __init__(
        self,
        definition: Definition,
        names: Collection[str],
        each: Mapping[str, Any],
        shared: Mapping[str, Any],
        out: Path | None,
        *,
        hidden: bool = False,
        memory_limit: MemoryLimit = None,
    ) -> None:
        """`names` are the inputs that must be given. A glob leaves out what lies in the folder `out`, and without
        `hidden` what is hidden.
        """
        _require_inputs(definition, names, each, shared)
        self._memory_limit = memory_limit
        with spool.within(memory_limit):
            listings = {name: _Listing(definition.inputs[name], source, out, hidden) for name, source in each.items()}
            self._shared = {name: _loaded_once(definition.inputs[name], source) for name, source in shared.items()}
        self._members = {name: listing.members for name, listing in listings.items()}
        self.own_inputs = list(each)
        # What a digest over these items leaves out.
        self.notes = [note for listing in listings.values() for note in listing.notes]
        self.names = sorted({item for members in self._members.values() for item in members}, key=walking.name_bytes)
        for name, members in self._members.items():
            if lacking := [item for item in self.names if item not in members]:
                raise InputError(f"the inputs must have the same items, and '{name}' has no {lacking[0]!r}")

    def size(self, item: str) -> int:
        return sum(members[item].size for members in self._members.values())

    def by_shape(self) -> list[str]:
        """Equal shapes side by side, so that one program serves them; large ones first, so workers end together."""
        return sorted(self.names, key=lambda item: (-self.size(item), [m[item].kind for m in self._members.values()]))

    def inputs(self, item: str) -> dict[str, object]:
        with spool.within(self._memory_limit):
            return self._shared | {name: members[item].load() for name, members in self._members.items()}


def _require_inputs(definition: Definition, names: Collection[str], each: object, shared: object) -> None:
    if not isinstance(each, Mapping) or not isinstance(shared, Mapping):
        raise InputError("each and inputs must be mappings from the names of inputs")
    for name in (*each, *shared):
        if name not in definition.inputs:
            raise unknown_name("input", name, names)
        if name not in names:
            raise InputError(f"input '{name}' is secret, so the verifier does not take it")
        if name in each and name in shared:
            raise InputError(f"input '{name}' is given twice: for each item, and for all of them")
    if missing := [f"'{name}' ({definition.inputs[name]})" for name in names if name not in {*each, *shared}]:
        raise InputError(f"missing input {', '.join(missing)}; give it with -i, or for each item with --each")
    if sum(isinstance(source, str) and source == "-" for source in shared.values()) > 1:
        raise InputError("only one input can come from standard input")


def _loaded_once(declared: InputDefinition, source: object) -> object:
    is_dear = declared.archive or declared.circuit
    return load_input(declared, source) if is_dear or isinstance(source, str | os.PathLike) else source


class _Listing:
    """The members that one source gives one input."""

    def __init__(self, declared: InputDefinition, source: object, out: Path | None, hidden: bool) -> None:
        self._declared, self._label = declared, f"input '{declared.name}'"
        self._out, self._hidden = out, hidden
        self.notes: list[str] = []
        self.members = self._members(source)

    def _members(self, source: object) -> Mapping[str, Member]:
        label, raw = self._label, self._declared.format is not None
        if isinstance(source, Mapping):
            if not source or not all(isinstance(name, str) for name in source):
                raise InputError(f"{label}: the mapping needs at least one item, and strings for names")
            return {name: _given(data) for name, data in source.items()}
        if not isinstance(source, str | os.PathLike):
            raise InputError(
                f"{label}: expected a container, a glob or a mapping of items; found {type(source).__name__}"
            )
        text = os.fspath(source)
        with sources.labelled(f"{label}: {text}"):
            if text.startswith("raw:"):
                return self._files(text.removeprefix("raw:"), None, raw=True)
            name, key = files.split_key(text)
            path = user_path(name)
            if path.is_file() and is_container(path):
                return self._tensors(open_container(path), key)
            return self._files(text, None, raw=True) if raw else self._files(name, key, raw=False)

    def _tensors(self, container: Container, pattern: str | None) -> dict[str, Member]:
        entries = {name: container.entries[name] for name in walking.picked(container.entries, pattern)}
        if self._declared.raw and any(entry.bytes is not None for entry in entries.values()):
            self.notes.append(
                f"The {self._label} takes each tensor's bytes, so the digest covers neither their types nor their "
                "shapes. The pipeline file-audit covers both."
            )
        return {
            name: Member(partial(sources.Keyed, container, name), entry.bytes or 0, f"{entry.dtype}{entry.shape}")
            for name, entry in entries.items()
        }

    def _files(self, pattern: str, key: str | None, *, raw: bool) -> dict[str, Member]:
        """An item's name is its path from the last folder that the pattern spells out."""
        whole = user_path(pattern)
        if whole.is_dir():
            raise InputError(f"it is a folder; for its files, give a pattern such as {str(whole / '**')!r}")
        found = walking.matching(whole, hidden=self._hidden)
        base, matches, hidden = found.base, found.files, sorted(found.hidden)
        if self._out is not None:
            matches = _without_results(matches, base, self._out)
            hidden = _without_results(hidden, base, self._out)
        if not matches:
            if hidden:
                raise InputError(f"no file matches; --hidden would also look at {some(hidden)}")
            raise InputError(
                "no file matches, but for results in the output folder" if found.files else "no file matches"
            )
        self.notes += self._left_out(hidden, found)
        return {
            walking.item_name(match): Member(
                partial(self._file, base / match, key, raw),
                os.path.getsize(base / match) if os.path.exists(base / match) else 0,
            )
            for match in matches
        }

    def _file(self, path: Path, key: str | None, raw: bool) -> object:
        if self._declared.archive:
            return f"raw:{os.path.join(os.curdir, path)}"  # so that a leading ~ is no home folder
        return sources.from_file(self._label, str(path), key, raw=raw)

    def _left_out(self, hidden: list[str], found: walking.Matches) -> Iterator[str]:
        start = f"The {self._label} leaves out"
        if hidden:
            yield f"{start} what is hidden, unless --hidden (in Python, hidden=True) is given: {some(hidden)}."
        if found.circles:
            links = some(sorted(found.circles))
            yield f"{start} links that lead in a circle, or to a folder that is listed already: {links}."
        if found.unreadable:
            yield f"{start} folders that cannot be listed: {some(sorted(found.unreadable))}."


def _given(data: object) -> Member:
    size = len(data) if isinstance(data, bytes) else getattr(data, "nbytes", 0)
    return Member(lambda: data, size, str(getattr(data, "shape", "")))


def _without_results(matches: list[str], base: Path, out: Path) -> list[str]:
    start, results = Path(os.path.realpath(base)), Path(os.path.realpath(out))
    if not start.is_relative_to(results):
        return [match for match in matches if not Path(os.path.realpath(base / match)).is_relative_to(results)]
    if start == results or start.relative_to(results).parts[0] in folder_names(matches).values():
        raise InputError(f"results in {out} would lie among these files; choose another output folder")
    return matches
