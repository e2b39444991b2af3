"""One attempt of one cell: its folders, its process, its outcome and its record."""

import contextlib
import dataclasses
import datetime
import shutil
import threading
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path

from tfmatrix.executors.held_environment import HeldEnvironment
from tfmatrix.executors.host_sharing import HostSharing
from tfmatrix.gpu.cards import Cards
from tfmatrix.judge import attempt as judging
from tfmatrix.judge import gpu, silent, suites
from tfmatrix.judge.causes import diagnose
from tfmatrix.model.attempt import Attempt, Outcome, Role, TestOutcome
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.matrix import Options
from tfmatrix.model.mounts import parse_mount
from tfmatrix.model.observation import Observation
from tfmatrix.model.plan import Card, Cell, Plan
from tfmatrix.model.scenario import Scenario
from tfmatrix.runtime import usage
from tfmatrix.runtime.context import Context
from tfmatrix.store.run import Run
from tfmatrix.util.errors import Cancelled
from tfmatrix.util.files import write_atomic
from tfmatrix.watch.execution import Execution
from tfmatrix.watch.folder import Listing, list_folder
from tfmatrix.watch.setup import set_up
from tfmatrix.watch.workspace import workspace
from tfmatrix.watch.zygote import Zygote

TIMED_STEPS = 300
WARM_STALL_SECONDS = 10
"""A warm cell that is quiet for this long is handed to a fresh process, which has the whole of --stall."""


class NotWarm(Exception):
    """The script did something before its import that a warm start cannot honour."""


