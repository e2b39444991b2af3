"""What a bundle that someone else made may ask of this host."""

import contextlib
import dataclasses
import stat
import zipfile

import pytest

from grids import archive, lock, recorded_run
from tfmatrix.bundle.again import plan_again, sandboxed, stored_plan, under_new_axes
from tfmatrix.bundle.lock_checks import refusal
from tfmatrix.bundle.trust import confined
from tfmatrix.bundle.unpacking import open_run
from tfmatrix.model.matrix import Matrix, Options
from tfmatrix.model.plan import Card, EnvironmentSpec, Host
from tfmatrix.runtime.context import Context
from tfmatrix.sources.index import Index
from tfmatrix.util.errors import UserError

SPEC = EnvironmentSpec("2.15.1")


@pytest.fixture
def unasked_index(tmp_path):
    """These tests decide from the lock alone, so the index is never asked anything."""
    return Index(Context(tmp_path / "cache"))


@pytest.mark.parametrize(
    ("name", "file_type", "declared_size", "complaint"),
    [
        ("../escaped", 0, 0, "leaves its folder"),
        ("/escaped", 0, 0, "leaves its folder"),
        ("..\\escaped", 0, 0, "leaves its folder"),
        ("link", stat.S_IFLNK, 0, "a link"),
        ("huge", 0, 501 * 2**20, "more than the limit"),
        ("harmless", 0, 0, "has no run.json"),
    ],
)
def test_unpacking_refuses(tmp_path, name, file_type, declared_size, complaint):
    member = zipfile.ZipInfo(name)
    member.external_attr = file_type << 16
    with zipfile.ZipFile(tmp_path / "bad.zip", "w") as bundle:
        bundle.writestr(member, "")
        member.file_size = declared_size  # The zip's list of members is written when it closes.
    with contextlib.ExitStack() as stack, pytest.raises(UserError, match=complaint):
        open_run(str(tmp_path / "bad.zip"), stack)


def test_a_bundles_plan_loses_its_reach_into_the_host(tmp_path):
    requires = ("six", "mine @ https://elsewhere.example/mine.whl")
    run = recorded_run(tmp_path, backend="local", data=(str(tmp_path),), requires=requires, repeat=3)
    plan = confined(run)
    assert plan.matrix.options == Options(requires=("six",), repeat=3)
    assert plan.matrix.untrusted
    assert plan.scenarios["fit"].folder == str(tmp_path / "scripts/fit")


@pytest.mark.parametrize(
    ("run_options", "complaint"),
    [
        ({"entry": "../fit.py"}, "outside its folder"),
        ({"axes": {"env.CUDA_VISIBLE_DEVICES": "1"}}, "CUDA_VISIBLE_DEVICES"),
        ({"system_packages": ("not/a/name",)}, "not a Debian package's name"),
    ],
)
def test_a_plan_that_is_not_valid(tmp_path, run_options, complaint):
    run = recorded_run(tmp_path, **run_options)
    with pytest.raises(UserError, match=f"This bundle is not valid.*{complaint}"):
        confined(run)


@pytest.mark.parametrize(
    ("untrusted", "asked", "chosen"),
    [(True, "auto", "docker"), (True, "local", "local"), (False, "auto", "auto")],
)
def test_a_strangers_code_runs_on_the_host_only_if_the_user_asks(untrusted, asked, chosen):
    matrix = Matrix(options=Options(backend=asked), untrusted=untrusted)
    assert sandboxed(matrix).options.backend == chosen


def test_a_lock_takes_files_only_from_the_public_index(unasked_index):
    public = archive("six", "1.16.0")
    private = dataclasses.replace(public, url=f"https://elsewhere.example/{public.filename}")
    assert refusal(SPEC, lock(public), unasked_index, on_host=False) is None
    assert "somewhere other than PyPI" in refusal(SPEC, lock(private), unasked_index, on_host=True).reason


def test_a_source_archive_is_built_only_if_the_user_accepts_the_bundles_code(unasked_index):
    with_a_source = lock(archive("six", "1.16.0", ".tar.gz"))
    assert "would build six from source" in refusal(SPEC, with_a_source, unasked_index, on_host=False).reason
    assert refusal(SPEC, with_a_source, unasked_index, on_host=True) is None


def test_a_lock_whose_version_is_not_one(unasked_index):
    with pytest.raises(UserError, match="a version that is not one"):
        refusal(SPEC, dataclasses.replace(lock(), python="3.11 and more"), unasked_index, on_host=True)


def test_a_gpu_cell_moves_to_this_hosts_card_or_is_skipped(tmp_path, unasked_index):
    run = recorded_run(tmp_path, axes={"device": "gpu", "gpu": "GTX 1080", "env.KERAS_BACKEND": "jax"})
    old = stored_plan(run, is_bundle=True)

    def repeated_on(host):
        (cell,) = plan_again(run, old, old.matrix, {"new"}, unasked_index, host).cells
        return cell

    moved = repeated_on(Host(cards=(Card(0, "", "H100", "9.0", 2**36),)))
    assert moved.axes["gpu"] == "H100"
    assert moved.skip is None
    assert repeated_on(Host()).skip.kind == "no-gpu"


def test_as_a_target_a_bundle_keeps_its_variables_and_parameters_but_not_its_versions(tmp_path):
    run = recorded_run(tmp_path, axes={"env.SEED": "1", "param.batch": "8"})
    matrix, _ = under_new_axes(run)
    assert matrix.axes == {"env.SEED": ("1",), "param.batch": ("8",)}
