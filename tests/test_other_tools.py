"""nox, pytest and Python. The examples are read from the docs, and run as they stand."""

import json
import subprocess
import sys

import junitparser
import pytest

from support import KERAS_2, OLD, ROOT, SAMPLES, code_blocks
from tfmatrix import api

PAGE = "docs/python.md"


@pytest.fixture
def project(here):
    here.write("lab.toml", 'backend = "local"\n' + code_blocks(PAGE, "toml")[0])
    here.scripts(train="import sys\nassert sys.version_info < (3, 8) or sys.argv[1] == '--batch=16'")
    return here


def shell(here, line):
    command = ["bash", "-c", f'PATH="$(dirname {sys.executable}):$PATH"; {line}']
    return subprocess.run(command, cwd=here.path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def test_the_nox_example(project):
    project.write("noxfile.py", code_blocks(PAGE, "python")[0])
    listed, one, everything = (shell(project, line) for line in code_blocks(PAGE, "sh")[0].splitlines())
    assert (listed.returncode, listed.stdout.count("lab(train-")) == (0, 4), listed.stdout
    assert (one.returncode, one.stdout.count("Running session")) == (0, 1), one.stdout
    assert (everything.returncode, "lab(train-tf2.15-cpu-batch:32): aborted" in everything.stdout) == (1, True)
    assert [len(api.load(folder).cells) for folder in sorted(project.path.glob("results/*"))] == [1, 4]


def test_a_matrix_that_cannot_be_planned_leaves_the_other_sessions_working(here):
    here.write(
        "noxfile.py",
        code_blocks(PAGE, "python")[0] + "import nox\n@nox.session(python=False)\ndef other(session): pass",
    )
    broken = shell(here, "nox -s lab")
    assert (shell(here, "nox -s other").returncode, broken.returncode, "Cannot read" in broken.stdout) == (0, 1, True)


def test_the_projects_own_noxfile_lists_the_bundled_matrix():
    listed = subprocess.check_output(
        [sys.executable, "-m", "nox", "-l", "--json", "-s", "cells"], cwd=ROOT, stderr=subprocess.DEVNULL
    )
    assert "cells(loss_explosion-tf:latest-cpu-steps:1000)" in [each["session"] for each in json.loads(listed)]


def test_the_pytest_example(project):
    everything, some, again = (shell(project, line) for line in code_blocks(PAGE, "sh")[1].splitlines())
    assert (everything.returncode, "1 failed, 3 passed" in everything.stdout) == (1, True), everything.stdout
    assert (some.returncode, "1 passed, 3 deselected" in some.stdout) == (0, True), some.stdout
    assert ("1 failed" in again.stdout, "passed" in again.stdout, "AssertionError" in again.stdout) == (
        True,
        False,
        True,
    )
    (suite,) = junitparser.JUnitXml.fromfile(project.path / "cells.xml")
    assert [case.name for case in suite if not case.is_passed] == ["train-tf2.15-cpu-batch:32"]


def test_pytest_keeps_errors_skips_known_failures_and_comparisons(here):
    here.scripts(
        lacks="import absent_module",
        declines="import tfmatrix_probe; tfmatrix_probe.decline('no')",
        known="raise SystemExit(1)",
        differs="import sys, tfmatrix_probe; tfmatrix_probe.step(sys.version_info[1])",
    )
    here.write(
        "a.matrix.toml",
        """
        scenarios = ["lacks.py", "declines.py", "known.py", "differs.py"]
        backend = "local"
        compare = true
        axes = { tensorflow = ["1.14", "2.15"], device = "cpu" }
        known = [{ scenario = "known" }]
        """,
    )
    assert shell(here, "pytest").returncode == pytest.ExitCode.NO_TESTS_COLLECTED
    ran = shell(here, "pytest -k 2.15 -o 'tfmatrix_files=*.matrix.toml'")
    assert "1 failed, 1 skipped, 4 deselected, 1 xfailed, 1 error" in ran.stdout, ran.stdout
    assert "MISMATCH" in ran.stdout


def test_the_plugin_loads_nothing_where_it_is_not_used(here):
    here.write("other.toml", "a = 1")
    here.scripts(
        test_a="import sys\ndef test(): assert [m for m in sys.modules if 'tfmatrix' in m or m == 'httpx'] == NAMES\nNAMES = ['tfmatrix', 'tfmatrix.pytest_plugin']"
    )
    ran = shell(here, "pytest")
    assert ran.returncode == 0, ran.stdout


def test_the_python_example(project):
    project.write(
        "example.py",
        code_blocks(PAGE, "python")[1]
        .replace('good="1.14", bad="2.15"', 'good="env.A=0", bad="env.A=1"')
        .replace('"device": "cpu"', '"device": "cpu", "tensorflow": "1.14"'),
    )
    project.scripts(train="import os, sys\nassert os.environ.get('A') != '1' and sys.argv[1:] != ['--batch=32']")
    ran = shell(project, "python example.py")
    assert (ran.returncode, ran.stdout.splitlines()[-1]) == (0, "found env.A 0 1"), ran.stdout
    assert ran.stdout.count("planned") == 4
    assert ran.stdout.count("exception") == 2


def test_the_api_gives_results_as_they_come_and_raises_on_wrong_input(here, capfd):
    seen, (script,) = [], here.scripts(a="raise SystemExit(1)")
    options = {"backend": "local", "timeout": 30.5}
    axes = {"tensorflow": [OLD, KERAS_2], "device": "cpu"}
    results = api.run(here.path / script, axes=axes, options=options, out=here.out, on_result=seen.append)
    assert (results.exit_status, sorted(seen, key=lambda cell: cell.id)) == (1, list(results.cells))
    assert (api.load(here.out).cells, capfd.readouterr().out) == (results.cells, "")
    assert api.load(SAMPLES / "format-1.zip").folder is None
    planned = api.plan("fit_hang", axes={"param": {"batch": range(1, 3)}, "device": "cpu"})
    assert [cell.axes["param.batch"] for cell in planned] == ["1", "2"]
    for wrong, words in ({"axes": {"tensorflow": 2.10}}, "quotes"), ({"options": {"repeet": 2}}, "Did you mean repeat"):
        with pytest.raises(api.UserError, match=words):
            api.plan("fit_hang", **wrong)


def test_the_reference_is_what_the_code_generates():
    generated = subprocess.check_output([sys.executable, ROOT / "docs/make_reference.py"], text=True)
    assert (ROOT / "docs/reference.md").read_text() == generated, "Run: ./dev nox -s reference"
