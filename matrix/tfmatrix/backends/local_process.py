"""One local cell, as the runner sees it. `supervisor.py` is the other end."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.backends import limits
from tfmatrix.backends.base import Bind
from tfmatrix.backends.local_limits import ProcessLimit, family_of, is_over_memory, kills_for_memory
from tfmatrix.backends.spy import py_spy
from tfmatrix.runtime.context import Context

SUPERVISOR = Path(__file__).with_name("supervisor.py")
SUPERVISOR_COMMAND = (sys.executable, "-I", "-S", str(SUPERVISOR))
NOT_STARTED = "tfmatrix: cannot start the cell: "
SIGNALLED = 128
"""A shell reports signal N as this plus N."""


@dataclass(frozen=True)
class Job:
    """What the supervisor is told to start."""

    command: Sequence[str]
    cwd: str
    variables: dict[str, str]
    binds: Sequence[Bind]
    network: bool
    tidy: Sequence[str] = ()
    """A command that removes what an engine keeps of the cell. It runs when the cell ends, in whatever way."""
    leaves_its_group: bool = False
    """Its engine moves it to a control group of the engine's own."""

    def as_line(self, processes: ProcessLimit) -> bytes:
        message = {
            "command": list(self.command),
            "cwd": self.cwd,
            "variables": self.variables,
            "binds": [(str(bind.source), bind.target, bind.writable) for bind in self.binds],
            "network": self.network,
            "tidy": list(self.tidy),
            "not_started": NOT_STARTED,
            "runner": os.getpid(),
            "group": str(processes.group or ""),
            "ceiling": processes.ceiling,
        }
        return json.dumps(message).encode() + b"\n"


def can_make_namespaces(context: Context) -> bool:
    """Whether the kernel lets this user give a cell its own mounts and network."""
    folder = context.cache.scratch()
    job = Job(["true"], "/", {}, [Bind(folder, str(folder))], network=False)
    with contextlib.closing(LocalProcess(job, None)) as trial:
        return trial.wait(20) == 0


def exit_status(returncode: int) -> int:
    """`subprocess` gives signal N as -N."""
    if returncode < 0:
        return SIGNALLED - returncode
    return returncode


def printed_by(command: Sequence[str]) -> str:
    """The output of a command that looks at a cell, or why there is none."""
    try:
        done = subprocess.run(command, input="", capture_output=True, errors="replace", timeout=30)
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"Error: {error}"
    return done.stderr + done.stdout


class LocalProcess:
    def __init__(self, job: Job, memory: int | None) -> None:
        self._memory = memory or limits.default_memory_limit()
        self._processes = ProcessLimit(limits.process_limit(), in_a_group=not job.leaves_its_group)
        self._was_over_memory = False
        self._kills_before = kills_for_memory()
        self._is_read = False
        self._output_ended = threading.Event()
        self._supervisor = subprocess.Popen(
            SUPERVISOR_COMMAND,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            start_new_session=True,
        )
        assert self._supervisor.stdin and self._supervisor.stdout
        self._tether = self._supervisor.stdin
        """The supervisor ends the cell when this closes."""
        self._stdout = self._supervisor.stdout
        self._tether.write(job.as_line(self._processes))

    @property
    def pid(self) -> int:
        return self._supervisor.pid

    @property
    def spy(self) -> str:
        return py_spy()

    def output(self) -> Iterator[bytes]:
        self._is_read = True
        with self._stdout:
            while chunk := self._stdout.read(65536):
                yield chunk
        self._output_ended.set()

    def wait(self, seconds: float) -> int | None:
        try:
            return exit_status(self._wait(seconds))
        except subprocess.TimeoutExpired:
            if is_over_memory(self._supervisor.pid, self._memory):
                self._was_over_memory = True
            if self._was_over_memory or self.out_of_processes():
                self._tether.close()
            return None

    def _wait(self, seconds: float) -> int:
        """Popen's own wait sleeps for up to 50 ms at a time. The output ends when the cell does, which is sooner."""
        if self._is_read and not self._output_ended.wait(seconds):
            return self._supervisor.wait(0)
        return self._supervisor.wait(seconds)

    def inspect(self, command: Sequence[str]) -> str:
        return printed_by([*SUPERVISOR_COMMAND, str(self.pid), *command])

    def host_pids(self) -> set[int]:
        return {process.pid for process in family_of(self._supervisor.pid)}

    def out_of_memory(self) -> bool:
        if self._was_over_memory:
            return True
        was_killed = self._supervisor.returncode == SIGNALLED + signal.SIGKILL
        return was_killed and kills_for_memory() > self._kills_before

    def out_of_processes(self) -> bool:
        return self._processes.is_hit(self._supervisor.pid)

    def was_told_to_end(self) -> bool:
        """The supervisor exits with the script's status, so a signal that it died of was its own."""
        returncode = self._supervisor.returncode
        return returncode is not None and returncode < 0

    def close(self) -> None:
        self._tether.close()
        with contextlib.suppress(subprocess.TimeoutExpired):  # A process stuck in the GPU driver cannot be killed.
            self._supervisor.wait(20)
        self._processes.close()
