"""`triage` between environments that are ready. tests/long/test_triages.py has whole ones, from an empty cache."""

import pytest

from support import KERAS_2, OLD

ENDS = ("--good", "env.WIDTH=2", "--bad", "env.WIDTH=3", "--device", "cpu")
SCRIPT = """
    import os
    import tensorflow as tf

    print("unneeded")
    tf.reshape([1, 2], [int(os.environ["WIDTH"])])
"""


@pytest.mark.slow
def test_a_failure_ends_as_a_page_and_a_report_and_resume_repeats_nothing(here, page):
    here.scripts(train=SCRIPT)
    ran = here.run("train.py", *ENDS, verb="triage", tf=OLD)
    answer = ran.json
    assert (ran.code, answer["kind"], answer["bundle_check"]) == (0, "exception", "reproduced")
    assert [culprit["axis"] for culprit in answer["bisection"]["culprits"]] == ["env.WIDTH"]

    issue = (here.out / "issue.md").read_text()
    assert "Cannot reshape a tensor with 2 elements to shape [3]" in issue
    assert "WIDTH=3 python repro.py" in issue
    assert "unneeded" not in issue

    page.goto((here.out / "triage.html").as_uri())
    assert "tf.reshape" in page.inner_text("#script")
    links = [link.get_attribute("href") for link in page.locator("a").all()]
    assert {"issue.md", "report.zip", "bisect/grid.html"} <= set(links)

    tried = (here.out / "reduce/candidates.txt").read_text()
    flags = ["--tf", OLD, "--backend", "local", "--json", "--out", here.out, "--resume"]
    assert here.tfmatrix("triage", "train.py", *ENDS, *flags).json["text"] == answer["text"]
    assert (here.out / "reduce/candidates.txt").read_text() == tried


def test_a_script_that_passes_gets_no_report(here):
    here.scripts(train="print('healthy')")
    ran = here.run("train.py", "--bad", OLD, "--device", "cpu", verb="triage", tf=None)
    assert (ran.code, ran.json["kind"], ran.json["bundle"]) == (3, None, None)
    assert "The script passes" in ran.json["text"]


def test_a_known_cause_and_its_advice_come_before_any_report(here):
    here.scripts(train="import tensorflow as tf\ntf.keras.Sequential().predict_classes([1])")
    answer = here.run("train.py", "--bad", KERAS_2, "--device", "cpu", "--budget", "0.01", verb="triage", tf=None).json
    words = " ".join(answer["text"].split())
    assert answer["cause"]["id"] == "predict-classes"
    assert "Known cause TensorFlow 2.6 removed" in words
    assert "Today Not tried here: Use model.predict" in words
    assert "only if it does not fit your case" in words


def test_stages_that_run_out_of_time_still_leave_a_bundle_of_the_users_script(here):
    here.scripts(train=SCRIPT)
    answer = here.run("train.py", *ENDS, "--budget", "0.01", verb="triage", tf=OLD).json
    assert answer["bundle_check"] == "reproduced"
    assert "--resume goes on" in answer["text"]
    assert "unneeded" in (here.out / "issue.md").read_text()


@pytest.mark.slow
def test_a_night_triages_its_new_failure(here):
    here.scripts(train="import tensorflow as tf\nprint('unneeded')\ntf.Session()\n")
    flags = ["nightly", "train.py", "--backend", "local", "--device", "cpu", "--out", "history", "--json"]
    here.tfmatrix(*flags, "--tf", OLD)
    night = here.tfmatrix(*flags, "--tf", KERAS_2, "--triage", "--budget", "1")
    page = here.path / night.cell["news"]["bisection"].removeprefix("See ")
    assert "has no attribute 'Session'" in page.with_name("issue.md").read_text()
