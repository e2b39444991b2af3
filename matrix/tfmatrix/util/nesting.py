"""Reading text whose syntax can nest, within one limit. What passes can be walked and printed by recursion."""

import re
import tomllib
from collections.abc import Callable
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

DEEPEST = 50
TOO_DEEP = f"it is nested more than {DEEPEST} deep"
MOST_DIGITS = 1000
LEAST_HUGE_NUMBER: int = 10**MOST_DIGITS
KEY_PART = r"""[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'"""
LONG_DOTTED_KEY = re.compile(rf"(?:\.[ \t]*+(?:{KEY_PART})[ \t]*+){{{DEEPEST}}}")
"""tomllib's memory grows with the square of a key's parts, so such a key is found before it is read."""


def is_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(DEEPEST + 1):
        level = [inner for outer in level for inner in _values_in(outer)]
        if not level:
            return False
    return True


def _values_in(value: object) -> list[object]:
    if isinstance(value, dict):
        return list(value.values())
    if isinstance(value, list):
        return value
    return []


def parse_toml(text: str, parse_float: Callable[[str], Any] = float) -> dict[str, Any]:
    """Raises only ValueError."""
    if LONG_DOTTED_KEY.search(text):
        raise ValueError(TOO_DEEP)
    try:
        document = tomllib.loads(text, parse_float=parse_float)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    if is_too_deep(document):
        raise ValueError(TOO_DEEP)
    if _holds_a_huge_number(document):
        raise ValueError(f"a number has more than {MOST_DIGITS:,} digits")
    return document


def _holds_a_huge_number(value: object) -> bool:
    """Python reads a hexadecimal number of any length, and then refuses to print it."""
    if isinstance(value, int):
        return value >= LEAST_HUGE_NUMBER
    return any(map(_holds_a_huge_number, _values_in(value)))


def parse_requirement(text: str) -> Requirement:
    """Raises only InvalidRequirement, and does so too for a requirement that would fail once it was used."""
    if text.count("(") > DEEPEST:
        raise InvalidRequirement(f"A requirement has more than {DEEPEST} brackets.")
    try:
        requirement = Requirement(text)
        Requirement(str(requirement)).specifier.contains("1")
        if requirement.marker:
            requirement.marker.evaluate()
    except (ValueError, KeyError, SyntaxError) as error:
        raise InvalidRequirement(str(error)) from None
    return requirement
