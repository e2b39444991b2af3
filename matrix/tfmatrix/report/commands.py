"""Every command that tfmatrix suggests. Each is built from a stored plan, so that it asks for what that run asked."""

import dataclasses
import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.model.axis_groups import group_of
from tfmatrix.model.bisection import Question
from tfmatrix.model.flag_names import SWITCHES_THAT_TURN_OFF, flag_of
from tfmatrix.model.grid import Result
from tfmatrix.model.matrix import Options
from tfmatrix.model.plan import Plan
from tfmatrix.model.selectors import FILE_KEY, axis_order, is_package
from tfmatrix.subjects.table import kind_of

AxisValues = Mapping[str, Sequence[str]]
Settings = Mapping[str, str]

WHY_OFFER = "To find where it begins, and what makes it pass:"
MERGED_AXES = ("host", "run")
"""Merging grids adds these axes, so no flag sets them."""
NAMED_WITH_THE_TARGET = ("project", "module", "args")
OF_ONE_GRID = ("only", "reference")
"""These options name cells of the stored run, which another grid may not have."""


@dataclass(frozen=True)
class Commands:
    """The commands that ask for one scenario of a stored plan under other axes."""

    plan: Plan
    scenario: str
    bundle: str = ""
    """The bundle that holds the plan, for commands that its reader will run. It carries the scripts and options."""

    @property
    def can_name_the_scenario(self) -> bool:
        """The first release did not record which bundle a run was made from. No flag names a saved model."""
        if self.plan.is_a_crossload:
            return False
        return bool(self._bundle) or not self.plan.matrix.untrusted

    def run(self, axes: AxisValues, reference: Settings | None = None) -> str:
        return self._command("run", axes, _repeated("--reference", reference or {}))

    def bisect(self, question: Question) -> str:
        words = _ends(question.good, question.bad)
        if question.match:
            words += _option("--match", question.match)
        if question.any_failure:
            words.append("--any-failure")
        if question.confidence != Question.confidence:
            words += ["--confidence", _as_text(question.confidence)]
        if not question.blame:
            words.append("--no-blame")
        if question.commits:
            words.append("--commits")
        if question.repository:
            words += _option("--repository", question.repository)
        return self._command("bisect", question.held, words)

    def _command(self, verb: str, axes: AxisValues, own_words: Sequence[str]) -> str:
        words = ["tfmatrix", verb, *self._target(), *own_words, *axis_flags(axes)]
        if self.bundle:
            return shlex.join(words)
        matrix = self.plan.matrix
        words += option_flags(matrix.options)
        if matrix.submit:
            words.append("--slurm")
        if matrix.options.args:
            words += ["--", *matrix.options.args]
        return shlex.join(words)

    @property
    def _bundle(self) -> str:
        if self.bundle:
            return self.bundle
        return _from_here(self.plan.matrix.bundle)

    def _target(self) -> list[str]:
        scenario = self.plan.scenarios[self.scenario]
        if not self._bundle:
            return kind_of(scenario).target_words(scenario, self.plan.matrix.options)
        if len(self.plan.scenarios) == 1:
            return [self._bundle]
        return [self._bundle, "--only", f"scenario={scenario.name}"]


class StoredRequests:
    """Finds the commands for any result of a grid, which may join several runs."""

    def __init__(self, plans: Mapping[str, Plan], bundles: Mapping[str, str] | None = None) -> None:
        """Both go by the folder that a result names as its run. The empty name is for results that name none."""
        self._plans = plans
        self._bundles = bundles or {}
        self._scenarios = {run: {cell.id: cell.scenario for cell in plan.cells} for run, plan in plans.items()}

    def is_a_probe(self, result: Result) -> bool:
        plan = self._plans.get(result.run)
        return plan is not None and plan.holds_probes

    def commands_for(self, result: Result) -> Commands | None:
        """None if the plan behind the result is not at hand. A guess at its options could give another verdict."""
        scenario = self._scenarios.get(result.run, {}).get(result.cell or result.id)
        if scenario is None:
            return None
        commands = Commands(self._plans[result.run], scenario, self._bundles.get(result.run, ""))
        if not commands.can_name_the_scenario:
            return None
        return commands


def rerun_command(result: Result, source: str) -> str:
    """`source` names the run, unless the result comes from a merged grid and so names its own."""
    return rerun_cell_command(result.run or source, result.cell or result.id)


def rerun_cell_command(source: str, cell: str) -> str:
    return shlex.join(["tfmatrix", "rerun", source, "--only", cell])


def why_command(source: str, cell: str = "") -> str:
    """Without `cell`, it is about the run's first failure, or the one at a bisection's boundary."""
    if cell:
        return shlex.join(["tfmatrix", "why", source, "--only", cell])
    return shlex.join(["tfmatrix", "why", source])


def rerun_failures_command(source: str) -> str:
    return shlex.join(["tfmatrix", "rerun", source, "--failed"])


def axis_flags(axes: AxisValues) -> list[str]:
    """The words of a command line that ask for these values."""
    words = []
    for key in sorted(axes, key=axis_order):
        if key not in MERGED_AXES:
            words += _axis_flag(key, axes[key])
    return words


def _axis_flag(key: str, values: Sequence[str]) -> list[str]:
    escaped = [value.replace(",", "\\,") for value in values]
    joined = ",".join(escaped)
    group = group_of(key)
    if group:
        return [f"--{group}", f"{group.name_in(key)}={joined}"]
    if is_package(key):
        return ["--with", f"{key}={joined}"]
    return [flag_of(key), joined]


def option_flags(options: Options) -> list[str]:
    """The flags for every option that is not at its default, so that a new option cannot be forgotten here."""
    words = []
    for field in dataclasses.fields(Options):
        value = getattr(options, field.name)
        if value != field.default and field.name not in (*NAMED_WITH_THE_TARGET, *OF_ONE_GRID):
            words += _option_flag(field.name, value)
    return words


def _option_flag(name: str, value: object) -> list[str]:
    flag = flag_of(name)
    if value is True:
        return [flag]
    if value is False:
        return [SWITCHES_THAT_TURN_OFF[name]]
    if not isinstance(value, tuple):
        return _option(flag, _as_text(value))
    words = []
    for each in value:
        if name == "requirements":
            each = _from_here(each)
        words += _option(flag, each)
    return words


def _option(flag: str, value: str) -> list[str]:
    """A value that looks like a flag, or like the `--` before the script's arguments, is joined to its own flag."""
    if value.startswith("-"):
        return [f"{flag}={value}"]
    return [flag, value]


def _as_text(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return str(value)


def _from_here(path: str) -> str:
    """A path below the current folder is written from there, as its user would write it."""
    if Path(path).is_relative_to(Path.cwd()):
        return os.path.relpath(path)
    return path


def _ends(good: Settings | None, bad: Settings) -> list[str]:
    return [*_repeated("--good", good or {}), *_repeated("--bad", bad)]


def _repeated(flag: str, settings: Settings) -> list[str]:
    words = []
    for key, value in settings.items():
        if key in ("tensorflow", FILE_KEY):
            words += [flag, value]
        else:
            words += [flag, f"{key}={value}"]
    return words
