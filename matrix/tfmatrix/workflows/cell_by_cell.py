"""A matrix for tools that run one cell at a time, as nox and pytest do."""

import contextlib
import re
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path

from tfmatrix.config.cluster import host_for
from tfmatrix.engine import runs
from tfmatrix.model.events import Event, Notice
from tfmatrix.model.grid import Result
from tfmatrix.model.identity import lasting_axes
from tfmatrix.model.plan import Cell
from tfmatrix.plan.planner import make_plan
from tfmatrix.plan.shards import inseparable, only_cells
from tfmatrix.report import text
from tfmatrix.runtime.context import Context
from tfmatrix.sources.index import Index
from tfmatrix.workflows.request import requested

PREFIXES = {"tensorflow": "tf", "python": "py", "cuda": "cuda", "cudnn": "cudnn", "device": "", "gpu": ""}


def name_of(cell: Cell) -> str:
    """It stays while `latest` moves, and holds only what `pytest -k` and `nox -s` can read."""
    axes = lasting_axes(cell.axes, cell.follows)
    words = (f"{PREFIXES.get(key, f'{text.short_key(key)}:')}{value}" for key, value in axes.items())
    name = "-".join((cell.scenario, *(re.sub(r"^tf(?=[ln])", "tf:", word) for word in words)))
    return re.sub(r"[^\w.:+-]+|:{2,}", "_", name)


class Cells:
    """All that it runs goes into one run's folder, which so ends with one grid."""

    def __init__(self, target: str, options: Mapping[str, object] | None = None) -> None:
        with contextlib.ExitStack() as stack:
            matrix, scenarios = requested([target], {"options": options}, stack)
        self.plan = make_plan(matrix, Index(Context()), host_for(matrix), scenarios=scenarios)
        self.folder: Path | None = None
        names = [name_of(cell) for cell in self.plan.cells]
        counts = Counter(names)
        self.by_name = {
            name if counts[name] == 1 else f"{name}-{cell.id[-8:]}": cell
            for name, cell in zip(names, self.plan.cells, strict=True)
        }
        self._together = {cell.id: group for group in inseparable(self.plan) for cell in group}

    def run(self, name: str, say: Callable[[str], None]) -> list[Result]:
        """One result, or one for each test of a suite. The cells that it is compared with run too."""

        def emit(event: Event) -> None:
            if isinstance(event, Notice):
                say(text.one_line(event.text))

        cell = self.by_name[name]
        plan = only_cells(self.plan, {each.id for each in self._together[cell.id]})
        run, grid = runs.run_plan(Index(Context(emit=emit)), plan, self.folder)
        self.folder = run.folder
        return [result for result in grid.cells if result.cell == cell.id]

    def account(self, result: Result) -> str:
        log = [f"Log: {self.folder / result.folder}"] if self.folder and result.folder else []
        lines = [f"{text.word(result)}: {result.scenario} {text.settings(result.axes)}", *text.story(result), *log]
        return "\n".join(map(text.one_line, (*lines, *result.notes)))


def worst(results: list[Result]) -> Result:
    """The result that stands for the cell."""
    order = ("fail", "flaky", "error", "known", "pass", "skip")
    return min(results, key=lambda result: order.index("known" if result.known else result.status))
