"""In a GPU cell, tells autotuning from a wait for a kernel that never ends. Both keep a core busy."""

import math
import time

from tfmatrix_probe import kernels


class Activity:
    """What the process has done in the last `window` seconds. Until `look` is called, that is nothing."""

    def __init__(self, window: float) -> None:
        self._window = window
        self._kernels = 0
        self._launched_at = -math.inf
        self._waited_at = -math.inf

    def look(self) -> None:
        now = time.monotonic()
        launched = kernels.count()
        if launched != self._kernels:
            self._kernels = launched
            self._launched_at = now
        if kernels.is_waiting():
            self._waited_at = now

    def _is_recent(self, moment: float) -> bool:
        return time.monotonic() - moment < self._window

    def gets_work(self) -> bool:
        """Whether the card is given new kernels, as it is in autotuning and in a long loop inside a graph."""
        return self._is_recent(self._launched_at)

    def is_awaited(self) -> bool:
        return self._is_recent(self._waited_at)
