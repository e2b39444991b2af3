"""Real bisections. Small packages keep them quick: their environments share TensorFlow's files."""

import json
import shlex
import subprocess

import pytest

from support import COMMAND, KERAS_2, OLD, SAMPLES, wait_until

SIX = "import os, six\nsix = tuple(map(int, six.__version__.split('.')))[:2]\n"
OLD_TO_NEW = ["--good", "six=1.12", "--bad", "six=1.15"]
NEW_TO_OLD = ["--good", "six=1.15", "--bad", "six=1.12"]
SIX_1_14 = {"axis": "six", "good": "1.13.0", "bad": "1.14.0"}


def bisect(here, script, *flags):
    return here.run(here.write("repro.py", SIX + script), *flags, verb="bisect", tf=OLD)


def boundary(found):
    """Where an answer, or one of its culprits, puts the change."""
    return {key: found[key] for key in ("axis", "good", "bad")}


def culprits(answer):
    return [boundary(culprit) for culprit in answer["culprits"]]


def test_two_files_end_on_the_package_at_fault(here):
    here.write("works.txt", f"tensorflow=={OLD}\nsix==1.13.0\npywin32==305")
    here.write("fails.yml", f"dependencies: [python=3.7, tensorflow={OLD}, six=1.14.0, toml=0.10.0]")
    script = here.write("repro.py", SIX + "assert six < (1, 14)")
    answer = here.run(script, "--good", "works.txt", "--bad", "fails.yml", verb="bisect", tf=None).json
    assert culprits(answer) == [SIX_1_14]
    assert answer["warnings"] == []
    assert "works.txt: pywin32==305 is left out" in answer["text"]
    assert answer["command"] == "tfmatrix bisect repro.py --good works.txt --bad fails.yml --backend local"


def test_a_killed_bisection_resumes_without_repeating_a_probe(here):
    def records():
        return list(here.path.glob("out/cells/*/*/record.json"))

    (here.path / "state").mkdir()
    here.write("repro.py", SIX + "import tempfile; tempfile.mkstemp(dir='state'); assert six < (1, 14)")
    flags = ["bisect", "repro.py", *OLD_TO_NEW, "--tf", OLD, "--backend", "local"]
    flags += ["--data", "state:rw", "--out", "out", "--json"]
    with subprocess.Popen([*COMMAND, *flags], cwd=here.path) as killed:
        wait_until(lambda: len(records()) >= 3)
        killed.kill()
    finished = {path: path.read_bytes() for path in records()}

    ran = here.tfmatrix(*flags, "--resume")
    answer = ran.json
    assert ran.code == 0
    assert answer["outcome"] == "found"
    assert boundary(answer) == SIX_1_14
    for path, record in finished.items():
        assert path.read_bytes() == record
    # Only the attempt that was killed may have started without being counted.
    starts = list(here.path.glob("state/*"))
    assert len(starts) <= answer["attempts"] + 1
    assert answer["command"].startswith("tfmatrix bisect repro.py --good six=1.12.0 --bad six=1.15.0")
    assert "--resume" not in answer["command"]
    grid = json.loads((here.path / "out/grid.json").read_text())
    assert len(grid["cells"]) == answer["probes"]
    assert here.tfmatrix("bundle", "out", "--out", "b.zip").code == 0


def test_a_fix(here):
    answer = bisect(here, "assert six >= (1, 14)", *NEW_TO_OLD).json
    assert answer["outcome"] == "found"
    assert boundary(answer) == {"axis": "six", "good": "1.14.0", "bad": "1.13.0"}
    assert "is fixed in six 1.14.0" in answer["text"]


def test_striding_back(here):
    answer = bisect(here, "assert six < (1, 14)", "--bad", "six=1.15").json
    assert answer["outcome"] == "found"
    assert boundary(answer) == SIX_1_14


def test_a_failure_that_changes_form(here):
    script = "if six == (1, 13): raise KeyError\nassert six < (1, 13)"
    answer = bisect(here, script, *OLD_TO_NEW).json
    assert answer["outcome"] == "range"
    assert boundary(answer) == {"axis": "six", "good": "1.12.0", "bad": "1.14.0"}
    assert answer["untested"] == ["1.13.0"]
    assert answer["first_failure"] == "1.13.0"

    of_any_failure = bisect(here, script, *OLD_TO_NEW, "--any-failure").json
    assert of_any_failure["bad"] == "1.13.0"


