"""`why` and `--compare` on real differences between releases, and on unseeded models with and without an error."""

import json
import shutil

import pytest

from support import KERAS_2, NEWEST, ROOT, SAMPLES, verdict

PLANTED = ROOT / "tests/corpus/planted"
ANSWERS = json.loads((PLANTED / "answers.json").read_text())
HEALTHY = sorted((ROOT / "tests/corpus/unseeded").glob("*.py"))
KERAS_3 = "2.18.1"
TF_KERAS = "Keras 2 through tf_keras"


def why(here, name, *flags):
    shutil.copy(SAMPLES / "differences" / name, here.path)
    return here.run(name, "--device", "cpu", *flags, verb="why", tf=None).json


def titles(answer):
    return [workaround["title"] for workaround in answer["workarounds"]]


@pytest.mark.parametrize("name", ANSWERS)
def test_a_planted_error_is_placed_on_its_layer(here, name):
    shutil.copy(PLANTED / name, here.path)
    ends = ["--good", "env.PLANT=0", "--bad", "env.PLANT=1"]
    answer = here.run(name, *ends, "--device", "cpu", "--compare", "--no-switches", verb="why").json
    assert {cause["layer"] for cause in answer["causes"]} == {ANSWERS[name]["layer"]}, answer["text"]


@pytest.mark.parametrize("script", HEALTHY, ids=lambda script: script.name)
def test_a_healthy_unseeded_model_is_no_mismatch_between_two_releases(here, script):
    shutil.copy(script, here.path)
    old, new = here.run(script.name, "--device", "cpu", "--compare", tf=f"{KERAS_2},{NEWEST}").cells
    assert (verdict(old), verdict(new)) == ("pass", "pass"), new["message"]
    assert "Agrees with" in new["basis"]


def test_a_norm_that_is_wrong_only_when_fused(here):
    ends = ["--good", "2.12.1", "--bad", "2.10.1"]
    answer = why(here, "fused_layer_norm.py", *ends, "--env", "TF_ENABLE_ONEDNN_OPTS=1")
    where = answer["where"]
    assert (where["stage"], where["layer"], where["fused"]) == ("forward", "norm", True), answer["text"]
    assert {"oneDNN off", "Grappler's remapping off", "eager mode"} <= set(titles(answer))
    assert "Grappler off" not in titles(answer)


def test_an_operation_that_grappler_rewrites(here):
    answer = why(here, "argmin_of_relu.py", "--bad", "2.10.1")
    assert answer["where"]["op"] == "ArgMin", answer["text"]
    assert "follows Relu" in answer["where"]["text"]
    assert titles(answer) == ["Grappler's arithmetic_optimization off", "XLA on"]
    assert list(answer["not_counted"]) == ["eager mode"]


def test_a_running_mean_in_place_of_the_loss(here):
    answer = why(here, "printed_running_mean.py", "--good", KERAS_2, "--bad", KERAS_3)
    assert [cause["op"] for cause in answer["causes"]] == ["train_on_batch"], answer["text"]
    assert titles(answer) == [TF_KERAS]


def test_two_causes_are_told_apart(here):
    answer = why(here, "two_causes.py", "--good", KERAS_2, "--bad", KERAS_3)
    causes = [(cause["step"], cause["stage"], cause["weight"]) for cause in answer["causes"]]
    assert causes == [(1, "variables", "alpha"), (1, "update", "embeddings")], answer["text"]
    assert titles(answer) == [f"{TF_KERAS}, on Python 3.11"]


def test_a_loader_that_raises(here):
    answer = why(here, "h5_round_trip.py", "--good", KERAS_2, "--bad", KERAS_3)
    assert "legacy_h5_format" in answer["text"]
    assert titles(answer) == ["loading the model without compiling it", TF_KERAS]


def test_a_slow_loop_that_no_switch_helps(here):
    answer = why(here, "slower_graph_building.py", "--good", "2.12.1", "--bad", "2.13.1", "--slow-ratio", "1.5")
    assert (answer["kind"], answer["workarounds"]) == ("slow", []), answer["text"]
    assert "oneDNN off" in answer["no_help"]


def test_a_model_that_is_seeded_the_usual_way_has_no_cause(here):
    answer = why(here, "healthy_seeded_model.py", "--good", KERAS_2, "--bad", KERAS_3)
    assert (answer["kind"], answer["causes"]) == (None, []), answer["text"]


@pytest.mark.parametrize(("name", "fused"), [("compiled_nadam.py", True), ("repeated_rows.py", False)])
def test_an_optimizer_that_differs_between_keras_2_and_3(here, name, fused):
    """Keras 2.15's Nadam gives another step when compiled. The two Adams differ on a row that a batch repeats."""
    answer = why(here, name, "--good", KERAS_2, "--bad", NEWEST, "--compare", "--no-switches")
    causes = [(cause["step"], cause["stage"], cause["fused"]) for cause in answer["causes"]]
    assert causes == [(1, "update", fused)], answer["text"]
