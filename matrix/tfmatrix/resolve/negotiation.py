"""Reconciling what the user asked for with TensorFlow's own requirements and the date."""

import dataclasses
import datetime
from collections.abc import Sequence
from dataclasses import dataclass, field

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from tfmatrix.model.lock import Archive
from tfmatrix.model.plan import EnvironmentSpec
from tfmatrix.resolve.cuda import undated_names
from tfmatrix.resolve.resolver import Request, Resolver, Unresolved
from tfmatrix.sources.settings import without_credentials
from tfmatrix.util import versions
from tfmatrix.util.resources import table

ANY_DAY = datetime.date(2999, 1, 1)


class PinRefused(Unresolved):
    """A requirement cannot hold, and the user asked for no loosening."""


@dataclass(frozen=True)
class Need:
    """A requirement made ready for uv."""

    requirement: Requirement
    day: datetime.date | None = None
    """The day by which a release satisfied it, if that is after the lock's date."""
    note: str = ""

    @property
    def name(self) -> str:
        return canonicalize_name(self.requirement.name)


@dataclass
class Negotiation:
    resolver: Resolver
    wanted: EnvironmentSpec
    date: datetime.date | None
    base: tuple[str, ...]
    """TensorFlow's wheel, and NVIDIA's."""
    declared: Sequence[Requirement]
    excludes: tuple[str, ...]
    notes: list[str] = field(default_factory=list)

    def resolve(self) -> list[Archive]:
        forced = [self._need(line, firm=True) for line in self.wanted.forced if self._applies(line)]
        loose = [need for line in self.wanted.loose if self._applies(line) and (need := self._loose(line))]
        try:
            archives = self._attempt(forced, loose)
        except Unresolved:
            if not loose:
                raise
            archives, loose = self._loosen(forced, loose)
        locked = {archive.name: archive.version for archive in archives}
        for need in (*forced, *loose):
            if need.note and need.name in locked:
                self.notes.append(need.note.replace("VERSION", locked[need.name]))
        for declared in self.declared:
            version = locked.get(canonicalize_name(declared.name))
            if version and not declared.specifier.contains(version, prereleases=True):
                asks = f"{declared.name}{declared.specifier}"
                self.notes.append(f"TensorFlow {self.wanted.tensorflow} asks for {asks}; {version} overrides that.")
        return archives

    def _applies(self, line: str) -> bool:
        marker, python = Requirement(line).marker, self.resolver.python
        return not marker or marker.evaluate({"python_version": python, "python_full_version": f"{python}.99"})

    def _need(self, line: str, firm: bool = False) -> Need:
        wanted = Requirement(line)
        wanted.marker = None
        if wanted.url:
            return Need(wanted)
        if canonicalize_name(wanted.name) in table("packages")["tied"] and not (firm and wanted.specifier):
            return self._tied(wanted, firm)
        days = self._days(wanted)
        if not days:
            raise Unresolved(f"{wanted} has no release that installs on Python {self.resolver.python}.")
        if self.date is None or min(days.values()) <= self.date:
            return Need(wanted)
        note = f"Nothing satisfied {wanted} on {self.date}, so its earliest release that does, VERSION, is used."
        return Need(wanted, days[min(days)], "" if _is_exact(wanted) else note)

    def _days(self, wanted: Requirement) -> dict[Version, datetime.date]:
        """When each release that satisfies a requirement became installable on this Python."""
        project = self.resolver.downloads.index.project(wanted.name)
        usable = (version for version in project.releases if _is_exact(wanted) or version not in project.yanked)
        files = {v: project.installable(v, self.resolver.python) for v in wanted.specifier.filter(usable)}
        return {v: datetime.date.fromisoformat(file.uploaded or "2000-01-01") for v, file in files.items() if file}

    def _tied(self, wanted: Requirement, firm: bool) -> Need:
        """A package that goes with one TensorFlow minor takes that minor, whenever it was published."""
        tensorflow, name = self.wanted.tensorflow, canonicalize_name(wanted.name)
        minor, nightly = versions.minor(tensorflow), versions.nightly_date(tensorflow)
        same_minor = self._days(Requirement(f"{name}=={minor}.*"))
        if not firm and same_minor and not any(wanted.specifier.filter(same_minor)):
            raise Unresolved(f"{wanted} does not go with TensorFlow {minor}.")
        if not firm and _is_exact(wanted) and same_minor:
            return Need(wanted, ANY_DAY)
        twin = table("packages")["tied"][name]
        if nightly and (builds := self._days(Requirement(f"{twin}>={minor}.0.dev0,<{minor}.99"))):
            version = max((v for v, day in builds.items() if day <= nightly), default=min(builds))
            return Need(Requirement(f"{twin}=={version}"), ANY_DAY)
        if same_minor:
            in_time = (v for v, day in same_minor.items() if self.date is None or day <= self.date)
            return Need(Requirement(f"{name}=={max(in_time, default=min(same_minor))}"), ANY_DAY)
        older = self._days(Requirement(f"{name}<{minor}"))
        if not older:
            raise Unresolved(f"{name} has no release for TensorFlow {minor} on Python {self.resolver.python}.")
        note = f"{name} has no release for TensorFlow {minor}, so VERSION is used."
        return Need(Requirement(f"{name}=={max(older)}"), ANY_DAY, note)

    def _loose(self, line: str) -> Need | None:
        try:
            return self._need(line)
        except Unresolved as reason:
            return self._loosened(Requirement(line), reason)

    def _loosened(self, wanted: Requirement, reason: Unresolved) -> Need | None:
        shown = without_credentials(str(wanted))
        if self.wanted.strict:
            raise PinRefused(f"{shown} cannot hold with TensorFlow {self.wanted.tensorflow}: {reason}", reason.log)
        bare = Requirement(str(wanted))
        bare.specifier = SpecifierSet()
        try:
            need = self._need(str(bare))
        except Unresolved:
            self.notes.append(f"{shown} is left out: the index has nothing of it for Python {self.resolver.python}.")
            return None
        return dataclasses.replace(need, note=f"{shown} cannot hold in this environment, so VERSION is used.")

    def _loosen(self, forced: list[Need], loose: list[Need]) -> tuple[list[Archive], list[Need]]:
        """Start with no pins, then restore as many as will hold, by halves."""
        self._attempt(forced, [])
        current = {n: self._without_pin(need) for n, need in enumerate(loose)}
        archives = self._attempt(forced, list(current.values()))
        groups = [[n for n, need in enumerate(loose) if need.requirement.specifier]]
        while groups:
            group = groups.pop()
            trial = current | {n: loose[n] for n in group}
            try:
                archives, current = self._attempt(forced, list(trial.values())), trial
            except Unresolved as reason:
                if len(group) > 1:
                    groups += [group[len(group) // 2 :], group[: len(group) // 2]]
                elif need := self._loosened(loose[group[0]].requirement, reason):
                    current[group[0]] = need
        return archives, list(current.values())

    def _without_pin(self, need: Need) -> Need:
        bare = Requirement(str(need.requirement))
        bare.specifier = SpecifierSet()
        return self._need(str(bare)) if need.requirement.specifier else need

    def _attempt(self, forced: Sequence[Need], loose: Sequence[Need]) -> list[Archive]:
        """Try the strictest reading first: on the date; then with later dependencies; then with every override."""
        needs = (*forced, *loose)
        request = Request(
            requirements=(*self.base, *(str(need.requirement) for need in needs)),
            date=self.date,
            later=dict.fromkeys(undated_names(self.wanted, self.base), ANY_DAY)
            | {n.name: n.day for n in needs if n.day},
            overrides=tuple(str(need.requirement) for need in forced if _is_exact(need.requirement)),
            excludes=self.excludes,
        )
        ranged = tuple(str(need.requirement) for need in forced if need.requirement.specifier)
        readings = [request] + ([dataclasses.replace(request, overrides=ranged)] if ranged != request.overrides else [])
        failure = None
        for reading in readings:
            try:
                return self._with_later_dependencies(reading, needs)
            except Unresolved as error:
                failure = failure or error
        assert failure
        raise failure

    def _with_later_dependencies(self, request: Request, needs: Sequence[Need]) -> list[Archive]:
        """A package from after the date brings what it needs from its own day. The rest keeps the date's versions."""
        try:
            return self.resolver.resolve(request)
        except Unresolved:
            days = [min(found.values()) for n in needs if n.day and (found := self._days(n.requirement))]
            days += [ANY_DAY for need in needs if need.requirement.url]
            if self.date is None or not days:
                raise
        timely = (str(need.requirement) for need in needs if not (need.day or need.requirement.url))
        dated = self.resolver.resolve(dataclasses.replace(request, requirements=(*self.base, *timely), overrides=()))
        prefer = {archive.name: archive.version for archive in dated if archive.name != self.wanted.distribution}
        day = max(max(days), self.date) + datetime.timedelta(days=1)
        return self.resolver.resolve(dataclasses.replace(request, date=day, prefer=prefer))


def _is_exact(requirement: Requirement) -> bool:
    return any(each.operator in ("==", "===") and "*" not in each.version for each in requirement.specifier)
