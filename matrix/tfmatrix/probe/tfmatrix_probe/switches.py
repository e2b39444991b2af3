"""Applies the switches that a cell names: lines of Python to run, and arguments to force in the script's calls."""

import functools
import inspect
import sys
from types import ModuleType
from typing import Any, Callable, Dict

from tfmatrix_probe import events, frames, imports


def register() -> None:
    for switch in events.job["switches"]:
        if switch["code"] and not switch["at_start"]:
            imports.on_import("tensorflow", functools.partial(_run_after_import, switch["code"]))
        for forced in switch["forces"]:
            force = functools.partial(_force, forced)
            for name in forced["modules"]:
                if name in sys.modules:
                    force(sys.modules[name])
                imports.on_import(name, force)


def begin() -> None:
    """Call this in the script's own process, just before the script."""
    for switch in events.job["switches"]:
        if switch["at_start"]:
            exec(switch["code"], {})


def _run_after_import(code: str, tensorflow: ModuleType) -> None:
    """An error here ends the script, as it would if the user had pasted the line."""
    exec(code, {"tf": sys.modules["tensorflow"]})


def _force(forced: Dict[str, Any], module: ModuleType) -> None:
    """A function that this release lacks is one that the script does not call."""
    words = forced["function"].split(".")
    path, name = words[:-1], words[-1]
    owner: Any = sys.modules[module.__name__]
    for part in path:
        owner = getattr(owner, part, None)
    original = getattr(owner, name, None)
    if original is not None:
        setattr(owner, name, _with_argument(original, forced["argument"], forced["value"]))


def _with_argument(original: Any, argument: str, value: Any) -> Callable[..., Any]:
    @functools.wraps(original)
    def function(*args: Any, **kwargs: Any) -> Any:
        if not frames.is_users(sys._getframe(1).f_code.co_filename):
            return original(*args, **kwargs)
        events.tell_once("forced", argument)
        bound = inspect.signature(original).bind(*args, **kwargs)
        bound.arguments[argument] = value
        return original(*bound.args, **bound.kwargs)

    return function
