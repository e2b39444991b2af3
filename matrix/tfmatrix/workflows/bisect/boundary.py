"""What the search along one axis found, in terms of that axis's values."""

from dataclasses import dataclass

from tfmatrix.model.bisection import Culprit, TestedValue
from tfmatrix.workflows.bisect.lines import Line
from tfmatrix.workflows.bisect.search import Answer
from tfmatrix.workflows.bisect.settings import Settings, with_value
from tfmatrix.workflows.bisect.tally import Tally

SEVERAL = "settings"
"""Stands for the axis when two ends that differ in several settings are tried as they are."""


@dataclass(frozen=True)
class Boundary:
    key: str
    base: Settings
    """The settings that were held still."""
    line: Line
    tallies: list[Tally]
    """One for each of the line's values."""
    answer: Answer

    @property
    def is_answer(self) -> bool:
        return self.answer.outcome in ("found", "range")

    @property
    def good(self) -> Settings:
        return with_value(self.base, self.key, self.line.values[self.answer.good])

    @property
    def bad(self) -> Settings:
        return with_value(self.base, self.key, self.line.values[self.answer.bad])

    @property
    def culprit(self) -> Culprit:
        values = self.line.values
        good = values[self.answer.good]
        bad = values[self.answer.bad]
        untested = tuple(values[position] for position in self.answer.untested)
        yanked = tuple(self.line.yanked_between(good, bad))
        return Culprit(self.key, good, bad, untested, yanked)

    @property
    def first_failure(self) -> str | None:
        """The first value in the gap that fails in another way."""
        for position in self._gap:
            if self.tallies[position].other_failure:
                return self.line.values[position]
        return None

    @property
    def evidence(self) -> list[TestedValue]:
        """Every value that ran, and those that could not where that matters: in the gap, and at the ends."""
        telling = {0, len(self.tallies) - 1, *self._gap}
        rows = []
        for position, tally in enumerate(self.tallies):
            has_run = tally.attempts or tally.other_failure
            is_missed = tally.untestable and position in telling
            if has_run or is_missed:
                rows.append(self._tested_value(position))
        return rows

    @property
    def _gap(self) -> range:
        """The positions between the two sides of the boundary, which are none if no boundary was found."""
        if not self.is_answer:
            return range(0)
        return self.answer.untested

    def _tested_value(self, position: int) -> TestedValue:
        tally = self.tallies[position]
        reason = ""
        if tally.untestable:
            reason = tally.untestable.reason
        return TestedValue(self.key, self.line.values[position], tally.failures, tally.attempts, reason)
