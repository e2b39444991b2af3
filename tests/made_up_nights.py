"""The history of one cell, written as a letter for each night."""

import dataclasses
from dataclasses import dataclass

import grids
from tfmatrix.model.kinds import Kind
from tfmatrix.model.news import News, Night
from tfmatrix.workflows.nightly import changes

VERDICTS = {
    ".": {"status": "pass"},
    "F": {"status": "fail", "kind": Kind.HANG},
    "X": {"status": "fail", "kind": Kind.CRASH},
    "K": {"status": "fail", "kind": Kind.HANG, "known": True},
    "~": {"status": "flaky", "kind": Kind.HANG},
    "E": {"status": "error", "kind": Kind.IMPORT},
    "s": {"status": "skip", "kind": Kind.NO_GPU},
}


@dataclass
class Lived:
    nights: list[Night]
    news: News
    """That of the last night."""
    attempts_to_confirm: int


def result_on(day, letter):
    """A cell that follows the nightly, whose version and default Python keep moving."""
    axes = {"tensorflow": f"2.23.0.dev202612{day:02}", "python": f"3.{9 + day}", "device": "cpu"}
    result = grids.result("fit", axes, None, follows={"tensorflow": "nightly", "python": ""}, seconds=day)
    return dataclasses.replace(result, **VERDICTS[letter])


def live(letters):
    """The nights are the days of December from the first, and each one's run is named by its day."""
    nights = []
    for day, letter in enumerate(letters, start=1):
        result = result_on(day, letter)
        (past,), _ = changes.pasts_of([result], nights, is_whole=False)
        news = changes.news_of(result, past)
        entry = changes.entry_of(result, past, news)
        nights.append(Night("lab", "desk", f"2026-12-{day:02}T03:00:00", str(day), (entry,)))
    return Lived(nights, news, changes.attempts_to_confirm(result, past))
