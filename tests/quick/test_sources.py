"""The index, downloads and the user's settings, against servers on loopback."""

import hashlib
import os

import pytest
from packaging.version import Version

from servers import Mirror, PackageIndex
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.events import Notice
from tfmatrix.model.lock import Archive
from tfmatrix.runtime.context import Context
from tfmatrix.sources.downloads import FILES, Downloads, public_address
from tfmatrix.sources.http import Unreachable
from tfmatrix.sources.index import Index, Project
from tfmatrix.sources.pages import File
from tfmatrix.sources.settings import read_sources

WHEEL = "tensorflow-2.15.0-cp311-cp311-manylinux_2_17_x86_64.whl"
CONTENT = b"a wheel" * 1000
SHA256 = hashlib.sha256(CONTENT).hexdigest()
ARCHIVE = Archive("tensorflow", "2.15.0", WHEEL, public_address("tensorflow", WHEEL, ""), SHA256)
ONE = Version("1.0")


@pytest.fixture(autouse=True)
def config_folder(tmp_path, monkeypatch):
    """The tests see none of the index settings of whoever runs them."""
    for name in list(os.environ):
        if name.startswith(("UV_", "PIP_")):
            monkeypatch.delenv(name)
    folder = tmp_path / "config"
    monkeypatch.setenv("XDG_CONFIG_HOME", str(folder))
    return folder


@pytest.fixture
def mirror(monkeypatch):
    """It lists one wheel of TensorFlow, with no upload time."""
    with Mirror() as server:
        server.pages["tensorflow"] = f'<a href="/files/{WHEEL}#sha256={SHA256}">{WHEEL}</a>'
        monkeypatch.setenv("UV_DEFAULT_INDEX", server.index_url)
        yield server


@pytest.fixture
def json_index(monkeypatch):
    with PackageIndex() as server:
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"{server.url}/simple")
        yield server


@pytest.fixture
def downloads(tmp_path, mirror):
    return Downloads(Index(Context(tmp_path)))


def test_a_download_outlasts_a_busy_server_and_a_truncated_file(mirror, downloads):
    mirror.answers += [(200, CONTENT[:100]), (429, b""), (500, b""), (200, CONTENT)]
    downloads.fetch([ARCHIVE], "it")
    assert downloads.path(ARCHIVE).read_bytes() == CONTENT


def test_a_file_that_was_damaged_in_the_cache_is_fetched_again(mirror, downloads):
    mirror.answers += [(200, CONTENT), (200, CONTENT)]
    downloads.fetch([ARCHIVE], "it")
    downloads.path(ARCHIVE).write_bytes(b"damaged")
    downloads.fetch([ARCHIVE], "it")
    assert downloads.path(ARCHIVE).read_bytes() == CONTENT


def test_an_altered_file_is_never_kept(mirror, downloads):
    mirror.answers += [(503, b"")] * 3  # These use up the retries without a pause.
    mirror.answers.append((200, b"altered"))
    with pytest.raises(CellError, match="locked hash"):
        downloads.fetch([ARCHIVE], "it")
    assert list(downloads.path(ARCHIVE).parent.iterdir()) == []


def test_a_refusal_is_not_tried_again(mirror, downloads):
    mirror.answers += [(403, b""), (200, CONTENT)]
    with pytest.raises(CellError, match="it answered 403 Forbidden"):
        downloads.fetch([ARCHIVE], "it")


def test_a_mirrors_password_never_reaches_the_cache(tmp_path, mirror, downloads):
    mirror.answers.append((200, CONTENT))
    downloads.fetch([ARCHIVE], "it")
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"127.0.0.1" in stored
    assert Mirror.PASSWORD.encode() not in stored


def test_a_mirrors_address_becomes_the_public_one():
    path = f"ab/cd/{'0' * 60}/six-1.0.tar.gz"
    listed = f"https://me:pw@mirror.example/pypi/packages/{path}?token=1"
    assert public_address("six", "six-1.0.tar.gz", listed) == f"https://files.pythonhosted.org/packages/{path}"


def test_an_address_without_pypis_path_is_made_from_the_files_name():
    address = public_address("tensorflow", WHEEL, f"https://mirror.example/{WHEEL}")
    assert address == f"{FILES}/cp311/t/tensorflow/{WHEEL}"


def test_an_html_page_gives_each_fact_of_the_files_that_suit_linux(tmp_path, mirror):
    mirror.pages["labkit"] = """
        <a href="../../files/labkit-1.0%2Bcpu-py3-none-any.whl#sha256=abc" data-yanked
           data-requires-python="&gt;=3.9" data-upload-time="2024-03-01T10:00:00Z">a wheel</a>
        <a href="/files/labkit-1.0-cp311-cp311-win_amd64.whl">for Windows</a>
        <a href="/files/labkit-1.0.exe">no package</a>
    """
    expected = File(
        filename="labkit-1.0+cpu-py3-none-any.whl",
        version="1.0+cpu",
        url=f"{mirror.url}/files/labkit-1.0%2Bcpu-py3-none-any.whl",
        sha256="abc",
        uploaded="2024-03-01",
        requires_python=">=3.9",
        yanked=True,
    )
    assert Index(Context(tmp_path)).project("labkit").releases == {Version("1.0+cpu"): [expected]}


def test_a_json_page_gives_the_hash_the_size_and_the_day(tmp_path, json_index):
    upload = json_index.publish("1.0", day="2021-02-03")
    file = Index(Context(tmp_path)).project("LabKit").wheel(ONE, "3.11")
    assert file.sha256 == upload.sha256
    assert file.size == len(upload.content)
    assert file.uploaded == "2021-02-03"


