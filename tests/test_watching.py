"""Silent faults, in real TensorFlow scripts that know nothing of tfmatrix."""

import json
import textwrap

import pytest

from support import KERAS_2, NEWEST, OLD, SAMPLES, verdict

HEAD = """
import time
import numpy as np
import tensorflow as tf

def model_of(rate=0.0):
    model = tf.keras.Sequential([tf.keras.layers.Dense(1, input_shape=(1,), kernel_initializer="zeros")])
    model.compile(tf.keras.optimizers.SGD(rate), "mse")
    return model
"""


def scripts(here, **bodies):
    texts = {name: HEAD + textwrap.dedent(body) for name, body in bodies.items()}
    return here.scripts(**texts)


def losses(here, cell):
    events = [json.loads(line) for line in here.log(cell, "events.jsonl").splitlines()]
    steps = [event for event in events if event["e"] == "step"]
    return [step["loss"] for step in steps if step["loss"] is not None]


def verdicts(ran):
    return [verdict(cell) for cell in ran.cells]


def by_scenario(ran, key):
    """The values that the cells have under `key`, leaving out the cells that have none."""
    return {cell["scenario"]: cell[key] for cell in ran.cells if cell[key] is not None}


@pytest.mark.parametrize("tf", [OLD, KERAS_2, NEWEST])
def test_each_batchs_own_loss_is_recovered_from_fit(here, tf):
    body = """
        targets = np.sqrt(np.repeat([0.3] * 799 + [3.4] * 101, 4))[:-1].astype("float32")  # the last batch is short
        history = model_of().fit(np.zeros((len(targets), 1)), targets, 4, shuffle=False, verbose=0)
        assert list(history.history) == ["loss"]
    """
    cell = here.run(*scripts(here, jump=body), tf=tf).cell
    assert verdict(cell) == "diverged"
    assert cell["step"] == 800
    assert losses(here, cell) == pytest.approx([0.3] * 799 + [3.4] * 101, rel=0.01)


MOVED_TRAINER = """
import importlib.util, pathlib, re, shutil, sys, tempfile
folder = pathlib.Path(tempfile.mkdtemp(dir="."))
copy = shutil.copytree(importlib.util.find_spec("keras").submodule_search_locations[0], folder / "keras")
(trainer,) = (path for path in (copy / "src/backend/tensorflow").rglob("*.py") if "def fit(" in path.read_text())
name = re.search(r"class (\\w*Trainer)\\(", trainer.read_text())[1]
(copy / "src/elsewhere.py").write_text(trainer.read_text().replace(f"class {name}(", "class Renamed("))
trainer.write_text(f"from keras.src.elsewhere import Renamed as {name}")
sys.path.insert(0, str(folder.resolve()))
import keras
assert keras.Model.fit.__qualname__ == "Renamed.fit"
"""


def test_a_change_inside_keras_gives_the_right_verdict_or_a_note(here):
    here.write("other/keras.py", "class Model: pass")
    names = here.scripts(
        moved=MOVED_TRAINER + HEAD + textwrap.dedent(LOOPS["nan_in_fit"]),
        unknown="import sys; sys.path.insert(0, 'other'); import keras",
    )
    names += scripts(
        here,
        unreadable_loss="""
            class Replace(tf.keras.callbacks.Callback):
                def on_train_batch_end(self, batch, logs):
                    logs["loss"] = [[1], []]
            model_of().fit(np.ones((8, 1)), np.ones(8), 4, verbose=0, callbacks=[Replace()])
        """,
    )
    ran = here.run(*names, tf=NEWEST)
    moved = ran.of("moved")
    assert verdict(moved) == "nan", moved
    assert moved["step"] == 7
    assert verdict(ran.of("unreadable_loss")) == "pass", ran.of("unreadable_loss")
    for name in "unreadable_loss", "unknown":
        assert "cannot watch Keras" in " ".join(ran.of(name)["notes"])


