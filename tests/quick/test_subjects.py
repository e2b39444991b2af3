"""How each kind of target is recognised, what it needs, and how it starts."""

import json
import os
import signal
import subprocess
import sys
import zipfile

import pytest

from tfmatrix.model.matrix import Matrix, Options
from tfmatrix.model.scenario import Scenario
from tfmatrix.subjects.imports import source_text
from tfmatrix.subjects.requirements import Requirements
from tfmatrix.subjects.table import kind_of
from tfmatrix.subjects.targets import load_scenarios
from tfmatrix.util.errors import UserError
from tfmatrix.util.resources import PROBE


@pytest.fixture(autouse=True)
def in_the_users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(*words, **options):
    return list(load_scenarios(Matrix(scenarios=words, options=Options(**options))).values())


def notebook(*sources):
    cells = [{"cell_type": "code", "source": source} for source in sources]
    return json.dumps({"nbformat": 4, "cells": cells})


@pytest.mark.parametrize(
    ("name", "text", "kind"),
    [
        ("train.py", "", "script"),
        ("train", "#!/usr/bin/env python3", "script"),
        ("train.ipynb", notebook("python = 1"), "notebook"),
        ("test_ops.py", "def test_it(): pass", "pytest"),
        ("ops_test.py", "def test_it(): pass\nif __name__ == '__main__': tf.test.main()", "pytest"),
        ("test_model.py", "def test(model): pass\nif __name__ == '__main__': test(1)", "script"),
    ],
)
def test_a_file_is_recognised(here, name, text, kind):
    (scenario,) = load(here.write(name, text))
    assert scenario.kind == kind
    assert kind_of(scenario).name == kind
    assert scenario.entry == name


def test_a_users_file_hides_the_bundled_scenario_of_its_name(here):
    assert load("fit_hang")[0].bundled
    here.write("fit_hang", "#!/usr/bin/python")
    assert not load("fit_hang")[0].bundled


def test_a_command_names_each_scenario_as_the_user_would(here):
    here.write("lab/train.py", "")
    options = Options(project=str(here.path / "lab"), module="train")
    scenarios = load_scenarios(Matrix(scenarios=("train.py", "fit_hang"), options=options))
    words = [kind_of(scenario).target_words(scenario, options) for scenario in scenarios.values()]
    assert words == [["--project", "lab", "-m", "train"], ["--project", "lab", "train.py"], ["fit_hang"]]
    (loose,) = load("./lab/train.py")
    assert kind_of(loose).target_words(loose, Options()) == ["lab/train.py"]


def test_a_stored_scenario_of_an_unknown_kind_is_refused():
    with pytest.raises(UserError, match="unknown kind, 'abacus'"):
        kind_of(Scenario("a", "abacus", "a", "."))


def test_scripts_of_one_name_are_told_apart_and_one_script_is_one_scenario(here):
    here.write("a/train.py", "")
    here.write("b/train.py", "")
    scenarios = load("a/train.py", "b/train.py", "./a/train.py")
    assert [scenario.name for scenario in scenarios] == ["train", "b/train", "train"]


@pytest.mark.parametrize(
    ("word", "words"),
    [
        ("trian.py", "Did you mean train.py?"),
        ("fit_hnag", "Did you mean fit_hang?"),
        ("test_a.py::test_b", "-- -k test_b"),
        ("2.15", "Put commas"),
        ("notes/today.txt", "is not a Python script, a notebook"),
        ("notes", "is a folder without test files"),
    ],
)
def test_a_word_that_names_no_target(here, word, words):
    here.write("train.py", "")
    here.write("notes/today.txt", "")
    with pytest.raises(UserError) as refusal:
        load(word)
    assert words in str(refusal.value)


def test_sources_are_the_local_modules_that_are_imported_directly_or_not(here):
    here.write("train.py", "import numpy, lab.model")
    here.write("src/lab/__init__.py", "")
    here.write("src/lab/model.py", "from . import layers")
    here.write("src/lab/layers.py", "import old\nprint 'Python 2'")
    here.write("old.py", "")
    here.write("unused.py", "")
    (scenario,) = load("train.py")
    assert set(scenario.sources) == {
        "train.py",
        "old.py",
        *(f"src/lab/{n}.py" for n in ("__init__", "model", "layers")),
    }


def test_a_suite_has_its_tests_and_conftests_but_not_the_copies_of_earlier_runs(here):
    for name in ("conftest.py", "checks/test_a.py", "checks/tool.py", "checks/results/test_a.py"):
        here.write(name, "")
    (scenario,) = load("checks")
    assert set(scenario.sources) == {"conftest.py", "checks/test_a.py"}
    assert kind_of(scenario).has_tests


def test_a_module_must_be_in_the_folder_unless_something_is_installed():
    with pytest.raises(UserError, match="There is no module trainer"):
        load(module="trainer")
    assert load(module="trainer", requires=("trainer",))[0].sources == {}


