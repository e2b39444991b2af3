"""The parts of the probe that must work in another way on Python 2."""

import io
import sys
import types

import __builtin__

from tfmatrix_older import for_importlib
from tfmatrix_older.library import native, sleep_unless_exiting

UNWATCHED = (
    "On Python 2.7, a crash has no stack, and a failure in a pool of workers is seen only if the script raises it."
)


def _traceback_of(error):
    """Python 2 keeps it beside the exception that is being handled."""
    _, handled, trace = sys.exc_info()
    if handled is error:
        return trace
    if getattr(sys, "last_value", None) is error:
        return sys.last_traceback
    return None


def _print_exception(error, trace):
    sys.excepthook(type(error), error, trace)


def _text_of(error):
    try:
        return str(error)
    except UnicodeError:
        return native(unicode(error))


def _execute(path, namespace):
    """Unlike `compile`, this refuses a file with other text than ASCII and no declared coding, as `python` does."""
    from tfmatrix_probe import events

    events.emit("note", text=UNWATCHED)
    execfile(path, namespace)


def _is_scalar(kind):
    plain = (int, long, bool, str, unicode, float)
    return kind in plain or kind.__name__.startswith(("int", "uint", "float"))


def _attributes(value):
    """The script's classes and `Queue` may be of the old style, whose objects all have one type."""
    from tfmatrix_probe import state

    is_old_style = isinstance(value, types.InstanceType)
    module = (value.__class__ if is_old_style else type(value)).__module__
    if not state._is_users_module(module) and module not in ("Queue", "argparse"):
        return {}
    if is_old_style:
        return value.__dict__
    try:
        return object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}


def _register_workers():
    from tfmatrix_probe import imports, workers

    imports.on_import("multiprocessing.process", lambda module: workers.watch_process_class(module.Process))
    imports.on_import("multiprocessing.pool", workers.count_tasks_of_pools)


def _copy_before_writing():
    """Here `open` and `io.open` are two functions."""
    from tfmatrix_probe import links

    __builtin__.open = links.Open(__builtin__.open)
    io.open = links.Open(io.open)


class _Recorded(object):
    """Stands for a file, whose own `write` cannot be replaced."""

    def __init__(self, stream, write):
        self._stream = stream
        self.write = write

    def __getattr__(self, name):
        return getattr(self._stream, name)


def _record_prints():
    from tfmatrix_probe import compared

    sys.stdout = _Recorded(sys.stdout, compared._recording(sys.stdout.write))
    sys.stderr = _Recorded(sys.stderr, compared._recording(sys.stderr.write))


REPLACEMENTS = {
    "compared.begin": _record_prints,
    "failures._print_exception": _print_exception,
    "failures._text_of": _text_of,
    "frames.traceback_of": _traceback_of,
    "imports.Finder": for_importlib.Finder,
    "links.copy_before_writing": _copy_before_writing,
    "positions._sleep": sleep_unless_exiting,
    "state._attributes": _attributes,
    "state._is_scalar": _is_scalar,
    "target._execute": _execute,
    "workers.register": _register_workers,
}
