"""Faults of the runner and the host, caused for real. No result is lost, none is wrong, and nothing is left running."""

import contextlib
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest

from servers import Relay
from support import COMMAND, KERAS_2, OLD, essence, finish, lacking, processes_in, remove_chain, verdict, wait_until
from tfmatrix.backends.docker.engine import BUILD_LABEL, OWNER_LABEL

COUNTED = "import tempfile; tempfile.mkstemp(dir='state', prefix='counted')"
LOCAL_CPU = ["--backend", "local", "--device", "cpu", "--json"]
ON_OLD = ["--tf", OLD, *LOCAL_CPU]
OUT = ["--out", "out"]


def times_run(here):
    return len(list(here.path.glob("state/counted*")))


def containers_of(engine, here):
    def mounts_our_folder(container):
        return any(str(here.path) in mount["Source"] for mount in container["Mounts"])

    listed = engine.api.containers(all=True, filters={"label": OWNER_LABEL})
    return list(filter(mounts_our_folder, listed))


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def records_in(folder):
    """Each record with the time at which it was written."""
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in folder.glob("cells/*/*/record.json")}


def killed_at(here, event, word, *arguments):
    """Run the command, and kill -9 it at the very moment of an audited event."""
    hook = f"lambda name, values: name == {event!r} and {word!r} in str(values) and os.kill(os.getpid(), 9)"
    code = f"import os, sys; from tfmatrix.cli import main; sys.addaudithook({hook}); main()"
    assert here.tfmatrix(*arguments, command=[sys.executable, "-c", code]).code == -9


@pytest.fixture
def small_disk(tmp_path):
    """A real file system of 4 MB. Calling the second value makes it larger."""
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", disk], capture_output=True).returncode:
        lacking("Mounting a small disk needs root.")

    def grow(size):
        subprocess.run(["mount", "-o", f"remount,size={size}", disk], check=True)

    yield disk, grow
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_download_that_is_killed_cut_altered_or_stalled_is_never_used(here, index, own_cache):
    index.publish("1.0.0", "ANSWER = 42")
    scripts = here.scripts(a="import labkit; assert labkit.ANSWER == 42")
    command = ["run", *scripts, "--with", "labkit", *ON_OLD, *OUT, "--resume"]
    index.file_fault = "stall"
    runner = here.start(*command)
    wait_until(lambda: index.stalled.is_set() or runner.poll() is not None)
    runner.kill()
    assert finish(runner).code == -9
    wait_until(lambda: not processes_in(own_cache), 30)
    for fault, words in {"cut": "complete", "alter": "locked hash", "stall": "timed out"}.items():
        index.file_fault = fault
        ran = here.tfmatrix(*command, env={"UV_HTTP_TIMEOUT": "1"})
        assert ran.code == 3
        assert verdict(ran.cell) == "error build", ran.cell
        assert words in ran.cell["message"]
    index.file_fault = None
    assert verdict(here.tfmatrix(*command).cell) == "pass"
    assert os.listdir(own_cache / "scratch") == []
    assert list(own_cache.glob("files/*/partial")) == []


@pytest.mark.parametrize(("fault", "words"), [(429, "429"), (500, "500"), ("stall", "timed out")])
def test_an_index_that_is_busy_broken_or_silent(here, index, monkeypatch, fault, words):
    monkeypatch.setenv("TFMATRIX_CACHE", str(here.path / "cache"))
    index.publish("1.0.0", name="tfmatrix-private-kit")
    command = ["plan", "gemm_launch", "--tf", OLD, "--with", "tfmatrix-private-kit=latest"]
    assert here.tfmatrix(*command).code == 0
    index.page_fault = fault
    (listing,) = here.path.glob("cache/index/*/tfmatrix-private-kit.json")
    os.utime(listing, (0, 0))
    stale = here.tfmatrix(*command)
    assert stale.code == 0
    assert "cached list" in stale.err
    listing.unlink()
    ran = here.tfmatrix(*command, env={"UV_HTTP_TIMEOUT": "1"})
    assert ran.code == 2, ran.err
    assert words in ran.err


def test_an_index_that_fails_while_locking_gives_an_error_and_no_verdict(here, index):
    index.publish("1.0.0")
    arguments = [*here.scripts(a="pass"), "--with", f"labkit<{time.time_ns()}", *ON_OLD]
    assert here.tfmatrix("plan", *arguments).code == 0
    index.page_fault = 500
    ran = here.tfmatrix("run", *arguments, *OUT, env={"UV_HTTP_RETRIES": "0"})
    assert ran.code == 3
    assert verdict(ran.cell) == "error lock", ran.cell
    assert "500" in ran.cell["message"]


def test_a_run_does_without_an_extra_index_that_is_down_and_its_lock_is_not_kept(here, index):
    arguments = ["run", *here.scripts(a="import six"), "--with", f"six<{time.time_ns()}", *ON_OLD]
    index.is_down = True
    during = here.tfmatrix(*arguments, "--out", "during")
    assert verdict(during.cell) == "pass", during.cell
    assert during.err.count(f"{index.url}/simple is down") == 1
    assert "An extra index was down" in during.out

    index.is_down = False
    after = here.tfmatrix(*arguments, "--out", "after")
    assert verdict(after.cell) == "pass", after.cell
    assert "An extra index was down" not in after.out


