"""Posting what is new. A message waits in a file until it has arrived, so that a server's bad night loses none."""

import contextlib
import html
from collections.abc import Iterator
from pathlib import Path

import httpx

from tfmatrix.runtime.context import Context
from tfmatrix.sources.http import Unreachable, client, retrying
from tfmatrix.util.errors import UserError
from tfmatrix.util.files import write_atomic

LONGEST = 3500
"""In characters, of one post."""
LONGEST_OUTBOX = 4 * LONGEST
TIMEOUT_SECONDS = 20


def check_address(url: str) -> None:
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise UserError("This is not a web address.", "Give the whole of it, starting with https://.")


def queue(outbox: Path, message: str) -> None:
    """The newest message goes first, so that it is the oldest that are cut off."""
    if outbox.exists():
        undelivered = outbox.read_text(encoding="utf-8")
        message += f"\n\nNot delivered before:\n{undelivered}"
    write_atomic(outbox, message[:LONGEST_OUTBOX])


def payload(message: str) -> dict[str, str]:
    """In a code block, and with Slack's three escapes, a script's text is neither markup nor a mention."""
    if len(message) > LONGEST:
        message = f"{message[:LONGEST]}\n[...]"
    escaped = html.escape(message, quote=False)
    inert = escaped.replace("```", "'''")
    return {"text": f"```\n{inert}\n```"}


def _post(context: Context, url: str, message: str) -> str:
    """Why the message did not arrive, or nothing."""

    def send() -> None:
        response = client().post(url, json=payload(message), follow_redirects=False, timeout=TIMEOUT_SECONDS)
        response.raise_for_status()

    # Messages name only the host, since the rest of the address is a secret.
    host = httpx.URL(url).host
    try:
        retrying(context, host, send)
    except Unreachable as error:
        return str(error).replace("get", "post to", 1)
    return ""


def deliver(context: Context, outbox: Path, url: str) -> None:
    if not outbox.exists():
        return
    problem = _post(context, url, outbox.read_text(encoding="utf-8"))
    if problem:
        context.events.notice(f"The webhook failed, and is tried again next time. {problem}")
    else:
        outbox.unlink()


@contextlib.contextmanager
def telling_of_refusals(context: Context, url: str | None, host: str) -> Iterator[None]:
    """Silence means that nothing is new, so a night that cannot run is posted too, each time."""
    try:
        yield
    except UserError as error:
        if url:
            _post_refusal(context, url, f"The night on {host} could not run: {error}")
        raise


def _post_refusal(context: Context, url: str, message: str) -> None:
    # The run's own context may have been stopped, which would cancel the post.
    fresh_context = Context(context.cache.root)
    problem = _post(fresh_context, url, message)
    if problem:
        context.events.notice(f"The webhook failed. {problem}")