def test_a_cached_list_is_used_until_a_refresh(tmp_path, json_index):
    json_index.publish("1.0")
    Index(Context(tmp_path)).project("labkit")
    json_index.publish("2.0")
    later = Index(Context(tmp_path))
    assert later.project("labkit").select("latest") == [ONE]
    assert later.project("labkit", refresh=True).select("latest") == [Version("2.0")]


def test_a_broken_index_is_an_error_only_without_a_cached_list(tmp_path, json_index):
    json_index.publish("1.0")
    Index(Context(tmp_path / "warm")).project("labkit")
    json_index.page_fault = 500

    events = []
    warm = Index(Context(tmp_path / "warm", events.append), refresh=True)
    assert list(warm.project("labkit").releases) == [ONE]
    assert events == [Notice("The package index does not answer, so the cached list of versions is used.")]

    with pytest.raises(Unreachable, match="it answered 500"):
        Index(Context(tmp_path / "cold")).project("labkit")


@pytest.fixture
def extra_index(json_index, index):
    json_index.publish("1.0")
    return index


def test_an_extra_index_that_is_down_gives_one_warning_and_leaves_no_list_behind(tmp_path, json_index, extra_index):
    json_index.publish("1.0", name="other")
    extra_index.publish("2.0")
    extra_index.is_down = True
    events = []
    during = Index(Context(tmp_path, events.append))
    assert list(during.project("labkit").releases) == list(during.project("other").releases) == [ONE]
    (warning,) = events
    assert f"The extra index {extra_index.url}/simple is down" in warning.text

    extra_index.is_down = False
    assert list(Index(Context(tmp_path)).project("labkit").releases) == [Version("2.0")]


def test_new_releases_are_seen_while_an_extra_index_is_down(tmp_path, json_index, extra_index):
    Index(Context(tmp_path)).project("labkit")
    json_index.publish("2.0")
    extra_index.is_down = True
    assert Index(Context(tmp_path), refresh=True).project("labkit").select("latest") == [Version("2.0")]


def test_a_project_that_the_main_index_lacks_needs_the_extra_one(tmp_path, extra_index):
    extra_index.is_down = True
    with pytest.raises(Unreachable, match=r"answered 503.*stand in for it with private"):
        Index(Context(tmp_path)).project("private")


def test_a_namesake_does_not_stand_in_for_a_project_of_the_extra_index(tmp_path, extra_index):
    extra_index.publish("2.0")
    Index(Context(tmp_path)).project("labkit")
    extra_index.is_down = True
    during = Index(Context(tmp_path), refresh=True)
    assert list(during.project("labkit").releases) == [Version("2.0")]
    with pytest.raises(Unreachable, match="stand in for it with labkit"):
        during.sources_that_answer(["labkit"])


def test_an_extra_index_that_refuses_the_password_is_not_down(tmp_path, json_index, monkeypatch):
    json_index.publish("1.0")
    with Mirror() as private:
        monkeypatch.setenv("PIP_EXTRA_INDEX_URL", private.index_url.replace(Mirror.PASSWORD, "wrong"))
        with pytest.raises(Unreachable, match="answered 401"):
            Index(Context(tmp_path)).project("labkit")


def release_of(*filenames):
    return Project("labkit", [File(filename, "1.0", url="") for filename in filenames])


@pytest.mark.parametrize(
    ("python", "best"),
    [
        ("3.7", "labkit-1.0-cp37-cp37m-manylinux1_x86_64.whl"),
        ("3.11", "labkit-1.0-cp311-cp311-manylinux_2_28_x86_64.whl"),
        ("3.12", "labkit-1.0-py3-none-any.whl"),
    ],
)
def test_the_best_wheel_is_the_most_specific_that_installs(python, best):
    project = release_of(
        "labkit-1.0-py3-none-any.whl",
        "labkit-1.0-cp37-cp37m-manylinux1_x86_64.whl",
        "labkit-1.0-cp311-cp311-manylinux2014_x86_64.whl",
        "labkit-1.0-cp311-cp311-manylinux_2_28_x86_64.whl",
        "labkit-1.0-cp311-cp311-manylinux_2_34_x86_64.whl",
    )
    assert project.wheel(ONE, python).filename == best


def test_a_source_archive_is_installable_only_if_its_release_has_no_compiled_wheels():
    pure = release_of("labkit-1.0.tar.gz")
    compiled = release_of("labkit-1.0.tar.gz", "labkit-1.0-cp39-cp39-manylinux1_x86_64.whl")
    assert pure.installable(ONE, "3.11").filename == "labkit-1.0.tar.gz"
    assert compiled.installable(ONE, "3.11") is None


def test_a_variable_comes_before_uvs_file_and_that_before_pips(config_folder, monkeypatch):
    for tool in ("pip", "uv"):
        (config_folder / tool).mkdir(parents=True)

    (config_folder / "pip/pip.conf").write_text("[global]\nindex_url = https://pip.example/simple/\n")
    assert read_sources().index == "https://pip.example/simple"

    (config_folder / "uv/uv.toml").write_text('[[index]]\nurl = "https://uv.example/simple"\ndefault = true\n')
    assert read_sources().index == "https://uv.example/simple"

    monkeypatch.setenv("PIP_INDEX_URL", "https://variable.example/simple")
    assert read_sources().index == "https://variable.example/simple"
