"""Comparing two stored runs."""

import contextlib

from tfmatrix.bundle.opening import open_run
from tfmatrix.report.differences import Diff, diff
from tfmatrix.report.files import stored_grid


def compare_runs(old: str, new: str) -> Diff:
    """Each is a run's folder or a bundle."""
    with contextlib.ExitStack() as stack:
        before = open_run(old, stack)
        after = open_run(new, stack)
        return diff(before, stored_grid(before), after, stored_grid(after))
