"""The pure rules: losses, signatures and known causes."""

import math
import random

import pytest

from tfmatrix.judge.causes import diagnose
from tfmatrix.judge.endings import from_exception
from tfmatrix.judge.losses import divergence, first_not_finite
from tfmatrix.model.timeline import Raised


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
    "a spike that heals": lambda step, noise: learning(step, noise) + (8 if 700 <= step < 730 else 0),
    "a last bad batch": lambda step, noise: learning(step, noise) + (50 if step > 995 else 0),
    "restarts": lambda step, noise: learning(step, noise) * (1 + 4 * math.exp(-(step % 320) / 30)),
    "a slow climb": lambda step, noise: (0.1 + step / 300) * noise.lognormvariate(0, 0.2),
    "values that grow, as in Q-learning": lambda step, noise: 1e-3 * 1.006**step * noise.lognormvariate(0, 0.5),
    "near zero": lambda step, noise: 2 * math.exp(-step / 20) + (1e-4 if step > 800 else 1e-6),
    "zero": lambda step, noise: 0.0,
}


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_curve_never_diverges(name):
    assert [seed for seed in range(40) if divergence(series(HEALTHY[name], seed))] == []


@pytest.mark.parametrize("at", [300, 800, 970])
def test_a_jump_is_found_at_its_step(at):
    def curve(step, noise):
        return learning(step, noise) if step < at else noise.gauss(3.4, 0.1)

    assert {divergence(series(curve, seed)).step for seed in range(40)} == {at}
    assert divergence(series(curve, 0), may_rise=True) is None


def test_a_runaway_is_found_even_in_a_gan():
    found = divergence(series(lambda step, noise: 0.5 if step < 100 else 0.5 * 4 ** (step - 99), 0, 130), may_rise=True)
    assert found.step == 100


def test_nan_counts_and_an_overflow_that_heals_does_not():
    assert first_not_finite([(1, 1.0), (2, math.inf), (3, math.nan)]) == (2, math.inf)
    assert first_not_finite([(1, 1.0), (2, math.inf), (3, 0.9)]) is None


def test_a_signature_ignores_numbers_addresses_and_paths():
    one = from_exception(Raised("ValueError", "bad 3.25 at 0x7f00 in /tmp/a1/x.py"))
    other = from_exception(Raised("ValueError", "bad 1e-9 at 0xab in /home/b/y.py\nmore"))
    assert one.signature == other.signature != from_exception(Raised("TypeError", "bad 3 at 0x7f in /x/y")).signature


def test_the_message_is_dug_out_of_tensorflows_own_stack():
    wrapped = "in user code:\n\n    File x, line 1\n        f()\n\n    ValueError: Shapes differ"
    assert from_exception(Raised("ValueError", wrapped)).message == "ValueError: Shapes differ"
    graph = "Graph execution error:\n\nDetected at node 'a'\nNode: 'a'\nindices out of range\n\t [[{{node a}}]] [Op:x]"
    assert from_exception(Raised("InvalidArgumentError", graph)).message.endswith(": indices out of range")


LOGS = {
    "cublas-execution-failed": "cublas-launch",
    "cudnn-init-failed": "cudnn-init",
    "driver-too-old-container-start": "driver-too-old",
    "driver-too-old": "driver-too-old",
    "gpu-oom": "gpu-oom",
    "harmless-duplicate-registration": None,
    "invalid-ptx-gpu-too-new": "gpu-too-new",
    "libdevice-missing": "libdevice-missing",
    "missing-libcudnn-cpu-fallback": "missing-cuda-library",
    "no-container-toolkit": "no-container-toolkit",
    "no-driver-import-error": "no-driver",
    "no-kernel-image": "gpu-too-old",
}


def test_every_reported_log_gets_its_cause(facts):
    found = {path.stem: diagnose(path.read_text(), on_gpu=True) for path in (facts / "logs").glob("*.log")}
    assert {name: each and each.cause.id for name, each in found.items()} == LOGS
    assert "libcudnn.so.8" in found["missing-libcudnn-cpu-fallback"].cause.cause
    assert diagnose((facts / "logs/missing-libcudnn-cpu-fallback.log").read_text(), on_gpu=False) is None


@pytest.mark.parametrize(
    ("raised", "cause"),
    [
        ("TypeError: Descriptors cannot be created directly.", "protobuf-4"),
        ("AttributeError: `np.string_` was removed in the NumPy 2.0 release.", "numpy-2"),
        ("AttributeError: module 'numpy' has no attribute 'object'.", "numpy-aliases"),
        ("ImportError: `keras.optimizers.legacy` is not supported in Keras 3.", "keras-3"),
        ("ModuleNotFoundError: No module named 'tensorflow.contrib'", "missing-api"),
        ("ImportError: cannot import name 'Adam' from 'keras.optimizers' (/x.py)", "missing-api"),
        ("AttributeError: module 'mine' has no attribute 'Session'", None),
    ],
)
def test_known_causes_of_exceptions(raised, cause):
    found = diagnose("", raised)
    assert (found and found.cause.id) == cause


def test_tensorrt_is_no_missing_library():
    assert diagnose("W dso_loader.cc:64] Could not load dynamic library 'libnvinfer.so.7'", on_gpu=True) is None
