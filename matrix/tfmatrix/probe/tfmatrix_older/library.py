"""Stand-ins for what Python 2's library lacks, as far as the probe uses it. `STAND_INS` must come last."""

import ast
import atexit
import collections
import contextlib
import errno
import fcntl
import functools
import inspect
import io
import json
import math
import os
import re
import threading
import time
import zlib

import thread

MAIN_THREAD = threading.current_thread()
LINUX_F_DUPFD_CLOEXEC = 1030
WIDER_TYPES = {str: basestring, int: (int, long)}
_is_exiting = []


def native(value):
    """Text as `str`, which is what Python 2 has in its arguments and paths."""
    if isinstance(value, unicode):
        return value.encode("utf-8")
    if isinstance(value, list):
        return [native(each) for each in value]
    if isinstance(value, dict):
        return {native(key): native(each) for key, each in value.items()}
    return value


def _decoded(value):
    if isinstance(value, str):
        return value.decode("utf-8", "replace")
    if isinstance(value, (list, tuple)):
        return [_decoded(each) for each in value]
    if isinstance(value, dict):
        return {key: _decoded(each) for key, each in value.items()}
    return value


class _Encoder(json.JSONEncoder):
    """A `str` may hold any bytes."""

    def encode(self, value):
        return json.JSONEncoder.encode(self, _decoded(value))


class _ByErrorNumber(type):
    def __instancecheck__(cls, error):
        return getattr(error, "errno", None) == errno.EPIPE


class _BrokenPipe(object):
    __metaclass__ = _ByErrorNumber


def _is_instance(value, kinds):
    """`zip`, `map` and `filter` are no types here."""
    if not isinstance(kinds, tuple):
        kinds = (kinds,)
    classes = [kind for kind in kinds if not inspect.isbuiltin(kind)]
    return isinstance(value, tuple(WIDER_TYPES.get(kind, kind) for kind in classes))


def _open(path, mode="r", **text_options):
    if text_options:
        return io.open(path, mode, **text_options)
    return open(path, mode)


def _with_a_default(choose):
    def choosing(*values, **options):
        if "default" not in options:
            return choose(*values, **options)
        default = options.pop("default")
        choices = list(values[0])
        return choose(choices, **options) if choices else default

    return choosing


@contextlib.contextmanager
def _suppress(*kinds):
    try:  # noqa: SIM105
        yield
    except kinds:
        pass


def _cached(maxsize):
    def decorate(function):
        results = {}

        def cached(argument):
            if argument not in results:
                results[argument] = function(argument)
            return results[argument]

        return cached

    return decorate


def _chain_of(first, second):
    merged = dict(second)
    merged.update(first)
    return merged


class _Signature(object):
    def __init__(self, function):
        while hasattr(function, "__wrapped__"):
            function = function.__wrapped__
        self._function = getattr(function, "_original_function", function)  # Keras' decorators set this.
        self.parameters = collections.OrderedDict.fromkeys(inspect.getargspec(self._function).args)

    def bind(self, *args, **kwargs):
        inspect.getcallargs(self._function, *args, **kwargs)  # This refuses a wrong call.
        return _Bound(self, args, kwargs)


class _Bound(object):
    """The arguments of a call, which may be changed by name."""

    def __init__(self, signature, args, kwargs):
        self.signature = signature
        self._positional = list(signature.parameters)[: len(args)]
        self._unnamed = args[len(self._positional) :]
        self.arguments = dict(zip(self._positional, args), **kwargs)

    @property
    def args(self):
        return tuple(self.arguments[name] for name in self._positional) + self._unnamed

    @property
    def kwargs(self):
        return {name: value for name, value in self.arguments.items() if name not in self._positional}


def _update_wrapper(wrapper, original):
    present = [name for name in functools.WRAPPER_ASSIGNMENTS if hasattr(original, name)]
    functools.update_wrapper(wrapper, original, present, ["__dict__"] if hasattr(original, "__dict__") else [])
    wrapper.__wrapped__ = original


def _disk_usage(path):
    disk = os.statvfs(path)
    return collections.namedtuple("Usage", "free")(disk.f_bavail * disk.f_frsize)


def _set_blocking(descriptor, is_blocking):
    flags = fcntl.fcntl(descriptor, fcntl.F_GETFL) & ~os.O_NONBLOCK
    fcntl.fcntl(descriptor, fcntl.F_SETFL, flags if is_blocking else flags | os.O_NONBLOCK)


def walk_traceback(trace):
    while trace is not None:
        yield trace.tb_frame, trace.tb_lineno
        trace = trace.tb_next


def sleep_unless_exiting(seconds, sleep=time.sleep):
    """It is for a thread of `_start_thread`, which ends here."""
    sleep(seconds)
    if _is_exiting:
        thread.exit()


def _start_thread(function, arguments):
    """Python 2 can crash if a thread wakes while it exits, so it first waits for this one to end."""
    running = thread.allocate_lock()
    running.acquire()
    owner = os.getpid()

    def run():
        try:
            function(*arguments)
        finally:
            running.release()

    def wait_for_its_end():
        if os.getpid() == owner:  # A forked child has no such thread.
            _is_exiting.append(True)
            running.acquire()

    atexit.register(wait_for_its_end)
    thread.start_new_thread(run, ())


class _PrintAsCall(ast.NodeTransformer):
    def visit_Print(self, node):
        call = ast.Call(ast.Name("print", ast.Load()), node.values, [], None, None)
        return ast.fix_missing_locations(ast.copy_location(ast.Expr(call), node))


def _do_nothing(*arguments):
    pass


STAND_INS = {
    "BrokenPipeError": _BrokenPipe,
    "OSError": EnvironmentError,
    "isinstance": _is_instance,
    "max": _with_a_default(max),
    "min": _with_a_default(min),
    "open": _open,
    "_thread.start_new_thread": _start_thread,
    "ast.Try": ast.TryExcept,
    "ast.parse": lambda text: _PrintAsCall().visit(ast.parse(text)),
    "collections.ChainMap": _chain_of,
    "contextlib.ExitStack": _suppress,
    "contextlib.suppress": _suppress,
    "faulthandler.enable": _do_nothing,
    "faulthandler.register": _do_nothing,
    "fcntl.F_DUPFD_CLOEXEC": LINUX_F_DUPFD_CLOEXEC,
    "functools.lru_cache": _cached,
    "functools.update_wrapper": _update_wrapper,
    "glob.escape": lambda path: re.sub(r"([*?[])", r"[\1]", path),
    "inspect.signature": _Signature,
    "json.JSONEncoder": _Encoder,
    "json.load": lambda stream: native(json.load(stream)),
    "math.inf": float("inf"),
    "math.isfinite": lambda number: not (math.isinf(number) or math.isnan(number)),
    "os.fsdecode": native,
    "os.fsencode": native,
    "os.set_blocking": _set_blocking,
    "shutil.disk_usage": _disk_usage,
    "threading.get_ident": thread.get_ident,
    "threading.main_thread": lambda: MAIN_THREAD,
    "time.monotonic": time.time,
    "time.perf_counter": time.time,
    "time.process_time": time.clock,
    "traceback.walk_tb": walk_traceback,
    "zlib.crc32": lambda *arguments: zlib.crc32(*arguments) & 0xFFFFFFFF,
}
