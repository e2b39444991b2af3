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

from docker.utils.socket import frames_iter

from tfmatrix.backends.docker.engine import FAILURES, Engine


def interact(engine: Engine, image: str, settings: dict[str, Any]) -> int:
    is_terminal = sys.stdin.isatty() and sys.stdout.isatty()
    with engine.calling("run the command"):
        container = engine.create(image, stdin_open=True, tty=is_terminal, **settings)
        try:
            streams = dict.fromkeys(("stdin", "stdout", "stderr", "stream"), 1)
            channel: Any = engine.api.attach_socket(container, params=streams)
            connection = getattr(channel, "_sock", channel)
            connection.settimeout(None)
            engine.api.start(container)
            with _raw(engine, container) if is_terminal else contextlib.nullcontext():
                done = threading.Event()
                threading.Thread(target=_feed, args=(engine, container, connection, done), daemon=True).start()
                for stream, data in frames_iter(channel, is_terminal):
                    target = sys.stderr if stream == 2 else sys.stdout
                    target.buffer.write(data)
                    target.buffer.flush()
                done.set()
            engine.context.stop.check()
            return int(engine.api.wait(container)["StatusCode"])
        finally:
            engine.remove(container)


def _feed(engine: Engine, container: str, connection: socket.socket, done: threading.Event) -> None:
    sources = [0]
    with contextlib.suppress(OSError, *FAILURES):
        while not done.is_set():
            if engine.context.stop.is_set():
                return engine.api.kill(container)
            if select.select(sources, [], [], 0.1)[0]:
                if data := os.read(0, 65536):
                    connection.sendall(data)
                else:
                    connection.shutdown(socket.SHUT_WR)
                    sources = []


@contextlib.contextmanager
def _raw(engine: Engine, container: str) -> Iterator[None]:
    size, before = shutil.get_terminal_size(), termios.tcgetattr(0)
    with contextlib.suppress(*FAILURES):
        engine.api.resize(container, size.lines, size.columns)
    tty.setraw(0)
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, before)
