"""One night: run the matrix, confirm what is new, find its cause, and record it."""

import contextlib
import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from tfmatrix.config.cluster import host_for
from tfmatrix.engine import runs
from tfmatrix.engine.evaluator import Evaluator
from tfmatrix.model.grid import Grid, Result
from tfmatrix.model.matrix import Matrix
from tfmatrix.model.news import News, Night
from tfmatrix.model.scenario import Scenario
from tfmatrix.plan.planner import make_plan
from tfmatrix.report.files import write_run_reports
from tfmatrix.report.news import summarise
from tfmatrix.runtime.context import Context
from tfmatrix.sources.index import Index
from tfmatrix.store.run import Run
from tfmatrix.util import units
from tfmatrix.util.errors import Cancelled
from tfmatrix.workflows.nightly import changes, clock, webhook
from tfmatrix.workflows.nightly.baselines import keep_baselines
from tfmatrix.workflows.nightly.causes import find_causes
from tfmatrix.workflows.nightly.culprits import find_culprits
from tfmatrix.workflows.nightly.history import History
from tfmatrix.workflows.nightly.publishing import publish
from tfmatrix.workflows.nightly.webhook import Webhook


@dataclass(frozen=True)
class Routine:
    history: History
    host: str
    retain: int
    budget: float | None
    """The seconds that bisections may take. None without --bisect."""
    webhook: Webhook | None
    set_aside_future: bool = False
    triages: bool = False


def run_night(
    context: Context, routine: Routine, matrix: Matrix, scenarios: dict[str, Scenario]
) -> tuple[Run, Grid, Night | None]:
    """A night that is interrupted writes its reports, and stays out of the history."""
    history = routine.history
    with history.claimed(routine.host):
        earlier = _earlier_nights(context, routine)
        index = Index(context, refresh=True)
        host = dataclasses.replace(host_for(matrix), name=routine.host)
        plan = dataclasses.replace(make_plan(matrix, index, host, scenarios=scenarios), is_a_night=True)
        if earlier and earlier[-1].name != plan.name:
            context.events.notice(
                f"{history.folder} holds the history of {earlier[-1].name}. Give each matrix its own folder."
            )
        night = None
        with runs.opened(index, plan, history.new_run(routine.host)) as evaluator:
            try:
                with contextlib.suppress(Cancelled):
                    night = _Tonight(routine, evaluator, earlier).run()
            finally:
                grid = write_run_reports(evaluator.run, night is None)
        if night:
            _record(context, routine, evaluator.run, night, earlier)
    return evaluator.run, grid, night


def _earlier_nights(context: Context, routine: Routine) -> list[Night]:
    """A night from the future would pass for the latest one, every night until its date."""
    nights = routine.history.nights(context.events.notice, routine.host)
    future = clock.in_the_future(nights)
    if not future:
        return nights
    if not routine.set_aside_future:
        raise clock.refusal(future)
    folder = routine.history.set_aside(future)
    context.events.notice(f"Moved {units.plural(len(future), 'night')} dated in the future to {folder}.")
    return nights[: -len(future)]


def _record(context: Context, routine: Routine, run: Run, night: Night, earlier: list[Night]) -> None:
    """The message is queued before the night is saved, since the next night would not find the same things new."""
    history = routine.history
    outbox = history.nights_of(routine.host) / "unsent.txt"
    if routine.webhook and night.summary:
        webhook.queue(outbox, f"{night.summary}\n{run.folder.resolve()}")
    history.save(night)
    nights = [*earlier, night]
    try:
        history.prune(nights, routine.retain, changes.runs_needed(nights))
        publish(context, history, night)
    finally:
        if routine.webhook:
            webhook.deliver(context, outbox, routine.webhook)


@dataclass
class _Tonight:
    routine: Routine
    evaluator: Evaluator
    earlier: list[Night]

    def run(self) -> Night:
        self._run_cells()
        self._confirm()
        results = self._results()
        pasts, gone = changes.pasts_of(results, self.earlier, self._is_whole)
        news = self._news(results, pasts)
        self.evaluator.run.save_news(news)

        entries = []
        with_news = []
        for result, past in zip(results, pasts, strict=True):
            entries.append(changes.entry_of(result, past, news[result.id]))
            with_news.append(dataclasses.replace(result, news=news[result.id]))
        name = self.evaluator.plan.name
        return Night(
            name=name,
            host=self.routine.host,
            created=clock.date_after(self.earlier),
            run=self.evaluator.run.folder.name,
            cells=tuple(entries),
            summary=summarise(f"{name} on {self.routine.host}", with_news, gone),
        )

    def _run_cells(self) -> None:
        evaluator = self.evaluator
        plan = evaluator.plan
        evaluator.evaluate(plan.cells, plan.matrix.options.repeat, may_fork=True)
        if plan.matrix.options.compare:
            results = self._results()
            pasts, _ = changes.pasts_of(results, self.earlier, self._is_whole)
            keep_baselines(self.routine.history, evaluator.run, plan, results, pasts)
        evaluator.compare()

    @property
    def _is_whole(self) -> bool:
        return not self.evaluator.plan.matrix.options.only

    def _results(self) -> list[Result]:
        results = []
        for cell in self.evaluator.plan.cells:
            results += self.evaluator.results(cell)
        return results

    def _confirm(self) -> None:
        """Repeat new verdicts a round at a time, so that a cell stops as soon as it has shown both outcomes."""
        evaluator = self.evaluator
        results = self._results()
        pasts, _ = changes.pasts_of(results, self.earlier, self._is_whole)
        pasts_by_id = {result.id: past for result, past in zip(results, pasts, strict=True)}
        attempts_made = evaluator.plan.matrix.options.repeat
        for attempts in range(attempts_made + 1, changes.CONFIRMING_IF_FLAKY + 1):
            doubted = _cells_in_doubt(results, pasts_by_id, attempts)
            if not doubted:
                return
            evaluator.context.events.notice(f"Repeating {units.plural(len(doubted), 'cell')} whose verdict is new.")
            cells = [cell for cell in evaluator.plan.cells if cell.id in doubted]
            evaluator.evaluate(cells, attempts)
            evaluator.compare()
            results = self._results()

    def _news(self, results: Sequence[Result], pasts: Sequence[changes.Past]) -> dict[str, News]:
        routine = self.routine
        evaluator = self.evaluator
        causes = find_causes(routine.history, evaluator.run, results, pasts)
        if routine.budget is None:
            return causes.news
        folder = evaluator.run.folder / ("triages" if routine.triages else "bisections")
        bisected = find_culprits(
            evaluator.context, evaluator.plan, causes.cases, folder, routine.budget, routine.triages
        )
        return causes.news | bisected


def _cells_in_doubt(results: Sequence[Result], pasts: dict[str, changes.Past], attempts: int) -> set[str]:
    """The ids of the cells that have a verdict which needs at least this many attempts."""
    doubted = set()
    for result in results:
        past = pasts.get(result.id)
        if past and changes.attempts_to_confirm(result, past) >= attempts:
            doubted.add(result.cell)
    return doubted
