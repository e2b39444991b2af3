"""Packs tfmatrix, Keras and the packages that they need into one file, which checks a GPU host that has no network."""

import argparse
import shutil
import subprocess
import sys
import tempfile
import zipapp
from pathlib import Path

from uv import find_uv_bin

HERE = Path(__file__).resolve().parent
LIMIT_MIB = 55
TARGET = ["--python-version=3.12", "--python-platform=x86_64-manylinux_2_28"]
ONLY_FOR_BUILDING = ("uv", "py-rattler")
"""The check uses the host's own Python, and these two would take most of the pack."""


def uv(*arguments: str | Path) -> None:
    subprocess.run([find_uv_bin(), "--quiet", *arguments], cwd=HERE.parent, check=True, stdout=subprocess.DEVNULL)


def install_locked(selection: list[str], target: Path, scratch: Path) -> None:
    """Install the part of uv.lock that `selection` names, in flags of `uv export`."""
    listed = scratch / "requirements.txt"
    uv("export", "--frozen", "--no-emit-project", *selection, "--output-file", listed)
    uv("pip", "install", "--no-deps", "--only-binary=:all:", *TARGET, "--target", target, "--requirements", listed)


def install_tfmatrix(target: Path, scratch: Path) -> None:
    uv("build", "--wheel", "--out-dir", scratch)
    (wheel,) = scratch.glob("tfmatrix-*.whl")
    shutil.unpack_archive(wheel, target, "zip")


def write_pack(file: Path, scratch: Path) -> None:
    contents = scratch / "contents"
    shutil.copytree(HERE, contents, ignore=shutil.ignore_patterns("__pycache__", "pack.py"))
    left_out = [f"--no-emit-package={package}" for package in ONLY_FOR_BUILDING]
    install_locked(["--no-default-groups", *left_out], contents / "for_runner", scratch)
    install_locked(["--only-group=gpu-check"], contents / "for_cells", scratch)
    install_tfmatrix(contents / "for_runner", scratch)
    file.parent.mkdir(parents=True, exist_ok=True)
    zipapp.create_archive(contents, file, compressed=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=Path("dist/tfmatrix-gpu-check.pyz"))
    file = parser.parse_args().file
    with tempfile.TemporaryDirectory() as scratch:
        write_pack(file, Path(scratch))
    size = file.stat().st_size / 2**20
    print(f"Wrote {file}, of {size:.1f} MiB; the limit is {LIMIT_MIB}. On the GPU host, run: python3 {file.name}")
    if size >= LIMIT_MIB:
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
