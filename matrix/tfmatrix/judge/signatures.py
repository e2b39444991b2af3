"""What makes two failures the same one."""

import itertools
import re

from tfmatrix.model.timeline import Raised

ADDRESS = r"0x[0-9a-fA-F]+"
PATH = r"(?<![\w/])(?:\.{0,2}/[\w.@+~-]+)+/?"
NUMBER = r"[-+]?\d+(?:\.\d+)*(?:e[-+]?\d+)?"
VARYING = re.compile(f"{ADDRESS}|{PATH}|{NUMBER}")

COLOUR = r"\x1b\[[0-9;]*m"
NODE_TAG = r"\{\{function_node [^}]*\}\}\s*"
MARKUP = re.compile(f"{COLOUR}|{NODE_TAG}")


def headline(raised: Raised) -> str:
    """The exception's type, with one line of its message. Stored signatures are made of this, so it must stay as is."""
    line = MARKUP.sub("", _telling_line(raised.message))
    line = line.removeprefix(f"{raised.type}: ")
    if not line:
        return raised.type
    return f"{raised.type}: {line[:400]}"


def _telling_line(message: str) -> str:
    """TensorFlow often buries it under a stack of its own."""
    lines = [line.strip() for line in message.splitlines() if line.strip()]
    if not lines:
        return ""
    first = lines[0]
    if re.match(r"in (user|converted) code:", first):
        return _last_named_error(lines)
    if first.startswith("Graph execution error") or "root error(s) found" in first:
        return _line_before_the_node(lines)
    if first.startswith("Exception encountered when calling") and len(lines) > 1:
        return lines[1]
    return first


def _last_named_error(lines: list[str]) -> str:
    for line in reversed(lines):
        if re.match(r"\w+(Error|Exception): ", line):
            return line
    return lines[-1]


def _line_before_the_node(lines: list[str]) -> str:
    for line, following in itertools.pairwise(lines):
        if following.startswith("[["):
            return line
    return lines[-1]


def without_particulars(text: str) -> str:
    """Leave out the numbers, addresses and paths, which differ between two runs of one failure."""
    words = VARYING.sub("#", text).split()
    return " ".join(words)[:200]
