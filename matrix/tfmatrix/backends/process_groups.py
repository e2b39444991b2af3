"""Linux's control groups for the number of processes, in which each thread counts as one."""

import contextlib
import os
import secrets
from pathlib import Path

import psutil

ROOT = "/sys/fs/cgroup"
PREFIX = "tfmatrix-cell-"


def group_of(pid: int) -> Path | None:
    """The folder of a process's group, under either version of control groups."""
    try:
        lines = Path(f"/proc/{pid}/cgroup").read_text().splitlines()
    except OSError:
        return None
    places = {}
    for line in lines:
        _, controllers, place = line.split(":", 2)
        places[controllers] = place
    if "pids" in places:
        return Path(f"{ROOT}/pids{places['pids']}")
    if "" in places:
        return Path(f"{ROOT}{places['']}")
    return None


def make_group(limit: int) -> Path | None:
    """A new group below this process's own. None unless this user may make one, which mostly takes root."""
    parent = group_of(os.getpid())
    if parent is None or not (parent / "cgroup.procs").exists():
        return None
    _remove_abandoned(parent)
    group = parent / f"{PREFIX}{os.getpid()}-{secrets.token_hex(4)}"
    try:
        group.mkdir()
        (group / "pids.max").write_text(str(limit))
    except OSError:
        remove_group(group)
        return None
    return group


def has_refused_a_process(group: Path) -> bool:
    with contextlib.suppress(OSError):
        for line in (group / "pids.events").read_text().splitlines():
            if line.startswith("max "):
                return line != "max 0"
    return False


def remove_group(group: Path) -> None:
    """Linux refuses for as long as a process is in it."""
    with contextlib.suppress(OSError):
        group.rmdir()


def _remove_abandoned(parent: Path) -> None:
    """A runner that was killed leaves its groups, empty."""
    for group in parent.glob(f"{PREFIX}*"):
        runner, _, _ = group.name.removeprefix(PREFIX).partition("-")
        if runner.isdecimal() and not psutil.pid_exists(int(runner)):
            remove_group(group)
