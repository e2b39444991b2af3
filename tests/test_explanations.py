import itertools
import math

from hypothesis import assume, given
from hypothesis import strategies as st

from grids import result, results, store
from tfmatrix.model.grid import Result
from tfmatrix.report.explain import explain


def test_the_hang_that_needed_a_gpu_eager_mode_and_a_large_batch(here):
    axes = {
        "tensorflow": ["2.1.0", "2.2.0.dev20200301"],
        "device": ["cpu", "gpu"],
        "param.mode": ["graph", "eager"],
        "param.batch": ["16", "32"],
    }
    cells = results("fit_hang", axes, lambda each: list(each.values())[1:] == ["gpu", "eager", "32"])
    for cell in cells:
        cell.axes.update({"gpu": "GeForce GTX 1060", "cuda": "10.1"} if cell.axes["device"] == "gpu" else {})
    (found,) = here.tfmatrix("report", store(here.path / "run", cells), "--json").json["explanations"]
    assert found["text"] == "fit_hang hangs when device=gpu, mode=eager and batch=32."
    assert found["when"] == [{"device": ["gpu"], "param.mode": ["eager"], "param.batch": ["32"]}]


def test_the_wrong_matmul_from_two_hosts_results(here):
    runs = []
    for card in "GTX 1080 Ti", "RTX 2080 Ti":
        pairs = [
            {"tensorflow": tf, "device": "gpu", "gpu": card, "cuda": cuda}
            for tf, cuda in (("1.12.0", "9.0"), ("1.13.1", "10.0"))
        ]
        cells = [
            result("matmul", axes, "mismatch" if (axes["cuda"], card[0]) == ("10.0", "R") else None) for axes in pairs
        ]
        runs.append(store(here.path / card, cells, host=card[:3].lower()))
    ran = here.tfmatrix("report", *runs, "--out", "merged", "--json")
    assert (ran.code, {cell["axes"]["host"] for cell in ran.cells}) == (1, {"gtx", "rtx"})
    (found,) = ran.json["explanations"]
    assert found["text"].startswith("matmul is wrong on the RTX 2080 Ti with TensorFlow 1.13.1 and CUDA 10.0.")
    assert "TensorFlow and CUDA moved together" in found["text"]
    assert "--tf 1.12.0,1.13.1" in found["separate"]
    assert "--cuda 9.0,10.0" in found["separate"]


def test_a_window_of_versions():
    axes = {"tensorflow": ["2.8.4", "2.9.0", "2.12.0", "2.13.1", "2.14.0"], "env.ONEDNN": ["0", "1"]}
    cells = results(
        "gate",
        axes,
        lambda each: each["tensorflow"] in axes["tensorflow"][1:4] and each["env.ONEDNN"] == "1",
        "mismatch",
    )
    assert explain(cells)[0].text == "gate is wrong with TensorFlow from 2.9.0 to 2.13.1 (all 3 tried) when ONEDNN=1."


def test_a_combination_that_did_not_run_is_not_claimed():
    cells = results(
        "a", {"device": ["cpu", "gpu"], "param.mode": ["graph", "eager"]}, lambda each: each["device"] == "gpu"
    )
    cells[2] = Result("x", "a", cells[2].axes, "error", kind="build")
    assert explain(cells)[0].when == ({"device": ("gpu",), "param.mode": ("eager",)},)


def holds(when, axes):
    return any(all(axes[key] in values for key, values in term.items()) for term in when)


@st.composite
def grids(draw):
    sizes = draw(st.lists(st.integers(2, 4), min_size=1, max_size=4))
    return {f"param.{'abcd'[number]}": [str(value) for value in range(size)] for number, size in enumerate(sizes)}


@given(grids(), st.data())
def test_a_planted_condition_comes_back(axes, data):
    keys = data.draw(st.sets(st.sampled_from(sorted(axes))))
    planted = {
        key: tuple(sorted(data.draw(st.sets(st.sampled_from(axes[key]), min_size=1, max_size=len(axes[key]) - 1))))
        for key in sorted(keys)
    }
    assert explain(results("a", axes, lambda each: holds([planted], each)))[0].when == (planted,)


@given(grids(), st.randoms(use_true_random=False))
def test_any_grid_with_holes_gets_a_true_statement(axes, chance):
    cells = [cell for cell in results("a", axes, lambda _: chance.random() < 0.4) if chance.random() < 0.8]
    assume(any(cell.failed for cell in cells))
    (found,) = explain(cells)
    assert all(holds(found.when, cell.axes) == cell.failed for cell in cells)
    if math.prod(map(len, axes.values())) == len(cells):
        for term in found.when:
            for values in itertools.product(*term.values()):
                assert any(cell.axes.items() >= set(zip(term, values, strict=True)) for cell in cells)
