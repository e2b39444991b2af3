"""How the stages tell whoever is watching what they are doing."""

import contextlib
import itertools
from collections.abc import Callable, Iterator

from tfmatrix.model.events import Activity, Event, Notice

_activity_keys = itertools.count(1)


class EventStream:
    def __init__(self, emit: Callable[[Event], None]) -> None:
        self.emit = emit
        self._said: set[str] = set()

    def notice(self, text: str) -> None:
        """Say something, unless it has been said already."""
        if text not in self._said:
            self._said.add(text)
            self.emit(Notice(text))

    @contextlib.contextmanager
    def activity(self, text: str, total: int = 0, announce: bool = True) -> Iterator[Callable[..., None]]:
        """Show work in progress. The function that it yields takes `done` and `detail`."""
        key = next(_activity_keys)

        def update(done: int = 0, detail: str = "") -> None:
            self.emit(Activity(key, text, detail, done, total, announce))

        update()
        try:
            yield update
        finally:
            self.emit(Activity(key, text, ended=True))
