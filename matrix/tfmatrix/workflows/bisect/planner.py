"""Turns a search's settings into the plan of one ordinary cell."""

import dataclasses
import datetime
from dataclasses import dataclass, field

from tfmatrix.model.axis_groups import group_of
from tfmatrix.model.matrix import Matrix
from tfmatrix.model.plan import Cell, Host, Plan
from tfmatrix.model.scenario import Scenario
from tfmatrix.model.selectors import is_package, is_versioned
from tfmatrix.plan.planner import make_plan
from tfmatrix.plan.releases import Releases
from tfmatrix.resolve.companions import is_tied
from tfmatrix.sources.http import Unreachable
from tfmatrix.sources.index import Index
from tfmatrix.util import versions
from tfmatrix.util.errors import UserError
from tfmatrix.workflows.bisect.settings import Settings, spelled


@dataclass
class Planner:
    """Plans the one cell that some settings name, on top of the matrix's fixed axes."""

    matrix: Matrix
    index: Index
    host: Host
    scenarios: dict[str, Scenario]
    purpose: str = "A bisection"
    """What messages call the search."""
    _plans: dict[frozenset[tuple[str, str]], Plan] = field(default_factory=dict)

    def with_matrix(self, matrix: Matrix) -> "Planner":
        return dataclasses.replace(self, matrix=matrix, _plans={})

    def plan(self, settings: Settings) -> Plan:
        key = frozenset(settings.items())
        if key not in self._plans:
            plan = make_plan(self._matrix_for(settings), self.index, self.host, scenarios=self.scenarios)
            if len(plan.cells) > 1:
                raise _several_cells(plan.cells[0], plan.cells[1], self.purpose)
            self._plans[key] = dataclasses.replace(plan, holds_probes=True)
        return self._plans[key]

    def cell(self, settings: Settings) -> Cell:
        return self.plan(settings).cells[0]

    def exact(self, end: Settings) -> Settings:
        """Replace `2.15` and `latest` by the releases that they name, and `today` by its date."""
        for key, value in end.items():
            if is_versioned(key) and ".." in value:
                problem = f"An end is one version, and {key}={value} is a range."
                raise UserError(problem, "Give its ends as --good and --bad.")
        end = {key: self._release_of(key, value) for key, value in end.items()}
        cell = self.cell(end)
        if cell.skip:
            named = end or cell.axes
            raise UserError(f"{spelled(named, named.keys())} cannot run: {cell.skip.reason}")
        exact = {key: cell.axes.get(key, value) for key, value in end.items()}
        if end.get("as_of") == "today":
            exact["as_of"] = str(datetime.datetime.now(datetime.UTC).date())
        return exact

    def _release_of(self, key: str, word: str) -> str:
        if not is_package(key):
            return word
        try:
            return str(Releases(self.index).package(key, word)[-1])
        except UserError as error:
            raise error.at(key) from None
        except Unreachable as error:
            raise UserError(str(error), "Check the network, and the index and proxy settings.") from None

    def _matrix_for(self, settings: Settings) -> Matrix:
        axes = dict(self.matrix.axes)
        for key, value in settings.items():
            axes[key] = (_as_one_release(key, value),)
        if self.host.cards:
            axes.setdefault("device", ("gpu",))
            if axes["device"] == ("gpu",):
                axes.setdefault("gpu", (self.host.cards[0].model,))
        # The good end is the reference, in place of any that the matrix names.
        options = dataclasses.replace(self.matrix.options, reference=(), only=())
        return dataclasses.replace(
            self.matrix, axes=axes, options=options, include=(), exclude=(), known=(), shard=None
        )


def _as_one_release(key: str, value: str) -> str:
    """In a search, a package's 3.1 is that release. On an axis it would be the newest of 3.1.*."""
    if not is_package(key) or is_tied(key):  # A tied package is given by TensorFlow's minor.
        return value
    version = versions.try_parse(value)
    if version is None or not versions.is_prefix(version):
        return value
    return str(version) + ".0" * (3 - len(version.release))


def _several_cells(first: Cell, second: Cell, purpose: str) -> UserError:
    for key, value in first.axes.items():
        if second.axes.get(key) != value:
            problem = f"{purpose} holds the other axes still, and {key} has several values."
            return UserError(problem, f"Choose one, such as {_as_an_argument(key, value)}.")
    return UserError(f"{purpose} follows one scenario.", "Name just one.")


def _as_an_argument(key: str, value: str) -> str:
    group = group_of(key)
    if group is None:
        return f"{key}={value}"
    return f"--{group} {group.name_in(key)}={value}"
