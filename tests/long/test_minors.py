import shutil

import pytest

from support import SAMPLES, verdict
from tfmatrix import versions
from tfmatrix.context import Context
from tfmatrix.sources.index import Index


def first_releases():
    releases = Index(Context()).project("tensorflow").releases
    finals = [str(v) for v in releases if not v.is_prerelease and versions.matches("1.8..", str(v))]
    return sorted({versions.minor(v): v for v in reversed(finals)}.values(), key=versions.parse)


@pytest.mark.parametrize("release", first_releases())
def test_a_small_fit_passes_and_is_watched(here, tmp_path_factory, release):
    cache = tmp_path_factory.mktemp("cache")
    try:
        cell = here.run(SAMPLES / "small_fit.py", tf=release, env={"TFMATRIX_CACHE": str(cache)}).cell
    finally:
        shutil.rmtree(cache)
    assert (verdict(cell), cell["axes"]["tensorflow"]) == ("pass", release), cell
    assert not [note for note in cell["notes"] if "cannot watch" in note]
    assert '"n": 6' in here.log(cell, "events.jsonl")
