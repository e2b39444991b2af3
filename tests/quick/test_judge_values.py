"""The numbers of two cells side by side. The arithmetic of a card is simulated."""

import itertools
import math
import random
import struct
from array import array
from pathlib import Path

import pytest

from tfmatrix.judge import tolerance
from tfmatrix.judge.reported import Reported
from tfmatrix.judge.values import agreement, has_common_ground
from tfmatrix.model.matrix import Options
from tfmatrix.model.plan import Cell
from tfmatrix.model.timeline import Timeline

CPU = {"device": "cpu"}
GPU = {"device": "gpu"}
JAX = {"device": "cpu", "env.KERAS_BACKEND": "jax"}
FALLING = [0.3 + 2 / step for step in range(1, 301)]
FLOAT32_BITS = 23


@pytest.fixture
def reported(tmp_path):
    """Makes what one cell reported. `told` gives events such as `precision`, with what each says."""
    numbers = itertools.count()

    def make(losses=(), values=(), shape=None, **told):
        timeline = Timeline()
        timeline.add({"e": "stream", "id": "1", "source": "keras", "trains": True})
        for step, loss in enumerate(losses, 1):
            timeline.add({"e": "step", "id": "1", "n": step, "t": step, "loss": loss})
        for event, what in told.items():
            timeline.add({"e": event, "what": what})
        if values:
            file = Path(tmp_path, f"array-{next(numbers)}")
            file.write_bytes(array("d", values).tobytes())
            timeline.add(
                {"e": "array", "name": "product", "shape": shape or [len(values)], "file": file.name, "t": 1e9}
            )
        return Reported(timeline, tmp_path)

    return make


def allowed_between(ours, theirs, axes=GPU, **options):
    """`axes` are those of our cell. Its reference is on the CPU."""
    cell = Cell("a", "a", axes)
    reference = Cell("b", "a", CPU)
    return tolerance.between(cell, reference, ours.timeline, theirs.timeline, Options(**options))


def compared(ours, theirs, axes=GPU, **options):
    return agreement(ours, theirs, allowed_between(ours, theirs, axes, **options), "the CPU")


