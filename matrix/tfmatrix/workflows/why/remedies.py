"""Tries the switches on a failure, and narrows those that help to the smallest change."""

import dataclasses
from dataclasses import dataclass, field

from tfmatrix.model.attempt import Attempt
from tfmatrix.model.kinds import Kind
from tfmatrix.model.why import Workaround
from tfmatrix.report.commands import axis_flags
from tfmatrix.workflows.bisect.probe_runner import ProbeRunner
from tfmatrix.workflows.bisect.settings import Settings
from tfmatrix.workflows.bisect.subsets import smallest
from tfmatrix.workflows.bisect.tally import Tally
from tfmatrix.workflows.switching import Change, Subject
from tfmatrix.workflows.why.confirming import MOST_ATTEMPTS, confirmed
from tfmatrix.workflows.why.failure import Sighting

LEAST_AT_THE_BAD_END = 2
UNCHANGED = Change(())


@dataclass
class Remedies:
    runner: ProbeRunner
    bad: Settings
    failure: Sighting
    subject: Subject
    tried: list[Change] = field(default_factory=list)
    not_counted: dict[str, str] = field(default_factory=dict)

    def find(self) -> list[Workaround]:
        while self._tally(UNCHANGED).tries < LEAST_AT_THE_BAD_END:
            self.runner.probe(self.bad)
        single = [self._as_it_can_run(Change((switch,))) for switch in self.subject.switches()]
        helping = self._confirmed([narrow for change in single for narrow in self._narrowed(change)])
        helping = helping or self._confirmed(single) or self._confirmed(self._together())
        self.tried = [change for change in self.tried if change not in helping]
        return [self._workaround(change) for change in helping]

    @property
    def no_help(self) -> list[str]:
        failing = [change for change in self.tried if self._tally(change).failures]
        return [change.title for change in failing if change.title not in self.not_counted]

    def _settings(self, change: Change) -> Settings:
        return self.bad | change.settings(self.subject)

    def _tally(self, change: Change) -> Tally:
        return self.runner.tally(self._settings(change))

    def _try(self, change: Change) -> None:
        self.runner.probe(self._settings(change))

    def _passes(self, change: Change) -> bool:
        """Whether it has passed so far, in a way that counts. It is tried once if it has not been."""
        tally = self._tally(change)
        if not tally.tries and not tally.untestable:
            self.runner.evaluator.context.events.notice(f"Trying {change.title}.")
            self._try(change)
            tally = self._tally(change)
        if change not in self.tried:
            self.tried.append(change)
        objection = self._objection(change, tally)
        if objection:
            self.not_counted[change.title] = objection
        return not objection and not tally.failures

    def _objection(self, change: Change, tally: Tally) -> str:
        """Why its attempts say nothing of the switch, if they do not."""
        if tally.untestable:
            return tally.untestable.reason
        attempt = self.runner.attempts(self._settings(change))[0]
        only_forces_arguments = all(switch.forces for switch in change.switches)
        if only_forces_arguments and not self.runner.evaluator.run.timeline(attempt).last("forced"):
            return "The script made no call that this changes."
        if tally.failures:
            return ""
        return self._blindness(change, attempt)

    def _blindness(self, change: Change, attempt: Attempt) -> str:
        blinds = any(self.subject.mentions(switch.blinds) for switch in change.switches)
        if blinds and self.failure.fails_its_own_check:
            return "It passes, but the script may then be checking a result against itself."
        is_told_by_steps = self.failure.outcome.kind in (Kind.NAN, Kind.DIVERGED, Kind.FLAT, Kind.LEAK, Kind.STARVED)
        if is_told_by_steps and attempt.steps < (self.failure.outcome.step or 0):
            return "It passes, but the step at which the script failed was not seen."
        return ""

    def _as_it_can_run(self, change: Change) -> Change:
        """A switch that fails in a new way may need another Python."""
        (switch,) = change.switches
        self._passes(change)
        if not self._tally(change).untestable or switch.python in ("", self.subject.axes.get("python")):
            return change
        return dataclasses.replace(change, python=switch.python)

    def _narrowed(self, change: Change) -> list[Change]:
        """The parts of a switch that help by themselves, or else the switch."""
        if not self._passes(change):
            return []
        parts = [Change((part,)) for part in self.subject.switches(part_of=change.switches[0].name)]
        return list(filter(self._passes, parts)) or [change]

    def _together(self) -> list[Change]:
        """Two causes need two switches. The fewest that help together are found by leaving the others out."""
        switches = [switch for switch in self.subject.switches() if not switch.alone]
        switches = [switch for switch in switches if self._tally(Change((switch,))).failures]
        by_name = {switch.name: switch for switch in switches}

        def of(names: tuple[str, ...]) -> Change:
            return Change(tuple(by_name[name] for name in names))

        if len(switches) < 2 or not self._passes(of(tuple(by_name))):
            return []
        tried_before = list(self.tried)
        needed = smallest(list(by_name), lambda names: self._passes(of(names)))
        self.tried = tried_before
        return [of(needed)]

    def _confirmed(self, changes: list[Change]) -> list[Change]:
        candidates = list(filter(self._passes, changes))
        others = [UNCHANGED, *(change for change in self.tried if change not in candidates)]
        helping = confirmed(candidates, others, self._tally, self._try)
        for change in candidates:
            if change not in helping and self._passes(change):
                reason = f"It passed {MOST_ATTEMPTS} times, but the failure is too rare for that to show anything."
                self.not_counted[change.title] = reason
        return helping

    def _workaround(self, change: Change) -> Workaround:
        axes = {key: (value,) for key, value in change.settings(self.subject).items()}
        return Workaround(
            change=change.to_paste(self.subject),
            flags=tuple(axis_flags(axes)),
            attempts=self._tally(change).passes,
            title=change.title,
            cell=self.runner.cell(self._settings(change)).id,
        )
