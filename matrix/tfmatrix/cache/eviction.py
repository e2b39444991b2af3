"""Keeping the cache under its limit."""

import contextlib
import os
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from tfmatrix.backends import table
from tfmatrix.backends.base import ImageStore, Unavailable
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
    written = os.environ.get(LIMIT_VARIABLE) or DEFAULT_LIMIT
    try:
        return units.parse_size(written, needs_unit=True)
    except UserError as error:
        raise error.at(LIMIT_VARIABLE) from None


def to_remove(items: Sequence[Item], room: int) -> list[Item]:
    """The items used longest ago, until the rest fit in `room`. One that is in use, or needed by another, stays."""
    staying = sorted(items, key=lambda item: item.last_used)
    needed_by: Counter[str] = Counter()
    for item in items:
        needed_by.update(item.needs)
    total = sum(item.bytes for item in items)
    going = []
    while total > room:
        oldest = _first_removable(staying, needed_by)
        if oldest is None:
            break
        staying.remove(oldest)
        going.append(oldest)
        needed_by.subtract(oldest.needs)
        total -= oldest.bytes
    return going


def _first_removable(items: list[Item], needed_by: Counter[str]) -> Item | None:
    for item in items:
        if not item.in_use and needed_by[item.name] == 0:
            return item
    return None


class Cache:
    def __init__(self, context: Context, limit: int | None = None) -> None:
        if limit is None:
            limit = cache_limit()
        self.context = context
        self.limit = limit
        self._root = context.cache.root
        self._stores: dict[str, ImageStore] = {}
        """Those that have been opened, by the prefix of their images' items."""
        self._promised = 0
        """The bytes that this run's unfinished builds will take."""
        self._guard = threading.Lock()

    def items(self, measure_again: bool = False) -> list[Item]:
        items = inventory.folders(self._root, measure_again)
        for backend in table.with_images():
            items += self._images_of(backend)
        return items

    def _images_of(self, backend: str) -> list[Item]:
        """A backend is imported, and its engine asked, only if this cache has used one of its images."""
        prefix = table.BACKENDS[backend].image_prefix
        if not usage.recorded(self._root, prefix):
            return []
        try:
            if prefix not in self._stores:
                self._stores[prefix] = table.load(backend).open_images(self.context)
            return inventory.images(self._root, self._stores[prefix], prefix)
        except (Unavailable, CellError) as error:
            self.context.events.notice(f"{error} Its images are left out of the cache's size.")
            return []

    def remove(self, items: Sequence[Item]) -> list[Item]:
        """Returns those that went. One that something has used since it was listed stays, with what it needs."""
        removed = []
        still_needed: set[str] = set()
        for item in items:
            self.context.stop.check()
            if item.name not in still_needed and self._remove(item):
                removed.append(item)
            else:
                still_needed.update(item.needs)
        return removed

    def _remove(self, item: Item) -> bool:
        with contextlib.ExitStack() as after_unlocking, usage.if_unused(self._root, item.name) as unused:
            if not unused:
                return False
            if inventory.last_use(self._root, item.name, item.paths) != item.last_used:
                return False
            try:
                if usage.is_image(item.name):
                    return self._remove_image(item)
                for path in item.paths:
                    after_unlocking.callback(remove_tree, self._move_away(path))
            except OSError:
                return False
        return True

    def _remove_image(self, item: Item) -> bool:
        for prefix, store in self._stores.items():
            if item.name.startswith(prefix) and store.remove(item.name.removeprefix(prefix)):
                usage.record_of(self._root, item.name).unlink()
                return True
        return False

    def _move_away(self, folder: Path) -> Path:
        """A folder is moved whole before it is emptied, so that a kill leaves nothing that looks ready."""
        elsewhere = tempfile.mkdtemp(dir=self.context.cache.scratch())
        return folder.replace(elsewhere)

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
            room = self.limit - self._promised
            going = to_remove(self.items(), room)
            removed = self.remove(going)
        if any(_is_environment(item) for item in removed):
            self.context.events.notice(
                f"Removing the environments used longest ago, to keep the cache under {units.size(self.limit)}."
                f" {LIMIT_VARIABLE} changes that."
            )


def _is_environment(item: Item) -> bool:
    return item.name.startswith(inventory.ENVIRONMENTS) or usage.is_image(item.name)
