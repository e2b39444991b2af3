"""What the files of `-r` mean for a plan: requirements, defaults for the axes, and notes on what a cell changes."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tfmatrix.gpu import compatibility
from tfmatrix.model.matrix import Options
from tfmatrix.model.packages import OLD_PYTHONS, PYTHONS
from tfmatrix.plan.releases import Releases
from tfmatrix.resolve.requirements import applies
from tfmatrix.subjects.listings.listing import AxisLine
from tfmatrix.subjects.requirements import Requirements
from tfmatrix.util import versions
from tfmatrix.util.errors import UserError

EVERY_PYTHON = (*OLD_PYTHONS, *PYTHONS)
Defaults = dict[str, str]
NAMES = {"tensorflow": "TensorFlow", "python": "Python", "cuda": "CUDA", "cudnn": "cuDNN"}


def read_project_files(options: Options) -> Requirements:
    needs = Requirements(is_an_environment=True)
    for written in options.requirements:
        path = Path(options.project or ".", written)
        if not path.exists():
            path = Path(written)
        needs.add_file(path)
    return needs


class ProjectEnvironment:
    def __init__(self, needs: Requirements, releases: Releases) -> None:
        self.releases = releases
        self.requirements = needs.result()
        self.constraints = needs.constraints()
        self._notes = list(dict.fromkeys(needs.notes))
        self._lines = needs.axis_lines

    def names(self, axis: str) -> bool:
        return any(line.allowed for line in self._lines_on(axis))

    def tensorflow(self, named_pythons: Sequence[str] = (), otherwise: str = "latest") -> str:
        """The word for the TensorFlow that the files name."""
        lines = [line for line in self._lines_on("tensorflow") if line.allowed]
        if not lines and self.names("python"):
            lines = self._lines_on("tensorflow")
        if not lines:
            return otherwise
        pythons = [python for python in named_pythons if python in EVERY_PYTHON] or self.pythons()
        for_linux = [line for line in lines if any(_applies(line, python) for python in pythons)] or lines
        # Beside `tensorflow`, a line such as `tensorflow-gpu` is a leftover.
        plain = [line for line in for_linux if _is_plain(line)] or for_linux
        found = self._tensorflows_allowed_by(plain)
        if not found:
            problem = f"The requirements name {plain[0].written}, and the index has no such TensorFlow for Linux."
            raise UserError(problem, "Choose one with --tf.")
        on_its_python = [version for version in found if self._has_wheels(version, pythons)]
        return str(max(on_its_python or found))

    def _has_wheels(self, version: Version, pythons: Sequence[str]) -> bool:
        return any(python in pythons for python in self.releases.known("tensorflow").pythons(version))

    def pythons(self) -> list[str]:
        """Those that the files allow, newest first."""
        lines = self._lines_on("python")
        return [python for python in reversed(EVERY_PYTHON) if all(_allows_minor(line, python) for line in lines)]

    def defaults_for(self, axes: Mapping[str, str]) -> Iterator[Defaults]:
        """Values for the axes that `axes` leaves open, best first. They give way one by one, until none is left."""
        if "tensorflow" not in axes:
            yield {}
            return
        pythons: list[Defaults] = []
        if "python" not in axes and self.names("python"):
            pythons = [{"python": python} for python in self.pythons()]
        cudas: list[Defaults] = []
        cudnns: list[Defaults] = []
        if axes["device"] == "gpu":
            cudas = self._minors("cuda", axes, among=[str(each) for each in compatibility.cuda_releases()])
            cudnns = self._minors("cudnn", axes)
        for python, cuda, cudnn in itertools.product([*pythons, {}], [*cudas, {}], [*cudnns, {}]):
            yield python | cuda | cudnn

    def notes_for(self, axes: Mapping[str, str]) -> list[str]:
        """One for each line that a cell with these axes changes or drops."""
        on_the_axes = (_note_on(line, axes) for line in self._lines)
        return [*dict.fromkeys(filter(None, on_the_axes)), *self._notes]

    def _lines_on(self, axis: str) -> list[AxisLine]:
        return [line for line in self._lines if line.axis == axis]

    def _tensorflows_allowed_by(self, lines: list[AxisLine]) -> list[Version]:
        """Lines without markers all hold at once. Those with markers are alternatives."""
        project = self.releases.known("tensorflow")
        offered = [version for version in project.releases if version not in project.yanked]
        found: list[Version] = []
        for line in lines:
            exact = _exact_version(line)
            if exact is None:
                found += line.allowed.filter(offered)
            elif exact in project.releases or (exact.is_devrelease and exact in self.releases.nightlies("cpu")):
                found.append(exact if len(exact.release) > 2 else Version(f"{exact}.0"))
        always = [line for line in lines if not line.marker]
        by_all = [version for version in found if all(_allows(line, str(version)) for line in always)]
        return by_all or found

    def _minors(self, axis: str, axes: Mapping[str, str], among: list[str] | None = None) -> list[Defaults]:
        if axis in axes:
            return []
        named = filter(None, map(_named_minor, self._lines_on(axis)))
        return [{axis: minor} for minor in dict.fromkeys(named) if among is None or minor in among]


def _note_on(line: AxisLine, axes: Mapping[str, str]) -> str:
    value = axes.get(line.axis)
    if value is None and line.axis in ("cuda", "cudnn") and "tensorflow" in axes:
        return f"{line.written} is left out of a cell on the CPU."
    if value is None or not _applies(line, axes.get("python", PYTHONS[-1])):
        return ""
    taken_as = f"{line.written} is taken as {NAMES[line.axis]} {value}."
    exact = _exact_version(line)
    if line.axis == "tensorflow":
        if not _allows(line, value):
            return f"{line.written} gives way to the matrix's axes, which have TensorFlow {value}."
        return "" if _is_plain(line) and "@" not in line.written else taken_as
    if not _allows_minor(line, versions.minor(value)):
        return f"{line.written} gives way to {NAMES[line.axis]} {value}."
    names_a_patch = exact is not None and len(exact.release) > 2
    return taken_as if names_a_patch else ""


def _is_plain(line: AxisLine) -> bool:
    name = re.split(r"[^\w.-]", line.written)[0]
    return canonicalize_name(name) == "tensorflow"


def _applies(line: AxisLine, python: str) -> bool:
    return not line.marker or applies(Requirement(f"any; {line.marker}"), python)


def _exact_version(line: AxisLine) -> Version | None:
    """A local label, as in 2.15.0+nv24.1, marks someone's own build of the release."""
    for clause in line.allowed:
        version = versions.try_parse(clause.version)
        if version and clause.operator in ("==", "===") and "*" not in clause.version:
            return Version(version.public)
    return None


def _named_minor(line: AxisLine) -> str | None:
    """A range names none."""
    for clause in line.allowed:
        version = versions.try_parse(clause.version)
        if version and clause.operator == "==" and len(version.release) > 1:
            return versions.minor(version)
    return None


def _allows(line: AxisLine, version: str) -> bool:
    if exact := _exact_version(line):
        return exact == Version(version)
    return line.allowed.contains(version, prereleases=True)


def _allows_minor(line: AxisLine, minor: str) -> bool:
    """Python, CUDA and cuDNN are chosen by their minors, so any patch counts."""
    if named := _named_minor(line):
        return named == minor
    return any(line.allowed.contains(f"{minor}.{patch}") for patch in (0, 99))
