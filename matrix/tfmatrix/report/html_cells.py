"""What `grid.html` shows when a cell is opened. The page embeds it as JSON, and `page/grid.js` reads it."""

from collections.abc import Sequence
from typing import Any

from tfmatrix.model.attempt import Attempt
from tfmatrix.model.grid import Result
from tfmatrix.model.kinds import Kind
from tfmatrix.report import plots, text
from tfmatrix.report.commands import rerun_command, why_command
from tfmatrix.report.run_details import RunDetails
from tfmatrix.util import units

CellData = dict[str, Any]

MOST_IN_DETAIL = 400
"""Cells whose logs, stacks and plots are embedded, those that did not pass first. The rest name their folder."""
EMBEDDED_BYTES = 6 * 2**20
MOST_BYTES_A_CELL = 60_000


def cell_data(results: Sequence[Result], details: RunDetails) -> list[CellData]:
    ranked = sorted(results, key=_dullness)
    detailed_ids = {result.id for result in ranked[:MOST_IN_DETAIL]}
    even_share = EMBEDDED_BYTES // max(1, len(detailed_ids))
    share = min(MOST_BYTES_A_CELL, even_share)
    cells = []
    for result in results:
        cell = _summary(result, details.source)
        if result.failed and details.can_be_asked_why(result):
            cell["why"] = text.one_line(why_command(result.run or details.source, result.cell))
        if result.id in detailed_ids:
            cell |= _detail(result, details, share)
        cells.append(cell)
    return cells


def _dullness(result: Result) -> tuple[bool, bool, bool]:
    """New trouble sorts first, and then come known failures, passes and skips."""
    return result.status == "skip", result.status == "pass", result.known


def _summary(result: Result, source: str) -> CellData:
    rerun = ""
    if result.status != "skip":
        rerun = rerun_command(result, source)
    return {
        "scenario": text.one_line(result.scenario),
        "axes": {text.one_line(key): text.one_line(value) for key, value in result.axes.items()},
        "status": text.standing(result),
        "word": text.one_line(text.word(result)),
        "story": [text.clean(line) for line in text.story(result)],
        "notes": [text.clean(note) for note in result.notes],
        "facts": text.one_line(_how_it_ran(result)),
        "folder": text.one_line(result.folder),
        "rerun": text.one_line(rerun),
    }


def _how_it_ran(result: Result) -> str:
    if not result.attempts:
        return ""
    attempts = units.plural(result.attempts, "attempt")
    backend = result.backend or "unknown"
    sentence = f"{attempts} in {result.seconds:.1f} s on the {backend} backend"
    if result.warm:
        return f"{sentence}, from a warm start."
    if result.node:
        return f"{sentence}, on {result.node}."
    return f"{sentence}."


def _detail(result: Result, details: RunDetails, share: int) -> CellData:
    """`share` is how many bytes of output this cell may embed."""
    is_pass = result.status == "pass"
    stacks = ""
    if not is_pass:
        stacks = details.stacks(result, share // 2)
    detail: CellData = {
        "log": text.clean(_output(result, details, share)),
        "stacks": text.clean(stacks),
        "libraries": [text.one_line(path) for path in result.cuda_libraries],
        "measures": {text.one_line(name): value for name, value in result.measures.items()},
    }
    attempt = details.attempt(result)
    if attempt:
        detail["plots"] = _plots(result, attempt, details)
    if not is_pass:
        nearest = details.nearest_pass(result)
        if nearest:
            detail["nearest"] = _beside_a_pass(result, nearest, details)
    return detail


def _output(result: Result, details: RunDetails, share: int) -> str:
    if result.detail:
        return result.detail[-share:]
    if result.status == "pass":
        return details.log(result, share // 8)
    return details.log(result, share // 2)


def _plots(result: Result, attempt: Attempt, details: RunDetails) -> list[plots.Plot]:
    reference = _reference_curves(result, details)
    return plots.training_plots(attempt.curves, reference, result.step) + plots.card_plots(attempt.telemetry)


def _reference_curves(result: Result, details: RunDetails) -> plots.Reference | None:
    reference = details.reference(result)
    if reference is None:
        return None
    attempt = details.attempt(reference)
    if attempt is None:
        return None
    was_compared = bool(result.reference) and result.kind != Kind.SLOW
    return plots.Reference(_name_beside(reference, result), attempt.curves, was_compared)


def _beside_a_pass(result: Result, passing: Result, details: RunDetails) -> dict[str, Any]:
    rows = []
    for difference in details.lock_difference(result, passing):
        row = (difference.name, difference.before, difference.after)
        rows.append([text.one_line(word) for word in row])
    both_are_locked = details.lock(result) is not None and details.lock(passing) is not None
    return {"name": _name_beside(passing, result), "difference": rows, "locked": both_are_locked}


def _name_beside(other: Result, result: Result) -> str:
    """Name the other cell by the axes on which it differs from this one."""
    differing = {key: value for key, value in other.axes.items() if result.axes.get(key) != value}
    if not differing:
        return text.one_line(other.id)
    return text.one_line(text.settings(differing))
