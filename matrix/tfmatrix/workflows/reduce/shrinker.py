"""Running the passes within a budget, and keeping their state for a reduction that is resumed."""

import contextlib
import dataclasses
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tfmatrix.engine.evaluator import Evaluator
from tfmatrix.engine.workers import count_jobs
from tfmatrix.executors.candidates import CandidateRunner, Manner
from tfmatrix.executors.held_environment import HeldEnvironment
from tfmatrix.executors.working_files import WorkingFiles
from tfmatrix.model.kinds import Kind
from tfmatrix.model.plan import Cell
from tfmatrix.model.reduction import Candidate
from tfmatrix.shrinking.guards import Guard
from tfmatrix.util import units
from tfmatrix.util.errors import Cancelled
from tfmatrix.util.files import read_cached, write_json
from tfmatrix.workflows.budget import until
from tfmatrix.workflows.reduce.calibration import NotReducible, calibrate
from tfmatrix.workflows.reduce.first_sight import FirstSight
from tfmatrix.workflows.reduce.oracle import Demand, Oracle
from tfmatrix.workflows.reduce.own_check import with_a_check_again
from tfmatrix.workflows.reduce.passes import Passes
from tfmatrix.workflows.reduce.real_values import files_named_in
from tfmatrix.workflows.reduce.search import Progress
from tfmatrix.workflows.reduce.trials import Trials

BATCH_FOLDER = "batch"
NOT_OF_NUMBERS = (Kind.EXCEPTION, Kind.CRASH, Kind.HANG)
SECONDS_TO_IMPORT = 60
WAITING_PER_JOB = 3
"""A candidate that hangs mostly only waits, so more of those run at once."""


@dataclass(frozen=True)
class _Saved:
    source: str
    stands_alone: bool
    is_finished: bool = False


class Shrinker:
    def __init__(
        self, evaluator: Evaluator, sight: FirstSight, entry: str, layer: str, on_better: Callable[[Candidate], None]
    ) -> None:
        self._evaluator = evaluator
        self._sight = sight
        self._entry = entry
        self._layer = layer
        self._on_better = on_better
        self._folder = evaluator.run.folder.resolve()
        self._hold = contextlib.ExitStack()
        self._held = {cell.id: self._environment_of(cell) for cell in (sight.bad, sight.good) if cell}
        self.can_cut_the_network = self._held[sight.bad.id].backend.can_bind
        self.history: list[Candidate] = []
        """Each candidate that was the best in its time."""
        self.oracle: Oracle | None = None
        """It is there once the failure has been seen in a candidate. Its fields say what candidates are held to."""
        self.checks = 0

    def close(self) -> None:
        self._hold.close()

    def shrink(self, start: Candidate, deadline: float) -> bool:
        """Returns whether it ended before the deadline."""
        saved = read_cached(self._folder / "best.json", _Saved)
        with self._working(deadline) as (oracle, trials):
            start = calibrate(oracle, start, self._sight.failure, self._sight.rate)
            self.oracle = oracle
            self.history.append(start)
            if saved:
                files = files_named_in(saved.source, self._folder / BATCH_FOLDER)
                start = Candidate(saved.source, saved.stands_alone, files)
            self._take(start)
            if not (saved and saved.is_finished):
                self._run_passes(oracle, trials, start)
            self._save(self.history[-1], is_finished=True)
            return True
        if not self.history:
            raise NotReducible("--budget ran out before the first edit. Give it more time.")
        return False

    def shrink_again(self, start: Candidate, demand: Demand, deadline: float) -> bool:
        """Begin again from an earlier candidate, in fresh processes."""
        self._take(start)
        with self._working(deadline) as (oracle, trials):
            oracle.demand = demand
            oracle.manner = _in_fresh_processes(oracle.manner)
            self._run_passes(oracle, trials, start)
            return True
        return False

    def with_its_check(self, candidate: Candidate) -> Candidate:
        """A candidate that only shows a value gets a check against the good end's."""
        if not (self.oracle and self.oracle.shows_a_value):
            return candidate
        with self._working(math.inf) as (oracle, _):
            oracle.manner = _in_fresh_processes(oracle.manner)
            candidate = with_a_check_again(oracle, candidate)
        return candidate

    @contextlib.contextmanager
    def _working(self, deadline: float) -> Iterator[tuple[Oracle, Trials]]:
        """At the deadline, the block is left without an error."""
        evaluator = self._evaluator
        sight = self._sight
        plan = evaluator.plan
        width = count_jobs(plan)
        if sight.failure.kind == Kind.HANG and "blocked" in sight.failure.message:
            width *= WAITING_PER_JOB
        with contextlib.suppress(Cancelled), contextlib.ExitStack() as stack:
            context = stack.enter_context(until(evaluator.context, deadline))
            files = WorkingFiles(context, evaluator.run, plan)

            def runner(cell: Cell) -> CandidateRunner:
                made = CandidateRunner(context, plan, cell, self._held[cell.id], files, self._entry)
                return stack.enter_context(contextlib.closing(made))

            options = plan.matrix.options
            good = runner(sight.good) if sight.good else None
            manner = Manner(options.stall, options.timeout)
            bad = runner(sight.bad)
            oracle = Oracle(context, plan, bad, good, manner, sight.compares)
            if self.oracle:
                oracle = dataclasses.replace(self.oracle, context=context, bad=bad, good=good)
            trials = Trials(oracle.holds, width, self._folder / "candidates.txt")
            stack.callback(trials.close)
            stack.callback(context.stop.set)  # Candidates that still run must end before their pool can.
            try:
                yield oracle, trials
            finally:
                self.checks = trials.checks
        evaluator.context.stop.check()

    def _run_passes(self, oracle: Oracle, trials: Trials, start: Candidate) -> None:
        trials.standard = f"{oracle.demand} {oracle.manner.fresh} {oracle.shows_in_print} {oracle.causes}"
        events = self._evaluator.context.events
        with events.activity("Reducing", announce=False) as show:

            def lines() -> str:
                return units.plural(len(self.history[-1].source.splitlines()), "line")

            def on_better(candidate: Candidate) -> None:
                self._take(candidate)
                show(detail=f"to {lines()}, after {units.plural(trials.checks, 'candidate')}")

            def announce(title: str) -> None:
                events.notice(f"{lines()}. {title}.")

            guard = Guard(self.history[0].source, oracle.shows_a_value)
            progress = Progress(start, trials, guard, on_better)
            kind = self._sight.failure.kind
            is_any_nan = self._sight.good is None and kind == Kind.NAN
            passes = Passes(
                progress,
                oracle,
                self._folder / BATCH_FOLDER,
                announce,
                self._layer,
                may_change_formulas=not is_any_nan,
                may_generate_nan=self._sight.good is not None and kind in NOT_OF_NUMBERS and not oracle.causes,
            )
            passes.run()

    def _take(self, candidate: Candidate) -> None:
        self.history.append(candidate)
        self._save(candidate)
        self._on_better(candidate)

    def _save(self, candidate: Candidate, is_finished: bool = False) -> None:
        write_json(self._folder / "best.json", _Saved(candidate.source, candidate.stands_alone, is_finished))

    def _environment_of(self, cell: Cell) -> HeldEnvironment:
        spec = self._evaluator.plan.environments[cell.environment]
        return self._evaluator.environments.prepare(cell.environment, spec, self._hold, self._evaluator.run)


def _in_fresh_processes(manner: Manner) -> Manner:
    return dataclasses.replace(manner, fresh=True, timeout=manner.timeout + SECONDS_TO_IMPORT)
