"""Docker's images, for the cache and for borrowing CUDA. `ImageStore` says what each method does."""

import contextlib
from collections.abc import Iterator

from tfmatrix.backends.docker.connection import FAILURES
from tfmatrix.backends.docker.engine import Engine
from tfmatrix.runtime.context import Context


class DockerImages:
    def __init__(self, context: Context) -> None:
        self._engine = Engine(context)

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
        with self._engine.calling(f"read {name}"):
            container = self._engine.create(name, command=["true"])
            try:
                yield self._engine.api.export(container)
            finally:
                self._engine.remove(container)
                self._engine.close()