def test_two_runs_finish_one_build_that_a_killed_run_began(here, own_cache):
    command = ["run", *here.scripts(a="import tensorflow"), *ON_OLD]
    runner = here.start(*command, *OUT)
    wait_until(lambda: any("check.py" in " ".join(each.info["cmdline"]) for each in processes_in(own_cache)))
    runner.kill()
    finish(runner)
    wait_until(lambda: not processes_in(own_cache), 3)  # sooner than the import could end by itself
    assert not list(own_cache.glob("environments/*/ready.json"))
    (here.path / "stderr.txt").unlink()
    both = [here.start(*command, *OUT, "--resume"), here.start(*command, "--out", "other")]
    assert [verdict(finish(each).cell) for each in both] == ["pass", "pass"]
    assert (here.path / "stderr.txt").read_text().count("Unpacking") == 1


@pytest.mark.builds_images
def test_a_killed_image_build_leaves_no_layer_or_container(here, engine):
    def unnamed():
        return {each["Id"] for each in engine.api.images(filters={"dangling": True, "label": BUILD_LABEL})}

    def installing():
        return [each for each in engine.api.containers(all=True) if "apt-get" in each["Command"]]

    scripts = here.scripts(a="import tensorflow")
    command = ["run", *scripts, "--system-package", "hello", *ON_OLD, *OUT, "--backend", "docker"]
    before = unnamed()
    runner = here.start(*command)
    wait_until(installing)
    runner.kill()
    finish(runner)
    wait_until(lambda: unnamed() <= before and not installing(), 90)
    assert verdict(here.tfmatrix(*command, "--resume").cell) == "pass"
    remove_chain(engine, here.path / "out")


@pytest.mark.parametrize(
    ("name", "runs"), [("observation.json", 2), ("record.json", 2), ("grid.json", 1), ("grid.html", 1)]
)
def test_a_kill_while_a_file_is_written_leaves_no_half_of_it(here, name, runs):
    (here.path / "state").mkdir()
    command = ["run", *here.scripts(a=COUNTED), "--data", "state:rw", *ON_OLD, *OUT]
    killed_at(here, "os.rename", f".{name}.", *command)
    assert not list(here.path.glob(f"out/**/{name}"))
    ran = here.tfmatrix(*command, "--resume")
    assert verdict(ran.cell) == "pass"
    assert times_run(here) == runs
    assert list(here.path.glob("out/**/*.partial")) == []
    assert (here.path / "out/grid.html").exists()


@pytest.mark.parametrize(
    "backend", [pytest.param("local", marks=pytest.mark.slow), pytest.param("docker", marks=pytest.mark.builds_images)]
)
def test_twenty_kills_end_in_the_grid_of_an_undisturbed_run(here, backend, request):
    if backend == "docker":
        engine = request.getfixturevalue("engine")
        cache = request.getfixturevalue("own_cache")
    here.scripts(
        varied=f"""
            import ctypes, subprocess, sys, time
            import tensorflow, tfmatrix_probe
            subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)", "{here.path}"], start_new_session=True)
            number = int(sys.argv[1][4:])
            tfmatrix_probe.step(float("nan") if number == 2 else 1)
            time.sleep(0.3)
            assert number != 5
            number == 8 and ctypes.string_at(0)
        """,
        last="import os, time\nwhile not os.path.exists('state/go'): print(time.time()); time.sleep(0.1)",
    )
    here.write("state/go", "")
    command = ["run", "varied.py", "last.py", "--param", "n=" + ",".join(map(str, range(10))), "--warm", "--jobs", 2]
    command += ["--data", "state:rw", *ON_OLD, "--backend", backend]
    assert here.tfmatrix("build", *command[1:]).code == 0
    began = time.monotonic()
    undisturbed = here.tfmatrix(*command, "--out", "whole")
    longest = (time.monotonic() - began) * 0.55
    assert set(map(verdict, undisturbed.cells)) == {"pass", "nan", "exception", "crash"}

    (here.path / "state/go").unlink()
    finished = {}
    orphans = []
    orphaned_containers = []
    chance = random.Random(0)
    for _ in range(20):
        runner = here.start(*command, "--out", "out", "--resume")
        time.sleep(chance.uniform(0, longest))
        orphans += psutil.Process(runner.pid).children(recursive=True)
        runner.kill()
        if backend == "docker":
            orphaned_containers += containers_of(engine, here)
        assert finish(runner).code == -9
        records = records_in(here.path / "out")
        assert records.items() >= finished.items()
        finished = records
    here.write("state/go", "")
    resumed = here.tfmatrix(*command, "--out", "out", "--resume")
    assert resumed.code == undisturbed.code
    assert essence(resumed.cells) == essence(undisturbed.cells)
    assert records_in(here.path / "out").items() >= finished.items()
    wait_until(lambda: not processes_in(here.path), 60)
    assert orphans
    wait_until(lambda: not any(map(is_alive, orphans)), 90)
    assert list(here.path.glob("out/**/*.partial")) == []
    if backend == "docker":
        assert orphaned_containers
        assert containers_of(engine, here) == []
        assert os.listdir(cache / "scratch") == []


