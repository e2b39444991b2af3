"""Input as people write it, and a seeded property of matrices."""

import dataclasses
import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import OLD, verdict
from tfmatrix.model.plan import Host
from tfmatrix.plan.planner import make_plan
from tfmatrix.plan.shards import shard_of
from tfmatrix.runtime.context import Context
from tfmatrix.sources.index import Index
from tfmatrix.workflows.overrides import Overrides
from tfmatrix.workflows.request import Request, open_request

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
    assert verdict(cell) == "exception"
    assert cell["message"] == "KeyError: '--word=ü'"
    assert cell["where"] == "größe test.py:7"
    plan = json.loads((here.out / "run.json").read_text())
    (environment,) = plan["environments"].values()
    assert environment["loose"] == ["numpy>=1.0", "six"]


def test_a_notebook_in_any_encoding_and_path(here):
    lines = ["word = 'café'", "raise KeyError(word)"]
    code_cells = [{"cell_type": "code", "source": [line], "metadata": {}} for line in lines]
    text = json.dumps({"nbformat": 4, "metadata": {}, "cells": code_cells}, indent=1, ensure_ascii=False)
    notebooks = []
    for number, (encoding, newline) in enumerate(FORMS):
        write_all(here.path / f"é {number}", {"my nöte.ipynb": text}, encoding, newline)
        notebooks.append(f"é {number}/my nöte.ipynb")
    cells = here.run(*notebooks, tf=OLD).cells
    assert len(cells) == len(FORMS)
    for cell in cells:
        assert verdict(cell) == "exception"
        assert cell["message"] == "KeyError: 'café'"


def planned_versions(here, *words):
    ran = here.tfmatrix("plan", "gemm_launch", "--tf", *words, "--device", "cpu", "--json")
    return [cell["axes"]["tensorflow"] for cell in ran.cells]


def test_versions_as_they_are_typed(here):
    assert planned_versions(here, "2.10, v2.14,  2.15.* ,2.16.0-rc0") == ["2.10.1", "2.14.1", "2.15.1", "2.16.0rc0"]


def test_versions_with_spaces_after_commas_and_no_quotes(here):
    assert planned_versions(here, "2.10,", "2.14,", "2.15") == ["2.10.1", "2.14.1", "2.15.1"]


@pytest.fixture(scope="module")
def real_index():
    return Index(Context())


VALUES = st.lists(st.text("ab1 ,=/é", max_size=12), min_size=1, max_size=3, unique=True)


@settings(max_examples=40)
@given(axes=st.dictionaries(st.sampled_from(["env.A", "env.B", "env.C"]), VALUES, min_size=1), count=st.integers(1, 4))
def test_a_matrix_is_its_product_less_what_is_excluded_and_shards_partition_it(real_index, axes, count):
    key, values = next(iter(axes.items()))
    excluded = {key: (values[0],), "tensorflow": ("2.14",)}
    request = Request(["gemm_launch"], Overrides(axes=axes | {"tensorflow": "2.14,2.15"}))
    with open_request(request) as workload:
        matrix = dataclasses.replace(workload.matrix, exclude=(excluded,))
        plan = make_plan(matrix, real_index, Host(), scenarios=workload.scenarios)

    cells_a_version = math.prod(map(len, axes.values()))
    assert len(plan.cells) == 2 * cells_a_version - cells_a_version // len(values)
    assert len({tuple(cell.axes.items()) for cell in plan.cells}) == len(plan.cells)

    count = min(count, len(plan.cells))
    sharded_ids = []
    for number in range(1, count + 1):
        shard = shard_of(plan, number, count)
        assert shard.cells
        sharded_ids += [cell.id for cell in shard.cells]
    assert sorted(sharded_ids) == sorted({cell.id for cell in plan.cells})
