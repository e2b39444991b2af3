"""Which switches apply, and how often one must pass."""

import random

import pytest

from tfmatrix.model.switches import all_switches
from tfmatrix.workflows.bisect.tally import Tally
from tfmatrix.workflows.switching import Change, Subject
from tfmatrix.workflows.why.confirming import confirmed, passes_needed

SWITCHES = range(8)


def names(source="", **axes):
    subject = Subject({"tensorflow": "2.18.1", "device": "cpu"} | axes, source)
    return {switch.name for switch in subject.switches()}


def test_a_switch_applies_only_to_its_device_its_releases_and_scripts_that_it_can_change():
    assert names(device="gpu") - names() == {"tf32-off", "autotuning-off"}
    assert names(tensorflow="1.14.0") == {"grappler-off", "one-thread"}
    assert names("import multiprocessing") - names() == {"spawn"}
    assert names("from tensorflow import keras") - names() == {"keras-2"}
    assert names("import keras") - names() == {"keras-2-imported"}
    assert names("import keras", tensorflow="2.15.1") == names()
    assert names("import keras", interpreter="/bin/python") == names()


def test_a_switch_that_is_on_already_is_not_tried():
    assert names() - names(**{"env.TF_ENABLE_ONEDNN_OPTS": "0", "env.TFMATRIX_SWITCH": "eager"}) == {
        "onednn-off",
        "eager",
    }


@pytest.mark.parametrize("switch", all_switches(), ids=lambda switch: switch.name)
def test_each_switch_changes_the_cell_and_has_a_line_to_paste(switch):
    subject = Subject({"tensorflow": "2.18.1"}, "")
    assert Change((switch,)).settings(subject)
    assert Change((switch,)).to_paste(subject)
    compile(switch.code, switch.name, "exec")


def test_a_rarer_failure_needs_more_passes():
    assert passes_needed(failures=12, passes=0) < passes_needed(6, 6) < passes_needed(3, 9)


def simulate(rate, cure, draw):
    """The switches that are confirmed, of a failure that comes at this rate under all but `cure`."""
    tallies = {name: Tally() for name in (*SWITCHES, "bad")}

    def attempt(name):
        tallies[name].add(name != cure and draw.random() < rate)

    while not tallies["bad"].failures:
        attempt("bad")
    for name in tallies:
        attempt(name)
    return confirmed(SWITCHES, ["bad"], tallies.get, attempt)


@pytest.mark.parametrize("rate", [1, 0.7, 0.4, 0.25])
def test_the_cure_of_a_flaky_failure_is_found_and_luck_rarely_is(rate):
    draw = random.Random(0)
    answers = [simulate(rate, cure=3, draw=draw) for _ in range(200)]
    assert sum(answer == [3] for answer in answers) >= 180
    assert sum(bool(set(answer) - {3}) for answer in answers) <= 6
