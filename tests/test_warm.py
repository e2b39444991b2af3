"""Warm starts give what fresh ones give."""

import pytest

from support import KERAS_2, NEWEST, OLD, SAMPLES, contents, processes_in, verdict, wait_until


@pytest.mark.parametrize("tf", [OLD, KERAS_2, NEWEST])
def test_forked_cells_have_their_own_seeds_and_exit_normally(here, tf):
    cells = here.run(SAMPLES / "draws.py", "--warm", "--param", "n=1,2", tf=tf).cells
    for cell in cells:
        assert verdict(cell) == "pass"
        assert cell["warm"]
        assert cell["notes"] == []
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
        assert helper.VALUE == 7
        assert open("data/input.txt").read() == "seven"
        assert os.environ["A"] in "xy"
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
    assert len(ran.cells) == 4
    for cell in ran.cells:
        assert verdict(cell) == "pass", cell
        assert cell["warm"]
        assert f"said {cell['axes']['env.A']}" in here.log(cell)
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
    assert ran.verdicts == {
        "fails": "exception",
        "blocks": "hang",
        "fails_when_forked": "pass",
        "sets": "pass",
        "sets_unseen": "pass",
        "passes": "pass",
    }
    assert [cell["scenario"] for cell in ran.cells if cell["warm"]] == ["passes"]
    assert {cell["attempts"] for cell in ran.cells} == {1}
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
    def started_warm(*arguments):
        ran = here.run("gemm_launch", "input_starvation", "--device", "cpu", *arguments, tf=OLD)
        return [cell["warm"] for cell in ran.cells]

    assert started_warm(*here.scripts(own="pass")) == [True, True, False]
    assert started_warm("--no-warm") == [False, False]
    assert started_warm("--repeat", 2) == [False, False]
