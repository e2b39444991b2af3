"""A program written against a release keeps working."""

import subprocess
import sys

import pytest

from support import ROOT, SAMPLES


@pytest.mark.parametrize("release", sorted(SAMPLES.glob("released-*")), ids=lambda folder: folder.name)
def test_every_released_flag_key_and_name_remains(release):
    released = (release / "surface.txt").read_text().splitlines()
    today = subprocess.check_output([sys.executable, ROOT / "tests/surface.py"], text=True).splitlines()
    lost = set(released) - set(today)
    assert sorted(lost) == []
