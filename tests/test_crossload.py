"""Saving in one environment and loading in another. A variable stands for the version, so that few of these import it."""

import pytest
from junitparser import JUnitXml

from support import OLD, verdict

SAVE = """
    import os, random, tfmatrix_probe
    weight = random.random() + 1
    os.mkdir("model")
    with open("model/weight", "w") as file:
        file.write("%s %r" % (os.environ["FORMAT"], weight))
    tfmatrix_probe.array("answer", [weight, 2 * weight])
"""
LOAD = """
    import os, tfmatrix_probe
    written, weight = open("model/weight").read().split()
    if written > os.environ["FORMAT"]:
        raise ValueError("the format is too new")
    scale = 2 if written == os.environ["FORMAT"] else 3
    tfmatrix_probe.array("answer", [float(weight), scale * float(weight)])
"""


def crossload(here, save, load, *flags, formats="1", **options):
    scripts = here.scripts(save=save, load=load)
    return here.run(*scripts, "--env", f"FORMAT={formats}", *flags, verb="crossload", tf=OLD, **options)


def verdicts(ran):
    return [verdict(cell) for cell in ran.cells]


def test_each_environment_loads_what_each_one_saved(here, backend):
    here.write("model.txt", "The user's own folder stays as it is.")
    ran = crossload(here, SAVE, LOAD, formats="1,2", backend=backend)
    assert ran.code == 1
    assert [(cell["axes"].get("saved_by"), cell["axes"]["env.FORMAT"], verdict(cell)) for cell in ran.cells] == [
        (None, "1", "pass"),
        (None, "2", "pass"),
        ("1.14.0/env.FORMAT:1", "1", "pass"),
        ("1.14.0/env.FORMAT:1", "2", "mismatch"),
        ("1.14.0/env.FORMAT:2", "1", "exception"),
        ("1.14.0/env.FORMAT:2", "2", "pass"),
    ]
    assert "Predicts the same as the saving script on 1.14.0/env.FORMAT:1, in 2 numbers." in ran.cells[2]["basis"]
    junit = JUnitXml.fromfile(here.out / "junit.xml")
    assert (junit.tests, junit.failures) == (6, 2)
    assert not (here.path / "model").exists()


@pytest.mark.parametrize(
    ("save", "load", "expected", "message"),
    [
        (SAVE, "open('model/weight').read()", ["pass", "error not-checked"], "no prediction was compared"),
        ("print(1)", LOAD, ["error not-checked", "error not-run"], "wrote no file"),
        ("open('half', 'w'); 1 / 0", LOAD, ["exception", "error not-run"], "did not pass"),
    ],
    ids=["the loader predicts nothing", "nothing is saved", "the saver fails"],
)
def test_a_load_passes_only_on_compared_predictions(here, save, load, expected, message):
    ran = crossload(here, save, load)
    assert verdicts(ran) == expected
    assert message in ran.cells[1]["message"]
    assert ran.code == (1 if "exception" in expected else 3)


def test_scripts_that_predict_on_other_inputs_blame_no_version(here):
    ran = crossload(here, SAVE, "import tfmatrix_probe; tfmatrix_probe.array('answer', [7.0, 8.0])", formats="1,2")
    (explanation,) = ran.json["explanations"]
    assert explanation["text"].endswith("Check that both scripts predict on the same inputs.")
    assert "FORMAT" not in explanation["text"]
