"""Environments as images, and cells as containers."""

import contextlib
import tempfile
from pathlib import Path

from tfmatrix.backends import install
from tfmatrix.backends.base import Check, Environment, Launch
from tfmatrix.backends.docker import container, dockerfiles, terminal
from tfmatrix.backends.docker.base_image import base_image
from tfmatrix.backends.docker.engine import Engine
from tfmatrix.backends.docker.images import Builder
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.lock import Lock
from tfmatrix.model.matrix import Options
from tfmatrix.model.plan import EnvironmentSpec
from tfmatrix.runtime.usage import IMAGES
from tfmatrix.sources.conda import Conda
from tfmatrix.util.files import digest, read_cached, write_json


class DockerBackend:
    name = "docker"
    probe = container.PROBE_INSIDE
    can_bind = True

    def __init__(self, engine: Engine, conda: Conda, options: Options) -> None:
        self.engine = engine
        self.context = engine.context
        self._conda = conda
        self._options = options
        self._builder: Builder | None = None

    def builder(self) -> Builder:
        """Raises CellError if no base image can be had."""
        if self._builder is None:
            base = base_image(self.engine, self._conda.downloads, self._options.base_image)
            self._builder = Builder(self.engine, self._conda, base, self._options.system_packages)
        return self._builder

    def is_built(self, lock: Lock) -> bool:
        return bool(self.engine.image_id(self.builder().chain(lock)[-1].name))

    def build(self, lock: Lock) -> Environment:
        links = self.builder().chain(lock)
        name, python = links[-1].name, f"{dockerfiles.PYTHON}/bin/python"
        for below, link in zip((self.builder().base, *(link.name for link in links)), links, strict=False):
            self.context.cache.use(IMAGES + link.name, link.label, [IMAGES + below])
        fresh = None if self.engine.image_id(name) else self.builder().build(lock, links)
        dockerfile = "\n".join(f"# {link.name}\n{link.dockerfile}" for link in links)
        check = self._check(name, python, fresh)
        return Environment(name, python, self._variables(name), check, lock, dockerfile, IMAGES + name)

    def adopt(self, wanted: EnvironmentSpec) -> Environment:
        if not self.engine.image_id(wanted.image):
            self.engine.pull(wanted.image)
        found: list[tuple[str, Check]] = []
        failure = CellError("build", f"The image {wanted.image} has no python or python3 on its PATH.")
        for python in ("python", "python3"):
            with contextlib.suppress(_NoPython):
                found.append((python, self._check(wanted.image, python, None)))
                if not found[-1][1].error:
                    break
        if not found:
            raise failure
        python, check = min(found, key=lambda pair: (bool(pair[1].error), not pair[1].providers))
        return Environment(wanted.image, python, self._variables(wanted.image), check)

    def _variables(self, image: str) -> dict[str, str]:
        with self.engine.calling(f"look up {image}"):
            assignments = self.engine.api.inspect_image(image)["Config"].get("Env") or ()
        return dict(assignment.partition("=")[::2] for assignment in assignments)

    def _check(self, image: str, python: str, fresh: Check | None) -> Check:
        path = self.context.cache.folder("checks") / f"{digest(self.engine.image_id(image), python)}.json"
        if check := read_cached(path, Check):
            return check
        check = fresh or self._run_check(image, python)
        write_json(path, check)
        return check

    def _run_check(self, image: str, python: str) -> Check:
        with (
            self.context.events.activity(f"Checking {image}"),
            tempfile.TemporaryDirectory(dir=self.context.cache.scratch()) as name,
        ):
            command, inside = [python, f"{self.probe}/check.py"], container.SCRATCH
            launch = Launch(command, Path(name), inside, {"HOME": inside}, network=False)
            with contextlib.closing(self.start(Environment(image, python, {}, Check()), launch)) as process:
                while (code := process.wait(0.2)) is None:
                    self.context.stop.check()
                output = b"".join(process.output()).decode(errors="replace")
        if code == 127:
            raise _NoPython("build", f"Python does not start in {image}.", output)
        return install.read_check(output, image)

    def inside(self, scratch: Path) -> str:
        return container.SCRATCH

    def start(self, environment: Environment, launch: Launch) -> container.Container:
        return container.Container(self.engine, environment, launch)

    def interact(self, environment: Environment, launch: Launch) -> int:
        return terminal.interact(
            self.engine, environment.location, container.settings(self.engine, environment, launch)
        )

    def close(self) -> None:
        self.engine.close()


class _NoPython(CellError):
    pass
