"""Watches worker processes and pools: a finished task is progress, and a failure that nobody reads is reported."""

import os
import re
import sys
from types import ModuleType
from typing import Any, Callable, Dict

from tfmatrix_probe import backends, events, failures, frames, imports, steps

STATUS_CHECK = re.compile(r"^[^#\n]*(exitcode|returncode|CalledProcessError|= *(subprocess\.call|os\.system)\()", re.M)
harmless = events.harmless("worker processes")
_unread: Dict[int, Dict[str, Any]] = {}
"""The failures of tasks, by the identity of their futures."""


def register() -> None:
    imports.on_import("multiprocessing.process", _attach_processes)
    imports.on_import("multiprocessing.pool", _attach_pools)
    imports.on_import("concurrent.futures._base", _attach_futures)
    imports.on_import("concurrent.futures.process", _attach_process_futures)
    if "multiprocessing.process" in sys.modules:
        _attach_processes(sys.modules["multiprocessing.process"])
    if "concurrent.futures._base" in sys.modules:
        _attach_futures(sys.modules["concurrent.futures._base"])


def watch_this_program() -> None:
    """Report the death of a Python that the script started. The cell's own process catches its exceptions itself."""
    show = sys.excepthook

    def report(kind: Any, error: BaseException, trace: Any) -> None:
        if not events.job.get("is_main"):
            _report_death(error, " ".join(sys.argv))
        show(kind, error, trace)

    sys.excepthook = report


def finish() -> None:
    if "tensorflow" in sys.modules and not events.job.get("is_main"):
        job = events.job.get("task")
        if not job:
            job = " ".join(sys.argv)
        events.emit("worker-ended", job=job)
    while _unread:
        _, failure = _unread.popitem()
        events.emit("unread", **failure)


@harmless
def report_status_check() -> None:
    may_have_workers = "subprocess" in sys.modules or "multiprocessing" in sys.modules
    if may_have_workers and frames.search_users_source(STATUS_CHECK):
        events.emit("checks-workers")


@harmless
def _report_death(error: BaseException, job: str) -> None:
    if not isinstance(error, (KeyboardInterrupt, BrokenPipeError)):
        uses_tensorflow = bool(steps.process.trained) or failures.involves_tensorflow(error)
        events.emit("worker-died", job=job, uses_tensorflow=uses_tensorflow, **failures.describe(error))


@harmless
def _task_of(process: Any) -> str:
    """Two processes with the same target and the same plain arguments are tries at one job."""
    arguments = getattr(process, "_args", ())
    plain = [each for each in arguments if isinstance(each, (int, float, str))]
    target = getattr(process, "_target", None)
    name = getattr(target, "__name__", type(process).__name__)
    return "%s%r" % (name, plain)


@harmless
def _attach_processes(module: ModuleType) -> None:
    watch_process_class(module.BaseProcess)


def watch_process_class(process_class: type) -> None:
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

    imports.wrap(process_class, "_bootstrap", make)


def _reporting(run: Any) -> Callable[[], Any]:
    def reporting_run() -> Any:
        try:
            return run()
        except BaseException as error:
            is_a_clean_exit = isinstance(error, SystemExit) and not error.code
            if not is_a_clean_exit:
                _report_death(error, events.job["task"])
            raise

    return reporting_run


def _before(action: Callable[..., None]) -> Callable[[Any], Callable[..., Any]]:
    """For `imports.wrap`: act on the method's positional arguments before it runs."""

    def make(original: Any) -> Callable[..., Any]:
        def method(*args: Any, **kwargs: Any) -> Any:
            action(*args)
            return original(*args, **kwargs)

        return method

    return make


def _reading(original: Any) -> Callable[..., Any]:
    """For `imports.wrap`: a task's failure has been read once this method is called."""

    def read(self: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return original(self, *args, **kwargs)
        finally:
            _unread.pop(id(self), None)

    return read


@harmless
def _task_ended(future: Any, outcome: Any = None) -> None:
    steps.process.ticks += 1
    _unread.pop(id(future), None)


@harmless
def _task_failed(future: Any, error: Any = None) -> None:
    steps.process.ticks += 1
    if isinstance(error, Exception):
        failure = failures.describe(error)
        failure["uses_tensorflow"] = failures.involves_tensorflow(error)
        _unread[id(future)] = failure


@harmless
def _pool_task_ended(result: Any, index: Any = None, outcome: Any = (True, None)) -> None:
    has_succeeded, value = outcome
    is_read_by_a_callback = getattr(result, "_error_callback", True)
    if has_succeeded or is_read_by_a_callback:
        steps.process.ticks += 1
    else:
        _task_failed(result, value)


@harmless
def _sending_back(wrapper: Any, error: Any = None, trace: Any = None) -> None:
    """This runs in the worker, where the exception still has its frames."""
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
def count_tasks_of_pools(module: ModuleType) -> None:
    for name in ("ApplyResult", "MapResult", "IMapIterator", "IMapUnorderedIterator"):
        imports.wrap(getattr(module, name), "_set", _before(_pool_task_ended))


@harmless
def _attach_pools(module: ModuleType) -> None:
    count_tasks_of_pools(module)
    for method in ("get", "successful"):
        imports.wrap(module.ApplyResult, method, _reading)
    imports.wrap(module.ExceptionWithTraceback, "__init__", _before(_sending_back))


def begin_forked() -> None:
    _unread.clear()
    events.job["is_main"] = False
    steps.process.trained = 0
    if _has_tensorflow_started():
        events.emit("forked", parent=os.getppid())


def _has_tensorflow_started() -> bool:
    """Its threads begin with the eager context or with the first session, not with the import."""
    return backends.started_eager_context() is not None or steps.process.has_session
