"""Shards, and a real Slurm on loopback."""

import json
import os
import signal
import subprocess
import tempfile
from collections import Counter

import pytest

from support import BUSY, KERAS_2, OLD, ROOT, essence, finish, lacking, processes_in, verdict, wait_until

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
    if not os.path.exists("/usr/sbin/slurmctld"):
        lacking("This test needs Debian's slurmctld, slurmd, slurm-client and munge.")
    with (
        tempfile.TemporaryDirectory() as folder,
        pytest.MonkeyPatch.context() as patch,
    ):  # its sockets need a short path
        subprocess.run([ROOT / "tests/slurm-cluster", "start", folder], check=True, stdout=subprocess.DEVNULL)
        patch.setenv("SLURM_CONF", f"{folder}/slurm.conf")
        yield
        subprocess.run([ROOT / "tests/slurm-cluster", "stop", folder], check=True)


def jobs():
    return subprocess.check_output(["squeue", "--noheader", "--format=%i"], text=True).split()


def start_waiting(here, table=""):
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
    there, alone = here.run("my lab.toml", "--slurm", tf=OLD), here.run("my lab.toml", "--device", "cpu", tf=OLD)
    assert there.verdicts == {"gemm_launch": "pass", "bad": "exception", "crashes": "crash", "made": "pass"}, there.err
    assert (there.code, essence(there.cells)) == (1, essence(alone.cells))
    assert {cell["node"] for cell in there.cells} == {"node1", "node2"}
    assert "KeyError" in (here.path / "run-1" / there.of("bad")["folder"] / "output.log").read_text()


@pytest.mark.parametrize("flags", [[], ["--signal=KILL", "--full"]])
def test_a_killed_job_is_submitted_again(here, cluster, flags):
    runner = start_waiting(here)
    subprocess.run(["scancel", *flags, *jobs()], check=True)
    ran = finish(runner)
    assert (ran.code, verdict(ran.cell), ran.cell["attempts"], len(os.listdir(here.path / "state"))) == (
        0,
        "pass",
        1,
        2,
    )
    assert "submitted again" in (here.path / "stderr.txt").read_text()


def test_a_lost_job_without_retries_is_an_error_and_resumes(here, cluster):
    runner = start_waiting(here, "[slurm]\nretries = 0")
    subprocess.run(["scancel", *jobs()], check=True)
    ran = finish(runner)
    assert (ran.code, verdict(ran.cell), "CANCELLED" in ran.cell["message"]) == (3, "error host", True)
    assert here.tfmatrix("run", "m.toml", "--slurm", "--out", "out", "--resume").code == 0


def test_ctrl_c_cancels_the_jobs(here, cluster):
    runner = start_waiting(here)
    runner.send_signal(signal.SIGINT)
    ran = finish(runner)
    assert (ran.code, verdict(ran.cell)) == (130, "error not-run")
    wait_until(lambda: not jobs() and not processes_in(here.path), 60)


def test_resuming_cancels_the_jobs_of_a_killed_runner(here, cluster):
    runner = start_waiting(here)
    runner.kill()
    finish(runner)
    assert here.tfmatrix("run", "m.toml", "--slurm", "--out", "out", "--resume").code == 0
    wait_until(lambda: not jobs(), 60)


@pytest.mark.parametrize(
    ("table", "words"), [('partition = "absent"', "nvalid partition"), ("time = 999", "TimeLimit")]
)
def test_a_job_that_cannot_start_is_an_error_that_says_why(here, cluster, table, words):
    here.write("m.toml", f'scenarios = ["gemm_launch"]\n[slurm]\n{table}')
    cell = here.run("m.toml", "--slurm", tf=OLD).cell
    assert (verdict(cell), words in cell["message"]) == ("error host", True), cell


