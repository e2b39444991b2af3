"""Watches worker processes and pools: a finished task is progress, and a failure that nobody reads is reported."""

import os
import re
import sys
from types import ModuleType
from typing import Any, Callable, Dict

from tfmatrix_probe import events, failures, frames, imports, steps

STATUS_CHECK = re.compile(r"^[^#\n]*(exitcode|returncode|CalledProcessError|= *(subprocess\.call|os\.system)\()", re.M)
harmless = events.harmless("worker processes")
_unread: Dict[int, Dict[str, Any]] = {}
"""The failures of tasks, by the identity of their futures."""


def register() -> None:
    imports.on_import("multiprocessing.process", _attach_processes)
    imports.on_import("multiprocessing.pool", _attach_pools)
    imports.on_import("concurrent.futures._base", _attach_futures)
    imports.on_import("concurrent.futures.process", _attach_process_futures)
    for name, attach in (("multiprocessing.process", _attach_processes), ("concurrent.futures._base", _attach_futures)):
        if name in sys.modules:
            attach(sys.modules[name])


def watch_this_program() -> None:
    """For a Python that the script started. The cell's own process catches its exceptions itself."""
    shown = sys.excepthook

    def report(kind: Any, error: BaseException, trace: Any) -> None:
        if not events.job.get("is_main"):
            _report_death(error, " ".join(sys.argv))
        shown(kind, error, trace)

    sys.excepthook = report


def finish() -> None:
    if "tensorflow" in sys.modules and not events.job.get("is_main"):
        events.emit("worker-ended", job=events.job.get("task") or " ".join(sys.argv))
    while _unread:
        events.emit("unread", **_unread.popitem()[1])


@harmless
def report_status_check() -> None:
    if {"subprocess", "multiprocessing"} & set(sys.modules) and frames.search_users_source(STATUS_CHECK):
        events.emit("checks-workers")


@harmless
def _report_death(error: BaseException, job: str) -> None:
    if not isinstance(error, (KeyboardInterrupt, BrokenPipeError)):
        uses_tensorflow = bool(steps.trained[0]) or failures.involves_tensorflow(error)
        events.emit("worker-died", job=job, uses_tensorflow=uses_tensorflow, **failures.describe(error))


@harmless
def _task_of(process: Any) -> str:
    """Two processes with the same target and the same plain arguments are tries at one job."""
    plain = [each for each in getattr(process, "_args", ()) if isinstance(each, (int, float, str))]
    return "%s%r" % (getattr(getattr(process, "_target", None), "__name__", type(process).__name__), plain)


@harmless
def _attach_processes(module: ModuleType) -> None:
    """`_bootstrap` prints a worker's exception and leaves through os._exit, which skips atexit."""

    def make(original: Any) -> Callable[..., Any]:
        def bootstrap(self: Any, *args: Any, **kwargs: Any) -> Any:
            events.job["task"] = _task_of(self)
            self.run = _reporting(self.run)
            try:
                return original(self, *args, **kwargs)
            finally:
                steps.finish()
                finish()

        return bootstrap

    imports.wrap(module.BaseProcess, "_bootstrap", make)


def _reporting(run: Any) -> Callable[[], Any]:
    def reporting_run() -> Any:
        try:
            return run()
        except BaseException as error:
            if not isinstance(error, SystemExit) or error.code:
                _report_death(error, events.job["task"])
            raise

    return reporting_run


def _before(action: Callable[..., None]) -> Callable[[Any], Callable[..., Any]]:
    def make(original: Any) -> Callable[..., Any]:
        def method(*args: Any, **kwargs: Any) -> Any:
            action(*args)
            return original(*args, **kwargs)

        return method

    return make


def _reading(original: Any) -> Callable[..., Any]:
    def read(self: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return original(self, *args, **kwargs)
        finally:
            _unread.pop(id(self), None)

    return read


@harmless
def _task_ended(future: Any, outcome: Any = None) -> None:
    steps.ticks[0] += 1
    _unread.pop(id(future), None)


@harmless
def _task_failed(future: Any, error: Any = None) -> None:
    steps.ticks[0] += 1
    if isinstance(error, Exception):
        _unread[id(future)] = dict(failures.describe(error), uses_tensorflow=failures.involves_tensorflow(error))


@harmless
def _pool_task_ended(result: Any, index: Any = None, outcome: Any = (True, None)) -> None:
    has_succeeded, value = outcome
    is_read_by_a_callback = getattr(result, "_error_callback", True)
    if has_succeeded or is_read_by_a_callback:
        steps.ticks[0] += 1
    else:
        _task_failed(result, value)


@harmless
def _sending_back(wrapper: Any, error: Any = None, trace: Any = None) -> None:
    """In the worker, where the exception still has its frames."""
    events.emit("task-failed", uses_tensorflow=failures.involves_tensorflow(error), **failures.describe(error))


@harmless
def _attach_futures(module: ModuleType) -> None:
    imports.wrap(module.Future, "set_result", _before(_task_ended))
    imports.wrap(module.Future, "set_exception", _before(_task_failed))
    for method in ("result", "exception"):
        imports.wrap(module.Future, method, _reading)


@harmless
def _attach_process_futures(module: ModuleType) -> None:
    imports.wrap(module._ExceptionWithTraceback, "__init__", _before(_sending_back))


@harmless
def _attach_pools(module: ModuleType) -> None:
    for name in ("ApplyResult", "MapResult", "IMapIterator", "IMapUnorderedIterator"):
        imports.wrap(getattr(module, name), "_set", _before(_pool_task_ended))
    for method in ("get", "successful"):
        imports.wrap(module.ApplyResult, method, _reading)
    imports.wrap(module.ExceptionWithTraceback, "__init__", _before(_sending_back))


def begin_forked() -> None:
    _unread.clear()
    events.job["is_main"] = False
    steps.trained[0] = 0
    if _has_tensorflow_started():
        events.emit("forked", parent=os.getppid())


def _has_tensorflow_started() -> bool:
    """Its threads begin with the eager context or with the first session, not with the import."""
    context = getattr(sys.modules.get("tensorflow.python.eager.context"), "_context", None)
    return getattr(context, "_context_handle", None) is not None or steps.has_session[0]
