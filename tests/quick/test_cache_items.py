"""What the cache lists and removes, on real folders and locks."""

import contextlib
import os
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfmatrix.cache import inventory
from tfmatrix.cache.eviction import Cache, to_remove
from tfmatrix.cache.inventory import Item
from tfmatrix.runtime import scratch, usage
from tfmatrix.runtime.context import Context

ENVIRONMENT = "environments/" + "a" * 16
PREFIX = "prefixes/" + "b" * 16
DIGITS = st.integers(0, 9)


@pytest.fixture
def events():
    return []


@pytest.fixture
def context(tmp_path, events):
    return Context(tmp_path, events.append)


def add(context, item, needs=()):
    folder = context.cache.use(item, "a test", needs)
    folder.mkdir(parents=True)
    (folder / "content").write_bytes(os.urandom(8192))
    return folder


def names(items):
    return [item.name for item in items]


@given(st.lists(st.tuples(DIGITS, st.booleans(), DIGITS), max_size=10), st.integers(0, 60))
def test_what_goes_is_unused_unneeded_and_no_more_than_it_takes(rows, room):
    items = []
    for number, (size, in_use, need) in enumerate(rows):
        needs = (str(need),) if need < number else ()
        items.append(Item(str(number), "", size, last_used=number, needs=needs, in_use=in_use))

    going = to_remove(items, room)

    staying = [item for item in items if item not in going]
    needed = set().union(*(item.needs for item in staying))
    pinned = [item for item in items if item.in_use or item.name in needed]
    left = sum(item.bytes for item in staying)
    assert not any(item in pinned for item in going)
    assert left <= room or staying == pinned
    if going:
        assert left + going[-1].bytes > room


def test_the_oldest_goes_first():
    items = [Item("new", "", 5, last_used=3), Item("old", "", 5, last_used=1), Item("middle", "", 5, last_used=2)]
    assert names(to_remove(items, 5)) == ["old", "middle"]


def test_trimming_removes_an_environment_and_its_python_but_no_folder_of_the_users(context, events):
    prefix = add(context, PREFIX)
    environment = add(context, ENVIRONMENT, needs=[PREFIX])
    users_own = add(context, "environments/my-own")
    Cache(context, limit=0).trim()
    assert not environment.exists()
    assert not prefix.exists()
    assert users_own.exists()
    assert "TFMATRIX_CACHE_LIMIT" in events[0].text


def test_an_item_that_is_used_after_it_was_listed_stays_with_what_it_needs(context):
    add(context, PREFIX)
    add(context, ENVIRONMENT, needs=[PREFIX])
    cache = Cache(context)
    going = to_remove(cache.items(), 0)
    assert names(going) == [ENVIRONMENT, PREFIX]
    with contextlib.ExitStack() as hold, usage.holding(hold):
        context.cache.use(ENVIRONMENT)
        assert cache.remove(going) == []


def test_room_is_made_before_a_build(context):
    environment = add(context, ENVIRONMENT)
    cache = Cache(context, limit=2**20)
    cache.trim()
    assert environment.exists()
    with cache.room_for(2**20):
        assert not environment.exists()


def test_a_size_is_remembered_until_it_is_asked_for_again(context):
    environment = add(context, ENVIRONMENT)
    (first,) = inventory.folders(context.cache.root)
    (environment / "content").write_bytes(os.urandom(2**20))
    (remembered,) = inventory.folders(context.cache.root)
    (measured,) = inventory.folders(context.cache.root, measure_again=True)
    assert remembered.bytes == first.bytes
    assert measured.bytes > first.bytes


def test_an_environments_size_leaves_out_linked_wheels_but_not_bytecode(tmp_path):
    for name in ("module.py", "module.pyc"):
        (tmp_path / name).write_bytes(os.urandom(8192))
        os.link(tmp_path / name, tmp_path / f"linked-{name}")
    assert inventory.size_of([tmp_path], own_only=True) * 2 == inventory.size_of([tmp_path])


def test_the_pointer_to_an_unpacked_wheel_goes_before_the_wheel(tmp_path):
    archive = tmp_path / "uv-unpacked/archive-v0/xyz"
    (archive / "My_Package-1.0.dist-info").mkdir(parents=True)
    pointer = tmp_path / "uv-unpacked/wheels-v5/url/123"
    (pointer / "my-package").mkdir(parents=True)
    (pointer / "my-package/1.0").symlink_to(archive)
    (item,) = inventory.folders(tmp_path)
    assert item.name == "unpacked/my-package-1.0"
    assert item.paths == (pointer, archive)


def test_an_engine_is_asked_only_if_the_cache_has_used_one_of_its_images(context, events, tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    assert Cache(context).items() == []
    assert events == []
    context.cache.use("images/tfmatrix:of-a-quick-test", "a test")
    assert Cache(context).items() == []
    assert "Its images are left out" in events[0].text


def test_a_scratch_folder_is_abandoned_once_its_lock_is_free_and_can_be_trusted(tmp_path):
    own = scratch.own_folder(tmp_path)
    killed = own.with_name(f"{own.name}-killed")
    other_hosts = tmp_path / "other-host"
    for folder in (killed, other_hosts):
        folder.mkdir()
        folder.with_suffix(".lock").touch()
    assert list(scratch.abandoned(tmp_path)) == [killed]

    long_ago = time.time() - scratch.OTHER_HOSTS_SECONDS - 60
    os.utime(other_hosts, (long_ago, long_ago))
    assert set(scratch.abandoned(tmp_path)) == {killed, other_hosts}