def test_a_full_disk_under_the_results_loses_nothing(here, small_disk):
    disk, grow = small_disk
    (here.path / "state").mkdir()
    scripts = here.scripts(a=COUNTED, floods="import os\nfor _ in range(100): os.write(1, os.urandom(10**5))")
    command = ["run", *scripts, "--data", "state:rw", "--jobs", 1, *ON_OLD, "--out", disk / "out"]
    full = here.tfmatrix(*command)
    assert full.code == 3
    assert "No space left" in full.err + full.out
    grow("64m")
    assert here.tfmatrix(*command, "--resume").verdicts == {"a": "pass", "floods": "pass"}
    assert times_run(here) == 1


def test_a_full_disk_under_the_cache_is_the_hosts_error(here, small_disk, old_environment):
    disk, grow = small_disk
    env = {"TFMATRIX_CACHE": str(disk)}
    fill = "open('big', 'wb').write(b'0' * 10**7)"
    scripts = here.scripts(
        raises=fill,
        tidies=f"import os\ntry: {fill}\nfinally: os.remove('big')",
        hides_a_nan=f"import tfmatrix_probe\ntry: {fill}\nexcept OSError: pass\nfor n in [1] * 99 + ['nan']: tfmatrix_probe.step(n)",
    )
    command = ["run", *scripts, "--interpreter", old_environment, "--jobs", 1, *LOCAL_CPU, *OUT]
    assert list(map(verdict, here.tfmatrix(*command, env=env).cells)) == ["error host"] * 3
    building = here.run("gemm_launch", "--device", "cpu", tf=OLD, env=env)
    assert verdict(building.cell) == "error host", building.cell
    assert re.search(r"disk is full|only \d+ MB is free", building.cell["message"])
    grow("64m")
    assert list(map(verdict, here.tfmatrix(*command, "--resume", env=env).cells)) == ["pass", "pass", "nan"]


def test_an_engine_that_stops_answering_is_the_hosts_error(here, engine):
    here.write("state/wait", "")
    waits = """
        import os, time
        open("state/started", "w").close()
        while os.path.exists("state/wait"):
            print(time.time())
            time.sleep(0.2)
    """
    command = ["run", *here.scripts(a=COUNTED, b=waits), "--data", "state:rw", "--jobs", 1, "--stall", 4]
    command += ["--tf", KERAS_2, *LOCAL_CPU, *OUT, "--backend", "docker"]
    assert here.tfmatrix("build", "a.py", "--tf", KERAS_2, "--device", "cpu", "--backend", "docker").code == 0
    socket = os.environ.get("DOCKER_HOST", "/var/run/docker.sock").removeprefix("unix://")
    with tempfile.TemporaryDirectory() as folder, Relay(f"{folder}/relay", socket) as relay:
        runner = here.start(*command, env={"DOCKER_HOST": f"unix://{folder}/relay", "DOCKER_CLIENT_TIMEOUT": "15"})
        try:
            wait_until(lambda: (here.path / "state/started").exists() or runner.poll() is not None)
            relay.open.clear()
            (here.path / "state/wait").unlink()
            ran = finish(runner)
        finally:
            relay.open.set()
        assert ran.code == 3
        assert ran.verdicts == {"a": "pass", "b": "error host"}
        wait_until(lambda: not containers_of(engine, here), 90)
    assert here.tfmatrix(*command, "--resume").verdicts == {"a": "pass", "b": "pass"}
    assert times_run(here) == 1


@contextlib.contextmanager
def memory_group(limit):
    """A control group below this process's own, which stands in for a host with little memory."""
    groups = dict(line.split(":")[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    if "memory" in groups:
        own_group = f"/sys/fs/cgroup/memory{groups['memory']}"
        limit_file = "memory.limit_in_bytes"
    else:
        own_group = f"/sys/fs/cgroup/{groups['']}"
        limit_file = "memory.max"
    group = Path(own_group, f"tfmatrix-test-{os.getpid()}")
    with contextlib.ExitStack() as stack:
        try:
            group.mkdir()
            stack.callback(group.rmdir)
            (group / limit_file).write_text(str(limit))
        except OSError as error:
            pytest.skip(f"This user cannot limit a control group's memory: {error}")
        yield group


def test_a_script_that_takes_all_memory_dies_alone(here, old_environment):
    scripts = here.scripts(takes="held = []\nwhile len(held) < 300: held.append(b'x' * 10**7)", after="pass")
    with memory_group(700 * 2**20) as group:
        enter = ["sh", "-c", f'echo $$ > {group}/cgroup.procs && exec "$@"', "sh", *COMMAND]
        ran = here.tfmatrix("run", *scripts, "--jobs", 1, *ON_OLD, *OUT, command=enter)
        wait_until(lambda: not (group / "cgroup.procs").read_text(), 30)
    assert ran.verdicts == {"takes": "oom", "after": "pass"}
    assert json.loads((here.path / "out/grid.json").read_text()) == ran.json
