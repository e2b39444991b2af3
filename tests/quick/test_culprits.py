"""What a nightly run bisects, and what it says when it cannot."""

import dataclasses
import time

import grids
from tfmatrix.model.events import Finished, Notice
from tfmatrix.model.kinds import Kind
from tfmatrix.model.lock import Archive, Lock
from tfmatrix.model.matrix import Matrix
from tfmatrix.model.news import Entry, News
from tfmatrix.model.plan import Plan
from tfmatrix.runtime.context import Context
from tfmatrix.workflows.bisect.companions import Move, changed_companions
from tfmatrix.workflows.budget import until
from tfmatrix.workflows.nightly.culprits import Case, alike, find_culprits


def lock(packages, **more):
    archives = tuple(Archive(name, version, "", "", "") for name, version in packages.items())
    return Lock("2.15.1", "tensorflow", "3.11", "2024-03-08", (), archives, **more)


OLD = lock({"six": "1.15.0", "ml-dtypes": "0.2.0", "numpy": "1.26.4"})
NEW = lock({"six": "1.16.0", "ml-dtypes": "0.3.0", "numpy": "1.26.4"})
BETWEEN_THE_LOCKS = {"six": Move("1.15.0", "1.16.0"), "ml-dtypes": Move("0.2.0", "0.3.0")}
STILL = {"tensorflow": "2.15.1"}


def case(before, tonight, bad_lock=NEW, **more):
    last_pass = Entry("row", "id", "fit", before, "pass", "passing", "pass")
    result = grids.result("fit", tonight, Kind.HANG, **more)
    return Case(result, News("new_failure", is_new=True), last_pass, OLD, bad_lock)


def test_companions_are_the_packages_of_both_locks_with_cuda_in_place_of_its_wheels():
    good = lock({"tensorflow": "1", "six": "1", "gone": "1", "nvidia-cublas-cu12": "1"}, cuda="12.2", cudnn="8.9")
    bad = lock({"tensorflow": "2", "six": "2", "added": "2", "nvidia-cublas-cu12": "2"}, cuda="12.3", cudnn="8.9")
    assert changed_companions(good, bad, held={}) == {"six": Move("1", "2"), "cuda": Move("12.2", "12.3")}


def test_a_companion_that_is_held_is_left_out_however_it_is_spelled():
    assert list(changed_companions(OLD, NEW, held={"ML_dtypes": "0.3.0"})) == ["six"]


def test_under_the_same_tensorflow_the_packages_that_moved_are_bisected():
    assert case(STILL, STILL).moves() == BETWEEN_THE_LOCKS


def test_a_new_tensorflow_is_bisected_without_the_packages_that_it_brought():
    assert case(STILL, {"tensorflow": "2.16.1"}).moves() == {"tensorflow": Move("2.15.1", "2.16.1")}


def test_packages_that_follow_a_date_of_their_own_are_bisected_beside_a_new_tensorflow():
    moves = case(STILL, {"tensorflow": "2.16.1", "as_of": "2024-04-01"}).moves()
    assert moves == {"tensorflow": Move("2.15.1", "2.16.1"), **BETWEEN_THE_LOCKS}


def test_a_python_that_was_left_to_its_default_is_no_end():
    moved = case({"python": "3.11"}, {"python": "3.12"}, bad_lock=OLD, follows={"python": ""})
    assert moved.moves() == {}


def test_a_package_that_is_an_axis_is_moved_once_under_the_axis_name():
    moves = case({"ml_dtypes": "0.2.0"}, {"ml_dtypes": "0.3.0"}).moves()
    assert set(moves) == {"ml_dtypes", "six"}


def test_cells_that_fail_alike_share_a_bisection_and_the_most_go_first():
    alone = case(STILL, STILL, signature="hang in predict")
    first = case(STILL, STILL | {"env.A": "0"}, signature="hang in fit")
    second = case(STILL, STILL | {"env.A": "1"}, signature="hang in fit")
    other_moves = dataclasses.replace(second, bad_lock=OLD)
    assert alike([alone, first, other_moves, second]) == [[first, second], [alone], [other_moves]]


def test_a_failure_after_no_change_has_nothing_to_bisect(tmp_path):
    unchanged = case(STILL, STILL, bad_lock=OLD)
    plan = Plan(Matrix(), {}, {}, ())
    found = find_culprits(Context(tmp_path), plan, [unchanged], tmp_path, budget=60)
    news = found[unchanged.result.id]
    assert news.change == "new_failure"
    assert news.bisection == "No version changed, so there is nothing to bisect."


def test_a_spent_budget_stops_the_bisection_and_not_the_night(tmp_path):
    night = Context(tmp_path)
    with until(night, deadline=time.monotonic()) as limited:
        assert limited.stop.wait(30)
    assert not night.stop.is_set()


def test_stopping_the_night_stops_its_bisection(tmp_path):
    night = Context(tmp_path)
    with until(night, deadline=time.monotonic() + 3600) as limited:
        assert not limited.stop.is_set()
        night.stop.set()
        assert limited.stop.wait(30)


def test_the_steps_of_a_bisection_are_shown_and_its_verdicts_are_not(tmp_path):
    shown = []
    with until(Context(tmp_path, shown.append), deadline=time.monotonic() + 3600) as limited:
        limited.events.emit(Finished(grids.result("fit", STILL, Kind.HANG)))
        limited.events.emit(Notice("Step 1"))
    assert shown == [Notice("Step 1")]
