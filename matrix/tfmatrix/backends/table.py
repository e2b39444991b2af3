"""The backends, by the name that `--backend` takes. Reading this table imports none of them."""

from dataclasses import dataclass

AUTO = "auto"
LOCAL = "local"
DOCKER = "docker"


@dataclass(frozen=True)
class Entry:
    module: str
    is_container: bool
    """Its cells see neither the host's files nor its other cards, so it may run a stranger's code."""


BACKENDS = {
    DOCKER: Entry("tfmatrix.backends.docker.backend", is_container=True),
    LOCAL: Entry("tfmatrix.backends.local", is_container=False),
}


def choices() -> list[str]:
    """What `--backend` and a matrix file's `backend` may be."""
    return [AUTO, *BACKENDS]


def is_container(name: str) -> bool:
    return name in BACKENDS and BACKENDS[name].is_container


def runs_on_the_host(name: str) -> bool:
    """Whether this names a backend that is no sandbox. `auto` names none."""
    return name in BACKENDS and not BACKENDS[name].is_container
