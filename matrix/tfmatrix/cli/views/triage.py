"""The answer of `triage`."""

from tfmatrix.cli.console import print_json
from tfmatrix.report.text import clean
from tfmatrix.workflows.triage.driver import TRIAGE_PAGE
from tfmatrix.workflows.triaging import FinishedTriage


def show_triage(finished: FinishedTriage, as_json: bool) -> None:
    if as_json:
        print_json(finished.answer)
        return
    print()
    print(clean(finished.answer.text))
    print()
    print(f"All of this on one page: {finished.folder / TRIAGE_PAGE}")
