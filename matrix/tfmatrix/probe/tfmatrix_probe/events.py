"""The job that the runner gave, and the file of events that goes back."""

import errno
import fcntl
import functools
import itertools
import json
import math
import os
import time
from typing import Any, Callable, Dict, List, Optional, Set, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])

job: Dict[str, Any] = {}
serial = itertools.count(1)
_path: Optional[str] = None
_warned: Set[str] = set()
_descriptor: List[int] = []
_encode = json.JSONEncoder(default=str, check_circular=False).encode


def load() -> None:
    global _path
    with open(os.environ["TFMATRIX_JOB"], encoding="utf-8") as stream:
        job.update(json.load(stream))
    while _descriptor:
        os.close(_descriptor.pop())
    _path = os.path.join(job["out"], "events.jsonl")


def new_id() -> str:
    """A name that nothing else in the cell has, in any process."""
    return "%d.%d" % (os.getpid(), next(serial))


def emit(event: str, **fields: Any) -> None:
    if _path:
        fields.update(e=event, t=time.time(), pid=os.getpid())
        write(_encode(fields) + "\n")


def write(line: str) -> None:
    """One write for each event, so that a crash loses none and processes never interleave."""
    if not _path:
        return
    for _ in range(2):  # a script may close every descriptor; a full disk, the runner sees for itself
        try:
            if not _descriptor:
                _descriptor.append(_open_events(_path))
            os.write(_descriptor[0], line.encode("ascii"))
            return
        except (OSError, IndexError) as error:
            if getattr(error, "errno", None) == errno.EBADF:
                _descriptor.clear()


def number(value: Optional[float]) -> str:
    """As JSON. For all but the rare values, this is several times as quick as the encoder."""
    if value is None:
        return "null"
    return "%.17g" % value if math.isfinite(value) else _encode(float(value))


def _open_events(path: str) -> int:
    """At a high number, which the script's own files will not reuse if it closes this one."""
    low = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
    try:
        return fcntl.fcntl(low, fcntl.F_DUPFD_CLOEXEC, min(900, os.sysconf("SC_OPEN_MAX") // 2))
    finally:
        os.close(low)


def unwatched(subject: str, error: BaseException) -> None:
    if subject not in _warned:
        _warned.add(subject)
        emit("note", text="tfmatrix cannot watch %s here (%s: %s)." % (subject, type(error).__name__, str(error)[:120]))


def harmless(subject: str) -> Callable[[F], F]:
    """A failure inside the probe becomes a note on the cell, and never reaches the script."""

    def decorate(function: F) -> F:
        @functools.wraps(function)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            try:
                return function(*args, **kwargs)
            except Exception as error:
                unwatched(subject, error)
                return None

        return cast(F, guarded)

    return decorate
