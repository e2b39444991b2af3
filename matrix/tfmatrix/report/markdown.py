"""`grid.md`, which fits in a GitHub comment whatever the size of the grid, and says what it left out."""

import re
from collections.abc import Iterable, Sequence

from tfmatrix.model.grid import Grid, Result
from tfmatrix.report import text
from tfmatrix.report.evidence import RunDetails
from tfmatrix.report.layout import Choice, Layout, Place, lay_out
from tfmatrix.util import units

LIMIT = 65_536
LOG_BYTES = 1500
LONGEST_TEXT = 600


def plain(words: str, longest: int = LONGEST_TEXT) -> str:
    """Text that Markdown, HTML and GitHub's own links to people and issues all leave alone."""
    line = text.one_line(words)
    line = line if len(line) <= longest else f"{line[:longest]}\u2026"
    signs = r"[&<>|`*\[\]\\~$!]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=^\d)[.)](?= )|:(?=//|\w+:)|(?<=www)\."
    escaped = re.sub(signs, lambda match: f"&#{ord(match[0])};", line)
    return re.sub(r"@|(?<!&)#", lambda match: f"&#{ord(match[0])};&#8203;", escaped)


def fenced(content: str, language: str = "text") -> str:
    content = text.clean(content).strip("\n")
    fence = "`" * max(3, 1 + max(map(len, re.findall(r"`+", content)), default=0))
    return f"{fence}{language}\n{content}\n{fence}"


def size(markdown: str) -> int:
    """In bytes, which is never less than the characters, however those are counted."""
    return len(markdown.encode(errors="replace"))


def fitting(pieces: Iterable[str], room: int) -> list[str]:
    kept = []
    for piece in pieces:
        room -= size(piece) + 2
        if room < 0:
            break
        kept.append(piece)
    return kept


def render_markdown(grid: Grid, evidence: RunDetails, choice: Choice) -> str:
    head = f"# tfmatrix: {plain(grid.name, 200)}\n\n{overview(grid, choice, LIMIT * 2 // 3)}"
    groups = [group for group in text.troubles(grid.cells) if group[0].status != "skip"]
    groups += [group for group in text.troubles(grid.cells) if group[0].status == "skip"]
    details = fitting((_detail(group, evidence) for group in groups), LIMIT - size(head) - 400)
    left_out = len(groups) - len(details)
    tail = (
        [f"Left out to fit: the details of {units.plural(left_out, 'more finding')}. See grid.html."]
        if left_out
        else []
    )
    return "\n\n".join([head, *details, *tail]) + "\n"


def overview(grid: Grid, choice: Choice, room: int) -> str:
    """The explanations, the table and the counts."""
    sentences = fitting((f"- {plain(each.text, 1000)}" for each in grid.explanations), room // 4)
    layout = lay_out(grid.cells, choice)
    parts = ["\n".join(sentences)] if sentences else []
    footer = [text.grid_summary(grid)]
    footer += [f"In every cell: {plain(text.settings(layout.constant))}."] if layout.constant else []
    table, rows, columns = _table(layout, room - size("".join([*parts, *footer])) - 400)
    counts = {"explanation": len(grid.explanations) - len(sentences), "row": rows, "column": columns}
    if left_out := [units.plural(count, noun) for noun, count in counts.items() if count]:
        footer.append(f"Left out to fit: {', '.join(left_out)}. Rows that did not pass come first; grid.html has all.")
    return "\n\n".join([*parts, table, " ".join(footer)])


def _table(layout: Layout, room: int) -> tuple[str, int, int]:
    """The table, and how many rows and columns it leaves out."""
    troubled = [place for place, result in layout.at.items() if result.status not in ("pass", "skip")]
    bad_rows, bad_columns = {row for row, _ in troubled}, {column for _, column in troubled}
    wanted = sorted(layout.columns, key=lambda column: column not in bad_columns)[:30]
    columns = [column for column in layout.columns if column in wanted]
    labels = ("<br>".join(plain(word, 40) for word in layout.column_label(column)[:6]) for column in columns)
    head = [f"| | {' | '.join(labels)} |", f"|---|{'---|' * len(columns)}"]
    if size(head[0]) > room // 2:
        head[0] = f"| | {' | '.join(plain(' '.join(layout.column_label(c)), room // 1000) for c in columns)} |"

    def line(row: Place) -> str:
        words = (_word(result) if (result := layout.at.get((row, column))) else "" for column in columns)
        return f"| {plain(layout.row_label(row), 200)} | {' | '.join(words)} |"

    ranked = sorted(layout.rows, key=lambda row: row not in bad_rows)
    lines = dict(zip(ranked, fitting(map(line, ranked), room - size("".join(head))), strict=False))
    table = "\n".join([*head, *(lines[row] for row in layout.rows if row in lines)])
    return table, len(layout.rows) - len(lines), len(layout.columns) - len(columns)


def _word(result: Result) -> str:
    word = plain(text.word(result), 40)
    return f"**{word}**" if result.status not in ("pass", "skip") and not result.known else word


def _detail(group: Sequence[Result], evidence: RunDetails) -> str:
    first = group[0]
    lines = [f"### {plain(text.word(first), 40)}: {plain(text.heading(group), 400)}", *map(plain, text.story(first))]
    log = "" if first.status == "skip" else first.detail[-LOG_BYTES:] or evidence.log(first, LOG_BYTES)
    if log.strip():
        lines.append(f"<details><summary>The end of the log</summary>\n\n{fenced(log)}\n\n</details>")
    return "\n\n".join(lines)
