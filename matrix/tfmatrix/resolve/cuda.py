"""Where an environment's CUDA and cuDNN come from."""

import re
from collections.abc import Sequence

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tfmatrix.model.cell_error import CellError
from tfmatrix.model.plan import EnvironmentSpec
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


def conda_specs(wanted: EnvironmentSpec) -> tuple[str, ...]:
    if wanted.cuda not in table("cuda")["conda"]:
        return ()
    return f"cudatoolkit {wanted.cuda}.*", f"cudnn {wanted.cudnn}.*"


def wheel_requirements(wanted: EnvironmentSpec, and_cuda: Sequence[Requirement]) -> list[str]:
    """`and_cuda` is what the wheel's own extra asks for. That pins one CUDA, so only its other libraries are taken."""
    if not wanted.cuda:
        return []
    major = Version(wanted.cuda).major
    if major < 12:
        return ["nvidia-cuda-nvcc-cu11"] if major == 11 else []  # conda-forge has no ptxas for CUDA 11
    nvidia = [each for each in and_cuda if canonicalize_name(each.name).startswith("nvidia-")]
    if nvidia and not any(each.name.endswith(f"cu{major}") for each in nvidia):
        problem = f"TensorFlow {wanted.tensorflow} asks for {nvidia[0].name}, which is not of CUDA {major}."
        raise CellError("lock", f"{problem} Upgrade tfmatrix, or use --image or --interpreter.")
    others = [
        f"{each.name}{each.specifier}"
        for each in nvidia
        if re.sub(r"^nvidia-|-cu\d+$", "", canonicalize_name(each.name)) not in (*TOOLKIT_PARTS, "cudnn")
    ]
    toolkit = f"cuda-toolkit[{','.join(TOOLKIT_PARTS.values())}]=={wanted.cuda}.*"
    return [toolkit, f"nvidia-cudnn-cu{major}=={wanted.cudnn}.*", *others]


def undated_names(wanted: EnvironmentSpec, requirements: Sequence[str]) -> list[str]:
    """CUDA is chosen explicitly, so the date does not apply to its wheels."""
    if not wanted.cuda:
        return []
    named = (canonicalize_name(Requirement(line).name) for line in requirements)
    parts = (f"nvidia-{part}-cu{Version(wanted.cuda).major}" for part in TOOLKIT_PARTS)
    return sorted({*parts, *(name for name in named if name == "cuda-toolkit" or name.startswith("nvidia-"))})


def labels(wanted: EnvironmentSpec, locked: dict[str, str]) -> tuple[str, str]:
    """The CUDA and cuDNN that the lock really holds."""
    cuda = locked.get("cudatoolkit") or locked.get("cuda-toolkit")
    cudnn = next((version for name, version in locked.items() if re.fullmatch(r"cudnn|nvidia-cudnn-cu\d+", name)), None)
    if not (wanted.cuda and cuda and cudnn):
        return wanted.cuda, wanted.cudnn
    digits = max(2, len(Version(wanted.cudnn).release))
    return versions.minor(cuda), ".".join(cudnn.split(".")[:digits])
