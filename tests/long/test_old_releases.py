"""Every minor before 1.8, the old Pythons, and the five reports on their own stacks."""

import subprocess
import sys
from collections import Counter

import pytest

from support import SAMPLES, verdict

CPU = ["--device", "cpu"]
STACKS = [(f"1.{minor}.0", "3.6") for minor in range(8)] + [(f"1.{minor}.0", "2.7") for minor in (0, 4, 8, 15)]
SCENARIOS = ["fit_hang", "input_starvation", "gemm_launch", "loss_explosion", "matmul_accuracy"]


@pytest.mark.parametrize(("tf", "python"), STACKS)
def test_a_small_training_script_passes_and_no_scenario_is_accused(here, tf, python):
    ran = here.run(SAMPLES / "small_session.py", *SCENARIOS, *CPU, "--python", python, tf=tf)
    assert "30 training steps and 30 losses" in ran.of("small_session")["basis"], ran.err
    assert ran.verdicts["small_session"] == ran.verdicts["gemm_launch"] == "pass"
    assert {cell["scenario"]: cell["message"] for cell in ran.cells if cell["status"] not in ("pass", "skip")} == {}
    assert [note for cell in ran.cells for note in cell["notes"] if "cannot watch" in note] == []


@pytest.mark.parametrize("tf", ["1.3.0", "1.4.0", "1.8.0", "1.12.0", "2.1.0"])
def test_the_newest_keras_that_the_table_allows_trains(here, tf):
    script = (SAMPLES / "standalone_keras.py").read_text()
    ran = here.run(*here.scripts(a=script), *CPU, "--with", "keras", "--as-of", "2020-07-01", "--python", "3.6", tf=tf)
    assert verdict(ran.cell) == "pass", ran.cell["message"]
    assert "16 training steps and 16 losses" in ran.cell["basis"]
    assert any("later ones do not suit" in note for note in ran.cell["notes"])


@pytest.mark.parametrize(
    ("name", "verdicts"),
    [
        ("reported_hang", {"pass": 4}),
        ("reported_starvation", {"pass": 1, "starved": 1}),
        ("reported_silence", {"pass": 2, "hang": 2}),
        ("reported_loss_jump", {"pass": 1}),
        ("reported_nan", {"pass": 4}),
    ],
)
def test_a_reports_matrix_gives_what_a_cpu_can_show(here, name, verdicts):
    ran = here.run(name, *CPU, tf=None)
    assert Counter(map(verdict, ran.cells)) == verdicts, ran.err
    assert ran.code == 0
    for cell in ran.cells:
        if verdict(cell) == "hang":
            script, _, line = cell["where"].partition(":")
            assert (
                "session.run([train, loss])"
                in (SAMPLES / "../../scenarios" / script).read_text().split("\n")[int(line) - 1]
            )


def test_a_bisection_crosses_1_8(here):
    script = here.scripts(a="import tensorflow as tf\nassert not hasattr(tf.contrib, 'distribute')")
    answer = here.run(*script, *CPU, "--good", "1.5", "--bad", "1.12", "--no-blame", verb="bisect", tf=None).json
    assert (answer["good"], answer["bad"]) == ("1.7.1", "1.8.0")


@pytest.mark.parametrize(
    ("tf", "python"), [("1.13.1", "2.7"), ("1.14.0", "3.7"), ("2.15.1", "3.11"), ("2.22.1", "3.13")]
)
def test_input_starvation_is_steady_on_a_busy_host(here, tf, python):
    flags = ["input_starvation", *CPU, "--python", python, "--jobs", 4]
    assert here.tfmatrix("build", *flags, "--tf", tf, "--backend", "local").code == 0
    hogs = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(4)]
    try:
        healthy = here.run(*flags, "--repeat", 8, tf=tf).cell
        starved = here.run(*flags, "--param", "pipeline=serial", "--repeat", 4, tf=tf).cell
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()
    assert verdict(healthy) == "pass", healthy["message"]
    assert (verdict(starved), starved["failures"]) == ("starved", 4), starved["message"]
