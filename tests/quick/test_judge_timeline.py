"""Reading the probe's events, and the numbers that are kept of them."""

import pytest
from recordings import FALLING, NAN, Recording

from tfmatrix.judge import metrics
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.model.timeline import Timeline


@pytest.mark.parametrize("line", [b'{"e": "sta', b"[1]", b"{}", b'{"e": "step", "id": "unknown"}', b"\xff"])
def test_a_line_that_is_no_event_is_passed_over(line):
    timeline = Timeline()
    timeline.read(line)
    assert timeline == Timeline()


def test_half_a_character_is_replaced():
    timeline = Timeline()
    timeline.read(rb'{"e": "note", "text": "caf\udce9"}')
    assert timeline.last("note")["text"] == "caf?"


@pytest.mark.parametrize(("trains", "progress"), [(True, 60), (False, 0)])
def test_only_steps_that_train_are_progress(trains, progress):
    timeline = Recording().timeline
    before = timeline.progress
    timeline.add({"e": "stream", "id": "1", "source": "tape", "trains": trains})
    for step in range(1, 61):
        timeline.add({"e": "step", "id": "1", "n": step, "t": step})
    assert timeline.progress - before == progress


def test_steps_are_numbered_by_the_longest_loop_and_a_hang_by_the_latest():
    timeline = Recording().loop(FALLING, "a.py:1").loop([1, 2], "a.py:2").timeline
    assert timeline.main.where == "a.py:1"
    assert timeline.latest.where == "a.py:2"


def test_the_scenarios_own_loop_stands_in_for_the_hooked_ones():
    timeline = Recording().loop([1, 2], source="scenario").loop(FALLING).timeline
    assert timeline.main.source == "scenario"
    assert timeline.latest.source == "scenario"
    assert [stream.source for stream in timeline.loss_streams] == ["scenario"]


def test_a_curve_is_thinned_and_ends_on_its_last_finite_point():
    timeline = Recording().loop([*range(1, 1001), NAN]).timeline
    curve = metrics.curves(timeline)["loss"]
    assert len(curve) <= metrics.CURVE_POINTS
    assert curve[0] == (1, 1)
    assert curve[-1] == (1000, 1000)


def test_a_step_is_timed_only_if_enough_follow_the_tracing():
    assert metrics.step_seconds(Recording().loop(FALLING[:10], seconds=0.25).timeline) == 0.25
    assert metrics.step_seconds(Recording().loop(FALLING[:9], seconds=0.25).timeline) is None


def test_a_full_disk_is_the_hosts_whichever_tool_met_it():
    assert CellError(Kind.BUILD, "pip failed.", "OSError: No space left on device").kind == "host"
    assert CellError(Kind.BUILD, "pip failed.", "OSError: Permission denied").kind == "build"