def test_ends_that_both_pass_suggest_a_scan_that_works(here):
    ran = bisect(here, "assert six != (1, 13)", *OLD_TO_NEW)
    assert ran.code == 3
    assert ran.json["outcome"] == "inconclusive"

    arguments = shlex.split(ran.json["suggestion"])[1:]
    scan = here.tfmatrix(*arguments, "--json")
    failing = [cell["axes"]["six"] for cell in scan.cells if cell["status"] == "fail"]
    assert failing == ["1.13.0"]


def test_swapped_ends_are_recognised(here):
    answer = bisect(here, "assert six < (1, 14)", *NEW_TO_OLD).json
    assert "swapped" in answer["text"]


def test_the_settings_that_matter_among_several(here):
    script = "assert not (six >= (1, 14) and os.environ['A'] == '1')"
    ends = ["--good", "six=1.12", "env.A=0", "env.B=0", "--bad", "six=1.15", "env.A=1", "env.B=1"]
    answer = bisect(here, script, *ends).json
    assert culprits(answer) == [SIX_1_14, {"axis": "env.A", "good": "0", "bad": "1"}]


def test_two_dates_blame_the_package_that_moved(here):
    ends = ["--good", "as_of=2020-01-14", "--bad", "as_of=2020-01-16"]
    answer = bisect(here, "assert six < (1, 14)", *ends).json
    assert answer["outcome"] == "found"
    assert boundary(answer) == {"axis": "as_of", "good": "2020-01-14", "bad": "2020-01-15"}
    assert culprits(answer) == [SIX_1_14]
    assert "At fault: six" in answer["text"]
    assert json.loads((here.out / "grid.json").read_text())["explanations"] == []
    assert "At fault: six" in (here.out / "grid.md").read_text()


def test_without_blame_nothing_is_called_at_fault(here):
    ends = ["--good", "as_of=2020-01-14", "--bad", "as_of=2020-01-15"]
    answer = bisect(here, "assert six < (1, 14)", *ends, "--no-blame").json
    assert answer["outcome"] == "found"
    assert "At fault" not in answer["text"]


COUNTS_ITS_STARTS = """
import signal, tempfile
if os.environ["A"] == "1":
    tempfile.mkstemp(dir="state")
    is_first = len(os.listdir("state")) == 1
"""
A_0_TO_1 = ["--good", "env.A=0", "--bad", "env.A=1", "--data", "state:rw"]


def test_a_bad_end_that_fails_once_and_then_in_another_way_ends(here):
    (here.path / "state").mkdir()
    script = COUNTS_ITS_STARTS + "    assert not is_first\n    os.kill(os.getpid(), signal.SIGSEGV)"
    answer = bisect(here, script, *A_0_TO_1).json
    assert boundary(answer) == {"axis": "env.A", "good": "0", "bad": "1"}
    assert answer["attempts"] < 10


@pytest.mark.parametrize(("host_faults", "outcome"), [(1, "found"), (2, "inconclusive")])
def test_one_fault_of_the_host_at_an_end_is_retried(here, host_faults, outcome):
    """The script takes its attempt's folder away, so the runner cannot store what it saw."""
    (here.path / "state").mkdir()
    script = (
        COUNTS_ITS_STARTS
        + f"""\
    import glob, shutil
    if len(os.listdir("state")) <= {host_faults}:
        shutil.rmtree(max(glob.glob("{here.path}/run-1/cells/*/*"), key=os.path.getctime))
    raise KeyError
"""
    )
    ran = bisect(here, script, *A_0_TO_1)
    assert "once more" in ran.err
    assert ran.json["outcome"] == outcome


def test_a_tensorflow_that_does_not_import_is_the_failure_to_follow(here):
    ends = ["--good", "protobuf=3.20.3", "--bad", "protobuf=4.21.1"]
    answer = here.run(SAMPLES / "small_fit.py", *ends, verb="bisect", tf=OLD).json
    assert answer["outcome"] == "found"
    assert boundary(answer) == {"axis": "protobuf", "good": "3.20.3", "bad": "4.21.1"}
    assert answer["yanked"] == ["4.21.0"]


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
    assert ran.code == 2, ran.err
    assert words in ran.err


def test_the_next_environments_are_built_while_a_probe_runs(here, own_cache):
    """The bad end goes on until there are three, which without fetching ahead would be never."""
    script = f"""
import glob, time
deadline = time.time() + 240
while six == (1, 15) and len(glob.glob("{own_cache}/environments/*/ready.json")) < 3:
    print(time.time())
    time.sleep(0.2)
    if time.time() > deadline:
        raise TimeoutError
assert six < (1, 14)
"""
    answer = bisect(here, script, *OLD_TO_NEW, "--jobs", 2).json
    assert boundary(answer) == SIX_1_14
