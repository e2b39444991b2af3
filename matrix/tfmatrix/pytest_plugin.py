"""Lets pytest collect a matrix file as one test a cell. Until it meets one, it imports nothing more of tfmatrix."""

import re
from pathlib import Path

import pytest

OWN_KEYS = re.compile(r"^[ \t]*(scenarios\s*=|module\s*=|\[axes[\].]|\[\[include\]\])", re.M)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("tfmatrix_files", "Patterns of the matrix files to collect without their being named.", type="args")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix.lower() != ".toml":
        return None
    if not any(map(file_path.match, parent.config.getini("tfmatrix_files"))):
        if not parent.session.isinitpath(file_path) or file_path.name == "pyproject.toml":
            return None
        from tfmatrix.subjects.imports import source_text

        if not OWN_KEYS.search(source_text(file_path)):  # another plugin's, perhaps
            return None
    from tfmatrix.integrations.pytest_items import MatrixFile

    return MatrixFile.from_parent(parent, path=file_path)
