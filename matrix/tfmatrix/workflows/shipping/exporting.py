"""Writing the file."""

import contextlib
import tarfile
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from tfmatrix.backends import borrowed_cuda
from tfmatrix.backends.containers import base_image
from tfmatrix.backends.containers.backend import ImageBackend
from tfmatrix.engine.environments import Environments
from tfmatrix.model.shipment import Shipment, ShippedEnvironment
from tfmatrix.runtime import room, usage
from tfmatrix.runtime.stop import Stop
from tfmatrix.store import formats
from tfmatrix.util import units
from tfmatrix.util.errors import UserError
from tfmatrix.util.files import write_json
from tfmatrix.workflows.shipping import INDEX, MANIFEST

Members = dict[str, Path]
"""Each file to pack, by its name in the tar."""


def check_target(target: Path) -> None:
    """This comes before the environments are built, which may take an hour."""
    if target.is_dir() or not target.parent.is_dir():
        raise UserError(f"Cannot write the file {target}.", "Give --export a file's name, in a folder that exists.")
    if target.exists() and not _is_a_shipment(target):
        raise UserError(f"--export would overwrite {target}, which it did not write.", "Name another file.")


def _is_a_shipment(path: Path) -> bool:
    with contextlib.suppress(OSError, tarfile.TarError), tarfile.open(path, "r:") as tar:
        first = tar.next()
        return first is not None and first.name == MANIFEST
    return False


def export(environments: Environments, shipped: Sequence[ShippedEnvironment], target: Path) -> int:
    """Returns the file's size."""
    context = environments.context
    options = environments.options
    with contextlib.ExitStack() as stack, usage.holding(stack):
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=context.cache.scratch())))
        formats.SHIPMENT.write(
            scratch / MANIFEST, Shipment(tuple(shipped), options.base_image, options.system_packages)
        )
        members = {MANIFEST: scratch / MANIFEST}
        for name, files in environments.conda.downloads.index.listings().items():
            write_json(scratch / INDEX / f"{name}.json", files)
        members |= _below(scratch, INDEX)
        for each in shipped:
            members |= _what_it_is_made_from(environments, each, scratch)
        members |= _base(environments, scratch)

        total = sum(path.lstat().st_size for path in members.values())
        room.require([room.Need(target.parent, total, "Free some space, or export to another disk.")], target.name)
        text = f"Exporting {units.plural(len(shipped), 'environment')} to {target}: {units.size(total)}"
        with context.events.activity(text, total) as update:
            _write(members, target, context.stop, update)
    return target.stat().st_size


def _what_it_is_made_from(environments: Environments, shipped: ShippedEnvironment, scratch: Path) -> Members:
    """An environment that was built long ago may have outlived its downloads."""
    lock = shipped.lock
    cache = environments.context.cache.root
    environments.fetch_all_of(lock)
    members: Members = {}
    for archive in lock.archives:
        members |= _below(cache, f"files/{archive.sha256}")
    if lock.cuda_from:
        prefix = borrowed_cuda.borrow(environments.context, lock, borrowed_cuda.open_any_images)
        members |= _below(cache, f"prefixes/{prefix.name}")
        borrowed_cuda.note_stand_in(scratch, lock, prefix)
        members |= _below(scratch, borrowed_cuda.STAND_INS)
    return members


def _base(environments: Environments, scratch: Path) -> Members:
    backend = environments.backends.default
    if not isinstance(backend, ImageBackend):
        environments.context.events.notice("The local backend has no base image to export, so none will come with it.")
        return {}
    item = base_image.brought_item(environments.options)
    base = backend.base()
    backend.build_missing(base.links())
    with environments.context.events.activity("Reading the base image"):
        base_image.save_as_brought(backend.images, base.top, scratch / item)
    return _below(scratch, item)


def _below(root: Path, folder: str) -> Members:
    paths = sorted(path for path in (root / folder).rglob("*") if path.is_symlink() or path.is_file())
    return {path.relative_to(root).as_posix(): path for path in paths}


def _write(members: Members, target: Path, stop: Stop, report: Callable[[int], None]) -> None:
    partial = target.with_name(f"{target.name}.partial")
    try:
        with tarfile.open(partial, "w") as tar:
            for name, path in members.items():
                stop.check()
                tar.add(path, name, filter=_without_owner)
                report(tar.offset)
        partial.replace(target)
    except OSError as error:
        raise UserError(f"Cannot write {target}: {error.strerror}.", "Export to another place.") from None
    finally:
        partial.unlink(missing_ok=True)


def _without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member
