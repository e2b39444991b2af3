"""Adding a folder to an image as one layer, in the form of `docker save`. The engine then unpacks it only once."""

import hashlib
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tfmatrix.backends.containers import packing
from tfmatrix.backends.containers.recipe import Recipe
from tfmatrix.backends.docker.engine import Engine
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.runtime.stop import Stop
from tfmatrix.util.files import to_compact_json

LAYER = "layer.tar"
CONFIGURATION = "configuration.json"
END_OF_ARCHIVE = bytes(2 * tarfile.BLOCKSIZE)


def can_load_one_layer(engine: Engine) -> bool:
    """Docker's own store looks for no layer that it has. containerd's store, and Podman, want them all in the file."""
    status = dict(engine.info.get("DriverStatus") or ())
    uses_containerd = status.get("driver-type", "").startswith("io.containerd")
    return not uses_containerd and not engine.is_podman


def load(engine: Engine, recipe: Recipe, name: str, label: str) -> None:
    with engine.calling("build", Kind.BUILD):
        parent = engine.api.inspect_image(recipe.parent)
        archive = _archive(recipe, recipe.lay_out(), parent, name, engine.context.stop)
        for message in engine.streamed(lambda api: _send(api, archive)):
            if "error" in message:
                raise CellError(Kind.BUILD, f"The image of {label} does not build: {message['error']}")


def _send(api: Any, archive: Iterator[bytes]) -> Iterator[dict[str, Any]]:
    api.timeout = None  # It says nothing while it unpacks, and pings tell whether it is alive.
    yield from api.load_image(archive, quiet=True)


def _archive(recipe: Recipe, layer: Path, parent: dict[str, Any], name: str, stop: Stop) -> Iterator[bytes]:
    """The layer comes first, since the configuration needs its hash."""
    yield _header(LAYER, packing.size_of_tar(layer, stop))
    checksum = hashlib.sha256()
    for chunk in packing.tar_of(layer, stop):
        checksum.update(chunk)
        yield chunk
    yield _member(CONFIGURATION, packing.configuration(recipe, parent, f"sha256:{checksum.hexdigest()}"))

    layers_below = ["absent.tar" for _ in parent["RootFS"]["Layers"]]
    image = {"Config": CONFIGURATION, "RepoTags": [name], "Layers": [*layers_below, LAYER]}
    yield _member("manifest.json", to_compact_json([image]))
    yield END_OF_ARCHIVE


def _header(name: str, size: int) -> bytes:
    member = tarfile.TarInfo(name)
    member.size = size
    return member.tobuf()


def _member(name: str, content: bytes) -> bytes:
    padding = bytes(-len(content) % tarfile.BLOCKSIZE)
    return _header(name, len(content)) + content + padding
