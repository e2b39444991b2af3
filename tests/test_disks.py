"""Disks that are full, or too small for a build."""

import re
import shutil
import subprocess

import pytest

from support import OLD, lacking, verdict
from tfmatrix.util import units

CPU = ["--device", "cpu"]


@pytest.fixture
def disk(tmp_path):
    """Makes real small file systems in the user's folder."""
    mounted = []

    def mount(name, options):
        folder = tmp_path / name
        folder.mkdir()
        if subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", folder], capture_output=True).returncode:
            lacking("Mounting a small disk needs root.")
        mounted.append(folder)
        return folder

    yield mount
    for folder in mounted:
        subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_full_data_disk_is_the_hosts_error(here, backend, disk):
    data = disk("data", "size=8m,nr_inodes=50")
    save = "numpy.save('data/big.npy', numpy.zeros(2 * 10**6))"
    scripts = here.scripts(
        tidies=f"import numpy, os\ntry: {save}\nfinally: os.remove('data/big.npy')",
        inodes="""
            import tempfile
            with tempfile.TemporaryDirectory(dir="data") as folder:
                for number in range(100):
                    open("%s/%d" % (folder, number), "w").close()
        """,
        own_words="raise OSError(28, 'No space left on device')",
        dev_full="with open('/dev/full', 'w') as stream: stream.write('x')",
        says_nothing=f"import numpy\ntry: {save}\nexcept OSError: raise SystemExit(1)",
        needs_no_room="pass",
    )
    flags = [*scripts, *CPU, "--data", "data:rw", "--jobs", 1]
    ran = here.run(*flags, tf=OLD, backend=backend)
    assert ran.verdicts == {
        "tidies": "error host",
        "inodes": "error host",
        "own_words": "exception",
        "dev_full": "exception",
        "says_nothing": "error host",
        "needs_no_room": "pass",
    }
    assert str(data) in ran.of("tidies")["message"]
    rejudged = here.tfmatrix("report", here.out, "--rejudge", "--json")
    assert rejudged.verdicts == ran.verdicts


def test_a_full_disk_that_is_only_read_excuses_nothing(here, disk):
    (disk("data", "size=4k") / "images").write_bytes(b"0" * 4096)
    ran = here.run(*here.scripts(a="assert False"), *CPU, "--data", "data", tf=OLD)
    assert verdict(ran.cell) == "exception"


def test_a_build_that_cannot_fit_is_refused_before_it_begins(here, backend, disk, old_environment):
    cache = disk("cache", "size=200m")
    for name in ("index", "locks", "solved"):
        shutil.copytree(f"{old_environment}/../../{name}", cache / name, ignore=shutil.ignore_patterns(".*"))
    # The engine has no image with this package, so it too has something to build.
    flags = [*here.scripts(a="pass"), *CPU]
    if backend == "docker":
        flags += ["--system-package", "hello"]
    ran = here.run(*flags, tf=OLD, backend=backend, env={"TFMATRIX_CACHE": str(cache)})
    assert ran.code == 3
    assert verdict(ran.cell) == "error host"
    assert re.search(r"needs about .+B at .+, and only \d+ MB is free\. .*TFMATRIX_CACHE", ran.cell["message"])
    assert not list(cache.glob("files/*/*.whl"))


def test_a_build_fits_in_the_room_that_its_refusals_ask_for(here, disk, own_cache):
    """Python is installed first, since the lock is made with it."""
    cache = disk("cache", "size=400m")
    shutil.copytree(own_cache, cache, dirs_exist_ok=True)
    flags = [*here.scripts(a="pass"), *CPU]
    env = {"TFMATRIX_CACHE": str(cache)}
    for subject in ("Python", "TensorFlow"):
        refusal = here.run(*flags, tf=OLD, env=env).cell["message"]
        assert refusal.startswith(f"Installing {subject} ")
        number, unit = re.search(r"needs about ([\d.]+) ([MG])B", refusal).groups()
        rounding = 1.05
        size = shutil.disk_usage(cache).used + int(rounding * units.parse_size(number + unit))
        subprocess.run(["mount", "-o", f"remount,size={size}", cache], check=True)
    assert verdict(here.run(*flags, tf=OLD, env=env).cell) == "pass"

    # An environment that is built needs no such room.
    size = shutil.disk_usage(cache).used + 20 * 2**20
    subprocess.run(["mount", "-o", f"remount,size={size}", cache], check=True)
    assert verdict(here.run(*flags, tf=OLD, env=env).cell) == "pass"
