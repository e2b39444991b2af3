"""Keeping the cache under its limit."""

import contextlib
import os
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from tfmatrix.backends.docker.engine import FAILURES, Engine, NoEngine
from tfmatrix.cache import inventory
from tfmatrix.cache.inventory import Item
from tfmatrix.model.cell_error import CellError
from tfmatrix.runtime import usage
from tfmatrix.runtime.context import Context
from tfmatrix.util import units
from tfmatrix.util.errors import UserError
from tfmatrix.util.files import remove_tree

LIMIT_VARIABLE = "TFMATRIX_CACHE_LIMIT"
DEFAULT_LIMIT = "12G"


def cache_limit() -> int:
    try:
        return units.parse_size(os.environ.get(LIMIT_VARIABLE) or DEFAULT_LIMIT, needs_unit=True)
    except UserError as error:
        raise error.at(LIMIT_VARIABLE) from None


def to_remove(items: Sequence[Item], room: int) -> list[Item]:
    """The items used longest ago, until the rest fit in `room`. One that is in use, or needed by another, stays."""
    left = sorted(items, key=lambda item: item.last_used)
    needed = Counter(name for item in items for name in item.needs)
    total, chosen = sum(item.bytes for item in items), []
    while total > room and (item := next((i for i in left if not (i.in_use or needed[i.name])), None)):
        left.remove(item)
        chosen.append(item)
        needed.subtract(item.needs)
        total -= item.bytes
    return chosen


class Cache:
    def __init__(self, context: Context, limit: int | None = None) -> None:
        self.context = context
        self.limit = cache_limit() if limit is None else limit
        self._engine: Engine | None = None
        self._promised = 0
        self._guard = threading.Lock()

    def items(self, measure_again: bool = False) -> list[Item]:
        cache = self.context.cache.root
        found = inventory.folders(cache, measure_again)
        if inventory.image_names(cache):
            try:
                self._engine = self._engine or Engine(self.context)
                found += inventory.images(cache, self._engine)
            except (NoEngine, CellError) as error:
                self.context.events.notice(f"{error} Its images are left out of the cache's size.")
        return found

    def remove(self, items: Sequence[Item]) -> list[Item]:
        """Those that went. One that something has used since it was listed stays, with what it needs."""
        removed, staying = [], set[str]()
        for item in items:
            self.context.stop.check()
            if item.name not in staying and self._remove(item):
                removed.append(item)
            else:
                staying.update(item.needs)
        return removed

    def _remove(self, item: Item) -> bool:
        cache = self.context.cache.root
        with contextlib.ExitStack() as afterwards, usage.if_unused(cache, item.name) as unused:
            if not unused or inventory.last_use(cache, item.name, item.paths) != item.last_used:
                return False
            try:
                if self._engine and item.name.startswith(usage.IMAGES):
                    self._engine.api.remove_image(item.name.removeprefix(usage.IMAGES))  # refused under a container
                    usage.record_of(cache, item.name).unlink()
                for path in item.paths:  # moved away whole, so that a kill leaves nothing that looks ready
                    afterwards.callback(
                        remove_tree, path.replace(Path(tempfile.mkdtemp(dir=self.context.cache.scratch())))
                    )
            except (*FAILURES, OSError):
                return False
        return True

    @contextlib.contextmanager
    def room_for(self, size: int) -> Iterator[None]:
        """Make room for a build of about `size` bytes, beside this run's other builds."""
        with self._guard:
            self._promised += size
        try:
            self.trim()
            yield
        finally:
            with self._guard:
                self._promised -= size

    def trim(self) -> None:
        with self.context.exclusive("trimming"):
            removed = self.remove(to_remove(self.items(), self.limit - self._promised))
        if any(item.name.startswith(("environments/", usage.IMAGES)) for item in removed):
            self.context.events.notice(
                f"Removing the environments used longest ago, to keep the cache under {units.size(self.limit)}."
                f" {LIMIT_VARIABLE} changes that."
            )
