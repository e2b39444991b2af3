"""The image that everything is built on: pulled if a registry answers, and otherwise made with debootstrap."""

import io
import lzma
import os
import re
import shutil
import tarfile
import tempfile
from pathlib import Path

from tfmatrix.backends.docker.engine import Engine
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.lock import Archive
from tfmatrix.runtime.tools import run_tool
from tfmatrix.sources.downloads import Downloads
from tfmatrix.sources.http import Unreachable, client, retrying
from tfmatrix.util.files import digest

SUITE = "bookworm"
DEFAULT = f"debian:{SUITE}-slim"
ARGUMENTS = ("--variant=minbase", "--arch=amd64", "--include=ca-certificates", SUITE)
BOOTSTRAPPED = f"tfmatrix-base:{digest(ARGUMENTS, length=12)}"
LEFT_OUT = ("var/cache/apt/archives/*.deb", "var/lib/apt/lists/*_*", "usr/share/doc", "usr/share/man", "dev/*")


def base_image(engine: Engine, downloads: Downloads, named: str | None) -> str:
    """The name of a base image that the engine now has."""
    with engine.context.exclusive("base-image"):
        for name in (named,) if named else (BOOTSTRAPPED, DEFAULT):
            if engine.image_id(name):
                return name
        try:
            engine.pull(named or DEFAULT)
        except CellError as error:
            if named:
                raise
            if os.geteuid():
                raise CellError("build", f"{error.message}. Making a base image with debootstrap needs root.") from None
            _bootstrap(engine, downloads)
            return BOOTSTRAPPED
        return named or DEFAULT


def _bootstrap(engine: Engine, downloads: Downloads) -> None:
    context = engine.context
    mirror = os.environ.get("TFMATRIX_DEBIAN_MIRROR", "").rstrip("/")
    with (
        context.events.activity("No registry answers, so making a Debian base image with debootstrap"),
        tempfile.TemporaryDirectory(dir=context.cache.scratch(), ignore_cleanup_errors=True) as name,
    ):
        folder, env = Path(name), dict(os.environ)
        program = shutil.which("debootstrap", path=f"{env.get('PATH', '')}:/usr/sbin")
        if program is None:
            _unpack_debootstrap(downloads, mirror or "https://deb.debian.org/debian", folder)
            program, env["DEBOOTSTRAP_DIR"] = f"{name}/usr/sbin/debootstrap", f"{name}/usr/share/debootstrap"
        # Its mounts of /proc and /sys must not outlive it, even when it is interrupted.
        private = (
            ["unshare", "--mount"]
            if not run_tool(context.stop, ["sh", "-c", "unshare --mount true"]).returncode
            else []
        )
        commands = (
            [*private, program, *ARGUMENTS, "root", *([mirror] if mirror else [])],
            ["tar", "-C", "root", *(f"--exclude=./{pattern}" for pattern in LEFT_OUT), "-cf", "root.tar", "."],
        )
        for command in commands:
            if (result := run_tool(context.stop, command, env, folder)).returncode:
                last = result.stdout.strip().rpartition("\n")[2]
                raise CellError("build", f"No registry answers, and debootstrap failed: {last}", result.stdout)
        with engine.calling("import the base image"):
            repository, _, tag = BOOTSTRAPPED.partition(":")
            engine.api.import_image_from_file(str(folder / "root.tar"), repository, tag, ["LABEL tfmatrix=base"])


def _unpack_debootstrap(downloads: Downloads, mirror: str, folder: Path) -> None:
    """debootstrap is a shell script, so Debian's package of it runs from any folder without being installed."""
    url = f"{mirror}/dists/{SUITE}/main/binary-all/Packages.xz"
    try:
        listing = retrying(downloads.context, url, lambda: client().get(url).raise_for_status().content)
    except Unreachable as error:
        raise CellError("build", f"No registry answers, and debootstrap is not installed. {error}") from None
    entry = lzma.decompress(listing).decode().partition("\nPackage: debootstrap\n")[2].partition("\n\n")[0]
    fields = dict(re.findall(r"^(\w+): (.*)", entry, re.M))
    path = fields["Filename"]
    package = Archive("debootstrap", fields["Version"], Path(path).name, f"{mirror}/{path}", fields["SHA256"])
    downloads.fetch([package], "debootstrap")
    members = downloads.path(package).read_bytes()
    start = members.index(b"data.tar") + 60  # a .deb is an ar archive, whose headers are 60 bytes long
    with tarfile.open(fileobj=io.BytesIO(members[start : start + int(members[start - 12 : start - 2])])) as tar:
        tar.extractall(folder, filter="tar")
