"""Whole triages from an empty cache, and their reports followed as a maintainer would."""

import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest

from support import SAMPLES, Folder

HANG_SECONDS = 40
STEPS = re.compile(r"# It (fails|passes) in a new environment of Python (\S+), with this as (\S+):\n# (.*)\n# (.*)\n")


@pytest.fixture
def cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("TFMATRIX_CACHE", str(folder))
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


def triage(here, script, *ends):
    shutil.copy(script, here.path)
    ran = here.run(script.name, *ends, "--device", "cpu", verb="triage", tf=None)
    print(ran.err, ran.json["text"], sep="\n")
    assert (ran.code, ran.json["bundle_check"]) == (0, "reproduced")
    return ran.json


def python_of(version, cache):
    """The maintainer needs a plain Python of that version, and any will do."""
    minor = ".".join(version.split(".")[:2])
    return next(path for path in cache.glob(f"*/**/bin/python{minor}") if not path.is_symlink())


def follow(issue, cache, folder):
    """What each end prints and returns, with nothing but the report's text and pip."""
    (code,) = re.findall(r"```python\n(.*?)```", issue, re.S)
    results = {}
    for end, version, name, install, command in STEPS.findall(code):
        home = folder / end
        subprocess.run(
            [sys.executable, "-m", "uv", "venv", "--seed", "-p", python_of(version, cache), home], check=True
        )
        (home / name).write_text(code)
        options = {"shell": True, "cwd": home, "env": os.environ | {"PATH": f"{home}/bin:/usr/bin:/bin"}, "text": True}
        subprocess.run(f"{install} --quiet", check=True, **options)
        results[end] = subprocess.run(f"timeout {HANG_SECONDS} env {command}", capture_output=True, **options)
        shutil.rmtree(home)
    return results


def rerun(bundle, folder):
    shutil.copy(bundle, folder)
    return Folder(folder).tfmatrix("rerun", "report.zip", "--backend", "local", "--json").cells


def test_a_hang_goes_from_an_empty_cache_to_a_report_that_reproduces(here, cache, tmp_path_factory):
    answer = triage(here, SAMPLES / "cases/nested_function_hang.py", "--bad", "2.5.3", "--python", "3.8", "--stall", 15)
    assert answer["kind"] == "hang"
    assert answer["text"].startswith("Fixed")
    assert "TensorFlow 2.6.0 mends it" in answer["text"]
    assert answer["report_to"].startswith("https://github.com/tensorflow/tensorflow")
    assert "hang" in [cell["kind"] for cell in rerun(answer["bundle"], tmp_path_factory.mktemp("rerun"))]

    issue = zipfile.ZipFile(answer["bundle"]).read("issue.md").decode()
    assert "GetNextInternal" in issue
    assert "tfmatrix_probe" not in issue
    results = follow(issue, cache, tmp_path_factory.mktemp("maintainer"))
    assert (results["fails"].returncode, results["passes"].returncode) == (124, 0)


def test_a_mismatch_goes_from_an_empty_cache_to_a_report_for_keras(here, cache, tmp_path_factory):
    answer = triage(here, SAMPLES / "differences/two_causes.py", "--good", "2.15.1", "--bad", "2.16.1")
    assert answer["kind"] == "mismatch"
    assert "TF_USE_LEGACY_KERAS" in answer["text"]
    assert answer["report_to"].startswith("https://github.com/keras-team/keras")
    assert "mismatch" in [cell["kind"] for cell in rerun(answer["bundle"], tmp_path_factory.mktemp("rerun"))]

    issue = zipfile.ZipFile(answer["bundle"]).read("issue.md").decode()
    assert "does not train" in issue
    assert "&#" not in issue
    results = follow(issue, cache, tmp_path_factory.mktemp("maintainer"))
    assert (results["fails"].returncode, results["passes"].returncode) == (0, 0)
    last_lines = [results[end].stdout.splitlines()[-1] for end in ("fails", "passes")]
    assert last_lines[0] != last_lines[1]
