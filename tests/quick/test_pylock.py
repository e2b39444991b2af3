"""A lock as a standard pylock.toml."""

import dataclasses
import subprocess
import sys
import tomllib

import pytest
from packaging.pylock import Pylock, is_valid_pylock_path
from uv import find_uv_bin

from servers import PackageIndex
from tfmatrix.model.lock import Archive, Lock
from tfmatrix.sources.downloads import public_address
from tfmatrix.store.pylock import PYLOCK_FILE, write_pylock

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
SHA256 = "ab" * 32
COMMIT = "c" * 40


def from_pypi(name, version, filename):
    return Archive(name, version, filename, public_address(name, filename, ""), SHA256, size=1000)


WHEEL = from_pypi("tensorflow-cpu", "2.15.1", "tensorflow_cpu-2.15.1-py3-none-any.whl")
SOURCE = from_pypi("pyyaml", "5.1", "PyYAML-5.1.tar.gz")
SIGNED = Archive("signed", "1.0", "signed-1.0.zip", "https://me:pw@lab.example/signed-1.0.zip?token=t", SHA256)
FROM_GIT = Archive("cloned", "1.0", "cloned-1.0.tar.gz", f"git+https://me:pw@lab.example/cloned@{COMMIT}", SHA256)
LOCAL = Archive("mine", "1.0", "mine-1.0-py3-none-any.whl", "", SHA256)


def lock_of(*packages):
    return Lock("2.15.1", "tensorflow-cpu", PYTHON, "2024-03-09", interpreter=(), packages=packages)


def written(folder, *packages):
    """The file as `packaging` reads it, which validates it."""
    write_pylock(folder, lock_of(*packages))
    return Pylock.from_dict(tomllib.loads((folder / PYLOCK_FILE).read_text()))


def uv_pip(folder, *arguments):
    command = [find_uv_bin(), "pip", *arguments, f"--python={sys.executable}", "--target=site"]
    return subprocess.run([*command, "--no-config", "--no-cache"], cwd=folder, capture_output=True, text=True)


def test_the_file_has_a_standard_name_and_is_for_the_locks_python(tmp_path):
    pylock = written(tmp_path, WHEEL)
    assert is_valid_pylock_path(tmp_path / PYLOCK_FILE)
    assert str(pylock.requires_python) == f"=={PYTHON}.*"


def test_a_file_from_the_index_keeps_its_address_hash_and_size(tmp_path):
    tensorflow, pyyaml = written(tmp_path, WHEEL, SOURCE).packages
    (wheel,) = tensorflow.wheels
    assert wheel.url == WHEEL.url
    assert wheel.hashes == {"sha256": SHA256}
    assert wheel.size == 1000
    assert pyyaml.sdist.url == SOURCE.url


def test_a_file_from_elsewhere_is_named_without_credentials(tmp_path):
    signed, cloned, local = written(tmp_path, SIGNED, FROM_GIT, LOCAL).packages
    assert signed.archive.url == "https://lab.example/signed-1.0.zip"
    assert cloned.vcs.url == "https://lab.example/cloned"
    assert cloned.vcs.commit_id == COMMIT
    assert local.archive.path == LOCAL.filename


@pytest.mark.parametrize("damage", [{"name": "Not a name"}, {"version": "new"}, {"url": "https://["}])
def test_a_damaged_lock_gives_no_file_and_no_error(tmp_path, damage):
    write_pylock(tmp_path, lock_of(dataclasses.replace(WHEEL, **damage)))
    assert list(tmp_path.iterdir()) == []


def test_uv_would_install_exactly_the_locked_packages(tmp_path):
    written(tmp_path, WHEEL, SOURCE)
    result = uv_pip(tmp_path, "sync", "--dry-run", "--offline", PYLOCK_FILE)
    assert result.returncode == 0, result.stderr
    assert "Would install 2 packages" in result.stderr
    assert "tensorflow-cpu==2.15.1" in result.stderr
    assert "pyyaml==5.1" in result.stderr


def test_uv_installs_from_it(tmp_path):
    with PackageIndex() as server:
        upload = server.publish("1.0", "ANSWER = 42")
        url = f"{server.url}/files/{upload.filename}"
        written(tmp_path, Archive("labkit", "1.0", upload.filename, url, upload.sha256))
        result = uv_pip(tmp_path, "install", "--requirements", PYLOCK_FILE)
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "site/labkit.py").read_text() == "ANSWER = 42"
