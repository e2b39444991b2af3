"""A request of any length, such as a build. It ends if the run is interrupted or the engine goes silent."""

import contextlib
import queue
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import docker
import requests
from docker.types.daemon import CancellableStream

from tfmatrix.backends.docker.connection import FAILURES, connect
from tfmatrix.runtime.stop import Stop

T = TypeVar("T")
Request = Callable[[docker.APIClient], Iterator[T]]
PING_SECONDS = 20


@dataclass(frozen=True)
class _End:
    error: BaseException | None = None


def streamed(shared_api: docker.APIClient, stop: Stop, request: Request[T]) -> Iterator[T]:
    """The request gets a connection of its own, since closing that is the only way to make the engine abandon it."""
    arrivals: queue.SimpleQueue[T | _End] = queue.SimpleQueue()
    with _own_connection(shared_api.timeout) as api:
        threading.Thread(target=_read, args=(request, api, arrivals), daemon=True).start()
        while True:
            arrival = _next(arrivals, shared_api, stop)
            if isinstance(arrival, _End):
                break
            yield arrival
        if arrival.error:
            raise arrival.error


@contextlib.contextmanager
def _own_connection(timeout: int) -> Iterator[docker.APIClient]:
    api = connect(timeout)
    responses: list[requests.Response] = []
    api.hooks["response"].append(lambda response, **_: responses.append(response))
    try:
        yield api
    finally:
        for response in responses:
            with contextlib.suppress(OSError, AttributeError, *FAILURES):
                CancellableStream(iter(()), response).close()
        api.close()


def _read(request: Request[T], api: docker.APIClient, arrivals: queue.SimpleQueue[T | _End]) -> None:
    try:
        for chunk in request(api):
            arrivals.put(chunk)
        arrivals.put(_End())
    except BaseException as error:
        arrivals.put(_End(error))


def _next(arrivals: queue.SimpleQueue[T], shared_api: docker.APIClient, stop: Stop) -> T:
    """Wait for as long as the engine answers pings."""
    while True:
        next_ping = time.monotonic() + min(PING_SECONDS, shared_api.timeout)
        while time.monotonic() < next_ping:
            stop.check()
            with contextlib.suppress(queue.Empty):
                return arrivals.get(timeout=0.1)
        shared_api.ping()
