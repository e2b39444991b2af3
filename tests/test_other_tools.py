"""nox, pytest and Python. The examples are read from the docs, and run as they stand."""

import json
import subprocess
import sys

import junitparser
import pytest

from support import KERAS_2, OLD, ROOT, code_blocks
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
    list_line, one_line, all_line = code_blocks(PAGE, "sh")[0].splitlines()

    listed = shell(project, list_line)
    assert listed.returncode == 0, listed.stdout
    assert listed.stdout.count("lab(train-") == 4

    one = shell(project, one_line)
    assert one.returncode == 0, one.stdout
    assert one.stdout.count("Running session") == 1

    everything = shell(project, all_line)
    assert everything.returncode == 1
    assert "lab(train-tf2.15-cpu-batch:32): aborted" in everything.stdout

    first_run, second_run = sorted(project.path.glob("results/*"))
    assert len(api.load(first_run).cells) == 1
    assert len(api.load(second_run).cells) == 4


def test_a_matrix_that_cannot_be_planned_leaves_the_other_sessions_working(here):
    other_session = "import nox\n@nox.session(python=False)\ndef other(session): pass"
    here.write("noxfile.py", code_blocks(PAGE, "python")[0] + other_session)
    broken = shell(here, "nox -s lab")
    assert broken.returncode == 1
    assert "Cannot read" in broken.stdout
    assert shell(here, "nox -s other").returncode == 0


def test_the_projects_own_noxfile_lists_the_bundled_matrix():
    command = [sys.executable, "-m", "nox", "-l", "--json", "-s", "cells"]
    listed = subprocess.check_output(command, cwd=ROOT, stderr=subprocess.DEVNULL)
    sessions = [each["session"] for each in json.loads(listed)]
    assert "cells(loss_explosion-tf:latest-cpu-steps:1000)" in sessions


def test_the_pytest_example(project):
    all_line, some_line, again_line = code_blocks(PAGE, "sh")[1].splitlines()

    everything = shell(project, all_line)
    assert everything.returncode == 1, everything.stdout
    assert "1 failed, 3 passed" in everything.stdout

    some = shell(project, some_line)
    assert some.returncode == 0, some.stdout
    assert "1 passed, 3 deselected" in some.stdout

    again = shell(project, again_line)
    assert "1 failed" in again.stdout
    assert "passed" not in again.stdout
    assert "AssertionError" in again.stdout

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


def test_the_python_example(project):
    example = code_blocks(PAGE, "python")[1]
    example = example.replace('good="1.14", bad="2.15"', 'good="env.A=0", bad="env.A=1"')
    example = example.replace('"device": "cpu"', '"device": "cpu", "tensorflow": "1.14"')
    project.write("example.py", example)
    project.scripts(train="import os, sys\nassert os.environ.get('A') != '1' and sys.argv[1:] != ['--batch=32']")
    ran = shell(project, "python example.py")
    assert ran.returncode == 0, ran.stdout
    assert ran.stdout.splitlines()[-2:] == ["found env.A 0 1", "None ()"]
    assert ran.stdout.count("planned") == 4
    assert ran.stdout.count("exception") == 2


def test_the_api_gives_results_as_they_come_and_prints_nothing(here, capfd):
    script = here.write("a.py", "raise SystemExit(1)")
    options = {"backend": "local", "timeout": 30.5}
    axes = {"tensorflow": [OLD, KERAS_2], "device": "cpu"}
    seen = []
    results = api.run(here.path / script, axes=axes, options=options, out=here.out, on_result=seen.append)
    assert results.exit_status == 1
    assert sorted(seen, key=lambda cell: cell.id) == list(results.cells)
    assert api.load(here.out).cells == results.cells
    assert capfd.readouterr().out == ""


def test_the_api_plans_an_axis_from_any_collection():
    planned = api.plan("fit_hang", axes={"param": {"batch": range(1, 3)}, "device": "cpu"})
    assert [cell.axes["param.batch"] for cell in planned] == ["1", "2"]
