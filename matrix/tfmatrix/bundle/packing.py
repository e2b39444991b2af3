"""Making a bundle. It is a run's folder, cleaned and trimmed, from which the reports are rendered again."""

import dataclasses
import tempfile
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.bundle.clean_copy import CleanCopy
from tfmatrix.bundle.issue import render_issue
from tfmatrix.bundle.portable import write_dockerfiles
from tfmatrix.model.plan import Plan
from tfmatrix.report.files import explained, grid_of, preface_of, render_all
from tfmatrix.report.layout import Choice
from tfmatrix.report.run_details import RunDetails
from tfmatrix.store.run import Run
from tfmatrix.util import units
from tfmatrix.util.errors import UserError
from tfmatrix.util.files import write_atomic, write_json

LIMIT = 25_000_000
LOG_BYTES = (200_000, 20_000, 2000, 0)
"""How much of each log is kept. Each size is tried in turn until the zip fits."""
MANIFEST = "MANIFEST.txt"
CONTENTS = (
    "issue.md",
    "grid.html",
    "grid.json",
    "grid.md",
    "junit.xml",
    "host.json",
    "run.json",
    "bisect.json",
    "scripts/**/*",
    "cells/*/comparison.json",
    "cells/*/*/record.json",
    "cells/**/output.log",
    "cells/**/stacks.txt",
    "environments/*/lock.json",
    "environments/*/Dockerfile",
    "environments/*/scripts/**/*",
)
"""Only these files of the clean copy are packed, so one that a run's folder gains stays out until it is named here."""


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
        raise UserError(f"{run.folder} holds only a report, with no scripts or locks.", "Bundle the runs behind it.")
    for log_bytes in LOG_BYTES:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "bundle")
            archive = Path(scratch, "bundle.zip")
            packed = _fill(folder, run, out.name, log_bytes)
            _zip(folder, packed.files, archive)
            size = archive.stat().st_size
            if size < LIMIT:
                write_atomic(out, archive.read_bytes())
                return dataclasses.replace(packed, path=str(out), bytes=size)
    problem = "This run does not fit in GitHub's 25 MB, even without logs."
    raise UserError(problem, "Bundle `tfmatrix rerun RUN --failed`.")


def _fill(folder: Path, run: Run, bundle_name: str, log_bytes: int) -> Packed:
    """Write all that the bundle holds into `folder`."""
    target = Run(folder, durable=False)
    copy = CleanCopy(run, target, log_bytes)
    plan = copy.write()
    _write_reports(target, plan, bundle_name)

    files = _files_to_pack(folder)
    removed = copy.redactor.removed()
    lines = [
        "A tfmatrix bundle. Open grid.html, or read issue.md.",
        f"Run it again with `tfmatrix rerun {bundle_name}`, or with `docker build` in a folder under environments/.",
        "",
        *copy.warnings,
        f"Each log is cut to its last {log_bytes:,} bytes, and a passing cell's to a twentieth of that.",
        removal(removed),
        "",
        f"{units.plural(len(files), 'file')} besides this one:",
        *files,
    ]
    write_atomic(folder / MANIFEST, "\n".join(lines) + "\n")
    return Packed(path="", bytes=0, files=(MANIFEST, *files), removed=removed, warnings=tuple(copy.warnings))


def _write_reports(copy: Run, plan: Plan, bundle_name: str) -> None:
    """These are rendered from the clean copy alone, so they cannot hold anything that was removed from it."""
    grid = explained(grid_of(copy), [copy], {copy.folder: bundle_name})
    docker_folder = write_dockerfiles(copy, plan, grid)
    details = RunDetails(copy, grid.cells, bundle_name)
    preface = preface_of(copy, bundle_name)
    reports = render_all(grid, details, Choice(), preface)
    reports["issue.md"] = render_issue(grid, plan, details, preface, docker_folder)
    for name, content in reports.items():
        write_atomic(copy.folder / name, content)
    write_json(copy.folder / "host.json", plan.host)


def _files_to_pack(folder: Path) -> list[str]:
    names = []
    for pattern in CONTENTS:
        for path in folder.glob(pattern):
            if path.is_file():
                names.append(str(path.relative_to(folder)))
    return sorted(names)


def _zip(folder: Path, names: Sequence[str], archive: Path) -> None:
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as zipped:
        for name in names:
            zipped.write(folder / name, name)


def removal(counts: dict[str, int]) -> str:
    """A sentence that says what was removed."""
    if not counts:
        return "Removed: nothing was found."
    parts = [f"{what} ({count})" for what, count in counts.items()]
    return f"Removed: {', '.join(parts)}."
