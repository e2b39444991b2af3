"""Which cell is a cell's reference, and when it counts as slower than that one."""

from tfmatrix.judge.compare import loses_little, paces, slow_pace
from tfmatrix.judge.references import references
from tfmatrix.model.attempt import Attempt, Outcome
from tfmatrix.model.plan import Cell

OLD = {"tensorflow": "2.9.3"}
NEW = {"tensorflow": "2.10.1"}
CPU = {"device": "cpu"}
GPU = {"device": "gpu", "gpu": "H100", "cuda": "11.2"}
SMALL = {"param.batch": "8"}
LARGE = {"param.batch": "64"}


def chosen(cells, named=None, same_device=False):
    """Take each cell's axes by its id, and return the id of each reference."""
    planned = [Cell(name, "train", axes) for name, axes in cells.items()]
    found = references(planned, named or {}, same_device)
    return {name: reference.id for name, reference in found.items()}


def test_the_oldest_version_is_the_reference():
    assert chosen({"new": NEW, "old": OLD}) == {"new": "old"}


def test_tensorflow_is_the_reference_of_other_backends():
    cells = {"jax": {"env.KERAS_BACKEND": "jax"}, "tensorflow": {"env.KERAS_BACKEND": "tensorflow"}}
    assert chosen(cells) == {"jax": "tensorflow"}


def test_a_gpu_cell_has_its_twin_for_values_and_its_own_card_for_speed():
    cells = {"old-cpu": OLD | CPU, "new-cpu": NEW | CPU, "old-gpu": OLD | GPU, "new-gpu": NEW | GPU}
    assert chosen(cells)["new-gpu"] == "new-cpu"
    assert chosen(cells, same_device=True)["new-gpu"] == "old-gpu"


def test_parameters_are_compared_across_only_when_named():
    cells = {"small": SMALL, "large": LARGE}
    assert chosen(cells) == {}
    assert chosen(cells, named={"param.batch": ("8",)}) == {"large": "small"}


def test_the_nearest_of_the_named_cells_is_the_reference():
    cells = {"old-cpu": OLD | CPU, "new-cpu": NEW | CPU, "old-gpu": OLD | GPU, "new-gpu": NEW | GPU}
    assert chosen(cells, named={"tensorflow": ("2.10",)}) == {"old-cpu": "new-cpu", "old-gpu": "new-gpu"}


def timed(**fields):
    return Attempt("a", 1, Outcome("pass"), **fields)


def test_slowness_needs_the_ratio():
    ours = timed(script_seconds=10)
    theirs = timed(script_seconds=5)
    assert slow_pace(ours, theirs, least_ratio=1.5).ratio == 2
    assert slow_pace(ours, theirs, least_ratio=3) is None


def test_slowness_needs_a_real_difference():
    theirs = timed(step_seconds=0.0001)
    long_run = timed(step_seconds=0.001, steps=10_000)
    short_run = timed(step_seconds=0.001, steps=100)
    assert slow_pace(long_run, theirs, least_ratio=3).what == "A step"
    assert slow_pace(short_run, theirs, least_ratio=3) is None
    assert loses_little(short_run, theirs)
    assert not loses_little(long_run, theirs)


def test_a_script_that_trains_is_timed_by_its_steps_alone():
    theirs = timed(step_seconds=0.01, script_seconds=2)
    predicts = timed(step_seconds=0.01, script_seconds=20)
    trains = timed(step_seconds=0.01, script_seconds=20, curves={"step_seconds": ((1, 0.01),)})
    assert [pace.what for pace in paces(predicts, theirs)] == ["A step", "The script"]
    assert [pace.what for pace in paces(trains, theirs)] == ["A step"]
