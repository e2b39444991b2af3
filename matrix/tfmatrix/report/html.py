"""`grid.html`: one file that needs no network. The table is plain HTML, and a script opens its cells."""

import base64
import functools
import hashlib
from typing import Any

import jinja2
import msgspec

from tfmatrix.model.attempt import Attempt
from tfmatrix.model.grid import Grid, Result
from tfmatrix.report import text
from tfmatrix.report.commands import rerun_command
from tfmatrix.report.evidence import RunDetails
from tfmatrix.report.layout import Choice, lay_out
from tfmatrix.util import units
from tfmatrix.util.resources import PACKAGE

PAGE = PACKAGE / "report/page"
MOST_IN_DETAIL = 400
"""Cells whose logs, stacks and plots are embedded, those that did not pass first. The rest name their folder."""
EMBEDDED_BYTES = 6 * 2**20
SIGNS = {"pass": "\u2713", "fail": "\u2715", "flaky": "~", "error": "!", "skip": "\u2013"}
MOST_FILTER_VALUES = 60


@functools.cache
def template(name: str) -> jinja2.Template:
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(PAGE), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    pages.filters["line"] = text.one_line
    return pages.get_template(name)


def render_html(grid: Grid, evidence: RunDetails, choice: Choice, preface: str = "") -> str:
    ranked = sorted(grid.cells, key=lambda result: (result.status == "skip", result.status == "pass", result.known))
    detailed = {result.id for result in ranked[:MOST_IN_DETAIL]}
    share = min(60_000, EMBEDDED_BYTES // max(1, len(detailed)))
    cells = [_summary(r, evidence) | (_detail(r, evidence, share) if r.id in detailed else {}) for r in grid.cells]
    values: dict[str, dict[str, None]] = {}
    for cell in cells:
        for key, value in ({"scenario": cell["scenario"]} | cell["axes"]).items():
            values.setdefault(key, {})[value] = None
    script = (PAGE / "grid.js").read_text(encoding="utf-8")
    return template("grid.html.j2").render(
        grid=grid,
        layout=lay_out(grid.cells, choice),
        numbers={result.id: number for number, result in enumerate(grid.cells)},
        word=text.word,
        signs=SIGNS,
        summary=text.grid_summary(grid),
        settings=text.settings,
        preface=text.clean(preface),
        hosts=[text.host_line(host) for host in grid.hosts],
        filters={key: list(found) for key, found in values.items() if 1 < len(found) <= MOST_FILTER_VALUES},
        data=msgspec.json.encode(cells).decode().replace("<", "\\u003c"),
        style=(PAGE / "grid.css").read_text(encoding="utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _summary(result: Result, evidence: RunDetails) -> dict[str, Any]:
    how = ", from a warm start" if result.warm else f", on {result.node}" if result.node else ""
    attempts = units.plural(result.attempts, "attempt")
    facts = f"{attempts} in {result.seconds:.1f} s on the {result.backend or 'unknown'} backend{how}."
    return {
        "scenario": text.one_line(result.scenario),
        "axes": {text.one_line(key): text.one_line(value) for key, value in result.axes.items()},
        "status": "known" if result.known else result.status,
        "word": text.one_line(text.word(result)),
        "story": [text.clean(line) for line in text.story(result)],
        "notes": [text.clean(note) for note in result.notes],
        "facts": text.one_line(facts) if result.attempts else "",
        "folder": text.one_line(result.folder),
        "rerun": "" if result.status == "skip" else text.one_line(rerun_command(result, evidence.source)),
    }


def _detail(result: Result, evidence: RunDetails, share: int) -> dict[str, Any]:
    is_pass = result.status == "pass"
    detail: dict[str, Any] = {
        "log": text.clean(result.detail[-share:] or evidence.log(result, share // (8 if is_pass else 2))),
        "stacks": "" if is_pass else text.clean(evidence.stacks(result, share // 2)),
        "libraries": [text.one_line(path) for path in result.cuda_libraries],
        "measures": {text.one_line(name): value for name, value in result.measures.items()},
    }
    if attempt := evidence.attempt(result):
        reference = evidence.reference(result)
        detail["plots"] = _plots(result, attempt, reference, evidence.attempt(reference) if reference else None)
    if not is_pass and (nearest := evidence.nearest_pass(result)):
        difference = [list(map(text.one_line, row)) for row in evidence.lock_difference(result, nearest)]
        detail["nearest"] = {
            "name": _differing(nearest, result),
            "difference": difference,
            "locked": bool(evidence.lock(result) and evidence.lock(nearest)),
        }
    return detail


def _differing(other: Result, result: Result) -> str:
    return text.one_line(text.settings({k: v for k, v in other.axes.items() if result.axes.get(k) != v}) or other.id)


def _plots(result: Result, attempt: Attempt, reference: Result | None, theirs: Attempt | None) -> list[dict[str, Any]]:
    plots = []
    titles = {"loss": ("Loss", 1), "step_seconds": ("Step time, ms", 1000), "memory": ("Memory, MB", 2**-20)}
    for name, (title, scale) in titles.items():
        sources = [("this cell", attempt), *([(_differing(reference, result), theirs)] if reference and theirs else [])]
        lines = [
            {"name": label, "points": [[x, float(f"{y * scale:.4g}")] for x, y in source.curves[name]]}
            for label, source in sources
            if name in source.curves and name in attempt.curves
        ]
        if lines:
            plots.append({"title": title, "x": "step", "lines": lines, "mark": result.step})
    readings = attempt.telemetry.readings if attempt.telemetry else ()
    for title, points in {
        "GPU use, %": [[r.seconds, r.utilisation] for r in readings if r.utilisation is not None],
        "GPU memory, MB": [[r.seconds, r.memory // 2**20] for r in readings if r.memory is not None],
        "GPU temperature, \u00b0C": [[r.seconds, r.temperature] for r in readings if r.temperature is not None],
    }.items():
        if points:
            plots.append({"title": title, "x": "second", "lines": [{"name": "this cell", "points": points}]})
    return plots
