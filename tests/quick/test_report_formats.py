"""JUnit, Markdown and the data of the page, rendered from made-up runs."""

import json
import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

import grids
from grids import VISIBLE, result
from tfmatrix.model.attempt import Reading, Telemetry
from tfmatrix.report.files import explained, stored_grid, write_reports, write_run_reports
from tfmatrix.report.layout import Choice
from tfmatrix.report.markdown import render_markdown
from tfmatrix.report.plots import card_plots
from tfmatrix.report.run_details import RunDetails
from tfmatrix.store.run import Run

GITHUBS_LIMIT = 65_536


@pytest.fixture(scope="module")
def nasty(tmp_path_factory):
    run = Run(grids.store_nasty(tmp_path_factory.mktemp("nasty")))
    write_reports(explained(stored_grid(run), [run]), run, run.folder)
    return run.folder


def markdown_of(cells, folder, choice=Choice()):
    grid = explained(grids.grid(cells), [])
    return render_markdown(grid, RunDetails(Run(folder), grid.cells), choice)


def page_data(folder):
    page = (folder / "grid.html").read_text()
    element = re.search(r'id="data">(.*?)</script>', page)
    return json.loads(element[1])


def test_junit_counts_failures_and_errors_apart_and_skips_a_known_failure(nasty):
    root = ElementTree.parse(nasty / "junit.xml").getroot()
    assert root.get("tests") == "6"
    assert root.get("failures") == "2"
    assert root.get("errors") == "1"
    assert root.find(".//skipped").get("message").startswith("known nan")


def test_junit_names_each_case_once_and_gives_the_axes_as_properties(nasty):
    root = ElementTree.parse(nasty / "junit.xml").getroot()
    assert len({case.get("name") for case in root.iter("testcase")}) == 6
    assert {each.get("name") for each in root[0].iter("property")} == {"tensorflow", "env.A"}


def test_a_junit_failure_ends_with_the_end_of_the_log(nasty):
    failure = ElementTree.parse(nasty / "junit.xml").find(".//failure")
    assert VISIBLE in failure.text
    assert failure.text.endswith("the last line")


def test_markup_stays_text_in_markdown(nasty):
    tokens = MarkdownIt("commonmark").enable("table").parse((nasty / "grid.md").read_text())
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline}.isdisjoint({"link_open", "image", "code_inline"})
    assert {child.content for child in inline if child.type == "html_inline"} <= {"<br>"}
    assert any(VISIBLE in child.content for child in inline)
    assert "@you" not in "".join(child.content for child in inline)
    fences = [token for token in tokens if token.type == "fence"]
    assert fences[0].content.endswith("the last line\n")
    assert sum(token.type == "td_open" for token in tokens) == 9


def test_markdown_fits_github_keeps_the_failures_and_says_what_it_left_out(tmp_path):
    markdown = markdown_of(grids.five_thousand(), tmp_path)
    assert len(markdown.encode()) <= GITHUBS_LIMIT
    assert "Left out to fit" in markdown
    assert markdown.count("**HANG**") == 80


def test_markdown_fits_with_many_long_and_different_failures(tmp_path):
    cells = []
    for number in range(400):
        scenario = str(number) + "|" * 300
        value = "<" * 300 + str(number % 40)
        cells.append(result(scenario, {"env.A": value}, "exit", message="&" * 5000))
    markdown = markdown_of(cells, tmp_path, Choice(columns=("A",)))
    assert len(markdown.encode()) <= GITHUBS_LIMIT
    assert "more findings. See grid.html." in markdown


def test_a_log_cannot_end_the_pages_data(nasty):
    cells = page_data(nasty)
    assert len(cells) == 6
    assert VISIBLE in cells[0]["log"]


def test_the_page_sets_a_failure_beside_its_nearest_pass(tmp_path):
    write_run_reports(grids.recorded_run(tmp_path))
    passing, failing = page_data(tmp_path)
    assert "nearest" not in passing
    assert failing["nearest"] == {"name": "h5py=2.10.0", "difference": [["h5py", "2.10.0", "3.1.0"]], "locked": True}
    assert failing["rerun"] == f"tfmatrix rerun {tmp_path} --only new"
    (loss,) = failing["plots"]
    assert loss["mark"] == 2
    assert [line["name"] for line in loss["lines"]] == ["this cell", "h5py=2.10.0"]
    assert loss["lines"][0]["points"] == [[1, 0.1235]]


def test_only_what_a_card_reported_is_plotted():
    telemetry = Telemetry("H100", readings=(Reading(1, memory=2**30), Reading(2)))
    (plot,) = card_plots(telemetry)
    assert plot["title"] == "GPU memory, MB"
    assert plot["lines"][0]["points"] == [(1, 1024)]


def test_records_count_for_more_than_a_stale_grid(tmp_path):
    run = grids.recorded_run(tmp_path)
    grids.store(tmp_path, [result("stale", {}, None)])
    assert [cell.id for cell in stored_grid(run).cells] == ["old", "new"]
