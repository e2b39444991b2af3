"""Runs the search along one axis with real probes, and says what each step showed."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

from tfmatrix.model.events import Notice
from tfmatrix.workflows.bisect.boundary import SEVERAL, Boundary
from tfmatrix.workflows.bisect.lines import Line, Lines
from tfmatrix.workflows.bisect.probe_runner import Probe, ProbeRunner
from tfmatrix.workflows.bisect.search import Answer, Conclusion, Search, attempts_to_clear
from tfmatrix.workflows.bisect.settings import Settings, with_value
from tfmatrix.workflows.bisect.tally import Seen, Tally, Untestable

UNBUILT_COST = 1.5
"""How much more a probe costs when its environment must be built first."""
PATCH_COST = 3.0
"""How much more a probe costs when it is not the newest patch of its minor, so that minors are searched first."""
LONGEST_REASON = 140


@dataclass
class Searcher:
    runner: ProbeRunner
    lines: Lines
    confidence: float
    least_at_ends: int
    rate: float = 1
    """The failure's rate, as last estimated."""
    _steps: int = 0

    def along(self, base: Settings, key: str, good: str, bad: str) -> Boundary:
        """Search the values of one axis, with the other settings as `base` has them."""
        line = self.lines.between(key, good, bad)
        points = [with_value(base, key, value) for value in line.values]
        labels = [f"{key}={value}" for value in line.values]
        return self._search(base, key, line, points, labels)

    def among(self, base: Settings, key: str, values: list[str], prepare: Callable[[str], None]) -> Boundary:
        """Search these values, from the good end to the bad. Each is prepared just before it is tried."""
        points = [with_value(base, key, value) for value in values]
        return self._search(base, key, Line(values), points, values, prepare)

    def across(self, good: Settings, bad: Settings, labels: list[str]) -> Boundary:
        """Try two ends that differ in several settings, with nothing between them."""
        return self._search({}, SEVERAL, Line(labels), [good, bad], labels)

    def gathered(self, base: Settings, key: str, values: list[str], outcome: Conclusion) -> Boundary:
        """What is known of some values, for an answer that no search gave."""
        tallies = [self.runner.tally(with_value(base, key, value)) for value in values]
        if tallies[-1].untestable:
            outcome = "untestable-end"
        answer = Answer(outcome, good=0, bad=len(values) - 1)
        return Boundary(key, base, Line(values), tallies, answer)

    def fails(self, settings: Settings, label: str) -> bool | None:
        """Whether these settings show the failure, trying as often as its rate demands. None if they cannot say."""
        tally = self.try_until_clear(settings, label, self.rate)
        if tally.untestable:
            return None
        return tally.failures > 0

    def try_until_clear(self, settings: Settings, label: str, rate: float, progress: str = "") -> Tally:
        """Try until the settings fail, prove untestable, or pass too often for a failure of this rate to hide."""
        tally = self.runner.tally(settings)
        while not (tally.failures or tally.untestable):
            if tally.passes >= attempts_to_clear(rate, self.confidence):
                break
            tally.add(self.try_once(settings, label, progress))
        return tally

    def try_once(self, settings: Settings, label: str, progress: str = "") -> Seen:
        probe = self.runner.probe(settings)
        self._steps += 1
        text = f"Step {self._steps}: {label}: {_in_words(probe)}"
        if progress:
            text += f" ({progress})"
        self.runner.evaluator.context.events.emit(Notice(text))
        return probe.seen

    def _search(
        self,
        base: Settings,
        key: str,
        line: Line,
        points: list[Settings],
        labels: list[str],
        prepare: Callable[[str], None] | None = None,
    ) -> Boundary:
        # The bad end is read first, since its failure is the one that the others are held against.
        tallies = [self.runner.tally(point) for point in reversed(points)]
        tallies.reverse()

        @functools.cache
        def cost(position: int) -> float:
            return self._cost(points[position], line.is_landmark(position))

        search = Search(tallies, self.confidence, self.least_at_ends, line.prior, cost)

        def probe(position: int) -> Seen:
            if prepare:
                prepare(line.values[position])
            else:
                outlook = search.outlook(position)
                sure = [points[later] for later in outlook.sure]
                self.runner.expect(points[position], sure, [points[later] for later in outlook.possible])
            return self.try_once(points[position], labels[position], _progress(search))

        boundary = Boundary(key, base, line, tallies, search.run(probe))
        if boundary.is_answer:
            self.rate = boundary.answer.rate
        return boundary

    def _cost(self, settings: Settings, is_landmark: bool) -> float:
        cost = 1.0
        if not self.runner.is_built(settings):
            cost *= UNBUILT_COST
        if not is_landmark:
            cost *= PATCH_COST
        return cost


def _progress(search: Search) -> str:
    good_end = search.tallies[0]
    bad_end = search.tallies[-1]
    if good_end.attempts and bad_end.failures:
        return f"about {search.steps_left} more"
    return "checking the ends"


def _in_words(probe: Probe) -> str:
    if isinstance(probe.seen, Untestable):
        return f"untested, {probe.seen.reason[:LONGEST_REASON]}"
    if probe.seen:
        return f"bad, {probe.outcome.kind}"
    return "good"
