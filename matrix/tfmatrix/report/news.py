"""What is new, in a few lines: for the terminal, the webhook and the history's page."""

from collections import Counter
from collections.abc import Sequence

from tfmatrix.model.grid import Result
from tfmatrix.model.news import Change, Entry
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
WHEN_NEW = TITLES | {
    "error": "newly in error",
    "flaky": "newly flaky",
    "still_failing": "failing in another way",
    "skipped": "newly skipped",
}
MOST_GROUPS = 8
LONGEST_LINE = 400


def tally(results: Sequence[Result]) -> str:
    counts = Counter(result.news.change for result in results if result.news)
    return ", ".join(f"{counts[change]:,} {title}" for change, title in TITLES.items() if counts[change])


def summarise(subject: str, results: Sequence[Result], gone: Sequence[Entry]) -> str:
    """Nothing, if nothing is new."""
    groups: dict[tuple[Change, object], list[Result]] = {}
    for result in results:
        if result.news and result.news.is_new:
            way = (result.scenario, result.signature, result.news.culprits) if result.failed else result.message
            groups.setdefault((result.news.change, way), []).append(result)
    if not groups and not gone:
        return ""
    lines = [f"{subject}: {tally(results)}."]
    ranked = sorted(groups.items(), key=lambda group: list(TITLES).index(group[0][0]))
    for (change, _), group in ranked[:MOST_GROUPS]:
        first = group[0]
        verdict = f"was {first.news.before}" if first.news and change == "fixed" else text.word(first)
        lines.append(f"{WHEN_NEW[change].capitalize()}: {text.heading(group)}: {verdict}")
        lines += (f"  {text.one_line(line)[:LONGEST_LINE]}" for line in text.story(first))
    if ranked[MOST_GROUPS:]:
        lines.append(f"And {units.plural(sum(len(group) for _, group in ranked[MOST_GROUPS:]), 'more cell')}.")
    if gone:
        example = text.one_line(f"{gone[0].scenario} {text.settings(gone[0].axes)}")
        lines.append(f"No longer run: {example}{f' and {len(gone) - 1:,} more' if gone[1:] else ''}")
    return "\n".join(lines)
