import os
from pathlib import Path

import hypothesis
import pytest

from support import Folder, lacking
from tfmatrix.backends.docker.base_image import base_image
from tfmatrix.backends.docker.engine import Engine, NoEngine
from tfmatrix.context import Context
from tfmatrix.errors import CellError
from tfmatrix.sources.downloads import Downloads
from tfmatrix.sources.index import Index

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=100, suppress_health_check=["too_slow"]
)
hypothesis.settings.load_profile("seeded")
os.environ.pop("GITHUB_STEP_SUMMARY", None)


@pytest.fixture
def here(tmp_path):
    return Folder(tmp_path)


@pytest.fixture(scope="session")
def engine():
    try:
        found = Engine(Context())
        found.base = base_image(found, Downloads(Index(found.context)), None)
    except (NoEngine, CellError) as error:
        lacking(f"This test needs Docker and a base image. {error}")
    return found


@pytest.fixture(params=["local", "docker"])
def backend(request):
    if request.param == "docker":
        request.getfixturevalue("engine")
    return request.param


@pytest.fixture(scope="session")
def facts():
    if not os.environ.get("TFMATRIX_TEST_FACTS"):
        pytest.skip("TFMATRIX_TEST_FACTS does not name a folder with junit-10.xsd and logs/.")
    return Path(os.environ["TFMATRIX_TEST_FACTS"])
