"""The runner's side of a warm start: a process that has imported TensorFlow, and the cells forked from it."""

import contextlib
import json
import os
import select
import socket
import time
from collections.abc import Iterator, Sequence

from tfmatrix.backends.base import Environment, Launch, Process
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.model.matrix import Options
from tfmatrix.store.attempt_files import OUTPUT_FILE
from tfmatrix.watch.output import Output
from tfmatrix.watch.workspace import Workspace

STARTING_SECONDS = 300
CLOSING_SECONDS = 20
POLL_SECONDS = 0.02
CHUNK_BYTES = 2**16
PARENT_ENDED = "The process that this cell was forked from has ended."


class Zygote:
    def __init__(self, space: Workspace, environment: Environment, launch: Launch, stack: contextlib.ExitStack) -> None:
        """It lives until `stack` closes. Raises CellError if it does not become ready."""
        self.space = space
        self._variables = launch.variables

        # A socket's path must fit in 108 bytes, wherever the cache is, so its folder is named by a descriptor.
        folder = os.open(space.work, os.O_PATH)
        stack.callback(os.close, folder)
        self._address = f"/proc/self/fd/{folder}/requests"

        process = space.backend.start(environment, launch)
        stack.callback(process.close)
        self._process = process
        output = Output(space.scratch / OUTPUT_FILE, Options())
        output.follow(process.output())
        self._wait_until_it_listens(process)

    def fork(self, launch: Launch) -> "Forked":
        changed_variables = {}
        for name, value in launch.variables.items():
            if self._variables.get(name) != value:
                changed_variables[name] = value
        return Forked(self._process, self._address, {"cwd": launch.cwd, "variables": changed_variables})

    def _wait_until_it_listens(self, process: Process) -> None:
        deadline = time.monotonic() + STARTING_SECONDS
        while process.wait(POLL_SECONDS) is None and time.monotonic() < deadline:
            self.space.context.stop.check()
            if self._is_listening():
                return
        raise CellError(Kind.HOST, "TensorFlow did not import for a warm start.")

    def _is_listening(self) -> bool:
        try:
            with socket.socket(socket.AF_UNIX) as trial:
                trial.connect(self._address)
        except (FileNotFoundError, ConnectionRefusedError):
            return False
        return True


class Forked:
    """A warm cell's `Process`. Nothing looks inside it, since whatever goes wrong is run again in a fresh process."""

    pid = 0
    spy = ""

    def __init__(self, parent: Process, address: str, request: dict[str, object]) -> None:
        """The cell is handed the pipe for its output, and its exit status comes back on the socket."""
        self._parent = parent
        self._exit_code: int | None = None
        reading_end, writing_end = os.pipe()
        with contextlib.ExitStack() as on_failure, open(writing_end, "wb"):
            self._output = on_failure.enter_context(open(reading_end, "rb", buffering=0))
            self._control = on_failure.enter_context(socket.socket(socket.AF_UNIX))
            self._control.connect(address)
            socket.send_fds(self._control, [b"."], [writing_end])
            self._control.sendall(json.dumps(request).encode() + b"\n")
            on_failure.pop_all()

    def output(self) -> Iterator[bytes]:
        with self._output:
            while chunk := self._output.read(CHUNK_BYTES):
                yield chunk

    def wait(self, seconds: float) -> int | None:
        poller = select.poll()
        poller.register(self._control, select.POLLIN)
        if self._exit_code is None and poller.poll(seconds * 1000):
            reply = self._control.recv(32)
            if not reply:
                raise CellError(Kind.HOST, PARENT_ENDED)
            self._exit_code = int(reply)
        # The cells share their parent's limits, and waiting for it is what keeps them.
        if self._parent.wait(0) is not None or self._parent.out_of_processes():
            raise CellError(Kind.HOST, PARENT_ENDED)
        return self._exit_code

    def inspect(self, command: Sequence[str]) -> str:
        return ""

    def host_pids(self) -> set[int]:
        return set()

    def out_of_memory(self) -> bool:
        return False

    def out_of_processes(self) -> bool:
        return False

    def was_told_to_end(self) -> bool:
        return False

    def close(self) -> None:
        with self._control, contextlib.suppress(OSError, CellError):
            self._control.shutdown(socket.SHUT_WR)
            self.wait(CLOSING_SECONDS)
