"""`crossload` on real Keras models, and when it is resumed."""

import pytest

from support import KERAS_2, NEWEST, OLD, verdict
from test_crossload import LOAD, SAVE, crossload, verdicts

MODEL = """
    import numpy as np
    import tensorflow as tf
    rows = np.linspace(0, 1, 32, dtype="float32").reshape(8, 4)
    def build(name):
        return tf.keras.Sequential([tf.keras.layers.Dense(3, input_shape=(4,), name=name)])
"""


def test_keras_3_opens_a_model_of_keras_2_and_not_the_other_way_round(here):
    scripts = here.scripts(
        save="from shared import *\nmodel = build('a')\nmodel.save('model.h5')\nmodel.predict(rows)",
        load="from shared import *\ntf.keras.models.load_model('model.h5').predict(rows)",
    )
    here.write("shared.py", MODEL)
    ran = here.run(*scripts, verb="crossload", tf=f"{KERAS_2},{NEWEST}")
    assert {(cell["axes"]["saved_by"], cell["axes"]["tensorflow"]): verdict(cell) for cell in ran.cells[2:]} == {
        (KERAS_2, KERAS_2): "pass",
        (KERAS_2, NEWEST): "pass",
        (NEWEST, KERAS_2): "exception",
        (NEWEST, NEWEST): "pass",
    }


def test_a_load_that_silently_restores_no_weight_is_a_mismatch(here):
    scripts = here.scripts(
        save="from shared import *\nmodel = build('a')\nmodel.save_weights('w.h5')\nmodel.predict(rows)",
        load="from shared import *\nmodel = build('b')\nmodel.load_weights('w.h5', by_name=True)\nmodel.predict(rows)",
    )
    here.write("shared.py", MODEL)
    ran = here.run(*scripts, verb="crossload", tf=OLD)
    assert [verdict(cell) for cell in ran.cells] == ["pass", "mismatch"]


@pytest.mark.parametrize(("ending", "expected"), [(".predict(rows)", "pass"), ("", "error not-checked")])
def test_the_session_calls_that_save_and_load_weights_are_no_predictions(here, ending, expected):
    scripts = here.scripts(
        save="from shared import *\nmodel = build('a')\nmodel.predict(rows)\nmodel.save('model.h5')",
        load=f"from shared import *\ntf.keras.models.load_model('model.h5'){ending}",
    )
    here.write("shared.py", MODEL)
    assert verdicts(here.run(*scripts, verb="crossload", tf=OLD)) == ["pass", expected]


def test_a_run_is_resumed_and_repeated_and_an_uncompared_load_is_no_pass(here):
    first = crossload(here, SAVE, LOAD)
    (here.out / "cells" / first.cells[1]["id"] / "comparison.json").unlink()  # A kill before the end leaves none.
    assert verdicts(here.tfmatrix("report", here.out, "--json")) == ["pass", "error not-run"]

    here.runs -= 1
    resumed = crossload(here, SAVE, LOAD, "--resume", formats="1,2")
    assert verdicts(resumed) == ["pass", "pass", "pass", "mismatch", "exception", "pass"]
    assert resumed.cells[0]["seconds"] == first.cells[0]["seconds"]

    again = here.tfmatrix("rerun", here.out, "--only", resumed.cells[3]["id"], "--json")
    assert verdicts(again) == ["pass", "pass", "mismatch"]


def test_scripts_that_disagree_even_at_home_accuse_no_other_environment(here):
    ran = crossload(here, SAVE, "import tfmatrix_probe; tfmatrix_probe.array('answer', [0, 0])", formats="1,2")
    assert verdicts(ran)[2:] == ["mismatch", "error not-checked", "error not-checked", "mismatch"]
