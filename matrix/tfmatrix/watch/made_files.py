"""Finding and keeping the files that a process made or changed in its working folder."""

import os
import shutil
from pathlib import Path
from typing import NamedTuple

from tfmatrix.watch.workspace import Workspace


class _Stamp(NamedTuple):
    """It changes whenever a file is written or replaced."""

    inode: int
    size: int
    changed_at: int


ANY_FOLDER = _Stamp(0, 0, 0)
"""A folder counts as made only if it is new, whatever happens inside it."""


class MadeFiles:
    """Make this just before the process starts."""

    def __init__(self, space: Workspace) -> None:
        self._space = space
        self._before = _stamps(space.work)

    def paths(self) -> list[Path]:
        """Each is relative to the working folder, which the process may have replaced with a link to anywhere."""
        if self._space.work.is_symlink():
            return []
        return [path for path, stamp in _stamps(self._space.work).items() if self._before.get(path) != stamp]

    def move(self, paths: list[Path], folder: Path) -> None:
        for path in paths:
            _keep(self._space, path, folder)


def _stamps(work: Path) -> dict[Path, _Stamp]:
    """No link is followed, since that would count as reading it."""
    stamps = {}
    pending = [work]
    while pending:
        for entry in _entries(pending.pop()):
            path = Path(entry.path)
            stat = path.lstat()
            stamp = _Stamp(stat.st_ino, stat.st_size, stat.st_ctime_ns)
            if entry.is_dir(follow_symlinks=False):
                stamp = ANY_FOLDER
                pending.append(path)
            stamps[path.relative_to(work)] = stamp
    return stamps


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except PermissionError:
        return []


def _keep(space: Workspace, path: Path, kept_files: Path) -> None:
    """`path` is relative to the working folder."""
    source = space.work / path
    target = kept_files / path
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_symlink():
        target.symlink_to(_portable_link(space, path))
    elif source.is_dir():
        target.mkdir(exist_ok=True)
    elif source.is_file():
        shutil.move(source, target)


def _portable_link(space: Workspace, path: Path) -> str:
    """Each attempt's working folder has another path, so a link into it is made relative."""
    work = space.inside("work")
    leads_to = os.readlink(space.work / path)
    if Path(leads_to).is_relative_to(work):
        return os.path.relpath(leads_to, Path(work, path).parent)
    return leads_to
