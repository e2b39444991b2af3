"""Choosing one file for each package that uv resolved.

uv's answer is a pylock.toml. `packaging.pylock` would refuse the whole of one in which a file has no hash or an old
source archive has an odd name, so only the keys that a lock needs are read here.
"""

import shutil
from pathlib import Path
from urllib.parse import unquote, urlsplit

import msgspec
from packaging.version import Version

from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.model.lock import Archive
from tfmatrix.resolve.local import staged_copy
from tfmatrix.resolve.unresolved import Unresolved
from tfmatrix.runtime.tools import run_tool
from tfmatrix.sources.downloads import Downloads, public_address
from tfmatrix.sources.index import Index
from tfmatrix.sources.settings import without_credentials
from tfmatrix.sources.wheel_tags import best_wheel


class _File(msgspec.Struct):
    url: str = ""
    path: str = ""
    """A local file has this in place of an address."""
    size: int = 0
    hashes: dict[str, str] = msgspec.field(default_factory=dict)

    @property
    def filename(self) -> str:
        location = urlsplit(self.url or self.path)
        _folder, _, quoted_name = location.path.rpartition("/")
        return unquote(quoted_name)


class _Repository(msgspec.Struct, rename="kebab"):
    url: str
    commit_id: str
    subdirectory: str = ""


class _Package(msgspec.Struct):
    name: str
    version: str = "0"
    wheels: tuple[_File, ...] = ()
    sdist: _File | None = None
    archive: _File | None = None
    """The file that a requirement gave by its address or path, and that no index lists."""
    vcs: _Repository | None = None


class _Answer(msgspec.Struct):
    packages: tuple[_Package, ...] = ()


def choose_archives(downloads: Downloads, pylock: Path, python: str) -> list[Archive]:
    """`pylock` is in a temporary folder, where any repositories are cloned."""
    answer = msgspec.toml.decode(pylock.read_bytes(), type=_Answer)
    archives = []
    for package in answer.packages:
        if package.vcs:
            archive = _from_repository(downloads, package, package.vcs, pylock.parent)
        elif package.archive and (copy := staged_copy(package.archive.filename, pylock.parent)):
            archive = Archive(package.name, package.version, copy.name, "", downloads.adopt(copy), copy.stat().st_size)
        elif package.archive:
            archive = _locked(package, package.archive, without_credentials(package.archive.url))
        else:
            archive = _from_index(downloads.index, package, python)
        archives.append(archive)
    return archives


def _from_index(index: Index, package: _Package, python: str) -> Archive:
    file = _best_wheel(package, python)
    if file is None:
        file = _buildable_source(index, package, python)
    return _locked(package, file, public_address(package.name, file.filename, file.url))


def _best_wheel(package: _Package, python: str) -> _File | None:
    best = best_wheel([wheel.filename for wheel in package.wheels], python)
    for wheel in package.wheels:
        if wheel.filename == best:
            return wheel
    return None


def _buildable_source(index: Index, package: _Package, python: str) -> _File:
    release = f"{package.name} {package.version}"
    if package.sdist is None:
        raise Unresolved(f"{release} has no file that installs on Python {python}.")
    compiled_for = index.project(package.name).pythons(Version(package.version))
    if compiled_for and not shutil.which("cc"):
        raise Unresolved(f"{release} has no wheel for Python {python}, and there is no compiler.")
    return package.sdist


def _locked(package: _Package, file: _File, url: str) -> Archive:
    sha256 = file.hashes.get("sha256")
    if not sha256:
        raise CellError(Kind.LOCK, f"The index gives no SHA-256 for {file.filename}, so it cannot be locked.")
    return Archive(package.name, package.version, file.filename, url, sha256, file.size)


def _from_repository(downloads: Downloads, package: _Package, repository: _Repository, folder: Path) -> Archive:
    """A git requirement is locked as an archive of its commit."""
    stem = f"{package.name}-{package.version}"
    clone = folder / f"clone-{package.name}"
    packed = folder / f"{stem}.tar.gz"
    tree = repository.commit_id
    if repository.subdirectory:
        tree += f":{repository.subdirectory}"
    commands = [
        ["git", "clone", "--quiet", "--bare", "--", repository.url, str(clone)],
        ["git", "-C", str(clone), "archive", f"--prefix={stem}/", f"--output={packed}", tree],
    ]
    for command in commands:
        result = run_tool(downloads.context.stop, command)
        if result.returncode != 0:
            raise CellError(Kind.LOCK, f"Cannot fetch {package.name} with git.", without_credentials(result.stdout))
    url = f"git+{without_credentials(repository.url)}@{repository.commit_id}"
    sha256 = downloads.adopt(packed)
    return Archive(package.name, package.version, packed.name, url, sha256, packed.stat().st_size)
