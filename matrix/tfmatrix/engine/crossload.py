"""What each loading cell of `crossload` gets from its saving cell, and how the two compare."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tfmatrix.engine.value_check import Attempts
from tfmatrix.judge import checks, tolerance
from tfmatrix.judge.findings import ALLOWED
from tfmatrix.judge.predictions import Likeness, likeness
from tfmatrix.model.attempt import Comparison, Outcome
from tfmatrix.model.crossload import EVEN_AT_HOME, SAVED_BY, SAVED_FOLDER
from tfmatrix.model.kinds import Kind
from tfmatrix.model.plan import Cell, Plan
from tfmatrix.store.run import Run

SAVED_NOTHING = "It wrote no file in its working folder, so there is nothing to load. Save to a relative path."
DIFFERS_AT_HOME = (
    "Its predictions differ, but so they do in the environment that saved the model, so this one is not to blame. "
    "Check that both scripts predict on the same inputs."
)


def why_nothing_to_load(run: Run, cell: Cell) -> str:
    """Empty if the cell's saving cell has left it files."""
    folder = run.saved_files(cell.loads_from)
    saver = f"The saving script on {cell.axes.get(SAVED_BY)}"
    if folder is None:
        return f"{saver} did not pass, so there is nothing to load."
    if not folder.is_dir():
        return f"{saver} wrote no file, so there is nothing to load."
    return ""


@dataclass(frozen=True)
class LoadCheck:
    plan: Plan
    run: Run
    attempts: Attempts

    def comparisons(self, cells: Sequence[Cell]) -> Iterator[tuple[Cell, Comparison]]:
        passing = [cell for cell in cells if self.attempts.passes(cell)]
        savers = {cell.id: cell for cell in passing if cell.saves}
        for saver in savers.values():
            yield saver, self._of_a_saver(saver)

        loaders = [cell for cell in passing if cell.loads_from in savers]
        found = {cell.id: self._likenesses(cell, savers[cell.loads_from]) for cell in loaders}
        differ_at_home = {cell.loads_from for cell in loaders if cell.loads_at_home and _differs(found[cell.id])}
        for cell in loaders:
            yield cell, self._of_a_loader(cell, found[cell.id], cell.loads_from in differ_at_home)

    def _of_a_saver(self, cell: Cell) -> Comparison:
        outcomes = {}
        for attempt in self.attempts.passes(cell):
            if not (self.run.attempt_folder(cell.id, attempt.number) / SAVED_FOLDER).is_dir():
                outcomes[attempt.number] = checks.not_checked(SAVED_NOTHING)
        return Comparison(outcomes=outcomes)

    def _likenesses(self, cell: Cell, saver: Cell) -> dict[int, Likeness]:
        """Those of the cell's passing attempts, by number. Each of them loaded what the saver's first pass wrote."""
        saved = self.attempts.reported(self.attempts.passes(saver)[0])
        name = f"the saving script on {cell.axes.get(SAVED_BY)}"
        found = {}
        for attempt in self.attempts.passes(cell):
            loaded = self.attempts.reported(attempt)
            allowed = tolerance.between(loaded.timeline, saved.timeline, self.plan.matrix.options)
            found[attempt.number] = likeness(loaded, saved, allowed, name)
        return found

    def _of_a_loader(self, cell: Cell, found: dict[int, Likeness], differs_at_home: bool) -> Comparison:
        outcomes = {}
        notes = []
        for number, each in found.items():
            trouble = each.trouble
            if trouble and trouble.kind == Kind.MISMATCH and Kind.MISMATCH in self.plan.matrix.options.allow:
                notes.append(f"mismatch: {trouble.message} {ALLOWED}")
            elif trouble:
                outcomes[number] = _in_the_light_of_home(trouble, cell, differs_at_home)
        agreed = ""
        if not any(each.trouble for each in found.values()):
            agreed = next(iter(found.values())).agreed
        return Comparison(cell.loads_from, outcomes, tuple(notes), agreed=agreed)


def _differs(found: dict[int, Likeness]) -> bool:
    return any(each.trouble and each.trouble.kind == Kind.MISMATCH for each in found.values())


def _in_the_light_of_home(trouble: Outcome, cell: Cell, differs_at_home: bool) -> Outcome:
    """Two scripts that draw other inputs differ everywhere, which says nothing of any version."""
    if trouble.kind != Kind.MISMATCH or not differs_at_home:
        return trouble
    if cell.loads_at_home:
        return dataclasses.replace(trouble, message=f"{trouble.message} {EVEN_AT_HOME}")
    return checks.not_checked(DIFFERS_AT_HOME)
