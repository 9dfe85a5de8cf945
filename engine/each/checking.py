"""Verifying a folder. The manifest gives the items' names, and all else that it says is compared with the proofs."""

import io
import json
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..base.errors import InputError, Rejected, lines_of
from ..devices.catalog import Selection
from ..files import json_files, sources
from ..files.changes import unchanged
from ..files.outputs import PROOF_FILE
from ..files.writers import OUTPUT_FORMATS, output_writer
from ..language.binding import Binding
from ..language.typecheck import Typed
from ..planning.allowance import MemoryLimit
from ..proof.file import read_header
from ..running.caveats import proof_warnings
from ..running.executor import Progress
from ..running.instances import as_declared, content
from ..running.verifier import Proven, Verifier, proof_bytes, require_expected
from ..types.dtypes import UINT8
from ..types.tensor import Tensor
from . import manifest
from .commitments import ItemInstance, covered, uncovered_secrets
from .empty import verified_entry
from .items import Items
from .manifest import Entry, Manifest
from .names import MANIFEST_FILE, folder_names, some
from .pins import Expected, Pins

# Enough of a proof to hold its header, for all but the longest.
_HEADER_BYTES = 256


class FolderVerifier:
    def __init__(
        self,
        symbolic: Typed,
        binding: Callable[[], Binding],
        expect: Mapping[str, Any],
        selection: Selection,
        memory_limit: MemoryLimit,
    ) -> None:
        self._symbolic, self._binding = symbolic, binding
        self._definition = definition = symbolic.definition
        self._selection, self._memory_limit = selection, memory_limit
        self._public = [name for name in definition.inputs if name not in definition.secrets]
        self._pins = Pins(symbolic, expect)
        self._verifiers: dict[object, Verifier] = {}
        self._unchecked: set[str] = set()

    def verify(
        self,
        folder: Path,
        each: Mapping[str, Any],
        shared: Mapping[str, Any],
        progress: Progress | None,
        *,
        hidden: bool = False,
    ) -> Proven:
        out = folder if each else None
        items = Items(self._definition, self._public, each, shared, out, hidden=hidden, memory_limit=self._memory_limit)
        claimed = _finished_manifest(folder)
        empty = [name for name, entry in claimed.items.items() if "empty" in entry]
        folders = {
            name: folder / own
            for name, own in folder_names(claimed.items).items()
            if "empty" not in claimed.items[name]
        }
        self._require_items(folder, folders, claimed, items.names if each else None)
        pins = self._pins.of_items(claimed.items)
        proven, entries = {}, {}
        for name in empty:
            with sources.labelled(f"item {name!r}"):
                proven[name], entries[name] = self._verified_empty(claimed.items[name], items.inputs(name), pins[name])
                self._require_entry(claimed.items[name], entries[name])
        # Proofs for one shape start alike, so each verifier is compiled once.
        for number, name in enumerate(sorted(folders, key=lambda name: _start_of(folders[name] / PROOF_FILE))):
            if progress:
                progress(number / len(folders), name)
            try:
                with sources.labelled(f"item {name!r}, in {folders[name]}"):
                    proven[name], entries[name] = self._verified(folders[name], items.inputs(name), pins[name])
                    self._require_stored(folders[name], proven[name])
                    self._require_entry(claimed.items[name], entries[name])
            except Rejected as error:
                *lines, last = lines_of(error)
                raise Rejected(*lines, last + self._other_params(claimed)) from None
        digest = manifest.digest_of(entries)
        if self._pins.digest is not None and digest != self._pins.digest:
            raise self._pins.mismatch(entries)
        if claimed.digest != (digest.hex() if digest else None):
            raise Rejected("the manifest's digest is not that of the items in the folder")
        if other := self._other_params(claimed):
            raise Rejected(f"the proofs hold for the params that were given{other}")
        whole = self._whole(digest, {name: proven[name] for name in claimed.items}, empty)
        whole.warnings += items.notes
        return whole

    def _require_items(
        self, folder: Path, folders: Mapping[str, Path], claimed: Manifest, given: list[str] | None
    ) -> None:
        """`folders` are those of the items that are not empty."""
        if missing := [name for name, own in folders.items() if not os.path.isfile(own / PROOF_FILE)]:
            raise Rejected(f"the manifest lists items that have no {PROOF_FILE}: {some(missing)}")
        if given is not None and (odd := sorted(claimed.items.keys() ^ given)):
            raise Rejected(f"the folder and the public inputs do not have the same items: {some(odd)}")
        with sources.labelled(str(folder)):
            others = _visible(folder) - {MANIFEST_FILE, *(own.name for own in folders.values())}
        if added := sorted(name for name in others if os.path.lexists(folder / name / PROOF_FILE)):
            raise Rejected(f"the folder holds proofs that the manifest does not list: {some(added)}")
        self._unchecked |= others

    def _verified(self, folder: Path, inputs: Mapping[str, Any], pins: list[Expected]) -> tuple[Proven, Entry]:
        binding, definition = self._binding(), self._definition
        public, proof = binding.read(inputs, self._public, self._memory_limit), proof_bytes(folder / PROOF_FILE)
        declared = read_header(proof.data, definition.secrets, definition.version)
        instance = ItemInstance(as_declared(self._symbolic, binding, declared))
        if instance.graph_key not in self._verifiers or not self._verifiers[instance.graph_key].has_room_for(public):
            self._verifiers.clear()
            self._verifiers[instance.graph_key] = Verifier(instance, self._selection, self._memory_limit, proof, public)
        with unchanged(public):
            found = self._verifiers[instance.graph_key].verify(instance, proof, public)
            commitments = instance.commitments(found, {name: content(tensor) for name, tensor in public.items()})
        proven = found._with_outputs(instance.own(found))
        proven.warnings += found.warnings
        for expected in pins:
            require_expected(proven, expected)
        bound = [] if self._pins.digest is None else [step.name for step in covered(instance.plain.definition)]
        proven.warnings += proof_warnings(instance.plain, {n: pin for own in pins for n, pin in own.items()}, bound)
        return proven, manifest.entry(commitments, proven, proven)

    def _verified_empty(self, claimed: Entry, inputs: Mapping[str, Any], pins: list[Expected]) -> tuple[Proven, Entry]:
        if pinned := [name for expected in pins for name in expected]:
            raise Rejected(f"it is empty, so it has no '{pinned[0]}' to be the expected value")
        binding = self._binding()
        public = binding.read(inputs, self._public, self._memory_limit)
        with unchanged(public):
            entry = verified_entry(self._symbolic, binding, public, claimed["empty"]["secrets"])
        specs = {name: (spec["dtype"], spec["shape"]) for name, spec in entry["empty"]["secrets"].items()}
        return Proven({}, specs, [], None), entry

    def _require_stored(self, folder: Path, proven: Proven) -> None:
        for file in _visible(folder) - {PROOF_FILE}:
            name, _, suffix = file.rpartition(".")
            if name not in proven or suffix not in OUTPUT_FORMATS:
                self._unchecked.add(f"*/{file}")
            elif not _holds(folder / file, name, proven):
                raise Rejected(f"{file} is not the '{name}' that the proof gives")

    def _require_entry(self, claimed: Entry, found: Entry) -> None:
        found = json_files.parse(json.dumps(found))
        if claimed["commitments"] != found["commitments"]:
            raise Rejected("its proof is for other commitments than the manifest lists")
        if claimed.get("empty") != found.get("empty"):
            raise Rejected("the manifest's recipe is not that of its types, its shapes and the public inputs")
        for name, output in claimed["outputs"].items():
            if name not in found["outputs"]:
                self._unchecked.add(f"the manifest's {name}")
            elif output != found["outputs"][name]:
                raise Rejected(f"the manifest's '{name}' is not the one that the proof gives")

    def _other_params(self, claimed: Manifest) -> str:
        given = self._definition.params
        other = [f"{name}={value!r}" for name, value in claimed.params.items() if given.get(name) != value]
        return f"; the manifest says that it was made with {', '.join(other)}" if other else ""

    def _whole(self, digest: bytes | None, each: Mapping[str, Proven], empty: list[str]) -> Proven:
        outputs = {"digest": Tensor(UINT8, [len(digest)], np.frombuffer(digest, np.uint8))} if digest else {}
        whole = _common({name: each[name] for name in sorted(each.keys() - empty)})._with_outputs(outputs, each)
        whole.specs = {}
        bits = [item.security_bits for item in each.values() if item.security_bits is not None]
        whole.security_bits = min(bits, default=None)
        if self._pins.digest is None:
            whole.warnings += _unpinned(digest, empty)
        whole.warnings += dict.fromkeys(warning for item in each.values() for warning in item.warnings)
        whole.warnings += uncovered_secrets(self._definition)
        if self._unchecked:
            whole.warnings.append(f"No proof covers these, so they were ignored: {some(sorted(self._unchecked))}.")
        return whole


