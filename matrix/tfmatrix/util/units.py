"""Sizes, durations and counts as people write and read them."""

import re

from tfmatrix.util.errors import UserError


def parse_size(text: str, needs_unit: bool = False) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([kmgt])?(?:i?b)?", text.strip().lower())
    if not match or len(match[1]) > 30 or (needs_unit and not match[2] and float(match[1])):
        raise UserError(f"{text!r} is not a size.", "Write it like 512M or 8G.")
    return int(float(match[1]) * 1024 ** " kmgt".index(match[2] or " "))


def parse_duration(text: str) -> float:
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?)\s*(s|m|min|h)?", text.strip().lower())
    if not match or not float(match[1]):
        raise UserError(f"{text!r} is not a length of time.", "Write it like 90s, 30m or 2h; a bare number is seconds.")
    return float(match[1]) * {"m": 60, "min": 60, "h": 3600}.get(match[2], 1)


def size(count: float) -> str:
    return f"{count / 2**30:.1f} GB" if count >= 2**30 else f"{count / 2**20:.0f} MB"


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.3g} ms"
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
