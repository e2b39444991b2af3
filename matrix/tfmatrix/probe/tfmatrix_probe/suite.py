"""Runs a pytest suite so that a test which hangs or crashes loses no result before it."""

import os
import sys
from typing import Any

from tfmatrix_probe import events, failures, steps


class Plugin:
    """Makes pytest's own JUnit writer save a file after each test, and leaves out tests that have already run."""

    def __init__(self) -> None:
        self.config: Any = None

    def pytest_configure(self, config: Any) -> None:
        self.config = config

    def pytest_collection_finish(self, session: Any) -> None:
        done = set(events.job["finished_tests"])
        session.items[:] = [item for item in session.items if item.nodeid not in done]
        events.emit("collected", tests=[item.nodeid for item in session.items])
        self._save("")

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        steps.restart_clock()
        events.emit("test", name=nodeid)

    def pytest_exception_interact(self, node: Any, call: Any) -> None:
        error = _behind_collect_error(call.excinfo.value)
        events.emit("test-exception", name=node.nodeid, **failures.describe(error))

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self._save(nodeid)

    def _save(self, nodeid: str) -> None:
        """Write the results that are in no file yet to one of their own."""
        writer = self._junit_writer()
        if not writer.node_reporters_ordered:
            return
        name = "junit-%d.xml" % next(events.serial)
        final_file = writer.logfile
        writer.logfile = os.path.join(events.job["out"], name)
        writer.pytest_sessionfinish()
        writer.logfile = final_file
        writer.node_reporters_ordered.clear()
        events.emit("tested", name=nodeid, file=name)

    def _junit_writer(self) -> Any:
        plugins = list(self.config.pluginmanager.get_plugins())
        return next(plugin for plugin in plugins if type(plugin).__name__ == "LogXML")


def _behind_collect_error(error: BaseException) -> BaseException:
    """pytest wraps what goes wrong while it collects a file."""
    while type(error).__name__ == "CollectError":
        earlier = error.__cause__ or error.__context__
        if not earlier:
            break
        error = earlier
    return error


def run(entry: str) -> None:
    import pytest

    junit = "--junitxml=" + os.path.join(events.job["out"], "junit-rest.xml")
    # Output is progress, so it is not captured. The probe has its own use for faulthandler.
    arguments = [entry, junit, "-v", "-s", "--continue-on-collection-errors", "-p", "no:faulthandler"]
    status = pytest.main(arguments + events.job["args"], plugins=[Plugin()])
    sys.exit(int(status))
