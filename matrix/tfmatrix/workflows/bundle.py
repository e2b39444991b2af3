"""Packing a stored run into one zip."""

import functools
import platform
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.bundle.packing import Packed, pack
from tfmatrix.bundle.reproduction import Check, Trial, not_checked
from tfmatrix.bundle.unpacking import is_bundle
from tfmatrix.runtime.context import Context
from tfmatrix.store.run import Run
from tfmatrix.util.errors import UserError

OpenContext = Callable[[], AbstractContextManager[Context]]


@dataclass(frozen=True)
class WrittenBundle:
    path: Path
    packed: Packed


def write_bundle(source: str, out: str | None, include: Sequence[str], check_in: OpenContext | None) -> WrittenBundle:
    """Without `out`, the zip takes the run's name and goes into the current folder.

    With `check_in`, one failing cell is run again from the zip, in the context that it opens.
    """
    run = Run.existing(Path(source))
    if run.has_plan and run.plan().is_a_crossload:
        fix = "Put a saved model beside the loading script, run that, and bundle its run."
        raise UserError(f"{source} was made by crossload, and a bundle cannot hand files from cell to cell.", fix)
    default_name = f"{run.folder.resolve().name}.zip"
    path = Path(out or default_name)
    if not is_bundle(path.name) or path.is_dir():
        raise UserError(f"A bundle's name ends in .zip, and {path} does not.", f"Did you mean {path}.zip?")
    check = None
    if check_in:
        check = functools.partial(_check, run, check_in)
    return WrittenBundle(path, pack(run, path, include, check))


def _check(run: Run, open_context: OpenContext, trial: Trial) -> Check:
    if sys.platform != "linux" or platform.machine() != "x86_64":
        return not_checked("Cells run only on Linux on x86-64.")
    from tfmatrix.workflows.bundle_check import check_bundle  # Other systems cannot import all that runs a cell.

    with open_context() as context:
        return check_bundle(context, run.plan(), trial)
