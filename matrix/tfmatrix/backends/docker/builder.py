"""Building an image with the engine's own builder."""

import contextlib
import re
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.backends.containers import packing
from tfmatrix.backends.docker.connection import FAILURES
from tfmatrix.backends.docker.engine import Engine
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind

NEW_LAYER = re.compile(r" ---> ([0-9a-f]{12})\s*$")


@dataclass
class _Progress:
    log: str = ""
    image: str = ""
    """The latest layer that this build has made."""

    def add(self, text: str) -> None:
        self.log += text
        layer = NEW_LAYER.match(text)
        if layer and self.log.count("Step ") > 1:  # The first step gives the parent, which must never be removed.
            self.image = layer[1]


def build(engine: Engine, folder: Path, name: str, label: str) -> None:
    """The image gets its name last, so an interrupted build never looks finished."""
    progress = _Progress()
    try:
        _run_build(engine, folder, label, progress)
        repository, _, tag = name.partition(":")
        with engine.calling("name the image"):
            engine.api.tag(progress.image, repository, tag)
    except BaseException:
        if progress.image:
            with contextlib.suppress(*FAILURES):
                engine.api.remove_image(progress.image)
        raise


def _run_build(engine: Engine, folder: Path, label: str, progress: _Progress) -> None:
    with engine.calling("build", Kind.BUILD):
        for message in engine.build(folder / "Dockerfile", packing.tar_of(folder, engine.context.stop)):
            if "error" in message:
                raise CellError(Kind.BUILD, f"The image of {label} does not build: {message['error']}", progress.log)
            progress.add(message.get("stream", ""))
