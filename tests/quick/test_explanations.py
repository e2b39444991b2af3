"""The sentence that says when a failure occurs."""

import dataclasses
import itertools

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from grids import grid, result, results
from tfmatrix.model.grid import Result
from tfmatrix.report.explain import explain
from tfmatrix.report.merge import merge


def explanation(cells):
    (only,) = explain(cells)
    return only


def test_the_hang_that_needed_a_gpu_eager_mode_and_a_large_batch():
    axes = {
        "tensorflow": ["2.1.0", "2.2.0.dev20200301"],
        "device": ["cpu", "gpu"],
        "param.mode": ["graph", "eager"],
        "param.batch": ["16", "32"],
    }
    hanging = {"device": "gpu", "param.mode": "eager", "param.batch": "32"}
    cells = results("fit_hang", axes, lambda cell: hanging.items() <= cell.items())
    for cell in cells:
        if cell.axes["device"] == "gpu":
            cell.axes.update(gpu="GeForce GTX 1060", cuda="10.1")
    found = explanation(cells)
    assert found.text == "fit_hang hangs when device=gpu, mode=eager and batch=32."
    assert found.when == ({"device": ("gpu",), "param.mode": ("eager",), "param.batch": ("32",)},)


def test_the_wrong_matmul_from_two_hosts_results(tmp_path):
    def matmul(card, tensorflow, cuda, kind=None):
        return result("matmul", {"tensorflow": tensorflow, "device": "gpu", "gpu": card, "cuda": cuda}, kind)

    gtx = [matmul("GTX 1080 Ti", "1.12.0", "9.0"), matmul("GTX 1080 Ti", "1.13.1", "10.0")]
    rtx = [matmul("RTX 2080 Ti", "1.12.0", "9.0"), matmul("RTX 2080 Ti", "1.13.1", "10.0", "mismatch")]
    merged = merge([(tmp_path / "a", grid(gtx, "gtx")), (tmp_path / "b", grid(rtx, "rtx"))])
    found = explanation(merged.cells)
    assert found.text.startswith("matmul is wrong on the RTX 2080 Ti with TensorFlow 1.13.1 and CUDA 10.0.")
    assert "TensorFlow and CUDA moved together (these wheels each need their own CUDA" in found.text
    assert "The card and the host moved together; run both in one place" in found.text
    assert not found.separate


def test_a_window_of_versions():
    window = ["2.9.0", "2.12.0", "2.13.1"]
    axes = {"tensorflow": ["2.8.4", *window, "2.14.0"], "env.ONEDNN": ["0", "1"]}
    cells = results("gate", axes, lambda cell: cell["tensorflow"] in window and cell["env.ONEDNN"] == "1", "mismatch")
    assert explanation(cells).text == "gate is wrong with TensorFlow from 2.9.0 to 2.13.1 (all 3 tried) when ONEDNN=1."


def test_a_combination_that_did_not_run_is_not_claimed():
    cells = [
        result("a", {"device": "cpu", "param.mode": "graph"}, None),
        result("a", {"device": "cpu", "param.mode": "eager"}, None),
        Result("broken", "a", {"device": "gpu", "param.mode": "graph"}, "error", kind="build"),
        result("a", {"device": "gpu", "param.mode": "eager"}, "hang"),
    ]
    assert explanation(cells).when == ({"device": ("gpu",), "param.mode": ("eager",)},)


def test_gpu_cells_of_another_keras_backend_need_no_cuda_axis():
    on_a_card = {"device": "gpu", "gpu": "H100"}
    cells = [
        result("fit", {"device": "cpu", "env.KERAS_BACKEND": "tensorflow"}, None),
        result("fit", {"device": "cpu", "env.KERAS_BACKEND": "jax"}, None),
        result("fit", on_a_card | {"cuda": "12.5", "cudnn": "9.3", "env.KERAS_BACKEND": "tensorflow"}, None),
        result("fit", on_a_card | {"env.KERAS_BACKEND": "jax"}, "nan"),
    ]
    assert explanation(cells).text == "fit gives NaN when device=gpu and KERAS_BACKEND=jax."


@pytest.mark.parametrize(
    ("kind", "fields", "verb"),
    [
        ("exception", {"raised": "Http404Error", "signature": "exception Http#Error: gone"}, "raises Http404Error"),
        ("exception", {"signature": "exception TypeError: bad operand"}, "raises TypeError"),
        ("exception", {"signature": "exception AssertionError 86aeb6da"}, "raises AssertionError"),
        ("exception", {"message": "Warning: this is only prose"}, "raises an exception"),
        ("crash", {"signature": "crash SIGSEGV"}, "crashes with SIGSEGV"),
        ("crash", {}, "crashes"),
        ("of-a-later-release", {}, "fails"),
    ],
)
def test_the_verb_comes_from_the_records_fields(kind, fields, verb):
    assert explanation([result("a", {}, kind, **fields)]).text == f"a {verb} in the one cell that ran."


