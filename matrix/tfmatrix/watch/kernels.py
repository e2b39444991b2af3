"""The runner's side of counting a GPU cell's kernels. native/kernel_counter.c is the other side."""

import sys

from tfmatrix.util.files import is_plain_file
from tfmatrix.watch.workspace import Workspace

LIBRARY = "libkernel_counter.so"
COUNT_FILE = "kernels"
COUNT_BYTES = 8


def prepare(space: Workspace) -> dict[str, str]:
    """Make the file that the cell counts in, and return the variables under which it does."""
    (space.out / COUNT_FILE).write_bytes(bytes(COUNT_BYTES))
    folder = f"{space.backend.probe}/native"
    variables = {"TFMATRIX_KERNELS": space.inside(f"out/{COUNT_FILE}")}
    if " " in folder:
        # LD_PRELOAD splits at spaces, and has no way to escape one.
        variables["LD_PRELOAD"] = LIBRARY
        variables["LD_LIBRARY_PATH"] = folder
    else:
        variables["LD_PRELOAD"] = f"{folder}/{LIBRARY}"
    return variables


def count(space: Workspace) -> int:
    path = space.out / COUNT_FILE
    if not is_plain_file(path):
        return 0
    with path.open("rb") as stream:
        return int.from_bytes(stream.read(COUNT_BYTES), sys.byteorder)
