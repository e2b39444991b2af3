"""Real bisections. Small packages keep them quick: their environments share TensorFlow's files."""

import json
import shlex
import subprocess

import pytest

from support import COMMAND, KERAS_2, OLD, SAMPLES, wait_until

SIX = "import os, six\nsix = tuple(map(int, six.__version__.split('.')))[:2]\n"


def bisect(here, script, *flags, tf=OLD):
    return here.run(here.write("repro.py", SIX + script), *flags, verb="bisect", tf=tf)


def pair(answer):
    return answer["outcome"], answer["axis"], answer["good"], answer["bad"]


def test_a_killed_bisection_resumes_without_repeating_a_probe(here):
    (here.path / "state").mkdir()
    here.write("repro.py", SIX + "import tempfile; tempfile.mkstemp(dir='state'); assert six < (1, 14)")
    flags = ["bisect", "repro.py", "--good", "six=1.12", "--bad", "six=1.15", "--tf", OLD, "--backend", "local"]
    flags += ["--data", "state:rw", "--out", "out", "--json"]
    with subprocess.Popen([*COMMAND, *flags], cwd=here.path) as killed:
        wait_until(lambda: len(list(here.path.glob("out/cells/*/*/record.json"))) >= 3)
        killed.kill()
    finished = {path: path.read_bytes() for path in here.path.glob("out/cells/*/*/record.json")}
    ran = here.tfmatrix(*flags, "--resume")
    assert (ran.code, pair(ran.json)) == (0, ("found", "six", "1.13.0", "1.14.0"))
    assert all(path.read_bytes() == record for path, record in finished.items())
    assert len(list(here.path.glob("state/*"))) <= ran.json["attempts"] + 1
    assert ran.json["command"].startswith("tfmatrix bisect repro.py --good six=1.12 --bad six=1.15")
    assert "--resume" not in ran.json["command"]
    assert len(json.loads((here.path / "out/grid.json").read_text())["cells"]) == ran.json["probes"]
    assert here.tfmatrix("bundle", "out", "--out", "b.zip").code == 0


def test_a_fix_and_striding_back(here):
    fixed = bisect(here, "assert six >= (1, 14)", "--good", "six=1.15", "--bad", "six=1.12").json
    assert pair(fixed) == ("found", "six", "1.14.0", "1.13.0")
    assert "is fixed in six 1.14.0" in fixed["text"]
    assert pair(bisect(here, "assert six < (1, 14)", "--bad", "six=1.15").json) == ("found", "six", "1.13.0", "1.14.0")


def test_a_failure_that_changes_form(here):
    script = "if six == (1, 13): raise KeyError\nassert six < (1, 13)"
    answer = bisect(here, script, "--good", "six=1.12", "--bad", "six=1.15").json
    assert (*pair(answer), answer["untested"], answer["first_failure"]) == (
        "range",
        "six",
        "1.12.0",
        "1.14.0",
        ["1.13.0"],
        "1.13.0",
    )
    assert bisect(here, script, "--good", "six=1.12", "--bad", "six=1.15", "--any-failure").json["bad"] == "1.13.0"


def test_ends_that_both_pass_suggest_a_scan_that_works(here):
    ran = bisect(here, "assert six != (1, 13)", "--good", "six=1.12", "--bad", "six=1.15")
    assert (ran.code, ran.json["outcome"]) == (3, "inconclusive")
    scan = here.tfmatrix(*shlex.split(ran.json["suggestion"])[1:], "--json")
    assert [cell["axes"]["six"] for cell in scan.cells if cell["status"] == "fail"] == ["1.13.0"]


def test_swapped_ends_are_recognised(here):
    assert "swapped" in bisect(here, "assert six < (1, 14)", "--good", "six=1.15", "--bad", "six=1.12").json["text"]


def test_the_settings_that_matter_among_several(here):
    script = "assert not (six >= (1, 14) and os.environ['A'] == '1')"
    ends = ["--good", "six=1.12", "env.A=0", "env.B=0", "--bad", "six=1.15", "env.A=1", "env.B=1"]
    culprits = bisect(here, script, *ends).json["culprits"]
    assert [(each["axis"], each["good"], each["bad"]) for each in culprits] == [
        ("six", "1.13.0", "1.14.0"),
        ("env.A", "0", "1"),
    ]


def test_two_dates_blame_the_package_that_moved(here):
    ends = ["--good", "as_of=2020-01-14", "--bad", "as_of=2020-01-16"]
    answer = bisect(here, "assert six < (1, 14)", *ends).json
    assert pair(answer) == ("found", "as_of", "2020-01-14", "2020-01-15")
    assert [(each["axis"], each["good"], each["bad"]) for each in answer["culprits"]] == [("six", "1.13.0", "1.14.0")]


def test_a_tensorflow_that_does_not_import_is_the_failure_to_follow(here):
    ends = ["--good", "protobuf=3.20.3", "--bad", "protobuf=4.21.1"]
    answer = here.run(SAMPLES / "small_fit.py", *ends, verb="bisect", tf=OLD).json
    assert (*pair(answer), answer["yanked"]) == ("found", "protobuf", "3.20.3", "4.21.1", ["4.21.0"])


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--good 2.8 --bad 2.8", "the same settings"),
        ("--good 2.8..2.9 --bad 2.15", "is a range"),
        ("--good 2.8 --bad 2.99", "no release 2.99"),
        ("--good 2.8 --bad 2.15 --python 3.11", "no wheel for Python 3.11"),
        (f"--good 2.8 --bad {KERAS_2} --env A=0,1", "--env A=0"),
        ("--bad env.A=1", "--good"),
    ],
)
def test_bad_input(here, flags, words):
    ran = here.tfmatrix("bisect", "gemm_launch", *flags.split())
    assert (ran.code, words in ran.err) == (2, True), ran.err
