"""Tools, locks between runs and the request to stop."""

import threading

import pytest

from support import wait_until
from tfmatrix.runtime.context import Context
from tfmatrix.runtime.stop import Stop
from tfmatrix.runtime.tools import run_tool
from tfmatrix.util.errors import Cancelled


def test_a_tool_gives_its_status_and_both_of_its_streams():
    result = run_tool(Stop(), ["sh", "-c", "echo out; echo error >&2; exit 3"])
    assert result.returncode == 3
    assert result.stdout == "out\nerror\n"


def test_a_request_to_stop_ends_a_tool(tmp_path):
    stop = Stop()

    def interrupt():
        wait_until((tmp_path / "started").exists)
        stop.set()

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(Cancelled):
        run_tool(stop, ["sh", "-c", "trap 'touch ended; exit' TERM; touch started; sleep 600 & wait"], cwd=tmp_path)
    assert (tmp_path / "ended").exists()


def test_a_request_to_stop_ends_the_wait_for_another_runs_lock(tmp_path):
    holder = Context(tmp_path)
    waiter = Context(tmp_path)
    with holder.exclusive("a name"), pytest.raises(Cancelled):
        threading.Timer(0.1, waiter.stop.set).start()
        with waiter.exclusive("a name"):
            pytest.fail("Two runs hold one name.")


def test_a_notice_is_given_once(tmp_path):
    events = []
    stream = Context(tmp_path, events.append).events
    for text in ("one", "two", "one"):
        stream.notice(text)
    assert [event.text for event in events] == ["one", "two"]
