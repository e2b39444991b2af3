"""The commands that reports suggest ask for what the stored run asked for."""

import dataclasses
import shlex

import pytest

import grids
from grids import result
from tfmatrix.cli.commands import cli
from tfmatrix.cli.parameters import take_request
from tfmatrix.model.bisection import Bisection, Question
from tfmatrix.model.matrix import Matrix, Options
from tfmatrix.model.plan import Cell, Plan
from tfmatrix.model.scenario import Scenario
from tfmatrix.report.commands import NAMED_WITH_THE_TARGET, OF_ONE_GRID, Commands, StoredRequests
from tfmatrix.report.explain import explain
from tfmatrix.report.files import explained, grid_of, preface_of
from tfmatrix.workflows.overrides import overridden


def plan_behind(cells, matrix=None, **more):
    planned = tuple(Cell(cell.id, "fit", cell.axes) for cell in cells)
    return Plan(matrix or Matrix(), {"fit": Scenario("fit", "script", "fit.py", ".")}, {}, planned, **more)


def explanation(cells, **options):
    pythons = options.pop("pythons", {})
    cells = [dataclasses.replace(cell, cell=cell.id) for cell in cells]
    plan = plan_behind(cells, Matrix(options=Options(**options)), pythons=pythons)
    (only,) = explain(cells, StoredRequests({"": plan}))
    return only


def options_in(command):
    """What the command line makes of a printed command."""
    _, verb, *words = shlex.split(command)
    context = cli.get_command(None, verb).make_context(verb, words)
    return overridden(Matrix(), take_request(context.params).overrides).options


def test_every_option_comes_back_from_the_printed_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "needs.txt").touch()
    options = Options(
        backend="local",
        base_image="debian:12",
        jobs=3,
        warm=False,
        repeat=2,
        timeout=12.5,
        stall=7,
        memory="2G",
        args=("--", "a b", "--tf"),
        requires=("pandas<2,>=1",),
        watch=False,
        loss="--",
        fail_on=("leak", "slow"),
        allow=("nan",),
        slow_ratio=1.5,
        fail_if=("it's, $(broken)", "-x"),
        compare=True,
        seed=0,
        rtol=1e-7,
        atol=0,
        requirements=(str(tmp_path / "needs.txt"),),
        strict_requirements=True,
        setup="make && echo 'done'",
        system_packages=("g++", "make"),
        steps=5,
        for_seconds=3,
        data=(f"{tmp_path}:data:rw",),
        network=False,
        keep=True,
        gpus=("0", "1"),
        cuda_from="nvidia/cuda:9.0",
    )
    at_default = {field.name for field in dataclasses.fields(Options) if getattr(options, field.name) == field.default}
    assert at_default <= {*NAMED_WITH_THE_TARGET, *OF_ONE_GRID}, "Give the new option a value in this test."

    commands = Commands(plan_behind([], Matrix(options=options)), "fit")
    assert options_in(commands.run({"tensorflow": ["2.15.1"]})) == options
    assert options_in(commands.bisect(Question({"tensorflow": "2.8.4"}, {"tensorflow": "2.9.0"}))) == options


@pytest.mark.parametrize(
    ("run_options", "target"),
    [
        ({}, "home/someone/work/fit.py"),
        ({"kind": "module", "entry": "lab.fit"}, "-m lab.fit"),
        ({"project": "/home/someone/work", "args": ("a b",)}, "--project home/someone/work fit.py -- 'a b'"),
    ],
)
def test_a_command_names_a_target_from_the_working_folder(tmp_path, monkeypatch, run_options, target):
    run = grids.recorded_run(tmp_path, **run_options)
    monkeypatch.chdir("/")
    assert Commands(run.plan(), "fit").run({}) == f"tfmatrix run {target}"


def test_a_run_that_came_from_a_bundle_names_the_bundle():
    plan = plan_behind([], Matrix(untrusted=True, bundle="/reports/a.zip", options=Options(backend="local")))
    assert Commands(plan, "fit").run({}) == "tfmatrix run /reports/a.zip --backend local"


