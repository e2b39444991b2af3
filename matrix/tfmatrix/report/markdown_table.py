"""The grid as a Markdown table of a limited size. Rows and columns with trouble are the last to be left out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tfmatrix.model.grid import Result
from tfmatrix.report import text
from tfmatrix.report.layout import Layout, Place
from tfmatrix.report.markdown_text import fitting, plain, size

MOST_COLUMNS = 30
MOST_LABELS_A_COLUMN = 6
LONGEST_WORD = 40
LONGEST_ROW_LABEL = 200


@dataclass(frozen=True)
class Table:
    markdown: str
    rows_left_out: int
    columns_left_out: int


def render_table(layout: Layout, room: int) -> Table:
    troubled_rows = set()
    troubled_columns = set()
    for (row, column), result in layout.at.items():
        if _is_trouble(result):
            troubled_rows.add(row)
            troubled_columns.add(column)

    kept_columns = _troubled_first(layout.columns, troubled_columns)[:MOST_COLUMNS]
    columns = [column for column in layout.columns if column in kept_columns]
    header = _header(layout, columns, room)
    rule = "|---|" + "---|" * len(columns)

    ranked_rows = _troubled_first(layout.rows, troubled_rows)
    ranked_lines = (_row_line(layout, row, columns) for row in ranked_rows)
    kept_lines = fitting(ranked_lines, room - size(header + rule))
    line_of = dict(zip(ranked_rows, kept_lines, strict=False))
    lines = [line_of[row] for row in layout.rows if row in line_of]

    return Table(
        markdown="\n".join([header, rule, *lines]),
        rows_left_out=len(layout.rows) - len(lines),
        columns_left_out=len(layout.columns) - len(columns),
    )


def _is_trouble(result: Result) -> bool:
    return result.status not in ("pass", "skip")


def _troubled_first(places: Sequence[Place], troubled: set[Place]) -> list[Place]:
    return sorted(places, key=lambda place: place not in troubled)


def _header(layout: Layout, columns: Sequence[Place], room: int) -> str:
    """Each axis of a column has a line of its own, unless that would take half of the room."""
    labels = [layout.column_label(column) for column in columns]
    header = _header_line(map(_stacked, labels))
    if size(header) <= room // 2:
        return header
    longest = room // 1000
    return _header_line(plain(" ".join(label), longest) for label in labels)


def _stacked(label: Sequence[str]) -> str:
    return "<br>".join(plain(word, LONGEST_WORD) for word in label[:MOST_LABELS_A_COLUMN])


def _header_line(headings: Iterable[str]) -> str:
    return f"| | {' | '.join(headings)} |"


def _row_line(layout: Layout, row: Place, columns: Sequence[Place]) -> str:
    label = plain(layout.row_label(row), LONGEST_ROW_LABEL)
    words = [_word(layout.at.get((row, column))) for column in columns]
    return f"| {label} | {' | '.join(words)} |"


def _word(result: Result | None) -> str:
    if result is None:
        return ""
    word = plain(text.word(result), LONGEST_WORD)
    if _is_trouble(result) and not result.known:
        return f"**{word}**"
    return word
