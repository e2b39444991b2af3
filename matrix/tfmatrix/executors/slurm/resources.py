"""What a job asks of Slurm."""

import math

from tfmatrix.model.matrix import Matrix
from tfmatrix.model.plan import Cell
from tfmatrix.util import units

UNTYPED = "any"
"""Stands for the type on a cluster whose GPUs have none."""
SPARE_MINUTES = 10
SPARE_MEGABYTES = 1024
MEGABYTE = 2**20


def sbatch_options(matrix: Matrix, cell: Cell, alone: bool) -> dict[str, object]:
    cluster = matrix.slurm
    options = {
        "partition": _partition(matrix, cell),
        "time": _time(matrix),
        "account": cluster.account,
        "qos": cluster.qos,
        "constraint": cluster.constraint,
        "cpus-per-task": cluster.cpus,
        "mem": _memory(matrix),
        "gres": _gpu(cell),
        "exclusive": alone,
        "no-requeue": True,
    }
    return {name: value for name, value in options.items() if value}


def _partition(matrix: Matrix, cell: Cell) -> str | None:
    if cell.on_gpu and matrix.slurm.gpu_partition:
        return matrix.slurm.gpu_partition
    return matrix.slurm.partition


def _time(matrix: Matrix) -> str | int:
    if matrix.slurm.time:
        return matrix.slurm.time
    return math.ceil(matrix.options.timeout / 60) + SPARE_MINUTES


def _memory(matrix: Matrix) -> str | None:
    if matrix.slurm.memory:
        megabytes = math.ceil(units.parse_size(matrix.slurm.memory) / MEGABYTE)
    elif matrix.options.memory:
        megabytes = units.parse_size(matrix.options.memory) // MEGABYTE + SPARE_MEGABYTES
    else:
        return None
    return f"{megabytes}M"


def _gpu(cell: Cell) -> str | None:
    if not cell.on_gpu:
        return None
    gpu_type = cell.axes["gpu"]
    if gpu_type == UNTYPED:
        return "gpu:1"
    return f"gpu:{gpu_type}:1"
