"""What every stage shares: the cache, the stream of events, and the request to stop."""

import contextlib
import os
import signal
import subprocess
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import filelock
import platformdirs

from tfmatrix import scratch, usage
from tfmatrix.errors import Cancelled, UserError
from tfmatrix.model.events import Activity, Event, Notice

TETHER = 'exec 3<&0 </dev/null; (read -r _ <&3; kill -9 0) >/dev/null 2>&1 & exec "$@" 3<&-'
"""Runs a command, and kills its process group when standard input closes, as it does even if the runner is killed."""


def default_cache() -> Path:
    return Path(os.environ.get("TFMATRIX_CACHE") or platformdirs.user_cache_dir("tfmatrix")).expanduser().resolve()


@dataclass
class Context:
    cache: Path = field(default_factory=default_cache)
    emit: Callable[[Event], None] = lambda event: None
    stop: threading.Event = field(default_factory=threading.Event)
    _said: set[str] = field(default_factory=set)

    def folder(self, *parts: str) -> Path:
        path = self.cache.joinpath(*parts)
        try:
            path.mkdir(parents=True, exist_ok=True)
        except (PermissionError, NotADirectoryError, FileExistsError) as error:
            problem = f"Cannot make the cache folder {path}: {error.strerror}."
            raise UserError(problem, "Set TFMATRIX_CACHE to a folder that you can write.") from None
        return path

    def scratch(self) -> Path:
        """This process's own temporary folder, on the cache's disk."""
        return scratch.own_folder(self.folder("scratch"))

    def use(self, item: str, label: str = "", needs: Iterable[str] = ()) -> Path:
        """Keep an item of the cache from being removed, and return where it is or will be."""
        self.folder("used")
        usage.use(self.cache, item, label, needs)
        return self.cache / item

    def notice(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self.emit(Notice(text))

    def check(self) -> None:
        if self.stop.is_set():
            raise Cancelled

    def sleep(self, seconds: float) -> None:
        self.stop.wait(seconds)
        self.check()

    @contextlib.contextmanager
    def activity(self, text: str, total: int = 0, announce: bool = True) -> Iterator[Callable[..., None]]:
        """Show work in progress. The function that it yields takes `done` and `detail`."""
        key = id(marker := object())

        def update(done: int = 0, detail: str = "") -> None:
            self.emit(Activity(key, text, detail, done, total, announce))

        update()
        try:
            yield update
        finally:
            self.emit(Activity(key, text, ended=True))
            del marker

    @contextlib.contextmanager
    def exclusive(self, name: str) -> Iterator[None]:
        """Hold `name` against every other thread and run that uses this cache."""
        lock = filelock.FileLock(self.folder("mutex") / name)
        while True:
            self.check()
            with contextlib.suppress(filelock.Timeout):
                lock.acquire(timeout=0.2)
                break
        try:
            yield
        finally:
            lock.release()

    def command(
        self, arguments: Sequence[str | Path], env: Mapping[str, str] | None = None, cwd: Path | None = None
    ) -> subprocess.CompletedProcess[str]:
        """Run a tool to its end, with its output merged. An interruption ends it and all that it started."""
        self.check()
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
            while not self.stop.is_set():
                with contextlib.suppress(subprocess.TimeoutExpired):
                    output, _ = process.communicate(timeout=0.2)
                    return subprocess.CompletedProcess(arguments, process.returncode, output)
            for number in (signal.SIGTERM, signal.SIGKILL):
                with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
                    os.killpg(process.pid, number)
                    process.communicate(timeout=3)
        raise Cancelled
