"""One executor, shared by threads and inherited by forked children."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..base import collector, forks
from ..planning.plan import Compiled
from .executor import Executor


class SharedExecutor:
    def __init__(self, compiled: Compiled, *, timed: bool = False) -> None:
        self._compiled = compiled
        self._timed = timed
        self._lock = forks.Lock()
        self._executor: Executor | None = None
        self._is_in_use = False
        self._abandoned: list[Executor] = []

    @property
    def executor(self) -> Executor:
        """Made by the first run, so that looking at a plan allocates nothing."""
        if self._executor is None:
            with forks.postponed(), collector.paused():
                self._executor = Executor(self._compiled.schedule, self._compiled.estimates, timed=self._timed)
        return self._executor

    @contextmanager
    def turn(self) -> Iterator[Executor]:
        with forks.permitted(), self._lock.held():
            if self._is_in_use and self._executor:
                # This process was forked in the middle of another thread's run, whose state is not even safe to free.
                self._abandoned.append(self._executor)
                self._executor = None
            self._is_in_use = True
            try:
                yield self.executor
            finally:
                self._is_in_use = False
