"""The command line, against a mirror on loopback that has only HTML pages."""

import pytest

from servers import Mirror

WHEEL = "tensorflow-2.15.0-cp311-cp311-manylinux_2_17_x86_64.whl"


@pytest.fixture
def mirror(monkeypatch):
    with Mirror() as server:
        server.pages["tensorflow"] = f'<a href="/files/{WHEEL}#sha256={"0" * 64}">{WHEEL}</a>'
        monkeypatch.setenv("UV_DEFAULT_INDEX", server.index_url)
        yield server


def test_an_index_without_upload_times_names_the_way_out(here, mirror):
    env = {"TFMATRIX_CACHE": str(here.path / "cache")}
    dated = here.tfmatrix("plan", "fit_hang", env=env)
    assert dated.code == 2
    assert "--as-of today" in dated.err

    undated = here.tfmatrix("plan", "fit_hang", "--as-of", "today", "--json", env=env)
    assert undated.cells[0]["axes"]["tensorflow"] == "2.15.0"
