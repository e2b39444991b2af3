"""An attempt's own copy of the script's folder.

Small files are copied. Large and ignored ones, and whatever exceeds the budget, become links to the originals, which
the cell sees read-only.
"""

import collections
import contextlib
import os
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from tfmatrix.util.files import digest, sha256_of
from tfmatrix.watch.copying import copy_writable
from tfmatrix.watch.ignore_rules import IgnoreRules

NEVER_NEEDED = {".git", ".hg", ".svn", "__pycache__", ".nox", ".tox", ".mypy_cache", ".ruff_cache", ".pytest_cache"}
MARKS_OF_TOOLS = ("pyvenv.cfg", "conda-meta", ".tfmatrix-run", ".tfmatrix-history", "CACHEDIR.TAG")
"""A folder that holds one of these belongs to a tool, and is left out."""
LARGEST_COPY = 16 * 2**20
MOST_IN_ONE_FOLDER = 2000
MOST_OUTSIDE_LINKS = 20
TOP = Path()


@dataclass
class Listing:
    """Paths are relative to `root`."""

    root: Path
    folders: list[Path] = field(default_factory=list)
    copies: list[Path] = field(default_factory=list)
    links: list[Path] = field(default_factory=list)
    inner_links: dict[Path, str] = field(default_factory=dict)
    """The user's own links that stay in the folder, and where they lead."""
    outside: dict[Path, Path] = field(default_factory=dict)
    """The user's own links that leave the folder, and where they lead."""
    ignored: list[Path] = field(default_factory=list)
    """The files among `copies` and `links` that a `.gitignore` names."""

    def fingerprint(self) -> str:
        """It changes with the content of a copied file, and with the size or the time of a linked one."""
        contents = []
        for path in self._files_among(self.copies):
            contents.append((str(path), sha256_of(self.root / path)))
        stamps = []
        for path in self._files_among(self.links):
            stat = (self.root / path).stat()
            stamps.append((str(path), stat.st_size, stat.st_mtime_ns))
        return digest(ascii(contents), ascii(stamps))

    def populate(self, work: Path, root_seen_at: str, outside_seen_at: dict[Path, str]) -> None:
        """Fill `work`. The other arguments say where the cell sees the originals."""
        for folder in self.folders:
            (work / folder).mkdir(exist_ok=True)
        for path in self.copies:
            # A file that has just gone, or cannot be read, is not the script's.
            with contextlib.suppress(FileNotFoundError, PermissionError):
                copy_writable(self.root / path, work / path)
        to_originals = {path: f"{root_seen_at}/{path}" for path in self.links}
        links = to_originals | self.inner_links | outside_seen_at
        for path, target in links.items():
            (work / path).symlink_to(target)

    def _files_among(self, paths: list[Path]) -> list[Path]:
        return [path for path in paths if (self.root / path).is_file()]


def list_folder(
    root: Path, is_project: bool, can_protect: bool, skip: Collection[Path], needed: Collection[str] = ()
) -> Listing:
    """Decide what to copy and what to link. `needed` files always get real folders.

    `can_protect` says that the backend can make the originals read-only.
    """
    needed_folders = {TOP}
    for name in needed:
        needed_folders.update(Path(name).parents)
    return _Lister(root, is_project, can_protect, skip, needed_folders).walk()


@dataclass
class _Budget:
    """What is left for an attempt's copy."""

    entries: int
    bytes: int


def _budget(is_project: bool, can_protect: bool) -> _Budget:
    budget = _Budget(entries=3000, bytes=2**27)
    if is_project:
        budget = _Budget(entries=50_000, bytes=2**29)
    if not can_protect:
        budget.bytes = 2**31  # A script could write through a link, so far more is copied.
    return budget


@dataclass(frozen=True)
class _Folder:
    path: Path
    rules: IgnoreRules
    """Those of its parents."""
    is_ignored: bool


class _Lister:
    """It goes breadth first, so that the budget goes to what is nearest."""

    def __init__(
        self, root: Path, is_project: bool, can_protect: bool, skip: Collection[Path], needed_folders: set[Path]
    ) -> None:
        self._root = root
        self._is_project = is_project
        self._can_protect = can_protect
        self._skip = skip
        self._needed_folders = needed_folders
        self._budget = _budget(is_project, can_protect)
        self._listing = Listing(root)
        self._pending = collections.deque([_Folder(TOP, IgnoreRules(), is_ignored=False)])

    def walk(self) -> Listing:
        while self._pending:
            self._visit(self._pending.popleft())
        return self._listing

    def _visit(self, folder: _Folder) -> None:
        try:
            entries = sorted(os.scandir(self._root / folder.path), key=_python_files_first)
        except OSError:
            return
        if folder.path not in self._needed_folders:
            if any(entry.name in MARKS_OF_TOOLS for entry in entries):
                return
            if len(entries) > min(MOST_IN_ONE_FOLDER, self._budget.entries):
                self._listing.links.append(folder.path)
                return

        self._listing.folders.append(folder.path)
        self._budget.entries -= len(entries) + 1
        rules = folder.rules.within(self._root, folder.path)
        for entry in entries:
            path = folder.path / entry.name
            if self._is_left_out(path):
                continue
            with contextlib.suppress(OSError):
                is_ignored = folder.is_ignored or rules.ignores(path, entry.is_dir())
                if entry.is_symlink():
                    self._add_link(path)
                elif entry.is_dir():
                    self._pending.append(_Folder(path, rules, is_ignored))
                elif entry.is_file():
                    self._add_file(path, entry.stat().st_size, is_ignored)

    def _is_left_out(self, path: Path) -> bool:
        if path.name in NEVER_NEEDED or self._root / path in self._skip:
            return True
        if self._is_project or path in self._needed_folders:
            return False
        return path.name.startswith(".")

    def _add_file(self, path: Path, size: int, is_ignored: bool) -> None:
        if is_ignored:
            self._listing.ignored.append(path)
        is_better_linked = self._can_protect and (is_ignored or size > LARGEST_COPY)
        if is_better_linked or size > self._budget.bytes:
            self._listing.links.append(path)
        else:
            self._listing.copies.append(path)
            self._budget.bytes -= size

    def _add_link(self, path: Path) -> None:
        target = Path(os.path.realpath(self._root / path))
        if target.is_relative_to(self._root):
            self._listing.inner_links[path] = os.path.relpath(target, self._root / path.parent)
            return
        can_be_mounted = target.is_dir() or target.is_file()
        if can_be_mounted and len(self._listing.outside) < MOST_OUTSIDE_LINKS:
            self._listing.outside[path] = target


def _python_files_first(entry: os.DirEntry[str]) -> tuple[bool, str]:
    return not entry.name.endswith(".py"), entry.name
