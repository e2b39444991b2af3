"""A backend whose containers are children of the runner, and so are kept and limited as local cells are."""

import csv
import dataclasses
import io
import shlex
import subprocess
import tempfile
from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path

from tfmatrix.backends import table
from tfmatrix.backends.base import Bind, Environment, Launch, Unavailable, layered
from tfmatrix.backends.containers import mounts
from tfmatrix.backends.containers.backend import ImageBackend
from tfmatrix.backends.containers.program import last_line
from tfmatrix.backends.local_process import Job, LocalProcess, exit_status
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.util.errors import UserError

KEPT_BYTES = 2**14
"""Of a container's first output, in case that is the engine's refusal."""


class Entrance:
    """The script that a container begins with. It keeps the cell's variables out of the host's list of processes."""

    def __init__(self, environment: Environment, launch: Launch) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix=".entrance-", dir=launch.scratch))
        inside = f"{mounts.SCRATCH}/{self.folder.name}"
        variables = layered(environment.variables, launch.variables)
        assignments = [f"{name}={value}" for name, value in variables.items()]
        steps = [
            f": > {inside}/entered",
            shlex.join(["cd", launch.cwd]),
            shlex.join(["exec", "env", "--", *assignments, *launch.command]),
        ]
        (self.folder / "script").write_text(" &&\n".join(steps), encoding="utf-8", errors="surrogateescape")
        self.command = ["/bin/sh", f"{inside}/script"]

    @property
    def was_passed(self) -> bool:
        return (self.folder / "entered").exists()


class Container(LocalProcess):
    """An engine that cannot start it exits with a status that a script might have, and must not be taken for one."""

    pid = 1
    spy = mounts.SPY

    def __init__(self, title: str, job: Job, entrance: Entrance, memory: int | None) -> None:
        super().__init__(job, memory)
        self._title = title
        self._entrance = entrance
        self._first_output = b""

    def output(self) -> Iterator[bytes]:
        for chunk in super().output():
            if len(self._first_output) < KEPT_BYTES:
                self._first_output += chunk
            yield chunk

    def wait(self, seconds: float) -> int | None:
        code = super().wait(seconds)
        if not code or self._entrance.was_passed or self.was_told_to_end() or self.out_of_memory():
            return code
        if not self._is_read:
            list(self.output())
        refusal = self._first_output.decode(errors="replace")
        raise CellError(Kind.HOST, f"{self._title} cannot start a container: {last_line(refusal)}", refusal)


class DaemonlessBackend(ImageBackend):
    @property
    def title(self) -> str:
        return table.BACKENDS[self.name].title

    @abstractmethod
    def command_for_a_terminal(self, environment: Environment, launch: Launch) -> Job:
        """What `interact` runs."""

    def prepare_to_build(self) -> None:
        """Much can keep an engine that is installed from working, and only a container shows it."""
        base = self.base()
        try:
            self.run_in(base.name, ["true"])
        except CellError as error:
            raise Unavailable(error.message, f"Mend {self.title}'s set-up on this host") from None

    def check_options(self) -> None:
        if self.untrusted and self.options.network:
            why = f"Under {self.title}, the network would be the host's own"
            self.context.events.notice(f"{why}, so a stranger's code gets none.")

    def as_allowed(self, launch: Launch) -> Launch:
        """With the host's network, a stranger's code could reach whatever listens on its loopback."""
        return dataclasses.replace(launch, network=launch.network and not self.untrusted)

    def interact(self, environment: Environment, launch: Launch) -> int:
        if launch.memory:
            raise UserError(f"In a shell, {self.title} cannot keep --memory.", "Leave it out, or use --backend docker.")
        job = self.command_for_a_terminal(environment, self.as_allowed(launch))
        return exit_status(subprocess.call(job.command, cwd=job.cwd, env=job.variables))


def mount_flag(bind: Bind) -> str:
    """Both engines read its value as a row of CSV, so a path may hold commas and colons."""
    fields = ["type=bind", f"source={bind.source}", f"destination={bind.target}"]
    if not bind.writable:
        fields.append("ro")
    row = io.StringIO()
    csv.writer(row).writerow(fields)
    return f"--mount={row.getvalue().removesuffix(csv.excel.lineterminator)}"
