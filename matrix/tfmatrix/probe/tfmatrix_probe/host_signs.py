"""What the host did to the script that cannot be seen from outside once the script has tidied up and gone."""

import contextlib
import fcntl
import os
import signal
from typing import Dict, List

from tfmatrix_probe import events

SIGNALS_FILE = "signals"
REFUSALS_FILES = ("/sys/fs/cgroup/pids.events", "/sys/fs/cgroup/pids/pids.events")
_descriptor: List[int] = []


def record_signals() -> None:
    """Python itself then writes the number of each signal that it handles, before the script's handler runs."""
    path = os.path.join(events.job["out"], SIGNALS_FILE)
    with contextlib.suppress(OSError), open(path, "ab") as stream:
        # The script's own files will not reuse a high number if it closes this one.
        high = min(900, os.sysconf("SC_OPEN_MAX") // 2)
        _descriptor.append(fcntl.fcntl(stream, fcntl.F_DUPFD_CLOEXEC, high))
        os.set_blocking(_descriptor[0], False)
        signal.set_wakeup_fd(_descriptor[0])


def at_end() -> Dict[str, object]:
    """The fields that the script's last event carries."""
    fields: Dict[str, object] = {"written": _count("/proc/self/io", "wchar:")}
    if events.job.get("has_own_group"):
        fields["refused_forks"] = sum(_count(path, "max") for path in REFUSALS_FILES)
    if _lost_the_signals():
        fields["own_signals"] = True
    return fields


def _lost_the_signals() -> bool:
    """An event loop that handles signals takes their numbers for itself."""
    if not _descriptor:
        return False
    try:
        return signal.set_wakeup_fd(_descriptor[0]) != _descriptor[0]
    except (OSError, ValueError):
        return True


def _count(path: str, name: str) -> int:
    with contextlib.suppress(OSError), open(path) as stream:
        for line in stream:
            label, _, number = line.partition(" ")
            if label == name:
                return int(number)
    return 0
