"""Samples a card through NVML while an attempt runs. Every reading is optional, since many cards lack some."""

import contextlib
import threading
import time
from collections.abc import Callable
from typing import Any, Self

import pynvml

from tfmatrix.model.attempt import Reading, Telemetry
from tfmatrix.model.plan import Card

INTERVAL = 0.5
MOST_READINGS = 600
ANSWER_SECONDS = 15
THROTTLES = {0x8: "hardware slowdown", 0x20: "software thermal", 0x40: "hardware thermal", 0x80: "power brake"}
"""The other clock reasons, such as idling and the power cap, are normal."""
XID_OFF_THE_BUS = 79
EVERY_INSTANCE = 0xFFFFFFFF
LOST = (pynvml.NVML_ERROR_GPU_IS_LOST, pynvml.NVML_ERROR_RESET_REQUIRED, pynvml.NVML_ERROR_DRIVER_NOT_LOADED)


class _Lost(Exception):
    pass


def _optional(*calls: Callable[[], Any]) -> Any:
    """The first of these that the driver supports."""
    for call in calls:
        try:
            return call()
        except pynvml.NVMLError as error:
            if error.value in LOST:
                raise _Lost(str(error)) from None
        except (pynvml.NVMLLibraryMismatchError, AttributeError):
            continue
    return None


def _handle(card: Card) -> Any:
    try:
        return pynvml.nvmlDeviceGetHandleByUUID(card.uuid)
    except pynvml.NVMLError as error:
        raise _Lost(str(error)) from None


def why_lost(card: Card) -> str:
    """Empty if the card answers. A wedged driver blocks its callers, so the question is asked on a thread."""
    answer: list[str] = []

    def ask() -> None:
        try:
            _optional(lambda: pynvml.nvmlDeviceGetMemoryInfo(_handle(card)))
            answer.append("")
        except _Lost as error:
            answer.append(str(error))

    asking = threading.Thread(target=ask, daemon=True)
    asking.start()
    asking.join(ANSWER_SECONDS)
    return answer[0] if answer else "the driver gives no answer"


class Sampler:
    def __init__(self, card: Card) -> None:
        self.card = card
        self.own_pids: Callable[[], set[int]] = set
        self._readings: list[Reading] = []
        self._xids: list[int] = []
        self._own: set[int] = set()
        self._others: set[int] = set()
        self._lost = ""
        self._whole: Any = None
        """The card itself, or the one that a MIG slice is part of. Only that has events, clocks, heat and power."""
        self._instance: int | None = None
        self._began = time.monotonic()
        self._registered, self._stop = threading.Event(), threading.Event()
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
        lost = self._lost or ("the driver gives no answer" if self._thread.is_alive() else "")
        lost = lost or ("it has fallen off the bus (Xid 79)" if XID_OFF_THE_BUS in self._xids else "")
        every = len(self._readings) // MOST_READINGS + 1
        last = len(self._readings) - 1
        first_throttled = next((r for r in self._readings if r.throttled), None)
        kept = (r for n, r in enumerate(self._readings) if n % every == 0 or n == last or r is first_throttled)
        return Telemetry(
            self.card.model, self.card.memory, tuple(kept), tuple(self._xids), tuple(sorted(self._others)), lost
        )

    def _run(self) -> None:
        events = None
        try:
            handle = _handle(self.card)
            self._whole = handle
            if self.card.slice is not None:
                self._whole = _optional(lambda: pynvml.nvmlDeviceGetDeviceHandleFromMigDeviceHandle(handle)) or handle
                self._instance = _optional(lambda: pynvml.nvmlDeviceGetGpuInstanceId(handle))
            events = _optional(lambda: self._register(self._whole))
            self._sample(handle, events)  # whoever is on the card now is not this cell
            self._registered.set()
            while not self._stop.wait(INTERVAL):
                self._sample(handle, events)
            self._sample(handle, events)
        except _Lost as error:
            self._lost = str(error)
        finally:
            self._registered.set()
            with contextlib.suppress(pynvml.NVMLError):
                if events:
                    pynvml.nvmlEventSetFree(events)

    @staticmethod
    def _register(handle: Any) -> Any:
        wanted = pynvml.nvmlEventTypeXidCriticalError & pynvml.nvmlDeviceGetSupportedEventTypes(handle)
        if not wanted:
            return None
        events = pynvml.nvmlEventSetCreate()
        pynvml.nvmlDeviceRegisterEvents(handle, wanted, events)
        return events

    def _sample(self, handle: Any, events: Any) -> None:
        while events and len(self._xids) < 100 and (event := _optional(lambda: pynvml.nvmlEventSetWait(events, 1))):
            if self._instance is None or event.gpuInstanceId in (self._instance, EVERY_INSTANCE):
                self._xids.append(event.eventData)
        whole = self._whole
        reasons = _optional(
            lambda: pynvml.nvmlDeviceGetCurrentClocksEventReasons(whole),
            lambda: pynvml.nvmlDeviceGetCurrentClocksThrottleReasons(whole),
        )
        self._readings.append(
            Reading(
                round(time.monotonic() - self._began, 2),
                _optional(lambda: pynvml.nvmlDeviceGetUtilizationRates(handle).gpu),
                _optional(lambda: pynvml.nvmlDeviceGetMemoryInfo(handle).used),
                _optional(
                    lambda: pynvml.nvmlDeviceGetTemperature(whole, pynvml.NVML_TEMPERATURE_GPU),
                    lambda: pynvml.nvmlDeviceGetTemperatureV(whole, pynvml.NVML_TEMPERATURE_GPU),
                ),
                _optional(lambda: pynvml.nvmlDeviceGetPowerUsage(whole) / 1000),
                tuple(name for bit, name in THROTTLES.items() if (reasons or 0) & bit),
            )
        )
        running = _optional(
            lambda: pynvml.nvmlDeviceGetComputeRunningProcesses(handle),
            lambda: pynvml.nvmlDeviceGetComputeRunningProcesses_v2(handle),
        )
        if unknown := {process.pid for process in running or ()} - self._own - self._others:
            self._own |= self.own_pids()
            self._others |= unknown - self._own
