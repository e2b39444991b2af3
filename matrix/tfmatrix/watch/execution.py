"""One process of a cell, from its start to the files that record it."""

import contextlib
import dataclasses
import shutil
import signal
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.backends.base import Environment, Launch, Process, layered
from tfmatrix.backends.supervisor import NOT_STARTED
from tfmatrix.gpu.telemetry import Sampler
from tfmatrix.model.attempt import Ending
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.matrix import Options
from tfmatrix.model.observation import Observation, Stuck
from tfmatrix.model.plan import Card, Cell
from tfmatrix.model.scenario import Scenario
from tfmatrix.util import units
from tfmatrix.util.files import is_plain_file, write_json
from tfmatrix.watch import kernels, stacks
from tfmatrix.watch.output import Output
from tfmatrix.watch.watchdog import Watchdog
from tfmatrix.watch.workspace import Workspace
from tfmatrix.watch.zygote import Zygote

PTX_CACHE_BYTES = 2**32 - 1
LEAST_FREE_BYTES = 2**20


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

    def observe(self, folder: Path, show: Callable[..., None]) -> Observation:
        space = self.space
        ptx_cache = space.context.cache.folder("ptx" if space.trusted else "ptx-of-bundles") if self.card else None
        launch = self.launch(ptx_cache)
        output = Output(folder / "output.log", self.options, is_suite=self.scenario.kind == "pytest")
        # Xid events are delivered only from the moment of registering, so the sampler starts first.
        with Sampler(self.card) if self.card else contextlib.nullcontext() as sampler:
            process = self.zygote.fork(launch) if self.zygote else space.backend.start(self.environment, launch)
            with contextlib.closing(process):
                output.follow(process.output())
                if sampler:
                    sampler.own_pids = process.host_pids
                watchdog = Watchdog(
                    space.context,
                    self.options,
                    process,
                    output,
                    space.out / "events.jsonl",
                    self.cell.id,
                    lambda pid: self._look(process, pid),
                    show,
                    ptx_cache,
                    self.cell.compiles_ptx,
                    warns=not self.zygote,
                )
                began = time.monotonic()
                ending, code = watchdog.watch()
                seconds = time.monotonic() - began
                if code and process.out_of_memory():
                    ending = "memory"
                telemetry = sampler.finish() if sampler else None
        text = output.finish()
        watchdog.read_events()
        if self.card:
            watchdog.add_event(e="gpu", kernels=kernels.count(space))
        timeline = watchdog.timeline
        if code in (126, 127) and not timeline.main_pid and (NOT_STARTED in text or "[FATAL tini" in text):
            raise CellError("host", text.strip().rpartition("\n")[2], text)
        if shutil.disk_usage(space.scratch).free < LEAST_FREE_BYTES:  # even a pass may have lost the telling event
            raise CellError("host", f"The disk that holds {space.context.cache.root} is full.", text)
        ending, stuck = self._refine(ending, code, watchdog)
        self._save(folder, watchdog, stuck)
        return Observation(
            ending,
            code,
            seconds,
            watchdog.quiet,
            timeline,
            text,
            output.forbidden,
            stuck,
            telemetry,
            tuple(watchdog.notes),
            stacks.crashed_children(space.out, timeline.main_pid),
            output.forbidden_in_tests,
        )

    def launch(self, ptx_cache: Path | None = None, serve: bool = False) -> Launch:
        """With `serve`, the process only imports TensorFlow, for cells to be forked from."""
        space, options, probe = self.space, self.options, self.space.backend.probe
        job = {
            "serve": serve,
            "kind": self.scenario.kind,
            "entry": self.scenario.entry,
            "args": [*(f"--{name}={value}" for name, value in self.cell.parameters.items()), *options.args],
            "work": space.inside("work"),
            "out": space.inside("out"),
            "linked": space.linked,
            "watch": options.watch,
            "stall": options.stall,
            "steps": options.steps,
            "for_seconds": options.for_seconds,
            "gpu": self.cell.on_gpu,
            "card": self._card_as_cuda_names_it(),
            "backend": self.cell.keras_backend,
            "compare": options.compare,
            "stack_signal": stacks.STACK_SIGNAL,
            "finished_tests": self.finished_tests,
        }
        write_json(space.scratch / "job.json", job)
        roots = [space.inside(name) for name in ("work", "work/src") if (space.scratch / name).is_dir()]
        variables = space.variables() | {
            "TFMATRIX_JOB": space.inside("job.json"),
            "PYTHONPATH": ":".join([probe, *(roots if self.scenario.in_project and not serve else ())]),
        }
        if self.card:
            variables |= kernels.prepare(space)
        if ptx_cache:
            variables |= {"CUDA_CACHE_PATH": space.expose(ptx_cache, "ptx", writable=True)}
            variables |= {"CUDA_CACHE_MAXSIZE": str(PTX_CACHE_BYTES)}
        return Launch(
            command=[self.environment.python, f"{probe}/launch.py"],
            scratch=space.scratch,
            cwd=space.inside("work"),
            variables=layered(variables, self.cell.variables),
            binds=space.binds,
            memory=units.parse_size(options.memory) if options.memory else None,
            network=options.network,
            gpu=self.card.uuid if self.card else None,
        )

    def _card_as_cuda_names_it(self) -> str:
        """For CUDA_VISIBLE_DEVICES. A container has only its own card, and needs no name for it."""
        if self.card is None:
            return "-1"
        return self.card.uuid if self.space.backend.name == "local" else ""

    def _look(self, process: Process, pid: int | None) -> Stuck:
        space = self.space
        return stacks.look_inside(
            process, self.environment.python, space.backend.probe, space.out, space.inside("work"), pid
        )

    def _refine(self, ending: Ending, code: int | None, watchdog: Watchdog) -> tuple[Ending, Stuck | None]:
        """Status 139 is a segmentation fault, unless the script itself chose to exit with it."""
        end = watchdog.timeline.last("end")
        chosen = end is not None and end.get("code", 0) % 256 == code
        if ending != "exit" or code is None or not 128 < code <= 128 + signal.SIGRTMAX or chosen:
            return ending, watchdog.stuck
        dump = stacks.fault_text(self.space.out, watchdog.timeline.main_pid)
        line = stacks.own_line(stacks.main_thread(dump), self.space.inside("work"))
        return "signal", dataclasses.replace(Stuck(), stacks=dump, own_lines=(line,))

    def _save(self, folder: Path, watchdog: Watchdog, stuck: Stuck | None) -> None:
        out = self.space.out
        if out.is_symlink():
            return
        for path in filter(is_plain_file, (out / "events.jsonl", *out.glob("array-*"), *out.glob("junit-[0-9]*.xml"))):
            shutil.copyfile(path, folder / path.name)
        with (folder / "events.jsonl").open("a") as events:
            events.writelines(watchdog.own_events)
        if stuck and stuck.stacks:
            (folder / "stacks.txt").write_text(stuck.stacks, encoding="utf-8")
