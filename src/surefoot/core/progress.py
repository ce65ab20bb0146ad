"""How long work reports its progress. The library is silent until someone listens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, float | None], None]
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def announce(task: str, share_done: float | None = None) -> None:
    """Say what is being worked on and, if it is known, how much of it is done."""
    if listener := _listener.get():
        listener(task, share_done)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
