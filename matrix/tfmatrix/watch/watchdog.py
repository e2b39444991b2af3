"""Decides, from outside the process, when a cell has ended, hung or run out of time."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from tfmatrix.backends.base import Process
from tfmatrix.model.attempt import Ending
from tfmatrix.model.matrix import Options
from tfmatrix.model.observation import Stuck
from tfmatrix.runtime.stop import Stop
from tfmatrix.watch.disks import Disks
from tfmatrix.watch.ptx import PtxCompiler
from tfmatrix.watch.run_length import RunLength
from tfmatrix.watch.signs import Signs
from tfmatrix.watch.status import StatusLine

STARTING_SECONDS = 60
"""The least silence allowed while Python starts or TensorFlow's libraries load, whatever `--stall` says."""
LONGEST_TICK_SECONDS = 2
"""Time in which the runner itself did not run, such as a suspend, is not the cell's."""
PTX_NOTE = "The driver compiled kernels from PTX, which is slow once and then cached."


@dataclass
class Watchdog:
    """`tick` makes every decision and reads no clock. `watch` calls it for as long as the process runs."""

    options: Options
    signs: Signs
    status: StatusLine
    look_inside: Callable[[int | None], Stuck]
    """It takes the pid of the script's own process, and a second or two."""
    has_exited: Callable[[], bool]
    ptx_compiler: PtxCompiler | None = None

    seconds: float = field(default=0, init=False)
    quiet_seconds: float = field(default=0, init=False)
    stuck: Stuck | None = field(default=None, init=False)
    notes: list[str] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        self._run_length = RunLength(self.options, self.signs)
        self._progress = self.signs.progress
        self._tests_begun = 0
        self._endless_seconds = 0.0
        """The time spent in a call that makes progress, but is known to have no end."""
        self._timeout_from = 0.0

    def watch(self, process: Process, stop: Stop, disks: Disks) -> tuple[Ending, int | None]:
        """Return how the cell ended, and its exit status if it ended by itself. The caller closes the process."""
        last_tick = time.monotonic()
        while True:
            exit_code = process.wait(self._seconds_between_ticks())
            if exit_code is not None:
                return "exit", exit_code
            stop.check()
            self.signs.output.raise_if_unwritable()
            self.signs.read()
            disks.look()

            now = time.monotonic()
            ending = self.tick(now - last_tick)
            last_tick = now
            if ending:
                return ending, None

    def tick(self, elapsed: float) -> Ending | None:
        """Weigh the signs that were read in the last `elapsed` seconds. None means that the cell may go on."""
        self._advance(min(elapsed, LONGEST_TICK_SECONDS))
        self._restart_limits_for_a_new_test()
        if self._run_length.is_enough(self.seconds):
            return "stopped"

        stall_limit = self._stall_limit()
        self.status.update(self.signs.timeline, self.quiet_seconds, stall_limit)
        if self.quiet_seconds >= stall_limit and self._confirm_hang():
            return "hang"

        if self._endless_seconds >= self.options.stall:
            self.stuck = self.look_inside(self.signs.timeline.main_pid)
            return "hang"

        if self.seconds - self._timeout_from >= self.options.timeout:
            self.stuck = self.look_inside(self.signs.timeline.main_pid)
            return "timeout"
        return None

    def _seconds_between_ticks(self) -> float:
        if self.seconds < 2:
            return 0.1
        return 0.2

    def _advance(self, elapsed: float) -> None:
        self.seconds += elapsed
        if self.signs.timeline.endless_evaluation:
            self._endless_seconds += elapsed
        else:
            self._endless_seconds = 0
        if self.signs.progress == self._progress:
            self.quiet_seconds += elapsed
        else:
            self.quiet_seconds = 0
            self._progress = self.signs.progress

    def _restart_limits_for_a_new_test(self) -> None:
        """Each test of a suite has the whole of `--timeout` and `--for`."""
        tests_begun = len(self.signs.timeline.all("test"))
        if tests_begun != self._tests_begun:
            self._tests_begun = tests_begun
            self._timeout_from = self.seconds
            self._run_length.restart()

    def _stall_limit(self) -> float:
        timeline = self.signs.timeline
        has_started = timeline.main_pid or self.signs.new_lines
        if timeline.is_importing or not has_started:
            return max(self.options.stall, STARTING_SECONDS)
        return self.options.stall

    def _confirm_hang(self) -> bool:
        """Look inside the quiet cell. One that turns out to be at work gets the whole of the limit again."""
        stuck = self.look_inside(self.signs.timeline.main_pid)
        if self._has_moved_meanwhile() or self._excuse_for_ptx(stuck):
            self.quiet_seconds = 0
            return False
        self.stuck = stuck
        return True

    def _has_moved_meanwhile(self) -> bool:
        self.signs.read()
        return self.signs.progress != self._progress or self.has_exited()

    def _excuse_for_ptx(self, stuck: Stuck) -> bool:
        """Whether the driver's compiler explains the silence. If it does, the cell gets a note."""
        if self.ptx_compiler is None or not self.ptx_compiler.is_at_work(stuck, self.signs.timeline):
            return False
        if PTX_NOTE not in self.notes:
            self.notes.append(PTX_NOTE)
        return True
