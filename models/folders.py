"""The small files of a model's folder."""

import os
import stat
from pathlib import Path

from ..engine.base.errors import InputError


def file_bytes(path: Path, most: int | None = None) -> bytes:
    """Raises OSError. A link is followed, but not to a pipe or a device, whose reading might never end."""
    found = os.stat(path)
    if not stat.S_ISREG(found.st_mode):
        raise InputError(f"{path} is not a regular file")
    if most is not None and found.st_size > most:
        raise InputError(f"{path} has {found.st_size} bytes, and the limit is {most}")
    return path.read_bytes()
