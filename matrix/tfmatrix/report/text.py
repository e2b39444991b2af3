"""Words that every report shares, and the cleaning of text that came from a script."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence

from tfmatrix.model.axis_groups import AxisGroup
from tfmatrix.model.bisection import Culprit
from tfmatrix.model.grid import Grid, Result
from tfmatrix.model.issue import Sighting
from tfmatrix.model.kinds import Kind
from tfmatrix.model.news import Difference, News
from tfmatrix.model.plan import Host
from tfmatrix.util import units

TERMINAL_ESCAPES = re.compile(r"\x1b(\[[0-9;?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\))")
ILLEGAL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff\u202a-\u202e\u2066-\u2069]")
"""Control characters, those that XML forbids, and those that turn the direction of the text."""
BACKSPACE = "\x08"
REPLACEMENT_CHARACTER = "\ufffd"

AXIS_NAMES = {
    "tensorflow": "TensorFlow",
    "python": "Python",
    "cuda": "CUDA",
    "cudnn": "cuDNN",
    "gpu": "the card",
    "as_of": "the packages' date",
    "host": "the host",
}
COUNTED_AS = {
    "pass": "passed",
    "fail": "failed",
    "flaky": "flaky",
    "error": "in error",
    "skip": "skipped",
    "known": "known to fail",
    "planned": "planned",
}
"""In the order in which a summary gives the counts."""
NOT_THE_SCENARIOS = (Kind.LOCK, Kind.BUILD, Kind.HOST, Kind.NOT_RUN)
"""These errors would have struck any scenario alike."""
SCRIPT_PREFIX = "script "
"""It begins the name of a difference whose two sides are a script's hashes."""
MOST_DIFFERENCES = 8
SIGHTINGS: dict[str, str] = {
    Sighting.APPEARED: "The reported error appeared.",
    Sighting.PRINTED: "The reported error's message is in the output, but the script did not end with that error.",
    Sighting.SIMILAR: "An error of the reported type appeared, with another message.",
    Sighting.OTHER: "The reported error did not appear, but the script failed in another way.",
    Sighting.ABSENT: "The reported error did not appear.",
    Sighting.UNKNOWN: "The script could not be tried, so the reported error may or may not be there.",
}


def clean(text: str) -> str:
    """Text that is legal in XML and inert in a terminal. A progress bar keeps only its last state."""
    text = TERMINAL_ESCAPES.sub("", text)
    text = text.replace("\r\n", "\n")
    text = text.replace(BACKSPACE, "")
    if "\r" in text:
        text = "\n".join(_last_state(line) for line in text.split("\n"))
    return ILLEGAL.sub(REPLACEMENT_CHARACTER, text)


def _last_state(line: str) -> str:
    states = line.rstrip("\r").split("\r")
    return states[-1]


def one_line(text: str) -> str:
    cleaned = clean(text.replace("\r", " "))
    return " ".join(cleaned.split())


def short_key(key: str) -> str:
    """An axis's key without the prefix of its group."""
    key = AxisGroup.PARAMETER.name_in(key)
    return AxisGroup.VARIABLE.name_in(key)


def axis_name(key: str) -> str:
    """An axis as a sentence names it."""
    return AXIS_NAMES.get(key, short_key(key))


def settings(axes: dict[str, str]) -> str:
    return " ".join(f"{short_key(key)}={value}" for key, value in axes.items())


def moment(created: str) -> str:
    """An ISO timestamp, to the minute."""
    date_and_minute = created[:16].replace("T", " ")
    return f"{date_and_minute} UTC"


def word(result: Result) -> str:
    """A verdict in a word or three, which need no colour."""
    if result.status in ("pass", "planned", "skip"):
        return result.status
    if result.status == "error":
        return f"ERROR {result.kind}"
    failure = _failure_word(result)
    if result.known:
        return f"{failure} (known)"
    if result.control:
        return f"{failure} (control)"
    return failure


def _failure_word(result: Result) -> str:
    if result.status == "flaky":
        return f"FLAKY {result.kind} {result.failures}/{result.attempts}"
    if result.kind:
        return result.kind.upper()
    return "FAIL"


