"""`--compare` between releases and between Keras' backends, run for real."""

import pytest

from support import KERAS_2, NEWEST, OLD, verdict

TRAINING = """
    import os, keras, numpy as np, tfmatrix_probe
    keras.utils.set_random_seed(0)
    rows = np.random.randn(500, 8).astype("float32")
    labels = (rows.sum(1) > 0).astype("float32")
    hidden = [keras.layers.Dense(16, "tanh", kernel_initializer="he_normal"), keras.layers.Dropout({dropout})]
    model = keras.Sequential([keras.Input((8,)), *hidden, keras.layers.Dense(1, "sigmoid")])
    model.compile(keras.optimizers.SGD({rate}), "binary_crossentropy")
    model.fit(rows, labels, epochs=3, verbose=0)
    tfmatrix_probe.array("predictions", model.predict(rows[:16], verbose=0))
"""
KERAS_SCRIPTS = {
    "seeded": TRAINING.format(dropout=0, rate=0.1),
    "with_dropout": TRAINING.format(dropout=0.3, rate=0.1),
    "differs": TRAINING.format(dropout=0, rate="0.1 if keras.backend.backend() == 'tensorflow' else 0.2"),
    "never_learns": TRAINING.format(dropout=0, rate=0.0),
}


def assert_backends_are_compared(here, *backends):
    scripts = here.scripts(**KERAS_SCRIPTS)
    axis = "KERAS_BACKEND=" + ",".join([*backends, "tensorflow"])
    ran = here.run(*scripts, "--env", axis, "--compare", "--device", "cpu", tf=NEWEST)
    for backend in backends:
        cells = [cell for cell in ran.cells if cell["axes"]["env.KERAS_BACKEND"] == backend]
        seeded, with_dropout, differs, never_learns = cells

        assert verdict(seeded) == "pass", seeded
        assert "48 training steps and 48 losses" in seeded["basis"]
        assert "the same initial weights" in seeded["notes"][0]

        assert verdict(with_dropout) == "pass", with_dropout
        assert "With dropout and random layers turned off in both cells, they agree." in " ".join(with_dropout["notes"])

        assert verdict(differs) == "mismatch", differs
        assert differs["step"] == 2
        assert "KERAS_BACKEND=tensorflow" in differs["message"]

        assert verdict(never_learns) == "untrained", never_learns


UNSEEDED = """
    import os, time, numpy as np
    from tensorflow import keras
    began = time.time()
    rows = np.random.randn(96, 8).astype("float32")
    layers = [keras.layers.Dense(16, "tanh"), keras.layers.Dropout(0.3), keras.layers.Dense(1)]
    model = keras.Sequential([keras.Input((8,)), *layers])
    model.compile(keras.optimizers.SGD(0.05), "mse")
    model.fit(rows, rows.sum(1) * float(os.environ.get("SCALE", 1)), epochs=2, verbose=0)
    print("prediction", model.predict(rows, verbose=0)[0], "took", time.time() - began)
"""


def test_an_unseeded_model_with_dropout_agrees_between_keras_2_and_3(here):
    old, new = here.run(*here.scripts(a=UNSEEDED), "--compare", "--device", "cpu", tf=f"{KERAS_2},{NEWEST}").cells
    assert (verdict(old), verdict(new)) == ("pass", "pass"), new["message"]
    assert "as closely as chance allows, in 6 loss values, 1 array and 1 printed number." in new["basis"]
    assert "With dropout and random layers turned off in both cells, they agree." in new["notes"]


def test_a_difference_that_dropout_hides_is_found_and_says_how(here):
    ran = here.run(*here.scripts(a=UNSEEDED), "--env", "SCALE=1,1.01", "--compare", "--device", "cpu")
    assert verdict(ran.cells[1]) == "mismatch"
    assert "that tfmatrix gave both cells" in ran.cells[1]["message"]
    assert "differs from its reference" in ran.json["explanations"][0]["text"]


def test_shared_initial_weights_hide_no_error_of_keras_own_initializer(here):
    script = "from tensorflow import keras\nkeras.layers.Dense(2, bias_initializer='orthogonal').build((None, 3))"
    ran = here.run(*here.scripts(a=script), "--compare", "--device", "cpu", tf=f"{KERAS_2},{NEWEST}")
    assert [verdict(cell) for cell in ran.cells] == ["exception", "exception"]


def test_a_script_with_nothing_to_compare_is_not_checked(here):
    ran = here.run(*here.scripts(a="print('done')"), "--env", "A=0,1", "--compare", tf=OLD)
    assert verdict(ran.cells[1]) == "error not-checked"


def test_a_seed_makes_a_script_repeat_and_another_seed_does_not(here):
    here.scripts(
        a="""
        import random, numpy as np, tensorflow as tf
        print("drew", random.random(), np.random.rand(), tf.Session().run(tf.random.uniform([])))
        """
    )

    def draws(seed):
        log = here.log(here.run("a.py", "--seed", seed, tf=OLD).cell)
        return log.partition("drew")[2].split()[:3]

    first = draws(1)
    assert draws(1) == first
    assert set(draws(2)).isdisjoint(first)


@pytest.mark.slow
def test_keras_on_jax_is_watched_and_compared(here):
    assert_backends_are_compared(here, "jax")


def test_a_script_that_chooses_its_own_backend_checks_no_other(here):
    scripts = here.scripts(
        insists="import os; os.environ['KERAS_BACKEND'] = 'tensorflow'; import keras",
        prefers="import os; os.environ.setdefault('KERAS_BACKEND', 'tensorflow'); import keras",
    )
    ran = here.run(*scripts, "--env", "KERAS_BACKEND=tensorflow,jax", "--device", "cpu", tf=NEWEST)
    verdicts = {(cell["scenario"], cell["axes"]["env.KERAS_BACKEND"]): verdict(cell) for cell in ran.cells}
    assert verdicts == {
        ("insists", "tensorflow"): "pass",
        ("insists", "jax"): "error not-checked",
        ("prefers", "tensorflow"): "pass",
        ("prefers", "jax"): "pass",
    }


def test_the_download_counts_the_cuda_that_jax_brings(here, host):
    axes = ["--tf", "2.19.0", "--env", "KERAS_BACKEND=jax", "--device", "gpu"]
    planned = here.tfmatrix("plan", "fit_hang", *axes, "--json", env=host(("H100", 90)))
    assert planned.json["download_bytes"] > 2e9


def test_each_backend_gets_what_it_needs(here, host):
    axes = ["--tf", "2.15,2.18", "--env", "KERAS_BACKEND=tensorflow,jax", "--cuda", "12.5", "--device", "gpu"]
    planned = here.tfmatrix("plan", "fit_hang", *axes, "--json", env=host(("H100", 90)))
    _, too_old, on_tensorflow, on_jax = planned.cells

    assert verdict(too_old) == "skip incompatible"
    assert "needs Keras 3" in too_old["message"]
    assert on_tensorflow["axes"]["cuda"] == "12.5"
    assert "cuda" not in on_jax["axes"]
    assert "brings its own CUDA" in on_jax["notes"][0]
