"""The numbers of two cells side by side. The arithmetic of a card is simulated."""

import itertools
import math
import random
import struct
from array import array
from pathlib import Path

import pytest

from tfmatrix.judge import tolerance
from tfmatrix.judge.reported import Controls, Reported
from tfmatrix.judge.values import agreement, common_ground
from tfmatrix.model.matrix import Options
from tfmatrix.model.timeline import Timeline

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


def allowed_between(ours, theirs, **options):
    return tolerance.between(ours.timeline, theirs.timeline, Options(**options))


def compared(ours, theirs, *controls, **options):
    """`controls` are further runs of the reference."""
    allowed = allowed_between(ours, theirs, **options)
    return agreement(ours, theirs, allowed, "the CPU", Controls(theirs, controls))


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


def test_a_small_element_has_the_rounding_of_its_neighbours_unless_a_tolerance_is_given(reported):
    ours = reported(values=[300, -200, 0.001])
    theirs = reported(values=[300, -200, 0.002])
    assert not compared(ours, theirs).mismatch
    assert compared(ours, theirs, rtol=1e-4).mismatch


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
    assert common_ground(reported(FALLING), reported(FALLING))
    assert common_ground(reported(values=[1]), reported(values=[2]))
    assert not common_ground(reported(FALLING), reported(values=[1]))


def scaled(factor):
    return [loss * factor(step) for step, loss in enumerate(FALLING, 1)]


DRIFTING = scaled(lambda step: 1 + (-1) ** step * min(0.1, 1e-7 * 1.1**step))


def test_losses_may_drift_apart(reported):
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


def test_drift_excuses_nothing_under_a_given_tolerance(reported):
    ours = reported(DRIFTING)
    theirs = reported(FALLING)
    assert compared(ours, theirs, rtol=0.01).mismatch


def test_arrays_made_after_a_drift_are_not_compared(reported):
    theirs = reported(FALLING, values=[1, 2, 3])
    assert not compared(reported(DRIFTING, values=[1, 2, 4]), theirs).mismatch
    assert compared(reported(FALLING, values=[1, 2, 4]), theirs).mismatch


def with_dropout(seed, shift=1):
    draw = random.Random(seed)
    return scaled(lambda step: shift * draw.gauss(1, 0.05))


def test_a_difference_within_the_spread_of_other_seeds_is_chance(reported):
    ours, theirs, *controls = (reported(with_dropout(seed)) for seed in range(5))
    assert compared(ours, theirs).mismatch
    found = compared(ours, theirs, *controls)
    assert (found.mismatch, found.rests_on_chance) == (None, True)


def test_a_shift_that_no_single_step_shows_is_found_in_the_mean(reported):
    theirs, *controls = (reported(with_dropout(seed)) for seed in range(4))
    shifted = reported(with_dropout(9, shift=1.15))
    assert "The mean loss is" in compared(shifted, theirs, *controls).mismatch.message


def test_chance_does_not_excuse_a_model_that_never_learns(reported):
    theirs, *controls = (reported(with_dropout(seed)) for seed in range(4))
    assert compared(reported([2.3] * 300), theirs, *controls).mismatch


def printing(reported, text, source="print(result)"):
    cell = reported()
    cell.timeline.add({"e": "printed", "where": "a.py:1", "call": 1, "text": text, "source": source, "t": 1})
    return cell


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("accuracy 0.912", "accuracy 0.851"),
        ("[0.07 -0.05 -0.09]", "[0.07 0.02 -0.03]"),
        ("found 12 matches", "found 13 matches"),
        ("epoch 1: loss 0.5, took 3.1 s", "epoch 1: loss 0.7, took 3.1 s"),
        ("loss nan", "loss 0.25"),
    ],
)
def test_a_printed_result_that_differs_is_a_mismatch(reported, ours, theirs):
    found = compared(printing(reported, ours), printing(reported, theirs))
    assert found.mismatch.message == f'The script prints "{ours}", and "{theirs}" in the CPU.'


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("loss 0.25 in 3.1 s", "loss 0.25 in 9.7 s"),
        ("loss 0.25, 412 steps/s", "loss 0.25, 977 steps/s"),
        ("loss 0.25, memory: 512.5", "loss 0.25, memory: 901.2"),
        ("loss 0.25, saved 1204 bytes", "loss 0.25, saved 9904 bytes"),
        ("loss 0.25 <Model at 0x7f12ab34>", "loss 0.25 <Model at 0x7f99cd01>"),
        ("2024-05-01 10:00:01 loss 0.25", "2024-05-02 11:30:59 loss 0.25"),
        ("TensorFlow 2.15.1, loss 0.25", "TensorFlow 2.18.0, loss 0.25"),
        ("loss 0.125", "loss 0.126"),
    ],
)
def test_times_sizes_addresses_and_a_last_digit_are_no_mismatch(reported, ours, theirs):
    ours, theirs = printing(reported, ours), printing(reported, theirs)
    assert common_ground(ours, theirs) == ["1 printed number"]
    assert not compared(ours, theirs).mismatch


