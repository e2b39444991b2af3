"""Shards, and a real Slurm on loopback."""

import json
import os
import signal
import subprocess
from collections import Counter

import pytest

from slurm_cluster import jobs, running_cluster
from support import BUSY, KERAS_2, OLD, essence, finish, processes_in, verdict, wait_until
from tfmatrix.report.files import grid_of
from tfmatrix.store.run import Run
from tfmatrix.workflows.rejudge import rejudge

WAITS = """
    import os, tempfile, time
    first = not os.listdir("state")
    tempfile.mkstemp(dir="state")
    while first:
        print(time.time())
        time.sleep(0.2)
"""


@pytest.fixture(scope="module")
def cluster():
    with running_cluster():
        yield


def start_waiting(here, table=""):
    """Start a run whose script waits for ever the first time, and passes after that."""
    (here.path / "state").mkdir()
    here.scripts(waits=WAITS)
    here.write("m.toml", f'scenarios = ["waits.py"]\ndata = ["state:rw"]\n[axes]\ntensorflow = "{OLD}"\n{table}')
    runner = here.start("run", "m.toml", "--slurm", "--json", "--out", "out")
    wait_until(lambda: os.listdir(here.path / "state") or runner.poll() is not None)
    return runner


def test_a_matrix_on_two_nodes_gives_the_grid_that_it_gives_here(here, cluster):
    here.scripts(bad="raise KeyError('k')", crashes="import ctypes; ctypes.string_at(0)", made="open('built').read()")
    here.write(
        "my lab.toml",
        """
        scenarios = ["gemm_launch", "bad.py", "crashes.py", "made.py"]
        setup = "touch built"
        [slurm]
        partition = "main"
        time = 5
        """,
    )
    there = here.run("my lab.toml", "--slurm", tf=OLD)
    local = here.run("my lab.toml", "--device", "cpu", tf=OLD)
    assert there.verdicts == {"gemm_launch": "pass", "bad": "exception", "crashes": "crash", "made": "pass"}, there.err
    assert there.code == 1
    assert essence(there.cells) == essence(local.cells)
    assert {cell["node"] for cell in there.cells} == {"node1", "node2"}
    assert "KeyError" in (here.path / "run-1" / there.of("bad")["folder"] / "output.log").read_text()

    stored = Run(here.path / "run-1")
    again = rejudge(stored)
    assert again.kept == ()
    assert again.grid == grid_of(stored)


@pytest.mark.parametrize("flags", [[], ["--signal=KILL", "--full"]])
def test_a_killed_job_is_submitted_again(here, cluster, flags):
    runner = start_waiting(here)
    subprocess.run(["scancel", *flags, *jobs()], check=True)
    ran = finish(runner)
    assert ran.code == 0
    assert verdict(ran.cell) == "pass"
    assert ran.cell["attempts"] == 1
    assert len(os.listdir(here.path / "state")) == 2
    assert "submitted again" in (here.path / "stderr.txt").read_text()


def test_a_lost_job_without_retries_is_an_error_and_resumes(here, cluster):
    runner = start_waiting(here, "[slurm]\nretries = 0")
    subprocess.run(["scancel", *jobs()], check=True)
    ran = finish(runner)
    assert ran.code == 3
    assert verdict(ran.cell) == "error host"
    assert "CANCELLED" in ran.cell["message"]
    assert here.tfmatrix("run", "m.toml", "--slurm", "--out", "out", "--resume").code == 0


def test_ctrl_c_cancels_the_jobs(here, cluster):
    runner = start_waiting(here)
    runner.send_signal(signal.SIGINT)
    ran = finish(runner)
    assert ran.code == 130
    assert verdict(ran.cell) == "error not-run"
    wait_until(lambda: not jobs() and not processes_in(here.path), 60)


def test_resuming_cancels_the_jobs_of_a_killed_runner(here, cluster):
    runner = start_waiting(here)
    runner.kill()
    finish(runner)
    assert here.tfmatrix("run", "m.toml", "--slurm", "--out", "out", "--resume").code == 0
    wait_until(lambda: not jobs(), 60)