LOOPS = {
    "nan_in_fit": """
        targets = np.ones(40, "float32")
        targets[24] = np.nan
        model_of(0.1).fit(np.ones((40, 1)), targets, 4, shuffle=False, verbose=0)
    """,
    "nan_weights": """
        weight = tf.Variable([1.0, 0.0], name="hidden")
        for _ in range(10):
            with tf.GradientTape() as tape:
                loss = weight[0] ** 2 + tf.where(weight[1] > 5, tf.math.log(weight[1]), 0.0)
            weight.assign_sub(0.1 * tape.gradient(loss, weight))
    """,
    "runaway_in_a_function": """
        weight = tf.Variable(1.0)
        @tf.function
        def step():
            with tf.GradientTape() as tape:
                loss = weight ** 2
            weight.assign_sub(1.2 * tape.gradient(loss, weight))
            return tf.constant(0.5), loss
        for _ in range(60):
            step()
    """,
    "nan_in_a_session": """
        v1 = tf.compat.v1
        with tf.Graph().as_default(), v1.Session() as session:
            scale = v1.placeholder(tf.float32, ())
            objective = scale * v1.Variable(1.0) ** 2
            train = v1.train.AdamOptimizer().minimize(objective)
            session.run(v1.global_variables_initializer())
            operations = len(session.graph.get_operations())
            for step in range(1, 30):
                session.run({"train": train, "value": objective}, {scale: np.nan if step == 12 else 1})
            assert len(session.graph.get_operations()) == operations
    """,
    "starved_loop": """
        weight = tf.Variable(1.0)
        def rows():
            for _ in range(25):
                time.sleep(0.1)
                yield 1.0
        for row in tf.data.Dataset.from_generator(rows, tf.float32):
            with tf.GradientTape() as tape:
                loss = row * weight ** 2
            weight.assign_sub(0.01 * tape.gradient(loss, weight))
    """,
    "leaking": """
        held = []
        keep = tf.keras.callbacks.LambdaCallback(on_batch_end=lambda batch, logs: held.append(np.ones(250000)))
        model_of(0.01).fit(np.ones((100, 1)), np.ones(100), 1, verbose=0, callbacks=[keep])
    """,
    "too_large": "tf.ones((2**20, 2**20, 2**4))",
    "stuck_on_input": """
        rows = tf.data.Dataset.range(5).concatenate(tf.data.Dataset.range(5).repeat().filter(lambda n: n < 0))
        weight = tf.Variable(1.0)
        for row in rows:
            with tf.GradientTape() as tape:
                loss = weight ** 2
            tape.gradient(loss, weight)
    """,
    "old_api": "tf.placeholder(tf.float32)",
    "odd_callbacks": """
        model = model_of()
        model.fit(np.ones((4, 1)), np.ones(4), verbose=0, callbacks=tf.keras.callbacks.CallbackList([], True, model=model))
    """,
}


def test_silent_faults_in_every_kind_of_loop(here):
    ran = here.run(*scripts(here, **LOOPS), "--fail-on", "leak", "--stall", 10, tf=NEWEST)
    assert ran.verdicts == {
        "nan_in_fit": "nan",
        "nan_weights": "nan",
        "runaway_in_a_function": "diverged",
        "nan_in_a_session": "nan",
        "starved_loop": "pass",
        "leaking": "leak",
        "too_large": "oom",
        "stuck_on_input": "hang",
        "old_api": "exception",
        "odd_callbacks": "error not-checked",
    }
    assert by_scenario(ran, "step") == {
        "nan_in_fit": 7,
        "nan_weights": 1,
        "runaway_in_a_function": 4,
        "nan_in_a_session": 12,
        "stuck_on_input": 5,
    }
    assert "hidden" in ran.of("nan_weights")["message"]
    assert ran.of("starved_loop")["notes"][0].startswith("starved: Steps spend ")
    assert "waiting for input" in ran.of("stuck_on_input")["message"]
    assert (
        ran.of("old_api")["cause"]["cause"]
        == f"TensorFlow {NEWEST} has no tf.placeholder, which is a name of TensorFlow 1."
    )
    assert "cannot watch Keras" in ran.of("odd_callbacks")["notes"][0]

    unwatched = here.run("nan_in_fit.py", "--no-watch", tf=NEWEST).cell
    assert verdict(unwatched) == "pass"


def test_watching_changes_no_result(here):
    body = """
        tf.keras.utils.set_random_seed(1)
        model = tf.keras.Sequential([tf.keras.layers.Dropout(0.5), tf.keras.layers.Dense(1)])
        model.compile("adam", "mse")
        model.fit(np.random.rand(256, 3), np.random.rand(256), epochs=2, verbose=0)
        print("result", model.get_weights()[0].tobytes().hex(), np.random.rand(), float(tf.random.uniform(())))
    """
    (script,) = scripts(here, a=body)

    def result(*flags):
        cell = here.run(script, *flags).cell
        return here.log(cell).splitlines()[-1]

    watched = result()
    assert watched.startswith("result")
    assert result("--no-watch") == watched


def test_every_control_is_caught_and_labelled(here):
    names = ["fit_hang", "loss_explosion", "gemm_launch", "matmul_accuracy", "input_starvation"]
    ran = here.run(*names, "--param", "control=on", "--param", "pipeline=serial", "--stall", 10)
    assert ran.verdicts == {
        "fit_hang": "hang",
        "loss_explosion": "diverged",
        "gemm_launch": "mismatch",
        "matmul_accuracy": "mismatch",
        "input_starvation": "starved",
    }
    assert by_scenario(ran, "step") == {"fit_hang": 9, "loss_explosion": 800}
    assert [cell["control"] for cell in ran.cells] == [True, True, True, True, False]
    assert "(7, 1234)" in ran.of("gemm_launch")["message"]
    assert "control" in (here.out / "grid.md").read_text()


def test_a_hang_in_child_processes_shows_their_stacks(here):
    script = SAMPLES / "cases/forked_pool_hang.py"
    cell = here.run(script, "--env", "TF_NUM_INTRAOP_THREADS=2", "--stall", 8).cell
    assert verdict(cell) == "hang"
    assert cell["where"] == "forked_pool_hang.py:17"
    assert "child processes, at forked_pool_hang.py:11" in cell["message"]
    assert here.log(cell, "stacks.txt").count("==== Process") == 3


