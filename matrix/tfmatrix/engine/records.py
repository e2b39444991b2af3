"""The attempts that each cell of a run has so far."""

from tfmatrix.model.attempt import Attempt
from tfmatrix.model.kinds import Kind
from tfmatrix.model.plan import Cell
from tfmatrix.store.run import Run
from tfmatrix.util.files import remove_tree

WORTH_RETRYING = (Kind.LOCK, Kind.BUILD, Kind.HOST, Kind.NOT_RUN)


class Records:
    """A cell's stored attempts are read once. Those that the host or a build prevented are then dropped."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._by_cell: dict[str, list[Attempt]] = {}

    def of(self, cell: Cell) -> list[Attempt]:
        if cell.id not in self._by_cell:
            self._by_cell[cell.id] = self._load(cell)
        return self._by_cell[cell.id]

    def add(self, cell: Cell, attempt: Attempt) -> None:
        attempts = self.of(cell)
        attempts.append(attempt)
        attempts.sort(key=lambda each: each.number)

    def reload(self, cell: Cell) -> None:
        self._by_cell[cell.id] = self._load(cell)

    def next_number(self, cell: Cell) -> int:
        numbers = [attempt.number for attempt in self.of(cell)]
        return max(numbers, default=0) + 1

    def missing(self, cell: Cell, repeat: int) -> int:
        """How many attempts the cell lacks. One that could not start is not tried again in this run."""
        counted = [attempt for attempt in self.of(cell) if attempt.role == "verdict"]
        if any(attempt.ending == "not-started" for attempt in counted):
            return 0
        return max(0, repeat - len(counted))

    def _load(self, cell: Cell) -> list[Attempt]:
        kept = []
        for attempt in self._run.attempts(cell.id):
            if attempt.outcome.kind in WORTH_RETRYING:
                remove_tree(self._run.attempt_folder(cell.id, attempt.number))
            else:
                kept.append(attempt)
        return kept
