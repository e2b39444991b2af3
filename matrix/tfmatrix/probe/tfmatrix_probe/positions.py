"""Notices when the main thread reaches a place where it has not been.

A loop revisits its lines, so when the lines stop being new, a place also includes each enclosing `for` loop's variable,
the numbers that a `while` loop tests, and the numbers passed to the user's functions. A finite loop then counts as
progress, and polling does not.
"""

import _thread
import sys
import threading
import time
from types import FrameType
from typing import Any, Dict, List, Optional, Set, Tuple

from tfmatrix_probe import events, frames, steps

Loop = Tuple[int, int, bool, List[str]]
CLOCK, CLOCK_CALLS = "<clock>", ("time", "monotonic", "perf_counter", "now")
"""A loop that runs until a time of day will end, so the clock counts as its variable."""
_loops: Dict[str, List[Loop]] = {}
_sleep = time.sleep


def start() -> None:
    _thread.start_new_thread(_sample, (threading.get_ident(),))  # unlike a Thread, the script never sees it


def _sample(main: int) -> None:
    stall = events.job["stall"]
    seen: Set[int] = set()
    ticks, quiet_since, where = 0, time.monotonic(), ""
    while True:
        _sleep(min(0.25, stall / 10))
        try:
            steps.flush()
            activity = steps.ticks[0] + sum(each.count for each in list(steps._streams.values()))
            stack = _stack(sys._current_frames().get(main))
            place = hash(tuple((id(frame.f_code), frame.f_lineno) for frame in stack))
            if activity == ticks and place in seen and time.monotonic() - quiet_since > stall / 4:
                place = hash(tuple(_loop_values(frame) for frame in stack))
            own = next((frame for frame in stack if frames.is_users(frame.f_code.co_filename)), None)
            now_at = frames.describe(own.f_code.co_filename, own.f_lineno) if own else ""
            del stack, own
            if activity != ticks or place not in seen:
                events.emit("moved", where=now_at)
                quiet_since = time.monotonic()
            elif now_at != where:
                events.emit("at", where=now_at)
            seen.add(place)
            ticks, where = activity, now_at
        except Exception as error:
            events.unwatched("the main thread", error)


def _stack(frame: Optional[FrameType]) -> List[FrameType]:
    found = []
    while frame is not None:
        found.append(frame)
        frame = frame.f_back
    return found


def _loop_values(frame: FrameType) -> Tuple[Any, ...]:
    code, line = frame.f_code, frame.f_lineno or 0
    own = frames.is_users(code.co_filename)
    around = [loop for loop in _loops_of(code.co_filename) if loop[0] <= line <= loop[1] and (own or loop[2])]
    if own and code.co_argcount:
        around.append((line, line, False, list(code.co_varnames[: code.co_argcount])))
    if not around or code.co_filename.startswith(frames.PROBE):
        return ()
    variables = frame.f_locals
    values = []
    for _, _, is_for, names in around:
        for name in names:
            value: Any = time.monotonic() if name == CLOCK else variables.get(name, frame.f_globals.get(name))
            if type(value) in (int, float, str) or type(value).__name__.startswith(("int", "float")):
                values.append(repr(value))
            elif type(value) in (list, dict, set) and not is_for:
                values.append(str(len(value)))
            elif is_for:
                values.append(str(id(value)))
    # Before Python 3.13, reading a function's locals keeps a copy, which would hold tensors that the script frees.
    if (
        code.co_flags & 1
        and isinstance(variables, dict)
        and not {"locals", "vars", "exec", "eval"} & set(code.co_names)
    ):
        variables.clear()
    return tuple(values)


def _loops_of(filename: str) -> List[Loop]:
    if filename not in _loops:
        import ast
        import linecache

        found = _loops[filename] = []
        try:
            tree = ast.parse("".join(linecache.getlines(filename)))
        except (SyntaxError, ValueError):
            return found
        for node in ast.walk(tree):
            heads: List[ast.AST] = [each.target for each in getattr(node, "generators", ())]
            heads += [node.target] if isinstance(node, ast.For) else [node.test] if isinstance(node, ast.While) else []
            clocks = [each for head in heads for each in ast.walk(head) if getattr(each, "attr", "") in CLOCK_CALLS]
            for inner in ast.walk(node) if isinstance(node, ast.While) else ():
                if isinstance(inner, ast.If) and any(isinstance(each, (ast.Break, ast.Return)) for each in inner.body):
                    heads.append(inner.test)
            if heads:
                lines = [getattr(inner, "lineno", 0) for inner in ast.walk(node)]
                names = [inner.id for head in heads for inner in ast.walk(head) if isinstance(inner, ast.Name)]
                names += [CLOCK] if clocks else []
                found.append((min(filter(None, lines)), max(lines), not isinstance(node, ast.While), names))
    return _loops[filename]
