"""Warm starts: import TensorFlow once, and fork a process for each cell that the runner asks for."""

import array
import contextlib
import gc
import importlib
import json
import os
import signal
import socket
import sys
import warnings
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Dict, List, Optional, Set

import tfmatrix_keeper

from tfmatrix_probe import attach, events, frames

SOCKET = "requests"
HIDDEN = ("tensorflow", "tensorflow_core", "keras", "tf_keras")


def serve() -> None:
    """Returns only in a cell's own process, which then has that cell's job, folders and output."""
    preloaded = _preload()
    if hasattr(gc, "freeze"):  # Collecting what the import made would copy every page of it, in every cell.
        gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    connection = _fork_for_each_connection()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with connection:
        request = _receive(connection)
        tfmatrix_keeper.fork_kept(connection.fileno())
    _become(request)
    preloaded.await_import()


def _package_of(module: str) -> str:
    return module.partition(".")[0]


def _preload() -> "_Preloaded":
    before = set(sys.modules)
    tensorflow = importlib.import_module("tensorflow")
    tensorflow.keras.layers.Dense  # noqa: B018  Keras is imported at its first use.
    imported = set(sys.modules) - before
    return _Preloaded({_package_of(name) for name in imported})


def _fork_for_each_connection() -> socket.socket:
    """Returns only in the forked processes, each with its own connection."""
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(SOCKET)
        server.listen(128)
        while True:
            connection, _ = server.accept()
            if os.fork() == 0:
                return connection
            connection.close()


def _receive(connection: socket.socket) -> Dict[str, Any]:
    """A request is one byte that carries the cell's output pipe, and then a line of JSON."""
    descriptors = array.array("i")
    _, attached, _, _ = connection.recvmsg(1, socket.CMSG_LEN(descriptors.itemsize))
    if not attached:  # The runner only looked whether this is ready.
        os._exit(0)
    _, _, data = attached[0]
    descriptors.frombytes(data)
    output = descriptors[0]
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    with connection.makefile("rb") as stream:
        line = stream.readline().decode()
    return dict(json.loads(line))


def _become(request: Dict[str, Any]) -> None:
    os.environ.update(request["variables"])
    os.chdir(request["cwd"])
    python_path = os.environ["PYTHONPATH"].split(":")
    sys.path[2:2] = [entry for entry in python_path if entry not in sys.path]
    events.load()
    frames.is_users.cache_clear()
    attach.begin()
    _reset_libraries()


def _reset_libraries() -> None:
    """Give this cell its own temporary folder, random numbers and Keras folder, as a fresh import would."""
    if "tempfile" in sys.modules:
        vars(sys.modules["tempfile"])["tempdir"] = None
    for name in "random", "numpy.random":
        if name in sys.modules:
            sys.modules[name].seed()
    keras = sys.modules.get("keras.src.backend.config")
    if keras:
        vars(keras)["_KERAS_DIR"] = os.environ.get("KERAS_HOME") or os.path.expanduser("~/.keras")


def _settings() -> Dict[str, object]:
    """What a script can set in Python itself that decides whether an import works."""
    return {
        "which warnings are errors": [each for each in warnings.filters if each[0] == "error"],
        "the recursion limit": sys.getrecursionlimit(),
        "how libraries are loaded": sys.getdlopenflags(),
    }


class _Preloaded:
    """Hides TensorFlow until the script imports it, and then checks that a real import would have gone the same way."""

    def __init__(self, packages: Set[str]) -> None:
        self.packages = packages
        """What TensorFlow's import brought in."""
        self.path = list(sys.path[1:])
        self.hidden = {name: module for name, module in sys.modules.items() if _package_of(name) in HIDDEN}
        with open(os.path.join(events.job["out"], "events.jsonl")) as stream:
            self.events: List[Dict[str, Any]] = [json.loads(line) for line in stream]

    def await_import(self) -> None:
        for name in self.hidden:
            del sys.modules[name]
        self.known = dict(sys.modules)
        self.variables = dict(os.environ)
        self.settings = _settings()
        sys.meta_path.insert(0, self)
        work = events.job["work"]
        script = os.path.join(work, events.job["entry"])
        self._check_shadowing([os.path.dirname(script), work, *sys.path])

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Optional[ModuleSpec]:
        if name not in self.hidden:
            return None
        return ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        self._check_variables()
        self._check_shadowing(sys.path)
        self._check_settings()
        self._check_replaced_modules()
        self._check_native_modules()
        sys.meta_path.remove(self)
        sys.modules.update(self.hidden)
        self._repeat_events()

    def _check_variables(self) -> None:
        differences = set(self.variables.items()) ^ set(os.environ.items())
        changed = sorted(name for name, _ in differences)
        if changed:
            _leave("it sets %s before it imports TensorFlow" % changed[0])

    def _check_shadowing(self, path: List[str]) -> None:
        entry = self._shadowing_entry(path)
        if entry:
            _leave("its own %s hides a module that TensorFlow imports" % entry)

    def _shadowing_entry(self, path: List[str]) -> str:
        for folder in set(path) - set(self.path):
            with contextlib.suppress(OSError):
                for entry in os.listdir(folder or "."):
                    if _is_a_module(folder, entry) and _package_of(entry) in self.packages:
                        return entry
        return ""

    def _check_settings(self) -> None:
        for name, value in _settings().items():
            if value != self.settings[name]:
                _leave("it changes %s before it imports TensorFlow" % name)

    def _check_replaced_modules(self) -> None:
        for name, module in self.known.items():
            if name != "__main__" and sys.modules.get(name) is not module:
                _leave("it replaces the module %s" % name)

    def _check_native_modules(self) -> None:
        for name in sorted(set(sys.modules) - set(self.known)):
            if _is_native(sys.modules[name]):
                _leave("it loads %s before TensorFlow" % _package_of(name))

    def _repeat_events(self) -> None:
        """Send the events of the real import as this cell's own."""
        for event in self.events:
            fields = dict(event)
            name = fields.pop("e")
            events.emit(name, **fields)


def _is_a_module(folder: str, entry: str) -> bool:
    return entry.endswith(".py") or os.path.isfile(os.path.join(folder, entry, "__init__.py"))


def _is_native(module: ModuleType) -> bool:
    """Whether it is compiled, and not one of Python's own."""
    attributes = getattr(module, "__dict__", {})
    file = str(attributes.get("__file__"))
    return file.endswith(".so") and "/lib-dynload/" not in file


def _leave(reason: str) -> None:
    """End this process, and tell the runner why the cell cannot start warm."""
    events.emit("not-warm", reason=reason)
    os._exit(1)
