"""Running tests against edited source."""

import contextlib
import io
import re
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).resolve().parents[2]
# From `pytest.raises`, or from an exit status of 0 in place of 1.
_ACCEPTED = re.compile(r"DID NOT RAISE|assert 0 == 1")


class Removal(NamedTuple):
    """`old` occurs once in the file. With `forges`, the test must fail by seeing something false accepted."""

    file: str
    old: str
    new: str
    test: str
    forges: bool = True

    def edited(self):
        text = (ROOT / self.file).read_text()
        return text.replace(self.old, self.new) if text.count(self.old) == 1 else None


class _Failures(list):
    __hash__ = object.__hash__

    def pytest_runtest_logreport(self, report):
        if report.failed:
            self.append(f"{report.nodeid}: {report.longrepr.reprcrash.message}")


def located(test):
    """Test files have distinct names, so a test's id can leave out its folder."""
    file, _, name = test.partition("::")
    return f"{next(Path('tests').rglob(file))}::{name}"


def failures(tests):
    found = _Failures()
    with contextlib.chdir(ROOT), contextlib.redirect_stdout(io.StringIO()) as printed:
        options = ["-x", "--tb=line", "-p", "no:cacheprovider", "-m", "full or not full"]
        status = pytest.main([*options, *map(located, tests)], [found])
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        raise RuntimeError(f"pytest could not run {tests}:\n{printed.getvalue()}")
    return list(found)


def verdict(removal):
    """Whether the removal was caught, and how. It stays in force for the rest of the process."""
    if (text := removal.edited()) is None:
        return False, f"its edit no longer applies to {removal.file}"
    plain, loaded = SourceFileLoader.get_code, []

    def get_code(loader, name):
        if Path(loader.path).resolve() != ROOT / removal.file:
            return plain(loader, name)
        loaded.append(name)
        return compile(text, loader.path, "exec")

    def open_(path, *arguments, plain=Path.open, **options):
        if path.resolve() != ROOT / removal.file:
            return plain(path, *arguments, **options)
        loaded.append(path)
        return io.BytesIO(text.encode())

    if removal.file.endswith(".yaml"):
        Path.open = open_
    else:
        SourceFileLoader.get_code = get_code
    failed = failures([removal.test])
    if not loaded:
        return False, f"{removal.file} was not loaded from this folder"
    if not failed:
        return False, f"{removal.test} passes"
    if _ACCEPTED.search(failed[0]):
        return True, "the test's bad input is accepted"
    return not removal.forges, failed[0].partition(": ")[2].splitlines()[0][:100]


def skip(file, call, test, forges=True):
    """`call` is the start of a statement."""
    return Removal(file, call, f"0 and {call}", test, forges)


def never(file, condition, test, forges=True):
    return Removal(file, f"if {condition}:", f"if ({condition}) and False:", test, forges)


def drop(file, text, part, test, forges=True):
    assert text.count(part) == 1
    return Removal(file, text, text.replace(part, ""), test, forges)
