"""The workflows that need no environment, and the text that they end in."""

import dataclasses
import zipfile
from pathlib import Path

import pytest

from support import SAMPLES
from tfmatrix import api
from tfmatrix.cli.views.gc import show_cleanup
from tfmatrix.cli.views.rerun import show_beside_the_old
from tfmatrix.model.grid import Grid, Result
from tfmatrix.model.news import News, Night
from tfmatrix.model.plan import Cell
from tfmatrix.report.layout import Choice
from tfmatrix.runtime.context import Context
from tfmatrix.util.errors import Exit, UserError
from tfmatrix.workflows.build import Build, build_status
from tfmatrix.workflows.cell_by_cell import by_name, name_of, worst
from tfmatrix.workflows.gc import clean_cache
from tfmatrix.workflows.init import write_example
from tfmatrix.workflows.night import FinishedNight, NightlyFlags, routine_for
from tfmatrix.workflows.overrides import Overrides
from tfmatrix.workflows.report import write_report
from tfmatrix.workflows.request import Request
from tfmatrix.workflows.rerun import MOST_REPEATS, attempts_for_flaky_cells, open_earlier_run

BUNDLE = str(SAMPLES / "format-1.zip")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def unpacked_run(name):
    with zipfile.ZipFile(BUNDLE) as archive:
        archive.extractall(name)
    return name


def result(status, **more):
    return Result("id", "train", {"tensorflow": "2.15.1"}, status, **more)


def test_a_run_that_is_named_twice_is_reported_in_its_own_folder():
    run = unpacked_run("run")
    Path(run, "grid.md").unlink()
    report = write_report([run, f"./{run}"], None, Choice())
    assert report.folder.samefile(run)
    assert len(report.grid.cells) == 2
    assert Path(run, "grid.md").is_file()


def test_a_report_in_another_folder_says_where_the_logs_are():
    report = write_report([unpacked_run("run")], "elsewhere", Choice())
    assert report.folder == Path("elsewhere")
    assert {cell.run for cell in report.grid.cells} == {"run"}


def test_a_bundle_is_reported_in_a_new_folder():
    report = write_report([BUNDLE], None, Choice())
    assert report.folder.parent.samefile("results")
    assert (report.folder / "grid.html").is_file()


def test_a_report_never_overwrites_another_runs():
    with pytest.raises(UserError, match="another run's reports"):
        write_report([unpacked_run("one")], unpacked_run("two"), Choice())


def test_an_unknown_axis_is_refused_before_anything_is_written():
    with pytest.raises(UserError, match="colour"):
        write_report([BUNDLE], "out", Choice(rows=("colour",)))
    assert not Path("out").exists()


def test_a_loaded_bundle_has_no_folder():
    assert api.load(BUNDLE).folder is None
    assert api.load(unpacked_run("run")).folder == Path("run")


def test_a_rerun_of_the_failures_chooses_only_those():
    with open_earlier_run(BUNDLE, Overrides(), only_failed=True) as earlier:
        assert earlier.chosen_cells == {"repro-tf1.14.0-cpu-1.14.0-5e3bfb25"}
    with open_earlier_run(BUNDLE, Overrides(), only_failed=False) as earlier:
        assert len(earlier.chosen_cells) == 2


def test_the_rarest_flaky_failure_sets_the_attempts_of_a_rerun():
    often = result("flaky", failures=1, attempts=2)
    rarely = result("flaky", failures=1, attempts=100)
    assert attempts_for_flaky_cells([result("fail", failures=1, attempts=1)]) is None
    assert attempts_for_flaky_cells([often]) == 5
    assert attempts_for_flaky_cells([often, rarely]) == MOST_REPEATS


def test_a_rerun_marks_the_verdicts_that_changed(capsys):
    show_beside_the_old(Grid(cells=(result("pass", previous="HANG"), result("pass", previous="pass"))), earlier=())
    assert capsys.readouterr().out.splitlines() == [
        "",
        "Before  Now",
        "HANG    pass  train tensorflow=2.15.1  <- changed",
        "pass    pass  train tensorflow=2.15.1",
        "1 of 2 verdicts changed.",
    ]


@pytest.mark.parametrize(
    ("statuses", "expected"),
    [(["ready", "skip"], Exit.OK), (["ready", "error"], Exit.ERROR), (["skip"], Exit.ERROR)],
)
def test_a_build_succeeds_if_something_is_ready_and_nothing_broke(statuses, expected):
    assert build_status([Build({}, status) for status in statuses]) == expected


def test_a_nights_routine_has_defaults():
    request = Request(["train.py"], Overrides(slurm=True))
    routine = routine_for(request, NightlyFlags("history", retain=30, bisect=True))
    assert routine.budget == 3600
    assert routine.host == "slurm"


def test_a_budget_needs_bisect():
    with pytest.raises(UserError, match="Add --bisect"):
        routine_for(Request(), NightlyFlags("history", retain=30, budget="5m"))


@pytest.mark.parametrize(
    ("change", "exit_zero", "expected"),
    [("new_failure", False, Exit.FAILED), ("new_failure", True, Exit.OK), ("still_failing", False, Exit.OK)],
)
def test_only_a_new_failure_fails_a_night(change, exit_zero, expected):
    grid = Grid(cells=(result("fail", kind="hang", attempts=1, news=News(change)),))
    finished = FinishedNight(grid, Path("run"), Night("lab", "host", "", "run", ()))
    assert finished.status(exit_zero) == expected
    assert dataclasses.replace(finished, night=None).status(exit_zero) == Exit.INTERRUPTED


def test_gc_removes_nothing_in_a_dry_run_and_never_keras_downloads(tmp_path, capsys):
    download = tmp_path / "files" / ("a" * 64) / "six.whl"
    data_set = tmp_path / "keras" / "mnist.npz"
    for path in (download, data_set):
        path.parent.mkdir(parents=True)
        path.write_bytes(b"x" * 5000)

    cleanup = clean_cache(Context(tmp_path), None, everything=True, dry_run=True)
    assert download.exists()
    show_cleanup(cleanup, as_json=False, mention_limit=False)
    table, kept, summary = capsys.readouterr().out.splitlines()
    assert table.startswith("would go")
    assert "Keras' downloads" in kept
    assert summary.startswith("Would free")

    clean_cache(Context(tmp_path), None, everything=True, dry_run=False)
    assert not download.exists()
    assert data_set.exists()


def test_init_writes_into_a_folder_and_never_overwrites():
    assert write_example(".") == Path("tfmatrix.toml")
    with pytest.raises(UserError, match="exists already"):
        write_example("tfmatrix.toml")


def test_a_cells_name_follows_latest_and_holds_only_what_pytest_can_read():
    axes = {"tensorflow": "2.22.1", "python": "3.13", "device": "cpu", "param.size": "a b"}
    cell = Cell("id", "train", axes, follows={"tensorflow": "latest", "python": ""})
    assert name_of(cell) == "train-tf:latest-cpu-size:a_b"


def test_cells_with_one_name_are_told_apart():
    cells = [Cell("train-11111111", "train", {"env.A": "a b"}), Cell("train-22222222", "train", {"env.A": "a/b"})]
    assert list(by_name(cells)) == ["train-A:a_b-11111111", "train-A:a_b-22222222"]


def test_an_error_is_worse_than_a_known_failure():
    known = result("fail", known=True)
    error = result("error")
    assert worst([result("pass"), known]) is known
    assert worst([known, error]) is error
