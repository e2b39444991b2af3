"""The lines of an exception's message that say what went wrong."""

import itertools
import re

from tfmatrix.judge.signatures import MARKUP, headline
from tfmatrix.model.timeline import Raised

LONGEST = 500
MOST_LINES = 5

NAMED_ERROR = re.compile(r"[\w.]+(Error|Exception): ")
BEGINS_A_STACK = re.compile(r"in (user|converted) code:|Traceback \(most recent call last\)")
FROM_A_GRAPH = re.compile(r"Graph execution error|.*root error\(s\) found")
FROM_A_LAYER = "Exception encountered when calling"
FROM_LOADING = "Exception encountered: "
ENDS_THE_REASON = re.compile(
    r"""(Call )?[Aa]rguments received|\[\[(\{\{)?node |File ".*", line|Traceback \(most recent|Original stack trace"""
    r"|```|.* (was defined here|is created at):"
)


def gist(raised: Raised) -> str:
    """The exception's type and its reason, on one line, without the stacks and wrappers around that."""
    plain = MARKUP.sub("", raised.message)
    lines = [" ".join(line.split()) for line in plain.splitlines() if line.strip()]
    while lines and (inner := _unwrapped(lines, raised.type)):
        lines = inner
    if not lines:
        return headline(raised)
    return f"{raised.type}: {_as_much_as_fits(lines)}"


def _unwrapped(lines: list[str], exception_type: str) -> list[str]:
    """What lies inside the outermost wrapper, or nothing if there is none."""
    first, *rest = lines
    if first.startswith(f"{exception_type}: "):
        return [first.removeprefix(f"{exception_type}: "), *rest]
    if BEGINS_A_STACK.match(first):
        return _from_the_last_named_error(rest)
    if FROM_A_GRAPH.match(first):
        return _before_the_node(rest)
    if FROM_A_LAYER in first:
        return rest
    for number, line in enumerate(lines):
        if line.startswith(FROM_LOADING):
            return [line.removeprefix(FROM_LOADING), *lines[number + 1 :]]
    return []


def _from_the_last_named_error(lines: list[str]) -> list[str]:
    for number in reversed(range(len(lines))):
        if NAMED_ERROR.match(lines[number]):
            return lines[number:]
    return lines[-1:]


def _before_the_node(lines: list[str]) -> list[str]:
    for line, following in itertools.pairwise(lines):
        if following.startswith("[["):
            return [line]
    return lines[-1:]


def _as_much_as_fits(lines: list[str]) -> str:
    first, *rest = lines[:MOST_LINES]
    text = first[:LONGEST]
    for line in rest:
        if ENDS_THE_REASON.match(line) or len(text) + len(line) > LONGEST:
            break
        separator = " " if text.endswith((".", ":", ",", ";", "!", "?")) else " | "
        text += separator + line
    return text
