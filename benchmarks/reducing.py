"""`reduce`, beside pysource-minimize by itself on fresh processes.

Both keep a candidate that gives the script's error at the bad end and passes at the good one. Neither runs a candidate
twice. Both results are formatted alike, and their lines of code are counted.
"""

import functools
import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from pysource_minimize import minimize

from tfmatrix.shrinking.formatting import formatted

SCRIPT = Path(__file__).with_name("saved_and_loaded.py")
GOOD = "2.15.1"
BAD = "2.18.1"
ERROR = "Could not locate function 'mse'"
TFMATRIX = [sys.executable, "-m", "tfmatrix"]
ON_THIS_HOST = ["--device", "cpu", "--backend", "local"]
LEAST_SPEEDUP = 4


@dataclass(frozen=True)
class Reduced:
    source: str
    candidates: int
    seconds: float

    @property
    def lines(self) -> int:
        lines = formatted(self.source, comment="").splitlines()
        return sum(1 for line in lines if line and not line.startswith("#"))


def python_with(tensorflow: str) -> str:
    command = [*TFMATRIX, "build", "--tf", tensorflow, *ON_THIS_HOST, "--json"]
    (environment,) = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["environments"]
    return f"{environment['location']}/bin/python"


def run_fresh(python: str, source: str) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "candidate.py").write_text(source)
        return subprocess.run([python, "candidate.py"], cwd=folder, capture_output=True, text=True)


def by_the_library(good: str, bad: str) -> Reduced:
    @functools.cache
    def holds(source: str) -> bool:
        return ERROR in run_fresh(bad, source).stderr and run_fresh(good, source).returncode == 0

    began = time.perf_counter()
    source = minimize(SCRIPT.read_text(), holds, retries=0)
    return Reduced(source, holds.cache_info().misses, time.perf_counter() - began)


def by_tfmatrix() -> Reduced:
    with tempfile.TemporaryDirectory() as folder:
        command = [*TFMATRIX, "reduce", str(SCRIPT), "--good", GOOD, "--bad", BAD, *ON_THIS_HOST, "--json"]
        began = time.perf_counter()
        done = subprocess.run([*command, "--to", "repro.py"], cwd=folder, stdout=subprocess.PIPE, check=True)
        seconds = time.perf_counter() - began
        return Reduced(Path(folder, "repro.py").read_text(), json.loads(done.stdout)["checks"], seconds)


def main() -> int:
    good = python_with(GOOD)
    bad = python_with(BAD)
    for python in (good, bad):
        run_fresh(python, SCRIPT.read_text())  # This brings the environment into the page cache.
    ours = by_tfmatrix()
    theirs = by_the_library(good, bad)
    for name, result in (("tfmatrix reduce", ours), ("pysource-minimize", theirs)):
        print(f"{name}: {result.lines} lines after {result.candidates} candidates, in {result.seconds:.0f} s")
        print(result.source)
    speedup = theirs.seconds / ours.seconds
    print(f"reduce is {speedup:.1f} times as fast.")
    return int(speedup < LEAST_SPEEDUP or ours.lines > theirs.lines)


if __name__ == "__main__":
    sys.exit(main())
