"""Printing. Users' text goes out as text: never as markup, and never with control characters."""

import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import accumulate
from typing import TYPE_CHECKING

from ..base.errors import one_line
from ..running.executor import Progress

if TYPE_CHECKING:  # Rich is slow to import, and a script that runs a command needs none of it
    from rich.console import Console

_QUIET_SECONDS = 0.25
_UNBOUNDED_WIDTH = 10_000
_GAP = "  "
_QUOTED = "  | "
_NARROWEST_WRAPPED = 36
_UNDER_INDENT = 4


def printable(text: str) -> str:
    return "\n".join(map(one_line, text.split("\n")))


def console(*, stderr: bool = False) -> "Console":
    """Lines that go to a file or a pipe are not wrapped."""
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else _UNBOUNDED_WIDTH
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def say(text: str = "", style: str = "") -> None:
    if sys.stdout.isatty():
        console().print(printable(text), style=style or None)
    else:
        print(printable(text))


def quote(text: str, style: str) -> None:
    """Each line has a mark, also one that wrapping starts, so that none can pass for a line of ours."""
    from rich.text import Text

    out = console()
    for line in printable(text).split("\n"):
        for piece in Text(line).wrap(out, max(out.width - len(_QUOTED), 1)):
            say(_QUOTED + piece.plain, style)


def lines(texts: Iterable[str]) -> None:
    """Unstyled, and left for the terminal to wrap."""
    for text in texts:
        print(one_line(text))


def complain(label: str, message: str) -> None:
    """On standard error, with only the label coloured."""
    from rich.text import Text

    with suppress(OSError):  # the exit code still tells what happened
        console(stderr=True).print(Text.assemble((f"{printable(label)}:", "bold red"), " ", printable(message)))


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A header that starts with > is aligned to the right.

    Names and types are never broken. The last column wraps, and columns that find no room go under their row.
    """
    from rich.cells import cell_len
    from rich.text import Text

    titles = [header.lstrip(">") for header in headers]
    grid = [[one_line(str(cell)) for cell in row] for row in (titles, *rows)]
    if len(grid) == 1:
        return
    out, widths = console(), [max(map(cell_len, column)) for column in zip(*grid, strict=True)]
    starts = list(accumulate((width + len(_GAP) for width in widths[:-1]), initial=0))
    least = [*widths[:-1], min(widths[-1], _NARROWEST_WRAPPED)]
    fitting = next((i for i in range(1, len(widths)) if starts[i] + least[i] > out.width), len(widths))

    def aligned(column: int, cell: str) -> str:
        padding = " " * (widths[column] - cell_len(cell))
        return padding + cell if headers[column].startswith(">") else cell + padding

    def wrapped(text: str, indent: int) -> list[str]:
        if indent + cell_len(text) <= out.width:
            return [text]
        return [part.plain.rstrip() for part in Text(text).wrap(out, max(out.width - indent, 1))]

    lines = []
    for number, row in enumerate(grid):
        *cells, last = (aligned(column, cell) for column, cell in enumerate(row[:fitting]))
        first, *more = wrapped(last.rstrip(), starts[fitting - 1])
        lines.append(Text(_GAP.join([*cells, first]).rstrip(), "" if number else "bold"))
        lines += [Text(" " * starts[fitting - 1] + part) for part in more]
        under = [f"{title}: {cell}" for title, cell in zip(titles[fitting:-1], row[fitting:-1], strict=True) if cell]
        if number and (rest := "; ".join(filter(None, [*under, *row[fitting:][-1:]]))):
            lines += [Text(" " * _UNDER_INDENT + part, "dim") for part in wrapped(rest, _UNDER_INDENT)]
    out.print(Text("\n").join(lines), soft_wrap=True)


def format_seconds(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1e3:.{0 if seconds >= 0.01 else 2}f} ms"


@contextmanager
def progress_bar() -> Iterator[Progress | None]:
    """On standard error, on a terminal only, and only once the work has proved to be long."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress

    columns = (progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn())
    label = progress.TextColumn("{task.description}", markup=False)
    bar = progress.Progress(*columns, label, console=console(stderr=True), transient=True)
    task, began = bar.add_task("", total=1.0), time.monotonic()
    with ExitStack() as shown:

        def report(done: float, path: str) -> None:
            bar.update(task, completed=done, description=printable(path))
            if not bar.live.is_started and time.monotonic() - began > _QUIET_SECONDS:
                shown.enter_context(bar)

        yield report
