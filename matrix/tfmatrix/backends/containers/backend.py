"""Environments as images. Each engine's backend adds its images, and the way to start a container."""

import contextlib
import tempfile
from pathlib import Path

from tfmatrix.backends import table, verify
from tfmatrix.backends.base import Backend, Check, Environment, Launch
from tfmatrix.backends.containers import dockerfiles, mounts
from tfmatrix.backends.containers.base_image import base_image
from tfmatrix.backends.containers.chain import Base, Chain, Link
from tfmatrix.backends.containers.engine import ImageEngine
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.model.lock import Lock
from tfmatrix.model.plan import EnvironmentSpec
from tfmatrix.runtime import room
from tfmatrix.runtime.stop import POLL_SECONDS
from tfmatrix.util.files import digest, read_cached, write_json

COMMAND_NOT_FOUND = 127


class _NoPython(CellError):
    """An image has no command of the name that was tried."""


class ImageBackend(Backend):
    probe = mounts.PROBE_INSIDE
    can_bind = True
    images: ImageEngine
    _base: Base | None = None

    def engines_folder(self) -> Path | None:
        """Where the engine keeps its own copy of each layer, if that is on this host."""
        return None

    def location_of(self, image: str) -> str:
        """What the engine's own command line takes for the image."""
        return image

    def inside(self, scratch: Path) -> str:
        return mounts.SCRATCH

    def item_of(self, image: str) -> str:
        """The cache's name for an image."""
        return table.BACKENDS[self.name].image_prefix + image

    def prepare_to_build(self) -> None:
        self.base()

    def base(self) -> Base:
        if self._base:
            self.context.cache.use(self.item_of(self._base.name))
        if self._base is None or self.images.image_id(self._base.name) != self._base.id:
            self._base = base_image(self.images, self.conda.downloads, self.options)
        return self._base

    def links(self, lock: Lock) -> list[Link]:
        return Chain(self.conda, lock, self.base(), self.open_images).links()

    def is_built(self, lock: Lock) -> bool:
        image = self.links(lock)[-1].name
        return bool(self.images.image_id(image))

    def room_to_build(self, lock: Lock) -> list[room.Need]:
        """An engine holds a layer twice for a while: as it was sent, and in the image."""
        needs = super().room_to_build(lock)
        folder = self.engines_folder()
        if folder:
            missing = [link for link in self.links(lock) if not self.images.image_id(link.name)]
            archives = [archive for link in missing for archive in link.archives]
            fix = "Free some space there, as `tfmatrix gc --all` does, or use --backend local."
            needs.append(room.Need(folder, 2 * room.room_for(archives), fix))
        return needs

    def build(self, lock: Lock) -> Environment:
        links = self.links(lock)
        self.build_missing(links)
        image = links[-1].name
        python = dockerfiles.INTERPRETER
        check = self._check(image, python, links[-1].label)
        verify.require_named_tensorflow(lock, check)
        dockerfile = "\n".join(f"# {link.name}\n{link.dockerfile}" for link in links)
        variables = self.images.variables(image)
        return Environment(self.location_of(image), python, variables, check, lock, dockerfile, self.item_of(image))

    def build_missing(self, links: list[Link]) -> None:
        for link in links:
            self.context.cache.use(self.item_of(link.name), link.label, [self.item_of(link.parent)])
        if not links or self.images.image_id(links[-1].name):
            return
        for link in links:
            with self.context.exclusive(f"image-{link.name}"):
                if not self.images.image_id(link.name):
                    self.build_link(link)

    def build_link(self, link: Link) -> None:
        with tempfile.TemporaryDirectory(dir=self.context.cache.scratch()) as scratch:
            folder = Path(scratch)
            link.fill(folder)
            (folder / "Dockerfile").write_text(link.dockerfile, encoding="utf-8")
            with self.context.events.activity(f"Building the image of {link.label}"):
                self.images.build(folder, link.name, link.label)

    def adopt(self, spec: EnvironmentSpec) -> Environment:
        image = spec.image
        self.images.fetch(image)
        tried = self._try_pythons(image)
        if not tried:
            raise CellError(Kind.BUILD, f"The image {image} has no python or python3 on its PATH.")
        best = max(tried, key=lambda python: _promise(tried[python]))
        return Environment(self.location_of(image), best, self.images.variables(image), tried[best])

    def _try_pythons(self, image: str) -> dict[str, Check]:
        """Check each Python on the image's PATH, until one imports TensorFlow."""
        tried = {}
        for python in ("python", "python3"):
            try:
                tried[python] = self._check(image, python, image)
            except _NoPython:
                continue
            if not tried[python].error:
                break
        return tried

    def _check(self, image: str, python: str, label: str) -> Check:
        """An image is checked once."""
        key = digest(self.images.image_id(image), python)
        path = self.context.cache.folder("checks") / f"{key}.json"
        with self.context.exclusive(f"check-{key}"):
            check = read_cached(path, Check)
            if check is None:
                with self.context.events.activity(f"Checking {label}"):
                    check = self._run_check(image, python, label)
                write_json(path, check)
        return check

    def _run_check(self, image: str, python: str, label: str) -> Check:
        code, output = self.run_in(image, [python, f"{self.probe}/check.py"])
        if code == COMMAND_NOT_FOUND:
            raise _NoPython(Kind.BUILD, f"Python does not start in {label}.", output)
        check = verify.read_check(output, label)
        verify.rule_out_shutdown(check, self.context.stop)
        return check

    def run_in(self, image: str, command: list[str]) -> tuple[int, str]:
        """The exit status and the output of a short command, which gets no network."""
        unchecked = Environment(self.location_of(image), "", self.images.variables(image), Check())
        with tempfile.TemporaryDirectory(dir=self.context.cache.scratch()) as scratch:
            launch = Launch(command, Path(scratch), mounts.SCRATCH, {"HOME": mounts.SCRATCH}, network=False)
            with contextlib.closing(self.start(unchecked, launch)) as process:
                while (code := process.wait(POLL_SECONDS)) is None:
                    self.context.stop.check()
                return code, b"".join(process.output()).decode(errors="replace")


def _promise(check: Check) -> tuple[bool, bool]:
    """A Python that imports TensorFlow is best, and one that at least has it installed is next."""
    return not check.error, bool(check.providers)
