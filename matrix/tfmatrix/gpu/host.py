"""What this host has. Its driver and cards are read through NVML."""

import contextlib
import dataclasses
import os
import platform
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import psutil
import pynvml

from tfmatrix.model.plan import Card, Host
from tfmatrix.util.errors import UserError


def describe_host(gpus: Sequence[str] = ()) -> Host:
    system, processor = platform.system(), platform.machine()
    with contextlib.suppress(OSError, KeyError):
        system = platform.freedesktop_os_release()["PRETTY_NAME"]
    with contextlib.suppress(OSError):
        named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        processor = named[1] if named else processor
    host = Host(platform.node(), system, processor, cores(), psutil.virtual_memory().total)
    try:
        pynvml.nvmlInit()
        driver, count = pynvml.nvmlSystemGetDriverVersion(), pynvml.nvmlDeviceGetCount()
    except pynvml.NVMLError as error:
        absent = isinstance(error, pynvml.NVMLError_LibraryNotFound)
        reason = "no NVIDIA driver is installed." if absent else f"NVML says: {error}."
        return dataclasses.replace(host, no_gpu_because=reason, cards=_chosen([], gpus, reason))
    cards, reason = [], "the driver lists no card."
    for index in range(count):
        try:
            found = _cards_at(index)
            cards += found
            reason = reason if found else f"card {index} is in MIG mode, and has no slices."
        except pynvml.NVMLError as error:
            reason = f"card {index} does not answer: {error}."
    chosen = _chosen(cards, gpus, reason)
    if cards and not chosen:
        reason = "CUDA_VISIBLE_DEVICES hides every card."
    return dataclasses.replace(host, driver=driver, cards=chosen, no_gpu_because="" if chosen else reason)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _cards_at(index: int) -> list[Card]:
    """A card in MIG mode computes only through its slices, so each of those is a card."""
    handle = pynvml.nvmlDeviceGetHandleByIndex(index)
    major, minor = pynvml.nvmlDeviceGetCudaComputeCapability(handle)
    parts = _slices(handle) if _is_in_mig_mode(handle) else {None: handle}
    cards = []
    for number, part in parts.items():
        uuid, model = pynvml.nvmlDeviceGetUUID(part), pynvml.nvmlDeviceGetName(part)
        cards.append(Card(index, uuid, model, f"{major}.{minor}", _memory(part), number))
    return cards


def _is_in_mig_mode(handle: Any) -> bool:
    try:
        current, _pending = pynvml.nvmlDeviceGetMigMode(handle)
    except (pynvml.NVMLError_NotSupported, pynvml.NVMLError_FunctionNotFound):
        return False
    return bool(current == pynvml.NVML_DEVICE_MIG_ENABLE)


def _slices(handle: Any) -> dict[int | None, Any]:
    found: dict[int | None, Any] = {}
    for number in range(pynvml.nvmlDeviceGetMaxMigDeviceCount(handle)):
        with contextlib.suppress(pynvml.NVMLError_NotFound, pynvml.NVMLError_NoPermission):
            found[number] = pynvml.nvmlDeviceGetMigDeviceHandleByIndex(handle, number)
    return found


def _memory(handle: Any) -> int:
    try:
        return int(pynvml.nvmlDeviceGetMemoryInfo(handle).total)
    except (pynvml.NVMLError_NotSupported, pynvml.NVMLError_NoPermission):
        return 0


def _chosen(cards: list[Card], words: Sequence[str], reason: str) -> tuple[Card, ...]:
    """The cards that `--gpus` names; without it, those that the user's CUDA_VISIBLE_DEVICES leaves."""

    def named(word: str) -> list[Card]:
        if ":" in word:
            return [card for card in cards if card.place == word]
        if word.isdecimal() and len(word) < 3:
            return [card for card in cards if card.index == int(word)]
        return [c for c in cards if word == "all" or c.uuid.startswith(word) or word.lower() in c.model.lower()]

    for word in words:
        if not (word and named(word)):
            listed = "; ".join(f"{card.place} is a {card.model}" for card in cards)
            fix = f"On this host, {listed}." if cards else f"This host has none: {reason}"
            raise UserError(f"--gpus {word} names no card.", fix)
    if not words and (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        words = [word.strip() for word in visible.split(",") if word.strip()] or ["none at all"]
    return tuple(card for card in cards if not words or any(card in named(word) for word in words))
