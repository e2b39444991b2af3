"""Cells as containers of a Docker engine."""

import os
from pathlib import Path

from tfmatrix.backends import table
from tfmatrix.backends.base import Environment, Launch
from tfmatrix.backends.containers.backend import ImageBackend
from tfmatrix.backends.docker import checks, container, terminal
from tfmatrix.backends.docker.engine import Engine
from tfmatrix.backends.docker.image_store import DockerImages
from tfmatrix.backends.host_checks import HostCheck
from tfmatrix.model.matrix import Options
from tfmatrix.model.plan import Host
from tfmatrix.runtime.context import Context
from tfmatrix.sources.conda import Conda


class DockerBackend(ImageBackend):
    name = table.DOCKER
    hides_other_cards = True
    has_own_group = True

    def __init__(self, conda: Conda, options: Options, untrusted: bool = False) -> None:
        super().__init__(conda, options, untrusted)
        self.engine = Engine(self.context)
        self.images = DockerImages(self.engine)

    @classmethod
    def examine(cls, context: Context, host: Host) -> list[HostCheck]:
        return checks.examine(context, host)

    @classmethod
    def open_images(cls, context: Context) -> DockerImages:
        return DockerImages(Engine(context))

    def drawback(self) -> str:
        if self.engine.is_podman:
            return "The engine at Docker's socket is Podman."
        return ""

    def engines_folder(self) -> Path | None:
        folder = Path(self.engine.info.get("DockerRootDir", ""))
        if folder.is_absolute() and os.path.exists(folder):
            return folder
        return None

    def start(self, environment: Environment, launch: Launch) -> container.Container:
        return container.Container(self.engine, environment, launch)

    def interact(self, environment: Environment, launch: Launch) -> int:
        settings = container.settings(self.engine, environment, launch)
        return terminal.interact(self.engine, environment.location, settings)

    def close(self) -> None:
        self.engine.close()
