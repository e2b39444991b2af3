"""The connection to the Docker engine. Its failures become errors of the host, never verdicts."""

import contextlib
import os
import secrets
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import docker
import requests
import urllib3
from docker.errors import APIError, DockerException, ImageNotFound, NotFound
from docker.types.daemon import CancellableStream

from tfmatrix.context import Context
from tfmatrix.errors import Cancelled, CellError

T = TypeVar("T")
OWNER_LABEL = "tfmatrix.owner"
FAILURES = (DockerException, requests.RequestException, urllib3.exceptions.HTTPError, ConnectionError, TimeoutError)


class NoEngine(Exception):
    def __init__(self, problem: str, fix: str) -> None:
        super().__init__(problem)
        self.fix = fix


def connect(timeout: int) -> docker.DockerClient:
    return docker.from_env(timeout=timeout, max_pool_size=64)


class Engine:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.owner = secrets.token_hex(8)
        self._janitor: subprocess.Popen[bytes] | None = None
        self._guard = threading.Lock()
        address = os.environ.get("DOCKER_HOST") or "its default socket"
        try:
            self.api = connect(timeout=10).api
            self.info: dict[str, Any] = self.api.info()
        except (*FAILURES, ValueError, OSError) as error:
            if "Permission" in str(error):
                fix = "Add this user to the docker group and log in again"
                raise NoEngine(f"This user may not use the Docker engine at {address}.", fix) from None
            raise NoEngine(f"No Docker engine answers at {address}.", "Start Docker") from None
        self.api.timeout = int(os.environ.get("DOCKER_CLIENT_TIMEOUT") or 120)

    @contextlib.contextmanager
    def calling(self, purpose: str, kind: str = "host") -> Iterator[None]:
        try:
            yield
        except APIError as error:
            raise CellError(kind, f"Docker cannot {purpose}: {error.explanation or error}") from None
        except FAILURES as error:
            raise CellError(
                "host", f"The Docker engine stopped answering when asked to {purpose}.", str(error)
            ) from None

    @property
    def user(self) -> str:
        """In a rootless engine, the container's root is the calling user."""
        rootless = any("rootless" in option for option in self.info.get("SecurityOptions") or ())
        return "0:0" if rootless else f"{os.getuid()}:{os.getgid()}"

    def image_id(self, name: str) -> str | None:
        with self.calling(f"look up {name}"), contextlib.suppress(ImageNotFound, NotFound):
            return str(self.api.inspect_image(name)["Id"])
        return None

    def pull(self, name: str) -> str:
        with self.context.activity(f"Pulling {name}") as update, self.calling(f"pull {name}", "build"):
            for chunk in self.streamed(lambda api: api.pull(name, stream=True, decode=True)):
                if "error" in chunk:
                    raise CellError("build", f"Docker cannot pull {name}: {chunk['error']}")
                update(detail=chunk.get("status", ""))
        return self.image_id(name) or name

    def streamed(self, request: Callable[[docker.APIClient], Iterator[T]]) -> Iterator[T]:
        """A pull or a build. Closing its connection is the only way to make the engine abandon it."""
        api, responses, done = connect(self.api.timeout).api, list[requests.Response](), threading.Event()
        api.hooks["response"].append(lambda response, **_: responses.append(response))

        def cancel_when_stopped() -> None:
            while not done.wait(0.1):
                if self.context.stop.is_set() and responses:
                    with contextlib.suppress(OSError, AttributeError):
                        CancellableStream(iter(()), responses[-1]).close()

        threading.Thread(target=cancel_when_stopped, daemon=True).start()
        try:
            yield from request(api)
        except (*FAILURES, ValueError, AttributeError):
            if self.context.stop.is_set():
                raise Cancelled from None
            raise
        finally:
            done.set()
            api.close()
        self.context.check()

    def create(self, image: str, **settings: Any) -> str:
        """Make a container that is removed even if this process is killed."""
        with self._guard:
            if self._janitor is None:
                self._janitor = subprocess.Popen(
                    [sys.executable, "-m", "tfmatrix.backends.docker.janitor", self.owner],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    cwd="/",
                    start_new_session=True,
                )
        name = f"tfmatrix-{self.owner[:6]}-{secrets.token_hex(4)}"
        return str(self.api.create_container(image, name=name, labels={OWNER_LABEL: self.owner}, **settings)["Id"])

    def remove(self, container: str) -> None:
        try:
            self.api.remove_container(container, force=True, v=True)
        except FAILURES:
            self._untidy = True

    _untidy = False

    @contextlib.contextmanager
    def exported(self, image: str) -> Iterator[Iterator[bytes]]:
        """An image's files, as a tar stream."""
        with self.calling(f"read {image}"):
            container = self.create(image, command=["true"])
            try:
                yield self.api.export(container)
            finally:
                self.remove(container)
                self.close()

    def close(self) -> None:
        """Dismiss the janitor, unless a container is left for it to remove."""
        with self._guard:
            janitor, self._janitor = self._janitor, None
        if janitor:
            with contextlib.suppress(subprocess.TimeoutExpired):
                janitor.communicate(b"" if self._untidy else b"tidy", timeout=5)