def test_the_separating_command_crosses_the_nearest_pair_and_keeps_the_scripts_arguments_last():
    cells = [
        result("fit", {"tensorflow": "2.9.0", "numpy": "1.22"}, None),
        result("fit", {"tensorflow": "2.10.0", "numpy": "1.23"}, None),
        result("fit", {"tensorflow": "2.11.0", "numpy": "1.24"}, "nan"),
        result("fit", {"tensorflow": "2.12.0", "numpy": "1.25"}, "nan"),
    ]
    found = explanation(cells, args=("--fast",), steps=9)
    assert found.confounded == (("tensorflow", "numpy"),)
    assert found.separate == "tfmatrix run fit.py --tf 2.10.0,2.11.0 --with numpy=1.23,1.24 --steps 9 -- --fast"


def test_a_python_that_the_user_named_stays():
    cells = [
        result("fit", {"tensorflow": "2.10.0", "python": "3.9", "numpy": "1.23"}, None),
        result("fit", {"tensorflow": "2.11.0", "python": "3.9", "numpy": "1.24"}, "nan", follows={"python": "3.9"}),
    ]
    assert "--python 3.9" in explanation(cells).separate


def test_the_separating_command_of_a_mismatch_brings_its_reference():
    def cell(tensorflow, python, device, kind=None, **more):
        return result("fit", {"tensorflow": tensorflow, "python": python, "device": device}, kind, **more)

    twin = cell("2.16.1", "3.12", "cpu")
    cells = [
        cell("2.15.1", "3.11", "cpu"),
        cell("2.15.1", "3.11", "gpu"),
        twin,
        cell("2.16.1", "3.12", "gpu", "mismatch", reference=twin.id),
    ]
    assert explanation(cells, compare=True).separate == (
        "tfmatrix run fit.py --reference device=cpu --tf 2.15.1,2.16.1 --python 3.11,3.12 --device cpu,gpu --compare"
    )


@pytest.mark.parametrize(("of_the_newer", "is_offered"), [(("3.11",), False), (("3.7", "3.11"), True)])
def test_no_command_is_offered_if_every_cell_that_it_adds_is_a_skip(of_the_newer, is_offered):
    cells = [
        result("fit", {"tensorflow": "1.14.0", "python": "3.7"}, None),
        result("fit", {"tensorflow": "2.15.1", "python": "3.11"}, "nan"),
    ]
    found = explanation(cells, pythons={"1.14.0": ("3.6", "3.7"), "2.15.1": of_the_newer})
    assert bool(found.separate) == is_offered
    assert ("no run can separate them" in found.text) != is_offered


def test_no_command_is_guessed_for_a_grid_without_its_plan():
    cells = [
        result("fit", {"tensorflow": "2.15.1", "python": "3.11"}, None),
        result("fit", {"tensorflow": "2.16.1", "python": "3.12"}, "nan"),
    ]
    (found,) = explain(cells)
    assert found.text.endswith("TensorFlow and Python moved together.")
    assert not found.separate


def test_a_bisections_probes_are_not_explained_as_a_grid(tmp_path):
    run = grids.recorded_run(tmp_path)
    assert explained(grid_of(run), [run]).explanations
    run.save_bisection(Bisection())
    assert not explained(grid_of(run), [run]).explanations


def test_the_reader_of_a_bundle_repeats_its_bisection_from_the_zip(tmp_path):
    run = grids.recorded_run(tmp_path)
    question = Question({"h5py": "2.10.0"}, {"h5py": "3.1.0"}, blame=False, held={"tensorflow": ("2.15",)})
    command = Commands(run.plan(), "fit").bisect(question)
    run.save_bisection(Bisection(scenario="fit", question=question, command=command, text=f"Repeat: {command}"))
    assert preface_of(run, "a.zip") == (
        "Repeat: tfmatrix bisect a.zip --good h5py=2.10.0 --bad h5py=3.1.0 --no-blame --tf 2.15"
    )
