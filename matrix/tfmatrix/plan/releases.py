"""From version expressions to releases that exist."""

import datetime
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.version import Version

from tfmatrix.gpu import compatibility
from tfmatrix.model.packages import OLD_PYTHONS, PYTHONS
from tfmatrix.sources.index import Index, Project
from tfmatrix.util import versions
from tfmatrix.util.errors import UserError
from tfmatrix.util.resources import table

PYTHONS_AHEAD = 2
"""A Python or two past TensorFlow's newest exists, and gives a skip rather than a spelling error."""


@dataclass(frozen=True)
class Wheels:
    """The wheels of one TensorFlow release for one device."""

    project: Project
    version: Version

    @property
    def pythons(self) -> list[str]:
        return [python for python in self.project.pythons(self.version) if _is_built_for(python)]


class Releases:
    def __init__(self, index: Index) -> None:
        self.index = index
        self.facts = table("packages")

    def known(self, name: str) -> Project:
        project = self.index.project(name)
        if project.releases:
            return project
        fix = "Check its spelling, and the index settings."
        if package_of_that_module := self.facts["imports"].get(name):
            fix = f"Did you mean {package_of_that_module}?"
        elif name.isupper():
            fix = f"For a variable, write env.{name}."
        raise UserError(f"The package index has no package {name} for Linux x86-64.", fix)

    def package(self, name: str, expression: str) -> list[Version]:
        project = self.known(name)
        try:
            return project.select(expression)
        except UserError:
            # The release may be newer than the cached list.
            return self.index.project(name, refresh=True).select(expression)

    def check_exists(self, requirement: Requirement) -> None:
        """Refuse a requirement that no release satisfies."""
        if requirement.url:
            return
        if _satisfies(self.known(requirement.name), requirement):
            return
        project = self.index.project(requirement.name, refresh=True)
        if not _satisfies(project, requirement):
            raise UserError(f"No release satisfies {requirement}.", f"The newest is {max(project.releases)}.")

    def tensorflow(self, expression: str, device: str) -> list[Version]:
        """What the expression names today. A nightly depends on the device, since the CPU build has its own days."""
        if _names_a_nightly(expression):
            return [self._nightly(expression, device)]
        found = self.package("tensorflow", expression)
        if expression.startswith(".."):
            oldest = Version(self.facts["oldest_tensorflow"])
            return [version for version in found if version >= oldest]
        return found

    def nightlies(self, device: str) -> list[Version]:
        """Oldest first."""
        found: set[Version] = set()
        for name in self.facts["nightlies"][device]:
            project = self.index.project(name)
            offered = project.releases.keys() - project.yanked
            found.update(filter(versions.nightly_date, offered))
        return sorted(found, key=lambda version: (_day_of(version), version))

    def _nightly(self, expression: str, device: str) -> Version:
        nightlies = self.nightlies(device)
        if exact := versions.try_parse(expression):
            fitting = [version for version in nightlies if version == exact]
        else:
            last_day = _last_day(expression)
            fitting = [version for version in nightlies if _day_of(version) <= last_day]
        if fitting:
            return fitting[-1]
        fix = ""
        if nightlies:
            fix = f"The index keeps them from {_day_of(nightlies[0])}."
        raise UserError(f"There is no TensorFlow nightly for {expression}.", fix)

    def wheels(self, version: Version, device: str, python: str | None = None) -> Wheels | None:
        """With `python`, those of a distribution that has one for it."""
        for name in self._distributions(version, device):
            wheels = Wheels(self.index.project(name), version)
            if wheels.pythons and python in (None, *wheels.pythons):
                return wheels
        return None

    def patch_for(self, word: str, version: str, device: str, python: str) -> str:
        """`word` named `version`, its newest patch. An earlier one may be the last with a wheel for an old Python."""
        named = versions.try_parse(word)
        if python not in OLD_PYTHONS or named is None or not versions.is_prefix(named):
            return version
        for patch in reversed(self.known("tensorflow").releases):
            is_a_patch = versions.minor(patch) == versions.minor(version) and not patch.is_prerelease
            if is_a_patch and self.wheels(patch, device, python):
                return str(patch)
        return version

    def _distributions(self, version: Version, device: str) -> list[str]:
        """The names under which that TensorFlow may have been published, in order of preference."""
        if versions.nightly_date(version):
            return list(self.facts["nightlies"][device])
        for row in self.facts["distributions"]:
            if versions.matches(row["versions"], str(version)):
                return list(row[device])
        return []

    def pythons(self, expression: str) -> list[str]:
        _check_python(expression)
        last_minor = self._newest_python().minor
        if _count_numbers(expression) == 2:
            last_minor += PYTHONS_AHEAD
        later = [f"3.{minor}" for minor in range(Version(PYTHONS[0]).minor, last_minor + 1)]
        known = list(map(Version, (*OLD_PYTHONS, *later)))
        return [str(version) for version in versions.select("Python", expression, known)]

    def _newest_python(self) -> Version:
        project = self.known("tensorflow")
        pythons: set[str] = set()
        for version in project.releases:
            pythons.update(project.pythons(version))
        return max(map(Version, pythons))

    def cuda(self, expression: str) -> list[str]:
        if _count_numbers(expression) > 2:
            expression = versions.minor(expression)
        found = versions.select("CUDA", expression, compatibility.cuda_releases())
        return [str(version) for version in found]

    def cudnn(self, expression: str) -> list[str]:
        """Minors, unless a patch is named. What each CUDA release can have is settled by `cudnn_for`."""
        exact = versions.try_parse(expression)
        if exact and 5 <= exact.major <= 8 and exact.minor <= 9:
            return [str(exact)]
        found = versions.select("cuDNN", expression, self._every_cudnn())  # This refuses one that does not exist.
        if exact:
            return [str(exact)]
        return [versions.minor(version) for version in found]

    def _every_cudnn(self) -> list[Version]:
        known: set[Version] = set()
        for names in table("cuda")["conda"].values():
            known.update(map(Version, names))
        known.update(self.index.project("nvidia-cudnn-cu12").releases)
        return sorted(known)

    def cudnn_for(self, cuda: str, cudnn: str) -> str | None:
        """That cuDNN, or else the nearest higher one of the same major that exists for this CUDA."""
        facts = table("cuda")
        named = Version(cudnn)
        if cuda in facts["borrowed"]["releases"]:
            return cudnn
        if cuda in facts["conda"]:
            published = [Version(name) for name in facts["conda"][cuda]]
            return _nearest_minor(named, published)
        published = self._cudnn_wheels(cuda)
        names_a_patch = len(named.release) > 2
        if names_a_patch and any(_begins_with(version, named) for version in published):
            return cudnn
        return _nearest_minor(named, published)

    def _cudnn_wheels(self, cuda: str) -> list[Version]:
        project = self.index.project(f"nvidia-cudnn-cu{Version(cuda).major}")
        finals = [version for version in project.releases if not version.is_prerelease]
        return [version for version in finals if version not in project.yanked]


