"""From the words of a command to a typed request, and what start-up loads."""

import dataclasses
import inspect
import runpy
import subprocess
import sys

import pytest

from support import ROOT
from tfmatrix.cli import words
from tfmatrix.cli.commands import COMMANDS, cli
from tfmatrix.cli.parameters import take_request
from tfmatrix.model.matrix import Options
from tfmatrix.workflows.flags import AxisFlags, OptionFlags
from tfmatrix.workflows.request import Request


def parameters_of(name, line):
    return cli.commands[name].make_context(name, line.split()).params


def field_names(shape):
    return {field.name for field in dataclasses.fields(shape)}


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("--tf 2.14, 2.15, latest a.py", "--tf 2.14,2.15,latest a.py"),
        ("--tf 2.14, 2.py", "--tf 2.14, 2.py"),
        ("--env A=1, 2", "--env A=1, 2"),
        ("--good 2.8 numpy=1.20 a.py", "--good 2.8 --good numpy=1.20 a.py"),
        ("--bad python=3.9 nightly --out=x", "--bad python=3.9 --bad nightly --out=x"),
    ],
)
def test_lists_and_settings_need_no_quotes(typed, meant):
    assert words.normalised(typed.split()) == meant.split()


def test_flags_become_a_request_and_the_commands_own_are_left():
    parameters = parameters_of("run", "a.py --tf 2.14, 2.15 -j 2 --no-watch --shard 1/2 --json -- --tf x")
    request = take_request(parameters)
    assert request.targets == ("a.py",)
    assert request.overrides.axis_flags == AxisFlags(tensorflow=("2.14,2.15",))
    assert request.overrides.option_flags == OptionFlags(jobs=2, watch=False, args=("--tf", "x"))
    assert request.overrides.shard == "1/2"
    assert parameters == {"as_json": True, "out": None, "resume": False, "exit_zero": False}


def test_a_flag_that_is_not_given_overrides_nothing():
    assert take_request(parameters_of("run", "")) == Request()


def test_every_option_of_a_matrix_file_has_a_flag():
    assert field_names(OptionFlags) == field_names(Options) - {"requires"}  # --with adds to `requires`.
    assert field_names(OptionFlags) | field_names(AxisFlags) <= set(parameters_of("run", ""))


@pytest.mark.parametrize("name", COMMANDS)
def test_each_flag_reaches_the_commands_function(name):
    command = cli.commands[name]
    parameters = dict.fromkeys(parameter.name for parameter in command.params)
    if command.takes_request:
        parameters["request"] = take_request(parameters)
    assert set(parameters) == set(inspect.signature(command.callback).parameters)


def test_help_loads_no_workflow_and_no_large_library():
    command = [sys.executable, "-X", "importtime", "-m", "tfmatrix", "run", "--help"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"tfmatrix.workflows", "tfmatrix.report", "rich", "msgspec", "httpx", "docker"}


def test_the_pytest_plugin_loads_nothing_where_it_is_not_used(here):
    here.write("other.toml", "a = 1")
    here.scripts(
        test_a="""
            import sys

            def test_what_is_loaded():
                loaded = [name for name in sys.modules if "tfmatrix" in name or name == "httpx"]
                assert loaded == ["tfmatrix", "tfmatrix.pytest_plugin"]
        """
    )
    ran = subprocess.run([sys.executable, "-m", "pytest"], cwd=here.path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout


def test_the_reference_is_what_the_code_generates(capsys):
    runpy.run_path(str(ROOT / "docs/make_reference.py"), run_name="__main__")
    generated = capsys.readouterr().out
    assert (ROOT / "docs/reference.md").read_text() == generated, "Run: ./dev nox -s reference"
