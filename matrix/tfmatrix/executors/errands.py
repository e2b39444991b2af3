"""What an attempt's role asks of the probe."""

from pathlib import Path

from tfmatrix.executors.base import Assignment
from tfmatrix.model.why import TRACE_REQUEST, TraceRequest
from tfmatrix.util.files import read_cached
from tfmatrix.watch.workspace import Workspace

ARRAYS = "arrays"


def errand_of(assignment: Assignment, trace_folder: Path, space: Workspace) -> dict[str, object]:
    """The entries to add to the probe's job."""
    role = assignment.role
    errand: dict[str, object] = {}
    if role in ("control", "undrawn-control"):
        errand["variation"] = assignment.number
    if role in ("undrawn", "undrawn-control"):
        errand["undrawn"] = True
    if assignment.cell.saves or assignment.cell.loads_from:
        # Under the same initial weights, a loader that restored nothing could predict what the saver did.
        errand |= {"compare": True, "own_draws": True}
    if role == "trace":
        errand |= _trace(trace_folder, space)
    return errand


def confinement_to(space: Workspace) -> dict[str, object]:
    """The entry that lets a script write only in the attempt's own folders."""
    return {"writable": [space.inside(""), space.variables()["TMPDIR"]]}


def _trace(folder: Path, space: Workspace) -> dict[str, object]:
    """The request comes through the run's folder, which a Slurm job can read too."""
    request = read_cached(folder / TRACE_REQUEST, TraceRequest)
    assert request
    (folder / ARRAYS).mkdir(exist_ok=True)
    errand: dict[str, object] = {
        "trace": request,
        "exchange": space.expose(folder / ARRAYS, "exchange", writable=True),
        "watch": True,
        "seed": request.seed,
    }
    if request.side != "alone":
        errand |= {"undrawn": True, "compare": True}
    return errand
