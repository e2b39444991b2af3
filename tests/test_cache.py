"""The cache's limit, and `gc`."""

import contextlib
import io
import os
import tarfile

import pytest

from support import OLD, finish, verdict, wait_until
from tfmatrix.runtime import usage
from tfmatrix.runtime.context import Context


def test_a_run_drops_old_environments_but_gc_never_one_in_use_or_a_users_own(here, own_cache):
    here.write("state/wait", "")
    here.scripts(
        quick="import six",
        waits="""
            import os, time
            open("state/started", "w").close()
            while os.path.exists("state/wait"):
                print(time.time()); time.sleep(0.2)
            import tensorflow
        """,
    )
    mine = own_cache / "environments/my-own/data"
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    assert here.run("quick.py", "--with", "six==1.15.0", tf=OLD).code == 0
    (first,) = own_cache.glob("environments/*/ready.json")

    flags = ["--tf", OLD, "--backend", "local", "--data", "state:rw", "--json"]
    runner = here.start("run", "waits.py", *flags, env={"TFMATRIX_CACHE_LIMIT": "1M"})
    try:
        wait_until((here.path / "state/started").exists)
        assert not first.exists()
        before = sorted(own_cache.glob("*/*/"))
        dry = here.tfmatrix("gc", "--all", "--dry-run", "--json").json
        assert dry["freed"] > 10**8
        assert sorted(own_cache.glob("*/*/")) == before

        real = here.tfmatrix("gc", "--all", "--json").json
        assert real["freed"] == dry["freed"]
        assert not list(own_cache.glob("files/*"))
        (environment,) = [item for item in real["items"] if item["kind"] == "environment"]
        assert environment["in_use"]
        assert not environment["removed"]
    finally:
        (here.path / "state/wait").unlink()
    assert verdict(finish(runner).cell) == "pass"
    assert "TFMATRIX_CACHE_LIMIT" in (here.path / "stderr.txt").read_text()
    assert here.tfmatrix("gc", "--all", "--json").json["bytes"] < 2**21
    assert mine.read_text() == "mine"
    assert not list(own_cache.glob("uv-unpacked/*/url/*"))
    assert not os.listdir(own_cache / "scratch")


@pytest.fixture
def make_image(engine):
    """Makes images of one empty file, and removes those that the test leaves."""
    names = []

    def make(purpose, label="tfmatrix"):
        tag = f"test-{os.getpid()}-{purpose}"
        stream = io.BytesIO()
        with tarfile.open(fileobj=stream, mode="w") as tar:
            tar.addfile(tarfile.TarInfo(tag))
        engine.api.import_image_from_data(stream.getvalue(), "tfmatrix", tag, changes=[f"LABEL {label}=test"])
        names.append(f"tfmatrix:{tag}")
        return names[-1]

    yield make
    for name in names:
        if engine.image_id(name):
            engine.api.remove_image(name)


def test_gc_removes_only_the_images_that_this_cache_used_and_nothing_holds(here, engine, make_image):
    ours = make_image("ours")
    held = make_image("held")
    never_used = make_image("never-used")
    retagged = make_image("retagged", label="other")
    cache = Context(here.path / "cache").cache
    for name in (ours, held, retagged):
        cache.use(usage.IMAGES + name, "a test")

    with contextlib.ExitStack() as hold:
        with usage.holding(hold):
            Context(here.path / "another-cache").cache.use(usage.IMAGES + held)
        shown = here.tfmatrix("gc", "--all", env={"TFMATRIX_CACHE": str(cache.root)}).out

    assert not engine.image_id(ours)
    assert engine.image_id(held)
    assert engine.image_id(never_used)
    assert engine.image_id(retagged)
    assert "removed" in shown
    assert "in use" in shown
    assert "The limit" not in shown


def test_a_wrong_limit_is_refused(here):
    ran = here.run("gemm_launch", env={"TFMATRIX_CACHE_LIMIT": "15"})
    assert ran.code == 2
    assert "TFMATRIX_CACHE_LIMIT" in ran.err
    assert not here.out.exists()
