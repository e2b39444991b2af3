"""The answer of `reduce`."""

from tfmatrix.cli.console import print_json
from tfmatrix.report.text import clean
from tfmatrix.workflows.reduction import FinishedReduction


def show_reduction(finished: FinishedReduction, as_json: bool) -> None:
    answer = finished.answer
    if as_json:
        print_json(answer)
        return
    print()
    print(clean(answer.text))
    print()
    if answer.run:
        print(f"The run that confirmed it, which `tfmatrix bundle` takes: {answer.run}")
    else:
        print(f"Cells, reports and this text: {finished.folder}")
