"""The two ways in which Docker hands a card to a container: NVIDIA's hook, and the Container Device Interface."""

import shutil
from typing import Any

from docker.types import DeviceRequest

from tfmatrix.backends.containers import cdi


def has_hook(info: dict[str, Any]) -> bool:
    """`info` is the engine's account of itself, here and below."""
    runtimes = info.get("Runtimes") or {}
    return "nvidia" in runtimes or bool(shutil.which("nvidia-container-runtime-hook"))


def cdi_names(info: dict[str, Any]) -> set[str]:
    """Those of NVIDIA's devices, such as `0` and `GPU-…`. Older engines tell only where the specifications are."""
    discovered = info.get("DiscoveredDevices")
    if discovered:
        return _names_among(discovered)
    return cdi.names_specified_in(info.get("CDISpecDirs") or ())


def _names_among(devices: list[dict[str, str]]) -> set[str]:
    names = set()
    for device in devices:
        kind, _, name = device["ID"].partition("=")
        if kind == cdi.KIND:
            names.add(name)
    return names


def request(info: dict[str, Any], uuid: str) -> DeviceRequest:
    if not has_hook(info) and uuid in cdi_names(info):
        return DeviceRequest(driver="cdi", device_ids=[cdi.device_of(uuid)])
    return DeviceRequest(device_ids=[uuid], capabilities=[["gpu"]])
