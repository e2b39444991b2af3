"""Which cells start warm, and the rule that only a fresh process can fail a cell."""

import contextlib
import dataclasses
import re
import threading
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tfmatrix.executors.attempts import Attempts, NotWarm
from tfmatrix.executors.held_environment import HeldEnvironment
from tfmatrix.model.attempt import Attempt
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.plan import Cell, Plan
from tfmatrix.model.scenario import Scenario
from tfmatrix.model.selectors import selects
from tfmatrix.subjects.imports import source_text
from tfmatrix.util import versions
from tfmatrix.util.files import write_atomic
from tfmatrix.util.resources import table
from tfmatrix.watch.zygote import Zygote

SETS_VARIABLES = re.compile(
    r"\benviron\s*(\[[^\]\n]*\]\s*\+?=(?!=)|\|=|\.(update|setdefault|pop|clear)\b)|\bdel\s+\S*environ\b|\bputenv\b|dotenv"
)
LOG_BYTES = 2**20


def why_fresh(plan: Plan, scenario: Scenario, scripts: Path) -> str:
    """Why none of a scenario's cells can start warm, or nothing."""
    options, texts = plan.matrix.options, (source_text(scripts / name) for name in scenario.sources)
    reasons = {
        "--repeat asks for independent attempts": options.repeat > 1,
        "it runs on Slurm": plan.matrix.submit,
        "it came from a bundle": plan.matrix.untrusted,
        "--memory limits a whole process": options.memory,
        "--fail-if reads the import's output too": options.fail_if,
        "its cells are compared": options.compare or plan.fails_when_slow(scenario.name),
        "it is not a script or a module": scenario.kind not in ("script", "module"),
        "it sets environment variables": any(map(SETS_VARIABLES.search, texts)),
    }
    return next((reason for reason, holds in reasons.items() if holds), "")


def is_safe_to_fork(cell: Cell) -> bool:
    version = versions.try_parse(cell.axes.get("tensorflow", ""))
    if version is None or version.is_prerelease or cell.on_gpu or "PYTHONPATH" in cell.variables:
        return False
    return any(versions.matches(shown, str(version)) for shown in table("packages")["safe_to_fork"])


@dataclass
class _Shared:
    """The process that cells of one environment and one set of variables are forked from."""

    cells_left: int
    zygote: Zygote | None = None
    was_tried: bool = False
    stack: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)
    guard: threading.Lock = field(default_factory=threading.Lock)


class WarmStarts:
    def __init__(self, attempts: Attempts, plan: Plan, cells: Sequence[Cell]) -> None:
        self.attempts = attempts
        asked = plan.matrix.options.warm
        wanted = [s for s in plan.scenarios.values() if cells and (s.bundled if asked is None else asked)]
        self._warm: set[str] = set()
        for scenario in wanted:
            if not (reason := why_fresh(plan, scenario, attempts.run.script_folder(scenario))):
                self._warm.add(scenario.name)
            elif asked:
                self._give_up(scenario.name, reason)
        self._keys: dict[str, Hashable] = {
            cell.id: (cell.environment, plan.scenarios[cell.scenario].folder, *cell.variables.items())
            for cell in cells
            if cell.scenario in self._warm and is_safe_to_fork(cell) and not _expected_to_fail(plan, cell)
        }
        counts = Counter(self._keys.values())
        self._shared = {key: _Shared(count) for key, count in counts.items() if count > 1 or asked}

    def covers(self, cell: Cell) -> bool:
        return self._keys.get(cell.id) in self._shared

    def _give_up(self, scenario: str, reason: str) -> None:
        self._warm.discard(scenario)
        self.attempts.context.events.notice(f"{scenario} starts fresh, not warm, because {reason}.")

    def start(self, cell: Cell, ready: HeldEnvironment) -> Zygote | None:
        shared = self._shared[self._keys[cell.id]]
        with shared.guard:
            if not shared.was_tried:
                shared.was_tried = True
                with contextlib.suppress(CellError, OSError):  # a fresh process says better what is wrong
                    shared.zygote = self.attempts.zygote(cell, ready, shared.stack)
            return shared.zygote

    def make(self, cell: Cell, ready: HeldEnvironment, number: int) -> Attempt:
        attempts, run = self.attempts, self.attempts.run
        warm = self._fork(cell, ready, number)
        if warm and warm.outcome.status in ("pass", "skip"):
            run.save_attempt(warm)
            return warm
        log = run.text(f"cells/{cell.id}/{number}", "output.log", LOG_BYTES)
        fresh = attempts.observe(cell, ready, number, "verdict", folder := run.begin_attempt(cell.id, number))
        if warm and warm.outcome.status == "fail" and warm.ending != "hang" and fresh.outcome.status == "pass":
            note = (
                f"A warm start gave {warm.outcome.kind} (see warm.log), and a fresh process passed."
                " --repeat shows whether it is flaky."
            )
            write_atomic(folder / "warm.log", log)
            outcome = dataclasses.replace(fresh.outcome, notes=(*fresh.outcome.notes, note))
            fresh = dataclasses.replace(fresh, outcome=outcome)
        run.save_attempt(fresh)
        return fresh

    def _fork(self, cell: Cell, ready: HeldEnvironment, number: int) -> Attempt | None:
        shared = self._shared[self._keys[cell.id]]
        try:
            if cell.scenario in self._warm and (zygote := self.start(cell, ready)):
                folder = self.attempts.run.begin_attempt(cell.id, number)
                return self.attempts.observe(cell, ready, number, "verdict", folder, zygote)
        except NotWarm as reason:
            self._give_up(cell.scenario, str(reason))
        finally:
            with shared.guard:
                shared.cells_left -= 1
                if not shared.cells_left:
                    shared.stack.close()
        return None

    def close(self) -> None:
        for shared in self._shared.values():
            shared.stack.close()


def _expected_to_fail(plan: Plan, cell: Cell) -> bool:
    """It would only have to run twice."""
    return any(selects(known.where, cell.scenario, cell.axes, cell.asked) for known in plan.matrix.known)
