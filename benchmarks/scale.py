"""The runner's own costs: starting, a run of 10,000 cells, and a history of 365 nights. No cell really runs.

Each figure is the quickest of its rounds, and each size is measured in a process of its own.
"""

import dataclasses
import datetime
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from tfmatrix.model.attempt import Attempt, Outcome
from tfmatrix.model.grid import Result
from tfmatrix.model.news import Night
from tfmatrix.report.files import write_run_reports
from tfmatrix.runtime.context import Context
from tfmatrix.sources.index import Index
from tfmatrix.store.run import Run
from tfmatrix.workflows.nightly import changes
from tfmatrix.workflows.nightly.history import History
from tfmatrix.workflows.nightly.page import render_index
from tfmatrix.workflows.overrides import Overrides
from tfmatrix.workflows.request import Request, open_request

CELLS_A_NIGHT = 200


def cells(count: int, folder: Path, durable: bool = False) -> float:
    """Plan, store an attempt of each cell, and write every report. One cell in ten fails, by a pattern."""
    axes = {
        "tensorflow": "2.6..2.15",
        "device": "cpu",
        "env.A": list(range(10)),
        "param.batch": list(range(1, count // 100 + 1)),
    }
    began = time.perf_counter()
    run = Run(folder, durable)
    with open_request(Request(["fit_hang"], Overrides(axes=axes))) as workload:
        plan = workload.plan(Index(Context()))
    run.save_plan(plan)
    curve = tuple((float(step), 1 / step) for step in range(1, 41))
    for cell in plan.cells:
        fails = cell.axes["env.A"] < "5" and cell.axes["tensorflow"].startswith(("2.14", "2.15"))
        outcome = Outcome("fail", "hang", "No progress.", "hang") if fails else Outcome("pass")
        (run.begin_attempt(cell.id, 1) / "output.log").write_text("a line of output\n" * 100)
        run.save_attempt(Attempt(cell.id, 1, outcome, ending="exit", seconds=1, curves={"loss": curve}))
    assert len(write_run_reports(run).cells) == count
    return time.perf_counter() - began


def durable_cells(count: int, folder: Path) -> float:
    """A real run also waits for the disk after each attempt. That depends on the disk, so it is timed apart."""
    return cells(count, folder, durable=True)


def nights(count: int, folder: Path) -> float:
    """Load a history, hold a new night against it, and render its page. One verdict in twenty is a failure."""
    history, chance = History(folder), random.Random(0)
    for number in range(count):
        day = datetime.date(2026, 1, 1) + datetime.timedelta(number)
        results = [
            Result(f"{n}-{day}", f"scenario{n}", {"tensorflow": f"2.23.0.dev{day:%Y%m%d}", "device": "cpu"}, "pass")
            for n in range(CELLS_A_NIGHT)
        ]
        results = [
            dataclasses.replace(r, seconds=chance.uniform(1, 9), follows={"tensorflow": "nightly"}) for r in results
        ]
        results = [dataclasses.replace(r, status="fail", kind="hang") if chance.random() < 0.05 else r for r in results]
        entries = (changes.entry_of(r, past := changes.Past(r.scenario), changes.news_of(r, past)) for r in results)
        history.save(Night("lab", "host", f"{day}T03:00:00", str(day), tuple(entries)))
    began = time.perf_counter()
    loaded = history.nights(sys.exit)
    pasts, _ = changes.pasts_of(results, loaded, is_whole=True)
    assert len(pasts[0].nights) == count
    changes.runs_needed(loaded)
    assert render_index(history, loaded).count("<polyline") == CELLS_A_NIGHT
    return time.perf_counter() - began


def measured(work: str, count: int) -> tuple[float, float]:
    """Seconds and megabytes."""
    rounds = [json.loads(subprocess.check_output([sys.executable, __file__, work, str(count)])) for _ in range(3)]
    return min(seconds for seconds, _ in rounds), max(megabytes for _, megabytes in rounds)


def start(*command: str | Path) -> float:
    began = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began


def main() -> int:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    tfmatrix = Path(sys.executable).with_name("tfmatrix")
    rounds = [(start(sys.executable, "-c", "pass"), start(tfmatrix, "--help")) for _ in range(30)]
    bare, helping = (min(side) for side in zip(*rounds, strict=True))
    (small, _), (large, memory) = measured("cells", 1000), measured("cells", 10_000)
    (short, _), (year, _) = measured("nights", 73), measured("nights", 365)
    durable, _ = measured("durable_cells", 1000)
    rows = [
        (f"`tfmatrix --help`, {helping * 1000:.0f} ms / `python -c pass`, {bare * 1000:.0f} ms", helping / bare, 10),
        (f"10,000 cells, {large:.2f} s / 1,000 cells, {small:.2f} s", large / small, 12),
        ("Memory for 10,000 cells, MB", memory, 500),
        (f"365 nights of {CELLS_A_NIGHT} cells, {year:.2f} s / 73 nights, {short:.2f} s", year / short, 6),
    ]
    print("| Measure | Figure | At most |\n|---|---|---|")
    for name, figure, bound in rows:
        print(f"| {name} | {figure:.1f} | {bound} |")
    seconds_an_attempt = (durable - small) / 1000
    print(f"\nForcing an attempt to disk adds {seconds_an_attempt * 1000:.1f} ms.")
    return int(any(figure > bound for _, figure, bound in rows))


if __name__ == "__main__":
    if len(sys.argv) == 1:
        sys.exit(main())
    with tempfile.TemporaryDirectory() as name:
        works: dict[str, Callable[[int, Path], float]] = {
            "cells": cells,
            "durable_cells": durable_cells,
            "nights": nights,
        }
        seconds = works[sys.argv[1]](int(sys.argv[2]), Path(name))
    print(json.dumps([seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024]))
