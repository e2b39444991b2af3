"""Asking NVML about a card that may lack a reading, or may have stopped answering."""

import queue
import threading
from collections.abc import Callable
from typing import Any

import pynvml

from tfmatrix.model.plan import Card

ANSWER_SECONDS = 15
NO_ANSWER = "the driver gives no answer"
LOST_CODES = (pynvml.NVML_ERROR_GPU_IS_LOST, pynvml.NVML_ERROR_RESET_REQUIRED, pynvml.NVML_ERROR_DRIVER_NOT_LOADED)


class CardLost(Exception):
    """The card has stopped answering. The message is NVML's reason."""


def optional(*calls: Callable[[], Any]) -> Any:
    """The result of the first of these that the driver supports, or None."""
    for call in calls:
        try:
            return call()
        except pynvml.NVMLError as error:
            if error.value in LOST_CODES:
                raise CardLost(str(error)) from None
        except (pynvml.NVMLLibraryMismatchError, AttributeError):
            continue
    return None


def handle_of(card: Card) -> Any:
    try:
        return pynvml.nvmlDeviceGetHandleByUUID(card.uuid)
    except pynvml.NVMLError as error:
        raise CardLost(str(error)) from None


def why_lost(card: Card) -> str:
    """Empty if the card answers. A wedged driver blocks its callers, so the question is asked on a thread."""
    answers: queue.SimpleQueue[str] = queue.SimpleQueue()

    def ask() -> None:
        try:
            optional(lambda: pynvml.nvmlDeviceGetMemoryInfo(handle_of(card)))
        except CardLost as error:
            answers.put(str(error))
        else:
            answers.put("")

    asking = threading.Thread(target=ask, daemon=True)
    asking.start()
    asking.join(ANSWER_SECONDS)
    if answers.empty():
        return NO_ANSWER
    return answers.get()
