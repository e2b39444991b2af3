"""What every container is shown of the host, and where."""

from pathlib import Path

from tfmatrix.backends.base import Bind, Launch
from tfmatrix.backends.spy import py_spy
from tfmatrix.util.resources import PROBE

SCRATCH = "/tfmatrix/attempt"
PROBE_INSIDE = "/tfmatrix/probe"
SPY = "/tfmatrix/py-spy"


def binds_of(launch: Launch) -> list[Bind]:
    binds = [Bind(launch.scratch, SCRATCH, writable=True), Bind(PROBE, PROBE_INSIDE), *launch.binds]
    spy = Path(py_spy())
    if spy.is_absolute():
        binds.append(Bind(spy.resolve(), SPY))
    return binds
