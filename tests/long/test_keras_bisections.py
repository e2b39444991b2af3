"""Bisections that end on Keras, or on one of its commits.

TFMATRIX_TEST_KERAS_CLONE names a clone of Keras with its tags. Without it, the repository is cloned from GitHub.
"""

import os
import shutil

import pytest

from support import SAMPLES

CLONE = os.environ.get("TFMATRIX_TEST_KERAS_CLONE", "https://github.com/keras-team/keras")
ENDS = ("--good", "keras=3.13.2", "--bad", "keras=3.14.0", "--device", "cpu", "--commits")


def bisect(here, script, *flags, tf=None):
    shutil.copy(script, here.path)
    answer = here.run(script.name, *flags, verb="bisect", tf=tf).json
    print(answer["text"])
    return answer


def test_the_change_from_keras_2_to_3_is_blamed_on_keras(here):
    script = SAMPLES / "differences/two_causes.py"
    answer = bisect(here, script, "--good", "2.15.1", "--bad", "2.16.1", "--compare", "--device", "cpu")
    assert [(culprit["axis"], culprit["good"]) for culprit in answer["culprits"]] == [("keras", "2.15.0")]
    assert "TF_USE_LEGACY_KERAS=1" in answer["text"]


@pytest.mark.parametrize(
    ("name", "pull_request"), [("resize_to_a_tensor.py", 22079), ("metrics_by_output_name.py", 22308)]
)
def test_a_regression_ends_on_the_commit_that_its_fix_names(here, name, pull_request):
    (culprit,) = bisect(here, SAMPLES / "cases" / name, *ENDS, "--repository", CLONE, tf="2.18.1")["culprits"]
    assert culprit["commit"]["title"].endswith(f"(#{pull_request})")


def test_the_nightlies_stand_in_for_a_repository_that_cannot_be_had(here):
    missing = (here.path / "missing").as_uri()
    answer = bisect(here, SAMPLES / "cases/resize_to_a_tensor.py", *ENDS, "--repository", missing, tf="2.18.1")
    assert "cannot be read" in answer["text"]
    assert "and in 3.14.0.dev202602" in answer["text"]
