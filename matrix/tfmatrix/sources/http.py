"""HTTP with the system's certificates, the user's proxies, and retries."""

import functools
import os
import ssl
from collections.abc import Callable
from typing import TypeVar

import httpx
import truststore

from tfmatrix import __version__
from tfmatrix.runtime.context import Context
from tfmatrix.sources.settings import without_credentials

T = TypeVar("T")
RETRIES = 3


class Unreachable(Exception):
    """A server gave no usable answer."""


def certificate_file() -> str | None:
    names = ("SSL_CERT_FILE", "PIP_CERT", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
    return next((path for name in names if os.path.isfile(path := os.environ.get(name, ""))), None)


@functools.cache
def client() -> httpx.Client:
    bundle = certificate_file()
    verify = ssl.create_default_context(cafile=bundle) if bundle else truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return httpx.Client(
        verify=verify,
        follow_redirects=True,
        timeout=float(os.environ.get("UV_HTTP_TIMEOUT") or 60),
        headers={"User-Agent": f"tfmatrix/{__version__}"},
    )


def retrying(context: Context, url: str, request: Callable[[], T], retries: int = RETRIES) -> T:
    """Call `request` until it works. A busy or broken server is tried again; a refusal is not."""
    for number in range(retries + 1):
        context.stop.check()
        wait = 0.5 * 2**number
        try:
            return request()
        except httpx.HTTPStatusError as error:
            status = error.response.status_code
            reason = f"it answered {status} {error.response.reason_phrase}"
            if status < 500 and status not in (408, 429):
                break
            asked = error.response.headers.get("Retry-After", "")
            wait = min(int(asked), 60) if asked.isdecimal() else wait
        except (httpx.HTTPError, httpx.InvalidURL, Unreachable) as error:
            reason = str(error) or type(error).__name__
        if number < retries:
            context.stop.sleep(wait)
    raise Unreachable(without_credentials(f"Cannot get {url}: {reason.rstrip('.')}."))
