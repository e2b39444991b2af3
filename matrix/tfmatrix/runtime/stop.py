"""The request to stop, which Ctrl-C makes and every long wait looks at."""

import threading

from tfmatrix.util.errors import Cancelled

POLL_SECONDS = 0.2
"""How long a wait for something else may go without looking at the request."""


class Stop(threading.Event):
    def check(self) -> None:
        """Raise `Cancelled` if the request has been made."""
        if self.is_set():
            raise Cancelled

    def sleep(self, seconds: float) -> None:
        self.wait(seconds)
        self.check()
