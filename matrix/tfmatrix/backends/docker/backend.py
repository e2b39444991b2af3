"""Environments as images, and cells as containers."""

import contextlib
import os
import tempfile
from pathlib import Path

from tfmatrix.backends import table, verify
from tfmatrix.backends.base import Backend, Check, Environment, Launch
from tfmatrix.backends.docker import checks, container, dockerfiles, terminal
from tfmatrix.backends.docker.base_image import base_image
from tfmatrix.backends.docker.builder import build_missing
from tfmatrix.backends.docker.chain import Chain, Link
from tfmatrix.backends.docker.engine import Engine
from tfmatrix.backends.docker.image_store import DockerImages
from tfmatrix.backends.host_checks import HostCheck
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.model.lock import Lock
from tfmatrix.model.matrix import Options
from tfmatrix.model.plan import EnvironmentSpec, Host
from tfmatrix.runtime import room
from tfmatrix.runtime.context import Context
from tfmatrix.runtime.stop import POLL_SECONDS
from tfmatrix.sources.conda import Conda
from tfmatrix.util.files import digest, read_cached, write_json

COMMAND_NOT_FOUND = 127


class _NoPython(CellError):
    """An image has no command of the name that was tried."""


class DockerBackend(Backend):
    name = table.DOCKER
    probe = container.PROBE_INSIDE
    can_bind = True

    def __init__(self, conda: Conda, options: Options) -> None:
        super().__init__(conda, options)
        self.engine = Engine(self.context)
        self._base = ""

    @classmethod
    def examine(cls, context: Context, host: Host) -> list[HostCheck]:
        return checks.examine(context, host)

    @classmethod
    def open_images(cls, context: Context) -> DockerImages:
        return DockerImages(context)

    def prepare_to_build(self) -> None:
        if not self._base:
            self._base = base_image(self.engine, self.conda.downloads, self.options.base_image)

    def _links(self, lock: Lock) -> list[Link]:
        self.prepare_to_build()
        chain = Chain(self.conda, lock, self._base, self.engine.image_id(self._base))
        return chain.links(self.options.system_packages)

    def is_built(self, lock: Lock) -> bool:
        image = self._links(lock)[-1].name
        return bool(self.engine.image_id(image))

    def room_to_build(self, lock: Lock) -> list[room.Need]:
        """The engine holds the files twice for a while: as they were sent to it, and in the image."""
        needs = super().room_to_build(lock)
        folder = Path(self.engine.info.get("DockerRootDir", ""))
        if folder.is_absolute() and os.path.exists(folder):
            fix = "Free some space there, as `tfmatrix gc --all` does, or use --backend local."
            needs.append(room.Need(folder, 2 * room.room_for(lock.packages), fix))
        return needs

    def build(self, lock: Lock) -> Environment:
        links = self._links(lock)
        for link in links:
            self.context.cache.use(_item(link.name), link.label, [_item(link.parent)])
        image = links[-1].name
        fresh_check = None
        if not self.engine.image_id(image):
            fresh_check = build_missing(self.engine, lock, links)
        python = dockerfiles.INTERPRETER
        check = self._check(image, python, fresh_check)
        dockerfile = "\n".join(f"# {link.name}\n{link.dockerfile}" for link in links)
        return Environment(image, python, self._variables(image), check, lock, dockerfile, _item(image))

    def adopt(self, spec: EnvironmentSpec) -> Environment:
        image = spec.image
        if not self.engine.image_id(image):
            self.engine.pull(image)
        tried = self._try_pythons(image)
        if not tried:
            raise CellError(Kind.BUILD, f"The image {image} has no python or python3 on its PATH.")
        best = max(tried, key=lambda python: _promise(tried[python]))
        return Environment(image, best, self._variables(image), tried[best])

    def _try_pythons(self, image: str) -> dict[str, Check]:
        """Check each Python on the image's PATH, until one imports TensorFlow."""
        tried = {}
        for python in ("python", "python3"):
            try:
                tried[python] = self._check(image, python)
            except _NoPython:
                continue
            if not tried[python].error:
                break
        return tried

    def _variables(self, image: str) -> dict[str, str]:
        with self.engine.calling(f"look up {image}"):
            config = self.engine.api.inspect_image(image)["Config"]
        variables = {}
        for assignment in config.get("Env") or ():
            name, _, value = assignment.partition("=")
            variables[name] = value
        return variables

    def _check(self, image: str, python: str, fresh_check: Check | None = None) -> Check:
        """An image is checked once. A build has just done so, if it gives `fresh_check`."""
        key = digest(self.engine.image_id(image), python)
        path = self.context.cache.folder("checks") / f"{key}.json"
        kept = read_cached(path, Check)
        if kept:
            return kept
        check = fresh_check
        if check is None:
            check = self._run_check(image, python)
        write_json(path, check)
        return check

    def _run_check(self, image: str, python: str) -> Check:
        unchecked = Environment(image, python, {}, Check())
        command = [python, f"{self.probe}/check.py"]
        with (
            self.context.events.activity(f"Checking {image}"),
            tempfile.TemporaryDirectory(dir=self.context.cache.scratch()) as scratch,
        ):
            launch = Launch(command, Path(scratch), container.SCRATCH, {"HOME": container.SCRATCH}, network=False)
            with contextlib.closing(self.start(unchecked, launch)) as process:
                while (code := process.wait(POLL_SECONDS)) is None:
                    self.context.stop.check()
                output = b"".join(process.output()).decode(errors="replace")
        if code == COMMAND_NOT_FOUND:
            raise _NoPython(Kind.BUILD, f"Python does not start in {image}.", output)
        check = verify.read_check(output, image)
        verify.rule_out_shutdown(check, self.context.stop)
        return check

    def inside(self, scratch: Path) -> str:
        return container.SCRATCH

    def start(self, environment: Environment, launch: Launch) -> container.Container:
        return container.Container(self.engine, environment, launch)

    def interact(self, environment: Environment, launch: Launch) -> int:
        settings = container.settings(self.engine, environment, launch)
        return terminal.interact(self.engine, environment.location, settings)

    def close(self) -> None:
        self.engine.close()


def _item(image: str) -> str:
    """The cache's name for an image."""
    return table.BACKENDS[table.DOCKER].image_prefix + image


def _promise(check: Check) -> tuple[bool, bool]:
    """A Python that imports TensorFlow is best, and one that at least has it installed is next."""
    return not check.error, bool(check.providers)
