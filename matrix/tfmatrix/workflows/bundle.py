"""Packing a stored run into one zip."""

from dataclasses import dataclass
from pathlib import Path

from tfmatrix.bundle.packing import Packed, pack
from tfmatrix.bundle.unpacking import is_bundle
from tfmatrix.store.run import Run
from tfmatrix.util.errors import UserError


@dataclass(frozen=True)
class WrittenBundle:
    path: Path
    packed: Packed


def write_bundle(source: str, out: str | None) -> WrittenBundle:
    """Without `out`, the zip takes the run's name and goes into the current folder."""
    run = Run.existing(Path(source))
    default_name = f"{run.folder.resolve().name}.zip"
    path = Path(out or default_name)
    if not is_bundle(path.name) or path.is_dir():
        raise UserError(f"A bundle's name ends in .zip, and {path} does not.", f"Did you mean {path}.zip?")
    return WrittenBundle(path, pack(run, path))
