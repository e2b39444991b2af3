"""The companions of TensorFlow that differ between two locks: the other packages, CUDA and cuDNN."""

from dataclasses import dataclass

from packaging.utils import canonicalize_name

from tfmatrix.model.lock import Lock
from tfmatrix.model.packages import is_tensorflow
from tfmatrix.model.selectors import is_package
from tfmatrix.workflows.bisect.settings import Settings


@dataclass(frozen=True)
class Move:
    """The versions that one axis has at the two ends."""

    good: str
    bad: str


Moves = dict[str, Move]


def changed_companions(good: Lock, bad: Lock, held: Settings) -> Moves:
    """Those that both locks have, at different versions. The ones that `held` names are left out."""
    before = _companions(good)
    held_names = {canonicalize_name(key) for key in held}
    moves = {}
    for name, version in _companions(bad).items():
        if name in held_names or name not in before:
            continue
        if before[name] != version:
            moves[name] = Move(before[name], version)
    return moves


def good_versions(moves: Moves) -> Settings:
    return {name: move.good for name, move in moves.items()}


def bad_versions(moves: Moves) -> Settings:
    return {name: move.bad for name, move in moves.items()}


def _companions(lock: Lock) -> dict[str, str]:
    companions = {}
    for name, version in lock.versions.items():
        # The `cuda` and `cudnn` axes stand for NVIDIA's wheels.
        is_part_of_cuda = name.startswith(("nvidia-", "cuda-"))
        if is_package(name) and not is_tensorflow(name) and not is_part_of_cuda:
            companions[name] = version
    companions["cuda"] = lock.cuda
    companions["cudnn"] = lock.cudnn
    return companions
