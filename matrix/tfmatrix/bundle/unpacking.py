"""Unpacking a stranger's zip."""

import stat
import zipfile
import zlib
from pathlib import Path

from tfmatrix.store.names import stays_inside
from tfmatrix.util import units
from tfmatrix.util.errors import UserError

MOST_BYTES = 500 * 2**20
MOST_FILES = 50_000
DEEPEST_PATH = 100
ORDINARY_FILE_TYPES = (0, stat.S_IFREG, stat.S_IFDIR)
"""A zip that was not made on Unix gives each member the type 0."""
BOUNDED_COMPRESSIONS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
"""With the other methods, `zipfile` expands a whole block in memory, whatever size the member declares."""


def is_bundle(word: str) -> bool:
    return word.lower().endswith(".zip")


def unpack(bundle: str, folder: Path) -> None:
    """Only `opening.py` calls this, since nothing in the folder has been checked yet."""
    try:
        with zipfile.ZipFile(bundle) as archive:
            _check_members(archive.infolist(), bundle)
            archive.extractall(folder)  # It stops at each member's declared size.
    except FileNotFoundError:
        raise UserError(f"There is no file {bundle}.", "Check the path.") from None
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, ValueError) as error:
        raise UserError(f"{bundle} cannot be unpacked: {error}.", "Download it again.") from None


def _check_members(members: list[zipfile.ZipInfo], bundle: str) -> None:
    fix = "tfmatrix never makes such a bundle, so ask for a new one."
    total_bytes = sum(member.file_size for member in members)
    if len(members) > MOST_FILES or total_bytes > MOST_BYTES:
        limit = f"{units.size(MOST_BYTES)} or {MOST_FILES:,} files"
        raise UserError(f"{bundle} unpacks to more than the limit of {limit}.", fix)
    for member in members:
        if not member.filename:
            raise UserError(f"{bundle} holds a file that has no name.", fix)
        if not stays_inside(member.filename):
            raise UserError(f"{bundle} holds the path {member.filename!r}, which leaves its folder.", fix)
        unix_mode = member.external_attr >> 16
        if stat.S_IFMT(unix_mode) not in ORDINARY_FILE_TYPES:
            raise UserError(f"{bundle} holds a link or a special file, {member.filename!r}.", fix)
        if member.compress_type not in BOUNDED_COMPRESSIONS:
            raise UserError(f"{bundle} compresses {member.filename!r} with a method other than deflate.", fix)
        if member.filename.count("/") > DEEPEST_PATH:
            raise UserError(f"{bundle} holds a path that is more than {DEEPEST_PATH} folders deep.", fix)
