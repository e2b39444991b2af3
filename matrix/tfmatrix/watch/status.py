"""What the user is shown of a cell while it runs."""

from collections.abc import Callable
from dataclasses import dataclass

from tfmatrix.model.events import Event, Notice
from tfmatrix.model.timeline import Timeline
from tfmatrix.util import units

UNREMARKABLE_SECONDS = 5


@dataclass
class StatusLine:
    cell_id: str
    show: Callable[..., None]
    """It takes the `detail` of the cell's activity."""
    emit: Callable[[Event], None]
    may_warn: bool = True
    """A cell is warned about only once."""

    def update(self, timeline: Timeline, quiet_seconds: float, stall_limit: float) -> None:
        self.show(detail=_detail(timeline, quiet_seconds, stall_limit))
        if self.may_warn and quiet_seconds >= stall_limit / 2:
            self.may_warn = False
            remaining = units.duration(stall_limit - quiet_seconds)
            self.emit(Notice(f"{self.cell_id} has gone quiet; it ends in {remaining} unless it moves."))


def _detail(timeline: Timeline, quiet_seconds: float, stall_limit: float) -> str:
    parts = []
    loop = timeline.latest
    if loop:
        parts.append(f"step {loop.count}")
    if quiet_seconds > min(UNREMARKABLE_SECONDS, stall_limit / 2):
        parts.append(f"quiet for {quiet_seconds:.0f} of {stall_limit:.0f} s")
    return ", ".join(parts)
