"""The search along one axis, and the trial of a set of changes."""

from dataclasses import dataclass

from tfmatrix.model.attempt import Outcome
from tfmatrix.model.bisection import Culprit, TestedValue
from tfmatrix.model.events import Notice
from tfmatrix.workflows.bisect.lines import Line, Lines
from tfmatrix.workflows.bisect.prober import ProbeRunner, Settings
from tfmatrix.workflows.bisect.search import Answer, Conclusion, Search, Seen, Tally, Untestable, attempts_to_clear

UNBUILT_COST, PATCH_COST = 1.5, 3.0
UNSET = "(unset)"
SEVERAL = "settings"


def changed(base: Settings, key: str, value: str) -> Settings:
    return {name: each for name, each in (base | {key: value}).items() if each != UNSET}


@dataclass(frozen=True)
class Boundary:
    key: str
    base: Settings
    line: Line
    tallies: list[Tally]
    answer: Answer

    @property
    def is_answer(self) -> bool:
        return self.answer.outcome in ("found", "range")

    @property
    def good(self) -> Settings:
        return changed(self.base, self.key, self.line.values[self.answer.good])

    @property
    def bad(self) -> Settings:
        return changed(self.base, self.key, self.line.values[self.answer.bad])

    @property
    def culprit(self) -> Culprit:
        values, answer = self.line.values, self.answer
        good, bad = values[answer.good], values[answer.bad]
        untested = tuple(values[position] for position in answer.untested)
        return Culprit(self.key, good, bad, untested, tuple(self.line.yanked_between(good, bad)))

    @property
    def first_failure(self) -> str | None:
        for position in self.answer.untested if self.is_answer else ():
            if (untestable := self.tallies[position].untestable) and untestable.other_failure:
                return self.line.values[position]
        return None

    @property
    def evidence(self) -> list[TestedValue]:
        """Every value that ran, and those that could not where that matters: in the gap, and at the ends."""
        telling = {0, len(self.tallies) - 1, *(self.answer.untested if self.is_answer else ())}
        found = []
        for position, (value, tally) in enumerate(zip(self.line.values, self.tallies, strict=True)):
            untestable = tally.untestable
            if tally.attempts or (untestable and (position in telling or untestable.other_failure)):
                reason = untestable.reason if untestable else ""
                found.append(TestedValue(self.key, value, tally.failures, tally.attempts, reason))
        return found


@dataclass
class Searcher:
    prober: ProbeRunner
    lines: Lines
    confidence: float
    least_at_ends: int
    rate: float = 1
    """The failure's rate, as last estimated."""
    _steps: int = 0

    def along(self, base: Settings, key: str, good: str, bad: str) -> Boundary:
        line = self.lines.between(key, good, bad)
        points = [changed(base, key, value) for value in line.values]
        return self._search(base, key, line, points, [f"{key}={value}" for value in line.values])

    def across(self, good: Settings, bad: Settings, labels: list[str]) -> Boundary:
        """Two ends that differ in several settings, with nothing between them."""
        return self._search({}, SEVERAL, Line(labels), [good, bad], labels)

    def gathered(self, base: Settings, key: str, values: list[str], outcome: Conclusion) -> Boundary:
        """What is known of some values, for an answer that no search gave."""
        tallies = [self.prober.tally(changed(base, key, value)) for value in values]
        outcome = "untestable-end" if tallies[-1].untestable else outcome
        return Boundary(key, base, Line(values), tallies, Answer(outcome, 0, len(values) - 1))

    def _search(self, base: Settings, key: str, line: Line, points: list[Settings], labels: list[str]) -> Boundary:
        # The bad end comes first, since its failure is the one that the others are held against.
        tallies = [self.prober.tally(point) for point in reversed(points)][::-1]
        built: dict[int, bool] = {}

        def cost(position: int) -> float:
            if position not in built:
                built[position] = self.prober.is_built(points[position])
            return (1 if built[position] else UNBUILT_COST) * (1 if line.is_landmark(position) else PATCH_COST)

        search = Search(tallies, self.confidence, self.least_at_ends, line.prior, cost)

        def probe(position: int) -> Seen:
            checked = tallies[-1].failures and tallies[0].attempts
            left = f"about {search.steps_left} more" if checked else "checking the ends"
            return self.try_once(points[position], labels[position], left)

        boundary = Boundary(key, base, line, tallies, search.run(probe))
        if boundary.is_answer:
            self.rate = boundary.answer.rate
        return boundary

    def fails(self, settings: Settings, label: str) -> bool | None:
        """Whether these settings show the failure, trying as often as its rate demands. None if they cannot say."""
        tally = self.prober.tally(settings)
        while not (tally.failures or tally.untestable) and tally.passes < attempts_to_clear(self.rate, self.confidence):
            tally.add(self.try_once(settings, label))
        return None if tally.untestable else bool(tally.failures)

    def try_once(self, settings: Settings, label: str, left: str = "") -> Seen:
        seen, outcome = self.prober.probe(settings)
        self._steps += 1
        line = f"Step {self._steps}: {label}: {_said(seen, outcome)}"
        self.prober.evaluator.context.events.emit(Notice(f"{line} ({left})" if left else line))
        return seen


def _said(seen: Seen, outcome: Outcome) -> str:
    if isinstance(seen, Untestable):
        return f"untested, {seen.reason[:140]}"
    return f"bad, {outcome.kind}" if seen else "good"
