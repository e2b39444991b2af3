"""JUnit, Markdown and the page, the last in a real Chromium."""

import dataclasses
import json
import shutil
from xml.etree import ElementTree

import pytest
import xmlschema
from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright

from grids import result, results, store
from support import lacking

NASTY = "<img src=x onerror=alert(1)></script> | `a` ``` **b** [c](http://d) @you #1 \x1b[31m\x00\x08 & \"'"
VISIBLE = "<img src=x onerror=alert(1)></script> | `a` ``` **b** [c](http://d)"


@pytest.fixture
def nasty(here):
    cells = results(
        NASTY, {"tensorflow": ["2.15.1", "2.16.1"], "env.A": [NASTY, "plain"]}, lambda each: each["env.A"] == NASTY
    )
    cells = [dataclasses.replace(cell, message=NASTY, notes=(NASTY,), folder="cells/a/1") for cell in cells]
    cells += [
        dataclasses.replace(result("other", {"tensorflow": "2.15.1"}, "nan"), known=True),
        dataclasses.replace(result("other", {"tensorflow": "2.16.1"}, "build"), status="error"),
    ]
    here.write("run/cells/a/1/output.log", f"first line\n```\n{NASTY}\nthe last line")
    assert here.tfmatrix("report", store(here.path / "run", cells)).code == 1
    return here.path / "run"


@pytest.fixture
def large(here):
    axes = {
        "tensorflow": [f"2.{n}.0" for n in range(10)],
        "param.a": list(map(str, range(25))),
        "param.b": list(map(str, range(20))),
    }
    cells = results("wide é", axes, lambda each: each["param.a"] == "24" and each["tensorflow"] > "2.6")
    assert here.tfmatrix("report", store(here.path / "run", cells)).code == 1
    return here.path / "run"


def test_junit_is_valid(nasty, facts):
    xmlschema.validate(nasty / "junit.xml", facts / "junit-10.xsd")


def test_junit_has_properties_counts_and_the_end_of_the_log(nasty):
    root = ElementTree.parse(nasty / "junit.xml").getroot()
    assert [root.get(name) for name in ("tests", "failures", "errors")] == ["6", "2", "1"]
    assert len({(case.get("classname"), case.get("name")) for case in root.iter("testcase")}) == 6
    assert {each.get("name") for each in root[0].iter("property")} == {"tensorflow", "env.A"}
    assert VISIBLE in next(root.iter("failure")).text
    assert next(root.iter("failure")).text.endswith("the last line")
    assert next(root.iter("skipped")).get("message").startswith("known nan")


def test_markup_stays_text_in_markdown(nasty):
    tokens = MarkdownIt("commonmark").enable("table").parse((nasty / "grid.md").read_text())
    inline = [child for token in tokens for child in token.children or ()]
    assert not {"link_open", "image", "code_inline"} & {child.type for child in inline}
    assert {child.content for child in inline if child.type == "html_inline"} <= {"<br>"}
    assert any(VISIBLE in child.content for child in inline)
    assert "@you" not in "".join(child.content for child in inline)
    assert next(token for token in tokens if token.type == "fence").content.endswith("the last line\n")
    assert sum(token.type == "td_open" for token in tokens) == 9


def test_markdown_fits_github_says_what_it_left_out_and_goes_to_the_step_summary(here, large):
    markdown = (large / "grid.md").read_text()
    assert len(markdown.encode()) <= 65_536
    assert "Left out to fit" in markdown
    assert markdown.count("**HANG**") == 80
    here.write("summary", "before\n")
    here.tfmatrix("report", large, env={"GITHUB_STEP_SUMMARY": str(here.path / "summary")})
    assert (here.path / "summary").read_text() == "before\n" + markdown


