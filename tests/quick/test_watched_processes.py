"""Small real scripts under the probe and the watchdog. They run on the tests' own Python, all at once."""

import os
import signal
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tfmatrix.backends.base import Check, Environment
from tfmatrix.backends.local import LocalBackend
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.model.matrix import Options
from tfmatrix.model.plan import Cell
from tfmatrix.model.scenario import Scenario
from tfmatrix.runtime.context import Context
from tfmatrix.sources.conda import Conda
from tfmatrix.sources.downloads import Downloads
from tfmatrix.sources.index import Index
from tfmatrix.store.attempt_files import read_timeline
from tfmatrix.util.errors import Cancelled
from tfmatrix.watch.execution import Execution
from tfmatrix.watch.workspace import workspace

QUICK_TO_HANG = Options(stall=0.5)
OUTLASTS_THE_STALL = Options(stall=0.5, timeout=1.5)
"""A healthy script that never ends reaches the time limit. Had it been taken for hung, it would have ended sooner."""

SCRIPTS = {
    "sleeps": (QUICK_TO_HANG, "import time\ntime.sleep(600)"),
    "computes": (OUTLASTS_THE_STALL, "import hashlib\nhashlib.pbkdf2_hmac('sha256', b'', b'', 2**31 - 1)"),
    "waits_for_an_idle_child": (
        QUICK_TO_HANG,
        """
        import subprocess
        subprocess.run(["sh", "-c", "trap '' TERM; echo $$; exec sleep 600"])
        """,
    ),
    "waits_for_a_working_child": (
        OUTLASTS_THE_STALL,
        """
        import subprocess
        subprocess.run(["sh", "-c", "while :; do echo work > file; sleep 0.05; done"])
        """,
    ),
    "prints_for_ever": (
        Options(steps=3, loss="loss"),
        """
        import time
        while True:
            print("loss 0.5")
            time.sleep(0.01)
        """,
    ),
    "is_killed": (Options(), "import os, signal\nos.kill(os.getpid(), signal.SIGSEGV)"),
    "exits_as_if_killed": (Options(), "raise SystemExit(139)"),
}


def observe(context, folder, options, script, python=sys.executable):
    backend = LocalBackend(Conda(Downloads(Index(context))), options)
    environment = Environment(python, python, {"PATH": os.defpath}, Check())
    scenario = Scenario("a", "script", "a.py", str(folder))
    folder.mkdir()
    with workspace(context, backend) as space:
        (space.work / "a.py").write_text(textwrap.dedent(script).strip())
        execution = Execution(space, environment, scenario, Cell("a", "a", {}), options)
        return execution.observe(folder, show=lambda detail: None)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("watched")


@pytest.fixture(scope="module")
def seen(folder):
    context = Context(folder / "cache")
    with ThreadPoolExecutor(len(SCRIPTS)) as pool:
        futures = {}
        for name, (options, script) in SCRIPTS.items():
            futures[name] = pool.submit(observe, context, folder / name, options, script)
    return {name: future.result() for name, future in futures.items()}


def test_a_call_that_sleeps_is_a_hang_at_its_line(seen, folder):
    hung = seen["sleeps"]
    assert hung.ending == "hang"
    assert hung.stuck.own_lines == ("a.py:2",)
    assert (folder / "sleeps/stacks.txt").read_text() == hung.stuck.stacks


def test_a_busy_call_is_no_hang(seen):
    assert seen["computes"].ending == "timeout"


def test_a_wait_for_an_idle_child_is_a_hang_and_the_child_is_ended(seen):
    hung = seen["waits_for_an_idle_child"]
    assert hung.ending == "hang"
    assert hung.stuck.children == 1
    assert not psutil.pid_exists(int(hung.output))


def test_a_wait_for_a_working_child_is_no_hang(seen):
    assert seen["waits_for_a_working_child"].ending == "timeout"


def test_printed_losses_stop_a_script_and_are_saved_with_the_probes_events(seen, folder):
    stopped = seen["prints_for_ever"]
    assert stopped.ending == "stopped"
    assert stopped.exit_code is None
    assert stopped.timeline.main.losses[:3] == [(1, 0.5), (2, 0.5), (3, 0.5)]
    saved = read_timeline(folder / "prints_for_ever")
    assert saved.main == stopped.timeline.main
    assert saved.main_pid is not None


def test_a_signal_is_reported_with_its_line(seen):
    killed = seen["is_killed"]
    assert killed.ending == "signal"
    assert killed.exit_code == 128 + signal.SIGSEGV
    assert killed.stuck.own_lines == ("a.py:2",)


def test_a_status_that_the_script_chose_is_no_signal(seen):
    assert seen["exits_as_if_killed"].ending == "exit"
    assert seen["exits_as_if_killed"].exit_code == 139


def test_a_python_that_cannot_start_is_the_hosts_fault(tmp_path):
    with pytest.raises(CellError, match="cannot start the cell") as raised:
        observe(Context(tmp_path / "cache"), tmp_path / "a", Options(), "", python=str(tmp_path / "missing"))
    assert raised.value.kind == Kind.HOST


def test_a_request_to_stop_ends_the_watch(tmp_path):
    context = Context(tmp_path / "cache")
    context.stop.set()
    with pytest.raises(Cancelled):
        observe(context, tmp_path / "a", Options(), "import time; time.sleep(600)")
