"""Input that nests without end is refused, wherever it is read."""

import pytest

from bundles import zipped
from grids import recorded_run
from tfmatrix.model.timeline import Timeline
from tfmatrix.util.nesting import DEEPEST, TOO_DEEP, parse_toml

LISTS = "[" * 100_000 + "]" * 100_000
BRACKETS = "(" * 2000 + "os_name == 'posix'" + ")" * 2000


@pytest.mark.parametrize("name", ["run.json", "cells/old/1/record.json", "environments/old/lock.json"])
def test_in_a_bundle(here, name):
    run = recorded_run(here.path / "run")
    path = run.folder / name
    path.write_text(path.read_text().replace("{", f'{{"deep": {LISTS},', 1))
    ran = here.tfmatrix("report", zipped(run.folder, here.path / "a.zip"), "--out", "out")
    assert ran.code == 2
    assert f"{path.name} is damaged: {TOO_DEEP}" in ran.err


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("m.toml", f"scenarios = {LISTS}", TOO_DEEP),
        ("m.toml", "a." * 100_000 + "a = 1", TOO_DEEP),
        ("n.ipynb", f'{{"metadata": {LISTS}, "cells": []}}', TOO_DEEP),
        ("s.py", f"# /// script\n# dependencies = {LISTS}\n# ///\n", TOO_DEEP),
        ("m.toml", f'scenarios = "a.py"\nfail_if = ["{BRACKETS}"]', "nested too deeply"),
        ("m.toml", f'scenarios = "a.py"\nrequires = ["six; {BRACKETS}"]', "is not a requirement"),
        ("m.toml", f'scenarios = "a.py"\naxes.param.n = 0x{"f" * 4000}', "more than 1,000 digits"),
    ],
    ids=["lists", "keys", "notebook", "metadata", "pattern", "marker", "number"],
)
def test_in_a_target(here, name, text, complaint):
    here.scripts(a="pass")
    here.write(name, text)
    ran = here.tfmatrix("plan", name)
    assert ran.code == 2
    assert complaint in ran.err


def test_what_is_within_the_limit_is_read():
    depth = DEEPEST - 1
    assert parse_toml(f"a = {'[' * depth}1{']' * depth}")["a"]


def test_a_deep_line_among_the_events_is_passed_over():
    timeline = Timeline()
    timeline.read(LISTS.encode())
    timeline.read(b'{"e": "stream", "id": "1", "source": "fit", "trains": true}')
    assert list(timeline.streams) == ["1"]
