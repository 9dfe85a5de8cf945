"""Where a command's results go. Each place is tried before the work, so that no work is lost to a wrong path."""

import json
import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from ..base.errors import InputError, unknown_name
from ..files import archive, outputs, writable
from ..files.writers import OUTPUT_FORMATS
from ..running.kept import PRIVATE_FOLDER, STATE_FILE
from ..running.program import Result
from ..types.tensor import Tensor
from . import data


def require_outside(
    inputs: Iterable[str | Mapping[str, str]], archives: Collection[str], results: Iterable[str | Path | None]
) -> None:
    """A result inside a folder that an input reads as an archive would change that folder's digest."""
    sources = [part[name] for part in inputs if not isinstance(part, str) for name in archives if name in part]
    for result in filter(None, results):
        for source in sources:
            archive.require_outside(source, Path(result))


def notes_on(out: str | None) -> list[str]:
    """The folder of a proof is what a prover hands over."""
    if out and os.path.exists(Path(out, STATE_FILE)):
        return [f"Do not hand over all of {out}: {Path(out, PRIVATE_FOLDER)} holds the inputs that `commit` kept."]
    return []


class OutputFolder:
    """`-o DIR`, if it was given. `names` are those of the outputs."""

    def __init__(self, out: str | None, suffix: str, names: Iterable[str], *, with_proof: bool = False) -> None:
        if suffix not in OUTPUT_FORMATS:
            raise unknown_name("format", suffix, OUTPUT_FORMATS)
        self._folder, self._suffix = Path(out) if out else None, suffix
        files = [f"{name}.{suffix}" for name in names]
        if with_proof and self._folder:
            if outputs.PROOF_FILE in map(str.casefold, files):
                raise InputError(f"the output 'proof' would overwrite {outputs.PROOF_FILE}; choose another --format")
            files.append(outputs.PROOF_FILE)
        self.paths = [self._folder, *(self._folder / file for file in files)] if self._folder else []
        if self._folder:
            writable.require_folder(self._folder, files)

    def write(self, tensors: Mapping[str, Tensor], proof: bytes | None = None) -> list[Path]:
        return outputs.write_result(self._folder, tensors, proof, self._suffix) if self._folder else []


class TextFile:
    """Such as `--trace FILE`. `taken` are the paths that the command's other results go to."""

    def __init__(self, path: Path, taken: Iterable[Path] = ()) -> None:
        if os.path.realpath(path) in map(os.path.realpath, taken):
            raise InputError(f"cannot write to {path}: -o writes there")
        writable.require_file(path)
        self._path = path

    def write(self, text: str) -> None:
        outputs.write_text(self._path, text)

    def write_trace(self, result: Result) -> None:
        self.write(json.dumps(data.chrome_trace(result)))
