"""The three things that every stage of one command shares."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

import filelock

from tfmatrix.model.events import Event
from tfmatrix.runtime.cache_folder import CacheFolder, default_cache
from tfmatrix.runtime.event_stream import EventStream
from tfmatrix.runtime.stop import POLL_SECONDS, Stop


class Context:
    def __init__(self, cache: Path | None = None, emit: Callable[[Event], None] = lambda event: None) -> None:
        if cache is None:
            cache = default_cache()
        self.cache = CacheFolder(cache)
        self.events = EventStream(emit)
        self.stop = Stop()

    @contextlib.contextmanager
    def exclusive(self, name: str) -> Iterator[None]:
        """Hold `name` against every other thread and run that uses this cache. A request to stop ends the wait."""
        lock = filelock.FileLock(self.cache.folder("mutex") / name)
        self._acquire(lock)
        try:
            yield
        finally:
            lock.release()

    def _acquire(self, lock: filelock.BaseFileLock) -> None:
        while True:
            self.stop.check()
            with contextlib.suppress(filelock.Timeout):
                lock.acquire(timeout=POLL_SECONDS)
                return
