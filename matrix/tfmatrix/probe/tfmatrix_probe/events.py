"""The job that the runner gave, and the file of events that goes back."""

import functools
import itertools
import json
import os
import time
from typing import Any, Callable, Dict, Optional, Set, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])

job: Dict[str, Any] = {}
serial = itertools.count(1)
_path: Optional[str] = None
_warned: Set[str] = set()


def load() -> None:
    global _path
    with open(os.environ["TFMATRIX_JOB"], encoding="utf-8") as stream:
        job.update(json.load(stream))
    _path = os.path.join(job["out"], "events.jsonl")


def emit(event: str, **fields: Any) -> None:
    """One write for each event, so that a crash loses none and processes never interleave.

    The file is opened each time because a script may close every descriptor, or reuse their numbers.
    """
    if _path:
        fields.update(e=event, t=time.time(), pid=os.getpid())
        try:
            descriptor = _open(_path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
            try:
                os.write(descriptor, (json.dumps(fields, default=str) + "\n").encode("ascii"))
            finally:
                os.close(descriptor)
        except OSError:
            pass  # the runner sees a full disk for itself


_open = os.open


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
