"""What a local cell needs in order to reach NVIDIA's driver."""

import os
import shutil
from pathlib import Path

from tfmatrix.runtime.context import Context
from tfmatrix.runtime.tools import run_tool

UNIFIED_MEMORY = Path("/dev/nvidia-uvm")


def library_path() -> str:
    """The folders of the user's LD_LIBRARY_PATH that hold the driver. CUDA's stub of it cannot run."""
    folders = []
    for entry in os.environ.get("LD_LIBRARY_PATH", "").split(":"):
        folder = Path(entry).absolute()
        if entry and (folder / "libcuda.so.1").exists() and folder.name != "stubs":
            folders.append(str(folder))
    return ":".join(folders)


def make_devices(context: Context) -> None:
    """After a restart, CUDA has nvidia-modprobe make this device. That is setuid, which a user namespace undoes."""
    modprobe = shutil.which("nvidia-modprobe")
    if modprobe and not UNIFIED_MEMORY.exists():
        run_tool(context.stop, [modprobe, "--unified-memory", "--create-nvidia-device-file=0"])
