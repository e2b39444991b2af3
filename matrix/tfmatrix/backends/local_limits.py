"""Holding a local cell to its limits, with whatever this host and this user allow."""

import contextlib
from collections.abc import Callable
from pathlib import Path

import psutil

from tfmatrix.backends import process_groups
from tfmatrix.runtime.headroom import threads_on_the_host


class ProcessLimit:
    """Linux itself keeps the limit if the cell can have a control group. Otherwise its threads are counted."""

    def __init__(self, limit: int, in_a_group: bool = True) -> None:
        self._limit = limit
        self._was_hit = False
        self.group = process_groups.make_group(limit) if in_a_group else None

    @property
    def ceiling(self) -> int:
        """The RLIMIT_NPROC that stops a cell which forks faster than it is counted.

        It can count all of the user's processes, so it lies well above them and the limit together.
        """
        return threads_on_the_host() + 2 * self._limit

    def is_hit(self, parent: int) -> bool:
        if not self._was_hit:
            self._was_hit = self._is_hit_now(parent)
        return self._was_hit

    def _is_hit_now(self, parent: int) -> bool:
        if self.group:
            return process_groups.has_refused_a_process(self.group)
        if threads_on_the_host() <= self._limit:  # This is much quicker than finding the cell's processes.
            return False
        return _total(psutil.Process.num_threads, family_of(parent)) > self._limit

    def close(self) -> None:
        if self.group:
            process_groups.remove_group(self.group)


def is_over_memory(parent: int, limit: int) -> bool:
    """Forked workers share pages, so a sum of resident sizes over the limit is checked against the exact figure."""
    host = psutil.virtual_memory()
    if host.total - host.available <= limit:  # This is much quicker than finding the cell's processes.
        return False
    family = family_of(parent)
    if _total(_resident_size, family) <= limit:
        return False
    return _total(_proportional_size, family) > limit


def family_of(parent: int) -> list[psutil.Process]:
    try:
        return psutil.Process(parent).children(recursive=True)
    except psutil.Error:
        return []


def kills_for_memory() -> int:
    """How many processes the kernel has killed for lack of memory."""
    with contextlib.suppress(OSError):
        for line in Path("/proc/vmstat").read_text().splitlines():
            if line.startswith("oom_kill "):
                return int(line.removeprefix("oom_kill "))
    return 0


def _total(measure: Callable[[psutil.Process], int], processes: list[psutil.Process]) -> int:
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            total += measure(process)
    return total


def _resident_size(process: psutil.Process) -> int:
    memory = process.memory_info()
    return memory.rss - memory.shared


def _proportional_size(process: psutil.Process) -> int:
    return process.memory_full_info().pss
