"""From one combination of the environment axes to what must be built, or the reason why it cannot exist."""

import dataclasses
import datetime
import os
import shutil
from dataclasses import dataclass, field

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tfmatrix.config.options import check_image
from tfmatrix.gpu import compatibility
from tfmatrix.model.matrix import Options
from tfmatrix.model.plan import BACKEND_AXIS, OTHER_BACKENDS, EnvironmentSpec, Host, Skip
from tfmatrix.model.selectors import is_package
from tfmatrix.plan.releases import Releases, Wheels
from tfmatrix.sources.index import Project
from tfmatrix.util import units, versions
from tfmatrix.util.errors import UserError
from tfmatrix.util.resources import table


@dataclass
class Draft:
    axes: dict[str, str]
    wanted: EnvironmentSpec | None = None
    skip: Skip | None = None
    notes: list[str] = field(default_factory=list)
    compiles_ptx: bool = False


class Impossible(Exception):
    pass


@dataclass(frozen=True)
class EnvironmentPlanner:
    releases: Releases
    options: Options
    host: Host | None
    """None plans for no host in particular, so that GPU environments can be built anywhere."""
    wheels_only: bool = False

    def draft(self, axes: dict[str, str], loose: tuple[str, ...]) -> Draft:
        draft = Draft(dict(axes))
        try:
            draft.wanted = (
                self._given(draft, loose) if {"image", "interpreter"} & set(axes) else self._built(draft, loose)
            )
        except Impossible as reason:
            draft.skip = Skip("incompatible", str(reason))
        if not draft.skip and axes["device"] == "gpu" and self.host and not self.host.cards:
            draft.skip = self.host.no_gpu
        return draft

    def _given(self, draft: Draft, loose: tuple[str, ...]) -> EnvironmentSpec:
        if loose or self.options.requires:
            draft.notes.append("This environment is used as it is, so no requirements are installed.")
        if image := draft.axes.get("image"):
            check_image(image)
            return EnvironmentSpec(image=image)
        written = draft.axes["interpreter"]
        path = os.path.expanduser(written)
        found = shutil.which(os.path.join(path, "bin", "python") if os.path.isdir(path) else path)
        if not found:
            raise UserError(f"There is no interpreter {written}.", "Give the path of an environment's bin/python.")
        return EnvironmentSpec(interpreter=os.path.abspath(found))

    def _built(self, draft: Draft, loose: tuple[str, ...]) -> EnvironmentSpec:
        axes, version = draft.axes, Version(draft.axes["tensorflow"])
        oldest = table("packages")["oldest_tensorflow"]
        if version < Version(oldest):
            raise Impossible(f"tfmatrix builds TensorFlow {oldest} and later; use --image for an older one.")
        backend = axes.get(BACKEND_AXIS, "")
        uses_the_card = axes["device"] == "gpu" and backend not in OTHER_BACKENDS
        wheels = self.releases.wheels(version, "gpu" if uses_the_card else "cpu")
        if wheels is None:
            raise Impossible(
                f"TensorFlow {version} has no Linux {axes['device'].upper()} wheel for Python 3.6 or later."
            )
        if day := versions.nightly_date(version):
            draft.notes.append(f"This nightly is from {day}, {units.plural((_today() - day).days, 'day')} ago.")
        if version in wheels.project.yanked:
            draft.notes.append(f"TensorFlow {version} was yanked from the index.")
        pins = {canonicalize_name(key): f"{key}=={value}" for key, value in axes.items() if is_package(key)}
        plain = [line for line in self.options.requires if _name(line) not in pins]
        forced = (*pins.values(), *plain)
        if backend in OTHER_BACKENDS:
            forced = _with_backend(draft, backend, forced)
        loose = tuple(line for line in loose if _name(line) not in pins and _name(line) not in map(_name, plain))
        pythons = self._pythons(wheels, axes.get("python"), forced, loose)
        axes["python"] = pythons[0]
        wanted = EnvironmentSpec(
            tensorflow=str(version),
            distribution=wheels.project.name,
            pythons=pythons,
            as_of=self._as_of(axes.get("as_of", "release"), wheels),
            forced=tuple(sorted(forced)),
            loose=loose,
            wheels_only=self.wheels_only and bool(forced or loose),
            strict=self.options.strict_requirements and bool(loose),
        )
        return self._with_cuda(draft, wanted) if uses_the_card else wanted

    def _pythons(
        self, wheels: Wheels, named: str | None, forced: tuple[str, ...], loose: tuple[str, ...]
    ) -> tuple[str, ...]:
        supported = wheels.pythons
        if named and named not in supported:
            have = ", ".join(supported)
            raise Impossible(f"TensorFlow {wheels.version} has no wheel for Python {named}; it has them for {have}.")
        candidates = [named] if named else supported[::-1]
        for line in forced:
            if not (fitting := [python for python in candidates if self._has_files(line, python)]):
                raise Impossible(f"{line} has no wheel for Python {', '.join(sorted(candidates, key=Version))}.")
            candidates = fitting
        if self.options.strict_requirements:
            candidates.sort(key=lambda python: sum(not self._has_files(line, python) for line in loose))
        return tuple(candidates)

    def _has_files(self, line: str, python: str) -> bool:
        wanted = Requirement(line)
        if wanted.url or wanted.marker:
            return True
        project: Project = self.releases.index.project(wanted.name)
        fitting = wanted.specifier.filter(project.releases, prereleases=True)
        return any(project.installable(version, python) for version in fitting)

    def _as_of(self, written: str, wheels: Wheels) -> str:
        if written == "today" or (written != "release" and versions.parse_date(written) >= _today()):
            return f"today:{_today()}"
        if not all(file.uploaded for file in wheels.project.releases[wheels.version]):
            problem = "This package index gives no upload times, so packages cannot be chosen as of a date."
            raise UserError(problem, "Use --as-of today, or an index that has them, such as PyPI.")
        return written if written == "release" else str(versions.parse_date(written))

    def _with_cuda(self, draft: Draft, wanted: EnvironmentSpec) -> EnvironmentSpec:
        axes, build = draft.axes, compatibility.build_of(wanted.tensorflow)
        cuda, cudnn = axes.setdefault("cuda", build.cuda), axes.setdefault("cudnn", build.cudnn)
        self._take(draft, compatibility.Compatibility(compatibility.check_pair(wanted.tensorflow, cuda, cudnn).blocker))
        available = self.releases.cudnn_for(cuda, cudnn)
        if available is None:
            raise Impossible(f"No cuDNN {cudnn} or later of that major is published for CUDA {cuda}.")
        if not versions.matches(cudnn, available) and available != cudnn:
            draft.notes.append(f"cuDNN {cudnn} is not published for CUDA {cuda}, so {available} is used.")
        axes["cudnn"] = available
        self._take(draft, compatibility.check_pair(wanted.tensorflow, cuda, available))
        if self.host and (card := next((c for c in self.host.cards if c.model == axes.get("gpu")), None)):
            self._take(draft, compatibility.check_card(wanted.tensorflow, cuda, available, self.host.driver, card))
        borrowed = table("cuda")["borrowed"].get(cuda)
        source = (self.options.cuda_from or borrowed) if borrowed else ""
        return dataclasses.replace(wanted, cuda=cuda, cudnn=available, cuda_from=source)

    @staticmethod
    def _take(draft: Draft, finding: compatibility.Compatibility) -> None:
        if finding.blocker:
            raise Impossible(finding.blocker)
        draft.notes += finding.notes
        draft.compiles_ptx |= finding.compiles_ptx


