"""The verdict rules on recorded observations. Each accusation stands beside a healthy look-alike."""

import itertools
import math
import re

import pytest

from tfmatrix.judge import compare
from tfmatrix.judge.attempt import Setting, judge
from tfmatrix.model.attempt import Attempt, Outcome
from tfmatrix.model.matrix import Options
from tfmatrix.model.observation import Observation, Stuck
from tfmatrix.model.plan import Cell
from tfmatrix.model.scenario import Scenario
from tfmatrix.model.timeline import Timeline
from tfmatrix.watch.output import read_loss

NAN = math.nan
FALLING = [1 / step for step in range(1, 61)]
RUNAWAY = [1.5**step for step in range(60)]
NOISY_EPOCH = [30, 28, 25, 20, 20, 15, 12, 10]
SPOILT = {"name": "kernel", "count": 1, "size": 4}
MEGABYTE = 2**20


class Recording:
    """Events as the probe writes them, one second apart."""

    def __init__(self):
        self.timeline = Timeline()
        self.clock = itertools.count(1)
        self.add("start").add("imported", version="2.15.1", file="tensorflow")

    def add(self, event, pid=1, **fields):
        self.timeline.add({"e": event, "t": next(self.clock), "pid": pid, **fields})
        return self

    def loop(
        self, losses, where="a.py:1", model="", source="tape", facts=("applied",), look=None, growth=0, trains=True
    ):
        name = f"1.{len(self.timeline.streams)}"
        self.add("stream", id=name, source=source, trains=trains, where=where, model=model)
        for fact in facts:
            self.add("fact", id=name, name=fact, value=True)
        self.add("look", id=name, n=0, variables=4, largest=1)
        for step, loss in enumerate(losses, 1):
            self.add("step", id=name, n=step, loss=loss, memory=(500 + growth * step) * MEGABYTE)
            seen = {"variables": 4, "changed": 4, "largest": 1} | (look(step) if look else {})
            self.add("look", id=name, n=step, **seen)
        return self

    def fit(self, **changes):
        whole = {"epochs_asked": 10, "steps_asked": 8, "epochs": 10, "empty_epochs": 0, "last_epoch": 10, "batches": 80}
        return self.add("fit", **whole | {"where": "a.py:1", "was_stopped": False} | changes)

    def result(self, finite, what="evaluation", model="m", where="a.py:9"):
        return self.add("result", model=model, what=what, where=where, finite=finite, value="nan", count=1, size=8)

    def death(self, **changes):
        fields = {"pid": 2, "job": "train[1]", "uses_tensorflow": True, "type": "ValueError", "message": "no"}
        return self.add("worker-died", **fields | changes)

    def judge(self, ending="exit", stuck=None, **options):
        seen = Observation(ending, 0 if ending == "exit" else None, timeline=self.timeline, stuck=stuck)
        scenario = Scenario("a", "script", "a.py", ".")
        return judge(seen, Setting(Cell("a", "a", {}, ""), scenario, Options(**options), "2.15.1"))


def still(step):
    return {"changed": 0}


def refreshing(step):
    return {"changed": 0, "rate": 0, "others_changed": True}


def spoilt_from(first):
    return lambda step: {"bad": SPOILT} if step >= first else {}


def rates(rate_at):
    return lambda step: {"rate": rate_at(step)}


def passes(recording, *batches):
    for count in batches:
        recording.add("pass", where="a.py:3", batches=count, steps=count)
    return recording


def new():
    return Recording()


