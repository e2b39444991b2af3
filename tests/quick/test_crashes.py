"""A crash of tfmatrix itself."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import Ran
from tfmatrix import __version__

CRASHES = """
import sys
from tfmatrix.cli import main
def crash(name, values):
    if name == "open" and all(word in str(values[0]) for word in {words!r}) and "w" in str(values[1]):
        raise {error}
sys.addaudithook(crash)
{before}
main()
"""
COUNTED = "import tempfile; tempfile.mkstemp(dir='state', prefix='counted')"


def crashing(here, arguments, words, error="KeyError('a bug')", before=""):
    """Run the command, with a bug at the moment that it writes a file whose path has these words."""
    code = CRASHES.format(words=words, error=error, before=before)
    done = subprocess.run([sys.executable, "-c", code, *arguments], cwd=here.path, capture_output=True, text=True)
    return Ran(done.returncode, done.stdout, done.stderr)


@pytest.fixture
def run(here, monkeypatch):
    """This Python has no TensorFlow, so each cell that finishes is an `import` error, which `--resume` keeps."""
    monkeypatch.setenv("TFMATRIX_CACHE", str(here.path / "cache"))
    (here.path / "state").mkdir()
    scripts = here.scripts(first=COUNTED, second="pass")
    return ["run", *scripts, "--interpreter", sys.executable, "--data", "state:rw", "--jobs", "1", "--out", "out"]


@pytest.mark.parametrize(
    ("words", "error"),
    [
        pytest.param(["grid.html"], "EOFError('a bug')", id="the main thread"),
        pytest.param(["second", "record.json"], "KeyError('a bug')", id="a worker"),
        pytest.param(["second", "output.log"], "KeyError('a bug')", id="the reader of a cell's output"),
    ],
)
def test_a_crash_exits_3_with_a_log_and_loses_no_attempt(here, run, words, error):
    ran = crashing(here, run, words, error)
    assert ran.code == 3
    assert "Traceback" not in ran.err
    last_line = ran.err.splitlines()[-1]
    assert f"crashed with {error}" in last_line
    log = Path(last_line.split()[-1])
    for part in (f"tfmatrix {__version__}", "Command: tfmatrix run first.py", "Traceback", "a bug"):
        assert part in log.read_text()
    assert log.stat().st_mode & 0o077 == 0

    resumed = here.tfmatrix(*run, "--resume", "--json")
    assert [cell["kind"] for cell in resumed.cells] == ["import", "import"]
    assert len(os.listdir(here.path / "state")) == 1
    assert list(log.parent.iterdir()) == [log]  # A cell's own error is no crash.


def test_a_log_that_cannot_be_written_is_printed(here, run):
    here.write("cache/crashes", "a file is in the way")
    no_temporary_folder = f"import tempfile; tempfile.tempdir = {str(here.path / 'cache/crashes')!r}"
    ran = crashing(here, run, ["grid.html"], before=no_temporary_folder)
    assert ran.code == 3
    assert re.search(r"No log could be written.*Command: tfmatrix run.*Traceback.*a bug", ran.err, re.DOTALL)
