"""The evaluator, with an executor that follows a script in place of running cells."""

import dataclasses
import threading

import pytest

from made_up_runs import cell, plan_of
from tfmatrix.engine.environments import Environments
from tfmatrix.engine.evaluator import Evaluator
from tfmatrix.engine.resuming import resumed_plan
from tfmatrix.model.attempt import Attempt, Outcome
from tfmatrix.model.events import Finished
from tfmatrix.model.plan import Skip
from tfmatrix.runtime.context import Context
from tfmatrix.sources.index import Index
from tfmatrix.store.run import Run
from tfmatrix.util.errors import Cancelled, UserError

A, B, C = cell("a"), cell("b"), cell("c")
PASS = Outcome("pass")
HANG = Outcome("fail", "hang", "It hung.", "hang")
HOST_ERROR = Outcome("error", "host", "The host failed.", "host")


class Scripted:
    """Each attempt passes, unless `script` names it. A function there is called, and gives the outcome."""

    def __init__(self, run, script):
        self.run = run
        self.script = script
        self.made = []

    def make(self, assignment):
        name = f"{assignment.cell.id}{assignment.number}"
        self.made.append(name)
        self.run.begin_attempt(assignment.cell.id, assignment.number)
        outcome = self.script.get(name, PASS)
        if callable(outcome):
            outcome = outcome()
        return Attempt(assignment.cell.id, assignment.number, outcome, assignment.role, ending="exit")

    def close(self):
        pass


class Bench:
    """Evaluators for one run's folder. Each one after the first resumes it."""

    def __init__(self, environments, folder):
        self.environments = environments
        self.context = environments.context
        self.context.stop.clear()
        self.context.events.emit = self._hear
        self.run = Run(folder, durable=False)
        self.told = []

    def _hear(self, event):
        if isinstance(event, Finished):
            self.told.append(event.result)

    def evaluator(self, *cells, script=None, jobs=1, **options):
        self.executor = Scripted(self.run, script or {})
        return Evaluator(self.environments, self.run, plan_of(*cells, jobs=jobs, **options), self.executor)

    def recorded(self, cell):
        return [attempt.outcome for attempt in self.run.attempts(cell.id)]


@pytest.fixture(scope="module")
def environments(tmp_path_factory):
    return Environments(Index(Context(tmp_path_factory.mktemp("cache"))), plan_of())


@pytest.fixture
def bench(environments, tmp_path):
    return Bench(environments, tmp_path)


def test_cells_run_in_the_plans_order_and_each_is_told_once_after_its_repeats(bench):
    bench.evaluator(B, A, script={"a2": HANG}, repeat=2).run_plan()
    assert bench.executor.made == ["b1", "b2", "a1", "a2"]
    assert [result.id for result in bench.told] == ["b", "a"]
    assert [result.status for result in bench.told] == ["pass", "flaky"]
    assert bench.recorded(A) == [PASS, HANG]


def test_attempts_run_side_by_side_and_are_kept_in_their_own_order(bench):
    second_is_recorded = threading.Event()

    def after_the_second():
        assert second_is_recorded.wait(30)
        return HANG

    def third():  # It starts in the thread that the second has left.
        second_is_recorded.set()
        return PASS

    evaluator = bench.evaluator(A, script={"a1": after_the_second, "a3": third}, jobs=2, repeat=3)
    evaluator.run_plan()
    assert [attempt.outcome for attempt in evaluator.records(A)] == [HANG, PASS, PASS]


def test_a_resumed_run_makes_only_the_missing_attempts(bench):
    bench.evaluator(A, script={"a1": HANG}).run_plan()
    bench.evaluator(A, B, repeat=2).run_plan()
    assert bench.executor.made == ["a2", "b1", "b2"]
    assert bench.recorded(A) == [HANG, PASS]


def test_a_resumed_run_repeats_an_error_of_the_host_and_no_failure(bench):
    bench.evaluator(A, B, script={"a1": HOST_ERROR, "b1": HANG}).run_plan()
    bench.evaluator(A, B).run_plan()
    assert bench.executor.made == ["a1"]
    assert bench.recorded(A) == [PASS]


def test_a_skipped_cell_is_told_and_never_run(bench):
    skipped = dataclasses.replace(A, skip=Skip("no-gpu", "There is none."))
    bench.evaluator(skipped).run_plan()
    assert bench.executor.made == []
    assert [result.status for result in bench.told] == ["skip"]


def test_a_broken_environment_costs_only_its_own_cells_and_one_record_each(bench):
    broken = cell("broken", environment="absent")
    evaluator = bench.evaluator(broken, A, repeat=2)
    evaluator.run_plan()
    evaluator.evaluate([broken], 3)
    assert bench.executor.made == ["a1", "a2"]
    assert [outcome.status for outcome in bench.recorded(broken)] == ["error"]
    assert "/no/such/python" in bench.recorded(broken)[0].message


def test_a_stop_keeps_the_attempt_that_was_finishing_and_leaves_the_rest_to_resume(bench):
    def stops_and_passes():
        bench.context.stop.set()
        return PASS

    script = {"b1": stops_and_passes, "c1": bench.context.stop.check}
    with pytest.raises(Cancelled):
        bench.evaluator(A, B, C, script=script).run_plan()
    assert bench.recorded(B) == [PASS]
    assert bench.recorded(C) == []

    bench.context.stop.clear()
    bench.evaluator(A, B, C).run_plan()
    assert bench.executor.made == ["c1"]


def test_an_executor_that_raises_stops_the_run_and_loses_no_record(bench):
    def breaks():
        raise RuntimeError("broken")

    with pytest.raises(RuntimeError, match="broken"):
        bench.evaluator(A, B, script={"b1": breaks}).run_plan()
    assert bench.context.stop.is_set()
    assert bench.recorded(A) == [PASS]
    assert bench.recorded(B) == []


def test_an_attempt_for_a_comparison_is_recorded_and_not_counted(bench):
    evaluator = bench.evaluator(A, script={"a2": HANG})
    evaluator.run_plan()
    evaluator.again(A, "control")
    evaluator.evaluate([A], 2)
    assert bench.recorded(A) == [PASS, HANG, PASS]
    assert bench.told[-1].status == "pass"
    assert bench.told[-1].attempts == 2


def test_a_resumed_plan_keeps_the_old_cells_and_takes_the_new_repeats(tmp_path):
    plan = resumed_plan(plan_of(B, A), plan_of(A, C, repeat=3), tmp_path)
    assert plan.cells == (B, A, C)
    assert plan.matrix.options.repeat == 3


def test_a_run_is_not_resumed_under_other_rules(tmp_path):
    with pytest.raises(UserError, match="had stall = 60, not 5"):
        resumed_plan(plan_of(A), plan_of(A, stall=5), tmp_path)
