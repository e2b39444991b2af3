"""One process of a cell, from its start to the files that record it."""

import contextlib
import shutil
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tfmatrix.backends import limits
from tfmatrix.backends.base import Environment, Launch, Process
from tfmatrix.backends.local_process import NOT_STARTED
from tfmatrix.backends.table import runs_on_the_host
from tfmatrix.gpu.telemetry import Sampler
from tfmatrix.model.attempt import Ending, Telemetry
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.model.matrix import Options
from tfmatrix.model.mounts import parse_mount
from tfmatrix.model.observation import Observation, Stuck
from tfmatrix.model.plan import Card, Cell
from tfmatrix.model.scenario import Scenario
from tfmatrix.model.timeline import Timeline
from tfmatrix.store.attempt_files import EVENTS_FILE, OUTPUT_FILE, STACKS_FILE, append_events
from tfmatrix.subjects.table import kind_of
from tfmatrix.util.files import is_plain_file
from tfmatrix.watch import kernels, stack_dumps, stacks
from tfmatrix.watch.disks import (
    LEAST_FREE_BYTES,
    Disks,
    free_bytes,
    speaks_of_a_failed_write,
    was_refused_by_linux,
    writable_disks_of_the_host,
)
from tfmatrix.watch.launcher import Launcher
from tfmatrix.watch.output import Output
from tfmatrix.watch.ptx import PtxCompiler
from tfmatrix.watch.shutdown import rule_out_shutdown
from tfmatrix.watch.signs import Signs
from tfmatrix.watch.status import StatusLine
from tfmatrix.watch.watchdog import Watchdog
from tfmatrix.watch.workspace import Workspace
from tfmatrix.watch.zygote import Zygote

CANNOT_START_CODES = (126, 127)
SIGNAL_BASE = 128
"""A process that signal N killed has the exit status 128 + N."""


@dataclass
class _Watched:
    """What is known of a process as soon as it has ended."""

    ending: Ending
    exit_code: int | None
    seconds: float
    quiet_seconds: float
    stuck: Stuck | None
    notes: tuple[str, ...]
    telemetry: Telemetry | None = None


