"""Podman's images, in the user's own storage. `ImageEngine` says what each method does."""

import contextlib
import hashlib
import json
import os
import re
import secrets
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from tfmatrix.backends import table
from tfmatrix.backends.base import Unavailable
from tfmatrix.backends.containers import dockerfiles, packing
from tfmatrix.backends.containers.engine import Root, parse_variables
from tfmatrix.backends.containers.program import find_program, with_registry
from tfmatrix.backends.containers.recipe import Recipe, read_recipe
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.runtime.context import Context
from tfmatrix.util.files import chunks_of, digest, to_compact_json, write_json

QUIET = "--log-level=error"
OWN_REGISTRY = "localhost/"
"""Podman puts this before the name of an image that was made here."""
START_OF_JSON = re.compile(r"^[\[{]", re.MULTILINE)
NO_SUCH_IMAGE = re.compile(r"image not known|no such image", re.IGNORECASE)
OCI = "application/vnd.oci.image"


class PodmanImages:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.program = find_program(context, table.PODMAN, os.environ)
        try:
            self.info: dict[str, Any] = self._ask("describe itself", ["info", "--format=json"])
        except CellError as error:
            raise Unavailable(error.message, "Mend Podman's set-up on this host") from None
        if self.info["host"].get("serviceIsRemote"):
            raise Unavailable("This Podman runs its containers on another host.", "Unset CONTAINER_HOST")

    def _ask(self, purpose: str, arguments: list[str]) -> Any:
        """Its warnings come before its answer."""
        printed = self.program.call(purpose, [QUIET, *arguments])
        start = START_OF_JSON.search(printed)
        if start is None:
            raise CellError(Kind.HOST, f"Podman gives no JSON when asked to {purpose}.", printed)
        answer, _ = json.JSONDecoder().raw_decode(printed, start.start())
        return answer

    def _inspect(self, name: str) -> dict[str, Any]:
        facts: list[dict[str, Any]] = self._ask(f"look up {name}", ["image", "inspect", "--", name])
        return facts[0]

    def image_id(self, name: str) -> str | None:
        try:
            return str(self._inspect(name)["Id"])
        except CellError as error:
            if NO_SUCH_IMAGE.search(error.log):
                return None
            raise

    def variables(self, name: str) -> dict[str, str]:
        return parse_variables(self._inspect(name)["Config"].get("Env"))

    def sizes(self) -> dict[str, int]:
        sizes = {}
        for image in self._ask("list its images", ["images", "--format=json", "--filter=label=tfmatrix"]):
            for name in image.get("Names") or ():
                sizes[name.removeprefix(OWN_REGISTRY)] = image["Size"]
        return sizes

    def remove(self, name: str) -> bool:
        try:
            self.program.call(f"remove {name}", ["rmi", "--", name])
        except CellError:
            return False
        return True

    def fetch(self, name: str) -> str:
        if not self.image_id(name):
            with self._context.events.activity(f"Pulling {name}"):
                self.program.call(f"pull {name}", ["pull", "--quiet", "--", with_registry(name)], Kind.BUILD)
        return str(self._inspect(name)["Id"])

    @contextlib.contextmanager
    def exported(self, name: str) -> Iterator[Iterator[bytes]]:
        container = f"tfmatrix-{secrets.token_hex(6)}"
        with tempfile.TemporaryDirectory(dir=self._context.cache.scratch()) as scratch:
            tar = Path(scratch, "root.tar")
            self.program.call(f"read {name}", ["create", f"--name={container}", "--", name, "true"])
            try:
                self.program.call(f"read {name}", ["export", f"--output={tar}", container])
            finally:
                self.program.call("remove a container", ["rm", container])
            yield chunks_of(tar)

    def import_root(self, root: Root, name: str) -> None:
        changes = [f"--change={line}" for line in dockerfiles.lines_of_a_base(root.variables)]
        with tempfile.TemporaryDirectory(dir=self._context.cache.scratch()) as scratch:
            Path(scratch, "root.tar").symlink_to(root.tar)  # Podman would take a colon in a path for a tag.
            arguments = ["import", "--quiet", *changes, "root.tar", name]
            self.program.call("import the base image", arguments, folder=Path(scratch))

    def build(self, folder: Path, name: str, label: str) -> None:
        recipe = read_recipe(folder, self.variables)
        purpose = f"build the image of {label}"
        if recipe.runs:
            flags = ["--layers=false", "--force-rm", "--pull=never", "--network=host", f"--tag={name}"]
            self.program.call(purpose, ["build", *flags, "."], Kind.BUILD, folder)
            return
        # Podman names the image for its folder.
        layout = f"tfmatrix-unfinished-{digest(name)}"
        _write_layout(folder / layout, recipe, self._inspect(recipe.parent), self._context)
        self.program.call(purpose, ["pull", "--quiet", f"oci:{layout}"], Kind.BUILD, folder)
        self.program.call(purpose, ["tag", layout, name])
        self.program.call(purpose, ["untag", name, OWN_REGISTRY + layout])


def _write_layout(layout: Path, recipe: Recipe, parent: dict[str, Any], context: Context) -> None:
    """An image in OCI's layout, with only its own layer. Podman opens none of those that it has."""
    blobs = layout / "blobs/sha256"
    blobs.mkdir(parents=True)
    layer = _add_blob(blobs, "layer.v1.tar", packing.tar_of(recipe.lay_out(), context.stop))
    layers_below = [layer | {"digest": below, "size": -1} for below in parent["RootFS"]["Layers"]]
    configuration = packing.configuration(recipe, parent, layer["digest"])
    manifest = {
        "schemaVersion": 2,
        "config": _add_blob(blobs, "config.v1+json", [configuration]),
        "layers": [*layers_below, layer],
    }
    image = _add_blob(blobs, "manifest.v1+json", [to_compact_json(manifest)])
    write_json(layout / "index.json", {"schemaVersion": 2, "manifests": [image]})
    write_json(layout / "oci-layout", {"imageLayoutVersion": "1.0.0"})


def _add_blob(blobs: Path, kind: str, chunks: Iterable[bytes]) -> dict[str, Any]:
    """Returns the descriptor by which other files name it."""
    checksum = hashlib.sha256()
    unnamed = blobs / "unnamed"
    with unnamed.open("wb") as stream:
        for chunk in chunks:
            checksum.update(chunk)
            stream.write(chunk)
    blob = unnamed.rename(blobs / checksum.hexdigest())
    return {"mediaType": f"{OCI}.{kind}", "digest": f"sha256:{blob.name}", "size": blob.stat().st_size}
