"""One cell's container."""

import contextlib
import os
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from docker.errors import APIError
from docker.types import LogConfig, Mount

from tfmatrix.backends.base import Bind, Environment, Launch, layered
from tfmatrix.backends.docker.cards import request
from tfmatrix.backends.docker.engine import FAILURES, Engine
from tfmatrix.backends.local import py_spy
from tfmatrix.model.cell_error import CellError
from tfmatrix.util.resources import PROBE

SCRATCH = "/tfmatrix/attempt"
PROBE_INSIDE = "/tfmatrix/probe"
SPY = "/tfmatrix/py-spy"


def settings(engine: Engine, environment: Environment, launch: Launch) -> dict[str, Any]:
    binds = [Bind(launch.scratch, SCRATCH, writable=True), Bind(PROBE, PROBE_INSIDE), *launch.binds]
    if (spy := Path(py_spy())).is_absolute():
        binds.append(Bind(spy.resolve(), SPY))
    # The host's default runtime may be NVIDIA's, which would hand its cards to an image that asks for them.
    cards = {"NVIDIA_VISIBLE_DEVICES": "void", "CUDA_VISIBLE_DEVICES": "-1"}
    if launch.gpu:
        cards = {"NVIDIA_VISIBLE_DEVICES": launch.gpu, "NVIDIA_DRIVER_CAPABILITIES": "compute,utility"}
    host = engine.api.create_host_config(
        init=True,
        mounts=[Mount(b.target, str(b.source), type="bind", read_only=not b.writable) for b in binds],
        network_mode=None if launch.network else "none",
        cap_add=["SYS_PTRACE"],  # reaches only root, as which py-spy runs
        security_opt=["no-new-privileges", "label=disable"],
        group_add=None if engine.user == "0:0" else list(map(str, os.getgroups())),  # data may belong to a group
        oom_score_adj=1000,  # when memory runs out, the kernel takes a cell and not the runner
        shm_size="2g",
        mem_limit=launch.memory,
        memswap_limit=launch.memory,
        log_config=LogConfig(type="none"),
        device_requests=[request(engine.info, launch.gpu)] if launch.gpu else None,
    )
    return {
        "entrypoint": list(launch.command[:1]),
        "command": list(launch.command[1:]),
        "working_dir": launch.cwd,
        "user": engine.user,
        "environment": layered(environment.variables, launch.variables) | cards,
        "host_config": host,
        "use_config_proxy": False,
    }


class Container:
    pid = 1
    spy = SPY

    def __init__(self, engine: Engine, environment: Environment, launch: Launch) -> None:
        self._engine, self._api = engine, engine.api
        self._ended = threading.Event()
        self._code: int | None = None
        with engine.calling("make the container"):
            self._id = engine.create(environment.location, **settings(engine, environment, launch))
        try:
            with engine.calling("start the container"):
                self._stream = self._api.attach(self._id, stream=True)
                self._api.start(self._id)
        except BaseException:
            self.close()
            raise
        threading.Thread(target=self._await_exit, daemon=True).start()

    def _await_exit(self) -> None:
        with contextlib.suppress(*FAILURES, ValueError):
            self._code = self._api.wait(self._id)["StatusCode"]
        self._ended.set()

    def output(self) -> Iterator[bytes]:
        with contextlib.suppress(*FAILURES, OSError):
            yield from self._stream

    def wait(self, seconds: float) -> int | None:
        if self._ended.wait(seconds) and self._code is None:
            raise CellError("host", "The Docker engine stopped answering while the cell ran.")
        return self._code

    def inspect(self, command: Sequence[str]) -> str:
        with self._engine.calling("look into the container"):
            try:
                execution = self._api.exec_create(self._id, list(command), user="0", workdir="/")
                chunks = self._engine.streamed(lambda api: api.exec_start(execution["Id"], stream=True))
                return b"".join(chunks).decode(errors="replace")
            except APIError as error:  # it has just ended
                return f"Error: {error.explanation}"

    def host_pids(self) -> set[int]:
        with contextlib.suppress(*FAILURES):
            table = self._api.top(self._id)
            return {int(row[table["Titles"].index("PID")]) for row in table["Processes"] or ()}
        return set()

    def out_of_memory(self) -> bool:
        with self._engine.calling("read the container's state"):
            return bool(self._api.inspect_container(self._id)["State"]["OOMKilled"])

    def close(self) -> None:
        self._engine.remove(self._id)
