"""Opening a bundle. It is a stranger's file, so nothing in it is taken on trust."""

import stat
import tempfile
import zipfile
import zlib
from contextlib import ExitStack
from pathlib import Path, PurePosixPath

from tfmatrix.store.run import PLAN_FILE, Run
from tfmatrix.util import units
from tfmatrix.util.errors import UserError

MOST_BYTES = 500 * 2**20
MOST_FILES = 50_000
ORDINARY_FILE_TYPES = (0, stat.S_IFREG, stat.S_IFDIR)
"""A zip that was not made on Unix gives each member the type 0."""


def is_bundle(word: str) -> bool:
    return word.lower().endswith(".zip")


def open_run(word: str, stack: ExitStack) -> Run:
    """A run's folder, or a bundle unpacked into a folder that lasts as long as `stack`."""
    if not is_bundle(word):
        return Run.existing(Path(word))
    temporary = tempfile.TemporaryDirectory(prefix="tfmatrix-bundle-")
    folder = Path(stack.enter_context(temporary))
    _unpack(word, folder)
    run = Run(folder)
    if not run.has_plan:
        problem = f"{word} is not a tfmatrix bundle: it has no {PLAN_FILE}."
        raise UserError(problem, "Make one with `tfmatrix bundle`.")
    return run


def _unpack(bundle: str, folder: Path) -> None:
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
        if not stays_inside(member.filename):
            raise UserError(f"{bundle} holds the path {member.filename!r}, which leaves its folder.", fix)
        unix_mode = member.external_attr >> 16
        if stat.S_IFMT(unix_mode) not in ORDINARY_FILE_TYPES:
            raise UserError(f"{bundle} holds a link or a special file, {member.filename!r}.", fix)


def stays_inside(name: str) -> bool:
    """Whether this path names something inside the folder that it starts from, with either kind of slash."""
    path = PurePosixPath(name.replace("\\", "/"))
    if not path.parts or "\0" in name:
        return False
    return not path.is_absolute() and ".." not in path.parts
