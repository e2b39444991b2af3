"""Lets pytest collect a matrix file as one test a cell. Until it meets one, it imports nothing more of tfmatrix."""

import re
from pathlib import Path

import pytest

OWN_KEYS = re.compile(r"^[ \t]*(scenarios\s*=|module\s*=|\[axes[\].]|\[\[include\]\])", re.M)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("tfmatrix_files", "Patterns of the matrix files to collect without their being named.", type="args")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if not _is_matrix_file(file_path, parent):
        return None
    from tfmatrix.integrations.pytest_items import MatrixFile

    return MatrixFile.from_parent(parent, path=file_path)


def _is_matrix_file(path: Path, parent: pytest.Collector) -> bool:
    if path.suffix.lower() != ".toml":
        return False
    patterns = parent.config.getini("tfmatrix_files")
    if any(path.match(pattern) for pattern in patterns):
        return True
    is_named = parent.session.isinitpath(path)
    if not is_named or path.name == "pyproject.toml":
        return False
    from tfmatrix.subjects.imports import source_text

    # A file that was named on the command line may be meant for another plugin.
    return OWN_KEYS.search(source_text(path)) is not None
