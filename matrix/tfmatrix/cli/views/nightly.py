"""A night's grid, and what is new in it."""

from pathlib import Path

from tfmatrix.cli.views.results import show_results
from tfmatrix.report.news import tally
from tfmatrix.report.text import one_line
from tfmatrix.workflows.night import FinishedNight


def show_night(finished: FinishedNight, history_folder: Path, as_json: bool) -> None:
    show_results(finished.grid, finished.folder, as_json)
    if as_json or finished.night is None:
        return
    print()
    if finished.night.summary:
        print(finished.night.summary)
    else:
        print(f"Nothing is new: {tally(finished.grid.cells)}.")
    page = history_folder / "index.html"
    print(one_line(f"History: {page}"))
