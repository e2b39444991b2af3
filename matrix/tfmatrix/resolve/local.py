"""Packages on this machine: a wheel, a source archive or a project's folder.

The requirement for one holds a digest of its content, so an edit gives a new lock. uv gets a copy, since building a
folder would write into it.
"""

import gzip
import os
import re
import shutil
import tarfile
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.requirements import Requirement

from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.util.errors import UserError
from tfmatrix.util.files import digest, sha256_of

CONTENT = "#content="
STAGE = "local"
ARCHIVE_SUFFIXES = (".whl", ".tar.gz", ".zip")
BUILD_FILES = ("pyproject.toml", "setup.cfg", "setup.py")
DECLARED_NAME = re.compile(r"""\bname\s*=\s*["']?([A-Za-z0-9][\w.-]*)["']?\s*(?:[,)]|$)""", re.MULTILINE | re.ASCII)
MADE_BY_TOOLS = re.compile(r"\..*|__pycache__|.*\.egg-info")
BUILD_OUTPUT = ("build", "dist")
SIGNS_OF_ANOTHER_USE = ("pyvenv.cfg", "conda-meta", "grid.html")
"""A folder that holds one of these is an environment or an earlier run."""


def local_requirement(path: Path, extras: str) -> str | None:
    """None if there is no package at that path."""
    path = path.resolve()
    try:
        if path.is_file() and path.name.endswith(ARCHIVE_SUFFIXES):
            name = re.split(r"-\d|\.tar\.gz|\.zip", path.name)[0]
            content = digest(sha256_of(path))
        elif any((path / name).is_file() for name in BUILD_FILES):
            name = _name_of_project(path)
            content = digest({str(file): sha256_of(path / file) for file in _files_of(path)})
        else:
            return None
    except OSError as error:
        raise UserError(f"Cannot read {error.filename}: {error.strerror}.", "Check its permissions.") from None
    return f"{name}{extras} @ {path.as_uri()}{CONTENT}{content}"


def staged(line: str, scratch: Path) -> str:
    """The line for uv. For a local package it names a copy under `scratch`, and leaves the name to the package."""
    if CONTENT not in line:
        return line
    requirement = Requirement(line)
    if not requirement.url or not requirement.url.startswith("file:"):
        return line
    source = Path(unquote(urlsplit(requirement.url).path))
    stage = scratch / STAGE
    stage.mkdir(exist_ok=True)
    try:
        if source.is_dir():
            copy = _packed(source, stage / f"{requirement.name}.tar.gz")
        else:
            copy = shutil.copyfile(source, stage / source.name)
    except OSError as error:
        raise CellError(Kind.LOCK, f"Cannot read the local package {source}: {error.strerror}.") from None
    if requirement.extras:
        return f"./{STAGE}/{copy.name}[{','.join(requirement.extras)}]"
    return f"./{STAGE}/{copy.name}"


def staged_copy(file_name: str, scratch: Path) -> Path | None:
    copy = scratch / STAGE / file_name
    if copy.is_file():
        return copy
    return None


def _name_of_project(folder: Path) -> str:
    """Only a build can tell for certain, and the lock has the name that the build gives."""
    for file_name in BUILD_FILES:
        file = folder / file_name
        if file.is_file() and (declared := DECLARED_NAME.search(file.read_text(errors="replace"))):
            return declared[1]
    return re.sub(r"[^A-Za-z0-9]+", "-", folder.name).strip("-") or "project"


def _files_of(project: Path) -> list[Path]:
    files = []
    for parent, folder_names, file_names in os.walk(project):
        folder = Path(parent)
        folder_names[:] = [name for name in folder_names if _holds_sources(folder / name, project)]
        files += [folder / name for name in file_names if not name.startswith(".")]
    return sorted(file.relative_to(project) for file in files if file.is_file())


def _holds_sources(folder: Path, project: Path) -> bool:
    if MADE_BY_TOOLS.fullmatch(folder.name):
        return False
    if folder.parent == project and folder.name in BUILD_OUTPUT:
        return False
    return not any((folder / sign).exists() for sign in SIGNS_OF_ANOTHER_USE)


def _packed(project: Path, archive: Path) -> Path:
    """The same files give the same bytes, and so the same environment."""
    with gzip.GzipFile(archive, "wb", mtime=0) as stream, tarfile.open(fileobj=stream, mode="w") as tar:
        for file in _files_of(project):
            status = (project / file).stat()
            member = tarfile.TarInfo(f"project/{file}")
            member.size = status.st_size
            member.mode = status.st_mode & 0o755
            with (project / file).open("rb") as content:
                tar.addfile(member, content)
    return archive
