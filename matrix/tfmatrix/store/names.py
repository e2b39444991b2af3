"""Names for the folders of runs, scenarios and hosts."""

import datetime
import os
import re
from pathlib import Path, PurePosixPath

from tfmatrix.util.errors import UserError
from tfmatrix.util.files import digest

MOST_RUNS_IN_A_SECOND = 10_000
LONGEST_NAME = 80
LONGEST_FILE_NAME = 255


def new_folder(name: str, parent: Path = Path("results")) -> Path:
    """Make a folder that is named after the time and `name`, and that no other run has."""
    fix = "Name another folder with --out."
    stem = f"{datetime.datetime.now():%Y%m%d-%H%M%S}-{safe_name(name)[:40]}"
    for number in range(1, MOST_RUNS_IN_A_SECOND):
        folder = parent / stem
        if number > 1:
            folder = parent / f"{stem}-{number}"
        try:
            folder.mkdir(parents=True)
            return folder
        except FileExistsError:
            continue
        except OSError as error:
            raise UserError(f"Cannot make {folder}: {error.strerror}.", fix) from None
    raise UserError(f"Cannot make a new folder in {parent}.", fix)


def safe_name(text: str) -> str:
    """The text itself if it is a plain name. Otherwise a hash keeps it apart from others that look the same."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "-", text)
    if plain == text and 0 < len(text) <= LONGEST_NAME:
        return text
    return f"{plain[:70]}-{digest(ascii(text), length=6)}"


def stays_inside(name: str) -> bool:
    """Whether this path names the folder that it starts from or something in it, with either kind of slash."""
    path = PurePosixPath(name.replace("\\", "/"))
    return "\0" not in name and not path.is_absolute() and ".." not in path.parts


def is_one_name(name: str) -> bool:
    """Whether a folder could hold a file of this name."""
    if name in ("", ".", "..") or "/" in name or "\0" in name:
        return False
    return len(name.encode(errors="replace")) <= LONGEST_FILE_NAME


def leads_outside(path: Path, folder: Path) -> bool:
    """Whether the path ends outside the folder, once its links are followed."""
    return not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))
