"""Making a lock, or finding the one made before."""

import dataclasses
import datetime
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.model.lock import Archive, CondaPackage, Lock
from tfmatrix.model.plan import EnvironmentSpec
from tfmatrix.resolve import cuda, wheels
from tfmatrix.resolve.companions import with_suitable_build
from tfmatrix.resolve.metadata import metadata_only
from tfmatrix.resolve.negotiation import Resolution, negotiate
from tfmatrix.resolve.requirements import asked_names
from tfmatrix.resolve.resolver import Resolver
from tfmatrix.resolve.unresolved import PinRefused, Unresolved
from tfmatrix.sources.conda import Conda
from tfmatrix.sources.downloads import public_address
from tfmatrix.sources.http import Unreachable
from tfmatrix.store import formats
from tfmatrix.store.cache_keys import cache_key
from tfmatrix.util.errors import UserError


@dataclass(frozen=True)
class PublishedWheel:
    archive: Archive
    day: str


@dataclass(frozen=True)
class _Dating:
    as_of: str
    """The day that the lock records."""
    cutoff: datetime.date | None
    """The last day whose uploads count. A lock of today has none, so it works on an index without upload times."""


class Locker:
    def __init__(self, conda: Conda) -> None:
        self.conda = conda
        self.downloads = conda.downloads
        self.context = conda.context
        self._made: set[EnvironmentSpec] = set()
        self._made_during_outage: dict[EnvironmentSpec, Lock] = {}
        """With every index they might come out otherwise, so later commands do not get them."""

    def lock(self, spec: EnvironmentSpec) -> Lock:
        with self.context.exclusive(f"lock-{cache_key(spec)}"):
            if cached := self.cached(spec):
                return cached
            try:
                lock = self._on_first_python_that_resolves(spec)
            except Unreachable as error:
                raise CellError(Kind.LOCK, f"{error} Check the network and the index settings.") from None
            if self.downloads.index.outage:
                lock = dataclasses.replace(lock, notes=(*lock.notes, "An extra index was down, and was not used."))
                self._made_during_outage[spec] = lock
                return lock
            formats.LOCK.write(self._path(spec), lock)
            self._made.add(spec)
            return lock

    def cached(self, spec: EnvironmentSpec) -> Lock | None:
        if spec in self._made_during_outage:
            return self._made_during_outage[spec]
        path = self._path(spec)
        try:
            lock = formats.LOCK.read(path)
        except UserError:  # One that is missing or damaged is simply made again.
            return None
        must_refresh = self.downloads.index.refreshes and spec not in self._made
        if must_refresh and _may_lack_uploads(spec, lock, path):
            return None
        return lock

    def adopt(self, spec: EnvironmentSpec, lock: Lock) -> None:
        """Take a lock from another host, in place of any that was made here."""
        formats.LOCK.write(self._path(spec), lock)

    def tensorflow_wheel(self, spec: EnvironmentSpec, python: str) -> PublishedWheel:
        project = self.downloads.index.project(spec.distribution)
        file = project.wheel(Version(spec.tensorflow), python)
        if file is None or not file.sha256:
            raise CellError(Kind.LOCK, f"The index lists no hashed wheel of {spec.distribution} {spec.tensorflow}.")
        url = public_address(spec.distribution, file.filename, file.url)
        archive = Archive(spec.distribution, spec.tensorflow, file.filename, url, file.sha256, file.size)
        return PublishedWheel(archive, file.uploaded)

    def _path(self, spec: EnvironmentSpec) -> Path:
        return self.context.cache.folder("locks") / f"{cache_key(spec)}.json"

    def _on_first_python_that_resolves(self, spec: EnvironmentSpec) -> Lock:
        failures: list[Unresolved] = []
        for python in spec.pythons:
            try:
                lock = self._lock_on(spec, python)
            except Unresolved as failure:
                self.downloads.index.refuse_during_outage(str(failure))
                failures.append(failure)
                continue
            if not failures:
                return lock
            note = f"Python {python} is used, because {spec.pythons[0]} failed: {failures[0]}"
            return dataclasses.replace(lock, notes=(note, *lock.notes))
        raise _cell_error(failures)

    def _lock_on(self, spec: EnvironmentSpec, python: str) -> Lock:
        spec = with_suitable_build(spec, asked_names(spec))
        interpreter = self._interpreter(python)
        executable = self.conda.prefix(interpreter, f"Python {python}") / "bin/python"
        published = self.tensorflow_wheel(spec, python)
        self.downloads.fetch([published.archive], _label(spec))
        dating = _dating(spec, published)
        resolver = Resolver(self.downloads, executable, python, self._buildable_names(spec, python))
        resolution = self._resolve(resolver, spec, published.archive, dating)

        # A package that needs the full build may have come in as another's dependency.
        suitable = with_suitable_build(spec, [package.name for package in resolution.packages])
        if suitable != spec:
            return self._lock_on(suitable, python)

        packages = _with_real_wheel(resolution.packages, published.archive)
        self._build_sources(resolver, spec, packages, dating.as_of)
        cuda_packages = self._cuda_packages(spec)
        locked = {package.name: package.version for package in (*cuda_packages, *packages)}
        cuda_versions = cuda.locked_versions(spec, locked)
        return Lock(
            tensorflow=spec.tensorflow,
            distribution=spec.distribution,
            python=python,
            as_of=dating.as_of,
            interpreter=interpreter,
            packages=packages,
            cuda=cuda_versions.cuda,
            cudnn=cuda_versions.cudnn,
            cuda_packages=cuda_packages,
            cuda_from=spec.cuda_from,
            notes=tuple(resolution.notes),
        )

    def _interpreter(self, python: str) -> tuple[CondaPackage, ...]:
        try:
            return self.conda.solve(f"python {python}.*")
        except CellError as error:
            if "No candidates" in error.log:  # A wheel can come out before conda-forge has its Python.
                raise Unresolved(error.message, error.log) from None
            raise

    def _buildable_names(self, spec: EnvironmentSpec, python: str) -> list[str] | None:
        """With `wheels_only`, only what TensorFlow alone needs from source may be built. None sets no limit."""
        if not spec.wheels_only:
            return None
        tensorflow_alone = dataclasses.replace(
            spec, pythons=(python,), forced=(), loose=(), constraints=(), wheels_only=False
        )
        lock = self.lock(tensorflow_alone)
        return [package.name for package in lock.packages if package.is_source]

    def _resolve(self, resolver: Resolver, spec: EnvironmentSpec, wheel: Archive, dating: _Dating) -> Resolution:
        with (
            self.context.events.activity(f"Locking {_label(spec)} on Python {resolver.python} as of {dating.as_of}"),
            tempfile.TemporaryDirectory(dir=self.context.cache.scratch()) as scratch,
        ):
            light_wheel = metadata_only(self.downloads.path(wheel), Path(scratch))
            return negotiate(resolver, spec, light_wheel, dating.cutoff)

    def _build_sources(
        self, resolver: Resolver, spec: EnvironmentSpec, packages: Sequence[Archive], as_of: str
    ) -> None:
        """Source archives are built while locking, so that building an environment needs no network."""
        sources = [package for package in packages if package.is_source]
        self.downloads.fetch(sources, f"sources for {_label(spec)}")
        for source in sources:
            try:
                wheels.wheel_of(self.downloads, source, resolver.interpreter, resolver.python, as_of)
            except CellError as error:
                raise Unresolved(error.message, error.log) from None

    def _cuda_packages(self, spec: EnvironmentSpec) -> tuple[CondaPackage, ...]:
        if conda_specs := cuda.conda_specs(spec):
            return self.conda.solve(*conda_specs)
        return ()


