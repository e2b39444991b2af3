"""The answer of `why`."""

from tfmatrix.cli.console import print_json
from tfmatrix.report.text import clean
from tfmatrix.workflows.inquiry import FinishedWhy


def show_why(finished: FinishedWhy, as_json: bool) -> None:
    if as_json:
        print_json(finished.answer)
        return
    print()
    print(clean(finished.answer.text))
    print()
    print(f"Cells, reports and this text: {finished.folder}")
