"""`--compare` between a card and the CPU, and between Keras' backends. The cards' arithmetic is simulated."""

import itertools
import math
import random
import struct
from array import array

import pytest

from support import NEWEST, verdict
from tfmatrix.judge import tolerance
from tfmatrix.judge.values import Reported, agreement
from tfmatrix.model.matrix import Options
from tfmatrix.model.plan import Cell
from tfmatrix.model.timeline import Timeline

CPU, GPU = {"device": "cpu"}, {"device": "gpu"}
JAX = {"device": "cpu", "env.KERAS_BACKEND": "jax"}
FALLING = [0.3 + 2 / step for step in range(1, 301)]
numbers = itertools.count()


def reported(folder, losses=(), values=None, **told):
    timeline = Timeline()
    timeline.add({"e": "stream", "id": "1", "source": "keras", "trains": True})
    for step, loss in enumerate(losses, 1):
        timeline.add({"e": "step", "id": "1", "n": step, "t": step, "loss": loss})
    for event, what in told.items():
        timeline.add({"e": event, "what": what})
    if values:
        file = folder / f"array-{next(numbers)}"
        file.write_bytes(array("d", values).tobytes())
        timeline.add({"e": "array", "name": "product", "shape": [len(values)], "file": file.name, "t": 1e9})
    return Reported(timeline, folder)


def compared(ours, theirs, axes=GPU, **options):
    cells = Cell("a", "a", axes), Cell("b", "a", CPU)
    allowed = tolerance.between(*cells, ours.timeline, theirs.timeline, Options(**options))
    return agreement(ours, theirs, allowed, "the CPU")


def rounded(value, bits=23):
    (whole,) = struct.unpack("I", struct.pack("f", value))
    dropped = 23 - bits
    return struct.unpack("f", struct.pack("I", (whole + (1 << dropped >> 1)) >> dropped << dropped))[0]


def product(bits=23, order=1, terms=512):
    """The elements of a product of large numbers. Inputs are cut to `bits`, and sums are in float32."""
    draw = random.Random(0)
    rows = [[rounded(rounded(draw.gauss(0, 30)), bits) for _ in range(terms)] for _ in range(40)]
    elements = []
    for left, right in itertools.product(rows[:20], rows[20:]):
        total = 0.0
        for a, b in list(zip(left, right, strict=True))[::order]:
            total = rounded(total + a * b)
        elements.append(total)
    return elements


@pytest.fixture(scope="module")
def exact():
    return product()


def test_the_tolerance_of_an_array_follows_the_precision(tmp_path, exact):
    on_cpu, in_tf32 = reported(tmp_path, values=exact), product(bits=10)
    assert not compared(reported(tmp_path, values=product(order=-1)), on_cpu).mismatch
    assert not compared(reported(tmp_path, values=in_tf32, precision="tf32"), on_cpu).mismatch
    assert not compared(reported(tmp_path, values=product(bits=7), precision="bfloat16"), on_cpu).mismatch
    assert compared(reported(tmp_path, values=in_tf32), on_cpu).mismatch
    assert compared(reported(tmp_path, values=in_tf32, precision="tf32"), on_cpu, rtol=1e-4).mismatch


def test_a_small_element_has_the_rounding_of_its_neighbours_only_on_other_hardware(tmp_path):
    ours, theirs = reported(tmp_path, values=[300, -200, 0.001]), reported(tmp_path, values=[300, -200, 0.002])
    assert not compared(ours, theirs).mismatch
    assert compared(ours, theirs, CPU).mismatch


@pytest.mark.parametrize("wrong", [0, math.nan, math.inf])
def test_a_wrong_element_is_found_at_any_precision(tmp_path, exact, wrong):
    worst = max(range(len(exact)), key=lambda place: abs(exact[place]))
    spoilt = [*exact[:worst], wrong, *exact[worst + 1 :]]
    found = compared(reported(tmp_path, values=spoilt, precision="bfloat16"), reported(tmp_path, values=exact))
    assert f"differs most at ({worst},)" in found.mismatch.message


def scaled(factor):
    return [loss * factor(step) for step, loss in enumerate(FALLING, 1)]


DRIFTING = scaled(lambda step: 1 + (-1) ** step * min(0.1, 1e-7 * 1.1**step))


