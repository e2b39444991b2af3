"""`grid.html`: one file that needs no network. The table is plain HTML, and a script opens its cells."""

import base64
import functools
import hashlib
from collections import defaultdict
from collections.abc import Sequence

import jinja2
import msgspec

from tfmatrix.model.grid import Grid
from tfmatrix.report import text
from tfmatrix.report.html_cells import CellData, cell_data
from tfmatrix.report.layer_bars import bars_of
from tfmatrix.report.layout import Choice, lay_out
from tfmatrix.report.run_details import RunDetails
from tfmatrix.util.resources import PACKAGE

PAGE = PACKAGE / "report/page"
SIGNS = {"pass": "\u2713", "fail": "\u2715", "flaky": "~", "error": "!", "skip": "\u2013"}
MOST_FILTER_VALUES = 60


@functools.cache
def template(name: str) -> jinja2.Template:
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(PAGE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    pages.filters["line"] = text.one_line
    return pages.get_template(name)


def render_html(grid: Grid, details: RunDetails, choice: Choice, preface: str = "") -> str:
    cells = cell_data(grid.cells, details)
    style = (PAGE / "grid.css").read_text(encoding="utf-8")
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
        layers=bars_of(details.layers),
        hosts=[text.host_line(host) for host in grid.hosts],
        filters=_filters(cells),
        data=_json_for_a_script_element(cells),
        style=style,
        script=script,
        script_hash=_policy_hash(script),
    )


def _filters(cells: Sequence[CellData]) -> dict[str, list[str]]:
    """The axes that get a menu, each with its values in the order in which they first appear."""
    values_by_axis = defaultdict(list)
    for cell in cells:
        axes = {"scenario": cell["scenario"]} | cell["axes"]
        for key, value in axes.items():
            values_by_axis[key].append(value)
    filters = {}
    for key, values in values_by_axis.items():
        distinct = list(dict.fromkeys(values))
        if 1 < len(distinct) <= MOST_FILTER_VALUES:
            filters[key] = distinct
    return filters


def _json_for_a_script_element(value: object) -> str:
    """It holds no `<`, so a log that says `</script>` cannot end the element."""
    document = msgspec.json.encode(value).decode()
    return document.replace("<", "\\u003c")


def _policy_hash(script: str) -> str:
    """The page's Content-Security-Policy lets only the script with this hash run."""
    digest = hashlib.sha256(script.encode()).digest()
    return base64.b64encode(digest).decode()
