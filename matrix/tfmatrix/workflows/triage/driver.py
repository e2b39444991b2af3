"""The stages of a triage, each in a folder of its own. One that finds nothing does not stop the next."""

import contextlib
import dataclasses
import functools
import math
import time
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.model.bisection import Bisection, Question
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.triage import Triage
from tfmatrix.sources.index import Index
from tfmatrix.store import formats
from tfmatrix.store.run import Run
from tfmatrix.util.errors import Cancelled, UserError
from tfmatrix.util.files import write_atomic
from tfmatrix.workflows.bisect.driver import bisect
from tfmatrix.workflows.bisect.failures import can_be_followed
from tfmatrix.workflows.bisect.planner import Planner
from tfmatrix.workflows.bisect.settings import Settings
from tfmatrix.workflows.budget import until
from tfmatrix.workflows.bundle import write_bundle
from tfmatrix.workflows.reduce.driver import ANSWER_FILE, Order, reduce
from tfmatrix.workflows.reduction import layer_found_in, require_confinement
from tfmatrix.workflows.triage import summary
from tfmatrix.workflows.triage.page import render_page
from tfmatrix.workflows.triage.versions import Seen, newest_with_a_wheel, see_the_failure, try_newer
from tfmatrix.workflows.why.driver import Inquiry, ask

TRIAGE_FILE = "triage.json"
TRIAGE_PAGE = "triage.html"
SHARE = 0.4
"""A search may take this much of the time that is left, so that the stages after it get some too."""
SHARE_OF_THE_REDUCTION = 0.85


@dataclass(frozen=True)
class Errand:
    inquiry: Inquiry
    question: Question
    """The ends as the user gave them, for the bisection."""
    budget: float
    unconfined: bool = False


def triage(errand: Errand, folder: Path) -> Triage:
    """A stage whose folder holds its answer is not run again. Raises Cancelled if it is interrupted."""
    return _Triaging(errand, folder).run()