@pytest.mark.parametrize(
    ("losses", "step"),
    [
        pytest.param(DRIFTING, None, id="rounding that training magnifies"),
        pytest.param(scaled(lambda step: 1.01), 1, id="a wrong forward pass"),
        pytest.param(scaled(lambda step: 1 + 1e-4 * (step - 1)), 12, id="a slightly wrong gradient"),
        pytest.param(scaled(lambda step: 1.2 if step == 200 else 1), 200, id="one wrong step"),
        pytest.param(scaled(lambda step: 1 + min(4, 1e-7 * 1.1**step)), 97, id="a drift to another level"),
    ],
)
def test_losses_may_drift_apart_on_other_hardware(tmp_path, losses, step):
    found = compared(reported(tmp_path, losses), reported(tmp_path, FALLING))
    assert (found.mismatch.step if found.mismatch else None, bool(found.drift)) == (step, step is None)


def test_drift_excuses_nothing_between_cpu_cells_or_under_a_given_tolerance(tmp_path):
    ours, theirs = reported(tmp_path, DRIFTING), reported(tmp_path, FALLING)
    assert compared(ours, theirs, CPU).mismatch
    assert compared(ours, theirs, rtol=0.01).mismatch


def test_arrays_made_after_a_drift_are_not_compared(tmp_path):
    theirs = reported(tmp_path, FALLING, [1, 2, 3])
    assert not compared(reported(tmp_path, DRIFTING, [1, 2, 4]), theirs).mismatch
    assert compared(reported(tmp_path, FALLING, [1, 2, 4]), theirs).mismatch


def test_other_backends_draw_other_dropout(tmp_path):
    noisy, theirs = scaled(lambda step: 1 + 0.1 * math.sin(step)), reported(tmp_path, FALLING)
    assert not compared(reported(tmp_path, noisy, draws="in_layers"), theirs, JAX).mismatch
    assert compared(reported(tmp_path, noisy), theirs, JAX).mismatch
    assert compared(reported(tmp_path, noisy, draws="in_layers"), theirs, GPU).mismatch
    assert "ends near 2.3" in compared(reported(tmp_path, [2.3] * 300, draws="in_layers"), theirs, JAX).mismatch.message


TRAINING = """
    import os, keras, numpy as np, tfmatrix_probe
    keras.utils.set_random_seed(0)
    rows = np.random.randn(500, 8).astype("float32")
    labels = (rows.sum(1) > 0).astype("float32")
    hidden = [keras.layers.Dense(16, "tanh", kernel_initializer="he_normal"), keras.layers.Dropout(%s)]
    model = keras.Sequential([keras.Input((8,)), *hidden, keras.layers.Dense(1, "sigmoid")])
    model.compile(keras.optimizers.SGD(%s), "binary_crossentropy")
    model.fit(rows, labels, epochs=3, verbose=0)
    tfmatrix_probe.array("predictions", model.predict(rows[:16], verbose=0))
"""
KERAS_SCRIPTS = {
    "seeded": TRAINING % (0, 0.1),
    "with_dropout": TRAINING % (0.3, 0.1),
    "differs": TRAINING % (0, "0.1 if keras.backend.backend() == 'tensorflow' else 0.2"),
    "never_learns": TRAINING % (0, 0.0),
}


def assert_backends_are_compared(here, *backends):
    axis = "KERAS_BACKEND=" + ",".join([*backends, "tensorflow"])
    ran = here.run(*here.scripts(**KERAS_SCRIPTS), "--env", axis, "--compare", "--device", "cpu", tf=NEWEST)
    for backend in backends:
        cells = [cell for cell in ran.cells if cell["axes"]["env.KERAS_BACKEND"] == backend]
        assert list(map(verdict, cells)) == ["pass", "pass", "mismatch", "untrained"], cells
        seeded, with_dropout, differs, _ = cells
        assert "48 training steps and 48 losses" in seeded["basis"]
        assert "initial weights drawn by NumPy" in seeded["notes"][0]
        assert "other random numbers" in " ".join(with_dropout["notes"])
        assert (differs["step"], "KERAS_BACKEND=tensorflow" in differs["message"]) == (2, True)


def test_keras_on_jax_is_watched_and_compared(here):
    assert_backends_are_compared(here, "jax")


def test_each_backend_gets_what_it_needs(here, host):
    flags = [
        "--tf",
        "2.15,2.18",
        "--env",
        "KERAS_BACKEND=tensorflow,jax",
        "--cuda",
        "12.5",
        "--device",
        "gpu",
        "--json",
    ]
    cells = here.tfmatrix("plan", "fit_hang", *flags, env=host(("H100", 90))).cells
    _, too_old, on_tensorflow, on_jax = cells
    assert (verdict(too_old), "needs Keras 3" in too_old["message"]) == ("skip incompatible", True)
    assert (on_tensorflow["axes"]["cuda"], "cuda" in on_jax["axes"]) == ("12.5", False)
    assert "brings its own CUDA" in on_jax["notes"][0]
