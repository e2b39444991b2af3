"""Making the files of a small Debian, for a container backend that reaches no registry."""

import io
import lzma
import os
import re
import shutil
import tarfile
from pathlib import Path

from tfmatrix.backends import as_root
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.model.lock import Archive
from tfmatrix.runtime.stop import Stop
from tfmatrix.runtime.tools import run_tool
from tfmatrix.sources.downloads import Downloads
from tfmatrix.sources.http import Unreachable, client, retrying
from tfmatrix.util.files import extract_file

SUITE = "bookworm"
ARGUMENTS = ("--variant=minbase", "--arch=amd64", "--include=ca-certificates", SUITE)
LEFT_OUT = ("var/cache/apt/archives/*.deb", "var/lib/apt/lists/*_*", "usr/share/doc", "usr/share/man", "dev/*")
OF_DEBOOTSTRAP = ("./usr/sbin/", "./usr/share/debootstrap/")
DEBIAN = "https://deb.debian.org/debian"

AR_HEADER_BYTES = 60
AR_SIZE_FIELD = slice(48, 58)


def make_root_tar(downloads: Downloads, folder: Path) -> Path:
    """Work in `folder`, and return the tar file that is left there."""
    stop = downloads.context.stop
    mirror = os.environ.get("TFMATRIX_DEBIAN_MIRROR", "").rstrip("/")
    variables = dict(os.environ)
    program = shutil.which("debootstrap", path=f"{variables.get('PATH', '')}:/usr/sbin")
    if program is None:
        _unpack_debootstrap(downloads, mirror or DEBIAN, folder)
        program = f"{folder}/usr/sbin/debootstrap"
        variables["DEBOOTSTRAP_DIR"] = f"{folder}/usr/share/debootstrap"

    if os.geteuid() == 0:
        start = _with_own_mounts(stop)
    else:
        start = list(as_root.COMMAND)
        variables["container"] = "lxc"  # With this, debootstrap makes no devices and mounts nothing.
        variables["PATH"] = f"{variables.get('PATH', os.defpath)}:/usr/sbin:/sbin"
    bootstrap = [*start, program, *ARGUMENTS, "root"]
    if mirror:
        bootstrap.append(mirror)
    owners = [] if os.geteuid() == 0 else ["--owner=0", "--group=0"]
    exclusions = [f"--exclude=./{pattern}" for pattern in LEFT_OUT]
    pack = ["tar", "-C", "root", *owners, *exclusions, "-cf", "root.tar", "."]
    for command in (bootstrap, pack):
        result = run_tool(stop, command, variables, folder)
        if result.returncode:
            last_line = result.stdout.strip().rpartition("\n")[2]
            raise CellError(Kind.BUILD, f"No registry answers, and debootstrap failed: {last_line}", result.stdout)
    return folder / "root.tar"


def _with_own_mounts(stop: Stop) -> list[str]:
    """What to put before debootstrap, whose mounts of /proc and /sys must not outlive it even if it is interrupted."""
    trial = run_tool(stop, ["sh", "-c", "unshare --mount true"])
    if trial.returncode:
        return []
    return ["unshare", "--mount"]


def _unpack_debootstrap(downloads: Downloads, mirror: str, folder: Path) -> None:
    """debootstrap is a shell script, so Debian's package of it runs from any folder without being installed."""
    package = _find_package(downloads, mirror)
    downloads.fetch([package], "debootstrap")
    data = _data_of(downloads.path(package).read_bytes())
    with tarfile.open(fileobj=io.BytesIO(data)) as tar:
        for member in tar:
            if member.name.startswith(OF_DEBOOTSTRAP) and not member.isdir():  # A link becomes a copy.
                extract_file(tar, member, folder)


def _find_package(downloads: Downloads, mirror: str) -> Archive:
    url = f"{mirror}/dists/{SUITE}/main/binary-all/Packages.xz"
    try:
        compressed = retrying(downloads.context, url, lambda: client().get(url).raise_for_status().content)
    except Unreachable as error:
        raise CellError(Kind.BUILD, f"No registry answers, and debootstrap is not installed. {error}") from None
    listing = lzma.decompress(compressed).decode()
    from_its_entry = listing.partition("\nPackage: debootstrap\n")[2]
    entry = from_its_entry.partition("\n\n")[0]
    fields = dict(re.findall(r"^(\w+): (.*)", entry, re.MULTILINE))
    path = fields["Filename"]
    return Archive("debootstrap", fields["Version"], Path(path).name, f"{mirror}/{path}", fields["SHA256"])


def _data_of(deb: bytes) -> bytes:
    """A .deb is an ar archive, in which a header with the name and the size comes before each member."""
    member = deb[deb.index(b"data.tar") :]
    size = int(member[AR_SIZE_FIELD])
    return member[AR_HEADER_BYTES : AR_HEADER_BYTES + size]
