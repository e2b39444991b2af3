"""Attempts that could not be made, because of the environment or the host."""

import dataclasses
from pathlib import Path

from tfmatrix.executors.base import Assignment
from tfmatrix.judge.causes import diagnose
from tfmatrix.model.attempt import Attempt, Cause, Outcome, Role
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind, Status
from tfmatrix.model.plan import Cell
from tfmatrix.store.attempt_files import OUTPUT_FILE
from tfmatrix.util.files import write_atomic


def refuse_cell(cell: Cell, number: int, role: Role, error: CellError, folder: Path) -> Attempt:
    """The attempt of a cell that has no environment. The error's log becomes its output."""
    status: Status = "error"
    if error.kind == Kind.INCOMPATIBLE:
        status = "skip"
    outcome = Outcome(status, error.kind, error.message, signature=error.kind, cause=_known_cause(error, cell))
    write_atomic(folder / OUTPUT_FILE, error.log or error.message)
    return Attempt(cell.id, number, outcome, role)


def refuse(assignment: Assignment, error: CellError, folder: Path) -> Attempt:
    """The attempt of a cell whose environment is built, and can therefore say which versions it holds."""
    attempt = refuse_cell(assignment.cell, assignment.number, assignment.role, error, folder)
    return dataclasses.replace(attempt, labels=assignment.held.labels)


def _known_cause(error: CellError, cell: Cell) -> Cause | None:
    diagnosis = diagnose(error.log, error.message, cell.on_gpu)
    if diagnosis is None or diagnosis.rule.fallback:
        return None
    return diagnosis.cause
