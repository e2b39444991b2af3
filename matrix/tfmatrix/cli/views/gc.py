"""What the cache holds, and what was removed from it."""

import datetime
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from tfmatrix.cache.inventory import Item
from tfmatrix.cli.console import print_json
from tfmatrix.report.text import one_line
from tfmatrix.runtime import usage
from tfmatrix.util import units
from tfmatrix.workflows.gc import Cleanup, kept_folders

KINDS = {
    "environments": "environment",
    "prefixes": "Python or CUDA",
    "setups": "set-up",
    "files": "download",
    "unpacked": "unpacked wheel",
}
"""What the items in each folder of the cache are called. Those in any other folder are lists."""
LISTED_SINGLY = ("environment", "image", "Python or CUDA", "set-up")


@dataclass(frozen=True)
class _Line:
    """What the items on one line of the table have in common."""

    kind: str
    fate: str
    name: str = ""
    """Only an item that has a line to itself is named."""


def show_cleanup(cleanup: Cleanup, as_json: bool, mention_limit: bool) -> None:
    if as_json:
        print_json(_document(cleanup))
        return
    _show_table(cleanup)
    for kept in kept_folders(cleanup.cache_folder):
        print(f"Not counted, and never removed: {units.size(kept.bytes)} of {kept.description}, in {kept.path}.")
    summary = _summary(cleanup)
    if mention_limit:
        summary += f" The limit is {units.size(cleanup.limit)}."
    print(summary)


def _document(cleanup: Cleanup) -> dict[str, object]:
    return {
        "format": 1,
        "cache": str(cleanup.cache_folder),
        "limit": cleanup.limit,
        "bytes": cleanup.total_bytes,
        "freed": cleanup.freed_bytes,
        "dry_run": cleanup.dry_run,
        "items": [_item_document(item, cleanup) for item in cleanup.items],
    }


def _item_document(item: Item, cleanup: Cleanup) -> dict[str, object]:
    return {
        "name": item.name,
        "kind": _kind(item),
        "label": item.label,
        "bytes": item.bytes,
        "last_used": _last_used(item).isoformat(),
        "in_use": item.in_use,
        "removed": item.name in cleanup.removed,
    }


def _show_table(cleanup: Cleanup) -> None:
    lines: dict[_Line, list[Item]] = defaultdict(list)
    for item in cleanup.items:
        lines[_line_of(item, cleanup)].append(item)
    for line, items in lines.items():
        size = units.size(sum(item.bytes for item in items))
        last_used = _last_used(items[0])
        description = one_line(_describe(line, items))
        print(f"{line.fate:<9}{size:>8}  {last_used:%Y-%m-%d %H:%M}  {description}")


def _line_of(item: Item, cleanup: Cleanup) -> _Line:
    kind = _kind(item)
    fate = _fate(item, cleanup)
    if kind in LISTED_SINGLY:
        return _Line(kind, fate, item.name)
    return _Line(kind, fate)


def _fate(item: Item, cleanup: Cleanup) -> str:
    is_removed = item.name in cleanup.removed
    if is_removed and cleanup.dry_run:
        return "would go"
    if is_removed:
        return "removed"
    if item.in_use:
        return "in use"
    return ""


def _describe(line: _Line, items: Sequence[Item]) -> str:
    if not line.name:
        return units.plural(len(items), line.kind)
    description = f"{line.kind}: {items[0].label}"
    if line.kind == "image":
        _engine, _, image = line.name.partition("/")
        description += f" ({image})"
    return description


def _summary(cleanup: Cleanup) -> str:
    verb = "Freed"
    if cleanup.dry_run:
        verb = "Would free"
    freed = units.size(cleanup.freed_bytes)
    total = units.size(cleanup.total_bytes)
    left = units.size(cleanup.total_bytes - cleanup.freed_bytes)
    return f"{verb} {freed} of {total}, leaving {left} in {cleanup.cache_folder} and its images."


def _kind(item: Item) -> str:
    if usage.is_image(item.name):
        return "image"
    folder = item.name.partition("/")[0]
    return KINDS.get(folder, "list")


def _last_used(item: Item) -> datetime.datetime:
    return datetime.datetime.fromtimestamp(int(item.last_used)).astimezone()
