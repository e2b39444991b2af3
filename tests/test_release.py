"""What the first release stored, today's code opens or resumes whole. The release is installed from git and really run."""

import json
import os
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support import NO_NETWORK, OLD, ROOT, SAMPLES, Folder, contents, finish, verdict, wait_until

RELEASE = "149ab8d"
SNAPSHOTS = SAMPLES / f"released-{RELEASE}"

LAB = f"""
    scenarios = ["trains.py", "raises.py"]
    backend = "local"
    data = ["state:rw"]
    [axes]
    tensorflow = "{OLD}"
    device = "cpu"
    env.MODE = ["a", "b"]
    [[known]]
    scenario = "raises"
    "env.MODE" = "b"
    reason = "reported upstream"
"""
TRAINS = """
    import tempfile, tfmatrix_probe
    tempfile.mkstemp(dir="state", prefix="trains")
    for loss in (3, 2, 1):
        tfmatrix_probe.step(loss)
"""
RAISES = "raise KeyError('gone')"
WAITS = """
    import os, tempfile, time, tfmatrix_probe
    tempfile.mkstemp(dir="state", prefix="waits")
    while not os.path.exists("state/go"):
        tfmatrix_probe.step(1)
        time.sleep(0.1)
"""
NEEDS_OLD_SIX = """
    import six, tempfile
    tempfile.mkstemp(dir="state", prefix="six")
    assert six.__version__.startswith("1.12")
"""
LOCAL = ["--tf", OLD, "--device", "cpu", "--backend", "local", "--data", "state:rw"]
INTERRUPTED = ["run", "trains.py", "waits.py", *LOCAL, "--jobs", "1", "--out", "interrupted", "--json"]
BISECT = ["bisect", "old_six.py", "--good", "six=1.12", "--bad", "six=1.13", *LOCAL, "--out", "bisection", "--json"]
NIGHTLY = ["nightly", "lab.toml", "--out", "history", "--json"]


def install_release(folder):
    """Returns the Python of an environment that holds the release, with the dependencies that it locked."""
    archived = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archived.returncode:
        pytest.skip(f"This copy of the repository lacks the commit {RELEASE}.")
    subprocess.run(["tar", "-x", "-C", folder], input=archived.stdout, check=True)
    uv = Path(sys.executable).with_name("uv")
    variables = os.environ | {"UV_SYSTEM_CERTS": "1", "UV_PROJECT_ENVIRONMENT": str(folder / ".venv")}
    sync = [uv, "sync", "--quiet", "--frozen", "--compile-bytecode", "--python", sys.executable]
    subprocess.run(sync, cwd=folder, env=variables, check=True)
    return folder / ".venv/bin/python"


class Lab(Folder):
    """A folder and a cache that only the release has written to, until the tests begin."""

    def __init__(self, path, cache, python):
        super().__init__(path)
        self.cache = cache
        self.python = python
        self.variables = {"TFMATRIX_CACHE": str(cache)}
        self.answers = {}

    def released(self, *arguments):
        return self.tfmatrix(*arguments, env=self.variables, command=[self.python, "-m", "tfmatrix"])

    def today(self, *arguments):
        """Fails if the command locks, fetches or builds anything."""
        before = self.built()
        ran = self.tfmatrix(*arguments, env=self.variables)
        assert self.built() == before
        return ran

    def built(self):
        patterns = ("locks/*.json", "files/*/*", "prefixes/*/ready", "environments/*/ready.json")
        paths = [path for pattern in patterns for path in self.cache.glob(pattern)]
        return {path: path.stat().st_ino for path in paths}

    def times_run(self, script):
        return len(list(self.path.glob(f"state/{script}*")))

    def interrupt_a_run(self):
        command = [self.python, "-m", "tfmatrix", *INTERRUPTED]
        runner = subprocess.Popen(command, cwd=self.path, env=os.environ | self.variables, stdout=subprocess.PIPE)
        wait_until(lambda: self.times_run("waits") or runner.poll() is not None)
        runner.send_signal(signal.SIGINT)
        assert finish(runner).code == 130


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    python = install_release(tmp_path_factory.mktemp("release"))
    lab = Lab(tmp_path_factory.mktemp("lab"), tmp_path_factory.mktemp("cache"), python)
    lab.scripts(trains=TRAINS, raises=RAISES, waits=WAITS, old_six=NEEDS_OLD_SIX)
    lab.write("lab.toml", LAB)
    (lab.path / "state").mkdir()
    lab.answers = answers_of(lab.released, "run", "report.zip")
    lab.answers["bisect"] = lab.released(*BISECT).json
    lab.answers["nightly"] = lab.released(*NIGHTLY).json
    lab.interrupt_a_run()
    yield lab
    shutil.rmtree(lab.cache)


def answers_of(tfmatrix, run, bundle):
    """What the commands print with `--json`. They leave the folder `run` and the file `bundle`."""
    commands = {
        "plan": ["lab.toml"],
        "build": ["lab.toml"],
        "run": ["lab.toml", "--out", run],
        "report": [run, "--out", f"{run}-report"],
        "bundle": [run, "--out", bundle],
        "rerun": [bundle, "--failed", "--backend", "local", "--data", "state:rw", "--out", f"{run}-again"],
        "diff": [run, f"{run}-again"],
        "doctor": [],
        "gc": ["--dry-run"],
    }
    return {name: tfmatrix(name, *arguments, "--json").json for name, arguments in commands.items()}