def test_loss_and_fail_if_read_the_output(here):
    names = here.scripts(
        jumps="for n in range(1, 100): print('step %d, loss: %s.' % (n, 0.2 if n < 60 else 3.0))",
        nan="print('loss: 1.0'); print('loss: nan')",
        says="print('accuracy is BROKEN')",
    )
    ran = here.run(*names, "--loss", r"loss: (\S+)", "--fail-if", "BROK.N")
    assert ran.verdicts == {"jumps": "diverged", "nan": "nan", "says": "output"}
    assert by_scenario(ran, "step") == {"jumps": 60, "nan": 2}


SKEWED = """
import os, random, tfmatrix_probe as probe
skew = float(os.environ["SKEW"])
"""


def test_compare_names_the_step_or_the_element_and_distrusts_an_unsteady_reference(here):
    names = here.scripts(
        losses=SKEWED + "for n in range(1, 20): probe.step(1 / n + skew * (n >= 7))",
        arrays=SKEWED + "probe.array('product', [[1, 2, 3], [4, 5 + skew, 6]])",
        unseeded=SKEWED + "for n in range(20): probe.step(random.SystemRandom().random())",
    )
    ran = here.run(*names, "--env", "SKEW=0,1e-9,0.5", "--compare")
    assert verdicts(ran) == ["pass", "pass", "mismatch"] * 2 + ["pass"] * 3
    assert {cell["attempts"] for cell in ran.cells} == {1}
    skewed_losses, skewed_arrays, skewed_unseeded = ran.cells[2::3]
    assert skewed_losses["step"] == 7
    assert "(1, 1)" in skewed_arrays["message"]
    assert any("disagree with each other" in note for note in skewed_unseeded["notes"])

    comparison = ["losses.py", "--env", "SKEW=0,0.5", "--compare"]
    turned = here.run(*comparison, "--reference", "env.SKEW=0.5")
    assert verdicts(turned) == ["mismatch", "pass"]
    tolerant = here.run(*comparison, "--atol", 1)
    assert tolerant.code == 0


PAUSES = """
import os, time, tfmatrix_probe
for _ in range(15):
    time.sleep(float(os.environ["PAUSE"]))
    tfmatrix_probe.step()
"""


def test_slow_is_a_note_and_is_measured_alone(here):
    ran = here.run(*here.scripts(a=PAUSES), "--env", "PAUSE=0.01,0.2", "--jobs", 2)
    assert ran.code == 0
    assert any(note.startswith("slow:") for note in ran.cells[1]["notes"])
    records = [json.loads(path.read_text()) for path in here.out.glob("cells/*/*/record.json")]
    timings = [record for record in records if record["role"] == "timing"]
    assert [record["alone"] for record in timings] == [True, True]


def test_a_brief_cell_gets_its_ratio_but_no_note_and_is_not_timed_again(here):
    # The second cell is 15 times as slow, and takes 0.2 s in all.
    ran = here.run(*here.scripts(a=PAUSES), "--env", "PAUSE=0.001,0.015", "--jobs", 2)
    assert "slow:" not in str(ran.cells)
    assert list(here.out.glob("cells/*/2")) == []
    assert ran.cells[1]["measures"]["slow_ratio"] > 0
    assert "times the" in ran.cells[1]["basis"]


def test_slow_fails_on_request(here):
    request = [*here.scripts(a=PAUSES), "--fail-on", "slow"]
    two_paces = ["--env", "PAUSE=0.01,0.2"]
    assert verdicts(here.run(*request, *two_paces)) == ["pass", "slow"]
    assert verdicts(here.run(*request, *two_paces, "--slow-ratio", 1000)) == ["pass", "pass"]
    assert verdicts(here.run(*request, "--env", "PAUSE=0.01")) == ["error not-checked"]


ENDS_ON_NAN = """
import tfmatrix_probe
tfmatrix_probe.step(1)
tfmatrix_probe.step("nan")
"""


def test_allow_works_as_a_flag_and_in_a_matrix_file(here):
    (script,) = here.scripts(a=ENDS_ON_NAN)
    here.write("allowing.toml", f'scenarios = ["{script}"]\nallow = ["nan"]')
    assert verdict(here.run(script).cell) == "nan"

    by_flag = here.run(script, "--allow", "nan,untrained").cell
    by_file = here.run("allowing.toml").cell
    for cell in by_flag, by_file:
        assert verdict(cell) == "pass"
        assert cell["basis"] == "Passed 1 attempt. Saw 2 training steps and 2 losses."
        assert "nan: The loss became nan at step 2. This kind is allowed, so it is only a note." in cell["notes"]


@pytest.mark.parametrize("flags", [["--allow", "hang"], ["--allow", "leak", "--fail-on", "leak"], ["--slow-ratio", 1]])
def test_flags_that_cannot_be_honoured_are_refused_by_name(here, flags):
    refused = here.run(*here.scripts(a=ENDS_ON_NAN), *flags)
    assert refused.code == 2, refused.err
    assert flags[0] in refused.err
