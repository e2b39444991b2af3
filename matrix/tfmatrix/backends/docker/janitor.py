"""Removes a run's containers and half-built images if the runner dies. It waits on a pipe from the runner."""

import contextlib
import sys
import time

BUILDING, BUILT, TIDY = b"(", b")", b"."
LOOKS_AFTER_A_BUILD = 30
"""The engine finishes the step that it is in, which can leave a layer this many seconds later."""


def main(owner: str) -> None:
    told = sys.stdin.buffer.read()
    was_building = told.count(BUILDING) > told.count(BUILT)
    if TIDY in told and not was_building:
        return
    from tfmatrix.backends.docker.engine import BUILD_LABEL, FAILURES, OWNER_LABEL, connect

    # Two empty looks in a row, since the engine may still be making a container that the runner asked for.
    empty = 0
    for _ in range(60):
        with contextlib.suppress(*FAILURES):
            api = connect(timeout=10).api
            containers = api.containers(all=True, filters={"label": f"{OWNER_LABEL}={owner}"})
            empty = 0 if containers else empty + 1
            for container in containers:
                api.remove_container(container["Id"], force=True, v=True)
            if was_building:
                api.prune_images({"dangling": True, "label": f"{BUILD_LABEL}={owner}"})
        if empty == (LOOKS_AFTER_A_BUILD if was_building else 2):
            return
        time.sleep(1)


if __name__ == "__main__":
    main(sys.argv[1])
