"""What an installer recorded of the files that it wrote, and which files no longer agree with that."""

import csv
import os
import stat
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from tfmatrix.backends.install import site_packages
from tfmatrix.model.lock import Archive, CondaPackage, Lock
from tfmatrix.util.files import read_cached

Claims = dict[str, set[int]]
"""The sizes that each file may have, by its path in the folder. Two packages may each bring the same file."""

NOT_EMPTY = -1
"""In place of the size of a script, whose first line was rewritten after it was recorded."""
UNREADABLE = -2
"""In place of the size of a record that is itself damaged. No file agrees with it."""
UV_STAMP = "uv_cache.json"
"""It differs between two installations of one wheel."""


@dataclass(frozen=True)
class _CondaFile:
    _path: str
    size_in_bytes: int = NOT_EMPTY


@dataclass(frozen=True)
class _CondaFiles:
    paths: list[_CondaFile]


@dataclass(frozen=True)
class _CondaRecord:
    paths_data: _CondaFiles


def of_wheels(lock: Lock, folder: Path) -> Claims:
    return merged(_by_wheel(lock, folder).values())


def broken_wheels(lock: Lock, folder: Path) -> tuple[Archive, ...]:
    return tuple(wheel for wheel, claims in _by_wheel(lock, folder).items() if broken(folder, claims))


def merged(parts: Iterable[Claims]) -> Claims:
    claims: Claims = defaultdict(set)
    for part in parts:
        for path, sizes in part.items():
            claims[path] |= sizes
    return dict(claims)


def _by_wheel(lock: Lock, folder: Path) -> dict[Archive, Claims]:
    site = site_packages(lock)
    records = {}
    for record in (folder / site).glob("*.dist-info/RECORD"):
        name, _, _ = record.parent.stem.rpartition("-")
        records[canonicalize_name(name)] = record
    by_wheel = {}
    for wheel in lock.packages:
        lost: Claims = {f"{site}/{wheel.name}-*.dist-info/RECORD": {UNREADABLE}}
        found = records.get(canonicalize_name(wheel.name))
        by_wheel[wheel] = (found and _of_one_wheel(found, site)) or lost
    return by_wheel


def _of_one_wheel(record: Path, site: str) -> Claims:
    """There are none if the record is damaged. A whole one lists itself."""
    sizes = _read_record(record)
    if f"{record.parent.name}/RECORD" not in sizes:
        return {}
    claims = {}
    for name, size in sizes.items():
        path = os.path.normpath(f"{site}/{name}")
        if not size.isdecimal() or path.endswith((".pyc", UV_STAMP)):
            continue
        claims[path] = {int(size)}
        if path.startswith("bin/"):
            claims[path].add(NOT_EMPTY)
    return claims


def _read_record(record: Path) -> dict[str, str]:
    try:
        with record.open(encoding="utf-8", errors="replace", newline="") as stream:
            return {row[0]: row[-1] for row in csv.reader(stream) if row}
    except (OSError, csv.Error):
        return {}


def of_conda_packages(packages: Sequence[CondaPackage], folder: Path) -> Claims:
    claims: Claims = defaultdict(set)
    for package in packages:
        name = f"conda-meta/{package.name}-{package.version}-{package.build}.json"
        record = read_cached(folder / name, _CondaRecord)
        if record is None:
            claims[name].add(UNREADABLE)
            continue
        for file in record.paths_data.paths:
            if not file._path.endswith(".pyc"):  # Python writes those again as it likes.
                claims[file._path].add(file.size_in_bytes)
    return dict(claims)


def broken(folder: Path, claims: Claims) -> dict[str, int | None]:
    """The files that have another size, each with that size. One that is missing has none."""
    return {path: _size(folder / path) for path, sizes in claims.items() if not agrees(f"{folder}/{path}", sizes)}


def _size(path: Path) -> int | None:
    try:
        return path.lstat().st_size
    except OSError:
        return None


def agrees(path: str, sizes: set[int]) -> bool:
    """A link or a folder need only be there."""
    try:
        found = os.lstat(path)
    except OSError:
        return False
    if not stat.S_ISREG(found.st_mode) or found.st_size in sizes:
        return True
    return NOT_EMPTY in sizes and found.st_size > 0
