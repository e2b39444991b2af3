"""Checks tfmatrix on this host's GPU, through JAX or PyTorch. It needs no network, no Docker and no TensorFlow."""

import argparse
import datetime
import importlib.metadata
import importlib.util
import platform
import shutil
import sys
import tempfile
import time
from pathlib import Path

import checks

BACKENDS = ("jax", "torch")


def unpack(folder: Path) -> None:
    """Of what Keras needs, the host's own packages are kept, since its JAX or PyTorch was built for them."""
    shutil.unpack_archive(Path(__file__).parent, folder, "zip")
    (folder / "for_runner/bin/py-spy").chmod(0o755)
    for package in list((folder / "for_cells").glob("*/__init__.py")):
        name = package.parent.name
        if name != "keras" and importlib.util.find_spec(name):
            for part in (package.parent, *package.parent.parent.glob(f"{name}-*.dist-info")):
                shutil.rmtree(part)


def write_record(host: checks.Host, results: list[checks.Result], seconds: float) -> str:
    libraries = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in host.backends)
    lines = [
        f"# tfmatrix's GPU check, {datetime.date.today()}",
        "",
        f"- Card: {host.card or 'none'}",
        f"- Driver: {host.driver or 'none'}",
        f"- Python {platform.python_version()}, {libraries}",
        f"- {sum(result.holds for result in results)} of {len(results)} checks hold, in {seconds:.0f} s",
        "",
        "| Check | Result | Seen |",
        "|---|---|---|",
    ]
    for result in results:
        seen = " ".join(result.seen.split()).replace("|", "\\|")
        lines.append(f"| {result.name} | {'holds' if result.holds else 'FAILS'} | {seen} |")
    return "\n".join(lines) + "\n"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 tfmatrix-gpu-check.pyz", description=__doc__)
    parser.add_argument("--backend", choices=BACKENDS, help="Default: each that is installed.")
    parser.add_argument("--out", type=Path, default=Path("gpu-check"), help="For the record and the runs.")
    arguments = parser.parse_args()
    if sys.version_info[:2] != (3, 12):
        parser.error(f"This pack is for Python 3.12, and this is {platform.python_version()}. Start it with a 3.12.")
    wanted = [arguments.backend] if arguments.backend else BACKENDS
    backends = [name for name in wanted if importlib.util.find_spec(name)]
    if not backends:
        parser.error(f"{sys.executable} has no {' or '.join(wanted)}. Start the pack with a Python that has.")
    out = arguments.out.resolve()
    try:
        (out / "runs").mkdir(parents=True)
    except OSError as error:
        parser.error(f"Cannot make {out / 'runs'}: {error.strerror}. Name another folder with --out.")
    began, results = time.monotonic(), []
    with tempfile.TemporaryDirectory(prefix="tfmatrix-check-") as name:
        unpack(Path(name))
        host = checks.Host(Path(name), out / "runs", backends)
        for result in checks.run_all(host):
            print(f"{'holds' if result.holds else 'FAILS'}  {result.name}: {result.seen}", flush=True)
            results.append(result)
            (out / "record.md").write_text(write_record(host, results, time.monotonic() - began), encoding="utf-8")
    print(f"The record is in {out / 'record.md'}.")
    return int(not all(result.holds for result in results))


if __name__ == "__main__":
    sys.exit(main())
