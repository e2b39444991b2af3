"""Lets work run side by side, but for a timed attempt, which has the host to itself."""

import contextlib
import threading
from collections.abc import Callable, Iterator

from tfmatrix.runtime.context import Context
from tfmatrix.runtime.stop import POLL_SECONDS


class HostSharing:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._changed = threading.Condition()
        self._running = 0
        self._ever_started = 0
        self._is_reserved = False

    @contextlib.contextmanager
    def take(self, alone: bool = False) -> Iterator[Callable[[], bool]]:
        """Wait for a share of the host. It yields a function that says whether nothing else has run meanwhile."""
        with self._changed:
            while self._is_reserved or (alone and self._running):
                self._changed.wait(POLL_SECONDS)
                self._context.stop.check()
            began_alone = self._running == 0
            self._running += 1
            self._ever_started += 1
            self._is_reserved = alone
            own_number = self._ever_started

        def was_alone() -> bool:
            return began_alone and self._ever_started == own_number

        try:
            yield was_alone
        finally:
            with self._changed:
                self._running -= 1
                self._is_reserved = False
                self._changed.notify_all()
