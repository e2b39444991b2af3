"""A whole bisection: the ends, the settings that matter, the boundary on each, and the package at fault."""

import dataclasses
import datetime
import math
import re
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.engine import runs
from tfmatrix.model.bisection import Bisection
from tfmatrix.model.selectors import axis_order, is_package, is_versioned
from tfmatrix.plan.releases import Releases
from tfmatrix.report.files import write_run_reports
from tfmatrix.store.run import Run
from tfmatrix.util import versions
from tfmatrix.util.errors import UserError
from tfmatrix.util.files import write_atomic
from tfmatrix.workflows.bisect.axis import UNSET, Boundary, Searcher, changed
from tfmatrix.workflows.bisect.blame import Blame, blame
from tfmatrix.workflows.bisect.failures import Follower
from tfmatrix.workflows.bisect.lines import Lines
from tfmatrix.workflows.bisect.prober import Planner, ProbeRunner, Settings
from tfmatrix.workflows.bisect.search import RAREST_RATE, attempts_to_clear
from tfmatrix.workflows.bisect.subsets import smallest
from tfmatrix.workflows.bisect.wording import describe, scan_command, why_inconclusive

WORTH_A_SCAN = ("bad-end-passes", "inconsistent", "undecided")
COMPARE = "https://github.com/tensorflow/tensorflow/compare"


@dataclass(frozen=True)
class Question:
    good: Settings | None
    bad: Settings
    match: str | None = None
    any_failure: bool = False
    confidence: float = 0.98
    blame: bool = True
    command: str = ""


def bisect(planner: Planner, question: Question, out: Path | None) -> tuple[Run, Bisection]:
    """Raises Cancelled if it is interrupted, having written the reports of what ran."""
    bad = _exact(planner, question.bad)
    good = None if question.good is None else _exact(planner, question.good)
    if good is not None and planner.plan(good).cells[0].id == planner.plan(bad).cells[0].id:
        raise UserError("--good and --bad name the same settings.", "Give the versions on either side of the change.")
    if good is None and not is_versioned(next(iter(bad))) and next(iter(bad)) != "as_of":
        raise UserError(f"{next(iter(bad))} has no earlier values to try.", "Give the other end with --good.")
    with runs.opened(planner.index, planner.plan(bad), out) as evaluator:
        run = evaluator.run
        planner.index.context.events.notice(
            f"Probes go to {run.folder}. If this is interrupted, `tfmatrix bisect` goes on with:"
            f" --resume --out {run.folder}"
        )
        prober = ProbeRunner(planner, evaluator, Follower(question.match, question.any_failure), bad)
        lines = Lines(Releases(planner.index), prober.cell(bad).axes["device"])
        searcher = Searcher(prober, lines, question.confidence, planner.matrix.options.repeat)
        try:
            answer = _Bisector(searcher, question, bad).answer(good)
            run.save_bisection(answer)
            write_atomic(run.folder / "bisect.txt", answer.text + "\n")
        finally:
            write_run_reports(run, planner.index.context.stop.is_set())
    return run, answer


def _exact(planner: Planner, settings: Settings) -> Settings:
    """Replace `2.15` and `latest` by the releases that they name."""
    if ranged := next(
        (f"{key}={value}" for key, value in settings.items() if is_versioned(key) and ".." in value), None
    ):
        raise UserError(f"An end is one version, and {ranged} is a range.", "Give its ends as --good and --bad.")
    cell = planner.plan(settings).cells[0]
    if cell.skip:
        raise UserError(f"{' '.join(f'{k}={v}' for k, v in settings.items())} cannot run: {cell.skip.reason}")
    today = str(datetime.datetime.now(datetime.UTC).date())
    return {
        key: today if value == "today" and key == "as_of" else cell.axes.get(key, value)
        for key, value in settings.items()
    }


