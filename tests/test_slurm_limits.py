"""A real Slurm that refuses jobs, keeps them waiting or hides them."""

import getpass
import os
import shutil
import signal

import pytest

from slurm_cluster import jobs, running_cluster, slurm
from support import OLD, finish, lacking, verdict, wait_until


@pytest.fixture(scope="module")
def cluster():
    if not (os.path.exists("/usr/sbin/slurmdbd") and os.path.exists("/usr/sbin/mariadbd")):
        lacking("This test needs Debian's slurmdbd, mariadb-server-core and mariadb-client-core.")
    with running_cluster("AccountingStorageEnforce=limits,qos"):
        yield


def add_qos(name, *limits):
    slurm("sacctmgr", "--immediate", "add", "qos", name, *limits)
    slurm("sacctmgr", "--immediate", "modify", "user", getpass.getuser(), "set", f"qos+={name}")


def add_partition(name, *settings):
    slurm("scontrol", "create", f"PartitionName={name}", "Nodes=node1,node2", *settings)


def start_passing(here, table, *flags, env=None):
    here.scripts(fine="pass")
    here.write("m.toml", f'scenarios = ["fine.py"]\n[axes]\ntensorflow = "{OLD}"\n[slurm]\n{table}')
    return here.start("run", "m.toml", "--slurm", "--json", "--out", "out", *flags, env=env)


def said(here):
    return (here.path / "stderr.txt").read_text()


def wait_until_said(here, runner, words):
    wait_until(lambda: words in said(here) or runner.poll() is not None)
    assert runner.poll() is None, said(here)


@pytest.fixture(scope="module")
def strict_site(cluster):
    add_qos("brief", "MaxWall=1")
    add_qos("small", "MaxTRESPerJob=cpu=1", "Flags=DenyOnLimit")
    add_qos("closed", "MaxSubmitJobsPerUser=0")
    add_partition("theirs", "AllowAccounts=others")


@pytest.mark.parametrize(
    ("table", "reason", "fix"),
    [
        ('partition = "absent"', "nvalid partition", "[slurm]"),
        ("time = 999", "PartitionTimeLimit", "lower `time`"),
        ('partition = "theirs"', "account not permitted", "`account`"),
        ('qos = "brief"', "QOSMaxWallDurationPerJobLimit", "lower `time`"),
        ('qos = "small"', "QOSMaxCpuPerJobLimit", "lower `cpus`"),
        ('qos = "closed"', "MaxSubmitJobs", "Name another `account`"),
    ],
)
def test_a_job_that_cannot_start_is_an_error_that_says_why(here, strict_site, table, reason, fix):
    cell = finish(start_passing(here, table)).cell
    assert verdict(cell) == "error host", cell
    assert reason in cell["message"]
    assert fix in cell["message"]
    assert jobs() == []


def test_a_job_that_needs_a_person_is_told_of_and_waits(here, cluster):
    add_partition("resting", "State=DOWN")
    runner = start_passing(here, 'partition = "resting"')
    wait_until_said(here, runner, "(PartitionDown). An administrator must")
    (job,) = jobs()
    slurm("scontrol", "uhold", job)
    wait_until_said(here, runner, "(JobHeldUser). Release")
    slurm("scontrol", "update", "PartitionName=resting", "State=UP")
    slurm("scontrol", "release", job)
    assert verdict(finish(runner).cell) == "pass"
    assert said(here).count("keeps jobs waiting") == 2


def test_a_job_whose_nodes_are_drained_is_told_of_and_waits(here, cluster):
    slurm("scontrol", "update", "NodeName=node1,node2", "State=DRAIN", "Reason=repairs")
    try:
        runner = start_passing(here, "retries = 0")
        wait_until_said(here, runner, "an administrator must bring them back")
    finally:
        slurm("scontrol", "update", "NodeName=node1,node2", "State=RESUME")
    assert verdict(finish(runner).cell) == "pass"


def test_a_job_waits_for_a_busy_partition_when_its_other_one_would_never_take_it(here, cluster):
    add_partition("short", "MaxTime=1")
    blocker = slurm("sbatch", "--parsable", "--nodes=2", "--exclusive", "--output=/dev/null", "--wrap=sleep 600")
    try:
        runner = start_passing(here, 'partition = "main,short"')
        wait_until_said(here, runner, "(PartitionTimeLimit). That may hold in only one")
    finally:
        slurm("scancel", blocker)
    assert verdict(finish(runner).cell) == "pass"


def test_jobs_wait_for_the_limits_on_how_many_may_be_queued_and_may_run(here, cluster):
    add_qos("few", "MaxSubmitJobsPerUser=2", "MaxJobsPerUser=1")
    ran = finish(start_passing(here, 'qos = "few"\nretries = 0', "--param", "n=1,2,3"))
    assert [verdict(cell) for cell in ran.cells] == ["pass"] * 3
    assert "(MaxSubmitJobs), so the rest wait" in said(here)
    assert len(list(here.path.glob("out/slurm/*_log.out"))) == 3


def hold_a_job(qos):
    return slurm("sbatch", "--parsable", "--hold", f"--qos={qos}", "--output=/dev/null", "--wrap=true")


def test_a_run_waits_for_the_users_other_job_but_not_for_the_one_that_it_is_in(here, cluster):
    add_qos("one", "MaxSubmitJobsPerUser=1")
    other = hold_a_job("one")
    try:
        inside = finish(start_passing(here, 'qos = "one"', env={"SLURM_JOB_ID": other}))
        assert verdict(inside.cell) == "error host"
        assert "MaxSubmitJobs" in inside.cell["message"]
        runner = start_passing(here, 'qos = "one"', "--resume")
        wait_until_said(here, runner, "(MaxSubmitJobs), so this run waits for your other jobs")
    finally:
        slurm("scancel", other)
    assert verdict(finish(runner).cell) == "pass"


def test_ctrl_c_ends_the_wait_for_room_in_the_queue(here, cluster):
    add_qos("single", "GrpSubmitJobs=1", "MaxTRESPerUser=cpu=1")
    runner = start_passing(here, 'qos = "single"', "--param", "n=1,2,3")
    wait_until_said(here, runner, "(GrpSubmitJobs), so the rest wait")
    wait_until_said(here, runner, "If one job alone is over it")
    runner.send_signal(signal.SIGINT)
    ran = finish(runner)
    assert ran.code == 130
    assert [verdict(cell) for cell in ran.cells] == ["error not-run"] * 3
    assert jobs() == []


def test_a_job_in_a_hidden_partition_is_not_taken_for_lost(here, cluster):
    """Slurm hides nothing from the user who runs it, so the real squeue is run as nobody."""
    if os.getuid() != 0:
        lacking("Running squeue as another user needs root.")
    as_nobody = f'exec setpriv --reuid=65534 --regid=65534 --clear-groups {shutil.which("squeue")} "$@"'
    squeue = here.path / here.write("bin/squeue", f"#!/bin/sh\n{as_nobody}\n")
    squeue.chmod(0o755)
    add_partition("unlisted", "Hidden=YES", "State=DOWN")
    env = {"PATH": f"{squeue.parent}:{os.environ['PATH']}"}
    runner = start_passing(here, 'partition = "unlisted"\nretries = 0', env=env)
    wait_until_said(here, runner, "PartitionDown")
    assert len(jobs()) == 1
    assert slurm(squeue, "--noheader") == ""
    slurm("scontrol", "update", "PartitionName=unlisted", "State=UP")
    assert verdict(finish(runner).cell) == "pass"
