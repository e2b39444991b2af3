"""What the judge makes of exceptions, signals, hangs and failed imports."""

import pytest
from recordings import FALLING, NAN, Recording

from tfmatrix.judge.endings import from_exception
from tfmatrix.model.attempt import Reading, Telemetry
from tfmatrix.model.observation import Stuck
from tfmatrix.model.signatures import exception_type
from tfmatrix.model.timeline import Raised

SIGABRT = 128 + 6
SIGSEGV = 128 + 11


def test_an_exception_has_its_type_its_line_and_its_step():
    outcome = Recording().loop(FALLING).raises("KeyError", "'x'", where="a.py:7").judge()
    assert outcome.kind == "exception"
    assert outcome.message == "KeyError: 'x'"
    assert outcome.raised == "KeyError"
    assert exception_type(outcome.signature) == "KeyError"
    assert outcome.where == "a.py:7"
    assert outcome.step == 60


@pytest.mark.parametrize(
    ("recording", "kind", "raised"),
    [
        (Recording().raises("ResourceExhaustedError"), "oom", "ResourceExhaustedError"),
        (Recording().raises("ModuleNotFoundError", module="cv2"), "missing-module", "ModuleNotFoundError"),
        (Recording().death(type="TypeError"), "exception", "TypeError"),
        (Recording().death(type="SystemExit", message="2"), "exit", "SystemExit"),
        (Recording(imported=None).add("import-failed", type="ImportError"), "import", "ImportError"),
        (Recording().ends("exit", exit_code=2), "exit", ""),
    ],
)
def test_whatever_comes_from_an_exception_names_its_type(recording, kind, raised):
    outcome = recording.judge()
    assert outcome.kind == kind
    assert outcome.raised == raised


def test_a_signature_ignores_numbers_addresses_and_paths():
    one = from_exception(Raised("ValueError", "bad 3.25 at 0x7f00 in /tmp/a1/x.py"))
    same = from_exception(Raised("ValueError", "bad 1e-9 at 0xab in /home/b/y.py\nmore"))
    other_type = from_exception(Raised("TypeError", "bad 3 at 0x7f in /x/y"))
    assert one.signature == same.signature
    assert one.signature != other_type.signature


@pytest.mark.parametrize(
    "message",
    [
        "in user code:\n\n    File x, line 1\n        f()\n\n    ValueError: Shapes differ",
        "Graph execution error:\n\nDetected at node 'a'\nNode: 'a'\nShapes differ\n\t [[{{node a}}]] [Op:x]",
        "Exception encountered when calling Dense.call().\n\n\x1b[1mShapes differ\x1b[0m\n\nArguments received",
    ],
)
def test_the_message_is_dug_out_of_tensorflows_own_stack(message):
    assert from_exception(Raised("ValueError", message)).message == "ValueError: Shapes differ"


@pytest.mark.parametrize(
    ("message", "kept", "signed"),
    [
        (
            "Data cardinality is ambiguous:\n  x sizes: 8\n  y sizes: 6",
            "Data cardinality is ambiguous: x sizes: 8 | y sizes: 6",
            "Data cardinality is ambiguous:",
        ),
        (
            "in user code:\n\n  File x\n\n  ValueError: Exception encountered when calling layer 'a'.\n\n"
            "  Shapes differ\n\n  Call arguments received by layer 'a':\n  • x=1",
            "Shapes differ",
            "Exception encountered when calling layer 'a'.",
        ),
        (
            "A could not be deserialized.\n\nconfig={}.\n\nException encountered: B failed.\n\n"
            "Exception encountered: No class C.",
            "No class C.",
            "A could not be deserialized.",
        ),
        (
            'Traceback (most recent call last):\n  File "a.py", line 1\nImportError: no libx',
            "ImportError: no libx",
            "Traceback (most recent call last):",
        ),
        ("Too wide.\n" + "1 " * 400, "Too wide.", "Too wide."),
        ("in user code:", "in user code:", "in user code:"),
    ],
)
def test_the_useful_lines_are_kept_and_the_signature_is_that_of_stored_runs(message, kept, signed):
    outcome = from_exception(Raised("ValueError", message))
    assert outcome.message == f"ValueError: {kept}"
    assert outcome.signature == f"exception ValueError: {signed}"


def test_a_module_that_left_python_is_not_called_a_package():
    outcome = from_exception(Raised("ModuleNotFoundError", module="imp"))
    assert outcome.message.endswith("Add --python 3.11.")
    assert outcome.signature == "missing-module imp"


@pytest.mark.parametrize(
    ("module", "status"),
    [("cv2", "error"), ("google.colab", "error"), ("tensorflow.contrib", "fail"), ("keras.engine", "fail")],
)
def test_a_missing_package_is_an_error_and_a_missing_submodule_a_failure(module, status):
    assert from_exception(Raised("ModuleNotFoundError", module=module)).status == status


def test_a_crash_has_its_signal_and_its_fatal_line():
    output = "2024-01-01 10:00:00.1: F tensor.cc:12] Check failed: size > 0\n"
    outcome = Recording().ends("signal", exit_code=SIGABRT, output=output).judge()
    assert outcome.signature == "crash SIGABRT"
    assert outcome.message == "It was killed by SIGABRT before any step: Check failed: size > 0"