@dataclass
class _Bisector:
    searcher: Searcher
    question: Question
    bad: Settings

    def answer(self, good: Settings | None) -> Bisection:
        boundaries = [self._stride_back()] if good is None else self._between(good)
        main, blamed = boundaries[0], Blame()
        single = len(boundaries) == 1 and main.answer.outcome == "found"
        if self.question.blame and single and main.key in ("tensorflow", "as_of"):
            blamed = blame(self.searcher, main)
        return self._result(boundaries, blamed)

    def _between(self, good: Settings) -> list[Boundary]:
        searcher, bad = self.searcher, self.bad
        keys = sorted((key for key in good | bad if good.get(key) != bad.get(key)), key=axis_order)
        searcher.prober.reference = good
        if len(keys) == 1 and all(end.get(keys[0], "release") != "release" for end in (good, bad)):
            self._measure_reference(good)
            return [searcher.along(bad, keys[0], good[keys[0]], bad[keys[0]])]
        if failed := self._check_ends(good, keys):
            return [failed]
        good, bad = self._filled(good, keys), self._filled(bad, keys)

        def mixed(taken: tuple[str, ...]) -> Settings:
            return {key: value for key, value in (good | {key: bad[key] for key in taken}).items() if value != UNSET}

        def breaks(taken: tuple[str, ...]) -> bool | None:
            return searcher.fails(mixed(taken), "the good end with " + " ".join(f"{key}={bad[key]}" for key in taken))

        needed = smallest([key for key in keys if good[key] != bad[key]] or keys, breaks)
        found = [searcher.along(mixed(needed), key, good[key], bad[key]) for key in needed]
        return sorted(found, key=lambda boundary: not boundary.is_answer)

    def _measure_reference(self, good: Settings) -> None:
        options = self.searcher.prober.planner.matrix.options
        if (options.compare or "slow" in options.fail_on) and not self.searcher.prober.attempts(good):
            self.searcher.try_once(good, "the good end, as the reference")

    def _check_ends(self, good: Settings, keys: list[str]) -> Boundary | None:
        """The two ends as a line of their own. None if they are as the user said."""
        self._measure_reference(good)
        labels = [" ".join(f"{key}={end.get(key, UNSET)}" for key in keys) for end in (good, self.bad)]
        ends = self.searcher.across(good, self.bad, labels)
        return None if ends.is_answer else ends

    def _filled(self, end: Settings, keys: list[str]) -> Settings:
        """A setting that this end leaves to its default takes the value that this end really had."""
        prober = self.searcher.prober
        lock, found = prober.lock(end), dict(prober.cell(end).axes)
        if lock:
            found |= {"python": lock.python, "as_of": lock.as_of}
            found |= {key: lock.versions.get(key.lower().replace("_", "-"), UNSET) for key in keys if is_package(key)}
        named = {key: value for key, value in end.items() if not (key in keys and (key, value) == ("as_of", "release"))}
        return {key: found.get(key, UNSET) for key in keys} | named

    def _stride_back(self) -> Boundary:
        searcher, bad = self.searcher, self.bad
        key = next(iter(bad))
        strides = searcher.lines.strides(key, bad[key])
        if not strides:
            raise UserError(f"There is no {key} earlier than {bad[key]} to try.", "Give the other end with --good.")
        options = searcher.prober.planner.matrix.options
        if options.compare or "slow" in options.fail_on:
            raise UserError("slow and mismatch are measured against the good end.", "Give it with --good.")
        tally = searcher.prober.tally(bad)
        while not (tally.failures or tally.untestable) and tally.passes < attempts_to_clear(
            RAREST_RATE, searcher.confidence
        ):
            tally.add(searcher.try_once(bad, f"{key}={bad[key]}", "checking the bad end"))
        nearest = bad[key]
        for value in strides if tally.failures else ():
            searcher.rate = tally.failures / tally.attempts
            fails = searcher.fails(changed(bad, key, value), f"{key}={value}")
            if fails is False:
                boundary = searcher.along(bad, key, value, nearest)
                if boundary.answer.outcome != "good-end-fails":
                    return boundary
            nearest = nearest if fails is None else value
        return searcher.gathered(
            bad, key, [*strides[::-1], bad[key]], "good-end-fails" if tally.failures else "bad-end-passes"
        )

    def _result(self, boundaries: list[Boundary], blamed: Blame) -> Bisection:
        searcher, main = self.searcher, boundaries[0]
        prober, target = searcher.prober, searcher.prober.follower.target
        cells = prober.evaluator.plan.cells
        if main.is_answer:  # quote the failure as it is at the boundary
            outcomes = (prober.outcome(prober.cell(main.bad), attempt) for attempt in prober.attempts(main.bad))
            target = next((each for each in outcomes if each.status == "fail" or each.kind == "import"), target)
        tried = [[a for a in prober.evaluator.records(cell) if a.role == "verdict"] for cell in cells]
        result = Bisection(
            axis=main.key,
            probes=sum(map(bool, tried)),
            attempts=sum(attempt.ending != "not-started" for attempts in tried for attempt in attempts),
            scenario=cells[0].scenario,
            failure=f"{target.kind}: {target.message}{f' [{target.where}]' if target.where else ''}" if target else "",
            held={
                k: v
                for k, v in prober.cell(self.bad).axes.items()
                if k != main.key and all(c.axes.get(k) == v for c in cells)
            },
            evidence=tuple(each for boundary in (*boundaries, *blamed.boundaries) for each in boundary.evidence),
            command=self.question.command,
        )
        if not main.is_answer:
            suggestion = scan_command(main, self.question.command) if main.answer.outcome in WORTH_A_SCAN else ""
            result = dataclasses.replace(result, notes=(why_inconclusive(main),), suggestion=suggestion)
            return dataclasses.replace(result, text=describe(result))
        unsettled = (
            f"{each.key} matters too, but {why_inconclusive(each)}" for each in boundaries if not each.is_answer
        )
        answered, culprit = [each for each in (*boundaries, *blamed.boundaries) if each.is_answer], main.culprit
        result = dataclasses.replace(
            result,
            outcome="range" if culprit.untested else "found",
            good=culprit.good,
            bad=culprit.bad,
            untested=culprit.untested,
            yanked=culprit.yanked,
            culprits=tuple(each.culprit for each in blamed.boundaries or boundaries),
            confidence=min(999, math.floor(min(each.answer.confidence for each in answered) * 1000)) / 1000,
            rate=round(main.answer.rate, 2),
            finds_fix=_is_ordered(main.key) and versions.natural(culprit.good) > versions.natural(culprit.bad),
            first_failure=main.first_failure,
            notes=(*unsettled, *blamed.notes),
            compare_url=self._compare_url(main),
        )
        return dataclasses.replace(result, text=describe(result))

    def _compare_url(self, boundary: Boundary) -> str:
        prober, ends = self.searcher.prober, [boundary.good, boundary.bad]
        if boundary.key != "tensorflow" or not all(versions.nightly_date(end["tensorflow"]) for end in ends):
            return ""
        commits = []
        for end in sorted(ends, key=lambda each: versions.parse(each["tensorflow"])):
            imported = prober.evaluator.run.timeline(prober.attempts(end)[0]).last("imported") or {}
            commits += re.findall(r"-g([0-9a-f]{7,40})$", imported.get("git", ""))
        if len(commits) == 2:
            return f"{COMPARE}/{commits[0]}...{commits[1]}"
        days = sorted(str(versions.nightly_date(end["tensorflow"])) for end in ends)  # a wheel that does not import
        return f"{COMPARE}/master@%7B{days[0]}%7D...master@%7B{days[1]}%7D"


def _is_ordered(key: str) -> bool:
    return is_versioned(key) or key == "as_of"
