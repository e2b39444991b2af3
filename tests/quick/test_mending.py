"""Mending a folder against its records, on packages that are small enough to write out."""

import functools
import shutil

import pytest

from tfmatrix.backends import claims, mending
from tfmatrix.model.lock import Archive, Lock
from tfmatrix.runtime.context import Context

SITE = "lib/python3.7/site-packages"
LOCK = Lock("1.14.0", "tensorflow", "3.7", "2019-06-20", (), tuple(Archive(name, "1", "", "", "") for name in "ab"))


def install(folder, name, files, recorded_sizes=None):
    sizes = {path: len(text) for path, text in files.items()} | (recorded_sizes or {})
    record = f"{name}-1.dist-info/RECORD"
    lines = [f"{path},sha256=x,{size}\n" for path, size in sizes.items()]
    for path, text in (files | {record: "".join(lines) + f"{record},,\n"}).items():
        (folder / SITE / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / SITE / path).write_text(text)


class Packages:
    """Both bring `shared.py`, and the record of `b.py` is wrong, as some wheels' are."""

    def __init__(self, folder):
        self.folder = folder / "environment"
        self.context = Context(folder / "cache")
        self.installs = 0
        self.install(self.folder)

    def install(self, folder):
        self.installs += 1
        install(folder, "a", {"a.py": "A = 1", "shared.py": "# of a"})
        install(folder, "b", {"b.py": "B = 1", "shared.py": "# of the other"}, {"b.py": 99})

    def mend(self):
        read_claims = functools.partial(claims.of_wheels, LOCK)
        damaged = mending.Installation(self.context, self.folder, read_claims, self.install).mend()
        return [path.name for path in damaged]


@pytest.fixture
def packages(tmp_path):
    return Packages(tmp_path)


def test_a_wrong_record_and_a_shared_file_are_no_damage_and_are_looked_into_once(packages):
    (packages.folder / SITE / "shared.py").write_text("# of a")
    assert packages.mend() == []
    assert packages.mend() == []
    assert packages.installs == 2
    assert mending.last_mending(packages.context) == b""


def test_a_file_whose_record_is_wrong_is_still_mended(packages):
    packages.mend()
    (packages.folder / SITE / "b.py").write_text("")
    assert packages.mend() == ["b.py"]


def test_an_emptied_record_does_not_hide_its_files(packages):
    packages.mend()
    (packages.folder / SITE / "a-1.dist-info/RECORD").write_text("")
    (packages.folder / SITE / "a.py").write_text("")
    assert sorted(packages.mend()) == ["RECORD", "a.py"]
    assert (packages.folder / SITE / "a.py").read_text() == "A = 1"


def test_every_run_on_the_cache_can_tell_that_files_were_mended(packages):
    other_run = Context(packages.context.cache.root)
    before = mending.last_mending(other_run)
    shutil.rmtree(packages.folder / SITE)
    packages.mend()
    assert mending.last_mending(other_run) != before
