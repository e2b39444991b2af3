"""What this host has. Its driver and cards are read through NVML."""

import contextlib
import os
import platform
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil
import pynvml

from tfmatrix.gpu.selection import select_cards
from tfmatrix.model.plan import Card, Host


@dataclass
class _Survey:
    """What NVML says of the host."""

    why_none: str
    """What to tell the user if there are no cards."""
    driver: str = ""
    cards: list[Card] = field(default_factory=list)


def describe_host(gpus: Sequence[str] = ()) -> Host:
    """`gpus` holds the words of `--gpus`."""
    survey = _survey()
    cards = select_cards(survey.cards, gpus, survey.why_none)
    if cards:
        no_gpu_because = ""
    elif survey.cards:
        no_gpu_because = "CUDA_VISIBLE_DEVICES hides every card."
    else:
        no_gpu_because = survey.why_none
    return Host(
        name=platform.node(),
        system=_system(),
        processor=_processor(),
        cores=cores(),
        memory=psutil.virtual_memory().total,
        driver=survey.driver,
        cards=cards,
        no_gpu_because=no_gpu_because,
    )


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _system() -> str:
    try:
        return platform.freedesktop_os_release()["PRETTY_NAME"]
    except (OSError, KeyError):
        return platform.system()


def _processor() -> str:
    with contextlib.suppress(OSError):
        model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        if model:
            return model[1]
    return platform.machine()


def _survey() -> _Survey:
    try:
        pynvml.nvmlInit()
        driver = pynvml.nvmlSystemGetDriverVersion()
        count = pynvml.nvmlDeviceGetCount()
    except pynvml.NVMLError_LibraryNotFound:
        return _Survey("no NVIDIA driver is installed.")
    except pynvml.NVMLError as error:
        return _Survey(f"NVML says: {error}.")
    survey = _Survey("the driver lists no card.", driver)
    for index in range(count):
        try:
            cards = _cards_at(index)
        except pynvml.NVMLError as error:
            survey.why_none = f"card {index} does not answer: {error}."
            continue
        if not cards:
            survey.why_none = f"card {index} is in MIG mode, and has no slices."
        survey.cards += cards
    return survey


def _cards_at(index: int) -> list[Card]:
    """A card in MIG mode computes only through its slices, so each of those is a card."""
    handle = pynvml.nvmlDeviceGetHandleByIndex(index)
    major, minor = pynvml.nvmlDeviceGetCudaComputeCapability(handle)
    capability = f"{major}.{minor}"
    if not _is_in_mig_mode(handle):
        return [_card(handle, index, capability)]
    return [_card(part, index, capability, number) for number, part in _slices(handle).items()]


def _card(handle: Any, index: int, capability: str, slice_number: int | None = None) -> Card:
    uuid = pynvml.nvmlDeviceGetUUID(handle)
    model = pynvml.nvmlDeviceGetName(handle)
    return Card(index, uuid, model, capability, _memory(handle), slice_number)


def _is_in_mig_mode(handle: Any) -> bool:
    try:
        current, _pending = pynvml.nvmlDeviceGetMigMode(handle)
    except (pynvml.NVMLError_NotSupported, pynvml.NVMLError_FunctionNotFound):
        return False
    return bool(current == pynvml.NVML_DEVICE_MIG_ENABLE)


def _slices(handle: Any) -> dict[int, Any]:
    """Each slice's handle, by its number."""
    found = {}
    for number in range(pynvml.nvmlDeviceGetMaxMigDeviceCount(handle)):
        with contextlib.suppress(pynvml.NVMLError_NotFound, pynvml.NVMLError_NoPermission):
            found[number] = pynvml.nvmlDeviceGetMigDeviceHandleByIndex(handle, number)
    return found


def _memory(handle: Any) -> int:
    try:
        return int(pynvml.nvmlDeviceGetMemoryInfo(handle).total)
    except (pynvml.NVMLError_NotSupported, pynvml.NVMLError_NoPermission):
        return 0
