"""Goes on from two releases of a pure-Python package to the commit between them.

Every probe runs in the bad release's environment, with one commit's files ahead of that release on the import path.
Where the repository cannot be had, or its commits do not run, the package's nightlies take their place.
"""

import dataclasses
import functools
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from tfmatrix.model.bisection import Commit, Culprit
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.lock import Archive
from tfmatrix.model.revisions import REVISION_AXIS, revision_name
from tfmatrix.sources.git import GitFailure, Repository
from tfmatrix.sources.index import Project
from tfmatrix.sources.settings import without_credentials
from tfmatrix.util import units
from tfmatrix.util.resources import table
from tfmatrix.workflows.bisect import revision_files
from tfmatrix.workflows.bisect.boundary import Boundary
from tfmatrix.workflows.bisect.revision_files import ReleasedWheel
from tfmatrix.workflows.bisect.searcher import Searcher
from tfmatrix.workflows.bisect.wording import why_inconclusive

SHORT = 12
MOST_COMMITS = 3000
PURE = "-none-any.whl"
GIT_ADDRESS = re.compile(r"(?:https?://|(?:ssh://)?git@)(?P<host>[^/:]+)[/:](?P<path>.+?)(?:\.git)?/?")


class _Obstacle(Exception):
    """The text says why the search cannot go on, as a whole sentence."""


@dataclass(frozen=True)
class Narrowed:
    culprit: Culprit
    boundaries: tuple[Boundary, ...] = ()
    notes: tuple[str, ...] = ()


def narrow(searcher: Searcher, boundary: Boundary, location: str | None) -> Narrowed:
    """`boundary` lies between two releases of a package. `location` is the repository that the user named."""
    try:
        search = _Search(searcher, boundary, location)
        search.installed_wheel()
    except _Obstacle as obstacle:
        return Narrowed(boundary.culprit, notes=(str(obstacle),))
    notes = []
    for attempt in search.ways:
        try:
            found = attempt()
        except (_Obstacle, CellError) as obstacle:
            notes.append(str(obstacle))
        except GitFailure as failure:
            notes.append(
                f"The repository of {search.package} cannot be read: {failure}. Name a clone with --repository."
            )
        else:
            return dataclasses.replace(found, notes=(*notes, *found.notes))
    return Narrowed(boundary.culprit, notes=tuple(notes))


