"""Making a bundle. It is a run's folder, cleaned and trimmed, from which the reports are rendered again."""

import dataclasses
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.bundle.clean_copy import CleanCopy
from tfmatrix.bundle.issue import Provenance, render_issue, worst_first
from tfmatrix.bundle.portable import write_dockerfiles
from tfmatrix.bundle.project_files import projects_of
from tfmatrix.bundle.redaction import Removal
from tfmatrix.bundle.reproduction import Check, Trial, not_checked
from tfmatrix.bundle.run_search import private_words_of
from tfmatrix.model.grid import Result
from tfmatrix.model.reads import Repository
from tfmatrix.model.triage import Findings
from tfmatrix.report.files import explained, grid_of, preface_of, render_all
from tfmatrix.report.layout import Choice
from tfmatrix.report.run_details import RunDetails
from tfmatrix.report.text import one_line
from tfmatrix.store.run import Run
from tfmatrix.util import units
from tfmatrix.util.errors import UserError
from tfmatrix.util.files import write_atomic, write_json

LIMIT = 25_000_000
ROOM_FOR_THE_CHECK = 5000
"""The result of the check is written into a zip that already fits."""
LOG_BYTES = (200_000, 20_000, 2000, 0)
"""How much of each log is kept. Each size is tried in turn until the zip fits."""
MOST_PLACES = 100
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
    "why.json",
    "findings.json",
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
    removals: tuple[Removal, ...]
    repositories: tuple[Repository, ...]
    check: Check
    format: int = 1


def pack(run: Run, out: Path, include: Sequence[str] = (), check: Callable[[Trial], Check] | None = None) -> Packed:
    """`check` tries the finished zip, which is then written again with the answer."""
    if not run.has_plan:
        raise UserError(f"{run.folder} holds only a report, with no scripts or locks.", "Bundle the runs behind it.")
    plan = run.plan()
    results = grid_of(run).cells
    if not any(result.attempts for result in results):
        raise UserError(f"No cell of {run.folder} ran, so there is nothing to report.", "Finish the run first.")
    projects = projects_of(run, plan, [*worst_first(results), *results], include)
    private = private_words_of(run, plan, results, projects, max(LOG_BYTES))

    for log_bytes in LOG_BYTES:
        with tempfile.TemporaryDirectory() as scratch:
            target = Run(Path(scratch, "bundle"), durable=False)
            copy = CleanCopy(run, target, projects, private, log_bytes)
            draft = _Draft(copy, target, results, out, log_bytes)
            packed = draft.zipped(not_checked(""))
            if packed.bytes >= LIMIT - ROOM_FOR_THE_CHECK:
                continue
            draft.publish()
            if check:
                packed = draft.zipped(draft.tried(check))
                draft.publish()
            return packed
    fix = "Bundle `tfmatrix rerun RUN --failed`."
    if include:
        fix = "Name fewer files with --include. A zip holds each of them twice."
    raise UserError("This run does not fit in GitHub's 25 MB, even without logs.", fix)


class _Draft:
    """All that a bundle holds, in a folder. The reports come from the clean copy, and so hold nothing that it lost."""

    def __init__(self, copy: CleanCopy, target: Run, results: Sequence[Result], out: Path, log_bytes: int) -> None:
        self._copy = copy
        self._run = target
        self._original_results = results
        self._out = out
        self._log_bytes = log_bytes
        self._archive = target.folder.with_suffix(".zip")

        self._plan = copy.write(results)
        self._repositories = tuple(copy.repositories())
        self._grid = explained(grid_of(target), [target], {target.folder: out.name})
        self._docker_folder = write_dockerfiles(target, self._plan, self._grid)
        self._details = RunDetails(target, self._grid.cells, out.name)
        self._preface = preface_of(target, out.name)
        for name, content in render_all(self._grid, self._details, Choice(), self._preface).items():
            write_atomic(target.folder / name, content)
        write_json(target.folder / "host.json", self._plan.host)

    def zipped(self, check: Check) -> Packed:
        folder = self._run.folder
        provenance = Provenance(check, self._repositories, self._docker_folder, self._copy.has_other_files)
        issue = render_issue(self._grid, self._plan, self._details, self._preface, provenance, _findings_of(self._run))
        write_atomic(folder / "issue.md", issue)
        packed = Packed(
            path=str(self._out),
            bytes=0,
            files=(MANIFEST, *_files_to_pack(folder)),
            removed=self._copy.redactor.removed(),
            warnings=tuple(self._copy.warnings),
            removals=self._copy.redactor.removals(),
            repositories=self._repositories,
            check=check,
        )
        write_atomic(folder / MANIFEST, self._manifest(packed, provenance))
        _zip(folder, packed.files, self._archive)
        return dataclasses.replace(packed, bytes=self._archive.stat().st_size)

    def publish(self) -> None:
        write_atomic(self._out, self._archive.read_bytes())

    def tried(self, check: Callable[[Trial], Check]) -> Check:
        failures = worst_first(self._grid.cells)
        if not failures:
            return not_checked("No cell failed.")
        original = worst_first(self._original_results)[0]
        answer = check(Trial(self._out, failures[0], original.signature, self._run))
        # The reason may quote what the cell printed, and goes into the bundle.
        return dataclasses.replace(answer, reason=one_line(self._copy.redactor.text(answer.reason)))

    def _manifest(self, packed: Packed, provenance: Provenance) -> str:
        name = self._out.name
        other_files = packed.files[1:]
        lines = [
            "A tfmatrix bundle. Open grid.html, or read issue.md.",
            f"Run it again with `tfmatrix rerun {name}`, or with `docker build` in a folder under environments/.",
            *provenance.lines(),
            "",
            *packed.warnings,
            f"Each log is cut to its last {self._log_bytes:,} bytes, and a passing cell's to a twentieth of that.",
            removal(packed.removed),
            *removal_lines(packed.removals, MOST_PLACES),
            "",
            f"{units.plural(len(other_files), 'file')} besides this one:",
            *other_files,
        ]
        return "\n".join(lines) + "\n"


def _findings_of(run: Run) -> Findings:
    """Those of a triage, or else the package that the run's own bisection found."""
    findings = run.findings() or Findings()
    bisection = run.bisection()
    if bisection and bisection.culprits:
        findings = dataclasses.replace(findings, package=bisection.culprits[0].axis)
    return findings


def _files_to_pack(folder: Path) -> list[str]:
    names = []
    for pattern in CONTENTS:
        for path in folder.glob(pattern):
            if path.is_file():
                names.append(path.relative_to(folder).as_posix())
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


def removal_lines(removals: Sequence[Removal], most_places: int) -> list[str]:
    """A line for each sort of secret, with the places from which it was removed."""
    places_by_sort = defaultdict(list)
    for each in removals:
        places_by_sort[each.sort].append(each.place)
    lines = []
    for sort, places in places_by_sort.items():
        line = f"  {sort}: {', '.join(places[:most_places])}"
        if len(places) > most_places:
            line += f" and {units.plural(len(places) - most_places, 'more place')}"
        lines.append(line)
    return lines
