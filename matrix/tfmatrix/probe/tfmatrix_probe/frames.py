"""Telling the user's own code from libraries and from the probe."""

import functools
import linecache
import os
import sys
from types import FrameType, ModuleType
from typing import Any, Dict, Iterator, Optional, Pattern, Tuple

from tfmatrix_probe import events

PROBE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
CO_OPTIMIZED = 1
Site = Tuple[str, int]


@functools.lru_cache(maxsize=4096)
def is_users(filename: str) -> bool:
    if filename.startswith("<"):
        return filename.startswith("<cell ")
    return filename.startswith(events.job.get("work", "\0")) or not os.path.isabs(filename)


def describe(filename: str, line: int) -> str:
    if filename.startswith("<cell "):
        return "%s, line %d" % (filename.strip("<>"), line)
    return "%s:%d" % (os.path.relpath(filename, events.job["work"]) if os.path.isabs(filename) else filename, line)


def users_frame(frame: Optional[FrameType]) -> Optional[FrameType]:
    while frame is not None and not is_users(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def outwards(frame: Optional[FrameType]) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def variables(frame: FrameType) -> Dict[str, Any]:
    """A frame's local names. Before Python 3.13, a function keeps a copy once they are read, which is dropped here."""
    code, held = frame.f_code, frame.f_locals
    found = dict(held)
    is_a_function = code.co_flags & CO_OPTIMIZED
    if is_a_function and isinstance(held, dict) and not {"locals", "vars", "exec", "eval"} & set(code.co_names):
        held.clear()
    return found


def where(site: Site) -> str:
    return describe(*site) if site[0] else ""


def call_site() -> Site:
    frame = users_frame(sys._getframe(1))
    return (frame.f_code.co_filename, frame.f_lineno) if frame else ("", 0)


def search_users_source(pattern: Pattern[str]) -> str:
    """The first line that matches, among the user's files and notebook cells that have been loaded."""
    modules = [module for module in list(sys.modules.values()) if type(module) is ModuleType]
    names = [*(vars(module).get("__file__") for module in modules), *linecache.cache]
    for filename in sorted({name for name in names if isinstance(name, str) and is_users(name)}):
        text = "".join(linecache.getlines(filename))
        found = pattern.search(text)
        if found:
            return describe(filename, text.count("\n", 0, found.end()) + 1)
    return ""