PAIRS = {
    "a NaN at the end, and a skipped batch": (
        "nan",
        new().loop([*FALLING, NAN]),
        new().loop([*FALLING, NAN, 0.01]),
    ),
    "NaN for good, and a skipped batch that happens to be last": (
        "nan",
        new().loop([1, NAN, *FALLING, NAN, NAN]),
        new().loop([1, NAN, *FALLING, NAN]),
    ),
    "weights that stay spoilt behind a finite loss, and ones put back": (
        "nan",
        new().loop(FALLING, look=spoilt_from(20)),
        new().loop(FALLING, look=lambda step: {"bad": SPOILT} if step == 20 else {}),
    ),
    "a later stage goes NaN, and an earlier one does": (
        "nan",
        new().loop(FALLING).loop([1, NAN], "a.py:2"),
        new().loop([1, NAN]).loop(FALLING, "a.py:2"),
    ),
    "every trial goes NaN, and only the last does": (
        "nan",
        new().loop([1, NAN]).loop([1, NAN]),
        new().loop(FALLING).loop([1, NAN]),
    ),
    "one model's second round goes NaN, and another model's does": (
        "nan",
        new().loop(FALLING, model="m").loop([1, NAN], model="m"),
        new().loop(FALLING, model="m").loop([1, NAN], model="other"),
    ),
    "the last evaluation is NaN, and an earlier one is": (
        "nan",
        new().result(True).result(False),
        new().result(False).result(True),
    ),
    "the chosen model predicts NaN, and a dropped trial does": (
        "nan",
        new().result(True, "prediction", "good").result(False, "prediction", "bad", "a.py:20"),
        new().result(True, "prediction", "good").result(False, "prediction", "bad"),
    ),
    "printed losses end in NaN with their loop, and with a dropped trial": (
        "nan",
        new().loop([1, NAN]).loop([1, NAN], source="output"),
        new().loop(FALLING).loop([1, NAN]).loop([1, NAN], source="output"),
    ),
    "a runaway, and an attack": (
        "diverged",
        new().loop(RUNAWAY),
        new().loop(RUNAWAY, facts=["tunes_input"]),
    ),
    "a warm-up that overshoots, and a rate finder": (
        "diverged",
        new().loop(RUNAWAY, look=rates(lambda step: 1e-4 * step**2)),
        new().loop(RUNAWAY, look=rates(lambda step: 1e-6 * 1.3**step)),
    ),
    "a second stage that stays up, and one that comes down": (
        "diverged",
        new().loop(RUNAWAY, model="m").loop([RUNAWAY[-1]] * 20, "a.py:2", "m"),
        new().loop(RUNAWAY, model="m").loop(FALLING, "a.py:2", "m"),
    ),
    "other weights were loaded before, and after": (
        "diverged",
        new().add("loaded", model="m").loop(RUNAWAY, model="m"),
        new().loop(RUNAWAY, model="m").add("loaded", model="m"),
    ),
    "the first update blows up, and the first batch was easy": (
        "diverged",
        new().loop([0.1, *[50, 70] * 15]),
        new().loop([0.1, *[50, 70, 0.3] * 10]),
    ),
    "unread weights multiply, and they settle at a large value": (
        "diverged",
        new().loop([None] * 60, look=lambda step: {"largest": 1.5**step}),
        new().loop([None] * 60, look=lambda step: {"largest": 1e7 * (1 - 0.9**step)}),
    ),
    "input runs out, and training stops early": (
        "untrained",
        new().fit(epochs=2, last_epoch=2, batches=16),
        new().fit(epochs=2, last_epoch=2, batches=16, was_stopped=True),
    ),
    "every second epoch is empty, and one in a hundred is": (
        "untrained",
        new().fit(empty_epochs=5, batches=40),
        new().fit(epochs_asked=100, epochs=100, last_epoch=100, empty_epochs=1, batches=792),
    ),
    "no epoch is run, and a resumed fit runs the rest": (
        "untrained",
        new().fit(epochs=0, last_epoch=0, batches=0),
        new().fit(epochs=3, batches=24),
    ),
    "a fresh model is given no epoch, and a trained one is": (
        "untrained",
        new().loop([], model="m").fit(id="1.0", epochs=0, last_epoch=0, batches=0),
        new().loop(FALLING, model="m").fit(id="1.0", epochs=0, last_epoch=0, batches=0),
    ),
    "later passes are empty, and one client has no data": (
        "untrained",
        passes(new(), 8, 0, 0),
        passes(new(), 8, 8, 0, 8, 8),
    ),
    "weights never change, and they wait for accumulated gradients": (
        "untrained",
        new().loop(FALLING, look=still),
        new().loop(FALLING, look=lambda step: {"changed": 4 * (step % 16 == 0)}),
    ),
    "a second stage has a rate of 0, and one refreshes statistics": (
        "untrained",
        new().loop(FALLING, model="m").loop(FALLING, "a.py:2", "m", look=lambda step: {"changed": 0, "rate": 0}),
        new().loop(FALLING, model="m").loop(FALLING, "a.py:2", "m", look=refreshing),
    ),
    "a shuffled loss is the same in each epoch, and falls by a tenth": (
        "flat",
        passes(new().loop(NOISY_EPOCH * 10), 8),
        passes(new().loop([loss * (1 - epoch / 80) for epoch in range(10) for loss in NOISY_EPOCH]), 8),
    ),
    "gradients are never applied, and they are only studied": (
        "untrained",
        new().add("optimizer", where="a.py:1").loop(FALLING, facts=(), look=still),
        new().loop(FALLING, facts=(), look=still),
    ),
    "no step is taken, and saved weights are evaluated": (
        "untrained",
        new().add("optimizer", where="a.py:1").add("untouched"),
        new().add("optimizer", where="a.py:1").add("untouched").add("loaded"),
    ),
    "a graph's loss is read and never lowered, and the graph only predicts": (
        "untrained",
        new().add("optimizer", where="a.py:1").add("untouched").result(True),
        new().add("optimizer", where="a.py:1").add("untouched").result(True, "prediction"),
    ),
    "a loop is never entered, and a model's own train_step is never needed": (
        "untrained",
        new().add("optimizer", where="a.py:1").add("unreached", where="a.py:5").result(True),
        new().add("optimizer", where="a.py:1").add("unreached", where="a.py:5", has_own_step=True).result(True),
    ),
    "loaded weights get no batch, and a compiled model only predicts": (
        "untrained",
        passes(new().add("optimizer", where="a.py:1").add("loaded").add("unreached", where="a.py:5"), 0),
        new().add("optimizer", where="a.py:1").result(True, "prediction"),
    ),
    "the trainer dies, and a helper does": (
        "exception",
        new().death(),
        new().death(uses_tensorflow=False),
    ),
    "another fold ends well, and a second try does": (
        "exception",
        new().death().add("worker-ended", pid=3, job="train[2]"),
        new().death().add("worker-ended", pid=3, job="train[1]"),
    ),
    "a loop of predictions leaks, and one holds steady": (
        "leak",
        new().loop([None] * 100, trains=False, growth=2),
        new().loop([None] * 100, trains=False),
    ),
    "the loss never falls, and it has converged": (
        "flat",
        new().loop([0.69] * 60),
        new().loop(FALLING).loop([0.01] * 60, "a.py:2"),
    ),
    "a cross-entropy is negative, and another loss is": (
        "flat",
        new().loop([-step for step in range(60)], facts=["applied", "cross_entropy"]),
        new().loop([-step for step in range(60)]),
    ),
}


