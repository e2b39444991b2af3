"""A reduction in words."""

from pathlib import Path

from tfmatrix.bundle.by_hand import python_command
from tfmatrix.model.kinds import SILENT_KINDS, Kind
from tfmatrix.model.plan import Cell
from tfmatrix.model.reduction import Reduction
from tfmatrix.report.text import one_line
from tfmatrix.util import units

MOST_SHOWN_LINES = 40


def heading(good: Cell | None, bad: Cell) -> str:
    """The comment at the top of the script."""
    if good is None:
        return f"Fails with {_spelled(bad.axes)}."
    differing = {key: value for key, value in good.axes.items() if bad.axes.get(key) != value}
    return f"Fails with {_spelled(bad.axes)}; passes with {_spelled(differing) or 'the defaults'}."


def _spelled(axes: dict[str, str]) -> str:
    shown = {key: value for key, value in axes.items() if (key, value) != ("device", "cpu")}
    return one_line(" ".join(f"{key}={value}" for key, value in shown.items()))


def in_words(answer: Reduction, source: str, bad: Cell) -> str:
    if answer.script is None:
        return "\n".join(["Nothing was reduced.", *answer.notes])
    lines = [
        f"{answer.script} has {units.plural(answer.lines_after, 'line')}, from {answer.lines_before:,}."
        f" It took {units.plural(answer.checks, 'candidate')} and {units.duration(answer.seconds)}.",
        "",
    ]
    if answer.lines_after <= MOST_SHOWN_LINES:
        lines += [*(f"    {line}".rstrip() for line in source.splitlines()), ""]
    lines.append(f"{answer.kind}: {answer.failure}")
    shows_by_itself = answer.is_printed or answer.kind not in (*SILENT_KINDS, Kind.OUTPUT)
    if answer.outcome == "reduced" and shows_by_itself:
        lines.append(f"To see it without tfmatrix: {python_command(bad, answer.script)}")
    if answer.files:
        names = ", ".join(Path(file).name for file in answer.files)
        lines.append(f"Generated arrays do not show it, so your own values lie beside the script, in {names}.")
        lines.append("Run it in that folder. A bundle holds them only if --include names them.")
    if not answer.stands_alone:
        lines.append("It may still read the project's files, so run it in the project's folder.")
    return "\n".join([*lines, *answer.notes])
