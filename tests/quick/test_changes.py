"""The rules for what is new, on made-up nights."""

import pytest

import grids
from made_up_nights import live
from tfmatrix.report.news import summarise
from tfmatrix.workflows.nightly import changes


@pytest.mark.parametrize(
    ("letters", "change", "is_new", "attempts"),
    [
        (".", "passing", False, 0),
        ("F", "new_failure", True, 3),
        (".F", "new_failure", True, 3),
        (".FF", "still_failing", False, 0),
        (".FX", "still_failing", True, 0),
        (".K", "still_failing", False, 0),
        (".F.", "fixed", True, 3),
        (".F..", "passing", False, 0),
        (".E", "error", True, 0),
        (".EE", "error", False, 0),
        (".E.", "fixed", True, 0),
        (".EF", "new_failure", True, 3),
        ("FEF", "still_failing", False, 0),
        ("FsF", "still_failing", False, 0),
        ("s", "skipped", False, 0),
        (".s", "skipped", True, 0),
        (".~", "flaky", True, 0),
        (".~.~", "flaky", False, 0),
        (".~.F", "new_failure", True, 10),
        ("~......", "flaky", False, 0),
        ("~.......", "fixed", True, 0),
        ("~........", "passing", False, 0),
        ("~FF.", "fixed", True, 3),
    ],
)
def test_each_history_gives_its_change(letters, change, is_new, attempts):
    lived = live(letters)
    assert lived.news.change == change
    assert lived.news.is_new == is_new
    assert lived.attempts_to_confirm == attempts


def test_a_cell_keeps_its_row_while_its_versions_move():
    entries = [night.cells[0] for night in live(".FEs.").nights]
    assert len({entry.id for entry in entries}) == 5
    assert len({entry.row for entry in entries}) == 1


@pytest.mark.parametrize(
    ("letters", "last_pass"),
    [(".F", "2026-12-01T03:00:00"), ("..FEF", "2026-12-02T03:00:00"), ("FF", "")],
)
def test_news_dates_the_last_pass(letters, last_pass):
    assert live(letters).news.last_pass == last_pass


def test_cells_that_vanish_are_news():
    _, gone = changes.pasts_of([], live(".").nights, is_whole=True)
    assert "No longer run: fit" in summarise("lab", [], gone)


def test_a_run_of_part_of_the_matrix_misses_no_cell():
    _, gone = changes.pasts_of([], live(".").nights, is_whole=False)
    assert gone == []


def test_a_cell_that_differs_only_in_versions_takes_over_a_row_only_in_a_whole_run():
    nights = live(".").nights
    pinned = grids.result("fit", {"tensorflow": "2.15.1", "device": "cpu"}, None)
    (in_whole,), gone = changes.pasts_of([pinned], nights, is_whole=True)
    assert in_whole.nights == nights
    assert gone == []
    (in_part,), _ = changes.pasts_of([pinned], nights, is_whole=False)
    assert in_part.nights == []


@pytest.mark.parametrize(
    ("letters", "runs"),
    [("..FFF", {"2", "3"}), (".F.EE", {"3", "4"}), (".F.", set()), (".s", set()), ("FF", set())],
)
def test_what_does_not_pass_keeps_its_last_pass_and_the_night_after(letters, runs):
    assert changes.runs_needed(live(letters).nights) == runs
