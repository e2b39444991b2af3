"""One night: run the matrix, confirm what is new, find its cause, and record it."""

import contextlib
import dataclasses
import datetime
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.config.cluster import host_for
from tfmatrix.engine import runs
from tfmatrix.engine.evaluator import Evaluator
from tfmatrix.model.grid import Grid, Result
from tfmatrix.model.matrix import Matrix
from tfmatrix.model.news import News, Night
from tfmatrix.model.scenario import Scenario
from tfmatrix.plan.planner import make_plan
from tfmatrix.report.differences import Facts
from tfmatrix.report.files import explained, stored_grid, write_reports, write_run_reports
from tfmatrix.report.merge import merge
from tfmatrix.report.news import summarise
from tfmatrix.runtime.context import Context
from tfmatrix.sources.index import Index
from tfmatrix.store.run import Run
from tfmatrix.util import units
from tfmatrix.util.errors import Cancelled, UserError
from tfmatrix.util.files import write_atomic
from tfmatrix.workflows.nightly import changes, webhook
from tfmatrix.workflows.nightly.culprits import Case, find_culprits
from tfmatrix.workflows.nightly.history import History
from tfmatrix.workflows.nightly.page import render_index


@dataclass(frozen=True)
class Routine:
    history: History
    host: str
    retain: int
    budget: float | None
    """None without --bisect."""
    webhook: str | None
    source: str = ""
    """The matrix file, for the commands that are suggested."""


def run_night(
    context: Context, routine: Routine, matrix: Matrix, scenarios: dict[str, Scenario]
) -> tuple[Run, Grid, Night | None]:
    """A night that is interrupted writes its reports, and stays out of the history."""
    history = routine.history
    with history.claimed(routine.host):
        index, host = Index(context, refresh=True), dataclasses.replace(host_for(matrix), name=routine.host)
        plan, nights, night = (
            make_plan(matrix, index, host, scenarios=scenarios),
            history.nights(context.events.notice, routine.host),
            None,
        )
        if nights and nights[-1].name != plan.name:
            context.events.notice(
                f"{history.folder} holds the history of {nights[-1].name}. Give each matrix its own folder."
            )
        with runs.opened(index, plan, history.new_run(routine.host)) as evaluator:
            try:
                with contextlib.suppress(Cancelled):
                    night = _Tonight(routine, evaluator, nights).run()
            finally:
                grid = write_run_reports(evaluator.run, night is None)
        if night:
            outbox = history.nights_of(routine.host) / "unsent.txt"
            if routine.webhook and night.summary:
                webhook.queue(outbox, f"{night.summary}\n{evaluator.run.folder.resolve()}")
            history.save(night)
            try:
                history.prune([*nights, night], routine.retain, changes.runs_needed([*nights, night]))
                publish(context, history)
            finally:
                if routine.webhook:
                    webhook.deliver(context, outbox, routine.webhook)
    return evaluator.run, grid, night


@dataclass
class _Tonight:
    routine: Routine
    evaluator: Evaluator
    nights: list[Night]

    def run(self) -> Night:
        evaluator, plan = self.evaluator, self.evaluator.plan
        evaluator.run_plan()
        self._confirm()
        results = self._results()
        pasts, gone = changes.pasts_of(results, self.nights, self._is_whole)
        news = self._with_causes(results, pasts)
        evaluator.run.save_news(news)
        name, now = plan.name, datetime.datetime.now(datetime.UTC)
        told = [dataclasses.replace(result, news=news[result.id]) for result in results]
        return Night(
            name,
            self.routine.host,
            now.isoformat(timespec="milliseconds"),
            evaluator.run.folder.name,
            tuple(changes.entry_of(r, past, news[r.id]) for r, past in zip(results, pasts, strict=True)),
            summarise(f"{name} on {self.routine.host}", told, gone),
        )

    @property
    def _is_whole(self) -> bool:
        return not self.evaluator.plan.matrix.options.only

    def _results(self) -> list[Result]:
        return [result for cell in self.evaluator.plan.cells for result in self.evaluator.results(cell)]

    def _confirm(self) -> None:
        """A round at a time, so that a cell stops as soon as it has shown both outcomes."""
        evaluator, results = self.evaluator, self._results()
        pasts = dict(
            zip((r.id for r in results), changes.pasts_of(results, self.nights, self._is_whole)[0], strict=True)
        )
        for count in range(evaluator.plan.matrix.options.repeat + 1, changes.CONFIRMING_IF_FLAKY + 1):
            doubted = {
                r.cell for r in results if r.id in pasts and changes.attempts_to_confirm(r, pasts[r.id]) >= count
            }
            if not doubted:
                return
            evaluator.context.events.notice(f"Repeating {units.plural(len(doubted), 'cell')} whose verdict is new.")
            evaluator.evaluate([cell for cell in evaluator.plan.cells if cell.id in doubted], count)
            evaluator.compare()
            results = self._results()

    def _with_causes(self, results: Sequence[Result], pasts: Sequence[changes.Past]) -> dict[str, News]:
        run, routine, found, cases = self.evaluator.run, self.routine, {}, []
        tonight, earlier = Facts(run), functools.cache(_stored)
        for result, past in zip(results, pasts, strict=True):
            news = found[result.id] = changes.news_of(result, past)
            if result.status in ("pass", "skip") or not past.last_pass:
                continue
            night, passed = past.last_pass
            facts, cells = earlier(routine.history.run_of(night).folder)
            if then := cells.get(passed.id):
                found[result.id] = news = dataclasses.replace(
                    news, differences=tonight.differences(result, facts, then)
                )
                old, new = facts.evidence.lock(then), run.lock(result.environment)
                if old and new and news.is_new and (news.change == "new_failure" or result.kind == "import"):
                    cases.append(Case(result, news, passed, old, new))
        if routine.budget is not None:
            context, plan = self.evaluator.context, self.evaluator.plan
            found |= find_culprits(context, plan, cases, run.folder / "bisections", routine.budget, routine.source)
        return found


def _stored(folder: Path) -> tuple[Facts, dict[str, Result]]:
    grid = None
    with contextlib.suppress(UserError):
        grid = Run(folder).grid()
    return Facts(Run(folder)), {cell.id: cell for cell in (grid.cells if grid else ())}


def publish(context: Context, history: History) -> None:
    """The files that all hosts share: the index, one grid of each host's latest night, and the link."""
    with history.publishing():
        nights = history.nights(context.events.notice)
        write_atomic(history.folder / "index.html", render_index(history, nights))
        grids = []
        for night in {night.host: night for night in nights}.values():
            try:
                grids.append((history.run_of(night).folder, stored_grid(history.run_of(night))))
            except UserError as error:
                context.events.notice(f"{night.host} is left out of the shared grid: {error.problem}")
        write_reports(explained(merge(grids)), Run(history.folder), history.folder)
        try:
            history.link_latest(nights[-1])
        except OSError as error:
            context.events.notice(f"Cannot make the link {history.folder / 'latest'}: {error.strerror}.")