def test_a_gpu_cell_asks_for_its_type_and_needs_a_real_card_on_the_node(here, cluster, host, python):
    here.scripts(busy=BUSY)
    here.write("m.toml", 'scenarios = ["busy.py"]\n[slurm]\ngpus = ["a100"]')
    flags = ["m.toml", "--slurm", "--device", "gpu", "--interpreter", python]
    cell = here.run(*flags, tf=None, env=host(("NVIDIA A100", 80))).cell
    assert (verdict(cell), cell["axes"]["gpu"], cell["node"]) == ("pass", "a100", "node2, NVIDIA A100, driver 550.54")
    cell = here.run(*flags, tf=None, env=host()).cell
    assert (verdict(cell), "no usable GPU" in cell["message"]) == ("error host", True)


def test_gpu_cells_are_planned_from_the_declared_types(here):
    here.write("m.toml", 'scenarios = ["gemm_launch"]\n[slurm]\ngpus = ["tesla_v100-sxm2", "h100"]\ndriver = 550.54')
    cells = here.tfmatrix("plan", "m.toml", "--slurm", "--tf", "1.14,2.18", "--device", "gpu", "--json").cells
    assert [(cell["axes"]["gpu"], verdict(cell)) for cell in cells] == [
        ("tesla_v100-sxm2", "planned"),
        ("h100", "skip incompatible"),
        ("tesla_v100-sxm2", "planned"),
        ("h100", "planned"),
    ]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('partition = "a\\nrm -rf x"', "without spaces"),
        ('partiton = "a"', "Did you mean partition"),
        ('time = "an hour"', "01:30:00"),
        ('gpus = ["mystery"]', "compute capability"),
        ("cpus = 0", "not allowed"),
    ],
)
def test_a_wrong_slurm_table_is_refused_with_its_line(here, line, words):
    ran = here.tfmatrix("plan", here.write("m.toml", f'scenarios = ["gemm_launch"]\n[slurm]\n{line}'), "--slurm")
    assert (ran.code, "m.toml:3" in ran.err, words in ran.err) == (2, True, True), ran.err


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
    assert (merged.code, essence(merged.cells)) == (whole.code, essence(whole.cells))
    assert merged.json["explanations"] == whole.json["explanations"]
    assert (merged.json["missing_shards"], len(merged.json["hosts"])) == ([], 2)


def test_a_merge_that_lacks_a_shard_is_no_success(here):
    for number in (1, 3):
        here.run(*here.scripts(a="pass"), "--param", "n=1,2,3", "--shard", f"{number}/3", tf=OLD)
    merged = here.tfmatrix("report", "run-1", "run-2")
    assert (merged.code, "Missing shards: 2/3." in merged.out) == (3, True)
    single = here.tfmatrix("report", "run-1", "--json")
    assert (single.code, single.json["missing_shards"]) == (3, ["2/3", "3/3"])
    here.run(*here.scripts(a="'edited'"), "--param", "n=1,2,3", "--shard", "2/3", tf=OLD)
    stale = here.tfmatrix("report", "run-1", "run-2", "run-3")
    assert (stale.code, "2/3 to go with run-1" in stale.out) == (3, True)


@pytest.mark.parametrize(("count", "shared"), [(2, 0), (4, 0), (6, 2)])
def test_shards_hold_each_cell_once_and_share_few_environments(here, count, shared):
    flags = ["plan", "fit_hang", "--tf", "2.12..2.15", "--device", "cpu", "--param", "batch=1,2,3", "--json"]
    shards = [here.tfmatrix(*flags, "--shard", f"{n}/{count}").cells for n in range(1, count + 1)]
    assert sorted(c["id"] for cells in shards for c in cells) == sorted(c["id"] for c in here.tfmatrix(*flags).cells)
    users = Counter(key for cells in shards for key in {cell["environment"] for cell in cells})
    assert (sum(number > 1 for number in users.values()), all(shards)) == (shared, True)
    assert [here.tfmatrix(*flags, "--shard", word).code for word in ("0/2", "1/13")] == [2, 2]
