import json
import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import hypothesis
import pytest
from playwright.sync_api import sync_playwright

import stand_in_driver
from servers import PackageIndex
from support import KERAS_2, OLD, SAMPLES, Folder, lacking, tfmatrix
from tfmatrix.backends.containers.base_image import base_image
from tfmatrix.backends.docker.engine import Engine, NoEngine
from tfmatrix.backends.docker.image_store import DockerImages
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.matrix import Options
from tfmatrix.runtime.context import Context
from tfmatrix.sources.downloads import Downloads
from tfmatrix.sources.index import Index
from tfmatrix.util.file_locks import HOST_LOCKS
from unprivileged import ENGINES, TheirFolder, unprivileged_user

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=100, suppress_health_check=["too_slow"]
)
hypothesis.settings.load_profile("seeded")
for name in ("GITHUB_STEP_SUMMARY", "TFMATRIX_WEBHOOK", "PYTHONDONTWRITEBYTECODE"):  # the last costs each command 1.5 s
    os.environ.pop(name, None)
os.environ["TFMATRIX_CACHE_LIMIT"] = "100G"  # the tests use environments by their paths, unknown to the cache
for name in ENGINES:  # only the `lab` fixture has them, so that `auto` is the same on every host
    os.environ[f"TFMATRIX_{name.upper()}"] = "/nonexistent"


@pytest.fixture
def here(tmp_path):
    return Folder(tmp_path)


@pytest.fixture(scope="session")
def engine():
    try:
        found = Engine(Context())
        found.base = base_image(DockerImages(found), Downloads(Index(found.context)), Options()).name
    except (NoEngine, CellError) as error:
        lacking(f"This test needs Docker and a base image. {error}")
    return found


@pytest.fixture(params=["local", "docker"])
def backend(request):
    if request.param == "docker":
        request.getfixturevalue("engine")
    return request.param


@pytest.fixture(scope="session")
def user():
    with tempfile.TemporaryDirectory(prefix="tfmatrix-user-") as folder:
        os.chmod(folder, 0o755)
        yield unprivileged_user(Path(folder))


@pytest.fixture
def lab(request, here):
    """A working folder on a host that has one backend, which the test names as this fixture's parameter."""
    with tempfile.TemporaryDirectory(prefix="tfmatrix-lab-") as path:  # no other user may enter pytest's folders
        folder = here
        if request.param == "docker":
            folder.engine = request.getfixturevalue("engine")
        if request.param in ENGINES:
            if not shutil.which(ENGINES[request.param]):
                lacking(f"This test needs {request.param}.")
            folder = TheirFolder(Path(path), request.getfixturevalue("user"), request.param)
        folder.backend = request.param
        yield folder


@pytest.fixture(scope="session")
def facts():
    if not os.environ.get("TFMATRIX_TEST_FACTS"):
        pytest.skip("TFMATRIX_TEST_FACTS does not name a folder with junit-10.xsd and logs/.")
    return Path(os.environ["TFMATRIX_TEST_FACTS"])


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    if not shutil.which("cc"):
        lacking("The stand-ins for NVML and the driver need a C compiler.")
    folder = tmp_path_factory.mktemp("nvml")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", folder / "libnvidia-ml.so.1", SAMPLES / "fake_nvml.c"], check=True)
    stand_in_driver.build(folder)
    return folder


@pytest.fixture(scope="session")
def python(tmp_path_factory):
    flags = ["--tf", KERAS_2, "--device", "cpu", "--backend", "local", "--json"]
    return tfmatrix("build", "fit_hang", *flags, cwd=tmp_path_factory.mktemp("build")).json["environments"][0][
        "location"
    ]


@pytest.fixture
def host(here, library):
    """Gives the host some cards, and returns the variables under which tfmatrix sees them."""
    state, uuids = here.path / "nvml", []
    state.mkdir()

    def equip(*cards, driver="550.54", **files):
        files |= {"driver0": driver, "count0": len(cards)}
        for index, (name, capability) in enumerate(cards):
            uuids.append(f"GPU-{uuid.uuid4()}")
            files |= {f"name{index}": name, f"capability{index}": capability, f"uuid{index}": uuids[-1]}
        for name, value in files.items():
            (state / name).write_text(str(value))
        return {"FAKE_NVML": str(state), "LD_LIBRARY_PATH": str(library), "CUDA_VISIBLE_DEVICES": "0,1,2"}

    yield equip
    for each in uuids:
        Path(HOST_LOCKS, f"tfmatrix-{each}.lock").unlink(missing_ok=True)


@pytest.fixture
def index(monkeypatch):
    with PackageIndex() as server:
        monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"{server.url}/simple")
        yield server


@pytest.fixture(scope="session")
def old_environment(tmp_path_factory):
    flags = ["--tf", OLD, "--device", "cpu", "--backend", "local", "--json"]
    return tfmatrix("build", "fit_hang", *flags, cwd=tmp_path_factory.mktemp("build")).json["environments"][0][
        "location"
    ]


@pytest.fixture(scope="session")
def old_lock(tmp_path_factory):
    """The lock of `old_environment`, as a run stores it."""
    folder = Folder(tmp_path_factory.mktemp("lock"))
    folder.run(*folder.scripts(a="pass"), "--device", "cpu", tf=OLD)
    (path,) = folder.out.glob("**/lock.json")
    return json.loads(path.read_text())


@pytest.fixture
def own_cache(old_lock, tmp_path_factory, monkeypatch):
    """A cache with nothing built. It has the downloads of `old_environment`, which saves fetching them for each test.

    It has none that another test fetched from its own index, whose wheels may have the same bytes as this test's.
    """
    shared, cache = Context().cache.root, tmp_path_factory.mktemp("cache")
    for name in ("index", "solved"):
        shutil.copytree(shared / name, cache / name, ignore=shutil.ignore_patterns(".*"))
    for each in old_lock["packages"] + old_lock["interpreter"]:
        folder = Path("files", each["sha256"])
        if (shared / folder / each["filename"]).exists():
            shutil.copytree(shared / folder, cache / folder)
    monkeypatch.setenv("TFMATRIX_CACHE", str(cache))
    yield cache
    shutil.rmtree(cache)


@pytest.fixture
def page():
    """A tab that fails the test if the page logs, raises, runs a log's script or fetches anything."""
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        lacking("This test needs Chromium.")
    troubles = []

    def on_dialog(dialog):
        troubles.append("a script ran")
        dialog.dismiss()

    def on_request(request):
        if not request.url.endswith(("grid.html", "triage.html")):
            troubles.append(request.url)

    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=program, args=["--no-sandbox"]).new_page()
        tab.set_default_timeout(120_000)
        tab.on("console", lambda message: troubles.append(message.text))
        tab.on("pageerror", troubles.append)
        tab.on("dialog", on_dialog)
        tab.on("request", on_request)
        yield tab
    assert troubles == []
