"""What a Slurm job does: one attempt, in an environment that is built, without the network."""

import dataclasses
import os
import signal
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.backends import table
from tfmatrix.backends.base import Environment, Unavailable
from tfmatrix.executors.base import Assignment
from tfmatrix.executors.fresh import FreshExecutor
from tfmatrix.executors.held_environment import HeldEnvironment
from tfmatrix.executors.refusals import refuse, refuse_cell
from tfmatrix.gpu import compatibility
from tfmatrix.gpu.host import describe_host
from tfmatrix.model.attempt import Attempt, Role
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.model.plan import Cell, Host, Plan
from tfmatrix.runtime.context import Context
from tfmatrix.sources.conda import Conda
from tfmatrix.sources.downloads import Downloads
from tfmatrix.sources.index import Index
from tfmatrix.store.attempt_files import force_files_to_disk
from tfmatrix.store.run import Run
from tfmatrix.util.errors import Cancelled

ENDING_SIGNALS = ("SIGTERM", "SIGINT", "SIGHUP", "SIGUSR1", "SIGUSR2")
"""By name, because Windows lacks some and must still import this."""
SIGNAL_SECONDS = 2
"""Slurm signals a job's processes one by one, so a script may die of it this much before the job hears."""


@dataclass(frozen=True)
class Order:
    """An assignment in a form that can be sent to another host."""

    run: Path
    cache: Path
    cell: Cell
    backend: str
    environment: Environment
    number: int
    role: Role
    alone: bool
    """The job has its node to itself."""


def folder_of(run: Path, job: str) -> Path:
    return run / "slurm" / f"{job}_attempt"


def work(order: Order) -> Attempt | None:
    """None if the job was told to end. The attempt's files are left in the job's folder, and nothing is recorded."""
    context = Context(order.cache)
    for name in ENDING_SIGNALS:
        signal.signal(signal.Signals[name], lambda *_: context.stop.set())
    host = describe_host()
    node = os.environ.get("SLURMD_NODENAME", host.name)
    folder = folder_of(order.run, os.environ["SLURM_JOB_ID"])
    folder.mkdir()
    try:
        attempt = _make(order, context, host, node, folder)
    except Cancelled:
        return None
    # The host that writes the record cannot force out what is still in this node's memory.
    force_files_to_disk(folder)
    return dataclasses.replace(attempt, alone=order.alone, node=_describe(node, host, order.cell))


def _make(order: Order, context: Context, host: Host, node: str, folder: Path) -> Attempt:
    run = Run(order.run)
    plan = _on_this_host(run.plan(), host, order.cell)
    conda = Conda(Downloads(Index(context)))
    try:
        backend = table.load(order.backend)(conda, plan.matrix.options, plan.matrix.untrusted)
    except Unavailable as error:
        lacking = CellError(Kind.HOST, f"On the node {node}: {error} {error.fix}, or use --backend local.")
        return refuse_cell(order.cell, order.number, order.role, lacking, folder)
    assignment = Assignment(order.cell, HeldEnvironment(backend, order.environment), order.number, order.role)
    if order.cell.on_gpu:
        try:
            assignment = dataclasses.replace(assignment, cell=_on_this_card(order.cell, host, node))
        except CellError as error:
            return refuse(assignment, error, folder)

    attempt = FreshExecutor(context, run, plan).make_in(folder, assignment)
    may_be_slurms_doing = attempt.outcome.status != "pass" or bool(attempt.tests)
    if may_be_slurms_doing:
        context.stop.sleep(SIGNAL_SECONDS)
    context.stop.check()
    return attempt


def _on_this_host(plan: Plan, host: Host, cell: Cell) -> Plan:
    """The cell names its card by Slurm's type, so the node's cards take that as their model."""
    gpu_type = cell.axes.get("gpu", "")
    cards = tuple(dataclasses.replace(card, model=gpu_type) for card in host.cards)
    return dataclasses.replace(plan, host=dataclasses.replace(host, cards=cards))


def _on_this_card(cell: Cell, host: Host, node: str) -> Cell:
    """The plan went by what the matrix file declares. This goes by what is really here."""
    if not host.cards:
        raise CellError(Kind.HOST, f"The node {node} gave this job no usable GPU: {host.no_gpu_because}")
    axes = cell.axes
    if "cuda" not in axes:
        return cell
    fit = compatibility.check_card(axes["tensorflow"], axes["cuda"], axes["cudnn"], host.driver, host.cards[0])
    if fit.blocker:
        problem = f"On the node {node}: {fit.blocker} Declare that under [slurm], to skip such cells."
        raise CellError(Kind.HOST, problem)
    return dataclasses.replace(cell, compiles_ptx=fit.compiles_ptx)


def _describe(node: str, host: Host, cell: Cell) -> str:
    if cell.on_gpu and host.cards:
        return f"{node}, {host.cards[0].model}, driver {host.driver}"
    return node
