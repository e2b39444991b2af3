"""A lock's Python packages as a standard pylock.toml (PEP 751), from which other tools can install them.

tfmatrix never reads this file. The standard has no place for Python itself, or for a CUDA from conda-forge.
"""

from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec

from tfmatrix.model.lock import Archive, Lock
from tfmatrix.util.files import write_atomic

PYLOCK_FILE = "pylock.tfmatrix.toml"
PLATFORM = "sys_platform == 'linux' and platform_machine == 'x86_64'"
PYPI_FILES = "https://files.pythonhosted.org/"
STANDARD_SOURCE_SUFFIXES = (".tar.gz", ".zip")

Table = dict[str, Any]


def write_pylock(folder: Path, lock: Lock) -> None:
    """Nothing is written for a lock that the standard cannot express, such as a damaged one from a bundle.

    The file is only a convenience, so it must not stop a run, or come before the error that such a lock earns.
    """
    from packaging.pylock import Pylock, PylockValidationError  # Most commands write no lock, and start sooner.

    try:
        pylock = Pylock.from_dict(_document(lock))
    except (PylockValidationError, ValueError):
        return
    write_atomic(folder / PYLOCK_FILE, msgspec.toml.encode(pylock.to_dict()))


def _document(lock: Lock) -> Table:
    return {
        "lock-version": "1.0",
        "created-by": "tfmatrix",
        "environments": [PLATFORM],
        "requires-python": f"=={lock.python}.*",
        "packages": [_package(archive) for archive in lock.packages],
    }


def _package(archive: Archive) -> Table:
    if archive.url.startswith("git+"):
        # The standard gives a source tree no version, since building it may give another.
        return {"name": archive.name, "vcs": _repository(archive)}
    package: Table = {"name": archive.name, "version": archive.version}
    is_from_index = archive.url.startswith(PYPI_FILES)
    if is_from_index and archive.filename.endswith(".whl"):
        package["wheels"] = [_file(archive)]
    elif is_from_index and archive.filename.endswith(STANDARD_SOURCE_SUFFIXES):
        package["sdist"] = _file(archive)
    else:
        package["archive"] = _file(archive)
    return package


def _repository(archive: Archive) -> Table:
    url, _, commit = archive.url.removeprefix("git+").rpartition("@")
    return {"type": "git", "url": _without_secrets(url), "commit-id": commit}


def _file(archive: Archive) -> Table:
    file: Table = {"hashes": {"sha256": archive.sha256}}
    if archive.url:
        file["url"] = _without_secrets(archive.url)
    else:
        # A lock does not say where a local file was, so an installer looks for it beside the pylock.
        file["path"] = archive.filename
    if archive.size:
        file["size"] = archive.size
    return file


def _without_secrets(url: str) -> str:
    """Drop the user name and password, and the query too, which is where a signed address has its token."""
    parts = urlsplit(url)
    _credentials, _, host = parts.netloc.rpartition("@")
    return parts._replace(netloc=host, query="").geturl()
