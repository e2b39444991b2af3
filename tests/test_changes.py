"""The rules for what is new, on made-up nights."""

import dataclasses
import gc

import pytest

import grids
from tfmatrix.model.identity import lasting_axes
from tfmatrix.model.news import Night
from tfmatrix.report.news import summarise
from tfmatrix.workflows.nightly import changes
from tfmatrix.workflows.nightly.history import History

VERDICTS = {
    ".": ("pass", None),
    "F": ("fail", "hang"),
    "X": ("fail", "crash"),
    "~": ("flaky", "hang"),
    "E": ("error", "import"),
    "s": ("skip", "no-gpu"),
}


def on_night(number, letter):
    """A cell that follows the nightly, whose version and default Python keep moving."""
    axes = {"tensorflow": f"2.23.0.dev202612{number + 1:02}", "python": f"3.{10 + number}", "device": "cpu"}
    status, kind = VERDICTS[letter]
    result = grids.result("fit", axes, kind, follows={"tensorflow": "nightly", "python": ""})
    return dataclasses.replace(result, status=status)


def live(letters):
    nights = []
    for number, letter in enumerate(letters):
        result = on_night(number, letter)
        (past,), _ = changes.pasts_of([result], nights, is_whole=False)
        news = changes.news_of(result, past)
        nights.append(Night("lab", "a", f"{number:04}", str(number), (changes.entry_of(result, past, news),)))
    return nights, news, changes.attempts_to_confirm(result, past)


@pytest.mark.parametrize(
    ("letters", "change", "is_new", "attempts"),
    [
        (".", "passing", False, 0),
        ("F", "new_failure", True, 3),
        (".F", "new_failure", True, 3),
        (".FF", "still_failing", False, 0),
        (".FX", "still_failing", True, 0),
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
    nights, news, confirming = live(letters)
    assert (news.change, news.is_new, confirming) == (change, is_new, attempts)
    assert len({night.cells[0].row for night in nights}) == 1


def test_cells_that_vanish_are_news():
    nights, *_ = live(".")
    _, gone = changes.pasts_of([], nights, is_whole=True)
    assert "No longer run: fit" in summarise("lab", [], gone)


def test_a_plan_says_what_each_cell_follows(here):
    flags = ["--tf", "nightly,latest,2.14..2.15,2.13.0", "--device", "gpu", "--with", "numpy=latest", "--json"]
    cells = here.tfmatrix("plan", "gemm_launch", *flags).cells
    assert [lasting_axes(cell["axes"], cell["follows"]) for cell in cells] == [
        {"tensorflow": word, "device": "gpu", "numpy": "latest"}
        for word in ("nightly", "latest", "2.14", "2.15", "2.13.0")
    ]


def test_a_history_keeps_a_year_of_nights(tmp_path):
    history, (night,) = History(tmp_path), live(".")[0]
    nights = [dataclasses.replace(night, created=f"{n:04}", run=str(n)) for n in range(370)]
    for each in nights:
        history.save(each)
    history.prune(nights, 30, needed={"1"})
    assert [each.run for each in history.nights(pytest.fail)] == ["1", *map(str, range(5, 370))]


@pytest.mark.parametrize("enabled", [True, False])
def test_loading_a_history_pauses_the_collector_and_leaves_it_as_it_was(tmp_path, enabled):
    history, seen = History(tmp_path), []
    history.nights_of("host").mkdir(parents=True)
    (history.nights_of("host") / "damaged.json").write_text("{")

    def interrupt(_):
        seen.append(gc.isenabled())
        raise KeyboardInterrupt

    (gc.enable if enabled else gc.disable)()
    try:
        with pytest.raises(KeyboardInterrupt):
            history.nights(interrupt)
        assert (seen, gc.isenabled()) == ([False], enabled)
    finally:
        gc.enable()


def test_diff_sorts_cells_into_new_failures_fixes_and_changes(here):
    old = {"a": None, "b": "hang", "c": "hang", "d": None, "e": "hang", "gone": None}
    new = {"a": "hang", "b": None, "c": "crash", "d": None, "e": "build", "more": None, "worse": "nan"}
    for folder, kinds, version in ("old", old, "2.15.1"), ("new", new, "2.16.1"):
        cells = [grids.result(name, {"tensorflow": version}, kind) for name, kind in kinds.items()]
        grids.store(
            here.path / folder, [dataclasses.replace(c, status="error") if c.kind == "build" else c for c in cells]
        )
    ran = here.tfmatrix("diff", "old", "new", "--json")
    assert {
        key: [cell["scenario"] for cell in cells] for key, cells in ran.json.items() if isinstance(cells, list)
    } == {
        "new_failures": ["a", "worse"],
        "fixed": ["b"],
        "changed": ["c", "e"],
        "added": ["more"],
        "removed": ["gone"],
    }
    assert (ran.code, here.tfmatrix("diff", "new", "new").code, here.tfmatrix("diff", "new", "nowhere").code) == (
        1,
        0,
        2,
    )
