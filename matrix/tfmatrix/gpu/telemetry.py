"""Samples a card through NVML while an attempt runs. Every reading is optional, since many cards lack some."""

import contextlib
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, Self

import pynvml

from tfmatrix.gpu.nvml import ANSWER_SECONDS, NO_ANSWER, CardLost, handle_of, optional
from tfmatrix.model.attempt import Reading, Telemetry
from tfmatrix.model.plan import Card

INTERVAL = 0.5
MOST_READINGS = 600
MOST_XIDS = 100
THROTTLES = {0x8: "hardware slowdown", 0x20: "software thermal", 0x40: "hardware thermal", 0x80: "power brake"}
"""The other clock reasons, such as idling and the power cap, are normal."""
XID_OFF_THE_BUS = 79
EVERY_INSTANCE = 0xFFFFFFFF


class Sampler:
    def __init__(self, card: Card) -> None:
        self.card = card
        self.own_pids: Callable[[], set[int]] = set
        """Lists the cell's processes. The caller sets it once the cell has started."""
        self._readings: list[Reading] = []
        self._xids: list[int] = []
        self._own: set[int] = set()
        self._others: set[int] = set()
        self._lost = ""
        self._began = time.monotonic()
        self._registered = threading.Event()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        self._registered.wait(ANSWER_SECONDS)
        return self

    def __exit__(self, *details: object) -> None:
        self._stop.set()

    def finish(self) -> Telemetry:
        """Takes a last reading, so call it before a hung cell is ended."""
        self._stop.set()
        self._thread.join(ANSWER_SECONDS)
        readings = thinned(self._readings)
        others = tuple(sorted(self._others))
        return Telemetry(self.card.model, self.card.memory, readings, tuple(self._xids), others, self._why_lost())

    def _why_lost(self) -> str:
        if self._lost:
            return self._lost
        if self._thread.is_alive():
            return NO_ANSWER
        if XID_OFF_THE_BUS in self._xids:
            return "it has fallen off the bus (Xid 79)"
        return ""

    def _run(self) -> None:
        try:
            with contextlib.closing(_Device(self.card)) as device:
                self._sample(device)  # Whoever is on the card at this point is not this cell.
                self._registered.set()
                while not self._stop.wait(INTERVAL):
                    self._sample(device)
                self._sample(device)
        except CardLost as error:
            self._lost = str(error)
        finally:
            self._registered.set()

    def _sample(self, device: "_Device") -> None:
        self._collect_xids(device)
        self._readings.append(device.read(since=self._began))
        unknown = device.pids() - self._own - self._others
        if unknown:
            self._own |= self.own_pids()
            self._others |= unknown - self._own

    def _collect_xids(self, device: "_Device") -> None:
        while len(self._xids) < MOST_XIDS:
            event = device.next_event()
            if not event:
                return
            if device.is_concerned_by(event):
                self._xids.append(event.eventData)


def thinned(readings: Sequence[Reading]) -> tuple[Reading, ...]:
    """About `MOST_READINGS` at most, evenly spaced. The last one and the first throttled one are always kept."""
    if not readings:
        return ()
    stride = len(readings) // MOST_READINGS + 1
    kept = set(range(0, len(readings), stride))
    kept.add(len(readings) - 1)
    for position, reading in enumerate(readings):
        if reading.throttled:
            kept.add(position)
            break
    return tuple(readings[position] for position in sorted(kept))


class _Device:
    """NVML's handles for one card or MIG slice. Making one, and each question to it, can raise `CardLost`."""

    def __init__(self, card: Card) -> None:
        self._handle = handle_of(card)
        self._whole = self._handle
        """The card itself, or the one that a MIG slice is part of. Only that has events, clocks, heat and power."""
        self._instance: int | None = None
        if card.slice is not None:
            parent = optional(lambda: pynvml.nvmlDeviceGetDeviceHandleFromMigDeviceHandle(self._handle))
            if parent:
                self._whole = parent
            self._instance = optional(lambda: pynvml.nvmlDeviceGetGpuInstanceId(self._handle))
        self._events = optional(self._register_for_xids)

    def _register_for_xids(self) -> Any:
        supported = pynvml.nvmlDeviceGetSupportedEventTypes(self._whole)
        types = supported & pynvml.nvmlEventTypeXidCriticalError
        if not types:
            return None
        events = pynvml.nvmlEventSetCreate()
        pynvml.nvmlDeviceRegisterEvents(self._whole, types, events)
        return events

    def next_event(self) -> Any:
        """None if no event is waiting."""
        if not self._events:
            return None
        return optional(lambda: pynvml.nvmlEventSetWait(self._events, 1))

    def is_concerned_by(self, event: Any) -> bool:
        """A slice also hears the events of the card's other slices."""
        return self._instance is None or event.gpuInstanceId in (self._instance, EVERY_INSTANCE)

    def read(self, since: float) -> Reading:
        throttles = self._throttles()
        seconds = round(time.monotonic() - since, 2)
        busy = optional(lambda: pynvml.nvmlDeviceGetUtilizationRates(self._handle).gpu)
        memory = optional(lambda: pynvml.nvmlDeviceGetMemoryInfo(self._handle).used)
        degrees = optional(
            lambda: pynvml.nvmlDeviceGetTemperature(self._whole, pynvml.NVML_TEMPERATURE_GPU),
            lambda: pynvml.nvmlDeviceGetTemperatureV(self._whole, pynvml.NVML_TEMPERATURE_GPU),
        )
        watts = optional(lambda: pynvml.nvmlDeviceGetPowerUsage(self._whole) / 1000)
        return Reading(seconds, busy, memory, degrees, watts, throttles)

    def _throttles(self) -> tuple[str, ...]:
        reasons = optional(
            lambda: pynvml.nvmlDeviceGetCurrentClocksEventReasons(self._whole),
            lambda: pynvml.nvmlDeviceGetCurrentClocksThrottleReasons(self._whole),
        )
        if not reasons:
            return ()
        return tuple(name for bit, name in THROTTLES.items() if reasons & bit)

    def pids(self) -> set[int]:
        running = optional(
            lambda: pynvml.nvmlDeviceGetComputeRunningProcesses(self._handle),
            lambda: pynvml.nvmlDeviceGetComputeRunningProcesses_v2(self._handle),
        )
        if not running:
            return set()
        return {process.pid for process in running}

    def close(self) -> None:
        if self._events:
            with contextlib.suppress(pynvml.NVMLError):
                pynvml.nvmlEventSetFree(self._events)
