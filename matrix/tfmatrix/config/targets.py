"""From the TARGET words of a command to the matrix that they name."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from tfmatrix.config.matrix_file import read_matrix
from tfmatrix.model.matrix import Matrix
from tfmatrix.subjects.targets import bundled
from tfmatrix.util.errors import UserError

DEFAULT_FILE = "tfmatrix.toml"


def matrix_for(targets: Sequence[str], has_module: bool = False) -> Matrix:
    """The matrix that the targets name. Scripts named beside a matrix file replace its scenarios."""
    if not targets and not has_module:
        targets = [DEFAULT_FILE if Path(DEFAULT_FILE).exists() else "quick"]
    matrices = bundled(".toml")
    files = [t for t in targets if t.lower().endswith(".toml") or (t in matrices and not Path(t).is_file())]
    if len(files) > 1:
        raise UserError(f"{files[0]} and {files[1]} are both matrix files.", "Run one at a time.")
    matrix = read_matrix(matrices.get(files[0], Path(files[0]))) if files else Matrix()
    if (scenarios := tuple(target for target in targets if target not in files)) or has_module:
        include = tuple(entry for entry in matrix.include if "scenario" not in entry)
        options = dataclasses.replace(matrix.options, module=None)
        matrix = dataclasses.replace(matrix, scenarios=scenarios, include=include, options=options)
    return matrix
