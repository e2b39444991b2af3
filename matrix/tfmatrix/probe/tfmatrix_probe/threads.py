"""Tells the threads that the main one may be waiting for from those that only look on, and marks the latter's talk."""

import linecache
import re
import sys
import threading
from types import FrameType
from typing import Any, Dict, Set

from tfmatrix_probe import events, frames, source, state
from tfmatrix_probe.state import Stack

POOLS = r"/concurrent/futures/(thread|process)\.py|/multiprocessing/pool\.py"
chattering: Set[int] = set()
"""The threads whose output is no sign of progress."""
_marked: Set[int] = set()
"""The identities of the output streams that report those threads' text."""


def stacks() -> Dict[int, Stack]:
    """The stack of every thread but this one."""
    own = threading.get_ident()
    # This is a comprehension so that no local name holds this very frame, which would make a cycle of references.
    return {ident: list(frames.outwards(top)) for ident, top in sys._current_frames().items() if ident != own}


def users_frames(stack: Stack) -> Stack:
    return [frame for frame in stack if frames.is_users(frame.f_code.co_filename)]


def has_file(stack: Stack, pattern: str) -> bool:
    return any(re.search(pattern, frame.f_code.co_filename) for frame in stack)


def current_line(stack: Stack) -> str:
    """The source of the innermost frame, which names the call that Python cannot see into."""
    if not stack:
        return ""
    innermost = stack[0]
    line = linecache.getline(innermost.f_code.co_filename, innermost.f_lineno or 0)
    return line.strip()


def is_asleep_in_a_loop(stack: Stack) -> bool:
    if "sleep(" not in current_line(stack):
        return False
    return any(map(state.is_in_a_while, stack[:2]))


def is_polling(stack: Stack) -> bool:
    own = users_frames(stack)
    if not own:
        return False
    return any(loop.is_poll for loop in state.loops_around(own[0]))


def joined_by(stack: Stack) -> Any:
    """The identity of the thread that this one is joining, if any."""
    for frame in stack[:3]:
        code = frame.f_code
        if code.co_name == "join" and code.co_filename.endswith("threading.py"):
            return frames.variables(frame)["self"].ident
    return None


def is_monitor(stack: Stack) -> bool:
    """Whether a thread, or a worker process, wakes now and then and has no way to hand anything over."""
    functions = [frame.f_code.co_name for frame in stack]
    is_started = len(stack) > 1 and "_bootstrap" in functions
    if not is_started or has_file(stack, POOLS):
        return False  # TensorFlow's own threads call into Python only for work that it waits for.
    if any(map(_runs_a_timer, stack[-3:])):
        return True
    start = functions.index("_bootstrap")
    own = users_frames(stack[:start])
    if any(map(_hands_over, own)):
        return False
    return _outermost_loop_is_idle(own)


def _runs_a_timer(frame: FrameType) -> bool:
    if frame.f_code.co_name != "run":
        return False
    owner = frames.variables(frame).get("self")
    return isinstance(owner, threading.Timer)


def _hands_over(frame: FrameType) -> bool:
    code = frame.f_code
    return source.of(code.co_filename).hands_over(code.co_name)


def _outermost_loop_is_idle(stack: Stack) -> bool:
    for frame in reversed(stack):
        loops = state.loops_around(frame)
        if loops:
            return loops[0].is_idle
    return False


def mark_chatter(idents: Set[int]) -> None:
    """The runner reads output without knowing who wrote it, so these threads' text is also sent as events."""
    chattering.intersection_update(idents)  # The set is not cleared, because other threads read it meanwhile.
    chattering.update(idents)
    if not idents:
        return
    for stream in sys.stdout, sys.stderr:
        if id(stream) not in _marked and hasattr(stream, "__dict__"):
            _marked.add(id(stream))
            stream.write = _reporting(stream.write)  # type: ignore[method-assign]


def _reporting(write: Any) -> Any:
    def report_and_write(text: Any) -> Any:
        if threading.get_ident() in chattering:
            events.emit("chatter", text=str(text)[:4000])
        return write(text)

    return report_and_write
