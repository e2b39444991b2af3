"""An attempt's own copy of the script's folder.

Small files are copied. Large and ignored ones, and whatever exceeds the budget, become links to the originals, which
the cell sees read-only.
"""

import collections
import contextlib
import os
import shutil
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import pathspec

from tfmatrix.util.errors import UserError
from tfmatrix.util.files import digest, read_text, sha256_of

NEVER_NEEDED = {".git", ".hg", ".svn", "__pycache__", ".nox", ".tox", ".mypy_cache", ".ruff_cache", ".pytest_cache"}
MARKS_OF_TOOLS = ("pyvenv.cfg", "conda-meta", ".tfmatrix-run", ".tfmatrix-history", "CACHEDIR.TAG")
LARGEST_COPY = 16 * 2**20
MOST_IN_ONE_FOLDER = 2000
MOST_OUTSIDE_LINKS = 20
Rules = tuple[tuple[Path, pathspec.GitIgnoreSpec], ...]


@dataclass
class Listing:
    """Paths are relative to `root`."""

    root: Path
    folders: list[Path] = field(default_factory=list)
    copies: list[Path] = field(default_factory=list)
    links: list[Path] = field(default_factory=list)
    inner_links: dict[Path, str] = field(default_factory=dict)
    outside: dict[Path, Path] = field(default_factory=dict)
    """The user's own links that leave the folder, and where they lead."""

    def fingerprint(self) -> str:
        stats = [(str(path), (self.root / path).stat()) for path in self.links if (self.root / path).is_file()]
        contents = [(str(path), sha256_of(self.root / path)) for path in self.copies if (self.root / path).is_file()]
        return digest(ascii(contents), ascii([(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats]))

    def populate(self, work: Path, root_seen_at: str, outside_seen_at: dict[Path, str]) -> None:
        for folder in self.folders:
            (work / folder).mkdir(exist_ok=True)
        for path in self.copies:
            with contextlib.suppress(FileNotFoundError, PermissionError):  # it is not the script's, or has just gone
                copy_writable(self.root / path, work / path)
        targets = {path: f"{root_seen_at}/{path}" for path in self.links} | self.inner_links | outside_seen_at
        for path, target in targets.items():
            (work / path).symlink_to(target)


def copy_writable(source: Path, target: Path) -> None:
    target.unlink(missing_ok=True)
    shutil.copy2(source, target)
    target.chmod(target.stat().st_mode | 0o600)


def overlay(source: Path, work: Path) -> None:
    """Lay a folder's files over the working folder, without ever writing through a link."""
    for folder, folders, names in os.walk(source):
        place = work / Path(folder).relative_to(source)
        if place.is_symlink():
            place.unlink()
        place.mkdir(exist_ok=True)
        for name in (*names, *folders):
            path = Path(folder, name)
            if path.is_symlink():
                remove = shutil.rmtree if (place / name).is_dir() and not (place / name).is_symlink() else os.unlink
                with contextlib.suppress(FileNotFoundError):
                    remove(place / name)
                (place / name).symlink_to(os.readlink(path))
            elif name in names:
                copy_writable(path, place / name)


def list_folder(
    root: Path, is_project: bool, can_protect: bool, skip: Collection[Path], needed: Collection[str] = ()
) -> Listing:
    """Breadth first, so that the budget goes to what is nearest. `needed` files always get real folders."""
    listing, entries_left = Listing(root), 50_000 if is_project else 3000
    bytes_left = 2**31 if not can_protect else 2**29 if is_project else 2**27
    real = {parent for name in needed for parent in Path(name).parents}
    pending: collections.deque[tuple[Path, Rules, bool]] = collections.deque([(Path(), (), False)])
    while pending:
        folder, rules, ignored = pending.popleft()
        try:
            entries = sorted(os.scandir(root / folder), key=lambda entry: (not entry.name.endswith(".py"), entry.name))
        except OSError:
            continue
        if folder != Path() and folder not in real:
            if any(entry.name in MARKS_OF_TOOLS for entry in entries):
                continue
            if len(entries) > min(MOST_IN_ONE_FOLDER, entries_left):
                listing.links.append(folder)
                continue
        listing.folders.append(folder)
        entries_left -= len(entries) + 1
        rules = (*rules, *_rules(root, folder))
        for entry in entries:
            path = folder / entry.name
            hidden = entry.name.startswith(".") and not is_project and path not in real
            if hidden or entry.name in NEVER_NEEDED or root / path in skip:
                continue
            with contextlib.suppress(OSError):
                is_ignored = ignored or _is_ignored(rules, path, entry.is_dir())
                if entry.is_symlink():
                    _add_link(listing, path)
                elif entry.is_dir():
                    pending.append((path, rules, is_ignored))
                elif entry.is_file():
                    size = entry.stat().st_size
                    if size > bytes_left or (can_protect and (is_ignored or size > LARGEST_COPY)):
                        listing.links.append(path)
                    else:
                        listing.copies.append(path)
                        bytes_left -= size
    return listing


def _add_link(listing: Listing, path: Path) -> None:
    target = Path(os.path.realpath(listing.root / path))
    if target.is_relative_to(listing.root):
        listing.inner_links[path] = os.path.relpath(target, listing.root / path.parent)
    elif (target.is_dir() or target.is_file()) and len(listing.outside) < MOST_OUTSIDE_LINKS:
        listing.outside[path] = target


def _rules(root: Path, folder: Path) -> Rules:
    with contextlib.suppress(UserError, ValueError):
        return ((folder, pathspec.GitIgnoreSpec.from_lines(read_text(root / folder / ".gitignore").split("\n"))),)
    return ()


def _is_ignored(rules: Rules, path: Path, is_folder: bool) -> bool:
    for base, spec in reversed(rules):
        if (verdict := spec.check_file(f"{path.relative_to(base)}{'/' if is_folder else ''}").include) is not None:
            return verdict
    return False
