"""Reading the stacks of a stuck or crashed cell."""

import pytest

from tfmatrix.watch.stack_dumps import crashed_children, fault_text, main_thread, own_line
from tfmatrix.watch.stacks import Member, ProcessStacks, summarise

WORK = "/cell/work"
FAULT_DUMP = """\
Thread 0x00007f02 (most recent call first):
  File "/cell/work/monitor.py", line 3 in beat

Current thread 0x00007f01 (most recent call first):
  File "/env/lib/threading.py", line 320 in wait
  File "/cell/work/src/data.py", line 12 in load
  File "/cell/work/train.py", line 40 in <module>

Current thread's C stack trace (most recent call first):
  Binary file "/lib/libc.so.6", at +0x3c050
"""
SPY_DUMP = """\
Process 21: python train.py
Python v3.11.9

Thread 25 (idle): "Thread-1"
    beat (/cell/work/monitor.py:3)
Thread 21 (idle): "MainThread"
    pthread_cond_wait (libc.so.6)
    load (/cell/work/src/data.py:14)
    <module> (/cell/work/train.py:40)
"""
SPY_REFUSED = "Error: Permission denied"
SCRIPT = Member(21, 0.25, "python train.py")


def dump_of(*files):
    frames = [f'  File "{file}", line 5 in f\n' for file in files]
    return "Current thread 0x01 (most recent call first):\n" + "".join(frames)


def test_the_main_thread_is_the_last_before_the_c_stack():
    stack = main_thread(FAULT_DUMP)
    assert "train.py" in stack
    assert "monitor.py" not in stack
    assert "libc" not in stack


def test_text_without_threads_has_no_main_thread():
    assert main_thread("Fatal Python error: Aborted\n") == ""


@pytest.mark.parametrize(
    ("stack", "line"),
    [
        (main_thread(FAULT_DUMP), "src/data.py:12"),
        ("    wait (/env/threading.py:3)\n    load (/cell/work/data.py:14)\n", "data.py:14"),
        (dump_of(r"/cell/work/caf\xe9.py"), "café.py:5"),
        (dump_of("<cell 3>"), "cell 3, line 5"),
        (dump_of("/cell/workers/pool.py", "<frozen runpy>"), ""),
    ],
)
def test_the_users_innermost_line_is_found(stack, line):
    assert own_line(stack, WORK) == line


def test_only_children_that_died_of_a_signal_have_crashed(tmp_path):
    crash = "Fatal Python error: Segmentation fault\n\n" + FAULT_DUMP
    for name in ("stacks-21", "stacks-100", "stacks-notes"):
        (tmp_path / name).write_text(crash)
    (tmp_path / "stacks-30").write_text("Fatal Python error: Bus error\n")
    (tmp_path / "stacks-31").write_text(FAULT_DUMP)
    assert crashed_children(tmp_path, main_pid=21) == ((30, "Bus error"), (100, "Segmentation fault"))


def test_a_link_or_a_missing_file_has_no_stacks(tmp_path):
    (tmp_path / "elsewhere").write_text(FAULT_DUMP)
    (tmp_path / "stacks-1").symlink_to("elsewhere")
    assert fault_text(tmp_path, 1) == ""
    assert fault_text(tmp_path, 2) == ""


def test_faulthandler_gives_the_line_and_py_spy_the_native_frames():
    stuck = summarise([SCRIPT], [ProcessStacks(SCRIPT, SPY_DUMP, FAULT_DUMP)], 21, WORK)
    assert stuck.own_lines == ("src/data.py:12",)
    assert stuck.has_native
    assert "pthread_cond_wait" in stuck.main_stack
    assert "monitor.py" not in stuck.main_stack
    assert stuck.stacks.startswith("==== Process 21 (25% of a core): python train.py\n")


def test_py_spy_alone_gives_the_line():
    stuck = summarise([SCRIPT], [ProcessStacks(SCRIPT, SPY_DUMP, "")], 21, WORK)
    assert stuck.own_lines == ("src/data.py:14",)
    assert stuck.stacks.endswith("-- faulthandler\n(nothing)\n")


def test_faulthandler_alone_gives_the_line():
    stuck = summarise([SCRIPT], [ProcessStacks(SCRIPT, SPY_REFUSED, FAULT_DUMP)], 21, WORK)
    assert stuck.own_lines == ("src/data.py:12",)
    assert not stuck.has_native


def test_a_child_is_in_tensorflow_only_if_its_innermost_frame_is():
    tensorflow = "/env/tensorflow/python/eager/execute.py"
    stacks = [
        ProcessStacks(SCRIPT, SPY_REFUSED, dump_of(tensorflow)),
        ProcessStacks(Member(22, 0, "worker"), SPY_REFUSED, dump_of(tensorflow, "/cell/work/a.py")),
        ProcessStacks(Member(23, 0, "worker"), SPY_REFUSED, dump_of("/cell/work/b.py", tensorflow)),
    ]
    stuck = summarise([each.member for each in stacks], stacks, 21, WORK)
    assert stuck.children_in_tensorflow == (22,)
    assert stuck.own_lines == ("", "a.py:5", "b.py:5")


def test_processes_that_are_not_shown_are_still_counted():
    members = [SCRIPT, Member(22, 1, "worker"), Member(23, 0.5, "worker")]
    stuck = summarise(members, [ProcessStacks(SCRIPT, SPY_DUMP, FAULT_DUMP)], 21, WORK)
    assert stuck.children == 2
    assert stuck.cores == 1.75
    assert stuck.stacks.endswith("==== 2 more processes are not shown\n")
