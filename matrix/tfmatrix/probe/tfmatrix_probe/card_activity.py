"""In a GPU cell, tells compiling and autotuning from a wait for a kernel that never ends. All keep a core busy."""

import math
import time

from tfmatrix_probe import kernels, steps

LEAST_CHANGE_OF_MEMORY = 2**20


class Activity:
    """What the process has done in the last `window` seconds. Until `look` is called, that is nothing."""

    def __init__(self, window: float) -> None:
        self._window = window
        self._kernels = 0
        self._memory = 0
        self._launched_at = self._waited_at = self._allocated_at = -math.inf

    def look(self) -> None:
        now, launched, memory = time.monotonic(), kernels.count(), steps.resident()
        if launched != self._kernels:
            self._kernels, self._launched_at = launched, now
        if abs(memory - self._memory) >= LEAST_CHANGE_OF_MEMORY:
            self._memory, self._allocated_at = memory, now
        if kernels.is_waiting():
            self._waited_at = now

    def _is_recent(self, moment: float) -> bool:
        return time.monotonic() - moment < self._window

    def gets_work(self) -> bool:
        """As it does in autotuning, and in a long loop inside a graph."""
        return self._is_recent(self._launched_at)

    def is_awaited(self) -> bool:
        return self._is_recent(self._waited_at)

    def may_be_compiled_for(self) -> bool:
        """A compiler keeps taking and freeing memory. An input pipeline that spins does not."""
        return self._is_recent(self._allocated_at)
