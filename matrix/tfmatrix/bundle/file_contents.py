"""One script or project file on its way into a bundle: searching it for secrets, and cleaning it."""

import contextlib
import json
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.bundle.redaction import Redactor
from tfmatrix.bundle.secret_search import SecretSearch
from tfmatrix.util.files import read_bytes

BYTE_ORDER_MARKS = (b"\xff\xfe", b"\xfe\xff")


@dataclass(frozen=True)
class _NotebookCell:
    cell_type: str
    source: str


class FileContent:
    def __init__(self, name: str, path: Path, is_script: bool = False) -> None:
        self._name = name
        self._data = read_bytes(path)
        self._encoding = "utf-8"
        # Bytes that are not UTF-8 go back as they came.
        self.text = self._data.decode(errors="surrogateescape")
        if self._data.startswith(BYTE_ORDER_MARKS):
            with contextlib.suppress(UnicodeError):
                self.text = self._data.decode("utf-16")
                self._encoding = "utf-16"
        self.is_binary = "\0" in self.text and not is_script
        self._cells = None
        if name.lower().endswith(".ipynb"):
            self._cells = _notebook_cells(self.text)

    def search(self, search: SecretSearch) -> None:
        if self._cells is not None:
            for cell in self._cells:
                _search_cell(cell, search)
        elif self.is_binary:
            search.known_forms(self.text)
        else:
            search.file(self._name, self.text)

    def cleaned(self, redactor: Redactor, file: str) -> bytes | None:
        """None for a binary file with a secret in it, since any change would break the file."""
        if self._cells is not None:
            return self._cleaned_notebook(self._cells, redactor, file)
        if not self.is_binary:
            text = redactor.text(self.text, is_code=True, file=file)
            return text.encode(self._encoding, errors="surrogateescape")
        if redactor.holds_a_secret(self.text):
            return None
        return self._data

    def _cleaned_notebook(self, cells: list[_NotebookCell], redactor: Redactor, file: str) -> bytes:
        """Only the sources are kept: outputs may hold data, and Colab's metadata holds the author's name."""
        cleaned_cells = []
        for number, cell in enumerate(cells, start=1):
            source = redactor.text(cell.source, is_code=True, file=f"{file}, cell {number}")
            cleaned: dict[str, object] = {"cell_type": cell.cell_type, "metadata": {}, "source": source}
            if cell.cell_type == "code":
                cleaned |= {"outputs": [], "execution_count": None}
            cleaned_cells.append(cleaned)
        notebook = {"nbformat": 4, "nbformat_minor": 0, "metadata": {}, "cells": cleaned_cells}
        return json.dumps(notebook, indent=1).encode()


def _notebook_cells(text: str) -> list[_NotebookCell] | None:
    """None unless the text is a notebook."""
    try:
        cells = json.loads(text.removeprefix("\ufeff"))["cells"]
        return [_NotebookCell(cell["cell_type"], "".join(cell.get("source", ""))) for cell in cells]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None


def _search_cell(cell: _NotebookCell, search: SecretSearch) -> None:
    first_line, _, body = cell.source.lstrip().partition("\n")
    if cell.cell_type != "code":
        search.text(cell.source, is_prose=True)
        search.random_words(cell.source)
    elif first_line.startswith(("%%writefile", "%%file")):
        name = first_line.split()[-1]
        search.file(name, body)
    elif first_line.startswith(("%%bash", "%%sh", "%%script", "%%system")):
        search.text(cell.source, is_prose=False)
    else:
        search.python(cell.source)
