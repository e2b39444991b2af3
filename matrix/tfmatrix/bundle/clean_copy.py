"""A copy of a run that is fit to publish. Each kind of file is read by name and cleaned; no folder is copied whole."""

import dataclasses
import json
from pathlib import Path
from typing import Any

from tfmatrix.bundle.private_words import private_words
from tfmatrix.bundle.redaction import Redactor
from tfmatrix.model.grid import Result
from tfmatrix.model.matrix import Matrix, Slurm
from tfmatrix.model.plan import Cell, Host, Plan
from tfmatrix.model.scenario import Scenario
from tfmatrix.report import text
from tfmatrix.report.files import grid_of
from tfmatrix.store.run import CUT, Run
from tfmatrix.subjects.imports import source_text
from tfmatrix.util.errors import UserError
from tfmatrix.util.files import read_text, sha256_of, write_atomic

LOG_MARGIN = 4000
"""This much more of a log is read than is kept, so that the cut cannot leave half a secret that no pattern knows."""
PASSING_LOG_DIVISOR = 20


class CleanCopy:
    def __init__(self, source: Run, target: Run, log_bytes: int) -> None:
        """With no `log_bytes`, the copy has neither logs nor curves."""
        self._source = source
        self._target = target
        self._log_bytes = log_bytes
        self._plan = source.plan()
        self.redactor = Redactor(private_words(self._plan, _script_texts(source, self._plan)))
        self.warnings = _left_behind(self._plan)

    def write(self) -> Plan:
        """Returns the plan as the copy has it."""
        results = grid_of(self._source).cells
        if not any(result.attempts for result in results):
            problem = f"No cell of {self._source.folder} ran, so there is nothing to report."
            raise UserError(problem, "Finish the run first.")
        scenarios = {name: self._copy_scripts(scenario) for name, scenario in self._plan.scenarios.items()}
        plan = self._copy_plan(scenarios)
        for result in results:
            self._copy_logs(result)
        for cell in plan.cells:
            self._copy_records(cell)
        for key in {cell.environment for cell in plan.cells}:
            self._copy_lock(key)
        bisection = self._source.bisection()
        if bisection:
            self._target.save_bisection(self.redactor.record(bisection))
        return plan

    def _copy_plan(self, scenarios: dict[str, Scenario]) -> Plan:
        plan = dataclasses.replace(
            self._plan,
            matrix=_without_the_reporters_setup(self._plan.matrix),
            scenarios=scenarios,
            host=_anonymous(self._plan.host),
        )
        plan = self.redactor.record(plan)
        self._target.save_plan(plan)
        return plan

    def _copy_scripts(self, scenario: Scenario) -> Scenario:
        """Returns the scenario as the copy has it."""
        source_folder = self._source.script_folder(scenario)
        target_folder = self._target.script_folder(scenario)
        hashes = {}
        for name in scenario.sources:
            removed_before = self.redactor.counts.total()
            code = self._clean_script(source_folder / name)
            if self.redactor.counts.total() > removed_before:
                warning = f"A secret, a home path or a name was removed from {name}. Check that it still runs."
                self.warnings.append(warning)
            write_atomic(target_folder / name, code.encode(errors="surrogateescape"))
            hashes[name] = sha256_of(target_folder / name)
        return dataclasses.replace(scenario, folder=".", sources=hashes)

    def _clean_script(self, path: Path) -> str:
        if path.name.lower().endswith(".ipynb"):
            return self._clean_notebook(path)
        code = path.read_bytes().decode(errors="surrogateescape")  # Any bytes that are not UTF-8 go back as they came.
        return self.redactor.text(code, is_code=True)

    def _clean_notebook(self, path: Path) -> str:
        """Only the sources are kept: outputs may hold data, and Colab's metadata holds the author's name."""
        notebook = json.loads(read_text(path))
        cells = [self._clean_notebook_cell(cell) for cell in notebook["cells"]]
        return json.dumps({"nbformat": 4, "nbformat_minor": 0, "metadata": {}, "cells": cells}, indent=1)

    def _clean_notebook_cell(self, cell: dict[str, Any]) -> dict[str, Any]:
        source = "".join(cell.get("source", ""))
        cleaned = {"cell_type": cell["cell_type"], "metadata": {}, "source": self.redactor.text(source, is_code=True)}
        if cell["cell_type"] == "code":
            cleaned |= {"outputs": [], "execution_count": None}
        return cleaned

    def _copy_logs(self, result: Result) -> None:
        limit = self._log_bytes
        if result.status == "pass":
            limit //= PASSING_LOG_DIVISOR
        if limit:
            self._copy_log(result.folder, "output.log", limit, from_end=True)
            self._copy_log(result.folder, "stacks.txt", limit, from_end=False)

    def _copy_log(self, folder: str, name: str, limit: int, from_end: bool) -> None:
        content = self._source.text(folder, name, limit + LOG_MARGIN, from_end)
        content = self.redactor.text(text.clean(content))
        if content:
            write_atomic(self._target.folder / folder / name, _cut(content, limit, from_end))

    def _copy_records(self, cell: Cell) -> None:
        for attempt in self._source.attempts(cell.id):
            attempt = dataclasses.replace(attempt, node=text.card_and_driver(attempt.node))
            if not self._log_bytes:
                attempt = dataclasses.replace(attempt, curves={})
            self._target.save_attempt(self.redactor.record(attempt))
        comparison = self._source.comparison(cell.id)
        if comparison:
            self._target.save_comparison(cell.id, self.redactor.record(comparison))

    def _copy_lock(self, key: str) -> None:
        lock = self._source.lock(key)
        if lock is None:
            return
        notes = tuple(self.redactor.text(note) for note in lock.notes)
        lock = dataclasses.replace(lock, notes=notes)
        if lock.cuda_from.startswith("/"):  # The copy says that CUDA came from a folder, but not from which.
            lock = dataclasses.replace(lock, cuda_from="/")
        self._target.save_lock(key, lock)


def _script_texts(run: Run, plan: Plan) -> list[str]:
    texts = []
    for scenario in plan.scenarios.values():
        folder = run.script_folder(scenario)
        texts += [source_text(folder / name) for name in scenario.sources]
    return texts


def _left_behind(plan: Plan) -> list[str]:
    """A warning for each thing that the run needed and that a bundle cannot carry."""
    options = plan.matrix.options
    warnings = []
    if options.data:
        warnings.append("The run used --data. Data is never packed, so say in your report how to get it.")
    if options.project or options.setup:
        warnings.append("Of the project, only the scripts and the modules that they import are packed.")
    if any(spec.interpreter for spec in plan.environments.values()):
        warnings.append("Cells that used --interpreter cannot be run again elsewhere.")
    return warnings


def _without_the_reporters_setup(matrix: Matrix) -> Matrix:
    """Drop what names the reporter's files, cards and cluster. To whoever gets it, this is a stranger's code."""
    options = dataclasses.replace(matrix.options, data=(), requirements=(), gpus=())
    if options.project:
        options = dataclasses.replace(options, project=".")
    return dataclasses.replace(
        matrix,
        options=options,
        scenarios=(),
        places={},
        include=(),
        slurm=Slurm(),
        untrusted=True,
    )


def _anonymous(host: Host) -> Host:
    cards = tuple(dataclasses.replace(card, uuid="") for card in host.cards)
    return dataclasses.replace(host, name="host", cards=cards)


def _cut(content: str, limit: int, from_end: bool) -> str:
    if len(content) <= limit:
        return content
    if from_end:
        return f"{CUT}\n{content[-limit:]}"
    return f"{content[:limit]}\n{CUT}"
