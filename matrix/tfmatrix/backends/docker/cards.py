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
    """`info` is the engine's account of itself, here and below."""
    runtimes = info.get("Runtimes") or {}
    return "nvidia" in runtimes or bool(shutil.which("nvidia-container-runtime-hook"))


def cdi_names(info: dict[str, Any]) -> set[str]:
    """Those of NVIDIA's devices, such as `0` and `GPU-…`. Older engines tell only where the specifications are."""
    discovered = info.get("DiscoveredDevices")
    if discovered:
        return _names_among(discovered)
    names = set()
    for folder in info.get("CDISpecDirs") or ():
        names |= _names_specified_in(Path(folder))
    return names


def _names_among(devices: list[dict[str, str]]) -> set[str]:
    names = set()
    for device in devices:
        kind, _, name = device["ID"].partition("=")
        if kind == CDI_KIND:
            names.add(name)
    return names


def _names_specified_in(folder: Path) -> set[str]:
    names = set()
    for path in [*folder.glob("*.yaml"), *folder.glob("*.json")]:
        with contextlib.suppress(OSError):
            specification = path.read_text(encoding="utf-8", errors="replace")
            if CDI_KIND in specification:
                names.update(NAME_IN_A_SPEC.findall(specification))
    return names


def request(info: dict[str, Any], uuid: str) -> DeviceRequest:
    if not has_hook(info) and uuid in cdi_names(info):
        return DeviceRequest(driver="cdi", device_ids=[f"{CDI_KIND}={uuid}"])
    return DeviceRequest(device_ids=[uuid], capabilities=[["gpu"]])
