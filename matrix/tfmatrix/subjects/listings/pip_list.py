"""The table that `pip list` prints."""

import re

from tfmatrix.subjects.listings.listing import Listing
from tfmatrix.util.errors import UserError

HEADER = re.compile(r"package\s+version(\s.*)?", re.IGNORECASE)
RULE = re.compile(r"-+(\s+-+)+")
ROW = re.compile(r"(?P<name>[\w.~-]+)\s+(?P<version>\d[\w.!+-]*)(?:\s+(?P<rest>.*))?")
FOLDER = re.compile(r"(?:/|[A-Za-z]:\\).*")


def is_pip_list(lines: dict[int, str]) -> bool:
    """Its header may have been cut off."""
    first = next(iter(lines.values()), "")
    return any(pattern.fullmatch(first) for pattern in (HEADER, RULE, ROW)) and not first.startswith(("-r", "-c", "-e"))


def read_pip_list(lines: dict[int, str], file_name: str) -> Listing:
    listing = Listing()
    leftovers = []
    first = next(iter(lines.values()))
    # Without -v, the column of folders is filled only for what is installed from one.
    is_verbose = "installer" in first.lower()
    for number, line in lines.items():
        if HEADER.fullmatch(line) or RULE.fullmatch(line):
            continue
        row = ROW.fullmatch(line)
        if row is None:
            problem = f"{file_name}:{number}: {line[:200]!r} is not a row of `pip list`."
            raise UserError(problem, "Write a name and a version, or remove the line.")
        folder = FOLDER.search(row["rest"] or "")
        if row["name"].startswith(("-", "~")):
            leftovers.append(row["name"])
        elif folder and not is_verbose:
            listing.lines[str(number)] = f"-e {folder[0]}"
        else:
            listing.lines[str(number)] = f"{row['name']}=={row['version']}"
    listing.note_left_out(leftovers, "remains of an interrupted pip")
    return listing
