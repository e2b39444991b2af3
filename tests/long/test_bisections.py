import json

import pytest

from support import NEWEST, SAMPLES

CASES = json.loads((SAMPLES / "cases/cases.json").read_text())


def bisect(here, *arguments):
    answer = here.run(*arguments, "--stall", 12, verb="bisect", tf=None).json
    print(answer["text"])
    return answer


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if "bisect" in case])
def test_a_real_bug_ends_on_its_measured_pair(here, name):
    entry = CASES[name]["bisect"]
    answer = bisect(
        here, SAMPLES / f"cases/{name}.py", "--good", entry["good"], "--bad", entry["bad"], *entry.get("flags", ())
    )
    assert {key: answer[key] for key in ("outcome", "axis", "good", "bad")} == {"outcome": "found", **entry["culprit"]}
    allowed = {entry["culprit"]["axis"], *(["keras"] if name == "augmentation_slow" else [])}
    assert {culprit["axis"] for culprit in answer["culprits"]} <= allowed


def test_two_dates_blame_protobuf(here):
    ends = ["--good", "as_of=2022-02-03", "--bad", "as_of=2023-02-03", "--tf", "2.8.0"]
    (culprit,) = bisect(here, SAMPLES / "cases/plain_import.py", *ends)["culprits"]
    assert (culprit["axis"], culprit["good"], culprit["bad"], culprit["yanked"]) == (
        "protobuf",
        "3.20.3",
        "4.21.1",
        ["4.21.0"],
    )


def test_where_fit_began_to_return_without_training(here):
    answer = bisect(here, "empty_train_set", "--param", "pipeline=arrays", "--good", "2.12", "--bad", NEWEST)
    assert answer["outcome"] in ("found", "range")
    assert answer["failure"].startswith("untrained")


def test_seeded_tf_keras_begins_to_fail_in_python_3_12(here):
    ends = ["--good", "python=3.10", "--bad", "python=3.12", "--tf", "2.18.1", "--with", "tf-keras"]
    (culprit,) = bisect(here, SAMPLES / "seeded_initializer.py", *ends)["culprits"]
    assert (culprit["axis"], culprit["good"], culprit["bad"]) == ("python", "3.11", "3.12")
