"""The words, commands and layout that every report shares."""

import dataclasses

import pytest

from grids import result, results
from tfmatrix.model.attempt import Cause
from tfmatrix.model.bisection import Culprit
from tfmatrix.model.news import Difference, News
from tfmatrix.report import text
from tfmatrix.report.commands import axis_flags
from tfmatrix.report.layout import Choice, lay_out
from tfmatrix.util.errors import UserError

HANG = result("fit", {"tensorflow": "2.15.1"}, "hang")


def passing(scenario, axes):
    return results(scenario, axes, lambda _: False)


@pytest.mark.parametrize(
    ("output", "cleaned"),
    [
        ("\x1b[31mred\x1b[0m", "red"),
        ("10%\r50%\r100%\r\ndone", "100%\ndone"),
        ("a\x00b\u202ec", "a\ufffdb\ufffdc"),
    ],
)
def test_a_scripts_output_is_made_inert(output, cleaned):
    assert text.clean(output) == cleaned


@pytest.mark.parametrize(
    ("fields", "word"),
    [
        ({}, "HANG"),
        ({"known": True, "control": True}, "HANG (known)"),
        ({"control": True}, "HANG (control)"),
        ({"status": "flaky", "failures": 1, "attempts": 3}, "FLAKY hang 1/3"),
        ({"status": "error", "kind": "build"}, "ERROR build"),
        ({"status": "skip", "kind": "no-gpu"}, "skip"),
    ],
)
def test_a_verdict_in_words(fields, word):
    assert text.word(dataclasses.replace(HANG, **fields)) == word


def test_a_story_says_where_why_and_what_changed():
    differences = (Difference("numpy", "1.26", "2.0"), Difference("script fit.py", "aaaa", "bbbb"))
    culprit = Culprit("cuda", "12.1", "12.3", untested=("12.2",))
    news = News("new_failure", last_pass="2026-03-01T02:30:59+00:00", differences=differences, culprits=(culprit,))
    cause = Cause("queue", "The queue is empty.", "Fill it.")
    cell = dataclasses.replace(HANG, message="It stopped.", where="fit.py:3", cause=cause, news=news)
    assert text.story(cell) == [
        "It stopped. [fit.py:3]",
        "Cause: The queue is empty.",
        "Next: Fill it.",
        "Changed since the last pass (2026-03-01 02:30 UTC): numpy 1.26 to 2.0, script fit.py.",
        "At fault: CUDA, from 12.1 (good) to 12.3 (bad), with 12.2 untested between.",
    ]


def test_known_failures_are_counted_apart():
    cells = [dataclasses.replace(HANG, known=True), HANG, result("fit", {}, None)]
    assert text.summary(cells) == "3 cells: 1 passed, 1 failed, 1 known to fail."


def test_one_broken_build_is_one_trouble_for_every_scenario():
    broken = [dataclasses.replace(result(name, {}, "build"), status="error") for name in "ab"]
    hanging = [result(name, {}, "hang") for name in "ab"]
    assert text.troubles(broken + hanging) == [broken, hanging[:1], hanging[1:]]


@pytest.mark.parametrize(
    ("axes", "flags"),
    [
        ({"tensorflow": ["2.15", "2.16"]}, ["--tf", "2.15,2.16"]),
        ({"numpy": ["2.0"]}, ["--with", "numpy=2.0"]),
        ({"env.FLAGS": ["a,b", "c"]}, ["--env", r"FLAGS=a\,b,c"]),
        ({"param.batch": ["8"], "host": ["lab"]}, ["--param", "batch=8"]),
    ],
)
def test_axes_become_flags(axes, flags):
    assert axis_flags(axes) == flags


def test_versions_go_across_in_order_and_parameters_go_down():
    axes = {"tensorflow": ["2.10.0", "2.9.0"], "device": ["cpu"], "param.batch": ["16", "8"]}
    layout = lay_out(passing("fit", axes))
    assert [layout.column_label(column) for column in layout.columns] == [["TF 2.9.0"], ["TF 2.10.0"]]
    assert [layout.row_label(row) for row in layout.rows] == ["fit batch=8", "fit batch=16"]
    assert layout.constant == {"device": "cpu"}


def test_a_grid_that_is_too_wide_is_turned():
    layout = lay_out(passing("fit", {"tensorflow": ["2.1", "2.2", "2.3"]}), most_columns=2)
    assert layout.row_keys == ("tensorflow",)
    assert layout.column_keys == ("scenario",)


@pytest.mark.parametrize(
    ("choice", "complaint"),
    [
        (Choice(rows=("tensorflw",)), "Did you mean tensorflow?"),
        (Choice(rows=("tf",), columns=("tensorflow",)), "in both --rows and --columns"),
    ],
)
def test_a_choice_that_cannot_be_laid_out(choice, complaint):
    with pytest.raises(UserError, match=complaint):
        lay_out([HANG], choice)
