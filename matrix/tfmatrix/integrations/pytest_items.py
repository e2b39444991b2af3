"""A matrix file and its cells, as pytest's collector and tests."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from tfmatrix.report.text import clean
from tfmatrix.store.run import Run
from tfmatrix.util.errors import UserError
from tfmatrix.workflows.cell_by_cell import Cells, worst

LOG_BYTES = 8000


class MatrixFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        try:
            cells = Cells(str(self.path))
        except UserError as error:
            raise self.CollectError(str(error)) from None
        return (CellTest.from_parent(self, name=name, cells=cells) for name in cells.by_name)


class CellTest(pytest.Item):
    def __init__(self, *, cells: Cells, **more: Any) -> None:
        super().__init__(**more)
        self.cells = cells

    def setup(self) -> None:
        """The cell runs here, since only in set-up does pytest tell an error from a failure."""
        try:
            results = self.cells.run(self.name, print)
        except UserError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        self.result = worst(results)
        self.user_properties += self.result.axes.items()
        self._attach_log()
        if self.result.status == "skip":
            pytest.skip(self.result.message)
        if self.result.status == "error":
            pytest.fail(self.cells.account(self.result), pytrace=False)

    def runtest(self) -> None:
        if self.result.known:
            reason = self.result.known_reason or "listed in the matrix file"
            pytest.xfail(f"{self.result.kind}: {reason}")
        if self.result.failed:
            pytest.fail(self.cells.account(self.result), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name

    def _attach_log(self) -> None:
        if not self.cells.folder:
            return
        run = Run(self.cells.folder)
        log = run.text(self.result.folder, "output.log", LOG_BYTES)
        if log:
            self.add_report_section("setup", "output of the cell", clean(log))
