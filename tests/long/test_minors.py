import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import SAMPLES, finish, verdict
from tfmatrix.runtime.context import Context
from tfmatrix.sources.index import Index
from tfmatrix.util import versions


def first_releases():
    releases = Index(Context()).project("tensorflow").releases
    finals = [str(v) for v in releases if not v.is_prerelease and versions.matches("1.8..", str(v))]
    return sorted({versions.minor(v): v for v in reversed(finals)}.values(), key=versions.parse)


def disk_used(folder):
    """du can end without a total while folders move under it, so it has several tries."""
    for _ in range(5):
        done = subprocess.run(["du", "-s", "--block-size=1", folder], capture_output=True, text=True)
        if done.stdout:
            return int(done.stdout.split()[0])
        print(done.stderr[-200:])
    pytest.fail(f"du gave no total: {done.stderr}")


@pytest.mark.parametrize("release", first_releases())
def test_a_small_fit_passes_and_is_watched(here, tmp_path_factory, release):
    cache = tmp_path_factory.mktemp("cache")
    try:
        cell = here.run(SAMPLES / "small_fit.py", tf=release, env={"TFMATRIX_CACHE": str(cache)}).cell
    finally:
        shutil.rmtree(cache)
    assert (verdict(cell), cell["axes"]["tensorflow"]) == ("pass", release), cell
    assert not [note for note in cell["notes"] if "cannot watch" in note]
    assert '"n": 6' in here.log(cell, "events.jsonl")


def test_a_scan_of_every_minor_stays_within_the_caches_limit_and_forks_safely(here, tmp_path_factory):
    cache, releases = tmp_path_factory.mktemp("cache"), first_releases()
    env, peak = {"TFMATRIX_CACHE": str(cache), "TFMATRIX_CACHE_LIMIT": ""}, 0
    flags = [
        "--tf",
        ",".join(releases),
        "--device",
        "cpu",
        "--backend",
        "local",
        "--warm",
        "--param",
        "n=1,2",
        "--json",
    ]
    try:
        runner = here.start("run", SAMPLES / "draws.py", *flags, "--out", here.out, env=env)
        with ThreadPoolExecutor(1) as pool:
            finished = pool.submit(finish, runner)
            while not finished.done():
                peak = max(peak, disk_used(cache))
                time.sleep(5)
    finally:
        shutil.rmtree(cache)
    cells = finished.result().cells
    print(f"{len(releases)} minors, with a peak of {peak / 10**9:.1f} GB")
    assert [(c["axes"]["tensorflow"], verdict(c), c["notes"]) for c in cells] == [
        (v, "pass", []) for v in releases for _ in "12"
    ]
    assert all(cell["warm"] for cell in cells), "Check the new minor, and add it to safe_to_fork in packages.toml."
    for first, second in zip(cells[::2], cells[1::2], strict=True):
        assert [name for name, value in first["measures"].items() if value == second["measures"][name]] == [
            "at_exit"
        ], first
    assert peak < 15 * 10**9
