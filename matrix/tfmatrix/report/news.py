"""What is new, in a few lines: for the terminal, the webhook and the history's page."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from tfmatrix.model.grid import Result
from tfmatrix.model.news import Change, Entry, News
from tfmatrix.report import text
from tfmatrix.util import units

TITLES: dict[Change, str] = {
    "new_failure": "newly failing",
    "error": "in error",
    "flaky": "flaky",
    "still_failing": "still failing",
    "fixed": "fixed",
    "skipped": "skipped",
    "passing": "passing",
}
"""In the order in which a summary lists them."""
WHEN_NEW = TITLES | {
    "error": "newly in error",
    "flaky": "newly flaky",
    "still_failing": "failing in another way",
    "skipped": "newly skipped",
}
MOST_GROUPS = 8
LONGEST_LINE = 400


@dataclass(frozen=True)
class _Group:
    """Cells that changed in the same way. `news` is the first one's."""

    news: News
    results: list[Result]


def tally(results: Sequence[Result]) -> str:
    counts = Counter(result.news.change for result in results if result.news)
    parts = [f"{counts[change]:,} {title}" for change, title in TITLES.items() if counts[change]]
    return ", ".join(parts)


def summarise(subject: str, results: Sequence[Result], gone: Sequence[Entry]) -> str:
    """The summary is empty if nothing is new."""
    groups = _new_groups(results)
    if not groups and not gone:
        return ""
    lines = [f"{subject}: {tally(results)}."]
    for group in groups[:MOST_GROUPS]:
        lines += _group_lines(group)
    cells_left_out = sum(len(group.results) for group in groups[MOST_GROUPS:])
    if cells_left_out:
        lines.append(f"And {units.plural(cells_left_out, 'more cell')}.")
    if gone:
        lines.append(_no_longer_run(gone))
    return "\n".join(lines)


def _new_groups(results: Sequence[Result]) -> list[_Group]:
    """The cells of which something is new, with the worst change first."""
    groups: dict[Hashable, _Group] = {}
    for result in results:
        news = result.news
        if news is None or not news.is_new:
            continue
        way: Hashable = result.message
        if result.failed:
            way = (result.scenario, result.signature, news.culprits)
        group = groups.setdefault((news.change, way), _Group(news, []))
        group.results.append(result)
    order = list(TITLES)
    return sorted(groups.values(), key=lambda group: order.index(group.news.change))


def _group_lines(group: _Group) -> list[str]:
    first = group.results[0]
    title = WHEN_NEW[group.news.change].capitalize()
    verdict = text.word(first)
    if group.news.change == "fixed":
        verdict = f"was {group.news.before}"
    lines = [f"{title}: {text.heading(group.results)}: {verdict}"]
    for line in text.story(first):
        shortened = text.one_line(line)[:LONGEST_LINE]
        lines.append(f"  {shortened}")
    return lines


def _no_longer_run(gone: Sequence[Entry]) -> str:
    first, *others = gone
    example = text.one_line(f"{first.scenario} {text.settings(first.axes)}")
    if others:
        return f"No longer run: {example} and {len(others):,} more"
    return f"No longer run: {example}"
