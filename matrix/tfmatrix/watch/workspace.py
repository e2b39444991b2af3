"""The folders and mounts of one attempt."""

import contextlib
import getpass
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tfmatrix.backends.base import Backend, Bind
from tfmatrix.model.mounts import Mount
from tfmatrix.runtime.context import Context
from tfmatrix.util.files import is_plain_file, remove_tree
from tfmatrix.watch.folder import Listing, overlay

KERAS_DOWNLOADS = ("datasets", "models")
LONGEST_TEMPORARY_PATH = 64
"""multiprocessing makes sockets in the temporary folder, and a socket's whole path must fit in 108 bytes."""


@dataclass
class Workspace:
    context: Context
    backend: Backend
    scratch: Path
    trusted: bool = True
    """A stranger's code neither sees nor adds to the caches that other cells share."""
    parent: "Workspace | None" = None
    """For a warm cell, that of the process which it is forked from. It has that one's mounts, and none of its own."""
    shown: dict[Path, str] = field(default_factory=dict)
    binds: list[Bind] = field(default_factory=list)
    linked: list[str] = field(default_factory=list)
    """Where the read-only originals are, as the cell sees them."""
    temporary: str = ""

    @property
    def work(self) -> Path:
        return self.scratch / "work"

    @property
    def out(self) -> Path:
        return self.scratch / "out"

    def inside(self, name: str) -> str:
        top = self.parent.inside(self.scratch.name) if self.parent else self.backend.inside(self.scratch)
        return f"{top}/{name}"

    def variables(self) -> dict[str, str]:
        user = "user"
        with contextlib.suppress(KeyError, OSError):
            user = getpass.getuser()
        return {
            "HOME": self.inside("home"),
            "TMPDIR": self.temporary or self.inside("tmp"),
            "USER": user,
            "LANG": "C.UTF-8",
            "MPLBACKEND": "Agg",
            "PYTHONUNBUFFERED": "1",
            "PIP_REQUIRE_VIRTUALENV": "1",  # a `pip install` must never reach the host's own Python
        }

    def expose(self, source: Path, name: str, writable: bool = False) -> str:
        """Show a file or folder of the host's to the cell, and return where the cell sees it."""
        if not self.backend.can_bind:
            return str(source)
        if self.parent:
            return self.parent.shown[source]
        point = self.scratch / name
        point.parent.mkdir(parents=True, exist_ok=True)
        point.mkdir(exist_ok=True) if source.is_dir() else point.touch()
        self.binds.append(Bind(source, self.inside(name), writable))
        self.shown[source] = self.inside(name)
        return self.inside(name)

    def offer(self, listing: Listing, data: Sequence[Mount]) -> None:
        """Mount all that the cells forked from this one's process will link to."""
        originals = [
            self.context.cache.folder("keras"),
            *([listing.root] if listing.links else []),
            *listing.outside.values(),
        ]
        for number, source in enumerate(originals):
            self.expose(source, f"originals/{number}")
        for number, mount in enumerate(data):
            if mount.target.is_absolute():
                self._mount(mount)
            else:
                self.expose(mount.source, f"data/{number}", mount.writable)

    def fill(self, listing: Listing, overlays: Sequence[Path], data: Sequence[Mount]) -> None:
        root = self.expose(listing.root, "originals/0") if listing.links else ""
        outside = {path: self.expose(to, f"originals/{n}") for n, (path, to) in enumerate(listing.outside.items(), 1)}
        self.linked += filter(None, (root, *outside.values()))
        listing.populate(self.work, root, outside)
        for folder in overlays:
            overlay(folder, self.work)
        for mount in sorted(data, key=lambda each: len(each.target.parts)):
            self._mount(mount)
        if self.trusted:
            self._link_keras_downloads()

    def _mount(self, mount: Mount) -> None:
        if mount.target.is_absolute():
            if self.backend.can_bind:
                self.binds.append(Bind(mount.source, str(mount.target), mount.writable))
            return
        point = self.work / mount.target
        for place in (*reversed(point.parents[: len(mount.target.parts) - 1]), point):
            if place.is_symlink() or place.is_file():
                place.unlink()
        remove_tree(point)
        point.parent.mkdir(parents=True, exist_ok=True)
        seen_at = self.expose(mount.source, f"work/{mount.target}", mount.writable)
        if self.parent or not self.backend.can_bind:
            point.symlink_to(seen_at)

    def _link_keras_downloads(self) -> None:
        shared = self.context.cache.folder("keras")
        if files := [path.relative_to(shared) for path in shared.glob("*/*")]:
            self.linked.append(seen_at := self.expose(shared, "originals/keras"))
            for path in files:
                (self.scratch / "home/.keras" / path.parent).mkdir(parents=True, exist_ok=True)
                (self.scratch / "home/.keras" / path).symlink_to(f"{seen_at}/{path}")

    def share_keras_downloads(self) -> None:
        """Files move into the shared cache whole, after the attempt, so no cell ever sees half a download."""
        for name in KERAS_DOWNLOADS if self.trusted else ():
            folder = self.scratch / "home/.keras" / name
            for path in filter(is_plain_file, folder.glob("*")) if folder.resolve() == folder else ():
                with contextlib.suppress(OSError):
                    path.chmod(0o444)
                    path.replace(self.context.cache.folder("keras", name) / path.name)

    def keep(self, target: Path) -> None:
        shutil.move(self.work, target)


@contextlib.contextmanager
def workspace(
    context: Context, backend: Backend, trusted: bool = True, parent: Workspace | None = None
) -> Iterator[Workspace]:
    scratch = Path(tempfile.mkdtemp(prefix="", dir=parent.scratch if parent else context.cache.scratch()))
    space = Workspace(context, backend, scratch, trusted, parent)
    try:
        for name in ("work", "home", "tmp", "out"):
            (space.scratch / name).mkdir()
        if len(os.fsencode(space.inside("tmp"))) > LONGEST_TEMPORARY_PATH:
            space.temporary = tempfile.mkdtemp(prefix="tfmatrix-", dir="/tmp")
        yield space
    finally:
        remove_tree(space.scratch)
        if space.temporary:
            remove_tree(Path(space.temporary))
