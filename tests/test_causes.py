"""What the probe records for a cause, in real cells. tests/long/test_cause_corpus.py has a script for each cause."""

import shutil

from support import KERAS_2, OLD, ROOT, lacking

CORPUS = ROOT / "tests/corpus/causes"


def test_a_missing_name_is_put_on_the_package_and_version_of_each_cell(here):
    script = here.write("lacks.py", "import numpy\nnumpy.linalg.no_such_name")
    ran = here.tfmatrix("run", script, "--tf", f"{OLD},{KERAS_2}", "--backend", "local")
    said = " ".join(ran.out.split())
    assert "numpy.linalg.no_such_name is missing from numpy 1.16.4." in said
    assert "numpy.linalg.no_such_name is missing from numpy 1.26.4." in said


def test_a_name_belongs_to_whoever_installed_its_module(here):
    here.write("helpers.py", "")
    scripts = here.scripts(
        in_keras="import tensorflow as tf\ntf.keras.backend.Variable",
        in_python="import os\nos.no_such_name",
        in_the_project="import helpers\nhelpers.no_such_name",
    )
    ran = here.run(*scripts)
    assert ran.of("in_keras")["cause"]["cause"] == "keras.backend.Variable is missing from keras 2.15.0."
    assert ran.of("in_python")["cause"]["cause"].startswith("Python 3.11.")
    assert ran.of("in_the_project")["cause"] is None


def test_an_undefined_symbol_gets_the_abi_of_the_wheel(here):
    if not shutil.which("g++"):
        lacking("A custom operation needs a C++ compiler.")
    shutil.copytree(CORPUS, here.path, dirs_exist_ok=True)
    cause = here.run("custom_op_abi.py", tf=OLD).cell["cause"]
    assert "-D_GLIBCXX_USE_CXX11_ABI=1." in cause["cause"]


def test_the_reason_is_kept_from_the_middle_of_a_long_exception(here):
    script = here.write(
        "wordy.py",
        r"""
        stack = '  File "layers.py", line 1, in call\n' * 300
        raise ValueError("Graph execution error:\n" + stack + "Shapes differ\n [[{{node a}}]]\n" + stack)
        """,
    )
    assert here.run(script, tf=OLD).cell["message"] == "ValueError: Shapes differ"
