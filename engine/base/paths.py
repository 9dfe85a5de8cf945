"""Paths as users type them."""

import os
from pathlib import Path


def user_path(typed: str | os.PathLike[str]) -> Path:
    """With a leading `~` or `~USER` as that home folder. Only for what a user typed: a name that a folder lists is
    taken as it is.

    `Path.expanduser` would raise for a name such as `~$report.docx`, and take `./~` for the home folder too.
    """
    return Path(os.path.expanduser(typed))
