"""A run's folder. There is no database, so a run can be copied, merged and kept on a shared disk."""

import dataclasses
import json
import os
import shutil
from pathlib import Path

from tfmatrix.model.attempt import Attempt, Comparison
from tfmatrix.model.baseline import BASELINE, Baseline
from tfmatrix.model.bisection import Bisection
from tfmatrix.model.crossload import SAVED_FOLDER
from tfmatrix.model.grid import Grid
from tfmatrix.model.lock import Lock
from tfmatrix.model.news import News, StoredNews
from tfmatrix.model.plan import Plan
from tfmatrix.model.revisions import REVISIONS
from tfmatrix.model.scenario import Scenario
from tfmatrix.model.timeline import Timeline
from tfmatrix.model.triage import Findings
from tfmatrix.model.why import Why
from tfmatrix.store import formats, references
from tfmatrix.store.attempt_files import EVENTS_FILE, files_in, force_files_to_disk, read_timeline
from tfmatrix.store.names import is_one_name, leads_outside, safe_name
from tfmatrix.store.pylock import write_pylock
from tfmatrix.util.errors import UserError
from tfmatrix.util.files import force_to_disk, read_bytes, read_text, remove_tree, write_atomic

MARK = ".tfmatrix-run"
"""Marks a folder as a run's, so that a project's copy leaves it out. A running run also holds a lock on it."""
PLAN_FILE = "run.json"
GRID_FILE = "grid.json"
CUT = "[...]"


