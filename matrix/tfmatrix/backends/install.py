"""Unpacking a lock into folders. Every backend uses this, so they all hold the same files."""

import json
import shutil
import tempfile
from pathlib import Path

from packaging.utils import canonicalize_name

from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.model.lock import Archive, Lock
from tfmatrix.resolve import without_uv
from tfmatrix.resolve.uv import complaint, run_uv
from tfmatrix.resolve.wheels import wheel_of
from tfmatrix.sources.conda import Conda
from tfmatrix.store.cache_keys import cache_key
from tfmatrix.util import versions
from tfmatrix.util.files import remove_tree

UNPACKED = "uv-unpacked"
LARGEST_SCRIPT = 2**20
NO_PIP = '#!/bin/sh\necho "This environment is locked and has no pip. Add packages with --with or -r." >&2\nexit 1\n'
NVCC = "cuda_nvcc"


def label(lock: Lock) -> str:
    if lock.cuda:
        return f"TensorFlow {lock.tensorflow} (Python {lock.python}, CUDA {lock.cuda}, cuDNN {lock.cudnn})"
    return f"TensorFlow {lock.tensorflow} (Python {lock.python})"


def python_label(lock: Lock) -> str:
    return f"Python {lock.python}"


def cuda_label(lock: Lock) -> str:
    return f"CUDA {lock.cuda} and cuDNN {lock.cudnn}"


def site_packages(lock: Lock) -> str:
    return f"lib/python{lock.python}/site-packages"


def unpacked_item(name: str, version: str) -> str:
    """The cache's name for a wheel as uv unpacked it. Local environments are hard links to those files."""
    normal_version = versions.try_parse(version) or version
    return f"unpacked/{canonicalize_name(name)}-{normal_version}"


def not_yet_unpacked(cache: Path, lock: Lock) -> list[Archive]:
    """The archives of a lock that a build would add to the cache."""
    unpacked = set()
    for metadata in (cache / UNPACKED).glob("archive-*/*/*.dist-info"):
        name, _, version = metadata.stem.rpartition("-")
        unpacked.add(unpacked_item(name, version))
    new = [each for each in lock.packages if unpacked_item(each.name, each.version) not in unpacked]
    for packages in (lock.interpreter, lock.cuda_packages):
        if not (cache / "prefixes" / cache_key(packages)).exists():
            new += packages
    return new


def install_packages(conda: Conda, lock: Lock, target: Path, python: str, share_files: bool = True) -> None:
    """Install the lock's wheels under `target`, with scripts that start `python`.

    With `share_files`, the files are hard links to the cache's unpacked wheels. Without it, they are unpacked anew.
    """
    interpreter = conda.prefix(lock.interpreter, python_label(lock)) / "bin/python"
    wheels = _fetch_wheels(conda, lock, interpreter)
    with conda.context.events.activity(f"Unpacking {label(lock)}"):
        if without_uv.is_needed(lock.python):
            without_uv.install(wheels, target, lock.python, interpreter)
        else:
            _unpack(conda, lock, wheels, interpreter, target, share_files)
    scripts = target / "bin"
    _point_scripts_at(python, scripts, interpreter)
    _shadow_pip(scripts)


def _fetch_wheels(conda: Conda, lock: Lock, interpreter: Path) -> list[Path]:
    conda.downloads.fetch(lock.packages, label(lock))
    for package in lock.packages:
        item = unpacked_item(package.name, package.version)
        conda.context.cache.use(item, f"{package.name} {package.version}")
    return [wheel_of(conda.downloads, package, interpreter, lock.python, lock.as_of) for package in lock.packages]


def _unpack(conda: Conda, lock: Lock, wheels: list[Path], interpreter: Path, target: Path, share_files: bool) -> None:
    context = conda.context
    sources = conda.downloads.index.sources
    arguments = ["pip", "install", "--offline", "--no-index", "--no-deps", "--link-mode=hardlink"]
    arguments += [f"--python={interpreter}", f"--prefix={target}"]
    arguments += [wheel.as_uri() for wheel in wheels]
    with tempfile.TemporaryDirectory(dir=context.cache.scratch()) as cwd:
        if share_files:
            result = run_uv(context, sources, arguments, cache=UNPACKED, cwd=Path(cwd))
            if result.returncode == 0:
                return
        # uv's unpacked copy may be damaged, whereas the wheels have just been checked.
        remove_tree(target)
        result = run_uv(context, sources, arguments, cache=f"{cwd}/unpacked", cwd=Path(cwd))
    if result.returncode:
        raise CellError(Kind.BUILD, f"Cannot install {label(lock)}: {complaint(result.stdout)}", result.stdout)


def _point_scripts_at(python: str, scripts: Path, interpreter: Path) -> None:
    """uv's scripts start the interpreter that it was given, which does not see the environment's packages."""
    for script in scripts.glob("*"):
        if not script.is_file() or script.stat().st_size >= LARGEST_SCRIPT:
            continue
        text = script.read_bytes()
        if bytes(interpreter) in text:
            script.unlink()  # It may be a hard link into uv's cache.
            script.write_bytes(text.replace(bytes(interpreter), python.encode()))
            script.chmod(0o755)


def _shadow_pip(scripts: Path) -> None:
    """Otherwise the name would find the host's pip, and the host's packages."""
    scripts.mkdir(exist_ok=True)
    for name in ("pip", "pip3"):
        pip = scripts / name
        if not pip.exists():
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
    if not lock.cuda:
        return {"PATH": f"{prefix}/bin"}
    libraries = []
    if lock.cuda_packages or lock.cuda_from:
        libraries.append(f"{cuda}/lib")
    tools = cuda
    for part in _nvidia_parts(lock):
        folder = f"{prefix}/{site_packages(lock)}/nvidia/{part}"
        if part == NVCC:
            tools = folder
        else:
            libraries.append(f"{folder}/lib")
    return {
        "PATH": f"{prefix}/bin:{tools}/bin",
        "LD_LIBRARY_PATH": ":".join(libraries),
        "XLA_FLAGS": f"--xla_gpu_cuda_data_dir={_quoted_for_xla(tools)}",
    }


def _nvidia_parts(lock: Lock) -> list[str]:
    """The folders that NVIDIA's wheels make under `nvidia`, such as `cuda_runtime` for `nvidia-cuda-runtime-cu12`."""
    parts = []
    for package in lock.packages:
        words = canonicalize_name(package.name).split("-")
        if words[0] == "nvidia" and words[-1].startswith("cu"):
            parts.append("_".join(words[1:-1]))
    return parts


def _quoted_for_xla(path: str) -> str:
    if " " in path:
        return json.dumps(path, ensure_ascii=False)
    return path
