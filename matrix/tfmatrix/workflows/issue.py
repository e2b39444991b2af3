"""An issue's text as a target. It is a stranger's code, under a bundle's rules."""

import contextlib
import os
import tempfile
from pathlib import Path

from tfmatrix.model.matrix import Axes, Matrix
from tfmatrix.model.plan import BACKEND_AXIS, OTHER_BACKENDS
from tfmatrix.model.scenario import Scenario
from tfmatrix.plan.releases import Releases
from tfmatrix.plan.reported_versions import with_reported_versions
from tfmatrix.report.reported_error import account_of
from tfmatrix.sources.http import Unreachable
from tfmatrix.sources.index import Index
from tfmatrix.subjects.issues.reading import STANDARD_INPUT, read_issue
from tfmatrix.util.errors import UserError


def open_issue(word: str, stack: contextlib.ExitStack) -> tuple[Matrix, dict[str, Scenario]]:
    """Its scripts lie in a folder that lasts as long as `stack`."""
    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="tfmatrix-issue-"))
    issue, scenarios = read_issue(word, Path(folder).resolve())
    axes: Axes = {}
    if issue.versions.backend in OTHER_BACKENDS:
        axes[BACKEND_AXIS] = (issue.versions.backend,)
    path = ""
    if word != STANDARD_INPUT:
        path = os.path.abspath(word)
    return Matrix(scenarios=tuple(scenarios), axes=axes, untrusted=True, bundle=path, issue=issue), scenarios


def with_its_versions(matrix: Matrix, index: Index) -> Matrix:
    """The issue's matrix with its versions. The user is told all that was taken, before anything runs."""
    try:
        matrix = with_reported_versions(matrix, Releases(index))
    except Unreachable as error:
        raise UserError(str(error), "Check the network, and the index and proxy settings.") from None
    assert matrix.issue
    for line in account_of(matrix.issue):
        index.context.events.notice(line)
    return matrix
