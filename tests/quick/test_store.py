"""Stored formats and their migrations, the names in the cache, and what reaches the disk before a record."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from tfmatrix.model.attempt import Attempt, Comparison, Outcome
from tfmatrix.model.lock import Archive, CondaPackage
from tfmatrix.model.plan import EnvironmentSpec
from tfmatrix.store import formats
from tfmatrix.store.attempt_files import EVENTS_FILE, append_events, read_timeline
from tfmatrix.store.cache_keys import cache_key
from tfmatrix.store.formats import JsonFormat, Versions
from tfmatrix.store.run import Run
from tfmatrix.util.errors import UserError


@dataclass(frozen=True)
class Timing:
    milliseconds: int


def rename_time_to_seconds(document):
    return {"seconds": document["time"]}


def count_milliseconds(document):
    return {"milliseconds": document["seconds"] * 1000}


TIMING = JsonFormat(Timing, Versions((rename_time_to_seconds, count_milliseconds)))


def read_timing(folder, document):
    path = folder / "timing.json"
    path.write_text(json.dumps(document))
    return TIMING.read(path)


@pytest.mark.parametrize(
    "document", [{"format": 1, "time": 2}, {"format": 2, "seconds": 2}, {"format": 3, "milliseconds": 2000}]
)
def test_a_file_of_any_version_goes_through_the_rest_of_the_chain(tmp_path, document):
    assert read_timing(tmp_path, document) == Timing(2000)


def test_a_newer_format_is_refused_with_both_versions(tmp_path):
    with pytest.raises(UserError) as refusal:
        read_timing(tmp_path, {"format": 4, "milliseconds": 1})
    assert refusal.value.problem == f"{tmp_path}/timing.json has format 4, and this tfmatrix reads up to 3."
    assert refusal.value.fix == "Upgrade tfmatrix."


@pytest.mark.parametrize("document", [{"format": 0}, {"format": 1, "seconds": 2}, {"format": 3}, {"time": 2}, []])
def test_a_file_that_is_not_of_the_format_that_it_names_is_damaged(tmp_path, document):
    with pytest.raises(UserError, match="is damaged"):
        read_timing(tmp_path, document)


def test_each_kind_is_written_with_its_own_version(tmp_path):
    TIMING.write(tmp_path / "timing.json", Timing(1))
    formats.COMPARISON.write(tmp_path / "comparison.json", Comparison())
    assert json.loads((tmp_path / "timing.json").read_text())["format"] == 3
    assert json.loads((tmp_path / "comparison.json").read_text())["format"] == 1


def test_a_file_of_a_newer_format_shuts_out_no_other_kind(tmp_path):
    run = Run(tmp_path, durable=False)
    attempt = Attempt("a", 1, Outcome("pass"))
    run.save_attempt(attempt)
    (run.cell_folder("a") / "comparison.json").write_text('{"format": 99}')
    assert run.attempts("a") == [attempt]
    with pytest.raises(UserError, match="has format 99"):
        run.comparison("a")


PLAIN = EnvironmentSpec("2.15.1", "tensorflow-cpu", ("3.11", "3.10"))
FULL = EnvironmentSpec(
    tensorflow="2.18.1",
    distribution="tensorflow",
    pythons=("3.12",),
    as_of="2025-01-31",
    forced=("numpy==1.26.4",),
    loose=("h5py",),
    strict=True,
    wheels_only=True,
    cuda="12.5",
    cudnn="9.3",
    cuda_from="/opt/cuda",
)
WHEEL = Archive("six", "1.16.0", "six-1.16.0-py3-none-any.whl", "https://example.org/six.whl", "ab" * 32, 11053)
PYTHON = CondaPackage(
    "python", "3.11.9", "python-3.11.9-0.conda", "https://example.org/python.conda", "cd" * 32, 30_000_000, "0"
)


@pytest.mark.parametrize(
    ("values", "length", "released"),
    [
        pytest.param([EnvironmentSpec()], 16, "5b0b79edc29ae17f", id="a lock with every default"),
        pytest.param([PLAIN], 16, "401f2244b19eccb4", id="a lock"),
        pytest.param([FULL], 16, "5a90fbc922335320", id="a lock with no default"),
        pytest.param([EnvironmentSpec(image="lab:1")], 16, "1a89b62e484a93dc", id="a ready image"),
        pytest.param([EnvironmentSpec(interpreter="/usr/bin/python3")], 16, "1d1c16124418aff3", id="an interpreter"),
        pytest.param([PLAIN], 12, "401f2244b19e", id="an environment in a run"),
        pytest.param([(PYTHON, WHEEL), ""], 16, "cb1cab2b334895c3", id="a local environment"),
        pytest.param([(PYTHON, WHEEL), "/opt/cuda"], 16, "95e460ab012ecd50", id="one that borrows CUDA"),
        pytest.param([(PYTHON,)], 16, "09e5c2a651f18dd0", id="a conda prefix"),
        pytest.param(["sha256:12", "FROM base", (WHEEL,)], 16, "bf6227925fca98fe", id="an image"),
    ],
)
def test_cache_keys_are_those_of_the_first_release(values, length, released):
    """The literals are what release 149ab8d gives. Another key would make its users build everything again."""
    assert cache_key(*values, length=length) == released


@dataclass(frozen=True)
class LaterSpec(EnvironmentSpec):
    platform: str = "linux"
    extras: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class LaterArchive(Archive):
    yanked: bool = False


def test_a_new_field_at_its_default_changes_no_key():
    assert cache_key(LaterSpec(**vars(PLAIN))) == cache_key(PLAIN)
    assert cache_key((LaterArchive(**vars(WHEEL)),)) == cache_key((WHEEL,))


@pytest.mark.parametrize("setting", [{"platform": "macos"}, {"extras": {"a": "b"}}])
def test_a_new_field_with_another_value_gives_another_key(setting):
    assert cache_key(LaterSpec(**vars(PLAIN), **setting)) != cache_key(PLAIN)


def test_all_of_an_attempt_is_forced_to_disk_before_its_record_appears(tmp_path, monkeypatch):
    run = Run(tmp_path.resolve())
    folder = run.begin_attempt("a", 1)
    (folder / "after-2").mkdir()
    files = [folder / "output.log", folder / "observation.json", folder / "after-2/events.jsonl"]
    for path in files:
        path.write_text("seen")
    before, after = [], []

    def note_what_is_forced(descriptor):
        forced = after if (folder / "record.json").exists() else before
        forced.append(Path(os.readlink(f"/proc/self/fd/{descriptor}")))

    monkeypatch.setattr(os, "fsync", note_what_is_forced)
    run.save_attempt(Attempt("a", 1, Outcome("pass")))
    assert set(before) >= {*files, folder / "after-2", folder, folder.parent, run.folder / "cells", run.folder}
    assert before[-1].name.startswith(".record.json.")
    assert after == [folder]


@pytest.mark.parametrize("written", ["", '{"e": "note", "text": "a"}\n', '{"e": "note", "te'])
def test_the_runners_events_survive_a_line_that_was_cut_short(tmp_path, written):
    (tmp_path / EVENTS_FILE).write_text(written)
    append_events(tmp_path, ['{"e": "start", "t": 1, "pid": 7}\n'])
    assert read_timeline(tmp_path).main_pid == 7
