"""Nothing that a run stores leads outside its folder."""

import pytest

from bundles import edit, zipped
from grids import recorded_run
from support import contents
from tfmatrix.util.errors import UserError

PRIVATE = "a private word"


@pytest.fixture
def run(here):
    here.write("outside/output.log", PRIVATE)
    return recorded_run(here.path / "run")


def pages(here):
    return b"".join(filter(None, contents(here.path / "out").values())).decode()


@pytest.mark.parametrize("as_a_bundle", [False, True])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"old"', '"../../outside"'),
        ('"fit.py"', '"../../../outside/output.log"'),
        ('"fit.py"', '"/outside/output.log"'),
    ],
)
def test_a_name_that_leads_outside_is_refused(here, run, old, new, as_a_bundle):
    path = run.folder / "run.json"
    path.write_text(path.read_text().replace(old, new))
    source = zipped(run.folder, here.path / "a.zip") if as_a_bundle else "run"
    ran = here.tfmatrix("report", source, "--out", "out")
    assert ran.code == 2
    assert "run.json is damaged" in ran.err


@pytest.mark.parametrize("key", ["filename", "sha256"])
def test_a_lock_cannot_name_a_place_outside_the_cache(run, key):
    with edit(run.folder / "environments/old/lock.json") as lock:
        lock["packages"][0][key] = "../../outside"
    with pytest.raises(UserError, match="is not a folder's name"):
        run.lock("old")


def test_a_tests_folder_that_leads_outside_is_refused(run):
    with edit(run.folder / "cells/new/1/record.json") as record:
        record["tests"] = [{"name": "t.py::a", "outcome": record["outcome"], "folder": "../../../../outside"}]
    with pytest.raises(UserError, match="outside its folder"):
        run.attempts("new")


def test_a_record_cannot_claim_another_folder(run):
    with edit(run.folder / "cells/new/1/record.json") as record:
        record["cell"] = "../../outside"
    assert [attempt.cell for attempt in run.attempts("new")] == ["new"]


@pytest.mark.parametrize("name", ["run.json", "cells", "cells/new/1", "environments/new/lock.json", "scripts/fit"])
def test_a_link_that_leads_outside_is_refused(here, run, name):
    moved = (run.folder / name).rename(here.path / "outside/moved")
    (run.folder / name).symlink_to(moved)
    ran = here.tfmatrix("bundle", "run", "--out", "a.zip")
    assert ran.code == 2
    assert "leads out of its run" in ran.err
    assert not (here.path / "a.zip").exists()


def test_a_log_that_is_a_link_is_not_shown(here, run):
    log = run.attempt_folder("new", 1) / "output.log"
    log.symlink_to(here.path / "outside/output.log")
    here.tfmatrix("report", "run", "--out", "out")
    assert PRIVATE not in pages(here)

    log.unlink()
    log.write_text(PRIVATE)
    here.tfmatrix("report", "run", "--out", "out")
    assert PRIVATE in pages(here)


def test_a_run_may_itself_be_reached_by_a_link(here, run):
    (here.path / "latest").symlink_to(run.folder)
    assert len(here.tfmatrix("report", "latest", "--out", "out", "--json").cells) == 2
