"""Running the real command line, as a user would."""

import json
import os
import re
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).resolve().parent.parent
SAMPLES = ROOT / "tests/samples"
COMMAND = [sys.executable, "-m", "tfmatrix"]
OLD, KERAS_2, NEWEST = "1.14.0", "2.15.1", "2.22.1"
NO_NETWORK = dict.fromkeys(("https_proxy", "HTTPS_PROXY"), "http://127.0.0.1:9")

PASCAL, TURING, HOPPER = ("GeForce GTX 1080 Ti", 61), ("GeForce RTX 2080 Ti", 75), ("H100", 90)
BUSY = """
    import ctypes
    ctypes.CDLL("libcuda.so.1").cuLaunchKernel(None)
"""
"""Launches a kernel on the stand-in for the driver, which the `host` fixture provides."""


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)

    @property
    def cells(self):
        return self.json["cells"]

    @property
    def cell(self):
        (only,) = self.cells
        return only

    @property
    def verdicts(self):
        return {cell["scenario"]: verdict(cell) for cell in self.cells}

    def of(self, scenario):
        (only,) = (cell for cell in self.cells if cell["scenario"] == scenario)
        return only


def verdict(cell):
    """`pass`, a failure's kind, or the status and the kind."""
    return cell["kind"] if cell["status"] == "fail" else " ".join(filter(None, (cell["status"], cell["kind"])))


def tfmatrix(*arguments, cwd, env=None, stdin="", command=COMMAND):
    done = subprocess.run(
        [*command, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | (env or {}),
        input=stdin,
        capture_output=True,
        text=True,
    )
    assert "Traceback (most recent call last)" not in done.stderr or arguments[0] == "shell", done.stderr
    assert "tfmatrix itself crashed" not in done.stderr, done.stderr
    return Ran(done.returncode, done.stdout, done.stderr)


class Folder:
    """A user's working folder."""

    def __init__(self, path):
        self.path = path
        self.runs = 0
        self.command = COMMAND

    def write(self, name, text):
        target = self.path / name
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return name

    def scripts(self, **texts):
        return [self.write(f"{name}.py", text) for name, text in texts.items()]

    def tfmatrix(self, *arguments, **options):
        return tfmatrix(*arguments, cwd=self.path, **{"command": self.command} | options)

    def start(self, *arguments, env=None):
        options = {"cwd": self.path, "env": os.environ | (env or {}), "text": True}
        with (self.path / "stderr.txt").open("a") as errors:
            return subprocess.Popen(
                [*self.command, *map(str, arguments)], stdout=subprocess.PIPE, stderr=errors, **options
            )

    @property
    def out(self):
        """The folder of the latest run."""
        return self.path / f"run-{self.runs}"

    def run(self, *arguments, tf=KERAS_2, backend="local", verb="run", **options):
        self.runs += 1
        flags = [*(["--tf", tf] if tf else []), "--backend", backend, "--json", "--out", self.out]
        return self.tfmatrix(verb, *flags, *arguments, **options)

    def log(self, cell, name="output.log"):
        return (self.out / cell["folder"] / name).read_text(errors="replace")


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() if path.is_file() else None for path in folder.rglob("*")}


def wait_until(condition, seconds=600):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def finish(process):
    out, _ = process.communicate()
    return Ran(process.returncode, out, "")


def essence(cells):
    """What must be the same however a matrix was run."""
    keys = ("id", "scenario", "axes", "status", "kind", "signature", "attempts", "failures", "known")
    return [{key: cell[key] for key in keys} for cell in cells]


def processes_in(folder):
    """Those that work in the folder, or name it in their command or their variables."""
    found = []
    for process in psutil.process_iter(["cmdline", "cwd", "environ", "status"]):
        facts = process.info
        words = [facts["cwd"] or "", *(facts["cmdline"] or ()), (facts["environ"] or {}).get("TFMATRIX_JOB", "")]
        if facts["status"] != "zombie" and any(str(folder) in word for word in words):
            found.append(process)
    return found


def code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def lacking(reason):
    (pytest.fail if os.environ.get("TFMATRIX_TEST_REQUIRE_ALL") else pytest.skip)(reason)


def remove_chain(engine, run):
    """Remove the images of a run's one environment, from the top down."""
    (dockerfile,) = run.glob("environments/*/Dockerfile")
    for name in reversed(re.findall(r"^# (tfmatrix\S*:\S+)$", dockerfile.read_text(), re.M)):
        engine.api.remove_image(name)