class _Search:
    def __init__(self, searcher: Searcher, boundary: Boundary, location: str | None) -> None:
        self.searcher = searcher
        self.evaluator = searcher.runner.evaluator
        self.downloads = self.evaluator.environments.conda.downloads
        self.base = boundary.bad
        self.culprit = boundary.culprit
        self.package = canonicalize_name(boundary.key)
        self.known = table("packages")["repositories"].get(self.package, {})
        self.location = location or self.known.get("url", "")
        self.older, self.newer = sorted([self.culprit.good, self.culprit.bad], key=Version)
        self.finds_fix = self.culprit.good == self.newer

    @property
    def ways(self) -> list[Callable[[], Narrowed]]:
        if "nightlies" in self.known:
            return [self.over_commits, self.over_nightlies]
        return [self.over_commits]

    def installed_wheel(self) -> Archive:
        lock = self.searcher.runner.lock(self.base)
        for archive in lock.packages if lock else ():
            if archive.name == self.package and archive.filename.endswith(PURE):
                return archive
        raise _Obstacle(f"{self.package} {self.culprit.bad} has no pure-Python wheel, so its commits were not tried.")

    def _downloaded(self, archive: Archive) -> Path:
        self.downloads.fetch([archive], f"{archive.name} {archive.version}")
        return self.downloads.path(archive)

    def over_commits(self) -> Narrowed:
        if not self.location:
            raise _Obstacle(f"To search the commits of {self.package}, name its repository with --repository.")
        repository = Repository.opened(self.evaluator.context, self.location)
        older, newer = (self._tagged(repository, version) for version in (self.older, self.newer))
        path = repository.path_between(older, newer)
        if len(path) > MOST_COMMITS:
            raise _Obstacle(f"There are {len(path):,} commits between the two, and the limit is {MOST_COMMITS:,}.")
        # A patch is released from a branch, which the newer release does not descend from.
        commits = {commit[:SHORT]: commit for commit in (older, *path)}
        wheel = ReleasedWheel(self.package, self._downloaded(self.installed_wheel()))

        def fill(revision: str, folder: Path) -> None:
            try:
                revision_files.fill_from_a_commit(repository, commits[revision], wheel, folder)
            except FileNotFoundError as error:
                raise _Obstacle(f"The commit {revision} cannot run, since {error}.") from None

        found, (before, *candidates) = self._search("commit", list(commits), fill)
        if commits[before] == older and older != path[0]:
            note = f"The change is on the branch of {self.package} {self.older}, after the commit {path[0][:SHORT]}."
            return Narrowed(self.culprit, (found,), (note,))
        described = [self._described(repository, commits[revision]) for revision in candidates]
        if len(described) == 1:
            return Narrowed(dataclasses.replace(self.culprit, commit=described[0]), (found,))
        return Narrowed(dataclasses.replace(self.culprit, possible_commits=tuple(described)), (found,))

    def _tagged(self, repository: Repository, version: str) -> str:
        commit = repository.commit_of_release(version)
        if commit is None:
            place = without_credentials(self.location)
            raise _Obstacle(f"{place} has no tag for {self.package} {version}. If it is a clone, fetch its tags.")
        return commit

    def _described(self, repository: Repository, commit: str) -> Commit:
        date, title = repository.date_and_title(commit)
        for address in (self.location, repository.origin(), self.known.get("url", "")):
            match = GIT_ADDRESS.fullmatch(without_credentials(address))
            if match:
                return Commit(commit, title, date, f"https://{match['host']}/{match['path']}/commit/{commit}")
        return Commit(commit, title, date)

    def over_nightlies(self) -> Narrowed:
        index = self.downloads.index
        releases = index.project(self.package)
        wheels = _nightlies_between(index.project(self.known["nightlies"]), releases, self.older, self.newer)
        if not wheels:
            raise _Obstacle(f"The index has no nightly of {self.package} between the two.")
        ends = [_pure_wheel(releases, Version(version)) for version in (self.older, self.newer)]
        in_order = {wheel.version: wheel for wheel in (ends[0], *wheels, ends[1]) if wheel}

        def fill(revision: str, folder: Path) -> None:
            revision_files.fill_from_a_wheel(self._downloaded(in_order[revision]), folder)

        found, (before, *_, after) = self._search("nightly", list(in_order), fill)
        note = f"Among the {units.plural(len(wheels), 'build')} of {wheels[0].name}, the change is after {before}"
        return Narrowed(self.culprit, (found,), (f"{note} and in {after}.",))

    def _search(self, noun: str, revisions: list[str], fill: Callable[[str, Path], None]) -> tuple[Boundary, list[str]]:
        """`revisions` begin with the oldest, and so do those that come back, which span the change."""
        names = {revision_name(self.package, revision): revision for revision in revisions}
        values = list(names)
        if self.finds_fix:
            values.reverse()

        def prepare(value: str) -> None:
            folder = self.evaluator.run.revision_folder(value)
            revision_files.fill_once(folder, functools.partial(fill, names[value]))

        found = self.searcher.among(self.base, REVISION_AXIS, values, prepare)
        if not found.is_answer:
            raise _Obstacle(f"A search {noun} by {noun} gave no answer. {why_inconclusive(found)}")
        span = [names[value] for value in values[found.answer.good : found.answer.bad + 1]]
        return found, sorted(span, key=revisions.index)


def _pure_wheel(project: Project, version: Version) -> Archive | None:
    for file in project.releases.get(version, ()):
        if file.filename.endswith(PURE) and file.sha256:
            return Archive(project.name, file.version, file.filename, file.url, file.sha256, file.size)
    return None


def _nightlies_between(nightlies: Project, releases: Project, older: str, newer: str) -> list[Archive]:
    """They are built from the main line, which a patch has left with the first release of its minor."""
    first_of_its_minor = min(each for each in releases.releases if each.release[:2] == Version(older).release[:2])
    since = _uploaded(releases, first_of_its_minor)
    until = _uploaded(releases, Version(newer))
    majors = {Version(older).major, Version(newer).major}
    built = {version: _uploaded(nightlies, version) for version in nightlies.releases if version.major in majors}
    between = sorted((version for version in built if since < built[version] < until), key=built.__getitem__)
    return [wheel for version in between if (wheel := _pure_wheel(nightlies, version))]


def _uploaded(project: Project, version: Version) -> str:
    return min((file.uploaded for file in project.releases.get(version, ())), default="")
