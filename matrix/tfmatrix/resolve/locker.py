"""Making a lock, or finding the one made before."""

import dataclasses
import datetime
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tfmatrix.model.cell_error import CellError
from tfmatrix.model.lock import Archive, Lock
from tfmatrix.model.plan import EnvironmentSpec
from tfmatrix.resolve import cuda, wheels
from tfmatrix.resolve.negotiation import Negotiation, PinRefused
from tfmatrix.resolve.resolver import Resolver, Unresolved
from tfmatrix.sources.conda import Conda
from tfmatrix.sources.downloads import public_address
from tfmatrix.sources.http import Unreachable
from tfmatrix.store import formats
from tfmatrix.store.cache_keys import cache_key
from tfmatrix.util import versions
from tfmatrix.util.errors import UserError
from tfmatrix.util.resources import table


class Locker:
    def __init__(self, conda: Conda) -> None:
        self.conda = conda
        self.downloads = conda.downloads
        self.context = conda.context
        self._made: set[EnvironmentSpec] = set()

    def _path(self, wanted: EnvironmentSpec) -> Path:
        return self.context.cache.folder("locks") / f"{cache_key(wanted)}.json"

    def cached(self, wanted: EnvironmentSpec) -> Lock | None:
        """A lock made before its date had passed may lack a later upload, so a refresh makes it again, once."""
        path = self._path(wanted)
        try:
            kept = formats.LOCK.read(path)
        except UserError:  # one that is missing or damaged is simply made again
            return None
        if kept and self.downloads.index.refreshes and wanted not in self._made:
            made = datetime.datetime.fromtimestamp(path.stat().st_mtime, datetime.UTC).date()
            return kept if str(made) > kept.as_of and not wanted.as_of.startswith("today") else None
        return kept

    def lock(self, wanted: EnvironmentSpec) -> Lock:
        with self.context.exclusive(f"lock-{cache_key(wanted)}"):
            if kept := self.cached(wanted):
                return kept
            try:
                made = self._first_that_resolves(wanted)
            except Unreachable as error:
                raise CellError("lock", f"{error} Check the network and the index settings.") from None
            formats.LOCK.write(self._path(wanted), made)
            self._made.add(wanted)
            return made

    def tensorflow_wheel(self, wanted: EnvironmentSpec, python: str) -> tuple[Archive, str]:
        """The wheel, and the day on which it was published."""
        file = self.downloads.index.project(wanted.distribution).wheel(Version(wanted.tensorflow), python)
        if file is None or not file.sha256:
            raise CellError("lock", f"The index lists no hashed wheel of {wanted.distribution} {wanted.tensorflow}.")
        url = public_address(wanted.distribution, file.filename, file.url)
        return Archive(
            wanted.distribution, wanted.tensorflow, file.filename, url, file.sha256, file.size
        ), file.uploaded

    def _first_that_resolves(self, wanted: EnvironmentSpec) -> Lock:
        failures: list[Unresolved] = []
        for python in wanted.pythons:
            try:
                made = self._lock_on(wanted, python)
            except Unresolved as failure:
                failures.append(failure)
                continue
            note = (f"Python {python} is used, because {wanted.pythons[0]} failed: {failures[0]}",) if failures else ()
            return dataclasses.replace(made, notes=(*note, *made.notes))
        kind = "incompatible" if isinstance(failures[0], PinRefused) else "lock"
        raise CellError(kind, str(failures[0]), "\n".join(failure.log for failure in failures))

    def _lock_on(self, wanted: EnvironmentSpec, python: str) -> Lock:
        wanted = _suiting(wanted, (Requirement(line).name for line in (*wanted.forced, *wanted.loose)))
        try:
            interpreter = self.conda.solve(f"python {python}.*")
        except CellError as error:
            if "No candidates" in error.log:  # a wheel can come out before conda-forge has its Python
                raise Unresolved(error.message, error.log) from None
            raise
        executable = self.conda.prefix(interpreter, f"Python {python}") / "bin/python"
        wheel, published = self.tensorflow_wheel(wanted, python)
        label = f"TensorFlow {wanted.tensorflow}"
        self.downloads.fetch([wheel], label)
        date = None
        if wanted.as_of == "release":
            # A release's companions can arrive hours after it, and its wheels days apart.
            date = datetime.date.fromisoformat(published) + datetime.timedelta(days=1)
        elif not wanted.as_of.startswith("today"):
            date = datetime.date.fromisoformat(wanted.as_of)
        as_of = str(date) if date else wanted.as_of.removeprefix("today:")
        allowed = None
        if wanted.wheels_only:
            plain = self.lock(dataclasses.replace(wanted, pythons=(python,), forced=(), loose=(), wheels_only=False))
            allowed = [package.name for package in plain.packages if package.is_source]
        resolver = Resolver(self.downloads, executable, python, allowed)
        with (
            self.context.events.activity(f"Locking {label} on Python {python} as of {as_of}"),
            tempfile.TemporaryDirectory(dir=self.context.cache.scratch()) as scratch,
        ):
            light = wheels.metadata_only(self.downloads.path(wheel), Path(scratch))
            packages, notes = self._resolve(resolver, wanted, light, date)
        if (full := _suiting(wanted, (package.name for package in packages))) != wanted:
            return self._lock_on(full, python)
        packages = [wheel if package.name == wheel.name else package for package in packages]
        # Source archives are built now, so that building an environment needs no network.
        sources = [package for package in packages if package.is_source]
        self.downloads.fetch(sources, f"sources for {label}")
        for source in sources:
            try:
                wheels.wheel_of(self.downloads, source, executable, python, as_of)
            except CellError as error:
                raise Unresolved(error.message, error.log) from None
        specs = cuda.conda_specs(wanted)
        toolkit = self.conda.solve(*specs) if specs else ()
        return Lock(
            wanted.tensorflow,
            wanted.distribution,
            python,
            as_of,
            interpreter,
            tuple(packages),
            *cuda.labels(wanted, {package.name: package.version for package in (*toolkit, *packages)}),
            cuda_packages=toolkit,
            cuda_from=wanted.cuda_from,
            notes=tuple(notes),
        )

    def _resolve(
        self, resolver: Resolver, wanted: EnvironmentSpec, path: Path, date: datetime.date | None
    ) -> tuple[list[Archive], list[str]]:
        names = table("packages")["names"]
        declared = wheels.declared_requirements(path, resolver.python)
        nvidia = cuda.wheel_requirements(wanted, wheels.declared_requirements(path, resolver.python, "and-cuda"))
        base = (f"{wanted.distribution} @ {path.as_uri()}", *nvidia)
        excludes = tuple(name for name in names["tensorflow"] if name != wanted.distribution)
        while True:
            negotiation = Negotiation(resolver, wanted, date, base, declared, excludes)
            packages = negotiation.resolve()
            losers = _losing_rivals(wanted, declared, [package.name for package in packages])
            strays = _stray_companions(wanted, packages)
            if not losers and not strays:
                return packages, negotiation.notes
            excludes += losers
            wanted = dataclasses.replace(
                wanted, forced=(*wanted.forced, *(name for name in strays if name not in losers))
            )


