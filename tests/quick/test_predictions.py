"""Which predictions of a saving script and a loading script are held against each other."""

import array
import json

import pytest

from tfmatrix.judge.predictions import likeness
from tfmatrix.judge.reported import Reported
from tfmatrix.judge.tolerance import Tolerance
from tfmatrix.model.timeline import Timeline


def predicted(folder, *calls):
    """Each call is a line's number, the count of that line's calls, and the outputs."""
    folder.mkdir()
    timeline = Timeline()
    for line, call, *outputs in calls:
        for number, values in enumerate(outputs):
            file = f"array-{line}-{call}-{number}"
            (folder / file).write_bytes(array.array("d", values).tobytes())
            facts = {"where": f"{folder.name}.py:{line}", "call": call, "shape": [len(values)], "file": file}
            timeline.read(json.dumps({"e": "array", "t": 0, "pid": 1, "name": "prediction", **facts}).encode())
    return Reported(timeline, folder)


@pytest.mark.parametrize(
    ("saver", "loader", "kind"),
    [
        ([(9, 1, [1, 2])], [(4, 1, [1, 2.00001])], None),
        ([(9, 1, [1, 2])], [(4, 1, [1, 2.1])], "mismatch"),
        ([(9, 1, [1, 2])], [(3, 1, [0]), (4, 1, [1, 2])], None),
        ([(5, 1, [7]), (9, 1, [1])], [(4, 1, [7])], "mismatch"),
        ([(9, 1, [7]), (9, 2, [1])], [(4, 1, [1])], None),
        ([(9, 1, [7]), (9, 2, [1])], [(4, 1, [8]), (4, 2, [1])], "mismatch"),
        ([(9, 1, [1], [2])], [(4, 1, [2], [1])], "mismatch"),
        ([(9, 1, [1], [2])], [(4, 1, [1])], "mismatch"),
        ([(9, 1, [1, 2])], [(4, 1, [1])], "mismatch"),
        ([(9, call, [call]) for call in (1, 2, 3, 4)], [(4, 1, [5])], "not-checked"),
        ([(9, 1, [])], [(4, 1, [])], "not-checked"),
        ([], [(4, 1, [1])], "not-checked"),
        ([(9, 1, [1])], [], "not-checked"),
    ],
)
def test_the_last_line_that_predicts_is_compared(tmp_path, saver, loader, kind):
    saved = predicted(tmp_path / "save", *saver)
    loaded = predicted(tmp_path / "load", *loader)
    found = likeness(loaded, saved, Tolerance(1e-3, 1e-5, "float32"), "the saver")
    assert (found.trouble and found.trouble.kind) == kind
    assert bool(found.agreed) == (kind is None)
