"""What a file holds, told without a pipeline and without any of its values."""

import os
from pathlib import Path
from typing import NamedTuple

from ..base.errors import unknown_name
from ..base.paths import user_path
from ..each.manifest import is_manifest
from ..each.names import MANIFEST_FILE
from ..files import bristol, circom, files
from ..files.opened import require_no_pointer
from ..files.outputs import PROOF_FILE
from ..files.sources import labelled
from ..proof import file as proof_file


class Listing(NamedTuple):
    """A proof has `secrets`, a circuit's file its `circuit`, and any other file `tensors`."""

    file: str
    format: str
    bytes: int
    tensors: list[files.Entry] | None = None
    secrets: list[proof_file.Spec] | None = None
    version: int | None = None
    circuit: bristol.Bristol | circom.R1cs | None = None


def manifest_at(source: str) -> Path | None:
    """The manifest that the source is, or that it holds if it is a folder."""
    path = user_path(source)
    if os.path.isdir(path):
        return None if _is_single_run(path) else path / MANIFEST_FILE
    return path if is_manifest(path) else None


def _is_single_run(folder: Path) -> bool:
    return os.path.isfile(folder / PROOF_FILE) and not os.path.exists(folder / MANIFEST_FILE)


def describe(source: str) -> Listing:
    """A proof and a circuit are known by their first bytes, whatever their names."""
    name, key = files.split_key(source)
    if _is_single_run(user_path(name)):
        name = os.path.join(name, PROOF_FILE)
    with labelled(name):
        path = user_path(name)
        data = files.file_bytes(path)
        if proof_file.is_proof(data.data):
            secrets = proof_file.declared_secrets(data.data)
            return Listing(name, "proof", data.nbytes, secrets=secrets, version=proof_file.format_version(data.data))
        if circom.is_circuit(data) or path.suffix.lower() == ".r1cs":
            require_no_pointer(data)
            return Listing(name, "r1cs", data.nbytes, circuit=circom.read_circuit(data, path))
        if bristol.is_circuit(data):
            return Listing(name, "bristol", data.nbytes, circuit=bristol.read_circuit(data))
        entries = files.format_of(path).entries(path)
        if key is not None:
            if key not in (names := [entry.name for entry in entries if entry.name is not None]):
                raise unknown_name("key", key, names)
            entries = [entry for entry in entries if entry.name == key]
        return Listing(name, path.suffix.lower().removeprefix("."), data.nbytes, tensors=entries)
