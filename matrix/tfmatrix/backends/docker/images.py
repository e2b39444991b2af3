"""Building an environment's image, as a chain: base, system packages, CUDA, Python, packages.

Each link is named by a hash of its parent and its content, and is shared by every environment that has the same.
The files are unpacked on the host and copied in, so no layer holds an archive or an installer.
"""

import contextlib
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.backends import install
from tfmatrix.backends.base import Check
from tfmatrix.backends.borrowed_cuda import borrow
from tfmatrix.backends.docker import dockerfiles
from tfmatrix.backends.docker.engine import FAILURES, Engine
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.lock import Lock
from tfmatrix.sources.conda import Conda
from tfmatrix.store.cache_keys import cache_key
from tfmatrix.util.files import sha256_of
from tfmatrix.util.resources import PROBE


@dataclass(frozen=True)
class Link:
    name: str
    dockerfile: str
    label: str
    fill: Callable[[Path], object]
    """Puts the files to copy into the build's context."""


@dataclass(frozen=True)
class Builder:
    engine: Engine
    conda: Conda
    base: str
    system_packages: tuple[str, ...]

    def chain(self, lock: Lock) -> list[Link]:
        links: list[Link] = []
        base_id = self.engine.image_id(self.base)

        def add(template: str, content: object, label: str, fill: Callable[[Path], object], **values: object) -> None:
            text = dockerfiles.render(template, parent=links[-1].name if links else self.base, lock=lock, **values)
            repository = "tfmatrix" if template == "packages" else f"tfmatrix-{template}"
            links.append(Link(f"{repository}:{cache_key(base_id, text, content)}", text, label, fill))

        def conda(packages: str, label: str, name: str, place: str) -> Callable[[Path], object]:
            def fill(folder: Path) -> None:
                self.conda.install(getattr(lock, packages), folder / name, label, moved_to=place)
                install.link_libdevice(folder / name)

            return fill

        def packages(folder: Path) -> None:
            install.install_packages(self.conda, lock, folder / "files/python", f"{dockerfiles.PYTHON}/bin/python")
            shutil.copyfile(PROBE / "check.py", folder / "files/check.py")

        if self.system_packages:
            add("system", None, ", ".join(self.system_packages), lambda folder: None, packages=self.system_packages)
        cuda = f"CUDA {lock.cuda} and cuDNN {lock.cudnn}"
        if lock.cuda_from:
            source = borrow(self.engine.context, lock)
            add("cuda", source.name, cuda, lambda folder: shutil.copytree(source, folder / "cuda", symlinks=True))
        elif lock.cuda_packages:
            add("cuda", lock.cuda_packages, cuda, conda("cuda_packages", cuda, "cuda", dockerfiles.CUDA))
        python = f"Python {lock.python}"
        add("python", lock.interpreter, python, conda("interpreter", python, "python", dockerfiles.PYTHON))
        variables = install.variables(lock, dockerfiles.PYTHON, dockerfiles.CUDA)
        content = (lock.packages, sha256_of(PROBE / "check.py"))
        add("packages", content, install.label(lock), packages, variables=variables)
        return links

    def build(self, lock: Lock, links: list[Link]) -> Check | None:
        """Build the links that are missing. Returns the check of the last, if it was built now."""
        check = None
        for link in links:
            with self.engine.context.exclusive(f"image-{link.name}"):
                if self.engine.image_id(link.name):
                    continue
                with self._built(link) as log:
                    if link is links[-1]:
                        check = install.read_check(log, link.label)
                        install.require_named_tensorflow(lock, check)
        return check

    @contextlib.contextmanager
    def _built(self, link: Link) -> Iterator[str]:
        """The image gets its name only if the body succeeds, so an interrupted or wrong build never looks finished."""
        context, engine, log, image = self.engine.context, self.engine, "", ""
        with tempfile.TemporaryDirectory(dir=context.cache.scratch()) as name:
            link.fill(Path(name))
            Path(name, "Dockerfile").write_text(link.dockerfile, encoding="utf-8")
            try:
                with (
                    context.events.activity(f"Building the image of {link.label}") as update,
                    engine.calling("build", "build"),
                ):
                    for chunk in engine.build(Path(name, "Dockerfile"), self._tar(Path(name))):
                        if "error" in chunk:
                            raise CellError("build", f"The image of {link.label} does not build: {chunk['error']}", log)
                        log += (text := chunk.get("stream", ""))
                        if text.startswith("Step"):
                            update(detail=text.partition(" : ")[0])
                        if made := re.match(r" ---> ([0-9a-f]{12})\s*$", text):
                            image = made[1] if log.count("Step ") > 1 else ""
                yield log
                with engine.calling("name the image"):
                    repository, _, tag = link.name.partition(":")
                    engine.api.tag(image, repository, tag)
            except BaseException:
                with contextlib.suppress(*FAILURES):
                    if image:
                        engine.api.remove_image(image)
                raise

    def _tar(self, folder: Path) -> Iterator[bytes]:
        command = ["tar", "-C", str(folder), "--owner=0", "--group=0", "--mode=a+rX", "--hard-dereference", "-c", "."]
        with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as tar:
            assert tar.stdout
            while chunk := tar.stdout.read(2**20):
                self.engine.context.stop.check()
                yield chunk
        if tar.returncode:
            raise CellError("host", f"tar cannot read {folder}.")