def _common(proofs: Mapping[str, Proven]) -> Proven:
    """What the items' proofs establish. That is derived at each item's sizes, so the weakest speaks for all."""
    if not proofs:
        nothing = Proven({}, {}, [], None)
        nothing.established = True
        nothing.notes = ["Every item is empty, so there was no proof to check."]
        return nothing
    name = min(proofs, key=lambda name: proofs[name].established)
    weakest = proofs[name]._with_outputs({})
    if any(item.relation != weakest.relation for item in proofs.values()):
        weakest.notes = [*weakest.notes, f"That is at the sizes of the item {name!r}; each other item has its own."]
    return weakest


def _finished_manifest(folder: Path) -> Manifest:
    if not os.path.isfile(folder / MANIFEST_FILE):
        if os.path.isfile(folder / PROOF_FILE):
            raise InputError(f"{folder} holds a single run; give {folder / PROOF_FILE}")
        raise Rejected(f"{folder} has no {MANIFEST_FILE}: `run --each` did not write it, or did not finish")
    claimed = manifest.read(folder / MANIFEST_FILE)
    if claimed.failed:
        raise Rejected(f"the folder is incomplete, since these items failed: {some(claimed.failed)}")
    return claimed


def _holds(path: Path, name: str, proven: Proven) -> bool:
    """Whether the file is what `run` writes for that output, or else reads as the same tensor."""
    if not path.is_file():
        return False
    written = io.BytesIO()
    output_writer(path.suffix.removeprefix("."), name, proven[name])(written)
    if path.stat().st_size == len(written.getbuffer()) and path.read_bytes() == written.getbuffer():
        return True
    try:
        stored = sources.from_file(name, str(path), None)
        require_expected(proven, {name: stored})
        # No proof gives scales, and they would change what the codes stand for.
        return stored.tensor(sources.Wanted([proven[name].dtype], proven[name].shape)).quantization is None
    except (InputError, Rejected):
        return False


def _visible(folder: Path) -> set[str]:
    return {name for name in os.listdir(folder) if not name.startswith(".")}


def _start_of(proof: Path) -> bytes:
    with sources.labelled(str(proof)), proof.open("rb") as file:
        return file.read(_HEADER_BYTES)


def _unpinned(digest: bytes | None, empty: list[str]) -> Iterator[str]:
    if digest:
        yield (
            "The folder's digest is not pinned, so items may be missing, added or renamed. "
            "Pin the published one with --expect digest=SOURCE."
        )
    else:
        yield "The pipeline commits to no data, so no digest shows whether items are missing, added or renamed."
    if empty:
        yield f"These have no proof, and only a pinned digest would show that they are empty: {some(empty)}."
