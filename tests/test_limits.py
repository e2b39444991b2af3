"""The limits on a cell. Every script stops by itself, at a bound above the limit that its test sets."""

import subprocess
import sys

import psutil
import pytest

from support import COMMAND, OLD, lacking, processes_in
from tfmatrix.backends import limits

CPU = ["--device", "cpu"]
LOW_LIMIT = {"TFMATRIX_PROCESS_LIMIT": "100"}
FORKS = """
    import os, time
    for _ in range(400):
        try:
            if os.fork() == 0:
                time.sleep(60)
                os._exit(0)
        except OSError:
            {}
    time.sleep(30)
"""
THREADS = """
    import threading, time
    for _ in range({}):
        threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
    time.sleep({})
"""


def test_a_script_that_starts_too_many_processes_dies_alone(here, backend):
    scripts = here.scripts(
        gives_up=FORKS.format("raise"),
        goes_on=FORKS.format("pass"),
        threads=THREADS.format(400, 30),
        stays_below=THREADS.format(60, 1),
    )
    ran = here.run(*scripts, *CPU, "--jobs", 4, tf=OLD, backend=backend, env=LOW_LIMIT)
    assert ran.verdicts == {"gives_up": "crash", "goes_on": "crash", "threads": "crash", "stays_below": "pass"}
    for name in ("gives_up", "goes_on", "threads"):
        assert "limit of 100 processes and threads" in ran.of(name)["message"]
    assert not processes_in(here.path)


def test_a_warm_cell_is_held_to_the_limit_too(here):
    scripts = here.scripts(forks=FORKS.format("pass"), beside="import time; time.sleep(1)")
    ran = here.run(*scripts, *CPU, "--warm", "--jobs", 2, tf=OLD, env=LOW_LIMIT)
    assert ran.verdicts == {"forks": "crash", "beside": "pass"}


def test_processes_are_counted_where_no_control_group_can_be_made(here):
    """A mount namespace hides the control groups, which is as much as a user without root has of them."""
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        lacking("Hiding the control groups needs root.")
    hidden = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs tmpfs /sys/fs/cgroup && exec "$@"', "sh", *COMMAND]
    scripts = here.scripts(forks=FORKS.format("pass"), stays_below=THREADS.format(60, 1))
    ran = here.run(*scripts, *CPU, tf=OLD, env=LOW_LIMIT, command=hidden)
    assert ran.verdicts == {"forks": "crash", "stays_below": "pass"}
    assert "limit of 100 processes" in ran.of("forks")["message"]


def test_a_container_has_both_limits_by_default(here, engine):
    shows = """
        import glob
        for name in "pids.max", "memory.max", "memory.limit_in_bytes":
            for path in glob.glob("/sys/fs/cgroup/" + name) + glob.glob("/sys/fs/cgroup/*/" + name):
                print(open(path).read())
    """
    ran = here.run(*here.scripts(shows=shows), *CPU, tf=OLD, backend="docker")
    processes, memory = map(int, here.log(ran.cell).split())
    assert processes == limits.process_limit()
    assert memory == pytest.approx(0.9 * psutil.virtual_memory().total, rel=0.001)


def test_the_default_memory_limit_ends_a_cell_and_is_named(here, backend):
    """The default is a share of the host's memory, which is made small enough to reach."""
    share = 200 * 2**20 / psutil.virtual_memory().total
    code = f"from tfmatrix.backends import limits; limits.SHARE_OF_MEMORY = {share}; import tfmatrix.__main__"
    holds = "import time\nheld = [b'x' * 2**20 for _ in range({})]\ntime.sleep({})"
    scripts = here.scripts(takes=holds.format(600, 30), modest=holds.format(50, 0.5))
    ran = here.run(*scripts, *CPU, tf=OLD, backend=backend, command=[sys.executable, "-c", code])
    assert ran.verdicts == {"takes": "oom", "modest": "pass"}
    assert "default --memory of 200 MB" in ran.of("takes")["message"]


def test_a_build_that_lacks_open_files_is_refused_before_it_begins(here, own_cache):
    few_files = ["sh", "-c", 'ulimit -n 150 && exec "$@"', "sh", *COMMAND]
    ran = here.run(*here.scripts(a="pass"), *CPU, tf=OLD, command=few_files)
    assert ran.verdicts == {"a": "error host"}
    assert "ulimit -n" in ran.cell["message"]
    assert not list(own_cache.glob("environments/*"))


def test_data_that_vanishes_during_a_run_is_the_hosts_error(here):
    here.write("data/a.txt", "")
    scripts = here.scripts(a="import shutil; shutil.rmtree('all/data')", b="pass")
    ran = here.run(*scripts, *CPU, "--data", ".:all:rw", "--data", "data:in", "--jobs", 1, tf=OLD)
    assert ran.verdicts == {"a": "pass", "b": "error host"}
    assert ran.of("b")["message"].startswith("There is no file or folder")
