"""Lets work run side by side, but for a timed attempt, which has the host to itself."""

import contextlib
import threading
from collections.abc import Callable, Iterator

from tfmatrix.runtime.context import Context


class HostSharing:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._changed = threading.Condition()
        self._running = 0
        self._started = 0
        self._solo = False

    @contextlib.contextmanager
    def take(self, alone: bool = False) -> Iterator[Callable[[], bool]]:
        """Yields a function that says whether nothing else has run since this turn began."""
        with self._changed:
            while self._solo or (alone and self._running):
                self._changed.wait(0.2)
                self._context.stop.check()
            self._running, self._started, self._solo = self._running + 1, self._started + 1, alone
            began_alone, number = self._running == 1, self._started
        try:
            yield lambda: began_alone and self._started == number
        finally:
            with self._changed:
                self._running, self._solo = self._running - 1, False
                self._changed.notify_all()
