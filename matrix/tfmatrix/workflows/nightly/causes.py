"""Tonight's news, with what differs between each cell that does not pass and its last pass."""

import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.model.grid import Result
from tfmatrix.model.kinds import Kind
from tfmatrix.model.news import News
from tfmatrix.report.differences import Facts
from tfmatrix.store.run import Run
from tfmatrix.util.errors import UserError
from tfmatrix.workflows.nightly.changes import Past, news_of
from tfmatrix.workflows.nightly.culprits import Case
from tfmatrix.workflows.nightly.history import History


@dataclass(frozen=True)
class Causes:
    news: dict[str, News]
    """By the result's id."""
    cases: list[Case]
    """The failures that are worth a bisection."""


@dataclass(frozen=True)
class _EarlierRun:
    facts: Facts
    results: dict[str, Result]
    """Empty if the run is damaged, or retention has removed it."""


def find_causes(history: History, run: Run, results: Sequence[Result], pasts: Sequence[Past]) -> Causes:
    tonight = Facts(run)
    read_run = functools.cache(_read_run)
    all_news = {}
    cases = []
    for result, past in zip(results, pasts, strict=True):
        news = news_of(result, past)
        all_news[result.id] = news
        place = past.last_pass
        if result.status in ("pass", "skip") or place is None:
            continue
        last_pass = past.entries[place]
        earlier = read_run(history.run_of(past.nights[place]).folder)
        passed = earlier.results.get(last_pass.id)
        if passed is None:
            continue

        differences = tonight.differences(result, earlier.facts, passed)
        news = dataclasses.replace(news, differences=differences)
        all_news[result.id] = news

        good_lock = earlier.facts.evidence.lock(passed)
        bad_lock = run.lock(result.environment)
        if good_lock and bad_lock and _is_worth_bisecting(result, news):
            cases.append(Case(result, news, last_pass, good_lock, bad_lock))
    return Causes(all_news, cases)


def _read_run(folder: Path) -> _EarlierRun:
    run = Run(folder)
    try:
        grid = run.grid()
    except UserError:
        grid = None
    results = {}
    if grid:
        results = {result.id: result for result in grid.cells}
    return _EarlierRun(Facts(run), results)


def _is_worth_bisecting(result: Result, news: News) -> bool:
    """Of the errors, only a TensorFlow that no longer imports is a failure that a bisection can follow."""
    if not news.is_new:
        return False
    return news.change == "new_failure" or result.kind == Kind.IMPORT
