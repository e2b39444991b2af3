"""`--loss`: reading the loss from a line of output, with the user's pattern."""

import re
from typing import NamedTuple

NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*(?:[eE][-+]?\d+)?|\.\d+|nan|inf)", re.I)
NOT_FINITE = re.compile(r"(?<![A-Za-z])[-+]?(nan|inf(?:inity)?)(?![A-Za-z])", re.I)
STAND_INS = ("0.5", "5.0e-01", "5")
"""Numbers to try in the place of a printed `nan`, for a pattern that expects digits there."""


class _Written(NamedTuple):
    text: str
    start: int


class _Loss(NamedTuple):
    value: float
    start: int


def read_loss(pattern: re.Pattern[str], line: str) -> float | None:
    """A pattern for digits misses `loss=nan`. That line counts too, if the pattern would read a number in its place."""
    for word in NOT_FINITE.finditer(line):
        if _stands_where_the_loss_would(word, pattern, line):
            return float(word[0])
    loss = _find_loss(pattern, line)
    if loss is None:
        return None
    return loss.value


def _stands_where_the_loss_would(word: re.Match[str], pattern: re.Pattern[str], line: str) -> bool:
    before = line[: word.start()]
    after = line[word.end() :]
    for stand_in in STAND_INS:
        loss = _find_loss(pattern, before + stand_in + after)
        if loss and loss.start == word.start():
            return True
    return False


def _find_loss(pattern: re.Pattern[str], line: str) -> _Loss | None:
    written = _locate(pattern, line)
    if written is None:
        return None
    number = _whole_number(written, line)
    try:
        return _Loss(float(number.rstrip(".,")), written.start)
    except ValueError:
        return None


def _locate(pattern: re.Pattern[str], line: str) -> _Written | None:
    """The loss is the first group. Without a group, it is the last number in the match, or else the first after it."""
    match = pattern.search(line)
    if match is None:
        return None
    if pattern.groups:
        if not match[1]:
            return None
        return _Written(match[1], match.start(1))

    inside = list(NUMBER.finditer(line, match.start(), match.end()))
    if inside:
        return _Written(inside[-1][0], inside[-1].start())
    after = NUMBER.search(line, match.end())
    if after:
        return _Written(after[0], after.start())
    return None


def _whole_number(written: _Written, line: str) -> str:
    """A pattern such as `[0-9.]+` would read 3.1e+20 as 3.1."""
    whole = NUMBER.match(line, written.start)
    if whole and whole[0].startswith(written.text):
        return whole[0]
    return written.text
