"""Each kind of command that a report prints is run as it stands, and gives the verdict that it stood beside."""

import json
import re
import shlex
import zipfile

import pytest

from support import OLD, Folder, verdict

SCRIPT = """
    import os, sys, six, toml
    assert sys.argv[1:] == ["a b"] and open("data/rows").read() == "rows" and os.path.exists("made")
    shift = six.__version__ > '1.13.0'
    for step in range(1, 8):
        print("cost", 1 / step + shift)
"""


def follow(here, command, *more):
    _, verb, *words = shlex.split(command)
    return here.tfmatrix(verb, "--json", *more, *words)


def verdicts_by(key, ran):
    return {cell["axes"][key]: verdict(cell) for cell in ran.cells}


def page_commands(page):
    return re.findall(r'"rerun":"(tfmatrix rerun [^"]*)"', page)


@pytest.fixture(scope="module")
def reporter(tmp_path_factory):
    """A mismatch that needs nearly every option to show, with two axes that moved together."""
    here = Folder(tmp_path_factory.mktemp("reporter"))
    here.write("disk/rows", "rows")
    here.write("needs.txt", "toml\n")
    here.write("fit.py", SCRIPT)
    here.write(
        "lab.toml",
        """
        scenarios = ["fit.py"]
        [[include]]
        with.six = "1.13.0"
        env.A = "0"
        [[include]]
        with.six = "1.14.0"
        env.A = "1"
        """,
    )
    options = ["--compare", "--loss", r"cost (\S+)", "-r", "needs.txt", "--setup", "touch made", "--data", "disk:data"]
    here.ran = here.run("lab.toml", *options, "--only", "env.A=*", "--", "a b", tf=OLD)
    here.first = here.out
    assert verdicts_by("six", here.ran) == {"1.13.0": "pass", "1.14.0": "mismatch"}
    return here


def test_the_command_that_separates_two_axes(reporter):
    (explanation,) = reporter.ran.json["explanations"]
    separated = follow(reporter, explanation["separate"])
    assert len(separated.cells) == 4
    (explanation,) = separated.json["explanations"]
    assert explanation["when"] == [{"six": ["1.14.0"]}]


def test_the_pages_command_for_a_mismatch(reporter):
    _, of_the_mismatch = page_commands((reporter.first / "grid.html").read_text())
    assert verdicts_by("six", follow(reporter, of_the_mismatch)) == {"1.13.0": "pass", "1.14.0": "mismatch"}


def test_a_bundles_commands_for_a_bisected_mismatch_whose_good_end_is_the_newer(here):
    here.write("fit.py", "import six\nfor step in range(1, 8): print('cost', 1 / step + (six.__version__ < '1.14.0'))")
    ends = ["--good", "six=1.14", "--bad", "six=1.12"]
    answer = here.run("fit.py", *ends, "--compare", "--loss", r"cost (\S+)", verb="bisect", tf=OLD).json
    assert (answer["good"], answer["bad"]) == ("1.14.0", "1.13.0")
    assert follow(here, answer["command"]).json["culprits"] == answer["culprits"]

    here.tfmatrix("bundle", here.out, "--out", "report.zip")
    with zipfile.ZipFile(here.path / "report.zip") as bundle:
        issue = bundle.read("issue.md").decode()
        stored = json.loads(bundle.read("grid.json"))
    (here.path / "fit.py").unlink()

    before = {cell["axes"]["six"]: verdict(cell) for cell in stored["cells"]}
    assert before == {"1.12.0": "mismatch", "1.13.0": "mismatch", "1.14.0": "pass"}
    rerun = re.search(r"tfmatrix rerun .*--failed", issue)[0]
    assert verdicts_by("six", follow(here, rerun, "--backend", "local")) == before
    repeat = re.search(r"Repeat: (.*)", issue)[1]
    assert follow(here, repeat, "--backend", "local").json["culprits"] == answer["culprits"]
    on_a_nightly = re.search(r"tfmatrix run report.zip .*", issue)[0]
    on_a_release = follow(here, on_a_nightly.replace("nightly", OLD), "--backend", "local")
    assert verdicts_by("six", on_a_release) == {"1.12.0": "mismatch", "1.14.0": "pass"}


def test_a_reference_whose_second_run_fails_confirms_nothing(here):
    script = """
        import os, tempfile
        if os.environ["A"] == "0":
            tempfile.mkstemp(dir="state")
            assert len(os.listdir("state")) == 1
        print("cost", os.environ["A"])
    """
    (here.path / "state").mkdir()
    flags = ["--env", "A=0,1", "--compare", "--loss", r"cost (\S+)", "--data", "state:rw"]
    ran = here.run(*here.scripts(fit=script), *flags, tf=OLD)
    assert verdicts_by("env.A", ran) == {"0": "pass", "1": "error not-checked"}
    assert "second run" in ran.cells[1]["message"]


def test_a_rerun_that_raises_another_exception_is_not_called_the_same(here):
    here.write("state/divisor", "0")
    here.run(*here.scripts(a="divisor = open('state/divisor').read()\n1 / int(divisor)"), "--data", "state", tf=OLD)
    assert "Every verdict is the same." in here.tfmatrix("rerun", here.out).out
    (here.path / "state/divisor").unlink()
    assert "EXCEPTION (another)" in here.tfmatrix("rerun", here.out).out
