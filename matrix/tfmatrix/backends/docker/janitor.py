"""Removes a run's containers if the runner dies. It waits on a pipe that only the runner holds."""

import contextlib
import sys
import time


def main(owner: str) -> None:
    if sys.stdin.buffer.read():
        return
    from tfmatrix.backends.docker.engine import FAILURES, OWNER_LABEL, connect

    # Two empty looks in a row, since the engine may still be making a container that the runner asked for.
    empty = 0
    for _ in range(60):
        with contextlib.suppress(*FAILURES):
            api = connect(timeout=10).api
            containers = api.containers(all=True, filters={"label": f"{OWNER_LABEL}={owner}"})
            empty = 0 if containers else empty + 1
            for container in containers:
                api.remove_container(container["Id"], force=True, v=True)
        if empty == 2:
            return
        time.sleep(1)


if __name__ == "__main__":
    main(sys.argv[1])