def _label(spec: EnvironmentSpec) -> str:
    return f"TensorFlow {spec.tensorflow}"


def _may_lack_uploads(spec: EnvironmentSpec, lock: Lock, path: Path) -> bool:
    """A lock made before its date had passed may lack a later upload, so a refresh makes it again, once."""
    if spec.as_of.startswith("today"):
        return True
    made_at = datetime.datetime.fromtimestamp(path.stat().st_mtime, datetime.UTC)
    return str(made_at.date()) <= lock.as_of


def _dating(spec: EnvironmentSpec, published: PublishedWheel) -> _Dating:
    if spec.as_of.startswith("today"):
        return _Dating(as_of=spec.as_of.removeprefix("today:"), cutoff=None)
    if spec.as_of == "release":
        # A release's companions can arrive hours after it, and its wheels days apart.
        cutoff = datetime.date.fromisoformat(published.day) + datetime.timedelta(days=1)
    else:
        cutoff = datetime.date.fromisoformat(spec.as_of)
    return _Dating(as_of=str(cutoff), cutoff=cutoff)


def _with_real_wheel(packages: Sequence[Archive], wheel: Archive) -> tuple[Archive, ...]:
    """uv saw a copy of TensorFlow's wheel that holds only the metadata, and the lock needs the published one."""
    by_name = {package.name: package for package in packages}
    if wheel.name in by_name:
        by_name[wheel.name] = wheel
    return tuple(by_name.values())


def _cell_error(failures: Sequence[Unresolved]) -> CellError:
    """The message is that of the preferred Python, and the log has every Python's."""
    first = failures[0]
    log = "\n".join(failure.log for failure in failures)
    if isinstance(first, PinRefused):
        return CellError(Kind.INCOMPATIBLE, str(first), log)
    return CellError(Kind.LOCK, str(first), log)