def rounded(value, bits=FLOAT32_BITS):
    """The nearest float32 with only this many bits of fraction."""
    (pattern,) = struct.unpack("I", struct.pack("f", value))
    unit = 2 ** (FLOAT32_BITS - bits)
    nearest = (pattern + unit // 2) // unit * unit
    (result,) = struct.unpack("f", struct.pack("I", nearest))
    return result


def product(bits=FLOAT32_BITS, backwards=False):
    """The elements of a product of large numbers. Inputs are cut to `bits`, and sums are in float32."""
    draw = random.Random(0)
    rows = []
    for _ in range(40):
        rows.append([rounded(draw.gauss(0, 30), bits) for _ in range(512)])
    elements = []
    for left, right in itertools.product(rows[:20], rows[20:]):
        terms = [a * b for a, b in zip(left, right, strict=True)]
        if backwards:
            terms.reverse()
        total = array("f", [0])
        for term in terms:
            total[0] += term
        elements.append(total[0])
    return elements


@pytest.fixture(scope="module")
def exact():
    return product()


def test_the_order_of_a_sum_is_no_mismatch(reported, exact):
    backwards = product(backwards=True)
    assert backwards != exact
    assert not compared(reported(values=backwards), reported(values=exact)).mismatch


@pytest.mark.parametrize(("precision", "bits"), [("tf32", 10), ("bfloat16", 7)])
def test_the_tolerance_of_an_array_follows_the_precision(reported, exact, precision, bits):
    on_cpu = reported(values=exact)
    coarse = product(bits)
    declared = reported(values=coarse, precision=precision)
    undeclared = reported(values=coarse)
    assert not compared(declared, on_cpu).mismatch
    assert compared(undeclared, on_cpu).mismatch
    assert compared(declared, on_cpu, rtol=1e-4).mismatch


def test_a_small_element_has_the_rounding_of_its_neighbours_only_on_other_hardware(reported):
    ours = reported(values=[300, -200, 0.001])
    theirs = reported(values=[300, -200, 0.002])
    assert not compared(ours, theirs, GPU).mismatch
    assert compared(ours, theirs, CPU).mismatch


@pytest.mark.parametrize("wrong", [0, math.nan, math.inf])
def test_a_wrong_element_is_found_at_any_precision(reported, exact, wrong):
    largest = exact.index(max(exact, key=abs))
    spoilt = list(exact)
    spoilt[largest] = wrong
    found = compared(reported(values=spoilt, precision="bfloat16"), reported(values=exact))
    assert f"differs most at ({largest},)" in found.mismatch.message


def test_a_wrong_element_is_placed_on_each_axis(reported):
    ours = reported(values=[1, 2, 3, 9, 5, 6], shape=[2, 3])
    theirs = reported(values=[1, 2, 3, 4, 5, 6], shape=[2, 3])
    message = compared(ours, theirs).mismatch.message
    assert message == "product, of shape (2, 3), differs most at (1, 0): 9, and 4 in the CPU."


def test_the_same_elements_in_another_shape_are_a_mismatch(reported):
    row = reported(values=[1, 2], shape=[1, 2])
    column = reported(values=[1, 2], shape=[2, 1])
    assert "has the shape (1, 2)" in compared(row, column).mismatch.message


def test_a_nan_in_both_cells_is_no_mismatch(reported):
    assert not compared(reported(values=[1, math.nan]), reported(values=[1, math.nan])).mismatch


def test_losses_cannot_be_compared_with_arrays(reported):
    assert has_common_ground(reported(FALLING), reported(FALLING))
    assert has_common_ground(reported(values=[1]), reported(values=[2]))
    assert not has_common_ground(reported(FALLING), reported(values=[1]))


def scaled(factor):
    return [loss * factor(step) for step, loss in enumerate(FALLING, 1)]


DRIFTING = scaled(lambda step: 1 + (-1) ** step * min(0.1, 1e-7 * 1.1**step))


def test_losses_may_drift_apart_on_other_hardware(reported):
    found = compared(reported(DRIFTING), reported(FALLING))
    assert found.mismatch is None
    assert "and then drifts" in found.drift


@pytest.mark.parametrize(
    ("losses", "step"),
    [
        pytest.param(scaled(lambda step: 1.01), 1, id="a wrong forward pass"),
        pytest.param(scaled(lambda step: 1 + 1e-4 * (step - 1)), 12, id="a slightly wrong gradient"),
        pytest.param(scaled(lambda step: 1 + 0.2 * (step == 200)), 200, id="one wrong step"),
        pytest.param(scaled(lambda step: 1 + min(4, 1e-7 * 1.1**step)), 97, id="a drift to another level"),
    ],
)
def test_a_wrong_loss_is_not_taken_for_drift(reported, losses, step):
    found = compared(reported(losses), reported(FALLING))
    assert found.mismatch.step == step
    assert not found.drift


def test_drift_excuses_nothing_between_cpu_cells_or_under_a_given_tolerance(reported):
    ours = reported(DRIFTING)
    theirs = reported(FALLING)
    assert compared(ours, theirs, CPU).mismatch
    assert compared(ours, theirs, rtol=0.01).mismatch


def test_arrays_made_after_a_drift_are_not_compared(reported):
    theirs = reported(FALLING, values=[1, 2, 3])
    assert not compared(reported(DRIFTING, values=[1, 2, 4]), theirs).mismatch
    assert compared(reported(FALLING, values=[1, 2, 4]), theirs).mismatch


def test_other_backends_draw_other_dropout(reported):
    noisy = scaled(lambda step: 1 + 0.1 * math.sin(step))
    theirs = reported(FALLING)
    with_dropout = reported(noisy, draws="in_layers")
    assert not compared(with_dropout, theirs, JAX).mismatch
    assert compared(with_dropout, theirs, GPU).mismatch
    assert compared(reported(noisy), theirs, JAX).mismatch


def test_other_dropout_does_not_excuse_another_ending(reported):
    never_learns = reported([2.3] * 300, draws="in_layers")
    assert "ends near 2.3" in compared(never_learns, reported(FALLING), JAX).mismatch.message


def test_xla_draws_other_numbers_on_another_device(reported):
    with_dropout = reported(draws="in_layers")
    under_xla = reported(draws="under_xla")
    assert allowed_between(with_dropout, under_xla, GPU).draws_differ
    assert not allowed_between(with_dropout, under_xla, CPU).draws_differ
    assert not allowed_between(under_xla, under_xla, GPU).draws_differ


def test_the_coarser_cell_sets_the_tolerance_and_a_note_says_so(reported):
    ours = reported(precision="tf32", set="no_xla")
    theirs = reported(precision="bfloat16")
    allowed = allowed_between(ours, theirs)
    assert list(tolerance.remarks(allowed, ours.timeline, theirs.timeline)) == [
        "To compare like with like, tfmatrix set: XLA off where Keras would choose it.",
        "The tolerance is that of bfloat16: 0.08 of a value.",
    ]
