"""The request to stop, which Ctrl-C makes and every long wait looks at."""

import threading

from tfmatrix.util.errors import Cancelled

POLL_SECONDS = 0.2
"""How long a wait for something else may go without looking at the request."""
SHUTDOWN_SECONDS = 2
"""A shutdown signals processes one by one, so the runner may hear of it this much later than its children."""


class Stop(threading.Event):
    def check(self) -> None:
        """Raise `Cancelled` if the request has been made."""
        if self.is_set():
            raise Cancelled

    def sleep(self, seconds: float) -> None:
        self.wait(seconds)
        self.check()

    def wait_for_shutdown(self) -> None:
        """Call this before keeping a result that a signal may have caused. It raises `Cancelled` in a shutdown."""
        self.sleep(SHUTDOWN_SECONDS)
