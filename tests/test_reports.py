"""The `report` command, and its page in a real Chromium."""

import pytest
import xmlschema

from grids import VISIBLE, five_thousand, result, store, store_nasty


@pytest.fixture
def nasty(here):
    run = store_nasty(here.path / "run")
    assert here.tfmatrix("report", run).code == 1
    return run


@pytest.fixture
def large(here):
    run = store(here.path / "run", five_thousand())
    assert here.tfmatrix("report", run).code == 1
    return run


def test_junit_is_valid(nasty, facts):
    xmlschema.validate(nasty / "junit.xml", facts / "junit-10.xsd")


def test_markdown_is_added_to_the_step_summary(here):
    run = store_nasty(here.path / "run")
    summary = here.path / here.write("summary", "before\n")
    here.tfmatrix("report", run, env={"GITHUB_STEP_SUMMARY": str(summary)})
    assert summary.read_text() == "before\n" + (run / "grid.md").read_text()


def test_merging_days_keeps_both_results_and_rows_and_columns_can_be_chosen(here):
    monday = store(here.path / "monday", [result("a", {"tensorflow": "2.9.0"}, None)])
    tuesday = store(here.path / "tuesday", [result("a", {"tensorflow": "2.9.0"}, "hang")])
    ran = here.tfmatrix("report", monday, tuesday, "--out", "both", "--rows", "run", "--json")
    assert ran.code == 1
    assert {cell["axes"]["run"]: cell["status"] for cell in ran.cells} == {"monday": "pass", "tuesday": "fail"}
    (explanation,) = ran.json["explanations"]
    assert explanation["when"] == [{"run": ["tuesday"]}]
    assert "| run=tuesday | **HANG** |" in (here.path / "both/grid.md").read_text()

    mistyped = here.tfmatrix("report", monday, tuesday, "--columns", "tensorflw")
    assert "Did you mean tensorflow?" in mistyped.err


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("grid.json", "{", "damaged"),
        ("grid.json", '{"format": 2}', "Upgrade tfmatrix"),
        ("other", "", "not a run's folder"),
    ],
)
def test_results_that_cannot_be_read(here, name, text, complaint):
    here.write(f"run/{name}", text)
    ran = here.tfmatrix("report", "run")
    assert ran.code == 2
    assert complaint in ran.err


def shown(page):
    return page.locator("#grid button:not([hidden])").count()


def test_the_page_opens_a_cell_by_keyboard_and_markup_stays_text(page, nasty):
    page.goto((nasty / "grid.html").as_uri())
    page.locator("#filters select").last.focus()
    for key in "Tab", "ArrowRight", "Enter":
        page.keyboard.press(key)
    opened = page.locator("dialog").inner_text()
    for words in ("HANG", "tensorflow=2.16.1", VISIBLE, "the last line", "tfmatrix rerun"):
        assert words in opened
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
    assert shown(page) == 80
    assert page.locator("#grid tbody tr:not([hidden])").count() == 20
    page.fill("#search", "b=7 2.9.0")
    assert page.locator("#count").inner_text() == "1 of 5000 cells"


def test_a_real_cell_opens_to_its_plots_and_the_difference_of_its_lock(page, here):
    script = """
        import six, tfmatrix_probe
        for step in range(100):
            diverges = step > 60 and six.__version__ > "1.15"
            tfmatrix_probe.step(3.0 if diverges else 0.2)
    """
    ran = here.run(*here.scripts(a=script), "--with", "six=1.14,1.16", tf="1.14.0")
    assert ran.json["explanations"][0]["text"] == "a diverges with six 1.16.0."
    page.goto((here.out / "grid.html").as_uri())
    page.click("#grid button.fail")
    assert page.locator("dialog figure").first.locator("polyline").count() == 2
    assert page.locator("dialog table td").all_inner_texts() == ["six", "1.14.0", "1.16.0"]
