"""Making a folder of packages into an environment of a Python that is installed elsewhere."""

import os
import shutil
from pathlib import Path

from tfmatrix.model.lock import Lock
from tfmatrix.util.files import write_atomic


def python_in(folder: Path) -> str:
    return str(folder / "bin/python")


def make(folder: Path, lock: Lock, python_prefix: Path) -> None:
    write_atomic(folder / "pyvenv.cfg", _settings(python_prefix))
    for link, target in _links(folder, lock, python_prefix).items():
        if not link.is_symlink():
            link.unlink(missing_ok=True)
            link.symlink_to(target)
    if lock.has_python_2 and _lacks_its_copy(folder, python_prefix):
        shutil.copy(python_in(python_prefix), python_in(folder))


def lost_files(folder: Path, lock: Lock, python_prefix: Path) -> list[Path]:
    lost = [link for link in _links(folder, lock, python_prefix) if not link.is_symlink()]
    settings = folder / "pyvenv.cfg"
    if not settings.exists() or settings.read_bytes() != _settings(python_prefix):
        lost.append(settings)
    if lock.has_python_2 and _lacks_its_copy(folder, python_prefix):
        lost.append(Path(python_in(folder)))
    return lost


def _settings(python_prefix: Path) -> bytes:
    return os.fsencode(f"home = {python_prefix}/bin\ninclude-system-site-packages = false\n")


def _links(folder: Path, lock: Lock, python_prefix: Path) -> dict[Path, Path]:
    """Each link, with its target."""
    if lock.has_python_2:
        return _links_of_python_2(folder, python_prefix)
    names = ("python", "python3", f"python{lock.python}")
    return {folder / "bin" / name: Path(python_in(python_prefix)) for name in names}


def _links_of_python_2(folder: Path, python_prefix: Path) -> dict[Path, Path]:
    """It reads no pyvenv.cfg, and looks for its library beside its real file. So that is a copy, among links."""
    links = {folder / "bin" / name: Path("python") for name in ("python2", "python2.7")}
    for pattern in ("lib/*.so*", "lib/python2.7/*"):
        for path in python_prefix.glob(pattern):
            if path.name != "site-packages" and path.suffix not in (".pyc", ".pyo"):
                links[folder / path.relative_to(python_prefix)] = path
    links[folder / "include"] = python_prefix / "include"
    return links


def _lacks_its_copy(folder: Path, python_prefix: Path) -> bool:
    copy = Path(python_in(folder))
    return not copy.exists() or copy.stat().st_size != Path(python_in(python_prefix)).stat().st_size
