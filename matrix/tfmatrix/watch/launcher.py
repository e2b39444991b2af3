"""What a cell's process starts with: the probe's job, the variables and the command."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.backends.base import Environment, Launch, layered
from tfmatrix.model.matrix import Options
from tfmatrix.model.packages import OLD_PYTHONS
from tfmatrix.model.plan import Card, Cell
from tfmatrix.model.scenario import Scenario
from tfmatrix.model.switches import switches_of
from tfmatrix.subjects.table import kind_of
from tfmatrix.util import units
from tfmatrix.util.files import write_json
from tfmatrix.watch import kernels, older_probe
from tfmatrix.watch.stacks import STACK_SIGNAL
from tfmatrix.watch.workspace import Workspace

JOB_FILE = "job.json"
OLDER_PROBE = "probe"
PTX_CACHE_BYTES = 2**32 - 1
PROJECT_IMPORT_ROOTS = ("work", "work/src")


@dataclass(frozen=True)
class Launcher:
    space: Workspace
    scenario: Scenario
    cell: Cell
    options: Options
    card: Card | None
    finished_tests: Sequence[str]
    errand: Mapping[str, object]

    def prepare(self, environment: Environment, ptx_cache: Path | None, serve: bool) -> Launch:
        space = self.space
        write_json(space.scratch / JOB_FILE, self._job(serve))
        probe = space.backend.probe
        variables = self._variables(ptx_cache)
        if environment.check.python in OLD_PYTHONS:
            older_probe.write(space.scratch / OLDER_PROBE, environment.check.python)
            probe = space.inside(OLDER_PROBE)
            variables["TFMATRIX_OLDER_PYTHON"] = environment.check.python
            variables["PYTHONIOENCODING"] = "utf-8"  # As on a terminal. To a pipe, Python 2 writes only ASCII.
        variables["PYTHONPATH"] = ":".join([probe, *self._project_roots(serve)])
        launch = Launch(
            command=[environment.python, f"{probe}/launch.py"],
            scratch=space.scratch,
            cwd=space.inside("work"),
            variables=layered(variables, self.cell.variables),
            binds=space.binds,
            network=self.options.network,
        )
        if self.options.memory:
            launch = dataclasses.replace(launch, memory=units.parse_size(self.options.memory))
        if self.card:
            launch = dataclasses.replace(launch, gpu=self.card.uuid)
        return launch

    def _job(self, serve: bool) -> dict[str, object]:
        """The probe reads this as `events.job`."""
        options = self.options
        parameter_flags = [f"--{name}={value}" for name, value in self.cell.parameters.items()]
        return {
            "serve": serve,
            "kind": self.scenario.kind,
            "python_words": kind_of(self.scenario).python_words,
            "entry": self.scenario.entry,
            "args": [*parameter_flags, *options.args],
            "work": self.space.inside("work"),
            "out": self.space.inside("out"),
            "linked": self.space.linked,
            "has_own_group": self.space.backend.has_own_group,
            "watch": options.watch,
            "stall": options.stall,
            "steps": options.steps,
            "for_seconds": options.for_seconds,
            "gpu": self.cell.on_gpu,
            "card": self._card_as_cuda_names_it(),
            "backend": self.cell.keras_backend,
            "compare": options.compare,
            "stack_signal": STACK_SIGNAL,
            "finished_tests": self.finished_tests,
            "seed": self._seed,
            "switches": [dataclasses.asdict(switch) for switch in switches_of(self.cell.axes)],
            **self.errand,
        }

    @property
    def _seed(self) -> int | None:
        if self.options.seed is None and self.options.compare:
            return 0
        return self.options.seed

    def _card_as_cuda_names_it(self) -> str:
        """This goes in CUDA_VISIBLE_DEVICES. A container that has only its own card needs no name for it."""
        if self.card is None:
            return "-1"
        if self.space.backend.hides_other_cards:
            return ""
        return self.card.uuid

    def _variables(self, ptx_cache: Path | None) -> dict[str, str]:
        variables = self.space.variables()
        variables["TFMATRIX_JOB"] = self.space.inside(JOB_FILE)
        if self._seed is not None:
            variables["PYTHONHASHSEED"] = str(self._seed)  # It decides the order of a set of words.
        if self.card:
            variables |= kernels.prepare(self.space)
        if ptx_cache:
            variables["CUDA_CACHE_PATH"] = self.space.expose(ptx_cache, "ptx", writable=True)
            variables["CUDA_CACHE_MAXSIZE"] = str(PTX_CACHE_BYTES)
        return variables

    def _project_roots(self, serve: bool) -> list[str]:
        if serve or not self.scenario.in_project:
            return []
        return [self.space.inside(name) for name in PROJECT_IMPORT_ROOTS if (self.space.scratch / name).is_dir()]
