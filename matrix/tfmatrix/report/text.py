"""Words that every report shares, and the cleaning of text that came from a script."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from tfmatrix.model.grid import Grid, Result
from tfmatrix.model.news import News
from tfmatrix.model.plan import Host
from tfmatrix.util import units

MOST_DIFFERENCES = 8
ESCAPES = re.compile(r"\x1b(\[[0-9;?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\))")
ILLEGAL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff\u202a-\u202e\u2066-\u2069]")


def clean(text: str) -> str:
    """Text that is legal in XML and inert in a terminal. A progress bar keeps only its last state."""
    text = ESCAPES.sub("", text).replace("\r\n", "\n").replace("\x08", "")
    if "\r" in text:
        text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    return ILLEGAL.sub("\ufffd", text)


def one_line(text: str) -> str:
    return " ".join(clean(text.replace("\r", " ")).split())


def short_key(key: str) -> str:
    return key.removeprefix("param.").removeprefix("env.")


def settings(axes: dict[str, str]) -> str:
    return " ".join(f"{short_key(key)}={value}" for key, value in axes.items())


def word(result: Result) -> str:
    """A verdict in a word or three, which need no colour."""
    if result.status in ("pass", "planned"):
        return result.status
    if result.status == "skip":
        return "skip"
    if result.status == "error":
        return f"ERROR {result.kind}"
    text = (
        f"FLAKY {result.kind} {result.failures}/{result.attempts}"
        if result.status == "flaky"
        else (result.kind or "fail").upper()
    )
    return f"{text} (known)" if result.known else f"{text} (control)" if result.control else text


def story(result: Result) -> list[str]:
    """What went wrong, where, why, and what to try."""
    lines = [f"{result.message}{f' [{result.where}]' if result.where else ''}"] if result.message else []
    if result.basis:
        lines.append(result.basis)
    if result.control and result.failed:
        lines.append("This is a control: the scenario caused the fault on purpose, so it is no reproduction.")
    if result.cause:
        lines += [f"Cause: {result.cause.cause}", f"Next: {result.cause.next_step}"]
    if result.news:
        lines += _causes(result.news)
    elif result.previous and result.previous != word(result):
        lines.append(f"In the run that this repeats: {result.previous}")
    if result.known:
        lines.append(f"Known: {result.known_reason or 'listed in the matrix file'}")
    return lines


def _causes(news: News) -> list[str]:
    lines, since = [], f" since the last pass ({moment(news.last_pass)})" if news.last_pass else ""
    if news.differences:
        shown = [
            d.name if d.name.startswith("script ") else f"{d.name} {d.before} to {d.after}" for d in news.differences
        ]
        more = f", and {len(shown) - MOST_DIFFERENCES} more" if shown[MOST_DIFFERENCES:] else ""
        lines.append(f"Changed{since}: {', '.join(shown[:MOST_DIFFERENCES])}{more}.")
    elif news.differences is not None:
        lines.append(f"No package, driver or script has changed{since}.")
    for culprit in news.culprits:
        gap = f", with {', '.join(culprit.untested)} untested between" if culprit.untested else ""
        lines.append(f"At fault: {axis_name(culprit.axis)}, from {culprit.good} (good) to {culprit.bad} (bad){gap}.")
    return [*lines, *([f"Bisection: {news.bisection}"] if news.bisection else [])]


def moment(created: str) -> str:
    return f"{created[:16].replace('T', ' ')} UTC"


def grid_summary(grid: Grid) -> str:
    missing = f" Missing shards: {', '.join(grid.missing_shards)}." if grid.missing_shards else ""
    missing += " Shards go together only if they had the same cells, scripts and requirements." if missing else ""
    part = f"Shard {grid.shard.number} of {grid.shard.count}. " if grid.shard else ""
    return f"{part}{summary(grid.cells)}{missing}"


def summary(results: Iterable[Result]) -> str:
    names = {"pass": "passed", "fail": "failed", "flaky": "flaky", "error": "in error", "skip": "skipped"}
    counts = Counter("known to fail" if r.known else names.get(r.status, r.status) for r in results)
    order = [*names.values(), "known to fail", "planned"]
    return f"{units.plural(counts.total(), 'cell')}: {', '.join(f'{counts[n]:,} {n}' for n in order if counts[n])}."


def axis_name(key: str) -> str:
    names = {"tensorflow": "TensorFlow", "python": "Python", "cuda": "CUDA", "cudnn": "cuDNN", "gpu": "the card"}
    return (names | {"as_of": "the packages' date", "host": "the host"}).get(key, short_key(key))


def troubles(results: Iterable[Result]) -> list[list[Result]]:
    """The cells that did not pass, with those that went wrong in the same way together."""
    groups: dict[object, list[Result]] = {}
    for result in results:
        if result.status == "skip" or result.kind in ("lock", "build", "host", "not-run"):
            groups.setdefault((result.kind, result.message), []).append(result)
        elif result.status not in ("pass", "planned"):
            key = result.scenario, result.kind, result.signature, result.status, result.known, result.control
            groups.setdefault(key, []).append(result)
    return list(groups.values())


def heading(group: Sequence[Result]) -> str:
    more = f" and {units.plural(len(group) - 1, 'other cell')}" if len(group) > 1 else ""
    return one_line(f"{group[0].scenario} {settings(group[0].axes)}{more}")


def host_line(host: Host) -> str:
    cards = Counter(f"{card.model} ({units.size(card.memory)})" for card in host.cards)
    gpus = (
        ", ".join(f"{count} x {card}" for card, count in cards.items()) + f", driver {host.driver}"
        if cards
        else "no GPU"
    )
    return one_line(f"{host.name}: {host.system}; {host.processor}, {units.plural(host.cores, 'core')}; {gpus}")


def worst_first(results: Iterable[Result]) -> list[Result]:
    """The cells that a bug report is about: real failures before known ones and controls."""
    reportable = (result for result in results if result.failed or result.kind == "import")
    return sorted(reportable, key=lambda result: (result.control, result.known, not result.failed))