def _with_backend(draft: Draft, backend: str, forced: tuple[str, ...]) -> tuple[str, ...]:
    """The requirements with another of Keras' backends among them. On a card, it brings the CUDA that it pins."""
    axes, facts = draft.axes, table("packages")["keras_backends"]
    asked = {_name(line): Requirement(line) for line in forced}
    has_keras_3 = Version(axes["tensorflow"]).release >= Version(facts["first_tensorflow"]).release
    if "keras" in asked and asked["keras"].specifier:
        has_keras_3 = not all(each.version.startswith("2.") for each in asked["keras"].specifier)
    if not has_keras_3:
        first = facts["first_tensorflow"]
        raise Impossible(f"The {backend} backend needs Keras 3, which comes with TensorFlow {first} and later.")
    needed = {each.name: each for each in map(Requirement, facts[backend][axes["device"]])}
    for name in needed.keys() & asked.keys():
        asked[name].extras |= needed[name].extras
    named_cuda = [axes.pop(key) for key in ("cuda", "cudnn") if key in axes]
    if named_cuda:
        draft.notes.append(f"{OTHER_BACKENDS[backend]} brings its own CUDA, so --cuda and --cudnn do not apply.")
    others = (line for line in forced if _name(line) not in needed)
    return (*others, *(str(asked.get(name, each)) for name, each in needed.items()))


def _name(line: str) -> str:
    return canonicalize_name(Requirement(line).name)


def _today() -> datetime.date:
    return datetime.datetime.now(datetime.UTC).date()
