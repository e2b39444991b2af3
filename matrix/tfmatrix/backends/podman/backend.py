"""Cells as Podman's containers. Without root, a container's root is the calling user."""

import secrets
import sys
from collections.abc import Sequence
from pathlib import Path

from tfmatrix.backends import limits, table
from tfmatrix.backends.base import Environment, Launch
from tfmatrix.backends.containers import cdi, mounts
from tfmatrix.backends.containers.daemonless import Container, DaemonlessBackend, Entrance, mount_flag
from tfmatrix.backends.host_checks import HostCheck
from tfmatrix.backends.local_process import Job, printed_by
from tfmatrix.backends.podman.images import QUIET, PodmanImages
from tfmatrix.model.matrix import Options
from tfmatrix.model.plan import Host
from tfmatrix.runtime.context import Context
from tfmatrix.sources.conda import Conda

COPIES = "Podman's storage driver is vfs, which copies the whole image for every cell."
ALWAYS = (
    "--rm",
    "--init",
    "--pull=never",
    "--log-driver=none",
    "--http-proxy=false",
    "--no-healthcheck",
    "--shm-size=2g",
    "--user=0:0",
    "--workdir=/",
    "--cap-drop=all",
    "--security-opt=no-new-privileges",
    "--security-opt=label=disable",
    "--annotation=run.oci.keep_original_groups=1",  # The user's data may belong to one of their groups.
)


class PodmanContainer(Container):
    def __init__(self, podman: str, name: str, job: Job, entrance: Entrance, memory: int | None) -> None:
        super().__init__("Podman", job, entrance, memory)
        self._beside_the_cell = [podman, QUIET, "exec", "--privileged", name]

    def inspect(self, command: Sequence[str]) -> str:
        return printed_by([*self._beside_the_cell, *command])


class PodmanBackend(DaemonlessBackend):
    name = table.PODMAN
    hides_other_cards = True
    images: PodmanImages

    def __init__(self, conda: Conda, options: Options, untrusted: bool = False) -> None:
        super().__init__(conda, options, untrusted)
        self.images = PodmanImages(self.context)
        self._podman = self.images.program.path

    @classmethod
    def open_images(cls, context: Context) -> PodmanImages:
        return PodmanImages(context)

    @classmethod
    def examine(cls, context: Context, host: Host) -> list[HostCheck]:
        images = PodmanImages(context)
        version = images.info["version"]["Version"]
        if _copies_every_image(images):
            fix = 'Set driver = "overlay" in ~/.config/containers/storage.conf, after `podman system reset`.'
            return [HostCheck(cls.name, "warning", f"{COPIES} So `auto` passes it over.", fix)]
        checks = [HostCheck(cls.name, "ok", f"Podman {version} answers.")]
        specified = cdi.names_specified_in(cdi.FOLDERS)
        if any(card.uuid not in specified for card in host.cards):
            checks.append(HostCheck("podman's cards", "warning", cdi.LACKS_A_CARD, cdi.FIX))
        return checks

    def drawback(self) -> str:
        if _copies_every_image(self.images):
            return COPIES
        return ""

    def engines_folder(self) -> Path:
        return Path(self.images.info["store"]["graphRoot"])

    def start(self, environment: Environment, launch: Launch) -> PodmanContainer:
        name = _new_name()
        entrance = Entrance(environment, _with_cards_hidden(launch))
        job = self._job(environment, self.as_allowed(launch), entrance, name)
        return PodmanContainer(self._podman, name, job, entrance, launch.memory)

    def command_for_a_terminal(self, environment: Environment, launch: Launch) -> Job:
        flags = ["--interactive"]
        if sys.stdin.isatty() and sys.stdout.isatty():
            flags.append("--tty")
        return self._job(environment, launch, Entrance(environment, _with_cards_hidden(launch)), _new_name(), flags)

    def _job(
        self, environment: Environment, launch: Launch, entrance: Entrance, name: str, more: Sequence[str] = ()
    ) -> Job:
        flags = [f"--name={name}", *ALWAYS, *self._ceilings(), *more]
        flags += [mount_flag(bind) for bind in mounts.binds_of(launch)]
        flags.append("--network=host" if launch.network else "--network=none")
        flags.append("--env=NVIDIA_VISIBLE_DEVICES=void")  # NVIDIA's hook would give an image the cards it asks for.
        if launch.gpu:
            flags.append(f"--device={cdi.device_of(launch.gpu)}")
        shell, script = entrance.command
        command = [self._podman, QUIET, "run", *flags, f"--entrypoint={shell}", "--", environment.location, script]
        removal = [self._podman, "rm", "--force", "--time=0", "--ignore", name]
        return Job(
            command,
            "/",
            dict(self.images.program.variables),
            binds=(),
            network=True,
            tidy=removal,
            leaves_its_group=True,
        )

    def _ceilings(self) -> list[str]:
        """This stops a cell that forks faster than the runner counts, and lifts Podman's default of 2,048."""
        host = self.images.info["host"]
        has_groups = host["cgroupVersion"] == "v2" or not host["security"]["rootless"]
        if has_groups and "pids" in (host.get("cgroupControllers") or ()):
            return [f"--pids-limit={2 * limits.process_limit()}"]
        return []


def _copies_every_image(images: PodmanImages) -> bool:
    return bool(images.info["store"]["graphDriverName"] == "vfs")


def _new_name() -> str:
    return f"tfmatrix-{secrets.token_hex(6)}"


def _with_cards_hidden(launch: Launch) -> Launch:
    if launch.gpu:
        return launch
    return launch.with_variables({"CUDA_VISIBLE_DEVICES": "-1"})