@pytest.mark.parametrize(("kind", "faulty", "healthy"), PAIRS.values(), ids=PAIRS)
def test_a_fault_is_told_from_its_look_alike(kind, faulty, healthy):
    asked = {"fail_on": (kind,)} if kind in ("leak", "flat") else {}
    accused, cleared = faulty.judge(**asked), healthy.judge(**asked)
    assert (accused.status, accused.kind) == ("fail", kind), accused
    assert cleared.status == "pass", cleared


def test_what_a_script_dropped_is_a_note_that_names_its_loop():
    outcome = new().loop(FALLING).loop([1, 2, NAN]).judge()
    assert outcome.notes == (
        "nan: The loss became nan at step 3 of the loop at a.py:1 (run 2 of 2). "
        "Another run of the same line went well, as in a search.",
    )


def test_a_run_that_was_stopped_is_not_blamed_for_what_it_had_yet_to_do():
    warming_up = new().loop(FALLING[:10], look=still)
    assert (warming_up.judge().kind, warming_up.judge("stopped", steps=10).status) == ("untrained", "pass")


def test_allow_makes_a_note_of_its_kinds_alone():
    recording = new().loop([1, NAN]).fit(batches=0)
    assert recording.judge(allow=("nan",)).kind == "untrained"
    allowed = recording.judge(allow=("nan", "untrained"))
    assert (allowed.status, [note.partition(":")[0] for note in allowed.notes]) == ("pass", ["nan", "untrained"])


@pytest.mark.parametrize(
    ("asked", "source"),
    [
        ({"steps": 100}, "tape"),
        ({"for_seconds": 100}, "tape"),
        ({"loss": "loss=(.*)"}, "output"),
        ({"fail_on": ("leak",)}, "tape"),
        ({"fail_on": ("flat",)}, "tape"),
    ],
)
def test_a_check_with_nothing_to_look_at_is_an_error(asked, source):
    empty = new().judge(**asked)
    assert (empty.status, empty.kind) == ("error", "not-checked")
    assert new().loop(FALLING, source=source).judge(**asked).status == "pass"


