"""What a bundle that someone else made may ask of this host."""

import contextlib
import dataclasses
import json
import stat
import zipfile

import pytest

from bundles import edit, zipped
from grids import archive, lock, recorded_run
from tfmatrix import api
from tfmatrix.bundle.again import plan_again, stored_plan, under_new_axes
from tfmatrix.bundle.lock_checks import described, refusal
from tfmatrix.bundle.opening import StrangersRun, open_run, open_to_repeat
from tfmatrix.model.matrix import Options
from tfmatrix.model.plan import Card, EnvironmentSpec, Host
from tfmatrix.runtime.context import Context
from tfmatrix.sources.index import Index
from tfmatrix.store.run import Run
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
    plan = StrangersRun(run.folder, "a.zip").plan()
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
    with pytest.raises(UserError, match=complaint):
        StrangersRun(run.folder, "a.zip")


def test_a_lock_takes_files_only_from_the_public_index(unasked_index):
    public = archive("six", "1.16.0")
    private = dataclasses.replace(public, url=f"https://elsewhere.example/{public.filename}")
    assert refusal(SPEC, lock(public), unasked_index, on_host=False) is None
    assert "somewhere other than PyPI" in refusal(SPEC, lock(private), unasked_index, on_host=True).reason


def test_a_source_archive_is_built_only_if_the_user_accepts_the_bundles_code(unasked_index):
    with_a_source = lock(archive("six", "1.16.0", ".tar.gz"))
    assert "would build six from source" in refusal(SPEC, with_a_source, unasked_index, on_host=False).reason
    assert refusal(SPEC, with_a_source, unasked_index, on_host=True) is None


def test_a_lock_whose_version_is_not_one():
    with pytest.raises(UserError, match="a version that is not one"):
        described(dataclasses.replace(lock(), python="3.11 and more"))


def test_a_gpu_cell_moves_to_this_hosts_card_or_is_skipped(tmp_path, unasked_index):
    run = recorded_run(tmp_path, axes={"device": "gpu", "gpu": "GTX 1080", "env.KERAS_BACKEND": "jax"})
    run = StrangersRun(run.folder, "a.zip")
    old = stored_plan(run)

    def repeated_on(host):
        (cell,) = plan_again(run, old, old.matrix, {"new"}, unasked_index, host).cells
        return cell

    moved = repeated_on(Host(cards=(Card(0, "", "H100", "9.0", 2**36),)))
    assert moved.axes["gpu"] == "H100"
    assert moved.skip is None
    assert repeated_on(Host()).skip.kind == "no-gpu"


def test_as_a_target_a_bundle_keeps_its_variables_and_parameters_but_not_its_versions(tmp_path):
    run = recorded_run(tmp_path, axes={"env.SEED": "1", "param.batch": "8"})
    matrix, _ = under_new_axes(StrangersRun(run.folder, "a.zip"))
    assert matrix.axes == {"env.SEED": ("1",), "param.batch": ("8",)}


ELSEWHERE = "https://elsewhere.example/h5py.whl"
WAYS_IN = [["rerun"], ["run"], ["plan"], ["bisect"], ["report"], ["diff", "a.zip"]]


def with_a_private_lock(folder):
    """Of its two environments, `new` takes a file from an address of the reporter's choosing."""
    run = recorded_run(folder)
    run.save_lock("new", lock(dataclasses.replace(archive("h5py", "3.1.0"), url=ELSEWHERE)))
    return run


@pytest.mark.parametrize("command", WAYS_IN, ids=" ".join)
def test_an_environment_that_is_two_things_is_refused_by_every_command(here, command):
    run = with_a_private_lock(here.path / "run")
    with edit(run.folder / "run.json") as plan:
        plan["environments"]["new"]["image"] = "debian:bookworm"
    zipped(run.folder, here.path / "a.zip")
    ran = here.tfmatrix(*command, "a.zip")
    assert ran.code == 2
    assert "a.zip: run.json is damaged: An environment cannot name both `tensorflow` and `image`" in ran.err


