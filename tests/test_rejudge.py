"""Real cells, judged again from what their run stored."""

import dataclasses
import json
import shutil
import zipfile

import pytest

from support import OLD, Folder, contents
from tfmatrix.judge import hangs
from tfmatrix.report.files import grid_of
from tfmatrix.store.run import Run
from tfmatrix.workflows.rejudge import rejudge

REPORTS_LOSSES = """
    import os, tfmatrix_probe
    for step in range(1, 21):
        tfmatrix_probe.step(float(os.environ["SCALE"]) / step)
"""
SUITE = """
    import ctypes
    def test_passes(): pass
    def test_crashes(): ctypes.string_at(0)
    def test_fails(): assert 1 == 2
"""


def kinds(grid):
    return {cell.scenario: cell.kind for cell in grid.cells}


def with_options(run, **changes):
    return dataclasses.replace(run.plan().matrix.options, **changes)


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    here = Folder(tmp_path_factory.mktemp("varied"))
    scripts = here.scripts(
        passes="import tfmatrix_probe\nfor step in range(1, 9): tfmatrix_probe.step(1 / step)",
        raises="raise KeyError('k')",
        hangs="import threading\nthreading.Event().wait()",
        gives_nan="import tfmatrix_probe\nfor loss in 2, 1, 'nan': tfmatrix_probe.step(float(loss))",
        crashes="import ctypes; ctypes.string_at(0)",
        floods="import sys\nprint('x' * 400_000 + '\\nthe last words')\nsys.exit(3)",
        never_ends="import time, tfmatrix_probe\nwhile True: tfmatrix_probe.step(1 / time.time()); time.sleep(0.001)",
    )
    here.run(*scripts, "--stall", 2, "--timeout", 6, "--jobs", 3, tf=OLD)
    return Run(here.out)


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    here = Folder(tmp_path_factory.mktemp("compared"))
    here.run(*here.scripts(losses=REPORTS_LOSSES), "--env", "SCALE=1,1.0,1.2", "--compare", tf=OLD)
    return Run(here.out)


def test_unchanged_rules_give_the_same_grid_and_change_no_file(varied):
    before = contents(varied.folder)
    again = rejudge(varied)
    assert kinds(again.grid) == {
        "passes": None,
        "raises": "exception",
        "hangs": "hang",
        "gives_nan": "nan",
        "crashes": "crash",
        "floods": "exit",
        "never_ends": "timeout",
    }
    assert again.kept == ()
    assert again.grid == grid_of(varied)
    assert contents(varied.folder) == before


def test_observations_are_small(varied):
    sizes = [path.stat().st_size for path in varied.folder.glob("cells/*/1/observation.json")]
    assert len(sizes) == 7
    assert max(sizes) < 20_000


def test_a_changed_option_changes_the_grid(varied):
    again = rejudge(varied, with_options(varied, allow=("nan",)))
    assert kinds(again.grid) == kinds(grid_of(varied)) | {"gives_nan": None}


def test_a_changed_rule_changes_the_grid(varied, monkeypatch):
    def message(grid):
        (cell,) = (cell for cell in grid.cells if cell.scenario == "hangs")
        return cell.message

    monkeypatch.setattr(hangs, "SPINNING_CORES", -1)
    assert "blocked" in message(grid_of(varied))
    assert "spinning" in message(rejudge(varied).grid)


def test_the_command_writes_a_new_report_and_says_what_changed(compared, here):
    stale = here.path / "stale"
    shutil.copytree(compared.folder, stale)
    record = min(stale.glob("cells/*/1/record.json"))
    attempt = json.loads(record.read_text())
    attempt["outcome"] |= {"status": "fail", "kind": "hang", "signature": "hang"}  # as an older rule might have
    record.write_text(json.dumps(attempt))
    before = contents(stale)

    ran = here.tfmatrix("report", stale, "--rejudge", "--json")
    assert [cell["kind"] for cell in ran.cells] == [None, None, "mismatch"]
    assert ran.code == 1
    assert "the verdict of 1 cell changed" in ran.err
    assert len(list(here.path.glob("results/*/grid.html"))) == 1

    in_place = here.tfmatrix("report", stale, "--rejudge", "--out", stale)
    assert in_place.code == 2
    assert contents(stale) == before


def test_a_mismatch_is_found_again(compared):
    again = rejudge(compared)
    assert [cell.kind for cell in again.grid.cells] == [None, None, "mismatch"]
    assert again.kept == ()
    assert again.grid == grid_of(compared)


def test_a_wider_tolerance_removes_a_mismatch(compared):
    again = rejudge(compared, with_options(compared, rtol=0.5))
    assert [cell.status for cell in again.grid.cells] == ["pass"] * 3


def test_a_bundle_holds_no_observations_and_keeps_its_verdicts(compared, here):
    assert here.tfmatrix("bundle", compared.folder, "--out", "b.zip").code == 0
    with zipfile.ZipFile(here.path / "b.zip") as bundle:
        assert not [name for name in bundle.namelist() if "observation" in name]
    shutil.unpack_archive(here.path / "b.zip", here.path / "b")
    again = rejudge(Run(here.path / "b"))
    assert [cell.kind for cell in again.grid.cells] == [None, None, "mismatch"]
    assert len(again.kept) == 4  # The reference has a second attempt.


def test_a_suite_that_was_started_again_is_judged_the_same(here):
    here.run(here.write("test_it.py", SUITE), tf=OLD)
    (stored,) = here.out.glob("cells/*/1/observation.json")
    assert list(json.loads(stored.read_text())["processes"]) == ["", "after-2"]
    again = rejudge(Run(here.out))
    assert [cell.kind for cell in again.grid.cells] == [None, "crash", "exception"]
    assert again.kept == ()
    assert again.grid == grid_of(Run(here.out))


def test_warm_starts_and_printed_losses_are_judged_the_same(here):
    scripts = here.scripts(
        passes="print('loss 1.5')",
        fails_when_forked="import sys\nprint('loss 1.5')\nassert 'numpy' not in sys.modules",
    )
    ran = here.run(*scripts, "--warm", "--loss", "loss", tf=OLD)
    assert ran.of("passes")["warm"]
    assert "A warm start gave exception" in ran.of("fails_when_forked")["notes"][-1]
    again = rejudge(Run(here.out))
    assert again.kept == ()
    assert again.grid == grid_of(Run(here.out))
