"""The user's own cache folder. Losing an entry, or the whole folder, costs only time."""

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path

_CHECKSUM_BYTES = 32


def cache_folder() -> Path:
    """Raises OSError if there is none that only this user can write to: an entry is trusted as the program
    itself is.
    """
    chosen = os.environ.get("XDG_CACHE_HOME", "")
    folder = Path(chosen if os.path.isabs(chosen) else os.path.expanduser("~/.cache"), "proofloom")
    if not folder.is_absolute():  # it would lie in the working folder, which may have come from anyone
        raise FileNotFoundError("this user has no home folder")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.stat()
    if status.st_uid != os.geteuid() or status.st_mode & 0o022:
        raise PermissionError(f"others can write to {folder}")
    return folder


def _checksum(key: bytes, data: bytes) -> bytes:
    return hashlib.sha256(hashlib.sha256(key).digest() + data).digest()


def load(key: bytes, folder: str = "") -> bytes:
    """What was stored, or nothing if the entry is missing or damaged."""
    with suppress(OSError):
        entry = (cache_folder() / folder / hashlib.sha256(key).hexdigest()).read_bytes()
        if entry[:_CHECKSUM_BYTES] == _checksum(key, data := entry[_CHECKSUM_BYTES:]):
            return data
    return b""


def store(key: bytes, data: bytes, folder: str = "") -> None:
    """Other processes see the old entry or the new one."""
    with suppress(OSError), tempfile.TemporaryDirectory(dir=cache_folder()) as staging:
        entry = Path(staging, hashlib.sha256(key).hexdigest())
        entry.write_bytes(_checksum(key, data) + data)
        (place := entry.parent.parent / folder).mkdir(mode=0o700, exist_ok=True)
        entry.replace(place / entry.name)


def trim(folder: str, nbytes: int) -> None:
    """Removes the folder's oldest entries, until the rest fit."""
    with suppress(OSError):
        for entry in sorted(os.scandir(cache_folder() / folder), key=lambda entry: -entry.stat().st_mtime_ns):
            nbytes -= entry.stat().st_size
            if nbytes < 0:
                os.remove(entry)
