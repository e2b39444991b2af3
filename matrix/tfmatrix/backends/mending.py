"""Putting back the damaged files of a folder in the cache, from the downloads that its lock names.

Packages are installed again elsewhere, and only the files that differ are taken over, so cells can go on running.
"""

import contextlib
import dataclasses
import functools
import os
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.backends import bytecode, claims, install
from tfmatrix.backends.claims import Claims
from tfmatrix.model.lock import CondaPackage, Lock
from tfmatrix.runtime.context import Context
from tfmatrix.sources.conda import Conda
from tfmatrix.util.files import read_cached, write_atomic, write_json

MISRECORDED = "misrecorded.json"
"""The real sizes of the files of which a package's own record is wrong. They would look damaged in every run."""
MARK = "mended"


@dataclass(frozen=True)
class Installation:
    context: Context
    folder: Path
    read_claims: Callable[[Path], Claims]
    install_again: Callable[[Path], None]
    """It installs, in the folder that it is given, at least the packages that look damaged in `folder`."""

    def mend(self, python: Path | None = None) -> list[Path]:
        """Returns the files that were damaged. With the Python that reads it, the bytecode is checked too."""
        damaged = []
        recorded = self.read_claims(self.folder)
        misrecorded = read_cached(self.folder / MISRECORDED, dict[str, int | None]) or {}
        if not claims.broken(self.folder, recorded).items() <= misrecorded.items():
            damaged += self._take_from_a_new_copy(recorded)
        if python:
            cut = bytecode.unreadable(self.context, python, self.folder, recorded)
            with changing(self.context, cut):
                for path in cut:
                    path.unlink(missing_ok=True)
            damaged += cut
        return damaged

    def _take_from_a_new_copy(self, recorded: Claims) -> list[Path]:
        with tempfile.TemporaryDirectory(dir=self.context.cache.scratch()) as scratch:
            copy = Path(scratch, "copy")
            self.install_again(copy)
            recorded = claims.merged([recorded, self.read_claims(copy)])
            names = [name for name in _files_in(copy) if not self._is_sound(name, copy, recorded.get(name, set()))]
            damaged = [self.folder / name for name in names]
            with changing(self.context, damaged):
                for name in names:
                    has_one_owner = len(recorded.get(name, ())) == 1
                    _put_back(copy / name, self.folder / name, has_one_owner)
        still_broken = claims.broken(self.folder, self.read_claims(self.folder))
        if still_broken:
            write_json(self.folder / MISRECORDED, still_broken)
        return damaged

    def _is_sound(self, name: str, copy: Path, recorded_sizes: set[int]) -> bool:
        if name.startswith("conda-meta/"):  # These name the folder that they were unpacked in, so their sizes vary.
            return claims.UNREADABLE not in recorded_sizes
        sizes = {(copy / name).lstat().st_size}
        if len(recorded_sizes) > 1:  # Either package's file may have been the last one written.
            sizes |= recorded_sizes - {claims.NOT_EMPTY}
        return claims.agrees(f"{self.folder}/{name}", sizes)


def packages_in(conda: Conda, lock: Lock, folder: Path, python: str) -> Installation:
    def install_again(copy: Path) -> None:
        suspects = dataclasses.replace(lock, packages=claims.broken_wheels(lock, folder))
        if suspects.packages:  # Another run may just have mended them.
            install.install_packages(conda, suspects, copy, python, share_files=False)

    return Installation(conda.context, folder, functools.partial(claims.of_wheels, lock), install_again)


def prefix_of(conda: Conda, packages: Sequence[CondaPackage], label: str) -> Installation:
    folder = conda.prefix(packages, label)

    def install_again(copy: Path) -> None:
        conda.install(packages, copy, label, moved_to=str(folder))

    return Installation(conda.context, folder, functools.partial(claims.of_conda_packages, packages), install_again)


def mend_python(conda: Conda, lock: Lock) -> list[Path]:
    prefix = prefix_of(conda, lock.interpreter, install.python_label(lock))
    return prefix.mend(prefix.folder / "bin/python")


def install_sound_packages(conda: Conda, lock: Lock, target: Path, python: str) -> None:
    """A new environment or image is made from files that the cache has kept, and must not inherit their damage."""
    damaged = mend_python(conda, lock)
    install.install_packages(conda, lock, target, python)
    damaged += packages_in(conda, lock, target, python).mend()
    if damaged:
        conda.context.events.notice(describe(lock, damaged))


def describe(lock: Lock, damaged: Sequence[Path]) -> str:
    files = str(damaged[0])
    if len(damaged) > 1:
        files += f" and {len(damaged) - 1} more"
    return f"The cached files of {install.label(lock)} were damaged ({files}), and have been rebuilt."


@contextlib.contextmanager
def changing(context: Context, files: Sequence[Path]) -> Iterator[None]:
    """Mend these files meanwhile. Every run that uses the cache can then tell, by `last_mending`."""
    if not files:
        yield
        return
    with context.exclusive(MARK):
        try:
            yield
        finally:
            write_atomic(context.cache.root / MARK, secrets.token_hex(8))


def last_mending(context: Context) -> bytes:
    """A value that changes whenever files are mended. Environments share files, so there is one for the cache."""
    with context.exclusive(MARK), contextlib.suppress(FileNotFoundError):
        return (context.cache.root / MARK).read_bytes()
    return b""


def _files_in(folder: Path) -> Iterator[str]:
    for parent, subfolders, names in os.walk(folder):
        links_to_folders = [name for name in subfolders if os.path.islink(f"{parent}/{name}")]
        for name in (*names, *links_to_folders):
            if not name.endswith((".pyc", claims.UV_STAMP)):
                yield os.path.relpath(f"{parent}/{name}", folder)


def _put_back(sound: Path, damaged: Path, has_one_owner: bool) -> None:
    """A file with hard links is written in place, which also mends the unpacked wheel and the other environments."""
    if has_one_owner and not sound.is_symlink():
        with contextlib.suppress(FileNotFoundError, PermissionError):
            if damaged.lstat().st_nlink > 1:
                _overwrite(damaged, sound)
                return
    damaged.parent.mkdir(parents=True, exist_ok=True)
    sound.replace(damaged)


def _overwrite(damaged: Path, sound: Path) -> None:
    """The file is not emptied first, since a running cell may have mapped what is left of it."""
    with sound.open("rb") as source, damaged.open("r+b") as target:
        shutil.copyfileobj(source, target)
        target.truncate()
