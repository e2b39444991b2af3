"""Made-up results and runs, for the tests of reports and bundles."""

import dataclasses
import itertools

from tfmatrix.model.attempt import Attempt, Outcome
from tfmatrix.model.grid import Grid, Result
from tfmatrix.model.lock import Archive, Lock
from tfmatrix.model.matrix import Matrix, Options
from tfmatrix.model.plan import Cell, EnvironmentSpec, Host, Plan
from tfmatrix.model.scenario import Scenario
from tfmatrix.store import formats
from tfmatrix.store.run import Run
from tfmatrix.util.files import sha256_of, write_atomic

NASTY = "<img src=x onerror=alert(1)></script> | `a` ``` **b** [c](http://d) @you #1 \x1b[31m\x00\x08 & \"'"
VISIBLE = "<img src=x onerror=alert(1)></script> | `a` ``` **b** [c](http://d)"
"""The part of NASTY that every report must show as it is."""


def result(scenario, axes, kind, **more):
    """A failure of this kind, or a pass if there is none."""
    name = "-".join([scenario, *axes.values()])
    status = "fail" if kind else "pass"
    return Result(name, scenario, axes, status, "docker", kind, attempts=1, **more)


def results(scenario, axes, fails, kind="hang", **more):
    """A result for each combination of the axes. `fails` says of a cell's axes whether it fails."""
    found = []
    for values in itertools.product(*axes.values()):
        cell = dict(zip(axes, values, strict=True))
        found.append(result(scenario, cell, kind if fails(cell) else None, **more))
    return found


def grid(cells, host="lab", **more):
    return Grid(name="stored", hosts=(Host(host),), cells=tuple(cells), **more)


def store(folder, cells, host="lab"):
    """A run's folder that holds only its grid."""
    formats.GRID.write(folder / "grid.json", grid(cells, host))
    return folder


def store_nasty(folder):
    """Six cells, with markup and control characters wherever a script can put text."""
    axes = {"tensorflow": ["2.15.1", "2.16.1"], "env.A": [NASTY, "plain"]}
    cells = results(NASTY, axes, lambda cell: cell["env.A"] == NASTY, message=NASTY, notes=(NASTY,), folder="cells/a/1")
    known = result("other", {"tensorflow": "2.15.1"}, "nan", known=True)
    broken = dataclasses.replace(result("other", {"tensorflow": "2.16.1"}, "build"), status="error")
    write_atomic(folder / "cells/a/1/output.log", f"first line\n```\n{NASTY}\nthe last line")
    return store(folder, [*cells, known, broken])


def five_thousand():
    """Of these cells 80 hang, in the last 20 of 500 rows."""
    axes = {
        "tensorflow": [f"2.{minor}.0" for minor in range(10)],
        "param.a": [str(number) for number in range(25)],
        "param.b": [str(number) for number in range(20)],
    }
    return results("wide é", axes, lambda cell: cell["param.a"] == "24" and cell["tensorflow"] > "2.6")


def archive(name, version, ending="-py3-none-any.whl"):
    filename = f"{name}-{version}{ending}"
    return Archive(name, version, filename, f"https://files.pythonhosted.org/packages/a/b/c/{filename}", "0" * 64)


def lock(*packages):
    return Lock("2.15.1", "tensorflow", "3.11", "2024-03-08", (), packages)


def recorded_run(folder, script="print('hello')\n", entry="fit.py", kind="script", axes=None, **options):
    """A run with its plan, script, locks and records. Its cell `old` passes with h5py 2.10.0, and `new` hangs with 3.1.0."""
    run = Run(folder, durable=False)
    scenario = Scenario("fit", kind, entry, "/home/someone/work")
    path = run.script_folder(scenario) / entry
    write_atomic(path, script)
    scenario = dataclasses.replace(scenario, sources={entry: sha256_of(path)})

    outcomes = {"old": Outcome("pass"), "new": Outcome("fail", "hang", "It stopped.", "hang", step=2)}
    cells = []
    for name, h5py in {"old": "2.10.0", "new": "3.1.0"}.items():
        cell_axes = {"tensorflow": "2.15.1", "device": "cpu", "h5py": h5py} | (axes or {})
        cells.append(Cell(name, "fit", cell_axes, environment=name))
        run.save_lock(name, lock(archive("h5py", h5py)))
        run.save_attempt(Attempt(name, 1, outcomes[name], ending="exit", curves={"loss": ((1, 0.123456),)}))

    environments = {name: EnvironmentSpec("2.15.1") for name in outcomes}
    matrix = Matrix(options=Options(**options))
    run.save_plan(Plan(matrix, {"fit": scenario}, environments, tuple(cells), Host("bench7.example"), backend="local"))
    return run