def test_flaky_cells_are_said_to_fail_only_sometimes():
    steady = result("a", {"param.n": "1"}, "hang")
    flaky = dataclasses.replace(result("a", {"param.n": "2"}, "hang"), status="flaky")
    assert explanation([flaky]).text == "a sometimes hangs in the one cell that ran."
    assert explanation([steady, flaky]).text == "a hangs, in some cells only sometimes, in all 2 cells that ran."


def test_a_chessboard_has_no_short_rule():
    axes = {f"param.{name}": ["0", "1"] for name in "abcde"}
    cells = results("a", axes, lambda cell: list(cell.values()).count("1") % 2)
    found = explanation(cells)
    assert found.text == "a hangs in 16 of 32 cells, which no short rule on the axes picks out."
    assert len(found.when) == 16


def holds(term, cell):
    return all(cell[key] in values for key, values in term.items())


@st.composite
def some_axes(draw):
    sizes = draw(st.lists(st.integers(2, 4), min_size=1, max_size=4))
    return {f"param.p{number}": list("0123"[:size]) for number, size in enumerate(sizes)}


@given(some_axes(), st.data())
def test_a_planted_condition_comes_back(axes, data):
    keys = data.draw(st.sets(st.sampled_from(sorted(axes))))
    planted = {}
    for key in sorted(keys):
        some_but_not_all = st.sets(st.sampled_from(axes[key]), min_size=1, max_size=len(axes[key]) - 1)
        planted[key] = tuple(sorted(data.draw(some_but_not_all)))
    cells = results("a", axes, lambda cell: holds(planted, cell))
    assert explanation(cells).when == (planted,)


@given(some_axes(), st.randoms(use_true_random=False))
def test_any_grid_with_holes_gets_a_true_statement(axes, chance):
    whole_grid = results("a", axes, lambda _: chance.random() < 0.4)
    cells = [cell for cell in whole_grid if chance.random() < 0.8]
    assume(any(cell.failed for cell in cells))
    when = explanation(cells).when
    for cell in cells:
        assert any(holds(term, cell.axes) for term in when) == cell.failed
    for term in when:
        for values in itertools.product(*term.values()):
            claimed = dict(zip(term, values, strict=True))
            assert any(claimed.items() <= cell.axes.items() for cell in cells)


def cells_on_three_backends(devices, releases_of_cuda, fails):
    """Only TensorFlow's GPU cells have a CUDA of their own."""
    cells = []
    for device, backend in itertools.product(devices, ("tensorflow", "jax", "torch")):
        axes = {"device": device, "env.KERAS_BACKEND": backend}
        variants = [axes]
        if (device, backend) == ("gpu", "tensorflow"):
            variants = [axes | {"cuda": cuda, "cudnn": "9.3"} for cuda in releases_of_cuda]
        cells += [result("fit", each, "hang" if fails.items() <= each.items() else None) for each in variants]
    return cells


@pytest.mark.parametrize(
    ("devices", "releases_of_cuda", "fails", "sentence"),
    [
        (["gpu"], ["12.5"], {"env.KERAS_BACKEND": "tensorflow"}, "when KERAS_BACKEND=tensorflow"),
        (["gpu"], ["12.5", "12.8"], {"env.KERAS_BACKEND": "jax"}, "when KERAS_BACKEND=jax"),
        (["cpu", "gpu"], ["12.5"], {"cuda": "12.5"}, "when device=gpu and KERAS_BACKEND=tensorflow"),
        (["gpu"], ["12.5", "12.8"], {"cuda": "12.8"}, "with CUDA 12.8 when KERAS_BACKEND=tensorflow"),
    ],
)
def test_cuda_is_not_blamed_for_the_backend_that_has_it(devices, releases_of_cuda, fails, sentence):
    found = explanation(cells_on_three_backends(devices, releases_of_cuda, fails))
    assert found.text == f"fit hangs {sentence}."


@pytest.mark.parametrize(("first_bad", "is_said"), [("2.16.1", True), ("2.18.1", False)])
def test_a_failure_that_begins_with_keras_3_says_so_before_it_mentions_python(first_bad, is_said):
    pythons = {"2.15.1": "3.11", "2.16.1": "3.12", "2.18.1": "3.12"}
    cells = []
    for tensorflow, python in pythons.items():
        kind = "exception" if tensorflow >= first_bad else None
        cells.append(result("train", {"tensorflow": tensorflow, "python": python}, kind))
    before_python, _, _ = explanation(cells).text.partition("Python")
    assert ("Keras changes there too" in before_python) == is_said
