"""Where an environment's CUDA and cuDNN come from."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.version import Version

from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.model.plan import EnvironmentSpec
from tfmatrix.resolve.requirements import name_of
from tfmatrix.util import versions
from tfmatrix.util.resources import table

TOOLKIT_PARTS = {
    "cublas": "cublas",
    "cuda-cupti": "cupti",
    "cuda-nvcc": "nvcc",
    "cuda-nvrtc": "nvrtc",
    "cuda-runtime": "cudart",
    "cufft": "cufft",
    "curand": "curand",
    "cusolver": "cusolver",
    "cusparse": "cusparse",
    "nvjitlink": "nvjitlink",
}
"""NVIDIA's wheels that belong to a CUDA release, and the extras of `cuda-toolkit` that pin them."""
TOOLKIT_NAMES = re.compile(r"cudatoolkit|cuda-toolkit")
CUDNN_NAMES = re.compile(r"cudnn|nvidia-cudnn-cu\d+")
"""Each has one name on conda-forge and another on the index."""


@dataclass(frozen=True)
class CudaVersions:
    cuda: str
    cudnn: str


def conda_specs(spec: EnvironmentSpec) -> tuple[str, ...]:
    """What to take from conda-forge, which is nothing for a CUDA that comes as wheels."""
    if spec.cuda not in table("cuda")["conda"]:
        return ()
    return f"cudatoolkit {spec.cuda}.*", f"cudnn {spec.cudnn}.*"


def wheel_requirements(spec: EnvironmentSpec, and_cuda: Sequence[Requirement]) -> list[str]:
    """`and_cuda` is what the wheel's own extra asks for. That pins one CUDA, so only its other libraries are taken."""
    if not spec.cuda:
        return []
    major = Version(spec.cuda).major
    if major < 11:
        return []
    if major == 11:
        return ["nvidia-cuda-nvcc-cu11"]  # conda-forge has no ptxas for CUDA 11.
    from_nvidia = [requirement for requirement in and_cuda if name_of(requirement).startswith("nvidia-")]
    _require_same_major(spec, from_nvidia, major)
    extras = ",".join(TOOLKIT_PARTS.values())
    lines = [f"cuda-toolkit[{extras}]=={spec.cuda}.*", f"nvidia-cudnn-cu{major}=={spec.cudnn}.*"]
    for requirement in from_nvidia:
        if not _is_toolkit_or_cudnn(requirement):
            lines.append(f"{requirement.name}{requirement.specifier}")
    return lines


def _require_same_major(spec: EnvironmentSpec, from_nvidia: Sequence[Requirement], major: int) -> None:
    names = [requirement.name for requirement in from_nvidia]
    if names and not any(name.endswith(f"cu{major}") for name in names):
        problem = f"TensorFlow {spec.tensorflow} asks for {names[0]}, which is not of CUDA {major}."
        raise CellError(Kind.LOCK, f"{problem} Upgrade tfmatrix, or use --image or --interpreter.")


def _is_toolkit_or_cudnn(requirement: Requirement) -> bool:
    part = re.sub(r"^nvidia-|-cu\d+$", "", name_of(requirement))
    return part == "cudnn" or part in TOOLKIT_PARTS


def undated_names(spec: EnvironmentSpec, requirements: Sequence[str]) -> list[str]:
    """CUDA is chosen explicitly, so the date does not apply to its wheels."""
    if not spec.cuda:
        return []
    major = Version(spec.cuda).major
    names = {f"nvidia-{part}-cu{major}" for part in TOOLKIT_PARTS}
    for name in map(name_of, requirements):
        if name == "cuda-toolkit" or name.startswith("nvidia-"):
            names.add(name)
    return sorted(names)


def locked_versions(spec: EnvironmentSpec, locked: Mapping[str, str]) -> CudaVersions:
    """The CUDA and cuDNN that the lock really holds. `locked` has the version of each package, conda's first."""
    toolkit = _version_of(TOOLKIT_NAMES, locked)
    cudnn = _version_of(CUDNN_NAMES, locked)
    if not (spec.cuda and toolkit and cudnn):
        return CudaVersions(spec.cuda, spec.cudnn)
    asked_numbers = len(Version(spec.cudnn).release)
    shown_numbers = cudnn.split(".")[: max(2, asked_numbers)]
    return CudaVersions(versions.minor(toolkit), ".".join(shown_numbers))


def _version_of(names: re.Pattern[str], locked: Mapping[str, str]) -> str | None:
    for name, version in locked.items():
        if names.fullmatch(name):
            return version
    return None
