"""A whole reduction: see the failure, shrink the script within the budget, and confirm what is left."""

import contextlib
import dataclasses
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.engine import runs
from tfmatrix.engine.evaluator import Evaluator
from tfmatrix.model.attempt import Outcome
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.model.reduction import Candidate, Reduction
from tfmatrix.report.files import write_run_reports
from tfmatrix.shrinking import beginning
from tfmatrix.shrinking.formatting import formatted
from tfmatrix.store import formats
from tfmatrix.store.run import Run
from tfmatrix.util.errors import Cancelled
from tfmatrix.util.files import write_atomic
from tfmatrix.workflows.reduce import wording
from tfmatrix.workflows.reduce.calibration import NotReducible
from tfmatrix.workflows.reduce.confirming import CONFIRMED, Confirmation, Confirmer
from tfmatrix.workflows.reduce.first_sight import FirstSight, first_sight
from tfmatrix.workflows.reduce.oracle import Demand
from tfmatrix.workflows.reduce.shrinker import Shrinker
from tfmatrix.workflows.resuming import how_to_resume
from tfmatrix.workflows.why.driver import Inquiry

ANSWER_FILE = "reduce.json"
STRICT = Demand(failures=3, tries=3)
UNCONFIRMED = (
    "It was interrupted, so this is the best so far, and no fresh process has run it. Read it before you do."
    " --resume goes on."
)
OUT_OF_TIME = "--budget ran out, so it may get shorter still. --resume goes on."
BY_ITS_VERDICT_ALONE = "Without --good, any NaN counts as this one. Check that no line which prevents a NaN has gone."
NOT_IN_PRINT = "Plain Python does not print this difference. It shows under `tfmatrix run --compare`."
BY_ANY_DIFFERENCE = (
    "The script's first two steps show no cause, so any difference counted. Run `why` on both scripts to compare them."
)
CHECKS_THE_GOOD_ENDS_VALUE = "In place of your script's reference, it checks the value that the good end gives."
Confirm = Callable[[Candidate, Demand], Confirmation]


@dataclass(frozen=True)
class Order:
    inquiry: Inquiry
    to: Path | None
    """Without it, the script goes into the run's folder."""
    budget: float
    layer: str = ""
    """The layer that `why` found."""


def reduce(order: Order, out: Path | None) -> tuple[Run, Reduction]:
    """An interruption gives the best script so far, or raises Cancelled if there is none yet."""
    inquiry = order.inquiry
    planner = inquiry.planner
    with runs.opened(planner.index, planner.plan(inquiry.bad), out, inquiry.earlier) as evaluator:
        run = evaluator.run
        for key, lock in inquiry.locks.items():
            run.save_lock(key, lock)
        if run.folder != out:
            evaluator.context.events.notice(how_to_resume(run.folder))
        try:
            answer = _Reducing(order, evaluator).answer()
            formats.REDUCTION.write(run.folder / ANSWER_FILE, answer)
            write_atomic(run.folder / "reduce.txt", answer.text + "\n")
        finally:
            write_run_reports(run)
    return run, answer


