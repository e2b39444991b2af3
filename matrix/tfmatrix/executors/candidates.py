"""Attempts of scripts that `reduce` has made. They are confined, are forked where that is safe, and leave no record."""

import contextlib
import dataclasses
import shutil
import threading
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

from tfmatrix.executors.base import Assignment
from tfmatrix.executors.errands import confinement_to, errand_of
from tfmatrix.executors.held_environment import HeldEnvironment
from tfmatrix.executors.judgement import judged
from tfmatrix.executors.warm_rules import is_safe_to_fork
from tfmatrix.executors.working_files import WorkingFiles
from tfmatrix.gpu.cards import Cards
from tfmatrix.model.attempt import Attempt, Outcome, Role
from tfmatrix.model.axis_groups import AxisGroup
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.observation import Circumstances, Observation, Observed
from tfmatrix.model.plan import Card, Cell, Plan
from tfmatrix.model.reduction import Candidate
from tfmatrix.model.why import TraceRequest
from tfmatrix.runtime.context import Context
from tfmatrix.subjects.kinds.script import Script
from tfmatrix.util.files import remove_tree
from tfmatrix.watch.execution import Execution
from tfmatrix.watch.folder import Listing
from tfmatrix.watch.workspace import Workspace, workspace
from tfmatrix.watch.zygote import Zygote

FILE_NAME = "tfmatrix_candidate.py"
EXCHANGE = "exchange"
TRACED_STEPS = (1, 2)


@dataclass(frozen=True)
class Manner:
    """How one attempt of a candidate is made."""

    stall: float
    timeout: float
    compares: bool = False
    fresh: bool = False
    role: Role = "verdict"
    number: int = 1
    traced_as: Literal["good", "bad"] | None = None
    """The first steps are looked inside. The good side must run first, in a folder beside the bad side's."""


@dataclass(frozen=True)
class Ran:
    attempt: Attempt
    seen: Observation
    folder: Path

    @property
    def outcome(self) -> Outcome:
        return self.attempt.outcome


