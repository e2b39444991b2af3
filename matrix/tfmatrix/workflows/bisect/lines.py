"""The ordered values of one axis between two ends."""

import datetime
import itertools
from dataclasses import dataclass, field

from packaging.version import Version

from tfmatrix.gpu import compatibility
from tfmatrix.model.selectors import is_package
from tfmatrix.plan.releases import Releases
from tfmatrix.sources.index import Project
from tfmatrix.util import versions
from tfmatrix.util.resources import table

FIRST_OF_A_MINOR = 8.0
"""How much likelier than a patch the first release of a minor is to bring a change."""
DAYS_BACK = (30, 60, 120, 240, 480, 960, 1920)


@dataclass(frozen=True)
class Line:
    values: list[str]
    """From the good end to the bad one."""
    yanked: list[Version] = field(default_factory=list)
    by_minor: bool = False

    def is_landmark(self, position: int) -> bool:
        """Whether this is the newest patch of its minor. These are tried first."""
        if not self.by_minor:
            return True
        version = Version(self.values[position])
        neighbours = self.values[max(0, position - 1) : position + 2]
        for neighbour in map(Version, neighbours):
            if neighbour > version and versions.minor(neighbour) == versions.minor(version):
                return False
        return True

    @property
    def prior(self) -> list[float]:
        """How likely each value is to be the first bad one, where a patch has 1."""
        weights = [1.0] * len(self.values)
        if not self.by_minor:
            return weights
        minors = map(versions.minor, self.values)
        for position, (before, minor) in enumerate(itertools.pairwise(minors), start=1):
            if minor != before:
                weights[position] = FIRST_OF_A_MINOR
        return weights

    def yanked_between(self, one: str, other: str) -> list[str]:
        if not self.yanked:
            return []
        low, high = sorted([Version(one), Version(other)])
        return [str(version) for version in self.yanked if low < version < high]


@dataclass(frozen=True)
class Catalogue:
    """The versions that an axis can take."""

    usable: list[Version] = field(default_factory=list)
    """Oldest first."""
    yanked: list[Version] = field(default_factory=list)


@dataclass(frozen=True)
class Lines:
    releases: Releases
    device: str

    def between(self, key: str, good: str, bad: str) -> Line:
        """An axis without an order, such as a variable, has only its two ends."""
        if key == "as_of" and _is_date(good) and _is_date(bad):
            return _line_of_days(good, bad)
        with_nightlies = _is_nightly(good) or _is_nightly(bad)
        catalogue = self._catalogue(key, with_nightlies)
        if catalogue.usable and versions.try_parse(good) and versions.try_parse(bad):
            return line_of_versions(key, good, bad, catalogue)
        return Line([good, bad])

    def strides(self, key: str, start: str) -> list[str]:
        """Earlier values at doubling distances."""
        if key == "as_of" and _is_date(start):
            day = versions.parse_date(start)
            return [str(day - datetime.timedelta(days)) for days in DAYS_BACK]
        catalogue = self._catalogue(key)
        if not catalogue.usable:
            return []
        return strides_by_minor(catalogue.usable, Version(start))

    def _catalogue(self, key: str, with_nightlies: bool = False) -> Catalogue:
        if key == "tensorflow":
            return self._tensorflows(with_nightlies)
        if key == "python":
            pythons = self.releases.pythons("2.7..")
            return Catalogue([Version(python) for python in pythons])
        if key == "cuda":
            return Catalogue(compatibility.cuda_releases())
        if key == "cudnn":
            cudnns = self.releases.cudnn("7.0..")
            return Catalogue(sorted(Version(cudnn) for cudnn in cudnns))
        if is_package(key):
            return catalogue_of(self.releases.known(key))
        return Catalogue()

    def _tensorflows(self, with_nightlies: bool) -> Catalogue:
        released = catalogue_of(self.releases.known("tensorflow"))
        oldest = Version(table("packages")["oldest_tensorflow"])
        usable = [version for version in released.usable if version >= oldest]
        if with_nightlies:
            usable += self.releases.nightlies(self.device)
        return Catalogue(sorted(usable), released.yanked)


def catalogue_of(project: Project) -> Catalogue:
    """A project's final releases. A post-release only repackages its release, so it counts if that is missing."""
    usable = []
    yanked = []
    for version in project.releases:
        is_repackaged = version.is_postrelease and Version(version.base_version) in project.releases
        if version.is_prerelease or is_repackaged:
            continue
        if version in project.yanked:
            yanked.append(version)
        else:
            usable.append(version)
    return Catalogue(sorted(usable), yanked)


def line_of_versions(key: str, good: str, bad: str, catalogue: Catalogue) -> Line:
    low, high = sorted([Version(good), Version(bad)])
    inner = [version for version in catalogue.usable if low < version < high]
    if key == "tensorflow":
        inner = _on_the_way(inner, low, high)
    if Version(good) != low:
        inner.reverse()
    values = [good, *map(str, inner), bad]
    by_minor = key == "tensorflow" or is_package(key)
    return Line(values, catalogue.yanked, by_minor)


def _on_the_way(inner: list[Version], low: Version, high: Version) -> list[Version]:
    """The TensorFlows that lead from one end to the other, where either may be a nightly."""
    if _is_nightly(low) and _is_nightly(high):
        # Releases are made on branches, so none lies between two nightlies.
        return [version for version in inner if _is_nightly(version)]
    if _is_nightly(low):
        return inner
    releases = [version for version in inner if not _is_nightly(version)]
    newest_release = max(releases, default=low)
    later_nightlies = [version for version in inner if version > newest_release]
    return releases + later_nightlies


def strides_by_minor(usable: list[Version], start: Version) -> list[str]:
    """The newest patch of the minors that lie 1, 2, 4 and so on before `start`, and then of the oldest."""
    earlier = [version for version in versions.newest_of_each_minor(usable) if version < start]
    if not earlier:
        return []
    strides = []
    distance = 1
    while distance < len(earlier):
        strides.append(earlier[-distance])
        distance *= 2
    strides.append(earlier[0])
    return [str(version) for version in strides]


def _line_of_days(good: str, bad: str) -> Line:
    good_day = versions.parse_date(good)
    bad_day = versions.parse_date(bad)
    first, last = sorted([good_day, bad_day])
    count = (last - first).days + 1
    days = [str(first + datetime.timedelta(offset)) for offset in range(count)]
    if good_day != first:
        days.reverse()
    return Line(days)


def _is_date(as_of: str) -> bool:
    """The axis may also hold a word, such as `release`."""
    return as_of[:1].isdigit()


def _is_nightly(version: Version | str) -> bool:
    return versions.nightly_date(version) is not None
