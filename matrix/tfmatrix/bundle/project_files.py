"""Choosing the project's files that go into a bundle beside the scripts: those that were read, and `--include`."""

import glob
import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from tfmatrix.executors.read_files import KEPT_FOLDER, LARGEST_KEPT, READS, READS_FILE
from tfmatrix.model import reads
from tfmatrix.model.grid import Result
from tfmatrix.model.plan import Plan
from tfmatrix.model.reads import Reads, Repository
from tfmatrix.model.scenario import Scenario
from tfmatrix.store.names import stays_inside
from tfmatrix.store.run import Run
from tfmatrix.util import units
from tfmatrix.util.errors import UserError
from tfmatrix.util.files import is_plain_file
from tfmatrix.watch.folder import MARKS_OF_TOOLS, NEVER_NEEDED

MOST_INCLUDED_BYTES = 100 * 2**20
MOST_INCLUDED_FILES = 10_000
MOST_NAMED = 5
REASONS = {
    reads.CREDENTIALS: "it may hold credentials",
    reads.BATCH: "it holds real values from your data",
    reads.IGNORED: "git ignores it",
    reads.LARGE: "it is large, or one of too many",
    reads.OUTSIDE: "it is a link that leaves the folder",
    reads.GONE: "the run has no copy of it",
}


@dataclass(frozen=True)
class ProjectFile:
    path: Path
    executable: bool


@dataclass
class Project:
    """What one scenario needs besides its scripts. Names are relative to its folder."""

    files: dict[str, ProjectFile] = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)
    """Those that must exist, even if they are empty."""
    left_out: dict[str, str] = field(default_factory=dict)
    """The reason for each file that was read and is not packed."""
    credentials: list[Path] = field(default_factory=list)
    """The files of credentials that were read. What they hold may have been printed."""
    repository: Repository | None = None
    warnings: list[str] = field(default_factory=list)


def projects_of(run: Run, plan: Plan, ranked: Sequence[Result], include: Sequence[str]) -> dict[str, Project]:
    """By scenario. If a file changed during the run, the version is that of the first result in `ranked`."""
    projects = {name: Project() for name in plan.scenarios}
    own_scenarios = [scenario for scenario in plan.scenarios.values() if not scenario.bundled]
    for scenario in own_scenarios:
        cells = dict.fromkeys(result.cell for result in ranked if result.scenario == scenario.name and result.attempts)
        if cells:
            records = [READS.read(path) for cell in cells for path in sorted(_records_of(run, cell))]
            projects[scenario.name] = _what_was_read(run, scenario, records)
    for pattern in include:
        _include(pattern, plan, own_scenarios, projects)
    for scenario in own_scenarios:
        project = projects[scenario.name]
        project.warnings += [*_files_left_out(project), *_data_left_out(plan, project)]
    return projects


def _records_of(run: Run, cell: str) -> Iterator[Path]:
    """A suite that was started again has one for each start."""
    yield from run.cell_folder(cell).glob(f"*/{READS_FILE}")
    yield from run.cell_folder(cell).glob(f"*/after-*/{READS_FILE}")


def _what_was_read(run: Run, scenario: Scenario, records: Sequence[Reads]) -> Project:
    project = Project()
    advice = "Add any that it needs with --include GLOB."
    if not records:
        project.warnings.append(f"The run did not record which other files {scenario.name} reads. {advice}")
        return project
    if not all(record.complete for record in records):
        problem = f"The cache's file system keeps no access times, so it is not known which files {scenario.name} read."
        project.warnings.append(f"{problem} {advice}")
    project.repository = records[0].repository

    changed = set()
    for record in records:
        project.folders.update(filter(stays_inside, record.folders))
        project.left_out |= {name: reason for name, reason in record.not_kept.items() if stays_inside(name)}
        for name, kept in record.kept.items():
            if not stays_inside(name) or not kept.sha256.isalnum():
                raise UserError(f"A {READS_FILE} in {run.folder} is damaged: it names {name!r}.", "Run again.")
            file = ProjectFile(run.path(KEPT_FOLDER, kept.sha256), kept.executable)
            if not is_plain_file(file.path):
                project.left_out[name] = reads.GONE
            elif project.files.setdefault(name, file).path != file.path:
                changed.add(name)
    for name in sorted(changed):
        project.warnings.append(f"{name} changed during the run. The bundle has what the reported cell read.")
    for name, reason in project.left_out.items():
        path = Path(scenario.folder, name)
        if reason == reads.CREDENTIALS and os.path.isfile(path) and path.stat().st_size <= LARGEST_KEPT:
            project.credentials.append(path)
    return project


