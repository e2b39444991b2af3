"""An environment's image, as a chain: base, system packages, CUDA, Python, packages.

Each link is named by a hash of its parent and its content, and is shared by every environment that has the same.
The files are unpacked on the host and copied in, so no layer holds an archive or an installer.
"""

import functools
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.backends import install, mending
from tfmatrix.backends.borrowed_cuda import borrow
from tfmatrix.backends.docker import dockerfiles
from tfmatrix.backends.docker.image_store import DockerImages
from tfmatrix.model.lock import Lock
from tfmatrix.sources.conda import Conda
from tfmatrix.store.cache_keys import cache_key
from tfmatrix.util.files import sha256_of
from tfmatrix.util.resources import PROBE

Fill = Callable[[Path], None]
"""Puts the files that a Dockerfile copies into the folder of its build."""


@dataclass(frozen=True)
class Link:
    name: str
    parent: str
    dockerfile: str
    label: str
    fill: Fill


@dataclass(frozen=True)
class Chain:
    conda: Conda
    lock: Lock
    base: str
    base_id: str | None

    def links(self, system_packages: tuple[str, ...]) -> list[Link]:
        """From the one above the base up to the environment's own image."""
        steps: list[Callable[[str], Link]] = []
        if system_packages:
            steps.append(functools.partial(self._system, system_packages))
        if self.lock.cuda_from:
            steps.append(self._borrowed_cuda)
        elif self.lock.cuda_packages:
            steps.append(self._conda_cuda)
        steps += [self._python, self._packages]

        links = []
        parent = self.base
        for step in steps:
            link = step(parent)
            links.append(link)
            parent = link.name
        return links

    def _name(self, repository: str, dockerfile: str, content: object) -> str:
        return f"{repository}:{cache_key(self.base_id, dockerfile, content)}"

    def _system(self, packages: tuple[str, ...], parent: str) -> Link:
        dockerfile = dockerfiles.render("system", parent=parent, packages=packages)
        name = self._name("tfmatrix-system", dockerfile, None)
        return Link(name, parent, dockerfile, ", ".join(packages), fill=lambda folder: None)

    def _borrowed_cuda(self, parent: str) -> Link:
        prefix = borrow(self.conda.context, self.lock, DockerImages)

        def fill(folder: Path) -> None:
            shutil.copytree(prefix, folder / "cuda", symlinks=True)

        return self._cuda(parent, prefix.name, fill)

    def _conda_cuda(self, parent: str) -> Link:
        packages = self.lock.cuda_packages

        def fill(folder: Path) -> None:
            self.conda.install(packages, folder / "cuda", install.cuda_label(self.lock), moved_to=dockerfiles.CUDA)
            install.link_libdevice(folder / "cuda")

        return self._cuda(parent, packages, fill)

    def _cuda(self, parent: str, content: object, fill: Fill) -> Link:
        dockerfile = dockerfiles.render("cuda", parent=parent, lock=self.lock)
        name = self._name("tfmatrix-cuda", dockerfile, content)
        return Link(name, parent, dockerfile, install.cuda_label(self.lock), fill)

    def _python(self, parent: str) -> Link:
        packages = self.lock.interpreter
        label = install.python_label(self.lock)

        def fill(folder: Path) -> None:
            self.conda.install(packages, folder / "python", label, moved_to=dockerfiles.PYTHON)

        dockerfile = dockerfiles.render("python", parent=parent, lock=self.lock)
        name = self._name("tfmatrix-python", dockerfile, packages)
        return Link(name, parent, dockerfile, label, fill)

    def _packages(self, parent: str) -> Link:
        check_script = PROBE / "check.py"

        def fill(folder: Path) -> None:
            mending.install_sound_packages(self.conda, self.lock, folder / "files/python", dockerfiles.INTERPRETER)
            shutil.copyfile(check_script, folder / "files/check.py")

        variables = install.variables(self.lock, dockerfiles.PYTHON, dockerfiles.CUDA)
        dockerfile = dockerfiles.render("packages", parent=parent, lock=self.lock, variables=variables)
        content = (self.lock.packages, sha256_of(check_script))
        name = self._name("tfmatrix", dockerfile, content)
        return Link(name, parent, dockerfile, install.label(self.lock), fill)
