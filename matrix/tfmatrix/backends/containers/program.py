"""An engine that is a command line and no daemon."""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.backends import table
from tfmatrix.backends.base import NotInstalled
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.runtime.context import Context
from tfmatrix.runtime.tools import run_tool

DOCKER_HUB = "docker.io"


@dataclass(frozen=True)
class Program:
    context: Context
    title: str
    path: str
    variables: Mapping[str, str]

    def call(
        self,
        purpose: str,
        arguments: Sequence[str | Path],
        kind: Kind = Kind.HOST,
        folder: Path | None = None,
        through: Sequence[str] = (),
    ) -> str:
        """What it printed. `folder` is where it works and keeps temporary files, and `through` is what starts it."""
        variables = dict(self.variables)
        if folder:
            variables["TMPDIR"] = str(folder)
        result = run_tool(self.context.stop, [*through, self.path, *arguments], variables, folder)
        if result.returncode:
            raise CellError(kind, f"{self.title} cannot {purpose}: {last_line(result.stdout)}", result.stdout)
        return result.stdout


def find_program(context: Context, backend: str, variables: Mapping[str, str]) -> Program:
    """It has the backend's name on the PATH, unless a variable such as TFMATRIX_PODMAN names it."""
    title = table.BACKENDS[backend].title
    variable = f"TFMATRIX_{backend.upper()}"
    named = os.environ.get(variable)
    path = shutil.which(named or backend)
    if path:
        path = os.path.abspath(path)
        with_its_helpers = os.pathsep.join([*os.get_exec_path(), os.path.dirname(path)])
        return Program(context, title, path, {**variables, "PATH": with_its_helpers})
    if named:
        raise NotInstalled(f"{variable} names {named}, which is no program.", f"Set it to the path of {title}")
    raise NotInstalled(f"{title} is not installed.", f"Install it, or name its program in {variable}")


def last_line(output: str) -> str:
    return output.strip().rpartition("\n")[2]


def with_registry(image: str) -> str:
    """A name without a registry means Docker Hub, as it does to Docker."""
    first, slash, _ = image.partition("/")
    names_a_host = first == "localhost" or "." in first or ":" in first
    if slash and names_a_host:
        return image
    return f"{DOCKER_HUB}/{image}"
