"""Whether a full disk accounts for a script's failure. The disks decide that, and not the script's words alone."""

import contextlib
import errno
import os
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

import psutil

from tfmatrix.model.timeline import ProbeEvent, Timeline

LEAST_FREE_BYTES = 2**20
FAILED_WRITE = re.compile(r"No space left|quota exceeded|\d+ requested and \d+ written|disk is full", re.IGNORECASE)
"""NumPy gives only the two counts, and SQLite has words of its own."""
NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
NAMED_FILE = re.compile(r": '(?!/dev/full')")
"""Python names the file if it could not be made at all, as when the disk has no inode left."""
LAST_CHARACTERS = 4000
SHARED_FOLDERS = ("/tmp", "/dev/shm")


class Disks:
    """The places that a cell was given to write in, and the least room that each has had while it ran."""

    def __init__(self, places: Iterable[Path]) -> None:
        self._least_free: dict[Path, float] = dict.fromkeys(places, float("inf"))
        self.look()

    def look(self) -> None:
        for place, least in self._least_free.items():
            self._least_free[place] = min(least, free_bytes(place))

    def full_one(self) -> Path | None:
        """A place that was seen to be full, or that takes no more now."""
        self.look()
        for place, least in self._least_free.items():
            if least < LEAST_FREE_BYTES or _refuses_a_write(place):
                return place
        return None

    def filled_one(self, timeline: Timeline, elsewhere: Iterable[Path]) -> Path | None:
        """A place with less room than the script wrote. It can fill a disk and delete the file between two looks."""
        end = timeline.last("end") or {}
        written = end.get("written")
        if not isinstance(written, int):
            written = 0
        room = {place: free_bytes(place) for place in elsewhere} | self._least_free
        tightest = min(room, key=lambda place: room[place])
        if room[tightest] < written + LEAST_FREE_BYTES:
            return tightest
        return None


def free_bytes(place: Path) -> float:
    """A disk without a free inode has none. One that gives no figures, as some network disks do, is never full."""
    try:
        disk = os.statvfs(place)
    except OSError:
        return float("inf")
    if disk.f_files and not disk.f_favail:
        return 0
    if not disk.f_blocks:
        return float("inf")
    return disk.f_bavail * disk.f_frsize


def _refuses_a_write(place: Path) -> bool:
    """A quota shows in no figure of the disk's, so a nameless file is tried."""
    try:
        with tempfile.TemporaryFile(dir=place, buffering=0) as trial:
            trial.write(os.urandom(2**16))
    except OSError as error:
        return error.errno in NO_ROOM
    return False


def writable_disks_of_the_host() -> list[Path]:
    """Where else a script that is in no container can write."""
    places = list(SHARED_FOLDERS)
    with contextlib.suppress(OSError):
        places += [partition.mountpoint for partition in psutil.disk_partitions()]
    return [Path(place) for place in places if os.access(place, os.W_OK)]


def speaks_of_a_failed_write(timeline: Timeline, output: str) -> bool:
    messages = [str(event.get("message")) for event in _exceptions(timeline)]
    return any(FAILED_WRITE.search(text) for text in (*messages, output[-LAST_CHARACTERS:]))


def was_refused_by_linux(timeline: Timeline) -> bool:
    """Whether Linux refused the script for its quota or refused it a new file. Neither need leave a trace on a disk."""
    for event in _exceptions(timeline):
        if event.get("errno") == errno.EDQUOT:
            return True
        if event.get("errno") == errno.ENOSPC and NAMED_FILE.search(str(event.get("message"))):
            return True
    return False


def _exceptions(timeline: Timeline) -> list[ProbeEvent]:
    found: list[ProbeEvent] = []
    for name in ("exception", "test-exception", "worker-died", "unread"):
        found += timeline.all(name)
    return found
