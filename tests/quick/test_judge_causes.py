"""The table of known causes, and what a match does to an outcome."""

import json
import re

import pytest
from recordings import FALLING, NAN, Recording

from support import ROOT, SAMPLES
from tfmatrix.judge.causes import diagnose, is_a_missing_api, rules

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


KERAS_2 = {"package": "keras", "version": "2.15.0", "keras": "2.15.0"}
KERAS_3 = {"package": "keras", "version": "3.9.0", "keras": "3.9.0"}
TENSORFLOW_1 = {"package": "tensorflow", "version": "1.15.0"}
TENSORFLOW_2 = {"package": "tensorflow-cpu", "version": "2.15.1"}
NIGHTLY = {"package": "tf-nightly", "version": "2.16.0.dev20240101"}


def cause_of(message, **facts):
    return Recording().raises("AttributeError", message, **facts).judge().cause


def test_no_cause_is_found_in_what_healthy_scripts_print():
    """The lines are those of passing cells. Each is also tried as an exception, which more rows look at."""
    output = (SAMPLES / "healthy_output.txt").read_text()
    assert "deprecated" in output
    for text in [output, *output.splitlines()]:
        assert cause_of(text, **KERAS_3, abi="1") is None, text


def test_each_cause_in_the_script_has_a_script_that_raises_it():
    corpus = ROOT / "tests/corpus/causes"
    table = json.loads((corpus / "causes.json").read_text())
    assert set(table) == {path.stem for path in corpus.glob("*.py")} - {"parts"}

    raised = {cause for causes in table.values() for cause in causes.values()} - {"pass"}
    in_the_script = {rule.id for rule in rules() if rule.raised and not rule.gpu and not rule.error}
    assert in_the_script - raised == {"keras-3"}  # This one takes what no other row of Keras 3's does.
    assert len(raised) >= 40


def test_each_row_names_only_facts_that_it_can_have():
    for rule in rules():
        facts = {"missing", "package", "version", "abi", *re.compile(rule.pattern).groupindex}
        words = f"{rule.cause} {rule.next_step}"
        assert words.format_map(dict.fromkeys(facts, "x")).endswith("."), rule.id


@pytest.mark.parametrize(
    ("message", "facts", "said"),
    [
        ("module 'keras.api.backend' has no attribute 'Variable'", KERAS_3, "keras.backend.Variable is missing from keras 3.9.0."),
        ("module 'keras._tf_keras.keras.utils' has no attribute 'x'", KERAS_3, "keras.utils.x is missing from keras 3.9.0."),
        ("module 'keras.api._v2.keras' has no attribute 'ops'", KERAS_2, "keras.ops is missing from keras 2.15.0."),
        ("cannot import name 'ops' from 'keras' (/a.py)", KERAS_2, "keras.ops is missing from keras 2.15.0."),
        ("module 'tensorflow._api.v2.train' has no attribute 'Saver'", TENSORFLOW_2, "TensorFlow 2.15.1 has no tensorflow.train.Saver."),
        ("module 'keras.backend' has no attribute 'Variable'", {}, "This version of Keras has no keras.backend.Variable."),
        ("No module named 'tensorflow.keras.wrappers'", {}, "This version of Keras has no tensorflow.keras.wrappers."),
        ("No module named 'tensorflow.examples'", {}, "This version of TensorFlow has no tensorflow.examples."),
    ],
)  # fmt: skip
def test_a_missing_name_is_put_on_its_own_package(message, facts, said):
    cause = cause_of(message, **facts)
    assert cause.cause == said
    assert is_a_missing_api(cause)


@pytest.mark.parametrize(
    ("message", "facts", "cause"),
    [
        ("'Adam' object has no attribute 'lr'", KERAS_3, "optimizer-lr"),
        ("'Adam' object has no attribute 'lr'", {"keras": "3.9.0"}, None),
        ("'Sequential' object has no attribute 'lr'", KERAS_3, "missing-attribute"),
        ("'Dense' object has no attribute 'reset_states'", KERAS_3, "missing-attribute"),
        ("'Trainer' object has no attribute 'fit_generator'", {}, None),
        ("No module named 'keras.layers.core'", KERAS_2, "private-keras-module"),
        ("module 'tensorflow' has no attribute 'estimator'", NIGHTLY, "estimator"),
        ("module 'tensorflow' has no attribute 'estimator'", TENSORFLOW_2, "missing-api"),
        ("module 'tensorflow.compat.v1' has no attribute 'contrib'", TENSORFLOW_1, "missing-api"),
        ("a.so: undefined symbol: _ZTIN10tensorflow8OpKernelE", {"abi": "0"}, "custom-op-symbol"),
        ("a.so: undefined symbol: _ZN2cv3MatC1Ev", {"abi": "0"}, None),
        ("Could not interpret optimizer identifier: adamm", KERAS_3, None),
        ("Could not interpret initializer identifier: zeroes", KERAS_3, None),
        ("Shapes (None, 1) and (None, 3) are incompatible", KERAS_2, None),
    ],
)
def test_a_look_alike_does_not_get_the_cause(message, facts, cause):
    found = cause_of(message, **facts)
    assert (found and found.id) == cause


def test_a_bare_exception_is_known_only_by_where_it_was_raised():
    def cause_inside(function):
        return Recording().raises("NotImplementedError", "", keras="3.9.0", inside=[function]).judge().cause

    assert cause_inside("keras.src.models.functional.add_loss").id == "symbolic-add-loss"
    assert cause_inside("keras.src.layers.layer.get_config") is None
