"""People's projects, notebooks and test suites, unchanged."""

import json
import shutil

import pytest

from servers import make_wheel
from support import KERAS_2, OLD, SAMPLES, contents, verdict
from tfmatrix.runtime.context import default_cache


def test_a_project_with_a_custom_op_and_an_endless_loop(here):
    shutil.copytree(SAMPLES / "project", here.path / "project")
    before = contents(here.path / "project")
    flags = ["--project", "project", "-r", "requirements.txt", "--setup", "python ops/build.py", "-m", "trainer.loop"]
    ran = here.run(*flags, "--steps", 50, "--keep", "--repeat", 2, tf=OLD)
    assert verdict(ran.cell) == "pass", ran.cell
    assert ran.cell["message"] == "Stopped as asked, after 50 steps."
    assert ran.err.count("Setting up") <= 1
    assert here.log(ran.cell, "work/progress.log").count("\n") == 49
    assert "tensorflow-gpu==1.14.0 is taken as TensorFlow 1.14.0" in ran.cell["notes"][0]

    again = here.run(*flags, "--for", 1, tf=OLD)
    assert verdict(again.cell) == "pass"
    assert "Setting up" not in again.err
    assert contents(here.path / "project") == before


def test_a_limit_never_turns_a_hang_or_a_nan_into_a_pass(here):
    names = here.scripts(
        silent="import time; print('started'); time.sleep(600)",
        nan="import tfmatrix_probe, time\nwhile True: tfmatrix_probe.step(float('nan')); time.sleep(0.01)",
        printing="import time\nwhile True: print('epoch', time.time()); time.sleep(0.1)",
    )
    ran = here.run(*names, "--for", 1, "--stall", 4, "--jobs", 3)
    assert ran.verdicts == {"silent": "hang", "nan": "nan", "printing": "pass"}


def test_a_failed_set_up_is_an_error_with_its_log(here, backend):
    setup = "echo compiling; echo 'error: no such header'; exit 4"
    ran = here.run(*here.scripts(a=""), "--setup", setup, backend=backend)
    assert ran.code == 3
    assert verdict(ran.cell) == "error build"
    assert "no such header" in ran.cell["message"]
    assert "compiling" in here.log(ran.cell)


def test_the_local_backend_says_that_it_cannot_install_system_packages(here):
    cell = here.run(*here.scripts(a=""), "--system-package", "tfmatrix-absent").cell
    assert verdict(cell) == "error host"
    assert "apt-get install tfmatrix-absent" in cell["message"]


def test_pins_that_cannot_hold_are_loosened_or_skip_the_cell(here):
    here.write("requirements.txt", "numpy==1.16.4\nkeras==2.8.0\ntoml==0.10.0\npkg-resources==0.0.0")
    script = here.write(
        "a.py",
        """
        # /// script
        # dependencies = ["tabulate", "tensorflow<2"]
        # ///
        import tabulate, toml
        assert toml.__version__ == "0.10.0"
        """,
    )
    cell = here.run(script, "-r", "requirements.txt").cell
    assert verdict(cell) == "pass", cell
    notes = "\n".join(cell["notes"])
    assert "numpy==1.16.4 cannot hold in this environment, so 1.26.4 is used" in notes
    assert "keras==2.8.0 cannot hold in this environment, so 2.15.0 is used" in notes
    assert "pkg-resources==0.0.0 is left out" in notes

    strict = here.run(script, "-r", "requirements.txt", "--strict-requirements").cell
    assert verdict(strict) == "skip incompatible"
    assert "cannot hold" in strict["message"]


def test_a_freeze_chooses_tensorflow_and_installs_its_local_packages(here):
    file_name, content = make_wheel("labkit", "1.0", "ANSWER = 1")
    (here.path / file_name).write_bytes(content)
    here.write("libs/tools/setup.py", "import setuptools\nsetuptools.setup(name='lab' + 'tools', py_modules=['lab'])")
    here.write("libs/tools/lab.py", "ANSWER = 2")
    here.write("freeze.txt", f"tensorflow=={OLD}\n./{file_name}\n-e ./libs/tools\n")
    script = here.write("scripts/a.py", "import labkit, lab\nassert (labkit.ANSWER, lab.ANSWER) == (1, 2)")
    before = contents(here.path / "libs")
    cell = here.run(script, "-r", "freeze.txt", tf=None).cell
    assert (verdict(cell), cell["axes"]["tensorflow"]) == ("pass", OLD)
    assert contents(here.path / "libs") == before


def test_data_is_mounted_read_only_and_the_network_can_be_cut(here, backend):
    here.write("disk/images/1.txt", "one")
    here.write("disk/cache/keep", "")
    here.write("project/.gitignore", "logs/")
    here.write("project/logs/old.txt", "old")
    here.write(
        "project/a.py",
        """
        import os, socket
        assert open("data/1.txt").read() == "one" and not os.access("data/1.txt", os.W_OK)
        open("cache/made", "w").close()
        assert os.path.islink("logs/old.txt")
        open("logs/old.txt", "a").write(" and new")
        assert open("logs/old.txt").read() == "old and new"
        assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "docker"))] == []
        """,
    )
    here.write("project/writes.py", "open('data/2.txt', 'w')")
    flags = ["--project", "project", "--data", "disk/images:data", "--data", "disk/cache:cache:rw", "--no-network"]
    ran = here.run("a.py", "writes.py", *flags, backend=backend)
    assert ran.verdicts == {"a": "pass", "writes": "error host"}, ran.cells
    assert ":rw" in ran.of("writes")["cause"]["next_step"]
    assert (here.path / "disk/cache/made").exists()
    assert (here.path / "project/logs/old.txt").read_text() == "old"


