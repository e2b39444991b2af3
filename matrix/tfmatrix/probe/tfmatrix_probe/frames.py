"""Tells the user's own code from libraries and from the probe."""

import functools
import linecache
import os
import sys
from types import FrameType, ModuleType, TracebackType
from typing import Any, Dict, Iterator, List, Optional, Pattern, Tuple

from tfmatrix_probe import events

PROBE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
CO_OPTIMIZED = 1
"""The flag that marks the code of a function, as against that of a module or a class."""
USERS_OF_LOCALS = {"locals", "vars", "exec", "eval"}
Site = Tuple[str, int]
"""A file and a line. It is a plain tuple because one is made at every step."""
NO_SITE = ("", 0)


@functools.lru_cache(maxsize=4096)
def is_users(filename: str) -> bool:
    if filename.startswith("<"):
        return filename.startswith("<cell ")
    return filename.startswith(events.job.get("work", "\0")) or not os.path.isabs(filename)


def describe(filename: str, line: int) -> str:
    if filename.startswith("<cell "):
        return "%s, line %d" % (filename.strip("<>"), line)
    if os.path.isabs(filename):
        filename = os.path.relpath(filename, events.job["work"])
    return "%s:%d" % (filename, line)


def users_frame(frame: Optional[FrameType]) -> Optional[FrameType]:
    while frame is not None and not is_users(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def outwards(frame: Optional[FrameType]) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def traceback_of(error: BaseException) -> Optional[TracebackType]:
    return error.__traceback__


def variables(frame: FrameType) -> Dict[str, Any]:
    """A frame's local names. Before Python 3.13, a function keeps a copy once they are read, which is dropped here."""
    code = frame.f_code
    held = frame.f_locals
    found = dict(held)
    is_a_function = code.co_flags & CO_OPTIMIZED
    is_a_copy = is_a_function and isinstance(held, dict)
    if is_a_copy and USERS_OF_LOCALS.isdisjoint(code.co_names):
        held.clear()
    return found


def where(site: Site) -> str:
    filename, line = site
    if not filename:
        return ""
    return describe(filename, line)


def call_site() -> Site:
    """The innermost line of the user's code that led to this call."""
    frame = users_frame(sys._getframe(1))
    if frame is None:
        return NO_SITE
    return frame.f_code.co_filename, frame.f_lineno


def search_users_source(pattern: Pattern[str]) -> str:
    """The first line that matches, among the user's files and notebook cells that have been loaded."""
    for filename in _users_files():
        text = "".join(linecache.getlines(filename))
        found = pattern.search(text)
        if found:
            line = text.count("\n", 0, found.end()) + 1
            return describe(filename, line)
    return ""


def _users_files() -> List[str]:
    names = []
    for module in list(sys.modules.values()):
        if type(module) is ModuleType:
            names.append(vars(module).get("__file__"))
    names.extend(linecache.cache)
    own = {name for name in names if isinstance(name, str) and is_users(name)}
    return sorted(own)