class Attempts:
    def __init__(self, context: Context, run: Run, plan: Plan, turns: HostSharing) -> None:
        self.context = context
        self.run = run
        self._plan = plan
        self.options = plan.matrix.options
        self.scenarios = plan.scenarios
        self.turns = turns
        self.trusted = not plan.matrix.untrusted
        self.cards = Cards(context, plan.host.cards)
        self.data = [parse_mount(text) for text in self.options.data]
        self._listings: dict[tuple[str, bool], Listing] = {}
        self._setups: dict[tuple[str, str], Path | CellError] = {}
        self._guard = threading.Lock()

    def make(self, cell: Cell, ready: HeldEnvironment, number: int, role: Role = "verdict") -> Attempt:
        attempt = self.observe(cell, ready, number, role, self.run.begin_attempt(cell.id, number))
        self.run.save_attempt(attempt)
        return attempt

    def needs_quiet(self, cell: Cell, role: Role) -> bool:
        return role == "timing" or self._plan.fails_when_slow(cell.scenario)

    def observe(
        self, cell: Cell, ready: HeldEnvironment, number: int, role: Role, folder: Path, zygote: Zygote | None = None
    ) -> Attempt:
        """An attempt whose files are in `folder`, and which is not recorded yet."""
        started = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        try:
            with contextlib.ExitStack() as stack:
                card = stack.enter_context(self.cards.hold(cell.axes.get("gpu", ""))) if cell.on_gpu else None
                was_alone = stack.enter_context(self.turns.take(self.needs_quiet(cell, role)))
                show = stack.enter_context(self.context.events.activity(cell.id, announce=False))
                seen, outcome, tests = self._observe(cell, ready, card, role, folder, show, zygote)
                if card and seen.telemetry and seen.telemetry.lost:
                    self.cards.lost[card.uuid] = seen.telemetry.lost
                alone = was_alone() and not zygote
        except CellError as error:
            return self.refusal(cell, number, error, ready.labels, role, folder)
        except OSError as error:
            failure = CellError("host", f"The host failed: {error}.")
            return self.refusal(cell, number, failure, ready.labels, role, folder)
        except (Cancelled, NotWarm):
            raise
        except Exception as error:  # a fault of tfmatrix's own must cost one cell, and never read as the scenario's
            problem = f"tfmatrix itself failed on this cell ({error!r}). Please report that, with the log."
            failure = CellError("host", problem, traceback.format_exc())
            return self.refusal(cell, number, failure, ready.labels, role, folder)
        timeline, lock = seen.timeline, ready.environment.lock
        return Attempt(
            cell.id,
            number,
            dataclasses.replace(outcome, notes=(*(lock.notes if lock else ()), *outcome.notes)),
            role,
            seen.ending,
            seen.exit_code,
            started,
            round(seen.seconds, 3),
            steps=timeline.main.count if timeline.main else 0,
            step_seconds=silent.step_seconds(timeline),
            script_seconds=judging.script_seconds(timeline),
            alone=alone,
            labels=ready.labels,
            measures=judging.measures(timeline),
            curves=judging.curves(timeline),
            cuda_libraries=tuple(
                sorted({str(p) for report in timeline.all("gpu") for p in report.get("libraries", ())})
            ),
            telemetry=seen.telemetry,
            tests=tuple(tests),
            warm=bool(zygote),
        )

    def refuse(
        self, cell: Cell, number: int, error: CellError, labels: dict[str, str] | None = None, role: Role = "verdict"
    ) -> Attempt:
        """Record that the cell could not be tried."""
        attempt = self.refusal(cell, number, error, labels or {}, role, self.run.begin_attempt(cell.id, number))
        self.run.save_attempt(attempt)
        return attempt

    @staticmethod
    def refusal(cell: Cell, number: int, error: CellError, labels: dict[str, str], role: Role, folder: Path) -> Attempt:
        found = diagnose(error.log, error.message, cell.on_gpu)
        cause = found.cause if found and not found.rule.fallback else None
        status = "skip" if error.kind == "incompatible" else "error"
        outcome = Outcome(status, error.kind, error.message, error.kind, cause=cause)  # type: ignore[arg-type]
        write_atomic(folder / "output.log", error.log or error.message)
        return Attempt(cell.id, number, outcome, role, labels=labels)

    def zygote(self, cell: Cell, ready: HeldEnvironment, stack: contextlib.ExitStack) -> Zygote:
        """A process for cells like this one to be forked from, until `stack` closes."""
        scenario = self.scenarios[cell.scenario]
        space = stack.enter_context(workspace(self.context, ready.backend))
        space.offer(self._listing(scenario, ready.backend.can_bind), self.data)
        launch = Execution(space, ready.environment, scenario, cell, self.options).launch(serve=True)
        with self.context.events.activity(f"Importing TensorFlow {ready.environment.check.tensorflow}", announce=False):
            return Zygote(space, ready.environment, launch, stack)

    def _observe(
        self,
        cell: Cell,
        ready: HeldEnvironment,
        card: Card | None,
        role: Role,
        folder: Path,
        show: Callable[..., None],
        zygote: Zygote | None,
    ) -> tuple[Observation, Outcome, list[TestOutcome]]:
        scenario, check, options = self.scenarios[cell.scenario], ready.environment.check, self.options
        if role == "timing":
            options = dataclasses.replace(options, steps=min(options.steps or TIMED_STEPS, TIMED_STEPS))
        if zygote:
            options = dataclasses.replace(options, stall=min(options.stall, WARM_STALL_SECONDS))
        error = "" if check.needs_driver and cell.on_gpu else check.error
        setting = judging.Setting(cell, scenario, options, check.tensorflow, error)

        def execute(into: Path, finished: Sequence[str] = ()) -> Observation:
            return self._execute(cell, ready, card, options, into, show, finished, zygote)

        seen = execute(folder)
        if zygote and (refused := seen.timeline.last("not-warm")):
            raise NotWarm(str(refused.get("reason")))
        if scenario.kind != "pytest" or not seen.timeline.last("collected") or gpu.host_fault(seen.telemetry):
            return seen, judging.judge(seen, setting), []
        return self._suite(seen, setting, folder, execute)

    @staticmethod
    def _suite(
        first: Observation,
        setting: judging.Setting,
        folder: Path,
        execute: Callable[[Path, Sequence[str]], Observation],
    ) -> tuple[Observation, Outcome, list[TestOutcome]]:
        """After a test hangs or crashes, pytest is started again on the tests that are left."""
        tests: dict[str, TestOutcome] = {}
        seen, place, seconds = first, "", first.seconds
        while True:
            if broken := gpu.host_fault(seen.telemetry) or judging.broken_import(seen, setting):
                return seen, judging.explained(broken, seen, setting, seen.timeline.raised("import-failed")), []
            settled, waiting = suites.judge_tests(seen, setting, folder / place)
            fresh = [dataclasses.replace(test, folder=place) for test in settled if test.name not in tests]
            tests |= {test.name: test for test in fresh}
            stopped_itself = seen.ending == "exit" and seen.timeline.last("end") is not None  # pytest -x, for one
            if not waiting or not fresh or stopped_itself:
                break
            place = f"after-{len(tests)}"
            (folder / place).mkdir()
            seen = execute(folder / place, list(tests))
            seconds += seen.seconds
        unreached = Outcome("error", "not-run", "pytest ended before this test.", "not-run")
        tests |= {name: TestOutcome(name, unreached) for name in waiting}
        outcome = suites.of_the_whole(seen, setting, list(tests.values()))
        accounted = seen.ending in ("exit", "stopped") or any(
            test.outcome.kind in ("hang", "timeout", "crash", "oom") for test in fresh
        )
        return (
            dataclasses.replace(seen, seconds=seconds),
            outcome if accounted else judging.judge(seen, setting),
            [*tests.values()],
        )

    def _execute(
        self,
        cell: Cell,
        ready: HeldEnvironment,
        card: Card | None,
        options: Options,
        folder: Path,
        show: Callable[..., None],
        finished: Sequence[str],
        zygote: Zygote | None,
    ) -> Observation:
        scenario = self.scenarios[cell.scenario]
        listing = self._listing(scenario, ready.backend.can_bind)
        overlays = [self.run.script_folder(scenario), *self.set_up(cell, ready)]
        with workspace(self.context, ready.backend, self.trusted, zygote.space if zygote else None) as space:
            space.fill(listing, overlays, self.data)
            execution = Execution(space, ready.environment, scenario, cell, options, card, finished, zygote)
            seen = execution.observe(folder, show)
            if seen.ending in ("exit", "stopped") and not seen.exit_code:
                space.share_keras_downloads()
            if options.keep:
                space.keep(folder / "work")
            return seen

    def _listing(self, scenario: Scenario, can_protect: bool) -> Listing:
        with self._guard:
            if (key := (scenario.name, can_protect)) not in self._listings:
                root = Path(scenario.folder)
                skip = {self.context.cache.root, self.run.folder.resolve()}
                skip |= {root / mount.target for mount in self.data if not mount.target.is_absolute()}
                listing = (
                    Listing(root)
                    if scenario.bundled
                    else list_folder(root, scenario.in_project, can_protect, skip, scenario.sources)
                )
                if not can_protect and (listing.links or listing.outside):
                    self.context.events.notice(
                        f"This host cannot make the largest files in {root} read-only for cells."
                    )
                self._listings[key] = listing
            return self._listings[key]

    def set_up(self, cell: Cell, ready: HeldEnvironment) -> list[Path]:
        """The folder of files that `--setup` made for this cell, if any."""
        scenario = self.scenarios[cell.scenario]
        if not self.options.setup or scenario.bundled:
            return []
        listing = self._listing(scenario, ready.backend.can_bind)
        key = cell.environment, str(listing.root)
        with self.context.exclusive(f"setup-of-{id(self)}-{cell.environment}"), usage.holding(ready.hold):
            if key not in self._setups:
                try:
                    made = set_up(
                        self.context, ready.backend, ready.environment, listing, self.options, self.data, self.trusted
                    )
                    self.run.environment_folder(cell.environment).mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(made / "setup.log", self.run.environment_folder(cell.environment) / "setup.log")
                    self._setups[key] = made / "files"
                    ready.hold.callback(self._setups.pop, key)
                except CellError as error:
                    self._setups[key] = error
        if isinstance(result := self._setups[key], CellError):
            raise result
        return [result]
