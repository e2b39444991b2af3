"""Putting files into an attempt's working folder, without ever writing through a link."""

import contextlib
import os
import shutil
from pathlib import Path


def copy_writable(source: Path, target: Path) -> None:
    target.unlink(missing_ok=True)
    shutil.copy2(source, target)
    target.chmod(target.stat().st_mode | 0o600)


def overlay(source: Path, work: Path) -> None:
    """Lay a folder's files and links over the working folder."""
    for folder, folder_names, file_names in os.walk(source):
        place = work / Path(folder).relative_to(source)
        if place.is_symlink():
            place.unlink()
        place.mkdir(exist_ok=True)
        for name in (*file_names, *folder_names):
            path = Path(folder, name)
            if path.is_symlink():
                _copy_link(path, place / name)
            elif name in file_names:
                copy_writable(path, place / name)


def _copy_link(source: Path, target: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        if target.is_dir() and not target.is_symlink():
            shutil.rmtree(target)
        else:
            target.unlink()
    target.symlink_to(os.readlink(source))
