"""The job that the runner gave, and the file of events that goes back."""

import errno
import fcntl
import functools
import itertools
import json
import math
import os
import time
from typing import Any, Callable, Dict, List, Optional, Set, Tuple, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])

job: Dict[str, Any] = {}
serial = itertools.count(1)
_path: Optional[str] = None
_warned: Set[str] = set()
_told: Set[Tuple[str, str]] = set()
_descriptor: List[int] = []
"""The descriptor of the file of events. The list is empty while that is not open."""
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


def tell_once(event: str, what: str) -> None:
    news = (event, what)
    if news not in _told:
        _told.add(news)
        emit(event, what=what)


def write(line: str) -> None:
    """Each event is one write, so that a crash loses none and processes never interleave."""
    if not _path:
        return
    # A script may close every descriptor, hence the second try. A full disk is left for the runner to see.
    for _ in range(2):
        try:
            if not _descriptor:
                _descriptor.append(_open_events(_path))
            os.write(_descriptor[0], line.encode("ascii"))
            return
        except (OSError, IndexError) as error:
            if getattr(error, "errno", None) == errno.EBADF:
                del _descriptor[:]


def number(value: Optional[float]) -> str:
    """The value as JSON. For all but the rare values, this is several times as quick as the encoder."""
    if value is None:
        return "null"
    if math.isfinite(value):
        return "%.17g" % value
    return _encode(float(value))


def _open_events(path: str) -> int:
    """The descriptor has a high number, which the script's own files will not reuse if it closes this one."""
    low = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
    try:
        high = min(900, os.sysconf("SC_OPEN_MAX") // 2)
        return fcntl.fcntl(low, fcntl.F_DUPFD_CLOEXEC, high)
    finally:
        os.close(low)


def unwatched(subject: str, error: BaseException) -> None:
    """Note that the probe failed, once for each subject."""
    if subject in _warned:
        return
    _warned.add(subject)
    kind = type(error).__name__
    message = str(error)[:120]
    emit("note", text="tfmatrix cannot watch %s here (%s: %s)." % (subject, kind, message))


def harmless(subject: str) -> Callable[[F], F]:
    """A failure inside the probe becomes a note on the cell and a result of None. It never reaches the script."""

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