def _include(pattern: str, plan: Plan, scenarios: Sequence[Scenario], projects: dict[str, Project]) -> None:
    if not pattern or not stays_inside(pattern):
        problem = f"--include {shlex.quote(pattern)} is not a path inside the project."
        raise UserError(problem, "Write it from the project's folder, or else the script's, as in configs/*.yaml.")
    has_matched = False
    for scenario in scenarios:
        files = projects[scenario.name].files
        total_bytes = sum(file.path.stat().st_size for file in files.values())
        for name, path in _matches(pattern, plan, scenario):
            has_matched = True
            if name in files or name in scenario.sources:
                continue
            files[name] = ProjectFile(path, executable=os.access(path, os.X_OK))
            total_bytes += path.stat().st_size
            if total_bytes > MOST_INCLUDED_BYTES or len(files) > MOST_INCLUDED_FILES:
                limit = f"{units.size(MOST_INCLUDED_BYTES)} or {MOST_INCLUDED_FILES:,} files"
                problem = f"--include {shlex.quote(pattern)} brings the project's files to more than {limit}."
                raise UserError(problem, "Name fewer files, and say in your report how to get the others.")
    if not has_matched:
        folders = ", ".join(sorted({scenario.folder for scenario in scenarios})) or "a bundled scenario"
        problem = f"--include {shlex.quote(pattern)} matches no file in {folders}."
        raise UserError(problem, "Write it from that folder. `**/*.cc` matches at any depth.")


def _matches(pattern: str, plan: Plan, scenario: Scenario) -> Iterator[tuple[str, Path]]:
    """Each file that the pattern names, or that lies in a folder that it names, by the name that a cell has for it."""
    pattern = str(PurePosixPath(pattern))
    for source, target in _mounts(plan):
        if PurePosixPath(target).is_relative_to(pattern) or glob.escape(target) == pattern:
            yield from _files_under(source, target)
        elif pattern.startswith(f"{target}/"):
            yield from _globbed(pattern.removeprefix(f"{target}/"), source, target)
    yield from _globbed(pattern, Path(scenario.folder), ".")


def _globbed(pattern: str, root: Path, root_name: str) -> Iterator[tuple[str, Path]]:
    for match in glob.iglob(pattern, root_dir=root, recursive=True):
        folders_on_the_way = Path(match).parents[:-1]
        if not any(_belongs_to_a_tool(root / folder) for folder in folders_on_the_way):
            yield from _files_under(root / match, str(PurePosixPath(root_name, Path(match).as_posix())))


def _files_under(path: Path, name: str) -> Iterator[tuple[str, Path]]:
    """A hidden file, such as `.env`, is included only by a pattern that names it."""
    if path.is_file():
        yield name, path
    elif path.is_dir() and not _belongs_to_a_tool(path):
        for inner in sorted(path.glob("[!.]*")):
            if inner.is_file() or not inner.is_symlink():
                yield from _files_under(inner, str(PurePosixPath(name, inner.name)))


def _belongs_to_a_tool(folder: Path) -> bool:
    return folder.name in NEVER_NEEDED or any(os.path.exists(folder / mark) for mark in MARKS_OF_TOOLS)


def _mounts(plan: Plan) -> Iterator[tuple[Path, str]]:
    """The source and the target of each `--data`. The source may be gone by now."""
    for text in plan.matrix.options.data:
        source, _, rest = text.partition(":")
        yield Path(source), rest.partition(":")[0]


def _files_left_out(project: Project) -> Iterator[str]:
    missing = {name: reason for name, reason in project.left_out.items() if not _has_any_of(project, name)}
    for reason, words in REASONS.items():
        names = sorted(name for name in missing if missing[name] == reason)
        for name in names[:MOST_NAMED]:
            yield f"{name} was read, but is not packed: {words}. To add it: {_flag_for(name)}"
        others = names[MOST_NAMED:]
        if others:
            places = dict.fromkeys(PurePosixPath(name).parts[0] for name in others)
            flags = " ".join(map(_flag_for, list(places)[:MOST_NAMED]))
            yield f"The same goes for {units.plural(len(others), 'more file')}. To add them: {flags}"


def _data_left_out(plan: Plan, project: Project) -> Iterator[str]:
    for _, target in _mounts(plan):
        if target.startswith("/"):
            yield f"The --data at {target} lies outside the project, so it cannot be packed. Say how to get it."
        elif not _has_any_of(project, target):
            yield f"The --data at {target} is not packed. Say how to get it, or add it: {_flag_for(target)}"


def _has_any_of(project: Project, name: str) -> bool:
    return name in project.files or any(file.startswith(f"{name}/") for file in project.files)


def _flag_for(name: str) -> str:
    return f"--include {shlex.quote(glob.escape(name))}"
