"""Tells the threads that the main one may be waiting for from those that only look on, and marks the latter's talk."""

import linecache
import re
import sys
import threading
from typing import Any, Dict, Set

from tfmatrix_probe import events, frames, source, state
from tfmatrix_probe.state import Stack

POOLS = r"/concurrent/futures/(thread|process)\.py|/multiprocessing/pool\.py"
chattering: Set[int] = set()
"""The threads whose output is no sign of progress."""
_marked: Set[int] = set()


def stacks() -> Dict[int, Stack]:
    own = threading.get_ident()
    return {ident: list(frames.outwards(top)) for ident, top in sys._current_frames().items() if ident != own}


def users_frames(stack: Stack) -> Stack:
    return [frame for frame in stack if frames.is_users(frame.f_code.co_filename)]


def has_file(stack: Stack, pattern: str) -> bool:
    return any(re.search(pattern, frame.f_code.co_filename) for frame in stack)


def current_line(stack: Stack) -> str:
    """The source of the innermost frame, which names the call that Python cannot see into."""
    return linecache.getline(stack[0].f_code.co_filename, stack[0].f_lineno or 0).strip() if stack else ""


def is_asleep_in_a_loop(stack: Stack) -> bool:
    if "sleep(" not in current_line(stack):
        return False
    return any(loop.is_while for frame in stack[:2] for loop in state.loops_around(frame))


def is_polling(stack: Stack) -> bool:
    return any(loop.is_poll for frame in users_frames(stack)[:1] for loop in state.loops_around(frame))


def joined_by(stack: Stack) -> Any:
    """The identity of the thread that this one is joining, if any."""
    for frame in stack[:3]:
        if frame.f_code.co_name == "join" and frame.f_code.co_filename.endswith("threading.py"):
            return frames.variables(frame)["self"].ident
    return None


def is_monitor(stack: Stack) -> bool:
    """A thread, or a worker process, that wakes now and then and has no way to hand anything over."""
    is_started = len(stack) > 1 and any(frame.f_code.co_name == "_bootstrap" for frame in stack)
    if not is_started or has_file(stack, POOLS):
        return False  # TensorFlow's own threads call into Python only for work that it waits for
    if any(frame.f_code.co_name == "run" and _is_a_timer(frame) for frame in stack[-3:]):
        return True
    start = next(index for index, frame in enumerate(stack) if frame.f_code.co_name == "_bootstrap")
    own = users_frames(stack[:start])
    if any(source.of(frame.f_code.co_filename).hands_over(frame.f_code.co_name) for frame in own):
        return False
    outermost_loops = [loops[0] for loops in map(state.loops_around, own) if loops]
    return bool(outermost_loops) and outermost_loops[-1].is_idle


def _is_a_timer(frame: Any) -> bool:
    return isinstance(frames.variables(frame).get("self"), threading.Timer)


def mark_chatter(idents: Set[int]) -> None:
    """The runner reads output without knowing who wrote it, so these threads' text is also sent as events."""
    chattering.intersection_update(idents)
    chattering.update(idents)
    for stream in (sys.stdout, sys.stderr) if idents else ():
        if id(stream) not in _marked and hasattr(stream, "__dict__"):
            _marked.add(id(stream))
            stream.write = _reporting(stream.write)  # type: ignore[method-assign]


def _reporting(write: Any) -> Any:
    def report_and_write(text: Any) -> Any:
        if threading.get_ident() in chattering:
            events.emit("chatter", text=str(text)[:4000])
        return write(text)

    return report_and_write