def _satisfies(project: Project, requirement: Requirement) -> bool:
    return any(requirement.specifier.filter(project.releases, prereleases=True))


def _names_a_nightly(expression: str) -> bool:
    if exact := versions.try_parse(expression):
        return versions.nightly_date(exact) is not None
    word, _, _ = expression.partition(":")
    return word == "nightly"


def _last_day(expression: str) -> datetime.date:
    """The latest day that `nightly` or `nightly:DATE` allows."""
    _, _, written = expression.partition(":")
    if written:
        return versions.parse_date(written)
    return datetime.date.max


def _day_of(nightly: Version) -> datetime.date:
    day = versions.nightly_date(nightly)
    assert day is not None
    return day


def _count_numbers(expression: str) -> int:
    """Two for 3.11 and three for 3.11.2. A range or a word has none."""
    exact = versions.try_parse(expression)
    if exact is None:
        return 0
    return len(exact.release)


def _is_built_for(python: str) -> bool:
    return python in OLD_PYTHONS or Version(python) >= Version(PYTHONS[0])


def _check_python(expression: str) -> None:
    count = _count_numbers(expression)
    if count > 1 and not _is_built_for(versions.minor(expression)):
        fix = "For another, name an image that has it with --image."
        raise UserError(f"tfmatrix builds environments for Python 2.7, and 3.5 and later, not {expression}.", fix)
    if count > 2:
        fix = f"Write {versions.minor(expression)}."
        raise UserError(f"Python is chosen by its minor version, not {expression}.", fix)


def _begins_with(version: Version, beginning: Version) -> bool:
    return version.release[: len(beginning.release)] == beginning.release


def _nearest_minor(named: Version, published: list[Version]) -> str | None:
    """The lowest minor that is at least the one named. A major that is named alone takes its highest."""
    same_major = [version for version in published if version.major == named.major]
    high_enough = [version for version in same_major if version.minor >= named.minor]
    if not high_enough:
        return None
    if len(named.release) == 1:
        return versions.minor(max(high_enough))
    return versions.minor(min(high_enough))
