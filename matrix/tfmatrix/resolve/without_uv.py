"""The way round uv, which refuses Python 2.7 and 3.5: resolving, building a wheel, and installing for them.

resolvelib and installer run in the runner, so a lock has the same dates, overrides and hashes as one of uv's. Only a
source archive needs the old Python itself, which builds it with the last pip and setuptools that it can run.
"""

import contextlib
import datetime
import os
import shutil
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import resolvelib
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.model.lock import Archive
from tfmatrix.model.packages import OLD_PYTHONS
from tfmatrix.resolve import local
from tfmatrix.resolve.metadata import declared_requirements
from tfmatrix.resolve.request import Request
from tfmatrix.resolve.requirements import name_of
from tfmatrix.resolve.tools import pinned_tool
from tfmatrix.resolve.unresolved import Unresolved
from tfmatrix.resolve.uv import OLDEST_BUILD_TOOLS
from tfmatrix.runtime.tools import run_tool
from tfmatrix.sources.downloads import Downloads, public_address
from tfmatrix.sources.index import Project
from tfmatrix.sources.settings import without_credentials

BUILD_TOOLS = ("oldest-pip", "oldest-setuptools", "oldest-wheel")
MOST_ROUNDS = 500
MOST_FAILED_BUILDS = 3
"""Of one package's releases. The index may not say that its later ones need Python 3."""

WheelOf = Callable[[Archive], Path]
"""Gives the wheel of a file that has been fetched, which it builds if need be."""


def is_needed(python: str) -> bool:
    return python in OLD_PYTHONS


def install(wheels: Iterable[Path], prefix: Path, python: str, interpreter: Path) -> None:
    """Its scripts start `interpreter`."""
    import installer
    from installer.destinations import SchemeDictionaryDestination
    from installer.exceptions import InstallerError
    from installer.sources import WheelFile

    site = str(prefix / f"lib/python{python}/site-packages")
    others = {"scripts": str(prefix / "bin"), "headers": str(prefix / "headers"), "data": str(prefix)}
    places = {"purelib": site, "platlib": site} | others
    destination = SchemeDictionaryDestination(places, str(interpreter), "posix", overwrite_existing=True)
    for wheel in wheels:
        try:
            with WheelFile.open(wheel) as source:
                installer.install(source, destination, {"INSTALLER": b"tfmatrix"})
        except (InstallerError, ValueError, KeyError, zipfile.BadZipFile) as error:
            raise CellError(Kind.BUILD, f"Cannot install {wheel.name}: {error}") from None


def build_wheel(downloads: Downloads, archive: Archive, interpreter: Path, python: str, scratch: Path) -> Path:
    """Returns the folder that holds the wheel."""
    tools = [pinned_tool(name) for name in BUILD_TOOLS]
    downloads.fetch(tools, f"the build tools of Python {python}")
    install(map(downloads.path, tools), scratch / "tools", python, interpreter)
    variables = {
        "PATH": os.environ.get("PATH", os.defpath),
        "HOME": str(scratch),
        "TMPDIR": str(scratch),
        "LANG": "C.UTF-8",
        "PYTHONPATH": str(scratch / f"tools/lib/python{python}/site-packages"),
        "PIP_CONFIG_FILE": os.devnull,
    }
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir", "--disable-pip-version-check"]
    command = [str(interpreter), "-m", "pip", "wheel", *offline, "--wheel-dir=out", str(downloads.path(archive))]
    result = run_tool(downloads.context.stop, command, variables, scratch)
    if result.returncode:
        errors = [line.strip() for line in result.stdout.splitlines() if "Error" in line or "error:" in line]
        reason = next(iter(errors), "see the log")
        problem = f"{archive.name} {archive.version} does not build on Python {python}: {reason}"
        raise CellError(Kind.BUILD, problem, result.stdout)
    return scratch / "out"


def resolve(
    downloads: Downloads, request: Request, python: str, buildable: Sequence[str] | None, wheel_of: WheelOf
) -> list[Archive]:
    provider = _Provider(downloads, request, python, buildable, wheel_of)
    wanted = provider.wants(map(Requirement, request.requirements))
    try:
        result = resolvelib.Resolver(provider, resolvelib.BaseReporter()).resolve(wanted, MOST_ROUNDS)
    except resolvelib.ResolutionImpossible as error:
        asked = sorted({_who_asks(*cause) for cause in error.causes})
        problem = f"No release for Python {python} satisfies {' and '.join(asked)}."
        raise Unresolved(" ".join([problem, *provider.failed_builds[:1]])) from None
    except resolvelib.ResolutionTooDeep:
        raise Unresolved(f"No set of packages for Python {python} was found in {MOST_ROUNDS} rounds.") from None
    chosen = {candidate.archive for candidate in result.mapping.values()}
    return sorted(chosen, key=lambda archive: archive.name)


class _Want(NamedTuple):
    """A package, or one extra of it."""

    name: str
    extra: str
    requirement: Requirement


class _Candidate(NamedTuple):
    archive: Archive
    extra: str
    wheel: Path


def _who_asks(want: _Want, parent: _Candidate | None) -> str:
    asked = f"{want.name}{want.requirement.specifier}"
    if parent is None:
        return asked
    return f"{asked} (for {parent.archive.name} {parent.archive.version})"


