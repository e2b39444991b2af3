"""Made-up results, for the tests of reports."""

import itertools

from tfmatrix.model.grid import Grid, Result
from tfmatrix.model.plan import Host
from tfmatrix.util.files import write_json


def results(scenario, axes, fails, kind="hang", **more):
    combinations = (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))
    return [result(scenario, each, kind if fails(each) else None, **more) for each in combinations]


def result(scenario, axes, kind, **more):
    name = "-".join([scenario, *axes.values()])
    return Result(name, scenario, axes, "fail" if kind else "pass", "docker", kind, attempts=1, **more)


def store(folder, cells, host="lab"):
    write_json(folder / "grid.json", Grid(name="stored", hosts=(Host(host),), cells=tuple(cells)))
    return folder
