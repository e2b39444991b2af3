"""Building the links of a chain that the engine does not have."""

import contextlib
import re
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.backends import verify
from tfmatrix.backends.base import Check
from tfmatrix.backends.docker.chain import Link
from tfmatrix.backends.docker.connection import FAILURES
from tfmatrix.backends.docker.engine import Engine
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.model.lock import Lock
from tfmatrix.runtime.stop import Stop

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


def build_missing(engine: Engine, lock: Lock, links: list[Link]) -> Check | None:
    """Returns the check of the last link, if this call built it."""
    check = None
    for link in links:
        with engine.context.exclusive(f"image-{link.name}"):
            if engine.image_id(link.name):
                continue
            with _built(engine, link) as log:
                if link is links[-1]:
                    check = verify.read_check(log, link.label)
                    verify.rule_out_shutdown(check, engine.context.stop)
                    verify.require_named_tensorflow(lock, check)
    return check


@contextlib.contextmanager
def _built(engine: Engine, link: Link) -> Iterator[str]:
    """The image gets its name only if the body succeeds, so an interrupted or wrong build never looks finished."""
    progress = _Progress()
    with tempfile.TemporaryDirectory(dir=engine.context.cache.scratch()) as scratch:
        folder = Path(scratch)
        link.fill(folder)
        (folder / "Dockerfile").write_text(link.dockerfile, encoding="utf-8")
        try:
            _run_build(engine, link, folder, progress)
            yield progress.log
            repository, _, tag = link.name.partition(":")
            with engine.calling("name the image"):
                engine.api.tag(progress.image, repository, tag)
        except BaseException:
            if progress.image:
                with contextlib.suppress(*FAILURES):
                    engine.api.remove_image(progress.image)
            raise


def _run_build(engine: Engine, link: Link, folder: Path, progress: _Progress) -> None:
    context = engine.context
    with (
        context.events.activity(f"Building the image of {link.label}") as update,
        engine.calling("build", Kind.BUILD),
    ):
        for message in engine.build(folder / "Dockerfile", _tar(folder, context.stop)):
            if "error" in message:
                problem = f"The image of {link.label} does not build: {message['error']}"
                raise CellError(Kind.BUILD, problem, progress.log)
            text = message.get("stream", "")
            progress.add(text)
            if text.startswith("Step"):
                update(detail=text.partition(" : ")[0])


def _tar(folder: Path, stop: Stop) -> Iterator[bytes]:
    command = ["tar", "-C", str(folder), "--owner=0", "--group=0", "--mode=a+rX", "--hard-dereference", "-c", "."]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as tar:
        assert tar.stdout
        while chunk := tar.stdout.read(2**20):
            stop.check()
            yield chunk
    if tar.returncode:
        raise CellError(Kind.HOST, f"tar cannot read {folder}.")
