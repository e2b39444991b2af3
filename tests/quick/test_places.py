"""From traced values to places. Each rule that names a place has a look-alike that it must leave alone."""

import pytest

from tfmatrix.judge.places.differences import differences
from tfmatrix.judge.places.origins import origin_of_growth, origin_of_nan
from tfmatrix.model.timeline import Timeline


def value(stage, error=0.0, **facts):
    return {"e": "traced", "step": 1, "stage": stage, "error": error, "size": 1.0} | facts


def traced(*values):
    timeline = Timeline()
    for each in values:
        timeline.add(each)
    return timeline


def causes(*values):
    return [(place.stage, place.layer) for place in differences(traced(*values)) if place.confirmed]


def test_each_layer_that_differs_from_the_same_input_is_a_cause_of_its_own():
    layers = [value("forward", error, layer=name) for name, error in {"a": 0.01, "b": 1e-6, "c": 0.2}.items()]
    assert causes(*layers) == [("forward", "a"), ("forward", "c")]


@pytest.mark.parametrize("excuse", [{"has_drawn": True}, {"precision": "bfloat16"}])
def test_chance_and_coarse_numbers_are_no_cause(excuse):
    assert causes(value("forward", 0.01, layer="a", **excuse)) == []


def test_the_gradient_of_a_layer_whose_result_differs_is_no_second_cause():
    backward = value("backward", 0.1, layer="a")
    assert causes(value("forward", 0.1, layer="a"), backward) == [("forward", "a")]
    assert causes(value("forward", layer="a"), backward) == [("gradient", "a")]


def test_a_gradient_is_put_on_the_inner_layer_and_not_on_the_block_around_it():
    inner = value("backward", 0.1, layer="inner", parents=["block"])
    assert causes(inner, value("backward", 0.1, layer="block")) == [("gradient", "inner")]


def test_a_unit_on_the_other_side_of_a_corner_excuses_a_small_gradient_difference():
    backward = value("backward", 0.005, layer="a")
    assert causes(value("forward", 1e-7, layer="a", turns_a_corner=True), backward) == []
    assert causes(value("forward", 1e-7, layer="a"), backward) == [("gradient", "a")]


def test_a_gradient_that_is_only_noise_is_no_cause():
    kernel = value("gradient", layer="a", weight="kernel")
    assert causes(kernel, value("gradient", 0.9, layer="a", weight="bias", size=1e-8)) == []
    assert causes(kernel, value("gradient", 0.9, layer="a", weight="bias", size=0.1)) == [("gradient", "a")]


def test_a_block_that_hands_another_value_to_an_inner_layer_is_the_cause():
    handed = value("input", 0.1, layer="inner", parents=["block"])
    assert causes(handed, value("forward", layer="block")) == [("forward", "block")]


def test_an_update_is_not_compared_once_the_weights_have_parted():
    update = value("update", 0.5, layer="a", weight="kernel", step=40)
    assert causes(value("weight", 1e-4, layer="a", step=40), update) == []
    assert causes(value("weight", layer="a", step=40), update) == [("update", "a")]


def test_a_statistic_that_one_step_leaves_different_is_a_cause_but_a_slow_drift_is_not():
    first = value("forward", layer="norm")
    assert causes(first, value("weight", 0.2, layer="norm", step=2)) == [("update", "norm")]
    assert causes(first, value("weight", 0.2, layer="norm", step=90)) == []


def test_an_operation_that_magnifies_rounding_is_not_confirmed():
    assert causes(value("operation", 0.01, op="Sub", inputs_error=1e-7)) == []
    assert causes(value("operation", 0.01, op="Sub")) == [("forward", None)]


def test_an_event_that_the_script_forged_is_passed_over():
    assert causes({"e": "traced", "step": "x", "stage": []}) == []


@pytest.mark.parametrize(
    ("values", "stage"),
    [
        ([value("input", finite=False), value("forward", layer="a", finite=False)], "input"),
        ([value("forward", layer="a", finite=False), value("loss", finite=False)], "forward"),
        ([value("forward", layer="a"), value("loss", finite=False)], "loss"),
        ([value("loss"), value("gradient", finite=False), value("backward", layer="a", finite=False)], "gradient"),
        ([value("gradient"), value("update", weight="kernel", finite=False)], "update"),
    ],
)
def test_a_nan_begins_at_the_first_stage_that_has_one(values, stage):
    assert origin_of_nan(traced(*values)).stage == stage


def test_the_infinity_of_a_mask_is_no_origin():
    mask = value("operation", op="Log", finite=False)
    assert origin_of_nan(traced(mask, value("operation", op="Softmax", inputs_finite=False), value("loss"))) is None


def test_growth_is_put_on_the_batch_or_the_update_that_is_out_of_scale():
    first = [value("input"), value("update", weight="kernel", size=0.1, weight_size=1.0)]
    assert origin_of_growth(traced(*first)) is None
    assert origin_of_growth(traced(*first, value("input", size=1e4, step=9))).stage == "input"
    assert origin_of_growth(traced(*first, value("update", size=5.0, weight_size=1.0, step=9))).stage == "update"