class CandidateRunner:
    """Runs candidates in the place of one cell's script. Several threads call `run` at once."""

    def __init__(
        self, context: Context, plan: Plan, cell: Cell, held: HeldEnvironment, files: WorkingFiles, entry: str
    ) -> None:
        """Candidates lie beside `entry`, so that paths from `__file__` still hold."""
        self._context = context
        self._plan = plan
        self.cell = cell
        self._held = held
        self._files = files
        self._place = PurePosixPath(entry).parent
        self._data = [dataclasses.replace(mount, writable=False) for mount in files.data]
        self._cards = Cards(context, plan.host.cards)
        self._may_fork = is_safe_to_fork(cell) and plan.matrix.options.warm is not False
        self._zygotes: dict[Hashable, Zygote | None] = {}
        self._variables: Mapping[str, str] = {}
        self._stack = contextlib.ExitStack()
        self._guard = threading.Lock()

    def import_under(self, variables: Mapping[str, str]) -> None:
        """Fork from now on from an import that had these variables. No attempt may be running."""
        if variables != self._variables:
            self.close()
            self._variables = variables

    def close(self) -> None:
        self._stack.close()
        self._zygotes.clear()

    def run(self, candidate: Candidate, variables: Mapping[str, str], manner: Manner, folder: Path) -> Ran:
        """`variables` are those that it sets before it imports TensorFlow. Raises CellError if the host is at fault."""
        can_fork = self._may_fork and not manner.fresh and variables == self._variables and "undrawn" not in manner.role
        zygote = self._zygote(manner) if can_fork else None
        if zygote:
            ran = self._run(candidate, manner, folder, zygote)
            if not ran.seen.timeline.last("not-warm"):
                return ran
        return self._run(candidate, manner, folder, None)

    def _plan_for(self, candidate: Candidate, manner: Manner) -> Plan:
        place = PurePosixPath() if candidate.stands_alone else self._place
        scenario = dataclasses.replace(
            self._plan.scenarios[self.cell.scenario], kind=Script.name, entry=str(place / FILE_NAME)
        )
        options = self._plan.matrix.options
        options = dataclasses.replace(
            options,
            args=(),
            stall=manner.stall,
            timeout=manner.timeout,
            compare=manner.compares,
            network=options.network and not self._held.backend.can_bind,
        )
        matrix = dataclasses.replace(self._plan.matrix, options=options)
        return dataclasses.replace(self._plan, matrix=matrix, scenarios={scenario.name: scenario})

    def _zygote(self, manner: Manner) -> Zygote | None:
        """None if TensorFlow does not import, which may be the very failure."""
        hooks = (manner.compares, manner.traced_as is not None)
        with self._guard:
            if hooks not in self._zygotes:
                self._zygotes[hooks] = None
                with contextlib.suppress(CellError, OSError):
                    self._zygotes[hooks] = self._import_tensorflow(manner)
            return self._zygotes[hooks]

    def _import_tensorflow(self, manner: Manner) -> Zygote:
        plan = self._plan_for(Candidate(""), manner)
        space = self._stack.enter_context(workspace(self._context, self._held.backend, self._is_trusted))
        space.offer(self._files.listing(self.cell, self._held), self._data)
        axes = self.cell.axes | {AxisGroup.VARIABLE.key(name): value for name, value in self._variables.items()}
        cell = dataclasses.replace(self.cell, axes=axes)
        environment = self._held.environment
        scenario = plan.scenarios[cell.scenario]
        execution = Execution(space, environment, scenario, cell, plan.matrix.options, errand=_errand(manner, space))
        return Zygote(space, environment, execution.launch(serve=True), self._stack)

    @property
    def _is_trusted(self) -> bool:
        return not self._plan.matrix.untrusted

    def _run(self, candidate: Candidate, manner: Manner, folder: Path, zygote: Zygote | None) -> Ran:
        plan = self._plan_for(candidate, manner)
        scenario = plan.scenarios[self.cell.scenario]
        environment = self._held.environment
        parent = zygote.space if zygote else None
        with contextlib.ExitStack() as stack:
            card: Card | None = None
            if self.cell.on_gpu:
                card = stack.enter_context(self._cards.hold(self.cell.axes.get("gpu", "")))
            space = stack.enter_context(workspace(self._context, self._held.backend, self._is_trusted, parent))
            self._fill(space, candidate, space.work / scenario.entry)
            assignment = Assignment(self.cell, self._held, manner.number, manner.role)
            errand = errand_of(assignment, folder, space) | confinement_to(space) | _errand(manner, space)
            cell = self._files.with_its_revision(self.cell, space)
            execution = Execution(space, environment, scenario, cell, plan.matrix.options, card, (), zygote, errand)
            with _exchanging(manner, space.scratch / EXCHANGE, folder.with_name(EXCHANGE)):
                seen = execution.observe(folder, lambda *_, **__: None)

        check = environment.check
        import_error = "" if check.needs_driver and self.cell.on_gpu else check.error
        circumstances = Circumstances(manner.stall, plan.matrix.options.steps, check.tensorflow, import_error)
        unjudged = Attempt(self.cell.id, manner.number, Outcome("planned"), manner.role, warm=zygote is not None)
        return Ran(judged(unjudged, Observed(circumstances, {"": seen}), plan, self.cell, folder), seen, folder)

    def _fill(self, space: Workspace, candidate: Candidate, script: Path) -> None:
        listing = self._files.listing(self.cell, self._held)
        if candidate.stands_alone:
            space.fill(Listing(listing.root), [], [])
        else:
            space.fill(listing, self._files.overlays(self.cell, self._held), self._data)
        script.parent.mkdir(parents=True, exist_ok=True)
        script.write_text(candidate.source, encoding="utf-8")
        for file in candidate.files:
            shutil.copyfile(file, space.work / file.name)


def _errand(manner: Manner, space: Workspace) -> dict[str, object]:
    errand: dict[str, object] = {"prints": True}
    if manner.traced_as:
        request = TraceRequest(manner.traced_as, TRACED_STEPS, seed=0)
        errand |= {"trace": request, "exchange": space.inside(EXCHANGE), "watch": True, "undrawn": True}
    return errand


@contextlib.contextmanager
def _exchanging(manner: Manner, inside: Path, outside: Path) -> Iterator[None]:
    """A candidate may write only in its own folder, so the good side's values are carried over to the bad side's."""
    if manner.traced_as == "good":
        inside.mkdir()
    elif manner.traced_as == "bad":
        shutil.copytree(outside, inside, symlinks=True)
    yield
    if manner.traced_as == "good":
        remove_tree(outside)
        shutil.move(inside, outside)
