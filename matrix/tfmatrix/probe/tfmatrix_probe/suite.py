"""Runs a pytest suite so that a test which hangs or crashes loses no result before it."""

import os
import sys
from typing import Any, List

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
        error = call.excinfo.value
        while type(error).__name__ == "CollectError" and (error.__cause__ or error.__context__):
            error = error.__cause__ or error.__context__
        events.emit("test-exception", name=node.nodeid, **failures.describe(error))

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self._save(nodeid)

    def _save(self, nodeid: str) -> None:
        plugins: List[Any] = list(self.config.pluginmanager.get_plugins())
        writer = next(plugin for plugin in plugins if type(plugin).__name__ == "LogXML")
        if writer.node_reporters_ordered:
            name, whole = "junit-%d.xml" % next(events.serial), writer.logfile
            writer.logfile = os.path.join(events.job["out"], name)
            writer.pytest_sessionfinish()
            writer.logfile, writer.node_reporters_ordered[:] = whole, []
            events.emit("tested", name=nodeid, file=name)


def run(entry: str) -> None:
    import pytest

    junit = "--junitxml=" + os.path.join(events.job["out"], "junit-rest.xml")
    # Output is progress, so it is not captured. The probe has its own use for faulthandler.
    arguments = [entry, junit, "-v", "-s", "--continue-on-collection-errors", "-p", "no:faulthandler"]
    sys.exit(int(pytest.main(arguments + events.job["args"], plugins=[Plugin()])))
