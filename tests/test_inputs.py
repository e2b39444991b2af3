"""Input as people write it, and seeded properties of versions, matrices and stored records."""

import dataclasses
import json
import math
import typing
from contextlib import ExitStack

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.version import Version

from support import OLD, verdict
from tfmatrix.config.matrix_file import read_matrix
from tfmatrix.model.attempt import Attempt, Comparison
from tfmatrix.model.bisection import Bisection
from tfmatrix.model.grid import Grid
from tfmatrix.model.lock import Lock
from tfmatrix.model.news import Night, StoredNews
from tfmatrix.model.plan import Host, Plan
from tfmatrix.plan.planner import make_plan
from tfmatrix.plan.shards import shard_of
from tfmatrix.runtime.context import Context
from tfmatrix.sources.index import Index
from tfmatrix.store import formats
from tfmatrix.util import versions
from tfmatrix.util.errors import UserError
from tfmatrix.workflows.request import requested

FORMS = [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-16-be", "\n")]
SCRIPT = """\
# /// script
# dependencies = ["six"]
# ///
import helper, sys
assert helper.WORD == "caf\\u00e9" == "café" and \"\"\"a
b\"\"\" == "a\\nb"
raise KeyError(sys.argv[1])
"""


def write_all(folder, files, encoding, newline):
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_bytes(text.replace("\n", newline).encode(encoding))


@pytest.mark.parametrize(("encoding", "newline"), FORMS)
def test_a_matrix_its_requirements_and_its_script_in_any_encoding_and_path(here, encoding, newline):
    files = {
        "mä trix.toml": 'scenarios = ["größe test.py"]\nrequirements = ["req é.txt"]\n[axes]\nparam.word = ["ü"]\n',
        "req é.txt": "# café\nnumpy \\\n >=1.0\n",
        "größe test.py": SCRIPT,
        "helper.py": 'WORD = "café"\n',
    }
    write_all(here.path / "my données", files, encoding, newline)
    cell = here.run("my données/mä trix.toml", tf=OLD).cell
    assert (verdict(cell), cell["message"], cell["where"]) == ("exception", "KeyError: '--word=ü'", "größe test.py:7")
    (wanted,) = json.loads((here.out / "run.json").read_text())["environments"].values()
    assert wanted["loose"] == ["numpy>=1.0", "six"]


def test_a_notebook_in_any_encoding_and_path(here):
    cells = [
        {"cell_type": "code", "source": [line], "metadata": {}} for line in ("word = 'café'", "raise KeyError(word)")
    ]
    text = json.dumps({"nbformat": 4, "metadata": {}, "cells": cells}, indent=1, ensure_ascii=False)
    for number, form in enumerate(FORMS):
        write_all(here.path / f"é {number}", {"my nöte.ipynb": text}, *form)
    ran = here.run(*(f"é {number}/my nöte.ipynb" for number in range(len(FORMS))), tf=OLD)
    assert [(verdict(cell), cell["message"]) for cell in ran.cells] == [("exception", "KeyError: 'café'")] * len(FORMS)


def test_versions_as_they_are_typed(here):
    cells = here.tfmatrix(
        "plan", "gemm_launch", "--device", "cpu", "--json", "--tf", "2.10, v2.14,  2.15.* ,2.16.0-rc0"
    ).cells
    assert [cell["axes"]["tensorflow"] for cell in cells] == ["2.10.1", "2.14.1", "2.15.1", "2.16.0rc0"]


def test_versions_with_spaces_after_commas_and_no_quotes(here):
    cells = here.tfmatrix("plan", "gemm_launch", "--tf", "2.10,", "2.14,", "2.15", "--device", "cpu", "--json").cells
    assert [cell["axes"]["tensorflow"] for cell in cells] == ["2.10.1", "2.14.1", "2.15.1"]


def test_a_vast_matrix_is_refused_without_being_expanded(here):
    axes = "".join(f"env.V{number} = {list(range(10))}\n" for number in range(30))
    ran = here.tfmatrix("plan", here.write("m.toml", f'scenarios = ["gemm_launch"]\n[axes]\n{axes}'))
    assert (ran.code, f"{10**30:,} cells" in ran.err, "100,000" in ran.err) == (2, True, True)


RELEASES = st.builds("{}.{}.{}".format, st.integers(1, 2), st.integers(0, 12), st.integers(0, 3)).map(Version)


@given(st.lists(RELEASES, min_size=1, unique=True), st.data())
def test_a_range_is_the_newest_patch_of_each_minor_however_its_ends_are_written(releases, data):
    low, high = sorted(data.draw(st.sampled_from(releases)).release[:2] for _ in range(2))
    ends = [data.draw(st.sampled_from(["{}.{}", "v{}.{}", "{}.{}.*", " {}.{} "])).format(*end) for end in (low, high)]
    minors = sorted({each.release[:2] for each in releases if low <= each.release[:2] <= high})
    expected = [max(each for each in releases if each.release[:2] == minor) for minor in minors]
    assert versions.select("it", "..".join(ends), releases) == expected
    for found in expected:
        assert versions.select("it", versions.followed("..".join(ends), str(found)), releases) == [found]


@pytest.fixture(scope="module")
def real_index():
    return Index(Context())


VALUES = st.lists(st.text("ab1 ,=/é", max_size=12), min_size=1, max_size=3, unique=True)


@settings(max_examples=40)
@given(axes=st.dictionaries(st.sampled_from(["env.A", "env.B", "env.C"]), VALUES, min_size=1), count=st.integers(1, 4))
def test_a_matrix_is_its_product_less_what_is_excluded_and_shards_partition_it(real_index, axes, count):
    matrix, scenarios = requested(["gemm_launch"], {"axes": axes | {"tensorflow": "2.14,2.15"}}, ExitStack())
    key, values = next(iter(axes.items()))
    matrix = dataclasses.replace(matrix, exclude=({key: (values[0],), "tensorflow": ("2.14",)},))
    plan = make_plan(matrix, real_index, Host(), scenarios=scenarios)
    each = math.prod(map(len, axes.values()))
    assert len({tuple(cell.axes.items()) for cell in plan.cells}) == len(plan.cells) == 2 * each - each // len(values)
    count = min(count, len(plan.cells))
    shards = [shard_of(plan, number, count).cells for number in range(1, count + 1)]
    assert all(shards)
    assert sorted(cell.id for cells in shards for cell in cells) == sorted({cell.id for cell in plan.cells})


def values_of(shape):
    """Any value of a stored type. Hypothesis would leave each field that has a default at that."""
    origin, inner = typing.get_origin(shape), typing.get_args(shape)
    if dataclasses.is_dataclass(shape):
        hints = typing.get_type_hints(shape, include_extras=True)
        return st.builds(shape, **{name: values_of(hint) for name, hint in hints.items() if name != "format"})
    if origin is typing.Annotated and inner[0] is float:
        return st.floats(inner[1].gt or 1e-9, inner[1].le, exclude_min=True)
    if origin is typing.Annotated:
        return values_of(inner[0])
    if origin is tuple:
        several = st.lists(values_of(inner[0]), max_size=2).map(tuple)
        return several if inner[-1] is ... else st.tuples(*map(values_of, inner))
    if origin is dict:
        return st.dictionaries(*map(values_of, inner), max_size=2)
    if origin is typing.Literal:
        return st.sampled_from(inner)
    plain = {int: st.integers(1, 100), float: st.floats(1e-9, 1e9), str: st.text(max_size=6)}
    return st.one_of(*map(values_of, inner)) if inner else plain[shape] if shape in plain else st.from_type(shape)


@pytest.mark.parametrize("shape", [Attempt, Comparison, Lock, Plan, Grid, Bisection, Night, StoredNews])
@settings(max_examples=15)
@given(data=st.data())
def test_a_record_comes_back_whole_and_a_cut_one_is_refused(tmp_path_factory, shape, data):
    record, path = data.draw(values_of(shape)), tmp_path_factory.getbasetemp() / "record.json"
    formats.JsonFormat(shape).write(path, record)
    stored = path.read_bytes()
    assert formats.JsonFormat(shape).read(path) == record
    path.write_bytes(stored[: data.draw(st.integers(0, len(stored) - 2))])
    with pytest.raises(UserError, match="damaged"):
        formats.JsonFormat(shape).read(path)


@pytest.mark.parametrize("path", ["a\\u0000b", "~no-such-user/a", "a" * 300])
@pytest.mark.parametrize("key", ["scenarios", "data", "project", "requirements"])
def test_what_cannot_be_a_path_is_refused_with_its_line(here, key, path):
    with pytest.raises(UserError, match=r"m\.toml:1: .* cannot be a path"):
        read_matrix(here.path / here.write("m.toml", f'{key} = "{path}"'))