def test_printed_metrics_go_by_their_names_and_not_their_order(reported):
    theirs = printing(reported, "test: {'loss': 0.7375, 'auc': 0.4011}")
    assert not compared(printing(reported, "test: {'auc': np.float32(0.4011), 'loss': 0.7375}"), theirs).mismatch
    assert compared(printing(reported, "test: {'auc': 0.7375, 'loss': 0.4011}"), theirs).mismatch


def test_a_bare_number_from_a_line_that_reads_the_clock_is_not_compared(reported):
    source = "print(time.time() - start)"
    assert not common_ground(printing(reported, "3.1", source), printing(reported, "9.2", source))


def test_a_printed_number_that_changes_by_itself_is_no_mismatch(reported):
    ours, theirs, control = (printing(reported, f"ticket {number}") for number in (7, 8, 9))
    assert not compared(ours, theirs, control).mismatch


def training(reported, **shapes):
    cell = reported(FALLING)
    cell.timeline.add({"e": "trainable", "weights": list(shapes.items())})
    return cell


def test_weights_are_told_apart_by_their_shapes_and_not_their_names(reported):
    theirs = training(reported, kernel=[4, 2], alpha=[])
    assert not compared(training(reported, scale=[], w=[4, 2]), theirs).mismatch
    assert "does not train alpha" in compared(training(reported, kernel=[4, 2]), theirs).mismatch.message


def test_fewer_steps_are_a_mismatch_only_if_both_scripts_ran_to_their_ends(reported):
    ours, theirs = reported(FALLING[:200]), reported(FALLING)
    assert not compared(ours, theirs).mismatch
    for cell in ours, theirs:
        cell.timeline.add({"e": "end"})
    assert "trains for 200 steps, and for 300" in compared(ours, theirs).mismatch.message


def test_the_coarser_cell_sets_the_tolerance_and_a_note_says_so(reported):
    ours = reported(precision="tf32", set="no_xla")
    theirs = reported(precision="bfloat16")
    allowed = allowed_between(ours, theirs)
    assert list(tolerance.remarks(allowed, ours.timeline, theirs.timeline)) == [
        "To compare like with like, tfmatrix set: XLA off where Keras would choose it.",
        "The tolerance is that of bfloat16: 0.08 of a value.",
    ]


def chaotic(first, seed):
    """The losses of a model that magnifies rounding, so that no two runs agree after their first step."""
    draw = random.Random(seed)
    return [first, *(draw.uniform(1, 3) for _ in range(9))]


def test_chaos_after_the_first_step_does_not_excuse_the_first_loss(reported):
    theirs, control = reported(chaotic(2.3, 0)), reported(chaotic(2.3000001, 1))
    found = compared(reported(chaotic(2.4, 2)), theirs, control)
    assert "step 1 " in found.mismatch.message
    assert found.is_settled


@pytest.mark.parametrize(("ours", "control"), [(2.3000002, 2.3000001), (2.4, 2.35)])
def test_chaos_excuses_a_first_loss_that_is_as_close_as_the_reference_is_to_itself(reported, ours, control):
    controls = [reported(chaotic(control, seed)) for seed in (1, 3, 4, 5)]
    assert not compared(reported(chaotic(ours, 2)), reported(chaotic(2.3, 0)), *controls).mismatch
