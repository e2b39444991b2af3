"""A folder as a layer of an image, in the form that Docker and Podman take in."""

import datetime
import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tfmatrix.backends.containers.recipe import Recipe
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.runtime.stop import Stop
from tfmatrix.runtime.tools import run_tool
from tfmatrix.util.files import CHUNK_BYTES, to_compact_json

TOTAL = re.compile(r"Total bytes written: (\d+)")


def _tar_command(folder: Path, keeps_modes: bool = False) -> list[str]:
    command = ["tar", "-C", str(folder), "--owner=0", "--group=0", "--hard-dereference"]
    if not keeps_modes:
        command.append("--mode=a+rX")  # A cell is not root, whatever the user's umask was.
    return [*command, "-c", *sorted(os.listdir(folder))]


def tar_of(folder: Path, stop: Stop, keeps_modes: bool = False) -> Iterator[bytes]:
    command = _tar_command(folder, keeps_modes)
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=_for_tar(), start_new_session=True) as tar:
        assert tar.stdout
        while chunk := tar.stdout.read(CHUNK_BYTES):
            stop.check()
            yield chunk
    if tar.returncode:
        raise CellError(Kind.HOST, f"tar cannot read {folder}.")


def size_of_tar(folder: Path, stop: Stop) -> int:
    """tar reads no file when it writes to /dev/null."""
    result = run_tool(stop, [*_tar_command(folder), "--totals", f"--file={os.devnull}"], _for_tar())
    total = TOTAL.search(result.stdout)
    if result.returncode or not total:
        raise CellError(Kind.HOST, f"tar cannot read {folder}.", result.stdout)
    return int(total[1])


def _for_tar() -> dict[str, str]:
    """Neither the user's language nor their TAR_OPTIONS may change what it writes."""
    return {"PATH": os.environ.get("PATH", os.defpath)}


def configuration(recipe: Recipe, parent: dict[str, Any], layer_digest: str) -> bytes:
    """The new image's configuration. `parent` is what the engine's `inspect` gives."""
    inherited = parent["Config"] or {}
    settings = inherited | {
        "Env": [f"{name}={value}" for name, value in recipe.variables.items()],
        "Labels": (inherited.get("Labels") or {}) | recipe.labels,
    }
    layers = [*parent["RootFS"]["Layers"], layer_digest]
    now = datetime.datetime.now(datetime.UTC).isoformat()
    return to_compact_json(
        {
            "architecture": parent["Architecture"],
            "os": parent["Os"],
            "created": now,
            "config": settings,
            "rootfs": {"type": "layers", "diff_ids": layers},
            "history": [{"created": now, "created_by": "tfmatrix"} for _ in layers],
        }
    )
