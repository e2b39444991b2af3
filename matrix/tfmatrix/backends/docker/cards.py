"""The two ways in which Docker hands a card to a container: NVIDIA's hook, and the Container Device Interface."""

import contextlib
import re
import shutil
from pathlib import Path
from typing import Any

from docker.types import DeviceRequest

CDI_KIND = "nvidia.com/gpu"
NAME_IN_A_SPEC = re.compile(r"""\bname"?: *"?([\w:/-]+)""")


def has_hook(info: dict[str, Any]) -> bool:
    return "nvidia" in (info.get("Runtimes") or {}) or bool(shutil.which("nvidia-container-runtime-hook"))


def cdi_names(info: dict[str, Any]) -> set[str]:
    """Those of NVIDIA's devices, such as `0` and `GPU-…`. Older engines tell only where the specifications are."""
    if discovered := info.get("DiscoveredDevices"):
        kinds_and_names = (device["ID"].partition("=")[::2] for device in discovered)
        return {name for kind, name in kinds_and_names if kind == CDI_KIND}
    names: set[str] = set()
    for folder in info.get("CDISpecDirs") or ():
        for path in (*Path(folder).glob("*.yaml"), *Path(folder).glob("*.json")):
            with contextlib.suppress(OSError):
                text = path.read_text(encoding="utf-8", errors="replace")
                names.update(NAME_IN_A_SPEC.findall(text) if CDI_KIND in text else ())
    return names


def request(info: dict[str, Any], uuid: str) -> DeviceRequest:
    if not has_hook(info) and uuid in cdi_names(info):
        return DeviceRequest(driver="cdi", device_ids=[f"{CDI_KIND}={uuid}"])
    return DeviceRequest(device_ids=[uuid], capabilities=[["gpu"]])
