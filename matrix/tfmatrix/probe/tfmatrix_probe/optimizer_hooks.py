"""Notes that a script set an optimizer up, that it applied one, and that it loaded weights instead."""

import re
import sys
from types import ModuleType
from typing import Any, Callable, Set

from tfmatrix_probe import events, frames, imports, loop_hooks, steps
from tfmatrix_probe.keras_packages import PACKAGES

KERAS_MODULES = (
    "optimizer_v2.optimizer_v2",
    "optimizers.optimizer_v2.optimizer_v2",
    "optimizers.optimizer_experimental.optimizer",
    "optimizers.legacy.optimizer_v2",
    "optimizers.optimizer",
    "optimizers.base_optimizer",
)
BASE_CLASSES = ("Optimizer", "OptimizerV2", "_BaseOptimizer", "BaseOptimizer")
LOADERS = (
    ("tensorflow.python.training.saver", "Saver"),
    ("tensorflow.python.training.tracking.util", "TrackableSaver"),
    ("tensorflow.python.checkpoint.checkpoint", "TrackableSaver"),
)
TRAINING_CALL = re.compile(
    r"^[^#\n]*(\.apply_gradients|(?<!optimize)\.minimize|\.train_on_batch|opt\w*\.apply)\(", re.M
)
OWN_STEP = re.compile(r"def train_step\(self, \w+\)")
"""A model that says how it would train has not thereby been asked to."""
harmless = events.harmless("optimizers")
_told: Set[str] = set()


def register() -> None:
    for package in PACKAGES:
        for name in KERAS_MODULES:
            imports.on_import("%s.%s" % (package, name), _attach_optimizers)
    imports.on_import("tensorflow.python.training.optimizer", _attach_optimizers)
    for module, owner in LOADERS:
        imports.on_import(module, _loader_hook(owner))


def _tell_once(event: str) -> None:
    if event not in _told:
        _told.add(event)
        events.emit(event)


@harmless
def _attach_optimizers(module: ModuleType) -> None:
    for name in BASE_CLASSES:
        owner = vars(module).get(name)
        if isinstance(owner, type) and owner.__module__ == module.__name__:
            imports.wrap(owner, "__init__", imports.followed_by(_after_making))
            for method in ("apply_gradients", "apply", "stateless_apply"):
                imports.wrap(owner, method, imports.followed_by(_after_applying))


def _loader_hook(owner: str) -> Callable[[ModuleType], None]:
    @harmless
    def attach(module: ModuleType) -> None:
        if owner in vars(module):
            imports.wrap(vars(module)[owner], "restore", imports.followed_by(_after_restoring))

    return attach


def _after_restoring(saver: Any) -> None:
    _tell_once("loaded")


@harmless
def _after_making(optimizer: Any) -> None:
    """An optimizer that came with a saved model shows no wish to train."""
    steps.process.has_optimizer = True
    if _is_a_library_loading():
        _tell_once("loaded")
    elif "optimizer" not in _told:
        _told.add("optimizer")
        events.emit("optimizer", where=frames.where(frames.call_site()))
        steps.final_checks.append(_find_training_call)


def _is_a_library_loading() -> bool:
    for frame in frames.outwards(sys._getframe()):
        code = frame.f_code
        if code.co_name.startswith("load") and not frames.is_users(code.co_filename):
            return True
    return False


@harmless
def _after_applying(optimizer: Any) -> None:
    _tell_once("applied")
    loop_hooks.applied_by(optimizer)


@harmless
def _find_training_call() -> None:
    """Report it if a script that never applied its optimizer has a line that would have."""
    if "applied" in _told:
        return
    where = frames.search_users_source(TRAINING_CALL)
    if where:
        has_own_step = bool(frames.search_users_source(OWN_STEP))
        events.emit("unreached", where=where, has_own_step=has_own_step)
