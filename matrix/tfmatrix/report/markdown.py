"""`grid.md`, which fits in a GitHub comment whatever the size of the grid, and says what it left out."""

from collections.abc import Sequence

from tfmatrix.model.grid import Grid, Result
from tfmatrix.report import text
from tfmatrix.report.layout import Choice, lay_out
from tfmatrix.report.markdown_table import LONGEST_WORD, render_table
from tfmatrix.report.markdown_text import fenced, fitting, plain, size
from tfmatrix.report.run_details import RunDetails
from tfmatrix.util import units

LIMIT = 65_536
OVERVIEW_BYTES = LIMIT * 2 // 3
NOTICE_BYTES = 400
"""The room that is kept for saying what was left out."""
LOG_BYTES = 1500
LONGEST_TITLE = 200
LONGEST_PREFACE = 4000
LONGEST_HEADING = 400
LONGEST_EXPLANATION = 1000


def render_markdown(grid: Grid, details: RunDetails, choice: Choice, preface: str = "") -> str:
    title = f"# tfmatrix: {plain(grid.name, LONGEST_TITLE)}"
    if preface:
        title += f"\n\n{fenced(preface[:LONGEST_PREFACE])}"
    head = f"{title}\n\n{overview(grid, choice, OVERVIEW_BYTES)}"

    groups = sorted(text.troubles(grid.cells), key=_is_skipped)
    sections = (_section(group, details) for group in groups)
    kept = fitting(sections, LIMIT - size(head) - NOTICE_BYTES)

    parts = [head, *kept]
    left_out = len(groups) - len(kept)
    if left_out:
        findings = units.plural(left_out, "more finding")
        parts.append(f"Left out to fit: the details of {findings}. See grid.html.")
    return "\n\n".join(parts) + "\n"


def _is_skipped(group: Sequence[Result]) -> bool:
    return group[0].status == "skip"


def overview(grid: Grid, choice: Choice, room: int) -> str:
    """The explanations, the table and the counts, in at most `room` bytes."""
    bullets = (f"- {plain(each.text, LONGEST_EXPLANATION)}" for each in grid.explanations)
    kept_bullets = fitting(bullets, room // 4)
    explanations = "\n".join(kept_bullets)

    layout = lay_out(grid.cells, choice)
    footer = [text.grid_summary(grid)]
    if layout.constant:
        footer.append(f"In every cell: {plain(text.settings(layout.constant))}.")

    used = size(explanations) + size("".join(footer))
    table = render_table(layout, room - used - NOTICE_BYTES)
    counts_left_out = {
        "explanation": len(grid.explanations) - len(kept_bullets),
        "row": table.rows_left_out,
        "column": table.columns_left_out,
    }
    left_out = [units.plural(count, noun) for noun, count in counts_left_out.items() if count]
    if left_out:
        footer.append(f"Left out to fit: {', '.join(left_out)}. Rows that did not pass come first; grid.html has all.")

    parts = (explanations, table.markdown, " ".join(footer))
    return "\n\n".join(filter(None, parts))


def _section(group: Sequence[Result], details: RunDetails) -> str:
    """What happened to cells that went wrong in one way, as the first of them shows it."""
    first = group[0]
    word = plain(text.word(first), LONGEST_WORD)
    heading = plain(text.heading(group), LONGEST_HEADING)
    paragraphs = [f"### {word}: {heading}"]
    paragraphs += [plain(line) for line in text.group_story(group)]
    if not _is_skipped(group):
        log = details.end_of_output(first, LOG_BYTES)
        if log.strip():
            paragraphs += ["<details><summary>The end of the log</summary>", fenced(log), "</details>"]
    return "\n\n".join(paragraphs)
