"""Turning one requirement into what uv is asked for, given the lock's date and TensorFlow's minor."""

import dataclasses
import datetime
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.version import Version

from tfmatrix.resolve import companions
from tfmatrix.resolve.requirements import is_exact, name_of
from tfmatrix.resolve.unresolved import Unresolved
from tfmatrix.sources.index import Index
from tfmatrix.util import versions

ANY_DAY = datetime.date(2999, 1, 1)
UNKNOWN_UPLOAD_DAY = "2000-01-01"
"""A file without an upload time is taken to be older than any lock's date."""

UploadDays = dict[Version, datetime.date]


@dataclass(frozen=True)
class Need:
    """A requirement made ready for uv."""

    requirement: Requirement
    day: datetime.date | None = None
    """The day by which a release satisfied it, if that is after the lock's date."""
    note: str = ""
    """What the lock will say of it. The word VERSION stands for the release that is chosen."""

    @property
    def name(self) -> str:
        return name_of(self.requirement)

    @property
    def line(self) -> str:
        return str(self.requirement)

    @property
    def is_pinned(self) -> bool:
        """Whether it limits the version at all, exactly or by a range."""
        return bool(self.requirement.specifier)


@dataclass(frozen=True)
class NeedFinder:
    index: Index
    tensorflow: str
    python: str
    date: datetime.date | None

    def need(self, line: str, forced: bool = False) -> Need:
        """A requirement is `forced` if it came from `--with`, which may pin even a package tied to TensorFlow."""
        requirement = Requirement(line)
        requirement.marker = None
        if requirement.url:
            return Need(requirement)
        has_forced_pin = forced and bool(requirement.specifier)
        if companions.is_tied(name_of(requirement)) and not has_forced_pin:
            return self._tied(requirement, forced)
        if name_of(requirement) == "keras" and not has_forced_pin:
            return self._standalone_keras(requirement)
        return self._dated(requirement)

    def upload_days(self, requirement: Requirement) -> UploadDays:
        """When each release that satisfies a requirement became installable on this Python."""
        project = self.index.project(requirement.name)
        candidates = list(project.releases)
        if not is_exact(requirement):
            candidates = [version for version in candidates if version not in project.yanked]
        days = {}
        for version in requirement.specifier.filter(candidates):
            if file := project.installable(version, self.python):
                days[version] = datetime.date.fromisoformat(file.uploaded or UNKNOWN_UPLOAD_DAY)
        return days

    def _dated(self, requirement: Requirement) -> Need:
        """If nothing satisfied the requirement on the lock's date, its own date moves to its earliest release."""
        days = self.upload_days(requirement)
        if not days:
            raise Unresolved(f"{requirement} has no release that installs on Python {self.python}.")
        if self.date is None or min(days.values()) <= self.date:
            return Need(requirement)
        earliest_release = min(days)
        day = days[earliest_release]
        if is_exact(requirement):
            return Need(requirement, day)
        note = f"Nothing satisfied {requirement} on {self.date}, so its earliest release that does, VERSION, is used."
        return Need(requirement, day, note)

    def _standalone_keras(self, requirement: Requirement) -> Need:
        """It requires no TensorFlow, though its later releases do not import with an earlier one."""
        need = self._dated(requirement)
        newest = companions.newest_keras_for(self.tensorflow)
        if newest is None or is_exact(requirement):
            return need
        suiting = Requirement(str(requirement))
        suiting.specifier &= f"<={newest}"
        is_too_new = _newest_by(self.date, self.upload_days(requirement)) > Version(newest)
        if not is_too_new or not self.upload_days(suiting):
            return need
        note = f"Keras VERSION is used, since later ones do not suit TensorFlow {versions.minor(self.tensorflow)}."
        return dataclasses.replace(self._dated(suiting), note=note)

    def _tied(self, requirement: Requirement, forced: bool) -> Need:
        """A package that goes with one TensorFlow minor takes that minor, whenever it was published."""
        name = name_of(requirement)
        minor = versions.minor(self.tensorflow)
        same_minor = self.upload_days(Requirement(f"{name}=={minor}.*"))
        if same_minor and not forced:
            if not any(requirement.specifier.filter(same_minor)):
                raise Unresolved(f"{requirement} does not go with TensorFlow {minor}.")
            if is_exact(requirement):
                return Need(requirement, ANY_DAY)
        if nightly := self._matching_nightly(name, minor):
            return nightly
        if same_minor:
            return _pinned(name, _newest_by(self.date, same_minor))
        return self._from_older_minor(name, minor)

    def _matching_nightly(self, name: str, minor: str) -> Need | None:
        """A nightly TensorFlow goes with the package's own nightly of the same day, if it has nightlies."""
        built_on = versions.nightly_date(self.tensorflow)
        if built_on is None:
            return None
        nightly_name = companions.nightly_name(name)
        builds = self.upload_days(Requirement(f"{nightly_name}>={minor}.0.dev0,<{minor}.99"))
        if not builds:
            return None
        return _pinned(nightly_name, _newest_by(built_on, builds))

    def _from_older_minor(self, name: str, minor: str) -> Need:
        older = self.upload_days(Requirement(f"{name}<{minor}"))
        if not older:
            raise Unresolved(f"{name} has no release for TensorFlow {minor} on Python {self.python}.")
        note = f"{name} has no release for TensorFlow {minor}, so VERSION is used."
        return _pinned(name, max(older), note)


def _newest_by(last_day: datetime.date | None, days: UploadDays) -> Version:
    """The newest release that was out on `last_day`, or the earliest release if none was."""
    if last_day is None:
        return max(days)
    in_time = [version for version, day in days.items() if day <= last_day]
    if in_time:
        return max(in_time)
    return min(days)


def _pinned(name: str, version: Version, note: str = "") -> Need:
    return Need(Requirement(f"{name}=={version}"), ANY_DAY, note)
