"""`index.html`: each cell's history and durations. It needs neither a script nor the network."""

import itertools
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tfmatrix.model.identity import lasting_axes
from tfmatrix.model.news import Entry, Night
from tfmatrix.report import text
from tfmatrix.report.html import PAGE, SIGNS, template
from tfmatrix.report.news import TITLES
from tfmatrix.util import units, versions
from tfmatrix.workflows.nightly.bulk import collector_paused
from tfmatrix.workflows.nightly.changes import Past, rows_of
from tfmatrix.workflows.nightly.history import History

RECENT = 14
LISTED_NIGHTS = 30
WIDTH, HEIGHT = 240, 22


class Stretch(NamedTuple):
    """Nights running with one verdict."""

    x: float
    width: float
    status: str
    title: str


@dataclass(frozen=True)
class Row:
    label: str
    host: str
    now: Entry
    since: str
    recent: list[tuple[Entry, str, str] | None]
    """For each of the host's latest nights: the cell, a caption and a link."""
    stretches: list[Stretch]
    durations: str
    usual: float | None


@collector_paused()
def render_index(history: History, nights: Sequence[Night]) -> str:
    by_host: dict[str, list[Night]] = {}
    for night in nights:
        by_host.setdefault(night.host, []).append(night)
    links = {
        id(night): page.relative_to(history.folder).as_posix()
        for night in nights
        if (page := history.run_of(night).folder / "grid.html").exists()
    }
    current, earlier = list[Row](), list[Row]()
    for own in by_host.values():
        places = {id(night): place for place, night in enumerate(own)}
        for past in rows_of(own).values():
            (current if past.nights[-1][0] is own[-1] else earlier).append(_row(past, places, links))
    for rows in (current, earlier):
        rows.sort(key=lambda row: (list(TITLES).index(row.now.change), versions.natural(row.label), row.host))
    return template("history.html.j2").render(
        name=nights[-1].name,
        latest=[(own[-1], units.plural(len(own), "night")) for own in by_host.values()],
        told=[night for night in reversed(nights) if night.summary][:LISTED_NIGHTS],
        link=lambda night: links.get(id(night), ""),
        moment=text.moment,
        clean=text.clean,
        current=current,
        earlier=earlier,
        titles=TITLES,
        signs=SIGNS,
        width=WIDTH,
        height=HEIGHT,
        style="".join((PAGE / name).read_text(encoding="utf-8") for name in ("grid.css", "history.css")),
    )


def _row(past: Past, places: dict[int, int], links: dict[int, str]) -> Row:
    (last, now), step = past.nights[-1], WIDTH / len(places)
    recent: list[tuple[Entry, str, str] | None] = [None] * min(RECENT, len(places))
    for night, entry in past.nights[-RECENT:]:
        if (back := len(places) - places[id(night)]) <= RECENT:
            caption = f"{text.moment(night.created)}: {entry.word}, {entry.seconds:.1f} s, {text.settings(entry.axes)}"
            recent[-back] = entry, caption, links.get(id(night), "")
    stretches, since = [], ""
    for _, group in itertools.groupby(past.nights, lambda each: (each[1].status, each[1].kind)):
        (first, entry), *rest = group
        start, end, since = places[id(first)], places[id(rest[-1][0] if rest else first)], first.created[:10]
        title = f"{entry.word} from {since}, for {units.plural(len(rest) + 1, 'night')}"
        stretches.append(Stretch(round(start * step, 2), round((end - start + 1) * step, 2), entry.status, title))
    timed = [(places[id(night)], entry.seconds) for night, entry in past.nights if entry.seconds]
    top = max((seconds for _, seconds in timed), default=1)
    points = " ".join(f"{(place + 0.5) * step:.1f},{1 + (HEIGHT - 8) * (1 - s / top):.0f}" for place, s in timed)
    label = f"{now.scenario} {text.settings(lasting_axes(now.axes, now.follows))}"
    usual = statistics.median(seconds for _, seconds in timed) if timed else None
    return Row(label, last.host, now, since, recent, stretches, points, usual)
