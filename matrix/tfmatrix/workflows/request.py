"""From what a user asked for to the matrix and the scenarios that it names."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from tfmatrix.bundle.again import under_new_axes
from tfmatrix.bundle.opening import open_bundle
from tfmatrix.bundle.unpacking import is_bundle
from tfmatrix.config.cluster import host_for
from tfmatrix.config.targets import matrix_for
from tfmatrix.model.matrix import Matrix
from tfmatrix.model.plan import Plan
from tfmatrix.model.scenario import Scenario
from tfmatrix.plan.planner import make_plan
from tfmatrix.sources.index import Index
from tfmatrix.subjects.issues.reading import is_issue
from tfmatrix.subjects.targets import load_scenarios
from tfmatrix.util.errors import UserError
from tfmatrix.workflows.issue import open_issue, with_its_versions
from tfmatrix.workflows.overrides import Overrides, overridden


@dataclass(frozen=True)
class Request:
    targets: Sequence[str] = ()
    overrides: Overrides = field(default_factory=Overrides)


@dataclass(frozen=True)
class Workload:
    """A request that has been read and checked."""

    matrix: Matrix
    scenarios: dict[str, Scenario]

    def plan(self, index: Index, any_host: bool = False) -> Plan:
        """With `any_host`, GPU cells are planned whatever cards this host has."""
        matrix = self.matrix
        if matrix.issue:
            matrix = with_its_versions(matrix, index)
        return make_plan(matrix, index, host_for(matrix), any_host=any_host, scenarios=self.scenarios)


@contextlib.contextmanager
def open_request(request: Request) -> Iterator[Workload]:
    """The scripts of a bundle or an issue stay on disk until the block ends."""
    with contextlib.ExitStack() as stack:
        if any(map(is_bundle, request.targets)):
            yield _from_bundle(request, stack)
        elif any(map(is_issue, request.targets)):
            yield _from_issue(request, stack)
        else:
            yield _from_files(request)


def _from_files(request: Request) -> Workload:
    written = matrix_for(request.targets, request.overrides.names_a_module)
    matrix = overridden(written, request.overrides)
    return Workload(matrix, load_scenarios(matrix))


def _from_bundle(request: Request, stack: contextlib.ExitStack) -> Workload:
    if len(request.targets) > 1 or request.overrides.names_a_module:
        raise UserError("A bundle cannot be combined with other targets.", "Run it by itself.")
    run = open_bundle(request.targets[0], stack)
    packed, scenarios = under_new_axes(run)
    matrix = overridden(packed, request.overrides)
    return Workload(matrix, scenarios)


def _from_issue(request: Request, stack: contextlib.ExitStack) -> Workload:
    if len(request.targets) > 1 or request.overrides.names_a_module:
        raise UserError("An issue's text cannot be combined with other targets.", "Run it by itself.")
    taken, scenarios = open_issue(request.targets[0], stack)
    matrix = overridden(taken, request.overrides)
    if matrix.options.project:
        raise UserError("An issue's script is part of no project.", "Give it the files that it reads with --data.")
    return Workload(matrix, scenarios)
