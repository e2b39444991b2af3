"""A matrix for tools that run one cell at a time, as nox and pytest do."""

import contextlib
import re
import weakref
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from tfmatrix.engine import runs
from tfmatrix.model.events import Event, Notice
from tfmatrix.model.grid import Result
from tfmatrix.model.identity import lasting_axes
from tfmatrix.model.plan import Cell
from tfmatrix.plan.shards import inseparable, only_cells
from tfmatrix.report import text
from tfmatrix.runtime.context import Context
from tfmatrix.sources.index import Index
from tfmatrix.workflows.overrides import Overrides
from tfmatrix.workflows.request import Request, open_request

PREFIXES = {"tensorflow": "tf", "python": "py", "cuda": "cuda", "cudnn": "cudnn", "device": "", "gpu": ""}
BEFORE_LATEST_OR_NIGHTLY = re.compile(r"^tf(?=[ln])")
UNREADABLE = re.compile(r"[^\w.:+-]+|:{2,}")
WORST_FIRST = ("fail", "flaky", "error", "known", "pass", "skip")


def name_of(cell: Cell) -> str:
    """The name stays the same while `latest` moves, and holds only what `pytest -k` and `nox -s` can read."""
    words = [cell.scenario]
    for key, value in lasting_axes(cell.axes, cell.follows).items():
        prefix = PREFIXES.get(key, f"{text.short_key(key)}:")
        words.append(BEFORE_LATEST_OR_NIGHTLY.sub("tf:", prefix + value))
    return UNREADABLE.sub("_", "-".join(words))


def by_name(cells: Sequence[Cell]) -> dict[str, Cell]:
    """Cells whose names would be the same are told apart by the ends of their ids."""
    counts = Counter(map(name_of, cells))
    named = {}
    for cell in cells:
        name = name_of(cell)
        if counts[name] > 1:
            name = f"{name}-{cell.id[-8:]}"
        named[name] = cell
    return named


class Cells:
    """All that it runs goes into one run's folder, so that the folder ends with one grid."""

    def __init__(self, target: str, options: Mapping[str, object] | None = None) -> None:
        request = Request([target], Overrides(options=options or {}))
        with contextlib.ExitStack() as stack:
            workload = stack.enter_context(open_request(request))
            self.plan = workload.plan(Index(Context()))
            # A bundle stays unpacked for as long as its cells can be run.
            weakref.finalize(self, stack.pop_all().close)
        self.folder: Path | None = None
        self.by_name = by_name(self.plan.cells)
        self._companions: dict[str, set[str]] = {}
        """For each cell, the cells that must run with it, itself among them."""
        for group in inseparable(self.plan):
            ids = {cell.id for cell in group}
            self._companions |= dict.fromkeys(ids, ids)

    def run(self, name: str, say: Callable[[str], None]) -> list[Result]:
        """One result, or one for each test of a suite. The cells that it is compared with run too."""

        def emit(event: Event) -> None:
            if isinstance(event, Notice):
                say(text.one_line(event.text))

        cell = self.by_name[name]
        plan = only_cells(self.plan, self._companions[cell.id])
        index = Index(Context(emit=emit))
        run, grid = runs.run_plan(index, plan, self.folder)
        self.folder = run.folder
        return [result for result in grid.cells if result.cell == cell.id]

    def account(self, result: Result) -> str:
        """A few lines that say what happened, and where the log is."""
        lines = [f"{text.word(result)}: {result.scenario} {text.settings(result.axes)}"]
        lines += text.story(result)
        if self.folder and result.folder:
            lines.append(f"Log: {self.folder / result.folder}")
        lines += result.notes
        return "\n".join(map(text.one_line, lines))


def worst(results: list[Result]) -> Result:
    """The result that stands for the cell."""
    return min(results, key=_rank)


def _rank(result: Result) -> int:
    if result.known:
        return WORST_FIRST.index("known")
    return WORST_FIRST.index(result.status)
