"""Whether the error that an issue reports appeared in each cell."""

import dataclasses
import re
from collections.abc import Iterator

from tfmatrix.judge.signatures import MARKUP, VARYING, headline
from tfmatrix.model.grid import Grid, Result
from tfmatrix.model.issue import Issue, ReportedError, Sighting
from tfmatrix.model.kinds import Kind
from tfmatrix.model.signatures import particular_of
from tfmatrix.model.timeline import Raised
from tfmatrix.report import text
from tfmatrix.store.attempt_files import OUTPUT_END_BYTES, OUTPUT_FILE
from tfmatrix.store.run import Run

FEWEST_WORDS = 3
"""A shorter message could be anywhere in a log by chance."""
MOST_WORDS = 40
OF_THE_REPORTERS_MACHINE = re.compile(r"[A-Za-z]:\\\S*|\S*/device:\S*")
NAMED_AXES = ("tensorflow", "keras", "python")


def with_sightings(grid: Grid, run: Run, issue: Issue | None) -> Grid:
    if issue is None:
        return grid
    cells = []
    for result in grid.cells:
        if issue.errors:
            log = run.text(result.folder, OUTPUT_FILE, OUTPUT_END_BYTES)
            result = dataclasses.replace(result, reported_error=sighting(issue.errors, result, log))
        cells.append(result)
    return dataclasses.replace(grid, cells=tuple(cells), issue=issue)


def sighting(errors: tuple[ReportedError, ...], result: Result, log: str) -> Sighting:
    """Numbers, addresses and paths may differ. The type and the words may not."""
    ended_with = _words(result.message)
    printed = _words(log)
    of_its_type = [error for error in errors if error.name == _name_of_the_failure(result)]
    if any(_has_its_words(error, ended_with, printed) for error in of_its_type):
        return Sighting.APPEARED
    if any(_is_telling(error) and _own_words(error) in printed for error in errors if not error.is_crash):
        return Sighting.PRINTED
    if of_its_type:
        return Sighting.SIMILAR
    if result.failed:
        return Sighting.OTHER
    if result.status == "pass":
        return Sighting.ABSENT
    return Sighting.UNKNOWN


def _name_of_the_failure(result: Result) -> str:
    if result.kind == Kind.CRASH:
        return particular_of(result.signature)
    return result.raised


def _has_its_words(error: ReportedError, ended_with: str, printed: str) -> bool:
    words = _own_words(error)
    if not words.strip():
        return True
    with_its_type = _words(f"{error.name} {words}")
    if error.is_crash:
        return words in printed
    if _is_telling(error):  # A missing module's verdict has tfmatrix's own words, and only the log has Python's.
        return words in ended_with or with_its_type in printed
    return ended_with.endswith(with_its_type)


def _is_telling(error: ReportedError) -> bool:
    return len(_own_words(error).split()) >= FEWEST_WORDS


def _own_words(error: ReportedError) -> str:
    words = _words(_message_of(error)).split()
    return f" {' '.join(words[:MOST_WORDS])} "


def _words(message: str) -> str:
    """Each has a space on both sides, so that a search finds only whole words."""
    general = OF_THE_REPORTERS_MACHINE.sub(" ", MARKUP.sub("", message))
    words = re.findall(r"[^\W\d_]+", VARYING.sub(" ", general))
    return f" {' '.join(words)} "


def _message_of(error: ReportedError) -> str:
    if error.is_crash:
        return error.message
    return headline(Raised(error.name, error.message)).removeprefix(error.name).removeprefix(": ")


def account_of(issue: Issue) -> list[str]:
    """All that was taken from the text."""
    lines = list(issue.account)
    for error in issue.errors:
        lines.append(f"Error: {error.name}: {_message_of(error)}".removesuffix(": "))
    if not issue.errors:
        lines.append("Error: the text quotes no exception or crash.")
    return [text.one_line(line) for line in lines]


def answer_of(grid: Grid) -> list[str]:
    """A line for each cell of an issue's run. Other grids have none."""
    if grid.issue is None or all(result.status in ("planned", "skip") for result in grid.cells):
        return []
    if not grid.issue.errors:
        return ["The text quotes no error to look for. A pass does not rule out a wrong result, so read the logs."]
    return [text.one_line(line) for line in _lines_of_cells(grid)]


def _lines_of_cells(grid: Grid) -> Iterator[str]:
    has_several_scripts = len({result.scenario for result in grid.cells}) > 1
    for result in grid.cells:
        parts = []
        if has_several_scripts:
            parts.append(result.scenario)
        for key, value in result.axes.items():
            varies = any(other.axes.get(key) != value for other in grid.cells)
            if key in NAMED_AXES or varies:
                parts.append(f"{text.axis_name(key)} {value}")
        yield f"{', '.join(parts) or result.scenario}: {text.SIGHTINGS.get(result.reported_error, '')}"
