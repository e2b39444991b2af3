"""A line of output that `--fail-if` forbids."""

from collections.abc import Iterator

from tfmatrix.judge.findings import Case, fault
from tfmatrix.model.attempt import Outcome
from tfmatrix.model.kinds import Kind


def find(case: Case) -> Iterator[Outcome]:
    if case.seen.forbidden_line is not None:
        yield forbidden(case.seen.forbidden_line)


def forbidden(line: str) -> Outcome:
    return fault(Kind.OUTPUT, f"--fail-if matched this line: {line}")
