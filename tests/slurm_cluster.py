"""A real Slurm on loopback, for the length of a `with` block."""

import contextlib
import os
import subprocess
import tempfile

import pytest

from support import ROOT, lacking

SCRIPT = ROOT / "tests/slurm-cluster"


@contextlib.contextmanager
def running_cluster(*more_configuration):
    if not os.path.exists("/usr/sbin/slurmctld"):
        lacking("This test needs Debian's slurmctld, slurmd, slurm-client and munge.")
    # Its sockets need a shorter path than pytest's folders have.
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        os.chmod(folder, 0o711)  # so that another user can ask it
        subprocess.run([SCRIPT, "start", folder, *more_configuration], check=True, stdout=subprocess.DEVNULL)
        patch.setenv("SLURM_CONF", f"{folder}/slurm.conf")
        try:
            yield
        finally:
            subprocess.run([SCRIPT, "stop", folder], check=True)


def slurm(*command):
    return subprocess.check_output(command, text=True).strip()


def jobs():
    return slurm("squeue", "--all", "--noheader", "--format=%i").split()
