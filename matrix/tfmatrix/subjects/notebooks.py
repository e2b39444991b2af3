"""Reading a notebook: its code, and what it needs installed."""

import contextlib
import os
import re
import shlex
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from tfmatrix.subjects.requirements import Requirements
from tfmatrix.util.errors import UserError
from tfmatrix.util.files import read_text
from tfmatrix.util.nesting import TOO_DEEP
from tfmatrix.util.resources import table

SHELL_CELL = re.compile(r"\s*%%(bash|sh|shell)\b")
SHELL_LINE = re.compile(r"\s*([!%]|pip[\d.]*\s)")
BETWEEN_COMMANDS = re.compile(r"&&|\|\||;(?=\s)")
PIP_INSTALL = re.compile(r"(?:^|[!%;&|\s])(?:\S*/)?pip[\d.]*(?:\s+-\S+)*\s+install\s+(?P<arguments>.*)")
PIPE_OR_REDIRECTION = re.compile(r"\s(\||[12&]?>+\s*(/|&|\s)).*")
COMMENT = re.compile(r"\s#.*")
WRITTEN_FILE = re.compile(r"\s*%%(?:writefile|file)\s+(?:-a\s+)?(?P<path>[^\n]+)\n(?P<text>.*)", re.S)
IMPORTED_MODULE = re.compile(r"^\s*(?:import|from)\s+(\w+)", re.M)


@dataclass(frozen=True)
class _Cell:
    cell_type: str
    source: str | list[str] = ""

    @property
    def text(self) -> str:
        return "".join(self.source).replace("\r\n", "\n")


@dataclass(frozen=True)
class _Notebook:
    cells: list[_Cell]


def code_cells(path: Path) -> list[str]:
    try:
        notebook = msgspec.json.decode(read_text(path), type=_Notebook)
    except msgspec.DecodeError as error:
        raise UserError(f"{path} is not a notebook of format 4: {error}.", "Save it again as .ipynb.") from None
    except RecursionError:
        raise UserError(f"{path} is not a notebook: {TOO_DEEP}.", "Save it again as .ipynb.") from None
    return [cell.text for cell in notebook.cells if cell.cell_type == "code"]


def add_notebook(needs: Requirements, path: Path) -> None:
    cells = code_cells(path)
    if not any(cell.strip() for cell in cells):
        raise UserError(f"{path} has no code cells.", "Check that it is the notebook you meant.")
    needs.add("ipython")
    _add_pip_installs(needs, cells, path.parent)
    _add_what_colab_preinstalls(needs, cells)


def _add_pip_installs(needs: Requirements, cells: list[str], notebook_folder: Path) -> None:
    # A cell may write the requirements file that a later one installs.
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for number, cell in enumerate(cells, 1):
            _save_written_file(cell, scratch)
            for words in _pip_arguments(cell):
                folder = notebook_folder
                if any(os.path.isfile(scratch / word) for word in words):
                    folder = scratch
                try:
                    needs.add_arguments(words, folder)
                except UserError as error:
                    needs.notes.append(f"Cell {number}: {error.problem} Add what it installs with --with.")


def _save_written_file(cell: str, folder: Path) -> None:
    written = WRITTEN_FILE.match(cell)
    if written:
        name = Path(written["path"].strip()).name
        with contextlib.suppress(OSError, ValueError):  # The cell itself fails on such a name, when it runs.
            (folder / name).write_text(written["text"], encoding="utf-8")


def _pip_arguments(cell: str) -> list[list[str]]:
    """The arguments of each `pip install` in the cell. One whose quotation is not closed is left out."""
    found = []
    for command in _shell_commands(cell):
        install = PIP_INSTALL.search(command)
        if not install:
            continue
        arguments = PIPE_OR_REDIRECTION.sub("", install["arguments"])
        arguments = COMMENT.sub("", arguments)
        with contextlib.suppress(ValueError):
            found.append(shlex.split(arguments))
    return found


def _shell_commands(cell: str) -> Iterator[str]:
    is_shell_cell = SHELL_CELL.match(cell)
    lines = cell.replace("\\\n", " ").split("\n")
    for line in lines:
        if line.lstrip().startswith("#"):
            continue
        if is_shell_cell or SHELL_LINE.match(line):
            yield from BETWEEN_COMMANDS.split(line)


def _add_what_colab_preinstalls(needs: Requirements, cells: list[str]) -> None:
    """A notebook from Colab imports these without installing them."""
    packages = table("packages")
    modules = IMPORTED_MODULE.findall("\n".join(cells))
    for module in dict.fromkeys(modules):
        if module in packages["colab"]["preinstalled"]:
            needs.add(packages["imports"].get(module, module))