def key_paths(value, path):
    if isinstance(value, list):
        for each in value:
            yield from key_paths(each, f"{path}[]")
    elif isinstance(value, dict):
        for key, each in value.items():
            yield f"{path}.{key}"
            yield from key_paths(each, f"{path}.{key}")


def json_keys(answers):
    return {path for command, answer in answers.items() for path in key_paths(answer, f"{command} ")}


def as_released(today, released):
    """Today's JSON without the keys that were added since, which may be held against the release's."""
    if isinstance(released, dict) and isinstance(today, dict):
        return {key: as_released(today[key], released[key]) for key in released if key in today}
    if isinstance(released, list) and isinstance(today, list) and len(today) == len(released):
        return list(map(as_released, today, released))
    return today


def assert_whole(today, released):
    assert as_released(today, released) == released


def test_the_snapshots_are_the_releases_own(lab):
    surface = subprocess.check_output([lab.python, ROOT / "tests/surface.py"], text=True)
    assert surface == (SNAPSHOTS / "surface.txt").read_text()
    keys = (SNAPSHOTS / "json-keys.txt").read_text().splitlines()
    assert set(keys) <= json_keys(lab.answers)  # A host with a GPU prints more.


def test_every_released_json_key_is_still_printed(lab):
    answers = answers_of(lab.today, "todays-run", "todays-report.zip")
    answers["bisect"] = lab.today(*BISECT, "--out", "todays-bisection").json
    answers["nightly"] = lab.today(*NIGHTLY, "--out", "todays-history").json
    released = (SNAPSHOTS / "json-keys.txt").read_text().splitlines()
    lost = set(released) - json_keys(answers)
    assert sorted(lost) == []


def test_the_releases_cache_is_used_as_it_is(lab):
    kinds_built = {path.relative_to(lab.cache).parts[0] for path in lab.built()}
    assert kinds_built == {"locks", "files", "prefixes", "environments"}
    built = lab.today("build", "lab.toml", "--json").json
    (environment,) = built["environments"]
    assert environment["location"] == lab.answers["build"]["environments"][0]["location"]


@pytest.mark.builds_images
def test_the_releases_image_still_runs_and_todays_is_made_from_its_downloads(lab, engine):
    """This uses the cache of the other tests."""
    build = ["build", "trains.py", "--tf", OLD, "--device", "cpu", "--backend", "docker", "--json"]
    (released,) = lab.tfmatrix(*build, command=[lab.python, "-m", "tfmatrix"]).json["environments"]
    assert lab.tfmatrix(*build, env=NO_NETWORK).code == 0
    ran = lab.tfmatrix("run", "trains.py", "--image", released["location"], "--device", "cpu", "--json")
    assert ran.cell["status"] == "pass"
    engine.api.remove_image(released["location"])


def test_a_run_opens_whole_and_is_left_as_it_was(lab):
    before = contents(lab.path / "run")
    reported = lab.today("report", "run", "--out", "rendered", "--json")
    assert [verdict(cell) for cell in reported.cells] == ["pass", "pass", "exception", "exception"]
    assert_whole(reported.json, lab.answers["report"])
    assert contents(lab.path / "run") == before


def test_a_run_without_observations_keeps_its_verdicts_when_judged_again(lab):
    again = lab.today("report", "run", "--rejudge", "--out", "rejudged", "--json")
    assert_whole(again.json, lab.answers["report"])
    assert "The stored verdict stands for 4 attempts" in again.err


def test_an_interrupted_run_resumes_and_repeats_nothing(lab):
    finished_runs = lab.times_run("trains")
    lab.write("state/go", "")
    resumed = lab.today(*INTERRUPTED, "--resume")
    assert resumed.verdicts == {"trains": "pass", "waits": "pass"}
    assert lab.times_run("trains") == finished_runs
    assert lab.times_run("waits") == 2


def test_a_bisection_resumes_to_its_answer_without_an_attempt(lab):
    attempts = lab.times_run("six")
    resumed = lab.today(*BISECT, "--resume").json
    assert resumed["bad"] == "1.13.0"
    # The command is now built from the stored plan, so it spells the same request in other words.
    released = dict(lab.answers["bisect"])
    released["text"] = released["text"].replace(released["command"], resumed["command"])
    released["command"] = resumed["command"]
    assert_whole(resumed, released)
    assert "--good six=" in resumed["command"]
    assert lab.times_run("six") == attempts


def test_a_bundle_opens_whole_and_runs_again(lab):
    with zipfile.ZipFile(lab.path / "report.zip") as bundle:
        (grid,) = (name for name in bundle.namelist() if Path(name).name == "grid.json")
        stored = json.loads(bundle.read(grid))
    lab.today("report", "report.zip", "--out", "from-bundle")
    rendered = json.loads((lab.path / "from-bundle/grid.json").read_text())
    assert_whole(rendered, stored)

    again = lab.today("rerun", "report.zip", "--backend", "local", "--data", "state:rw", "--out", "rerun", "--json")
    assert [verdict(cell) for cell in again.cells] == [verdict(cell) for cell in stored["cells"]]


def test_a_history_goes_on_from_its_last_night(lab):
    first_night = {cell["id"]: cell["news"] for cell in lab.answers["nightly"]["cells"]}
    assert any(news["change"] == "new_failure" for news in first_night.values())

    second_night = {cell["id"]: cell["news"] for cell in lab.today(*NIGHTLY).cells}
    assert second_night.keys() == first_night.keys()
    assert {news["change"] for news in second_night.values()} == {"passing", "still_failing"}
    assert not any(news["is_new"] for news in second_night.values())
    assert len(list(lab.path.glob("history/nights/*/*.json"))) == 2
