"""What a bundle's locks may ask of this host: to download public files, and to run none of a stranger's choosing."""

import dataclasses
import re
from typing import TypeVar
from urllib.parse import unquote

from tfmatrix.bundle.trust import invalid_bundle, usual_cuda_source
from tfmatrix.model.kinds import Kind
from tfmatrix.model.lock import Archive, CondaPackage, Lock
from tfmatrix.model.plan import EnvironmentSpec, Skip
from tfmatrix.sources.downloads import FILES
from tfmatrix.sources.index import Index
from tfmatrix.sources.settings import CONDA_FORGE
from tfmatrix.util.resources import table

A = TypeVar("A", bound=Archive)
WORD = re.compile(r"[A-Za-z0-9_][\w.+!-]*", re.ASCII)
"""Such a word is safe in a path, a command and a Dockerfile."""
PYTHON_VERSION = re.compile(r"2\.7|3\.\d+")
DATE = re.compile(r"\d{4}-\d\d-\d\d")
SHA256 = re.compile(r"[0-9a-f]{64}")
CONDA_PLATFORMS = ("linux-64", "noarch")
HOW_TO_ACCEPT = "If you trust it, add --backend local."


def described(lock: Lock) -> Lock:
    """What a report needs of a lock: its names and versions, with no file, address or folder."""
    if not _has_valid_versions(lock):
        raise invalid_bundle("a lock names a version that is not one.")
    return dataclasses.replace(
        lock,
        interpreter=_without_files(lock.interpreter),
        packages=_without_files(lock.packages),
        cuda_packages=_without_files(lock.cuda_packages),
        cuda_from="",
    )


def _without_files(archives: tuple[A, ...]) -> tuple[A, ...]:
    return tuple(type(each)(each.name, each.version, filename="", url="", sha256="") for each in archives)


def with_this_hosts_cuda(lock: Lock) -> Lock:
    if not lock.cuda_from:
        return lock
    return dataclasses.replace(lock, cuda_from=usual_cuda_source(lock.tensorflow, lock.cuda))


def refusal(spec: EnvironmentSpec, lock: Lock | None, index: Index, on_host: bool) -> Skip | None:
    """Why an environment of the bundle's is not built here. With `on_host`, the user has accepted its code anyway."""
    if spec.interpreter:
        return _skip("This cell used an interpreter on the reporter's own machine.")
    if spec.image:
        return None
    if lock is None:
        return _skip("The bundle has no lock for this cell.")
    for archive in lock.archives:
        if not _is_public(archive):
            return _skip(f"Its lock takes {archive.name!r} from somewhere other than PyPI or conda-forge.")
    if on_host:
        return None
    return _refusal_to_run_its_code(lock, index)


def _skip(reason: str) -> Skip:
    return Skip(Kind.INCOMPATIBLE, reason)


def _has_valid_versions(lock: Lock) -> bool:
    required = [lock.tensorflow, lock.distribution, lock.python, lock.as_of]
    optional = [word for word in (lock.cuda, lock.cudnn) if word]
    if not all(map(WORD.fullmatch, required + optional)):
        return False
    return bool(PYTHON_VERSION.fullmatch(lock.python) and DATE.fullmatch(lock.as_of))


def _is_public(archive: Archive) -> bool:
    words = (archive.name, archive.version, archive.filename)
    if not all(map(WORD.fullmatch, words)) or not SHA256.fullmatch(archive.sha256):
        return False
    if isinstance(archive, CondaPackage):
        return _is_on_conda_forge(archive)
    return _is_on_pypi(archive)


def _is_on_conda_forge(package: CondaPackage) -> bool:
    """A conda package's file is named `NAME-VERSION-BUILD`."""
    name_of_file = package.filename.rsplit("-", 2)[0]
    if name_of_file != package.name or package.subdir not in CONDA_PLATFORMS:
        return False
    return package.url == f"{CONDA_FORGE}/{package.subdir}/{package.filename}"


def _is_on_pypi(archive: Archive) -> bool:
    three_folders = r"(/\w[\w.-]*){3}"
    address = f"{re.escape(FILES)}{three_folders}/{re.escape(archive.filename)}"
    return re.fullmatch(address, unquote(archive.url)) is not None


def _refusal_to_run_its_code(lock: Lock, index: Index) -> Skip | None:
    """Even for a container, the host starts the lock's Python and builds its source archives."""
    allowed = table("packages")["bundles"]
    for part in lock.interpreter:
        if not re.fullmatch(allowed["interpreter"], part.name):
            return _skip(f"Its lock adds {part.name} to Python, which runs on this host. {HOW_TO_ACCEPT}")
    for package in lock.packages:
        if not package.is_source:
            continue
        if package.name not in allowed["sources"] or package.sha256 not in _published_hashes(package.name, index):
            return _skip(f"Its lock would build {package.name} from source on this host. {HOW_TO_ACCEPT}")
    return None


def _published_hashes(name: str, index: Index) -> set[str]:
    hashes: set[str] = set()
    for files in index.project(name).releases.values():
        hashes.update(file.sha256 for file in files)
    return hashes
