"""A matrix as nox sessions. `matrix_sessions` is public, and docs/python.md describes it."""

import os
from collections.abc import Callable, Mapping

import nox

from tfmatrix.report.text import word
from tfmatrix.util.errors import UserError
from tfmatrix.workflows.cell_by_cell import Cells, worst

__all__ = ["matrix_sessions"]


def matrix_sessions(
    target: str | os.PathLike[str],
    *,
    name: str = "matrix",
    options: Mapping[str, object] | None = None,
    default: bool = True,
) -> None:
    """Add the session `name`, parametrised by the matrix's cells. With `default`, a bare `nox` runs them."""
    register = nox.session(name=name, venv_backend="none", default=default)
    try:
        cells = Cells(os.fspath(target), options=options)
    except UserError as error:
        # The noxfile's other sessions must still work, for example when the index cannot be reached.
        register(_failing_session(str(error)))
        return

    def run_cell(session: nox.Session, cell: str) -> None:
        _run_cell(session, cells, cell)

    title = cells.plan.matrix.name or os.fspath(target)
    run_cell.__doc__ = f"A cell of {title}."
    parameters = [nox.param(cell, id=cell) for cell in cells.by_name]
    for_each_cell = nox.parametrize("cell", parameters)
    register(for_each_cell(run_cell))


def _failing_session(problem: str) -> Callable[[nox.Session], None]:
    def unplanned(session: nox.Session) -> None:
        session.error(problem.rstrip("."))

    unplanned.__doc__ = f"This matrix cannot be planned: {problem}"
    return unplanned


def _run_cell(session: nox.Session, cells: Cells, name: str) -> None:
    def log(text: str) -> None:
        session.log("%s", text)

    try:
        result = worst(cells.run(name, log))
    except UserError as error:
        session.error(str(error).rstrip("."))
    if result.status == "skip":
        session.skip(result.message.rstrip("."))
    log(cells.account(result))
    if result.status != "pass" and not result.known:
        session.error(word(result))
