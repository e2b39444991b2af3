"""`triage.html`: one page that needs no network, with links to the page of each stage."""

from pathlib import Path

from tfmatrix.model.triage import Triage
from tfmatrix.report import text
from tfmatrix.report.html import PAGE, template
from tfmatrix.subjects.imports import source_text
from tfmatrix.workflows.triage.summary import sections

LINKS = {
    "issue.md": "The report, ready to paste",
    "report.zip": "The bundle",
    "failure/grid.html": "The failure, with its log and stacks",
    "latest/grid.html": "The latest release",
    "nightly/grid.html": "The nightly",
    "bisect/grid.html": "The bisection",
    "bisect-fix/grid.html": "The search for the fix",
    "why/grid.html": "The place and the workarounds",
    "reduce/confirmed/grid.html": "The reduced script at both ends",
}


def render_page(answer: Triage, folder: Path) -> str:
    script = folder / "repro.py"
    answers = {"The bisection": answer.bisection, "Where, and what makes it pass": answer.why}
    return template("triage.html.j2").render(
        name=answer.scenario,
        sections={title: list(map(text.clean, lines)) for title, lines in sections(answer, folder).items()},
        script=text.clean(source_text(script)) if script.is_file() else "",
        details={title: text.clean(each.text) for title, each in answers.items() if each},
        links={path: title for path, title in LINKS.items() if (folder / path).is_file()},
        style=(PAGE / "grid.css").read_text(encoding="utf-8"),
    )