def test_markdown_fits_with_many_long_and_different_failures(here):
    cells = [
        result(f"{n}{'|' * 300}", {"env.A": "<" * 300 + str(n % 40)}, "exit", message="&" * 5000) for n in range(400)
    ]
    here.tfmatrix("report", store(here.path / "run", cells), "--columns", "A")
    assert len((here.path / "run/grid.md").read_bytes()) <= 65_536


def test_merging_days_keeps_both_results_and_rows_can_be_chosen(here):
    days = [
        store(here.path / day, results("a", {"tensorflow": ["2.9.0"]}, lambda _, day=day: day == "tuesday"))
        for day in ("monday", "tuesday")
    ]
    ran = here.tfmatrix("report", *days, "--out", "both", "--rows", "run", "--json")
    assert [(cell["axes"]["run"], cell["status"]) for cell in ran.cells] == [("monday", "pass"), ("tuesday", "fail")]
    assert len({cell["id"] for cell in ran.cells}) == 2
    assert "| run=tuesday | **HANG** |" in (here.path / "both/grid.md").read_text()
    assert "Did you mean tensorflow?" in here.tfmatrix("report", *days, "--rows", "tensorflw").err


@pytest.mark.parametrize(
    ("text", "words"), [("{", "damaged"), ('{"format": 2}', "Upgrade tfmatrix"), (None, "not a run's folder")]
)
def test_results_that_cannot_be_read(here, text, words):
    here.write("run/grid.json" if text else "run/other", text or "")
    ran = here.tfmatrix("report", "run")
    assert (ran.code, words in ran.err) == (2, True)


@pytest.fixture
def page():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        lacking("This test needs Chromium.")
    troubles = []
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=program, args=["--no-sandbox"]).new_page()
        tab.set_default_timeout(120_000)
        tab.on("console", lambda message: troubles.append(message.text))
        tab.on("pageerror", troubles.append)
        tab.on("dialog", lambda dialog: (troubles.append("a script ran"), dialog.dismiss()))
        tab.on("request", lambda request: request.url.endswith("grid.html") or troubles.append(request.url))
        yield tab
    assert troubles == []


def shown(page):
    return page.locator("#grid button:not([hidden])").count()


def test_the_page_opens_a_cell_by_keyboard_and_markup_stays_text(page, nasty):
    page.goto((nasty / "grid.html").as_uri())
    page.locator("#filters select").last.focus()
    for key in "Tab", "ArrowRight", "Enter":
        page.keyboard.press(key)
    opened = page.locator("dialog").inner_text()
    assert all(words in opened for words in ("HANG", "tensorflow=2.16.1", VISIBLE, "the last line", "tfmatrix rerun"))
    assert page.locator("img").count() == 0
    page.keyboard.press("Escape")
    assert not page.locator("dialog").is_visible()
    page.select_option("select[data-axis='env.A']", "0")
    assert shown(page) == 2
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light


def test_the_page_filters_5000_cells(page, large):
    page.goto((large / "grid.html").as_uri())
    assert shown(page) == 5000
    page.select_option("#status", "trouble")
    assert (shown(page), page.locator("#grid tbody tr:not([hidden])").count()) == (80, 20)
    page.fill("#search", "b=7 2.9.0")
    assert page.locator("#count").inner_text() == "1 of 5000 cells"


def test_a_real_cell_opens_to_its_plots_and_the_difference_of_its_lock(page, here):
    script = "import six, tfmatrix_probe as p\nfor n in range(100): p.step(3.0 if n > 60 and six.__version__ > '1.15' else 0.2)"
    here.run(*here.scripts(a=script), "--with", "six=1.14,1.16", tf="1.14.0")
    page.goto((here.out / "grid.html").as_uri())
    page.click("#grid button.fail")
    assert page.locator("dialog figure").first.locator("polyline").count() == 2
    assert page.locator("dialog table td").all_inner_texts() == ["six", "1.14.0", "1.16.0"]
    assert json.loads((here.out / "grid.json").read_text())["explanations"][0]["text"] == "a diverges with six 1.16.0."
