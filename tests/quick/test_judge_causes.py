"""The table of known causes, and what a match does to an outcome."""

import pytest
from recordings import FALLING, NAN, Recording

from tfmatrix.judge.causes import diagnose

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


def cause_id(output="", raised="", on_gpu=False):
    diagnosis = diagnose(output, raised, on_gpu)
    if diagnosis is None:
        return None
    return diagnosis.cause.id


def test_every_reported_log_gets_its_cause(facts):
    logs = (facts / "logs").glob("*.log")
    found = {path.stem: cause_id(path.read_text(), on_gpu=True) for path in logs}
    assert found == LOGS


def test_a_missing_library_is_named_and_matters_only_on_a_gpu(facts):
    log = (facts / "logs/missing-libcudnn-cpu-fallback.log").read_text()
    assert "libcudnn.so.8" in diagnose(log, on_gpu=True).cause.cause
    assert diagnose(log, on_gpu=False) is None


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
    assert cause_id(raised=raised) == cause


def test_tensorrt_is_no_missing_library():
    warning = "W dso_loader.cc:64] Could not load dynamic library 'libnvinfer.so.7'"
    assert cause_id(warning, on_gpu=True) is None


def test_a_full_disk_is_the_hosts_error_only_if_it_was_raised():
    full = Recording().raises("OSError", "No space left on device").judge()
    assert full.status == "error"
    assert full.kind == "host"
    assert full.signature == "disk-full"

    only_warned = Recording().raises().shows(output="warning: No space left on device").judge()
    assert only_warned.status == "fail"
    assert only_warned.cause is None


def test_a_warning_explains_an_exception_but_neither_a_pass_nor_a_nan():
    warning = "_ARRAY_API not found"
    assert Recording().raises().shows(output=warning).judge().cause.id == "numpy-2"
    assert Recording().loop(FALLING).shows(output=warning).judge().cause is None
    assert Recording().loop([1, NAN]).shows(output=warning).judge().cause is None


def test_only_a_complaint_of_the_gpu_explains_a_hang():
    hung = Recording().add("gpu", kernels=1).ends("hang")
    assert hung.shows(output="Could not create cudnn handle").judge(device="gpu").cause.id == "cudnn-init"
    assert hung.shows(output="_ARRAY_API not found").judge(device="gpu").cause is None
