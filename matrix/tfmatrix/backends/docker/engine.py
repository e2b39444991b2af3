"""The connection to the Docker engine. Its failures become errors of the host, never verdicts."""

import contextlib
import os
import queue
import secrets
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import docker
import requests
import urllib3
from docker.errors import APIError, DockerException, ImageNotFound, NotFound
from docker.types.daemon import CancellableStream

from tfmatrix.backends.docker import janitor
from tfmatrix.model.cell_error import CellError
from tfmatrix.runtime.context import Context

T = TypeVar("T")
OWNER_LABEL = "tfmatrix.owner"
BUILD_LABEL = "tfmatrix.build"
PING_SECONDS = 20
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
        with self.context.events.activity(f"Pulling {name}") as update, self.calling(f"pull {name}", "build"):
            for chunk in self.streamed(lambda api: api.pull(name, stream=True, decode=True)):
                if "error" in chunk:
                    raise CellError("build", f"Docker cannot pull {name}: {chunk['error']}")
                update(detail=chunk.get("status", ""))
        return self.image_id(name) or name

    def streamed(self, request: Callable[[docker.APIClient], Iterator[T]]) -> Iterator[T]:
        """A request of any length, such as a build. It ends if the run is interrupted or the engine goes silent.

        Closing its connection is the only way to make the engine abandon it.
        """
        api, responses = connect(self.api.timeout).api, list[requests.Response]()
        api.hooks["response"].append(lambda response, **_: responses.append(response))
        arrived: queue.SimpleQueue[tuple[T] | BaseException | None] = queue.SimpleQueue()

        def read() -> None:
            try:
                for chunk in request(api):
                    arrived.put((chunk,))
                arrived.put(None)
            except BaseException as error:
                arrived.put(error)

        threading.Thread(target=read, daemon=True).start()
        try:
            while (got := self._next(arrived)) is not None:
                if isinstance(got, BaseException):
                    raise got
                yield got[0]
        finally:
            for response in responses:
                with contextlib.suppress(OSError, AttributeError, *FAILURES):
                    CancellableStream(iter(()), response).close()
            api.close()

    def _next(self, arrived: "queue.SimpleQueue[T]") -> T:
        while True:
            deadline = time.monotonic() + min(PING_SECONDS, self.api.timeout)
            while time.monotonic() < deadline:
                self.context.stop.check()
                with contextlib.suppress(queue.Empty):
                    return arrived.get(timeout=0.1)
            self.api.ping()

    def _tell_janitor(self, word: bytes = b"") -> None:
        with self._guard:
            if self._janitor is None:
                self._janitor = subprocess.Popen(
                    [sys.executable, "-m", "tfmatrix.backends.docker.janitor", self.owner],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    bufsize=0,
                    cwd="/",
                    start_new_session=True,
                )
            assert self._janitor.stdin
            self._janitor.stdin.write(word)

    def build(self, dockerfile: Path, context: Iterator[bytes]) -> Iterator[dict[str, Any]]:
        """The engine's messages. If the build is abandoned, its unnamed layers are removed even after a kill."""
        mark = f"\nLABEL {BUILD_LABEL}={self.owner} "
        dockerfile.write_text(dockerfile.read_text(encoding="utf-8").replace("\nLABEL ", mark, 1), encoding="utf-8")
        # Without the cache of layers, removing an image removes all that was made for it.
        settings = {"custom_context": True, "decode": True, "rm": True, "forcerm": True, "nocache": True}
        self._tell_janitor(janitor.BUILDING)
        for chunk in self.streamed(lambda api: api.build(fileobj=context, **settings)):  # type: ignore[arg-type]
            if "error" in chunk:  # the last message, after which the caller reads no more
                self._tell_janitor(janitor.BUILT)
            yield chunk
        self._tell_janitor(janitor.BUILT)

    def create(self, image: str, **settings: Any) -> str:
        """Make a container that is removed even if this process is killed."""
        self._tell_janitor()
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
        """Dismiss the janitor, unless a container or a build is left for it to remove."""
        with self._guard:
            process, self._janitor = self._janitor, None
        if process:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.communicate(b"" if self._untidy else janitor.TIDY, timeout=5 if self._untidy else 1)
