"""Puts the files of one commit or nightly into the run's folder, where a cell finds them first on its import path."""

import re
import shutil
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from tfmatrix.sources.git import Repository
from tfmatrix.util.files import remove_tree
from tfmatrix.util.resources import table

SOURCE_FOLDERS = ("", "src/", "lib/", "python/")
MADE_BY_THE_BUILD = re.compile(r"_*version_*\.py")


@dataclass(frozen=True)
class ReleasedWheel:
    """The installed release's wheel, which tells what the package is made of."""

    package: str
    path: Path

    @property
    def files(self) -> list[PurePosixPath]:
        with zipfile.ZipFile(self.path) as wheel:
            paths = map(PurePosixPath, wheel.namelist())
        return [path for path in paths if not path.parts[0].endswith((".dist-info", ".data"))]

    @property
    def top_names(self) -> list[str]:
        return sorted({path.parts[0] for path in self.files if path.suffix == ".py"})


def fill_once(folder: Path, fill: Callable[[Path], None]) -> None:
    """The folder appears whole or not at all, so that an interruption leaves no half of a package."""
    if folder.is_dir():
        return
    partial = folder.with_name(f"partial-{folder.name}")
    remove_tree(partial)
    partial.mkdir(parents=True)
    fill(partial)
    partial.rename(folder)


def fill_from_a_commit(repository: Repository, commit: str, wheel: ReleasedWheel, folder: Path) -> None:
    """Raises FileNotFoundError if the commit has none of the package, so that the release never stands in for it."""
    found_any = False
    for name in wheel.top_names:
        places = repository.existing(commit, [f"{source}{name}" for source in SOURCE_FOLDERS])
        if places:
            repository.extract(commit, min(places, key=len), folder)
            found_any = True
    if not found_any:
        raise FileNotFoundError(f"it has no {' or '.join(wheel.top_names)}")
    _add_what_the_build_makes(wheel, folder)


def _add_what_the_build_makes(wheel: ReleasedWheel, folder: Path) -> None:
    with zipfile.ZipFile(wheel.path) as archive:
        for path in wheel.files:
            is_missing = (folder / path.parent).is_dir() and not (folder / path).exists()
            if is_missing and MADE_BY_THE_BUILD.fullmatch(path.name):
                archive.extract(str(path), folder)
    copies = table("packages")["repositories"].get(wheel.package, {}).get("copies", {})
    for target, source in copies.items():
        if (folder / source).is_dir() and not (folder / target).exists():
            shutil.copytree(folder / source, folder / target)


def fill_from_a_wheel(path: Path, folder: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        archive.extractall(folder)
