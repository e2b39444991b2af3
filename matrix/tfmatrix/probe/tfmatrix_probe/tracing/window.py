"""Which of the script's steps are traced, and what has been met in the present one."""

import collections
import contextlib
import os
import sys
from typing import Any, Callable, Hashable, Iterator, List, Optional

from tfmatrix_probe import events, frames, steps

MOST_CALLS_OF_A_LINE = 2
"""Of the calls that train nothing, such as the batches of `predict`, only each line's first are traced."""
harmless = events.harmless("the inside of this step")


class _State:
    pauses = 0
    held_step: Optional[int] = None
    """While a compiled call runs eagerly, the step in which it began."""
    has_seen_a_difference = False


state = _State()
_counts: "collections.Counter[Hashable]" = collections.Counter()
before_the_next_pass: List[Callable[[], None]] = []


def request() -> Any:
    return events.job["trace"]


def step() -> int:
    """The training step that is under way or comes next, counted over all of the script's loops."""
    if state.held_step is not None:
        return state.held_step
    return steps.process.trained + 1


def is_listening() -> bool:
    return not state.pauses and bool(events.job.get("is_main")) and steps.on_main_thread()


def is_open() -> bool:
    return is_listening() and step() in request()["steps"]


@contextlib.contextmanager
def paused() -> Iterator[None]:
    """The probe's own use of TensorFlow is neither traced nor watched."""
    state.pauses += 1
    try:
        with steps.Covered():
            yield
    finally:
        state.pauses -= 1


@contextlib.contextmanager
def unheard() -> Iterator[None]:
    """The script's own work goes on, and is watched but not traced."""
    state.pauses += 1
    try:
        yield
    finally:
        state.pauses -= 1


def nth(*what: Hashable) -> int:
    """How often this has been met in the present step, counting this time."""
    _counts[(step(), *what)] += 1
    return _counts[(step(), *what)]


def is_an_early_call(kind: str) -> bool:
    return nth(kind, frames.call_site()) <= MOST_CALLS_OF_A_LINE


def finish_pass() -> None:
    while before_the_next_pass:
        action = before_the_next_pass.pop(0)
        with paused():
            action()


def begin_pass() -> None:
    """Call this where a forward pass may begin. Once the last traced step is over, the script has no more to tell."""
    if not is_listening():
        return
    finish_pass()
    if step() > max(request()["steps"]):
        leave()


def leave() -> None:
    events.emit("end", code=0, message="")
    for stream in sys.stdout, sys.stderr:
        stream.flush()
    os._exit(0)


def tensorflow() -> Any:
    return sys.modules["tensorflow"]


def is_eager() -> bool:
    context = sys.modules.get("tensorflow.python.eager.context")
    return bool(context and context.executing_eagerly())
