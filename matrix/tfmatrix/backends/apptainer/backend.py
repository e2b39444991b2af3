"""Cells as Apptainer's containers, in a user namespace. They run as the calling user, in an image that is read-only."""

import dataclasses
import sys
from collections.abc import Sequence
from pathlib import Path

from tfmatrix.backends import mending, table
from tfmatrix.backends.apptainer.images import CONTAINED, ApptainerImages
from tfmatrix.backends.base import Bind, Environment, Launch, layered
from tfmatrix.backends.containers import mounts
from tfmatrix.backends.containers.daemonless import Container, DaemonlessBackend, Entrance, mount_flag
from tfmatrix.backends.host_checks import HostCheck
from tfmatrix.backends.local_process import Job, can_make_namespaces, printed_by
from tfmatrix.gpu import driver
from tfmatrix.model.lock import Lock
from tfmatrix.model.matrix import Options
from tfmatrix.model.plan import Host
from tfmatrix.runtime.context import Context
from tfmatrix.sources.conda import Conda

JOINER = (sys.executable, "-I", "-S", str(Path(__file__).with_name("joiner.py")))
DRIVER_LIBRARIES = "/.singularity.d/libs"
"""Where `--nv` puts them."""
NO_NAMESPACES = "This host does not let users make namespaces, which tfmatrix needs of Apptainer."


class ApptainerContainer(Container):
    def inspect(self, command: Sequence[str]) -> str:
        return printed_by([*JOINER, *map(str, self.host_pids()), "--", *command])


class ApptainerBackend(DaemonlessBackend):
    name = table.APPTAINER
    can_be_damaged = True
    images: ApptainerImages

    def __init__(self, conda: Conda, options: Options, untrusted: bool = False) -> None:
        super().__init__(conda, options, untrusted)
        self.images = ApptainerImages(self.context)

    @classmethod
    def open_images(cls, context: Context) -> ApptainerImages:
        return ApptainerImages(context)

    @classmethod
    def examine(cls, context: Context, host: Host) -> list[HostCheck]:
        version = ApptainerImages(context).program.call("tell its version", ["version"]).strip()
        if context.cache.is_writable() and not can_make_namespaces(context):
            return [HostCheck(cls.name, "warning", NO_NAMESPACES, "Allow unprivileged user namespaces.")]
        return [HostCheck(cls.name, "ok", f"Apptainer {version} is installed.")]

    def location_of(self, image: str) -> str:
        return str(self.images.root_of(image))

    def mend(self, environment: Environment) -> Environment:
        """A damaged image is made again, with those below it. They share its files, and so its damage."""
        lock = environment.lock
        assert lock
        with self.context.exclusive("apptainer-mending"):
            damaged = self.images.damaged_files(self.links(lock)[-1].name)
            if not damaged:
                return environment
            with mending.changing(self.context, damaged):
                self._remove_damaged(lock)
            mended = self.build(lock)
        self.context.events.notice(mending.describe(lock, damaged))
        return mended

    def _remove_damaged(self, lock: Lock) -> None:
        links = self.links(lock)
        for name in (links[0].parent, *(link.name for link in links)):
            if self.images.damaged_files(name):
                self.images.remove(name)

    def start(self, environment: Environment, launch: Launch) -> ApptainerContainer:
        entrance = Entrance(environment, self._with_its_card(launch))
        job = self._job(environment, self.as_allowed(launch), entrance)
        return ApptainerContainer(self.title, job, entrance, launch.memory)

    def command_for_a_terminal(self, environment: Environment, launch: Launch) -> Job:
        return self._job(environment, launch, Entrance(environment, self._with_its_card(launch)))

    def _with_its_card(self, launch: Launch) -> Launch:
        """`--nv` shows every card that this process has, so CUDA is told which is the cell's."""
        if not launch.gpu:
            return launch.with_variables({"CUDA_VISIBLE_DEVICES": "-1"})
        driver.make_devices(self.context)
        variables = layered({"LD_LIBRARY_PATH": DRIVER_LIBRARIES}, launch.variables)
        return dataclasses.replace(launch, variables=variables | {"CUDA_VISIBLE_DEVICES": launch.gpu})

    def _job(self, environment: Environment, launch: Launch, entrance: Entrance) -> Job:
        binds = mounts.binds_of(launch)
        _make_mount_points(binds)
        flags = [*CONTAINED, "--no-privs", *map(mount_flag, binds)]
        flags.append(f"--workdir={entrance.folder}")  # Otherwise /tmp would hold only 64 MB.
        if not launch.network:
            flags += ["--net", "--network=none"]
        if launch.gpu:
            flags.append("--nv")
        program = self.images.program
        command = [program.path, "--silent", "exec", *flags, environment.location, *entrance.command]
        return Job(command, "/", dict(program.variables), binds=(), network=True)


def _make_mount_points(binds: Sequence[Bind]) -> None:
    """Apptainer makes those that the image lacks, but none inside another mount."""
    for position, bind in enumerate(binds):
        around = [outer for outer in binds[:position] if Path(bind.target).is_relative_to(outer.target)]
        if not around or not around[-1].writable:
            continue
        point = around[-1].source / Path(bind.target).relative_to(around[-1].target)
        if bind.source.is_dir():
            point.mkdir(parents=True, exist_ok=True)
        elif not point.exists():
            point.parent.mkdir(parents=True, exist_ok=True)
            point.touch()
