"""The default limits on one cell. They keep the host and the other cells alive, and no healthy script meets them."""

import contextlib
import os
from pathlib import Path

import psutil

from tfmatrix.util.errors import UserError

PROCESS_VARIABLE = "TFMATRIX_PROCESS_LIMIT"
LEAST_DEFAULT_PROCESSES = 4096
THREADS_FOR_A_CORE = 8
"""TensorFlow and its libraries start several pools, each with a thread for every core."""
FEWEST_PROCESSES = 16
MOST_PROCESSES = 2**22
"""Linux can number no more."""
KERNEL_LIMITS = ("/proc/sys/kernel/pid_max", "/proc/sys/kernel/threads-max")
SHARE_OF_MEMORY = 0.9


def process_limit() -> int:
    """The most processes and threads, together, that one cell may have."""
    written = os.environ.get(PROCESS_VARIABLE)
    if not written:
        return default_process_limit(os.cpu_count() or 1, _most_that_the_host_can_have())
    with contextlib.suppress(ValueError):
        if FEWEST_PROCESSES <= int(written) <= MOST_PROCESSES:
            return int(written)
    problem = f"{PROCESS_VARIABLE} is {written[:50]!r}."
    raise UserError(problem, f"Set it to a whole number from {FEWEST_PROCESSES} to {MOST_PROCESSES}, or unset it.")


def default_process_limit(cores: int, most_on_the_host: int) -> int:
    """Enough for a TensorFlow process on every core, but never more than half of what the host can have."""
    for_one_process = THREADS_FOR_A_CORE * cores
    wanted = max(LEAST_DEFAULT_PROCESSES, cores * for_one_process)
    return min(wanted, most_on_the_host // 2)


def _most_that_the_host_can_have() -> int:
    most = MOST_PROCESSES
    for path in KERNEL_LIMITS:
        with contextlib.suppress(OSError):
            most = min(most, int(Path(path).read_text()))
    return most


def default_memory_limit() -> int:
    return int(psutil.virtual_memory().total * SHARE_OF_MEMORY)