class _Reducing:
    def __init__(self, order: Order, evaluator: Evaluator) -> None:
        self._order = order
        self._evaluator = evaluator
        self._run = evaluator.run
        self._began = time.monotonic()
        self._to = order.to or self._run.folder / "repro.py"
        inquiry = order.inquiry
        self._bad = inquiry.planner.cell(inquiry.bad)
        self._good = inquiry.planner.cell(inquiry.good) if inquiry.good else None
        self._answer = Reduction(scenario=self._bad.scenario, good=inquiry.good, bad=inquiry.bad)
        self._best: Candidate | None = None
        self._confirmed: Candidate | None = None

    def answer(self) -> Reduction:
        scenario = self._evaluator.plan.scenarios[self._bad.scenario]
        scripts = self._run.script_folder(scenario)
        entry = beginning.entry_file(scenario, scripts)
        sources = beginning.sources_of(scenario, scripts)
        start = Candidate(beginning.one_file(entry, sources, self._evaluator.plan.matrix.options.args))
        self._update(lines_before=beginning.count_lines(sources))
        try:
            sight = first_sight(self._order.inquiry, self._evaluator)
            self._update(kind=sight.failure.kind, failure=sight.failure.message)
            self._shrink(sight, start, entry)
        except (NotReducible, CellError) as reason:
            self._note(str(reason))
        except Cancelled:
            if self._best is None:
                raise
            self._note(UNCONFIRMED)
        self._update(seconds=round(time.monotonic() - self._began, 1))
        source = ""
        if self._best:
            source = self._publish(self._confirmed or self._finished(self._best))
        return dataclasses.replace(self._answer, text=wording.in_words(self._answer, source, self._bad))

    def _shrink(self, sight: FirstSight, start: Candidate, entry: str) -> None:
        deadline = self._began + self._order.budget
        shrinker = Shrinker(self._evaluator, sight, entry, self._order.layer, self._on_better)
        with contextlib.closing(shrinker):
            try:
                is_finished = shrinker.shrink(start, deadline)
                oracle = shrinker.oracle
                assert oracle
                confirm = self._way_to_confirm(shrinker, sight.failure, oracle.shows_a_value)
                confirmation = confirm(shrinker.history[-1], oracle.demand)
                if not confirmation.holds:
                    demand = STRICT if oracle.demand == Demand() else oracle.demand
                    is_finished, confirmation = self._recover(confirm, shrinker, demand, deadline)
            finally:
                self._update(checks=shrinker.checks)
        self._confirmed = confirmation.script
        failure = confirmation.failures[0]
        rate = len(confirmation.failures) / confirmation.attempts
        self._update(outcome="reduced", is_finished=is_finished, failure=failure.message, rate=rate)
        self._update(run=str(self._run.folder / CONFIRMED), is_printed=oracle.shows_in_print)
        self._note(self._what_was_confirmed(confirmation))
        if not is_finished:
            self._note(OUT_OF_TIME)
        if self._good is None and failure.kind == Kind.NAN:
            self._note(BY_ITS_VERDICT_ALONE)
        if sight.compares and not oracle.shows_in_print:
            self._note(NOT_IN_PRINT)
        if sight.compares and not oracle.causes:
            self._note(BY_ANY_DIFFERENCE)
        if oracle.shows_a_value:
            self._note(CHECKS_THE_GOOD_ENDS_VALUE)

    def _way_to_confirm(self, shrinker: Shrinker, failure: Outcome, has_a_new_check: bool) -> Confirm:
        def is_the_failure(outcome: Outcome) -> bool:
            if has_a_new_check:
                return outcome.raised == "AssertionError"
            return outcome.signature == failure.signature

        confirmer = Confirmer(self._order.inquiry, self._run, is_the_failure, shrinker.can_cut_the_network)

        def confirm(candidate: Candidate, demand: Demand) -> Confirmation:
            with self._evaluator.context.events.activity("Confirming in fresh processes"):
                return confirmer.confirm(self._finished(shrinker.with_its_check(candidate)), demand)

        return confirm

    def _recover(
        self, confirm: Confirm, shrinker: Shrinker, demand: Demand, deadline: float
    ) -> tuple[bool, Confirmation]:
        """An edit made the failure rarer, or true of forks alone. Go back to before it, and ask more of candidates."""
        self._evaluator.context.events.notice("Fresh processes do not confirm that, so it goes back.")
        sound = self._last_that(lambda candidate: confirm(candidate, demand).holds, shrinker.history)
        is_finished = shrinker.shrink_again(sound, demand, deadline)
        for candidate in (shrinker.history[-1], sound):
            confirmation = confirm(candidate, demand)
            if confirmation.holds:
                return is_finished, confirmation
        self._best = None
        self._to.unlink(missing_ok=True)
        self._update(outcome="none", script=None, lines_after=0)
        raise NotReducible("No candidate failed reliably in fresh processes. If it is flaky, give --repeat 20.")

    @staticmethod
    def _last_that(holds: Callable[[Candidate], bool], history: list[Candidate]) -> Candidate:
        """The first is taken to hold, and the last not to."""
        sound, unsound = 0, len(history) - 1
        while unsound - sound > 1:
            middle = (sound + unsound) // 2
            if holds(history[middle]):
                sound = middle
            else:
                unsound = middle
        return history[sound]

    def _what_was_confirmed(self, confirmation: Confirmation) -> str:
        counts = f"{len(confirmation.failures)} of {confirmation.attempts} times"
        if self._good:
            return f"In fresh processes it failed {counts} at the bad end, and never at the good one."
        return f"In fresh processes it failed {counts}."

    def _finished(self, candidate: Candidate) -> Candidate:
        source = formatted(candidate.source, wording.heading(self._good, self._bad))
        return dataclasses.replace(candidate, source=source)

    def _on_better(self, candidate: Candidate) -> None:
        """Even a kill then leaves the best so far."""
        self._best = candidate
        write_atomic(self._to, candidate.source)

    def _publish(self, best: Candidate) -> str:
        source = best.source
        write_atomic(self._to, source)
        files = [str(shutil.copyfile(file, self._to.with_name(file.name))) for file in best.files]
        if self._answer.outcome == "none":
            self._update(outcome="unconfirmed")
        self._update(script=str(self._to), lines_after=len(source.splitlines()))
        self._update(files=tuple(files), stands_alone=best.stands_alone)
        return source

    def _update(self, **fields: object) -> None:
        self._answer = dataclasses.replace(self._answer, **fields)  # type: ignore[arg-type]

    def _note(self, note: str) -> None:
        self._update(notes=(*self._answer.notes, note))
