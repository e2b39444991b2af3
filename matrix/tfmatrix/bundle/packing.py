"""Making a bundle. It is a run's folder, cleaned and trimmed, from which the reports are rendered again."""

import dataclasses
import json
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec

from tfmatrix.backends.docker.dockerfiles import portable
from tfmatrix.bundle.issue import render_issue
from tfmatrix.bundle.redaction import Redactor
from tfmatrix.model.grid import Grid, Result
from tfmatrix.model.matrix import Slurm
from tfmatrix.model.plan import Cell, Plan
from tfmatrix.model.scenario import Scenario
from tfmatrix.report import text
from tfmatrix.report.evidence import RunDetails
from tfmatrix.report.files import explained, grid_of, render_all
from tfmatrix.report.layout import Choice
from tfmatrix.store.run import Run
from tfmatrix.util import units
from tfmatrix.util.errors import UserError
from tfmatrix.util.files import read_text, sha256_of, write_atomic, write_json

T = TypeVar("T")
LIMIT = 25_000_000
LOG_BYTES = (200_000, 20_000, 2000, 0)
"""How much of each log is kept. Each size is tried in turn until the zip fits."""


@dataclass(frozen=True)
class Packed:
    path: str
    bytes: int
    files: tuple[str, ...]
    removed: dict[str, int]
    warnings: tuple[str, ...]
    format: int = 1


def pack(run: Run, out: Path) -> Packed:
    if not run.has_plan:
        raise UserError(f"{run.folder} is a merged report, which has no scripts or locks.", "Bundle each of its runs.")
    for log_bytes in LOG_BYTES:
        with tempfile.TemporaryDirectory() as name:
            packer = _Packer(run, Run(Path(name, "bundle"), durable=False), out.name, log_bytes)
            packed, archive = packer.fill(), Path(name, "bundle.zip")
            with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as zipped:
                for file in packed.files:
                    zipped.write(packer.copy.folder / file, file)
            if archive.stat().st_size < LIMIT:
                write_atomic(out, archive.read_bytes())
                return dataclasses.replace(packed, path=str(out), bytes=out.stat().st_size)
    raise UserError(
        "This run does not fit in GitHub's 25 MB, even without logs.", "Bundle `tfmatrix rerun RUN --failed`."
    )


