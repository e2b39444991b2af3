"""From one combination of the environment axes to what must be built, or the reason why it cannot exist."""

import dataclasses
import datetime
import os
import shutil
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tfmatrix.backends.table import runs_on_the_host
from tfmatrix.config.options import check_image
from tfmatrix.gpu import compatibility
from tfmatrix.model.kinds import Kind
from tfmatrix.model.matrix import Matrix
from tfmatrix.model.packages import OLD_PYTHONS
from tfmatrix.model.plan import BACKEND_AXIS, OTHER_BACKENDS, Card, EnvironmentSpec, Host, Skip
from tfmatrix.model.selectors import READY_MADE_AXES, is_package
from tfmatrix.plan.draft import Draft, Impossible, package_of
from tfmatrix.plan.keras_backends import with_backend
from tfmatrix.plan.releases import Releases, Wheels
from tfmatrix.store.cache_keys import cache_key
from tfmatrix.util import units, versions
from tfmatrix.util.errors import UserError
from tfmatrix.util.resources import table


@dataclass(frozen=True)
class _Needs:
    """The requirements of one environment. `EnvironmentSpec` says how the two sorts differ."""

    forced: tuple[str, ...]
    loose: tuple[str, ...]


@dataclass(frozen=True)
class EnvironmentPlanner:
    matrix: Matrix
    releases: Releases
    host: Host
    any_host: bool
    """Plan for no host in particular, so that GPU environments can be built anywhere."""

    def draft(self, axes: dict[str, str], loose: tuple[str, ...], constraints: tuple[str, ...] = ()) -> Draft:
        draft = Draft(dict(axes))
        try:
            if any(key in axes for key in READY_MADE_AXES):
                spec = self._ready_made(draft, loose)
            else:
                spec = self._built(draft, loose, constraints)
        except Impossible as reason:
            draft.skip = Skip(Kind.INCOMPATIBLE, str(reason))
            return draft

        can_plan_for_a_gpu = self.any_host or bool(self.host.cards)
        if axes["device"] == "gpu" and not can_plan_for_a_gpu:
            draft.skip = self.host.no_gpu
            return draft
        draft.spec = spec
        draft.key = cache_key(spec, length=12)
        return draft

    def _ready_made(self, draft: Draft, loose: tuple[str, ...]) -> EnvironmentSpec:
        if loose or self.matrix.options.requires:
            draft.notes.append("This environment is used as it is, so no requirements are installed.")
        if image := draft.axes.get("image"):
            check_image(image)
            return EnvironmentSpec(image=image)
        return EnvironmentSpec(interpreter=find_interpreter(draft.axes["interpreter"]))

    def _built(self, draft: Draft, loose: tuple[str, ...], constraints: tuple[str, ...]) -> EnvironmentSpec:
        axes = draft.axes
        tensorflow_uses_the_card = axes["device"] == "gpu" and axes.get(BACKEND_AXIS) not in OTHER_BACKENDS
        wheels = self._wheels(axes, tensorflow_uses_the_card)
        draft.notes += _notes_on(wheels)
        draft.pythons = tuple(wheels.pythons)
        needs = self._needs(draft, loose)
        pythons = self._pythons(wheels, axes.get("python"), needs)
        axes["python"] = pythons[0]

        has_requirements = bool(needs.forced or needs.loose or constraints)
        spec = EnvironmentSpec(
            tensorflow=str(wheels.version),
            distribution=wheels.project.name,
            pythons=pythons,
            as_of=_as_of(axes.get("as_of", "release"), wheels),
            forced=tuple(sorted(needs.forced)),
            loose=needs.loose,
            wheels_only=has_requirements and self._must_keep_code_off_the_host(),
            strict=self.matrix.options.strict_requirements and bool(needs.loose or constraints),
            constraints=constraints,
        )
        if tensorflow_uses_the_card:
            return self._with_cuda(draft, spec)
        return spec

    def _must_keep_code_off_the_host(self) -> bool:
        return self.matrix.untrusted and not runs_on_the_host(self.matrix.options.backend)

    def _wheels(self, axes: dict[str, str], for_gpu: bool) -> Wheels:
        version = Version(axes["tensorflow"])
        oldest = table("packages")["oldest_tensorflow"]
        if version < Version(oldest):
            raise Impossible(f"tfmatrix builds TensorFlow {oldest} and later; use --image for an older one.")
        wheels = self.releases.wheels(version, "gpu" if for_gpu else "cpu")
        if wheels is None:
            device = axes["device"].upper()
            raise Impossible(f"TensorFlow {version} has no Linux {device} wheel.")
        return wheels

    def _needs(self, draft: Draft, loose: tuple[str, ...]) -> _Needs:
        """For one package, an axis overrides a plain `--with`, and both override the project's requirement."""
        pins: dict[str, str] = {}
        for key, value in draft.axes.items():
            if is_package(key):
                pins[canonicalize_name(key)] = f"{key}=={value}"
        plain = [line for line in self.matrix.options.requires if package_of(line) not in pins]
        overridden = {*pins, *map(package_of, plain)}
        loose = tuple(line for line in loose if package_of(line) not in overridden)

        forced = (*pins.values(), *plain)
        backend = draft.axes.get(BACKEND_AXIS, "")
        if backend in OTHER_BACKENDS:
            forced = with_backend(draft, backend, forced)
        return _Needs(forced, loose)

    def _pythons(self, wheels: Wheels, named: str | None, needs: _Needs) -> tuple[str, ...]:
        """The Pythons that may do, in order of preference."""
        candidates = _pythons_of(wheels, named)
        for line in needs.forced:
            fitting = [python for python in candidates if self._is_installable(line, python)]
            if not fitting:
                tried = ", ".join(sorted(candidates, key=Version))
                raise Impossible(f"{line} has no wheel for Python {tried}.")
            candidates = fitting
        if self.matrix.options.strict_requirements:
            candidates.sort(key=lambda python: self._count_missing(needs.loose, python))
        return tuple(candidates)

    def _count_missing(self, lines: tuple[str, ...], python: str) -> int:
        return sum(not self._is_installable(line, python) for line in lines)

    def _is_installable(self, line: str, python: str) -> bool:
        requirement = Requirement(line)
        if requirement.url or requirement.marker:
            return True  # Only the resolver can tell.
        project = self.releases.index.project(requirement.name)
        fitting = requirement.specifier.filter(project.releases, prereleases=True)
        return any(project.installable(version, python) for version in fitting)

    def _with_cuda(self, draft: Draft, spec: EnvironmentSpec) -> EnvironmentSpec:
        built_for = compatibility.build_of(spec.tensorflow)
        cuda = draft.axes.setdefault("cuda", built_for.cuda)
        named_cudnn = draft.axes.setdefault("cudnn", built_for.cudnn)
        _refuse_if_blocked(compatibility.check_pair(spec.tensorflow, cuda, named_cudnn))

        cudnn = self._published_cudnn(draft, cuda, named_cudnn)
        draft.axes["cudnn"] = cudnn
        _record(draft, compatibility.check_pair(spec.tensorflow, cuda, cudnn))
        if card := self._card(draft.axes.get("gpu")):
            _record(draft, compatibility.check_card(spec.tensorflow, cuda, cudnn, self.host.driver, card))
        elif built_for.image:
            draft.notes.append(compatibility.cards_that_can_run(spec.tensorflow, cuda, cudnn))
        return dataclasses.replace(spec, cuda=cuda, cudnn=cudnn, cuda_from=self._cuda_source(built_for))

    def _published_cudnn(self, draft: Draft, cuda: str, named: str) -> str:
        published = self.releases.cudnn_for(cuda, named)
        if published is None:
            raise Impossible(f"No cuDNN {named} or later of that major is published for CUDA {cuda}.")
        if not versions.matches(named, published) and published != named:
            draft.notes.append(f"cuDNN {named} is not published for CUDA {cuda}, so {published} is used.")
        return published

    def _card(self, model: str | None) -> Card | None:
        if self.any_host:
            return None
        for card in self.host.cards:
            if card.model == model:
                return card
        return None

    def _cuda_source(self, built_for: compatibility.Build) -> str:
        """The image or folder from which a CUDA that no index has is borrowed, or nothing."""
        if not built_for.image:
            return ""
        return self.matrix.options.cuda_from or built_for.image


