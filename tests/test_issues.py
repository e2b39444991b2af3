"""Running the text of an issue."""

import json

import pytest

from support import OLD, verdict

TEXT = """
On TensorFlow 1.14.0 this stops:

```python
import os
assert os.listdir() == ["issue.py"], "the user's files are in sight"
rows = int(os.environ["ROWS"])
if rows:
    raise ValueError("%d rows do not fit the batch" % rows)
```

```
ValueError: 12 rows do not fit the batch
```
"""


def test_each_cell_says_whether_the_reported_error_appeared(here, backend):
    here.write("report.md", TEXT)
    ran = here.run("report.md", "--env", "ROWS=0,5,many", tf=OLD, backend=backend)
    assert ran.code == 1
    assert [(verdict(cell), cell["reported_error"]) for cell in ran.cells] == [
        ("pass", "absent"),
        ("exception", "appeared"),
        ("exception", "similar"),
    ]
    assert "Script: issue.py, from lines 4 to 8." in ran.err
    assert "ROWS 5: The reported error appeared." in (here.out / "grid.md").read_text()
    assert json.loads((here.out / "run.json").read_text())["matrix"]["untrusted"]


def test_a_text_on_standard_input_is_resumed_and_run_again(here):
    flags = ["-", "--env", "ROWS=5", "--tf", OLD, "--backend", "local", "--out", "first"]
    assert "The reported error appeared." in here.tfmatrix("run", *flags, stdin=TEXT).out
    assert here.tfmatrix("run", *flags, "--resume", "--json", stdin=TEXT).cell["attempts"] == 1
    assert here.tfmatrix("rerun", "first", "--backend", "local", "--json").cell["reported_error"] == "appeared"


def test_a_text_never_falls_back_to_the_local_backend(here):
    no_engine = {"DOCKER_HOST": f"unix://{here.path}/no-engine"}
    ran = here.tfmatrix("run", "-", "--tf", OLD, stdin=TEXT, env=no_engine)
    assert ran.code == 2
    assert "a stranger's code" in ran.err


@pytest.mark.parametrize(
    ("words", "axes", "said"),
    [
        ("TF 2.12, Python 3.9", {"tensorflow": "2.12.1", "python": "3.9"}, "Versions: TensorFlow 2.12, Python 3.9."),
        ("TF 2.13.0-dev20230301, Python 2.7", {"tensorflow": "2.13.0", "python": "3.11"}, "2.13.0 stands in"),
        ("Keras 3.4.1", {"tensorflow": "2.16.1", "keras": "3.4.1"}, "runs on TensorFlow 2.16.1"),
    ],
)
def test_the_reported_version_the_latest_and_the_nightly_are_planned(here, words, axes, said):
    ran = here.tfmatrix("plan", "-", "--device", "cpu", "--json", stdin=f"{words}\n```\nimport keras\n```")
    reported, latest, nightly = ran.cells
    assert axes.items() <= reported["axes"].items()
    assert latest["follows"]["tensorflow"] == "latest"
    assert ("keras" in latest["axes"]) == ("keras" in axes)
    assert ".dev" in nightly["axes"]["tensorflow"]
    assert said in ran.err
    assert ran.json["issue"]["scripts"] == {"issue": "import keras\n"}
