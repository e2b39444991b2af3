"""One resolution by uv, with the cell's own interpreter."""

import datetime
import shutil
import tempfile
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from packaging.version import Version

from tfmatrix.model.cell_error import CellError
from tfmatrix.model.lock import Archive
from tfmatrix.resolve.uv import complaint, run_uv
from tfmatrix.runtime.tools import run_tool
from tfmatrix.sources.downloads import Downloads, public_address
from tfmatrix.sources.index import GLIBC_MINOR, wheel_rank
from tfmatrix.sources.settings import without_credentials

OLDEST_BUILD_TOOLS = datetime.date(2019, 3, 1)
"""Before this day, the date would also hide the setuptools that source builds need."""


class Unresolved(Exception):
    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log


@dataclass(frozen=True)
class Request:
    requirements: tuple[str, ...]
    date: datetime.date | None
    later: Mapping[str, datetime.date] = field(default_factory=dict)
    """Packages that may be newer than `date`, and how new."""
    overrides: tuple[str, ...] = ()
    excludes: tuple[str, ...] = ()
    prefer: Mapping[str, str] = field(default_factory=dict)
    """Versions to keep unless something needs them to move."""


def cutoff_arguments(date: datetime.date | None, later: Mapping[str, datetime.date]) -> list[str]:
    """uv reads a bare date in the local time zone, and a lock must not depend on that."""
    if date is None:
        return []
    exempt = {"setuptools": OLDEST_BUILD_TOOLS, **later}
    packages = (f"--exclude-newer-package={name}={day}T23:59:59Z" for name, day in exempt.items() if day > date)
    return [f"--exclude-newer={date}T23:59:59Z", *packages]


@dataclass(frozen=True)
class Resolver:
    downloads: Downloads
    interpreter: Path
    python: str
    sources: Sequence[str] | None = None
    """If given, the only packages that may be built from source."""

    def resolve(self, request: Request) -> list[Archive]:
        context = self.downloads.context
        with tempfile.TemporaryDirectory(dir=context.cache.scratch()) as name:
            folder = Path(name)
            lists = {"in": request.requirements, "overrides": request.overrides, "excludes": request.excludes}
            for title, lines in lists.items():
                (folder / f"{title}.txt").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
            arguments = [
                *("pip", "compile", "in.txt", "--overrides=overrides.txt", "--excludes=excludes.txt", "--quiet"),
                *(f"--python={self.interpreter}", f"--python-platform=x86_64-manylinux_2_{GLIBC_MINOR}"),
                *cutoff_arguments(request.date, request.later),
            ]
            if self.downloads.index.refreshes:
                arguments.append("--refresh")
            if self.sources is not None:
                arguments += ["--only-binary=:all:", *(f"--no-binary={name}" for name in self.sources)]
            if request.prefer:
                # uv takes an existing output file as its preferences; the pins that come back then fix the lock.
                (folder / "kept.txt").write_text("".join(f"{n}=={v}\n" for n, v in request.prefer.items()))
                self._run([*arguments, "--output-file=kept.txt", "--no-header", "--no-annotate"], folder)
                arguments.append("--constraints=kept.txt")
            self._run([*arguments, "--output-file=pylock.toml"], folder)
            packages = tomllib.loads((folder / "pylock.toml").read_text(encoding="utf-8")).get("packages", [])
            return [self._archive(package, folder) for package in packages]

    def _run(self, arguments: Sequence[str], folder: Path) -> None:
        result = run_uv(self.downloads.context, self.downloads.index.sources, arguments, cwd=folder)
        if result.returncode == 0:
            return
        if not any(words in result.stdout for words in ("No solution found", "Failed to build", "build backend")):
            raise CellError("lock", f"Cannot resolve: {complaint(result.stdout)}", result.stdout)
        raise Unresolved(complaint(result.stdout), result.stdout)

    def _archive(self, package: dict[str, Any], folder: Path) -> Archive:
        name, version = package["name"], package.get("version", "0")
        if "vcs" in package:
            return self._repository(name, version, package["vcs"], folder)
        wheels = [(wheel_rank(_filename(wheel), self.python), wheel) for wheel in package.get("wheels", ())]
        best = min(((rank, n) for n, (rank, _) in enumerate(wheels) if rank is not None), default=None)
        file = wheels[best[1]][1] if best else package.get("archive") or package.get("sdist")
        if file is None:
            raise Unresolved(f"{name} {version} has no file that installs on Python {self.python}.")
        filename, url = _filename(file), without_credentials(file.get("url", ""))
        if "archive" not in package:
            project = self.downloads.index.project(name) if best is None else None
            if project and project.pythons(Version(version)) and not shutil.which("cc"):
                raise Unresolved(f"{name} {version} has no wheel for Python {self.python}, and there is no compiler.")
            url = public_address(name, filename, url)
        sha256 = file.get("hashes", {}).get("sha256")
        if not sha256:
            raise CellError("lock", f"The index gives no SHA-256 for {filename}, so it cannot be locked.")
        return Archive(name, version, filename, url, sha256, file.get("size", 0))

    def _repository(self, name: str, version: str, source: dict[str, str], folder: Path) -> Archive:
        """A git requirement is locked as an archive of its commit."""
        context, clone, commit = self.downloads.context, folder / f"clone-{name}", source["commit-id"]
        packed = folder / f"{name}-{version}.tar.gz"
        tree = f"{commit}:{source['subdirectory']}" if source.get("subdirectory") else commit
        for command in (
            ["git", "clone", "--quiet", "--bare", "--", source["url"], str(clone)],
            ["git", "-C", str(clone), "archive", f"--prefix={name}-{version}/", f"--output={packed}", tree],
        ):
            if (result := run_tool(context.stop, command)).returncode:
                raise CellError("lock", f"Cannot fetch {name} with git.", without_credentials(result.stdout))
        url = f"git+{without_credentials(source['url'])}@{commit}"
        return Archive(name, version, packed.name, url, self.downloads.adopt(packed), packed.stat().st_size)


def _filename(file: dict[str, Any]) -> str:
    return unquote(urlsplit(file.get("url") or file["path"]).path.rpartition("/")[2])
