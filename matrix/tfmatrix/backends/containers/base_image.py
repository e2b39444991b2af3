"""The image that everything is built on: brought by `build --import`, pulled, or else made with debootstrap."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.backends import debootstrap
from tfmatrix.backends.containers.chain import Base
from tfmatrix.backends.containers.engine import ImageEngine, Root
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.matrix import Options
from tfmatrix.runtime.context import Context
from tfmatrix.sources.downloads import Downloads
from tfmatrix.util.files import digest, read_cached, write_json

DEFAULT = f"debian:{debootstrap.SUITE}-slim"
REPOSITORY = "tfmatrix-base"
BOOTSTRAPPED = f"{REPOSITORY}:{digest(debootstrap.ARGUMENTS, length=12)}"
BROUGHT_TAR = "root.tar"
BROUGHT_FACTS = "root.json"


@dataclass(frozen=True)
class Brought:
    """What is known of a base that came from another host. It has its system packages already."""

    id: str
    """That of the image that it was taken from."""
    variables: dict[str, str]


def brought_item(options: Options) -> str:
    """The cache's name for the folder that holds such a base."""
    return f"prefixes/{digest('base image', options.base_image, options.system_packages)}"


def save_as_brought(images: ImageEngine, name: str, folder: Path) -> None:
    """Write the folder that `brought_item` names on the other host."""
    write_json(folder / BROUGHT_FACTS, Brought(images.fetch(name), images.variables(name)))
    with images.exported(name) as chunks, (folder / BROUGHT_TAR).open("wb") as tar:
        tar.writelines(chunks)


def base_image(images: ImageEngine, downloads: Downloads, options: Options) -> Base:
    """Make sure that the engine has a base image."""
    context = downloads.context
    with context.exclusive("base-image"):
        brought = _brought_image(images, context, options)
        if brought:
            return Base(brought, images.image_id(brought))
        name = options.base_image or _default_image(images, downloads)
        return Base(name, images.fetch(name), options.system_packages)


def _brought_image(images: ImageEngine, context: Context, options: Options) -> str | None:
    item = brought_item(options)
    brought = read_cached(context.cache.root / item / BROUGHT_FACTS, Brought)
    if brought is None:
        return None
    folder = context.cache.use(item)
    name = f"{REPOSITORY}:{digest(brought, length=12)}"
    if not images.image_id(name):
        with context.events.activity("Taking in the imported base image"):
            images.import_root(Root(folder / BROUGHT_TAR, brought.variables), name)
    return name


def _default_image(images: ImageEngine, downloads: Downloads) -> str:
    if images.image_id(BOOTSTRAPPED):
        return BOOTSTRAPPED
    try:
        images.fetch(DEFAULT)
    except CellError:
        _bootstrap(images, downloads)
        return BOOTSTRAPPED
    return DEFAULT


def _bootstrap(images: ImageEngine, downloads: Downloads) -> None:
    context = downloads.context
    with (
        context.events.activity("No registry answers, so making a Debian base image with debootstrap"),
        tempfile.TemporaryDirectory(dir=context.cache.scratch(), ignore_cleanup_errors=True) as scratch,
    ):
        tar = debootstrap.make_root_tar(downloads, Path(scratch))
        images.import_root(Root(tar), BOOTSTRAPPED)