@dataclass
class _Provider(resolvelib.AbstractProvider[_Want, _Candidate, tuple[str, str]]):
    downloads: Downloads
    request: Request
    python: str
    buildable: Sequence[str] | None
    wheel_of: WheelOf
    failed_builds: list[str] = field(default_factory=list)
    _wheels: dict[Archive, Path | None] = field(default_factory=dict)

    def wants(self, requirements: Iterable[Requirement]) -> list[_Want]:
        overrides = {name_of(line): Requirement(line) for line in self.request.overrides}
        wants = []
        for asked in requirements:
            name = name_of(asked)
            if name not in self.request.excludes:
                wants += [_Want(name, extra, overrides.get(name, asked)) for extra in ("", *asked.extras)]
        return wants

    def identify(self, requirement_or_candidate: _Want | _Candidate) -> tuple[str, str]:
        if isinstance(requirement_or_candidate, _Want):
            return requirement_or_candidate.name, requirement_or_candidate.extra
        return requirement_or_candidate.archive.name, requirement_or_candidate.extra

    def get_preference(  # type: ignore[override]
        self, identifier: tuple[str, str], backtrack_causes: Sequence[Any], **_: Any
    ) -> tuple[bool, bool, str, str]:
        """A conflict is settled first, or every release of the packages beside it would be tried."""
        in_conflict = {cause.requirement.name for cause in backtrack_causes}
        in_conflict |= {cause.parent.archive.name for cause in backtrack_causes if cause.parent}
        named = {name_of(line) for line in self.request.requirements}
        name, extra = identifier
        return name not in in_conflict, name not in named, name, extra

    def is_satisfied_by(self, requirement: _Want, candidate: _Candidate) -> bool:
        return requirement.requirement.specifier.contains(candidate.archive.version, prereleases=True)

    def get_dependencies(self, candidate: _Candidate) -> list[_Want]:
        wants = self.wants(declared_requirements(candidate.wheel, self.python, candidate.extra))
        if candidate.extra:
            name = candidate.archive.name
            wants.append(_Want(name, "", Requirement(f"{name}=={candidate.archive.version}")))
        return wants

    def find_matches(
        self,
        identifier: tuple[str, str],
        requirements: Mapping[tuple[str, str], Iterator[_Want]],
        incompatibilities: Mapping[tuple[str, str], Iterator[_Candidate]],
    ) -> Callable[[], Iterator[_Candidate]]:
        name, extra = identifier
        asked = [want.requirement for want in requirements[identifier]]
        refused = {candidate.archive for candidate in incompatibilities[identifier]}

        def candidates() -> Iterator[_Candidate]:
            """A file is fetched only when its turn comes."""
            failures = 0
            for archive in self._archives(name, asked):
                wheel = self._wheel(archive)
                if wheel is None:
                    failures += 1
                elif archive not in refused:
                    yield _Candidate(archive, extra, wheel)
                if failures == MOST_FAILED_BUILDS:
                    return

        return candidates

    def _archives(self, name: str, asked: list[Requirement]) -> list[Archive]:
        """Best first."""
        allowed = SpecifierSet()
        for requirement in asked:
            allowed &= requirement.specifier
        for given in map(Requirement, self.request.requirements):
            if given.url and name_of(given) == name:
                archive = self._from_a_file(name, given.url, str(given))
                return [archive] if allowed.contains(archive.version, prereleases=True) else []

        project = self._on_its_day(name)
        fitting = sorted(allowed.filter(project.releases), reverse=True)
        # A release that was yanked since may have been the only one of its day.
        fitting.sort(key=lambda version: (str(version) != self.request.prefer.get(name), version in project.yanked))
        archives = [self._from_the_index(project, version) for version in fitting]
        return [archive for archive in archives if archive]

    def _on_its_day(self, name: str) -> Project:
        project = self.downloads.index.project(name)
        if self.request.date is None:
            return project
        own_days = {"setuptools": OLDEST_BUILD_TOOLS, **self.request.later}
        last_day = max(self.request.date, own_days.get(name, datetime.date.min))
        files = [file for release in project.releases.values() for file in release]
        return Project(name, [file for file in files if file.uploaded <= str(last_day)])

    def _from_the_index(self, project: Project, version: Version) -> Archive | None:
        file = project.installable(version, self.python)
        if file is None or not file.sha256:
            return None
        if not file.is_wheel and self.buildable is not None and project.name not in self.buildable:
            return None
        url = public_address(project.name, file.filename, file.url)
        return Archive(project.name, str(version), file.filename, url, file.sha256, file.size)

    def _from_a_file(self, name: str, url: str, line: str) -> Archive:
        """Its version is known only from its wheel."""
        if not url.startswith("file:"):
            problem = f"On Python {self.python}, {name} cannot come from the address {without_credentials(url)}."
            raise CellError(Kind.LOCK, f"{problem} Download or clone it, and give its path.")
        path = Path(unquote(urlsplit(url).path))
        with contextlib.ExitStack() as stack:
            if path.is_dir():
                stage = self.downloads.context.cache.scratch() / f"stage-{id(self)}"
                stage.mkdir()
                stack.callback(shutil.rmtree, stage)
                path = stage / local.staged(line, stage).partition("[")[0]
            unversioned = Archive(name, "0", path.name, "", self.downloads.adopt(path), path.stat().st_size)
        _, version, _, _ = parse_wheel_filename(self.wheel_of(unversioned).name)
        return Archive(name, str(version), unversioned.filename, "", unversioned.sha256, unversioned.size)

    def _wheel(self, archive: Archive) -> Path | None:
        """None if it does not build."""
        if archive not in self._wheels:
            self.downloads.fetch([archive], f"{archive.name} {archive.version}", announce=False)
            try:
                self._wheels[archive] = self.wheel_of(archive)
            except CellError as error:
                if error.kind != Kind.BUILD:
                    raise
                self._wheels[archive] = None
                self.failed_builds.append(error.message)
        return self._wheels[archive]
