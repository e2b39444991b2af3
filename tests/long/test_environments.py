import json
import shutil

import pytest

from support import NEWEST, SAMPLES, contents, verdict
from tfmatrix.model.packages import is_tensorflow


@pytest.mark.parametrize(
    ("tf", "package", "use"),
    [
        ("2.17.0", "tf_keras", "import tf_keras; tf_keras.layers.Dense(1)(tf.ones((1, 2)))"),
        ("nightly", "tf_keras", "import tf_keras; tf_keras.layers.Dense(1)(tf.ones((1, 2)))"),
        ("2.19.0", "tensorflow-text", "import tensorflow_text as text; text.WhitespaceTokenizer().tokenize('a b')"),
    ],
    ids=["2.17.0", "nightly", "2.19.0"],
)
def test_a_tied_package_works_beside_exactly_one_tensorflow(here, tf, package, use):
    cell = here.run(*here.scripts(a=f"import tensorflow as tf; {use}"), "--with", package, tf=tf).cell
    assert verdict(cell) == "pass", cell
    lock = json.loads(next(here.out.glob("environments/*/lock.json")).read_text())
    assert [each["version"] for each in lock["packages"] if is_tensorflow(each["name"])] == [cell["axes"]["tensorflow"]]


@pytest.mark.parametrize("tf", ["1.14", "2.10", NEWEST])
def test_the_sample_project_passes_and_is_unchanged(here, backend, tf):
    shutil.copytree(SAMPLES / "project", here.path / "project")
    before = contents(here.path / "project")
    flags = [
        "--project",
        "project",
        "-r",
        "requirements.txt",
        "--system-package",
        "g++",
        "--setup",
        "python ops/build.py",
    ]
    cell = here.run(*flags, "trainer/loop.py", "--steps", 100, tf=tf, backend=backend).cell
    assert (verdict(cell), cell["message"]) == ("pass", "Stopped as asked, after 100 steps."), cell
    assert contents(here.path / "project") == before
