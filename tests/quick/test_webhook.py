"""What reaches a webhook, and how each service would read it."""

import html
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from servers import Webhook
from tfmatrix.runtime.context import Context
from tfmatrix.util.errors import UserError
from tfmatrix.workflows.nightly import chat_text, webhook

KEY = "x7" * 13
MATTERMOST = f"/hooks/{KEY}"
SLACK = "/services/T0/B0/secret"
REWRITTEN_BY_MATTERMOST = re.compile(r"<!(channel|here|all)>|<@\w+>|<[^\n<|>]+\|[^\n>]+>")
PIECES = [*"<>|&`\n\r a", "```", "~~~", "<!channel>", "<!here", "<@u1>", "@all", "<http://a.example|b>", "\x1b[0m", "é"]


@pytest.fixture
def post(tmp_path):
    def posted(message, path):
        outbox = tmp_path / "unsent.txt"
        webhook.queue(outbox, message)
        with Webhook() as server:
            webhook.deliver(Context(tmp_path), outbox, webhook.webhook_at(server.url + path))
        (text,) = server.texts
        return text

    return posted


def test_slack_gets_its_three_escapes(post):
    assert post("<!channel> & ```", SLACK) == "```\n&lt;!channel&gt; &amp; '''\n```"


def test_mattermost_shows_a_scripts_text_as_it_was_written(post):
    message = "in <module>: a & b > c\n```\n@channel **x** [a](b) int | None"
    (block,) = MarkdownIt().parse(post(message, MATTERMOST))
    assert block.content == f"{message}\n"


@given(st.lists(st.sampled_from(PIECES)).map("".join), st.sampled_from([1, 1, 500]))
@example("<a<b|c> <a|b|c>d>", 1)
@example("`", 3000)
def test_any_text_is_one_code_block_that_neither_service_rewrites_or_splits(piece, times):
    mattermost = chat_text.post_text(piece * times, "mattermost")
    assert [token.type for token in MarkdownIt().parse(mattermost)] == ["fence"]
    assert not REWRITTEN_BY_MATTERMOST.search(mattermost)
    assert len(mattermost) <= 4000

    slack = chat_text.post_text(piece * times, "slack")
    assert slack.count("```") == 2
    assert "<" not in slack
    assert len(slack) <= 4000


@pytest.mark.parametrize("path", [SLACK, MATTERMOST])
def test_a_long_message_keeps_its_start_and_says_that_it_is_cut(post, path):
    text = html.unescape(post("First line\n" + "<" * 10_000, path))
    assert "First line\n<<<" in text
    assert text.endswith("[...]\n```")
    assert "[...]" not in post("x" * 3900, path)


@pytest.mark.parametrize("path", [SLACK, MATTERMOST])
def test_the_word_get_is_left_alone(post, path):
    assert "Cannot get the target: get_config" in post("Cannot get the target: get_config", path)


def test_a_failed_post_is_called_a_post_and_keeps_its_message(tmp_path):
    outbox = tmp_path / "unsent.txt"
    webhook.queue(outbox, "Cannot get it")
    notices = []
    with Webhook() as server:
        server.status = 404
        webhook.deliver(Context(tmp_path, notices.append), outbox, webhook.webhook_at(server.url + MATTERMOST))
    assert "Cannot post to 127.0.0.1: it answered 404" in notices[0].text
    assert outbox.read_text() == "Cannot get it"


@pytest.mark.parametrize(
    ("address", "format_name"),
    [
        (f"https://chat.example/hooks/{KEY}", "mattermost"),
        (f"http://lab.example:8065/chat/hooks/{KEY}?a=b", "mattermost"),
        (f"https://hooks.example/services/T0/B0/{KEY}", "slack"),
        (f"https://chat.example/hooks/{KEY}/token", "slack"),
    ],
)
def test_mattermost_is_told_by_its_path_unless_a_format_is_chosen(address, format_name):
    assert webhook.webhook_at(address).format_name == format_name
    for chosen in chat_text.FORMATS:
        assert webhook.webhook_at(address, chosen).format_name == chosen


def test_a_message_waits_behind_newer_ones(tmp_path):
    outbox = tmp_path / "unsent.txt"
    webhook.queue(outbox, "Monday")
    webhook.queue(outbox, "Tuesday")
    assert outbox.read_text() == "Tuesday\n\nNot delivered before:\nMonday"


@pytest.mark.parametrize("address", ["hooks.example/x", "ftp://hooks.example", "https://", "https://hooks.example:x"])
def test_a_webhook_must_be_a_whole_web_address(address):
    with pytest.raises(UserError, match="not a web address"):
        webhook.webhook_at(address)
