"""`nightly --bisect`: from a cell's last pass to tonight, within a budget."""

import contextlib
import dataclasses
import re
import shlex
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from tfmatrix.model.cell_error import CellError
from tfmatrix.model.events import Finished
from tfmatrix.model.grid import Result
from tfmatrix.model.identity import lasting_axes
from tfmatrix.model.lock import Lock
from tfmatrix.model.matrix import Axes
from tfmatrix.model.news import Entry, News
from tfmatrix.model.plan import Plan
from tfmatrix.model.selectors import is_package, is_versioned
from tfmatrix.report.commands import axis_flags
from tfmatrix.report.files import targets_of
from tfmatrix.runtime.context import Context
from tfmatrix.sources.index import Index
from tfmatrix.util.errors import Cancelled, UserError
from tfmatrix.workflows.bisect import driver
from tfmatrix.workflows.bisect.blame import changed_packages
from tfmatrix.workflows.bisect.prober import Planner, Settings


@dataclass(frozen=True)
class Case:
    result: Result
    news: News
    passed: Entry
    old: Lock
    new: Lock

    def ends(self) -> tuple[Settings, Settings]:
        """What moved. Packages that a new TensorFlow brought along are left to the bisection's own blame."""
        before, after = self.passed.axes, self.result.axes
        named = lasting_axes(after, self.result.follows)
        moved = {k: (before[k], after[k]) for k in named if is_versioned(k) and before.get(k, after[k]) != after[k]}
        if "tensorflow" not in moved or after.get("as_of", "release") != "release":
            spelled = {str(canonicalize_name(key)): key for key in named if is_package(key)}
            moved |= {spelled.get(name, name): pair for name, pair in changed_packages(self.old, self.new, {}).items()}
        return {key: pair[0] for key, pair in moved.items()}, {key: pair[1] for key, pair in moved.items()}


def find_culprits(
    context: Context, plan: Plan, cases: Sequence[Case], folder: Path, budget: float, source: str
) -> dict[str, News]:
    """The cases' news, with what was found. Cells that fail alike after the same changes share one bisection."""
    groups: dict[object, list[Case]] = {}
    for case in cases:
        ends = tuple(tuple(end.items()) for end in case.ends())
        groups.setdefault((case.result.scenario, case.result.signature, ends), []).append(case)
    found, deadline = dict[str, News](), time.monotonic() + budget
    for number, group in enumerate(sorted(groups.values(), key=len, reverse=True), 1):
        with _until(context, deadline) as limited:
            news = _bisect(limited, plan, group[0], folder / str(number), source)
        context.stop.check()
        found |= {
            case.result.id: dataclasses.replace(case.news, culprits=news.culprits, bisection=news.bisection)
            for case in group
        }
    return found


@contextlib.contextmanager
def _until(context: Context, deadline: float) -> Iterator[Context]:
    """A context that stops at the deadline, or when `context` does."""
    limited = Context(
        context.cache.root, lambda event: None if isinstance(event, Finished) else context.events.emit(event)
    )

    def watch() -> None:
        while not (context.stop.is_set() or time.monotonic() >= deadline or limited.stop.wait(0.1)):
            continue
        limited.stop.set()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield limited
    finally:
        limited.stop.set()


def _bisect(context: Context, plan: Plan, case: Case, out: Path, source: str) -> News:
    result, (good, bad) = case.result, case.ends()
    if not good:
        return dataclasses.replace(case.news, bisection="No version changed, so there is nothing to bisect.")
    cell = next(cell for cell in plan.cells if cell.id == result.cell)
    held: Axes = {key: (cell.axes[key],) for key in lasting_axes(cell.axes, cell.follows) if key not in bad}
    options = dataclasses.replace(plan.matrix.options, repeat=1)
    matrix = dataclasses.replace(plan.matrix, axes=held, options=options)
    match = re.escape(result.scenario) if result.id != result.cell else None  # one test of a suite
    words = ["tfmatrix", "bisect", *filter(None, [source]), *axis_flags(held)]
    words += (word for line in options.requires for word in ("--with", line))
    words += (w for flag, end in (("--good", good), ("--bad", bad)) for k, v in end.items() for w in (flag, f"{k}={v}"))
    command = f"{shlex.join(words)} {targets_of(plan)[cell.scenario]}"
    try:
        context.stop.sleep(0.15)  # long enough to hear that the budget is already spent
        planner = Planner(matrix, Index(context), plan.host, {cell.scenario: plan.scenarios[cell.scenario]})
        _, answer = driver.bisect(planner, driver.Question(good, bad, match, command=command), out)
    except Cancelled:
        return dataclasses.replace(case.news, bisection=f"--budget ran out. By hand: {command}")
    except (UserError, CellError) as error:
        return dataclasses.replace(case.news, bisection=f"It could not be bisected: {error}")
    said = f"No answer: {answer.notes[0]} " if answer.outcome == "inconclusive" and answer.notes else ""
    return dataclasses.replace(case.news, culprits=answer.culprits, bisection=f"{said}See {out / 'bisect.txt'}")
