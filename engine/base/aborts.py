"""Native libraries that abort the process where they should report an error.

Nothing can be raised from there. A process that is proofloom's alone can still end with the error's message and code.
"""

import ctypes
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .errors import Error

# What an abort would mean now, on any thread, with the latest last.
causes: list[Error] = []
_handlers: list[object] = []


@contextmanager
def meaning(cause: Error) -> Iterator[None]:
    causes.append(cause)
    try:
        yield
    finally:
        causes.remove(cause)


def handle(report: Callable[[Error], object]) -> None:
    """An abort with no known cause goes on as it would have."""

    def on_abort(_: int) -> None:
        if latest := causes[-1:]:  # a slice, since another thread may empty the list
            try:
                report(latest[0])
            finally:
                os._exit(latest[0].exit_code)

    # Python's own handlers run only once the library returns, and after `abort` it never does.
    _handlers.append(handler := ctypes.CFUNCTYPE(None, ctypes.c_int)(on_abort))
    ctypes.CDLL(None).signal(signal.SIGABRT, handler)
