"""Putting a script's text into a chat's post, so that it is neither markup nor a mention."""

import html
import re
from collections.abc import Callable

from tfmatrix.report import markdown_text, text

LONGEST = 4000
"""In bytes. Slack, and an old Mattermost, split a post of more characters, which would break its code block."""
ZERO_WIDTH_SPACE = "\u200b"
BROKEN_BAR = "\u00a6"
START_OF_A_MENTION = re.compile(r"<(?=[!@]\w+>)")
IN_ANGLE_BRACKETS = re.compile(r"<.*>")


def _for_slack(message: str) -> str:
    """Slack reads its three escapes even in a code block, and has no longer fence than three backticks."""
    escaped = html.escape(message, quote=False)
    inert = escaped.replace("```", "'''")
    return f"```\n{inert}\n```"


def _for_mattermost(message: str) -> str:
    """Mattermost shows a code block as it is written, escapes included, and finds no mention in one.

    Before that, though, it rewrites Slack's `<!channel>`, `<@user>` and `<address|label>` wherever they are.
    """
    without_mentions = START_OF_A_MENTION.sub(f"<{ZERO_WIDTH_SPACE}", message)
    without_links = IN_ANGLE_BRACKETS.sub(lambda match: match[0].replace("|", BROKEN_BAR), without_mentions)
    return markdown_text.fenced(without_links)


FORMATS: dict[str, Callable[[str], str]] = {"slack": _for_slack, "mattermost": _for_mattermost}


def post_text(message: str, format_name: str) -> str:
    """The limit is on the finished post, which escapes can make several times as long as the message."""
    render = FORMATS[format_name]
    kept = text.clean(message)
    post = render(kept)
    while markdown_text.size(post) > LONGEST:
        shorter = min(LONGEST, len(kept) * 19 // 20)
        kept = kept[:shorter]
        post = render(f"{kept}\n[...]")
    return post
