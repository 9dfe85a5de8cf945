import json
from pathlib import Path

import pytest

from proofloom import cli


@pytest.fixture
def proofloom(tmp_path, monkeypatch, capsys):
    """Runs a command in a fresh folder, requires its exit code, and gives what it printed."""
    monkeypatch.chdir(tmp_path)
    Path("my file.txt").write_bytes(b"Some bytes to commit to.\n" * 9)

    def command(*words, code=0):
        status, printed = cli.execute(list(words)), capsys.readouterr()
        assert status == code, printed
        return json.loads(printed.out) if "--json" in words else printed.err if code else printed.out

    return command
