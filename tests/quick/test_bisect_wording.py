"""What a bisection says of its answer."""

import dataclasses
import textwrap

import pytest

from tfmatrix.model import bisection
from tfmatrix.model.bisection import Bisection, Culprit
from tfmatrix.workflows.bisect.boundary import SEVERAL, Boundary
from tfmatrix.workflows.bisect.lines import Line
from tfmatrix.workflows.bisect.scan import axes_to_scan
from tfmatrix.workflows.bisect.search import Answer
from tfmatrix.workflows.bisect.tally import Tally, Untestable
from tfmatrix.workflows.bisect.wording import describe, why_inconclusive

FOUND = Bisection(
    outcome="found",
    axis="tensorflow",
    good="2.9.3",
    bad="2.10.0",
    culprits=(Culprit("tensorflow", "2.9.3", "2.10.0"),),
    confidence=0.997,
    probes=2,
    attempts=5,
    scenario="repro",
    failure="exception: ValueError: two\nlines",
    held={"device": "cpu"},
    evidence=(
        bisection.TestedValue("tensorflow", "2.9.3", failures=0, attempts=3),
        bisection.TestedValue("tensorflow", "2.10.0", failures=2, attempts=2),
    ),
    command="tfmatrix bisect repro.py",
)
PASSES = Tally(passes=14)
FAILS = Tally(failures=1)
UNBUILT = Tally(untestable=Untestable("no wheel"))
CRASHES = Tally(untestable=Untestable("it crashed", other_failure="crash SIGSEGV"))


def test_an_answer_in_full():
    expected = """\
        repro starts to fail in TensorFlow 2.10.0; 2.9.3 is the last that passes.
          failure    exception: ValueError: two lines
          held       device=cpu
          certainty  99.7%
          cost       2 settings, 5 attempts

        TensorFlow, from the good end to the bad:
          2.9.3   good      failed 0 of 3
          2.10.0  bad       failed 2 of 2

        At fault: TensorFlow, from 2.9.3 (good) to 2.10.0 (bad).

        Repeat: tfmatrix bisect repro.py"""
    assert describe(FOUND) == textwrap.dedent(expected)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"finds_fix": True}, "is fixed in TensorFlow 2.9.3; 2.10.0 is the last that fails."),
        ({"untested": ("2.9.4",)}, "starts to fail somewhere between TensorFlow 2.9.3 (good) and 2.10.0 (bad)."),
        ({"untested": ("2.9.4",)}, "any of these, which could not be tested: 2.9.4."),
        ({"first_failure": "2.9.4"}, "2.9.4 is the first failure of any kind"),
        ({"rate": 0.3}, "99.7%; it shows in about 30% of attempts"),
        ({"yanked": ("2.9.5",)}, "yanked and so not tried: TensorFlow 2.9.5."),
        ({"culprits": (*FOUND.culprits, Culprit("env.A", "0", "1"))}, "that passes. That needs env.A=1."),
        ({"culprits": (Culprit("six", "1", "2"), Culprit("h5py", "3", "4"))}, "At fault together: six, from 1"),
        ({"compare_url": "https://example.org/a...b"}, "Commits between them: https://example.org/a...b\nRepeat:"),
    ],
)
def test_each_circumstance_is_told(changes, words):
    assert words not in describe(FOUND)
    assert words in describe(dataclasses.replace(FOUND, **changes))


def test_no_answer_claims_no_certainty():
    text = describe(Bisection(scenario="repro", notes=("Both ends pass.",), suggestion="tfmatrix run repro.py"))
    assert text.startswith("repro: no answer.\n")
    assert "certainty" not in text
    assert "Both ends pass.\n\nScan between the ends: tfmatrix run repro.py\n" in text


@pytest.mark.parametrize(
    ("outcome", "good", "bad", "words"),
    [
        ("untestable-end", UNBUILT, FAILS, "The good end cannot be tested: no wheel"),
        ("untestable-end", UNBUILT, UNBUILT, "The bad end cannot be tested: no wheel"),
        ("untestable-end", PASSES, CRASHES, "--match does not match it: it crashed"),
        ("untestable-end", CRASHES, FAILS, "The good end fails in another way"),
        ("untestable-end", CRASHES, PASSES, "so they may be swapped"),
        ("good-end-fails", FAILS, FAILS, "1.0 does not pass either"),
        ("bad-end-passes", PASSES, PASSES, "Both ends pass (the bad end was tried 14 times)"),
        ("bad-end-passes", Tally(), PASSES, "The bad end passes"),
        ("inconsistent", PASSES, FAILS, "fits no single boundary"),
        ("undecided", PASSES, FAILS, "too rare to place"),
    ],
)
def test_why_there_is_no_answer(outcome, good, bad, words):
    boundary = Boundary("six", {}, Line(["1.0", "2.0"]), [good, bad], Answer(outcome, 0, 1))
    assert words in why_inconclusive(boundary)


def test_the_evidence_leaves_out_what_was_never_tried_and_what_is_untestable_outside_the_gap():
    tallies = {"1": PASSES, "2": UNBUILT, "3": PASSES, "4": UNBUILT, "5": CRASHES, "6": FAILS, "7": Tally(), "8": FAILS}
    boundary = Boundary("six", {}, Line(list(tallies)), list(tallies.values()), Answer("range", good=2, bad=5))
    assert [row.value for row in boundary.evidence] == ["1", "3", "4", "5", "6", "8"]
    assert boundary.culprit == Culprit("six", "3", "6", untested=("4", "5"))
    assert boundary.first_failure == "5"


def scan(key, values):
    tallies = [Tally() for _ in values]
    boundary = Boundary(key, {key: values[-1]}, Line(values), tallies, Answer("bad-end-passes", 0, len(values) - 1))
    return axes_to_scan(boundary).get(key)


def test_a_scan_always_has_the_good_end():
    assert scan("tensorflow", ["2.9.3", "2.8.4"]) == ("2.9.3", "2.8.4..2.9.3")


def test_a_scan_of_many_releases_goes_by_minors():
    assert scan("six", [f"1.{minor}.0" for minor in range(12)]) == ("1.0.0", "1.0..1.11")


def test_a_scan_of_many_days_takes_a_few_and_always_the_last():
    days = [f"2020-01-{day:02}" for day in range(1, 31)]
    assert scan("as_of", days) == (*days[::3], "2020-01-30")


@pytest.mark.parametrize("key", ["env.A", SEVERAL])
def test_values_without_an_order_have_no_scan(key):
    assert scan(key, ["0", "1"]) is None


def test_nothing_is_called_at_fault_while_its_companions_are_untried():
    text = describe(dataclasses.replace(FOUND, companions_untried=True))
    assert "At fault" not in text
    assert "Other packages change with it" in text
