"""The failing cell that a bug report is about, beside the cell that shows what should have happened."""

import re
import textwrap
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tfmatrix.bundle import by_hand
from tfmatrix.model.grid import Result
from tfmatrix.model.kinds import SILENT_KINDS, Kind
from tfmatrix.model.plan import Cell, Plan
from tfmatrix.model.triage import Findings
from tfmatrix.report import text
from tfmatrix.report.markdown_text import fenced, plain
from tfmatrix.report.newer import sentence_on
from tfmatrix.report.run_details import RunDetails
from tfmatrix.subjects.imports import source_text
from tfmatrix.subjects.kinds.script import Script
from tfmatrix.subjects.table import kind_of

WIDTH = 100
LOG_BYTES = 6000
EXPECTED_BYTES = 1500
STACK_BYTES = 40_000
MOST_STACK_LINES = 70
LONGEST_FRAME = 160
FOLDERS_OF_A_FRAME = re.compile(r'(?<=[("])[^\s()"]*/')
OF_THE_PROBE = re.compile(r"tfmatrix_probe/|/launch\.py")
FOR_INFORMATION = re.compile(r"^(?:[\d :.-]+ I \S+\] |I\d{4} [\d :.]+\S+\] |To enable .* rebuild Tensor).*\n?", re.M)
"""What TensorFlow logs about the host in every run."""
OF_THE_PROFILER = re.compile(r"^.*(?:/profiler/|profiler_session\.cc|cupti_tracer\.cc)\S*\] .*\n?", re.MULTILINE)
USES_THE_PROFILER = re.compile(r"profil|TensorBoard")


@dataclass(frozen=True)
class ReportedCase:
    plan: Plan
    details: RunDetails
    result: Result
    findings: Findings

    @property
    def passing(self) -> Result | None:
        reference = self.details.reference(self.result)
        return reference if reference and reference.status == "pass" else None

    def cell_of(self, result: Result) -> Cell:
        return next(cell for cell in self.plan.cells if cell.id == result.cell)

    @property
    def source(self) -> str:
        """Empty unless the target is one file of Python."""
        scenario = self.plan.scenarios[self.cell_of(self.result).scenario]
        path = self.details.run_of(self.result).script_folder(scenario) / scenario.entry
        if not kind_of(scenario).entry_is_source or not path.is_file():
            return ""
        return source_text(path)

    def versions_of(self, result: Result) -> str:
        keras = by_hand.keras_in(self.details.lock(result))
        with_keras = result.axes | {"keras": keras} if keras else result.axes
        return text.settings(with_keras)

    def actual(self) -> list[str]:
        """Paragraphs. The error is in a block of code, where it needs no escapes and so can be searched for."""
        findings = self.findings
        paragraphs = [f"With {plain(self.versions_of(self.result))}:", fenced("\n".join(text.story(self.result)))]
        if findings.since:
            paragraphs.append(plain(findings.since))
        if findings.where:
            paragraphs.append(fenced(textwrap.fill(findings.where, WIDTH, break_long_words=False)))
        if findings.newer:
            paragraphs.append(plain(" ".join(map(sentence_on, findings.newer))))
        return paragraphs

    def expected(self) -> list[str]:
        if self.passing is None:
            return []
        output = FOR_INFORMATION.sub("", self.log_of(self.passing))[-EXPECTED_BYTES:].strip()
        versions = plain(self.versions_of(self.passing))
        if not output:
            return [f"It should pass, as it does with {versions}."]
        return [f"It should pass, as it does with {versions}, where its output ends:", fenced(output)]

    def workaround(self) -> list[str]:
        if not self.findings.workaround:
            return []
        return ["This makes it pass:", fenced(self.findings.workaround)]

    def log(self) -> str:
        """A hang or a crash prints no traceback, so the stacks that were taken follow its output."""
        stacks = in_short(self.details.stacks(self.result, STACK_BYTES))
        parts = [self.log_of(self.result), stacks]
        return "\n\n".join(filter(None, parts)) or "(no output)"

    def log_of(self, result: Result) -> str:
        """Without the lines that TensorFlow logs when tfmatrix samples a few steps."""
        output = self.details.end_of_output(result, LOG_BYTES)
        if not USES_THE_PROFILER.search(self.source):
            output = OF_THE_PROFILER.sub("", output)
        return output.strip()

    def steps_by_hand(self) -> list[str]:
        """Empty unless one file and plain Python show the failure."""
        cell = self.cell_of(self.result)
        scenario = self.plan.scenarios[cell.scenario]
        is_one_file = scenario.kind == Script.name and len(scenario.sources) == 1 and not scenario.bundled
        is_printed = self.result.kind == Kind.MISMATCH and self.findings.is_printed
        if not is_one_file or (self.result.kind in SILENT_KINDS and not is_printed):
            return []
        options = self.plan.matrix.options
        requires = tuple(canonicalize_name(Requirement(line).name) for line in (*scenario.requires, *options.requires))
        lines = []
        for title, result in (("It fails", self.result), ("It passes", self.passing)):
            lock = self.details.lock(result) if result else None
            if result and lock and not options.setup:
                lines.append(f"{title} in a new environment of Python {lock.python}, with this as {scenario.entry}:")
                lines.append(f"  {by_hand.install_command(self.cell_of(result), lock, requires)}")
                lines.append(f"  {by_hand.python_command(self.cell_of(result), scenario.entry, options.args)}")
        return lines


def in_short(stacks: str) -> str:
    """The first lines, which are the main thread's, without folders and without tfmatrix's own frames."""
    theirs = [line for line in stacks.splitlines() if line.strip() and not OF_THE_PROBE.search(line)]
    return "\n".join(FOLDERS_OF_A_FRAME.sub("", line)[:LONGEST_FRAME] for line in theirs[:MOST_STACK_LINES])
