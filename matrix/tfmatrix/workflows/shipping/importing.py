"""Reading the file into the cache. Nothing enters the cache until all of it has been read and checked."""

import re
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path

from tfmatrix.backends.borrowed_cuda import STAND_INS
from tfmatrix.model.shipment import Shipment
from tfmatrix.resolve.locker import Locker
from tfmatrix.runtime import room
from tfmatrix.runtime.context import Context
from tfmatrix.sources.conda import Conda
from tfmatrix.sources.downloads import Downloads
from tfmatrix.sources.index import Index
from tfmatrix.sources.pages import File
from tfmatrix.store import formats
from tfmatrix.util import units
from tfmatrix.util.errors import UserError
from tfmatrix.util.files import extract_file, read_cached, remove_tree, sha256_of
from tfmatrix.workflows.shipping import INDEX, MANIFEST

MEMBER = re.compile(r"shipment\.json|index/[\w.-]+\.json|borrowed/\w+|(files/[0-9a-f]{64}|prefixes/[0-9a-f]{16})/.+")
COPY_AGAIN = "Copy it again from the host that exported it."


def take_in(index: Index, source: Path) -> Shipment:
    """Its files stay in the cache for as long as the caller is `holding`."""
    context = index.context
    with tempfile.TemporaryDirectory(dir=context.cache.scratch()) as scratch:
        folder = Path(scratch)
        _unpack(context, source, folder)
        shipment = _read_manifest(source, folder)
        with context.events.activity(f"Checking {source}"):
            _check_files(context, shipment, source, folder)
        _move_into_the_cache(context, folder)
        for page in (folder / INDEX).glob("*.json"):
            index.adopt(page.stem, read_cached(page, list[File]) or [])
    locker = Locker(Conda(Downloads(index)))
    for environment in shipment.environments:
        locker.adopt(environment.spec, environment.lock)
    return shipment


def _unpack(context: Context, source: Path, folder: Path) -> None:
    try:
        total = source.stat().st_size
        fix = "Free some space there, or set TFMATRIX_CACHE to a folder on a larger disk."
        room.require([room.Need(folder, total, fix)], source.name)
        with (
            tarfile.open(source) as tar,
            context.events.activity(f"Importing {source}: {units.size(total)}", total) as update,
        ):
            _extract(context, tar, source, folder, update)
    except (tarfile.TarError, EOFError) as error:
        reason = str(error).partition("\n")[0].rstrip(":")
        raise UserError(f"{source} is cut short, or is no file of --export ({reason}).", COPY_AGAIN) from None
    except OSError as error:
        raise UserError(f"Cannot import {source}: {error.strerror}.", "Check the path, and the cache's disk.") from None


def _extract(context: Context, tar: tarfile.TarFile, source: Path, folder: Path, update: Callable[[int], None]) -> None:
    for member in tar:
        context.stop.check()
        if not MEMBER.fullmatch(member.name) or ".." in member.name.split("/"):
            raise _not_a_shipment(source)
        is_a_librarys_other_name = member.issym() and re.fullmatch(r"lib[\w.-]+", member.linkname)
        if is_a_librarys_other_name:
            link = folder / member.name
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(member.linkname)
        elif member.isfile():
            extract_file(tar, member, folder)
        else:
            raise _not_a_shipment(source)
        update(member.offset_data + member.size)


def _not_a_shipment(source: Path) -> UserError:
    return UserError(f"{source} is no file of --export.", "Make one with `tfmatrix build TARGET --export FILE`.")


def _read_manifest(source: Path, folder: Path) -> Shipment:
    if not (folder / MANIFEST).is_file():
        raise _not_a_shipment(source)
    try:
        return formats.SHIPMENT.read(folder / MANIFEST)
    except UserError as error:
        raise UserError(error.problem.replace(str(folder / MANIFEST), str(source)), error.fix) from None


def _check_files(context: Context, shipment: Shipment, source: Path, folder: Path) -> None:
    archives = {archive for environment in shipment.environments for archive in environment.lock.archives}
    for archive in archives:
        context.stop.check()
        path = folder / "files" / archive.sha256 / archive.filename
        if not path.is_file() or sha256_of(path) != archive.sha256:
            raise UserError(f"In {source}, {archive.filename} is missing or does not have its hash.", COPY_AGAIN)


def _move_into_the_cache(context: Context, folder: Path) -> None:
    """Each item is replaced whole, under the lock that whoever makes one takes."""
    for kind, mutex in ("files", "file"), ("prefixes", "prefix"):
        for item in (folder / kind).glob("*/"):
            place = context.cache.use(f"{kind}/{item.name}", "an imported file")
            with context.exclusive(f"{mutex}-{item.name}"):
                remove_tree(place)
                item.rename(context.cache.folder(kind) / item.name)
    for stand_in in (folder / STAND_INS).glob("*"):
        stand_in.replace(context.cache.folder(STAND_INS) / stand_in.name)
