"""Reconciling what the user asked for with TensorFlow's own requirements and the date."""

import contextlib
import dataclasses
import datetime
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import Requirement

from tfmatrix.model.lock import Archive
from tfmatrix.model.plan import EnvironmentSpec
from tfmatrix.resolve import companions, cuda
from tfmatrix.resolve.metadata import declared_requirements
from tfmatrix.resolve.needs import ANY_DAY, Need, NeedFinder
from tfmatrix.resolve.request import Request
from tfmatrix.resolve.requirements import applies, broken_constraints, is_exact, name_of, unpinned
from tfmatrix.resolve.resolver import Resolver
from tfmatrix.resolve.unresolved import PinRefused, Unresolved
from tfmatrix.sources.settings import without_credentials


@dataclass(frozen=True)
class Resolution:
    packages: list[Archive]
    notes: list[str]
    """Each way in which the packages differ from what was asked."""


def negotiate(resolver: Resolver, spec: EnvironmentSpec, wheel: Path, date: datetime.date | None) -> Resolution:
    """Resolve around TensorFlow's `wheel`, again until no rival, stray or broken constraint is left."""
    declared = declared_requirements(wheel, resolver.python)
    and_cuda = declared_requirements(wheel, resolver.python, "and-cuda")
    base = (f"{spec.distribution} @ {wheel.as_uri()}", *cuda.wheel_requirements(spec, and_cuda))
    excludes = companions.other_tensorflows(spec)
    finder = NeedFinder(resolver.downloads.index, spec.tensorflow, resolver.python, date)
    while True:
        resolution = _Round(resolver, finder, spec, date, base, declared, excludes).resolve()
        losers = companions.losing_rivals(spec, declared, resolution.packages)
        strays = companions.strays(spec, resolution.packages)
        broken = broken_constraints(spec, resolution.packages, resolver.python)
        if not losers and not strays and not broken:
            return resolution
        excludes = (*excludes, *losers)
        # Naming a stray is enough to bring it to TensorFlow's minor.
        named = [name for name in strays if name not in losers]
        # A constraint on a package that is installed anyway is one of the project's pins, and gives way as they do.
        waiting = tuple(line for line in spec.constraints if line not in broken)
        spec = dataclasses.replace(
            spec, forced=(*spec.forced, *named), loose=(*spec.loose, *broken), constraints=waiting
        )


@dataclass(frozen=True)
class _Agreement:
    packages: list[Archive]
    loose: list[Need]
    """The project's requirements, as they were when they gave these packages."""


