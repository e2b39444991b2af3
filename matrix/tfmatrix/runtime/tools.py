"""Running a tool, such as uv or git, so that it cannot outlive the runner."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from tfmatrix.runtime.stop import POLL_SECONDS, Stop
from tfmatrix.util.errors import Cancelled

TETHER = 'exec 3<&0 </dev/null; (read -r _ <&3; kill -9 0) >/dev/null 2>&1 & exec "$@" 3<&-'
"""Runs a command, and kills its process group when standard input closes, as it does even if the runner is killed."""
GRACE_SECONDS = 3


def run_tool(
    stop: Stop, arguments: Sequence[str | Path], env: Mapping[str, str] | None = None, cwd: Path | None = None
) -> subprocess.CompletedProcess[str]:
    """Run a tool to its end, with its output merged. An interruption ends it and all that it started."""
    stop.check()
    reading, writing = os.pipe()
    with open(reading, "rb") as tether, open(writing, "wb"):
        process = subprocess.Popen(
            ["/bin/sh", "-c", TETHER, "tfmatrix", *arguments],
            stdin=tether,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=env,
            cwd=cwd,
            errors="replace",
            start_new_session=True,
        )
        while not stop.is_set():
            with contextlib.suppress(subprocess.TimeoutExpired):
                output, _ = process.communicate(timeout=POLL_SECONDS)
                return subprocess.CompletedProcess(arguments, process.returncode, output)
        _end_group(process)
    raise Cancelled


def _end_group(process: subprocess.Popen[str]) -> None:
    for number in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, number)
            process.communicate(timeout=GRACE_SECONDS)
