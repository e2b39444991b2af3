"""The ordered values of one axis between two ends."""

import datetime
from dataclasses import dataclass, field

from packaging.version import Version

from tfmatrix.gpu import compatibility
from tfmatrix.model.selectors import is_package
from tfmatrix.plan.releases import Releases
from tfmatrix.util import versions
from tfmatrix.util.resources import table

FIRST_OF_A_MINOR = 8.0
"""How much likelier than a patch the first release of a minor is to bring a change."""


@dataclass(frozen=True)
class Line:
    values: list[str]
    """From the good end to the bad one."""
    yanked: list[Version] = field(default_factory=list)
    by_minor: bool = False

    def is_landmark(self, position: int) -> bool:
        """The newest patch of its minor. These are tried first."""
        if not self.by_minor:
            return True
        value = Version(self.values[position])
        beside = map(Version, self.values[max(0, position - 1) : position + 2])
        return not any(other > value and versions.minor(other) == versions.minor(value) for other in beside)

    @property
    def prior(self) -> list[float]:
        minors = [versions.minor(value) if self.by_minor else "" for value in self.values]
        return [FIRST_OF_A_MINOR if n and minors[n - 1] != minor else 1.0 for n, minor in enumerate(minors)]

    def yanked_between(self, one: str, other: str) -> list[str]:
        if not self.yanked:
            return []
        low, high = sorted(map(Version, (one, other)))
        return [str(version) for version in self.yanked if low < version < high]


@dataclass(frozen=True)
class Lines:
    releases: Releases
    device: str

    def between(self, key: str, good: str, bad: str) -> Line:
        """An axis without an order, such as a variable, has only its two ends."""
        if key == "as_of" and good[:1].isdigit() and bad[:1].isdigit():
            first, last = versions.parse_date(good), versions.parse_date(bad)
            direction = 1 if first < last else -1
            return Line([str(first + datetime.timedelta(direction * n)) for n in range(abs((last - first).days) + 1)])
        known, yanked = self.known(key, with_nightlies=any(map(versions.nightly_date, (good, bad))))
        if not known or not (versions.try_parse(good) and versions.try_parse(bad)):
            return Line([good, bad])
        low, high = sorted(map(Version, (good, bad)))
        inner = [version for version in known if low < version < high]
        if key == "tensorflow" and versions.nightly_date(low) and versions.nightly_date(high):
            inner = [version for version in inner if versions.nightly_date(version)]  # releases are on branches
        elif key == "tensorflow":
            newest = max((version for version in (low, *inner) if not versions.nightly_date(version)), default=low)
            inner = [v for v in inner if not versions.nightly_date(v) or v > newest or versions.nightly_date(low)]
        ordered = [str(version) for version in (inner if Version(good) == low else inner[::-1])]
        return Line([good, *ordered, bad], yanked, by_minor=key == "tensorflow" or is_package(key))

    def known(self, key: str, with_nightlies: bool = False) -> tuple[list[Version], list[Version]]:
        """An axis's values in order, and those that were yanked."""
        if key == "python":
            return list(map(Version, self.releases.pythons("3.6.."))), []
        if key == "cuda":
            return compatibility.cuda_releases(), []
        if key == "cudnn":
            return sorted(map(Version, self.releases.cudnn("7.0.."))), []
        if key != "tensorflow" and not is_package(key):
            return [], []
        project = self.releases.known(key)
        finals = [v for v in project.releases if not v.is_prerelease]
        finals = [v for v in finals if not (v.is_postrelease and Version(v.base_version) in project.releases)]
        usable = [version for version in finals if version not in project.yanked]
        if key == "tensorflow":
            usable = [version for version in usable if version >= Version(table("packages")["oldest_tensorflow"])]
            usable += self.releases.nightlies(self.device) if with_nightlies else []
        return sorted(usable), [version for version in finals if version in project.yanked]

    def strides(self, key: str, start: str) -> list[str]:
        """Earlier values at doubling distances, ending with the oldest."""
        if key == "as_of" and start[:1].isdigit():
            return [str(versions.parse_date(start) - datetime.timedelta(30 * 2**n)) for n in range(7)]
        known, _ = self.known(key)
        if not known:
            return []
        earlier = [v for v in versions.newest_of_each_minor(known) if v < Version(start)][::-1]
        places = sorted({min(2**n - 1, len(earlier) - 1) for n in range(len(earlier).bit_length() + 1)})
        return [str(earlier[place]) for place in places] if earlier else []
