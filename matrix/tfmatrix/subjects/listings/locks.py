"""`uv.lock`, `poetry.lock` and `pylock.toml`. Each may cover several systems and Pythons, of which Linux is taken."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl

import msgspec
from packaging.markers import Marker
from packaging.specifiers import SpecifierSet

from tfmatrix.model.packages import PYTHONS
from tfmatrix.subjects.listings.listing import AxisLine, Listing
from tfmatrix.util.errors import UserError
from tfmatrix.util.nesting import parse_toml

SIGN_OF_A_LOCK = re.compile(r"^[ \t]*(?:\[\[packages?\]\]|lock-version\s*=)", re.I | re.M)
LINUX = {"sys_platform": "linux", "platform_system": "Linux", "platform_machine": "x86_64", "os_name": "posix"}
POETRY_RANGE = re.compile(r"(?P<sign>[~^]?)(?P<version>\d+\.\d+)(?:\.\d+)?")


@dataclass(frozen=True)
class _Locked:
    name: str
    version: str
    pythons: list[str]
    """Those on which Linux installs it."""
    location: str = ""
    """An address or a path, if it is not from an index."""


class _Edge(msgspec.Struct):
    name: str
    version: str = ""
    marker: str = ""
    extra: tuple[str, ...] = ()


class _UvPackage(msgspec.Struct, rename="kebab"):
    name: str
    version: str = ""
    source: dict[str, str] = {}
    dependencies: list[_Edge] = []
    optional_dependencies: dict[str, list[_Edge]] = {}
    dev_dependencies: dict[str, list[_Edge]] = {}


class _UvLock(msgspec.Struct, rename="kebab"):
    package: list[_UvPackage]
    requires_python: str = ""


class _PoetryPackage(msgspec.Struct):
    name: str
    version: str
    markers: str | dict[str, str] = ""
    source: dict[str, str] = {}


class _PoetryMetadata(msgspec.Struct, rename="kebab"):
    python_versions: str = "*"


class _PoetryLock(msgspec.Struct):
    package: list[_PoetryPackage]
    metadata: _PoetryMetadata


class _Place(msgspec.Struct, rename="kebab"):
    url: str = ""
    path: str = ""
    commit_id: str = ""
    subdirectory: str = ""


class _PylockPackage(msgspec.Struct):
    name: str
    version: str = ""
    marker: str = ""
    vcs: _Place | None = None
    directory: _Place | None = None
    archive: _Place | None = None


class _Pylock(msgspec.Struct, rename="kebab"):
    packages: list[_PylockPackage] = []
    requires_python: str = ""
    default_groups: frozenset[str] = frozenset()


def is_lock(text: str) -> bool:
    return SIGN_OF_A_LOCK.search(text) is not None


def read_lock(text: str, file_name: str) -> Listing:
    try:
        document = parse_toml(text)
        if "lock-version" in document:
            return _read_pylock(msgspec.convert(document, _Pylock))
        if "metadata" in document:
            return _read_poetry(msgspec.convert(document, _PoetryLock))
        return _read_uv(msgspec.convert(document, _UvLock))
    except (ValueError, KeyError, RecursionError, msgspec.ValidationError) as error:
        reason = " ".join(str(error).split())[:300]
        problem = f"{file_name} is not a valid uv.lock, poetry.lock or pylock.toml: {reason}."
        raise UserError(problem, "Ask for the file as its tool wrote it.") from None


def _listing(packages: Iterable[_Locked], requires_python: str) -> Listing:
    listing = Listing()
    if requires_python:
        listing.axis_lines.append(AxisLine("python", SpecifierSet(requires_python), f"python{requires_python}"))
    elsewhere = []
    for package in packages:
        pin = f"{package.name}=={package.version}" if package.version else package.name
        if package.pythons:
            listing.lines[f" {pin}"] = _line(package, pin)
        else:
            elsewhere.append(pin)
    listing.note_left_out(elsewhere, "the lock has them only for other systems or for extras")
    return listing


def _line(package: _Locked, pin: str) -> str:
    if package.location and "://" not in package.location:
        return f"-e {package.location}"
    requirement = f"{package.name} @ {package.location}" if package.location else pin
    if len(package.pythons) == len(PYTHONS):
        return requirement
    marker = " or ".join(f'python_version == "{python}"' for python in package.pythons)
    return f"{requirement} ; {marker}"


def _holds(marker: str, python: str, groups: frozenset[str] = frozenset()) -> bool:
    if not marker:
        return True
    versions = {"python_version": python, "python_full_version": f"{python}.99"}
    choices = {"extra": "", "extras": frozenset[str](), "dependency_groups": groups}
    environment: dict[str, Any] = {**LINUX, **versions, **choices}
    return Marker(marker).evaluate(environment)


def _git(url: str, commit: str, subdirectory: str) -> str:
    if subdirectory:
        return f"git+{url}@{commit}#subdirectory={subdirectory}"
    return f"git+{url}@{commit}"


def _read_pylock(lock: _Pylock) -> Listing:
    packages = []
    for package in lock.packages:
        pythons = [python for python in PYTHONS if _holds(package.marker, python, lock.default_groups)]
        location = ""
        if package.vcs:
            location = _git(package.vcs.url, package.vcs.commit_id, package.vcs.subdirectory)
        elif place := package.directory or package.archive:
            location = place.url or place.path
        packages.append(_Locked(package.name, package.version, pythons, location))
    return _listing(packages, lock.requires_python)


def _read_poetry(lock: _PoetryLock) -> Listing:
    packages = []
    for package in lock.package:
        markers = package.markers
        of_each_group = [markers] if isinstance(markers, str) else list(markers.values())
        pythons = [python for python in PYTHONS if any(_holds(marker, python) for marker in of_each_group)]
        packages.append(_Locked(package.name, package.version, pythons, _poetry_location(package.source)))
    return _listing(packages, _poetry_pythons(lock.metadata.python_versions))


def _poetry_location(source: dict[str, str]) -> str:
    if source.get("type") == "git":
        return _git(source["url"], source["resolved_reference"], source.get("subdirectory", ""))
    if source.get("type") in ("directory", "file", "url"):
        return source["url"]
    return ""


def _poetry_pythons(written: str) -> str:
    """Poetry's own ways to write a range, as a standard one. Of several alternatives, the last is the newest."""
    newest = written.rpartition("|")[2].strip()
    if newest == "*":
        return ""
    if short := POETRY_RANGE.fullmatch(newest):
        return f">={short['version']}" if short["sign"] == "^" else f"=={short['version']}.*"
    if newest[:1].isdigit():
        return f"=={newest}"
    return re.sub(r"(?<=[\d*]) +(?=[<>!=])", ",", newest)


