"""The rules on a series of losses, tried on many draws of noise."""

import math
import random

import pytest

from tfmatrix.judge.losses import divergence, final_bad_run, first_not_finite

SEEDS = range(40)


def series(curve, seed, steps=1000):
    noise = random.Random(seed)
    return [(step, curve(step, noise)) for step in range(1, steps + 1)]


def learning(step, noise):
    return (0.3 + 2 * math.exp(-step / 80)) * noise.lognormvariate(0, 0.3)


HEALTHY = {
    "learning": learning,
    "flat and noisy": lambda step, noise: noise.lognormvariate(0, 1.5),
    "either sign": lambda step, noise: noise.gauss(0, 1 + step / 50),
    "negative": lambda step, noise: 2 - step / 100 + noise.gauss(0, 0.1),
    "negative and rising": lambda step, noise: -5 + step / 250 + noise.gauss(0, 0.1),
    "a spike that heals": lambda step, noise: learning(step, noise) + 8 * (700 <= step < 730),
    "a last bad batch": lambda step, noise: learning(step, noise) + 50 * (step > 995),
    "restarts": lambda step, noise: learning(step, noise) * (1 + 4 * math.exp(-(step % 320) / 30)),
    "a slow climb": lambda step, noise: (0.1 + step / 300) * noise.lognormvariate(0, 0.2),
    "values that grow, as in Q-learning": lambda step, noise: 1e-3 * 1.006**step * noise.lognormvariate(0, 0.5),
    "near zero": lambda step, noise: 2 * math.exp(-step / 20) + (1e-4 if step > 800 else 1e-6),
    "zero": lambda step, noise: 0.0,
}


@pytest.mark.parametrize("curve", HEALTHY.values(), ids=HEALTHY)
def test_a_healthy_curve_never_diverges(curve):
    accused = [seed for seed in SEEDS if divergence(series(curve, seed))]
    assert accused == []


def jumping_at(first_high_step):
    def curve(step, noise):
        if step < first_high_step:
            return learning(step, noise)
        return noise.gauss(3.4, 0.1)

    return curve


@pytest.mark.parametrize("step", [300, 800, 970])
def test_a_jump_is_found_at_its_step(step):
    for seed in SEEDS:
        found = divergence(series(jumping_at(step), seed))
        assert found.step == step, seed


def test_a_jump_is_let_be_in_a_gan():
    assert divergence(series(jumping_at(300), seed=0), may_rise=True) is None


def test_a_runaway_is_found_even_in_a_gan():
    def curve(step, noise):
        return 0.5 * 4 ** max(0, step - 99)

    found = divergence(series(curve, seed=0, steps=130), may_rise=True)
    assert found.step == 100


def test_nan_counts_and_an_overflow_that_heals_does_not():
    assert first_not_finite([(1, 1.0), (2, math.inf), (3, math.nan)]) == (2, math.inf)
    assert first_not_finite([(1, 1.0), (2, math.inf), (3, 0.9)]) is None


def test_one_finite_loss_does_not_mend_a_bad_ending():
    long_run = list(enumerate([1.0, *[math.inf] * 8, 1.0], 1))
    short_run = list(enumerate([1.0, 1.0, *[math.inf] * 7, 1.0], 1))
    assert final_bad_run(long_run) == (2, math.inf)
    assert final_bad_run(short_run) is None
