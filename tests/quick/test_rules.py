"""The verdict rules on recorded observations. Each accusation stands beside a healthy look-alike."""

import re

import pytest
from recordings import FALLING, NAN, Recording

from tfmatrix.model.kinds import NOTE_KINDS, Kind
from tfmatrix.watch.loss_pattern import read_loss

RUNAWAY = [1.5**step for step in range(60)]
NOISY_EPOCH = [30, 28, 25, 20, 20, 15, 12, 10]


def slowly_falling_epochs():
    losses = []
    for epoch in range(10):
        losses += [loss * (1 - epoch / 80) for loss in NOISY_EPOCH]
    return losses


def still(step):
    return {"changed": 0}


def refreshing(step):
    return {"changed": 0, "rate": 0, "others_changed": True}


def spoilt_at(steps):
    def look(step):
        if step in steps:
            return {"bad": {"name": "kernel", "count": 1, "size": 4}}
        return {}

    return look


def rates(rate_at):
    return lambda step: {"rate": rate_at(step)}


# Each has the kind, a run with that fault, and a healthy run that looks like it.
PAIRS = {
    "a NaN at the end, and a skipped batch": (
        "nan",
        Recording().loop([*FALLING, NAN]),
        Recording().loop([*FALLING, NAN, 0.01]),
    ),
    "NaN for good, and a skipped batch that happens to be last": (
        "nan",
        Recording().loop([1, NAN, *FALLING, NAN, NAN]),
        Recording().loop([1, NAN, *FALLING, NAN]),
    ),
    "weights that stay spoilt behind a finite loss, and ones put back": (
        "nan",
        Recording().loop(FALLING, look=spoilt_at(range(20, 61))),
        Recording().loop(FALLING, look=spoilt_at({20})),
    ),
    "a later stage goes NaN, and an earlier one does": (
        "nan",
        Recording().loop(FALLING).loop([1, NAN], "a.py:2"),
        Recording().loop([1, NAN]).loop(FALLING, "a.py:2"),
    ),
    "every trial goes NaN, and only the last does": (
        "nan",
        Recording().loop([1, NAN]).loop([1, NAN]),
        Recording().loop(FALLING).loop([1, NAN]),
    ),
    "one model's second round goes NaN, and another model's does": (
        "nan",
        Recording().loop(FALLING, model="m").loop([1, NAN], model="m"),
        Recording().loop(FALLING, model="m").loop([1, NAN], model="other"),
    ),
    "the last evaluation is NaN, and an earlier one is": (
        "nan",
        Recording().result(True).result(False),
        Recording().result(False).result(True),
    ),
    "the chosen model predicts NaN, and a dropped trial does": (
        "nan",
        Recording().result(True, "prediction", "good").result(False, "prediction", "bad", "a.py:20"),
        Recording().result(True, "prediction", "good").result(False, "prediction", "bad"),
    ),
    "printed losses end in NaN with their loop, and with a dropped trial": (
        "nan",
        Recording().loop([1, NAN]).loop([1, NAN], source="output"),
        Recording().loop(FALLING).loop([1, NAN]).loop([1, NAN], source="output"),
    ),
    "a runaway, and an attack": (
        "diverged",
        Recording().loop(RUNAWAY),
        Recording().loop(RUNAWAY, facts=["tunes_input"]),
    ),
    "a warm-up that overshoots, and a rate finder": (
        "diverged",
        Recording().loop(RUNAWAY, look=rates(lambda step: 1e-4 * step**2)),
        Recording().loop(RUNAWAY, look=rates(lambda step: 1e-6 * 1.3**step)),
    ),
    "a second stage that stays up, and one that comes down": (
        "diverged",
        Recording().loop(RUNAWAY, model="m").loop([RUNAWAY[-1]] * 20, "a.py:2", "m"),
        Recording().loop(RUNAWAY, model="m").loop(FALLING, "a.py:2", "m"),
    ),
    "other weights were loaded before, and after": (
        "diverged",
        Recording().add("loaded", model="m").loop(RUNAWAY, model="m"),
        Recording().loop(RUNAWAY, model="m").add("loaded", model="m"),
    ),
    "the first update blows up, and the first batch was easy": (
        "diverged",
        Recording().loop([0.1, *[50, 70] * 15]),
        Recording().loop([0.1, *[50, 70, 0.3] * 10]),
    ),
    "an explosion that falls back only in part, and one that heals": (
        "diverged",
        Recording().loop([*FALLING, 50, 4e4, 7e10, 3e6, *[300, 200] * 6]),
        Recording().loop([*FALLING, 50, 4e4, 7e10, 3e6, *[0.3, 0.2] * 6]),
    ),
    "an explosion that falls back only in part, and the growing errors of Q-learning": (
        "diverged",
        Recording().loop([*FALLING, *[3, 30, 8, 90] * 10, 7e10, *[300, 200] * 6]),
        Recording().loop([*FALLING, *[3, 30, 8, 90] * 10, 7e3, *[300, 200] * 6]),
    ),
    "unread weights multiply, and they settle at a large value": (
        "diverged",
        Recording().loop([None] * 60, look=lambda step: {"largest": 1.5**step}),
        Recording().loop([None] * 60, look=lambda step: {"largest": 1e7 * (1 - 0.9**step)}),
    ),
    "input runs out, and training stops early": (
        "untrained",
        Recording().fit(epochs=2, last_epoch=2, batches=16),
        Recording().fit(epochs=2, last_epoch=2, batches=16, was_stopped=True),
    ),
    "every second epoch is empty, and one in a hundred is": (
        "untrained",
        Recording().fit(empty_epochs=5, batches=40),
        Recording().fit(epochs_asked=100, epochs=100, last_epoch=100, empty_epochs=1, batches=792),
    ),
    "no epoch is run, and a resumed fit runs the rest": (
        "untrained",
        Recording().fit(epochs=0, last_epoch=0, batches=0),
        Recording().fit(epochs=3, batches=24),
    ),
    "a fresh model is given no epoch, and a trained one is": (
        "untrained",
        Recording().loop([], model="m").fit(id="1.0", epochs=0, last_epoch=0, batches=0),
        Recording().loop(FALLING, model="m").fit(id="1.0", epochs=0, last_epoch=0, batches=0),
    ),
    "later passes are empty, and one client has no data": (
        "untrained",
        Recording().passes(8, 0, 0),
        Recording().passes(8, 8, 0, 8, 8),
    ),
    "weights never change, and they wait for accumulated gradients": (
        "untrained",
        Recording().loop(FALLING, look=still),
        Recording().loop(FALLING, look=lambda step: {"changed": 4 * (step % 16 == 0)}),
    ),
    "a second stage has a rate of 0, and one refreshes statistics": (
        "untrained",
        Recording().loop(FALLING, model="m").loop(FALLING, "a.py:2", "m", look=lambda step: {"changed": 0, "rate": 0}),
        Recording().loop(FALLING, model="m").loop(FALLING, "a.py:2", "m", look=refreshing),
    ),
    "a shuffled loss is the same in each epoch, and falls by a tenth": (
        "flat",
        Recording().loop(NOISY_EPOCH * 10).passes(8),
        Recording().loop(slowly_falling_epochs()).passes(8),
    ),
    "gradients are never applied, and they are only studied": (
        "untrained",
        Recording().optimizer().loop(FALLING, facts=(), look=still),
        Recording().loop(FALLING, facts=(), look=still),
    ),
    "no step is taken, and saved weights are evaluated": (
        "untrained",
        Recording().optimizer().add("untouched"),
        Recording().optimizer().add("untouched").add("loaded"),
    ),
    "a graph's loss is read and never lowered, and the graph only predicts": (
        "untrained",
        Recording().optimizer().add("untouched").result(True),
        Recording().optimizer().add("untouched").result(True, "prediction"),
    ),
    "a loop is never entered, and a model's own train_step is never needed": (
        "untrained",
        Recording().optimizer().add("unreached", where="a.py:5").result(True),
        Recording().optimizer().add("unreached", where="a.py:5", has_own_step=True).result(True),
    ),
    "loaded weights get no batch, and a compiled model only predicts": (
        "untrained",
        Recording().optimizer().add("loaded").add("unreached", where="a.py:5").passes(0),
        Recording().optimizer().result(True, "prediction"),
    ),
    "the trainer dies, and a helper does": (
        "exception",
        Recording().death(),
        Recording().death(uses_tensorflow=False),
    ),
    "another fold ends well, and a second try does": (
        "exception",
        Recording().death().add("worker-ended", pid=3, job="train[2]"),
        Recording().death().add("worker-ended", pid=3, job="train[1]"),
    ),
    "a loop of predictions leaks, and one holds steady": (
        "leak",
        Recording().loop([None] * 100, trains=False, megabytes=lambda step: 500 + 2 * step),
        Recording().loop([None] * 100, trains=False),
    ),
    "the loss never falls, and it has converged": (
        "flat",
        Recording().loop([0.69] * 60),
        Recording().loop(FALLING).loop([0.01] * 60, "a.py:2"),
    ),
    "a cross-entropy is negative, and another loss is": (
        "flat",
        Recording().loop([-step for step in range(60)], facts=["applied", "cross_entropy"]),
        Recording().loop([-step for step in range(60)]),
    ),
    "a worker's death goes unseen, and the script checks for it and trains": (
        "exception",
        Recording().death().loop(FALLING),
        Recording().death().add("checks-workers").loop(FALLING),
    ),
    "a task that trains fails unread, and one that only logs does": (
        "exception",
        Recording().add("unread", type="ValueError", uses_tensorflow=True),
        Recording().add("unread", type="ValueError", uses_tensorflow=False),
    ),
    "the child that would train crashes, and a loader beside the training does": (
        "crash",
        Recording().add("importing", pid=2).shows(crashes=((2, "SIGSEGV"),)),
        Recording().add("importing", pid=2).loop(FALLING).shows(crashes=((2, "SIGSEGV"),)),
    ),
    "an array is wrong, and one is only reported": (
        "mismatch",
        Recording().add("wrong", name="product", shape=[2], expected_shape=[3]),
        Recording().add("array", name="product", shape=[2]),
    ),
    "a line is forbidden, and an alarming one is not": (
        "output",
        Recording().shows(output="ERROR: retrying", forbidden_line="ERROR: retrying"),
        Recording().shows(output="ERROR: retrying"),
    ),
    "steps mostly wait, and they are slow by themselves": (
        "starved",
        Recording().loop(FALLING, seconds=0.1, waited=0.08),
        Recording().loop(FALLING, seconds=0.1, waited=0.02),
    ),
    "a wait costs time, and it is most of a very quick step": (
        "starved",
        Recording().loop(FALLING, seconds=0.01, waited=0.008),
        Recording().loop(FALLING, seconds=0.001, waited=0.0008),
    ),
}


