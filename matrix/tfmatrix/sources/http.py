"""HTTP with the system's certificates, the user's proxies, and retries."""

import functools
import os
import ssl
from collections.abc import Callable
from http import HTTPStatus
from typing import TypeVar

import httpx
import truststore

from tfmatrix import __version__
from tfmatrix.runtime.context import Context
from tfmatrix.sources.settings import without_credentials

T = TypeVar("T")
RETRIES = 3
FIRST_WAIT_SECONDS = 0.5
LONGEST_ASKED_WAIT_SECONDS = 60
DEFAULT_TIMEOUT_SECONDS = 60
CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "PIP_CERT", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
BUSY_STATUSES = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


class Unreachable(Exception):
    """A server gave no usable answer."""


class Refused(Unreachable):
    """A server is up and says no, as it does to a wrong password."""


def certificate_file() -> str | None:
    for variable in CERTIFICATE_VARIABLES:
        path = os.environ.get(variable, "")
        if os.path.isfile(path):
            return path
    return None


@functools.cache
def client() -> httpx.Client:
    timeout = os.environ.get("UV_HTTP_TIMEOUT") or DEFAULT_TIMEOUT_SECONDS
    return httpx.Client(
        verify=_ssl_context(),
        follow_redirects=True,
        timeout=float(timeout),
        headers={"User-Agent": f"tfmatrix/{__version__}"},
    )


def _ssl_context() -> ssl.SSLContext:
    if bundle := certificate_file():
        return ssl.create_default_context(cafile=bundle)
    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def retrying(context: Context, url: str, request: Callable[[], T], retries: int = RETRIES) -> T:
    """Call `request` until it works. A busy or broken server is tried again; a refusal is not."""
    for number in range(retries + 1):
        context.stop.check()
        wait = FIRST_WAIT_SECONDS * 2**number
        try:
            return request()
        except httpx.HTTPStatusError as error:
            response = error.response
            reason = f"it answered {response.status_code} {response.reason_phrase}"
            if _is_refusal(response):
                raise Refused(_cannot_get(url, reason)) from None
            wait = _asked_wait(response, otherwise=wait)
        except (httpx.HTTPError, httpx.InvalidURL, Unreachable) as error:
            reason = str(error) or type(error).__name__
        if number < retries:
            context.stop.sleep(wait)
    raise Unreachable(_cannot_get(url, reason))


def _cannot_get(url: str, reason: str) -> str:
    return without_credentials(f"Cannot get {url}: {reason.rstrip('.')}.")


def _is_refusal(response: httpx.Response) -> bool:
    is_broken = response.status_code >= HTTPStatus.INTERNAL_SERVER_ERROR
    is_busy = response.status_code in BUSY_STATUSES
    return not (is_broken or is_busy)


def _asked_wait(response: httpx.Response, otherwise: float) -> float:
    seconds = response.headers.get("Retry-After", "")
    if not seconds.isdecimal():
        return otherwise
    return min(int(seconds), LONGEST_ASKED_WAIT_SECONDS)