class Run:
    """It may have come from anywhere, so no name that it stores, and no link in it, can lead outside its folder."""

    def __init__(self, folder: Path, durable: bool = True) -> None:
        """A copy that is thrown away if the host goes down, such as a bundle being packed, need not be `durable`."""
        self.folder = folder
        self.durable = durable

    @classmethod
    def existing(cls, folder: Path) -> "Run":
        if folder.name in (GRID_FILE, PLAN_FILE):
            folder = folder.parent
        if (folder / PLAN_FILE).is_file() or (folder / GRID_FILE).is_file():
            return cls(folder)
        runs_inside = sorted(path.parent for path in folder.glob(f"*/{PLAN_FILE}"))
        fix = "Name a folder that `tfmatrix run` wrote."
        if runs_inside:
            fix = f"Did you mean {runs_inside[-1]}?"
        raise UserError(f"{folder} is not a run's folder.", fix)

    @property
    def has_plan(self) -> bool:
        return os.path.isfile(self.folder / PLAN_FILE)

    def path(self, *names: str) -> Path:
        """The path of something in the run, which need not exist."""
        path = self.folder
        for name in names:
            if not is_one_name(name):
                raise formats.damaged(self.folder, f"{name!r} is not the name of a file or folder")
            path = path / name
            if os.path.islink(path) and leads_outside(path, self.folder):
                raise UserError(f"{path} is a link that leads out of its run.", "Put a copy in its place.")
        return path

    def refuse_links(self) -> None:
        """A resumed run opens these files in place, and so would write wherever a link among them leads."""
        for path in (self.folder / MARK, *self.folder.glob("environments/*/*")):
            self.path(*path.relative_to(self.folder).parts)

    def plan(self) -> Plan:
        path = self.path(PLAN_FILE)
        plan = formats.PLAN.read(path)
        references.check_plan(plan, path)
        return plan

    def save_plan(self, plan: Plan) -> None:
        formats.PLAN.write(self.folder / PLAN_FILE, plan, self.durable)

    def grid(self) -> Grid | None:
        path = self.path(GRID_FILE)
        grid = formats.GRID.read_if_present(path)
        if grid:
            references.check_grid(grid, path, is_merged=not self.has_plan)
        return grid

    def script_folder(self, scenario: Scenario) -> Path:
        names = ("scripts", safe_name(scenario.name))
        for source in scenario.sources:
            self.path(*names, *Path(source).parts)  # Callers open these, so none may lead outside.
        return self.path(*names)

    def save_scripts(self, scenario: Scenario, origin: Path) -> None:
        """Attempts run these copies, so that editing a script meanwhile cannot change half a grid."""
        folder = self.script_folder(scenario)
        folder.mkdir(parents=True, exist_ok=True)
        for name in scenario.sources:
            write_atomic(folder / name, _as_python_reads_it(origin / name))
            shutil.copymode(origin / name, folder / name)

    def environment_folder(self, key: str) -> Path:
        return self.path("environments", key)

    def lock(self, key: str) -> Lock | None:
        if not key:
            return None
        path = self.path("environments", key, "lock.json")
        lock = formats.LOCK.read_if_present(path)
        if lock:
            references.check_lock(lock, path)
        return lock

    def save_lock(self, key: str, lock: Lock) -> None:
        formats.LOCK.write(self.environment_folder(key) / "lock.json", lock, self.durable)
        write_pylock(self.environment_folder(key), lock)

    def bisection(self) -> Bisection | None:
        return formats.BISECTION.read_if_present(self.path("bisect.json"))

    def save_bisection(self, bisection: Bisection) -> None:
        formats.BISECTION.write(self.folder / "bisect.json", bisection, self.durable)

    def why(self) -> Why | None:
        return formats.WHY.read_if_present(self.path("why.json"))

    def save_why(self, answer: Why) -> None:
        formats.WHY.write(self.path("why.json"), answer, self.durable)

    def findings(self) -> Findings | None:
        return formats.FINDINGS.read_if_present(self.path("findings.json"))

    def save_findings(self, findings: Findings) -> None:
        formats.FINDINGS.write(self.path("findings.json"), findings, self.durable)

    def news(self) -> dict[str, News]:
        stored = formats.NEWS.read_if_present(self.path("news.json"))
        if stored is None:
            return {}
        return stored.cells

    def save_news(self, news: dict[str, News]) -> None:
        formats.NEWS.write(self.folder / "news.json", StoredNews(news), self.durable)

    def revision_folder(self, name: str) -> Path:
        return self.path(REVISIONS, name)

    def cell_folder(self, cell: str) -> Path:
        return self.path("cells", cell)

    def attempt_folder(self, cell: str, number: int) -> Path:
        return self.path("cells", cell, str(number))

    def begin_attempt(self, cell: str, number: int) -> Path:
        """An empty folder for the attempt, in place of whatever an interrupted one left."""
        folder = self.attempt_folder(cell, number)
        remove_tree(folder)
        folder.mkdir(parents=True)
        return folder

    def save_attempt(self, attempt: Attempt) -> None:
        """An attempt counts as finished once it has its record, so its other files reach the disk first."""
        folder = self.attempt_folder(attempt.cell, attempt.number)
        if self.durable:
            folder.mkdir(parents=True, exist_ok=True)
            force_files_to_disk(folder)
            # A file is lost with any of the folders that lead to it.
            for parent in (folder.parent, self.folder / "cells", self.folder):
                force_to_disk(parent)
        formats.ATTEMPT.write(folder / "record.json", attempt, self.durable)

    def attempts(self, cell: str) -> list[Attempt]:
        folders = [path.parent.name for path in self.cell_folder(cell).glob("*/record.json")]
        records = [self._attempt(cell, folder) for folder in folders]
        return sorted(records, key=lambda attempt: attempt.number)

    def _attempt(self, cell: str, folder: str) -> Attempt:
        path = self.path("cells", cell, folder, "record.json")
        attempt = formats.ATTEMPT.read(path)
        references.check_attempt(attempt, path)
        if attempt.cell == cell:
            return attempt
        return dataclasses.replace(attempt, cell=cell)  # Its files are found by this name.

    def saved_files(self, cell: str) -> Path | None:
        """Where a saving cell's first pass left its files, if it wrote any. None if the cell has not passed."""
        for attempt in self.attempts(cell):
            if attempt.outcome.status == "pass":
                return self.path("cells", cell, str(attempt.number), SAVED_FOLDER)
        return None

    def timeline(self, attempt: Attempt) -> Timeline:
        return read_timeline(self.attempt_folder(attempt.cell, attempt.number))

    def comparison(self, cell: str) -> Comparison | None:
        return formats.COMPARISON.read_if_present(self.path("cells", cell, "comparison.json"))

    def save_comparison(self, cell: str, comparison: Comparison) -> None:
        formats.COMPARISON.write(self.cell_folder(cell) / "comparison.json", comparison, self.durable)

    def baseline_folder(self, cell: str) -> Path:
        return self.path("cells", cell, BASELINE)

    def baseline(self, cell: str) -> Baseline | None:
        return formats.BASELINE.read_if_present(self.path("cells", cell, BASELINE, "baseline.json"))

    def save_baseline(self, cell: str, baseline: Baseline, origin: Path) -> None:
        """`origin` is the folder that has the events and the arrays."""
        folder = self.baseline_folder(cell)
        for path in files_in(origin):
            if path.name == EVENTS_FILE or path.name.startswith("array-"):
                write_atomic(folder / path.name, read_bytes(path))
        formats.BASELINE.write(folder / "baseline.json", baseline, self.durable)

    def text(self, folder: str, name: str, limit: int, from_end: bool = True) -> str:
        """Up to `limit` bytes of one of an attempt's files, or nothing if it has none."""
        path = self.folder / folder / name
        if not folder or not os.path.isfile(path) or leads_outside(path, self.folder):
            return ""
        if not self.has_plan and not os.path.isfile(self.folder / GRID_FILE):
            return ""  # A merged grid names the folders of its runs, and may name one that is none.
        is_cut = path.stat().st_size > limit
        with path.open("rb") as stream:
            if is_cut and from_end:
                stream.seek(-limit, os.SEEK_END)
            text = stream.read(limit).decode(errors="replace")
        if not is_cut:
            return text
        if from_end:
            return f"{CUT}\n{text}"
        return f"{text}\n{CUT}"


def _as_python_reads_it(script: Path) -> bytes | str:
    """Python cannot read UTF-16, in which some Windows editors save."""
    data = read_bytes(script)
    if json.detect_encoding(data).startswith("utf-8"):
        return data
    return read_text(script)
