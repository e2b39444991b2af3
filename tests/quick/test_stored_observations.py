"""What the judge was given comes back whole from a run's folder, and a run is judged again from it."""

import dataclasses
import json
import math

import pytest

from made_up_runs import cell, plan_of
from tfmatrix.executors.judgement import judged
from tfmatrix.model.attempt import Attempt, Comparison, Outcome, Reading, Telemetry
from tfmatrix.model.observation import Circumstances, Observation, Observed, Stuck
from tfmatrix.report.files import grid_of
from tfmatrix.store.attempt_files import read_timeline
from tfmatrix.store.observations import NOT_STORED, Incomplete, load_observed, save_observed
from tfmatrix.store.run import Run
from tfmatrix.util.errors import UserError
from tfmatrix.workflows.rejudge import Kept, rejudge

OLD, NEW = cell("old", tensorflow="2.15.1"), cell("new", tensorflow="2.16.2")
FALLING = [1 / step for step in range(1, 21)]
WRONG = [1.2 * loss for loss in FALLING]
MISMATCH = Comparison("old", {1: Outcome("fail", "mismatch", "It is wrong.", "mismatch")})
CIRCUMSTANCES = Circumstances(stall=60)


def append_events(folder, *events):
    with (folder / "events.jsonl").open("a") as stream:
        stream.writelines(f"{json.dumps(event)}\n" for event in events)


def train(folder, losses, step_seconds=0.01):
    """Leave the files of a process that reports these losses, and return what is seen of it."""
    (folder / "output.log").write_text("done\n")
    append_events(
        folder,
        {"e": "start", "pid": 7},
        {"e": "stream", "id": "loop", "source": "scenario", "trains": True},
        {"e": "at", "pid": 7, "where": "train.py:3"},
    )
    for number, loss in enumerate(losses, 1):
        step = {"n": number, "t": number * step_seconds, "loss": loss, "seconds": step_seconds}
        append_events(folder, {"e": "step", "id": "loop"} | step)
    return Observation("exit", 0, timeline=read_timeline(folder), output="done\n")


def new_run(folder, *cells, **options):
    run = Run(folder, durable=False)
    run.save_plan(plan_of(*cells, **options))
    return run


def record(run, cell, losses, number=1, role="verdict", warm=False, **pace):
    folder = run.begin_attempt(cell.id, number)
    observed = Observed(CIRCUMSTANCES, {"": train(folder, losses, **pace)})
    save_observed(folder, observed)
    unjudged = Attempt(cell.id, number, Outcome("planned"), role, warm=warm)
    run.save_attempt(judged(unjudged, observed, run.plan(), cell, folder))
    return folder


def rejudged(run, **changes):
    return rejudge(run, dataclasses.replace(run.plan().matrix.options, **changes))


def kinds(again):
    return [result.kind for result in again.grid.cells]


def test_every_field_of_an_observation_comes_back(tmp_path):
    (tmp_path / "stacks.txt").write_text("all the stacks\r\n")
    seen = dataclasses.replace(
        train(tmp_path, FALLING),
        ending="hang",
        exit_code=9,
        seconds=3.5,
        quiet_seconds=2.5,
        forbidden_line="retracing",
        stuck=Stuck(0.5, 1, "all the stacks\r\n", "main", True, ("train.py:3",), (8,)),
        telemetry=Telemetry("H100", 80, (Reading(1, 99),), xids=(31,)),
        notes=("A note.",),
        crashes=((8, "Segmentation fault"),),
        forbidden_in_tests={"test_a.py::test_b": "retracing"},
    )
    unset = Observation("exit")
    assert [name for name, value in vars(seen).items() if value == vars(unset)[name]] == []

    observed = Observed(Circumstances(10, 300, "2.15.1", "ImportError", ("Loosened.",), "Warm."), {"": seen})
    save_observed(tmp_path, observed)
    assert load_observed(tmp_path) == observed
    assert "all the stacks" not in (tmp_path / "observation.json").read_text()


def test_events_that_came_while_the_process_was_being_ended_are_left_out(tmp_path):
    seen = train(tmp_path, FALLING)
    append_events(
        tmp_path,
        {"e": "step", "id": "loop", "n": 21, "t": 1, "loss": 1},
        {"e": "at", "pid": 7, "where": "train.py:9"},
        {"e": "end", "t": 2},
    )
    save_observed(tmp_path, Observed(CIRCUMSTANCES, {"": seen}))
    timeline = load_observed(tmp_path).processes[""].timeline
    assert timeline.main.count == 20
    assert timeline.where == {7: "train.py:3"}
    assert timeline.last("end") is None


def test_events_that_never_reached_the_file_are_missed(tmp_path):
    seen = train(tmp_path, FALLING)
    (tmp_path / "events.jsonl").write_text("")
    save_observed(tmp_path, Observed(CIRCUMSTANCES, {"": seen}))
    with pytest.raises(Incomplete, match="lacks some of what was seen"):
        load_observed(tmp_path)