@pytest.mark.parametrize(("kind", "faulty", "healthy"), PAIRS.values(), ids=PAIRS)
def test_a_fault_is_told_from_its_look_alike(kind, faulty, healthy):
    fail_on = ()
    if kind in NOTE_KINDS:
        fail_on = (kind,)

    accused = faulty.judge(fail_on=fail_on)
    assert accused.status == "fail", accused
    assert accused.kind == kind, accused

    cleared = healthy.judge(fail_on=fail_on)
    assert cleared.status == "pass", cleared


def test_every_kind_with_a_rule_has_a_pair():
    with_a_rule = {kind for kind in Kind if kind.traits.rule}
    with_a_pair = {kind for kind, _, _ in PAIRS.values()}
    assert with_a_rule - with_a_pair == set()


@pytest.mark.parametrize("kind", [kind for kind in NOTE_KINDS if kind.traits.rule])
def test_a_note_that_is_asked_for_needs_something_to_look_at(kind):
    outcome = Recording().judge(fail_on=(kind,))
    assert outcome.status == "error"
    assert outcome.kind == "not-checked"
    assert outcome.message.startswith(f"--fail-on {kind} ")


@pytest.mark.parametrize(
    ("asked", "source"),
    [
        ({"steps": 100}, "tape"),
        ({"for_seconds": 100}, "tape"),
        ({"loss": "loss=(.*)"}, "output"),
    ],
)
def test_an_option_with_nothing_to_look_at_is_an_error(asked, source):
    empty = Recording().judge(**asked)
    assert empty.status == "error"
    assert empty.kind == "not-checked"

    trained = Recording().loop(FALLING, source=source).judge(**asked)
    assert trained.status == "pass"


