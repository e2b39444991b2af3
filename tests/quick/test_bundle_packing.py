"""What goes into a bundle, and what is kept out of it."""

import json
import zipfile

import pytest

from grids import recorded_run
from tfmatrix.bundle.packing import pack
from tfmatrix.bundle.private_words import PrivateWords
from tfmatrix.bundle.redaction import Redactor
from tfmatrix.bundle.secret_search import SecretSearch
from tfmatrix.model.attempt import Outcome
from tfmatrix.util.errors import UserError
from tfmatrix.util.files import remove_tree


def redactor_for(text=""):
    search = SecretSearch()
    search.text(f"PASSWORD=correct-horse\n{text}", is_prose=True)
    return Redactor(PrivateWords(search.found, home="/srv/people/ada", users={"ada", "root"}, hosts={"bench7"}))


def packed_files(run):
    bundle = run.folder / "report.zip"
    pack(run, bundle)
    with zipfile.ZipFile(bundle) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def test_only_the_named_files_of_a_run_are_packed(tmp_path):
    run = recorded_run(tmp_path)
    (tmp_path / "cells/new/1/output.log").write_text("the log")
    strays = ["cells/new/1/observation.json", "environments/new/pylock.new.toml", "scripts/fit/data.csv", "notes.txt"]
    for name in strays:
        (tmp_path / name).write_text("unpublished")
    files = packed_files(run)
    assert list(files) == [
        "MANIFEST.txt",
        "cells/new/1/output.log",
        "cells/new/1/record.json",
        "cells/old/1/record.json",
        "environments/new/Dockerfile",
        "environments/new/lock.json",
        "environments/new/scripts/fit.py",
        "environments/old/Dockerfile",
        "environments/old/lock.json",
        "environments/old/scripts/fit.py",
        "grid.html",
        "grid.json",
        "grid.md",
        "host.json",
        "issue.md",
        "junit.xml",
        "run.json",
        "scripts/fit/fit.py",
    ]
    assert "unpublished" not in "".join(files.values())


def test_a_secret_that_is_known_by_its_name_is_removed_from_every_file(tmp_path):
    script = "PASSWORD = 'hunter2-in-code'"
    run = recorded_run(tmp_path, script, axes={"env.API_TOKEN": "in-a-variable"}, args=("--api-key", "in-an-argument"))
    private = ["hunter2-in-code", "in-a-variable", "in-an-argument", "someone", "bench7"]
    (tmp_path / "cells/new/1/output.log").write_text("\n".join(private))
    files = packed_files(run)
    everything = "".join(files.values())
    for word in private:
        assert word not in everything
    assert "was removed from fit.py. Check that it still runs." in files["MANIFEST.txt"]


def test_a_notebook_keeps_its_code_and_loses_its_outputs_and_author(tmp_path):
    cell = {"cell_type": "code", "source": ["x = 1\n", "x"], "outputs": [{"text": "patient data"}]}
    notebook = json.dumps({"metadata": {"author": "Ada"}, "cells": [cell]})
    files = packed_files(recorded_run(tmp_path, notebook, "fit.ipynb", "notebook"))
    packed = json.loads(files["scripts/fit/fit.ipynb"])
    assert packed["metadata"] == {}
    assert packed["cells"][0]["source"] == "x = 1\nx"
    assert packed["cells"][0]["outputs"] == []


def test_a_passing_cells_log_keeps_only_its_end(tmp_path):
    run = recorded_run(tmp_path)
    log = "a step\n" * 2000 + "the end"
    for cell in ("old", "new"):
        (tmp_path / f"cells/{cell}/1/output.log").write_text(log)
    files = packed_files(run)
    assert files["cells/new/1/output.log"] == log
    assert files["cells/old/1/output.log"] == "[...]\n" + log[-10_000:].removeprefix(
        "tep"
    )  # Half a word might be half a secret.


def test_the_issue_points_to_a_dockerfile_that_runs_the_failing_cell(tmp_path):
    run = recorded_run(tmp_path, kind="pytest", axes={"env.SEED": "1", "param.batch": "8"})
    files = packed_files(run)
    assert "docker build -t repro environments/new && docker run --rm repro" in files["issue.md"]
    command = ["env", "SEED=1", "python", "-m", "pytest", "fit.py", "--batch=8"]
    assert f"CMD {json.dumps(command)}" in files["environments/new/Dockerfile"]


def test_a_run_in_which_nothing_ran_is_not_packed(tmp_path):
    run = recorded_run(tmp_path)
    remove_tree(tmp_path / "cells")
    with pytest.raises(UserError, match="nothing to report"):
        packed_files(run)


@pytest.mark.parametrize(
    ("line", "cleaned"),
    [
        ("using correct-horse", "using REDACTED"),
        ("ghp_" + "Zq7" * 12, "REDACTED"),
        ("https://me:pw123@index.example", "https://REDACTED@index.example"),
        ("token: abcdef123456", "token: REDACTED"),
        ("token: unrecognisable", "token: unrecognisable"),
        ("/srv/people/ada/a.py and /home/bob/b.py", "~/a.py and ~/b.py"),
        ("ada on bench7 trains with adam", "USER on HOST trains with adam"),
        ("root@bench7 found the root cause", "USER@HOST found the root cause"),
    ],
)
def test_a_line_of_a_log_is_cleaned(line, cleaned):
    assert redactor_for(line).text(line) == cleaned


def test_in_code_a_name_is_removed_from_a_path_but_not_from_a_variable():
    assert redactor_for().text("ada = open('/data/ada/x')", is_code=True) == "ada = open('/data/USER/x')"


def test_signatures_lose_their_messages_and_still_tell_failures_apart():
    redactor = redactor_for()
    one = redactor.record(Outcome("fail", "exception", signature="exception ValueError: hunter#"))
    other = redactor.record(Outcome("fail", "exception", signature="exception ValueError: another"))
    assert one.signature.startswith("exception ValueError: ")
    assert "hunter" not in one.signature
    assert one.signature != other.signature
