"""Warm starts give what fresh ones give."""

import pytest

from support import KERAS_2, NEWEST, OLD, SAMPLES, contents, processes_in, verdict, wait_until
from tfmatrix.executors.warm import is_safe_to_fork
from tfmatrix.model.plan import Cell


@pytest.mark.parametrize("tf", [OLD, KERAS_2, NEWEST])
def test_forked_cells_have_their_own_seeds_and_exit_normally(here, tf):
    cells = here.run(SAMPLES / "draws.py", "--warm", "--param", "n=1,2", tf=tf).cells
    assert [(verdict(cell), cell["warm"], cell["notes"]) for cell in cells] == [("pass", True, [])] * 2
    first, second = (cell["measures"] for cell in cells)
    assert [name for name in first if first[name] == second[name]] == ["at_exit"]
    assert '"n": 2' in here.log(cells[0], "events.jsonl")


def test_a_warm_cell_has_its_own_folders_and_leaves_nothing(here, backend):
    here.write("code/helper.py", "VALUE = 7")
    here.write("data/input.txt", "seven")
    (here.path / "code/model.bin").write_bytes(b"\0" * 20_000_000)
    here.write(
        "code/job.py",
        f"""
        import os, subprocess, sys, tempfile
        import helper
        assert "tensorflow" not in sys.modules and sys.stdin.read() == ""
        from tensorflow.python.platform import gfile
        assert (helper.VALUE, open("data/input.txt").read(), os.environ["A"] in "xy") == (7, "seven", True)
        for folder in ".", os.path.expanduser("~"), tempfile.gettempdir():
            open(os.path.join(folder, "mark"), "x").close()
        assert os.system("echo lost > model.bin") and os.system("echo lost > data/input.txt")
        open("model.bin", "w").close()
        subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)", "{here.path}"], start_new_session=True)
        open("/dev/stdout", "w").write("said " + os.environ["A"])
        """,
    )
    before = contents(here.path / "code")
    ran = here.run("code/job.py", "--warm", "--data", "data", "--param", "n=1,2", "--env", "A=x,y", backend=backend)
    assert [(verdict(cell), cell["warm"]) for cell in ran.cells] == [("pass", True)] * 4, ran.cells
    assert all(f"said {cell['axes']['env.A']}" in here.log(cell) for cell in ran.cells)
    assert contents(here.path / "code") == before
    wait_until(lambda: not processes_in(here.path), 30)


def test_only_a_fresh_process_fails_a_cell(here):
    scripts = here.scripts(
        fails="import tensorflow\nraise KeyError(1)",
        blocks="import threading\nthreading.Event().wait()",
        fails_when_forked="import sys\nassert 'numpy' not in sys.modules",
        sets="import os\nos.environ['TF_CPP_MIN_LOG_LEVEL'] = '3'\nimport tensorflow",
        sets_unseen="import os\nvariables = os.environ\nvariables['A'] = '1'\nimport tensorflow",
        passes="import tensorflow",
    )
    ran = here.run(*scripts, "--warm", "--stall", 3, "--jobs", 3, tf=OLD)
    assert {cell["scenario"]: (verdict(cell), cell["warm"], cell["attempts"]) for cell in ran.cells} == {
        "fails": ("exception", False, 1),
        "blocks": ("hang", False, 1),
        "fails_when_forked": ("pass", False, 1),
        "sets": ("pass", False, 1),
        "sets_unseen": ("pass", False, 1),
        "passes": ("pass", True, 1),
    }
    assert "A warm start gave exception" in ran.of("fails_when_forked")["notes"][-1]
    assert "AssertionError" in here.log(ran.of("fails_when_forked"), "warm.log")
    assert "because it sets A before it imports TensorFlow" in ran.err
    assert "blocks.py" in here.log(ran.of("blocks"), "stacks.txt")


def test_what_would_break_the_import_is_not_hidden_by_a_warm_start(here):
    here.write("shadowed/numpy.py", "")
    scripts = here.scripts(
        strict="import warnings; warnings.simplefilter('error'); import tensorflow",
        blocks_a_module="import sys; sys.modules['numpy'] = None; import tensorflow",
    )
    ran = here.run(here.write("shadowed/a.py", "import tensorflow"), *scripts, "--warm", tf=OLD)
    assert list(map(verdict, ran.cells)) == ["error import"] * 3


def test_bundled_scenarios_start_warm_unless_repeated_or_told_otherwise(here):
    def warm(*flags):
        return [
            cell["warm"]
            for cell in here.run("gemm_launch", "input_starvation", "--device", "cpu", *flags, tf=OLD).cells
        ]

    assert (warm(*here.scripts(own="pass")), warm("--no-warm"), warm("--repeat", 2)) == (
        [True, True, False],
        [False] * 2,
        [False] * 2,
    )


@pytest.mark.parametrize(
    ("axes", "safe"),
    [
        ({"tensorflow": "2.15.1"}, True),
        ({"tensorflow": "2.15.1", "device": "gpu"}, False),
        ({"tensorflow": "2.22.0.dev20260601"}, False),
        ({"tensorflow": "9.0.0"}, False),
        ({"image": "mine"}, False),
    ],
)
def test_forking_is_kept_to_what_has_been_shown_safe(axes, safe):
    assert is_safe_to_fork(Cell("id", "scenario", {"device": "cpu"} | axes)) == safe
