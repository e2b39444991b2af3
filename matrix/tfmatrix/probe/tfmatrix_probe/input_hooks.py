"""Watches `tf.data` iteration in hand-written loops: how long it waits, and how many batches each pass gives."""

import collections
import sys
import time
from types import ModuleType
from typing import Any, Callable, Dict

from tfmatrix_probe import events, frames, imports, loop_hooks, steps

MOST_EMPTY_PASSES = 1000
harmless = events.harmless("the input")
_empty_passes: "collections.Counter[frames.Site]" = collections.Counter()


class _Pass:
    """One pass over an input."""

    def __init__(self) -> None:
        self.batches = 0
        self.trained_before = steps.process.trained


_passes: Dict[frames.Site, _Pass] = {}
"""The current pass of each line that iterates."""


def register() -> None:
    imports.on_import("tensorflow.python.data.ops.iterator_ops", _attach_iterator)
    imports.on_import("tensorflow.python.data.ops.dataset_ops", _attach_dataset)


@harmless
def _attach_dataset(module: ModuleType) -> None:
    def make(original: Any) -> Callable[..., Any]:
        def repeat(self: Any, *args: Any, **kwargs: Any) -> Any:
            _note_repeat(args, kwargs)
            return original(self, *args, **kwargs)

        return repeat

    for name in ("Dataset", "DatasetV2"):
        if name in vars(module):
            imports.wrap(vars(module)[name], "repeat", make)


@harmless
def _note_repeat(args: Any, kwargs: Dict[str, Any]) -> None:
    """A repeat inside a watched call is left out, because Keras repeats arrays for itself in a way that cannot spin."""
    count = kwargs.get("count")
    if args:
        count = args[0]
    is_endless = count is None or (isinstance(count, int) and count < 0)
    if is_endless and not steps.thread.covered and not steps.process.has_endless_input:
        steps.process.has_endless_input = True
        events.emit("endless-input", where=frames.where(frames.call_site()))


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
        steps.process.ticks += 1
        count_batch(site)
        return element

    return next_element


def count_batch(site: frames.Site) -> None:
    current = _passes.get(site)
    if current is None:
        current = _passes[site] = _Pass()
    current.batches += 1


def end_pass(site: frames.Site) -> None:
    ended = _passes.pop(site, _Pass())
    if not ended.batches:
        _empty_passes[site] += 1
    if _empty_passes[site] <= MOST_EMPTY_PASSES:
        trained = steps.process.trained - ended.trained_before
        events.emit("pass", where=frames.where(site), batches=ended.batches, steps=trained)
