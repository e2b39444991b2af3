"""Work that shows only in /proc: bytes that this process reads and writes, and what its other programs do."""

import contextlib
import glob
import os
import stat
from typing import Dict, Iterator, List, Tuple

from tfmatrix_probe import events

BULK_BYTES = 2**16
"""Less than this between two looks may be a log, or a monitor reading /proc."""
BUSY_TICKS = 2


def _read(path: str) -> str:
    try:
        with open(path, encoding="ascii", errors="replace") as stream:
            return stream.read()
    except OSError:
        return ""


def _bytes_moved(folder: str) -> Tuple[int, int]:
    """Read and written, by a process or by one thread."""
    words = _read(folder + "/io").split()
    return (int(words[1]), int(words[3])) if words else (0, 0)


def _descendants(pid: int) -> Iterator[int]:
    for listing in glob.glob("/proc/%d/task/*/children" % pid):
        for child in map(int, _read(listing).split()):
            yield child
            yield from _descendants(child)


def _open_files() -> Iterator[os.stat_result]:
    for link in glob.glob("/proc/self/fd/*"):
        with contextlib.suppress(OSError):
            status = os.stat(link)
            if stat.S_ISREG(status.st_mode) and not os.readlink(link).startswith(events.job["out"]):
                yield status


class Traffic:
    """Each method says whether something happened since it was last asked."""

    def __init__(self) -> None:
        self._last: Dict[str, List[int]] = {}
        self._sizes: Dict[int, int] = {}
        self._read_so_far = 0

    def _gains(self, name: str, *counts: int) -> List[int]:
        before = self._last.get(name, counts)
        self._last[name] = list(counts)
        return [now - earlier for now, earlier in zip(counts, before)]

    def reads_or_writes_in_bulk(self) -> bool:
        """Reading counts until the open files could have been read twice, since an endless input rereads them."""
        read, written = self._gains("process", *_bytes_moved("/proc/self"))
        self._sizes.update((status.st_ino, status.st_size) for status in _open_files())
        self._read_so_far += read
        is_new_data = self._read_so_far <= 2 * sum(self._sizes.values())
        return written >= BULK_BYTES or (read >= BULK_BYTES and is_new_data)

    def main_thread_reads(self) -> bool:
        """Dumping the stacks reads the threads' names, which is no work of the script's."""
        read, _ = _bytes_moved("/proc/self/task/%d" % os.getpid())
        newly_read, newly_dumped = self._gains("main thread", read, os.path.getsize(_stacks_file(os.getpid())))
        return newly_read > 0 and not newly_dumped

    def programs_work(self) -> bool:
        """Whether a child wrote or computed. One that runs the probe reports for itself."""
        worked = False
        for pid in _descendants(os.getpid()):
            fields = _read("/proc/%d/stat" % pid).rpartition(")")[2].split()
            if not fields or _runs_the_probe(pid):
                continue
            _, written = _bytes_moved("/proc/%d" % pid)
            gains = self._gains("child %d" % pid, written, int(fields[11]) + int(fields[12]))
            worked |= gains[0] > 0 or gains[1] >= BUSY_TICKS
        return worked


def _stacks_file(pid: int) -> str:
    return os.path.join(events.job["out"], "stacks-%d" % pid)


def _runs_the_probe(pid: int) -> bool:
    """A forked child opens its file of stacks, and may then become another program."""
    has_stacks = os.path.exists(_stacks_file(pid))
    return has_stacks and os.path.realpath("/proc/%d/exe" % pid) == os.path.realpath("/proc/self/exe")