def test_only_an_abort_on_bad_alloc_is_out_of_memory():
    assert Recording().ends("signal", exit_code=SIGABRT, output="std::bad_alloc").judge().kind == "oom"
    assert Recording().ends("signal", exit_code=SIGSEGV, output="std::bad_alloc").judge().kind == "crash"


def test_a_kill_for_memory_names_the_limit():
    outcome = Recording().loop(FALLING).ends("memory").judge(memory="2G")
    assert outcome.kind == "oom"
    assert outcome.message == "It was killed for exceeding its limit of 2G, after step 60."


def test_an_exit_status_fails_with_the_last_line_of_output():
    failed = Recording().ends("exit", exit_code=3, output="starting\nno data\n").judge()
    assert failed.signature == "exit 3"
    assert failed.message == "It exited with status 3: no data"
    assert Recording().ends("exit", exit_code=0, output="starting\nno data\n").judge().status == "pass"


def test_the_interrupt_that_stops_a_run_is_no_exception():
    interrupted = Recording().loop(FALLING).add("exception", type="KeyboardInterrupt")
    assert interrupted.judge().kind == "exception"

    stopped = interrupted.ends("stopped").judge(steps=60)
    assert stopped.status == "pass"
    assert stopped.message == "Stopped as asked, after 60 steps."


def test_a_nan_outranks_a_timeout_but_not_a_crash():
    assert Recording().loop([1, NAN]).ends("timeout").judge().kind == "nan"
    assert Recording().loop([1, NAN]).ends("signal", exit_code=SIGSEGV).judge().kind == "crash"


@pytest.mark.parametrize(("quiet_seconds", "state"), [(1, "still progressing"), (40, "quiet for 40 s")])
def test_a_timeout_says_whether_the_script_was_moving(quiet_seconds, state):
    outcome = Recording().ends("timeout", quiet_seconds=quiet_seconds).judge(timeout=90)
    assert outcome.message == f"It reached --timeout (90 s) before any step, {state}."


def at(**position):
    return Recording().add("at", where="a.py:1", **position)


def forked():
    return Recording().add("forked", pid=2)


@pytest.mark.parametrize(
    ("recording", "stuck", "waits_on", "may_be_slow"),
    [
        (at(line="with self.lock:"), Stuck(cores=0), "a lock", False),
        (at(line="with open(path) as file:"), Stuck(cores=0), "(no CPU use). If", True),
        (at(is_poll=True), Stuck(cores=0), "polling", False),
        (at(is_poll=True, workers=1), Stuck(cores=0), "polling", True),
        (at(awaits_card=True), Stuck(cores=1), "the card", True),
        (at(lacks_runners=True), Stuck(cores=0), "start_queue_runners", False),
        (at(), Stuck(cores=0, main_stack='File "/lib/queue.py", line 171 in get'), "a queue", False),
        (forked(), Stuck(children=1, children_in_tensorflow=(2,)), "forked after TensorFlow", False),
        (forked(), Stuck(children=1, main_stack='File "/multiprocessing/pool.py"'), "waiting for a child", True),
        (at().add("end"), Stuck(main_stack="delete_iterator (gen_dataset_ops.py:1)"), "destructor", False),
        (at(), Stuck(cores=1, stacks="queue_runner_impl.py"), "queue runners", False),
        (at(), Stuck(cores=1), "spinning", True),
    ],
)
def test_a_hang_says_what_it_waits_on(recording, stuck, waits_on, may_be_slow):
    outcome = recording.ends("hang", stuck=stuck).judge()
    assert outcome.kind == "hang"
    assert waits_on in outcome.message
    assert ("--stall" in outcome.message) == may_be_slow


def test_a_hang_is_placed_by_its_stack_and_else_by_the_probe():
    assert at().ends("hang", stuck=Stuck(own_lines=("a.py:9",))).judge().where == "a.py:9"
    assert at().ends("hang", stuck=Stuck(own_lines=("",))).judge().where == "a.py:1"


def test_a_hang_gives_what_the_card_reported_and_no_more():
    telemetry = Telemetry("H100", readings=(Reading(1, utilisation=0, watts=70),))
    outcome = Recording().ends("hang", telemetry=telemetry).judge()
    assert "The H100 was then 0% busy, 70 W, not throttled." in outcome.message


def test_a_crash_is_the_environments_only_during_the_import():
    during = Recording(imported=None).add("importing").ends("signal", exit_code=SIGSEGV).judge()
    assert during.status == "error"
    assert during.kind == "import"

    after = Recording().add("importing").ends("signal", exit_code=SIGSEGV).judge()
    assert after.status == "fail"


def test_a_file_that_shadows_tensorflow_is_an_error():
    assert Recording(imported=None).add("imported", version="", file="x").judge().signature == "import shadowed"
    assert Recording(imported="2.15.1.post1").judge().status == "pass"


def test_a_broken_tensorflow_spares_a_script_that_uses_another_backend():
    broken = "Traceback:\n  File x\nImportError: no AVX\n"
    idle = Recording(imported=None).judge(import_error=broken)
    assert idle.message == "TensorFlow does not import: ImportError: no AVX"
    assert Recording(imported=None).judge(import_error="\n").message == "TensorFlow does not import: it gave no reason."
    assert Recording(imported=None).add("backend").judge(import_error=broken).status == "pass"