def _suiting(wanted: EnvironmentSpec, names: Iterable[str]) -> EnvironmentSpec:
    if set(map(canonicalize_name, names)) & set(table("packages")["names"]["need_full_build"]):
        return dataclasses.replace(wanted, distribution=wanted.distribution.removesuffix("-cpu"))
    return wanted


def _stray_companions(wanted: EnvironmentSpec, packages: Sequence[Archive]) -> list[str]:
    """Packages tied to TensorFlow's minor that something else brought in, at another minor."""
    named = {canonicalize_name(Requirement(line).name) for line in (*wanted.forced, *wanted.loose)}
    tied = (each for each in packages if each.name in table("packages")["tied"] and each.name not in named)
    return [each.name for each in tied if versions.minor(each.version) != versions.minor(wanted.tensorflow)]


def _losing_rivals(wanted: EnvironmentSpec, declared: Sequence[Requirement], locked: Sequence[str]) -> tuple[str, ...]:
    """Of distributions that share an import name, keep the one given with --with, else TensorFlow's own."""
    ranking = [*map(Requirement, wanted.forced), *declared, *map(Requirement, wanted.loose)]
    order = [canonicalize_name(requirement.name) for requirement in ranking]
    losers: list[str] = []
    for row in table("packages")["names"]["rivals"]:
        present = sorted((n for n in row if n in locked), key=lambda n: order.index(n) if n in order else len(order))
        losers += present[1:]
    return tuple(losers)
