"""Watches `tf.data` iteration in hand-written loops: how long it waits, and how many batches each pass gives."""

import sys
import time
from types import ModuleType
from typing import Any, Callable, Dict, Tuple

from tfmatrix_probe import events, frames, imports, loop_hooks, steps

harmless = events.harmless("the input")
_passes: Dict[frames.Site, Tuple[int, int]] = {}
"""For each line that iterates: the batches of its current pass, and the training steps there had been before it."""


def register() -> None:
    imports.on_import("tensorflow.python.data.ops.iterator_ops", _attach_iterator)


@harmless
def _attach_iterator(module: ModuleType) -> None:
    for name in ("OwnedIterator", "IteratorV2", "EagerIterator"):
        if name in vars(module):
            imports.wrap(vars(module)[name], "_next_internal", _watched_next)


def _watched_next(original: Any) -> Callable[..., Any]:
    def next_element(self: Any) -> Any:
        if steps.thread.covered or loop_hooks.is_in_a_function() or not steps.on_main_thread():
            return original(self)
        began = time.perf_counter()
        site = frames.call_site()
        try:
            element = original(self)
        except sys.modules["tensorflow.python.framework.errors_impl"].OutOfRangeError:
            end_pass(site)
            raise
        steps.thread.waited += time.perf_counter() - began
        steps.ticks[0] += 1
        count_batch(site)
        return element

    return next_element


def count_batch(site: frames.Site) -> None:
    batches, trained_before = _passes.get(site, (0, steps.trained[0]))
    _passes[site] = batches + 1, trained_before


def end_pass(site: frames.Site) -> None:
    batches, trained_before = _passes.pop(site, (0, steps.trained[0]))
    events.emit("pass", where=frames.where(site), batches=batches, steps=steps.trained[0] - trained_before)
