"""Unpacking a lock into folders. Both backends use this, so they hold the same files."""

import json
import shutil
import tempfile
from pathlib import Path

import msgspec
from packaging.utils import canonicalize_name

from tfmatrix.backends.base import Check
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.lock import Lock
from tfmatrix.resolve.uv import complaint, run_uv
from tfmatrix.resolve.wheels import wheel_of
from tfmatrix.sources.conda import Conda
from tfmatrix.util import versions
from tfmatrix.util.files import remove_tree

UNPACKED = "uv-unpacked"
CHECK_MARK = "tfmatrix-check "
NO_PIP = '#!/bin/sh\necho "This environment is locked and has no pip. Add packages with --with or -r." >&2\nexit 1\n'


def label(lock: Lock) -> str:
    cuda = f", CUDA {lock.cuda}, cuDNN {lock.cudnn}" if lock.cuda else ""
    return f"TensorFlow {lock.tensorflow} (Python {lock.python}{cuda})"


def site_packages(lock: Lock) -> str:
    return f"lib/python{lock.python}/site-packages"


def unpacked_item(name: str, version: str) -> str:
    """The cache's name for a wheel as uv unpacked it. Local environments are hard links to those files."""
    return f"unpacked/{canonicalize_name(name)}-{versions.try_parse(version) or version}"


def install_packages(conda: Conda, lock: Lock, target: Path, python: str) -> None:
    """Install the lock's wheels under `target`, with scripts that start `python`."""
    context, downloads = conda.context, conda.downloads
    interpreter = conda.prefix(lock.interpreter, f"Python {lock.python}") / "bin/python"
    downloads.fetch(lock.packages, label(lock))
    for package in lock.packages:
        context.cache.use(unpacked_item(package.name, package.version), f"{package.name} {package.version}")
    wheels = [wheel_of(downloads, package, interpreter, lock.python, lock.as_of) for package in lock.packages]
    with (
        context.events.activity(f"Unpacking {label(lock)}"),
        tempfile.TemporaryDirectory(dir=context.cache.scratch()) as cwd,
    ):
        arguments = ["pip", "install", "--offline", "--no-index", "--no-deps", "--link-mode=hardlink"]
        arguments += [f"--python={interpreter}", f"--prefix={target}", *(wheel.as_uri() for wheel in wheels)]
        result = run_uv(context, downloads.index.sources, arguments, cache=UNPACKED, cwd=Path(cwd))
        if result.returncode:  # uv's unpacked copy may be damaged, and the wheels have just been checked
            remove_tree(target)
            result = run_uv(context, downloads.index.sources, [*arguments, "--no-cache"], cache=UNPACKED, cwd=Path(cwd))
    if result.returncode:
        raise CellError("build", f"Cannot install {label(lock)}: {complaint(result.stdout)}", result.stdout)
    for script in (target / "bin").glob("*"):
        if script.is_file() and script.stat().st_size < 2**20 and bytes(interpreter) in (text := script.read_bytes()):
            script.unlink()  # it may be a hard link into uv's cache
            script.write_bytes(text.replace(bytes(interpreter), python.encode()))
            script.chmod(0o755)
    (target / "bin").mkdir(exist_ok=True)
    for pip in (target / "bin/pip", target / "bin/pip3"):
        if not pip.exists():  # otherwise the name would find the host's pip, and the host's packages
            pip.write_text(NO_PIP)
            pip.chmod(0o755)


def link_libdevice(cuda: Path) -> None:
    """conda's toolkit keeps libdevice in lib/, and XLA looks in nvvm/libdevice/."""
    for library in (cuda / "lib").glob("libdevice*.bc"):
        place = cuda / "nvvm/libdevice" / library.name
        if not place.exists():
            place.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(library, place)


def variables(lock: Lock, prefix: str, cuda: str) -> dict[str, str]:
    """What a process needs in order to find the lock's Python and CUDA, given where they are."""
    path = [f"{prefix}/bin"]
    if not lock.cuda:
        return {"PATH": path[0]}
    site = f"{prefix}/{site_packages(lock)}"
    names = (canonicalize_name(package.name).split("-") for package in lock.packages)
    parts = ["_".join(words[1:-1]) for words in names if words[0] == "nvidia" and words[-1].startswith("cu")]
    libraries = [f"{cuda}/lib"] if lock.cuda_packages or lock.cuda_from else []
    libraries += [f"{site}/nvidia/{part}/lib" for part in parts if part != "cuda_nvcc"]
    tools = f"{site}/nvidia/cuda_nvcc" if "cuda_nvcc" in parts else cuda
    return {
        "PATH": ":".join([*path, f"{tools}/bin"]),
        "LD_LIBRARY_PATH": ":".join(libraries),
        "XLA_FLAGS": f"--xla_gpu_cuda_data_dir={json.dumps(tools, ensure_ascii=False) if ' ' in tools else tools}",
    }


def read_check(output: str, subject: str) -> Check:
    lines = [line for line in output.splitlines() if line.startswith(CHECK_MARK)]
    if not lines:
        last = output.strip().rpartition("\n")[2]
        raise CellError("build", f"Python does not start in {subject}: {last}", output)
    return msgspec.json.decode(lines[-1].removeprefix(CHECK_MARK), type=Check)


def require_named_tensorflow(lock: Lock, check: Check) -> None:
    """A TensorFlow that fails to import is still the right one: its cells report that, each under its own variables."""
    wanted = versions.parse(lock.tensorflow)
    installed = [
        (canonicalize_name(name), versions.try_parse(v)) for name, _, v in (p.partition("-") for p in check.providers)
    ]
    if installed != [(lock.distribution, wanted)]:
        found = " and ".join(check.providers) or "none"
        raise CellError("build", f"The environment should hold only {lock.distribution} {wanted}, but holds {found}.")
    imported = versions.try_parse(check.tensorflow)
    if not check.error and (imported is None or imported.release != wanted.release):
        raise CellError("build", f"The TensorFlow that imports is {check.tensorflow}, not {wanted}.")
    if check.python != lock.python:
        raise CellError("build", f"The Python that starts is {check.python}, not {lock.python}.")
