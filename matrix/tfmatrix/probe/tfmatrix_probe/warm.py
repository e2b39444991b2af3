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
from typing import Any, Dict, List, Optional

import tfmatrix_keeper

from tfmatrix_probe import attach, events, frames

SOCKET = "requests"
HIDDEN = ("tensorflow", "tensorflow_core", "keras", "tf_keras")


def serve() -> None:
    """Returns only in a cell's own process, which then has that cell's job, folders and output."""
    before = set(sys.modules)
    importlib.import_module("tensorflow").keras.layers.Dense  # noqa: B018  Keras is imported at its first use
    preloaded = _Preloaded({name.partition(".")[0] for name in set(sys.modules) - before})
    if hasattr(gc, "freeze"):  # collecting what the import made would copy every page of it, in every cell
        gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(SOCKET)
        server.listen(128)
        while True:
            connection = server.accept()[0]
            if os.fork() == 0:
                break
            connection.close()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with connection:
        request = _receive(connection)
        tfmatrix_keeper.fork_kept(connection.fileno())
    _become(request)
    preloaded.await_import()


def _receive(connection: socket.socket) -> Dict[str, Any]:
    """One byte that carries the cell's output pipe, and then a line of JSON."""
    descriptors = array.array("i")
    attached = connection.recvmsg(1, socket.CMSG_LEN(descriptors.itemsize))[1]
    if not attached:  # the runner only looked whether this is ready
        os._exit(0)
    descriptors.frombytes(attached[0][2])
    for target in 1, 2:
        os.dup2(descriptors[0], target)
    os.close(descriptors[0])
    with connection.makefile("rb") as stream:
        return dict(json.loads(stream.readline().decode()))


def _become(request: Dict[str, Any]) -> None:
    os.environ.update(request["variables"])
    os.chdir(request["cwd"])
    sys.path[2:2] = [entry for entry in os.environ["PYTHONPATH"].split(":") if entry not in sys.path]
    events.load()
    frames.is_users.cache_clear()
    attach.begin()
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

    def __init__(self, names: "set[str]") -> None:
        self.names = names
        self.path = list(sys.path[1:])
        self.hidden = {name: module for name, module in sys.modules.items() if name.partition(".")[0] in HIDDEN}
        with open(os.path.join(events.job["out"], "events.jsonl")) as stream:
            self.events: List[Dict[str, Any]] = [json.loads(line) for line in stream]

    def await_import(self) -> None:
        for name in self.hidden:
            del sys.modules[name]
        self.known = dict(sys.modules)
        self.variables, self.settings = dict(os.environ), _settings()
        sys.meta_path.insert(0, self)
        script = os.path.dirname(os.path.join(events.job["work"], events.job["entry"]))
        self._leave_if(self._shadowed([script, events.job["work"], *sys.path]))

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Optional[ModuleSpec]:
        return ModuleSpec(name, self) if name in self.hidden else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        changed = sorted(name for name, _ in set(self.variables.items()) ^ set(os.environ.items()))
        self._leave_if(changed and "it sets %s before it imports TensorFlow" % changed[0])
        self._leave_if(self._shadowed(sys.path))
        for name, value in _settings().items():
            self._leave_if(value != self.settings[name] and "it changes %s before it imports TensorFlow" % name)
        replaced = [name for name, was in self.known.items() if sys.modules.get(name) is not was and name != "__main__"]
        self._leave_if(replaced and "it replaces the module %s" % replaced[0])
        for name in sorted(set(sys.modules) - set(self.known)):
            file = str(getattr(sys.modules[name], "__dict__", {}).get("__file__"))
            is_native = file.endswith(".so") and "/lib-dynload/" not in file
            self._leave_if(is_native and "it loads %s before TensorFlow" % name.partition(".")[0])
        sys.meta_path.remove(self)
        sys.modules.update(self.hidden)
        for event in self.events:
            events.emit(event["e"], **{key: value for key, value in event.items() if key != "e"})

    def _shadowed(self, path: List[str]) -> str:
        for folder in set(path) - set(self.path):
            with contextlib.suppress(OSError):
                for entry in os.listdir(folder or "."):
                    is_module = entry.endswith(".py") or os.path.isfile(os.path.join(folder, entry, "__init__.py"))
                    if is_module and entry.partition(".")[0] in self.names:
                        return "its own %s hides a module that TensorFlow imports" % entry
        return ""

    @staticmethod
    def _leave_if(reason: object) -> None:
        if reason:
            events.emit("not-warm", reason=reason)
            os._exit(1)
