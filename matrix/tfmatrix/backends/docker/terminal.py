"""A container on the user's own terminal, for `tfmatrix shell`."""

import contextlib
import os
import select
import shutil
import socket
import sys
import termios
import threading
import tty
from collections.abc import Iterator
from typing import Any

from docker.utils.socket import STDERR, frames_iter

from tfmatrix.backends.docker.connection import FAILURES
from tfmatrix.backends.docker.engine import Engine

STANDARD_INPUT = 0


def interact(engine: Engine, image: str, settings: dict[str, Any]) -> int:
    with engine.calling("run the command"):
        is_terminal = sys.stdin.isatty() and sys.stdout.isatty()
        container = engine.create(image, stdin_open=True, tty=is_terminal, **settings)
        try:
            _run_attached(engine, container, is_terminal)
            engine.context.stop.check()
            return int(engine.api.wait(container)["StatusCode"])
        finally:
            engine.remove(container)


def _run_attached(engine: Engine, container: str, is_terminal: bool) -> None:
    streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
    channel: Any = engine.api.attach_socket(container, params=streams)
    connection = getattr(channel, "_sock", channel)
    connection.settimeout(None)
    engine.api.start(container)
    with contextlib.ExitStack() as stack:
        if is_terminal:
            _resize(engine, container)
            stack.enter_context(_raw_terminal())
        done = threading.Event()
        threading.Thread(target=_copy_input, args=(engine, container, connection, done), daemon=True).start()
        _copy_output(channel, is_terminal)
        done.set()


def _copy_output(channel: Any, is_terminal: bool) -> None:
    for stream, data in frames_iter(channel, is_terminal):
        target = sys.stdout.buffer
        if stream == STDERR:
            target = sys.stderr.buffer
        target.write(data)
        target.flush()


def _copy_input(engine: Engine, container: str, connection: socket.socket, done: threading.Event) -> None:
    """After the input ends, this goes on watching for an interruption, which kills the container."""
    open_inputs = [STANDARD_INPUT]
    with contextlib.suppress(OSError, *FAILURES):
        while not done.is_set():
            if engine.context.stop.is_set():
                engine.api.kill(container)
                return
            readable, _, _ = select.select(open_inputs, [], [], 0.1)
            if not readable:
                continue
            data = os.read(STANDARD_INPUT, 65536)
            if data:
                connection.sendall(data)
            else:
                connection.shutdown(socket.SHUT_WR)
                open_inputs = []


def _resize(engine: Engine, container: str) -> None:
    size = shutil.get_terminal_size()
    with contextlib.suppress(*FAILURES):
        engine.api.resize(container, size.lines, size.columns)


@contextlib.contextmanager
def _raw_terminal() -> Iterator[None]:
    before = termios.tcgetattr(STANDARD_INPUT)
    tty.setraw(STANDARD_INPUT)
    try:
        yield
    finally:
        termios.tcsetattr(STANDARD_INPUT, termios.TCSADRAIN, before)
