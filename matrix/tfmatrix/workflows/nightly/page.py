"""`index.html`: each cell's history and durations. It needs neither a script nor the network."""

import itertools
import statistics
from collections import defaultdict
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
"""How many of a host's latest nights each get a mark."""
LISTED_NIGHTS = 30
WIDTH = 240
HEIGHT = 22
CURVE_HEIGHT = HEIGHT - 8
"""The rest of a row's picture is left for the band of verdicts."""
STYLES = ("grid.css", "history.css")

Links = dict[int, str]
"""The address of each night's grid, if it is still kept. A night cannot be hashed, so its `id` is the key."""


class Mark(NamedTuple):
    """One cell on one of the latest nights."""

    entry: Entry
    caption: str
    link: str


class Stretch(NamedTuple):
    """Nights running with one verdict."""

    x: float
    width: float
    status: str
    title: str
    since: str


@dataclass(frozen=True)
class Row:
    label: str
    host: str
    now: Entry
    since: str
    recent: list[Mark | None]
    """One for each of the host's latest nights, which is None if the cell did not run then."""
    stretches: list[Stretch]
    durations: str
    """The points of an SVG line."""
    usual: float | None
    """The median duration."""


@collector_paused()
def render_index(history: History, nights: Sequence[Night]) -> str:
    by_host = defaultdict(list)
    for night in nights:
        by_host[night.host].append(night)
    links = _links(history, nights)
    latest = []
    current = []
    earlier = []
    for hosts_nights in by_host.values():
        last_night = hosts_nights[-1]
        latest.append((last_night, units.plural(len(hosts_nights), "night")))
        calendar = _Calendar(hosts_nights, links)
        for past in rows_of(hosts_nights).values():
            if past.nights[-1] is last_night:
                current.append(calendar.row(past))
            else:
                earlier.append(calendar.row(past))
    with_news = [night for night in reversed(nights) if night.summary]
    return template("history.html.j2").render(
        name=nights[-1].name,
        latest=latest,
        told=with_news[:LISTED_NIGHTS],
        link=lambda night: links.get(id(night), ""),
        moment=text.moment,
        clean=text.clean,
        current=_worst_first(current),
        earlier=_worst_first(earlier),
        titles=TITLES,
        signs=SIGNS,
        width=WIDTH,
        height=HEIGHT,
        style="".join((PAGE / name).read_text(encoding="utf-8") for name in STYLES),
    )


def _links(history: History, nights: Sequence[Night]) -> Links:
    links = {}
    for night in nights:
        page = history.run_of(night).folder / "grid.html"
        if page.exists():
            links[id(night)] = page.relative_to(history.folder).as_posix()
    return links


def _worst_first(rows: list[Row]) -> list[Row]:
    changes = list(TITLES)
    return sorted(rows, key=lambda row: (changes.index(row.now.change), versions.natural(row.label), row.host))


class _Calendar:
    """One host's nights, side by side from the oldest. Each of its cells is drawn against them."""

    def __init__(self, nights: Sequence[Night], links: Links) -> None:
        self._links = links
        self._places = {id(night): place for place, night in enumerate(nights)}
        self._night_width = WIDTH / len(nights)

    def row(self, past: Past) -> Row:
        now = past.entries[-1]
        places = [self._places[id(night)] for night in past.nights]
        stretches = self._stretches(past, places)
        durations = [entry.seconds for entry in past.entries if entry.seconds]
        usual = None
        if durations:
            usual = statistics.median(durations)
        return Row(
            label=f"{now.scenario} {text.settings(lasting_axes(now.axes, now.follows))}",
            host=past.nights[-1].host,
            now=now,
            since=stretches[-1].since,
            recent=self._marks(past),
            stretches=stretches,
            durations=self._curve(past, places, longest=max(durations, default=1)),
            usual=usual,
        )

    def _marks(self, past: Past) -> list[Mark | None]:
        count = len(self._places)
        marks: list[Mark | None] = [None] * min(RECENT, count)
        for night, entry in zip(past.nights[-RECENT:], past.entries[-RECENT:], strict=True):
            nights_back = count - self._places[id(night)]
            if nights_back <= RECENT:
                marks[-nights_back] = self._mark(night, entry)
        return marks

    def _mark(self, night: Night, entry: Entry) -> Mark:
        caption = f"{text.moment(night.created)}: {entry.word}, {entry.seconds:.1f} s, {text.settings(entry.axes)}"
        return Mark(entry, caption, self._links.get(id(night), ""))

    def _stretches(self, past: Past, places: list[int]) -> list[Stretch]:
        stretches = []
        first = 0
        for _, alike in itertools.groupby(past.entries, key=lambda entry: (entry.status, entry.kind)):
            count = len(list(alike))
            entry = past.entries[first]
            since = past.nights[first].created[:10]
            start = places[first]
            end = places[first + count - 1] + 1
            x = round(start * self._night_width, 2)
            width = round((end - start) * self._night_width, 2)
            title = f"{entry.word} from {since}, for {units.plural(count, 'night')}"
            stretches.append(Stretch(x, width, entry.status, title, since))
            first += count
        return stretches

    def _curve(self, past: Past, places: list[int], longest: float) -> str:
        points = []
        for place, entry in zip(places, past.entries, strict=True):
            if entry.seconds:
                x = (place + 0.5) * self._night_width
                y = 1 + CURVE_HEIGHT * (1 - entry.seconds / longest)
                points.append(f"{x:.1f},{y:.0f}")
        return " ".join(points)
