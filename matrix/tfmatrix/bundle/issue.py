"""`issue.md`, in the order of the issue form of the project at fault: TensorFlow's, or Keras'."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tfmatrix.bundle.by_hand import keras_in
from tfmatrix.bundle.reported_case import ReportedCase
from tfmatrix.bundle.reproduction import Check
from tfmatrix.model.grid import Grid, Result
from tfmatrix.model.kinds import SILENT_KINDS, Kind
from tfmatrix.model.plan import Cell, Host, Plan
from tfmatrix.model.reads import Repository
from tfmatrix.model.selectors import FIXED_AXES
from tfmatrix.model.triage import Findings
from tfmatrix.report import text
from tfmatrix.report.commands import Commands, rerun_failures_command
from tfmatrix.report.layout import Choice
from tfmatrix.report.markdown import overview
from tfmatrix.report.markdown_text import fenced, plain
from tfmatrix.report.newer import sentence_on
from tfmatrix.report.run_details import RunDetails
from tfmatrix.util import units, versions

CODE_BYTES = 16_000
BISECTION_BYTES = 8000
TABLE_BYTES = 20_000
LONGEST_COMMENT = 400
PERFORMANCE_KINDS = (Kind.SLOW, Kind.STARVED, Kind.LEAK)
KERAS_NAMES = ("keras", "keras-nightly")
ON_THE_CPU = "None; this ran on the CPU."


@dataclass(frozen=True)
class Provenance:
    """What a reader needs to know before trusting the bundle's commands."""

    check: Check
    repositories: Sequence[Repository]
    docker_folder: str
    """The folder with the Dockerfile of the reported cell, if it has one."""
    has_other_files: bool = False
    """The script reads files besides itself."""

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


def render_issue(
    grid: Grid, plan: Plan, details: RunDetails, bisection: str, provenance: Provenance, findings: Findings
) -> str:
    """`bisection` is a bisection's answer, or empty."""
    failing = worst_first(grid.cells)
    cells = failing
    if not failing:
        cells = [cell for cell in grid.cells if cell.attempts]
    case = ReportedCase(plan, details, cells[0], findings)
    gpu_cells = [cell for cell in cells if cell.axes.get("device") == "gpu"]
    system = {
        "TensorFlow version": _axis_values("tensorflow", cells),
        "Custom code": "Yes",
        "OS platform and distribution": _listed(f"Linux {host.system}" for host in grid.hosts),
        "Python version": _axis_values("python", cells),
        "CUDA/cuDNN version": _cuda_versions(gpu_cells),
        "GPU model and memory": _cards(grid.hosts, gpu_cells),
    }
    actual = [_when_it_fails(grid, bisection), *case.actual()]
    code = {"Standalone code to reproduce the issue": _code(case, provenance)}
    log = fenced(case.log(), "shell")
    if findings.package in KERAS_NAMES:
        keras = {"Keras version": _listed(keras_in(details.lock(cell)) for cell in cells)}
        facts = [f"- {title}: {value}" for title, value in (keras | system).items()]
        fields = {
            "System information": "\n".join(facts),
            "Describe the current behavior": "\n\n".join(actual),
            "Describe the expected behavior": "\n\n".join([*case.expected(), *case.workaround()]) or "It should pass.",
            **code,
            "Source code / logs": log,
        }
    else:
        fields = {
            "Issue type": _issue_type(failing),
            "Have you reproduced the bug with TensorFlow Nightly?": _nightly(grid, case),
            "Source": "binary",
            **system,
            "Current behavior?": "\n\n".join([*actual, *case.expected(), *case.workaround()]),
            **code,
            "Relevant log output": log,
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


def _nightly(grid: Grid, case: ReportedCase) -> str:
    first = case.result
    for newer in case.findings.newer:
        if newer.name == "nightly" and newer.result != "untested":
            return f"{'Yes' if newer.result == 'fails' else 'No'}. {plain(sentence_on(newer))}"
    nightlies = [cell for cell in grid.cells if cell.scenario == first.scenario and _ran_a_nightly(cell)]
    failing_alike = [cell for cell in nightlies if _fail_alike(cell, first)]
    if failing_alike:
        return f"Yes, with {_axis_values('tensorflow', failing_alike)}."
    if nightlies:
        return f"No: it does not fail in this way with {_axis_values('tensorflow', nightlies)}."
    command = _nightly_command(grid, first, case.plan, case.details.source)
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


def _when_it_fails(grid: Grid, bisection: str) -> str:
    if bisection:
        return fenced(bisection[:BISECTION_BYTES])
    return overview(grid, Choice(), TABLE_BYTES)


def _code(case: ReportedCase, provenance: Provenance) -> str:
    """The form shows this field as one block of code, so the instructions are comments in it."""
    cell = case.cell_of(case.result)
    code = case.source
    lines = _instructions(case.result, cell, case.details.source, provenance)
    if not code or len(code.encode()) > CODE_BYTES:
        folder = case.details.run_of(case.result).script_folder(case.plan.scenarios[cell.scenario])
        code = f"# The code is in the bundle, under {folder.name} in scripts/."
    elif not provenance.has_other_files:
        lines = [*case.steps_by_hand(), *lines]
    if case.result.axes.get("python") == "2.7":
        lines = ["coding: utf-8", *lines]  # Python 2 reads the script's own such line only at the very top.
    comments = "".join(f"# {_on_one_line(line)[:LONGEST_COMMENT]}\n" for line in lines)
    return fenced(f"{comments}\n{code}", "python")


def _on_one_line(line: str) -> str:
    indent = "  " if line.startswith(" ") else ""
    return indent + text.one_line(line)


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
