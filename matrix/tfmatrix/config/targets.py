"""From the TARGET words of a command to the matrix that they name."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from tfmatrix.config.matrix_file import read_matrix
from tfmatrix.model.matrix import Matrix
from tfmatrix.subjects.shipped import shipped_matrices
from tfmatrix.util.errors import UserError

DEFAULT_FILE = "tfmatrix.toml"
DEFAULT_MATRIX = "quick"


def matrix_for(targets: Sequence[str], has_module: bool = False) -> Matrix:
    """The matrix that the targets name. Scripts named beside a matrix file replace its scenarios."""
    if not targets and not has_module:
        targets = [_default_target()]
    files = [target for target in targets if _names_a_matrix(target)]
    scenarios = tuple(target for target in targets if target not in files)
    matrix = _read_at_most_one(files)
    if scenarios or has_module:
        return _with_only(scenarios, matrix)
    return matrix


def _default_target() -> str:
    if Path(DEFAULT_FILE).exists():
        return DEFAULT_FILE
    return DEFAULT_MATRIX


def _names_a_matrix(target: str) -> bool:
    if target.lower().endswith(".toml"):
        return True
    return target in shipped_matrices() and not Path(target).is_file()


def _read_at_most_one(files: list[str]) -> Matrix:
    if not files:
        return Matrix()
    if len(files) > 1:
        raise UserError(f"{files[0]} and {files[1]} are both matrix files.", "Run one at a time.")
    (word,) = files
    path = shipped_matrices().get(word, Path(word))
    return read_matrix(path)


def _with_only(scenarios: tuple[str, ...], matrix: Matrix) -> Matrix:
    """The matrix with these scenarios, and without those that its file named in any way."""
    include = tuple(entry for entry in matrix.include if "scenario" not in entry)
    options = dataclasses.replace(matrix.options, module=None)
    return dataclasses.replace(matrix, scenarios=scenarios, include=include, options=options)
