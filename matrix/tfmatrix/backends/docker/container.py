"""One cell's container."""

import contextlib
import os
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from docker.errors import APIError
from docker.types import HostConfig, LogConfig, Mount

from tfmatrix.backends import limits, process_groups
from tfmatrix.backends.base import Environment, Launch, layered
from tfmatrix.backends.containers import mounts
from tfmatrix.backends.docker import cards
from tfmatrix.backends.docker.connection import FAILURES
from tfmatrix.backends.docker.engine import ROOT_USER, Engine
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind


def settings(engine: Engine, environment: Environment, launch: Launch) -> dict[str, Any]:
    """The arguments with which Docker's library makes the container."""
    variables = layered(environment.variables, launch.variables)
    return {
        "entrypoint": list(launch.command[:1]),
        "command": list(launch.command[1:]),
        "working_dir": launch.cwd,
        "user": engine.user,
        "environment": variables | _card_variables(launch),
        "host_config": _host_config(engine, launch),
        "use_config_proxy": False,
    }


def _card_variables(launch: Launch) -> dict[str, str]:
    if launch.gpu:
        return {"NVIDIA_VISIBLE_DEVICES": launch.gpu, "NVIDIA_DRIVER_CAPABILITIES": "compute,utility"}
    # The host's default runtime may be NVIDIA's, which would hand its cards to an image that asks for them.
    return {"NVIDIA_VISIBLE_DEVICES": "void", "CUDA_VISIBLE_DEVICES": "-1"}


def _host_config(engine: Engine, launch: Launch) -> HostConfig:
    config: dict[str, Any] = {
        "init": True,
        "mounts": _mounts(launch),
        "cap_add": ["SYS_PTRACE"],  # This reaches only root, as which py-spy runs.
        "security_opt": ["no-new-privileges", "label=disable"],
        "oom_score_adj": 1000,  # When memory runs out, the kernel takes a cell and not the runner.
        "shm_size": "2g",
        "log_config": LogConfig(type="none"),
    }
    config |= _limits(engine, launch)
    if not launch.network:
        config["network_mode"] = "none"
    if engine.user != ROOT_USER:  # The user's data may belong to one of their groups.
        config["group_add"] = [str(group) for group in os.getgroups()]
    if launch.gpu:
        config["device_requests"] = [cards.request(engine.info, launch.gpu)]
    return engine.api.create_host_config(**config)


def _limits(engine: Engine, launch: Launch) -> dict[str, int]:
    """A default is left out if the engine says that it cannot keep it, as a rootless one may."""
    config = {}
    if launch.memory or engine.info.get("MemoryLimit"):
        memory = launch.memory or limits.default_memory_limit()
        config["mem_limit"] = memory
        config["memswap_limit"] = memory
    if engine.info.get("PidsLimit"):
        config["pids_limit"] = limits.process_limit()
    return config


def _mounts(launch: Launch) -> list[Mount]:
    binds = mounts.binds_of(launch)
    return [Mount(bind.target, str(bind.source), type="bind", read_only=not bind.writable) for bind in binds]


class Container:
    pid = 1
    spy = mounts.SPY

    def __init__(self, engine: Engine, environment: Environment, launch: Launch) -> None:
        self._engine = engine
        self._api = engine.api
        self._ended = threading.Event()
        self._code: int | None = None
        self._began = int(time.time())
        self._was_out_of_processes = False
        with engine.calling("make the container"):
            self._id = engine.create(environment.location, **settings(engine, environment, launch))
        try:
            with engine.calling("start the container"):
                self._stream = self._api.attach(self._id, stream=True)
                self._api.start(self._id)
                self._group = self._find_group()
        except BaseException:
            self.close()
            raise
        threading.Thread(target=self._await_exit, daemon=True).start()

    def _find_group(self) -> Path | None:
        """None if the runner cannot see the container's processes, as when it is in a container itself."""
        pid = self._api.inspect_container(self._id)["State"]["Pid"]
        group = process_groups.group_of(pid)
        if group and self._id in str(group):
            return group
        return None

    def _await_exit(self) -> None:
        with contextlib.suppress(*FAILURES, ValueError):
            self._code = self._api.wait(self._id)["StatusCode"]
        self._ended.set()

    def output(self) -> Iterator[bytes]:
        with contextlib.suppress(*FAILURES, OSError):
            yield from self._stream

    def wait(self, seconds: float) -> int | None:
        has_ended = self._ended.wait(seconds)
        if has_ended and self._code is None:
            raise CellError(Kind.HOST, "The Docker engine stopped answering while the cell ran.")
        if not has_ended and self.out_of_processes():
            with contextlib.suppress(*FAILURES):
                self._api.kill(self._id)
        return self._code

    def inspect(self, command: Sequence[str]) -> str:
        with self._engine.calling("look into the container"):
            try:
                execution = self._api.exec_create(self._id, list(command), user="0", workdir="/")
                chunks = self._engine.streamed(lambda api: api.exec_start(execution["Id"], stream=True))
                return b"".join(chunks).decode(errors="replace")
            except APIError as error:  # The container has just ended.
                return f"Error: {error.explanation}"

    def host_pids(self) -> set[int]:
        try:
            table = self._api.top(self._id)
        except FAILURES:
            return set()
        if not table["Processes"]:
            return set()
        column = table["Titles"].index("PID")
        return {int(row[column]) for row in table["Processes"]}

    def out_of_memory(self) -> bool:
        with self._engine.calling("read the container's state"):
            state = self._api.inspect_container(self._id)["State"]
        return bool(state["OOMKilled"])

    def out_of_processes(self) -> bool:
        """The group goes with the container, so what it has shown is remembered."""
        if self._group and process_groups.has_refused_a_process(self._group):
            self._was_out_of_processes = True
        return self._was_out_of_processes

    def was_told_to_end(self) -> bool:
        """The engine has an event for each signal that it sends, as it does for `docker stop` and when it ends."""
        wanted = {"container": self._id, "event": "kill"}
        now = int(time.time())  # The caller has waited for a shutdown, so the event is in an earlier second.
        with self._engine.calling("say whether it stopped the container"):
            events = self._api.events(since=self._began, until=now, filters=wanted, decode=True)
            return bool(list(events))

    def close(self) -> None:
        self._engine.remove(self._id)
