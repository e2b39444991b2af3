"""A pytest suite over several processes: after a test hangs or crashes, pytest starts again on those that are left."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.judge import gpu, suites
from tfmatrix.judge.attempt import judge
from tfmatrix.judge.blame import explained
from tfmatrix.judge.imports import broken_import
from tfmatrix.judge.setting import Setting
from tfmatrix.model.attempt import Outcome, TestOutcome
from tfmatrix.model.kinds import Kind
from tfmatrix.model.observation import Observation
from tfmatrix.subjects.table import kind_of

ENDS_THE_PROCESS = (Kind.HANG, Kind.TIMEOUT, Kind.CRASH, Kind.OOM)
UNREACHED = Outcome("error", Kind.NOT_RUN, "pytest ended before this test.", Kind.NOT_RUN)


def runs_tests(first: Observation, setting: Setting) -> bool:
    """Whether an attempt's first process is pytest, and got as far as its tests."""
    if not kind_of(setting.scenario).has_tests or not first.timeline.last("collected"):
        return False
    return gpu.host_fault(first.telemetry) is None


@dataclass(frozen=True)
class SuiteResult:
    seen: Observation
    """The last process."""
    outcome: Outcome
    """What no test accounts for."""
    tests: tuple[TestOutcome, ...] = ()


class SuiteTally:
    def __init__(self, setting: Setting, folder: Path) -> None:
        self._setting = setting
        self._folder = folder
        self._processes: list[Observation] = []
        self._breakdown: Outcome | None = None
        self._newly_settled: list[TestOutcome] = []
        self._waiting: list[str] = []
        self.settled: dict[str, TestOutcome] = {}

    def add(self, place: str, seen: Observation) -> None:
        """Count one more process, whose files are in `place` inside the attempt's folder."""
        self._processes.append(seen)
        self._breakdown = gpu.host_fault(seen.telemetry) or broken_import(seen, self._setting)
        if self._breakdown:
            return
        tests, self._waiting = suites.judge_tests(seen, self._setting, self._folder / place)
        self._newly_settled = [test for test in tests if test.name not in self.settled]
        for test in self._newly_settled:
            self.settled[test.name] = dataclasses.replace(test, folder=place)

    @property
    def needs_restart(self) -> bool:
        if self._breakdown or not self._waiting or not self._newly_settled:
            return False
        # pytest may end early of its own accord, as it does with -x.
        last = self._processes[-1]
        stopped_itself = last.ending == "exit" and last.timeline.last("end") is not None
        return not stopped_itself

    def result(self) -> SuiteResult:
        last = self._processes[-1]
        if self._breakdown:
            raised = last.timeline.raised("import-failed")
            return SuiteResult(last, explained(self._breakdown, last, self._setting, raised))

        unreached = {name: TestOutcome(name, UNREACHED) for name in self._waiting}
        tests = tuple((self.settled | unreached).values())
        if self._tests_account_for_the_ending():
            outcome = suites.of_the_whole(last, self._setting, tests)
        else:
            outcome = judge(last, self._setting)
        seconds = sum(process.seconds for process in self._processes)
        return SuiteResult(dataclasses.replace(last, seconds=seconds), outcome, tests)

    def _tests_account_for_the_ending(self) -> bool:
        if self._processes[-1].ending in ("exit", "stopped"):
            return True
        return any(test.outcome.kind in ENDS_THE_PROCESS for test in self._newly_settled)
