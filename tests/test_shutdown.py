"""A shutdown signals every process, in no fixed order. What it cuts short has not run, and is no verdict."""

import contextlib
import signal
import time

import psutil
import pytest

from support import OLD, finish, wait_until
from tfmatrix.backends.docker.engine import OWNER_LABEL

WAITS = """
import os, signal, subprocess, sys, time
def wait():
    open("state/" + os.path.basename(sys.argv[0]), "w").close()
    while os.path.exists("state/wait"):
        time.sleep(0.05)
"""
HANDLES = "for number in signal.SIGTERM, signal.SIGHUP, signal.SIGINT: signal.signal(number, {})\nwait()"
SCRIPTS = {
    "plain": "wait()",
    "exits_0": HANDLES.format("lambda *_: sys.exit(0)"),
    "exits_1": HANDLES.format("lambda *_: os._exit(1)"),
    "event_loop": """
import asyncio
loop = asyncio.new_event_loop()
for number in signal.SIGTERM, signal.SIGHUP, signal.SIGINT: loop.add_signal_handler(number, loop.stop)
def look():
    loop.call_later(0.05, look) if os.path.exists("state/wait") else loop.stop()
loop.call_soon(lambda: open("state/event_loop.py", "w").close())
loop.call_soon(look)
loop.run_forever()
""",
}


def begin(here, backend, scripts, *flags):
    """Start a run, and wait until all of its scripts are waiting."""
    here.write("state/wait", "")
    names = here.scripts(**{name: WAITS + text for name, text in scripts.items()})
    where = ["--tf", OLD, "--device", "cpu", "--backend", backend]
    command = ["run", *names, *where, "--data", "state:rw", "--jobs", len(names), "--json", "--out", "out", *flags]
    runner = here.start(*command)
    wait_until(lambda: runner.poll() is not None or all((here.path / "state" / name).exists() for name in names))
    return runner, command


def containers(engine, here):
    listed = engine.api.containers(filters={"label": OWNER_LABEL})
    return [each["Id"] for each in listed if any(str(here.path) in mount["Source"] for mount in each["Mounts"])]


def send(number, processes):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def resumed(here, command):
    (here.path / "state/wait").unlink()
    return set(here.tfmatrix(*command, "--resume").verdicts.values())


@pytest.mark.parametrize(
    ("number", "order"),
    [
        (signal.SIGTERM, ["scripts", "supervisors", "runner"]),
        (signal.SIGHUP, ["supervisors", "scripts", "runner"]),
        (signal.SIGINT, ["scripts", "runner", "supervisors"]),
        (signal.SIGTERM, ["runner", "scripts", "supervisors"]),
    ],
)
def test_a_signal_to_every_process_leaves_cells_that_have_not_run(here, old_environment, number, order):
    runner, command = begin(here, "local", SCRIPTS)
    own = psutil.Process(runner.pid)
    supervisors = own.children()
    scripts = [script for supervisor in supervisors for script in supervisor.children()]
    assert len(scripts) == len(SCRIPTS)
    groups = {"runner": [own], "supervisors": supervisors, "scripts": scripts}
    for name in order:
        send(number, groups[name])
        time.sleep(0.3)
    ran = finish(runner)
    assert ran.code == 130
    assert ran.verdicts == dict.fromkeys(SCRIPTS, "error not-run")
    assert not any(script.is_running() for script in scripts)
    assert resumed(here, command) == {"pass"}


def test_a_signal_to_warm_cells_leaves_them_not_run(here, old_environment):
    scripts = {name: SCRIPTS[name] for name in ("plain", "exits_0")}
    runner, _ = begin(here, "local", scripts, "--warm")
    own = psutil.Process(runner.pid)
    send(signal.SIGTERM, [each for each in own.children(recursive=True) if not each.children()])
    time.sleep(0.3)
    send(signal.SIGTERM, [*own.children(recursive=True), own])
    assert finish(runner).verdicts == dict.fromkeys(scripts, "error not-run")


def test_containers_that_the_engine_stops_have_not_run(here, engine):
    """The runner itself is not signalled, as when only the engine is shut down."""
    scripts = SCRIPTS | {"deaf": HANDLES.format("signal.SIG_IGN")}
    runner, command = begin(here, "docker", scripts)
    for container in containers(engine, here):
        engine.api.stop(container, timeout=1)
    ran = finish(runner)
    assert ran.code == 3
    assert ran.verdicts == dict.fromkeys(scripts, "error not-run")
    assert resumed(here, command) == {"pass"}


def test_a_signal_to_the_containers_and_then_the_runner_leaves_nothing(here, engine):
    runner, _ = begin(here, "docker", SCRIPTS)
    inits = [engine.api.inspect_container(each)["State"]["Pid"] for each in containers(engine, here)]
    own = psutil.Process(runner.pid)
    send(signal.SIGTERM, [*map(psutil.Process, inits), *own.children()])
    time.sleep(0.3)
    send(signal.SIGTERM, [own])
    ran = finish(runner)
    assert ran.code == 130
    assert ran.verdicts == dict.fromkeys(SCRIPTS, "error not-run")
    assert not containers(engine, here)


def test_a_script_that_signals_itself_keeps_its_verdict(here, backend):
    signals = "import os, signal, sys, time\n{}\nos.kill(os.getpid(), signal.{})\ntime.sleep(60)"
    handler = "signal.signal(signal.SIGTERM, lambda *_: sys.exit({}))"
    scripts = here.scripts(
        dies=signals.format("", "SIGTERM"),
        interrupts=signals.format("", "SIGINT"),
        exits_0=signals.format(handler.format(0), "SIGTERM"),
        exits_1=signals.format(handler.format(1), "SIGTERM"),
    )
    ran = here.run(*scripts, "--device", "cpu", "--jobs", 4, tf=OLD, backend=backend)
    assert ran.verdicts == {"dies": "crash", "interrupts": "exception", "exits_0": "pass", "exits_1": "exit"}
    assert "SIGTERM" in ran.of("dies")["message"]


def test_an_import_that_a_shutdown_ends_is_not_remembered_of_the_environment(here, own_cache):
    runner = here.start("build", *here.scripts(a="pass"), "--tf", OLD, "--device", "cpu", "--backend", "local")
    own = psutil.Process(runner.pid)

    def importing():
        with contextlib.suppress(psutil.NoSuchProcess):
            return [each for each in own.children(recursive=True) if "import tensorflow" in " ".join(each.cmdline())]

    send(signal.SIGTERM, wait_until(importing))
    time.sleep(0.5)
    send(signal.SIGTERM, [own])
    assert finish(runner).code == 130
    assert not list(own_cache.glob("environments/*/ready.json"))
