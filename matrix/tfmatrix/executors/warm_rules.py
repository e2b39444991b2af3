"""Which cells may start warm."""

import re
from pathlib import Path

from tfmatrix.model.packages import OLD_PYTHONS
from tfmatrix.model.plan import Cell, Plan
from tfmatrix.model.revisions import REVISION_AXIS
from tfmatrix.model.scenario import Scenario
from tfmatrix.model.selectors import selects
from tfmatrix.model.switches import SWITCH_AXIS
from tfmatrix.subjects.imports import source_text
from tfmatrix.subjects.table import kind_of
from tfmatrix.util import versions
from tfmatrix.util.resources import table

SETS_VARIABLES = re.compile(
    r"""
      \benviron\s*\[[^\]\n]*\]\s*\+?=(?!=)
    | \benviron\s*\|=
    | \benviron\s*\.(update|setdefault|pop|clear)\b
    | \bdel\s+\S*environ\b
    | \bputenv\b
    | dotenv
    """,
    re.VERBOSE,
)


def is_asked_to_start_warm(plan: Plan, scenario: Scenario) -> bool:
    """Without `--warm` or `--no-warm`, only the bundled scenarios are."""
    asked = plan.matrix.options.warm
    if asked is None:
        return scenario.bundled
    return asked


def why_fresh(plan: Plan, scenario: Scenario, scripts: Path) -> str:
    """Why none of a scenario's cells can start warm, or nothing. Its scripts are in the folder `scripts`."""
    options = plan.matrix.options
    if options.repeat > 1:
        return "--repeat asks for independent attempts"
    if plan.matrix.submit:
        return "it runs on Slurm"
    if plan.matrix.untrusted:
        return "it is a stranger's code"
    if options.memory:
        return "--memory limits a whole process"
    if options.fail_if:
        return "--fail-if reads the import's output too"
    if options.compare or plan.is_a_crossload or plan.fails_when_slow(scenario.name):
        return "its cells are compared"
    if options.seed is not None:
        return "--seed must come before the import"
    if not kind_of(scenario).can_start_warm:
        return "it is not a script or a module"
    for name in scenario.sources:
        if SETS_VARIABLES.search(source_text(scripts / name)):
            return "it sets environment variables"
    return ""


def is_safe_to_fork(cell: Cell) -> bool:
    if cell.on_gpu or "PYTHONPATH" in cell.variables or cell.axes.keys() & {SWITCH_AXIS, REVISION_AXIS}:
        return False
    if cell.axes.get("python") in OLD_PYTHONS:
        return False
    version = versions.try_parse(cell.axes.get("tensorflow", ""))
    if version is None or version.is_prerelease:
        return False
    shown_safe = table("packages")["safe_to_fork"]
    return any(versions.matches(pattern, str(version)) for pattern in shown_safe)


def is_expected_to_fail(plan: Plan, cell: Cell) -> bool:
    """Such a cell would only have to run twice."""
    return any(selects(known.where, cell.scenario, cell.axes, cell.asked) for known in plan.matrix.known)
