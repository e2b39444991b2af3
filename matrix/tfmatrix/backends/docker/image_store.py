"""Docker's images. `ImageEngine` says what each method does."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from tfmatrix.backends.containers import dockerfiles
from tfmatrix.backends.containers.engine import Root, parse_variables
from tfmatrix.backends.containers.recipe import read_recipe
from tfmatrix.backends.docker import builder, loading
from tfmatrix.backends.docker.connection import FAILURES
from tfmatrix.backends.docker.engine import Engine


class DockerImages:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def image_id(self, name: str) -> str | None:
        return self._engine.image_id(name)

    def variables(self, name: str) -> dict[str, str]:
        with self._engine.calling(f"look up {name}"):
            configuration = self._engine.api.inspect_image(name)["Config"] or {}
        return parse_variables(configuration.get("Env"))

    def import_root(self, root: Root, name: str) -> None:
        repository, _, tag = name.partition(":")
        changes = dockerfiles.lines_of_a_base(root.variables)
        with self._engine.calling("import the base image"):
            self._engine.api.import_image_from_file(str(root.tar), repository, tag, changes)

    def build(self, folder: Path, name: str, label: str) -> None:
        recipe = read_recipe(folder, self.variables)
        if recipe.runs or not loading.can_load_one_layer(self._engine):
            builder.build(self._engine, folder, name, label)
        else:
            loading.load(self._engine, recipe, name, label)

    def sizes(self) -> dict[str, int]:
        with self._engine.calling("list its images"):
            images = self._engine.api.images(filters={"label": "tfmatrix"})
        sizes = {}
        for image in images:
            for name in image["RepoTags"] or ():
                sizes[name] = image["Size"]
        return sizes

    def remove(self, name: str) -> bool:
        try:
            self._engine.api.remove_image(name)
        except FAILURES:
            return False
        return True

    def fetch(self, name: str) -> str:
        image_id = self._engine.image_id(name)
        if image_id:
            return image_id
        return self._engine.pull(name)

    @contextlib.contextmanager
    def exported(self, name: str) -> Iterator[Iterator[bytes]]:
        """It has a connection and a janitor of its own, which end with it."""
        with contextlib.closing(Engine(self._engine.context)) as engine, engine.calling(f"read {name}"):
            container = engine.create(name, command=["true"])
            try:
                yield engine.api.export(container)
            finally:
                engine.remove(container)
