"""`issue.md`, in the order of TensorFlow's issue form."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.bundle.reproduction import Check
from tfmatrix.model.grid import Grid, Result
from tfmatrix.model.kinds import SILENT_KINDS, Kind
from tfmatrix.model.plan import Cell, Host, Plan
from tfmatrix.model.reads import Repository
from tfmatrix.model.scenario import Scenario
from tfmatrix.model.selectors import FIXED_AXES
from tfmatrix.report import text
from tfmatrix.report.commands import Commands, rerun_failures_command
from tfmatrix.report.layout import Choice
from tfmatrix.report.markdown import overview
from tfmatrix.report.markdown_text import fenced, plain
from tfmatrix.report.run_details import RunDetails
from tfmatrix.subjects.imports import source_text
from tfmatrix.subjects.table import kind_of
from tfmatrix.util import units, versions

CODE_BYTES = 16_000
BISECTION_BYTES = 8000
LOG_BYTES = 6000
TABLE_BYTES = 20_000
LONGEST_COMMENT = 400
PERFORMANCE_KINDS = (Kind.SLOW, Kind.STARVED, Kind.LEAK)
ON_THE_CPU = "None; this ran on the CPU."


@dataclass(frozen=True)
class Provenance:
    """What a reader needs to know before trusting the bundle's commands."""

    check: Check
    repositories: Sequence[Repository]
    docker_folder: str
    """The folder with the Dockerfile of the reported cell, if it has one."""

    def lines(self) -> list[str]:
        return [self.check.sentence, *map(_origin, self.repositories)]


def _origin(repository: Repository) -> str:
    changes = "with no uncommitted changes"
    if repository.dirty:
        changes = "with uncommitted changes"
    return f"The code is from {repository.address or 'a local repository'}, at commit {repository.commit}, {changes}."


def worst_first(results: Iterable[Result]) -> list[Result]:
    """The cells that a bug report is about: real failures before known ones and controls."""
    reportable = filter(_is_reportable, results)
    return sorted(reportable, key=lambda result: (result.control, result.known, not result.failed))


def _is_reportable(result: Result) -> bool:
    """Of the errors, only a failed import may be TensorFlow's fault."""
    return result.failed or result.kind == Kind.IMPORT


def render_issue(grid: Grid, plan: Plan, details: RunDetails, bisection: str, provenance: Provenance) -> str:
    """`bisection` is a bisection's answer, or empty."""
    failing = worst_first(grid.cells)
    cells = failing
    if not failing:
        cells = [cell for cell in grid.cells if cell.attempts]
    first = cells[0]
    gpu_cells = [cell for cell in cells if cell.axes.get("device") == "gpu"]
    fields = {
        "Issue type": _issue_type(failing),
        "Have you reproduced the bug with TensorFlow Nightly?": _nightly(grid, first, plan, details.source),
        "Source": "binary",
        "TensorFlow version": _axis_values("tensorflow", cells),
        "Custom code": "Yes",
        "OS platform and distribution": _listed(f"Linux {host.system}" for host in grid.hosts),
        "Python version": _axis_values("python", cells),
        "CUDA/cuDNN version": _cuda_versions(gpu_cells),
        "GPU model and memory": _cards(grid.hosts, gpu_cells),
        "Current behavior?": _behaviour(grid, first, bisection),
        "Standalone code to reproduce the issue": _code(plan, first, details, provenance),
        "Relevant log output": _log(first, details),
    }
    sections = [f"### {title}\n\n{content}" for title, content in fields.items()]
    return "\n\n".join(sections) + "\n"


def _issue_type(failing: Sequence[Result]) -> str:
    if not failing:
        return "Bug"
    if all(cell.kind in PERFORMANCE_KINDS for cell in failing):
        return "Performance"
    if failing[0].kind == Kind.IMPORT:
        return "Build/Install"
    return "Bug"


def _listed(values: Iterable[str]) -> str:
    distinct = set(values) - {""}
    return plain(", ".join(sorted(distinct, key=versions.natural)))


def _axis_values(key: str, cells: Iterable[Result]) -> str:
    return _listed(cell.axes.get(key, "") for cell in cells)


def _cuda_versions(gpu_cells: Sequence[Result]) -> str:
    if not gpu_cells:
        return ON_THE_CPU
    pairs = []
    for cell in gpu_cells:
        cuda = cell.axes.get("cuda", "?")
        cudnn = cell.axes.get("cudnn", "?")
        pairs.append(f"{cuda}/{cudnn}")
    return _listed(pairs)


