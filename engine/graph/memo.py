"""Building a small subgraph once, where a protocol asks for it many times.

Planning would merge the copies, but most of its time goes into making them.
"""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import ParamSpec

from .node import View, current_origin

P = ParamSpec("P")
_built: ContextVar[dict[Hashable, View] | None] = ContextVar("built", default=None)


@contextmanager
def remembering() -> Iterator[None]:
    """Around the building of one graph."""
    token = _built.set({})
    try:
        yield
    finally:
        _built.reset(token)


def remembered(build: Callable[P, View]) -> Callable[P, View]:
    """For a function that reads only its arguments, and does not speak to a channel."""

    @wraps(build)
    def once(*arguments: P.args, **keywords: P.kwargs) -> View:
        built = _built.get()
        if built is None:
            return build(*arguments, **keywords)
        key = (build, arguments, *keywords.items(), current_origin().pin)
        if (view := built.get(key)) is None:
            view = built[key] = build(*arguments, **keywords)
        return view

    return once
