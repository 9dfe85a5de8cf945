"""Counting the proofs that open a kept hiding commitment, which hides only from so many (docs/committing.md)."""

import fcntl
import os
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NoReturn

from ..base.errors import InputError

REPEATED_BY_SEED = (
    "this seed and data give the same commitment every time. If it is made in another folder or without one, its "
    "openings are counted anew, and together they can leak the data. Use a seed for one `commit` only."
)
_ANEW = "Commit again, with no seed or a new one, and publish the new digest"
_MARK_BYTES = 16


class LostCount(InputError):
    """The ledger is missing or damaged, so its state is of no further use."""


def _ledger_path(folder: Path, identity: str) -> Path:
    return folder / f"{identity}.openings"


def start_ledger(folder: Path, identity: str) -> None:
    """No ledger is ever replaced: a seed can bring its commitment back, whose openings then still count."""
    path = _ledger_path(folder, identity)
    with suppress(FileExistsError), path.open("xb", buffering=0) as file:
        try:
            os.fchmod(file.fileno(), 0o600)
            file.write(identity.encode())
            os.fsync(file.fileno())
        except BaseException:
            path.unlink()  # it has counted nothing, and would pass for a damaged one
            raise


class Budget:
    """The ledger is the state's identity, and then a random mark for each proof.

    A proof is released only once its mark is on disk and among the first `proofs`. Appending is atomic, so threads,
    forked children and other processes agree on which those are.
    """

    def __init__(self, header: Mapping[str, Any], label: str, folder: Path | None) -> None:
        """Without a `folder`, the ledger starts empty and has no name."""
        self._identity, self._label = header["identity"].encode(), label
        self.proofs: int = header["budget"]["proofs"]
        self._commitment = header["budget"]["commitment"]
        self._path = folder and _ledger_path(folder, header["identity"])
        if not self._path:
            with tempfile.TemporaryFile() as file:
                self._unnamed = os.dup(file.fileno())
            weakref.finalize(self, os.close, self._unnamed)
            fcntl.fcntl(self._unnamed, fcntl.F_SETFL, os.O_APPEND)
            os.write(self._unnamed, self._identity)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a copy of hiding kept state would count its openings apart; commit to a folder, and pass that")

    @contextmanager
    def _ledger(self) -> Iterator[int]:
        try:
            descriptor = os.open(self._path, os.O_RDWR | os.O_APPEND) if self._path else os.dup(self._unnamed)
            try:
                fcntl.lockf(descriptor, fcntl.LOCK_EX)  # since a network file system does not append atomically
                if os.pread(descriptor, len(self._identity), 0) != self._identity:
                    raise LostCount(f"{self._label} has a damaged count of openings. {_ANEW}")
                yield descriptor
            finally:
                os.close(descriptor)
        except OSError as error:
            problem = f"cannot count its openings in {self._path or 'a temporary file'}: {error.strerror}"
            if isinstance(error, FileNotFoundError):
                raise LostCount(f"{self._label} {problem}, so it makes no proof. {_ANEW}") from None
            raise InputError(f"{self._label} {problem}; no proof is made without that") from None

    def _marks(self, descriptor: int) -> bytes:
        return os.pread(descriptor, self.proofs * _MARK_BYTES, len(self._identity))

    def left(self) -> int:
        """A mark that a crash cut short counts, and so uses up the rest of its place."""
        with self._ledger() as descriptor:
            return self.proofs - -(-len(self._marks(descriptor)) // _MARK_BYTES)

    def require_some(self) -> None:
        if not self.left():
            raise self._spent()

    def spend(self) -> int:
        """Gives how many are left."""
        mark = os.urandom(_MARK_BYTES)
        with self._ledger() as descriptor:
            os.write(descriptor, mark)
            os.fsync(descriptor)
            position = self._marks(descriptor).find(mark)
        if position < 0:
            raise self._spent()
        return self.proofs - 1 - -(-position // _MARK_BYTES)

    def _spent(self) -> InputError:
        return InputError(
            f"{self._label} has spent its budget: '{self._commitment}' hides from {self.proofs} proofs, and "
            f"one more would leak its data. {_ANEW}; `openings` sets a larger budget"
        )
