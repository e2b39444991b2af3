"""Saving a model in each environment, and loading each of those models in each environment."""

import dataclasses
from pathlib import Path

from tfmatrix.bundle.opening import check_resumable
from tfmatrix.engine import runs
from tfmatrix.model.kinds import Kind
from tfmatrix.plan.crossload import crossed
from tfmatrix.runtime.context import Context
from tfmatrix.sources.index import Index
from tfmatrix.subjects.table import kind_of
from tfmatrix.util.errors import UserError
from tfmatrix.workflows.request import Workload
from tfmatrix.workflows.run import FinishedRun

EXAMPLE = "tfmatrix crossload save.py load.py --tf 2.15,2.18"


def run_crossload(context: Context, workload: Workload, folder: Path | None) -> FinishedRun:
    """The workload's first scenario saves, and its second loads."""
    saving, loading = _two_scripts(workload)
    _refuse_other_comparisons(workload)
    matrix = workload.matrix
    check_resumable(folder, matrix)

    # `--only` chooses among the cells of the square, which the planner does not know of.
    whole = dataclasses.replace(matrix, options=dataclasses.replace(matrix.options, only=()))
    index = Index(context)
    plan = Workload(whole, workload.scenarios).plan(index)
    run, grid = runs.run_plan(index, crossed(plan, saving, loading, matrix.options.only), folder)
    return FinishedRun(grid, run.folder)


def _two_scripts(workload: Workload) -> tuple[str, str]:
    scenarios = {scenario.name: scenario for scenario in workload.scenarios.values()}
    if len(scenarios) != 2 or workload.matrix.untrusted or workload.matrix.options.module:
        raise UserError("crossload takes two scripts: one that saves, and then one that loads.", f"Try: {EXAMPLE}")
    for scenario in scenarios.values():
        if kind_of(scenario).has_tests:
            raise UserError(f"{scenario.entry} holds tests.", "Name a script or a notebook.")
    saving, loading = scenarios
    return saving, loading


def _refuse_other_comparisons(workload: Workload) -> None:
    options = workload.matrix.options
    asked = {
        "--compare": options.compare,
        "--reference": options.reference,
        "--fail-on slow": Kind.SLOW in options.fail_on,
    }
    for flag, is_given in asked.items():
        if is_given:
            raise UserError("crossload compares each loading cell only with its saving cell.", f"Leave out {flag}.")
