"""Running an attempt's processes on this host, and gathering what is seen of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.executors.base import Assignment
from tfmatrix.executors.errands import confinement_to, errand_of
from tfmatrix.executors.judgement import setting_of
from tfmatrix.executors.suite_tally import SuiteTally, runs_tests
from tfmatrix.executors.working_files import WorkingFiles
from tfmatrix.judge.setting import Setting
from tfmatrix.model.crossload import SAVED_FOLDER
from tfmatrix.model.observation import Circumstances, Observation, Observed
from tfmatrix.model.plan import Card, Plan
from tfmatrix.runtime.context import Context
from tfmatrix.store.attempt_files import RESTART_PREFIX
from tfmatrix.util.files import is_plain_file
from tfmatrix.watch.execution import Execution
from tfmatrix.watch.made_files import MadeFiles
from tfmatrix.watch.reads import ReadWatch
from tfmatrix.watch.workspace import workspace
from tfmatrix.watch.zygote import Zygote

TIMED_STEPS = 300
WARM_STALL_SECONDS = 10
"""A warm cell that is quiet for this long is handed to a fresh process, which has the whole of --stall."""


class NotWarm(Exception):
    """The script did something before its import that a warm start cannot honour."""


@dataclass(frozen=True)
class Observer:
    context: Context
    plan: Plan
    files: WorkingFiles
    assignment: Assignment
    show: Callable[..., None]
    card: Card | None = None
    zygote: Zygote | None = None
    """The process to fork from, for a warm start."""

    def observe(self, folder: Path, warm_note: str = "") -> Observed:
        circumstances = self._circumstances(warm_note)
        setting = setting_of(self.plan, self.assignment.cell, circumstances)
        first = self._execute(setting, folder)
        refusal = first.timeline.last("not-warm")
        if self.zygote and refusal:
            raise NotWarm(str(refusal.get("reason")))
        processes = {"": first}
        if runs_tests(first, setting):
            processes |= self._restarts(first, setting, folder)
        return Observed(circumstances, processes)

    def _circumstances(self, warm_note: str) -> Circumstances:
        options = self.plan.matrix.options
        environment = self.assignment.held.environment

        stall = options.stall
        if self.zygote:
            stall = min(stall, WARM_STALL_SECONDS)

        steps = options.steps
        if self.assignment.role == "timing" and (steps is None or steps > TIMED_STEPS):
            steps = TIMED_STEPS

        import_error = environment.check.error
        if environment.check.needs_driver and self.assignment.cell.on_gpu:
            import_error = ""  # The check ran without the driver, which this cell has.

        lock_notes: tuple[str, ...] = ()
        if environment.lock:
            lock_notes = environment.lock.notes
        return Circumstances(stall, steps, environment.check.tensorflow, import_error, lock_notes, warm_note)

    def _restarts(self, first: Observation, setting: Setting, folder: Path) -> dict[str, Observation]:
        """Start pytest again for as long as tests are left, and each start settles some."""
        restarts = {}
        tally = SuiteTally(setting, folder)
        tally.add("", first)
        while tally.needs_restart:
            place = f"{RESTART_PREFIX}{len(tally.settled)}"
            (folder / place).mkdir()
            restarts[place] = self._execute(setting, folder / place, finished_tests=list(tally.settled))
            tally.add(place, restarts[place])
        return restarts

    def _execute(self, setting: Setting, folder: Path, finished_tests: Sequence[str] = ()) -> Observation:
        cell = self.assignment.cell
        held = self.assignment.held
        listing = self.files.listing(cell, held)
        overlays = self.files.overlays(cell, held)
        trusted = not self.plan.matrix.untrusted
        shared_space = None
        if self.zygote:
            shared_space = self.zygote.space

        with workspace(self.context, held.backend, trusted, shared_space) as space:
            space.fill(listing, overlays, self.files.data)
            watch = ReadWatch(space.work, listing)
            made = None
            if cell.saves:
                made = MadeFiles(space)
            errand = errand_of(self.assignment, self.files.trace_folder, space)
            if self.plan.matrix.confined:
                errand |= confinement_to(space)
            execution = Execution(
                space,
                held.environment,
                setting.scenario,
                self.files.with_its_revision(cell, space),
                setting.options,
                self.card,
                finished_tests,
                self.zygote,
                errand,
            )
            seen = execution.observe(folder, self.show)
            self.files.save_reads(cell, held, watch, folder)
            if seen.ending in ("exit", "stopped") and not seen.exit_code:
                space.share_keras_downloads()
            if made:
                _keep_what_was_saved(made, space.work, folder)
            if setting.options.keep:
                space.keep(folder / "work")
            return seen


def _keep_what_was_saved(made: MadeFiles, work: Path, folder: Path) -> None:
    """A script that wrote no file gets no folder for them. Python's own bytecode is not something that it saved."""
    paths = [path for path in made.paths() if "__pycache__" not in path.parts]
    if any(is_plain_file(work / path) for path in paths):
        made.move(paths, folder / SAVED_FOLDER)
