"""An environment's image, as a chain: base, system packages, CUDA, Python, and wheels from the largest down.

Each link is named by a hash of its parent and its content, and is shared by every environment that has the same.
The files are unpacked and compiled on the host and copied in, so no layer holds an archive or an installer.
"""

import dataclasses
import functools
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from tfmatrix.backends import bytecode, install, mending
from tfmatrix.backends.borrowed_cuda import OpenImages, borrow
from tfmatrix.backends.containers import dockerfiles
from tfmatrix.model.lock import Archive, Lock
from tfmatrix.sources.conda import Conda
from tfmatrix.store.cache_keys import cache_key

LARGE_WHEEL_BYTES = 4 * 2**20
"""NumPy, libclang and gRPC are above this. Keras and protobuf, which bisections change most, are below."""

Fill = Callable[[Path], None]
"""Puts the files that a Dockerfile copies into the folder of its build."""
Wheels = tuple[Archive, ...]


@dataclass(frozen=True)
class Link:
    name: str
    parent: str
    dockerfile: str
    label: str
    fill: Fill = lambda folder: None
    archives: tuple[Archive, ...] = ()
    """Those that its files come from."""


@dataclass(frozen=True)
class Base:
    """The image that a chain begins on, with the system packages that it still lacks."""

    name: str
    id: str | None
    system_packages: tuple[str, ...] = ()

    def name_for(self, repository: str, dockerfile: str, content: object) -> str:
        return f"{repository}:{cache_key(self.id, dockerfile, content)}"

    def links(self) -> list[Link]:
        """What every environment has above it."""
        if not self.system_packages:
            return []
        dockerfile = dockerfiles.render("system", parent=self.name, packages=self.system_packages)
        name = self.name_for("tfmatrix-system", dockerfile, None)
        return [Link(name, self.name, dockerfile, ", ".join(self.system_packages))]

    @property
    def top(self) -> str:
        """The image that has the system packages."""
        names = [self.name, *(link.name for link in self.links())]
        return names[-1]


@dataclass(frozen=True)
class Chain:
    conda: Conda
    lock: Lock
    base: Base
    open_images: OpenImages
    """For CUDA that is borrowed from an image."""

    def links(self) -> list[Link]:
        """From the one above the base up to the environment's own image."""
        steps: list[Callable[[str], Link]] = []
        if self.lock.cuda_from:
            steps.append(self._borrowed_cuda)
        elif self.lock.cuda_packages:
            steps.append(self._conda_cuda)
        steps.append(self._python)
        shared, own = _wheels_by_layer(self.lock)
        steps += [functools.partial(self._shared_wheels, label, wheels) for label, wheels in shared.items() if wheels]
        steps.append(functools.partial(self._own_wheels, own))

        links = self.base.links()
        parent = self.base.top
        for step in steps:
            link = step(parent)
            links.append(link)
            parent = link.name
        return links

    def _borrowed_cuda(self, parent: str) -> Link:
        prefix = borrow(self.conda.context, self.lock, self.open_images)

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
        name = self.base.name_for("tfmatrix-cuda", dockerfile, content)
        return Link(name, parent, dockerfile, install.cuda_label(self.lock), fill, self.lock.cuda_packages)

    def _python(self, parent: str) -> Link:
        packages = self.lock.interpreter
        label = install.python_label(self.lock)

        def fill(folder: Path) -> None:
            self.conda.install(packages, folder / "python", label, moved_to=dockerfiles.PYTHON)
            self._compile(folder / "python", label)

        dockerfile = dockerfiles.render("python", parent=parent, lock=self.lock)
        name = self.base.name_for("tfmatrix-python", dockerfile, packages)
        return Link(name, parent, dockerfile, label, fill, packages)

    def _shared_wheels(self, label: str, wheels: Wheels, parent: str) -> Link:
        dockerfile = dockerfiles.render("wheels", parent=parent, packages=wheels)
        name = self.base.name_for("tfmatrix-wheels", dockerfile, wheels)
        return Link(name, parent, dockerfile, label, functools.partial(self._unpack, wheels, label), wheels)

    def _own_wheels(self, wheels: Wheels, parent: str) -> Link:
        variables = install.variables(self.lock, dockerfiles.PYTHON, dockerfiles.CUDA)
        dockerfile = dockerfiles.render("packages", parent=parent, lock=self.lock, packages=wheels, variables=variables)
        name = self.base.name_for("tfmatrix", dockerfile, wheels)
        label = install.label(self.lock)
        return Link(name, parent, dockerfile, label, functools.partial(self._unpack, wheels, label), wheels)

    def _unpack(self, wheels: Wheels, label: str, folder: Path) -> None:
        part = dataclasses.replace(self.lock, packages=wheels)
        mending.install_sound_packages(self.conda, part, folder / "python", dockerfiles.INTERPRETER)
        self._compile(folder / "python", label)

    def _compile(self, prefix: Path, label: str) -> None:
        python = self.conda.prefix(self.lock.interpreter, install.python_label(self.lock)) / "bin/python"
        library = f"lib/python{self.lock.python}"
        with self.conda.context.events.activity(f"Compiling {label}", announce=False):
            moved_to = f"{dockerfiles.PYTHON}/{library}"
            bytecode.compile_all(self.conda.context, self.lock, python, prefix / library, moved_to)


def _wheels_by_layer(lock: Lock) -> tuple[dict[str, Wheels], Wheels]:
    """The wheels of each layer that other environments may share, by its label, and then the rest."""
    nvidia = []
    tensorflow = []
    large = []
    rest = []
    for wheel in lock.packages:
        name = canonicalize_name(wheel.name)
        if name.startswith("nvidia-"):
            nvidia.append(wheel)
        elif name == lock.distribution:
            tensorflow.append(wheel)
        elif wheel.size >= LARGE_WHEEL_BYTES:
            large.append(wheel)
        else:
            rest.append(wheel)
    shared = {
        f"NVIDIA's wheels for Python {lock.python}": tuple(nvidia),
        f"the wheel of TensorFlow {lock.tensorflow}": tuple(tensorflow),
        f"the large wheels beside TensorFlow {lock.tensorflow}": tuple(large),
    }
    return shared, tuple(rest)
