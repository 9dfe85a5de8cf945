"""What a verifier expects of a folder: its digest, and outputs of one item or of all."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..base.errors import InputError, Rejected
from ..base.paths import user_path
from ..files import files, sources
from ..language.typecheck import Typed
from ..running.verifier import load_expectations
from ..types.dtypes import UINT8
from . import manifest
from .commitments import covered
from .manifest import Entry
from .names import MANIFEST_FILE, folder_names, some

_HEX_DIGEST = re.compile(r"(?:0x)?([0-9a-fA-F]{64})")
_EVERY_ITEM = "*"

Expected = dict[str, sources.Loaded]


class Pins:
    """`digest` is the folder's. `ITEM/NAME` is one item's output, and `*/NAME` or any other `NAME` every item's."""

    def __init__(self, symbolic: Typed, expect: Mapping[str, Any]) -> None:
        definition, others = symbolic.definition, dict(expect)
        self.digest: bytes | None = None
        # The manifest that the digest was pinned from, if it was.
        self._published: Path | None = None
        if "digest" in expect and covered(definition):
            source = others.pop("digest")
            self._published = _manifest_named(source)
            self.digest = _expected_digest(f"{self._published}:digest" if self._published else source)
        elif "digest" in expect and "digest" not in definition.outputs:
            raise InputError("the pipeline commits to no data, so its folder has no digest")
        # Each pin is kept apart, since several may speak of one output.
        self._by_item: dict[str, list[Expected]] = {}
        for key, source in others.items():
            item, slash, name = str(key).rpartition("/")
            expected = load_expectations({name: source}, definition.outputs, symbolic.proven)
            self._by_item.setdefault(item if slash else _EVERY_ITEM, []).append(expected)

    def of_items(self, names: Mapping[str, Entry]) -> dict[str, list[Expected]]:
        """An item may be called by its folder, which holds no `=` and nothing that a shell would change."""
        named = {folder: name for name, folder in folder_names(names).items()} | {name: name for name in names}
        pins = {name: list(self._by_item.get(_EVERY_ITEM, ())) for name in names}
        for item, expected in self._by_item.items():
            if item == _EVERY_ITEM:
                continue
            if item not in named:
                raise Rejected(f"an output of the item {item!r} is pinned, and the folder has no such item")
            pins[named[item]] += expected
        return pins

    def mismatch(self, entries: Mapping[str, Entry]) -> Rejected:
        """For a folder with these items, whose digest is not the pinned one."""
        problem = "the folder's digest is not the expected one"
        if differences := self._differences(entries):
            return Rejected(f"{problem}. Compared with {self._published}:", *differences)
        value = list(self.digest or b"")
        for name, entry in entries.items():
            if entry["outputs"].get("digest", {}).get("value") == value:
                return Rejected(
                    f"{problem}, which is the output 'digest' of the item {name!r}; to pin that, write {name}/digest"
                )
        advice = (
            "" if self._published else f". To learn which, pin the published {MANIFEST_FILE} and not just its digest"
        )
        return Rejected(
            f"{problem}: an item is missing, added, renamed or changed, or the data was shaped by other params or "
            f"public inputs{advice}"
        )

    def _differences(self, entries: Mapping[str, Entry]) -> list[str]:
        if self._published is None:
            return []
        try:
            published = manifest.read(self._published).items
        except Rejected:  # it gave a digest, and has nothing else to tell
            return []
        common = [name for name in entries if name in published]
        changed = [name for name in common if _covered(entries[name]) != _covered(published[name])]
        kinds = {
            "changed, or shaped by other params or public inputs": changed,
            "missing": [name for name in published if name not in entries],
            "added": [name for name in entries if name not in published],
        }
        return [f"  {kind}: {some(names)}" for kind, names in kinds.items() if names]


def _covered(entry: Entry) -> object:
    return entry.get("commitments"), entry.get("empty")


def _manifest_named(source: object) -> Path | None:
    """The manifest, if the source is one, its key `digest` or its folder."""
    if not isinstance(source, str | os.PathLike) or (isinstance(source, str) and _HEX_DIGEST.fullmatch(source)):
        return None
    name, key = files.split_key(os.fspath(source))
    path = user_path(name)
    if name and os.path.isdir(path):
        path /= MANIFEST_FILE
    return path if key in (None, "digest") and manifest.is_manifest(path) else None


def _expected_digest(source: object) -> bytes:
    """Any source of bytes, or the hex digits that a manifest has."""
    text = source
    if not isinstance(text, str) or not _HEX_DIGEST.fullmatch(text):
        loaded = sources.load("expected 'digest'", source)
        if not isinstance(text := loaded.data, str):
            return loaded.tensor(sources.Wanted([UINT8], None)).tobytes()
    if not (digits := _HEX_DIGEST.fullmatch(text)):
        raise InputError("expected 'digest': a digest is 64 hex digits")
    return bytes.fromhex(digits[1])
