"""Where a `pyproject.toml` has its dependencies."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from tfmatrix.util.errors import UserError
from tfmatrix.util.files import read_text, user_path
from tfmatrix.util.nesting import parse_toml

NAME_A_FILE = "Name a requirements file instead."


@dataclass(frozen=True)
class Dependencies:
    lines: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
    """Requirements files, from which the project's build would read them."""


class _Project(msgspec.Struct):
    dependencies: tuple[str, ...] | None = None
    dynamic: tuple[str, ...] = ()


class _Dynamic(msgspec.Struct):
    dependencies: dict[str, str | tuple[str, ...]] = {}


class _Setuptools(msgspec.Struct):
    dynamic: _Dynamic = msgspec.field(default_factory=_Dynamic)


class _Poetry(msgspec.Struct):
    dependencies: dict[str, Any] = {}


class _Tools(msgspec.Struct):
    setuptools: _Setuptools = msgspec.field(default_factory=_Setuptools)
    poetry: _Poetry = msgspec.field(default_factory=_Poetry)


class _Document(msgspec.Struct):
    project: _Project
    tool: _Tools = msgspec.field(default_factory=_Tools)


def read_dependencies(path: Path) -> Dependencies:
    try:
        document = msgspec.convert(parse_toml(read_text(path)), _Document)
    except (ValueError, msgspec.ValidationError) as error:
        raise UserError(f"{path} has no valid [project] table: {error}.", NAME_A_FILE) from None
    project = document.project
    lines = project.dependencies or ()
    if "dependencies" in project.dynamic:
        return Dependencies(lines, _files_of_setuptools(document.tool.setuptools, path))
    has_poetrys_own = document.tool.poetry.dependencies.keys() - {"python"}
    if project.dependencies is None and has_poetrys_own:
        problem = f"{path} has its dependencies under [tool.poetry], which tfmatrix does not read."
        raise UserError(problem, f"{NAME_A_FILE} `poetry export` writes one.")
    return Dependencies(lines)


def _files_of_setuptools(setuptools: _Setuptools, path: Path) -> tuple[Path, ...]:
    names = setuptools.dynamic.dependencies.get("file")
    if names is None:
        problem = f"The dependencies in {path} are dynamic, and only building the project would tell them."
        raise UserError(problem, f"{NAME_A_FILE} `uv pip compile {path.name}` writes one.")
    if isinstance(names, str):
        names = (names,)
    return tuple(user_path(name, path.parent) for name in names)
