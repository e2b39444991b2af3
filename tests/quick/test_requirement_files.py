"""Constraints, and the dependencies in a pyproject.toml."""

import pytest

from tfmatrix.subjects.requirements import Requirements
from tfmatrix.util.errors import UserError

DYNAMIC = '[project]\ndynamic = ["dependencies"]\n'


def read(here, name, text):
    needs = Requirements()
    needs.add_file(here.path / here.write(name, text))
    return needs


def test_every_constraint_is_kept(here):
    here.write("limits.txt", "pillow<10\npillow>=8\nh5py<3\nsix<2; python_version < '3.9'\n")
    needs = read(here, "r.txt", "pillow\nsix\n-c limits.txt\n")
    assert needs.result() == ("pillow<10,>=8", "six")
    assert needs.constraints() == ("h5py<3", 'six<2; python_version < "3.9"')


def test_a_file_may_hold_both_constraints_and_requirements(here):
    here.write("pins.txt", "six==1.16.0\n")
    assert read(here, "r.txt", "-c pins.txt\n-r pins.txt\n").result() == ("six==1.16.0",)


@pytest.mark.parametrize("files", ['"base.txt"', '["base.txt"]'])
def test_dynamic_dependencies_are_read_from_their_files(here, files):
    here.write("repo/base.txt", "six==1.16.0\n")
    text = f"{DYNAMIC}[tool.setuptools.dynamic]\ndependencies = {{file = {files}}}\n"
    assert read(here, "repo/pyproject.toml", text).result() == ("six==1.16.0",)


@pytest.mark.parametrize("name", ["pyproject.toml", "PYPROJECT.TOML"])
def test_a_dynamic_version_changes_nothing(here, name):
    text = '[project]\ndynamic = ["version"]\ndependencies = ["six"]\n'
    assert read(here, name, text).result() == ("six",)


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("pyproject.toml", DYNAMIC, "are dynamic.*uv pip compile"),
        ("pyproject.toml", '[project]\n[tool.poetry.dependencies]\nsix = "1"\n', "poetry export"),
        ("pyproject.toml", '[project]\ndependencies = "six"\n', "no valid"),
        ("r.txt", "-r .\n", "is not a file"),
        ("r.txt", "six; " + "(" * 2000, "is not a requirement"),
    ],
    ids=["dynamic", "poetry", "text", "folder", "brackets"],
)
def test_what_cannot_be_followed_is_refused(here, name, text, complaint):
    with pytest.raises(UserError, match=complaint):
        read(here, name, text)
