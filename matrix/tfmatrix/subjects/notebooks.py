"""What a notebook needs installed. The probe runs it, with the cell's own IPython."""

import contextlib
import re
import shlex
import tempfile
from dataclasses import dataclass
from pathlib import Path

import msgspec

from tfmatrix.subjects.requirements import Requirements
from tfmatrix.util.errors import UserError
from tfmatrix.util.files import read_text
from tfmatrix.util.resources import table

PIP_INSTALL = re.compile(r"(?:^|[!%;&|\s])(?:\S*/)?pip[\d.]*(?:\s+-\S+)*\s+install\s+(.*)")
SHELL_CELL = re.compile(r"\s*%%(bash|sh|shell)\b")
WRITTEN_FILE = re.compile(r"\s*%%(?:writefile|file)\s+(?:-a\s+)?([^\n]+)\n(.*)", re.S)


@dataclass(frozen=True)
class _Cell:
    cell_type: str
    source: str | list[str] = ""


@dataclass(frozen=True)
class _Notebook:
    cells: list[_Cell]


def code_cells(path: Path) -> list[str]:
    try:
        notebook = msgspec.json.decode(read_text(path), type=_Notebook)
    except msgspec.DecodeError as error:
        raise UserError(f"{path} is not a notebook of format 4: {error}.", "Save it again as .ipynb.") from None
    return ["".join(cell.source).replace("\r\n", "\n") for cell in notebook.cells if cell.cell_type == "code"]


def add_notebook(found: Requirements, path: Path) -> None:
    cells = code_cells(path)
    if not any(cell.strip() for cell in cells):
        raise UserError(f"{path} has no code cells.", "Check that it is the notebook you meant.")
    found.add("ipython")
    with tempfile.TemporaryDirectory() as scratch:
        for number, source in enumerate(cells, 1):
            if written := WRITTEN_FILE.match(source):
                Path(scratch, Path(written[1].strip()).name).write_text(written[2], encoding="utf-8")
            for words in _installs(source):
                made_here = any(Path(scratch, word).is_file() for word in words)
                try:
                    found.add_arguments(words, Path(scratch) if made_here else path.parent)
                except UserError as error:
                    found.notes.append(f"Cell {number}: {error.problem} Add what it installs with --with.")
    packages = table("packages")
    imported = re.findall(r"^\s*(?:import|from)\s+(\w+)", "\n".join(cells), re.M)
    for module in dict.fromkeys(imported):
        if module in packages["colab"]["preinstalled"]:
            found.add(packages["imports"].get(module, module))


def _installs(source: str) -> list[list[str]]:
    commands = []
    for line in source.replace("\\\n", " ").split("\n"):
        is_shell = SHELL_CELL.match(source) or re.match(r"\s*([!%]|pip[\d.]*\s)", line)
        for command in re.split(r"&&|\|\||;(?=\s)", line) if is_shell and not line.lstrip().startswith("#") else ():
            if match := PIP_INSTALL.search(command):
                arguments = re.sub(r"\s(\||[12&]?>+\s*(/|&|\s)).*", "", match[1])
                with contextlib.suppress(ValueError):
                    commands.append(shlex.split(re.sub(r"\s#.*", "", arguments)))
    return commands
