import json
import subprocess
import sys

import pytest

from support import KERAS_2, NEWEST, SAMPLES, essence, verdict
from tfmatrix.gpu.host import cores

CASES = json.loads((SAMPLES / "cases/cases.json").read_text())
SCENARIOS = ["fit_hang", "loss_explosion", "gemm_launch", "matmul_accuracy", "input_starvation"]
VERSIONS = ["1.8", "1.14", "2.1", "2.8", "2.15", NEWEST]


def flags(run):
    pairs = [(f"--{key}", f"{name}={value}") for key in ("with", "env") for name, value in run.get(key, {}).items()]
    return ["--python", run["python"], *(word for pair in pairs for word in pair)]


@pytest.mark.parametrize("watch", [[], ["--no-watch"]], ids=["watched", "unwatched"])
@pytest.mark.parametrize(
    ("name", "run"),
    [
        pytest.param(name, run, id="-".join([name, run["tensorflow"], *flags(run)[3::2]]))
        for name, case in CASES.items()
        for run in case["runs"]
        if name != "augmentation_slow"
    ],
)
def test_a_real_bug_gets_its_measured_outcome(here, name, run, watch):
    cell = here.run(SAMPLES / f"cases/{name}.py", *flags(run), *watch, "--stall", 15, tf=run["tensorflow"]).cell
    broken_import = name == "plain_import" and run["outcome"] != "pass"
    assert verdict(cell) == ("error import" if broken_import else run["outcome"]), cell
    if run["outcome"] in ("exception", "crash"):
        assert run["detail"][:28] in cell["message"]
    assert not [note for note in cell["notes"] if "cannot watch" in note]


@pytest.mark.parametrize("watch", [[], ["--no-watch"]], ids=["watched", "unwatched"])
def test_slow_releases_are_slow_against_the_oldest(here, watch):
    script, tf = SAMPLES / "cases/augmentation_slow.py", "2.8.4,2.9.0,2.11.1,2.12.0"
    ran = here.run(script, "--python", "3.10", "--fail-on", "slow", *watch, tf=tf)
    assert [verdict(cell) for cell in ran.cells] == ["pass", "slow", "slow", "pass"], ran.cells


@pytest.mark.parametrize("tf", VERSIONS)
def test_every_scenario_runs_and_every_control_is_caught(here, tf):
    params = [
        "control=off,on",
        "pipeline=prefetched,serial,queue,dataset,arrays",
        "dtype=float32,float16",
        "mode=graph,eager",
    ]
    ran = here.run(*SCENARIOS, "empty_train_set", *(f"--param={each}" for each in params), "--stall", 10, tf=tf)
    controls = {"fit_hang": ("hang", 9), "loss_explosion": ("diverged", 800)}
    for cell in ran.cells:
        pipeline, mode = cell["axes"].get("param.pipeline"), cell["axes"].get("param.mode")
        if tf == "1.8" and (mode == "eager" or pipeline == "dataset"):
            assert verdict(cell) == "skip declined"
        elif cell["control"]:
            assert (verdict(cell), cell["step"]) == controls.get(cell["scenario"], ("mismatch", None)), cell
        else:
            empty = "untrained" if tf in ("1.8", NEWEST) else "pass"
            expected = {"queue": "hang", "serial": "starved", "dataset": empty, "arrays": empty}
            assert verdict(cell) == expected.get(pipeline, "pass"), cell
        assert not [note for note in cell["notes"] if "cannot watch" in note]


@pytest.mark.parametrize("tf", ["1.14", "2.8", "2.15", NEWEST])
def test_warm_and_fresh_starts_give_the_same_verdicts(here, tf):
    params = ["pipeline=prefetched,serial,queue,dataset,arrays", "dtype=float32,float16", "mode=graph,eager"]
    flags = [*SCENARIOS, "empty_train_set", *(f"--param={each}" for each in params), "--device", "cpu", "--stall", 10]
    warm, fresh = here.run(*flags, tf=tf).cells, here.run(*flags, "--no-warm", tf=tf).cells
    assert essence(warm) == essence(fresh)
    assert [(cell["warm"], cell["notes"]) for cell in warm] == [(c["status"] == "pass", c["notes"]) for c in fresh]


@pytest.fixture
def loaded_machine():
    spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(cores())]
    yield
    for spinner in spinners:
        spinner.kill()
        spinner.wait()


def test_no_false_alarm_in_twenty_repeats_on_a_loaded_machine(here, loaded_machine):
    ran = here.run(*SCENARIOS, "--repeat", 20, "--jobs", 2 * cores(), tf=KERAS_2)
    assert [(verdict(cell), cell["attempts"], cell["notes"]) for cell in ran.cells] == [("pass", 20, [])] * 5


@pytest.mark.parametrize("tf", [KERAS_2, NEWEST])
def test_no_false_alarm_in_ordinary_training_scripts(here, tf):
    ran = here.run(*sorted((SAMPLES / "healthy").glob("*.py")), tf=tf)
    assert len(ran.cells) >= 10
    assert [(c["scenario"], c["message"], c["notes"]) for c in ran.cells if verdict(c) != "pass" or c["notes"]] == []
