"""`tfmatrix why`, run for real."""

import re
import shlex
import signal
import zipfile

import pytest

import tfmatrix.api
from support import NEWEST, OLD, finish, verdict, wait_until

ENDS = ("--good", "env.PLANT=0", "--bad", "env.PLANT=1")
FIT = """
    import os, numpy as np
    from tensorflow import keras
    class Double(keras.layers.Layer):
        def call(self, rows):
            return 2 * rows
    epsilon = 0.1 if os.environ["PLANT"] == "1" else 0.001
    model = keras.Sequential([keras.Input((8,)), keras.layers.Dense(16, "relu", name="hidden"),
        keras.layers.LayerNormalization(epsilon=epsilon, name="norm"), Double(name="double"),
        keras.layers.Dense(1, name="head")])
    model.compile("adam", "mse")
    rows = np.random.randn(64, 8).astype("float32")
    model.fit(rows, rows.sum(1), verbose=0)
"""
SESSION = """
    import os, numpy as np, tensorflow as tf
    rows = tf.placeholder(tf.float32, [None, 4])
    hidden = tf.matmul(rows, tf.get_variable("first", [4, 8]))
    hidden = tf.nn.leaky_relu(hidden, 0.3 if os.environ["PLANT"] == "1" else 0.2)
    loss = tf.reduce_mean(tf.square(tf.matmul(hidden, tf.get_variable("second", [8, 1])) - 1))
    train = tf.train.GradientDescentOptimizer(0.05).minimize(loss)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for _ in range(10):
            session.run([train, loss], {rows: np.random.randn(16, 4)})
"""
LOOP_THAT_GIVES_NAN = """
    import tensorflow as tf
    weight = tf.Variable(1.0)
    optimizer = tf.keras.optimizers.SGD(0.1)
    @tf.function
    def train(offset):
        with tf.GradientTape() as tape:
            masked = tf.nn.softmax(tf.math.log([1.0, 0.0]))[0]
            loss = masked * tf.sqrt(weight * weight + offset)
        optimizer.apply_gradients(zip(tape.gradient(loss, [weight]), [weight]))
        return loss
    for step in range(1, 9):
        train(tf.constant(-9.0 if step == 5 else 1.0))
"""
NEEDS = """
    import os, sys
    def has(name):
        return name in os.environ
    if not ({condition}):
        sys.exit("broken")
"""


def why(here, *arguments, **options):
    return here.run(*arguments, "--device", "cpu", verb="why", **options)


def place(answer, *keys):
    assert answer["where"], answer["text"]
    return tuple(answer["where"][key] for key in keys)


def test_a_failing_grid_offers_why_and_its_page_shows_each_layer(here, page):
    here.scripts(fit=FIT)
    flags = ["--tf", NEWEST, "--env", "PLANT=0,1", "--device", "cpu", "--backend", "local", "--compare"]
    grid = here.tfmatrix("run", "fit.py", *flags, "--out", "grid")
    page.goto((here.path / "grid/grid.html").as_uri())
    page.get_by_role("button", name="mismatch").click()
    assert page.get_by_text("Loss minus that of").is_visible()
    assert page.get_by_text("tfmatrix why grid --only").is_visible()

    _, *offered = shlex.split(grid.out.splitlines()[-1].partition(": ")[2])
    ran = here.tfmatrix(*offered, "--no-switches", "--json", "--out", "answer")
    assert ran.code == 0
    assert ran.json["format"] == 2
    assert place(ran.json, "stage", "step", "layer", "line") == ("forward", 1, "norm", "fit.py:8")
    assert len(ran.json["causes"]) == 1
    assert not (here.path / "answer/trace").exists()

    page.goto((here.path / "answer/grid.html").as_uri())
    assert page.locator("#layers tbody th").all_inner_texts() == ["hidden", "norm", "double", "head"]
    assert page.locator("#layers tr:has(.large) th").all_inner_texts() == ["norm"]


def test_an_operation_of_a_session_is_named_with_its_line(here):
    answer = why(here, *here.scripts(graph=SESSION), *ENDS, "--no-switches", tf=OLD).json
    assert place(answer, "stage", "op", "line") == ("forward", "LeakyRelu", "graph.py:4")


def test_ends_that_compute_the_same_have_no_place(here):
    here.scripts(graph=SESSION)
    ran = why(here, "graph.py", "--good", "env.PLANT=0", "--bad", "env.PLANT=2", "--compare", tf=OLD)
    assert (ran.code, ran.json["where"], ran.json["kind"]) == (3, None, None), ran.json["text"]


def test_a_nan_is_followed_back_past_a_healthy_infinity_without_a_good_end(here):
    answer = why(here, *here.scripts(loop=LOOP_THAT_GIVES_NAN), "--no-switches").json
    assert place(answer, "step", "op", "line") == (5, "Sqrt", "loop.py:8")