class _Packer:
    def __init__(self, run: Run, copy: Run, name: str, log_bytes: int) -> None:
        self.run = run
        self.copy = copy
        self.name = name
        self.log_bytes = log_bytes
        self.plan = run.plan()
        scripts = [run.script_folder(s) / name for s in self.plan.scenarios.values() for name in s.sources]
        self.redactor = Redactor(self.plan, (path.read_text(errors="replace") for path in scripts))
        self.warnings: list[str] = []

    def fill(self) -> Packed:
        original = grid_of(self.run)
        if not any(cell.attempts for cell in original.cells):
            raise UserError(
                f"No cell of {self.run.folder} ran, so there is nothing to report.", "Finish the run first."
            )
        plan = self._plan()
        self.copy.save_plan(plan)
        for result in original.cells:
            self._logs(result)
        for cell in plan.cells:
            for attempt in self.run.attempts(cell.id):
                curves, card = attempt.curves if self.log_bytes else {}, attempt.node.partition(", ")[2]
                self.copy.save_attempt(self._cleaned(dataclasses.replace(attempt, curves=curves, node=card)))
            if comparison := self.run.comparison(cell.id):
                self.copy.save_comparison(cell.id, self._cleaned(comparison))
        if bisection := self.run.bisection():
            self.copy.save_bisection(bisection := self._cleaned(bisection))
        grid = explained(grid_of(self.copy), dict.fromkeys(plan.scenarios, self.name))
        dockerfile = self._environments(plan, grid)
        evidence, preface = RunDetails(self.copy, grid.cells, self.name), bisection.text if bisection else ""
        files = render_all(grid, evidence, Choice(), preface) | {
            "issue.md": render_issue(grid, plan, evidence, preface, dockerfile)
        }
        for name, content in files.items():
            write_atomic(self.copy.folder / name, content)
        write_json(self.copy.folder / "host.json", plan.host)
        return self._manifest()

    def _cleaned(self, value: T) -> T:
        return msgspec.convert(
            self.redactor.document(msgspec.to_builtins(value, str_keys=True)), type(value), str_keys=True
        )

    def _plan(self) -> Plan:
        plan, options = self.plan, self.plan.matrix.options
        if options.data:
            self.warnings.append("The run used --data. Data is never packed, so say in your report how to get it.")
        if options.project or options.setup:
            self.warnings.append("Of the project, only the scripts and the modules that they import are packed.")
        if any(wanted.interpreter for wanted in plan.environments.values()):
            self.warnings.append("Cells that used --interpreter cannot be run again elsewhere.")
        options = dataclasses.replace(options, data=(), project=options.project and ".", requirements=(), gpus=())
        matrix = dataclasses.replace(plan.matrix, options=options, scenarios=(), places={}, include=(), untrusted=True)
        matrix = dataclasses.replace(matrix, slurm=Slurm())
        cards = tuple(dataclasses.replace(card, uuid="") for card in plan.host.cards)
        return self._cleaned(
            dataclasses.replace(
                plan,
                matrix=matrix,
                scenarios={name: self._scripts(scenario) for name, scenario in plan.scenarios.items()},
                host=dataclasses.replace(plan.host, name="host", cards=cards),
            )
        )

    def _scripts(self, scenario: Scenario) -> Scenario:
        source, target = self.run.script_folder(scenario), self.copy.script_folder(scenario)
        for name in scenario.sources:
            is_notebook = name.lower().endswith(".ipynb")
            code = (source / name).read_bytes().decode(errors="surrogateescape")
            before = sum(self.redactor.counts.values())
            code = self._notebook(source / name) if is_notebook else self.redactor.text(code, is_code=True)
            if sum(self.redactor.counts.values()) > before:
                self.warnings.append(
                    f"A secret, a home path or a name was removed from {name}. Check that it still runs."
                )
            write_atomic(target / name, code.encode(errors="surrogateescape"))
        return dataclasses.replace(
            scenario, folder=".", sources={name: sha256_of(target / name) for name in scenario.sources}
        )

    def _notebook(self, path: Path) -> str:
        """Outputs may hold data, and Colab's metadata holds the author's name."""
        cells: list[dict[str, object]] = [
            {"cell_type": cell["cell_type"], "metadata": {}}
            | {"source": self.redactor.text("".join(cell.get("source", "")), is_code=True)}
            | ({"outputs": [], "execution_count": None} if cell["cell_type"] == "code" else {})
            for cell in json.loads(read_text(path))["cells"]
        ]
        return json.dumps({"nbformat": 4, "nbformat_minor": 0, "metadata": {}, "cells": cells}, indent=1)

    def _logs(self, result: Result) -> None:
        limit = self.log_bytes // (20 if result.status == "pass" else 1)
        for name, from_end in (("output.log", True), ("stacks.txt", False)):
            # More is read than is kept, so that the cut cannot leave half a secret that no pattern knows.
            content = self.run.text(result.folder, name, limit + 4000, from_end) if limit else ""
            if content := self.redactor.text(text.clean(content)):
                kept = (
                    content
                    if len(content) <= limit
                    else f"[...]\n{content[-limit:]}"
                    if from_end
                    else f"{content[:limit]}\n[...]"
                )
                write_atomic(self.copy.folder / result.folder / name, kept)

    def _environments(self, plan: Plan, grid: Grid) -> str:
        """Returns the folder whose Dockerfile shows the report's failure."""
        cells = {cell.id: cell for cell in plan.cells}
        ranked = [cells[result.cell] for result in (*text.worst_first(grid.cells), *grid.cells)]
        shown = {cell.environment: cell for cell in reversed(ranked)}
        for key, cell in shown.items():
            if lock := self.run.lock(key):
                scenario, folder = plan.scenarios[cell.scenario], self.copy.environment_folder(key)
                self.copy.save_lock(
                    key,
                    lock := dataclasses.replace(
                        lock,
                        notes=tuple(map(self.redactor.text, lock.notes)),
                        cuda_from="/" if lock.cuda_from.startswith("/") else lock.cuda_from,
                    ),
                )
                for name in scenario.sources:
                    write_atomic(folder / "scripts" / name, (self.copy.script_folder(scenario) / name).read_bytes())
                command = _command(plan, scenario, cell) if scenario.sources else []
                write_atomic(folder / "Dockerfile", portable(lock, plan.matrix.options, command))
        key = ranked[0].environment
        return f"environments/{key}" if self.copy.lock(key) else ""

    def _manifest(self) -> Packed:
        folder = self.copy.folder
        files = sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())
        removed = {what: count for what, count in self.redactor.counts.items() if count}
        lines = [
            "A tfmatrix bundle. Open grid.html, or read issue.md.",
            f"Run it again with `tfmatrix rerun {self.name}`, or with `docker build` in a folder under environments/.",
            "",
            *self.warnings,
            f"Each log is cut to its last {self.log_bytes:,} bytes, and a passing cell's to a twentieth of that.",
            removal(removed),
            "",
            f"{units.plural(len(files), 'file')} besides this one:",
            *files,
        ]
        write_atomic(folder / "MANIFEST.txt", "\n".join(lines) + "\n")
        return Packed("", 0, ("MANIFEST.txt", *files), removed, tuple(self.warnings))


def removal(counts: dict[str, int]) -> str:
    return f"Removed: {', '.join(f'{what} ({count})' for what, count in counts.items()) or 'nothing was found'}."


def _command(plan: Plan, scenario: Scenario, cell: Cell) -> list[str]:
    variables = [f"{name}={value}" for name, value in cell.variables.items()]
    variables = [*(["PYTHONPATH=.:src"] if scenario.in_project else []), *variables]
    start = {"module": ["-m"], "pytest": ["-m", "pytest"]}.get(scenario.kind, [])
    params = [f"--{name}={value}" for name, value in cell.parameters.items()]
    if scenario.kind == "notebook":  # IPython's own reader needs nbformat, which the lock does not hold
        source = "import json, sys; from IPython import InteractiveShell as S; shell = S.instance()\n"
        source += "for cell in json.load(open(sys.argv[1]))['cells']:\n"
        source += "    if cell['cell_type'] == 'code' and not shell.run_cell(cell['source']).success: sys.exit(1)"
        start = ["-c", source]
    return [
        *(["env", *variables] if variables else []),
        "python",
        *start,
        scenario.entry,
        *params,
        *plan.matrix.options.args,
    ]
