"""Memory that grows without end, beside memory that only looks so."""

import pytest
from recordings import FALLING, MEGABYTE, Recording

CALLS = [None] * 400


def verdict(recording):
    return recording.judge(fail_on=("leak",))


@pytest.mark.parametrize(
    "megabytes",
    [
        pytest.param(lambda step: step, id="steady growth"),
        pytest.param(lambda step: step - 60 * (step > 300), id="a collection interrupts it"),
    ],
)
def test_a_leak_may_pause(megabytes):
    assert verdict(Recording().loop(CALLS, trains=False, megabytes=megabytes)).kind == "leak"


@pytest.mark.parametrize(
    "megabytes",
    [
        pytest.param(lambda step: min(step, 310), id="a cache fills"),
        pytest.param(lambda step: 10 * min(step, 80), id="it warms up"),
        pytest.param(lambda step: 500 + 900 * (step > 200), id="one large allocation"),
        pytest.param(lambda step: 500 + 20 * (step % 25), id="each collection frees it all"),
        pytest.param(lambda step: 500 + step // 10, id="too little to matter"),
    ],
)
def test_growth_that_ends_or_is_small_is_no_leak(megabytes):
    assert verdict(Recording().loop(CALLS, trains=False, megabytes=megabytes)).status == "pass"


def test_a_leak_is_found_however_unevenly_memory_was_sampled():
    recording = Recording().add("stream", id="1.1", source="predict", trains=False)
    sampled_steps = {*range(16, 900, 16), *range(570, 620)}
    for step in sorted(sampled_steps):
        recording.add("step", id="1.1", n=step, memory=step * MEGABYTE)
    assert verdict(recording).kind == "leak"


def test_calls_before_training_may_gather_data():
    growing = {"losses": CALLS, "trains": False, "megabytes": lambda step: step}
    assert verdict(Recording().loop(**growing).loop(FALLING)).status == "pass"
    assert verdict(Recording().loop(FALLING).loop(**growing)).kind == "leak"


def without_a_loop(megabytes):
    recording = Recording()
    for second in range(60):
        recording.add("memory", bytes=megabytes(second) * MEGABYTE)
    return recording


def test_a_script_without_a_loop_is_judged_by_the_clock():
    assert verdict(without_a_loop(lambda second: 10 * second)).kind == "leak"
    assert verdict(without_a_loop(lambda second: 10 * min(second, 30))).status == "pass"


def test_a_damaged_sample_of_memory_is_passed_over():
    recording = Recording()
    recording.timeline.read(b'{"e": "memory", "t": 1, "pid": 1, "bytes": "much"}')
    assert recording.judge().status == "pass"
