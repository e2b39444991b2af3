"""What a Slurm job does: one attempt, in an environment that is ready, without the network."""

import dataclasses
import os
import signal
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.backends.base import Environment
from tfmatrix.backends.local import LocalBackend
from tfmatrix.executors.attempts import Attempts
from tfmatrix.executors.held_environment import HeldEnvironment
from tfmatrix.executors.host_sharing import HostSharing
from tfmatrix.gpu import compatibility
from tfmatrix.gpu.host import describe_host
from tfmatrix.model.attempt import Attempt, Role
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.plan import Cell, Host
from tfmatrix.runtime.context import Context
from tfmatrix.sources.conda import Conda
from tfmatrix.sources.downloads import Downloads
from tfmatrix.sources.index import Index
from tfmatrix.store.run import Run
from tfmatrix.util.errors import Cancelled

SIGNAL_SECONDS = 2
"""Slurm signals a job's processes one by one, so a script may die of it this much before the job hears."""


@dataclass(frozen=True)
class Order:
    run: Path
    cache: Path
    cell: Cell
    environment: Environment
    number: int
    role: Role
    alone: bool = False


def folder_of(run: Path, job: str) -> Path:
    return run / "slurm" / f"{job}_attempt"


def work(order: Order) -> Attempt | None:
    """None if the job was told to end. The attempt's files are left in the job's folder, and nothing is recorded."""
    context, run, cell = Context(order.cache), Run(order.run), order.cell
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, lambda *_: context.stop.set())
    job, host = os.environ["SLURM_JOB_ID"], describe_host()
    name = os.environ.get("SLURMD_NODENAME", host.name)
    (folder := folder_of(run.folder, job)).mkdir()
    cards = tuple(dataclasses.replace(card, model=cell.axes.get("gpu", "")) for card in host.cards)
    plan = dataclasses.replace(run.plan(), host=dataclasses.replace(host, cards=cards))
    attempts = Attempts(context, run, plan, HostSharing(context))
    ready = HeldEnvironment(LocalBackend(Conda(Downloads(Index(context))), plan.matrix.options), order.environment)
    try:
        if cell.on_gpu:
            cell = _on_this_card(cell, host, name)
        attempt = attempts.observe(cell, ready, order.number, order.role, folder)
        context.stop.sleep(0 if attempt.outcome.status == "pass" and not attempt.tests else SIGNAL_SECONDS)
    except CellError as error:
        attempt = attempts.refusal(cell, order.number, error, ready.labels, order.role, folder)
    except Cancelled:
        return None
    card = f", {host.cards[0].model}, driver {host.driver}" if cell.on_gpu and host.cards else ""
    return dataclasses.replace(attempt, alone=order.alone, node=f"{name}{card}")


def _on_this_card(cell: Cell, host: Host, name: str) -> Cell:
    """The plan went by what the matrix file declares. This goes by what is really here."""
    if not host.cards:
        raise CellError("host", f"The node {name} gave this job no usable GPU: {host.no_gpu_because}")
    if "cuda" not in cell.axes:
        return cell
    axes = cell.axes
    found = compatibility.check_card(axes["tensorflow"], axes["cuda"], axes["cudnn"], host.driver, host.cards[0])
    if found.blocker:
        raise CellError("host", f"On the node {name}: {found.blocker} Declare that under [slurm], to skip such cells.")
    return dataclasses.replace(cell, compiles_ptx=found.compiles_ptx)
