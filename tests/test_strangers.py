"""Real cells, made from what a stranger sent."""

import gc
from pathlib import Path

from bundles import zipped
from grids import recorded_run
from support import OLD, verdict
from tfmatrix.workflows import cell_by_cell
from tfmatrix.workflows.overrides import Overrides


def test_a_bundle_stays_unpacked_while_its_cells_run_one_by_one(here, monkeypatch):
    monkeypatch.chdir(here.path)
    # A bundle has no versions of its own as a target, and the tests name exact ones.
    monkeypatch.setattr(cell_by_cell, "Overrides", lambda options: Overrides(axes={"tf": OLD}, options=options))
    bundle = zipped(recorded_run(here.path / "run").folder, here.path / "a.zip")
    cells = cell_by_cell.Cells(bundle, {"backend": "local"})
    (name,) = cells.by_name
    assert [result.status for result in cells.run(name, print)] == ["pass"]

    unpacked = Path(cells.plan.scenarios["fit"].folder)
    del cells
    gc.collect()
    assert not unpacked.exists()


def test_a_bundles_pattern_that_never_finishes_gives_no_verdict(here):
    run = recorded_run(here.path / "run", script="print('a' * 60 + '!')\n", fail_if=("(a+)+$",))
    ran = here.run(zipped(run.folder, here.path / "a.zip"), tf=OLD)
    assert ran.code == 3
    assert verdict(ran.cell) == "error not-checked"
    assert "'(a+)+$' takes too long" in ran.cell["message"]
