"""A Slurm that has reached MaxJobCount. sbatch itself tries for two minutes before it gives up."""

import os

import pytest

from slurm_cluster import running_cluster, slurm
from support import OLD, finish, lacking, verdict, wait_until

WAITS = """
    import os, time
    while not os.path.exists("state/go"):
        time.sleep(1)
"""


@pytest.fixture
def small_cluster():
    """The Slurm of Debian 12 holds one job fewer than it is told to."""
    with running_cluster("MaxJobCount=3", "MinJobAge=2"):
        yield


def test_a_queue_that_the_run_fills_is_waited_for(here, small_cluster):
    (here.path / "state").mkdir()
    flags = ["--tf", OLD, "--slurm", "--data", "state:rw", "--param", "n=1,2,3,4", "--stall", 600, "--json"]
    runner = here.start("run", *here.scripts(waits=WAITS), *flags)
    errors = here.path / "stderr.txt"
    wait_until(lambda: "(MaxJobCount), so the rest wait" in errors.read_text() or runner.poll() is not None)
    here.write("state/go", "")
    assert [verdict(cell) for cell in finish(runner).cells] == ["pass"] * 4
    assert "(MaxJobCount), so the rest wait" in errors.read_text()


def test_a_queue_that_others_fill_is_an_error(here, small_cluster):
    if os.getuid() != 0:
        lacking("Submitting as another user needs root.")
    for _ in range(2):
        slurm("sbatch", "--uid=nobody", "--hold", "--output=/dev/null", "--wrap=true")
    cell = here.run(*here.scripts(fine="pass"), "--slurm", tf=OLD).cell
    assert verdict(cell) == "error host"
    assert "MaxJobCount" in cell["message"]