@dataclass
class _Round:
    """One resolution, in which the project's pins give way if they must."""

    resolver: Resolver
    finder: NeedFinder
    spec: EnvironmentSpec
    date: datetime.date | None
    base: tuple[str, ...]
    """TensorFlow's wheel, and NVIDIA's."""
    declared: Sequence[Requirement]
    """What TensorFlow's wheel asks for."""
    excludes: tuple[str, ...]
    notes: list[str] = field(default_factory=list)

    def resolve(self) -> Resolution:
        forced = [self.finder.need(line, forced=True) for line in self._applicable(self.spec.forced)]
        loose = self._loose_needs()
        try:
            agreement = _Agreement(self._attempt(forced, loose), loose)
        except Unresolved:
            if not loose:
                raise
            agreement = self._keep_pins_that_hold(forced, loose)
        locked = {package.name: package.version for package in agreement.packages}
        self._note_needs([*forced, *agreement.loose], locked)
        self._note_overrides(locked)
        return Resolution(agreement.packages, self.notes)

    def _applicable(self, lines: Iterable[str]) -> list[str]:
        return [line for line in lines if applies(Requirement(line), self.resolver.python)]

    def _note_needs(self, needs: Iterable[Need], locked: dict[str, str]) -> None:
        for need in needs:
            if need.note and need.name in locked:
                self.notes.append(need.note.replace("VERSION", locked[need.name]))

    def _note_overrides(self, locked: dict[str, str]) -> None:
        for requirement in self.declared:
            version = locked.get(name_of(requirement))
            if version and not requirement.specifier.contains(version, prereleases=True):
                asked = f"{requirement.name}{requirement.specifier}"
                self.notes.append(f"TensorFlow {self.spec.tensorflow} asks for {asked}; {version} overrides that.")

    def _loose_needs(self) -> list[Need]:
        needs = []
        for line in self._applicable(self.spec.loose):
            try:
                needs.append(self.finder.need(line))
            except Unresolved as reason:
                if loosened := self._give_up_pin(Requirement(line), reason):
                    needs.append(loosened)
        return needs

    def _give_up_pin(self, requirement: Requirement, reason: Unresolved) -> Need | None:
        """The same package at any version, or None if it has to be left out."""
        self.finder.index.refuse_during_outage(str(reason))
        shown = without_credentials(str(requirement))
        if self.spec.strict:
            raise PinRefused(f"{shown} cannot hold with TensorFlow {self.spec.tensorflow}: {reason}", reason.log)
        try:
            need = self.finder.need(unpinned(requirement))
        except Unresolved:
            self.notes.append(f"{shown} is left out: the index has nothing of it for Python {self.resolver.python}.")
            return None
        return dataclasses.replace(need, note=f"{shown} cannot hold in this environment, so VERSION is used.")

    def _keep_pins_that_hold(self, forced: list[Need], loose: list[Need]) -> _Agreement:
        """Start with no pins, then restore as many as will hold, by halves."""
        self._attempt(forced, [])  # If this fails, the project's requirements are not to blame.
        kept = [self._without_pin(need) for need in loose]
        packages = self._attempt(forced, kept)
        pinned_positions = [position for position, need in enumerate(loose) if need.is_pinned]
        groups = [pinned_positions]
        while groups:
            group = groups.pop()
            trial = kept.copy()
            for position in group:
                trial[position] = loose[position]
            try:
                packages = self._attempt(forced, trial)
                kept = trial
            except Unresolved as reason:
                if len(group) > 1:
                    middle = len(group) // 2
                    groups += [group[middle:], group[:middle]]  # The first half is popped first.
                elif loosened := self._give_up_pin(loose[group[0]].requirement, reason):
                    kept[group[0]] = loosened
        return _Agreement(packages, kept)

    def _without_pin(self, need: Need) -> Need:
        if not need.is_pinned:
            return need
        return self.finder.need(unpinned(need.requirement))

    def _attempt(self, forced: Sequence[Need], loose: Sequence[Need]) -> list[Archive]:
        """Try the strictest reading first: on the date; then with later dependencies; then with every override."""
        needs = [*forced, *loose]
        exact_pins = tuple(need.line for need in forced if is_exact(need.requirement))
        every_pin = tuple(need.line for need in forced if need.is_pinned)
        try:
            return self._resolve_allowing_later(needs, overrides=exact_pins)
        except Unresolved:
            if every_pin != exact_pins:
                with contextlib.suppress(Unresolved):  # The stricter reading's failure is the one to report.
                    return self._resolve_allowing_later(needs, overrides=every_pin)
            raise

    def _resolve_allowing_later(self, needs: Sequence[Need], overrides: tuple[str, ...]) -> list[Archive]:
        """A package from after the date brings what it needs from its own day. The rest keeps the date's versions."""
        request = self._request(needs, overrides)
        try:
            return self.resolver.resolve(request)
        except Unresolved:
            later_days = self._later_days(needs)
            if self.date is None or not later_days:
                raise
        last_day = max(self.date, *later_days) + datetime.timedelta(days=1)
        preferred = self._versions_on_the_date(request, needs)
        return self.resolver.resolve(dataclasses.replace(request, date=last_day, prefer=preferred))

    def _request(self, needs: Sequence[Need], overrides: tuple[str, ...]) -> Request:
        later = dict.fromkeys(cuda.undated_names(self.spec, self.base), ANY_DAY)
        for need in needs:
            if need.day:
                later[need.name] = need.day
        lines = [need.line for need in needs]
        return Request((*self.base, *lines), self.date, later, overrides, self.excludes)

    def _later_days(self, needs: Sequence[Need]) -> list[datetime.date]:
        """When each package from after the date came out. One that is given by its address has no known day."""
        days = []
        for need in needs:
            if need.requirement.url:
                days.append(ANY_DAY)
            elif need.day:
                uploads = self.finder.upload_days(need.requirement)
                if uploads:
                    days.append(min(uploads.values()))
        return days

    def _versions_on_the_date(self, request: Request, needs: Sequence[Need]) -> dict[str, str]:
        """What the lock would hold beside TensorFlow, without the packages from after the date."""
        timely = [need.line for need in needs if not need.day and not need.requirement.url]
        timely_request = dataclasses.replace(request, requirements=(*self.base, *timely), overrides=())
        packages = self.resolver.resolve(timely_request)
        return {package.name: package.version for package in packages if package.name != self.spec.distribution}