def _cards(hosts: Sequence[Host], gpu_cells: Sequence[Result]) -> str:
    cards = []
    for host in hosts:
        for card in host.cards:
            cards.append(f"{card.model}, {units.size(card.memory)}, driver {host.driver}")
    if not gpu_cells or not cards:
        return ON_THE_CPU
    return _listed(cards)


def _nightly(grid: Grid, first: Result, plan: Plan, source: str) -> str:
    nightlies = [cell for cell in grid.cells if cell.scenario == first.scenario and _ran_a_nightly(cell)]
    failing_alike = [cell for cell in nightlies if _fail_alike(cell, first)]
    if failing_alike:
        return f"Yes, with {_axis_values('tensorflow', failing_alike)}."
    if nightlies:
        return f"No: it does not fail in this way with {_axis_values('tensorflow', nightlies)}."
    command = _nightly_command(grid, first, plan, source)
    return f"No: no nightly was run. This would run one:\n\n{fenced(command, 'shell')}"


def _ran_a_nightly(cell: Result) -> bool:
    if cell.status != "pass" and not _is_reportable(cell):
        return False
    return versions.nightly_date(cell.axes.get("tensorflow", "")) is not None


def _fail_alike(one: Result, other: Result) -> bool:
    return bool(one.kind) and one.kind == other.kind and one.signature == other.signature


def _nightly_command(grid: Grid, first: Result, plan: Plan, source: str) -> str:
    """It keeps the cell's device, packages, variables and parameters. The nightly decides the other versions."""
    axes = {key: [value] for key, value in first.axes.items() if key == "device" or key not in FIXED_AXES}
    axes["tensorflow"] = ["nightly"]
    reference = {}
    for other in grid.cells:
        if other.cell == first.reference:  # A comparison has nothing to say without this cell.
            differing = dict(other.axes.items() - first.axes.items())
            reference = {key: differing[key] for key in axes if key in differing}
    for key, value in reference.items():
        axes[key].insert(0, value)
    scenario = next(cell.scenario for cell in plan.cells if cell.id == first.cell)
    return Commands(plan, scenario, source).run(axes, reference)


def _behaviour(grid: Grid, first: Result, bisection: str) -> str:
    story = [plain(line) for line in text.story(first)]
    return "\n\n".join([_when_it_fails(grid, bisection), *story])


def _when_it_fails(grid: Grid, bisection: str) -> str:
    if bisection:
        return fenced(bisection[:BISECTION_BYTES])
    return overview(grid, Choice(), TABLE_BYTES)


def _code(plan: Plan, first: Result, details: RunDetails, provenance: Provenance) -> str:
    """The form shows this field as one block of code, so the instructions are comments in it."""
    cells = {cell.id: cell for cell in plan.cells}
    cell = cells[first.cell]
    scenario = plan.scenarios[cell.scenario]
    comments = ""
    for line in _instructions(first, cell, details.source, provenance):
        comments += f"# {text.one_line(line)[:LONGEST_COMMENT]}\n"
    folder = details.run_of(first).script_folder(scenario)
    code = _script_text(scenario, folder)
    if not code or len(code.encode()) > CODE_BYTES:
        code = f"# The code is in the bundle, under {folder.name} in scripts/."
    return fenced(f"{comments}\n{code}", "python")


def _instructions(first: Result, cell: Cell, source: str, provenance: Provenance) -> list[str]:
    docker_folder = provenance.docker_folder
    lines = [*provenance.lines(), f"From the attached {source}:", f"  {rerun_failures_command(source)}"]
    # Plain Python shows only a failure that ends the script. The others take tfmatrix's watching or its reference.
    if docker_folder and first.kind not in SILENT_KINDS:
        docker_run = "docker run --rm"
        if cell.on_gpu:
            docker_run += " --gpus all"
        lines.append("or, unzipped, with Docker alone:")
        lines.append(f"  docker build -t repro {docker_folder} && {docker_run} repro")
    if first.status == "pass":
        lines.append("It passed.")
    elif provenance.check.result == "reproduced":
        lines.append(f"It fails with: {text.settings(first.axes)}")
    else:
        lines.append(f"In the reporter's own folder, it failed with: {text.settings(first.axes)}")
    return lines


def _script_text(scenario: Scenario, folder: Path) -> str:
    """The text is empty unless the target is one file of Python."""
    path = folder / scenario.entry
    if not kind_of(scenario).entry_is_source or not path.is_file():
        return ""
    return source_text(path)


def _log(first: Result, details: RunDetails) -> str:
    output = first.detail[-LOG_BYTES:]
    if not output:
        output = details.log(first, LOG_BYTES).strip()
    return fenced(output or "(no output)", "shell")
