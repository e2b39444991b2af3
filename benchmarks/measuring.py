"""Timing one shell command at a time, with the most that it took of the host. Each figure is saved as it comes."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from tfmatrix.runtime.headroom import threads_on_the_host
from tfmatrix.util.files import to_json, write_atomic

SAMPLING_SECONDS = 0.1


@dataclass(frozen=True)
class Figure:
    """The amounts are the host's peak, less what it had in use before. So they include an engine's daemon."""

    seconds: float
    processor_seconds: float
    memory: int
    disk: int
    files: int
    threads: int


class Stopwatch:
    def __init__(self, folder: Path, saved_in: Path) -> None:
        self.folder = folder
        self.figures: dict[str, Figure] = {}
        self._saved_in = saved_in
        self._variables = os.environ | {"UV_SYSTEM_CERTS": "1", "TFMATRIX_CACHE_LIMIT": "100G"}
        self._variables["PATH"] = f"{Path(sys.executable).parent}:{self._variables['PATH']}"
        for name in ("VIRTUAL_ENV", "PYTHONDONTWRITEBYTECODE"):
            self._variables.pop(name, None)

    def shell(self, command: str) -> str:
        """Run a command that is not timed."""
        output, _ = self._run(command)
        return output

    def time(self, name: str, command: str) -> str:
        """The quickest time under one name counts, since other work on the host only ever adds time."""
        os.sync()
        output, figure = self._run(command)
        print(f"{name}: {figure.seconds:.1f} s", file=sys.stderr, flush=True)
        if name not in self.figures or figure.seconds < self.figures[name].seconds:
            self.figures[name] = figure
        write_atomic(self._saved_in, to_json(self.figures), durable=True)
        return output

    def _run(self, command: str) -> tuple[str, Figure]:
        before = peak = self._in_use()
        busy_before = _busy_seconds()
        began = time.perf_counter()
        with tempfile.TemporaryFile("w+") as log:
            shell = ["bash", "-c", command]
            process = subprocess.Popen(shell, cwd=self.folder, env=self._variables, stdout=log, stderr=log)
            while not _has_ended(process):
                peak = list(map(max, peak, self._in_use()))
            seconds = time.perf_counter() - began
            log.seek(0)
            output = log.read()
        if process.returncode:
            sys.exit(f"{command}\n{output[-3000:]}")
        taken = [most - least for most, least in zip(peak, before, strict=True)]
        return output, Figure(seconds, _busy_seconds() - busy_before, *taken)

    def _in_use(self) -> list[int]:
        memory = psutil.virtual_memory()
        open_files = int(Path("/proc/sys/fs/file-nr").read_text().split()[0])
        return [memory.total - memory.available, shutil.disk_usage(self.folder).used, open_files, threads_on_the_host()]


def _has_ended(process: subprocess.Popen[bytes]) -> bool:
    time.sleep(SAMPLING_SECONDS)
    return process.poll() is not None


def _busy_seconds() -> float:
    times = psutil.cpu_times()
    return times.user + times.nice + times.system
