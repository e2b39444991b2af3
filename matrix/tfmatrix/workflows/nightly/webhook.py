"""Posting what is new. A message waits in a file until it has arrived, so that a server's bad night loses none."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import httpx

from tfmatrix.runtime.context import Context
from tfmatrix.sources.http import Unreachable, client, retrying
from tfmatrix.util.errors import UserError
from tfmatrix.util.files import write_atomic
from tfmatrix.workflows.nightly import chat_text

LONGEST_OUTBOX = 4 * chat_text.LONGEST
TIMEOUT_SECONDS = 20
PATH_OF_A_MATTERMOST_HOOK = re.compile(r"/hooks/[a-z0-9]{26}/?$")
"""Mattermost may be on any host, and under any prefix."""


@dataclass(frozen=True)
class Webhook:
    url: httpx.URL
    format_name: str


def webhook_at(address: str, format_name: str | None = None) -> Webhook:
    try:
        url = httpx.URL(address)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise UserError("This is not a web address.", "Give the whole of it, starting with https://.")
    if format_name:
        return Webhook(url, format_name)
    if PATH_OF_A_MATTERMOST_HOOK.search(url.path):
        return Webhook(url, "mattermost")
    return Webhook(url, "slack")


def queue(outbox: Path, message: str) -> None:
    """The newest message goes first, so that it is the oldest that are cut off."""
    if outbox.exists():
        undelivered = outbox.read_text(encoding="utf-8")
        message += f"\n\nNot delivered before:\n{undelivered}"
    write_atomic(outbox, message[:LONGEST_OUTBOX])


def _post(context: Context, hook: Webhook, message: str) -> str:
    """Why the message did not arrive, or nothing."""
    payload = {"text": chat_text.post_text(message, hook.format_name)}

    def send() -> None:
        response = client().post(hook.url, json=payload, follow_redirects=False, timeout=TIMEOUT_SECONDS)
        response.raise_for_status()

    # Messages name only the host, since the rest of the address is a secret.
    try:
        retrying(context, hook.url.host, send)
    except Unreachable as error:
        return str(error).replace("Cannot get", "Cannot post to", 1)
    return ""


def deliver(context: Context, outbox: Path, hook: Webhook) -> None:
    if not outbox.exists():
        return
    problem = _post(context, hook, outbox.read_text(encoding="utf-8"))
    if problem:
        context.events.notice(f"The webhook failed, and is tried again next time. {problem}")
    else:
        outbox.unlink()


@contextlib.contextmanager
def telling_of_refusals(context: Context, hook: Webhook | None, host: str) -> Iterator[None]:
    """Silence means that nothing is new, so a night that cannot run is posted too, each time."""
    try:
        yield
    except UserError as error:
        if hook:
            _post_refusal(context, hook, f"The night on {host} could not run: {error}")
        raise


def _post_refusal(context: Context, hook: Webhook, message: str) -> None:
    # The run's own context may have been stopped, which would cancel the post.
    fresh_context = Context(context.cache.root)
    problem = _post(fresh_context, hook, message)
    if problem:
        context.events.notice(f"The webhook failed. {problem}")
