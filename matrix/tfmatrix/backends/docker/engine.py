"""The runner's calls to the Docker engine. Its failures become errors of the host, never verdicts."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from docker.errors import APIError, ImageNotFound, NotFound

from tfmatrix.backends.base import Unavailable
from tfmatrix.backends.docker import streaming
from tfmatrix.backends.docker.connection import FAILURES, connect
from tfmatrix.backends.docker.janitor import BUILD_LABEL, BUILDING, BUILT, OWNER_LABEL, Janitor
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.runtime.context import Context

T = TypeVar("T")
ROOT_USER = "0:0"


class NoEngine(Unavailable):
    """No Docker engine answers this user."""


class Engine:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.owner = secrets.token_hex(8)
        """It marks whatever this object makes, so that the janitor removes nothing else."""
        self._janitor = Janitor(self.owner)
        try:
            self.api = connect(timeout=10)
            self.info: dict[str, Any] = self.api.info()
        except (*FAILURES, ValueError, OSError) as error:
            raise _no_engine(error) from None
        self.api.timeout = int(os.environ.get("DOCKER_CLIENT_TIMEOUT") or 120)

    @contextlib.contextmanager
    def calling(self, purpose: str, kind: Kind = Kind.HOST) -> Iterator[None]:
        """Turn the engine's refusal into an error of `kind`, and its silence into an error of the host."""
        try:
            yield
        except APIError as error:
            reason = error.explanation or error
            raise CellError(kind, f"Docker cannot {purpose}: {reason}") from None
        except FAILURES as error:
            problem = f"The Docker engine stopped answering when asked to {purpose}."
            raise CellError(Kind.HOST, problem, str(error)) from None

    @property
    def user(self) -> str:
        """In a rootless engine, the container's root is the calling user."""
        security_options = self.info.get("SecurityOptions") or ()
        if any("rootless" in option for option in security_options):
            return ROOT_USER
        return f"{os.getuid()}:{os.getgid()}"

    @property
    def is_podman(self) -> bool:
        """Podman can answer at Docker's socket. Only it tells of Buildah."""
        return "BuildahVersion" in self.info

    def image_id(self, name: str) -> str | None:
        with self.calling(f"look up {name}"):
            try:
                return str(self.api.inspect_image(name)["Id"])
            except (ImageNotFound, NotFound):
                return None

    def pull(self, name: str) -> str:
        with self.context.events.activity(f"Pulling {name}") as update, self.calling(f"pull {name}", Kind.BUILD):
            for message in self.streamed(lambda api: api.pull(name, stream=True, decode=True)):
                if "error" in message:
                    raise CellError(Kind.BUILD, f"Docker cannot pull {name}: {message['error']}")
                update(detail=message.get("status", ""))
        return self.image_id(name) or name

    def streamed(self, request: streaming.Request[T]) -> Iterator[T]:
        return streaming.streamed(self.api, self.context.stop, request)

    def build(self, dockerfile: Path, tar: Iterator[bytes]) -> Iterator[dict[str, Any]]:
        """The engine's messages. If the build is abandoned, its unnamed layers are removed even after a kill."""
        self._label_as_own(dockerfile)
        # Without the cache of layers, removing an image removes all that was made for it.
        settings = {"custom_context": True, "decode": True, "rm": True, "forcerm": True, "nocache": True}
        self._janitor.tell(BUILDING)
        for message in self.streamed(lambda api: api.build(fileobj=tar, **settings)):  # type: ignore[arg-type]
            if "error" in message:  # This is the last message, after which the caller reads no more.
                self._janitor.tell(BUILT)
            yield message
        self._janitor.tell(BUILT)

    def _label_as_own(self, dockerfile: Path) -> None:
        text = dockerfile.read_text(encoding="utf-8")
        labelled = text.replace("\nLABEL ", f"\nLABEL {BUILD_LABEL}={self.owner} ", 1)
        dockerfile.write_text(labelled, encoding="utf-8")

    def create(self, image: str, **settings: Any) -> str:
        """Make a container that is removed even if this process is killed."""
        self._janitor.start()
        name = f"tfmatrix-{self.owner[:6]}-{secrets.token_hex(4)}"
        container = self.api.create_container(image, name=name, labels={OWNER_LABEL: self.owner}, **settings)
        return str(container["Id"])

    def remove(self, container: str) -> None:
        try:
            self.api.remove_container(container, force=True, v=True)
        except FAILURES:
            self._janitor.has_leftovers = True

    def close(self) -> None:
        self._janitor.dismiss()


def _no_engine(error: BaseException) -> NoEngine:
    address = os.environ.get("DOCKER_HOST") or "its default socket"
    if "Permission" in str(error):
        fix = "Add this user to the docker group and log in again"
        return NoEngine(f"This user may not use the Docker engine at {address}.", fix)
    return NoEngine(f"No Docker engine answers at {address}.", "Start Docker")