def story(result: Result) -> list[str]:
    """What went wrong, where, why, and what to try."""
    lines = []
    if result.message and result.where:
        lines.append(f"{result.message} [{result.where}]")
    elif result.message:
        lines.append(result.message)
    if result.basis:
        lines.append(result.basis)
    if result.reported_error in SIGHTINGS:
        lines.append(SIGHTINGS[result.reported_error])
    if result.control and result.failed:
        lines.append("This is a control: the scenario caused the fault on purpose, so it is no reproduction.")
    if result.cause:
        lines.append(f"Cause: {result.cause.cause}")
        lines.append(f"Next: {result.cause.next_step}")
    if result.news:
        lines += _news_lines(result.news)
    elif result.previous and result.previous != word(result):
        lines.append(f"In the run that this repeats: {result.previous}")
    if result.known:
        reason = result.known_reason or "listed in the matrix file"
        lines.append(f"Known: {reason}")
    return lines


def group_story(group: Sequence[Result]) -> list[str]:
    """The first cell's story, and then each other cause in the group, such as one that names another version."""
    first, *others = group
    lines = story(first)
    told = {first.cause}
    for result in others:
        if result.cause and result.cause not in told:
            told.add(result.cause)
            lines.append(f"Cause with {settings(result.axes)}: {result.cause.cause}")
    return lines


def _news_lines(news: News) -> list[str]:
    lines = []
    if news.differences is not None:
        lines.append(_what_changed(news.differences, news.last_pass))
    lines += [_at_fault(culprit) for culprit in news.culprits]
    if news.bisection:
        lines.append(f"Bisection: {news.bisection}")
    return lines


def _what_changed(differences: Sequence[Difference], last_pass: str) -> str:
    since = ""
    if last_pass:
        since = f" since the last pass ({moment(last_pass)})"
    if not differences:
        return f"No package, driver or script has changed{since}."
    shown = [_difference_phrase(each) for each in differences[:MOST_DIFFERENCES]]
    left_out = len(differences) - len(shown)
    if left_out:
        shown.append(f"and {left_out} more")
    return f"Changed{since}: {', '.join(shown)}."


def _difference_phrase(difference: Difference) -> str:
    if difference.name.startswith(SCRIPT_PREFIX):  # Hashes would tell the reader nothing.
        return difference.name
    return f"{difference.name} {difference.before} to {difference.after}"


def _at_fault(culprit: Culprit) -> str:
    sentence = f"At fault: {axis_name(culprit.axis)}, from {culprit.good} (good) to {culprit.bad} (bad)"
    if culprit.untested:
        sentence += f", with {', '.join(culprit.untested)} untested between"
    return f"{sentence}."


def grid_summary(grid: Grid) -> str:
    sentences = []
    if grid.shard:
        sentences.append(f"Shard {grid.shard.number} of {grid.shard.count}.")
    sentences.append(summary(grid.cells))
    if grid.missing_shards:
        sentences.append(f"Missing shards: {', '.join(grid.missing_shards)}.")
        sentences.append("Shards go together only if they had the same cells, scripts and requirements.")
    return " ".join(sentences)


def summary(results: Iterable[Result]) -> str:
    """Such as `3 cells: 2 passed, 1 failed.`"""
    counts = Counter(map(standing, results))
    parts = [f"{counts[name]:,} {words}" for name, words in COUNTED_AS.items() if counts[name]]
    return f"{units.plural(counts.total(), 'cell')}: {', '.join(parts)}."


def standing(result: Result) -> str:
    """The status, except that a known failure stands apart as `known`."""
    if result.known:
        return "known"
    return result.status


def troubles(results: Iterable[Result]) -> list[list[Result]]:
    """The cells that did not pass, with those that went wrong in the same way together."""
    groups: dict[Hashable, list[Result]] = defaultdict(list)
    for result in results:
        if result.status == "skip" or result.kind in NOT_THE_SCENARIOS:
            groups[result.kind, result.message].append(result)
        elif result.status not in ("pass", "planned"):
            way = (result.scenario, result.kind, result.signature, result.status, result.known, result.control)
            groups[way].append(result)
    return list(groups.values())


def heading(group: Sequence[Result]) -> str:
    first, *others = group
    words = f"{first.scenario} {settings(first.axes)}"
    if others:
        words += f" and {units.plural(len(others), 'other cell')}"
    return one_line(words)


def host_line(host: Host) -> str:
    cores = units.plural(host.cores, "core")
    return one_line(f"{host.name}: {host.system}; {host.processor}, {cores}; {_cards_phrase(host)}")


def _cards_phrase(host: Host) -> str:
    if not host.cards:
        return "no GPU"
    counts = Counter(f"{card.model} ({units.size(card.memory)})" for card in host.cards)
    cards = ", ".join(f"{count} x {card}" for card, count in counts.items())
    return f"{cards}, driver {host.driver}"


def card_and_driver(node: str) -> str:
    """What an attempt's `node` says after the node's name."""
    _name, _, hardware = node.partition(", ")
    return hardware
