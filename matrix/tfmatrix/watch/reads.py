"""Seeing which files of a working folder are read, by any process.

Each file is given an access time far in the past, which the kernel moves at the first read, even under `relatime`.
That costs the cell nothing, and needs no help from it or from the backend.
"""

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path
from stat import S_ISDIR, S_ISREG

from tfmatrix.watch.folder import TOP, Listing

LONG_AGO_NS = 10**18
"""A moment in 2001, which every file system can store."""


@dataclass(frozen=True)
class Touched:
    """Paths are relative to the working folder."""

    files: tuple[str, ...]
    """The files that were read, moved or removed, and the links that were followed."""
    folders: tuple[str, ...]
    """The folders in which something was made or removed."""
    complete: bool
    """False if the file system keeps no access times, as under `noatime`."""


class ReadWatch:
    def __init__(self, work: Path, listing: Listing) -> None:
        """`work` has been filled from the listing, and nothing runs in it yet."""
        self._work = work
        self._complete = _shows_reads(work.parent)
        self._files: dict[Path, os.stat_result] = {}
        self._folders: dict[Path, int] = {}
        # `--setup` may have put a link in a folder's place, and nothing is touched through that.
        for path in listing.folders:
            facts = self._stat(path)
            if facts and S_ISDIR(facts.st_mode) and (path == TOP or path.parent in self._folders):
                self._folders[path] = facts.st_mtime_ns
        for path in (*listing.copies, *listing.links, *listing.inner_links, *listing.outside):
            if path.parent in self._folders:
                with contextlib.suppress(OSError):
                    self._files[path] = _age(work / path)

    def touched(self) -> Touched:
        files = [str(path) for path in self._files if self._was_read(path)]
        folders = [str(path) for path in self._folders if self._was_written_in(path)]
        return Touched(tuple(files), tuple(folders), self._complete)

    def unchanged_copy(self, path: Path) -> Path | None:
        """The file in the working folder, if it is still the very one that the process started with."""
        before = self._files.get(path)
        now = self._stat(path)
        if before is None or now is None or not S_ISREG(now.st_mode):
            return None
        if (now.st_ino, now.st_size, now.st_mtime_ns) != (before.st_ino, before.st_size, before.st_mtime_ns):
            return None
        return self._work / path

    def _was_read(self, path: Path) -> bool:
        now = self._stat(path)
        return now is None or now.st_atime_ns != LONG_AGO_NS

    def _was_written_in(self, folder: Path) -> bool:
        now = self._stat(folder)
        return now is None or now.st_mtime_ns != self._folders[folder]

    def _stat(self, path: Path) -> os.stat_result | None:
        try:
            return (self._work / path).lstat()
        except OSError:
            return None


def _age(path: Path) -> os.stat_result:
    stat = path.lstat()
    os.utime(path, ns=(LONG_AGO_NS, stat.st_mtime_ns), follow_symlinks=False)
    return stat


def _shows_reads(folder: Path) -> bool:
    trial = folder / "read-trial"
    trial.write_bytes(b".")
    _age(trial)
    trial.read_bytes()
    return trial.stat().st_atime_ns != LONG_AGO_NS