def find_interpreter(written: str) -> str:
    path = os.path.expanduser(written)
    if os.path.isdir(path):
        path = os.path.join(path, "bin", "python")
    found = shutil.which(path)
    if not found:
        raise UserError(f"There is no interpreter {written}.", "Give the path of an environment's bin/python.")
    return os.path.abspath(found)


def _notes_on(wheels: Wheels) -> list[str]:
    notes = []
    if day := versions.nightly_date(wheels.version):
        age = _today() - day
        notes.append(f"This nightly is from {day}, {units.plural(age.days, 'day')} ago.")
    if wheels.version in wheels.project.yanked:
        notes.append(f"TensorFlow {wheels.version} was yanked from the index.")
    return notes


def _pythons_of(wheels: Wheels, named: str | None) -> list[str]:
    """The Python that was named, or else those from 3.6 on that TensorFlow has wheels for, newest first."""
    supported = wheels.pythons
    if not named:
        return [python for python in reversed(supported) if python not in OLD_PYTHONS] or supported[::-1]
    if named not in supported:
        others = ", ".join(supported)
        raise Impossible(f"TensorFlow {wheels.version} has no wheel for Python {named}; it has them for {others}.")
    return [named]


def _as_of(written: str, wheels: Wheels) -> str:
    if _is_today_or_later(written):
        return f"today:{_today()}"
    files = wheels.project.releases[wheels.version]
    if not all(file.uploaded for file in files):
        problem = "This package index gives no upload times, so packages cannot be chosen as of a date."
        raise UserError(problem, "Use --as-of today, or an index that has them, such as PyPI.")
    if written == "release":
        return written
    return str(versions.parse_date(written))


def _is_today_or_later(written: str) -> bool:
    if written == "today":
        return True
    if written == "release":
        return False
    return versions.parse_date(written) >= _today()


def _today() -> datetime.date:
    return datetime.datetime.now(datetime.UTC).date()


def _refuse_if_blocked(finding: compatibility.Compatibility) -> None:
    if finding.blocker:
        raise Impossible(finding.blocker)


def _record(draft: Draft, finding: compatibility.Compatibility) -> None:
    _refuse_if_blocked(finding)
    draft.notes += finding.notes
    draft.compiles_ptx |= finding.compiles_ptx