class _Triaging:
    def __init__(self, errand: Errand, folder: Path) -> None:
        self._errand = errand
        self._folder = folder
        self._inquiry = errand.inquiry
        self._context = errand.inquiry.planner.index.context
        self._deadline = time.monotonic() + errand.budget
        inquiry = errand.inquiry
        self._answer = Triage(scenario=inquiry.planner.cell(inquiry.bad).scenario, good=inquiry.good, bad=inquiry.bad)

    def run(self) -> Triage:
        self._context.events.notice("Confirming the failure.")
        seen = see_the_failure(self._inquiry, self._folder / "failure")
        self._inquiry = seen.inquiry
        try:
            if can_be_followed(seen.outcome):
                self._follow(seen)
            else:
                self._note(summary.why_there_is_no_failure(seen.outcome))
        finally:
            self._publish()
        return self._answer

    def _follow(self, seen: Seen) -> None:
        outcome = seen.outcome
        self._update(kind=outcome.kind, failure=outcome.message, line=outcome.where, cause=outcome.cause)
        for name in ("latest", "nightly"):
            with self._stage(f"Trying the {name} TensorFlow") as inquiry:
                newer = try_newer(dataclasses.replace(seen, inquiry=inquiry), name, self._folder / name)
                self._update(newer=(*self._answer.newer, newer))
        with self._stage("Bisecting") as inquiry:
            self._bisect(inquiry)
        self._take_a_good_end()
        with self._stage("Looking for the place and a workaround") as inquiry:
            folder = self._folder / "why"
            self._update(why=Run(folder).why() or ask(inquiry, folder)[1])
        with self._stage("Reducing", keeps_its_own_time=True) as inquiry:
            self._reduce(inquiry)
        self._update(report_to=summary.tracker_of(self._answer))
        with self._noting_trouble("Bundling"):
            self._bundle()

    @contextlib.contextmanager
    def _stage(self, title: str, keeps_its_own_time: bool = False) -> Iterator[Inquiry]:
        """The inquiry that it yields stops when the stage's time is up."""
        seconds = math.inf if keeps_its_own_time else SHARE * self._seconds_left
        with self._noting_trouble(title), until(self._context, time.monotonic() + seconds) as limited:
            yield dataclasses.replace(self._inquiry, planner=_under(self._inquiry.planner, Index(limited)))

    @contextlib.contextmanager
    def _noting_trouble(self, title: str) -> Iterator[None]:
        self._context.events.notice(f"{title}.")
        try:
            yield
        except Cancelled:
            self._context.stop.check()
            self._note(f"{title}: its share of --budget ran out. --resume goes on.")
        except (UserError, CellError) as error:
            self._note(f"{title}: {error}")
        self._context.stop.check()

    @property
    def _seconds_left(self) -> float:
        return max(0, self._deadline - time.monotonic())

    def _bisect(self, inquiry: Inquiry) -> None:
        """Without a good end, it looks among older releases. If none of those passes, it looks for the fix."""
        planner = inquiry.planner
        question = dataclasses.replace(self._errand.question, commits=True)
        if inquiry.first_planner:
            options = planner.matrix.options
            first = inquiry.first_planner
            first_options = dataclasses.replace(first.matrix.options, compare=options.compare)
            planner = _under(first.with_matrix(dataclasses.replace(first.matrix, options=first_options)), planner.index)
        fixed = summary.fixing_release(self._answer)
        try:
            self._update(bisection=_bisection(planner, question, self._folder / "bisect"))
        except UserError:
            if question.good or not fixed:
                raise
        found = self._answer.bisection
        if not question.good and fixed and not (found and found.culprits):
            question = dataclasses.replace(question, good=newest_with_a_wheel(planner, question.bad, fixed))
            self._update(bisection=_bisection(planner, question, self._folder / "bisect-fix"))

    def _take_a_good_end(self) -> None:
        bisection = self._answer.bisection
        if self._inquiry.good is None and bisection and bisection.good:
            good: Settings = self._inquiry.bad | {bisection.axis: bisection.good}
            self._inquiry = dataclasses.replace(self._inquiry, good=good)
            self._update(good=good)

    def _reduce(self, inquiry: Inquiry) -> None:
        folder = self._folder / "reduce"
        reduction = formats.REDUCTION.read_if_present(folder / ANSWER_FILE)
        if reduction is None or not reduction.is_finished:
            if not self._errand.unconfined:
                require_confinement(inquiry)
            budget = SHARE_OF_THE_REDUCTION * self._seconds_left
            layer = layer_found_in(Run(self._folder / "why"))
            _, reduction = reduce(Order(inquiry, self._folder / "repro.py", budget, layer), folder)
        self._update(reduction=reduction)

    def _bundle(self) -> None:
        """The bundle is of the reduced script, or else of the user's own."""
        reduction = self._answer.reduction
        run = Run(self._folder / "failure")
        if reduction and reduction.run:
            run = Run(self._folder / "reduce" / Path(reduction.run).name)
        run.save_findings(summary.findings_of(self._answer))
        path = self._folder / "report.zip"
        check_in = functools.partial(until, self._context, math.inf)
        packed = write_bundle(str(run.folder), str(path), (), check_in).packed
        with zipfile.ZipFile(path) as bundle:
            write_atomic(self._folder / "issue.md", bundle.read("issue.md"))
        self._update(bundle=str(path), bundle_check=packed.check.result)
        for warning in (*packed.warnings, packed.check.reason):
            if warning:
                self._note(warning)

    def _publish(self) -> None:
        self._update(text=summary.in_words(self._answer, self._folder))
        formats.TRIAGE.write(self._folder / TRIAGE_FILE, self._answer)
        write_atomic(self._folder / "triage.txt", self._answer.text + "\n")
        write_atomic(self._folder / TRIAGE_PAGE, render_page(self._answer, self._folder))

    def _update(self, **fields: object) -> None:
        self._answer = dataclasses.replace(self._answer, **fields)  # type: ignore[arg-type]

    def _note(self, note: str) -> None:
        self._update(notes=(*self._answer.notes, note))


def _bisection(planner: Planner, question: Question, folder: Path) -> Bisection:
    return Run(folder).bisection() or bisect(planner, question, folder)[1]


def _under(planner: Planner, index: Index) -> Planner:
    return dataclasses.replace(planner, index=index)
