"""The cache's limit, and `gc`."""

import contextlib
import io
import os
import tarfile

from hypothesis import given
from hypothesis import strategies as st

from support import OLD, finish, verdict, wait_until
from tfmatrix.cache.eviction import to_remove
from tfmatrix.cache.inventory import Item
from tfmatrix.runtime import usage
from tfmatrix.runtime.context import Context


@given(st.lists(st.tuples(st.integers(0, 9), st.booleans(), st.integers(0, 9)), max_size=10), st.integers(0, 60))
def test_what_goes_is_unused_unneeded_and_no_more_than_it_takes(rows, room):
    items = [
        Item(str(n), "", size, last_used=n, needs=(str(need),) if need < n else (), in_use=in_use)
        for n, (size, in_use, need) in enumerate(rows)
    ]
    going = to_remove(items, room)
    staying = [item for item in items if item not in going]
    needed, left = {name for item in staying for name in item.needs}, sum(item.bytes for item in staying)
    assert not any(item.in_use or item.name in needed for item in going)
    assert left <= room or all(item.in_use or item.name in needed for item in staying)
    assert not going or left + going[-1].bytes > room


def test_the_oldest_goes_first():
    items = [Item(name, "", 5, last_used) for name, last_used in (("new", 3), ("old", 1), ("middle", 2))]
    assert [item.name for item in to_remove(items, 5)] == ["old", "middle"]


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
        assert (dry["freed"] > 10**8, sorted(own_cache.glob("*/*/"))) == (True, before)
        real = here.tfmatrix("gc", "--all", "--json").json
        assert (real["freed"], list(own_cache.glob("files/*"))) == (dry["freed"], [])
        assert [(i["in_use"], i["removed"]) for i in real["items"] if i["kind"] == "environment"] == [(True, False)]
    finally:
        (here.path / "state/wait").unlink()
    assert verdict(finish(runner).cell) == "pass"
    assert "TFMATRIX_CACHE_LIMIT" in (here.path / "stderr.txt").read_text()
    assert here.tfmatrix("gc", "--all", "--json").json["bytes"] < 2**21
    assert (mine.read_text(), list(own_cache.glob("uv-unpacked/*/url/*")), os.listdir(own_cache / "scratch")) == (
        "mine",
        [],
        [],
    )


def test_gc_removes_only_the_images_that_this_cache_used_and_nothing_holds(here, engine):
    def make(name, label):
        with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w") as tar:
            tar.addfile(tarfile.TarInfo(name.replace(":", "-")))
        engine.api.import_image_from_data(stream.getvalue(), *name.split(":"), changes=[f"LABEL {label}=test"])
        stack.callback(lambda: engine.image_id(name) and engine.api.remove_image(name))
        return name

    context, env = Context(here.path / "cache"), {"TFMATRIX_CACHE": str(here.path / "cache")}
    with contextlib.ExitStack() as stack:
        ours, held, anothers, retagged = (
            make(f"tfmatrix:test-{os.getpid()}-{n}", "other" if n == 3 else "tfmatrix") for n in range(4)
        )
        for name in ours, held, retagged:
            context.cache.use(usage.IMAGES + name, "a test")
        with usage.holding(stack):
            Context(here.path / "another-cache").cache.use(usage.IMAGES + held)
        shown = here.tfmatrix("gc", "--all", env=env).out
        assert [bool(engine.image_id(name)) for name in (ours, held, anothers, retagged)] == [False, True, True, True]
        assert ("removed" in shown, "in use" in shown, "The limit" in shown) == (True, True, False)


def test_a_wrong_limit_is_refused(here):
    ran = here.run("gemm_launch", env={"TFMATRIX_CACHE_LIMIT": "15"})
    assert (ran.code, "TFMATRIX_CACHE_LIMIT" in ran.err, here.out.exists()) == (2, True, False)
