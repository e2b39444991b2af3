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


def check_address(url: str) -> None:
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise UserError("This is not a web address.", "Give the whole of it, starting with https://.")


def queue(outbox: Path, message: str) -> None:
    earlier = f"\n\nNot delivered before:\n{outbox.read_text(encoding='utf-8')}" if outbox.exists() else ""
    write_atomic(outbox, f"{message}{earlier}"[: 4 * LONGEST])


def payload(message: str) -> dict[str, str]:
    """In a code block, and with Slack's three escapes, a script's text is neither markup nor a mention."""
    shown = message if len(message) <= LONGEST else f"{message[:LONGEST]}\n[...]"
    inert = html.escape(shown, quote=False).replace("```", "'''")
    return {"text": f"```\n{inert}\n```"}


def _post(context: Context, url: str, message: str) -> str:
    """Why the message did not arrive, or nothing."""
    try:
        retrying(  # the rest of the address is a secret
            context,
            httpx.URL(url).host,
            lambda: client().post(url, json=payload(message), follow_redirects=False, timeout=20).raise_for_status(),
        )
    except Unreachable as error:
        return str(error).replace("get", "post to", 1)
    return ""


def deliver(context: Context, outbox: Path, url: str) -> None:
    if not outbox.exists():
        return
    if problem := _post(context, url, outbox.read_text(encoding="utf-8")):
        context.events.notice(f"The webhook failed, and is tried again next time. {problem}")
    else:
        outbox.unlink()


@contextlib.contextmanager
def telling_of_refusals(context: Context, url: str | None, host: str) -> Iterator[None]:
    """Silence means that nothing is new, so a night that cannot run is posted too, each time."""
    try:
        yield
    except UserError as error:
        message = f"The night on {host} could not run: {error}"
        if url and (problem := _post(Context(context.cache.root), url, message)):  # the run's own may have been stopped
            context.events.notice(f"The webhook failed. {problem}")
        raise
