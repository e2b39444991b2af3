"""A process that removes a run's containers and half-built images if the runner dies.

It waits on a pipe from the runner. `Janitor` is the runner's end of that pipe, and `main` is the process.
"""

import contextlib
import signal
import subprocess
import sys
import threading
import time

OWNER_LABEL = "tfmatrix.owner"
BUILD_LABEL = "tfmatrix.build"

BUILDING = b"("
BUILT = b")"
TIDY = b"."

MOST_LOOKS = 60
EMPTY_LOOKS = 2
"""One is not enough, since the engine may still be making a container that the runner asked for."""
EMPTY_LOOKS_AFTER_A_BUILD = 30
"""The engine finishes the step that it is in, which can leave a layer this many seconds later."""


class Janitor:
    def __init__(self, owner: str) -> None:
        self._owner = owner
        self._process: subprocess.Popen[bytes] | None = None
        self._guard = threading.Lock()
        self.has_leftovers = False
        """The runner has failed to remove a container."""

    def start(self) -> None:
        """Start the process, unless it is running."""
        self.tell(b"")

    def tell(self, word: bytes) -> None:
        with self._guard:
            if self._process is None:
                self._process = self._spawn()
            assert self._process.stdin
            self._process.stdin.write(word)

    def _spawn(self) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            [sys.executable, "-m", "tfmatrix.backends.docker.janitor", self._owner],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            cwd="/",
            start_new_session=True,
        )

    def dismiss(self) -> None:
        """Let the process end. It first removes any container or build that is left."""
        with self._guard:
            process = self._process
            self._process = None
        if process is None:
            return
        with contextlib.suppress(subprocess.TimeoutExpired):
            if self.has_leftovers:
                process.communicate(b"", timeout=5)
            else:
                process.communicate(TIDY, timeout=1)


def main(owner: str) -> None:
    # A shutdown signals this process too, and its work begins only when the runner has gone.
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)
    told = sys.stdin.buffer.read()
    was_building = told.count(BUILDING) > told.count(BUILT)
    if was_building or TIDY not in told:
        _clean_up(owner, was_building)


def _clean_up(owner: str, was_building: bool) -> None:
    """Look once a second, until several looks in a row have found no container."""
    # Docker's library is slow to import, and the runner waits for a janitor that has nothing to do.
    from tfmatrix.backends.docker.connection import FAILURES, connect

    enough = EMPTY_LOOKS
    if was_building:
        enough = EMPTY_LOOKS_AFTER_A_BUILD
    empty_looks = 0
    for _ in range(MOST_LOOKS):
        with contextlib.suppress(*FAILURES):
            api = connect(timeout=10)
            containers = api.containers(all=True, filters={"label": f"{OWNER_LABEL}={owner}"})
            if containers:
                empty_looks = 0
            else:
                empty_looks += 1
            for container in containers:
                api.remove_container(container["Id"], force=True, v=True)
            if was_building:
                api.prune_images({"dangling": True, "label": f"{BUILD_LABEL}={owner}"})
        if empty_looks == enough:
            return
        time.sleep(1)


if __name__ == "__main__":
    main(sys.argv[1])
