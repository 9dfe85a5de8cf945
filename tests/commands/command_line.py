"""What the command line's tests share."""

import sys
from pathlib import Path

COMMAND = [sys.executable, "-c", "from proofloom.cli import main; main()"]
PROVE = ["run", "file-opening", "-i", "data=my file.txt", "-o", "out"]


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}
