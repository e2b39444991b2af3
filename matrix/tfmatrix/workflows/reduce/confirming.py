"""Running a reduced script as an ordinary run of fresh processes, which can then be bundled."""

import dataclasses
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.engine import runs
from tfmatrix.engine.evaluator import Evaluator
from tfmatrix.model.attempt import Outcome
from tfmatrix.model.reduction import Candidate
from tfmatrix.report.files import write_run_reports
from tfmatrix.store.run import Run
from tfmatrix.subjects.kinds.script import Script
from tfmatrix.util.files import remove_tree, sha256_of, write_atomic
from tfmatrix.workflows.bisect.failures import Follower
from tfmatrix.workflows.bisect.planner import Planner
from tfmatrix.workflows.bisect.probe_runner import ProbeRunner
from tfmatrix.workflows.bisect.settings import Settings
from tfmatrix.workflows.reduce.oracle import Demand
from tfmatrix.workflows.why.driver import Inquiry

SCRIPT = "repro.py"
CONFIRMED = "confirmed"
"""The name of that run's folder, inside the reduction's own."""
ATTEMPTS = 2


@dataclass(frozen=True)
class Confirmation:
    failures: tuple[Outcome, ...]
    attempts: int
    holds: bool
    script: Candidate


@dataclass(frozen=True)
class Confirmer:
    inquiry: Inquiry
    run: Run
    """The reduction's own, which has the locks."""
    is_the_failure: Callable[[Outcome], bool]
    can_cut_the_network: bool

    def confirm(self, candidate: Candidate, demand: Demand) -> Confirmation:
        planner = self._planner_for(candidate)
        folder = self.run.folder / CONFIRMED
        remove_tree(folder)
        with runs.opened(planner.index, planner.plan(self.inquiry.bad), folder) as evaluator:
            for key in self.run.plan().environments:
                if lock := self.run.lock(key):
                    evaluator.run.save_lock(key, lock)
            try:
                return self._attempts(planner, evaluator, candidate, demand)
            finally:
                write_run_reports(evaluator.run)

    def _attempts(self, planner: Planner, evaluator: Evaluator, candidate: Candidate, demand: Demand) -> Confirmation:
        good = self.inquiry.good
        bad = self.inquiry.bad
        runner = ProbeRunner(planner, evaluator, Follower(), bad)
        runner.reference = good
        attempts = max(ATTEMPTS, demand.tries)
        ends = [end for end in (good, bad) if end]
        evaluator.evaluate([runner.add_to_plan(end) for end in ends], attempts)

        def outcomes(end: Settings) -> list[Outcome]:
            return [runner.outcome(runner.cell(end), attempt) for attempt in runner.attempts(end)]

        failures = tuple(filter(self.is_the_failure, outcomes(bad)))
        needed = attempts if demand.failures == demand.tries else 1
        good_passes = not good or all(outcome.status == "pass" for outcome in outcomes(good))
        return Confirmation(failures, attempts, good_passes and len(failures) >= needed, candidate)

    def _planner_for(self, candidate: Candidate) -> Planner:
        planner = self.inquiry.planner
        original = self.run.plan().scenarios[planner.cell(self.inquiry.bad).scenario]
        folder = self.run.folder.resolve() / "script"
        remove_tree(folder)
        write_atomic(folder / SCRIPT, candidate.source)
        for file in candidate.files:
            shutil.copyfile(file, folder / file.name)
        scenario = dataclasses.replace(
            original,
            name=Path(SCRIPT).stem,
            kind=Script.name,
            entry=SCRIPT,
            folder=str(folder),
            sources={SCRIPT: sha256_of(folder / SCRIPT)},
            bundled=False,
            in_project=False,
        )
        options = planner.matrix.options
        data = tuple(mount.removesuffix(":rw") for mount in options.data)
        network = options.network and not self.can_cut_the_network
        options = dataclasses.replace(
            options, args=(), module=None, project=None, repeat=1, warm=False, data=data, network=network
        )
        if candidate.stands_alone:
            options = dataclasses.replace(options, data=(), setup=None)
        else:
            options = dataclasses.replace(options, data=(*_project_as_data(Path(original.folder)), *data))
        matrix = dataclasses.replace(planner.matrix, name="", scenarios=(SCRIPT,), options=options, confined=True)
        return dataclasses.replace(planner.with_matrix(matrix), scenarios={SCRIPT: scenario})


def _project_as_data(project: Path) -> list[str]:
    """A script that still reads the project's files finds them beside itself."""
    entries = [entry for entry in sorted(project.iterdir()) if entry.exists() and ":" not in str(entry)]
    return [f"{entry}:{entry.name}:ro" for entry in entries if entry.name != SCRIPT and not entry.name.startswith(".")]