def test_a_gpu_cell_asks_for_its_type_and_needs_a_real_card_on_the_node(here, cluster, host, python):
    here.scripts(busy=BUSY)
    here.write("m.toml", 'scenarios = ["busy.py"]\n[slurm]\ngpus = ["a100"]')
    flags = ["m.toml", "--slurm", "--device", "gpu", "--interpreter", python]
    cell = here.run(*flags, tf=None, env=host(("NVIDIA A100", 80))).cell
    assert verdict(cell) == "pass"
    assert cell["axes"]["gpu"] == "a100"
    assert cell["node"] == "node2, NVIDIA A100, driver 550.54"

    without_card = here.run(*flags, tf=None, env=host()).cell
    assert verdict(without_card) == "error host"
    assert "no usable GPU" in without_card["message"]


def test_gpu_cells_are_planned_from_the_declared_types(here):
    here.write("m.toml", 'scenarios = ["gemm_launch"]\n[slurm]\ngpus = ["tesla_v100-sxm2", "h100"]\ndriver = 550.54')
    cells = here.tfmatrix("plan", "m.toml", "--slurm", "--tf", "1.14,2.18", "--device", "gpu", "--json").cells
    assert [(cell["axes"]["gpu"], verdict(cell)) for cell in cells] == [
        ("tesla_v100-sxm2", "planned"),
        ("h100", "skip incompatible"),
        ("tesla_v100-sxm2", "planned"),
        ("h100", "planned"),
    ]


@pytest.mark.parametrize("flags", [[], ["--compare"]])
def test_merged_shards_equal_the_whole_run(here, flags):
    script = """
        import sys, tfmatrix_probe
        tfmatrix_probe.step(sys.version_info[1] if sys.argv[1] == "--n=1" else 1)
        assert sys.argv[1] != "--n=2"
    """
    flags = [*here.scripts(a=script), "--param", "n=1,2,3", *flags]
    versions = f"{OLD},{KERAS_2},1.7"
    whole = here.run(*flags, tf=versions)
    assert ("mismatch" in map(verdict, whole.cells)) == ("--compare" in flags)
    for number in (2, 1):
        here.run(*flags, "--shard", f"{number}/2", tf=versions)
    plan = json.loads((here.out / "run.json").read_text())
    (here.out / "run.json").write_text(json.dumps(plan | {"host": plan["host"] | {"name": "another"}}))
    merged = here.tfmatrix("report", "run-2", "run-3", "--json")
    assert merged.code == whole.code
    assert essence(merged.cells) == essence(whole.cells)
    assert merged.json["explanations"] == whole.json["explanations"]
    assert merged.json["missing_shards"] == []
    assert len(merged.json["hosts"]) == 2


def test_a_merge_that_lacks_a_shard_is_no_success(here):
    for number in (1, 3):
        here.run(*here.scripts(a="pass"), "--param", "n=1,2,3", "--shard", f"{number}/3", tf=OLD)
    merged = here.tfmatrix("report", "run-1", "run-2")
    assert merged.code == 3
    assert "Missing shards: 2/3." in merged.out

    single = here.tfmatrix("report", "run-1", "--json")
    assert single.code == 3
    assert single.json["missing_shards"] == ["2/3", "3/3"]

    here.run(*here.scripts(a="'edited'"), "--param", "n=1,2,3", "--shard", "2/3", tf=OLD)
    stale = here.tfmatrix("report", "run-1", "run-2", "run-3")
    assert stale.code == 3
    assert "2/3 to go with run-1" in stale.out


@pytest.mark.parametrize(("count", "shared"), [(2, 0), (4, 0), (6, 2)])
def test_shards_hold_each_cell_once_and_share_few_environments(here, count, shared):
    flags = ["plan", "fit_hang", "--tf", "2.12..2.15", "--device", "cpu", "--param", "batch=1,2,3", "--json"]
    shards = [here.tfmatrix(*flags, "--shard", f"{n}/{count}").cells for n in range(1, count + 1)]
    assert all(shards)

    sharded_ids = []
    shards_by_environment = Counter()
    for cells in shards:
        sharded_ids += [cell["id"] for cell in cells]
        shards_by_environment.update({cell["environment"] for cell in cells})
    whole = here.tfmatrix(*flags).cells
    assert sorted(sharded_ids) == sorted(cell["id"] for cell in whole)
    assert sum(number > 1 for number in shards_by_environment.values()) == shared

    assert here.tfmatrix(*flags, "--shard", "0/2").code == 2
    assert here.tfmatrix(*flags, "--shard", "1/13").code == 2