def test_keras_downloads_are_shared_between_cells(here, backend):
    name = f"tfmatrix-test-{here.path.parent.name}-{here.path.name}"
    script = here.write(
        "a.py",
        f"""
        import os, tensorflow as tf
        path = tf.keras.utils.get_file("{name}", "file://" + os.path.abspath("origin"))
        print(open(path).read())
        """,
    )
    here.write("origin", "first")
    try:
        first = here.run(script, "--repeat", 2, backend=backend)
        assert verdict(first.cell) == "pass"
        (here.path / "origin").unlink()
        second = here.run(script, backend=backend)
        assert here.log(second.cell).endswith("first\n")
    finally:
        (default_cache() / "keras/datasets" / name).unlink(missing_ok=True)


@pytest.mark.parametrize("tf", [OLD, KERAS_2])
def test_notebooks(here, tf):
    def notebook(name, *sources):
        cells = [{"cell_type": "code", "source": source} for source in ("%pip install 'tabulate>=0.8'", *sources)]
        return here.write(f"{name}.ipynb", json.dumps({"nbformat": 4, "cells": cells}))

    others = [
        notebook("raises", "def f():\n    return 1 / 0", "x = 1\nf()"),
        notebook("drive", "from google.colab import drive"),
        notebook("trains_in_a_shell", "!python -c 'raise SystemExit(1)'"),
    ]
    ran = here.run(SAMPLES / "colab.ipynb", *others, tf=tf)
    assert list(map(verdict, ran.cells)) == ["pass", "exception", "error missing-module", "exception"], ran.cells
    assert ran.of("raises")["where"] == "cell 3, from cell 2, line 2"
    assert "only in Colab" in ran.of("drive")["message"]


SUITE = """
    import ctypes, time
    import pytest

    def test_hangs():
        time.sleep(600)

    def test_fails():
        assert 1 + 1 == 3

    def test_crashes():
        ctypes.string_at(0)

    @pytest.mark.parametrize("n", [1])
    def test_passes(n):
        pass

    @pytest.mark.skip(reason="not today")
    def test_skipped():
        pass
"""


@pytest.mark.parametrize("tf", [OLD, KERAS_2])
def test_each_test_of_a_suite_is_a_row_even_after_a_hang_or_a_crash(here, tf):
    here.write("checks/test_ops.py", SUITE)
    here.write("checks/test_lacking.py", "import absent_module\ndef test_it(): pass")
    ran = here.run("checks", "--stall", 4, tf=tf)
    assert ran.verdicts == {
        "checks/test_lacking.py": "error missing-module",
        "checks/test_ops.py::test_hangs": "hang",
        "checks/test_ops.py::test_fails": "exception",
        "checks/test_ops.py::test_crashes": "crash",
        "checks/test_ops.py::test_passes[1]": "pass",
        "checks/test_ops.py::test_skipped": "skip declined",
    }
    assert ran.of("checks/test_ops.py::test_hangs")["where"] == "checks/test_ops.py:5"
    assert "assert 1 + 1 == 3" in (here.out / "junit.xml").read_text()


def test_a_suite_can_be_stopped_early_and_checked_for_forbidden_lines(here):
    suite = here.write(
        "test_training.py",
        """
        import tfmatrix_probe

        def test_trains_for_ever():
            while True:
                tfmatrix_probe.step(0.5)

        def test_complains():
            print("falling back to BROKEN kernels")

        def test_is_not_BROKEN():
            pass
        """,
    )
    for stop in ["--steps", 20], ["--for", 0.5]:
        ran = here.run(suite, *stop, "--fail-if", "BROKEN")
        assert list(map(verdict, ran.cells)) == ["pass", "output", "pass"], ran.cells
        assert ran.cells[0]["message"].startswith("Stopped as asked")


def test_a_suite_fails_when_pytest_does_though_every_test_passed(here):
    here.write("conftest.py", "def pytest_sessionfinish(session):\n    session.exitstatus = 1")
    ran = here.run(here.write("test_fine.py", "def test_fine():\n    pass"))
    assert ran.code == 1
    assert list(map(verdict, ran.cells)) == ["exit", "pass"]


def test_forbidden_lines_find_their_test_whatever_its_path_and_parameters_hold(here):
    suite = here.write(
        "checks/test_paths.py",
        """
        import pytest

        @pytest.mark.parametrize("path", ["a/fine", "a/BROKEN"])
        def test_reads(path):
            print(path)
        """,
    )
    ran = here.run(suite, "--fail-if", "BROKEN")
    assert list(map(verdict, ran.cells)) == ["pass", "output"]
