"""How much memory, and how many open files and processes, this host has to spare, and how much work fits in that."""

import contextlib
from dataclasses import dataclass
from pathlib import Path

import psutil

from tfmatrix.util import units

PLENTY = 2**62


@dataclass(frozen=True)
class Amounts:
    memory: int
    files: int
    processes: int
    """Each thread counts as one."""

    def how_many_fit(self, each: "Amounts") -> int:
        return min(self.memory // each.memory, self.files // each.files, self.processes // each.processes)

    def shortage(self, needed: "Amounts") -> str:
        """What is lacking, in words, or nothing."""
        if self.memory < needed.memory:
            return f"{units.size(needed.memory)} of memory, and only {units.size(self.memory)} is free"
        if self.files < needed.files:
            return f"{needed.files} open files, and only {self.files} more are allowed (see `ulimit -n`)"
        if self.processes < needed.processes:
            return f"{needed.processes} processes and threads, and only {self.processes} more are allowed"
        return ""


def free() -> Amounts:
    return Amounts(max(0, _free_memory()), max(0, _free_files()), max(0, _free_processes()))


def _free_memory() -> int:
    """In a container or a Slurm job, the control group's limit comes before the host's."""
    free = psutil.virtual_memory().available
    for group in _own_groups():
        with contextlib.suppress(OSError, ValueError):
            used = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
            free = min(free, _number_in(group / "memory.max") - int(used["anon"]) - int(used["shmem"]))
    return free


def _free_files() -> int:
    own_limit, _ = psutil.Process().rlimit(psutil.RLIMIT_NOFILE)
    free = _finite(own_limit) - psutil.Process().num_fds()
    with contextlib.suppress(OSError):
        used, _, most = map(int, Path("/proc/sys/fs/file-nr").read_text().split())
        free = min(free, most - used)
    return free


def _free_processes() -> int:
    most = min(_number_in(Path("/proc/sys/kernel", name)) for name in ("pid_max", "threads-max"))
    free = most - threads_on_the_host()
    for group in _own_groups():
        with contextlib.suppress(OSError):
            free = min(free, _number_in(group / "pids.max") - int((group / "pids.current").read_text()))
    own_limit, _ = psutil.Process().rlimit(psutil.RLIMIT_NPROC)
    return min(free, _finite(own_limit))


def threads_on_the_host() -> int:
    running_of_all = Path("/proc/loadavg").read_text().split()[3]
    return int(running_of_all.partition("/")[2])


def _own_groups() -> list[Path]:
    """This process's control group and those above it. Only version 2 of control groups is read."""
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            if line.startswith("0::/"):
                own = Path(line.removeprefix("0::/"))
                return [Path("/sys/fs/cgroup", group) for group in (own, *own.parents)]
    return []


def _number_in(path: Path) -> int:
    """A limit that is absent, or is `max`, limits nothing."""
    try:
        return int(path.read_text())
    except (OSError, ValueError):
        return PLENTY


def _finite(limit: int) -> int:
    return PLENTY if limit == psutil.RLIM_INFINITY else limit
