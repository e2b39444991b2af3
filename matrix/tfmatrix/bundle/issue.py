"""`issue.md`, in the order of TensorFlow's issue form."""

import shlex
from collections.abc import Iterable
from pathlib import Path

from tfmatrix.model.grid import Grid, Result
from tfmatrix.model.plan import Plan
from tfmatrix.model.selectors import FIXED_AXES
from tfmatrix.report import text
from tfmatrix.report.commands import axis_flags
from tfmatrix.report.evidence import RunDetails
from tfmatrix.report.layout import Choice
from tfmatrix.report.markdown import fenced, overview, plain
from tfmatrix.util import units, versions

CODE_BYTES, LOG_BYTES, TABLE_BYTES = 16_000, 6000, 20_000


def render_issue(grid: Grid, plan: Plan, evidence: RunDetails, bisection: str, dockerfile: str) -> str:
    failing = text.worst_first(grid.cells)
    about = failing or [cell for cell in grid.cells if cell.attempts]
    first = about[0]
    is_speed = bool(failing) and all(cell.kind in ("slow", "starved", "leak") for cell in failing)
    gpus = [cell for cell in about if cell.axes.get("device") == "gpu"]
    cards = {f"{c.model}, {units.size(c.memory)}, driver {h.driver}" for h in grid.hosts for c in h.cards}
    behaviour = [fenced(bisection[: CODE_BYTES // 2])] if bisection else [overview(grid, Choice(), TABLE_BYTES)]
    behaviour += map(plain, text.story(first))
    fields = {
        "Issue type": "Performance" if is_speed else "Build/Install" if first.kind == "import" else "Bug",
        "Have you reproduced the bug with TensorFlow Nightly?": _nightly(grid, first, evidence.source),
        "Source": "binary",
        "TensorFlow version": _values(cell.axes.get("tensorflow") for cell in about),
        "Custom code": "Yes",
        "OS platform and distribution": _values(f"Linux {host.system}" for host in grid.hosts),
        "Python version": _values(cell.axes.get("python") for cell in about),
        "CUDA/cuDNN version": _values(f"{c.axes.get('cuda', '?')}/{c.axes.get('cudnn', '?')}" for c in gpus)
        or "None; this ran on the CPU.",
        "GPU model and memory": _values(cards if gpus else ()) or "None; this ran on the CPU.",
        "Current behavior?": "\n\n".join(behaviour),
        "Standalone code to reproduce the issue": _code(plan, first, evidence, dockerfile),
        "Relevant log output": fenced(
            first.detail[-LOG_BYTES:] or evidence.log(first, LOG_BYTES).strip() or "(no output)", "shell"
        ),
    }
    return "\n\n".join(f"### {title}\n\n{content}" for title, content in fields.items()) + "\n"


def _values(values: Iterable[str | None]) -> str:
    return plain(", ".join(sorted(set(filter(None, values)), key=versions.natural)))


def _nightly(grid: Grid, first: Result, source: str) -> str:
    ran = [
        c for c in grid.cells if c.scenario == first.scenario and (c.failed or c.status == "pass" or c.kind == "import")
    ]
    nightlies = [cell for cell in ran if versions.nightly_date(cell.axes.get("tensorflow", ""))]
    if same := [
        cell for cell in nightlies if (cell.kind, cell.signature) == (first.kind, first.signature) and cell.kind
    ]:
        return f"Yes, with {_values(cell.axes['tensorflow'] for cell in same)}."
    if nightlies:
        return f"No: it does not fail in this way with {_values(cell.axes['tensorflow'] for cell in nightlies)}."
    axes = {k: [v] for k, v in first.axes.items() if k == "device" or k not in (*FIXED_AXES, "host", "run")}
    command = shlex.join(["tfmatrix", "run", source, "--tf", "nightly", *axis_flags(axes)])
    return f"No: no nightly was run. This would run one:\n\n{fenced(command, 'shell')}"


def _code(plan: Plan, first: Result, evidence: RunDetails, dockerfile: str) -> str:
    """The form shows this field as one block of code, so the instructions are comments in it."""
    cell = next(cell for cell in plan.cells if cell.id == first.cell)
    scenario = plan.scenarios[cell.scenario]
    how = [f"From the attached {evidence.source}:", f"  tfmatrix rerun {shlex.quote(evidence.source)} --failed"]
    if dockerfile:
        how += [
            "or, unzipped, with Docker alone:",
            f"  docker build -t repro {dockerfile} && docker run --rm {'--gpus all ' if cell.on_gpu else ''}repro",
        ]
    how.append(f"It fails with: {text.settings(first.axes)}" if first.status != "pass" else "It passed.")
    path = evidence.run_of(first).script_folder(scenario) / scenario.entry
    code = (
        Path(path).read_text(encoding="utf-8-sig", errors="replace")
        if path.is_file() and scenario.kind != "notebook"
        else ""
    )
    if not code or len(code.encode()) > CODE_BYTES:
        code = f"# The code is in the bundle, under {evidence.run_of(first).script_folder(scenario).name} in scripts/."
    return fenced("".join(f"# {text.one_line(line)[:400]}\n" for line in how) + f"\n{code}", "python")