def test_a_failure_outranks_a_check_that_had_nothing_to_look_at():
    outcome = new().loop([1, NAN]).judge(fail_on=("starved",))
    assert (outcome.kind, outcome.notes[0][:17]) == ("nan", "--fail-on starved")


def test_a_pass_says_what_it_saw():
    assert new().loop(FALLING).loop([None] * 5, "a.py:2").judge().basis == (
        "Saw 65 training steps in 2 loops and 60 losses."
    )


@pytest.mark.parametrize(
    ("events", "stuck", "waits_on", "may_be_slow"),
    [
        ([("at", {"line": "with self.lock:"})], Stuck(0), "a lock", False),
        ([("at", {"is_poll": True})], Stuck(0), "polling", False),
        ([], Stuck(0, main_stack='File "/lib/queue.py", line 171 in get'), "a queue", False),
        ([("forked", {"pid": 2})], Stuck(0, 1, children_in_tensorflow=(2,)), "forked after TensorFlow", False),
        ([("forked", {"pid": 2})], Stuck(0, 1, main_stack='File "/multiprocessing/pool.py"'), "a child", True),
        ([("end", {})], Stuck(0, main_stack="delete_iterator (gen_dataset_ops.py:1)"), "destructor", False),
        ([], Stuck(1, stacks="queue_runner_impl.py"), "queue runners", False),
        ([], Stuck(1), "spinning", True),
    ],
)
def test_a_hang_says_what_it_waits_on(events, stuck, waits_on, may_be_slow):
    recording = new()
    for name, fields in events:
        recording.add(name, where="a.py:1", **fields)
    message = recording.judge("hang", stuck).message
    assert waits_on in message
    assert ("--stall" in message) == may_be_slow


@pytest.mark.parametrize(
    ("pattern", "line", "loss"),
    [
        (r"loss=([0-9.]+)", "loss=nan", "nan"),
        (r"loss: (\d+\.\d+) acc", "step 3 loss: -inf acc 0.5", "-inf"),
        (r"loss=([0-9.]+)", "loss=3.1e+20", "3.1e+20"),
        (r"loss=([0-9.]+)", "loss=0.25, precision=nan", "0.25"),
        (r"loss=([0-9.]+)", "loss=information", "None"),
        (r"loss", "loss is NaN", "nan"),
    ],
)
def test_a_printed_loss_is_read_even_where_the_pattern_expects_digits(pattern, line, loss):
    assert str(read_loss(re.compile(pattern), line)) == loss


def test_slowness_needs_the_ratio_and_a_real_difference():
    def timed(**seconds):
        return Attempt("a", 1, Outcome("pass"), **seconds)

    assert compare.slow_pace(timed(script_seconds=10), timed(script_seconds=5), 1.5).ratio == 2
    assert compare.slow_pace(timed(script_seconds=10), timed(script_seconds=5), 3) is None
    quick = timed(step_seconds=0.0001)
    assert compare.slow_pace(timed(step_seconds=0.001, steps=10_000), quick, 3).what == "A step"
    assert compare.slow_pace(timed(step_seconds=0.001, steps=100), quick, 3) is None


def test_a_leak_is_found_however_unevenly_memory_was_sampled():
    recording = new().add("stream", id="1.1", source="predict", trains=False)
    for step in sorted({*range(16, 900, 16), *range(570, 620)}):
        recording.add("step", id="1.1", n=step, memory=step * MEGABYTE)
    assert recording.judge(fail_on=("leak",)).kind == "leak"


@pytest.mark.parametrize(
    ("megabytes_at", "kind"),
    [(lambda step: step - 60 * (step > 300), "leak"), (lambda step: min(step, 310), None)],
    ids=["a collection interrupts it", "a cache fills"],
)
def test_a_leak_may_pause_but_not_end(megabytes_at, kind):
    recording = new().add("stream", id="1.1", source="predict", trains=False)
    for step in range(1, 401):
        recording.add("step", id="1.1", n=step, memory=megabytes_at(step) * MEGABYTE)
    assert recording.judge(fail_on=("leak",)).kind == kind
