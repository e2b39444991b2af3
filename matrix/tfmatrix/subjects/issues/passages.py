"""An issue's Markdown as passages of code and of prose, each under its heading."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from markdown_it import MarkdownIt
from markdown_it.token import Token

FORM_FIELD = re.compile(r" ?### (current behaviou?r|standalone code to reproduce|relevant log output)", re.I)
FENCE = re.compile(r"\s*(```+|~~~+)[\w+ -]*")
BOLD_TITLE = re.compile(r"(\*\*|__)(?P<title>.{1,80}?)\1[.:]?")
COMMENT = re.compile(r"<!--.*?(-->|\Z)", re.S)
PRINTED_FIELD = re.compile(
    r"(tensorflow|python|keras) version|current behaviou?r\??|custom code|os platform and distribution"
    r"|mobile device|bazel version|gcc/compiler version|cuda/cudnn version|gpu model and memory"
    r"|standalone code to reproduce the issue|relevant log output",
    re.I,
)
"""A field of TensorFlow's form, which loses its `###` when it is copied from the page."""


@dataclass(frozen=True)
class Passage:
    heading: str
    first_line: int
    """The number of its first line in the whole text."""
    lines: tuple[str, ...]
    is_code: bool
    language: str = ""


def passages_of(text: str) -> list[Passage]:
    """Prose keeps its lines as they were typed, since it may be code that lacks a fence."""
    lines = text.replace("\N{NO-BREAK SPACE}", " ").split("\n")
    # A fence that a reporter left open would swallow the later fields of the form, so each is parsed by itself.
    starts = [number for number, line in enumerate(lines) if FORM_FIELD.match(line)]
    passages: list[Passage] = []
    for start, end in itertools.pairwise([0, *starts, len(lines)]):
        passages += _passages_in(lines[start:end], start)
    return passages


def _passages_in(lines: list[str], offset: int) -> Iterator[Passage]:
    tokens = MarkdownIt("commonmark").parse("\n".join(lines))
    lines = _without_comments(lines, tokens)
    titles = _titles(lines, tokens)
    blocks = {token.map[0]: token for token in tokens if token.map and _is_code(token, lines)}

    heading = ""
    prose_start = 0
    for number in sorted({*titles, *blocks, len(lines)}):
        if number < prose_start:
            continue
        if number > prose_start:
            yield Passage(heading, offset + prose_start + 1, tuple(lines[prose_start:number]), is_code=False)
        prose_start = number
        block = blocks.get(number)
        if block and block.map:
            yield _code_passage(block, heading, offset + number + 1)
            prose_start = block.map[1]
        else:
            heading = titles.get(number, "")


def _is_code(token: Token, lines: list[str]) -> bool:
    """An indented block counts only after a sentence. After a line of code, it is the rest of that code."""
    if token.type != "code_block" or not token.map:
        return token.type == "fence"
    return not _has_unfenced_code(lines[: token.map[0]])


def _has_unfenced_code(lines: list[str]) -> bool:
    _, _, since_the_last_fence = "\n".join(lines).rpartition("```")
    return re.search(r"^(import \w|from \S+ import )", since_the_last_fence, re.M) is not None


def _code_passage(block: Token, heading: str, first_line: int) -> Passage:
    if block.type == "fence":
        first_line += 1
    # The form puts a fence around what is typed into it, and reporters add one of their own.
    lines = ["" if FENCE.fullmatch(line) else line for line in block.content.removesuffix("\n").split("\n")]
    language, _, _ = block.info.strip().lower().partition(" ")
    return Passage(heading, first_line, tuple(lines), is_code=True, language=language)


def _without_comments(lines: list[str], tokens: list[Token]) -> list[str]:
    """Whoever read the issue on its page did not see these, so nothing is taken from them."""
    visible = list(lines)
    for token in tokens:
        if token.type in ("html_block", "inline") and token.map:
            start, end = token.map
            typed = "\n".join(visible[start:end])
            visible[start:end] = COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), typed).split("\n")
    return visible


def _titles(lines: list[str], tokens: list[Token]) -> dict[int, str]:
    """Each heading by its line. Older forms have a line in bold for one."""
    titles = {}
    for opening, inline in itertools.pairwise(tokens):
        if not opening.map:
            continue
        number = opening.map[0]
        first_line = lines[number].strip()
        if opening.type == "heading_open" and not _has_unfenced_code(lines[:number]):  # It would be a comment.
            titles[number] = inline.content
        elif opening.type == "paragraph_open" and (bold := BOLD_TITLE.fullmatch(first_line)):
            titles[number] = bold["title"]
    for number, line in enumerate(lines):
        if field := PRINTED_FIELD.fullmatch(line.strip().removeprefix("### ")):
            titles[number] = field[0]
    return titles
