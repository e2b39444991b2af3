"""The backends, by the name that `--backend` takes. Reading this table imports none of them."""

import pkgutil
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tfmatrix.backends.base import Backend

AUTO = "auto"
LOCAL = "local"
DOCKER = "docker"
PODMAN = "podman"
APPTAINER = "apptainer"


@dataclass(frozen=True)
class Entry:
    implementation: str
    """Its subclass of `Backend`, as `module:Class`. The module is named from this folder."""
    title: str
    """What messages call it."""
    is_container: bool
    """Its cells see neither the host's files nor its processes, so it may run a stranger's code."""
    image_prefix: str = ""
    """If it has an `ImageStore`, how the cache's names for those images begin, such as `podman-images/`."""
    reaches_nodes: bool = False
    """Its environments are in the cache's folder, so a cluster's nodes can use them from a shared disk."""


BACKENDS = {
    DOCKER: Entry("docker.backend:DockerBackend", "Docker", is_container=True, image_prefix="images/"),
    PODMAN: Entry("podman.backend:PodmanBackend", "Podman", is_container=True, image_prefix="podman-images/"),
    APPTAINER: Entry(
        "apptainer.backend:ApptainerBackend",
        "Apptainer",
        is_container=True,
        image_prefix="apptainer-images/",
        reaches_nodes=True,
    ),
    LOCAL: Entry("local:LocalBackend", "the local backend", is_container=False, reaches_nodes=True),
}
"""`auto` takes the first container backend that can run here, and otherwise the local one."""


def load(name: str) -> "type[Backend]":
    """Import a backend, and return its class."""
    entry = BACKENDS[name]
    backend: type[Backend] = pkgutil.resolve_name(f"tfmatrix.backends.{entry.implementation}")
    return backend


def choices() -> list[str]:
    """What `--backend` and a matrix file's `backend` may be."""
    return [AUTO, *BACKENDS]


def containers() -> list[str]:
    """The container backends, in order of preference."""
    return [name for name in BACKENDS if is_container(name)]


def with_images() -> list[str]:
    """The backends that have an `ImageStore`, in order of preference."""
    return [name for name, entry in BACKENDS.items() if entry.image_prefix]


def is_container(name: str) -> bool:
    return name in BACKENDS and BACKENDS[name].is_container


def runs_on_the_host(name: str) -> bool:
    """Whether this names a backend that is no sandbox. `auto` names none."""
    return name in BACKENDS and not BACKENDS[name].is_container
