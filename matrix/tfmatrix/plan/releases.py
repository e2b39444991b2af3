"""From version expressions to releases that exist."""

import datetime
from dataclasses import dataclass

from packaging.version import Version

from tfmatrix.gpu import compatibility
from tfmatrix.sources.index import Index, Project
from tfmatrix.util import versions
from tfmatrix.util.errors import UserError
from tfmatrix.util.resources import table


@dataclass(frozen=True)
class Wheels:
    """The wheels of one TensorFlow release for one device."""

    project: Project
    version: Version

    @property
    def pythons(self) -> list[str]:
        oldest = Version(table("packages")["oldest_python"])
        return [python for python in self.project.pythons(self.version) if Version(python) >= oldest]


class Releases:
    def __init__(self, index: Index) -> None:
        self.index = index
        self.facts = table("packages")

    def package(self, name: str, expression: str) -> list[Version]:
        project = self.known(name)
        try:
            return project.select(expression)
        except UserError:
            return self.index.project(name, refresh=True).select(expression)

    def known(self, name: str) -> Project:
        project = self.index.project(name)
        if not project.releases:
            known = self.facts["imports"].get(name)
            fix = f"Did you mean {known}?" if known else "Check its spelling, and the index settings."
            raise UserError(f"The package index has no package {name} for Linux x86-64.", fix)
        return project

    def tensorflow(self, expression: str, device: str) -> list[Version]:
        """What the expression names today. A nightly depends on the device, since the CPU build has its own days."""
        exact = versions.try_parse(expression)
        day = versions.nightly_date(exact) if exact else None
        if expression.partition(":")[0] == "nightly":
            written = expression.partition(":")[2]
            day = versions.parse_date(written) if written else datetime.date.max
        if day is None:
            found = self.package("tensorflow", expression)
            if ".." in expression and not expression.partition("..")[0]:
                return [version for version in found if version >= Version(self.facts["oldest_tensorflow"])]
            return found
        nightlies = self.nightlies(device)
        fitting = [v for v in nightlies if (v == exact if exact else (versions.nightly_date(v) or day) <= day)]
        if not fitting:
            first = f"The index keeps them from {versions.nightly_date(nightlies[0])}." if nightlies else ""
            raise UserError(f"There is no TensorFlow nightly for {expression}.", first)
        return fitting[-1:]

    def nightlies(self, device: str) -> list[Version]:
        projects = [self.index.project(name) for name in self.facts["nightlies"][device]]
        found = {v for p in projects for v in p.releases if versions.nightly_date(v) and v not in p.yanked}
        return sorted(found, key=lambda version: (versions.nightly_date(version), version))

    def wheels(self, version: Version, device: str) -> Wheels | None:
        if versions.nightly_date(version):
            names = self.facts["nightlies"][device]
        else:
            rows = self.facts["distributions"]
            names = next(row[device] for row in rows if versions.matches(row["versions"], str(version)))
        candidates = (Wheels(self.index.project(name), version) for name in names)
        return next((wheels for wheels in candidates if wheels.pythons), None)

    def pythons(self, expression: str) -> list[str]:
        oldest = Version(self.facts["oldest_python"])
        exact = versions.try_parse(expression)
        if (exact and len(exact.release) > 1 and exact < oldest) or expression == "2":
            fix = "For a plain pass or fail on an older one, name an image that has it with --image."
            raise UserError(f"tfmatrix builds environments for Python {oldest} and later, not {expression}.", fix)
        if exact and len(exact.release) > 2:
            raise UserError(
                f"Python is chosen by its minor version, not {expression}.", f"Write {versions.minor(exact)}."
            )
        project = self.known("tensorflow")
        newest = max(Version(python) for version in project.releases for python in project.pythons(version))
        # A Python or two past TensorFlow's newest exists, and gives a skip rather than a spelling error.
        last = newest.minor + (2 if exact and len(exact.release) == 2 else 0)
        known = [Version(f"3.{number}") for number in range(oldest.minor, last + 1)]
        return [str(version) for version in versions.select("Python", expression, known)]

    def cuda(self, expression: str) -> list[str]:
        exact = versions.try_parse(expression)
        expression = versions.minor(exact) if exact and len(exact.release) > 2 else expression
        return [str(version) for version in versions.select("CUDA", expression, compatibility.cuda_releases())]

    def cudnn(self, expression: str) -> list[str]:
        """Minors, unless a patch is named. What each CUDA release can have is settled by `cudnn_for`."""
        exact = versions.try_parse(expression)
        if exact and exact.major in (5, 6, 7, 8) and exact.minor <= 9:
            return [str(exact)]
        from_conda = {Version(name) for names in table("cuda")["conda"].values() for name in names}
        known = sorted({*from_conda, *self.index.project("nvidia-cudnn-cu12").releases})
        found = versions.select("cuDNN", expression, known)
        return [str(exact)] if exact else [versions.minor(version) for version in found]

    def cudnn_for(self, cuda: str, cudnn: str) -> str | None:
        """That cuDNN, or else the nearest higher one of the same major that exists for this CUDA."""
        facts, wanted = table("cuda"), Version(cudnn)
        if cuda in facts["borrowed"]:
            return cudnn
        if cuda in facts["conda"]:
            known = [Version(name) for name in facts["conda"][cuda]]
        else:
            project = self.index.project(f"nvidia-cudnn-cu{Version(cuda).major}")
            known = [v for v in project.releases if not v.is_prerelease and v not in project.yanked]
            if len(wanted.release) > 2 and any(v.release[: len(wanted.release)] == wanted.release for v in known):
                return cudnn
        higher = [v for v in known if v.major == wanted.major and v.minor >= wanted.minor]
        return versions.minor((min if len(wanted.release) > 1 else max)(higher)) if higher else None