def test_a_script_declares_its_needs_and_parameters(here):
    text = """
        # /// script
        # dependencies = ["six", "tensorflow<2"]
        # [tool.tfmatrix]
        # params = { batch = [16, 32] }
        # fail_on = ["leak"]
        # ///
    """
    (scenario,) = load(here.write("train.py", text))
    assert scenario.requires == ("six",)
    assert scenario.notes == ("tensorflow<2 gives way to the matrix's axes.",)
    assert scenario.params == {"batch": ("16", "32")}
    assert scenario.fail_on == ("leak",)


def test_a_notebook_needs_what_it_installs_and_what_colab_has(here):
    text = notebook(
        "%%writefile needs.txt\ntoml",
        "!pip install -q six > /dev/null && pip install -r needs.txt\n# !pip install unused",
        "import pandas",
        "%pip install -r absent.txt",
    )
    (scenario,) = load(here.write("train.ipynb", text))
    assert scenario.requires == ("ipython", "six", "toml", "pandas")
    assert scenario.notes[0].startswith("Cell 4: Cannot read")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1251"])
def test_source_is_read_in_its_own_encoding(tmp_path, encoding):
    text = "word = 'мир'\n"
    if encoding == "cp1251":
        text = f"# coding: {encoding}\n{text}"
    path = tmp_path / "a.py"
    path.write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert source_text(path) == text


@pytest.mark.parametrize("first_line", [b"# caf\xe9", b"\n\n# caf\xe9", b"# coding: abacus", b"# coding: hex"])
def test_source_that_does_not_decode_still_shows_its_imports(here, first_line):
    here.write("helper.py", "")
    (here.path / "a.py").write_bytes(first_line + b"\nimport helper\n")
    assert "helper.py" in load("a.py")[0].sources


def test_requirements_files_as_pip_reads_them(tmp_path):
    (tmp_path / "more.txt").write_text("pillow\n-r main.txt\n")
    (tmp_path / "limits.txt").write_text("pillow<10\nunused==1\n")
    lines = [
        "six==1.16.0 \\",
        "    --hash=sha256:00  # why",
        "-r more.txt",
        "--constraint=limits.txt",
        "-e .",
        "--extra-index-url https://me:pw@index.example/simple",
        "tensorflow_cpu>=2 ; sys_platform == 'linux'",
        "git+https://git.example/team/tool.git@v1#egg=tool",
    ]
    (tmp_path / "main.txt").write_bytes("\r\n".join(lines).encode("utf-16"))
    needs = Requirements()
    needs.add_file(tmp_path / "main.txt")
    assert needs.result() == ("six==1.16.0", "pillow<10", "tool @ git+https://git.example/team/tool.git@v1")
    assert len(needs.notes) == 3
    assert "pw" not in "".join(needs.notes)


def test_a_bad_requirement_gives_its_line_and_the_fix(tmp_path):
    (tmp_path / "bad.txt").write_text("six\nnumpy=1.2\n")
    with pytest.raises(UserError, match=r"bad.txt:2: .* Did you mean numpy==1.2\?"):
        Requirements().add_file(tmp_path / "bad.txt")


def start_under_the_probe(folder, python_words, entry):
    job = {
        "kind": "another",
        "python_words": python_words,
        "entry": entry,
        "args": ["--batch=2"],
        "work": str(folder),
        "out": str(folder),
        "backend": "",
        "stall": 60,
        "stack_signal": signal.SIGUSR2,
    }
    job |= dict.fromkeys(("serve", "linked", "watch", "gpu", "card", "compare", "steps", "for_seconds"))
    (folder / "job.json").write_text(json.dumps(job))
    variables = os.environ | {"TFMATRIX_JOB": str(folder / "job.json")}
    return subprocess.run([sys.executable, PROBE / "launch.py"], env=variables, capture_output=True, text=True)


SHOWS_ITS_ARGUMENTS = "import sys; print(__name__, sys.argv[1:]); sys.exit(3)"


@pytest.mark.parametrize("python_words", [[], ["-m", "tool", "go"], ["-c", SHOWS_ITS_ARGUMENTS]])
def test_a_kind_that_the_probe_does_not_know_starts_as_python_would_start_it(here, python_words):
    here.write("tool.py", SHOWS_ITS_ARGUMENTS)
    with zipfile.ZipFile("app.pyz", "w") as archive:
        archive.writestr("__main__.py", SHOWS_ITS_ARGUMENTS)
    plain = subprocess.run([sys.executable, *python_words, "app.pyz", "--batch=2"], capture_output=True, text=True)
    watched = start_under_the_probe(here.path, python_words, "app.pyz")
    assert watched.returncode == 3, watched.stderr
    assert watched.stdout == plain.stdout