def test_a_failure_outranks_a_check_that_had_nothing_to_look_at():
    outcome = Recording().loop([1, NAN]).judge(fail_on=("starved",))
    assert outcome.kind == "nan"
    assert outcome.notes[0].startswith("--fail-on starved")


def test_of_several_faults_the_certain_ones_come_first():
    recording = Recording().fit(batches=0).loop([*RUNAWAY, NAN]).add("wrong", name="x", shape=[2], expected_shape=[3])
    outcome = recording.judge()
    headings = [note.partition(":")[0] for note in outcome.notes]
    assert outcome.kind == "nan"
    assert headings == ["Also mismatch", "Also diverged", "Also untrained"]


def test_what_a_script_dropped_is_a_note_that_names_its_loop():
    outcome = Recording().loop(FALLING).loop([1, 2, NAN]).judge()
    assert outcome.notes == (
        "nan: The loss became nan at step 3 of the loop at a.py:1 (run 2 of 2). "
        "Another run of the same line went well, as in a search.",
    )


def test_a_run_that_was_stopped_is_not_blamed_for_what_it_had_yet_to_do():
    warming_up = Recording().loop(FALLING[:10], look=still)
    assert warming_up.judge().kind == "untrained"
    assert warming_up.ends("stopped").judge(steps=10).status == "pass"


def test_allow_makes_a_note_of_its_kinds_alone():
    recording = Recording().loop([1, NAN]).fit(batches=0)
    assert recording.judge(allow=("nan",)).kind == "untrained"

    allowed = recording.judge(allow=("nan", "untrained"))
    headings = [note.partition(":")[0] for note in allowed.notes]
    assert allowed.status == "pass"
    assert headings == ["nan", "untrained"]


def test_a_scenario_can_ignore_a_note_unless_the_user_asks_for_it():
    flat = Recording().loop([0.69] * 60)
    assert flat.judge().notes == ("flat: The loss stayed near 0.69 for 60 steps.",)
    assert flat.judge(ignore=("flat",)).notes == ()
    assert flat.judge(ignore=("flat",), fail_on=("flat",)).kind == "flat"


def test_a_flat_loss_names_the_one_variable_that_still_changes():
    recording = Recording().loop([0.69] * 60, look=lambda step: {"changed": 1, "first_changed": "bias"})
    assert "Only bias still changes" in recording.judge(fail_on=("flat",)).message


def test_a_pass_says_what_it_saw():
    outcome = Recording().loop(FALLING).loop([None] * 5, "a.py:2").judge()
    assert outcome.basis == "Saw 65 training steps in 2 loops and 60 losses."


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
