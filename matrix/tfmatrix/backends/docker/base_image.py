"""The image that everything is built on: pulled if a registry answers, and otherwise made with debootstrap."""

import os
import tempfile
from pathlib import Path

from tfmatrix.backends import debootstrap
from tfmatrix.backends.docker.engine import Engine
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.sources.downloads import Downloads
from tfmatrix.util.files import digest

DEFAULT = f"debian:{debootstrap.SUITE}-slim"
BOOTSTRAPPED = f"tfmatrix-base:{digest(debootstrap.ARGUMENTS, length=12)}"


def base_image(engine: Engine, downloads: Downloads, named: str | None) -> str:
    """Make sure that the engine has a base image, and return its name."""
    with engine.context.exclusive("base-image"):
        if not named:
            return _default_image(engine, downloads)
        if not engine.image_id(named):
            engine.pull(named)
        return named


def _default_image(engine: Engine, downloads: Downloads) -> str:
    for name in (BOOTSTRAPPED, DEFAULT):
        if engine.image_id(name):
            return name
    try:
        engine.pull(DEFAULT)
    except CellError as error:
        if os.geteuid() != 0:
            raise CellError(Kind.BUILD, f"{error.message}. Making a base image with debootstrap needs root.") from None
        _bootstrap(engine, downloads)
        return BOOTSTRAPPED
    return DEFAULT


def _bootstrap(engine: Engine, downloads: Downloads) -> None:
    context = engine.context
    repository, _, tag = BOOTSTRAPPED.partition(":")
    with (
        context.events.activity("No registry answers, so making a Debian base image with debootstrap"),
        tempfile.TemporaryDirectory(dir=context.cache.scratch(), ignore_cleanup_errors=True) as scratch,
    ):
        tar = debootstrap.make_root_tar(downloads, Path(scratch))
        with engine.calling("import the base image"):
            engine.api.import_image_from_file(str(tar), repository, tag, ["LABEL tfmatrix=base"])