def _read_uv(lock: _UvLock) -> Listing:
    """uv puts its markers on the edges between packages, so each Python's packages are found from the project's."""
    installed = {python: _reached(lock.package, python) for python in PYTHONS}
    packages = []
    for package in lock.package:
        if "virtual" not in package.source:
            pythons = [python for python in PYTHONS if (package.name, package.version) in installed[python]]
            packages.append(_Locked(package.name, package.version, pythons, _uv_location(package.source)))
    return _listing(packages, lock.requires_python)


def _uv_location(source: dict[str, str]) -> str:
    if "git" in source:
        address, _, commit = source["git"].partition("#")
        url, _, query = address.partition("?")
        return _git(url, commit, dict(parse_qsl(query)).get("subdirectory", ""))
    return source.get("editable") or source.get("directory") or source.get("path") or source.get("url", "")


def _reached(packages: list[_UvPackage], python: str) -> set[tuple[str, str]]:
    """The name and version of each package that is installed on this Python, with all of the project's extras."""
    by_name = defaultdict(list)
    for package in packages:
        by_name[package.name].append(package)
    pending = list(_edges_into_the_projects(packages))
    followed = set()
    while pending:
        edge = pending.pop()
        if not _holds(edge.marker, python):
            continue
        for package in by_name[edge.name]:
            step = (package.name, package.version, edge.extra)
            if step not in followed and edge.version in ("", package.version):
                followed.add(step)
                pending += _edges_from(package, edge.extra)
    return {(name, version) for name, version, _extras in followed}


def _edges_into_the_projects(packages: list[_UvPackage]) -> Iterator[_Edge]:
    """A project is in a folder of the lock's own, or is what nothing else needs."""
    needed = {edge.name for package in packages for edge in _edges_from(package, package.optional_dependencies)}
    for package in packages:
        is_local = "editable" in package.source or "virtual" in package.source
        if is_local or package.name not in needed:
            yield _Edge(package.name, package.version, extra=tuple(package.optional_dependencies))


def _edges_from(package: _UvPackage, extras: Iterable[str]) -> list[_Edge]:
    edges = list(package.dependencies)
    for extra in extras:
        edges += package.optional_dependencies.get(extra, ())
    for group in package.dev_dependencies.values():
        edges += group
    return edges
