"""The folders and mounts of one attempt."""

import contextlib
import getpass
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from tfmatrix.backends.base import Backend, Bind
from tfmatrix.model.mounts import Mount
from tfmatrix.runtime.context import Context
from tfmatrix.util.files import is_plain_file, remove_tree
from tfmatrix.watch.copying import overlay
from tfmatrix.watch.folder import Listing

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
    exposed: dict[Path, str] = field(default_factory=dict)
    """Where the cell sees each of the host's files and folders that are mounted in `scratch`."""
    binds: list[Bind] = field(default_factory=list)
    linked: list[str] = field(default_factory=list)
    """Where the read-only originals are, as the cell sees them."""
    short_temporary: str = ""
    """A temporary folder outside `scratch`, if the path of the one inside is too long."""

    @property
    def work(self) -> Path:
        return self.scratch / "work"

    @property
    def out(self) -> Path:
        return self.scratch / "out"

    @property
    def _keras_home(self) -> Path:
        return self.scratch / "home/.keras"

    def inside(self, name: str) -> str:
        """Where the cell sees something that lies in `scratch`."""
        if self.parent:
            return self.parent.inside(f"{self.scratch.name}/{name}")
        return f"{self.backend.inside(self.scratch)}/{name}"

    def variables(self) -> dict[str, str]:
        temporary = self.inside("tmp")
        if self.short_temporary:
            temporary = self.short_temporary
        return {
            "HOME": self.inside("home"),
            "TMPDIR": temporary,
            "USER": _user_name(),
            "LANG": "C.UTF-8",
            "MPLBACKEND": "Agg",
            "PYTHONUNBUFFERED": "1",
            "PIP_REQUIRE_VIRTUALENV": "1",  # A `pip install` must never reach the host's own Python.
        }

    def expose(self, source: Path, name: str, writable: bool = False) -> str:
        """Show a file or folder of the host's to the cell, and return where the cell sees it."""
        if not self.backend.can_bind:
            return str(source)
        if self.parent:
            return self.parent.exposed[source]

        mount_point = self.scratch / name
        mount_point.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            mount_point.mkdir(exist_ok=True)
        else:
            mount_point.touch()
        seen_at = self.inside(name)
        self.binds.append(Bind(source, seen_at, writable))
        self.exposed[source] = seen_at
        return seen_at

    def offer(self, listing: Listing, data: Sequence[Mount]) -> None:
        """Mount all that the cells forked from this one's process will link to."""
        originals = [self.context.cache.folder("keras")]
        if listing.links:
            originals.append(listing.root)
        originals += listing.outside.values()
        for number, source in enumerate(originals):
            self.expose(source, f"originals/{number}")
        for number, mount in enumerate(data):
            if mount.target.is_absolute():
                self._mount_at_absolute_path(mount)
            else:
                self.expose(mount.source, f"data/{number}", mount.writable)

    def fill(self, listing: Listing, overlays: Sequence[Path], data: Sequence[Mount]) -> None:
        """Make the working folder from the listing, then the overlays in order, and then `--data`."""
        self._populate(listing)
        for folder in overlays:
            overlay(folder, self.work)
        outermost_first = sorted(data, key=lambda mount: len(mount.target.parts))
        for mount in outermost_first:
            if mount.target.is_absolute():
                self._mount_at_absolute_path(mount)
            else:
                self._mount_in_work(mount)
        if self.trusted:
            self._link_keras_downloads()

    def share_keras_downloads(self) -> None:
        """Files move into the shared cache whole, after the attempt, so no cell ever sees half a download."""
        if not self.trusted:
            return
        for name in KERAS_DOWNLOADS:
            for path in _plain_files_in(self._keras_home / name):
                with contextlib.suppress(OSError):
                    path.chmod(0o444)
                    path.replace(self.context.cache.folder("keras", name) / path.name)

    def keep(self, target: Path) -> None:
        shutil.move(self.work, target)

    def _populate(self, listing: Listing) -> None:
        root_seen_at = ""
        if listing.links:
            root_seen_at = self._expose_original(listing.root, "0")
        outside_seen_at = {}
        for number, (link, target) in enumerate(listing.outside.items(), start=1):
            outside_seen_at[link] = self._expose_original(target, str(number))
        listing.populate(self.work, root_seen_at, outside_seen_at)

    def _expose_original(self, source: Path, name: str) -> str:
        seen_at = self.expose(source, f"originals/{name}")
        self.linked.append(seen_at)
        return seen_at

    def _mount_at_absolute_path(self, mount: Mount) -> None:
        if self.backend.can_bind:
            self.binds.append(Bind(mount.source, str(mount.target), mount.writable))

    def _mount_in_work(self, mount: Mount) -> None:
        self._make_way_for(mount.target)
        seen_at = self.expose(mount.source, f"work/{mount.target}", mount.writable)
        is_mounted_in_place = self.backend.can_bind and not self.parent
        if not is_mounted_in_place:
            (self.work / mount.target).symlink_to(seen_at)

    def _make_way_for(self, target: PurePath) -> None:
        """Remove what is at a path in the working folder, and make real folders of all that lead to it."""
        point = self.work / target
        folders_on_the_way = point.parents[: len(target.parts) - 1]
        for place in (*reversed(folders_on_the_way), point):
            if place.is_symlink() or place.is_file():
                place.unlink()
        remove_tree(point)
        point.parent.mkdir(parents=True, exist_ok=True)

    def _link_keras_downloads(self) -> None:
        shared = self.context.cache.folder("keras")
        downloads = [path.relative_to(shared) for path in shared.glob("*/*")]
        if not downloads:
            return
        seen_at = self._expose_original(shared, "keras")
        for path in downloads:
            link = self._keras_home / path
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(f"{seen_at}/{path}")


@contextlib.contextmanager
def workspace(
    context: Context, backend: Backend, trusted: bool = True, parent: Workspace | None = None
) -> Iterator[Workspace]:
    """Make an attempt's folders, and remove them afterwards."""
    scratch = Path(tempfile.mkdtemp(prefix="", dir=_place_for_scratch(context, parent)))
    space = Workspace(context, backend, scratch, trusted, parent)
    try:
        for name in ("work", "home", "tmp", "out"):
            (scratch / name).mkdir()
        if len(os.fsencode(space.inside("tmp"))) > LONGEST_TEMPORARY_PATH:
            space.short_temporary = tempfile.mkdtemp(prefix="tfmatrix-", dir="/tmp")
        yield space
    finally:
        remove_tree(scratch)
        if space.short_temporary:
            remove_tree(Path(space.short_temporary))


def _place_for_scratch(context: Context, parent: Workspace | None) -> Path:
    if parent:
        return parent.scratch
    return context.cache.scratch()


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "user"


def _plain_files_in(folder: Path) -> list[Path]:
    """There are none if the cell made a link of the folder, or of one above it."""
    if folder.resolve() != folder:
        return []
    return [path for path in folder.glob("*") if is_plain_file(path)]
