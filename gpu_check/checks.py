"""Each check runs the packed tfmatrix as a user would, and says whether it gave the right verdict."""

import itertools
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

SECONDS_IN_ALL = 510
"""No run goes on past this, so that the record is whole within nine minutes."""
SECONDS_FOR_A_CELL = 90
STALL_SECONDS = 10


@dataclass(frozen=True)
class Result:
    name: str
    holds: bool
    seen: str


Finding = tuple[bool, str]


class Unfinished(Exception):
    pass


@dataclass
class Host:
    pack: Path
    runs: Path
    backends: list[str]
    card: str = ""
    uuid: str = ""
    driver: str = ""
    deadline: float = field(default_factory=lambda: time.monotonic() + SECONDS_IN_ALL)
    numbers: Iterator[int] = field(default_factory=lambda: itertools.count(1))

    def tfmatrix(self, *arguments: str) -> Any:
        runner = self.pack / "for_runner"
        variables = os.environ | {
            "PYTHONPATH": str(runner),
            "PATH": f"{runner / 'bin'}:{os.environ.get('PATH', os.defpath)}",
            "TFMATRIX_CACHE": str(self.pack / "cache"),
        }
        command = [sys.executable, "-S", "-m", "tfmatrix", *arguments, "--json"]
        seconds = self.deadline - time.monotonic()
        try:
            done = subprocess.run(command, env=variables, cwd=self.pack, capture_output=True, timeout=seconds)
        except subprocess.TimeoutExpired:
            raise Unfinished("The time for the whole check ran out.") from None
        if not done.stdout:
            raise Unfinished(done.stderr.decode(errors="replace")[-500:])
        return json.loads(done.stdout)

    def run(self, script: str, backend: str, *flags: str, devices: str = "gpu") -> dict[str, Any]:
        """The GPU cell. Its `folder` is made absolute."""
        out = self.runs / f"{next(self.numbers)}-{script}-{backend}"
        packages = ":".join(filter(None, (str(self.pack / "for_cells"), os.environ.get("PYTHONPATH"))))
        arguments = [f"scripts/{script}.py", "--interpreter", sys.executable, "--device", devices, "--gpus", self.uuid]
        arguments += ["--env", f"KERAS_BACKEND={backend}", "--env", f"PYTHONPATH={packages}"]
        arguments += ["--timeout", str(SECONDS_FOR_A_CELL), "--out", str(out), *flags]
        cell = next(each for each in self.tfmatrix("run", *arguments)["cells"] if each["axes"]["device"] == "gpu")
        return dict(cell, folder=out / cell["folder"])


def verdict(cell: dict[str, Any]) -> str:
    return str(cell["kind"] or cell["status"])


def said(cell: dict[str, Any]) -> str:
    return f"{verdict(cell)}: {cell['message'] or cell['basis']}"


def doctor(host: Host) -> Finding:
    report = host.tfmatrix("doctor")
    cards, host.driver = report["host"]["cards"], report["host"]["driver"]
    if not cards:
        return False, f"There is no usable card: {report['host']['no_gpu_because']}"
    host.card, host.uuid = cards[0]["model"], cards[0]["uuid"]
    problems = [each["message"] for each in report["findings"] if each["status"] == "problem"]
    return not problems, " ".join(problems) or f"It finds the {host.card}, of capability {cards[0]['capability']}."


def locks(host: Host) -> Finding:
    with ThreadPoolExecutor() as pool:
        cells = list(pool.map(lambda _: host.run("holds_the_card", host.backends[0]), range(2)))
    if not all("left" in cell["measures"] for cell in cells):
        return False, " ".join(map(said, cells))
    first, second = sorted((cell["measures"]["came"], cell["measures"]["left"]) for cell in cells)
    gap = second[0] - first[1]
    return gap >= 0, f"Of two runs started together, the second came {gap:.1f} s after the first left."


def telemetry(host: Host) -> Finding:
    cell = host.run("holds_the_card", host.backends[0])
    recorded = json.loads((cell["folder"] / "record.json").read_bytes()).get("telemetry") or {}
    readings = recorded.get("readings") or [{}]
    names = [name for name in ("utilisation", "memory", "temperature", "watts") if readings[-1].get(name) is not None]
    return len(readings) > 3 and "memory" in names, f"{len(readings)} readings, of {', '.join(names) or 'nothing'}."


def on_the_card(backend: str, host: Host) -> Finding:
    """Only the evidence is checked here. The comparison judges the numbers."""
    cell = host.run("trains", backend, "--allow", "nan,diverged,untrained")
    return verdict(cell) == "pass" and "its steps ran on the card" in cell["basis"], said(cell)


def without_a_kernel(script: str, backend: str, host: Host) -> Finding:
    """A script that failed before it did anything would have no kernel either."""
    cell = host.run(script, backend)
    return verdict(cell) == "gpu-unused" and "finished" in cell["measures"], said(cell)


def endless_kernel(host: Host) -> Finding:
    cell = host.run("endless_kernel", host.backends[0], "--stall", str(STALL_SECONDS))
    return verdict(cell) == "hang" and "waiting for the card" in cell["message"], said(cell)


def out_of_memory(backend: str, host: Host) -> Finding:
    cell = host.run("fills_the_card", backend)
    return verdict(cell) == "oom", said(cell)


def comparison(backend: str, host: Host) -> Finding:
    cell = host.run("convolves", backend, "--compare", devices="cpu,gpu")
    was_compared = any(note.startswith("The tolerance") for note in cell["notes"])
    return verdict(cell) == "pass" and was_compared, " ".join((said(cell), *cell["notes"]))


def _all(host: Host) -> Iterator[tuple[str, Callable[[Host], Finding]]]:
    yield "doctor", doctor
    if not host.card:
        return
    yield "Card locks", locks
    yield "Telemetry", telemetry
    for backend in host.backends:
        yield f"Training on the card passes ({backend})", partial(on_the_card, backend)
        yield f"Work on the CPU does not ({backend})", partial(without_a_kernel, "stays_on_the_cpu", backend)
        yield f"A copy does not ({backend})", partial(without_a_kernel, "only_copies", backend)
        yield f"The card agrees with the CPU ({backend})", partial(comparison, backend)
        yield f"A full card is oom ({backend})", partial(out_of_memory, backend)
    yield "An endless kernel is a hang", endless_kernel  # last, in case the card does not recover


def run_all(host: Host) -> Iterator[Result]:
    for name, check in _all(host):
        try:
            yield Result(name, *check(host))
        except Unfinished as reason:
            yield Result(name, False, str(reason))
