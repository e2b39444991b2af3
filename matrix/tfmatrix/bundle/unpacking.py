"""Opening a bundle. It is a stranger's file, so nothing in it is taken on trust."""

import stat
import tempfile
import zipfile
import zlib
from contextlib import ExitStack
from pathlib import Path, PurePosixPath

from tfmatrix.store.run import Run
from tfmatrix.util import units
from tfmatrix.util.errors import UserError

MOST_BYTES = 500 * 2**20
MOST_FILES = 50_000


def is_bundle(word: str) -> bool:
    return word.lower().endswith(".zip")


def open_run(word: str, stack: ExitStack) -> Run:
    """A run's folder, or a bundle unpacked into a folder that lasts as long as `stack`."""
    if not is_bundle(word):
        return Run.existing(Path(word))
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tfmatrix-bundle-")))
    try:
        with zipfile.ZipFile(word) as archive:
            _check(archive.infolist(), word)
            archive.extractall(folder)  # it stops at each member's declared size
    except FileNotFoundError:
        raise UserError(f"There is no file {word}.", "Check the path.") from None
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, ValueError) as error:
        raise UserError(f"{word} cannot be unpacked: {error}.", "Download it again.") from None
    if not (folder / "run.json").is_file():
        raise UserError(f"{word} is not a tfmatrix bundle: it has no run.json.", "Make one with `tfmatrix bundle`.")
    return Run(folder)


def _check(members: list[zipfile.ZipInfo], word: str) -> None:
    fix = "tfmatrix never makes such a bundle, so ask for a new one."
    if len(members) > MOST_FILES or sum(member.file_size for member in members) > MOST_BYTES:
        raise UserError(
            f"{word} unpacks to more than the limit of {units.size(MOST_BYTES)} or {MOST_FILES:,} files.", fix
        )
    for member in members:
        if not stays_inside(member.filename):
            raise UserError(f"{word} holds the path {member.filename!r}, which leaves its folder.", fix)
        if stat.S_IFMT(member.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
            raise UserError(f"{word} holds a link or a special file, {member.filename!r}.", fix)


def stays_inside(name: str) -> bool:
    path = PurePosixPath(name.replace("\\", "/"))
    return bool(path.parts) and not path.is_absolute() and ".." not in path.parts and "\0" not in name
