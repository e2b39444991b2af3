"""Holds tonight's verdicts against a host's earlier nights. It reads no file and runs nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tfmatrix.model.grid import Result
from tfmatrix.model.news import Change, Entry, News, Night
from tfmatrix.report import text
from tfmatrix.report.differences import pair
from tfmatrix.util.files import digest
from tfmatrix.workflows.nightly.bulk import collector_paused

FLAKY_NIGHTS = 7
"""A flaky cell stays flaky until it has passed on this many nights running."""
CONFIRMING_ATTEMPTS = 3
CONFIRMING_IF_FLAKY = 10
JUDGED = ("pass", "fail", "flaky")
"""The statuses that judge the scenario itself. Errors and skips say nothing of it."""


@dataclass(frozen=True)
class Past:
    """One cell's earlier nights, oldest first."""

    row: str
    nights: list[Night] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    """The cell on each of those nights."""

    @property
    def last(self) -> Entry | None:
        if not self.entries:
            return None
        return self.entries[-1]

    @property
    def last_pass(self) -> int | None:
        """The place in `nights` and `entries` of the latest pass."""
        for place in reversed(range(len(self.entries))):
            if self.entries[place].status == "pass":
                return place
        return None

    @property
    def standing_failure(self) -> Entry | None:
        """The failure on the latest night that judged the scenario, if it failed then."""
        for entry in self._judged(1):
            if entry.status == "fail":
                return entry
        return None

    def was_flaky(self, nights: int = FLAKY_NIGHTS) -> bool:
        """Whether it was flaky on one of this many latest judged nights, and has only passed since."""
        for entry in self._judged(nights):
            if entry.status != "pass":
                return entry.status == "flaky"
        return False

    def _judged(self, count: int) -> list[Entry]:
        """Newest first."""
        judged = [entry for entry in reversed(self.entries) if entry.status in JUDGED]
        return judged[:count]


def rows_of(nights: Sequence[Night]) -> dict[str, Past]:
    rows: dict[str, Past] = {}
    for night in nights:
        for entry in night.cells:
            past = rows.get(entry.row)
            if past is None:
                past = rows[entry.row] = Past(entry.row)
            past.nights.append(night)
            past.entries.append(entry)
    return rows


@collector_paused()
def pasts_of(results: Sequence[Result], nights: Sequence[Night], is_whole: bool) -> tuple[list[Past], list[Entry]]:
    """Each result's past, and last night's cells that are gone. A run of part of the matrix replaces none."""
    rows = list(rows_of(nights).values())
    latest_entries = [row.entries[-1] for row in rows]
    replaceable = set()
    if is_whole:
        replaceable = {place for place, row in enumerate(rows) if row.nights[-1] is nights[-1]}
    partners = pair(latest_entries, results, replaceable.__contains__)
    pasts = []
    for place, result in enumerate(results):
        if place in partners:
            pasts.append(rows[partners[place]])
        else:
            pasts.append(_new_row(result, nights))
    unclaimed = replaceable - set(partners.values())
    gone = [latest_entries[place] for place in sorted(unclaimed)]
    return pasts, gone


def _new_row(result: Result, nights: Sequence[Night]) -> Past:
    """The date is part of the row's name, since an older row may have begun with a cell of the same id."""
    last_night = ""
    if nights:
        last_night = nights[-1].created
    return Past(digest(result.id, last_night, length=12))


def news_of(result: Result, past: Past) -> News:
    change = _change_of(result, past)
    before = ""
    if past.last:
        before = past.last.word
    last_pass = ""
    if (place := past.last_pass) is not None:
        last_pass = past.nights[place].created
    return News(change, _is_new(change, result, past), before, last_pass)


def _change_of(result: Result, past: Past) -> Change:
    if result.status == "error":
        return "error"
    if result.status == "skip":
        return "skipped"
    if result.known:
        return "still_failing"
    if result.status == "flaky":
        return "flaky"
    if result.status == "pass":
        return _change_of_a_pass(past)
    if past.standing_failure:
        return "still_failing"
    return "new_failure"


def _change_of_a_pass(past: Past) -> Change:
    # Tonight's pass is one of the nights that a flaky cell needs.
    if past.was_flaky(FLAKY_NIGHTS - 1):
        return "flaky"
    if past.standing_failure:
        return "fixed"
    if past.last and past.last.change in ("error", "flaky"):
        return "fixed"
    return "passing"


def _is_new(change: Change, result: Result, past: Past) -> bool:
    if change in ("error", "skipped"):
        if past.last is None:
            return change == "error"
        return past.last.status != result.status or past.last.kind != result.kind
    if result.known:
        return False
    if change == "flaky":
        return not past.was_flaky()
    if change == "still_failing":
        return not _fails_alike(result, past.standing_failure)
    return change in ("new_failure", "fixed")


def _fails_alike(result: Result, earlier: Entry | None) -> bool:
    return earlier is not None and earlier.kind == result.kind and earlier.signature == result.signature


def attempts_to_confirm(result: Result, past: Past) -> int:
    """How many attempts this verdict needs before anyone is told. One more failure of a flaky cell proves little."""
    change = _change_of(result, past)
    if change == "new_failure" and past.was_flaky():
        return CONFIRMING_IF_FLAKY
    if change == "new_failure":
        return CONFIRMING_ATTEMPTS
    if change == "fixed" and past.standing_failure:
        return CONFIRMING_ATTEMPTS
    return 0


def entry_of(result: Result, past: Past, news: News) -> Entry:
    seconds_of_one_attempt = result.seconds / max(1, result.attempts)
    return Entry(
        row=past.row,
        id=result.id,
        scenario=result.scenario,
        axes=result.axes,
        status=result.status,
        change=news.change,
        word=text.word(result),
        kind=result.kind,
        signature=result.signature,
        seconds=round(seconds_of_one_attempt, 2),
        follows=result.follows,
    )


@collector_paused()
def runs_needed(nights: Sequence[Night]) -> set[str]:
    """The runs to keep. For each cell that does not pass tonight, they are its last pass and the night after that."""
    rows = rows_of(nights)
    needed: set[str] = set()
    for entry in nights[-1].cells:
        if entry.status in ("pass", "skip"):
            continue
        past = rows[entry.row]
        place = past.last_pass
        if place is not None:
            needed.update(night.run for night in past.nights[place : place + 2])
    return needed
