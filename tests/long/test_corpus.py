"""Each script in tests/corpus against its entry in the folder's expected.json."""

import json
import shutil

import pytest

from support import ROOT, verdict
from tfmatrix.judge.causes import diagnose

CORPUS = [
    pytest.param(table.parent / name, expected, id=f"{table.parent.name}/{name}")
    for table in sorted((ROOT / "tests/corpus").glob("*/expected.json"))
    for name, expected in json.loads(table.read_text()).items()
]


@pytest.mark.parametrize(("script", "expected"), CORPUS)
def test_a_script_gets_its_verdict(here, script, expected):
    shutil.copy(script, here.path)
    cell = here.run(script.name, *expected["flags"], tf=expected["tensorflow"]).cell
    said = " ".join([cell["message"], *cell["notes"]])
    if "note_only" in expected:
        assert (verdict(cell), said.strip().partition(":")[0] in expected["right"]) == ("pass", True), cell
    else:
        assert (cell["kind"] or cell["status"]) in expected["right"], cell
    assert expected.get("says", "") in said
    assert "cannot watch" not in said
    if verdict(cell) == "pass":
        assert diagnose(here.log(cell)) is None


@pytest.mark.parametrize(
    ("name", "tf", "flags"),
    [
        ("every_second_epoch_is_empty.py", "2.15.1", []),
        ("every_second_epoch_is_empty.py", "2.18.1", []),
        ("predict_loop_leaks.py", "2.19.1", ["--fail-on", "leak"]),
    ],
)
def test_a_fault_of_one_release_is_not_found_in_the_others(here, name, tf, flags):
    shutil.copy(ROOT / "tests/corpus/faulty" / name, here.path)
    assert verdict(here.run(name, *flags, tf=tf).cell) == "pass"
