"""`gc`."""

import datetime
from collections.abc import Sequence

from tfmatrix.cache.eviction import Cache, to_remove
from tfmatrix.cache.inventory import Item, size_of
from tfmatrix.cli.console import attended, print_json
from tfmatrix.report.text import one_line
from tfmatrix.runtime import scratch, usage
from tfmatrix.util import units
from tfmatrix.util.errors import Exit, UserError
from tfmatrix.workflows.request import at_flag

KINDS = {
    "environments": "environment",
    "images": "image",
    "prefixes": "Python or CUDA",
    "setups": "set-up",
    "files": "download",
    "unpacked": "unpacked wheel",
}
LISTED = ("environment", "image", "Python or CUDA", "set-up")
NEVER_REMOVED = {"keras": "Keras' downloads", "ptx": "kernels compiled from PTX"}


def gc(limit: str | None, everything: bool, dry_run: bool, as_json: bool) -> Exit:
    if limit and everything:
        raise UserError("--all and --limit contradict each other.", "Give one of them.")
    with at_flag("--limit"):
        room = 0 if everything else units.parse_size(limit, needs_unit=True) if limit else None
    with attended() as context:
        cache = Cache(context, room)
        left = list(scratch.abandoned(context.cache.folder("scratch")))
        leftovers = size_of(left)
        with context.exclusive("trimming"), context.events.activity("Measuring the cache", announce=False):
            items = sorted(cache.items(measure_again=True), key=lambda item: -item.last_used)
            going = to_remove(items, -1 if everything else cache.limit)
            if not dry_run:
                for folder in left:
                    scratch.remove(folder)
                going = cache.remove(going)
    gone = {item.name for item in going}
    total, freed = sum(item.bytes for item in items) + leftovers, sum(item.bytes for item in going) + leftovers
    if as_json:
        rows = [
            {"name": item.name, "kind": _kind(item), "label": item.label, "bytes": item.bytes}
            | {"last_used": _time(item).isoformat(), "in_use": item.in_use, "removed": item.name in gone}
            for item in items
        ]
        totals = {"limit": cache.limit, "bytes": total, "freed": freed, "dry_run": dry_run}
        print_json({"format": 1, "cache": str(context.cache.root), **totals, "items": rows})
        return Exit.OK
    _table(items, gone, "would go" if dry_run else "removed")
    for name, what in NEVER_REMOVED.items():
        if size := size_of([context.cache.root / name]):
            print(f"Not counted, and never removed: {units.size(size)} of {what}, in {context.cache.root / name}.")
    print(
        f"{'Would free' if dry_run else 'Freed'} {units.size(freed)} of {units.size(total)}, leaving"
        f" {units.size(total - freed)} in {context.cache.root} and its images."
        + ("" if everything else f" The limit is {units.size(cache.limit)}.")
    )
    return Exit.OK


def _kind(item: Item) -> str:
    return KINDS.get(item.name.partition("/")[0], "list")


def _time(item: Item) -> datetime.datetime:
    return datetime.datetime.fromtimestamp(int(item.last_used)).astimezone()


def _table(items: Sequence[Item], gone: set[str], verb: str) -> None:
    groups: dict[tuple[str, str, str], list[Item]] = {}
    for item in items:
        fate = verb if item.name in gone else "in use" if item.in_use else ""
        groups.setdefault((_kind(item), item.name if _kind(item) in LISTED else "", fate), []).append(item)
    for (kind, name, fate), group in groups.items():
        image = f" ({name.removeprefix(usage.IMAGES)})" if kind == "image" else ""
        what = f"{kind}: {group[0].label}{image}" if name else units.plural(len(group), kind)
        size = units.size(sum(item.bytes for item in group))
        print(f"{fate:<9}{size:>8}  {_time(group[0]):%Y-%m-%d %H:%M}  {one_line(what)}")