def test_an_unpacked_bundle_holds_nothing_that_was_not_checked(tmp_path):
    run = with_a_private_lock(tmp_path / "run")
    with edit(run.folder / "run.json") as plan:
        plan["matrix"]["options"]["data"] = ["/elsewhere"]
        plan["environments"]["old"] = {"interpreter": "/elsewhere/python"}
        plan["environments"]["new"] |= {"forced": [f"h5py @ {ELSEWHERE}"], "cuda_from": "/elsewhere"}
    (run.folder / "grid.json").write_text(json.dumps({"format": 1, "name": "elsewhere"}))
    bundle = zipped(run.folder, tmp_path / "a.zip")
    with contextlib.ExitStack() as stack:
        folder = open_run(bundle, stack).folder
        assert not [path for path in folder.rglob("*") if path.is_file() and "elsewhere" in path.read_text()]
        assert Run(folder).plan().matrix.untrusted
        assert Run(folder).lock("new").versions == {"h5py": "3.1.0"}
    assert [cell.status for cell in api.load(bundle).cells] == ["pass", "fail"]


@pytest.mark.parametrize("source", ["a.zip", "run"])
def test_a_lock_has_addresses_only_once_it_is_admitted(tmp_path, unasked_index, source):
    run = with_a_private_lock(tmp_path / "run")
    with edit(run.folder / "run.json") as plan:
        plan["matrix"]["untrusted"] = True
    zipped(run.folder, tmp_path / "a.zip")
    with contextlib.ExitStack() as stack:
        opened = open_to_repeat(str(tmp_path / source), stack)
        assert opened.lock("old").packages[0].url == ""
        old = stored_plan(opened)
        public, private = plan_again(opened, old, old.matrix, {"old", "new"}, unasked_index, Host()).cells
        assert public.skip is None
        assert opened.lock("old") == run.lock("old")
        assert "somewhere other than PyPI" in private.skip.reason
        assert opened.lock("new").packages[0].url == ""


def test_an_image_brings_no_lock_with_it(tmp_path, unasked_index):
    run = with_a_private_lock(tmp_path)
    with edit(run.folder / "run.json") as plan:
        plan["environments"]["new"] = {"image": "debian:bookworm"}
    opened = StrangersRun(run.folder, "a.zip")
    assert opened.admit("new", unasked_index, on_host=False) is None
    assert opened.lock("new") is None


@pytest.mark.parametrize("command", [["run", "fit.py"], ["bisect", "fit.py"], ["rerun", "own"]], ids=" ".join)
def test_a_run_made_from_a_bundle_is_not_resumed_as_the_users_own(here, command):
    recorded_run(here.path / "own")
    with edit(recorded_run(here.path / "theirs").folder / "run.json") as plan:
        plan["matrix"]["untrusted"] = True
    here.write("fit.py", "print('hello')\n")
    ran = here.tfmatrix(*command, "--out", "theirs", "--resume")
    assert ran.code == 2
    assert "only one of those can resume it" in ran.err


def test_a_bundle_does_not_resume_the_users_own_run(here):
    zipped(recorded_run(here.path / "own").folder, here.path / "a.zip")
    ran = here.tfmatrix("rerun", "a.zip", "--out", "own", "--resume")
    assert ran.code == 2
    assert "a bundle or an issue cannot resume it" in ran.err


@pytest.mark.parametrize(
    ("name", "method", "complaint"),
    [("a", zipfile.ZIP_BZIP2, "other than deflate"), ("a/" * 2000 + "a", zipfile.ZIP_STORED, "folders deep")],
    ids=["bzip2", "deep"],
)
def test_unpacking_refuses_what_it_could_not_bound(tmp_path, name, method, complaint):
    with zipfile.ZipFile(tmp_path / "bad.zip", "w", method) as bundle:
        bundle.writestr(name, "")
    with pytest.raises(UserError, match=complaint):
        api.load(tmp_path / "bad.zip")
