"""Putting a script's text into Markdown, so that it stays text and fits."""

import re
from collections.abc import Iterable

from tfmatrix.report import text

LONGEST_TEXT = 600
ZERO_WIDTH_SPACE = "&#8203;"
MARKUP = re.compile(
    r"""
      [&<>|`*\[\]\\~$!]
    | (?<![^\W_])_ | _(?![^\W_])  # an underscore, except inside a word
    | ^[-+=]                      # a bullet, or the line under a heading
    | (?<=^\d)[.)](?=[ ])         # the number of a list's item
    | :(?=//|\w+:)                # the colon of an address or an emoji
    | (?<=www)\.                  # an address without a scheme
    """,
    re.VERBOSE,
)
MENTION = re.compile(r"@|(?<!&)#")
"""What GitHub turns into a link to a person or an issue, even when it is written as an entity."""


def plain(words: str, longest: int = LONGEST_TEXT) -> str:
    """Text that Markdown, HTML and GitHub's own links to people and issues all leave alone."""
    line = text.one_line(words)
    if len(line) > longest:
        line = f"{line[:longest]}\u2026"
    escaped = MARKUP.sub(_entity, line)
    return MENTION.sub(lambda match: _entity(match) + ZERO_WIDTH_SPACE, escaped)


def _entity(match: re.Match[str]) -> str:
    return f"&#{ord(match[0])};"


def fenced(content: str, language: str = "text") -> str:
    """A block of code, whose fence is longer than any run of backticks inside it."""
    content = text.clean(content).strip("\n")
    fence = "```"
    for backticks in re.findall(r"`+", content):
        if len(backticks) >= len(fence):
            fence = backticks + "`"
    return f"{fence}{language}\n{content}\n{fence}"


def size(markdown: str) -> int:
    """The size in bytes, which is never less than the characters, however those are counted."""
    return len(markdown.encode(errors="replace"))


def fitting(pieces: Iterable[str], room: int) -> list[str]:
    """As many of the first pieces as fit in `room` bytes, with a blank line after each."""
    kept = []
    for piece in pieces:
        room -= size(piece) + len("\n\n")
        if room < 0:
            break
        kept.append(piece)
    return kept
