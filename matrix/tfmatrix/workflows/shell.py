"""A shell, or one command, in one environment. It works in the user's own folder, not in a copy."""

import contextlib
import dataclasses
import os
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.backends.base import Bind, Launch, layered
from tfmatrix.backends.table import is_container
from tfmatrix.config.cluster import host_for
from tfmatrix.engine.environments import Environments
from tfmatrix.executors.held_environment import HeldEnvironment
from tfmatrix.gpu.cards import Cards
from tfmatrix.model.matrix import Matrix, Options
from tfmatrix.model.mounts import parse_mount
from tfmatrix.model.plan import Card, Cell, Host, Plan
from tfmatrix.model.scenario import Scenario
from tfmatrix.plan.planner import make_plan
from tfmatrix.report.text import clean
from tfmatrix.runtime.context import Context
from tfmatrix.sources.index import Index
from tfmatrix.util import units
from tfmatrix.util.errors import UserError
from tfmatrix.watch.workspace import workspace
from tfmatrix.workflows.overrides import Overrides, overridden

DEFAULT_COMMAND = ("bash",)


@dataclass(frozen=True)
class ShellSpec:
    matrix: Matrix
    host: Host
    folder: Path


@dataclass(frozen=True)
class Shell:
    """An environment that is built and held, with the card that it may use."""

    spec: ShellSpec
    cell: Cell
    held: HeldEnvironment
    card: Card | None

    def launch(self, context: Context, stack: contextlib.ExitStack) -> Launch:
        """How to start it. Its scratch folder lasts as long as `stack`."""
        options = self.spec.matrix.options
        space = stack.enter_context(workspace(context, self.held.backend))
        in_container = is_container(self.held.backend.name)
        cwd = str(self.spec.folder)
        if in_container:
            cwd = space.inside("work")
        binds = self._binds(cwd)
        if not in_container:
            _refuse_what_needs_a_container(options)

        terminal = {"TERM": os.environ.get("TERM", "dumb")}
        variables = layered(space.variables() | terminal, self.cell.variables)
        command = options.args or DEFAULT_COMMAND
        launch = Launch(command, space.scratch, cwd, variables, binds, network=options.network)
        if options.memory:
            launch = dataclasses.replace(launch, memory=units.parse_size(options.memory))
        if self.card:
            launch = dataclasses.replace(launch, gpu=self.card.uuid)
        return launch

    def interact(self, launch: Launch) -> int:
        """Hand it the user's terminal, and return its exit status."""
        return self.held.backend.interact(self.held.environment, launch)

    def _binds(self, cwd: str) -> list[Bind]:
        binds = [Bind(self.spec.folder, cwd, writable=True)]
        for mount in map(parse_mount, self.spec.matrix.options.data):
            target = Path(cwd, mount.target)
            binds.append(Bind(mount.source, str(target), mount.writable))
        return binds


def shell_spec(overrides: Overrides) -> ShellSpec:
    """Unless the user names a device, a shell gets the host's first card."""
    matrix = overridden(Matrix(), overrides)
    host = host_for(matrix)
    if "device" not in matrix.axes and host.cards:
        first_card = {"device": ("gpu",), "gpu": (host.cards[0].model,)}
        matrix = dataclasses.replace(matrix, axes=matrix.axes | first_card)
    folder = Path(matrix.options.project or ".").resolve()
    return ShellSpec(matrix, host, folder)


def prepare_shell(context: Context, spec: ShellSpec, stack: contextlib.ExitStack) -> Shell:
    """The environment and the card are held for as long as `stack` is open."""
    index = Index(context)
    scenario = Scenario("shell", "script", "", str(spec.folder))
    plan = make_plan(spec.matrix, index, spec.host, any_host=True, scenarios={scenario.name: scenario})
    cell = _only_cell(plan)

    environments = stack.enter_context(contextlib.closing(Environments(index, plan)))
    held = environments.prepare(cell.environment, plan.environments[cell.environment], stack)

    card = None
    if "gpu" in cell.axes:
        cards = Cards(context, spec.host.cards)
        card = stack.enter_context(cards.hold(cell.axes["gpu"]))
    if cell.on_gpu and not card:
        context.events.notice(f"This shell has no GPU: {spec.host.no_gpu_because}")
    return Shell(spec, cell, held, card)


def _only_cell(plan: Plan) -> Cell:
    if len(plan.cells) > 1:
        raise UserError(f"These flags name {len(plan.cells)} environments.", "Give one value for each axis.")
    cell = plan.cells[0]
    if cell.skip:
        raise UserError(clean(cell.skip.reason))
    return cell


def _refuse_what_needs_a_container(options: Options) -> None:
    if options.data or options.memory or not options.network:
        raise UserError("In a shell, --data, --no-network and --memory need a container.", "Add --backend docker.")
