"""What the shared code needs from a container engine, in order to keep images in it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from tfmatrix.backends.base import ImageStore

DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
"""What every engine gives an image that has no PATH."""


@dataclass(frozen=True)
class Root:
    """The files of a whole image, as a tar file, with the variables that it sets."""

    tar: Path
    variables: dict[str, str] = field(default_factory=dict)


class ImageEngine(ImageStore, Protocol):
    """An image gets its name only once it is whole. An engine that fails raises `CellError`."""

    def image_id(self, name: str) -> str | None:
        """None if the engine has no such image."""

    def variables(self, name: str) -> dict[str, str]:
        """Those that the image sets."""

    def import_root(self, root: Root, name: str) -> None:
        """Make an image that has no parent."""

    def build(self, folder: Path, name: str, label: str) -> None:
        """Make the image that the Dockerfile in `folder` defines. The folder's files may be used up."""


def parse_variables(assignments: list[str] | None) -> dict[str, str]:
    """An image's configuration lists them as `NAME=value`."""
    variables = {}
    for assignment in assignments or ():
        name, _, value = assignment.partition("=")
        variables[name] = value
    return variables
