"""Laying the axes of flags over those of a matrix file."""

import dataclasses

from tfmatrix.model.matrix import Axes, Matrix
from tfmatrix.model.selectors import READY_MADE_AXES, needs_a_build

SOURCE_AXES = ("tensorflow", *READY_MADE_AXES)
"""Each says where a cell's TensorFlow comes from."""


def with_axes(matrix: Matrix, flags: Axes, places: dict[str, str]) -> Matrix:
    """Flags replace the file's axes, in its includes too. An include of another TensorFlow goes with `--tf`."""
    axes = matrix.axes
    entries = matrix.include
    if _names_a_source(flags):
        axes = _that_fit_the_new_source(axes, flags)
        entries = tuple(entry for entry in entries if not _names_a_source(entry))

    # A matrix of includes alone stays one, since any axis would add cells of its own.
    is_includes_alone = bool(entries) and entries == matrix.include and not matrix.axes
    if not is_includes_alone:
        axes = axes | flags
    include = tuple(entry | flags for entry in entries)
    return dataclasses.replace(matrix, axes=axes, include=include, places=matrix.places | places)


def _names_a_source(axes: Axes) -> bool:
    return any(key in axes for key in SOURCE_AXES)


def _that_fit_the_new_source(axes: Axes, flags: Axes) -> Axes:
    kept = {key: values for key, values in axes.items() if key not in SOURCE_AXES}
    if "tensorflow" in flags:
        return kept
    return {key: values for key, values in kept.items() if not needs_a_build(key)}
