"""A copy of a run that is fit to publish. Each kind of file is read by name and cleaned; no folder is copied whole."""

import dataclasses
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import TypeVar

from tfmatrix.bundle.file_contents import FileContent
from tfmatrix.bundle.private_words import PrivateWords
from tfmatrix.bundle.project_files import Project, ProjectFile
from tfmatrix.bundle.redaction import Redactor
from tfmatrix.bundle.run_search import LOGS, log_limit
from tfmatrix.model.grid import Result
from tfmatrix.model.lock import Archive
from tfmatrix.model.matrix import Matrix, Slurm
from tfmatrix.model.plan import Cell, Host, Plan
from tfmatrix.model.reads import Repository
from tfmatrix.model.scenario import Scenario
from tfmatrix.plan.cells import cell_id
from tfmatrix.report import text
from tfmatrix.store.run import CUT, Run
from tfmatrix.util.files import sha256_of, write_atomic

A = TypeVar("A", bound=Archive)

PUBLIC_ADDRESSES = ("https://files.pythonhosted.org/", "https://conda.anaconda.org/conda-forge/")
CREDENTIALS_IN_ADDRESS = re.compile(r"(?<=://)[^/]*@|/t/[^/]+(?=/)|\?.*")
"""A user and a password, a conda channel's token, and the query, in which a signed address has its own."""
WORD_AT_THE_CUT = re.compile(rf"(?<=\A{re.escape(CUT)}\n)\S{{1,500}}|\S{{1,500}}(?=\n{re.escape(CUT)}\Z)")
PLACEHOLDER_FILE = ".gitkeep"


