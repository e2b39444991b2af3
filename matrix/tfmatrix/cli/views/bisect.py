"""A bisection's answer."""

from tfmatrix.cli.console import print_json
from tfmatrix.report.commands import WHY_OFFER, why_command
from tfmatrix.report.run_details import is_open_to_why
from tfmatrix.report.text import clean
from tfmatrix.workflows.bisection import FinishedBisection


def show_bisection(finished: FinishedBisection, as_json: bool) -> None:
    if as_json:
        print_json(finished.answer)
        return
    print()
    print(clean(finished.answer.text))
    print(f"Probes, reports and this text: {finished.folder}")
    if finished.answer.culprits and is_open_to_why(finished.folder):
        print(WHY_OFFER, why_command(str(finished.folder)))
