"""Fitting work into what the host has free."""

import resource

import psutil
import pytest

from tfmatrix.engine.environments import count_builders
from tfmatrix.engine.workers import count_jobs
from tfmatrix.model.matrix import Matrix, Options
from tfmatrix.model.plan import Host, Plan
from tfmatrix.runtime import headroom
from tfmatrix.runtime.headroom import Amounts

GIGABYTE = 2**30


@pytest.mark.parametrize(
    ("free", "jobs", "builders"),
    [
        (Amounts(64 * GIGABYTE, 10_000, 10_000), 8, 2),
        (Amounts(5 * GIGABYTE, 10_000, 10_000), 2, 2),
        (Amounts(GIGABYTE, 10_000, 10_000), 1, 1),
        (Amounts(64 * GIGABYTE, 250, 10_000), 6, 1),
        (Amounts(64 * GIGABYTE, 10_000, 100), 1, 1),
    ],
)
def test_the_scarcest_thing_decides_how_much_runs_at_once(monkeypatch, free, jobs, builders):
    monkeypatch.setattr(headroom, "free", lambda: free)
    host = Host(cores=32, memory=64 * GIGABYTE)
    assert count_jobs(Plan(Matrix(), {}, {}, (), host)) == jobs
    assert count_jobs(Plan(Matrix(options=Options(jobs=20)), {}, {}, (), host)) == 20
    assert count_builders() == builders


def test_a_real_limit_on_open_files_is_seen():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (psutil.Process().num_fds() + 50, limits[1]))
    try:
        free = headroom.free()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert 45 <= free.files <= 55
    assert "ulimit -n" in free.shortage(Amounts(1, 100, 1))
    assert free.shortage(Amounts(1, 40, 1)) == ""


def test_a_control_groups_limits_come_before_the_hosts(monkeypatch, tmp_path):
    """Its cached files count as free, since Linux gives them up."""
    stat = "anon 300\nfile 600\nshmem 100\n"
    for name, text in {"memory.max": "1000", "memory.stat": stat, "pids.max": "70", "pids.current": "30"}.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(headroom, "_own_groups", lambda: [tmp_path / "absent", tmp_path])
    free = headroom.free()
    assert (free.memory, free.processes) == (600, 40)
