"""Holding a search to `--budget`."""

import contextlib
import threading
import time
from collections.abc import Iterator

from tfmatrix.model.events import Event, Finished
from tfmatrix.runtime.context import Context

POLL_SECONDS = 0.1
SECONDS_TO_NOTICE = 0.15
"""Long enough to hear that the budget is already spent."""


@contextlib.contextmanager
def until(context: Context, deadline: float) -> Iterator[Context]:
    """A context that stops at the deadline, or when `context` does. The deadline is on the monotonic clock."""

    def emit(event: Event) -> None:
        # The verdict of a probe is no verdict of the command.
        if not isinstance(event, Finished):
            context.events.emit(event)

    limited = Context(context.cache.root, emit)

    def watch() -> None:
        while not limited.stop.is_set():
            if context.stop.is_set() or time.monotonic() >= deadline:
                limited.stop.set()
            limited.stop.wait(POLL_SECONDS)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield limited
    finally:
        limited.stop.set()