def test_a_workaround_is_confirmed_and_its_flags_and_its_command_pass(here):
    here.scripts(a=NEEDS.format(condition="has('TF_ENABLE_ONEDNN_OPTS')"))
    ran = why(here, "a.py")
    (workaround,) = ran.json["workarounds"]
    assert (ran.code, ran.json["where"], workaround["change"]) == (0, None, "export TF_ENABLE_ONEDNN_OPTS=0")
    assert workaround["attempts"] > 1
    assert "Grappler off" in ran.json["no_help"]
    assert verdict(here.run("a.py", *workaround["flags"], "--device", "cpu").cell) == "pass"
    again = re.search(r"tfmatrix (rerun .*)", ran.json["text"])[1]
    assert verdict(here.tfmatrix(*shlex.split(again), "--json").cell) == "pass"

    assert here.tfmatrix("bundle", "run-1", "--out", "report.zip").code == 0
    with zipfile.ZipFile(here.path / "report.zip") as bundle:
        (issue,) = (bundle.read(name).decode() for name in bundle.namelist() if name.endswith("issue.md"))
    assert f"tfmatrix rerun report.zip --only {workaround['cell']}" in issue


def test_two_switches_that_help_only_together_are_narrowed_from_all(here, monkeypatch):
    here.scripts(a=NEEDS.format(condition="has('TF_ENABLE_ONEDNN_OPTS') and has('TF_NUM_INTRAOP_THREADS')"))
    monkeypatch.chdir(here.path)
    answer = tfmatrix.api.why("a.py", bad="2.15.1", axes={"device": "cpu"}, options={"backend": "local"})
    assert [workaround.title for workaround in answer.workarounds] == ["oneDNN off and one thread"]


def test_a_switch_that_passes_by_luck_is_no_workaround(here):
    script = """
        import os, sys, tempfile
        tempfile.mkstemp(dir="state")
        sys.exit(len(os.listdir("state")) % 3 == 1)
    """
    here.write("a.py", script)
    (here.path / "state").mkdir()
    ran = why(here, "a.py", "--data", "state:rw", tf=OLD)
    assert (ran.code, ran.json["kind"], ran.json["workarounds"]) == (3, "exit", []), ran.json["text"]


def test_a_switch_reaches_the_scripts_own_calls(here):
    script = """
        import tensorflow as tf
        from tensorflow import keras
        keras.mixed_precision.set_global_policy("mixed_float16")
        model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
        model.compile("sgd", "mse", jit_compile=True)
        assert model.compute_dtype == "float32" and model.jit_compile is False
        assert tf.function(jit_compile=True)(abs)._jit_compile is False
        assert tf.config.functions_run_eagerly()
    """
    switches = "TFMATRIX_SWITCH=float32+xla-off+eager"
    ran = here.run(*here.scripts(a=script), "--env", switches, "--device", "cpu", tf=f"2.15.1,{NEWEST}")
    assert [verdict(cell) for cell in ran.cells] == ["pass", "pass"], ran.cells


def test_an_interrupted_inquiry_resumes_without_repeating_an_attempt(here):
    script = """
        import os, sys, tempfile, time
        tempfile.mkstemp(dir="state")
        while len(os.listdir("state")) == 3:
            time.sleep(0.1)
        print("score", 0.5 + int(os.environ["PLANT"]))
    """
    here.write("a.py", script)
    state = here.path / "state"
    state.mkdir()
    words = ["why", "a.py", *ENDS, "--tf", OLD, "--device", "cpu", "--backend", "local", "--data", "state:rw"]
    process = here.start(*words, "--out", "run")
    wait_until(lambda: len(list(state.iterdir())) == 3)
    process.send_signal(signal.SIGINT)
    assert finish(process).code == 130
    (finished,) = (here.path / "run/cells").glob("*/*/record.json")
    record = finished.read_bytes()

    ran = here.tfmatrix(*words, "--out", "run", "--resume", "--json", "--no-switches")
    assert ran.json["kind"] == "mismatch"
    assert finished.read_bytes() == record


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ([], "nothing to explain"),
        (["a.py", "--good", "2.15", "--bad", "2.15.1"], "name the same settings"),
        (["a.py", "--bad", "2.15", "--compare"], "--good"),
        (["results/nope"], "no run's folder"),
        (["a.py", "--good", "NEW_LOSS=0", "--bad", "NEW_LOSS=1"], "env.NEW_LOSS"),
        (["a.py", "--tf", "2.15,2.18"], "`why` holds the other axes still"),
        (["a.py", "--env", "TFMATRIX_SWITCH=eagre"], "eager"),
    ],
)
def test_a_wrong_question_is_refused(here, words, complaint):
    here.scripts(a="print(1)")
    ran = here.tfmatrix("why", *words)
    assert (ran.code, complaint in ran.err) == (2, True), ran.err


def test_a_run_without_a_failure_has_nothing_to_explain(here):
    here.run(*here.scripts(a="print(1)"), tf=OLD)
    ran = here.tfmatrix("why", here.out)
    assert (ran.code, "No cell of" in ran.err) == (2, True), ran.err


def test_a_run_takes_only_the_axes_that_its_failing_cell_has(here):
    here.run(*here.scripts(a="1 / 0"), "--device", "cpu", tf=OLD)
    assert here.tfmatrix("why", here.out, "--device", "cpu", "--no-switches", "--json").json["kind"] == "exception"
    ran = here.tfmatrix("why", here.out, "--python", "3.6")
    assert (ran.code, "python cannot be set to 3.6" in ran.err) == (2, True), ran.err
