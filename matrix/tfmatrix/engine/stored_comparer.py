"""Comparing cells with only the attempts that a run already holds."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.engine.comparisons import Comparer
from tfmatrix.judge.reported import Reported
from tfmatrix.model.attempt import Attempt, Comparison, Role
from tfmatrix.model.baseline import BASELINE, Baseline
from tfmatrix.model.kinds import Kind
from tfmatrix.model.plan import Cell, Plan
from tfmatrix.store.run import Run

RUN_AGAIN = "Run the cells again."


class _Lacking(Exception):
    """A comparison needs something that the run does not hold. The text names it."""


@dataclass(frozen=True)
class StoredComparer(Comparer):
    """A check that the stored attempts cannot settle is an error if it could fail the cell, and otherwise a note."""

    without_files: set[Path]
    """The folders of the attempts that have lost some of their files."""

    @classmethod
    def over(
        cls, plan: Plan, run: Run, attempts: dict[str, list[Attempt]], without_files: set[Path]
    ) -> "StoredComparer":
        def attempts_of(cell: Cell) -> list[Attempt]:
            return attempts[cell.id]

        def no_other(cell: Cell, role: Role) -> Attempt:
            raise _Lacking(f"another attempt of {cell.id}")

        return cls(plan, run, attempts_of, no_other, without_files)

    def reported(self, attempt: Attempt) -> Reported:
        """Lost events would otherwise read as a script that has no losses, which is only a note."""
        if self.run.attempt_folder(attempt.cell, attempt.number) in self.without_files:
            raise _Lacking(f"the files of attempt {attempt.number} of {attempt.cell}")
        return super().reported(attempt)

    def comparisons(self, cells: Sequence[Cell]) -> Iterator[tuple[Cell, Comparison]]:
        """A loading cell that is left without a comparison is an error by itself."""
        with contextlib.suppress(_Lacking):
            yield from super().comparisons(cells)

    def values(self, cell: Cell, reference: Cell) -> Comparison:
        try:
            return super().values(cell, reference)
        except _Lacking as lacking:
            return self._values_unsettled(cell, reference.id, lacking)

    def values_beside_its_past(self, cell: Cell, baseline: Baseline) -> Comparison:
        try:
            return super().values_beside_its_past(cell, baseline)
        except _Lacking as lacking:
            return self._values_unsettled(cell, BASELINE, lacking)

    def _values_unsettled(self, cell: Cell, reference: str, lacking: _Lacking) -> Comparison:
        can_fail = Kind.MISMATCH not in self.plan.matrix.options.allow
        return self._unsettled(cell, Comparison(reference), f"Comparing its values needs {lacking}.", can_fail)

    def speed(self, cell: Cell, reference: Cell, found: Comparison) -> Comparison:
        try:
            return super().speed(cell, reference, found)
        except _Lacking as lacking:
            can_fail = self.plan.fails_when_slow(cell.scenario)
            return self._unsettled(cell, found, f"It seems slow, and timing it alone needs {lacking}.", can_fail)

    def _unsettled(self, cell: Cell, found: Comparison, problem: str, can_fail: bool) -> Comparison:
        text = f"{problem} {RUN_AGAIN}"
        if can_fail:
            return self.unchecked(cell, found, text)
        return dataclasses.replace(found, notes=(*found.notes, text))
