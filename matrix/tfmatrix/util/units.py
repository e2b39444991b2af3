"""Sizes, durations and counts as people write and read them."""

import re

from tfmatrix.util.errors import UserError

MEGABYTE = 2**20
GIGABYTE = 2**30
BYTES_IN = {"": 1, "k": 2**10, "m": MEGABYTE, "g": GIGABYTE, "t": 2**40}
SECONDS_IN = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}
SIZE = re.compile(r"(?P<number>\d+(?:\.\d+)?)\s*(?P<unit>[kmgt]?)(?:i?b)?")
DURATION = re.compile(r"(?P<number>\d{1,9}(?:\.\d+)?)\s*(?P<unit>s|m|min|h|)")
LONGEST_NUMBER = 30
"""In characters. A much longer one would be infinite as a float."""


def parse_size(text: str, needs_unit: bool = False) -> int:
    """The number of bytes. With `needs_unit`, only zero may be a bare number."""
    error = UserError(f"{text!r} is not a size.", "Write it like 512M or 8G.")
    match = SIZE.fullmatch(text.strip().lower())
    if not match or len(match["number"]) > LONGEST_NUMBER:
        raise error
    number = float(match["number"])
    unit = match["unit"]
    if needs_unit and not unit and number != 0:
        raise error
    return int(number * BYTES_IN[unit])


def parse_duration(text: str) -> float:
    """The number of seconds, which is never zero."""
    match = DURATION.fullmatch(text.strip().lower())
    if not match or float(match["number"]) == 0:
        raise UserError(f"{text!r} is not a length of time.", "Write it like 90s, 30m or 2h; a bare number is seconds.")
    return float(match["number"]) * SECONDS_IN[match["unit"]]


def size(count: float) -> str:
    if count >= GIGABYTE:
        return f"{count / GIGABYTE:.1f} GB"
    return f"{count / MEGABYTE:.0f} MB"


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.3g} ms"
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min"


def plural(count: int, noun: str) -> str:
    if count == 1:
        return f"{count} {noun}"
    return f"{count:,} {noun}s"
