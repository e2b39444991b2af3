"""Tonight's verdicts against a host's earlier nights. Pure."""

from collections import defaultdict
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


@dataclass(frozen=True)
class Past:
    """One cell's earlier nights, oldest first."""

    row: str
    nights: list[tuple[Night, Entry]] = field(default_factory=list)

    @property
    def last(self) -> Entry | None:
        return self.nights[-1][1] if self.nights else None

    def judged(self, count: int) -> list[Entry]:
        """The latest nights on which the scenario itself was judged, newest first. Errors and skips say nothing."""
        return [entry for _, entry in reversed(self.nights) if entry.status in ("pass", "fail", "flaky")][:count]

    @property
    def last_pass(self) -> tuple[Night, Entry] | None:
        return next((each for each in reversed(self.nights) if each[1].status == "pass"), None)

    def was_flaky(self, nights: int = FLAKY_NIGHTS) -> bool:
        return next((entry.status for entry in self.judged(nights) if entry.status != "pass"), "") == "flaky"


def rows_of(nights: Sequence[Night]) -> dict[str, Past]:
    rows: dict[str, list[tuple[Night, Entry]]] = defaultdict(list)
    for night in nights:
        for entry in night.cells:
            rows[entry.row].append((night, entry))
    return {row: Past(row, found) for row, found in rows.items()}


@collector_paused()
def pasts_of(results: Sequence[Result], nights: Sequence[Night], is_whole: bool) -> tuple[list[Past], list[Entry]]:
    """Each result's past, and last night's cells that are gone. A run of part of the matrix replaces none."""
    rows = list(rows_of(nights).values())
    latest = [row.nights[-1][1] for row in rows]
    current = {place for place, row in enumerate(rows) if is_whole and row.nights[-1][0] is nights[-1]}
    partners = pair(latest, results, current.__contains__)
    newest = nights[-1].created if nights else ""
    pasts = [
        rows[partners[place]] if place in partners else Past(digest(result.id, newest, length=12))
        for place, result in enumerate(results)
    ]
    return pasts, [latest[place] for place in sorted(current - set(partners.values()))]


def news_of(result: Result, past: Past) -> News:
    last, judged = past.last, next(iter(past.judged(1)), None)
    was_failing = judged is not None and judged.status == "fail"
    change: Change
    if result.status in ("error", "skip"):
        change = "error" if result.status == "error" else "skipped"
        is_new = (last.status, last.kind) != (result.status, result.kind) if last else change == "error"
    elif result.known:
        change, is_new = "still_failing", False
    elif result.status == "flaky" or (result.status == "pass" and past.was_flaky(FLAKY_NIGHTS - 1)):
        change, is_new = "flaky", not past.was_flaky()
    elif result.status == "pass":
        is_new = was_failing or (last is not None and last.change in ("error", "flaky"))
        change = "fixed" if is_new else "passing"
    elif judged and was_failing:
        change, is_new = "still_failing", (judged.kind, judged.signature) != (result.kind, result.signature)
    else:
        change, is_new = "new_failure", True
    return News(change, is_new, last.word if last else "", past.last_pass[0].created if past.last_pass else "")


def attempts_to_confirm(result: Result, past: Past) -> int:
    """How many attempts this verdict needs before anyone is told. One more failure of a flaky cell proves little."""
    news = news_of(result, past)
    if news.change == "new_failure":
        return CONFIRMING_IF_FLAKY if past.was_flaky() else CONFIRMING_ATTEMPTS
    was_failing = any(entry.status == "fail" for entry in past.judged(1))
    return CONFIRMING_ATTEMPTS if news.change == "fixed" and was_failing else 0


def entry_of(result: Result, past: Past, news: News) -> Entry:
    seconds = round(result.seconds / max(1, result.attempts), 2)
    return Entry(
        past.row,
        result.id,
        result.scenario,
        result.axes,
        result.status,
        news.change,
        text.word(result),
        result.kind,
        result.signature,
        seconds,
        result.follows,
    )


@collector_paused()
def runs_needed(nights: Sequence[Night]) -> set[str]:
    """For each cell that does not pass tonight: its last pass, and the night after that."""
    rows, needed = rows_of(nights), set[str]()
    for past in (rows[entry.row] for entry in nights[-1].cells if entry.status not in ("pass", "skip")):
        passes = [place for place, (_, entry) in enumerate(past.nights) if entry.status == "pass"]
        needed.update(night.run for night, _ in (past.nights[passes[-1] :][:2] if passes else ()))
    return needed
