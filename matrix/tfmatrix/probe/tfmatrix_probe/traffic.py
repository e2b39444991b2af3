"""Work that shows only in /proc: bytes that this process reads and writes, and what its other programs do."""

import contextlib
import glob
import os
import stat
from typing import Dict, Iterator, NamedTuple, Optional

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


class _Moved(NamedTuple):
    read: int
    written: int


def _bytes_moved(folder: str) -> _Moved:
    """`folder` is that of a process, or of one thread, in /proc."""
    words = _read(folder + "/io").split()
    if not words:
        return _Moved(read=0, written=0)
    return _Moved(read=int(words[1]), written=int(words[3]))


def _cpu_ticks(pid: int) -> Optional[int]:
    """None if the process is gone."""
    stat_line = _read("/proc/%d/stat" % pid)
    fields_after_the_name = stat_line.rpartition(")")[2].split()
    if not fields_after_the_name:
        return None
    user_ticks = int(fields_after_the_name[11])
    system_ticks = int(fields_after_the_name[12])
    return user_ticks + system_ticks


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
        self._last_counts: Dict[str, int] = {}
        self._file_sizes: Dict[int, int] = {}
        self._read_so_far = 0

    def _gain(self, name: str, count: int) -> int:
        """How much the count of this name has grown. The first time, that is 0."""
        before = self._last_counts.get(name, count)
        self._last_counts[name] = count
        return count - before

    def reads_or_writes_in_bulk(self) -> bool:
        """Reading counts until the open files could have been read twice, since an endless input rereads them."""
        moved = _bytes_moved("/proc/self")
        read = self._gain("read by the process", moved.read)
        written = self._gain("written by the process", moved.written)
        for status in _open_files():
            self._file_sizes[status.st_ino] = status.st_size
        self._read_so_far += read
        if written >= BULK_BYTES:
            return True
        is_new_data = self._read_so_far <= 2 * sum(self._file_sizes.values())
        return read >= BULK_BYTES and is_new_data

    def main_thread_reads(self) -> bool:
        """Dumping the stacks reads the threads' names, which is no work of the script's."""
        pid = os.getpid()
        moved = _bytes_moved("/proc/self/task/%d" % pid)
        dumped = os.path.getsize(_stacks_file(pid))
        newly_read = self._gain("read by the main thread", moved.read)
        newly_dumped = self._gain("dumped", dumped)
        return newly_read > 0 and not newly_dumped

    def programs_work(self) -> bool:
        """Whether a child wrote or computed. Every child is read, so that its counts are up to date."""
        worked = [self._program_works(pid) for pid in _descendants(os.getpid())]
        return any(worked)

    def _program_works(self, pid: int) -> bool:
        """A child that runs the probe is left out, because it reports for itself."""
        ticks = _cpu_ticks(pid)
        if ticks is None or _runs_the_probe(pid):
            return False
        moved = _bytes_moved("/proc/%d" % pid)
        newly_written = self._gain("written by %d" % pid, moved.written)
        new_ticks = self._gain("ticks of %d" % pid, ticks)
        return newly_written > 0 or new_ticks >= BUSY_TICKS


def _stacks_file(pid: int) -> str:
    return os.path.join(events.job["out"], "stacks-%d" % pid)


def _runs_the_probe(pid: int) -> bool:
    """A forked child opens its file of stacks, and may then become another program."""
    if not os.path.exists(_stacks_file(pid)):
        return False
    program = os.path.realpath("/proc/%d/exe" % pid)
    return program == os.path.realpath("/proc/self/exe")