@dataclass(frozen=True)
class Execution:
    space: Workspace
    environment: Environment
    scenario: Scenario
    cell: Cell
    options: Options
    card: Card | None = None
    finished_tests: Sequence[str] = ()
    zygote: Zygote | None = None
    errand: Mapping[str, object] = field(default_factory=dict)
    """What the attempt's role adds to the probe's job."""

    def observe(self, folder: Path, show: Callable[..., None]) -> Observation:
        """Run the process, and leave its files in `folder`. Raises CellError if the host is at fault."""
        output = Output(folder / OUTPUT_FILE, self.options, is_suite=kind_of(self.scenario).has_tests)
        signs = Signs(self.space.out / EVENTS_FILE, output)
        disks = Disks(self._writable_places())
        watched = self._run(signs, disks, show)
        text = output.finish()
        self.space.context.stop.check()  # The thread that reads the output may have crashed.
        signs.read()
        if self.card:
            signs.add_event(e="gpu", kernels=kernels.count(self.space))

        timeline = signs.timeline
        _require_start(watched.exit_code, timeline, text)
        self._require_free_disk(text)
        if _has_gone_wrong(watched, timeline):
            self._rule_out_full_disk(disks, signs, text)
        if watched.ending == "exit" and is_death_by_signal(watched.exit_code, timeline):
            watched.ending = "signal"
            watched.stuck = stacks.at_crash(self.space.out, timeline.main_pid, self.space.inside("work"))

        _save_files(self.space.out, folder, signs.runner_events, watched.stuck)
        return Observation(
            ending=watched.ending,
            exit_code=watched.exit_code,
            seconds=watched.seconds,
            quiet_seconds=watched.quiet_seconds,
            timeline=timeline,
            output=text,
            forbidden_line=output.forbidden_line,
            stuck=watched.stuck,
            telemetry=watched.telemetry,
            notes=watched.notes,
            crashes=stack_dumps.crashed_children(self.space.out, timeline.main_pid),
            forbidden_in_tests=output.forbidden_in_tests,
        )

    def launch(self, ptx_cache: Path | None = None, serve: bool = False) -> Launch:
        """Write the probe's job, and return how to start the process.

        With `serve`, the process only imports TensorFlow, for cells to be forked from.
        """
        launcher = Launcher(
            self.space, self.scenario, self.cell, self.options, self.card, self.finished_tests, self.errand
        )
        return launcher.prepare(self.environment, ptx_cache, serve)

    def _run(self, signs: Signs, disks: Disks, show: Callable[..., None]) -> _Watched:
        ptx_cache = self._ptx_cache()
        launch = self.launch(ptx_cache)
        with contextlib.ExitStack() as stack:
            # Xid events are delivered only from the moment of registering, so the sampler starts first.
            sampler = None
            if self.card:
                sampler = stack.enter_context(Sampler(self.card))
            process = self._start(launch)
            stack.callback(process.close)
            signs.output.follow(process.output())
            if sampler:
                sampler.own_pids = process.host_pids

            watchdog = self._watchdog(process, signs, show, ptx_cache)
            watched = self._watch(process, watchdog, disks)
            if sampler:
                watched.telemetry = sampler.finish()
            return watched

    def _ptx_cache(self) -> Path | None:
        if not self.card:
            return None
        cache = self.space.context.cache
        if self.space.trusted:
            return cache.folder("ptx")
        return cache.folder("ptx-of-bundles")

    def _start(self, launch: Launch) -> Process:
        if self.zygote:
            return self.zygote.fork(launch)
        return self.space.backend.start(self.environment, launch)

    def _watchdog(self, process: Process, signs: Signs, show: Callable[..., None], ptx_cache: Path | None) -> Watchdog:
        space = self.space
        # A quiet warm cell is not ended for good, but run again in a fresh process.
        status = StatusLine(self.cell.id, show, space.context.events.emit, may_warn=not self.zygote)
        inspector = stacks.Inspector(
            process=process,
            python=self.environment.python,
            probe=space.backend.probe,
            work=space.inside("work"),
            out=space.out,
        )
        ptx_compiler = None
        if ptx_cache:
            ptx_compiler = PtxCompiler(ptx_cache, is_expected=self.cell.compiles_ptx)
        return Watchdog(
            options=self.options,
            signs=signs,
            status=status,
            look_inside=inspector.look_inside,
            has_exited=lambda: process.wait(0) is not None,
            ptx_compiler=ptx_compiler,
        )

    def _watch(self, process: Process, watchdog: Watchdog, disks: Disks) -> _Watched:
        stop = self.space.context.stop
        signs = watchdog.signs
        began = time.monotonic()
        with contextlib.closing(signs):
            ending, exit_code = watchdog.watch(process, stop, disks)
        seconds = time.monotonic() - began

        end = signs.timeline.last("end") or {}
        if process.out_of_processes() or end.get("refused_forks"):
            signs.add_event(e="process-limit", limit=limits.process_limit())
        elif exit_code and process.out_of_memory():
            ending = "memory"
            if not self.options.memory:
                signs.add_event(e="memory-limit", limit=limits.default_memory_limit())
        else:
            rule_out_shutdown(process, exit_code, signs.timeline, self.space.out, stop)
        return _Watched(ending, exit_code, seconds, watchdog.quiet_seconds, watchdog.stuck, tuple(watchdog.notes))

    def _writable_places(self) -> list[Path]:
        mounts = [parse_mount(text) for text in self.options.data]
        return [self.space.scratch, *(mount.source for mount in mounts if mount.writable)]

    def _rule_out_full_disk(self, disks: Disks, signs: Signs, text: str) -> None:
        """For a script that has failed. If it speaks of a full disk that is not there, the judge is told so."""
        timeline = signs.timeline
        complains = speaks_of_a_failed_write(timeline, text)
        full = disks.full_one()
        if complains and not full:
            elsewhere = []
            if runs_on_the_host(self.space.backend.name):
                elsewhere = writable_disks_of_the_host()
            full = disks.filled_one(timeline, elsewhere)
        if full == self.space.scratch:
            full = self.space.context.cache.root
        if full:
            problem = f"The disk that holds {full} is full, or filled up while the script ran."
            raise CellError(Kind.HOST, f"{problem} Free some space there, then use --resume.", text)
        if was_refused_by_linux(timeline):
            problem = "The script could not write: a disk is full, has no inode left, or is over its quota."
            raise CellError(Kind.HOST, f"{problem} Free some space, then use --resume.", text)
        if complains:
            signs.add_event(e="disks-had-room")

    def _require_free_disk(self, text: str) -> None:
        """On a full disk, even a pass may have lost the event that would have failed it."""
        if free_bytes(self.space.scratch) < LEAST_FREE_BYTES:
            raise CellError(Kind.HOST, f"The disk that holds {self.space.context.cache.root} is full.", text)


def is_death_by_signal(exit_code: int | None, timeline: Timeline) -> bool:
    """Status 139 is a segmentation fault, unless the script itself chose to exit with it."""
    end = timeline.last("end")
    was_chosen = end is not None and end.get("code", 0) % 256 == exit_code
    if exit_code is None or was_chosen:
        return False
    return SIGNAL_BASE < exit_code <= SIGNAL_BASE + signal.SIGRTMAX


def _has_gone_wrong(watched: _Watched, timeline: Timeline) -> bool:
    if watched.exit_code or watched.ending == "hang":
        return True
    return bool(timeline.last("worker-died") or timeline.last("unread"))


def _require_start(exit_code: int | None, timeline: Timeline, text: str) -> None:
    """The local supervisor and a container's init each say so if they cannot start Python."""
    if exit_code not in CANNOT_START_CODES or timeline.main_pid:
        return
    if NOT_STARTED in text or "[FATAL tini" in text:
        _, _, last_line = text.strip().rpartition("\n")
        raise CellError(Kind.HOST, last_line, text)


def _save_files(out: Path, folder: Path, runner_events: Sequence[str], stuck: Stuck | None) -> None:
    """The cell could have put links in the place of `out` or its files, and none is followed."""
    if out.is_symlink():
        return
    written_by_the_probe = [out / EVENTS_FILE, *out.glob("array-*"), *out.glob("junit-[0-9]*.xml")]
    for path in written_by_the_probe:
        if is_plain_file(path):
            shutil.copyfile(path, folder / path.name)
    append_events(folder, runner_events)
    if stuck and stuck.stacks:
        (folder / STACKS_FILE).write_text(stuck.stacks, encoding="utf-8")
