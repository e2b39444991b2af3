"""The runner's side of a warm start: a process that has imported TensorFlow, and the cells forked from it."""

import contextlib
import json
import os
import select
import socket
import time
from collections.abc import Iterator, Sequence

from tfmatrix.backends.base import Environment, Launch
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.matrix import Options
from tfmatrix.watch.output import Output
from tfmatrix.watch.workspace import Workspace

STARTING_SECONDS = 300


class Zygote:
    def __init__(self, space: Workspace, environment: Environment, launch: Launch, stack: contextlib.ExitStack) -> None:
        """It lives until `stack` closes. Raises CellError if it does not become ready."""
        self.space = space
        self._variables = launch.variables
        # A socket's path must fit in 108 bytes, wherever the cache is.
        stack.callback(os.close, folder := os.open(space.work, os.O_PATH))
        self._address = f"/proc/self/fd/{folder}/requests"
        process = stack.enter_context(contextlib.closing(space.backend.start(environment, launch)))
        Output(space.scratch / "output.log", Options()).follow(process.output())
        deadline = time.monotonic() + STARTING_SECONDS
        while process.wait(0.02) is None and time.monotonic() < deadline:
            space.context.stop.check()
            with contextlib.suppress(FileNotFoundError, ConnectionRefusedError), socket.socket(socket.AF_UNIX) as trial:
                trial.connect(self._address)
                return
        raise CellError("host", "TensorFlow did not import for a warm start.")

    def fork(self, launch: Launch) -> "Forked":
        variables = {name: value for name, value in launch.variables.items() if self._variables.get(name) != value}
        return Forked(self._address, {"cwd": launch.cwd, "variables": variables})


class Forked:
    """Nothing looks inside it, since whatever goes wrong here is run again in a fresh process."""

    pid = 0
    spy = ""

    def __init__(self, address: str, request: dict[str, object]) -> None:
        self._code: int | None = None
        reading, writing = os.pipe()
        with contextlib.ExitStack() as on_failure, open(writing, "wb"):
            self._output = on_failure.enter_context(open(reading, "rb", buffering=0))
            self._control = on_failure.enter_context(socket.socket(socket.AF_UNIX))
            self._control.connect(address)
            socket.send_fds(self._control, [b"."], [writing])
            self._control.sendall(json.dumps(request).encode() + b"\n")
            on_failure.pop_all()

    def output(self) -> Iterator[bytes]:
        with self._output:
            yield from iter(lambda: self._output.read(65536), b"")

    def wait(self, seconds: float) -> int | None:
        waiting = select.poll()
        waiting.register(self._control, select.POLLIN)
        if self._code is None and waiting.poll(seconds * 1000):
            if not (said := self._control.recv(32)):
                raise CellError("host", "The process that this cell was forked from has ended.")
            self._code = int(said)
        return self._code

    def inspect(self, command: Sequence[str]) -> str:
        return ""

    def host_pids(self) -> set[int]:
        return set()

    def out_of_memory(self) -> bool:
        return False

    def close(self) -> None:
        with self._control, contextlib.suppress(OSError, CellError):
            self._control.shutdown(socket.SHUT_WR)
            self.wait(20)
