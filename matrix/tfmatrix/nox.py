"""A matrix as nox sessions. `matrix_sessions` is public, and docs/python.md describes it."""

import os
from collections.abc import Mapping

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
    except UserError as error:  # without the index, say, the noxfile's other sessions must still work
        problem = str(error)

        def unplanned(session: nox.Session) -> None:
            session.error(problem.rstrip("."))

        unplanned.__doc__ = f"This matrix cannot be planned: {problem}"
        register(unplanned)
        return

    def run_cell(session: nox.Session, cell: str) -> None:
        try:
            result = worst(cells.run(cell, lambda line: session.log("%s", line)))
        except UserError as error:
            session.error(str(error).rstrip("."))
        if result.status == "skip":
            session.skip(result.message.rstrip("."))
        session.log("%s", cells.account(result))
        if result.status != "pass" and not result.known:
            session.error(word(result))

    run_cell.__doc__ = f"A cell of {cells.plan.matrix.name or os.fspath(target)}."
    register(nox.parametrize("cell", [nox.param(cell, id=cell) for cell in cells.by_name])(run_cell))