class CleanCopy:
    def __init__(
        self, source: Run, target: Run, projects: Mapping[str, Project], private: PrivateWords, log_bytes: int
    ) -> None:
        """With no `log_bytes`, the copy has neither logs nor curves."""
        self._source = source
        self._target = target
        self._projects = projects
        self._log_bytes = log_bytes
        self._plan = source.plan()
        self.redactor = Redactor(private)
        self.redactor.new_ids = _new_ids(self._plan, Redactor(private))
        self._warnings = _left_behind(self._plan)

    @property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys(self._warnings))

    @property
    def has_other_files(self) -> bool:
        reads_its_folder = any(project.files or project.left_out for project in self._projects.values())
        return reads_its_folder or bool(self._plan.matrix.options.data)

    def write(self, results: Sequence[Result]) -> Plan:
        """Returns the plan as the copy has it."""
        scenarios = {name: self._copy_files(scenario) for name, scenario in self._plan.scenarios.items()}
        plan = self._copy_plan(scenarios)
        # The tests of a suite share a folder, and a failing one needs more of its log.
        passes_first = sorted(results, key=lambda result: result.status != "pass")
        for result in {result.folder: result for result in passes_first}.values():
            self._copy_logs(result)
        for cell in self._plan.cells:
            self._copy_records(cell)
        for key in {cell.environment for cell in plan.cells}:
            self._copy_lock(key)
        bisection = self._source.bisection()
        if bisection:
            self._target.save_bisection(self.redactor.record(bisection, "bisect.json"))
        answer = self._source.why()
        if answer:
            self._target.save_why(self.redactor.record(answer, "why.json"))
        findings = self._source.findings()
        if findings:
            self._target.save_findings(self.redactor.record(findings, "findings.json"))
        return plan

    def repositories(self) -> list[Repository]:
        found = dict.fromkeys(project.repository for project in self._projects.values())
        return [self.redactor.record(repository) for repository in found if repository]

    def _copy_plan(self, scenarios: dict[str, Scenario]) -> Plan:
        plan = dataclasses.replace(
            self._plan,
            matrix=_without_the_reporters_setup(self._plan.matrix),
            scenarios=scenarios,
            host=_anonymous(self._plan.host),
        )
        plan = self.redactor.record(plan, "run.json")
        self._target.save_plan(plan)
        return plan

    def _copy_files(self, scenario: Scenario) -> Scenario:
        """Returns the scenario with the hashes of its cleaned scripts."""
        source_folder = self._source.script_folder(scenario)
        renamed = dataclasses.replace(scenario, name=self.redactor.field(scenario.name, "scenario"))
        folder = PurePosixPath(self._target.script_folder(renamed).relative_to(self._target.folder).as_posix())
        hashes = {}
        for name in scenario.sources:
            script = ProjectFile(source_folder / name, executable=os.access(source_folder / name, os.X_OK))
            place = folder / self.redactor.name(name)
            self._copy_file(name, script, place, is_script=True)
            hashes[name] = sha256_of(self._target.folder / place)
        self._copy_project(self._projects[scenario.name], folder)
        return dataclasses.replace(scenario, folder=".", sources=hashes)

    def _copy_project(self, project: Project, folder: PurePosixPath) -> None:
        for name, file in project.files.items():
            self._copy_file(name, file, folder / self.redactor.name(name), is_script=False)
        for name in sorted(project.folders, reverse=True):
            path = self._target.folder / folder / self.redactor.name(name)
            if not path.exists():
                write_atomic(path / PLACEHOLDER_FILE, "")
        self._warnings += [self.redactor.text(warning, is_code=True) for warning in project.warnings]

    def _copy_file(self, name: str, file: ProjectFile, place: PurePosixPath, is_script: bool) -> None:
        content = FileContent(name, file.path, is_script)
        shown_name = self.redactor.name(name)
        removed_before = self.redactor.counts.total()
        cleaned = content.cleaned(self.redactor, str(place))
        if cleaned is None:
            self._warnings.append(f"{shown_name} is not packed: it is a binary file, and holds a secret.")
            return
        if content.is_binary:
            self._warnings.append(f"{shown_name} is a binary file, so it is packed as it is. Check what it holds.")
        if self.redactor.counts.total() > removed_before:
            warning = f"A secret, a home path or a name was removed from {shown_name}. Check that it still runs."
            self._warnings.append(warning)
        write_atomic(self._target.folder / place, cleaned)
        if file.executable:
            (self._target.folder / place).chmod(0o755)

    def _copy_logs(self, result: Result) -> None:
        limit = log_limit(result, self._log_bytes)
        if not limit:
            return
        for name, from_end in LOGS.items():
            content = text.clean(self._source.text(result.folder, name, limit, from_end))
            if content:
                place = f"{self.redactor.name(result.folder)}/{name}"
                # Half of a secret or of a name would not be recognised.
                content = self.redactor.text(WORD_AT_THE_CUT.sub("", content), file=place)
                write_atomic(self._target.folder / place, content)

    def _copy_records(self, cell: Cell) -> None:
        new_id = self.redactor.name(cell.id)
        for attempt in self._source.attempts(cell.id):
            attempt = dataclasses.replace(attempt, node=text.card_and_driver(attempt.node))
            if not self._log_bytes:
                attempt = dataclasses.replace(attempt, curves={})
            self._target.save_attempt(self.redactor.record(attempt, f"cells/{new_id}/{attempt.number}/record.json"))
        comparison = self._source.comparison(cell.id)
        if comparison:
            self._target.save_comparison(new_id, self.redactor.record(comparison, f"cells/{new_id}/comparison.json"))

    def _copy_lock(self, key: str) -> None:
        lock = self._source.lock(key)
        if lock is None:
            return
        file = f"environments/{key}/lock.json"
        lock = dataclasses.replace(
            lock,
            interpreter=tuple(self._clean_archive(archive, file) for archive in lock.interpreter),
            packages=tuple(self._clean_archive(archive, file) for archive in lock.packages),
            cuda_packages=tuple(self._clean_archive(archive, file) for archive in lock.cuda_packages),
            notes=tuple(self.redactor.field(note, "notes", file) for note in lock.notes),
        )
        if lock.cuda_from.startswith("/"):  # The copy says that CUDA came from a folder, but not from which.
            lock = dataclasses.replace(lock, cuda_from="/")
        self._target.save_lock(key, lock)

    def _clean_archive(self, archive: A, file: str) -> A:
        url = CREDENTIALS_IN_ADDRESS.sub("", archive.url)
        if url != archive.url:
            self.redactor.note_removal("the credentials in an address", file)
        if not url.startswith(PUBLIC_ADDRESSES):
            url = self.redactor.field(url, "url", file)
        return dataclasses.replace(archive, url=url)


def _new_ids(plan: Plan, redactor: Redactor) -> dict[str, str]:
    """An id holds a cell's short values, and a hash of the others against which a guess could be tested."""
    new_ids = {}
    taken = {cell.id for cell in plan.cells}
    for cell in plan.cells:
        cleaned = redactor.record(cell)
        if (cleaned.id, cleaned.scenario, cleaned.axes) == (cell.id, cell.scenario, cell.axes):
            continue
        new_id = cell_id(cleaned.scenario, cleaned.axes)
        if new_id in taken:
            new_id += f"-{len(taken)}"
        taken.add(new_id)
        new_ids[cell.id] = new_id
    return new_ids


def _left_behind(plan: Plan) -> list[str]:
    if any(spec.interpreter for spec in plan.environments.values()):
        return ["Cells that used --interpreter cannot be run again elsewhere."]
    return []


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
        bundle="",
        issue=None,
    )


def _anonymous(host: Host) -> Host:
    cards = tuple(dataclasses.replace(card, uuid="") for card in host.cards)
    return dataclasses.replace(host, name="host", cards=cards)