def test_no_file_outside_the_attempts_folder_is_read(tmp_path):
    folder = tmp_path / "attempt"
    folder.mkdir()
    processes = {"": train(folder, FALLING), "..": train(tmp_path, FALLING)}
    save_observed(folder, Observed(CIRCUMSTANCES, processes))
    with pytest.raises(Incomplete, match="a folder that is not the attempt's"):
        load_observed(folder)


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("observation.json", None, NOT_STORED),
        ("observation.json", "{", "is damaged"),
        ("observation.json", '{"format": 99}', "has format 99"),
        ("events.jsonl", None, "Its events.jsonl is missing or has changed."),
        ("output.log", "cut", "Its output.log is missing or has changed."),
    ],
)
def test_an_attempt_without_all_its_files_keeps_its_verdict(tmp_path, name, content, reason):
    run = new_run(tmp_path, OLD)
    path = record(run, OLD, [2, 1, math.nan]) / name
    assert kinds(rejudged(run, allow=("nan",))) == [None]
    path.unlink()
    if content:
        path.write_text(content)
    again = rejudged(run, allow=("nan",))
    assert kinds(again) == ["nan"]
    assert reason in again.kept[0].reason


def test_a_failure_of_a_warm_start_says_that_it_is_unconfirmed(tmp_path):
    run = new_run(tmp_path, OLD, allow=("nan",))
    record(run, OLD, [2, 1, math.nan], warm=True)
    (result,) = rejudged(run, allow=()).grid.cells
    assert result.kind == "nan"
    assert "no fresh process has confirmed" in result.notes[-1]


def test_a_mismatch_needs_a_second_run_of_the_reference(tmp_path):
    run = new_run(tmp_path, OLD, NEW, compare=True, rtol=0.5)
    record(run, OLD, FALLING)
    record(run, NEW, WRONG)
    assert kinds(rejudged(run)) == [None, None]
    assert kinds(rejudged(run, rtol=1e-3)) == [None, "not-checked"]
    record(run, OLD, FALLING, number=2, role="control")
    assert kinds(rejudged(run, rtol=1e-3)) == [None, "mismatch"]


def test_a_slow_cell_needs_to_be_timed_alone(tmp_path):
    run = new_run(tmp_path, OLD, NEW)
    record(run, OLD, FALLING)
    record(run, NEW, FALLING, step_seconds=1)
    assert kinds(rejudged(run)) == [None, None]
    assert kinds(rejudged(run, fail_on=("slow",))) == [None, "not-checked"]
    record(run, OLD, FALLING, number=2, role="timing")
    record(run, NEW, FALLING, number=2, role="timing", step_seconds=1)
    assert kinds(rejudged(run, fail_on=("slow",))) == [None, "slow"]


def test_a_reference_that_has_lost_its_events_lets_no_cell_pass(tmp_path):
    run = new_run(tmp_path, OLD, NEW, compare=True)
    (record(run, OLD, FALLING) / "events.jsonl").unlink()
    record(run, NEW, WRONG)
    assert kinds(rejudged(run)) == [None, "not-checked"]


def test_attempts_of_the_first_release_keep_their_comparisons(tmp_path):
    run = new_run(tmp_path, OLD, NEW, compare=True)
    (record(run, OLD, FALLING) / "observation.json").unlink()
    (record(run, NEW, WRONG) / "observation.json").unlink()
    run.save_comparison("new", MISMATCH)
    again = rejudged(run, rtol=0.5)
    assert again.grid == grid_of(run)
    assert again.kept == (
        Kept("old", 1, NOT_STORED),
        Kept("new", 1, NOT_STORED),
    )


def test_an_unfinished_run_keeps_its_comparisons_and_passes_nothing_uncompared(tmp_path):
    run = new_run(tmp_path, OLD, NEW, cell("never-ran"), compare=True)
    record(run, OLD, [2, 1, math.nan])
    record(run, NEW, WRONG)
    run.save_comparison("new", MISMATCH)
    assert rejudged(run).grid == grid_of(run)
    again = rejudged(run, allow=("nan",))
    assert not again.compared_again
    assert kinds(again) == ["not-checked", "mismatch", "not-run"]
    with pytest.raises(UserError, match="cannot be compared in another way"):
        rejudged(run, rtol=0.5)


def test_an_option_that_decides_what_is_observed_is_refused(tmp_path):
    with pytest.raises(UserError, match="another value of fail_if"):
        rejudged(new_run(tmp_path, OLD), fail_if=("retracing",))


def test_a_folder_without_a_plan_is_refused(tmp_path):
    with pytest.raises(UserError, match="holds only a report"):
        rejudge(Run(tmp_path))
