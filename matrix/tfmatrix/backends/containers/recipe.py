"""Carrying out a link's Dockerfile without a builder, which would copy its files three more times.

The templates use FROM, LABEL, ENV, COPY of a folder, and RUN in a shell. No link has both COPY and RUN.
"""

import io
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from dockerfile_parse import DockerfileParser

from tfmatrix.backends.containers.engine import DEFAULT_PATH

KNOWN = {"FROM", "LABEL", "ENV", "COPY", "RUN", "COMMENT"}


@dataclass(frozen=True)
class Recipe:
    folder: Path
    parent: str
    labels: dict[str, str]
    variables: dict[str, str]
    """Its parent's, and its own."""
    copies: tuple[tuple[str, str], ...]
    """Each folder to copy, with its place in the image."""
    runs: tuple[str, ...]

    def lay_out(self) -> Path:
        """Move the folders to their places under a new folder, which stands for the image's `/`."""
        layer = self.folder / "layer"
        layer.mkdir()
        for source, place in self.copies:
            target = layer / place.strip("/")
            target.parent.mkdir(parents=True, exist_ok=True)
            (self.folder / source).rename(target)
        return layer


def read_recipe(folder: Path, variables_of: Callable[[str], dict[str, str]]) -> Recipe:
    """`folder` holds the Dockerfile, and `variables_of` tells which variables an image sets."""
    content = (folder / "Dockerfile").read_text(encoding="utf-8")
    parent = DockerfileParser(fileobj=io.StringIO(content)).baseimage
    inherited = {"PATH": DEFAULT_PATH} | variables_of(parent)
    dockerfile = DockerfileParser(fileobj=io.StringIO(content), parent_env=inherited)

    copies = []
    runs = []
    for line in dockerfile.structure:
        instruction = line["instruction"]
        if instruction not in KNOWN:
            raise NotImplementedError(f"A template uses {instruction}, which only Docker's builder would carry out.")
        if instruction == "COPY":
            source, place = line["value"].split()
            copies.append((source, place))
        if instruction == "RUN":
            runs.append(line["value"])
    variables = inherited | dict(dockerfile.envs)
    return Recipe(folder, parent, dict(dockerfile.labels), variables, tuple(copies), tuple(runs))
